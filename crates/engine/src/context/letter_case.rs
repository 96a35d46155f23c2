//! Finds a file as Windows does, whatever the case of its name.

use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use piton_model::Diagnostic;

/// `below` under `folder`, with each name spelled as it is on disk. Names that are not there stay as written.
pub fn find(folder: &Path, below: &Path) -> Result<PathBuf, Diagnostic> {
    let written = folder.join(below);
    if !is_missing(&written) {
        return Ok(written);
    }
    let mut path = folder.to_owned();
    for part in below.components() {
        match part {
            Component::Normal(name) if is_missing(&path.join(name)) => {
                let found = spelling(&path, &name.to_string_lossy())?;
                path.push(found);
            }
            part => path.push(part),
        }
    }
    if below.as_os_str().as_encoded_bytes().ends_with(b"/") {
        path.push("");
    }
    Ok(path)
}

fn is_missing(path: &Path) -> bool {
    path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound)
}

fn spelling(folder: &Path, written: &str) -> Result<String, Diagnostic> {
    // Windows drops the dots and spaces that end a name.
    let name = Some(written.trim_end_matches(['.', ' '])).filter(|name| !name.is_empty()).unwrap_or(written);
    let wanted = name.to_lowercase();
    // A folder that cannot be listed is left to the operation, whose error names the whole path.
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let mut matches: Vec<_> = names.filter(|found| found.to_lowercase() == wanted).collect();
    if matches.len() > 1 {
        matches.sort();
        let (matches, folder) = (matches.join("` or `"), folder.display());
        return Err(Diagnostic::new(format!("`{written}` could be `{matches}` in {folder}"))
            .help("rename or remove all but one, or write the name in its exact case"));
    }
    Ok(matches.pop().unwrap_or_else(|| name.to_owned()))
}
