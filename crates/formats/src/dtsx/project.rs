//! A package's file with those of its project: from its folder, a .dtproj or an .ispac.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use piton_model::{Diagnostic, Password, SourceFile, package_key};

use super::archive::Archive;
use super::document::Document;
use super::{manifest, protection};
use crate::problems::{Loaded, all};
use crate::{LoadError, source};

const PARAMETERS: &str = "project.params";
const MANIFEST: &str = "@project.manifest";

/// Decrypted, as far as the password goes.
pub struct Files {
    pub package: Arc<SourceFile>,
    pub parameters: Option<Arc<SourceFile>>,
    pub connections: Vec<Arc<SourceFile>>,
    /// The .ispac or .dtproj, if the package was named through one.
    pub project: Option<PathBuf>,
    /// An .ispac's manifest, or the .dtproj itself.
    pub manifest: Option<Arc<SourceFile>>,
}

enum Store {
    Folder(PathBuf),
    Archive(Box<Archive>),
}

pub struct Project<'a> {
    store: Store,
    /// The files that belong to it.
    names: Vec<String>,
    path: Option<PathBuf>,
    manifest: Option<Arc<SourceFile>>,
    password: Option<&'a Password>,
}

fn has_extension(name: &str, extension: &str) -> bool {
    // `._NAME` is where macOS keeps a file's attributes.
    name.to_lowercase().ends_with(extension) && !name.starts_with("._")
}

fn list(folder: &Path) -> Result<Vec<String>, Diagnostic> {
    let names = |entries: std::fs::ReadDir| entries.map(|entry| Ok(entry?.file_name().display().to_string())).collect();
    let mut names: Vec<_> = folder.read_dir().and_then(names).map_err(|error| {
        Diagnostic::new(format!("cannot look for the project's files in {}: {error}", folder.display()))
    })?;
    names.sort();
    Ok(names)
}

impl Files {
    /// With `Project.params` and every `.conmgr` in the package's folder.
    pub fn beside(package: &Path, password: Option<&Password>) -> Loaded<Self> {
        let package = protection::decrypt(source::read(package)?, password)?;
        let folder = package.path.parent().unwrap_or(&package.path).to_owned();
        Project { names: list(&folder)?, store: Store::Folder(folder), path: None, manifest: None, password }
            .with(package)
    }
}

impl<'a> Project<'a> {
    pub fn open(path: &Path, password: Option<&'a Password>) -> Loaded<Self> {
        let unreadable = |error| Diagnostic::new(format!("cannot read {}: {error}", path.display()));
        let path = std::path::absolute(path).map_err(unreadable)?;
        match has_extension(&path.to_string_lossy(), ".ispac") {
            true => Self::built(path, password),
            false => Self::designed(path, password),
        }
    }

    fn built(path: PathBuf, password: Option<&'a Password>) -> Loaded<Self> {
        let archive = Archive::open(&path)?;
        let mut names: Vec<_> = archive.names().cloned().collect();
        names.sort_by_key(|name| name.to_lowercase());
        if let Some([name, _]) = names.windows(2).find(|pair| pair[0].to_lowercase() == pair[1].to_lowercase()) {
            return Err(Diagnostic::new(format!("{} has two entries called `{name}`", path.display())).into());
        }
        let store = Store::Archive(Box::new(archive));
        let mut project = Project { store, names, path: Some(path), manifest: None, password };
        project.manifest = project.find(MANIFEST).map(|name| project.read(&name)).transpose()?;
        Ok(project)
    }

    /// Only the listed files count, whatever else lies in the folder.
    fn designed(path: PathBuf, password: Option<&'a Password>) -> Loaded<Self> {
        let file = protection::decrypt(source::read(&path)?, password)?;
        let listed = manifest::listed_files(Document::parse(&file)?.root())?;
        let folder = path.parent().unwrap_or(&path).to_owned();
        let present = list(&folder)?;
        let on_disk = |name: &str| {
            let same = || present.iter().find(|known| known.to_lowercase() == name.to_lowercase());
            present.iter().find(|known| *known == name).or_else(same).cloned()
        };
        // A package that is listed and missing is reported when it is asked for.
        let names = listed.iter().map(String::as_str).chain([PARAMETERS]);
        let names = names.filter_map(|name| on_disk(name).or(has_extension(name, ".dtsx").then(|| name.to_owned())));
        let names = names.collect();
        Ok(Project { store: Store::Folder(folder), names, path: Some(path), manifest: Some(file), password })
    }

    pub fn packages(&self) -> Vec<String> {
        self.names.iter().filter(|name| has_extension(name, ".dtsx")).cloned().collect()
    }

    pub fn package(mut self, wanted: Option<&str>) -> Result<Files, LoadError> {
        let (packages, shown) = (self.packages(), self.path.clone().unwrap_or_default().display().to_string());
        let Some(wanted) = wanted else {
            let help = format!("add --package NAME; it has {}", packages.join(", "));
            return Err(LoadError::BadOverride(Diagnostic::new(format!("{shown} is a project")).help(help)));
        };
        let Some(name) = packages.iter().find(|name| package_key(name) == package_key(wanted)) else {
            let problem = Diagnostic::new(format!("{shown} has no package `{wanted}`"));
            return Err(LoadError::NotFound(problem.suggest(wanted, packages.iter().map(String::as_str))));
        };
        if matches!(&self.store, Store::Folder(folder) if !folder.join(name).exists()) {
            return Err(LoadError::NotFound(Diagnostic::new(format!(
                "{shown} lists `{name}`, which is not beside it"
            ))));
        }
        let package = self.read(name)?;
        Ok(self.with(package)?)
    }

    fn with(mut self, package: Arc<SourceFile>) -> Loaded<Files> {
        let parameters = self.find(PARAMETERS).map(|name| self.read(&name)).transpose()?;
        let names = std::mem::take(&mut self.names);
        let connections = all(names.iter().filter(|name| has_extension(name, ".conmgr")).map(|name| self.read(name)))?;
        Ok(Files { package, parameters, connections, project: self.path, manifest: self.manifest })
    }

    fn find(&self, lower_case: &str) -> Option<String> {
        self.names.iter().find(|name| name.to_lowercase() == lower_case).cloned()
    }

    fn read(&mut self, name: &str) -> Loaded<Arc<SourceFile>> {
        let file = match &mut self.store {
            Store::Folder(folder) => source::read(&folder.join(name))?,
            Store::Archive(archive) => archive.read(name)?,
        };
        protection::decrypt(file, self.password)
    }
}
