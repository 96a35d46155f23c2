//! Finds each group's last commit, and looks that its rows are still there.

use piton_connectors::database::Holding;
use piton_connectors::sql::table_key;
use piton_model::Diagnostic;

use super::leftovers::remains;
use super::{Commits, Cut};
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
    for table in &cut.tables {
        // Several destinations may fill one table.
        let name = &table.table;
        let rows = cut.tables.iter().filter(|other| table_key(&other.table) == table_key(name)).map(|other| other.rows);
        let rows: u64 = rows.sum();
        let holding = match table.rows {
            0 => Holding::Yes,
            _ => context.databases.session(database).holds(name, rows, &table.last_row)?,
        };
        let doubt = match holding {
            Holding::Empty => {
                context.warn(format!(
                    "{name} has lost the {rows} rows that were committed, so it is loaded from the first row"
                ));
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
    cut.tables = kept;
    Ok((cut.has_table_rows() || !had_rows).then_some(cut))
}
