//! Keeps a new start from doubling the rows of a load that was given up.

use piton_connectors::database::{Database, Holding};

use super::{Cut, Loaded, Manner, Recalled};
use crate::run::Context;
use crate::write::Group;
use crate::{Overrule, Stopped, Writes};

/// A table of the group that still has the first or the last row that `cut` put there. Where a trigger may have changed
/// those, it is enough that the table has as many rows.
pub fn remains<'a>(cut: &'a Cut, group: &Group, context: &Context) -> Result<Option<&'a Loaded>, Stopped> {
    let Some(database) = group.database else { return Ok(None) };
    let mut session = context.databases.session(database);
    for table in cut.tables.iter().filter(|table| table.rows > 0 && group.writes(table)) {
        let replaces = |writes: &Writes| writes.empties && writes.among(std::slice::from_ref(&table.table)).is_some();
        match table.manner {
            Manner::Append | Manner::Revised if group.targets.iter().any(|target| replaces(&target.writes)) => continue,
            Manner::Append => {}
            // Doing these again leaves what doing them once does.
            Manner::Upsert | Manner::Replace => continue,
            Manner::Command | Manner::Revised if are_empty(table, group, &mut *session) => continue,
            Manner::Command | Manner::Revised => return Ok(Some(table)),
        }
        for row in [&table.first_row, &table.last_row] {
            if matches!(session.holds(&table.table, 1, row)?, Holding::Yes) {
                return Ok(Some(table));
            }
        }
        if session.rewrites_rows(&table.table)? && session.holds(&table.table, table.rows, &[])? == Holding::Yes {
            return Ok(Some(table));
        }
    }
    Ok(None)
}

/// Whether all the tables of the target that wrote `loaded` are known, and have no rows.
pub fn are_empty(loaded: &Loaded, group: &Group, session: &mut dyn Database) -> bool {
    let tables = group.target(loaded).map_or(std::slice::from_ref(&loaded.table), |target| &target.writes.tables);
    !tables.is_empty() && tables.iter().all(|table| session.holds(table, 1, &[]) == Ok(Holding::Empty))
}

/// `inputs` names what the flow's sources read now.
pub fn check(group: &Group, recalled: &Recalled, inputs: &[String], context: &Context) -> Result<(), Stopped> {
    let restart = context.restart;
    if restart.allow_duplicates || recalled.cut.is_some() {
        return Ok(());
    }
    // An earlier round of a loop may have failed on another input, and the loop gone on.
    let same_input = |cut: &Cut| cut.sources.iter().zip(inputs).all(|(source, input)| source.input == *input);
    let marked = recalled
        .foreign
        .iter()
        .filter_map(|(run, cut)| cut.as_ref().filter(|cut| *run != restart.run || same_input(cut)));
    let saved = restart.abandoned.iter().flat_map(|progress| &progress.groups).filter(|saved| group.is(saved, context));
    if let Some(name) = saved.clone().find_map(|saved| saved.calling.as_ref()) {
        context.warn(format!("`{name}` was making its calls when a load was given up, and now makes them all again"));
    }
    for cut in marked.chain(saved.flat_map(|saved| saved.fact.iter().chain(&saved.intent))) {
        if let Some(table) = remains(cut, group, context)? {
            if table.manner == Manner::Command {
                let (name, rows) = (&table.component, table.rows);
                let message = format!(
                    "`{name}` committed its SQL for {rows} rows in a load that stopped, and starting over would repeat that"
                );
                return Err(Stopped::refused(message, "pass --allow-duplicates to run it for those rows again")
                    .unless(Overrule::AllowDuplicates));
            }
            return Err(Stopped::refused(
                format!(
                    "{} still has rows from a load that stopped after {}, and starting over would double them",
                    table.table, table.rows
                ),
                "remove those rows first, or pass --allow-duplicates to load beside them",
            )
            .unless(Overrule::AllowDuplicates));
        }
    }
    Ok(())
}
