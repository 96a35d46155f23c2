//! The files of the project that a package belongs to.

use std::path::Path;
use std::sync::Arc;

use piton_model::{Diagnostic, SourceFile};

use crate::source;

#[derive(Default)]
pub struct Project {
    pub parameters: Option<Arc<SourceFile>>,
    pub connections: Vec<Arc<SourceFile>>,
}

impl Project {
    /// `Project.params` and every `.conmgr` in the package's folder.
    pub fn beside(package: &Path) -> Result<Self, Diagnostic> {
        let folder = package.parent().unwrap_or(package);
        let listed = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<_> = listed.map_err(|error| {
            Diagnostic::new(format!("cannot look for the project's files in {}: {error}", folder.display()))
        })?;
        paths.sort();
        let mut project = Self::default();
        for path in paths {
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            if name == "project.params" {
                project.parameters = Some(source::read(&path)?);
            } else if name.ends_with(".conmgr") && !name.starts_with("._") {
                // `._NAME` is where macOS keeps a file's attributes.
                project.connections.push(source::read(&path)?);
            }
        }
        Ok(project)
    }
}
