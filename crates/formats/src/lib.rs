//! Loads .dtsx and YAML packages into the model.

mod dtsx;
mod graph;
mod id;
mod overrides;
mod problems;
mod source;
mod yaml;

use std::path::Path;

use piton_model::{Diagnostic, HandlerEvent, LoadOptions, Package};

use crate::overrides::Overrides;
pub use crate::overrides::variable_path;
use crate::problems::Problems;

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

/// Loads a package. Each override is a dtexec property path with its value; the caller itself applies those for
/// which [`variable_path`] answers.
pub fn load(path: &Path, _options: &LoadOptions, overrides: &[(String, String)]) -> Result<Package, LoadError> {
    let shown = path.display();
    if let Ok(false) = path.try_exists() {
        return Err(LoadError::NotFound(Diagnostic::new(format!("there is no package at {shown}"))));
    }
    let overrides = Overrides::parse(overrides).map_err(LoadError::BadOverride)?;
    let mut package = match syntax(path) {
        Some(Syntax::Yaml) => yaml::load(source::read(path)?)?,
        Some(Syntax::Dtsx) => dtsx::load(source::read(path)?, &overrides)?,
        Some(Syntax::Project) => {
            let problem = Diagnostic::new(format!("{shown}: .ispac and .dtproj projects are not supported yet"));
            return Err(problem.help("name one of the project's .dtsx files; an .ispac is a zip file of them").into());
        }
        None => {
            let problem = Diagnostic::new(format!("{shown} is not a package"));
            return Err(problem.help("name a file that ends in .yaml, .yml or .dtsx").into());
        }
    };
    overrides.apply(&mut package).map_err(LoadError::BadOverride)?;
    Ok(package)
}
