//! Follows the events of an attempt, and writes them down.

use std::collections::BTreeMap;
use std::time::Instant;

use piton_checkpoint::RunInfo;
use piton_engine::{Event, StepOutcome};

use super::files::AttemptFile;
use super::saved::Kept;
use super::{Attempt, End, Heading, History, Iteration, Micros, Rows, State, Step, inside, kept_attempts};

/// How often row counts are written.
const ROWS_INTERVAL: Micros = 500_000;
const LONGEST_ERROR: usize = 4000;

pub struct Recorder {
    pub attempt: Attempt,
    pub history: History,
    pub kept: Kept,
    began: Instant,
    file: Option<AttemptFile>,
    /// When each running flow's rows were last written.
    rows_written: BTreeMap<String, Micros>,
}

impl Recorder {
    /// A run that keeps no checkpoint leaves no history either.
    pub fn begin(run: &RunInfo, is_kept: bool) -> Self {
        let heading = Heading {
            package: run.package.to_string_lossy().into_owned().into(),
            name: run.package_name.clone(),
            run: run.id.clone(),
            run_key: run.arguments.run_key.clone(),
            number: run.attempt,
            began: chrono::Local::now().fixed_offset(),
        };
        let began = Instant::now();
        let end = End { state: State::Running, at: 0, problems: Vec::new() };
        let attempt = Attempt { heading, steps: BTreeMap::new(), end };
        let history = History::of(&run.package, run.arguments.package.as_deref());
        let kept = kept_attempts().ok().filter(|kept| is_kept && *kept > 0);
        let file = kept.and_then(|kept| history.begin(&attempt, kept).ok());
        Self { attempt, history, kept: Kept::new(), began, file, rows_written: BTreeMap::new() }
    }

    pub fn now(&self) -> Micros {
        self.began.elapsed().as_micros() as Micros
    }

    pub fn follow(&mut self, event: &Event) {
        let changed = self.apply(event);
        if !changed.is_empty() && self.file.as_mut().is_some_and(|file| file.note(&self.attempt, &changed).is_err()) {
            self.file = None;
        }
    }

    pub fn end(&mut self, state: State, mut problems: Vec<String>) {
        problems.splice(0..0, std::mem::take(&mut self.attempt.end.problems));
        self.attempt.end = End { state, at: self.now(), problems };
        self.file.take().map(|file| file.close(self.attempt.end.clone()));
    }

    /// Gives the paths of the steps to write.
    fn apply(&mut self, event: &Event) -> Vec<String> {
        let now = self.now();
        let mut changed = Vec::new();
        let path = match *event {
            Event::StepBegan { path, .. } => {
                let step = self.step(path, now);
                *step =
                    Step { state: State::Running, times: step.times + 1, began: now, until: now, ..Step::default() };
                path
            }
            Event::StepEnded { path, outcome, rows_read, .. } => {
                self.rows_written.remove(path);
                let step = self.step(path, now);
                step.state = outcome.into();
                if let Some(read) = rows_read.filter(|_| outcome != StepOutcome::Restored) {
                    let rows = step.rows.get_or_insert_default();
                    (rows.reached, rows.read) = (rows.reached.saturating_sub(rows.read) + read, read);
                }
                path
            }
            Event::StepSkipped { path, .. } if !self.is_package(path) => {
                self.step(path, now).state = State::Skipped;
                path
            }
            Event::Rows { path, read, committed, extent } => {
                let step = self.step(path, now);
                if committed > step.rows.map_or(0, |rows| rows.committed) {
                    step.kept_until = Some(now);
                }
                let (reached, bytes, gathers) = (extent.rows, extent.bytes, extent.gathers);
                step.rows = Some(Rows { read, reached, committed, bytes, gathers });
                if self.rows_written.get(path).is_some_and(|written| now - written < ROWS_INTERVAL) {
                    return changed;
                }
                self.rows_written.insert(path.to_owned(), now);
                path
            }
            Event::Continued { path, rows, read } => {
                let step = self.step(path, now);
                step.continued |= rows > read;
                step.rows = Some(Rows { read, reached: rows, committed: rows, ..Rows::default() });
                path
            }
            Event::Called { path, package } => {
                self.step(path, now).package = Some(package.to_owned());
                path
            }
            Event::Retrying { path, cause } if !self.is_package(path) => {
                let step = self.step(path, now);
                (step.retries, step.setback) = (step.retries + 1, Some(shortened(cause)));
                path
            }
            Event::Tallied { path, components } => {
                self.step(path, now).components = components.to_vec();
                return changed;
            }
            Event::Iteration { path, finished, total } => {
                let step = self.step(path, now);
                step.continued |= step.iteration.is_none() && finished > 0;
                step.kept_until = step.iteration.map(|_| now);
                step.iteration = Some(Iteration { number: finished + 1, total });
                for (path, inner) in self.attempt.steps.range_mut(inside(path)) {
                    if inner.state != State::Waiting {
                        *inner = Step { times: inner.times, ..Step::default() };
                        changed.push(path.clone());
                    }
                }
                path
            }
            Event::Error { path, diagnostic } => {
                let message = shortened(&diagnostic.message);
                match self.is_package(path) {
                    true => self.attempt.end.problems.push(message),
                    false => self.step(path, now).error = Some(message),
                }
                return changed;
            }
            _ => return changed,
        };
        // Noted at once, since a loop's next iteration forgets it.
        let step = &self.attempt.steps[path];
        if step.state == State::Restored || step.continued {
            self.kept.entry(path.to_owned()).or_insert(step.state == State::Restored);
        }
        changed.push(path.to_owned());
        changed
    }

    /// Events name the package itself as they would a step.
    fn is_package(&self, path: &str) -> bool {
        path == self.attempt.heading.name && !self.attempt.steps.contains_key(path)
    }

    fn step(&mut self, path: &str, now: Micros) -> &mut Step {
        let step = self.attempt.steps.entry(path.to_owned()).or_default();
        if step.state == State::Waiting {
            step.began = now;
        }
        step.until = now;
        step
    }
}

fn shortened(error: &str) -> String {
    error[..error.floor_char_boundary(LONGEST_ERROR)].to_owned()
}

impl From<StepOutcome> for State {
    fn from(outcome: StepOutcome) -> Self {
        match outcome {
            StepOutcome::Succeeded => State::Succeeded,
            StepOutcome::Failed => State::Failed,
            StepOutcome::Cancelled => State::Cancelled,
            StepOutcome::Restored => State::Restored,
        }
    }
}
