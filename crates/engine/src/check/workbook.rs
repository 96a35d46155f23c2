//! What can be told of a task's writes to a workbook before it runs.

use std::path::Path;

use piton_files::excel::{Statement, check_target};
use piton_model::{ComponentKind, Diagnostic, Location, Structure, Task, TextSource};

use crate::context::View;

pub fn check(task: &Task, view: &View) -> Result<(), Diagnostic> {
    let target = |file: &Location| {
        let written = match file {
            Location::Path(path) => path.fixed().cloned(),
            Location::Connection(name) if view.is_fixed(view.connection(name)?) => view.written_path(name).ok(),
            Location::Connection(_) => None,
        };
        written.map_or(Ok(()), |path| check_target(Path::new(&path)))
    };
    match task {
        Task::Workbook(task) => {
            if let TextSource::Text(sql) = &task.statement {
                sql.fixed().map(|sql| Statement::parse_all(sql)).transpose()?;
            }
            target(&task.file)
        }
        Task::Flow(flow) => flow.components.iter().try_for_each(|component| match &component.kind {
            ComponentKind::FileDestination(file)
                if matches!(file.format.structure(), Some(Structure::Excel { .. })) =>
            {
                target(&file.file)
            }
            _ => Ok(()),
        }),
        _ => Ok(()),
    }
}
