//! The files, tables and mail of a sandbox, as lines of text.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use piton_testkit::smtp::SmtpListener;
use piton_testkit::{Sqlite, TestDatabase};

use crate::support::Project;

#[derive(Default)]
pub struct Snapshot(BTreeMap<String, Vec<String>>);

impl Snapshot {
    pub fn of(project: &Project, postgres: Option<&TestDatabase>, mail: Option<&SmtpListener>) -> Snapshot {
        let mut snapshot = Snapshot::default();
        snapshot.add_folder(&project.path(""));
        if let Some(database) = postgres {
            let columns = "SELECT table_name::text, column_name::text FROM information_schema.columns \
                WHERE table_schema = 'public' ORDER BY ordinal_position";
            snapshot.add_tables("PostgreSQL", database, columns);
        }
        for message in mail.iter().flat_map(|listener| listener.messages()) {
            let title = format!("mail to {}", message.recipients.join(", "));
            snapshot.0.insert(title, vec![message.header("Subject").unwrap()]);
        }
        snapshot
    }

    /// All that is new or different, in full, and the names of what is gone.
    pub fn changes_since(&self, before: &Snapshot) -> Vec<String> {
        let mut changes = Vec::new();
        for (name, lines) in self.0.iter().filter(|&(name, lines)| before.0.get(name) != Some(lines)) {
            changes.push(name.clone());
            changes.extend(lines.iter().map(|line| format!("  {line}")));
        }
        let gone = before.0.keys().filter(|name| !self.0.contains_key(*name));
        changes.extend(gone.map(|name| format!("{name} is gone")));
        changes
    }

    fn add_folder(&mut self, folder: &Path) {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let name = path.display().to_string();
            let lines = match path.extension().and_then(|kind| kind.to_str()) {
                Some("csv") => String::from_utf8_lossy(&fs::read(&path).unwrap()).lines().map(str::to_owned).collect(),
                Some("xlsx") => vec![cells(&path)],
                Some("db") => {
                    let columns = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c";
                    self.add_tables(&name, &Sqlite::at(&path), columns);
                    continue;
                }
                Some("db-wal" | "db-shm") => continue,
                _ => Vec::new(),
            };
            self.0.insert(name, lines);
            if path.is_dir() {
                self.add_folder(&path);
            }
        }
    }

    /// `catalog` asks for the names of each table and column.
    fn add_tables(&mut self, place: &str, database: &TestDatabase, catalog: &str) {
        let mut tables = BTreeMap::<_, Vec<_>>::new();
        for row in database.rows(catalog) {
            tables.entry(row[0].clone().unwrap()).or_default().push(row[1].clone().unwrap());
        }
        for (table, columns) in tables.into_iter().filter(|(table, _)| !table.starts_with("piton_")) {
            let line = |row: Vec<Option<String>>| {
                let values = columns.iter().zip(row).filter_map(|(column, value)| Some((column, value?)));
                values.map(|(column, value)| format!("{column}={}", timeless(&value))).collect::<Vec<_>>().join(" ")
            };
            let mut rows: Vec<_> = database.rows(&format!("SELECT * FROM {table}")).into_iter().map(line).collect();
            rows.sort();
            self.0.insert(format!("{place}, table {table}"), rows);
        }
    }
}

/// A time of day comes from the clock.
fn timeless(value: &str) -> &str {
    if value.matches(':').count() == 2 { "(a time)" } else { value }
}

/// The texts and numbers in a workbook's sheets.
fn cells(workbook: &Path) -> String {
    let mut archive = zip::ZipArchive::new(fs::File::open(workbook).unwrap()).unwrap();
    let mut cells = Vec::new();
    for place in 0..archive.len() {
        let part = std::io::read_to_string(archive.by_index(place).unwrap()).unwrap();
        let document = roxmltree::Document::parse(&part).unwrap();
        let values = document.descendants().filter(|node| ["t", "v"].contains(&node.tag_name().name()));
        cells.extend(values.filter_map(|node| node.text()).map(str::to_owned));
    }
    cells.join(" ")
}
