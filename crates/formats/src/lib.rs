//! Loads .dtsx and YAML packages into the model.

mod columns;
mod convert;
mod dtsx;
mod graph;
mod id;
mod overrides;
mod problems;
mod source;
mod yaml;

use std::path::Path;

use piton_model::{Configured, Diagnostic, HandlerEvent, LoadOptions, Package};

pub use crate::convert::{Converted, Secrets, convert, spells_secret};
pub use crate::dtsx::read_configuration;
pub use crate::graph::sort as in_dependency_order;
use crate::overrides::Overrides;
pub use crate::overrides::{replaces, variable_path};
use crate::problems::Problems;
pub use crate::yaml::schema;

/// The events that can have handlers.
const EVENTS: [HandlerEvent; 5] = [
    HandlerEvent::OnPreExecute,
    HandlerEvent::OnPostExecute,
    HandlerEvent::OnError,
    HandlerEvent::OnWarning,
    HandlerEvent::OnTaskFailed,
];

#[derive(Debug)]
pub enum LoadError {
    NotFound(Diagnostic),
    /// Never empty.
    Invalid(Vec<Diagnostic>),
    BadOverride(Diagnostic),
}

impl From<Problems> for LoadError {
    fn from(problems: Problems) -> Self {
        LoadError::Invalid(problems.0)
    }
}

impl From<Diagnostic> for LoadError {
    fn from(problem: Diagnostic) -> Self {
        LoadError::Invalid(vec![problem])
    }
}

enum Syntax {
    Yaml,
    Dtsx,
    Project,
}

fn syntax(path: &Path) -> Option<Syntax> {
    match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
        "yaml" | "yml" => Some(Syntax::Yaml),
        "dtsx" => Some(Syntax::Dtsx),
        "ispac" | "dtproj" => Some(Syntax::Project),
        _ => None,
    }
}

/// Whether the extension is that of a single package.
pub fn is_package(path: &Path) -> bool {
    matches!(syntax(path), Some(Syntax::Yaml | Syntax::Dtsx))
}

pub fn is_yaml(path: &Path) -> bool {
    matches!(syntax(path), Some(Syntax::Yaml))
}

/// Whether the extension is that of an .ispac or .dtproj.
pub fn is_project(path: &Path) -> bool {
    matches!(syntax(path), Some(Syntax::Project))
}

/// The file names of a project's packages.
pub fn packages_in(project: &Path, options: &LoadOptions) -> Result<Vec<String>, LoadError> {
    Ok(dtsx::Project::open(project, options.password.as_ref())?.packages())
}

/// Loads a package. Each override is a dtexec property path with its value; the caller itself applies those for
/// which [`variable_path`] answers.
pub fn load(path: &Path, options: &LoadOptions, overrides: &[(String, String)]) -> Result<Package, LoadError> {
    load_configured(path, options, overrides, &[])
}

/// The same with the values that its configurations give, which the overrides beat.
pub fn load_configured(
    path: &Path,
    options: &LoadOptions,
    overrides: &[(String, String)],
    configured: &[Configured],
) -> Result<Package, LoadError> {
    let shown = path.display();
    if let Ok(false) = path.try_exists() {
        let problem = Diagnostic::new(format!("there is no package at {shown}"));
        let near = ["yaml", "yml", "dtsx"].map(|extension| path.with_extension(extension));
        return Err(LoadError::NotFound(match near.iter().find(|near| near.is_file()) {
            Some(near) => problem.help(format!("there is one at {}", near.display())),
            None => problem,
        }));
    }
    let overrides = Overrides::parse(configured, overrides).map_err(LoadError::BadOverride)?;
    let password = options.password.as_ref();
    let mut package = match syntax(path) {
        Some(Syntax::Yaml | Syntax::Dtsx) if options.package.is_some() => {
            let problem = Diagnostic::new(format!("--package is for an .ispac or .dtproj, and {shown} is a package"));
            return Err(LoadError::BadOverride(problem));
        }
        Some(Syntax::Yaml) => yaml::load(source::read(path)?, &|name| std::env::var(name).ok())?,
        Some(Syntax::Dtsx) => dtsx::load(&dtsx::Files::beside(path, password)?, &overrides)?,
        Some(Syntax::Project) => {
            dtsx::load(&dtsx::Project::open(path, password)?.package(options.package.as_deref())?, &overrides)?
        }
        None => {
            let problem = Diagnostic::new(format!("{shown} is not a package"));
            return Err(problem.help("name a file that ends in .yaml, .yml, .dtsx, .ispac or .dtproj").into());
        }
    };
    overrides.apply(&mut package)?;
    Ok(package)
}
