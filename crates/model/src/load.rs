//! What it takes to load a package, besides its path.

use std::fmt;
use std::path::PathBuf;

#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    /// The package's name within an .ispac or .dtproj, with or without `.dtsx`.
    pub package: Option<String>,
    pub password: Option<Password>,
    /// XML configuration files, applied after the package's own configurations. Absolute.
    pub configurations: Vec<PathBuf>,
}

/// Decrypts a package or project. It cannot be printed or serialised.
#[derive(Clone)]
pub struct Password(String);

impl LoadOptions {
    /// The same for every spelling of the package's name.
    pub fn package_key(&self) -> Option<String> {
        self.package.as_deref().map(package_key)
    }
}

/// Names in a project are case-blind, and may leave out the extension.
pub fn package_key(name: &str) -> String {
    let name = name.trim().to_lowercase();
    name.strip_suffix(".dtsx").unwrap_or(&name).to_owned()
}

impl Password {
    pub fn new(password: impl Into<String>) -> Self {
        Self(password.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("***")
    }
}
