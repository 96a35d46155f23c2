//! Turns a run's events into lines.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use piton_engine::{Event, Observer, StepOutcome};
use piton_model::Diagnostic;
use serde_json::{Value, json};

use crate::output::{counted, duration, moment, print_json, tell};
use crate::problems::{described, show};

/// How often a flow's row count is told to a person.
const ROWS_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Progress {
    pub json: bool,
    pub ran: AtomicU64,
    pub restored: AtomicU64,
    /// The steps whose errors this attempt has shown.
    pub failed: Mutex<Vec<String>>,
    rows_told: Mutex<HashMap<String, Instant>>,
}

impl Progress {
    pub fn new(json: bool) -> Self {
        Self { json, ..Self::default() }
    }

    pub fn tell(&self, event: &Event) {
        let line =
            |what: &str, text: &str| tell(format!("{} {what:<9} {text}", chrono::Local::now().format("%H:%M:%S")));
        match *event {
            Event::Began { run, resumed: false, .. } => line("starting", &run.package_name),
            Event::Began { run, resumed: true, checkpoint } => {
                let key =
                    run.arguments.run_key.as_ref().map(|key| format!(" with the key `{key}`")).unwrap_or_default();
                let file = checkpoint.map(|file| format!(", from {}", file.display())).unwrap_or_default();
                let which = match run.attempt {
                    1 => "a run that piton did not start".to_owned(),
                    attempt => format!("the run{key} that began at {}, as attempt {attempt}", moment(run.started)),
                };
                line("resuming", &format!("{}: {which}{file}", run.package_name));
            }
            Event::StepBegan { path, .. } => line("started", path),
            Event::StepEnded { path, outcome: StepOutcome::Restored, .. } => line("restored", path),
            Event::StepEnded { path, outcome, rows_read, took, .. } => {
                let rows = rows_read.map(|rows| format!("{} read, ", counted(rows, "row"))).unwrap_or_default();
                line(outcome_name(outcome), &format!("{path} ({rows}{})", duration(took)));
            }
            Event::StepSkipped { path, .. } => line("disabled", path),
            Event::Rows { path, read, committed, .. } if self.is_time_for_rows(path) => {
                line("loading", &format!("{path}: {} read, {committed} committed", counted(read, "row")));
            }
            Event::Rows { .. }
            | Event::Logged(_)
            | Event::Loaded(_)
            | Event::Tallied { .. }
            | Event::Iteration { .. } => {}
            Event::Error { path, diagnostic } => {
                show(&Diagnostic::clone(diagnostic).context(format!("`{path}`")), "error")
            }
            Event::Warning(warning) => tell(format!("warning: {warning}")),
            Event::Note(note) => line("note", note),
        }
    }

    fn is_time_for_rows(&self, path: &str) -> bool {
        let Ok(mut told) = self.rows_told.lock() else { return false };
        let last = told.entry(path.to_owned()).or_insert_with(Instant::now);
        let is_time = last.elapsed() >= ROWS_INTERVAL;
        if is_time {
            *last = Instant::now();
        }
        is_time
    }

    pub fn count(&self, event: &Event) {
        match *event {
            Event::StepEnded { outcome: StepOutcome::Restored, .. } => drop(self.restored.fetch_add(1, Relaxed)),
            Event::StepEnded { path, .. } => {
                self.ran.fetch_add(1, Relaxed);
                self.rows_told.lock().map(|mut told| told.remove(path)).ok();
            }
            Event::Error { path, .. } => drop(self.failed.lock().map(|mut failed| {
                if !failed.iter().any(|known| known == path) {
                    failed.push(path.to_owned());
                }
            })),
            _ => {}
        }
    }
}

impl Observer for Progress {
    fn observe(&self, event: Event) {
        self.count(&event);
        if let Some(object) = self.json.then(|| as_json(&event)).flatten() {
            print_json(&object);
        }
        self.tell(&event);
    }

    fn owns_standard_output(&self) -> bool {
        self.json
    }
}

fn as_json(event: &Event) -> Option<Value> {
    Some(match *event {
        Event::Loaded(_) | Event::Tallied { .. } | Event::Iteration { .. } => return None,
        Event::Began { run, resumed, checkpoint } => json!({
            "event": "run",
            "package": run.package_name,
            "run": run.id,
            "run_key": run.arguments.run_key,
            "started": run.started.to_rfc3339(),
            "attempt": run.attempt,
            "resumed": resumed,
            "checkpoint": checkpoint.map(|file| file.to_string_lossy()),
        }),
        Event::StepBegan { name, path, .. } => json!({"event": "start", "name": name, "path": path}),
        Event::StepEnded { name, path, outcome, rows_read, took } => {
            let outcome = outcome_name(outcome);
            let mut step =
                json!({"event": "step", "name": name, "outcome": outcome, "path": path, "seconds": took.as_secs_f64()});
            if let Some(rows) = rows_read {
                step["rows_read"] = rows.into();
            }
            step
        }
        Event::StepSkipped { name, path } => json!({"event": "skipped", "name": name, "path": path}),
        Event::Rows { path, read, committed, .. } => {
            json!({"event": "rows", "path": path, "read": read, "committed": committed})
        }
        Event::Error { path, diagnostic } => described(diagnostic, json!({"event": "error", "path": path})),
        Event::Warning(message) => json!({"event": "warning", "message": message}),
        Event::Logged(entry) => json!({"event": "log", "source": entry.source, "message": entry.message}),
        Event::Note(message) => json!({"event": "note", "message": message}),
    })
}

fn outcome_name(outcome: StepOutcome) -> &'static str {
    match outcome {
        StepOutcome::Succeeded => "succeeded",
        StepOutcome::Failed => "failed",
        StepOutcome::Cancelled => "cancelled",
        StepOutcome::Restored => "restored",
    }
}
