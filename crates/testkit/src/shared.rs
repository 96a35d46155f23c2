//! The folder `shared` beside the repository, which tests use if it is there.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

/// The files at any depth in one of its folders. If there is no such folder, it says that the test is skipped.
pub fn shared_files(folder: &str, extension: &str) -> Option<Vec<PathBuf>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared").join(folder);
    if !root.is_dir() {
        // The test harness hides what `eprintln!` prints.
        let mut terminal = std::io::stderr();
        writeln!(terminal, "skipped: there is no {}", root.display()).unwrap();
        return None;
    }
    let (mut found, mut pending) = (Vec::new(), vec![root]);
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|given| given == extension) {
            found.push(path);
        }
    }
    Some(found)
}
