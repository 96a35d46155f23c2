//! What can be told of a package without running it or connecting.

mod connection_names;
pub mod expressions;
mod guarantee;
mod scope;
mod workbook;

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use piton_checkpoint::{Arguments, RunState};
use piton_flow::Guarantee;
use piton_model::{ConnectionKind, Diagnostic, LoadOptions, Location, PackageTask, Task, Unsupported};

use crate::context::{Declared, Inputs, RunFacts, Site, View, explain};
use crate::library::Library;
use crate::{Loader, Problem};
pub use connection_names::check_connection_names;
use scope::TypeScope;

#[derive(Default)]
pub struct Audit {
    /// Each once, by its usual name.
    pub unsupported: Vec<String>,
    /// What keeps the package from running, with the unsupported features among it.
    pub blockers: Vec<Diagnostic>,
    /// What a run must be given.
    pub notes: Vec<String>,
    /// The connections that a run refuses as they are saved, each with a note.
    pub unusable_connections: Vec<String>,
    /// What does not stop a run, though it may not be what was meant.
    pub warnings: Vec<String>,
    pub steps: Vec<StepGuarantee>,
}

pub struct StepGuarantee {
    pub path: String,
    pub guarantee: Guarantee,
    pub why: String,
}

struct Checker<'a> {
    facts: &'a RunFacts,
    library: &'a Library<'a>,
    /// For an audit, which leaves to the run what its arguments and environment may yet supply.
    asked: Option<bool>,
    /// The packages on the way to the current step.
    callers: Vec<PathBuf>,
    checked_connections: HashSet<(PathBuf, String)>,
    audit: Audit,
}

pub fn audit(
    path: &Path,
    options: &LoadOptions,
    arguments: &Arguments,
    loader: &dyn Loader,
    here: &Path,
) -> Result<Audit, Vec<Problem>> {
    let (library, overrides) =
        (Library::new(loader, options, None), crate::launch::properties(&arguments.sets, loader));
    let inputs = |root: &_| Inputs::new(root, arguments, Vec::new(), loader, here).map_err(Problem::bad_argument);
    let (root, inputs) = library.main(path, &overrides, &options.configurations, inputs)?;
    let facts = RunFacts::idle(inputs);
    check_connection_names(&root, &facts, &library, &arguments.connections)?;
    let is_imposed = arguments.checkpoint.is_some() || arguments.commit_every.is_some();
    let asked = is_imposed || crate::launch::is_asked(&View::new(&root, &facts, &RunState::default()));
    Ok(Checker::run(&root, &facts, &library, Some(asked)))
}

/// What would stop the package whatever its data, so that a run can refuse before its first task.
pub fn before_run(package: &Arc<Site>, facts: &RunFacts, library: &Library) -> Audit {
    Checker::run(package, facts, library, None)
}

pub fn is_fixed(location: &Location, view: &View) -> bool {
    match location {
        Location::Path(path) => path.fixed().is_some(),
        Location::Connection(name) => view.connection(name).is_ok_and(|connection| view.is_fixed(connection)),
    }
}

/// None if only the run can tell.
fn fixed_path(task: &PackageTask, view: &View) -> Option<PathBuf> {
    view.called_package(task).ok().filter(|_| is_fixed(&task.package, view))
}

