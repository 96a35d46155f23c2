//! The connection to a workbook: its path, or a Jet or ACE connection string.

use piton_model::{Diagnostic, SettingType};

use crate::connection_string::{pairs, refuse_key};

#[derive(Debug, PartialEq, Eq)]
pub struct Workbook {
    /// As it is written.
    pub path: String,
    /// None leaves it to the package.
    pub has_headings: Option<bool>,
}

/// Each only steers how Jet guesses types or locks the file.
const HARMLESS: &str =
    "imex maxscanrows typeguessrows importmixedtypes readonly mode userid extendedproperties datasource hdr";

impl Workbook {
    /// `properties` are those of the connection manager that replace a part of `value`.
    pub fn parse(value: &str, properties: &[(String, String)]) -> Result<Self, Diagnostic> {
        let mut all = pairs(value);
        let source = all.iter().rev().find(|pair| pair.key == "datasource").map(|pair| pair.value.clone());
        let mut book = Workbook { path: value.to_owned(), has_headings: None };
        if source.is_some() || all.iter().any(|pair| pair.key == "provider") {
            // People often leave out the quotes, which puts these among the others.
            let extended =
                all.iter().filter(|pair| pair.key == "extendedproperties").flat_map(|pair| pairs(&pair.value));
            all.extend(extended.collect::<Vec<_>>());
            (0..all.len()).try_for_each(|index| refuse_key(&all, index, HARMLESS))?;
            let headings =
                all.iter().rev().find(|pair| pair.key == "hdr").map_or(Ok(true), |pair| flag("HDR", &pair.value));
            book = Workbook { path: source.unwrap_or_default(), has_headings: Some(headings?) };
        }
        for (name, value) in properties {
            match name.as_str() {
                "ExcelFilePath" | "ServerName" => book.path.clone_from(value),
                "FirstRowHasColumnName" => book.has_headings = Some(flag(name, value)?),
                _ if value.is_empty() || name == "UserName" => {}
                _ => return Err(Diagnostic::new(format!("{name} is not supported on a workbook"))),
            }
        }
        Ok(book)
    }
}

fn flag(name: &str, value: &str) -> Result<bool, Diagnostic> {
    match value.trim().to_ascii_lowercase().as_str() {
        "yes" => Ok(true),
        "no" => Ok(false),
        other => bool::parse(other).ok_or_else(|| Diagnostic::new(format!("{name} is `{value}`, not YES or NO"))),
    }
}
