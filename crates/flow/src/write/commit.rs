//! When the groups commit, and how a flow ends.

use std::fs;
use std::time::{Duration, Instant};

use piton_expr::Batch;
use piton_model::{Commit, ComponentKind, Diagnostic};

use super::Writer;
use super::relay::Sessions;
use super::transaction::{CommitError, Transaction};
use crate::components::Operator;
use crate::restart::{Cut, Mark};
use crate::rows::join;
use crate::{StopKind, Stopped};

const COMMIT_INTERVAL: Duration = Duration::from_secs(1);

impl Writer<'_, '_> {
    pub(super) fn commit_if_due(&mut self) -> Result<(), Stopped> {
        let (rows, ends_round) = (Mark::after(&self.reached).rows, self.pass_on()?);
        self.commit_those(|transaction| match transaction.group.commit {
            Commit::All => false,
            Commit::Timed => ends_round || transaction.since.elapsed() >= COMMIT_INTERVAL,
            Commit::Rows(every) => rows.is_multiple_of(every),
        })
    }

    /// Commits the chunks before a fault in the input, so that the next attempt need not read them again.
    pub fn salvage(&mut self) -> Result<(), Stopped> {
        let can_resume = self.context.obstacle.is_none() && !self.context.fills_recordset;
        self.commit_those(|transaction| can_resume && transaction.group.commit == Commit::Timed)
    }

    fn commit_those(&mut self, due: impl Fn(&Transaction) -> bool) -> Result<(), Stopped> {
        let mark = Mark::after(&self.reached);
        let is_due =
            |&group: &usize| mark.rows > 0 && mark > self.transactions[group].floor && due(&self.transactions[group]);
        let groups: Vec<_> = (0..self.transactions.len()).filter(is_due).collect();
        if groups.is_empty() {
            return Ok(());
        }
        let began = Instant::now();
        self.flush()?;
        self.sessions.note_wait(began);
        let (cut, took) = (self.cut(false)?, self.transactions[0].since.elapsed());
        groups.into_iter().try_for_each(|group| self.commit(group, &cut))?;
        if took >= COMMIT_INTERVAL || matches!(self.sessions, Sessions::Two(_)) {
            self.choose_sessions(took);
        }
        self.report();
        Ok(())
    }

    /// The state of all but the tables, made durable.
    pub(super) fn cut(&mut self, complete: bool) -> Result<Cut, Diagnostic> {
        let mut cut =
            Cut { sources: self.reached.clone(), complete, obstacle: self.context.obstacle.clone(), ..Cut::default() };
        cut.sources
            .iter_mut()
            .for_each(|source| source.input = self.context.kept_name(std::mem::take(&mut source.input)));
        // A lost file can be written again, but not always from the same rows as a table.
        let has_tables = self.transactions.iter().any(|transaction| transaction.group.database.is_some());
        for (file, growing) in &mut self.files {
            cut.files.push(growing.sync(has_tables.then_some(&file.temporary)).map_err(|error| file.failed(error))?);
        }
        for (node, tally) in self.plan.nodes.iter().zip(&mut self.tallies) {
            let name = node.component.name.clone();
            match (&node.operator, &node.component.kind) {
                (Operator::RowCount, _) => cut.counts.push((name, tally.counted)),
                (Operator::Lookup(lookup), _) => cut.references.push((name, lookup.digest())),
                (Operator::Destination(destination), ComponentKind::RecordsetDestination { .. }) if complete => {
                    let records = std::mem::take(&mut tally.records);
                    let mut batch = Batch { rows: tally.counted as usize, ..Batch::default() };
                    for (index, (slot, name)) in destination.columns.iter().enumerate() {
                        let pieces: Vec<_> = records.iter().map(|piece| piece[index].clone()).collect();
                        batch.names.push(name.clone());
                        batch.columns.push(join(slot.data_type, &pieces));
                    }
                    cut.recordsets.push((name, batch));
                }
                _ => {}
            }
        }
        Ok(cut)
    }

