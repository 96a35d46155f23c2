//! `CREATE TABLE` and `DROP TABLE` on a workbook. Each can be run again after a kill, to the same effect.

use piton_files::excel::{self, Statement};
use piton_model::WorkbookTask;

use super::{Work, read_text};
use crate::control::Stop;

pub fn run(task: &WorkbookTask, work: &Work) -> Result<(), Stop> {
    let (path, sql) = (work.view.location(&task.file)?, read_text(&task.statement, &work.view)?);
    let (statements, file) = (Statement::parse_all(&sql)?, work.file_resource(&path));
    let drops = statements.iter().any(|statement| matches!(statement, Statement::Drop { .. }));
    work.touch(|footprint| {
        footprint.acts = true;
        footprint.alters.extend(drops.then(|| file.clone()));
        footprint.writes.insert(file.clone());
    });
    work.foretell()?;
    work.begin(&format!("{file} {sql}"), false)?;
    // An edited copy must replace the workbook, and not a link to it.
    let path = path.canonicalize().unwrap_or(path);
    for statement in statements {
        match statement {
            Statement::Create { table, columns } => excel::create_table(&path, &table, &columns)?,
            Statement::Drop { table } => excel::clear_table(&path, &table)?,
        }
    }
    Ok(())
}
