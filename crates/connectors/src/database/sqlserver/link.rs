//! Drives tiberius on the calling thread. No wait is longer than [`TICK`], so the caller can always be stopped.

use std::cell::Cell;
use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::ops::ControlFlow;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use futures_util::{AsyncRead, AsyncWrite, TryStreamExt};
use tiberius::error::{Error, TokenError};
use tiberius::{ColumnData, QueryItem, ToSql};

use crate::database::{DbError, DbErrorKind};

pub const TICK: Duration = Duration::from_millis(50);
/// How long a server may take to confirm that it has stopped a statement.
const CANCEL_TIME: Duration = Duration::from_secs(3);

pub type Client = tiberius::Client<Socket>;
pub type Data = ColumnData<'static>;

/// A stream whose reads and writes time out after [`TICK`].
pub struct Socket(pub TcpStream);

thread_local! {
    /// When [`drive`] last had control. The socket is buried in the driver, so it cannot be told.
    static LAST_PAUSE: Cell<Instant> = Cell::new(Instant::now());
}

fn pending_on_timeout<T>(outcome: io::Result<T>) -> Poll<io::Result<T>> {
    match outcome.as_ref().map_err(io::Error::kind) {
        Err(ErrorKind::WouldBlock | ErrorKind::Interrupted) => Poll::Pending,
        Err(ErrorKind::TimedOut) if cfg!(windows) => Poll::Pending,
        _ => Poll::Ready(outcome),
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, _: &mut Context, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        // A server that never stops sending must not keep the caller from giving up.
        if LAST_PAUSE.get().elapsed() > TICK {
            return Poll::Pending;
        }
        pending_on_timeout(self.0.read(buffer))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        pending_on_timeout(self.0.write(bytes))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

/// Runs `future` to its end, unless `gives_up` says so at a pause.
pub fn drive<T>(future: impl Future<Output = T>, gives_up: impl Fn() -> bool) -> Option<T> {
    let mut future = pin!(future);
    loop {
        LAST_PAUSE.set(Instant::now());
        match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(output) => return Some(output),
            Poll::Pending if gives_up() => return None,
            Poll::Pending => {}
        }
    }
}

pub struct Link {
    /// None once the session is closed.
    pub client: Option<Client>,
    pub interrupted: Arc<AtomicBool>,
    /// piton itself closed the session, to stop a statement.
    pub hung_up: bool,
    /// It did so without a word from the server, which may have finished the statement after all.
    pub was_ignored: bool,
}

pub fn lost(cause: &str) -> DbError {
    DbError::new(DbErrorKind::ConnectionLost, format!("the connection to SQL Server was lost: {cause}"))
}

impl Link {
    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::SeqCst)
    }

    /// Sends a batch, and passes on every heading and row. If `each` breaks, the batch is stopped.
    pub fn query(
        &mut self,
        sql: &str,
        params: &[Data],
        each: &mut dyn FnMut(QueryItem) -> ControlFlow<()>,
    ) -> Result<(), DbError> {
        let client = self.client.as_mut().ok_or_else(|| lost("the session has ended"))?;
        let is_interrupted = || self.interrupted.load(Ordering::SeqCst);
        let params: Vec<&dyn ToSql> = params.iter().map(|param| param as _).collect();
        let mut has_enough = false;
        let exchange = async {
            // Temporary tables, settings and transactions outlive only a batch that is sent without parameters.
            let mut items =
                if params.is_empty() { client.simple_query(sql).await? } else { client.query(sql, &params).await? };
            while let Some(item) = items.try_next().await? {
                has_enough = each(item).is_break();
                if has_enough || is_interrupted() {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        if drive(exchange, is_interrupted).transpose().map_err(|error| self.error(error))? == Some(true) {
            return Ok(());
        }
        self.cancel();
        if has_enough { Ok(()) } else { Err(DbError::cancelled()) }
    }

    pub fn run(&mut self, sql: &str, params: &[Data]) -> Result<(), DbError> {
        self.query(sql, params, &mut |_| ControlFlow::Continue(()))
    }

    /// Stops the running batch. The driver may have been left inside a row, so the session is kept only if it then
    /// answers a question rightly.
    fn cancel(&mut self) {
        const ECHO: i32 = 0x7069_746f;
        let Some(client) = &mut self.client else { return };
        let began = Instant::now();
        let exchange = async {
            client.cancel_query().await?;
            let row = client.simple_query(format!("SELECT {ECHO}")).await?.into_row().await?;
            Ok::<_, Error>(row.is_some_and(|row| row.try_get(0) == Ok(Some(ECHO))))
        };
        let answer = drive(exchange, || began.elapsed() > CANCEL_TIME);
        self.was_ignored = answer.is_none();
        if answer != Some(Ok(true)) {
            self.hang_up();
        }
    }

    /// The server stops the batch of a client that has gone, and rolls its transaction back.
    pub fn hang_up(&mut self) {
        (self.client, self.hung_up) = (None, true);
    }

    /// Also closes a session that the error leaves out of step.
    pub fn error(&mut self, error: Error) -> DbError {
        const FATAL: u8 = 20;
        let error = match error {
            Error::Server(report) if report.class() < FATAL => return rejection(&report),
            Error::Server(report) => lost(report.message()),
            Error::Io { message, .. } | Error::Tls(message) => lost(&message),
            Error::Encoding(cause) => lost(&format!("it sent a text that cannot be decoded ({cause})"))
                .help("cast the column to nvarchar in the query"),
            other => lost(&other.to_string()),
        };
        self.client = None;
        error
    }
}

fn rejection(report: &TokenError) -> DbError {
    // Conversions, division, nulls, constraints, keys and lengths. From 50000 on, it is what a trigger raises.
    const ABOUT_DATA: &[u32] =
        &[220, 232, 241, 242, 245, 515, 547, 550, 2601, 2627, 2628, 4869, 8114, 8115, 8134, 8152];
    let place = match report.procedure() {
        "" => String::new(),
        procedure => format!(", in {procedure} at line {}", report.line()),
    };
    let message = format!("{} (error {}{place})", report.message().trim_end_matches('.'), report.code());
    let is_about_data = ABOUT_DATA.contains(&report.code()) || (50_000..1_000_000).contains(&report.code());
    DbError { is_about_data, ..DbError::rejected(message) }
}
