//! Hands the record of a load that was given up to the flow that writes its table next.
//!
//! A step's record goes when the step succeeds. That is too early if it wrote another table this time, as in a loop, and
//! it is never looked at if the step has been renamed or moved.

use piton_checkpoint::{Change, StepKey};
use piton_flow::Progress;
use piton_model::Task;
use serde::Deserialize;
use serde_json::Value;

use super::Work;
use crate::control::{Frame, Halted};

/// The ID, below a flow's own, of the loads that it gave up in other tables than those it writes now.
const OTHER_TABLES: &str = "other tables";

/// `writes` says whether the flow is about to write a table, by connection and name.
pub fn take_over(work: &Work, writes: impl Fn(&str, &str) -> bool) -> Result<(), Halted> {
    let key = &work.frame.site.key;
    let mut loads = work.attempt.ledger.read(|state| state.abandoned.clone());
    let own = loads.remove(key).unwrap_or_default();
    if own.accepted {
        return Ok(());
    }
    let part = |notes: &[Value], is_written: bool| -> Vec<Value> {
        let all = notes.iter().filter_map(|note| Progress::deserialize(note).ok());
        let parts = all.filter_map(|load| load.of_tables(|connection, table| writes(connection, table) == is_written));
        parts.filter_map(|part| serde_json::to_value(part).ok()).collect()
    };
    let (mut changes, mut taken) = (Vec::new(), Vec::new());
    for (step, load) in loads.iter_mut().filter(|(step, load)| !load.accepted && !is_a_task(step, work.frame)) {
        let mine = part(&load.notes, true);
        if !mine.is_empty() {
            taken.extend(mine);
            load.notes = part(&load.notes, false);
            changes.push(Change::Guards { step: step.clone(), notes: load.notes.clone() });
        }
    }
    let aside = key.child(OTHER_TABLES);
    let known = loads.remove(&aside).unwrap_or_default().notes;
    let others: Vec<_> = part(&own.notes, false).into_iter().filter(|note| !known.contains(note)).collect();
    if !others.is_empty() {
        changes.push(Change::Guards { step: aside, notes: [known, others].concat() });
    }
    if !taken.is_empty() {
        // Its own latest attempt stays last, since that one's appends are taken back.
        changes.push(Change::Guards { step: key.clone(), notes: [taken, own.notes].concat() });
    }
    if changes.is_empty() { Ok(()) } else { work.attempt.record(changes) }
}

/// Whether the package still has a task with this key, or may have in a child that is not running.
fn is_a_task(key: &StepKey, frame: &Frame) -> bool {
    let above = frame.chain().map(|frame| frame.site.clone()).find(|site| key.is_within(&site.key));
    let path = std::iter::successors(above, |site| site.members().into_iter().find(|step| key.is_within(&step.key)));
    path.last().is_some_and(|site| match site.step.task() {
        Some(Task::Package(_)) => site.key != *key,
        task => task.is_some() && site.key == *key,
    })
}
