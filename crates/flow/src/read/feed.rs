//! Runs a query on a thread of its own, and hands over its batches as they are asked for.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::thread;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use piton_connectors::database::{Database, Spool};
use piton_expr::{Computed, DataType, Value};
use piton_model::Diagnostic;

use crate::workers::{Finally, contained};

pub struct Statement {
    pub sql: String,
    pub parameters: Vec<Value>,
    pub types: Vec<Option<DataType>>,
    /// The longest wait for a batch.
    pub timeout: Option<Duration>,
}

#[derive(Default)]
pub struct Fetched {
    pub columns: Vec<Computed>,
    pub rows: usize,
}

pub struct Feed {
    batches: Mutex<Receiver<Result<Fetched, Diagnostic>>>,
    timeout: Option<Duration>,
    interrupt: Box<dyn Fn() + Send + Sync>,
    stopping: AtomicBool,
    /// The statement has ended, so that an interrupt could only hit a later one.
    ended: Mutex<bool>,
    has_ended: Condvar,
}

pub fn stream<T>(
    session: &mut dyn Database,
    statement: &Statement,
    consume: impl FnOnce(&Feed) -> T,
) -> Result<T, Diagnostic> {
    let (sender, receiver) = sync_channel(2);
    let feed = &Feed {
        batches: Mutex::new(receiver),
        timeout: statement.timeout,
        interrupt: session.interrupter(),
        stopping: AtomicBool::new(false),
        ended: Mutex::new(false),
        has_ended: Condvar::new(),
    };
    let produce = move || {
        let mut each = |columns, rows| {
            let stop = feed.stopping.load(Ordering::SeqCst) || sender.send(Ok(Fetched { columns, rows })).is_err();
            if stop { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let Statement { sql, parameters, types, .. } = statement;
        if let Err(problem) = contained(|| Ok(session.read(sql, parameters, types, &mut each)?)) {
            // Nobody is listening only if the flow has already failed.
            let _ = sender.send(Err(problem));
        }
        *feed.ended.lock() = true;
        feed.has_ended.notify_all();
    };
    thread::scope(|scope| {
        let started = thread::Builder::new().name("flow query".into()).spawn_scoped(scope, produce);
        started.map_err(|error| Diagnostic::new(format!("cannot start a thread: {error}")))?;
        let _stop = Finally(Some(|| feed.stop()));
        Ok(consume(feed))
    })
}

impl Feed {
    pub fn next(&self) -> Result<Option<Fetched>, Diagnostic> {
        match self.batches.lock().recv_timeout(self.timeout.unwrap_or(Duration::MAX)) {
            Ok(batch) => batch.map(Some),
            Err(RecvTimeoutError::Disconnected) => Ok(None),
            Err(RecvTimeoutError::Timeout) => {
                let seconds = self.timeout.unwrap_or_default().as_secs();
                Err(Diagnostic::new(format!("the query gave no rows for {seconds} s, which is its timeout"))
                    .help("raise the timeout, or set it to 0 for no limit"))
            }
        }
    }

    /// Puts all the rest aside, which frees the session.
    pub fn spool(&self) -> Result<Spool, Diagnostic> {
        let mut failed = None;
        let spool = Spool::fill(|keep| {
            let mut batches = std::iter::from_fn(|| self.next().map_err(|problem| failed = Some(problem)).ok()?);
            let _ = batches.try_for_each(|Fetched { columns, rows }| keep(columns, rows));
            Ok(())
        })?;
        failed.map_or(Ok(spool), Err)
    }

    /// Returns once the statement has ended. It is interrupted only if it does not end by itself.
    pub fn stop(&self) {
        self.stopping.store(true, Ordering::SeqCst);
        let mut ended = self.ended.lock();
        for waits in 0_u64.. {
            if *ended {
                break;
            }
            if let Some(batches) = self.batches.try_lock() {
                batches.try_iter().for_each(drop);
            }
            if waits % 10 == 9 {
                (self.interrupt)();
            }
            self.has_ended.wait_for(&mut ended, Duration::from_millis(20));
        }
    }
}
