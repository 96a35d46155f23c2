//! Finds each group's last commit, and looks that its rows are still there.

use piton_connectors::database::Holding;
use piton_connectors::sql::table_key;
use piton_model::Diagnostic;

use super::leftovers::{are_empty, remains};
use super::{Commits, Cut, Manner};
use crate::run::Context;
use crate::write::Group;
use crate::{Overrule, Stopped};

#[derive(Default)]
pub struct Recalled {
    /// It lists only the tables that keep their rows. Any other is loaded from the first row.
    pub cut: Option<Cut>,
    /// The markers of other executions of this step: run, and cut if it is a flow's.
    pub foreign: Vec<(String, Option<Cut>)>,
}

/// One for each group.
pub fn recall(groups: &[Group], context: &Context) -> Result<Vec<Recalled>, Stopped> {
    let mut all = groups.iter().map(|group| recall_group(group, context)).collect::<Result<Vec<_>, _>>()?;
    // With no row anywhere, the engine lets the step be edited, so its position means nothing.
    if !all.iter().flat_map(|recalled| &recalled.cut).any(Cut::has_rows) {
        all.iter_mut().for_each(|recalled| recalled.cut = None);
    }
    Ok(all)
}

fn recall_group(group: &Group, context: &Context) -> Result<Recalled, Stopped> {
    let restart = context.restart;
    let mut recalled = Recalled::default();
    let saved = restart.saved.iter().flat_map(|saved| &saved.groups).find(|saved| group.is(saved, context));
    let Some(database) = group.database else {
        return Ok(Recalled { cut: saved.and_then(|saved| saved.fact.clone()), ..recalled });
    };
    let connected = &context.databases.all[database];
    if connected.borrowed {
        return Ok(recalled);
    }
    if let Some(markers) = &connected.markers {
        for marker in markers.read(&mut *context.databases.session(database), &restart.checkpoint, &restart.step)? {
            let cut = serde_json::from_str::<Cut>(&marker.payload);
            if marker.run == restart.run && marker.ticket == restart.ticket {
                let name = connected.name();
                let unreadable =
                    |error| Diagnostic::new(format!("the step's commit marker in `{name}` is damaged: {error}"));
                recalled.cut = Some(cut.map_err(unreadable)?);
            } else {
                recalled.foreign.push((marker.run, cut.ok().filter(|_| !marker.complete)));
            }
        }
    }
    // The saved cuts are the later ones if the last attempt had no markers.
    if let Some(saved) = saved.filter(|saved| recalled.cut.is_none() || !saved.marked) {
        let unmarked = without_marker(saved, group, connected.markers.is_some(), context)?;
        recalled.cut = [recalled.cut, unmarked].into_iter().flatten().max_by_key(Cut::mark);
    }
    let is_done = recalled.cut.as_ref().is_some_and(|cut| cut.complete);
    if let Some(name) =
        saved.and_then(|saved| saved.calling.as_ref()).filter(|_| !is_done && !restart.repeat_interrupted)
    {
        let message = format!("the flow stopped while `{name}` was making its calls, and what they did is not known");
        let help = "look at what they did; then redo the step with --from, or take it as finished with --done";
        return Err(Stopped::refused(message, help).unless(Overrule::RepeatInterrupted));
    }
    if let Some(cut) = recalled.cut.take() {
        recalled.cut = still_held(cut, group, database, context)?;
    }
    Ok(recalled)
}

fn without_marker(
    saved: &Commits,
    group: &Group,
    has_markers: bool,
    context: &Context,
) -> Result<Option<Cut>, Stopped> {
    let (restart, connection) = (context.restart, saved.connection.as_deref().unwrap_or_default());
    if saved.marked {
        // An intent whose marker is missing was never committed, unless there is nowhere to look for it.
        for cut in saved.fact.iter().chain(saved.intent.iter().filter(|_| !has_markers)) {
            if let Some(table) = remains(cut, group, context)?.filter(|_| !restart.allow_duplicates) {
                return Err(Stopped::refused(
                    format!(
                        "{} has rows of this load, but the commit marker in `{connection}` that says how many is gone",
                        table.table
                    ),
                    "remove those rows, or pass --allow-duplicates to load from the first row beside them",
                )
                .unless(Overrule::AllowDuplicates));
            }
        }
        return Ok(None);
    }
    let rows = |cut: &Option<Cut>| cut.iter().flat_map(|cut| &cut.tables).map(|table| table.rows).sum::<u64>();
    let doubtful = rows(&saved.intent).saturating_sub(rows(&saved.fact));
    if doubtful > 0 && !restart.repeat_interrupted {
        return Err(Stopped::refused(
            format!(
                "the flow stopped during a commit of {doubtful} rows to `{connection}`, and there is no commit marker to tell whether it happened"
            ),
            "look in the table: if those rows are not there, pass --repeat-interrupted; if they are, remove the flow's rows and redo the step",
        ).unless(Overrule::RepeatInterrupted));
    }
    Ok(saved.fact.clone())
}

