//! Reads a package's configurations, afresh whenever it is loaded.

use std::borrow::Borrow;
use std::path::Path;
use std::sync::Arc;

use piton_connectors::database::{DbError, Rows, quote_name};
use piton_expr::{Value, VariableName};
use piton_model::{Configuration, ConfigurationSource, Configured, Diagnostic};

use crate::context::{Declared, RunFacts, Site, VariableStore, View};
use crate::library::Library;
use crate::{Problem, ProblemKind};

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Values {
    /// The last for a path counts.
    pub configured: Vec<Configured>,
    pub warnings: Vec<String>,
}

pub struct Reader<'a> {
    pub library: &'a Library<'a>,
    pub store: &'a dyn VariableStore,
    /// From the files that the command line names. They are in force throughout, and have the last word.
    pub given: Vec<Configured>,
}

enum Unread {
    /// SSIS warns, and goes on with the saved values.
    Missing(String),
    /// Only a run can tell.
    Later(String),
    Failed(Problem),
}

impl From<Diagnostic> for Unread {
    fn from(problem: Diagnostic) -> Self {
        Unread::Failed(Problem::new(ProblemKind::Invalid, problem))
    }
}

impl From<DbError> for Unread {
    fn from(error: DbError) -> Self {
        Unread::Failed(Problem::new(ProblemKind::Failed, error.into()))
    }
}

type Entries = Vec<(String, String)>;

pub fn configured(origin: &str, entries: Entries, from_parent: bool) -> Vec<Configured> {
    entries
        .into_iter()
        .map(|(path, value)| Configured { origin: origin.to_owned(), path, value, from_parent })
        .collect()
}

