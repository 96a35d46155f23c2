//! The live form under cuts, flips and lost writes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::thread;

use piton_checkpoint::*;
use piton_expr::Value;

use crate::{Folder, blank, key, variable};

fn finish(number: i64) -> [Change; 2] {
    let step = key(&format!("step {}", number % 10));
    [
        Change::Wrote { step: step.clone(), variable: variable("n"), content: Content::Scalar(number.into()) },
        Change::Finished { step, name: "<a & b>".into(), verdict: Verdict::default() },
    ]
}

fn count(state: &RunState) -> i64 {
    match state.variables.get(&variable("n")).and_then(VariableRecord::written) {
        Some(Content::Scalar(value)) => value.as_i64().unwrap(),
        _ => 0,
    }
}

/// Two synced entries and two unsynced ones.
struct Sample {
    bytes: Vec<u8>,
    /// The state after the snapshot and after each entry, with the offset at which that ends.
    states: Vec<(usize, RunState)>,
    last_seal: usize,
}

impl Sample {
    fn new(folder: &Folder) -> Sample {
        let mut state = blank();
        state.variables.entry(variable("n")).or_default().initial = Some(Content::Scalar(Value::from(0_i64)));
        let mut journal = Journal::create(&folder.path, &state).unwrap();
        let mut states = vec![(folder.text().len(), state.clone())];
        for number in 1..=4 {
            journal.append(&finish(number)).unwrap();
            finish(number).into_iter().for_each(|change| state.apply(change));
            states.push((folder.text().len(), state.clone()));
            if number <= 2 {
                journal.sync().unwrap();
            }
        }
        Sample { bytes: folder.text().into(), last_seal: states[2].0, states }
    }

    fn state_within(&self, length: usize) -> Option<&RunState> {
        self.states.iter().rev().find(|(end, _)| *end <= length).map(|(_, state)| state)
    }
}

#[test]
fn a_cut_keeps_exactly_the_whole_entries() {
    let folder = Folder::new();
    let sample = Sample::new(&folder);
    for length in 0..=sample.bytes.len() {
        let cut = &sample.bytes[..length];
        match sample.state_within(length) {
            Some(state) => assert_eq!(&folder.read_bytes(cut).unwrap(), state, "cut at {length}"),
            None => assert!(folder.damage(cut).starts_with("line "), "cut at {length}"),
        }
    }
}

#[test]
fn a_changed_byte_is_an_error_before_the_last_seal_and_a_torn_tail_after() {
    let folder = Folder::new();
    let sample = Sample::new(&folder);
    for offset in 0..sample.bytes.len() {
        let byte = sample.bytes[offset];
        for changed in [byte ^ (1 << (offset % 8)), 0, b'\n'].into_iter().filter(|changed| *changed != byte) {
            let mut bytes = sample.bytes.clone();
            bytes[offset] = changed;
            let expected = sample.state_within(offset).filter(|_| offset >= sample.last_seal);
            assert_eq!(folder.read_bytes(bytes).ok().as_ref(), expected, "byte {offset} as {changed}");
        }
    }
}

#[test]
fn a_missing_or_repeated_line_is_named() {
    let folder = Folder::new();
    let text = String::from_utf8(Sample::new(&folder).bytes).unwrap();
    for number in [1, 3] {
        let tag = format!("<piton:Entry Number=\"{number}\"");
        let (index, line) = text.split_inclusive('\n').enumerate().find(|(_, line)| line.starts_with(&tag)).unwrap();
        assert!(folder.damage(text.replace(line, "")).starts_with(&format!("line {}: ", index + 1)));
        assert!(folder.damage(text.replace(line, &line.repeat(2))).starts_with(&format!("line {}: ", index + 2)));
    }
}

#[test]
fn an_edit_of_the_live_form_is_refused_with_the_reason() {
    let folder = Folder::new();
    let text = String::from_utf8(Sample::new(&folder).bytes).unwrap();
    assert!(folder.damage(text.replacen(">0<", ">5<", 1)).contains("cannot be edited"));
}

#[test]
fn a_sync_with_nothing_new_writes_nothing() {
    let folder = Folder::new();
    let mut journal = Journal::create(&folder.path, &blank()).unwrap();
    journal.append(&finish(1)).unwrap();
    journal.sync().unwrap();
    let text = folder.text();
    journal.append(&[]).unwrap();
    journal.sync().unwrap();
    assert_eq!(folder.text(), text);
}

#[test]
fn after_a_failure_every_call_fails() {
    let folder = Folder::new();
    let mut journal = Journal::create(&folder.path, &blank()).unwrap();
    let files = vec![ListedFile { path: OsStr::from_bytes(b"\xff").into(), stamp: None }];
    let items = Items::Files { folder: "in".into(), windows_folder: None, pattern: "*".into(), files };
    journal.append(&[Change::LoopEntered { step: key("a"), items }]).unwrap_err();
    journal.append(&finish(1)).unwrap_err();
    journal.sync().unwrap_err();
    journal.compact_if_due(&blank()).unwrap_err();
    assert_eq!(folder.read(), blank());
}

#[test]
fn compaction_bounds_the_file_while_a_reader_sees_only_progress() {
    const ENTRIES: i64 = 36_000;
    let folder = Folder::new();
    let mut state = blank();
    let mut journal = Journal::create(&folder.path, &state).unwrap();
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for number in 1..=ENTRIES {
                journal.append(&finish(number)).unwrap();
                finish(number).into_iter().for_each(|change| state.apply(change));
                if number % 1000 == 0 {
                    journal.sync().unwrap();
                }
                journal.compact_if_due(&state).unwrap();
                assert!(folder.path.metadata().unwrap().len() < 4_300_000);
            }
        });
        let mut seen = 0;
        while !writer.is_finished() {
            let now = count(&folder.read());
            assert!(now >= seen);
            seen = now;
        }
    });
    assert_eq!(count(&state), ENTRIES);
    assert_eq!(folder.read(), state);
    assert_eq!(folder.names(), ["run.xml"]);
}
