//! What a running flow asks of the engine: values, connections, and somewhere to save and report.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use piton_checkpoint::{Change, Content, Started};
use piton_connectors::database::{Address, Session};
use piton_connectors::markers::MarkerTable;
use piton_expr::{Batch, Scope};
use piton_flow::{Host, Progress, Report};
use piton_model::{Diagnostic, Location, Setting};
use piton_system::Cancel;

use super::Work;
use crate::Event;

pub struct FlowHost<'a, S> {
    pub work: &'a Work<'a>,
    pub scope: S,
    pub written: BTreeSet<&'a str>,
    pub started: &'a Started,
    pub has_files: bool,
    pub has_failed_to_save: AtomicBool,
}

impl<S> FlowHost<'_, S> {
    fn announce(&self, changes: impl IntoIterator<Item = Change>) -> Result<(), Diagnostic> {
        self.work.attempt.announce(changes).map_err(|_| {
            self.has_failed_to_save.store(true, Relaxed);
            Diagnostic::new("the checkpoint cannot be written")
        })
    }
}

impl<S: Scope + Sync> Host for FlowHost<'_, S> {
    fn scope(&self) -> &dyn Scope {
        &self.scope
    }

    fn text(&self, setting: &Setting<String>) -> Result<String, Diagnostic> {
        self.work.view.setting(setting)
    }

    fn flag(&self, setting: &Setting<bool>) -> Result<bool, Diagnostic> {
        self.work.view.setting(setting)
    }

    fn number(&self, setting: &Setting<i64>) -> Result<i64, Diagnostic> {
        self.work.view.setting(setting)
    }

    fn path(&self, location: &Location) -> Result<PathBuf, Diagnostic> {
        self.work.view.location(location).inspect(|path| self.work.note_file(path))
    }

    fn windows_spelling(&self, location: &Location) -> Option<String> {
        self.work.view.windows_spelling(location)
    }

    fn recordset(&self, variable: &str) -> Result<Arc<Batch>, Diagnostic> {
        self.work.view.for_flow(|| self.work.view.recordset(variable))
    }

    fn document(&self, setting: &Setting<String>) -> Result<String, Diagnostic> {
        self.work.view.for_flow(|| self.text(setting))
    }

    fn echoes_secret(&self, text: &str) -> bool {
        self.work.view.echoes_secret(text)
    }

    fn has_headings(&self, location: &Location) -> Result<Option<bool>, Diagnostic> {
        let Location::Connection(name) = location else { return Ok(None) };
        Ok(self.work.view.workbook(name)?.and_then(|book| book.has_headings))
    }

    fn holds_secret(&self, rows: &Batch) -> bool {
        let content = Content::Rows(Arc::new(rows.clone()));
        let is_secret = self.work.view.comes_of_secret(&content);
        matches!(crate::context::conceal(content, is_secret), Content::Secret { .. })
    }

    fn address(&self, connection: &str) -> Result<Address, Diagnostic> {
        self.work.view.address(connection)
    }

    fn session(&self, connection: &str) -> Result<Session, Diagnostic> {
        self.work.session(connection, &self.address(connection)?, self.written.contains(connection))
    }

    fn retains(&self, connection: &str) -> bool {
        self.work.view.connection(connection).is_ok_and(|connection| connection.retain)
    }

    fn extra_session(&self, connection: &str) -> Result<Session, Diagnostic> {
        self.work.new_session(connection, &self.address(connection)?)
    }

    fn markers(&self, connection: &str) -> Result<Option<MarkerTable>, Diagnostic> {
        Ok(self.started.markers.contains_key(connection).then(|| self.work.attempt.sessions.marker_table.clone()))
    }

    fn save(&self, progress: &Progress) -> Result<(), Diagnostic> {
        let work = self.work;
        let note = serde_json::to_value(progress)
            .map_err(|error| Diagnostic::new(format!("cannot save the flow's progress: {error}")))?;
        let footprint = progress.has_committed().then(|| work.footprint()).flatten();
        let noted = Change::Noted { step: work.frame.site.key.clone(), note };
        self.announce(footprint.into_iter().chain([noted]))
    }

    fn can_be_taken_over(&self) -> bool {
        self.work.attempt.rules.can_be_taken_over
    }

    fn leave_files(&self, leaves_files: bool) -> Result<(), Diagnostic> {
        if !self.has_files || !self.can_be_taken_over() {
            return Ok(());
        }
        self.announce([self.work.started(Started { leaves_files, ..self.started.clone() })])
    }

    fn report(&self, report: Report) {
        let (attempt, site) = (self.work.attempt, self.work.frame.site);
        match report {
            Report::Rows { read, committed, extent } => {
                let read = read + self.work.tries.lock().follow_rows(extent.rows.saturating_sub(read), committed);
                attempt.observer.observe(Event::Rows { path: &site.path, read, committed, extent })
            }
            Report::Tallied(components) => {
                attempt.observer.observe(Event::Tallied { path: &site.path, components: &components })
            }
            Report::Warning(warning) => self.work.warn(warning),
            Report::Resumed { rows } => {
                let read = self.work.tries.lock().follow_rows(rows, rows);
                attempt.observer.observe(Event::Continued { path: &site.path, rows, read });
                attempt.note(site, &format!("continues after the {rows} rows that it had committed"))
            }
        }
    }

    fn cancel(&self) -> &Cancel {
        &self.work.cancel
    }

    fn waits_to_ask_again(&self, lost: &Diagnostic) -> bool {
        self.work.attempt.waits_to_ask_again(self.work, &lost.message)
    }

    fn is_out_of_time(&self) -> bool {
        self.work.cancel.is_cancelled() && !self.work.attempt.cancel.is_cancelled()
    }
}
