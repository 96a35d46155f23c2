//! The packages that a process has loaded.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use piton_model::{Diagnostic, LoadOptions, Package};

use crate::Problem;

/// Reads a package, with values for some of its properties by dtexec path.
pub trait Loader: Sync {
    fn load(&self, path: &Path, options: &LoadOptions, overrides: &[(String, String)])
    -> Result<Package, Vec<Problem>>;

    /// Splits a dtexec path to a variable or parameter into the names of the steps above it, and its own.
    fn variable_path(&self, path: &str) -> Option<(Vec<String>, String)>;
}

/// Packages are never freed, so that the steps of one loaded in mid-run can be borrowed like any other.
pub struct Library<'a> {
    pub loader: &'a dyn Loader,
    options: &'a LoadOptions,
    children: Mutex<HashMap<PathBuf, &'static Package>>,
}

impl<'a> Library<'a> {
    pub fn new(loader: &'a dyn Loader, options: &'a LoadOptions) -> Self {
        Self { loader, options, children: Mutex::default() }
    }

    pub fn main(&self, path: &Path, overrides: &[(String, String)]) -> Result<&'static Package, Vec<Problem>> {
        Ok(Box::leak(Box::new(self.loader.load(path, self.options, overrides)?)))
    }

    pub fn child(&self, path: &Path) -> Result<&'static Package, Diagnostic> {
        let mut children = self.children.lock();
        if let Some(package) = children.get(path) {
            return Ok(package);
        }
        let options = LoadOptions { password: self.options.password.clone(), ..LoadOptions::default() };
        let package = self.loader.load(path, &options, &[]).map_err(|problems| {
            let first = problems.into_iter().next();
            first.map_or_else(|| Diagnostic::new("the child package cannot be loaded"), |problem| problem.diagnostic)
        })?;
        let package = &*Box::leak(Box::new(package));
        children.insert(path.to_owned(), package);
        Ok(package)
    }
}
