//! The packages that a process has loaded.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use piton_checkpoint::RunState;
use piton_model::{Configured, Diagnostic, LoadOptions, Package, Task};
use piton_system::Cancel;

use crate::configure::{Reader, Values, configured};
use crate::context::{Inputs, RunFacts, Site, VariableStore};
use crate::{Problem, ProblemKind};

pub trait Loader: Sync {
    /// Reads a package, with values for some of its properties by dtexec path. `overrides` beat `configured`.
    fn load(
        &self,
        path: &Path,
        options: &LoadOptions,
        overrides: &[(String, String)],
        configured: &[Configured],
    ) -> Result<Package, Vec<Problem>>;

    /// The paths and values in an XML configuration file.
    fn read_configuration(&self, file: &Path) -> Result<Vec<(String, String)>, Diagnostic>;

    /// Splits a dtexec path to a variable or parameter into the names of the steps above it, and its own.
    fn variable_path(&self, path: &str) -> Option<(Vec<String>, String)>;

    /// Whether setting the path `later` undoes setting `earlier`.
    fn replaces(&self, later: &str, earlier: &str) -> bool;
}

/// Packages are never freed, so that the steps of one loaded in mid-run can be borrowed like any other.
pub struct Library<'a> {
    pub loader: &'a dyn Loader,
    options: &'a LoadOptions,
    /// None where nothing may be connected to.
    pub cancel: Option<&'a Cancel>,
    children: Mutex<HashMap<(PathBuf, Values), &'static Package>>,
}

impl<'a> Library<'a> {
    pub fn new(loader: &'a dyn Loader, options: &'a LoadOptions, cancel: Option<&'a Cancel>) -> Self {
        Self { loader, options, cancel, children: Mutex::default() }
    }

    /// `files` are the command line's configuration files, and `inputs` matches its other arguments with a package.
    pub fn main(
        &self,
        path: &Path,
        overrides: &[(String, String)],
        files: &[PathBuf],
        inputs: impl Fn(&Arc<Site>) -> Result<Inputs, Problem>,
    ) -> Result<(Arc<Site>, Inputs), Vec<Problem>> {
        let load = |values: Values| {
            let root = Site::root(self.load(path, self.options, overrides, values)?);
            Ok::<_, Vec<Problem>>((inputs(&root)?, root))
        };
        let mut given = Vec::new();
        for file in files {
            let kind = if file.exists() { ProblemKind::Invalid } else { ProblemKind::NotFound };
            let entries = self.loader.read_configuration(file).map_err(|problem| Problem::new(kind, problem))?;
            given.extend(configured(&format!("--config {}", file.display()), entries, false));
        }
        let (saved_inputs, saved) = load(Values { configured: given.clone(), warnings: Vec::new() })?;
        if saved.package.configurations.is_empty() && given.is_empty() {
            return Ok((saved, saved_inputs));
        }
        let from_files = given.len();
        let mut values = Reader { library: self, store: &RunState::default(), given }.read(|configured| {
            let (inputs, root) = load(Values { configured, warnings: Vec::new() })?;
            Ok((root, RunFacts::idle(inputs)))
        })?;
        let (own, given) = values.configured.split_at(values.configured.len() - from_files);
        for (index, value) in values.configured.iter().enumerate() {
            let beats = |path: &str, other: &str| self.loader.replaces(path, &value.path) && other != value.value;
            let by_file = || given.iter().find(|file| index < own.len() && beats(&file.path, &file.value));
            let winner = overrides.iter().any(|(path, given)| beats(path, given)).then(|| "--set".to_owned());
            let winner = winner.or_else(|| saved_inputs.option_beating(&saved, value, self.loader).map(str::to_owned));
            let winner = winner.or_else(|| Some(by_file()?.origin.clone()));
            values.warnings.extend(
                winner.map(|winner| {
                    format!("{winner} is used in place of what {} gives for {}", value.origin, value.path)
                }),
            );
        }
        load(values).map(|(inputs, root)| (root, inputs))
    }

    /// The package that the step `caller` runs. One inside a project has the project's path followed by its name.
    pub fn child(
        &self,
        path: &Path,
        caller: &Arc<Site>,
        facts: &RunFacts,
        store: &dyn VariableStore,
    ) -> Result<Arc<Site>, Diagnostic> {
        let project = path.parent().filter(|parent| parent.is_file());
        let own_password =
            if let Some(Task::Package(task)) = caller.step.task() { task.password.clone() } else { None };
        let options = LoadOptions {
            package: project.and(path.file_name()).map(|name| name.display().to_string()),
            password: own_password.or_else(|| self.options.password.clone()),
            ..LoadOptions::default()
        };
        let load = |values: Values| {
            let (mut children, key) = (self.children.lock(), (path.to_owned(), values));
            let package = match children.get(&key) {
                Some(package) => package,
                None => self.load(project.unwrap_or(path), &options, &[], key.1.clone())?,
            };
            children.insert(key, package);
            Ok(caller.child_package(package))
        };
        let reader = Reader { library: self, store, given: Vec::new() };
        let values = reader.read(|configured| Ok((load(Values { configured, warnings: Vec::new() })?, facts)));
        values.and_then(load).map_err(|problems| {
            let first = problems.into_iter().next();
            first.map_or_else(|| Diagnostic::new("the child package cannot be loaded"), |problem| problem.diagnostic)
        })
    }

    fn load(
        &self,
        path: &Path,
        options: &LoadOptions,
        overrides: &[(String, String)],
        values: Values,
    ) -> Result<&'static Package, Vec<Problem>> {
        let mut package = self.loader.load(path, options, overrides, &values.configured)?;
        package.warnings.splice(0..0, values.warnings);
        Ok(Box::leak(Box::new(package)))
    }
}
