//! From a command to an attempt: finds and locks the checkpoint, plans, runs, and records how it ended.

mod arguments;
mod begin;
mod calls;
mod conclude;
mod database;
mod inspect;
mod policy;
mod registry;
mod store;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use piton_checkpoint::{Arguments, Ending, Lock, LockError, RunInfo, RunState};
use piton_model::{Diagnostic, LoadOptions};
use piton_system::{Cancel, durable};

use crate::context::{Inputs, RunFacts, Site};
use crate::library::Library;
use crate::{Decision, Directives, Loader, Observer, Problem, ProblemKind, Remedy};
pub use arguments::{properties, without_secrets};
pub use calls::{Absence, Call, calls};
pub use database::unfinished_in_database;
pub use inspect::{RunStatus, current_iteration, reset, status, unfinished_runs};
use policy::Policy;
pub use policy::is_asked;
use registry::Registry;
pub use registry::{FinishedRun, folder_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Resumes if the package's checkpoint settings say so.
    Run,
    Resume,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub package: PathBuf,
    pub load: LoadOptions,
    pub mode: Mode,
    pub fresh: bool,
    pub dry_run: bool,
    pub arguments: Arguments,
    pub directives: Directives,
    pub max_age: Option<Duration>,
    /// Not even the record that every package otherwise gets.
    pub unrecorded: bool,
    pub logging: crate::ExtraLogging,
}

pub struct Surroundings<'a> {
    /// None where the user has no home.
    pub state_folder: Option<PathBuf>,
    /// Where relative paths on the command line start.
    pub here: PathBuf,
    pub loader: &'a dyn Loader,
    pub observer: &'a dyn Observer,
    pub cancel: &'a Cancel,
}

pub enum Conclusion {
    Succeeded,
    /// Nothing was left to do.
    AlreadyFinished(FinishedRun),
    /// What a dry run found. `run` is None where it would start a new one.
    Planned {
        run: Option<Box<RunInfo>>,
        decisions: Vec<Decision>,
        problems: Vec<Problem>,
    },
    Stopped(Box<Stopped>),
}

pub struct Stopped {
    pub ending: Ending,
    /// What ended the attempt, other than its steps' errors.
    pub problems: Vec<Problem>,
    /// The path and error of each step whose failure stands.
    pub failures: Vec<(String, String)>,
    /// The path of each loop that was left inside an iteration, with that iteration.
    pub iterations: Vec<(String, String)>,
    /// Where the progress is kept, if it is.
    pub checkpoint: Option<PathBuf>,
    /// Whether `run` would continue it, as `resume` does.
    pub run_resumes: bool,
    /// Those of the whole run, without their secrets.
    pub arguments: Arguments,
    pub remedies: Vec<Remedy>,
}

/// A loaded package with its arguments, and the place of its checkpoint.
struct Setup<'a> {
    request: &'a Request,
    surroundings: &'a Surroundings<'a>,
    library: &'a Library<'a>,
    registry: &'a Registry,
    root: Arc<Site>,
    facts: RunFacts,
    policy: Policy,
}

pub fn execute(request: &Request, surroundings: &Surroundings) -> Result<Conclusion, Vec<Problem>> {
    let library = Library::new(surroundings.loader, &request.load, Some(surroundings.cancel));
    let registry = Registry::new(surroundings.state_folder.as_deref(), request);
    let interrupted = match request.mode {
        Mode::Resume if let Some((_, record)) = Setup::in_database(request, surroundings, &library, &registry)? => {
            record.latest_interrupted()?
        }
        Mode::Resume => inspect::latest_interrupted(&registry, &request.arguments)?,
        Mode::Run => None,
    };
    let mut setup = match Setup::new(request, surroundings, &library, &registry, interrupted.as_ref()) {
        Err(problems) if request.mode == Mode::Resume && interrupted.is_none() && !request.fresh => {
            return inspect::finished_despite(problems, &registry, request).map(Conclusion::AlreadyFinished);
        }
        setup => setup?,
    };
    if request.mode == Mode::Resume && interrupted.is_none() {
        // A checkpoint that was copied here, or that SSIS wrote, is in no registry.
        match setup.policy.own_file.clone().map(|file| inspect::Found::at(&file)).transpose()?.flatten() {
            Some(found) => setup = Setup::new(request, surroundings, &library, &registry, Some(&found))?,
            None if request.fresh => {}
            None => return setup.nothing_to_resume(),
        }
    }
    let (arguments, record) = (Some(Box::new(setup.inputs().recorded.clone())), setup.policy.record.clone());
    setup.begin().map_err(|problems| {
        // Whatever else went wrong followed from losing the checkpoint.
        let problems = record.and_then(|record| record.loss()).map_or(problems, Vec::from);
        problems.into_iter().map(|problem| Problem { arguments: arguments.clone(), ..problem }).collect()
    })
}

