//! Writes log entries to a text file or to `sysssislog`.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};

use std::time::Duration;

use piton_connectors::database::Address;
use piton_connectors::log_table::{self, MESSAGE_LENGTH};
use piton_expr::{DataType, Locale, Value};
use piton_model::{Diagnostic, Log};
use piton_system::Cancel;

use super::LogEntry;
use crate::context::{View, date};

const HEADER: &str =
    "#Fields: event,computer,operator,source,sourceid,executionid,starttime,endtime,datacode,databytes,message\r\n";
/// How long a step waits for its entry, which a later step may query.
const PATIENCE: Duration = Duration::from_secs(1);
/// For the first entry, which also connects and creates the table.
const FIRST_PATIENCE: Duration = Duration::from_secs(30);

pub enum Target {
    File(PathBuf),
    Table(Address),
}

pub enum Writer {
    File(File),
    Table(TableWriter),
}

/// Has a thread, since the package's own transaction may hold the lock that an entry needs.
pub struct TableWriter {
    entries: Sender<[Value; 10]>,
    outcomes: Receiver<Result<(), String>>,
    unanswered: usize,
    patience: Duration,
}

impl Target {
    pub fn of(log: &Log, view: &View) -> Result<Self, Diagnostic> {
        Ok(match log {
            Log::File(location) => Target::File(view.location(location)?),
            Log::Table(connection) => Target::Table(view.address(connection)?),
        })
    }

    pub fn name(&self) -> String {
        match self {
            Target::File(path) => path.display().to_string(),
            Target::Table(address) => format!("table in {}", address.identity()),
        }
    }

    pub fn open(self, cancel: &Cancel) -> Result<Writer, String> {
        match self {
            Target::File(path) => {
                let opened = File::options().append(true).create(true).open(path).and_then(|mut file| {
                    if file.metadata()?.len() == 0 {
                        file.write_all(HEADER.as_bytes())?;
                    }
                    Ok(Writer::File(file))
                });
                opened.map_err(|error| error.to_string())
            }
            Target::Table(address) => TableWriter::open(address, cancel.clone()).map(Writer::Table),
        }
    }
}

impl Writer {
    pub fn write(&mut self, entry: &LogEntry) -> Result<(), String> {
        match self {
            Writer::File(file) => file.write_all(line(entry).as_bytes()).map_err(|error| error.to_string()),
            Writer::Table(table) => table.write(row(entry)?),
        }
    }

    /// Waits until every entry is written.
    pub fn close(self) -> Result<(), String> {
        let Writer::Table(TableWriter { entries, outcomes, .. }) = self else { return Ok(()) };
        drop(entries);
        outcomes.into_iter().collect()
    }
}

impl TableWriter {
    fn open(address: Address, cancel: Cancel) -> Result<Self, String> {
        let ((entries, inbox), (answer, outcomes)) = (mpsc::channel::<[Value; 10]>(), mpsc::channel());
        let write = move || {
            let written = address.connect(&cancel).and_then(|mut database| {
                let table = log_table::ensure(&mut *database)?;
                for values in inbox {
                    log_table::insert(&mut *database, &table, &values)?;
                    let _ = answer.send(Ok(()));
                }
                Ok(())
            });
            let _ = answer.send(written.map_err(|error| error.message));
        };
        std::thread::Builder::new().spawn(write).map_err(|error| error.to_string())?;
        Ok(Self { entries, outcomes, unanswered: 0, patience: FIRST_PATIENCE })
    }

    fn write(&mut self, values: [Value; 10]) -> Result<(), String> {
        for outcome in self.outcomes.try_iter() {
            outcome?;
            self.unanswered = self.unanswered.saturating_sub(1);
        }
        // If the thread has ended, its last answer says why.
        let _ = self.entries.send(values);
        let patience = std::mem::replace(&mut self.patience, PATIENCE);
        match (self.unanswered == 0).then(|| self.outcomes.recv_timeout(patience).ok()).flatten() {
            Some(outcome) => return outcome,
            None => self.unanswered += 1,
        }
        Ok(())
    }
}

fn line(entry: &LogEntry) -> String {
    let LogEntry { event, computer, operator, source, source_id, execution_id, time, code, message } = entry;
    let field = |text: &str| match text.replace(['\r', '\n'], " ") {
        text if text.contains([',', '"']) => format!("\"{}\"", text.replace('"', "\"\"")),
        text => text,
    };
    let (time, source, message) = (time.format("%-m/%-d/%Y %-I:%M:%S %p"), field(source), field(message));
    format!("{event:?},{computer},{operator},{source},{source_id},{execution_id},{time},{time},{code},0x,{message}\r\n")
}

fn row(entry: &LogEntry) -> Result<[Value; 10], String> {
    let guid = |id: &str| Value::text(id).cast(DataType::Guid, Locale::EN_US);
    let cut = |text: &str, length: usize| {
        let mut units = 0;
        Value::text(String::from_iter(text.chars().take_while(|letter| {
            units += letter.len_utf16();
            units <= length
        })))
    };
    let time = date(entry.time);
    Ok([
        Value::text(format!("{:?}", entry.event)),
        cut(&entry.computer, 128),
        cut(&entry.operator, 128),
        cut(&entry.source, 1024),
        guid(&entry.source_id)?,
        guid(&entry.execution_id)?,
        time.clone(),
        time,
        Value::from(entry.code),
        cut(&entry.message, MESSAGE_LENGTH),
    ])
}