    fn commit(&mut self, group: usize, cut: &Cut) -> Result<(), Stopped> {
        self.await_first_half()?;
        let mut cut = Cut { tables: self.transactions[group].loaded.clone(), ..cut.clone() };
        let secret = cut.recordsets.extract_if(.., |(_, rows)| self.context.host.holds_secret(rows));
        cut.withheld = secret.map(|(component, _)| component).collect();
        let commits = &mut self.progress.groups[group];
        // A marker needs no intent, but the engine must know before the first rows land that the step is half done.
        let declares = commits.connection.is_some() && (!commits.marked || (commits.fact.is_none() && !cut.complete));
        // The engine is about to record the step's end, and a complete marker covers a crash before that.
        let is_last = cut.complete && commits.marked && self.transactions.len() == 1 && self.files.is_empty();
        if declares {
            commits.intent = Some(cut.clone());
            self.save().inspect_err(|_| self.progress.groups[group].intent = None)?;
        }
        let transaction = &mut self.transactions[group];
        let stopped = match transaction.commit(&cut, self.context) {
            Ok(()) => None,
            Err(CommitError::Committed(stopped)) => Some(stopped),
            Err(CommitError::NotCommitted(stopped)) => {
                transaction.roll_back(self.context);
                if self.progress.groups[group].intent.take().is_some() {
                    self.save()?;
                }
                return Err(stopped);
            }
            Err(CommitError::Unknown(stopped)) => {
                if self.progress.groups[group].intent.replace(cut).is_none() {
                    // The marker settles it either way; this only tells the engine that rows may have landed.
                    let _ = self.save();
                }
                return Err(stopped);
            }
        };
        (transaction.floor, transaction.since) = (cut.mark(), Instant::now());
        let commits = &mut self.progress.groups[group];
        (commits.fact, commits.intent, commits.calling) = (Some(cut), None, None);
        if !is_last || stopped.is_some() {
            self.save()?;
        }
        stopped.map_or(Ok(()), Err)
    }

    /// Commits what is left and publishes the files. Returns the flow's results.
    pub fn finish(&mut self) -> Result<Cut, Stopped> {
        self.flush()?;
        if self.context.host.cancel().is_cancelled() {
            return Err(Stopped::cancelled());
        }
        // A target may have been created or replaced since the flow began.
        self.files.iter().try_for_each(|(file, _)| file.check_append(self.plan.file(file.node)))?;
        let cut = self.cut(true)?;
        for group in 0..self.transactions.len() {
            // A table is replaced even by no rows.
            self.transactions[group].open(self.context)?;
            let connected = self.transactions[group].connected(self.context);
            if connected.map_or(!self.files.is_empty(), |connected| !connected.borrowed) {
                self.commit(group, &cut)?;
            }
        }
        self.context.host.leave_files(false)?;
        // From here on a failure leaves the temporary files for the next attempt to publish.
        for ((file, _), written) in std::mem::take(&mut self.files).iter().zip(&cut.files) {
            file.publish(written, false, &mut self.progress, self.context)?;
        }
        self.transactions.iter_mut().try_for_each(|transaction| transaction.release(self.context))?;
        for (node, tally) in self.plan.nodes.iter().zip(&self.tallies).filter(|(_, tally)| tally.dropped > 0) {
            let (name, rows) = (&node.component.name, tally.dropped);
            self.context.warn(format!("{name}: {rows} faulty rows went to its error output, which leads nowhere"));
        }
        self.report();
        Ok(cut)
    }

    /// The component whose calls a rollback may not undo, if it has made any.
    pub fn caller(&self) -> Option<&String> {
        self.progress.groups.iter().find_map(|group| group.calling.as_ref())
    }

    /// Undoes what is not committed, and after a failure publishes the rejected rows so far.
    pub fn abort(&mut self, kind: StopKind) -> Result<(), Diagnostic> {
        self.transactions.iter_mut().for_each(|transaction| transaction.roll_back(self.context));
        // A step that reported its failure is run again.
        if kind == StopKind::Failed && !self.has_lost_a_reply && self.caller().is_some() {
            self.progress.groups.iter_mut().for_each(|group| group.calling = None);
            self.save()?;
        }
        self.context.host.leave_files(false)?;
        // After an unknown outcome, a marker may hold a cut that is only here as an intent.
        let resumable = self.progress.cuts().next().is_some();
        for (file, mut growing) in std::mem::take(&mut self.files) {
            if file.rejects && (kind == StopKind::Failed || self.context.host.is_out_of_time()) {
                let written = growing.sync(None).map_err(|error| file.failed(error))?;
                file.publish(&written, true, &mut self.progress, self.context)?;
            }
            if !resumable {
                // It holds nothing that was committed, and the next attempt would overwrite it.
                let _ = fs::remove_file(&file.temporary);
            }
        }
        Ok(())
    }
}