fn still_held(mut cut: Cut, group: &Group, database: usize, context: &Context) -> Result<Option<Cut>, Stopped> {
    if let (Some(why), false) = (&cut.obstacle, cut.complete) {
        return match remains(&cut, group, context)? {
            Some(table) if !context.restart.allow_duplicates => Err(Stopped::refused(
                format!(
                    "{} rows were committed to {}, and the flow cannot go on after them: {why}",
                    table.rows, table.table
                ),
                "remove those rows, or pass --allow-duplicates to load from the first row beside them",
            )
            .unless(Overrule::AllowDuplicates)),
            _ => Ok(None),
        };
    }
    let had_rows = cut.has_table_rows();
    let mut kept = Vec::new();
    cut.tables.retain(|table| group.target(table).is_some());
    let mut lost = Vec::new();
    let (commands, tables): (Vec<_>, Vec<_>) = cut.tables.iter().partition(|table| table.manner == Manner::Command);
    for &table in &tables {
        // Several destinations may fill one table.
        let name = &table.table;
        let beside =
            tables.iter().filter(|other| other.manner == table.manner && table_key(&other.table) == table_key(name));
        let rows: u64 = beside.map(|other| other.rows).sum();
        let holds = |rows, row| context.databases.session(database).holds(name, rows, row);
        let holding = match table.manner {
            _ if table.rows == 0 => Holding::Yes,
            Manner::Revised => holds(1, &[])?,
            // Storing the rows again does no harm, so a doubt needs no decision.
            Manner::Upsert
                if holds(1, &table.first_row)? != Holding::Yes || holds(1, &table.last_row)? != Holding::Yes =>
            {
                Holding::Empty
            }
            Manner::Upsert => Holding::Yes,
            _ => holds(rows, &table.last_row)?,
        };
        let doubt = match holding {
            Holding::Empty => {
                context.warn(format!(
                    "{name} has lost the {rows} rows that were committed, so it is loaded from the first row"
                ));
                lost.push(name.clone());
                continue;
            }
            Holding::Fewer(now) => format!("{name} has {now} rows, but {rows} were committed to it"),
            Holding::LastRowMissing if context.databases.session(database).rewrites_rows(name)? => format!(
                "the last of the {rows} rows that were committed to {name} is not there, or a trigger has changed it"
            ),
            Holding::LastRowMissing => {
                format!("the last of the {rows} rows that were committed to {name} is not there")
            }
            Holding::Yes => String::new(),
        };
        if !doubt.is_empty() && !context.restart.force {
            let help = "empty the table to load it from the first row, or pass --force to add only the remaining rows";
            return Err(Stopped::refused(doubt, help).unless(Overrule::Force));
        }
        kept.push(table.clone());
    }
    for command in commands {
        let writes = &group.target(command).expect("the others were left out").writes;
        let is_reloaded = writes.among(&lost).is_some();
        // A command that deletes may have emptied its table itself.
        let may_be_lost = command.rows > 0 && (is_reloaded || !(writes.deletes || cut.complete));
        let name = &command.component;
        if may_be_lost && are_empty(command, group, &mut *context.databases.session(database)) {
            context.warn(format!("{} is empty, so `{name}` runs from the first row", command.table));
            continue;
        }
        if may_be_lost && is_reloaded && !context.restart.force {
            let message = format!("one of the tables that `{name}` changed has been emptied, and another has not");
            let help =
                "empty them all to start from the first row, or pass --force to run it only for the remaining rows";
            return Err(Stopped::refused(message, help).unless(Overrule::Force));
        }
        kept.push(command.clone());
    }
    cut.tables = kept;
    Ok((cut.has_table_rows() || !had_rows).then_some(cut))
}
