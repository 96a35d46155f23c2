//! A folder with the inputs that the examples name, and test servers in place of theirs.

use std::fs;
use std::path::Path;

use piton_testkit::smtp::SmtpListener;
use piton_testkit::{Postgres, Sqlite, TestDatabase, ftp};
use rust_xlsxwriter::Workbook;

use super::snapshot::Snapshot;
use crate::support::dtsx::{Xml, package, sql, variable};
use crate::support::pipeline::{data_flow, file_source, flat_file, table_destination};
use crate::support::{Project, REPOSITORY, files_below, write_archive};

const TABLES: &str = include_str!("tables.sql");
/// Signs of a server that is not named by a URL, in lower case.
const OTHER_SERVERS: [&str; 6] = ["odbc:", "server=", "host=", "source=", "dsn=", "server:"];

pub struct Sandbox {
    pub project: Project,
    postgres: Option<TestDatabase>,
    mail: Option<SmtpListener>,
}

impl Sandbox {
    pub fn new() -> Sandbox {
        let mut project = Project::new();
        let files = Path::new(REPOSITORY).join("crates/piton/tests/e2e/manual/files");
        for file in files_below(&files) {
            let copy = project.path("").join(file.strip_prefix(&files).unwrap());
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::copy(file, copy).unwrap();
        }
        Sqlite::at(project.path("warehouse.db")).execute(TABLES);
        write_ssis_packages(&project);
        write_workbooks(&project);
        for name in ["DB_PASSWORD", "MAIL_PASSWORD", "FTP_PASSWORD"] {
            project.set_env(name, "secret");
        }
        project.set_env("REGION", "east");
        Sandbox { project, postgres: None, mail: None }
    }

    /// Replaces every URL, so that nothing connects to a host that an example names. `/srv` becomes the folder itself.
    pub fn with_test_servers(&mut self, example: &str) -> String {
        let lower = example.to_lowercase();
        assert!(!OTHER_SERVERS.iter().any(|sign| lower.contains(sign)), "no test server stands in for:\n{example}");
        let mut replaced = String::new();
        let mut rest = example;
        while let Some((before, after)) = rest.split_once("://") {
            let (kept, scheme) = before.split_at(before.trim_end_matches(char::is_alphabetic).len());
            replaced = replaced + kept + &self.test_server(scheme);
            rest = after.trim_start_matches(|letter: char| !letter.is_whitespace() && !"\"'".contains(letter));
        }
        (replaced + rest).replace("/srv/", "")
    }

    fn test_server(&mut self, scheme: &str) -> String {
        let with_tables = || {
            let database = Postgres::database();
            database.execute(TABLES);
            database
        };
        match scheme {
            "postgres" => self.postgres.get_or_insert_with(with_tables).url(),
            "smtp" => self.mail.get_or_insert_with(SmtpListener::start).url(),
            "ftp" => ftp::Server::start(&self.project.path("ftp")).url(),
            _ => panic!("no test server stands in for {scheme}://"),
        }
    }

    /// The lines that `action` gives, and then what it has changed. Each follows a line end.
    pub fn changes_by(&self, action: impl FnOnce(&Project) -> Vec<String>) -> String {
        let look = || Snapshot::of(&self.project, self.postgres.as_ref(), self.mail.as_ref());
        let before = look();
        let lines = [action(&self.project), look().changes_since(&before)].concat();
        let folder = self.project.path("").display().to_string();
        lines.iter().map(|line| format!("\n{}", line.replace(&folder, "").trim_end())).collect()
    }
}

/// Loads a file's one column, `day`, into a table of the connection `Warehouse`.
fn load_of_days(name: &str, file: &str) -> Xml {
    let create = sql("Create", "CREATE TABLE IF NOT EXISTS days (day date)");
    let source = file_source("Read", "Input", &[("day", "dbDate")]);
    let flow = data_flow("Fill", [source, table_destination("Write", "days", &["day"])], &[("Read", "Write")]);
    package(name).with([flat_file("Input", file, &["day"]), variable("region", 8, "north")]).in_order([create, flow])
}

fn write_ssis_packages(project: &Project) {
    // The builder's one connection gets the name and the file that the pages use.
    let text =
        |package: Xml| package.to_string().replace(r#""db""#, r#""Warehouse""#).replace("db.sqlite", "warehouse.db");
    for file in ["nightly.dtsx", "packages/Nightly.dtsx"] {
        project.write(file, text(load_of_days("Nightly", r"C:\Data\days.csv")));
    }
    let load = text(load_of_days("Load", "data/days.csv"));
    for file in ["Load.dtsx", "dates.dtsx"] {
        project.write(file, &load);
    }
    write_archive(project, "Project.ispac", &[("Load.dtsx", load), ("@Project.manifest", "<Project/>".to_owned())]);
}

fn write_workbooks(project: &Project) {
    let orders: &[&[&str]] = &[&["Orders of March"], &[], &["id", "day", "town"], &["1", "2026-03-01", "Oslo"]];
    let regions: &[&[&str]] = &[&["town", "region"], &["Oslo", "north"]];
    for (file, name, rows) in [("orders.xlsx", "Orders", orders), ("regions.xlsx", "Regions", regions)] {
        let mut workbook = Workbook::new();
        let sheet = workbook.add_worksheet().set_name(name).unwrap();
        sheet.write_row_matrix(0, 0, rows.iter().map(|row| row.iter().copied())).unwrap();
        workbook.save(project.path(file)).unwrap();
    }
}
