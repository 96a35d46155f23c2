//! One file for each attempt, of JSON lines. A live attempt holds a lock on its file, which tells it from a killed one.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use piton_system::unix;
use serde::{Deserialize, Serialize};

use super::{Attempt, End, Heading, Run, State, Step};
use crate::loader::state_folder;

const VERSION: u32 = 1;
const DEFAULT_KEPT: usize = 100;
/// A file is rewritten once it has this many lines more than twice what it needs, so that loops do not fill the disk.
const SPARE_LINES: usize = 4096;

#[derive(Serialize, Deserialize)]
#[serde(tag = "record", rename_all = "snake_case")]
enum Line {
    Attempt {
        version: u32,
        #[serde(flatten)]
        heading: Heading,
    },
    /// Replaces any earlier one with its path.
    Step {
        path: String,
        #[serde(flatten)]
        step: Step,
    },
    End(End),
}

/// One package's.
#[derive(Clone, Default)]
pub struct History {
    folder: Option<PathBuf>,
}

pub struct AttemptFile {
    file: File,
    path: PathBuf,
    lines: usize,
}

/// How many attempts of one package are kept.
pub fn kept_attempts() -> Result<usize, String> {
    match std::env::var("PITON_HISTORY").ok().filter(|count| !count.is_empty()) {
        Some(count) => count.trim().parse().map_err(|_| "PITON_HISTORY takes a number of attempts to keep".to_owned()),
        None => Ok(DEFAULT_KEPT),
    }
}

impl History {
    /// `member` is the package's name in a project.
    pub fn of(package: &Path, member: Option<&str>) -> Self {
        Self {
            folder: state_folder()
                .map(|folder| folder.join("history").join(piton_engine::folder_name(package, member))),
        }
    }

    pub fn all() -> Vec<Self> {
        let folders = state_folder().into_iter().flat_map(|folder| fs::read_dir(folder.join("history"))).flatten();
        folders.flatten().map(|folder| Self { folder: Some(folder.path()) }).collect()
    }

    /// The one that was last at work comes first.
    pub fn runs(&self) -> Vec<Run> {
        let mut runs: Vec<Run> = Vec::new();
        for attempt in self.attempts() {
            match runs.iter_mut().find(|run| run.last().heading.run == attempt.heading.run) {
                Some(run) => run.0.insert(0, attempt),
                None => runs.push(Run(vec![attempt])),
            }
        }
        runs
    }

    /// The one that was last at work, of those with this key if one is given.
    pub fn latest(&self, run_key: Option<&str>) -> Option<Run> {
        let mut attempts = self.attempts();
        self.run(
            &attempts.find(|attempt| run_key.is_none() || attempt.heading.run_key.as_deref() == run_key)?.heading.run,
        )
    }

    pub fn run(&self, id: &str) -> Option<Run> {
        let ending = name_ending(id);
        let files = self.files().into_iter().filter(|file| file.to_string_lossy().ends_with(&ending));
        Some(Run(files.filter_map(|file| read(&file)).collect())).filter(|run| !run.0.is_empty())
    }

    /// The latest first.
    pub fn attempts(&self) -> impl Iterator<Item = Attempt> + use<> {
        self.files().into_iter().rev().filter_map(|file| read(&file))
    }

    /// Starts an attempt's file, and makes room for it.
    pub(super) fn begin(&self, attempt: &Attempt, kept: usize) -> io::Result<AttemptFile> {
        let folder = self.folder.as_ref().ok_or(io::ErrorKind::NotFound)?;
        fs::create_dir_all(folder)?;
        let files = self.files();
        for old in &files[..(files.len() + 1).saturating_sub(kept).min(files.len())] {
            if !File::open(old).is_ok_and(|file| is_held(&file)) {
                let _ = fs::remove_file(old).and(fs::remove_file(old.with_extension("new")));
            }
        }
        let Heading { began, run, .. } = &attempt.heading;
        let path = folder.join(format!("{}{}", began.to_utc().format("%Y%m%dT%H%M%S%.6fZ"), name_ending(run)));
        Ok(AttemptFile { file: write_whole(&path, attempt)?, path, lines: 0 })
    }

