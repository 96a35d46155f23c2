//! `init`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use piton_model::Diagnostic;
use serde_json::json;

use crate::output::{print, print_json, quoted};
use crate::problems::{Exit, show_problem};

const PACKAGE: &str = "sales.yaml";
const FILES: [(&str, &str); 2] =
    [(PACKAGE, include_str!("init/sales.yaml")), ("sales.csv", include_str!("init/sales.csv"))];
/// The package's first step empties a table in this file, so it must not be somebody's own.
const DATABASE: &str = "sales.db";

pub fn init(folder: &Path, json: bool) -> Exit {
    let files = match write_project(folder) {
        Ok(files) => files,
        Err(diagnostic) => {
            show_problem(&piton_engine::Problem::new(piton_engine::ProblemKind::Failed, diagnostic), json);
            return Exit::Failed;
        }
    };
    if json {
        let files: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
        print_json(&json!({"event": "init", "files": files}));
        return Exit::Success;
    }
    files.iter().for_each(|file| print(format!("Wrote {}", file.display())));
    print("\nRun it:");
    if folder != Path::new(".") {
        let shown = folder.to_string_lossy();
        print(format!("  cd {}{}", if shown.starts_with('-') { "./" } else { "" }, quoted(&shown)));
    }
    print(format!(
        "  piton run {PACKAGE}

Then see it restart. Change a quantity near the end of sales.csv to a word, and:
  piton run {PACKAGE}      # fails at that line, and keeps the rows before it
  piton status {PACKAGE}
Put the number back, and:
  piton resume {PACKAGE}   # loads only the remaining rows"
    ));
    Exit::Success
}

fn write_project(folder: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    let mut wanted = FILES.iter().map(|(name, _)| *name).chain([DATABASE]).map(|name| folder.join(name));
    if let Some(taken) = wanted.find(|file| file.symlink_metadata().is_ok()) {
        return Err(Diagnostic::new(format!("{} exists already, so nothing was written", taken.display()))
            .help("name a new folder: `piton init DIR`"));
    }
    let cannot = |path: &Path, error: io::Error| Diagnostic::new(format!("cannot create {}: {error}", path.display()));
    fs::create_dir_all(folder).map_err(|error| cannot(folder, error))?;
    let write = |(name, text): &(&str, &str)| {
        let path = folder.join(name);
        let written = File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
        written.map_err(|error| cannot(&path, error)).map(|()| path)
    };
    FILES.iter().map(write).collect()
}
