//! What the package's checkpoint settings and the command line come to.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use piton_checkpoint::RunState;
use piton_model::{CheckpointUsage, Diagnostic};
use piton_system::Cancel;

use super::database::Record;
use super::inspect::Found;
use super::registry::{Registry, slot};
use crate::context::{RunFacts, Site, View};
use crate::{Problem, ProblemKind};

/// Short of a day, so that a nightly job never takes last night's run for its own.
pub const DEFAULT_MAX_AGE: Duration = Duration::from_secs(20 * 3600);

pub struct Policy {
    pub usage: CheckpointUsage,
    pub asked: bool,
    /// Only a step with `FailPackageOnFailure` is a restart point, and a checkpoint has no age limit.
    pub follows_ssis: bool,
    /// The file that the package or the command line names.
    pub own_file: Option<PathBuf>,
    /// None if nothing is recorded.
    pub place: Option<Place>,
    /// Where this package and these arguments would be recorded unasked.
    pub unasked_slot: String,
    /// Where the checkpoint is in a database. The place's file is then only what messages call it.
    pub record: Option<Arc<Record>>,
}

#[derive(Clone)]
pub struct Place {
    pub file: PathBuf,
    pub slot: String,
    /// The package asked for no checkpoint, so `run` never refuses or fails because of this one.
    pub is_unasked: bool,
}

impl Policy {
    pub fn new(
        root: &Site,
        facts: &RunFacts,
        registry: &Registry,
        resumed: Option<&Found>,
        cancel: &Cancel,
    ) -> Result<Self, Problem> {
        let (settings, arguments) = (&root.package.checkpoint, &facts.inputs.recorded);
        let nothing = RunState::default();
        let view = View::new(root, facts, &nothing);
        let failed =
            |problem: Diagnostic| Problem::new(ProblemKind::Failed, problem.context("the checkpoint's settings"));
        let saves = view.setting(&settings.save).map_err(failed)?;
        let is_imposed = arguments.checkpoint.is_some() || (arguments.commit_every.is_some() && !saves);
        let usage = match view.setting(&settings.usage).map_err(failed)? {
            _ if is_imposed && !settings.native => CheckpointUsage::IfExists,
            _ if settings.native && !saves && !is_imposed => CheckpointUsage::Never,
            usage => usage,
        };
        let asked = saves || is_imposed;
        let in_database =
            |database| Record::new(database, root.step, arguments.run_key.as_deref(), cancel).map(Arc::new);
        let record = arguments.checkpoint_database.as_ref().map(in_database).transpose()?;
        record.iter().flat_map(|record| record.secrets()).for_each(|secret| facts.inputs.secrets.add(secret));
        let own_file = match &arguments.checkpoint {
            _ if record.is_some() => None,
            Some(file) => Some(file.clone()),
            None if asked || usage != CheckpointUsage::Never => {
                let name = view.setting(&settings.file).map_err(failed)?;
                let file = (!name.trim().is_empty()).then(|| view.path(&name)).transpose().map_err(failed)?;
                file.map(|file| with_key(file, arguments.run_key.as_deref()))
            }
            None => None,
        };
        let (identity, unasked_slot) = (identity(root, facts), unasked_slot(root, facts));
        let unnamed = |slot: String, is_unasked| Some(Place { file: registry.unnamed(&slot)?, slot, is_unasked });
        let place = match (resumed, &own_file) {
            _ if let Some(record) = &record => Some(Place::called(record.label())),
            (Some(found), _) => Some(Place { file: found.file.clone(), slot: found.slot.clone(), is_unasked: false }),
            (_, Some(file)) if asked || usage == CheckpointUsage::Always || file.exists() => Some(Place::named(file)),
            _ if asked || usage == CheckpointUsage::Always => {
                Some(unnamed(slot(&identity), false).ok_or_else(|| {
                    failed(
                        Diagnostic::new("there is no state folder")
                            .help("set PITON_STATE_DIR, or name a file with --checkpoint"),
                    )
                })?)
            }
            _ if settings.native => None,
            _ => unnamed(unasked_slot.clone(), true),
        };
        Ok(Self { usage, asked, follows_ssis: !settings.native && !is_imposed, own_file, place, unasked_slot, record })
    }

    pub fn unrecorded(root: &Site, facts: &RunFacts) -> Self {
        let (usage, unasked_slot) = (CheckpointUsage::Never, unasked_slot(root, facts));
        Self { usage, asked: false, follows_ssis: true, own_file: None, place: None, unasked_slot, record: None }
    }
}

fn identity(root: &Site, facts: &RunFacts) -> String {
    format!("{}\0{:?}", root.step.id, facts.inputs.recorded.run_key)
}

fn unasked_slot(root: &Site, facts: &RunFacts) -> String {
    let mut sets: Vec<_> =
        facts.inputs.recorded.sets.iter().map(|set| format!("\0{}={}", set.name, set.value)).collect();
    sets.sort();
    sets.extend(facts.inputs.recorded.configurations.iter().map(|file| format!("\0{}", file.display())));
    slot(&format!("{}\0unasked{}", identity(root, facts), sets.concat()))
}

impl Place {
    pub fn named(file: &Path) -> Self {
        let real_folder = || Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?));
        // The slot must not change when the first attempt creates the folder.
        let is_plain = !file.components().any(|part| part == std::path::Component::ParentDir);
        let spelled: PathBuf =
            if is_plain { file.components().collect() } else { real_folder().unwrap_or_else(|| file.to_owned()) };
        Self::called(spelled)
    }

    fn called(file: PathBuf) -> Self {
        Self { slot: slot(&file.to_string_lossy()), file, is_unasked: false }
    }
}

/// Whether the package itself asks for checkpoints, as far as can be told before a run.
pub fn is_asked(view: &View) -> bool {
    view.setting(&view.site.package.checkpoint.save).unwrap_or(false)
}

/// Runs with different keys have separate checkpoints.
fn with_key(file: PathBuf, run_key: Option<&str>) -> PathBuf {
    let Some(key) = run_key else { return file };
    let is_plain = key.len() <= 60 && key.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter));
    let mut name = file.file_stem().unwrap_or_default().to_owned();
    name.push(format!(".{}", if is_plain { key.to_owned() } else { slot(key) }));
    file.extension().into_iter().for_each(|extension| name.extend([".".as_ref(), extension]));
    file.with_file_name(name)
}
