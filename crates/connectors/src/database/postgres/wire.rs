//! Messages to and from the server.
//!
//! This sits directly on `postgres-protocol`, because the client crates above it hide three things that piton needs:
//! the transaction status, results as text, and a `COPY` error before the `COPY` ends.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytes::{Buf, BytesMut};
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;

use super::link::{Link, is_wait};
use super::server_error::ServerError;
use crate::database::{DbError, DbErrorKind};

/// A cancel request is repeated, since one that arrives between two statements does nothing.
const CANCEL_EVERY: Duration = Duration::from_millis(500);
/// A server that has ignored them for so long is left.
const CANCEL_PATIENCE: Duration = Duration::from_secs(4);

/// The server sends 8 kB at a time, and waking this thread for each slows it. So a long result is left to gather.
const GATHER: Duration = Duration::from_micros(250);
const LONG_RESULT_BYTES: usize = 1 << 20;

pub const NOT_POSTGRES: &str = "what listens there did not answer as PostgreSQL does";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Idle,
    InTransaction,
    Failed,
}

pub struct Wire {
    pub link: Link,
    /// What the next `send` sends.
    pub output: BytesMut,
    input: BytesMut,
    chunk: Box<[u8]>,
    pub status: Status,
    /// The process ID and key that a cancel request names.
    pub backend: Option<(i32, i32)>,
    pub interrupted: Arc<AtomicBool>,
    /// When the first and the last cancel request for this call went out.
    cancelling: Option<(Instant, Instant)>,
    /// When to give up logging in.
    pub deadline: Option<Instant>,
    pub server: String,
    pub lost: Option<DbError>,
}

impl Wire {
    pub fn new(link: Link, server: String, interrupted: Arc<AtomicBool>, deadline: Option<Instant>) -> Self {
        Self {
            link,
            output: BytesMut::new(),
            input: BytesMut::new(),
            chunk: vec![0; 256 << 10].into(),
            status: Status::Idle,
            backend: None,
            interrupted,
            cancelling: None,
            deadline,
            server,
            lost: None,
        }
    }

