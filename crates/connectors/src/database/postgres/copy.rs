//! Sending encoded rows. One `COPY` stays open from piece to piece, and nothing waits for the server until a flush.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use bytes::BufMut;
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;

use super::copy_format::{BINARY_HEADER, BINARY_TRAILER};
use super::encode::{Format, Piece};
use super::server_error::ServerError;
use super::wire::Wire;
use crate::database::DbError;

/// The server buffers each message whole, so they are kept small enough to stay in its cache.
const MESSAGE_BYTES: usize = 64 << 10;
const SEND_BYTES: usize = 512 << 10;

#[derive(Default)]
pub struct Pipeline {
    /// The `COPY` that still takes data.
    open: Option<(String, Format)>,
    /// The statements that the server has not answered, oldest first.
    unanswered: VecDeque<Sent>,
    error: Option<DbError>,
    pub pieces: usize,
}

struct Sent {
    table: Arc<str>,
    /// The pieces that its lines came from, with their rows.
    spans: Vec<(usize, Range<usize>)>,
}

fn put_data(wire: &mut Wire, data: &[u8]) {
    wire.output.put_u8(b'd');
    wire.output.put_u32(data.len() as u32 + 4);
    wire.output.put_slice(data);
}

impl Pipeline {
    pub fn load(&mut self, wire: &mut Wire, piece: Piece) -> Result<(), DbError> {
        self.pieces += 1;
        for run in piece.runs {
            if self.open.as_ref().is_none_or(|(statement, _)| *statement != run.statement) {
                self.close(wire);
                wire.put_query(&run.statement)?;
                if run.format == Format::Binary {
                    put_data(wire, BINARY_HEADER);
                }
                self.unanswered.push_back(Sent { table: piece.table.clone(), spans: Vec::new() });
                self.open = (run.format != Format::NoData).then_some((run.statement, run.format));
            }
            if let Some(sent) = self.unanswered.back_mut() {
                sent.spans.push((self.pieces - 1, run.rows));
            }
            for data in piece.data[run.bytes].chunks(MESSAGE_BYTES) {
                put_data(wire, data);
                if wire.output.len() >= SEND_BYTES {
                    self.send(wire)?;
                }
            }
        }
        self.send(wire)
    }

    /// Also takes in the answers so far, so that a failed load stops early.
    fn send(&mut self, wire: &mut Wire) -> Result<(), DbError> {
        wire.send()?;
        while let Some(message) = wire.poll()? {
            self.note(wire, message);
        }
        if self.error.is_some() { self.finish(wire) } else { Ok(()) }
    }

    fn close(&mut self, wire: &mut Wire) {
        if let Some((_, format)) = self.open.take() {
            if format == Format::Binary {
                put_data(wire, BINARY_TRAILER);
            }
            // After an error the server has left the `COPY`, and drops what is still sent for it.
            frontend::copy_done(&mut wire.output);
        }
    }

    /// Waits for every answer, and gives the first error.
    pub fn finish(&mut self, wire: &mut Wire) -> Result<(), DbError> {
        self.close(wire);
        wire.send()?;
        while !self.unanswered.is_empty() {
            let message = wire.receive()?;
            self.note(wire, message);
        }
        self.error.take().map_or(Ok(()), Err)
    }

    /// Stops without the work that ends a `COPY`, such as checking foreign keys.
    pub fn abandon(&mut self, wire: &mut Wire) {
        if self.open.take().is_some() {
            let _ = wire.put(|output| frontend::copy_fail("rolled back", output));
        }
        let _ = self.finish(wire);
        *self = Self::default();
    }

    fn note(&mut self, wire: &Wire, message: Message) {
        match message {
            Message::ReadyForQuery(_) => drop(self.unanswered.pop_front()),
            Message::ErrorResponse(body) if self.error.is_none() => {
                let report = ServerError::read(&body);
                let sent = self.unanswered.front();
                let position = sent.and_then(|sent| report.copy_position(&sent.table));
                let column = position.and_then(|(_, column)| column).map(|name| format!("column `{name}`: "));
                let place = sent.zip(position).and_then(|(sent, (line, _))| sent.place_of(line));
                let mut error = wire.error(report);
                if error.is_about_data {
                    error.message.insert_str(0, &column.unwrap_or_default());
                    (error.piece, error.row) = place.unzip();
                }
                self.error = Some(error);
            }
            _ => {}
        }
    }
}

impl Sent {
    /// The piece and row of a line.
    fn place_of(&self, line: usize) -> Option<(usize, usize)> {
        let mut before = line.checked_sub(1)?;
        for (piece, rows) in &self.spans {
            if before < rows.len() {
                return Some((*piece, rows.start + before));
            }
            before -= rows.len();
        }
        None
    }
}
