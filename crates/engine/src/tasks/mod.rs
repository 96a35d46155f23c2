//! The tasks, each with its own way to be safe against a kill.

mod abandoned;
pub mod bulk_insert;
mod databases;
mod file_system;
mod flow;
mod flow_host;
mod ftp;
mod mail;
mod package;
mod process;
mod retained;
mod sql;
mod sql_parameters;
mod work;
mod workbook;

use std::collections::BTreeSet;

use piton_model::{ComponentKind, Diagnostic, Reference, Task, TextSource};

use crate::context::View;
use crate::control::Stop;
pub use flow::{discard_files, in_one_transaction, rows_committed, take_back_appends};
pub use process::{end_leftover_programs, split_command_line};
pub use sql::find_column;
pub use work::Work;

pub fn run(task: &Task, work: &Work) -> Result<(), Stop> {
    let used = database_connections(task);
    let _unit_turn = work.frame.unit().filter(|_| !used.is_empty()).map(|unit| unit.turn.lock());
    let is_retained = |name: &&str| work.view.connection(name).is_ok_and(|connection| connection.retain);
    let turns: Vec<_> = used.into_iter().filter(is_retained).map(|name| work.attempt.sessions.turn(name)).collect();
    let _turns: Vec<_> = turns.iter().map(|turn| turn.lock()).collect();
    match task {
        Task::Sql(task) => sql::run(task, work),
        Task::Workbook(task) => workbook::run(task, work),
        Task::Flow(flow) => flow::run(flow, work),
        Task::BulkInsert(task) => bulk_insert::run(task, work),
        Task::Ftp(task) => ftp::run(task, work),
        Task::Mail(task) => mail::run(task, work),
        Task::Process(task) => process::run(task, work),
        Task::FileSystem(task) => file_system::run(task, work),
        Task::Package(task) => package::run(task, work),
        Task::Assign(assignments) => Ok(assignments.iter().try_for_each(|assignment| work.view.assign(assignment))?),
        Task::Unsupported => Err(Diagnostic::new("this task is not supported").into()),
    }
}

/// In order, so that two tasks never wait for each other's turn.
pub fn database_connections(task: &Task) -> BTreeSet<&str> {
    match task {
        Task::Sql(task) => [task.connection.as_str()].into(),
        Task::BulkInsert(task) => [task.connection.as_str()].into(),
        Task::Flow(flow) => flow
            .components
            .iter()
            .filter_map(|component| match &component.kind {
                ComponentKind::TableSource(source) => Some(source.connection.as_str()),
                ComponentKind::Dimension(dimension) => Some(dimension.table.connection.as_str()),
                ComponentKind::Lookup(lookup) => match &lookup.reference {
                    Reference::Table(source) => Some(source.connection.as_str()),
                    Reference::File(_) | Reference::Variable(_) => None,
                },
                kind => kind.written_connection().map(String::as_str),
            })
            .collect(),
        _ => BTreeSet::new(),
    }
}

pub fn read_text(source: &TextSource, view: &View) -> Result<String, Diagnostic> {
    match source {
        TextSource::Text(text) => view.setting(text),
        TextSource::File(location) => read_text_file(&view.location(location)?),
    }
}

pub fn read_text_file(path: &std::path::Path) -> Result<String, Diagnostic> {
    let bytes =
        std::fs::read(path).map_err(|error| Diagnostic::new(format!("cannot read {}: {error}", path.display())))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(Diagnostic::new(format!("{} is not UTF-8 or UTF-16 text", path.display())).help("save it as UTF-8")),
    }
}
