//! The changes whose fold is a run's state.

use serde::{Deserialize, Serialize};

use crate::{
    Abandoned, Content, Ending, FileStamp, Footprint, Items, LoopState, Outcome, RunState, Settled, Started, StepKey,
    StepRecord, Time, VariableKey, Verdict, Write,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Clock(Time),
    Started {
        step: StepKey,
        name: String,
        started: Started,
    },
    Noted {
        step: StepKey,
        note: serde_json::Value,
    },
    /// A flow has appended to files inside the transaction of `step`, as its note says.
    Appended {
        step: StepKey,
        note: serde_json::Value,
    },
    AppendsTakenBack {
        step: StepKey,
    },
    /// Replaces the half-finished loads that the next start of `step` must not double.
    Guards {
        step: StepKey,
        notes: Vec<serde_json::Value>,
    },
    Wrote {
        step: StepKey,
        variable: VariableKey,
        content: Content,
    },
    Touched {
        step: StepKey,
        footprint: Footprint,
    },
    Finished {
        step: StepKey,
        name: String,
        verdict: Verdict,
    },
    Settled {
        step: StepKey,
        settled: Settled,
    },
    /// A task stopped with nothing in doubt, so that its next start is a new execution.
    Withdrawn {
        step: StepKey,
    },
    LoopEntered {
        step: StepKey,
        items: Items,
    },
    IterationBegan {
        step: StepKey,
        stamp: Option<FileStamp>,
    },
    /// `body` lists the loop's own steps, whose records go. Its handlers' records stay.
    IterationEnded {
        step: StepKey,
        body: Vec<String>,
        errors: Vec<u64>,
        stamp: Option<FileStamp>,
    },
    /// Drops the records of this step and those below it, and undoes their writes to variables.
    Forgot {
        step: StepKey,
    },
    /// Drops the variables that this step and those below it own, for a new call of a child package.
    VariablesReset {
        step: StepKey,
    },
    Uncommitted {
        connection: String,
        step: StepKey,
        ticket: u64,
    },
    TransactionEnded {
        connection: String,
    },
    Marked {
        connection: String,
    },
    Ended(Ending),
}

impl RunState {
    pub fn apply(&mut self, change: Change) {
        match change {
            Change::Clock(time) => self.run.iter_mut().for_each(|run| run.clock = time),
            Change::Ended(ending) => self.run.iter_mut().for_each(|run| run.ending = Some(ending)),
            Change::Started { step, name, started } => {
                self.ticket = self.ticket.max(started.ticket);
                let record = self.record(step);
                record.name = name;
                record.started = Some(started);
            }
            Change::Noted { step, note } => self.record(step).note = Some(note),
            Change::Appended { step, note } => self.record(step).appends.push(note),
            Change::AppendsTakenBack { step } => self.record(step).appends.clear(),
            Change::Guards { step, notes } if notes.is_empty() => drop(self.abandoned.remove(&step)),
            Change::Guards { step, notes } => self.abandoned.entry(step).or_default().notes = notes,
            Change::Wrote { step, variable, content } => self.write_variable(step, variable, content),
            Change::Touched { step, footprint } => self.footprints.entry(step).or_default().merge(footprint),
            Change::Finished { step, name, verdict } => self.finish(step, name, verdict),
            Change::Settled { step, settled } => self.record(step).settled = Some(settled),
            Change::Withdrawn { step } => {
                let record = self.record(step);
                record.started = None;
                record.note = None;
            }
            Change::LoopEntered { step, items } => {
                self.record(step).looping = Some(LoopState { items, ..LoopState::default() });
            }
            Change::IterationBegan { step, stamp } => {
                let looping = self.record(step).looping.get_or_insert_default();
                looping.inside = true;
                looping.stamp_current_file(stamp);
            }
            Change::IterationEnded { step, body, errors, stamp } => self.end_iteration(&step, &body, errors, stamp),
            Change::Forgot { step } => self.forget(&step),
            Change::VariablesReset { step } => self.variables.retain(|key, _| !key.owner.is_within(&step)),
            Change::Uncommitted { connection, step, ticket } => {
                self.uncommitted.entry(connection).or_default().entry(step).or_insert(ticket);
            }
            Change::TransactionEnded { connection } => drop(self.uncommitted.remove(&connection)),
            Change::Marked { connection } => drop(self.marked_connections.insert(connection)),
        }
    }

