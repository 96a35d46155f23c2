//! What is written comes back.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};

use piton_checkpoint::*;
use piton_expr::Value;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{Folder, blank, key, states, variable};

/// Unlike `==`, this takes NaN for itself, and tells the zeros apart.
fn shown(state: &RunState) -> String {
    let mut state = state.clone();
    let notes = state.steps.values_mut().flat_map(|step| step.note.iter_mut().chain(&mut step.appends));
    notes.chain(state.abandoned.values_mut().flat_map(|load| &mut load.notes)).for_each(|note| note.sort_all_objects());
    format!("{state:#?}")
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn orderly_form(state in states::state()) {
        let folder = Folder::new();
        write(&folder.path, &state).unwrap();
        prop_assert_eq!(shown(&folder.read()), shown(&state));
    }

    #[test]
    fn live_form(mut state in states::state(), entries in vec(vec(states::change(), 0..3), 0..6)) {
        let folder = Folder::new();
        let mut journal = Journal::create(&folder.path, &state).unwrap();
        for entry in entries {
            journal.append(&entry).unwrap();
            entry.into_iter().for_each(|change| state.apply(change));
        }
        prop_assert_eq!(shown(&folder.read()), shown(&state));
    }
}

#[test]
fn a_secret_never_reaches_the_disk() {
    let content = Content::Secret { content: Some(Box::new(Content::Scalar(Value::text("hunter2")))) };
    let changes =
        ["a", "b"].map(|id| Change::Wrote { step: key(id), variable: variable("v"), content: content.clone() });
    let mut state = blank();
    state.variables.entry(variable("v")).or_default().initial = Some(content);
    changes.iter().for_each(|change| state.apply(change.clone()));

    let folder = Folder::new();
    Journal::create(&folder.path, &state).unwrap().append(&changes).unwrap();
    assert!(!folder.text().contains("hunter2"));
    assert_eq!(folder.read().variables[&variable("v")].written(), Some(&Content::Secret { content: None }));
}

#[test]
fn a_path_that_is_not_unicode_is_an_error_and_leaves_the_old_file() {
    let folder = Folder::new();
    write(&folder.path, &blank()).unwrap();
    let footprint = Footprint { package: Some(OsStr::from_bytes(b"\xff").into()), ..Footprint::default() };
    let mut state = blank();
    state.apply(Change::Touched { step: key("a"), footprint });
    assert!(write(&folder.path, &state).unwrap_err().to_string().contains("UTF-8"));
    assert_eq!(folder.read(), blank());
}

#[test]
fn a_failed_write_leaves_no_temporary_file() {
    let folder = Folder::new();
    fs::create_dir(&folder.path).unwrap();
    write(&folder.path, &blank()).unwrap_err();
    assert_eq!(folder.names(), ["run.xml"]);
}

#[test]
fn the_file_is_private_and_its_removal_takes_leftovers_along() {
    let folder = Folder::new();
    let leftover = folder.folder.path().join("run.xml.piton-new");
    fs::write(&leftover, "from a kill").unwrap();
    write(&folder.path, &blank()).unwrap();
    assert_eq!(folder.path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(is_checkpoint(&folder.path));

    fs::write(&leftover, "from a kill").unwrap();
    remove(&folder.path).unwrap();
    assert_eq!(folder.names(), [""; 0]);
    assert!(read(&folder.path).unwrap().is_none());
    remove(&folder.path).unwrap();
}

#[test]
fn a_symbolic_link_stays_one() {
    let folder = Folder::new();
    let link = folder.folder.path().join("link.xml");
    symlink("run.xml", &link).unwrap();
    write(&link, &blank()).unwrap();
    assert!(link.is_symlink());
    assert_eq!(folder.read(), blank());
}
