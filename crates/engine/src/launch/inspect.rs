//! Finds a package's unfinished runs, to show, resume or discard them.

use std::path::{Path, PathBuf};

use piton_checkpoint::{Arguments, Items, RunState, StepKey, StepRecord};
use piton_model::Diagnostic;
use piton_system::durable;

use super::policy::Place;
use super::registry::{Entry, Registry};
use super::{FinishedRun, Request, Setup, Surroundings, check_owner, lock, read};
use crate::library::Library;
use crate::plan::give_up_loads;
use crate::tasks::{discard_files, end_leftover_programs};
use crate::{Problem, ProblemKind};

pub struct Found {
    /// Where the checkpoint belongs, even while it is parked.
    pub file: PathBuf,
    pub slot: String,
    pub state: RunState,
}

pub struct RunStatus {
    pub checkpoint: PathBuf,
    /// The process that is running it.
    pub holder: Option<String>,
    pub state: Result<RunState, Diagnostic>,
}

impl Found {
    pub fn at(file: &Path) -> Result<Option<Found>, Problem> {
        let Place { file, slot, .. } = Place::named(file);
        Ok(read(&file)?.map(|state| Found { file, slot, state }))
    }
}

impl RunStatus {
    /// None if there is no file.
    pub fn of(checkpoint: PathBuf) -> Option<Self> {
        let state = read(&checkpoint).map_err(|problem| problem.diagnostic).transpose()?;
        Some(Self { holder: piton_checkpoint::holder(&checkpoint), checkpoint, state })
    }
}

/// The file or the iteration that a loop is inside.
pub fn current_iteration(record: &StepRecord) -> Option<String> {
    let looping = record.looping.as_ref().filter(|looping| looping.inside)?;
    Some(match &looping.items {
        Items::Files { files, .. } => files.get(usize::try_from(looping.finished).ok()?)?.path.display().to_string(),
        _ => format!("iteration {}", looping.finished.saturating_add(1)),
    })
}

/// The file that holds the entry's progress, if any still does.
fn present_file(registry: &Registry, slot: &str, entry: &Entry) -> Option<PathBuf> {
    [Some(entry.checkpoint.clone()), registry.parked(slot)].into_iter().flatten().find(|file| file.exists())
}

/// The latest first.
fn entries_for(registry: &Registry, arguments: &Arguments) -> Vec<(String, Entry)> {
    let file = arguments.checkpoint.as_deref().map(|file| Place::named(file).file);
    let mut entries = registry.entries();
    entries.retain(|(slot, entry)| {
        file.as_ref().is_none_or(|file| *file == entry.checkpoint)
            && (arguments.run_key.is_none() || arguments.run_key == entry.run_key)
            && present_file(registry, slot, entry).is_some()
    });
    entries
}

/// A live run is taken only if there is no other, so that the refusal can name its holder.
pub fn latest_interrupted(registry: &Registry, arguments: &Arguments) -> Result<Option<Found>, Problem> {
    let entries = entries_for(registry, arguments);
    let stopped = entries.iter().find(|(_, entry)| piton_checkpoint::holder(&entry.checkpoint).is_none());
    let Some((slot, entry)) = stopped.or(entries.first()) else { return Ok(None) };
    let state = present_file(registry, slot, entry).map(|file| read(&file)).transpose()?.flatten();
    Ok(state.map(|state| Found { file: entry.checkpoint.clone(), slot: slot.clone(), state }))
}

fn statuses(registry: &Registry, arguments: &Arguments) -> Vec<RunStatus> {
    let files =
        entries_for(registry, arguments).into_iter().filter_map(|(slot, entry)| present_file(registry, &slot, &entry));
    files.filter_map(RunStatus::of).collect()
}

/// Of every package.
pub fn unfinished_runs(state_folder: &Path, arguments: &Arguments) -> Vec<RunStatus> {
    Registry::all(state_folder).iter().flat_map(|registry| statuses(registry, arguments)).collect()
}

/// Only a run's arguments may lead to its checkpoint, and they go with it when it succeeds.
pub fn finished_despite(
    problems: Vec<Problem>,
    registry: &Registry,
    request: &Request,
) -> Result<FinishedRun, Vec<Problem>> {
    let is_about_checkpoint = problems.iter().all(|problem| problem.kind == ProblemKind::Failed);
    registry.finished(&request.arguments).filter(|_| is_about_checkpoint).ok_or(problems)
}

/// The package's unfinished runs, and its latest success.
pub fn status(
    request: &Request,
    surroundings: &Surroundings,
) -> Result<(Vec<RunStatus>, Option<FinishedRun>), Vec<Problem>> {
    let registry = Registry::new(surroundings.state_folder.as_deref(), request);
    let library = Library::new(surroundings.loader, &request.load, Some(surroundings.cancel));
    if let Some((_, record)) = Setup::in_database(request, surroundings, &library, &registry)? {
        return Ok((record.unfinished()?, record.finished()?.map(|(run, _)| run)));
    }
    let mut runs = statuses(&registry, &request.arguments);
    if runs.is_empty() {
        match Setup::new(request, surroundings, &library, &registry, None) {
            Ok(setup) => runs.extend(setup.policy.own_file.and_then(RunStatus::of)),
            Err(problems) => drop(finished_despite(problems, &registry, request)?),
        }
    }
    Ok((runs, registry.finished(&request.arguments)))
}

