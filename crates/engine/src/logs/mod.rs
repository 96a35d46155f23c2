//! SSIS's logging: which events go to which file or table. A log is a diary of attempts, and no part of a run's result.

mod writer;

use std::collections::HashMap;

use parking_lot::Mutex;
use piton_checkpoint::Time;
use piton_model::{Diagnostic, Location, Log, LogEvent, Logging};

use crate::Event;
use crate::context::{Site, real_time};
use crate::control::Attempt;
use writer::Writer;

/// Logging that the command line adds to the package's own.
#[derive(Clone, Debug, Default)]
pub struct ExtraLogging {
    /// These get every event.
    pub logs: Vec<Log>,
    /// So do these: each is the connection of that name if there is one, and otherwise the path.
    pub files: Vec<(String, Location)>,
    /// The package's own logs get every event too.
    pub is_verbose: bool,
    /// Every entry is also an [`Event::Logged`].
    pub is_observed: bool,
}

#[derive(Clone)]
pub struct LogEntry {
    pub event: LogEvent,
    pub computer: String,
    pub operator: String,
    pub source: String,
    pub source_id: String,
    pub execution_id: String,
    pub time: Time,
    pub code: i32,
    pub message: String,
}

pub struct Logs<'a> {
    extra: &'a ExtraLogging,
    added: Vec<Log>,
    /// By file or database. None for one that has failed.
    writers: Mutex<HashMap<String, Option<Writer>>>,
}

impl<'a> Logs<'a> {
    pub fn new(extra: &'a ExtraLogging, main: &Site) -> Self {
        let file = |(name, path): &(String, Location)| {
            let is_connection = main.package.connections.iter().any(|connection| connection.name == *name);
            Log::File(if is_connection { Location::Connection(name.clone()) } else { path.clone() })
        };
        let added = extra.logs.iter().cloned().chain(extra.files.iter().map(file)).collect();
        Self { extra, added, writers: Mutex::default() }
    }
}

fn logging_of(site: &Site) -> Option<(&Site, &Logging)> {
    site.scopes().find_map(|owner| Some((owner, owner.step.options.logging.as_ref()?)))
}

impl Attempt<'_> {
    /// A log that cannot be opened stops the package before it has done anything.
    pub fn log_start(&self, package: &Site) -> Result<(), Diagnostic> {
        self.write_entry(package, package, LogEvent::PackageStart, 0, "Beginning of package execution.")
    }

    /// Later a log that fails is given up, rather than the hours of work around it.
    pub fn log(&self, site: &Site, event: LogEvent, code: i32, message: &str) {
        // As in SSIS, errors and warnings are logged again by each container that they pass.
        let climbs = matches!(event, LogEvent::OnError | LogEvent::OnWarning);
        for source in site.scopes().take(if climbs { usize::MAX } else { 1 }) {
            if let Err(problem) = self.write_entry(site, source, event, code, message) {
                self.give_up_log(&problem);
            }
        }
    }

    pub fn close_logs(&self) {
        for (name, writer) in std::mem::take(&mut *self.logs.writers.lock()) {
            if let Some(Err(cause)) = writer.map(Writer::close) {
                self.give_up_log(&unwritable(&name, &cause));
            }
        }
    }

    fn give_up_log(&self, problem: &Diagnostic) {
        let warning = format!("{problem}; nothing more is written to it");
        self.observer.observe(Event::Warning(&self.facts.inputs.secrets.hide(&warning)));
    }

    fn write_entry(
        &self,
        origin: &Site,
        source: &Site,
        event: LogEvent,
        code: i32,
        message: &str,
    ) -> Result<(), Diagnostic> {
        let extra = self.logs.extra;
        let own = logging_of(source).filter(|(_, logging)| {
            extra.is_verbose || logging.events.contains(&event) || !LogEvent::OPTIONAL.contains(&event)
        });
        let main = source.scopes().last().filter(|_| source.key == origin.key);
        let own = own.into_iter().flat_map(|(owner, logging)| logging.logs.iter().map(move |log| (owner, log)));
        let logs: Vec<_> =
            own.chain(main.into_iter().flat_map(|main| self.logs.added.iter().map(move |log| (main, log)))).collect();
        let is_observed = extra.is_observed && main.is_some();
        if logs.is_empty() && !is_observed {
            return Ok(());
        }
        let entry = LogEntry {
            event,
            computer: whoami::hostname().unwrap_or_default(),
            operator: whoami::username().unwrap_or_default(),
            source: source.step.name.clone(),
            source_id: source.step.id.clone(),
            execution_id: format!("{{{}}}", self.facts.id.to_uppercase()),
            time: real_time(),
            code,
            message: self.facts.inputs.secrets.hide(message),
        };
        if is_observed {
            self.observer.observe(Event::Logged(&entry));
        }
        let written = logs.into_iter().map(|(owner, log)| self.write_to(owner, log, &entry));
        written.fold(Ok(()), Result::and)
    }

    fn write_to(&self, owner: &Site, log: &Log, entry: &LogEntry) -> Result<(), Diagnostic> {
        let target = writer::Target::of(log, &self.view(owner)).map_err(|problem| problem.context("a log"))?;
        let name = target.name();
        let mut writers = self.logs.writers.lock();
        let mut written = Ok(());
        let slot = writers
            .entry(name.clone())
            .or_insert_with(|| target.open(self.cancel).map_err(|cause| written = Err(cause)).ok());
        if let Some(Err(cause)) = slot.as_mut().map(|writer| writer.write(entry)) {
            (*slot, written) = (None, Err(cause));
        }
        written.map_err(|cause| unwritable(&name, &cause))
    }
}

fn unwritable(name: &str, cause: &str) -> Diagnostic {
    Diagnostic::new(format!("cannot write the log {name}: {cause}"))
}
