//! Loads one table on two sessions, when a single server process is what holds a flow back.
//!
//! The rows go in rounds. The first half of a round is put aside, and then loaded and committed by a second session
//! while the flow's own streams the other half. Each half has its own commit marker, and the flow's session commits
//! only once the other has, so the table always holds the rows before a cut and no others. The second session has its
//! lock before the flow's begins, so the earlier half never waits for the later.

use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use piton_connectors::database::{DbError, DbErrorKind, Encoded, Session};
use piton_model::{Commit, Diagnostic};
use piton_system::OnCancel;

use super::Writer;
use super::rejection::Sent;
use super::transaction::{ask, in_doubt};
use crate::Stopped;
use crate::plan::within;
use crate::restart::{Cut, Manner};

/// Of input. Each half is in memory until it is committed.
const HALF_BYTES: usize = 8 << 20;
const HALF_CHUNKS: usize = 16;
/// Two sessions are given up if they have run this long, and are clearly slower than one was.
const TRIAL: Duration = Duration::from_secs(1);
const LEAST_SPEED: f64 = 0.9;

pub enum Sessions {
    /// Until the first commit: how long the loads have waited for the database.
    Undecided(Duration),
    One,
    Two(Box<Relay>),
}

pub struct Relay {
    session: Session,
    _cancellable: OnCancel,
    /// The first half of this round, until it is sent.
    held: Vec<(Encoded, Sent)>,
    running: Option<Running>,
    /// Rows a second on one session; and the time and the rows at which two began.
    before: (f64, Instant, u64),
}

struct Running {
    thread: JoinHandle<Result<(), Failure>>,
    sent: Vec<Sent>,
    cut: Cut,
}

struct Failure {
    error: DbError,
    may_have_committed: bool,
}

fn is_half<'s>(sent: impl ExactSizeIterator<Item = &'s Sent>) -> bool {
    sent.len() >= HALF_CHUNKS || sent.map(|sent| sent.chunk.bytes).sum::<usize>() >= HALF_BYTES
}

impl Sessions {
    pub fn note_wait(&mut self, since: Instant) {
        if let Sessions::Undecided(waited) = self {
            *waited += since.elapsed();
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        // Whatever it commits, its marker tells.
        self.running.take().into_iter().for_each(|running| drop(running.thread.join()));
    }
}

impl Writer<'_, '_> {
    /// Sends rows to their table, or puts them aside for the second session.
    pub(super) fn load(&mut self, encoded: Encoded, sent: Sent) -> Result<(), Diagnostic> {
        let (plan, context, began) = (self.plan, self.context, Instant::now());
        self.transaction(sent.node).note_all(plan, &sent, context);
        if let Sessions::Two(relay) = &mut self.sessions
            && relay.running.is_none()
            && !self.transactions[0].is_open()
        {
            relay.held.push((encoded, sent));
            return Ok(());
        }
        self.in_time(sent.node, |transaction| transaction.load(plan, encoded, sent, context))?;
        self.sessions.note_wait(began);
        Ok(())
    }

    /// Gives the flow's own session the rows that were put aside.
    pub(super) fn load_held(&mut self) -> Result<(), Diagnostic> {
        let Sessions::Two(relay) = &mut self.sessions else { return Ok(()) };
        let load = |(encoded, sent)| self.transactions[0].load(self.plan, encoded, sent, self.context);
        std::mem::take(&mut relay.held).into_iter().try_for_each(load)
    }

    /// Called after a commit, whose rows took so long.
    pub(super) fn choose_sessions(&mut self, took: Duration) {
        let read = self.context.rows_read.get();
        match &self.sessions {
            Sessions::Undecided(waited) => {
                let before = (read as f64 / took.as_secs_f64(), Instant::now(), read);
                let second = (*waited > took / 2).then(|| self.second_session()).flatten();
                self.sessions = second.map_or(Sessions::One, |session| {
                    let _cancellable = self.context.host.cancel().on_cancel(session.lock().interrupter());
                    Sessions::Two(Box::new(Relay { session, _cancellable, held: Vec::new(), running: None, before }))
                });
            }
            Sessions::Two(relay) => {
                let (speed, since, rows) = relay.before;
                if since.elapsed() > TRIAL
                    && ((read - rows) as f64) < LEAST_SPEED * speed * since.elapsed().as_secs_f64()
                {
                    self.sessions = Sessions::One;
                }
            }
            Sessions::One => {}
        }
    }