/// Loads and checks the package as a run would, and stops there.
pub fn validate(request: &Request, surroundings: &Surroundings) -> Result<&'static piton_model::Package, Vec<Problem>> {
    let library = Library::new(surroundings.loader, &request.load, Some(surroundings.cancel));
    let registry = Registry::new(surroundings.state_folder.as_deref(), request);
    let setup = Setup::new(request, surroundings, &library, &registry, None)?;
    setup.check_package().map(|()| setup.root.package)
}

impl<'a> Setup<'a> {
    fn new(
        request: &'a Request,
        surroundings: &'a Surroundings<'a>,
        library: &'a Library<'a>,
        registry: &'a Registry,
        resumed: Option<&inspect::Found>,
    ) -> Result<Self, Vec<Problem>> {
        let recorded = resumed.and_then(|found| found.state.run.as_ref()).map(|run| &run.arguments);
        let (root, inputs) = arguments::load(request, recorded, surroundings, library)?;
        let facts = RunFacts::idle(inputs);
        crate::check::check_connection_names(&root, &facts, library, &request.arguments.connections)?;
        let policy = if request.unrecorded {
            Policy::unrecorded(&root, &facts)
        } else {
            Policy::new(&root, &facts, registry, resumed, surroundings.cancel)?
        };
        Ok(Self { request, surroundings, library, registry, root, facts, policy })
    }

    /// None unless `--checkpoint` names a database, where runs are found by the package's ID and not by its path.
    fn in_database(
        request: &'a Request,
        surroundings: &'a Surroundings<'a>,
        library: &'a Library<'a>,
        registry: &'a Registry,
    ) -> Result<Option<(Self, Arc<database::Record>)>, Vec<Problem>> {
        if request.arguments.checkpoint_database.is_none() {
            return Ok(None);
        }
        let setup = Self::new(request, surroundings, library, registry, None)?;
        Ok(setup.policy.record.clone().map(|record| (setup, record)))
    }

    fn inputs(&self) -> &Inputs {
        &self.facts.inputs
    }

    fn run_key(&self) -> Option<&str> {
        self.inputs().recorded.run_key.as_deref()
    }

    fn warn(&self, warning: &str) {
        self.surroundings.observer.observe(crate::Event::Warning(&self.inputs().secrets.hide(warning)));
    }

    fn nothing_to_resume(&self) -> Result<Conclusion, Vec<Problem>> {
        if let Some(finished) = self.finished()? {
            return Ok(Conclusion::AlreadyFinished(finished));
        }
        let key = self.run_key().map(|key| format!(" with the key `{key}`")).unwrap_or_default();
        let file = self
            .inputs()
            .recorded
            .checkpoint
            .as_ref()
            .map(|file| format!(" in {}", file.display()))
            .unwrap_or_default();
        let none = Diagnostic::new(format!("`{}` has no interrupted run{key}{file}", self.root.step.name))
            .help("if its checkpoint was moved, name the file with --checkpoint");
        Err(Problem::new(ProblemKind::NotFound, none).with([Remedy::Run]).into())
    }
}

fn lock(file: &Path) -> Result<Lock, Problem> {
    let folder = file.parent().map_or(Ok(()), durable::create_folder);
    folder.map_err(LockError::Io).and_then(|()| Lock::acquire(file)).map_err(|error| match error {
        LockError::Held { holder } => {
            Problem::refusal(format!("the checkpoint {} is held by {holder}", file.display()), [Remedy::Status])
        }
        LockError::Io(error) => Problem::failed(format!("cannot write the checkpoint {}: {error}", file.display())),
    })
}

fn end_programs_of(state: &RunState) -> Result<(), Problem> {
    crate::tasks::end_leftover_programs(state)
        .map_err(|error| Problem::failed(format!("a program of the interrupted run is still running: {error}")))
}

/// None if there is no file.
fn read(file: &Path) -> Result<Option<RunState>, Problem> {
    piton_checkpoint::read(file).map_err(|error| {
        let unreadable = Diagnostic::new(format!("cannot read the checkpoint {}: {error}", file.display()));
        Problem::new(
            ProblemKind::Failed,
            unreadable.help("it was left as it is; repair it, or delete it to start from the beginning"),
        )
    })
}

fn check_owner(file: &Path, state: &RunState, root: &Site) -> Result<(), Problem> {
    if state.package_id == root.step.id {
        return Ok(());
    }
    let (theirs, ours) = (&state.package_id, &root.step.id);
    let name = state.run.as_ref().map(|run| format!(" `{}`", run.package_name)).unwrap_or_default();
    let foreign = Diagnostic::new(format!(
        "the checkpoint {} belongs to another package{name}, with the ID {theirs}; this one's ID is {ours}",
        file.display()
    ));
    Err(Problem::new(
        ProblemKind::Failed,
        foreign.help("it was left as it is; give each package a checkpoint file of its own"),
    ))
}
