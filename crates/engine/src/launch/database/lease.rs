//! Becoming the one owner of a checkpoint in a database, staying it, and giving it up.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use piton_checkpoint::Lock;
use piton_connectors::checkpoint_tables::{Head, Lines, Update};
use piton_connectors::database::{DbError, DbErrorKind};
use piton_model::Diagnostic;
use piton_system::Cancel;

use super::Record;
use crate::sessions::Fence;
use crate::{Problem, ProblemKind, Remedy};

/// A server takes a moment to notice that a killed process's connection has closed.
const TIME_TO_NOTICE: Duration = Duration::from_millis(300);
const PAUSE: Duration = Duration::from_millis(20);
const RENEWALS_PER_LEASE: u32 = 6;

#[derive(Default)]
pub struct Tenure {
    description: String,
    /// The epochs of earlier owners, whose sessions must be ended.
    pub earlier: Vec<String>,
    pub is_writer: bool,
    pub has_succeeded: bool,
    has_sessions: bool,
}

/// The process that last wrote the checkpoint, and did not stop in order.
pub struct Writer {
    epoch: String,
    pub description: String,
    pub fate: Fate,
}

/// Only the process's own machine can tell.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Alive,
    Dead,
    Unknown,
}

/// Keeps the ownership until it is dropped.
pub struct Lease {
    record: Arc<Record>,
    renewer: Option<(Sender<()>, JoinHandle<()>)>,
    /// See [`witness`].
    witness: Option<Lock>,
}

impl Record {
    /// Does not wait for a holder. `cancel` is set off if the ownership is lost.
    pub fn take(self: &Arc<Self>, cancel: &Cancel) -> Result<Lease, Problem> {
        let description = piton_checkpoint::describe_this_process();
        let run_key = self.run_key.as_deref().unwrap_or_default();
        self.server.ask(|tables| {
            tables.provide(&self.slot, &self.package, &self.package_name, run_key)?;
            tables.attend(&self.epoch)
        })?;
        let witness = Lock::acquire(&witness(&self.epoch)).ok();
        let earlier = self.replace_owner(&description)?;
        *self.server.cancel.lock() = Cancel::default();
        *self.tenure.lock() = Tenure { description, earlier: earlier.clone(), ..Tenure::default() };
        let lease = Lease { record: self.clone(), renewer: Some(self.keep_renewing(cancel.clone())), witness };
        let writer = self.last_writer()?.map(|writer| writer.epoch);
        earlier
            .iter()
            .filter(|epoch| Some(*epoch) != writer.as_ref())
            .for_each(|epoch| remove_abandoned_witness(epoch));
        Ok(lease)
    }

    /// Gives the epochs to fence.
    fn replace_owner(&self, description: &str) -> Result<Vec<String>, Problem> {
        let began = Instant::now();
        loop {
            let head = self.head()?;
            let is_held = self.server.is_held(&head)?;
            let fences = format!("{} {}", head.fences, self.epoch);
            let update = Update {
                slot: &self.slot,
                epoch: &head.epoch,
                lease: self.lease,
                // Its owner may renew it at the last moment.
                only_if_expired: head.lease.is_none(),
                columns: &[("epoch", &self.epoch), ("holder", description), ("fences", fences.trim())],
                lines: Lines::Keep,
            };
            if !is_held && self.server.ask(|tables| tables.update(&update))? {
                return Ok(head.fences.split_whitespace().map(str::to_owned).collect());
            }
            if began.elapsed() > TIME_TO_NOTICE && (is_held || head.slot.is_empty()) {
                return Err(self.held_by(&head));
            }
            thread::sleep(PAUSE);
        }
    }

    fn held_by(&self, head: &Head) -> Problem {
        let held = Diagnostic::new(format!("the checkpoint {} is held by {}", self.label().display(), head.holder));
        let seconds = head.lease.unwrap_or_default() + 1;
        let help = format!("if that process is frozen or cut off, its lease runs out within {seconds} seconds");
        Problem::new(ProblemKind::Refused, held.help(help)).with([Remedy::Status])
    }

    /// What [`Self::last_writer`] reads.
    pub(super) fn as_writer(&self) -> String {
        format!("{} {}", self.epoch, self.tenure.lock().description)
    }

    pub(super) fn last_writer(&self) -> Result<Option<Writer>, Problem> {
        Ok(self.head()?.writer.split_once(' ').map(|(epoch, description)| Writer {
            epoch: epoch.to_owned(),
            description: description.to_owned(),
            fate: fate_of(epoch),
        }))
    }