impl Checker<'_> {
    fn run(package: &Arc<Site>, facts: &RunFacts, library: &Library, asked: Option<bool>) -> Audit {
        let audit = Audit::default();
        let callers = vec![package.package.path.clone()];
        let mut checker = Checker { facts, library, asked, callers, checked_connections: HashSet::new(), audit };
        checker.step(package);
        let mut seen = HashSet::new();
        checker.audit.blockers.retain(|blocker| {
            seen.insert((blocker.message.clone(), blocker.span.as_ref().map(|span| span.range.start)))
        });
        checker.audit
    }

    fn step(&mut self, site: &Arc<Site>) {
        let step = site.step;
        if step.options.disabled.fixed() == Some(&true) {
            return;
        }
        step.unsupported.iter().for_each(|feature| self.unsupported(feature, &format!("`{}`", site.label())));
        let nothing = RunState::default();
        let view = View::new(site, self.facts, &nothing);
        let scope = TypeScope::new(site, self.facts, self.asked.is_none());
        let uses = expressions::of_step(site);
        let mut problems = scope.check(&uses);
        // A run warns of a child package when it calls it.
        if self.asked.is_some() || self.callers.len() == 1 {
            let futile = scope
                .computed_targets(&uses)
                .into_iter()
                .map(|name| format!("`{}` writes {name} to no effect, since its expression computes it", site.label()));
            let of_package = site.package.warnings.iter().filter(|_| site.is_package()).cloned();
            self.audit.warnings.extend(of_package.chain(futile));
        }
        if let Some(Task::Flow(flow)) = step.task().filter(|_| step.unsupported.is_empty()) {
            problems.extend(scope.check_flow(flow));
        }
        problems.extend(step.task().and_then(|task| workbook::check(task, &view).err()));
        for name in &uses.connections {
            problems.extend(self.connection(name, &view, &scope));
        }
        problems.extend(self.second_database(site));
        if step.options.retry.is_some_and(|retry| retry.times > 0) {
            let is_in_transaction = site.transaction_owner().is_some_and(|owner| owner.key != site.key);
            let obstacle = crate::control::retry::obstacle(&view, site, is_in_transaction);
            problems
                .extend(obstacle.map(|reason| Diagnostic::new(format!("it cannot have `retry`, because {reason}"))));
        }
        self.audit
            .blockers
            .extend(problems.into_iter().map(|problem| problem.at(&step.span).context(format!("`{}`", site.label()))));
        if self.asked.is_some() && site.is_package() {
            let is_locked = |declared: &Declared| matches!(declared, Declared::Parameter(parameter, _) if parameter.locked.is_some());
            let missing =
                Declared::by(site).filter(is_locked).filter_map(|declared| self.facts.inputs.initial(declared).err());
            self.audit.notes.extend(missing.map(explain));
        }
        if let Some((guarantee, why)) = self.asked.and_then(|asked| guarantee::of(&view, asked)) {
            self.audit.steps.push(StepGuarantee { path: site.label().to_owned(), guarantee, why });
        }
        let handlers = site.own_handlers().filter(|_| step.options.disable_handlers.fixed() != Some(&true));
        site.members().into_iter().chain(handlers).for_each(|inner| self.step(&inner));
        if let Some(Task::Package(task)) = step.task() {
            self.child_package(task, site, &view);
        }
    }

    fn unsupported(&mut self, unsupported: &Unsupported, owner: &str) {
        let feature = &unsupported.feature;
        self.audit.blockers.push(Diagnostic::new(format!("{owner}: {feature} is not supported")).at(&unsupported.span));
        if !self.audit.unsupported.contains(feature) {
            self.audit.unsupported.push(feature.clone());
        }
    }

    fn connection(&mut self, name: &str, view: &View, scope: &TypeScope) -> Vec<Diagnostic> {
        if !self.checked_connections.insert((view.site.package.path.clone(), name.to_owned())) {
            return Vec::new();
        }
        let connection = match view.connection(name) {
            Ok(connection) => connection,
            Err(problem) => return vec![problem],
        };
        let mut problems = Vec::new();
        let is_replaced = self.facts.inputs.connection(name).is_some();
        if !is_replaced {
            connection
                .unsupported
                .iter()
                .for_each(|feature| self.unsupported(feature, &format!("connection `{name}`")));
            problems = scope.check(&expressions::of_connection(connection));
        }
        let unusable = match connection.kind {
            _ if !view.is_fixed(connection) || !(is_replaced || connection.unsupported.is_empty()) => None,
            ConnectionKind::Database => view
                .address(name)
                .map(|address| {
                    let note = |what| {
                        format!("connection `{name}` has {what}; a run needs a SQL login or a token, from --connection")
                    };
                    self.audit.notes.extend(address.unusable_login().map(note));
                })
                .err(),
            ConnectionKind::Ftp => view.ftp_server(name).err(),
            ConnectionKind::Smtp => view.mail_server(name).err(),
            ConnectionKind::Excel => view.workbook(name).err(),
            ConnectionKind::File | ConnectionKind::Other => None,
        };
        match unusable {
            Some(problem) if self.asked.is_some() => {
                self.audit.notes.push(format!("{problem}; a run can replace it with --connection"));
                self.audit.unusable_connections.push(name.to_owned());
            }
            _ => problems.extend(unusable),
        }
        problems
    }

    /// One that is missing may be put there by an earlier step, and one that is computed is checked when it is called.
    fn child_package(&mut self, task: &PackageTask, site: &Arc<Site>, view: &View) {
        let Some(path) = fixed_path(task, view) else { return };
        if !path.exists() && !path.parent().is_some_and(Path::is_file) {
            self.audit.notes.push(format!("`{}` calls {}, which is not there", site.path, path.display()));
            return;
        }
        let real = path.canonicalize().unwrap_or_else(|_| path.clone());
        if self.callers.contains(&real) {
            return;
        }
        match self.library.child(&path, site, self.facts, &RunState::default()) {
            Ok(child) => {
                self.callers.push(real);
                self.step(&child);
                self.callers.pop();
            }
            Err(problem) => self.audit.blockers.push(problem.context(format!("`{}`", site.path))),
        }
    }

    /// What is only known at run time is refused there.
    fn second_database(&mut self, site: &Arc<Site>) -> Option<Diagnostic> {
        let mut written = BTreeSet::new();
        if site.owns_transaction() {
            guarantee::databases_written(site, self.facts, &mut written);
        }
        if written.len() < 2 {
            return None;
        }
        let feature = "A transaction across databases".to_owned();
        if !self.audit.unsupported.contains(&feature) {
            self.audit.unsupported.push(feature);
        }
        let names: Vec<_> = written.into_iter().collect();
        Some(Diagnostic::new(format!(
            "a transaction that writes to two databases is not supported: {}",
            names.join(" and ")
        )))
    }
}