    /// The oldest first.
    fn files(&self) -> Vec<PathBuf> {
        let files = self.folder.iter().flat_map(fs::read_dir).flatten().flatten().map(|file| file.path());
        let mut files: Vec<_> = files.filter(|file| file.extension().is_some_and(|kind| kind == "jsonl")).collect();
        files.sort();
        files
    }
}

impl AttemptFile {
    pub fn note(&mut self, attempt: &Attempt, paths: &[String]) -> io::Result<()> {
        self.lines += paths.len();
        if self.lines > 2 * attempt.steps.len() + SPARE_LINES {
            let new = self.path.with_extension("new");
            let file = write_whole(&new, attempt)?;
            fs::rename(new, &self.path)?;
            (self.file, self.lines) = (file, attempt.steps.len());
            return Ok(());
        }
        append(&self.file, paths.iter().filter_map(|path| attempt.steps.get_key_value(path)).map(step_line))
    }

    pub fn close(self, end: End) -> io::Result<()> {
        append(&self.file, [Line::End(end)])
    }
}

/// A run's ID comes from its checkpoint, which may hold anything.
fn name_ending(run: &str) -> String {
    format!("-{}.jsonl", run.chars().filter(char::is_ascii_alphanumeric).take(32).collect::<String>())
}

fn step_line((path, step): (&String, &Step)) -> Line {
    Line::Step { path: path.clone(), step: step.clone() }
}

fn write_whole(path: &Path, attempt: &Attempt) -> io::Result<File> {
    let file = unix::private_file().write(true).create(true).truncate(true).open(path)?;
    file.try_lock()?;
    let heading = Line::Attempt { version: VERSION, heading: attempt.heading.clone() };
    append(&file, [heading].into_iter().chain(attempt.steps.iter().map(step_line)))?;
    Ok(file)
}

fn append(mut file: &File, lines: impl IntoIterator<Item = Line>) -> io::Result<()> {
    let mut text = Vec::new();
    for line in lines {
        serde_json::to_writer(&mut text, &line)?;
        text.push(b'\n');
    }
    file.write_all(&text)
}

fn is_held(file: &File) -> bool {
    matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
}

fn read(path: &Path) -> Option<Attempt> {
    // An attempt that ends or rewrites its file just now seems killed for a moment.
    read_once(path).filter(|attempt| attempt.end.state != State::Killed).or_else(|| read_once(path))
}

/// None for a file of another version. Lines that a crash tore, or that a later release wrote, are passed over.
fn read_once(path: &Path) -> Option<Attempt> {
    let (mut file, mut text) = (File::open(path).ok()?, Vec::new());
    file.read_to_end(&mut text).ok()?;
    let mut lines = text.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
    let Line::Attempt { version: VERSION, heading } = lines.next()? else { return None };
    let (mut steps, mut end) = (BTreeMap::new(), None);
    for line in lines {
        match line {
            Line::Step { path, step } => drop(steps.insert(path, step)),
            Line::End(written) => end = Some(written),
            Line::Attempt { .. } => {}
        }
    }
    let end = end.unwrap_or_else(|| {
        let last_heard = steps.values().map(|step| step.until).max().unwrap_or(0);
        let now = (chrono::Local::now().fixed_offset() - heading.began).num_microseconds().unwrap_or(0);
        let (state, at) = match is_held(&file) {
            true => (State::Running, last_heard.max(now.try_into().unwrap_or(0))),
            false => (State::Killed, last_heard),
        };
        End { state, at, problems: Vec::new() }
    });
    for step in steps.values_mut().filter(|step| step.state == State::Running) {
        (step.state, step.until) = (end.state, end.at);
    }
    Some(Attempt { heading, steps, end })
}
