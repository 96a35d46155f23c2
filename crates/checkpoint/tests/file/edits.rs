//! The orderly form as people see and edit it.

use piton_checkpoint::*;
use piton_expr::{DataType, Value};

use crate::{Folder, blank, key, variable};

fn scalar(value: impl Into<Value>) -> Content {
    Content::Scalar(value.into())
}

/// `Fetch` has finished, and `Load` has failed inside `Stage`.
fn failed_run() -> (Folder, RunState) {
    let mut state = blank();
    for (name, initial) in
        [("region", scalar(Value::text("north"))), ("rows", scalar(0)), ("day", scalar(Value::null(DataType::Date)))]
    {
        state.variables.entry(variable(name)).or_default().initial = Some(initial);
    }
    state.apply(Change::Wrote { step: key("Fetch"), variable: variable("rows"), content: scalar(41) });
    let succeeded = Verdict { ticket: 2, ..Verdict::default() };
    state.apply(Change::Finished { step: key("Fetch"), name: "Fetch".into(), verdict: succeeded });
    let failed = Verdict { outcome: Outcome::Failed, ticket: 4, ends_attempt: true, ..Verdict::default() };
    state.apply(Change::Finished { step: key("Stage/Load"), name: "Stage\\Load".into(), verdict: failed });
    let folder = Folder::new();
    write(&folder.path, &state).unwrap();
    (folder, state)
}

fn edited(folder: &Folder, from: &str, to: &str) -> String {
    assert!(folder.text().contains(from), "{from} is not in {}", folder.text());
    folder.text().replacen(from, to, 1)
}

const FETCH: &str = r#"  <DTS:Container DTS:ContID="Fetch" DTS:Result="0" DTS:PrecedenceMap=""/>"#;

#[test]
fn the_text_is_fixed() {
    assert_eq!(failed_run().0.text(), include_str!("failed_run.xml"));
}

#[test]
fn an_edited_value_belongs_to_the_last_writer() {
    let (folder, _) = failed_run();
    let state = folder.read_bytes(edited(&folder, ">41<", "> 42 <")).unwrap();
    assert_eq!(state.variables[&variable("rows")].writes, [Write { by: key("Fetch"), content: Some(scalar(42)) }]);
}

#[test]
fn an_edited_initial_value_belongs_to_the_package() {
    let (folder, _) = failed_run();
    let state = folder.read_bytes(edited(&folder, ">north<", ">south<")).unwrap();
    let write = Write { by: StepKey::ROOT, content: Some(scalar(Value::text("south"))) };
    assert_eq!(state.variables[&variable("region")].writes, [write]);
    assert_eq!(state.variables[&variable("day")].writes, []);
}

#[test]
fn a_null_can_be_filled_in() {
    let (folder, _) = failed_run();
    let state = folder.read_bytes(edited(&folder, "\"true\"></", "\"true\">2024-03-01</")).unwrap();
    let day = Value::from_exact_text("2024-03-01 00:00:00", DataType::Date).unwrap();
    assert_eq!(state.variables[&variable("day")].written(), Some(&scalar(day)));
}

#[test]
fn a_value_of_the_wrong_type_is_named_with_its_line() {
    for wrong in [">many<", "><", ">4.5<", ">4<b/>1<"] {
        let (folder, _) = failed_run();
        let line = folder.text().lines().position(|line| line.contains(">41<")).unwrap() + 1;
        let cause = folder.damage(edited(&folder, ">41<", wrong));
        assert!(cause.starts_with(&format!("line {line}: variable rows: ")), "{cause}");
    }
}

#[test]
fn a_deleted_container_removes_the_record() {
    let (folder, mut expected) = failed_run();
    expected.steps.remove(&key("Fetch"));
    assert_eq!(folder.read_bytes(edited(&folder, FETCH, "")).unwrap(), expected);
}

#[test]
fn an_added_container_is_a_success_even_without_its_parent() {
    let (folder, _) = failed_run();
    let added = [FETCH, &FETCH.replace("Fetch", "Load"), &FETCH.replace("Fetch", "Mail")].join("\n");
    let state = folder.read_bytes(edited(&folder, FETCH, &added)).unwrap();
    assert_eq!(state.steps.keys().collect::<Vec<_>>(), [&key("Fetch"), &key("Mail"), &key("Stage/Load")]);
    assert!(state.steps.values().all(|step| step.last_verdict().unwrap().outcome == Outcome::Succeeded));
}

#[test]
fn an_editor_may_change_line_ends_and_add_a_byte_order_mark() {
    let (folder, state) = failed_run();
    assert_eq!(folder.read_bytes(format!("\u{feff}{}", folder.text().replace('\n', "\r\n"))).unwrap(), state);
}

#[test]
fn a_later_version_is_told_from_damage() {
    let (folder, _) = failed_run();
    let later = edited(&folder, "Version=\"1\"", "Version=\"2\"").replace("</DTS:Checkpoint>", "\0 anything");
    assert!(matches!(folder.read_bytes(later), Err(ReadError::Newer { version: 2 })));
    assert!(is_checkpoint(&folder.path));
}
