//! `CREATE TABLE` and `DROP TABLE`.

use std::path::Path;

use piton_model::Diagnostic;
use piton_system::durable::temporary;

use super::area::{Area, Wanted};
use super::edit::{Filling, Opened, open, outline};
use super::package::Edited;
use super::read::{rows, texts};
use super::sheet::Outline;
use crate::{cannot_write, replace};

/// Makes a sheet with these headings. One that has just those already is left as it is, so this can be repeated.
pub fn create_table(path: &Path, table: &str, columns: &[String]) -> Result<(), Diagnostic> {
    let wanted = Wanted::of_rowset(table)?;
    if let Opened { found: Some((book, sheet)), area, .. } = open(path, &wanted)? {
        let mut grid = rows(book, sheet, area.unwrap_or(Area::ALL))?;
        if let Some(first) = grid.pop()? {
            let is_same = texts(&first).iter().map(|(_, name)| name).eq(columns) && grid.pop()?.is_none();
            return if is_same {
                Ok(())
            } else {
                Err(cannot_write(path, format!("the table `{table}` already exists")))
            };
        }
    }
    let filling = Filling::of_headings(path, wanted, columns.to_vec());
    replace(path, &temporary(path), |out| filling.write(None, 0, None, out))
}

/// Empties a sheet, which stays in the workbook, as under Jet's `DROP TABLE`.
pub fn clear_table(path: &Path, table: &str) -> Result<(), Diagnostic> {
    let wanted = Wanted::of_rowset(table)?;
    replace(path, &temporary(path), |out| {
        let Opened { mut package, part, found: Some(_), area } = open(path, &wanted)? else {
            return Err(cannot_write(path, format!("the table `{table}` does not exist")));
        };
        let clear = || -> Edited<()> {
            let outline = outline(&mut package, &part, 0)?;
            if let Some(area) = area {
                let is_above = area.top > 0 && Outline::scan(package.read(&part)?, area.top)?.last_kept > 0;
                let is_beside =
                    outline.filled_columns.is_some_and(|(left, right)| left < area.left || right > area.right);
                if is_above || is_beside || outline.last_filled > area.bottom + 1 {
                    return Err(format!(
                        "`{table}` is only a part of its sheet, and only a whole sheet can be emptied"
                    )
                    .into());
                }
            }
            if let Wanted::Name(name) = &wanted {
                package.redefine(name, None)?;
            }
            package.save(out, &part, false, |old, new| outline.rewrite(old, new, None, |_| Ok(())))
        };
        clear().map_err(|error| cannot_write(path, error))
    })
}
