//! Prints a package as YAML.
//!
//! The package is first restated as YAML would say it (`restate`, `secrets`). That is printed, and the text is loaded
//! and compared with it (`compare`), so a fault in the printer gives a refusal and never another package.

mod compare;
mod declarations;
mod document;
mod endpoints;
mod items;
mod links;
mod names;
mod restate;
mod secrets;
mod steps;
mod streams;
mod tasks;

use std::sync::Arc;

use piton_model::{Diagnostic, Package, SourceFile};

pub use self::secrets::{Secrets, spells_secret};
use crate::problems::Problems;
use crate::yaml;

pub struct Converted {
    pub yaml: String,
    /// What whoever runs it has to supply or to know.
    pub notes: Vec<String>,
}

pub fn convert(mut package: Package, secrets: Secrets) -> Result<Converted, Vec<Diagnostic>> {
    let mut notes = Vec::new();
    restate::package(&mut package, &mut notes).map_err(|problems| problems.0)?;
    secrets.withhold(&mut package, &mut notes);
    let document = declarations::package(&package).map_err(|problems| problems.0)?;
    secrets::refuse_remaining(&document).map_err(|problem| vec![problem])?;
    let text = document.to_yaml();

    let file = Arc::new(SourceFile { path: package.path.with_extension("yaml"), text });
    let unsayable = |Problems(problems)| -> Vec<_> {
        problems.into_iter().map(|problem| problem.context("its YAML form would not load")).collect()
    };
    let loaded = yaml::load(file.clone(), &|name| Some(secrets::reference(name))).map_err(unsayable)?;
    compare::same(package, loaded).map_err(|problem| vec![problem])?;
    Ok(Converted { yaml: file.text.clone(), notes })
}