    /// Only for a flow that does nothing but append to one table, and may commit as often as it likes.
    fn second_session(&self) -> Option<Session> {
        let (context, [transaction]) = (self.context, &self.transactions[..]) else { return None };
        let (connected, [target]) = (transaction.connected(context)?, &transaction.group.targets[..]) else {
            return None;
        };
        let is_plain = transaction.group.commit == Commit::Timed
            && target.writes.manner == Manner::Append
            && self.files.is_empty()
            && context.obstacle.is_none()
            && connected.markers.is_some()
            && connected.address.loads_in_parallel()
            && !context.host.retains(connected.name());
        (is_plain && self.plan.table(target.node).1.timeout == 0)
            .then(|| context.host.extra_session(connected.name()).ok())?
    }

    /// Starts the second session on a full first half. True if the second half is full too, and due to commit.
    pub(super) fn pass_on(&mut self) -> Result<bool, Diagnostic> {
        let Sessions::Two(relay) = &self.sessions else { return Ok(false) };
        if relay.running.is_some() {
            return Ok(is_half(self.transactions[0].unanswered.iter()));
        }
        if !is_half(relay.held.iter().map(|(_, sent)| sent)) {
            return Ok(false);
        }
        let (session, target) = (relay.session.clone(), &self.transactions[0].group.targets[0]);
        // Whatever stands in its way, the flow's own session will either pass or report.
        if !session.lock().begin_parallel_load(target.table()).unwrap_or(false) {
            self.load_held()?;
            self.sessions = Sessions::One;
            return Ok(false);
        }
        let cut = Cut { tables: self.transactions[0].loaded.clone(), ..self.cut(false)? };
        let (context, transaction) = (self.context, &self.transactions[0]);
        let markers = transaction.connected(context).and_then(|connected| connected.markers.clone());
        let (marker, loader) = (cut.marker(context.restart), self.plan.table(target.node).1.loader.clone());
        let Sessions::Two(relay) = &mut self.sessions else { return Ok(false) };
        let (pieces, sent): (Vec<_>, _) = std::mem::take(&mut relay.held).into_iter().unzip();
        let work = move || {
            let mut database = session.lock();
            let written = (pieces.into_iter().try_for_each(|piece| database.load(&*loader, piece)))
                .and_then(|()| database.flush())
                .and_then(|()| {
                    markers.expect("only a flow with markers has two sessions").write(&mut **database, &marker)
                });
            if let Err(error) = written {
                let _ = database.rollback();
                return Err(Failure { error, may_have_committed: false });
            }
            database.commit().map_err(|error| Failure { may_have_committed: error.leaves_doubt(), error })
        };
        let thread = thread::Builder::new().name("second session".into()).spawn(work);
        let thread = thread.map_err(|error| Diagnostic::new(format!("cannot start a thread: {error}")))?;
        relay.running = Some(Running { thread, sent, cut });
        Ok(false)
    }

    /// Waits for the second session. Its rows are the earlier ones, so its failure goes before any other.
    pub fn await_first_half(&mut self) -> Result<(), Stopped> {
        let Sessions::Two(relay) = &mut self.sessions else { return Ok(()) };
        let Some(Running { thread, sent, cut }) = relay.running.take() else { return Ok(()) };
        let outcome = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let transaction = &mut self.transactions[0];
        let Err(Failure { error, may_have_committed }) = outcome else {
            self.progress.groups[0].fact = Some(cut);
            return Ok(());
        };
        if may_have_committed {
            let (context, is_lost) = (self.context, error.kind == DbErrorKind::ConnectionLost);
            let lost =
                within(self.plan.nodes[sent[0].node].component, Diagnostic::from(error).context("cannot commit"));
            let connected = transaction.connected(context).filter(|_| is_lost);
            return match connected.and_then(|connected| ask(&cut.marker(context.restart), connected, &lost, context)) {
                Some((true, _)) => {
                    (self.progress.groups[0].fact, self.sessions) = (Some(cut), Sessions::One);
                    Ok(())
                }
                Some((false, _)) => Err(lost.into()),
                None => Err(in_doubt(lost)),
            };
        }
        transaction.unanswered = sent;
        Err(transaction.explain(error, self.plan, self.context).into())
    }
}