/// Discards the checkpoints that have the request's run key, and gives their files.
pub fn reset(request: &Request, surroundings: &Surroundings) -> Result<Vec<PathBuf>, Vec<Problem>> {
    let registry = Registry::new(surroundings.state_folder.as_deref(), request);
    let library = Library::new(surroundings.loader, &request.load, Some(surroundings.cancel));
    if let Some((setup, record)) = Setup::in_database(request, surroundings, &library, &registry)? {
        return Ok(Vec::from_iter(record.reset(&setup)?));
    }
    let arguments = &request.arguments;
    let mut entries = entries_for(&registry, arguments);
    let other_keys: Vec<_> = entries.iter().filter_map(|(_, entry)| entry.run_key.clone()).collect();
    entries.retain(|(_, entry)| entry.run_key == arguments.run_key || arguments.checkpoint.is_some());
    let mut places: Vec<_> =
        entries.into_iter().map(|(slot, entry)| Place { file: entry.checkpoint, slot, is_unasked: false }).collect();
    // A package that no longer loads can still have its recorded runs discarded.
    let setup = match Setup::new(request, surroundings, &library, &registry, None) {
        Err(problems) if places.is_empty() => return Err(problems),
        setup => setup.ok(),
    };
    let own = setup
        .as_ref()
        .and_then(|setup| setup.policy.own_file.as_deref())
        .filter(|file| file.exists())
        .map(Place::named);
    places.extend(own.filter(|own| places.iter().all(|place| place.file != own.file)));
    if places.is_empty() {
        all_have_keys(&other_keys)?;
    }
    for place in &places {
        discard(place, &registry, setup.as_ref())?;
    }
    registry
        .unfinish(arguments.run_key.as_deref(), setup.as_ref().and_then(|setup| setup.policy.own_file.as_deref()))
        .map_err(|error| Problem::failed(format!("cannot write to the state folder: {error}")))?;
    Ok(places.into_iter().map(|place| place.file).collect())
}

/// Refuses a `reset` that names none of the runs with these keys.
pub fn all_have_keys(keys: &[String]) -> Result<(), Problem> {
    let Some(key) = keys.first() else { return Ok(()) };
    let keyed = Diagnostic::new(format!("the unfinished runs all have keys: {}", keys.join(", ")));
    Err(Problem::bad_argument(keyed.help(format!("name one, as in --run-key '{key}'"))))
}

/// The next run must still know of rows that are left, and of markers to remove. Also gives the notes to discard.
pub fn what_outlasts_reset(mut state: RunState) -> std::io::Result<(RunState, Vec<serde_json::Value>)> {
    let notes = give_up_loads(&mut state, &StepKey::ROOT, false);
    end_leftover_programs(&state)?;
    let RunState { package_id, abandoned, marked_connections, .. } = state;
    Ok((RunState { package_id, abandoned, marked_connections, ..RunState::default() }, notes))
}

fn discard(place: &Place, registry: &Registry, setup: Option<&Setup>) -> Result<(), Problem> {
    let _lock = lock(&place.file)?;
    let parked = registry.parked(&place.slot);
    let file = parked.as_ref().filter(|_| !place.file.exists()).unwrap_or(&place.file);
    let is_in_state_folder = registry.unnamed(&place.slot).as_ref() == Some(file) || parked.as_ref() == Some(file);
    let state = match read(file) {
        Ok(state) => state.unwrap_or_default(),
        Err(_) if is_in_state_folder || piton_checkpoint::is_checkpoint(file) => RunState::default(),
        Err(problem) => return Err(problem),
    };
    if let Some(setup) = setup.filter(|_| !is_in_state_folder && !state.package_id.is_empty()) {
        check_owner(file, &state, &setup.root)?;
    }
    let cannot = |error| {
        Problem::new(ProblemKind::Failed, Diagnostic::new(format!("cannot discard {}: {error}", file.display())))
    };
    let (left, notes) = what_outlasts_reset(state).map_err(cannot)?;
    registry.leave(&place.slot).map_err(cannot)?;
    if let Some(parked) = &parked {
        let written = || {
            parked.parent().map_or(Ok(()), durable::create_folder).and_then(|()| piton_checkpoint::write(parked, &left))
        };
        if left.abandoned.is_empty() { piton_checkpoint::remove(parked) } else { written() }.map_err(cannot)?;
    }
    piton_checkpoint::remove(&place.file).map_err(cannot)?;
    notes.iter().for_each(discard_files);
    Ok(())
}
