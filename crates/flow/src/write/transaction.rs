//! One group's open transaction: the rows that go into it, and its end.

use std::time::Instant;

use arrow_array::Array;
use piton_connectors::database::{Database, DbError, DbErrorKind, Encoded, Savepoint, Session, Upsert, empty_table};
use piton_connectors::markers::{Marker, MarkerTable};
use piton_expr::{RowFault, Value};
use piton_model::Diagnostic;

use super::by_row::null_key;
use super::group::{Group, TableTarget};
use super::rejection::{Sent, explain};
use crate::components::{Destination, TableSink};
use crate::databases::Connected;
use crate::plan::{Plan, within};
use crate::restart::{Cut, Loaded, Manner, Mark};
use crate::rows::Rows;
use crate::run::Context;
use crate::{StopKind, Stopped};

/// Rows are kept until the database has answered for them, so that a rejected one can be named. This bounds how many.
const MOST_UNANSWERED: usize = 32;
const MOST_UNANSWERED_BYTES: usize = 16 << 20;
/// A longer text is left out of the rows that a cut records.
const LONGEST_TELLING_TEXT: usize = 100;
const SAVEPOINT: &str = "piton_flow";

pub struct Transaction<'a> {
    pub group: &'a Group,
    /// For each of the group's targets.
    pub loaded: Vec<Loaded>,
    /// The mark of the last commit, and its time.
    pub floor: Mark,
    pub since: Instant,
    /// Other runs whose markers for this step are settled, and go with the first commit.
    pub stale: Vec<String>,
    open: bool,
    pub(super) unanswered: Vec<Sent>,
    /// The targets that replace their tables' rows, which go as the group's one transaction begins.
    to_empty: Vec<&'a TableTarget>,
    /// For each target, while its temporary table exists.
    pub(super) upserts: Vec<Option<Upsert>>,
}

/// How a commit ended, if not well.
pub enum CommitError {
    NotCommitted(Stopped),
    Unknown(Stopped),
    /// It happened, but the flow cannot go on.
    Committed(Stopped),
}

impl<'a> Transaction<'a> {
    pub fn new(group: &'a Group, cut: Option<&Cut>, stale: Vec<String>) -> Self {
        let mut to_empty = Vec::new();
        let loaded = group.targets.iter().map(|target| {
            let kept = cut.iter().flat_map(|cut| &cut.tables).find(|table| table.component == target.component);
            let (component, table, manner) = (target.component.clone(), target.table().into(), group.manner(target));
            if kept.is_none() && manner == Manner::Replace {
                to_empty.push(target);
            }
            kept.cloned().unwrap_or(Loaded { component, table, manner, ..Loaded::default() })
        });
        let loaded = loaded.collect();
        let floor = cut.map_or(Mark::START, Cut::mark);
        Self {
            group,
            loaded,
            to_empty,
            upserts: group.targets.iter().map(|_| None).collect(),
            floor,
            since: Instant::now(),
            stale,
            open: false,
            unanswered: Vec::new(),
        }
    }

