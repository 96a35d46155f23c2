//! Finds the runs in a database, to show, resume or discard them.

use std::path::PathBuf;
use std::sync::Arc;

use piton_checkpoint::{CheckpointDatabase, RunState};
use piton_connectors::checkpoint_tables::{Head, Lines, Which};
use piton_system::Cancel;

use super::{Origin, Record, Server, origin_in};
use crate::launch::inspect::{Found, all_have_keys, what_outlasts_reset};
use crate::launch::{FinishedRun, RunStatus, Setup};
use crate::tasks::discard_files;
use crate::{Problem, ProblemKind, Remedy};

/// Of every package, or only those with the key.
pub fn unfinished_in_database(database: &CheckpointDatabase, run_key: Option<&str>) -> Result<Vec<RunStatus>, Problem> {
    let mut runs = Server::new(database, &Cancel::default())?.unfinished(Which::All)?;
    runs.retain(|status| run_key.is_none() || key_of(status) == run_key);
    Ok(runs)
}

fn key_of(status: &RunStatus) -> Option<&str> {
    status.state.as_ref().ok()?.run.as_ref()?.arguments.run_key.as_deref()
}

impl Server {
    /// The latest first.
    fn unfinished(&self, which: Which) -> Result<Vec<RunStatus>, Problem> {
        let mut runs = Vec::new();
        for head in self.ask(|tables| tables.heads(which))? {
            let state = match self.state(&head) {
                Ok(Some(state)) if state.run.is_some() => Ok(state),
                Ok(_) => continue,
                Err(damage) if damage.kind == ProblemKind::Invalid => Err(damage.diagnostic),
                Err(problem) => return Err(problem),
            };
            let holder = self.is_held(&head)?.then_some(head.holder);
            runs.push(RunStatus { checkpoint: self.label(&head.slot), holder, state });
        }
        runs.sort_by_key(|status| {
            std::cmp::Reverse(status.state.as_ref().ok().and_then(|state| Some(state.run.as_ref()?.started)))
        });
        Ok(runs)
    }
}

impl Record {
    /// Without a key, a command is about any of the package's runs.
    fn scope(&self) -> Which<'_> {
        if self.run_key.is_some() { Which::Slot(&self.slot) } else { Which::OfPackage(&self.package) }
    }

    pub fn unfinished(&self) -> Result<Vec<RunStatus>, Problem> {
        self.server.unfinished(self.scope())
    }

    /// A live run is taken only if there is no other, so that the refusal can name its holder.
    pub fn latest_interrupted(&self) -> Result<Option<Found>, Problem> {
        let Some(status) = self.unfinished()?.into_iter().min_by_key(|status| status.holder.is_some()) else {
            return Ok(None);
        };
        let state = status.state.map_err(|damage| Problem::new(ProblemKind::Failed, damage))?;
        Ok(Some(Found { file: status.checkpoint, slot: String::new(), state }))
    }

    /// The success of the run with this key, or else the package's latest.
    pub fn finished(&self) -> Result<Option<(FinishedRun, Origin)>, Problem> {
        let read = |head: &Head| {
            serde_json::from_str::<FinishedRun>(&head.finished).map(|run| (run, origin_in(head))).map_err(|error| {
                let label = self.server.label(&head.slot);
                Problem::failed(format!("cannot read the success that {} records: {error}", label.display()))
            })
        };
        let heads = self.server.ask(|tables| tables.heads(self.scope()))?;
        let runs: Vec<_> = heads.iter().filter(|head| !head.finished.is_empty()).map(read).collect::<Result<_, _>>()?;
        Ok(runs.into_iter().max_by_key(|(run, _)| run.finished))
    }

    /// Discards the checkpoint and forgets a success. Gives the checkpoint's label, if there was one.
    pub(in crate::launch) fn reset(self: &Arc<Self>, setup: &Setup) -> Result<Option<PathBuf>, Problem> {
        let runs = self.unfinished()?;
        let is_unfinished = runs.iter().any(|status| status.checkpoint == self.label());
        if !is_unfinished {
            all_have_keys(&runs.iter().filter_map(key_of).map(str::to_owned).collect::<Vec<_>>())?;
        }
        if self.head()?.slot.is_empty() {
            return Ok(None);
        }
        let _lease = self.take(setup.surroundings.cancel)?;
        let state = match self.server.state(&self.head()?) {
            Err(damage) if damage.kind == ProblemKind::Invalid => RunState::default(),
            state => state?.unwrap_or_default(),
        };
        setup.shut_out_earlier_owners(self, &state, Remedy::TakeOverToReset)?;
        let cannot = |error| Problem::failed(format!("cannot discard {}: {error}", self.label().display()));
        let (left, notes) = what_outlasts_reset(state).map_err(cannot)?;
        let text = piton_checkpoint::orderly_text(&left).map_err(cannot)?;
        let (kind, lines) =
            if left.abandoned.is_empty() { ("", Lines::Remove) } else { (super::PARKED, Lines::Replace(&text)) };
        self.update(&[("kind", kind), ("finished", ""), ("writer", "")], lines)?;
        notes.iter().for_each(discard_files);
        Ok(is_unfinished.then(|| self.label()))
    }
}
