//! Turns a run's events into lines or a live tree, and into its history.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use piton_engine::{Event, Observer, StepOutcome};
use piton_model::{Diagnostic, Package, Task};
use serde_json::{Value, json};

use crate::history::{Recorder, State, time_saved};
use crate::live::{Live, locked};
use crate::output::{counted, duration, in_one_line, moment, print_json, tell};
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
    package: OnceLock<&'static Package>,
    recorder: OnceLock<Arc<Mutex<Recorder>>>,
    live: Mutex<Option<Live>>,
}

impl Progress {
    pub fn new(json: bool) -> Self {
        Self { json, ..Self::default() }
    }

    pub fn tell(&self, event: &Event) {
        let now = || chrono::Local::now().format("%H:%M:%S");
        let line = |what: &str, text: &str| tell(format!("{} {what:<9} {}", now(), in_one_line(text)));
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
                line(State::from(outcome).name(), &format!("{path} ({rows}{})", duration(took)));
            }
            Event::StepSkipped { path, .. } => line("skipped", path),
            Event::Rows { path, read, committed, .. } if self.is_time_for_rows(path) => {
                line("loading", &format!("{path}: {} read, {committed} committed", counted(read, "row")));
            }
            Event::Rows { .. }
            | Event::Logged(_)
            | Event::Loaded(_)
            | Event::Continued { .. }
            | Event::Called { .. }
            | Event::Retrying { .. }
            | Event::Tallied { .. }
            | Event::Iteration { .. } => {}
            Event::Error { path, diagnostic } => {
                show(&Diagnostic::clone(diagnostic).context(format!("`{path}`")), "error")
            }
            Event::Warning(warning) => tell(format!("{} warning: {warning}", now())),
            Event::Note(note) => tell(format!("{} note      {note}", now())),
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

    /// Ends the attempt, if one began, and gives the time that it saved by resuming.
    pub fn close(&self, state: State, problems: Vec<String>) -> Duration {
        let Some(recorder) = self.recorder.get() else { return Duration::ZERO };
        locked(recorder).end(state, problems);
        locked(&self.live).take().into_iter().for_each(Live::close);
        let Recorder { attempt, history, kept, .. } = &*locked(recorder);
        let run = (attempt.heading.number > 1).then(|| history.run(&attempt.heading.run)).flatten();
        let mut earlier = run.map(|run| run.0).unwrap_or_default();
        earlier.retain(|other| other.heading.number < attempt.heading.number);
        time_saved(kept, &earlier)
    }

    /// The tree stands for the lines about steps, except while it has given way.
    fn tell_beside(&self, live: &Live, event: &Event) {
        if let Event::StepBegan { path, step, .. } = *event
            && matches!(step.task(), Some(Task::Process(_)))
        {
            live.program_began(path);
        }
        let stays = matches!(event, Event::Error { .. } | Event::Warning(_) | Event::Note(_));
        if stays || !live.is_drawn() {
            live.above(|| self.tell(event));
        }
        if let Event::StepEnded { path, .. } = *event {
            live.step_ended(path);
        }
    }

    pub fn count(&self, event: &Event) {
        self.recorder.get().iter().for_each(|recorder| locked(recorder).follow(event));
        match *event {
            Event::Loaded(package) => drop(self.package.set(package)),
            Event::Began { run, checkpoint, .. } => {
                self.recorder.get_or_init(|| Arc::new(Recorder::begin(run, checkpoint.is_some()).into()));
            }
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
        let mut live = locked(&self.live);
        match &*live {
            Some(live) => self.tell_beside(live, &event),
            None => self.tell(&event),
        }
        if let (Event::Began { .. }, false, Some(package), Some(recorder)) =
            (event, self.json, self.package.get(), self.recorder.get())
        {
            *live = Live::start(package, recorder.clone());
        }
    }

    fn owns_standard_output(&self) -> bool {
        self.json
    }
}

/// For a look at a package that is no attempt at it.
pub struct Silence;

impl Observer for Silence {
    fn observe(&self, _: Event) {}

    fn owns_standard_output(&self) -> bool {
        false
    }
}

fn as_json(event: &Event) -> Option<Value> {
    Some(match *event {
        Event::Loaded(_)
        | Event::Continued { .. }
        | Event::Called { .. }
        | Event::Retrying { .. }
        | Event::Tallied { .. }
        | Event::Iteration { .. } => return None,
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
            let outcome = State::from(outcome).name();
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