impl Reader<'_> {
    /// `draft` loads the package with some of the values, to find where the others are.
    pub fn read<F: Borrow<RunFacts>>(
        &self,
        draft: impl Fn(Vec<Configured>) -> Result<(Arc<Site>, F), Vec<Problem>>,
    ) -> Result<Values, Vec<Problem>> {
        let (saved, facts) = draft(self.given.clone())?;
        let listed = &saved.package.configurations;
        let (mut found, mut warnings) = (vec![Vec::new(); listed.len()], Vec::new());
        // SSIS goes through the list twice, so a table's connection is configured even by what is listed after it.
        let (tables, others): (Vec<_>, Vec<_>) =
            listed.iter().enumerate().partition(|(_, one)| one.source == ConfigurationSource::SqlTable);
        for (index, configuration) in others.into_iter().chain(tables) {
            let entries = if configuration.source == ConfigurationSource::SqlTable {
                let known = found.iter().chain(&found[..index]).chain([&self.given]).flatten();
                let (site, facts) = draft(known.filter(|value| !value.from_parent).cloned().collect())?;
                self.entries(configuration, &View::new(&site, facts.borrow(), self.store))
            } else {
                self.entries(configuration, &View::new(&saved, facts.borrow(), self.store))
            };
            let origin = format!("the configuration `{}`", configuration.name);
            let from_parent = configuration.source == ConfigurationSource::ParentVariable;
            match entries {
                Ok(entries) => found[index] = configured(&origin, entries, from_parent),
                Err(Unread::Missing(cause)) => {
                    warnings.push(format!("{origin} WAS NOT APPLIED, so the package keeps its saved values: {cause}"));
                }
                Err(Unread::Later(cause)) => warnings.push(format!("{origin} is read only by a run: {cause}")),
                Err(Unread::Failed(mut problem)) => {
                    problem.diagnostic = problem.diagnostic.at(&configuration.span).context(origin);
                    return Err(problem.into());
                }
            }
        }
        let mut configured: Vec<_> = found.into_iter().flatten().collect();
        configured.sort_by_key(|value| value.from_parent);
        configured.extend(self.given.iter().cloned());
        Ok(Values { configured, warnings })
    }

    fn entries(&self, configuration: &Configuration, view: &View) -> Result<Entries, Unread> {
        let location = match configuration.indirect {
            true => environment(&configuration.location)?.trim().to_owned(),
            false => configuration.location.clone(),
        };
        if location.is_empty() {
            return Err(Unread::Missing("it names no source".to_owned()));
        }
        let one = |value| Ok(vec![(configuration.target.clone(), value)]);
        match configuration.source {
            ConfigurationSource::Environment => one(environment(&location)?),
            ConfigurationSource::XmlFile => match view.path(&location) {
                Ok(path) => self.file(&path),
                Err(unmapped) if self.library.cancel.is_none() => Err(Unread::Later(unmapped.message)),
                // A deployed package often still names a file on its author's machine.
                Err(unmapped) if !self.given.is_empty() => Err(Unread::Missing(unmapped.message)),
                Err(unmapped) => Err(unmapped.into()),
            },
            ConfigurationSource::SqlTable => self.table(&location, view),
            ConfigurationSource::ParentVariable => {
                let name = VariableName::parse(&location);
                match view.site.outer.as_deref().map(|caller| Declared::or_system(caller, &name, view.facts)) {
                    None => Err(Unread::Missing(format!("no parent package gives `{name}`"))),
                    Some(Err(cause)) => Err(Unread::Missing(format!("in the parent package, {cause}"))),
                    Some(Ok(_)) => one(name.to_string()),
                }
            }
        }
    }

    fn file(&self, path: &Path) -> Result<Entries, Unread> {
        if let Ok(false) = path.try_exists() {
            return Err(Unread::Missing(format!("there is no file {}", path.display())));
        }
        Ok(self.library.loader.read_configuration(path)?)
    }

    /// A database that does not answer is an error: the saved values are those of a developer's machine.
    fn table(&self, location: &str, view: &View) -> Result<Entries, Unread> {
        let quoted = location.trim_end_matches(';').strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let parts: Vec<_> = quoted.unwrap_or_default().split("\";\"").collect();
        let [connection, table, filter] = parts[..] else {
            return Err(Diagnostic::new(r#"its location is not of the form "connection";"table";"filter";"#).into());
        };
        let by_id = view.site.package.connections.iter().find(|known| known.has_id(connection));
        let connection = by_id.map_or(connection, |known| &known.name);
        view.connection(connection).map_err(|unknown| Unread::Missing(unknown.message))?;
        let Some(cancel) = self.library.cancel else {
            return Err(Unread::Later(format!("it is in the table {table} of `{connection}`")));
        };
        let address = view.address(connection)?;
        if address.is_missing_file() {
            return Err(Unread::Missing(format!("the database of `{connection}` is not there")));
        }
        let mut database = address.connect(cancel)?;
        let _interrupt = cancel.on_cancel(database.interrupter());
        let columns = match database.table_columns(table) {
            Err(error) if !database.own_table(table)?.exists => return Err(Unread::Missing(error.message)),
            columns => columns?,
        };
        let dialect = database.dialect();
        let column = |wanted: &str| {
            let found = columns.iter().find(|column| column.name.eq_ignore_ascii_case(wanted));
            let found = found.ok_or_else(|| Diagnostic::new(format!("the table {table} has no column {wanted}")))?;
            Ok::<_, Diagnostic>(quote_name(&found.name, dialect))
        };
        let (path, value, key) = (column("PackagePath")?, column("ConfiguredValue")?, column("ConfigurationFilter")?);
        // By name a connection's ConnectionString comes before the properties that replace parts of it.
        let sql = format!("SELECT {path}, {value} FROM {} WHERE {key} = ? ORDER BY 1", database.table_name(table)?);
        let rows = database.execute(&sql, &[Value::text(filter)], Rows::All)?.filter(|rows| rows.rows > 0);
        let rows = rows.ok_or_else(|| Unread::Missing(format!("{table} has no rows with the filter `{filter}`")))?;
        let text = |column: usize, row| Some(rows.columns[column].value(row)).filter(|value| !value.is_null());
        let text = |column, row| text(column, row).map(|value| value.to_string()).unwrap_or_default();
        Ok((0..rows.rows).map(|row| (text(0, row), text(1, row))).collect())
    }
}

/// Names are case-blind on Windows.
fn environment(name: &str) -> Result<String, Unread> {
    let mut alike: Vec<_> = std::env::vars_os().filter(|(known, _)| known.eq_ignore_ascii_case(name)).collect();
    alike.sort_by_key(|(known, _)| known == name);
    let (_, value) =
        alike.pop().ok_or_else(|| Unread::Missing(format!("the environment variable {name} is not set")))?;
    value
        .into_string()
        .map_err(|_| Diagnostic::new(format!("the environment variable {name} is not UTF-8 text")).into())
}