    /// Forgets interrupts that were meant for earlier calls.
    pub fn start_call(&mut self) -> Result<(), DbError> {
        self.interrupted.store(false, Ordering::SeqCst);
        self.cancelling = None;
        self.lost.clone().map_or(Ok(()), Err)
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::SeqCst)
    }

    /// Ends the session, which the server then rolls back.
    pub fn lose(&mut self, cause: impl std::fmt::Display) -> DbError {
        self.link.close();
        let message = match self.backend {
            Some(_) => format!("the connection to PostgreSQL at {} was lost: {cause}", self.server),
            None => cause.to_string(),
        };
        self.lost.get_or_insert(DbError::new(DbErrorKind::ConnectionLost, message)).clone()
    }

    /// Adds a message to the output. One that cannot be written leaves the exchange half made, so it ends the session.
    pub fn put(&mut self, write: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> Result<(), DbError> {
        write(&mut self.output).map_err(|error| self.lose(error))
    }

    pub fn put_query(&mut self, sql: &str) -> Result<(), DbError> {
        self.put(|output| frontend::query(sql, output))
    }

    pub fn send(&mut self) -> Result<(), DbError> {
        let output = self.output.split();
        let mut bytes = &output[..];
        loop {
            match self.link.write(bytes) {
                Ok(_) if bytes.is_empty() => return Ok(()),
                Ok(written) => bytes = &bytes[written..],
                // The server may be waiting for its notices to be read.
                Err(error) if is_wait(&error) => while self.fill(false)? {},
                Err(error) => return Err(self.last_words(error)),
            }
        }
    }

    /// A server that closes a session usually says why first.
    fn last_words(&mut self, error: io::Error) -> DbError {
        while let Ok(Some(_)) = self.poll() {}
        self.lose(error)
    }

    /// Reads more input, and says whether any came.
    fn fill(&mut self, wait: bool) -> Result<bool, DbError> {
        self.watch()?;
        match if wait { self.link.read(&mut self.chunk) } else { self.link.read_now(&mut self.chunk) } {
            Ok(0) => Err(self.lose("the server closed the connection")),
            Ok(length) => {
                self.input.extend_from_slice(&self.chunk[..length]);
                Ok(true)
            }
            Err(error) if is_wait(&error) => Ok(false),
            Err(error) => Err(self.lose(error)),
        }
    }

    /// Acts on an interrupt or the deadline. The session's own thread does so, so that a cancel request can never
    /// arrive late and hit another statement.
    pub fn watch(&mut self) -> Result<(), DbError> {
        if self.deadline.is_some_and(|deadline| Instant::now() > deadline) {
            return Err(self.lose("it did not answer in time"));
        }
        if !self.is_interrupted() {
            return Ok(());
        }
        let now = Instant::now();
        match (self.backend, self.cancelling) {
            (None, _) => return Err(DbError::cancelled()),
            (_, Some((first, _))) if now > first + CANCEL_PATIENCE => {
                return Err(self.lose("the server did not answer a request to cancel"));
            }
            (_, Some((_, last))) if now < last + CANCEL_EVERY => {}
            (Some(backend), earlier) => {
                // If the request cannot be made, patience runs out instead.
                let _ = self.request_cancel(backend);
                self.cancelling = Some((earlier.map_or(now, |(first, _)| first), now));
            }
        }
        Ok(())
    }

    fn request_cancel(&self, (process, key): (i32, i32)) -> io::Result<()> {
        let mut link = Link::open(&self.link.address, Some(Duration::from_secs(1)), None)?;
        let mut request = BytesMut::new();
        frontend::cancel_request(process, key, &mut request);
        link.write(&request)?;
        // The server hangs up once it has passed the request on.
        let patience = Instant::now() + Duration::from_secs(1);
        while link.read(&mut [0]).is_err_and(|error| is_wait(&error)) && Instant::now() < patience {}
        Ok(())
    }

    pub fn receive(&mut self) -> Result<Message, DbError> {
        loop {
            if let Some(message) = self.parse()? {
                return Ok(message);
            }
            self.fill(true)?;
        }
    }

    /// The next message, if it has already arrived.
    pub fn poll(&mut self) -> Result<Option<Message>, DbError> {
        loop {
            let message = self.parse()?;
            if message.is_some() || !self.fill(false)? {
                return Ok(message);
            }
        }
    }

    fn parse(&mut self) -> Result<Option<Message>, DbError> {
        // Another server's first letters would be taken for the length of a huge message.
        if self.backend.is_none() && self.input.get(1).is_some_and(|&high_byte| high_byte != 0) {
            return Err(self.lose(NOT_POSTGRES));
        }
        let message = Message::parse(&mut self.input).map_err(|error| self.lose(error))?;
        match &message {
            Some(Message::ReadyForQuery(ready)) => {
                self.status = match ready.status() {
                    b'I' => Status::Idle,
                    b'T' => Status::InTransaction,
                    _ => Status::Failed,
                }
            }
            Some(Message::BackendKeyData(data)) => self.backend = Some((data.process_id(), data.secret_key())),
            Some(Message::ErrorResponse(body)) if self.backend.is_some() => {
                let error = ServerError::read(body);
                if error.is_fatal {
                    return Err(self.lose(DbError::from(error)));
                }
            }
            Some(Message::ParameterStatus(setting))
                if setting.name().is_ok_and(|name| name == "client_encoding")
                    && setting.value().is_ok_and(|encoding| !matches!(encoding, "UTF8" | "UNICODE")) =>
            {
                return Err(self.lose("client_encoding was changed, and piton sends only UTF8"));
            }
            _ => {}
        }
        Ok(message)
    }

    /// Sends the output, and shows `each` the answers until the server is ready again. The first error is kept for then.
    pub fn exchange(&mut self, mut each: impl FnMut(&mut Self, Message) -> Result<(), DbError>) -> Result<(), DbError> {
        self.send()?;
        let mut outcome = Ok(());
        loop {
            // `each` may have read on, and met the end of the session.
            if let (Err(_), Some(lost)) = (&outcome, &self.lost) {
                return Err(lost.clone());
            }
            match self.receive()? {
                Message::ReadyForQuery(_) => return outcome,
                Message::ErrorResponse(body) => outcome = outcome.and(Err(self.error(ServerError::read(&body)))),
                Message::CopyInResponse(_) => {
                    self.put(|output| {
                        frontend::copy_fail("a statement has no rows to give it; use a data flow", output)
                    })?;
                    self.send()?;
                }
                message if outcome.is_ok() => outcome = each(self, message),
                _ => {}
            }
        }
    }

    /// Shows `each` the body of every row that comes next, where it lies, until `each` gives false. It also gets the
    /// input after the row, and the length of that.
    pub fn rows_in_place(
        &mut self,
        mut each: impl FnMut(&[u8], usize) -> Result<bool, DbError>,
    ) -> Result<(), DbError> {
        let (mut seen, mut has_caught_up) = (0, false);
        loop {
            while let Some(&[tag, a, b, c, d]) = self.input.first_chunk() {
                let end = 1 + u32::from_be_bytes([a, b, c, d]) as usize;
                if tag != b'D' || end < 5 {
                    return Ok(());
                }
                let Some(spare) = self.input.len().checked_sub(end) else { break };
                let goes_on = each(&self.input[5..], spare);
                self.input.advance(end);
                seen += end;
                if !goes_on? {
                    return Ok(());
                }
            }
            if has_caught_up && seen >= LONG_RESULT_BYTES {
                std::thread::sleep(GATHER);
            }
            let before = self.input.len();
            self.fill(true)?;
            has_caught_up = self.input.len() - before <= 16 << 10;
        }
    }

    pub fn error(&self, error: ServerError) -> DbError {
        if error.is_cancel() && self.is_interrupted() { DbError::cancelled() } else { error.into() }
    }

    pub fn run(&mut self, sql: &str) -> Result<(), DbError> {
        self.put_query(sql)?;
        self.exchange(|_, _| Ok(()))
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        if self.backend.is_some() && self.lost.is_none() {
            self.output.clear();
            frontend::terminate(&mut self.output);
            let _ = self.link.write(&self.output).and_then(|_| self.link.write(&[]));
        }
    }
}