    pub fn connected<'c>(&self, context: &'c Context) -> Option<&'c Connected> {
        self.group.database.map(|database| &context.databases.all[database])
    }

    /// The session, in the transaction.
    pub fn session<'c>(&mut self, context: &'c Context) -> Result<std::cell::RefMut<'c, dyn Database>, DbError> {
        let database = self.group.database.expect("only a group with tables has a transaction");
        let mut session = context.databases.session(database);
        if !self.open {
            match context.databases.all[database].borrowed {
                true => session.savepoint(Savepoint::Set, SAVEPOINT)?,
                false => session.begin()?,
            }
            self.open = true;
            self.to_empty.iter().try_for_each(|target| empty_table(&mut *session, target.table()))?;
        }
        Ok(session)
    }

    /// Begins the transaction, unless the group's statements are to run outside one.
    pub fn open(&mut self, context: &Context) -> Result<(), DbError> {
        if self.group.is_sent_as_written() { Ok(()) } else { self.session(context).map(drop) }
    }

    pub fn is_open(&self) -> bool {
        self.open
    }

    pub fn note_all(&mut self, plan: &Plan, Sent { node, rows, .. }: &Sent, context: &Context) {
        let (destination, sink) = plan.table(*node);
        self.note(*node, destination, sink, rows, 0..rows.len, context);
    }

    /// For rows that have been noted.
    pub fn load(&mut self, plan: &Plan, encoded: Encoded, sent: Sent, context: &Context) -> Result<(), Diagnostic> {
        if self.staged(plan).is_some() {
            self.flush(plan, context)?;
        }
        let (node, (_, sink)) = (sent.node, plan.table(sent.node));
        let mut session = self.session(context).map_err(|error| within(plan.nodes[node].component, error))?;
        let outcome = session.load(&*sink.loader, encoded);
        // Memory that is freed at once is used again while it is in cache.
        let answered = !session.answers_loads_late();
        drop(session);
        self.unanswered.push(sent);
        outcome.map_err(|error| self.explain(error, plan, context))?;
        if answered { self.flush(plan, context) } else { self.flush_if_full(plan, context) }
    }

    pub(super) fn flush_if_full(&mut self, plan: &Plan, context: &Context) -> Result<(), Diagnostic> {
        let bytes: usize = self.unanswered.iter().map(|sent| sent.chunk.bytes).sum();
        if self.unanswered.len() >= MOST_UNANSWERED || bytes >= MOST_UNANSWERED_BYTES {
            self.flush(plan, context)
        } else {
            Ok(())
        }
    }

    /// Loads the rows that the database accepts, and returns the others, each with its column where that is known.
    pub fn load_each(
        &mut self,
        plan: &Plan,
        node: usize,
        rows: &Rows,
        context: &Context,
    ) -> Result<Vec<(Option<usize>, RowFault)>, Diagnostic> {
        self.flush(plan, context)?;
        let (destination, sink) = plan.table(node);
        let columns = rows.gather(&destination.slots);
        let failed = |error| within(plan.nodes[node].component, error);
        let rejected = self.try_each(plan, node, rows, context).map_err(failed)?;
        let mut accepted = vec![true; rows.len];
        rejected.iter().for_each(|fault| accepted[fault.row] = false);
        self.note(node, destination, sink, rows, (0..rows.len).filter(|&row| accepted[row]), context);
        let mut column_of = vec![None; rows.len];
        if !rejected.is_empty() {
            sink.loader
                .faults(&columns, rows.len)
                .into_iter()
                .rev()
                .for_each(|(column, fault)| column_of[fault.row] = Some(column));
        }
        let null_column = |row| null_key((destination, sink), rows, row).and_then(|(column, _)| column);
        Ok(rejected.into_iter().map(|fault| (null_column(fault.row).or(column_of[fault.row]), fault)).collect())
    }

    fn try_each(&mut self, plan: &Plan, node: usize, rows: &Rows, context: &Context) -> Result<Vec<RowFault>, DbError> {
        let (destination, sink) = plan.table(node);
        match sink.keys.is_empty() {
            true => self.session(context)?.load_each(&*sink.loader, &rows.gather(&destination.slots), rows.len),
            false => self.upsert_each(plan, node, rows, context),
        }
    }

    pub(super) fn note(
        &mut self,
        node: usize,
        destination: &Destination,
        sink: &TableSink,
        rows: &Rows,
        mut loaded: impl DoubleEndedIterator<Item = usize> + Clone,
        context: &Context,
    ) {
        let target = self.group.place_of(node);
        let table = &mut self.loaded[target.expect("a table's rows go to its own group")];
        let describe = |row: usize| -> Vec<(String, Value)> {
            let columns = sink.telling.iter().map(|&index| &destination.columns[index]);
            let present = columns.filter(|(slot, _)| rows.column(slot.index).array.is_valid(row));
            let values = present.map(|(slot, name)| (name.clone(), rows.column(slot.index).value(row)));
            let tells = |text: &str| text.len() <= LONGEST_TELLING_TEXT && !context.host.echoes_secret(text);
            values.filter(|(_, value)| value.as_str().is_none_or(tells)).collect()
        };
        if table.rows == 0 {
            table.first_row = loaded.clone().next().map(describe).unwrap_or_default();
        }
        table.rows += loaded.clone().count() as u64;
        if let Some(last) = loaded.next_back() {
            table.last_row = describe(last);
        }
    }

    /// Waits for the database to accept every row sent so far.
    pub fn flush(&mut self, plan: &Plan, context: &Context) -> Result<(), Diagnostic> {
        if !self.unanswered.is_empty() {
            let outcome = match self.staged(plan) {
                Some(node) => self.merge(plan, node, context),
                None => self.session(context)?.flush(),
            };
            outcome.map_err(|error| self.explain(error, plan, context))?;
            self.unanswered.clear();
        }
        Ok(())
    }

    /// Ends the transaction, which a failed load has spoiled, and names the row.
    pub(super) fn explain(&mut self, error: DbError, plan: &Plan, context: &Context) -> Diagnostic {
        let sent = std::mem::take(&mut self.unanswered);
        self.roll_back(context);
        let explained = explain(error, &sent, plan, |piece| self.try_each(plan, piece.node, &piece.rows, context));
        self.roll_back(context);
        explained
    }

    pub fn roll_back(&mut self, context: &Context) {
        self.unanswered.clear();
        self.upserts.fill_with(|| None);
        let (Some(database), true) = (self.group.database, std::mem::take(&mut self.open)) else { return };
        let mut session = context.databases.session(database);
        // These fail only when the session is lost or its transaction has ended, and then the rows are gone too.
        if context.databases.all[database].borrowed {
            drop(session.flush());
            let _ = session.savepoint(Savepoint::RollBack, SAVEPOINT);
        } else {
            let _ = session.rollback();
        }
    }

    /// Leaves the rows in a transaction that is not the flow's.
    pub fn release(&mut self, context: &Context) -> Result<(), DbError> {
        if self.open {
            let mut session = self.session(context)?;
            self.close_upserts(&mut *session)?;
            session.savepoint(Savepoint::Release, SAVEPOINT)?;
            self.open = false;
        }
        Ok(())
    }

    pub fn commit(&mut self, cut: &Cut, context: &Context) -> Result<(), CommitError> {
        let (restart, Some(connected)) = (context.restart, self.connected(context)) else { return Ok(()) };
        let component = &context.flow.components[self.group.targets[0].node];
        let failed = |error: DbError| within(component, Diagnostic::from(error).context("cannot commit"));
        let marker = cut.marker(restart);
        let stale = std::mem::take(&mut self.stale);
        let mut prepare = || {
            let mut session = self.session(context)?;
            if cut.complete {
                self.close_upserts(&mut *session)?;
            }
            if let Some(markers) = &connected.markers {
                for run in &stale {
                    markers.remove(&mut *session, &marker.checkpoint, Some(&marker.step), Some(run))?;
                }
                markers.write(&mut *session, &marker)?;
            }
            Ok(session)
        };
        let outcome = prepare().map_err(|error| CommitError::NotCommitted(failed(error).into()))?.commit();
        match outcome {
            Ok(()) => self.open = false,
            Err(error) if error.kind == DbErrorKind::ConnectionLost => {
                self.roll_back(context);
                self.settle(&marker, connected, failed(error), context)?;
            }
            Err(error) if error.leaves_doubt() => return Err(unknown(failed(error))),
            Err(error) => return Err(CommitError::NotCommitted(failed(error).into())),
        }
        Ok(())
    }

    /// Learns from the marker whether a commit whose answer was lost took place.
    fn settle(
        &self,
        marker: &Marker,
        connected: &Connected,
        lost: Diagnostic,
        context: &Context,
    ) -> Result<(), CommitError> {
        let Some((committed, session)) = ask(marker, connected, &lost, context) else { return Err(unknown(lost)) };
        if !committed {
            return Err(CommitError::NotCommitted(lost.into()));
        }
        if context.host.retains(connected.name()) {
            let message = format!("{lost}; the commit happened, but what the retained connection held is lost");
            return Err(CommitError::Committed(Diagnostic { message, ..lost }.into()));
        }
        context.databases.replace(
            self.group.database.expect("it was connected"),
            &mut session.lock(),
            context.host.cancel(),
        );
        context.warn(format!(
            "the connection `{}` was lost during a commit, which its marker shows to have happened",
            connected.name()
        ));
        Ok(())
    }
}

/// Whether the marker was committed, with the new session that told. None if that cannot be learned.
pub fn ask(marker: &Marker, connected: &Connected, lost: &Diagnostic, context: &Context) -> Option<(bool, Session)> {
    let look = |markers: &MarkerTable| -> Result<_, Diagnostic> {
        let session = context.host.extra_session(connected.name())?;
        let _cancellable = context.host.cancel().on_cancel(session.lock().interrupter());
        let committed = markers.settle(session.lock().as_mut(), marker)?;
        Ok((committed, session))
    };
    loop {
        let answer = look(connected.markers.as_ref()?).ok();
        if answer.is_some() || !context.host.waits_to_ask_again(lost) {
            return answer;
        }
    }
}

fn unknown(cause: Diagnostic) -> CommitError {
    CommitError::Unknown(in_doubt(cause))
}

pub fn in_doubt(cause: Diagnostic) -> Stopped {
    let message = format!("{cause}; whether the commit happened is not known");
    Stopped::new(StopKind::Unknown, Diagnostic { message, ..cause })
}