    /// Drops the records of `step` and those below it, and undoes their writes to variables.
    pub fn forget(&mut self, step: &StepKey) {
        self.steps.remove(step);
        step.remove_descendants(&mut self.steps);
        for variable in self.variables.values_mut() {
            variable.writes.retain(|write| !write.by.is_within(step));
        }
    }

    /// Closes the current iteration of a loop, which takes over the variable writes of the steps in its `body`.
    pub fn end_iteration(&mut self, step: &StepKey, body: &[String], errors: Vec<u64>, stamp: Option<FileStamp>) {
        let looping = self.record(step.clone()).looping.get_or_insert_default();
        looping.stamp_current_file(stamp);
        looping.finished += 1;
        looping.inside = false;
        looping.errors = errors;
        let body: Vec<_> = body.iter().map(|id| step.child(id)).collect();
        for child in &body {
            let own = self.steps.remove_entry(child);
            for (key, record) in own.into_iter().chain(child.remove_descendants(&mut self.steps)) {
                // The loop went on past this failed load, so its rows are meant to stay.
                if let Some(note) = record.note {
                    self.abandoned.insert(key, Abandoned { notes: vec![note], accepted: true });
                }
            }
        }
        for undone in self.uncommitted.values_mut() {
            if let Some(first) = step.descendants(undone).map(|(_, &ticket)| ticket).min() {
                undone.entry(step.clone()).or_insert(first);
            }
        }
        let is_the_loops =
            |by: &StepKey| by == step || (by.is_below(step) && body.iter().any(|child| by.is_within(child)));
        for variable in self.variables.values_mut() {
            let last = variable.writes.iter().rposition(|write| write.content.is_some() && is_the_loops(&write.by));
            let mut index = 0;
            variable.writes.retain_mut(|write| {
                let is_last = last == Some(index);
                index += 1;
                if is_last {
                    write.by.clone_from(step);
                }
                is_last || !is_the_loops(&write.by)
            });
        }
    }

    fn record(&mut self, step: StepKey) -> &mut StepRecord {
        self.steps.entry(step).or_default()
    }

    fn finish(&mut self, step: StepKey, name: String, verdict: Verdict) {
        self.ticket = self.ticket.max(verdict.ticket);
        let is_done = verdict.outcome != Outcome::Failed;
        if is_done && verdict.outcome != Outcome::Skipped {
            self.abandoned.remove(&step);
        }
        let record = self.record(step);
        if is_done {
            record.started = None;
            record.note = None;
            record.appends.clear();
        }
        record.name = name;
        record.verdict = Some(verdict);
        record.settled = None;
    }

    fn write_variable(&mut self, step: StepKey, variable: VariableKey, content: Content) {
        let writes = &mut self.variables.entry(variable).or_default().writes;
        match writes.iter().rposition(|write| write.by == step) {
            Some(place) if writes[place].content.is_none() => writes[place].content = Some(content),
            earlier => {
                if let Some(earlier) = earlier {
                    writes.remove(earlier);
                }
                writes.push(Write { by: step, content: Some(content) });
            }
        }
    }
}

impl LoopState {
    fn stamp_current_file(&mut self, stamp: Option<FileStamp>) {
        if let Items::Files { files, .. } = &mut self.items
            && let Some(file) = usize::try_from(self.finished).ok().and_then(|index| files.get_mut(index))
        {
            file.stamp = stamp;
        }
    }
}
