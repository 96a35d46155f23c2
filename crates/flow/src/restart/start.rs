//! Decides, from the groups' cuts, where reading begins and what each destination passes over.

use std::panic::resume_unwind;
use std::thread;

use piton_model::{Disposition, NoMatch};

use super::{Cut, Mark, Recalled, leftovers};
use crate::components::Operator;
use crate::plan::Plan;
use crate::read::{Input, Verdict};
use crate::run::Context;
use crate::write::{FileTarget, Group, Verified};
use crate::{Overrule, Stopped};

pub struct Start {
    /// Where reading begins, with the counts up to there. The default is the first row.
    pub from: Cut,
    /// For each group, as verified.
    pub cuts: Vec<Option<Cut>>,
    /// For each file, unless they all begin again.
    pub files: Option<Vec<Verified>>,
}

/// `inputs` are those of the sources, in order.
pub fn start(
    plan: &Plan,
    groups: &[Group],
    files: &[FileTarget],
    recalled: &[Recalled],
    inputs: &mut [&mut Input],
    context: &Context,
) -> Result<Start, Stopped> {
    let names: Vec<_> = inputs.iter().map(|input| context.kept_name(input.beginning().input)).collect();
    for (group, recalled) in groups.iter().zip(recalled) {
        leftovers::check(group, recalled, &names, context)?;
    }
    let mut cuts: Vec<_> = recalled.iter().map(|recalled| recalled.cut.clone()).collect();
    let (resumes, verified) = thread::scope(|scope| {
        // Hashing what was written takes as long as hashing what was read.
        let (host, least) = (context.host, least_cut(groups, &cuts, context));
        let verify =
            move |least: Cut| files.iter().map(|file| file.verify(&least, host)).collect::<Result<Option<_>, _>>();
        let hashing = least.map(|least| scope.spawn(move || verify(least)));
        let resumes = verify_inputs(&mut cuts, inputs, context);
        (resumes, hashing.map_or(Ok(None), |hashing| hashing.join().unwrap_or_else(|panic| resume_unwind(panic))))
    });
    if !resumes? {
        cuts.fill(None);
    }
    let (from, verified) = least_cut(groups, &cuts, context).zip(verified?).unzip();
    let from = from.unwrap_or_default();
    if verified.is_none() {
        // Only rows in tables are worth keeping now.
        cuts.iter_mut().for_each(|cut| drop(cut.take_if(|cut| !cut.has_table_rows())));
    }

    for (group, cut) in groups.iter().zip(&cuts) {
        if let Some(cut) = cut {
            check_references(plan, cut, from.mark(), context)?;
            if cut.mark() > from.mark() {
                check_passing_over(plan, group, cut, context)?;
            }
        }
    }
    Ok(Start { from, cuts, files: verified })
}

/// The cut that every destination has reached, if the flow can go on from there.
fn least_cut(groups: &[Group], cuts: &[Option<Cut>], context: &Context) -> Option<Cut> {
    let whole = |(group, cut): (&Group, &Option<Cut>)| {
        cut.clone().filter(|cut| cut.tables.len() == group.targets.len() && cut.obstacle.is_none())
    };
    let all: Vec<Cut> = groups.iter().zip(cuts).map(whole).collect::<Option<_>>()?;
    // Complete cuts come here only when something of theirs was lost.
    all.into_iter().min_by_key(Cut::mark).filter(|least| !least.complete && !context.fills_recordset)
}

/// Returns false if the flow is to forget its cuts. Under `force`, it moves them to their places in changed inputs.
fn verify_inputs(cuts: &mut [Option<Cut>], inputs: &mut [&mut Input], context: &Context) -> Result<bool, Stopped> {
    let in_tables = cuts.iter().flatten().any(Cut::has_table_rows);
    let force = context.restart.force;
    for cut in cuts.iter_mut().flatten() {
        if cut.sources.len() > inputs.len() {
            let message = format!(
                "rows were committed from {} sources, and the flow now has {}",
                cut.sources.len(),
                inputs.len()
            );
            return Err(Stopped::refused(message, "remove the flow's rows, and redo the step"));
        }
        let comparable = cut.sources.iter_mut().zip(&mut *inputs);
        for (reached, input) in comparable.filter(|(reached, _)| cut.obstacle.is_none() || reached.file.is_some()) {
            let Verdict::Changed(how) = input.verify(reached, context)? else { continue };
            let rows = reached.rows;
            let message = format!("{} has changed since {rows} of its rows were committed: {how}", input.name());
            if !in_tables {
                let help = "put it back as it was, or pass --force to write the flow's files from the first row";
                return if force { Ok(false) } else { Err(Stopped::refused(message, help).unless(Overrule::Force)) };
            }
            let ways = "put it back as it was, or empty the flow's tables to load it from the first row";
            match input.equivalent(reached)? {
                Some(equivalent) if force => *reached = equivalent,
                Some(_) => {
                    let skipped = reached.key.as_ref().map_or(format!("row {rows}"), |key| format!("the key {key}"));
                    let help =
                        format!("{ways}; --force keeps the committed rows as they are, and goes on after {skipped}");
                    return Err(Stopped::refused(message, help).unless(Overrule::Force));
                }
                None => return Err(Stopped::refused(message, ways)),
            }
            context.warn(message);
        }
    }
    Ok(true)
}

/// A changed reference is welcome, as when a missing row was added. But a row that one destination has already taken or
/// left must not now go another way for a destination that has yet to see it.
fn check_references(plan: &Plan, cut: &Cut, from: Mark, context: &Context) -> Result<(), Stopped> {
    for node in &plan.nodes {
        let (Operator::Lookup(lookup), name) = (&node.operator, &node.component.name) else { continue };
        if !cut.references.iter().any(|(component, digest)| component == name && *digest != lookup.digest()) {
            continue;
        }
        let message = format!("the reference of `{name}` has changed since rows were committed");
        let routes = lookup.no_match != NoMatch::Error(Disposition::FailComponent);
        if routes && cut.mark() > from && !context.restart.force {
            return Err(Stopped::refused(
                format!(
                    "{message}, and some destinations have yet to get those rows, which could now match differently"
                ),
                "empty the flow's tables to load from the first row, or pass --force to go on with the new reference",
            )
            .unless(Overrule::Force));
        }
        context.warn(format!("{message}; those rows keep the values that it had"));
    }
    Ok(())
}

/// Whether the rows before a group's cut can be read again for other destinations, while the group passes over them.
fn check_passing_over(plan: &Plan, group: &Group, cut: &Cut, context: &Context) -> Result<(), Stopped> {
    let again = "the flow's other destinations need its rows again";
    let help = "empty the flow's tables, so that all are loaded from the first row";
    for table in &cut.tables {
        let target = group.target(table).expect("a recalled cut has only the group's tables");
        if target.writes.sorts && !plan.nodes[target.node].ports.is_empty() {
            let message =
                format!("{} is partly loaded and {again}, but only a new load can tell which it rejects", table.table);
            return Err(Stopped::refused(message, help));
        }
        if let Some(why) = cut.obstacle.as_ref().filter(|_| table.rows > 0 && !context.restart.force) {
            let message = format!("{} is loaded and {again}, but they may not be the same: {why}", table.table);
            return Err(Stopped::refused(
                message,
                format!("{help}, or pass --force to give them the rows as they are now"),
            )
            .unless(Overrule::Force));
        }
    }
    Ok(())
}