    /// Once it can finish nothing more.
    pub(super) fn forget(&self, writer: &Writer) -> Result<(), Problem> {
        self.update(&[("writer", "")], Lines::Keep)?;
        remove_abandoned_witness(&writer.epoch);
        Ok(())
    }

    fn keep_renewing(self: &Arc<Self>, cancel: Cancel) -> (Sender<()>, JoinHandle<()>) {
        let (record, (running, ended)) = (self.clone(), mpsc::channel());
        let renew = move || {
            while ended.recv_timeout(record.lease / RENEWALS_PER_LEASE) == Err(RecvTimeoutError::Timeout) {
                if record.update(&[], Lines::Keep).is_err() {
                    cancel.cancel();
                }
            }
        };
        (running, thread::spawn(renew))
    }

    /// Happens only while this process is the owner. After one failure it is not, since the outcome may be unknown.
    pub(super) fn update(&self, columns: &[(&'static str, &str)], lines: Lines) -> Result<(), Problem> {
        self.loss().map_or(Ok(()), Err)?;
        let update =
            Update { slot: &self.slot, epoch: &self.epoch, lease: self.lease, only_if_expired: false, columns, lines };
        let loss = match self.server.ask(|tables| tables.update(&update)) {
            Ok(true) => return Ok(()),
            Ok(false) => {
                let holder = self.head().map(|head| head.holder).ok().filter(|holder| !holder.is_empty());
                let (label, holder) = (self.label(), holder.unwrap_or_else(|| "another process".to_owned()));
                let cause = format!("the checkpoint {} was taken over by {holder}", label.display());
                let help = "this process was frozen or cut off for longer than its lease, and has stopped";
                Problem::new(ProblemKind::Refused, Diagnostic::new(cause).help(help)).with([Remedy::Status])
            }
            Err(problem) => problem.with([Remedy::Resume]),
        };
        Err(self.loss.get_or_init(|| loss).clone())
    }

    pub fn loss(&self) -> Option<Problem> {
        self.loss.get().cloned()
    }

    /// For the sessions that this owner opens.
    pub fn fence(self: &Arc<Self>) -> Fence {
        let (record, mut tenure) = (self.clone(), self.tenure.lock());
        tenure.has_sessions = true;
        let confirm = move || {
            record.update(&[], Lines::Keep).map_err(|loss| DbError::new(DbErrorKind::Other, loss.diagnostic.message))
        };
        Fence { own: self.epoch.clone(), earlier: tenure.earlier.clone(), confirm: Some(Arc::new(confirm)) }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some((running, renewer)) = self.renewer.take() {
            drop(running);
            let _ = renewer.join();
        }
        let record = &self.record;
        let writer = record.as_writer();
        let Tenure { mut earlier, is_writer, has_succeeded, has_sessions, .. } =
            std::mem::take(&mut *record.tenure.lock());
        // A server may still be working on a commit whose session was lost.
        earlier.extend(has_sessions.then(|| record.epoch.clone()));
        let fences = if has_succeeded { String::new() } else { earlier.join(" ") };
        let mut columns = vec![("holder", ""), ("fences", &fences)];
        columns.extend((is_writer || has_succeeded).then_some(("writer", "")));
        // A process that took the run may have been refused for this one's sake.
        let told = record.update(&columns, Lines::Keep).or_else(|loss| match loss.kind {
            ProblemKind::Refused => record.server.ask(|tables| tables.sign_off(&record.slot, &writer)),
            _ => Err(loss),
        });
        if told.is_err() {
            // The database cannot be told that this process has ended, so the file must stay to show it.
            std::mem::forget(self.witness.take());
        }
    }
}

/// An owner locks this on its own machine. A closed connection does not prove a death, but an abandoned lock does.
fn witness(epoch: &str) -> PathBuf {
    std::env::temp_dir().join(format!("piton-owner-{}", super::slot(epoch)))
}

fn fate_of(epoch: &str) -> Fate {
    match File::open(piton_checkpoint::lock_path(&witness(epoch))).map(|file| file.try_lock_shared()) {
        Ok(Ok(())) => Fate::Dead,
        Ok(Err(TryLockError::WouldBlock)) => Fate::Alive,
        _ => Fate::Unknown,
    }
}

fn remove_abandoned_witness(epoch: &str) {
    if fate_of(epoch) == Fate::Dead {
        let _ = fs::remove_file(piton_checkpoint::lock_path(&witness(epoch)));
    }
}
