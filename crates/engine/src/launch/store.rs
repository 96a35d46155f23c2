//! What an attempt does with its checkpoint, whether that is a file or in a database.

use std::io;
use std::path::PathBuf;

use piton_checkpoint::{Journal, RunInfo, RunState};
use piton_model::Diagnostic;
use piton_system::durable;

use super::policy::Place;
use super::registry::Entry;
use super::{FinishedRun, Setup};
use crate::ledger::Ledger;
use crate::{Problem, ProblemKind};

impl Setup<'_> {
    pub(super) fn open_ledger(&self, state: RunState, run: &RunInfo) -> Result<Ledger<'_>, Problem> {
        let (place, observer) = (self.policy.place.as_ref(), self.surroundings.observer);
        // Left in place, an earlier success would make `resume` report this run as finished.
        let mut entered = self.registry.unfinish(self.run_key(), self.policy.own_file.as_deref());
        if let Some(record) = &self.policy.record {
            // The database needs nothing from the state folder, which a container may lack.
            let origin = self.origin();
            return Ledger::open(
                state,
                Some(record.label()),
                |_, state| record.journal(state, &origin),
                false,
                observer,
            );
        }
        if let Some(place) = place {
            let entry =
                Entry { checkpoint: place.file.clone(), run_key: run.arguments.run_key.clone(), started: run.started };
            entered = entered.and_then(|()| self.registry.enter(&place.slot, &entry));
        }
        if let Err(error) = entered {
            let cause = format!("cannot write to the state folder: {error}");
            if self.policy.asked && (self.policy.own_file.is_none() || self.run_key().is_some()) {
                return Err(Problem::new(
                    ProblemKind::Failed,
                    Diagnostic::new(cause).help("make room there, or set PITON_STATE_DIR"),
                ));
            }
            self.warn(&format!("{cause}; `resume` and `status` may not find this run"));
        }
        let ledger = Ledger::open(
            state,
            place.map(|place| place.file.clone()),
            Journal::create,
            place.is_some_and(|place| place.is_unasked),
            observer,
        )?;
        if let Some(parked) = place.and_then(|place| self.registry.parked(&place.slot)).filter(|parked| parked.exists())
        {
            piton_checkpoint::remove(&parked)
                .map_err(|error| Problem::failed(format!("cannot remove {}: {error}", parked.display())))?;
        }
        Ok(ledger)
    }

    /// Writes the checkpoint's orderly form, and gives its place.
    pub(super) fn save(&self, state: &RunState, parks: bool, problems: &[Problem]) -> Option<PathBuf> {
        let place = self.policy.place.as_ref()?;
        if let Some(parked) = self.registry.parked(&place.slot).filter(|_| parks && self.policy.record.is_none()) {
            let written = parked
                .parent()
                .map_or(Ok(()), durable::create_folder)
                .and_then(|()| piton_checkpoint::write(&parked, state));
            match written.and_then(|()| piton_checkpoint::remove(&place.file)) {
                Ok(()) => return Some(parked),
                Err(error) => self.warn(&format!("cannot move the checkpoint to the state folder: {error}")),
            }
        }
        // If this fails, the live form is still there.
        if let Err(error) = self.rewrite(place, state, parks)
            && problems.is_empty()
        {
            self.warn(&format!("cannot rewrite the checkpoint {}: {error}", place.file.display()));
        }
        Some(place.file.clone())
    }

    /// A database parks a checkpoint where it is.
    pub(super) fn rewrite(&self, place: &Place, state: &RunState, parks: bool) -> io::Result<()> {
        match &self.policy.record {
            Some(record) => record.write(state, parks),
            None => piton_checkpoint::write(&place.file, state),
        }
    }

    pub(super) fn remove_checkpoint(&self, place: &Place) -> io::Result<()> {
        match &self.policy.record {
            Some(record) => record.remove(),
            None => piton_checkpoint::remove(&place.file).and_then(|()| self.registry.vacate(&place.slot)),
        }
    }

    /// `own` is the state, if this process ran it.
    pub(super) fn note_success(
        &self,
        run_key: Option<&str>,
        run: &FinishedRun,
        own: Option<&RunState>,
    ) -> Result<(), String> {
        let (noted, place) = match &self.policy.record {
            Some(record) => {
                (record.finish(run, own.map(|state| self.origin_of_success(state))), "the checkpoint's database")
            }
            None => (self.registry.finish(run_key, self.policy.own_file.as_deref(), run), "the state folder"),
        };
        noted.map_err(|error| format!("the run has succeeded, but that cannot be noted in {place}: {error}"))
    }

    /// The success of the run that the arguments name.
    pub(super) fn finished(&self) -> Result<Option<FinishedRun>, Problem> {
        let Some(record) = &self.policy.record else { return Ok(self.registry.finished(&self.inputs().recorded)) };
        record.finished()?.map(|(run, origin)| self.check_origin(&origin).map(|()| run)).transpose()
    }
}
