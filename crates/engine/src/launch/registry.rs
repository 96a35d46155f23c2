//! The state folder: which runs of a package are unfinished, where their checkpoints are, and which have finished.
//!
//! Each package has a folder there, and each place that a checkpoint can have is a *slot* in it:
//!
//! | File | Holds |
//! | --- | --- |
//! | `SLOT.run` | The path of an unfinished run's checkpoint |
//! | `SLOT.xml` | A checkpoint that has no name of its own |
//! | `SLOT.parked.xml` | Progress that `run` does not continue, or the half-finished loads that a `reset` left |
//! | `KEY.finished` | The latest success: of all, with that run key, or with that checkpoint file |

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use piton_checkpoint::{Argument, Arguments, RunInfo, Time};
use piton_system::durable;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Request;
use super::policy::Place;
use crate::context::real_time;
use crate::definition;

pub struct Registry {
    folder: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub checkpoint: PathBuf,
    pub run_key: Option<String>,
    pub started: Time,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FinishedRun {
    pub id: String,
    pub started: Time,
    pub finished: Time,
    #[serde(default)]
    pub sets: Vec<Argument>,
}

impl FinishedRun {
    pub fn now(run: &RunInfo) -> Self {
        Self { id: run.id.clone(), started: run.started, finished: real_time(), sets: run.arguments.sets.clone() }
    }
}

pub fn slot(text: &str) -> String {
    definition::hash(text)[1..].to_owned()
}

/// What a package is called in the state folder. `member` is its name in a project.
pub fn folder_name(package: &Path, member: Option<&str>) -> String {
    let package =
        package.canonicalize().or_else(|_| std::path::absolute(package)).unwrap_or_else(|_| package.to_owned());
    let stem: String = package.file_stem().unwrap_or_default().to_string_lossy().chars().take(40).collect();
    let member = member.map(|name| format!("\0{}", piton_model::package_key(name))).unwrap_or_default();
    format!("{stem}-{}", slot(&format!("{}{member}", package.display())))
}

impl Registry {
    pub fn new(state_folder: Option<&Path>, request: &Request) -> Self {
        let name = folder_name(&request.package, request.load.package.as_deref());
        Self { folder: state_folder.map(|folder| folder.join("runs").join(name)) }
    }

    /// Those of every package.
    pub fn all(state_folder: &Path) -> Vec<Self> {
        let folders = fs::read_dir(state_folder.join("runs")).into_iter().flatten().flatten();
        folders.map(|folder| Self { folder: Some(folder.path()) }).collect()
    }

    pub fn unnamed(&self, slot: &str) -> Option<PathBuf> {
        self.file(slot, "xml").ok()
    }

    pub fn parked(&self, slot: &str) -> Option<PathBuf> {
        self.file(slot, "parked.xml").ok()
    }

    /// With their slots, the latest first.
    pub fn entries(&self) -> Vec<(String, Entry)> {
        let files = self.folder.iter().flat_map(fs::read_dir).flatten().flatten();
        let slots = files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".run")?.to_owned()));
        let mut entries: Vec<(_, Entry)> =
            slots.filter_map(|slot| Some((slot.clone(), self.read(&slot, "run")?))).collect();
        entries.sort_by_key(|(_, entry)| std::cmp::Reverse(entry.started));
        entries
    }

    pub fn enter(&self, slot: &str, entry: &Entry) -> io::Result<()> {
        self.write(slot, "run", entry)
    }

    /// Leaves nothing in the slot but, if it is there, the checkpoint itself.
    pub fn vacate(&self, slot: &str) -> io::Result<()> {
        self.parked(slot).map_or(Ok(()), |parked| piton_checkpoint::remove(&parked))?;
        self.leave(slot)
    }

    pub fn leave(&self, slot: &str) -> io::Result<()> {
        self.remove(slot, "run")
    }

    /// The success of the run that the arguments name, by its key or its checkpoint, or else of the latest.
    pub fn finished(&self, arguments: &Arguments) -> Option<FinishedRun> {
        self.read(&success_slots(arguments.run_key.as_deref(), arguments.checkpoint.as_deref())[0], "finished")
    }

    pub fn finish(&self, run_key: Option<&str>, own_file: Option<&Path>, run: &FinishedRun) -> io::Result<()> {
        success_slots(run_key, own_file).iter().try_for_each(|slot| self.write(slot, "finished", run))
    }

    pub fn unfinish(&self, run_key: Option<&str>, own_file: Option<&Path>) -> io::Result<()> {
        success_slots(run_key, own_file).iter().try_for_each(|slot| self.remove(slot, "finished"))
    }

    fn file(&self, slot: &str, extension: &str) -> io::Result<PathBuf> {
        let folder =
            self.folder.as_ref().ok_or_else(|| io::Error::new(ErrorKind::NotFound, "there is no state folder"))?;
        Ok(folder.join(format!("{slot}.{extension}")))
    }

    fn read<T: DeserializeOwned>(&self, slot: &str, extension: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.file(slot, extension).ok()?).ok()?).ok()
    }

    fn write(&self, slot: &str, extension: &str, content: &impl Serialize) -> io::Result<()> {
        let file = self.file(slot, extension)?;
        file.parent().map_or(Ok(()), durable::create_folder)?;
        durable::replace(&file, &serde_json::to_vec(content)?).map(drop)
    }

    fn remove(&self, slot: &str, extension: &str) -> io::Result<()> {
        self.file(slot, extension).map_or(Ok(()), |file| durable::remove_file(&file))
    }
}

/// The most particular first.
fn success_slots(run_key: Option<&str>, own_file: Option<&Path>) -> Vec<String> {
    let by_file = own_file.map(|file| format!("file-{}", Place::named(file).slot));
    run_key.map(slot).into_iter().chain(by_file).chain(["latest".to_owned()]).collect()
}
