//! Gives the engine its packages and its place on this machine.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use piton_engine::{Loader, Observer, Problem, ProblemKind, Surroundings};
use piton_formats::LoadError;
use piton_model::{Configured, Diagnostic, LoadOptions, Package};
use piton_system::Cancel;

pub struct Files;

impl Loader for Files {
    fn load(
        &self,
        path: &Path,
        options: &LoadOptions,
        overrides: &[(String, String)],
        configured: &[Configured],
    ) -> Result<Package, Vec<Problem>> {
        piton_formats::load_configured(path, options, overrides, configured).map_err(|error| match error {
            LoadError::NotFound(problem) => vec![Problem::new(ProblemKind::NotFound, problem)],
            LoadError::BadOverride(problem) => vec![Problem::bad_argument(problem)],
            LoadError::Invalid(problems) => {
                problems.into_iter().map(|problem| Problem::new(ProblemKind::Invalid, problem)).collect()
            }
        })
    }

    fn read_configuration(&self, file: &Path) -> Result<Vec<(String, String)>, Diagnostic> {
        piton_formats::read_configuration(file)
    }

    fn replaces(&self, later: &str, earlier: &str) -> bool {
        piton_formats::replaces(later, earlier)
    }

    fn variable_path(&self, path: &str) -> Option<(Vec<String>, String)> {
        piton_formats::variable_path(path)
    }
}

pub fn surroundings<'a>(observer: &'a dyn Observer, cancel: &'a Cancel) -> Surroundings<'a> {
    Surroundings { state_folder: state_folder(), here: here(), loader: &Files, observer, cancel }
}

pub fn here() -> PathBuf {
    std::env::current_dir().unwrap_or_default()
}

pub fn state_folder() -> Option<PathBuf> {
    if let Some(folder) = std::env::var_os("PITON_STATE_DIR").filter(|folder| !folder.is_empty()) {
        return std::path::absolute(folder).ok();
    }
    let folders = etcetera::choose_base_strategy().ok()?;
    Some(folders.state_dir().unwrap_or_else(|| folders.data_dir()).join("piton"))
}
