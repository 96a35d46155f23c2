//! The checkpoint file, through its public functions and on a real disk.

mod edits;
mod journal;
mod lock;
mod round_trip;
mod ssis;
mod states;

use std::fs;
use std::path::PathBuf;

use piton_checkpoint::{ReadError, RunState, StepKey, VariableKey};
use tempfile::TempDir;

const PACKAGE_ID: &str = "{0A1B2C3D-0000-4000-8000-00000000ABCD}";

struct Folder {
    folder: TempDir,
    path: PathBuf,
}

impl Folder {
    fn new() -> Folder {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("run.xml");
        Folder { folder, path }
    }

    fn read(&self) -> RunState {
        piton_checkpoint::read(&self.path).unwrap().unwrap()
    }

    fn text(&self) -> String {
        fs::read_to_string(&self.path).unwrap()
    }

    fn read_bytes(&self, bytes: impl AsRef<[u8]>) -> Result<RunState, ReadError> {
        // Truncating a file makes some file systems flush it.
        let _ = fs::remove_file(&self.path);
        fs::write(&self.path, bytes).unwrap();
        piton_checkpoint::read(&self.path).map(Option::unwrap)
    }

    fn damage(&self, bytes: impl AsRef<[u8]>) -> String {
        match self.read_bytes(bytes) {
            Err(ReadError::Damaged(cause)) => cause,
            other => panic!("expected damage, and got {other:?}"),
        }
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.folder.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

fn key(path: &str) -> StepKey {
    StepKey::ROOT.child(path)
}

fn variable(name: &str) -> VariableKey {
    VariableKey { owner: StepKey::ROOT, namespace: "User".into(), name: name.into() }
}

fn blank() -> RunState {
    RunState { package_id: PACKAGE_ID.into(), ..RunState::default() }
}
