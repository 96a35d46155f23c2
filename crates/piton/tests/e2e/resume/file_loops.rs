//! A file loop's list, and the files that come, go and change between attempts.

use super::story::{MISHAPS, Mishap, SQLITE, Story, gate, offers};
use crate::support::Project;
use crate::support::dtsx::{foreach_file, package, sql, variable};

const IN_PLACE: &str = r#"
variables: {file: ""}
steps:
  - {name: Empty, sql: DELETE FROM t}
  - name: Each
    foreach: {files: in/*.csv, as: file}
    steps:
      - {name: Load, flow: [{read: {csv: "{{ @file }}"}}, {write: {table: t}}]}
      - {name: Gate, GATE({{ @file }})}
"#;
const ARCHIVE: &str = "      - {name: Archive, move: {from: \"{{ @file }}\", to: done/}}\n";

fn put(project: &Project, name: &str) {
    project.write(&format!("in/{name}.csv"), format!("v\n{name}1\n{name}2\n"));
}

fn files(names: &str) -> impl Fn(&Project) {
    move |project| names.split(' ').for_each(|name| put(project, name))
}

#[test]
fn rule_14_the_list_is_kept_by_name_drops_what_is_gone_and_takes_arrivals() {
    for (text, mishap) in [IN_PLACE.to_owned(), format!("{IN_PLACE}{ARCHIVE}")].iter().zip(MISHAPS) {
        let story = Story::yaml(SQLITE, text, files("a b c e z"));
        ["in/a.csv", "in/z.csv"].iter().for_each(|late| story.remove(late));
        put(&story, "d");
        story.stops("run", mishap, "c.csv");
        story.remove("in/d.csv");
        files("a z")(&story);
        story.stops("resume", mishap, "a.csv").says("leaves out d.csv");
        assert_eq!(story.completes("resume").rows_read("Load"), 2);
    }
}

#[test]
fn rule_14_a_new_file_may_take_the_name_of_one_that_was_archived() {
    let story =
        Story::yaml(SQLITE, &format!("{IN_PLACE}      - {{name: Delete, delete: \"{{{{ @file }}}}\"}}"), files("a b"));
    story.fails_at("b.csv");
    story.write("in/a.csv", "v\nnew\n");
    story.typed("resume").succeeds();
    assert_eq!(story.values("t"), ["a1", "a2", "b1", "b2", "new"]);
}

#[test]
fn rule_14_files_that_the_run_wrote_or_moved_are_not_taken() {
    let outputs = [
        r#"rename: {from: "{{ @file }}", to: "{{ @file }}.done.csv"}"#,
        r#"flow: [{read: {csv: "{{ @file }}"}}, {write: {csv: "{{ @file }}.out.csv"}}]"#,
        r#"run: [cp, "{{ @file }}", "{{ @file }}.copy.csv"]"#,
    ];
    for output in outputs {
        let story = Story::yaml(SQLITE, &format!("{IN_PLACE}      - {{name: Output, {output}}}"), files("a b c"));
        story.stops("run", Mishap::Kill, "b.csv");
        story.stops("resume", Mishap::Failure, "c.csv");
        story.completes("resume");
    }
}

#[test]
fn rule_14_a_file_that_a_failed_program_wrote_is_not_taken() {
    let text =
        IN_PLACE.replace("GATE({{ @file }})", r#"run: [sh, -c, "cp $0 $0.copy.csv; sh gate $0", "{{ @file }}"]"#);
    let story = Story::yaml(SQLITE, &text, files("a b"));
    story.fails_at("a.csv");
    story.completes("resume").says("to the next run");
}

#[test]
fn rule_14_a_finished_file_that_has_changed_is_refused() {
    let story = Story::yaml(SQLITE, IN_PLACE, files("a b"));
    story.edit("in/a.csv", "a1", "xx");
    story.fails_at("b.csv");
    put(&story, "a");
    let refusal = story.refuses("resume").says("a.csv, which has changed");
    story.completes_by(&refusal, "--from Empty");
}

#[test]
fn rule_14_a_finished_file_that_was_only_saved_again_resumes_and_force_accepts_a_change() {
    let story = Story::yaml(SQLITE, IN_PLACE, files("a b c"));
    story.fails_at("b.csv");
    put(&story, "a");
    story.stops("resume", Mishap::Failure, "c.csv");
    story.edit("in/a.csv", "a1", "xx");
    let refusal = story.refuses("resume");
    story.arrange(Mishap::Failure, "c.csv");
    story.follow(&refusal, "--force").fails().says("accepted by --force");
    story.typed("resume").succeeds();
    assert_eq!(story.values("t"), ["a1", "a2", "b1", "b2", "c1", "c2"]);
}

#[test]
fn rule_14_the_current_file_may_be_fixed_until_a_step_has_finished_with_it() {
    let story = Story::yaml(SQLITE, IN_PLACE, files("a b"));
    story.write("in/b.csv", "v\nb1,surplus\n");
    story.typed("run").fails().failed(&["Load", "Each"]);
    story.write("in/b.csv", "v\nwrong\n");
    story.stops("resume", Mishap::Failure, "b.csv");
    put(&story, "b");
    let refusal = story.refuses("resume").says("`Each\\Load` has finished with");
    story.completes_by(&refusal, "--from Empty");
}

#[test]
fn rule_14_the_operator_can_skip_the_item_that_failed() {
    let story = Story::yaml(SQLITE, &format!("{IN_PLACE}{ARCHIVE}"), files("a c d"));
    story.typed("resume --skip-item").exits(4);
    story.write("in/b.csv", "v\nb1,surplus\n");
    let failure = story.typed("run").fails();
    story.arrange(Mishap::Kill, "d.csv");
    story.follow(&failure, "--skip-item").says("skips the rest of item 2");
    assert_eq!(story.list("in"), ["b.csv", "d.csv"]);
    story.remove("in/b.csv");
    story.completes("resume");
}

#[test]
fn rule_14_the_failed_file_may_be_taken_away_instead() {
    let story = Story::yaml(SQLITE, IN_PLACE, files("a c"));
    story.write("in/b.csv", "v\nb1,surplus\n");
    story.typed("run").fails();
    story.remove("in/b.csv");
    story.completes("resume").says("b.csv, which is gone");
}

#[test]
fn rule_14_a_loop_is_not_redone_without_the_files_that_it_has_archived() {
    let story = Story::yaml(SQLITE, &format!("{IN_PLACE}{ARCHIVE}"), files("a b"));
    story.fails_at("b.csv");
    let refusal = story.refuses("resume --from Empty").says("put the files back");
    std::fs::rename(story.path("done/a.csv"), story.path("in/a.csv")).unwrap();
    story.completes_by(&refusal, "--from Empty");
}

#[test]
fn rule_14_an_archived_file_whose_rows_were_rolled_back_is_not_left_out() {
    let around_the_loop =
        format!("{IN_PLACE}{ARCHIVE}").replace("    foreach:", "    transaction: required\n    foreach:");
    let around_the_item = r#"
variables: {file: ""}
steps:
  - name: Each
    foreach: {files: in/*.csv, as: file}
    steps:
      - name: Unit
        transaction: required
        steps:
          - {name: Load, flow: [{read: {csv: "{{ @file }}"}}, {write: {table: t}}]}
          - {name: Archive, move: {from: "{{ @file }}", to: done/}}
          - {name: Gate, GATE({{ @file }})}
"#;
    for (text, moved) in [(around_the_loop.as_str(), "a.csv"), (around_the_item, "b.csv")] {
        let story = Story::yaml(SQLITE, text, files("a b c"));
        story.fails_at("b.csv");
        let refusal = story.refuses("resume").says(moved);
        std::fs::rename(story.path(&format!("done/{moved}")), story.path(&format!("in/{moved}"))).unwrap();
        assert_eq!(offers(&refusal)[0], "piton resume p.yaml");
        story.completes_by(&refusal, "p.yaml");
    }
}

#[test]
fn rule_14_a_dtsx_without_checkpoints_resumes_its_file_loop() {
    let body = [
        sql("Note", "INSERT INTO t VALUES (substr(?, -5))").bind(&["User::file"]),
        gate("Gate", "RIGHT(@[User::file], 5)"),
    ];
    let each = foreach_file("Each", "in", "*.csv", "User::file").in_order(body);
    let story = Story::dtsx(SQLITE, &package("P").with([variable("file", 8, ""), each]), files("a b c"));
    story.remove("in/a.csv");
    story.fails_at("Gatec.csv");
    put(&story, "a");
    story.completes("resume");
}
