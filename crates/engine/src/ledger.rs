//! The one owner of a run's state, which writes every change to the checkpoint.

use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use piton_checkpoint::{Change, Content, Journal, RunState, VariableKey};

use crate::context::VariableStore;
use crate::{Event, Observer, Problem};

pub struct Ledger<'a> {
    inner: Mutex<Inner>,
    path: PathBuf,
    /// The package asked for no checkpoint, so it must not fail for want of one.
    optional: bool,
    observer: &'a dyn Observer,
}

struct Inner {
    state: RunState,
    journal: Option<Journal>,
}

impl<'a> Ledger<'a> {
    pub fn open(
        state: RunState,
        path: Option<PathBuf>,
        create: impl FnOnce(&Path, &RunState) -> io::Result<Journal>,
        optional: bool,
        observer: &'a dyn Observer,
    ) -> Result<Self, Problem> {
        let journal = path.as_ref().map(|path| create(path, &state)).transpose();
        let inner = Mutex::new(Inner { state, journal: None });
        let ledger = Self { inner, path: path.unwrap_or_default(), optional, observer };
        match journal {
            Ok(journal) => ledger.inner.lock().journal = journal,
            Err(error) => ledger.give_up(&mut ledger.inner.lock(), &error)?,
        }
        Ok(ledger)
    }

    pub fn read<T>(&self, look: impl FnOnce(&RunState) -> T) -> T {
        look(&self.inner.lock().state)
    }

    pub fn next_ticket(&self) -> u64 {
        let state = &mut self.inner.lock().state;
        state.ticket += 1;
        state.ticket
    }

    /// Records what has happened. It outlasts a kill at once, and a power cut after the next sync.
    pub fn record(&self, changes: Vec<Change>) -> Result<(), Problem> {
        let mut inner = self.inner.lock();
        let written = self.write(&mut inner, |journal, _| journal.append(&changes));
        // These are true whether or not they were written, and the closing snapshot may yet save them.
        changes.into_iter().for_each(|change| inner.state.apply(change));
        written?;
        self.write(&mut inner, Journal::compact_if_due)
    }

    /// Records what is about to happen, durably, together with everything before it.
    pub fn announce(&self, changes: Vec<Change>) -> Result<(), Problem> {
        let mut inner = self.inner.lock();
        self.write(&mut inner, |journal, _| journal.append_and_sync(&changes))?;
        changes.into_iter().for_each(|change| inner.state.apply(change));
        Ok(())
    }

    pub fn sync(&self) -> Result<(), Problem> {
        self.write(&mut self.inner.lock(), |journal, _| journal.sync())
    }

    /// Gives the state, and whether it has a file.
    pub fn close(&self) -> (RunState, bool) {
        let mut inner = self.inner.lock();
        (std::mem::take(&mut inner.state), inner.journal.take().is_some())
    }

    fn write(
        &self,
        inner: &mut Inner,
        action: impl FnOnce(&mut Journal, &RunState) -> io::Result<()>,
    ) -> Result<(), Problem> {
        match inner.journal.as_mut().map(|journal| action(journal, &inner.state)) {
            Some(Err(error)) => self.give_up(inner, &error),
            _ => Ok(()),
        }
    }

    fn give_up(&self, inner: &mut Inner, error: &io::Error) -> Result<(), Problem> {
        let cause = format!("cannot write the checkpoint {}: {error}", self.path.display());
        // A record that stops short would make `resume` repeat the steps after it, so it must go.
        if self.optional && (piton_checkpoint::remove(&self.path).is_ok() || !self.path.exists()) {
            inner.journal = None;
            self.observer.observe(Event::Warning(&format!("{cause}; this run cannot be resumed")));
            return Ok(());
        }
        Err(Problem::failed(cause))
    }
}

impl VariableStore for Ledger<'_> {
    fn written(&self, variable: &VariableKey) -> Option<Content> {
        self.read(|state| state.written(variable))
    }
}
