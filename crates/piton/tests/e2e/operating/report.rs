use std::fs;

use piton_testkit::{Postgres, shared_files};

use super::browser::{Element, elements};
use super::{WAIT, project};
use crate::support::Project;

const MARKUP: &str = "<img src=x> & \"</title></svg><script>";

/// Has failed twice in `Load`, at its third row.
fn failed_load() -> Project {
    let project = project(&format!(
        "
  - name: '{MARKUP}'
    sql: CREATE TABLE t (id integer)
  - name: Copy
    flow: [{{ read: {{ csv: in.csv }} }}, {{ write: {{ csv: out.csv }} }}]
  - name: Stage
    steps:
      - name: Load
        flow: [{{ read: {{ csv: in.csv, types: {{ id: int }} }} }}, {{ write: {{ table: t, commit: 2 }} }}]
  - {{ name: WWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWW, sql: SELECT 1 }}"
    ));
    project.write("in.csv", "id\n1\n2\n<b>3</b>\n");
    (0..2).for_each(|_| drop(project.piton("run p.yaml").fails()));
    project
}

/// The page is also well-formed XML. Gives its text, and each box as `CLASSES: TOOLTIP`.
#[track_caller]
fn report(project: &Project, arguments: &str) -> (String, Vec<String>) {
    project.piton(&format!("report {arguments} -o p.html")).succeeds();
    let page = project.read("p.html").replace("<!DOCTYPE html>", "");
    let page = roxmltree::Document::parse(&page).unwrap();
    assert!(page.descendants().all(|node| !["script", "img", "link"].contains(&node.tag_name().name())));
    let boxes = page.descendants().filter_map(|node| {
        let classes = node.attribute("class")?.strip_prefix("node ")?;
        Some(format!("{classes}: {}", node.first_child()?.text()?.replace('\n', " | ")))
    });
    (page.descendants().filter(|node| node.is_text()).filter_map(|node| node.text()).collect(), boxes.collect())
}

#[track_caller]
fn assert_has(boxes: &[String], beginnings: &[&str]) {
    for beginning in beginnings {
        assert!(boxes.iter().any(|own| own.starts_with(beginning)), "no {beginning} in {boxes:#?}");
    }
}

/// Gives the number of boxes.
fn assert_readable(elements: &[Element]) -> usize {
    let rectangle = |node: usize| elements[node..].iter().find(|element| element.tag == "rect").unwrap();
    let boxes: Vec<_> = (0..elements.len()).filter(|&index| elements[index].is("box")).map(rectangle).collect();
    for (index, own) in boxes.iter().enumerate() {
        assert!(own.right < 1366.0 && own.right - own.left > 150.0, "{own:?} is out of sight, or has shrunk");
        assert!(!boxes[..index].iter().any(|other| own.overlaps(other)), "{own:?} lies on another");
    }
    for line in elements.iter().filter(|element| element.is("name") || element.is("note")) {
        assert!(rectangle(line.parent.unsigned_abs()).holds(line), "{line:?} leaves its box");
    }
    boxes.len()
}

#[test]
fn a_failed_run_has_its_states_counts_error_restart_point_and_attempts() {
    let project = failed_load();
    let state = || project.state_files().iter().map(|file| fs::read(file).unwrap()).collect::<Vec<_>>();
    let before = state();
    let (text, boxes) = report(&project, "p.yaml");
    assert_eq!(state(), before);
    assert_has(
        &boxes,
        &[&format!("box restored: {MARKUP} | SQL"), "box restored: Copy | data flow | restored, 3 rows"],
    );
    assert_has(&boxes, &["frame failed: Stage", "box failed: Load | data flow | failed, 3 rows", "box waiting: WWW"]);
    assert_has(
        &boxes,
        &["box restored: write | file destination | 3 rows", "box failed: read | file source | 3 rows so far"],
    );
    for part in
        ["It restarts at Stage\\Load", "piton resume p.yaml", "<b>3</b>", "2 committed", "Attempt 1", "Attempt 2"]
    {
        assert!(text.contains(part), "no {part} in {text}");
    }
    assert_has(&boxes, &["box cancelled: write | table destination | 2 rows committed"]);
    assert_eq!(text.matches("restarts here").count(), 1);

    fs::remove_dir_all(project.state_folder().join("history")).unwrap();
    assert_has(&report(&project, "p.yaml").1, &["box succeeded: Copy", "box failed: Load | data flow | 2 committed"]);

    project.edit("in.csv", "<b>3</b>", "3");
    project.piton("resume p.yaml --force").succeeds();
    let (text, boxes) = report(&project, "p.yaml");
    assert_has(&boxes, &["box succeeded: write | table destination | 3 rows"]);
    assert!(text.starts_with("\n\nNightly: succeeded") && !text.contains("restarts"), "{text}");
}

#[test]
fn a_failed_flow_has_the_rows_of_its_components_and_so_has_one_in_a_transaction() {
    let project = project(
        "
  - { name: Make, sql: 'CREATE TABLE t (id integer CHECK (id < 6))' }
  - name: Together
    transaction: true
    steps: [{ name: Few, flow: [{ read: { sql: SELECT 1 AS id } }, { name: One, write: { table: t } }] }]
  - name: Load
    flow:
      - { read: { csv: in.csv, types: { id: int } }, rejects: [{ name: Bad, write: { csv: bad.csv } }] }
      - count: n
      - write: { table: t, commit: 4 }
variables: { n: 0 }",
    );
    project.write("in.csv", "id\n1\nx\n3\n4\n5\n6\n");
    project.piton("run p.yaml").fails();
    let (_, boxes) = report(&project, "p.yaml");
    assert_has(&boxes, &["box succeeded: One | table destination | 1 row"]);
    assert_has(
        &boxes,
        &["box cancelled: read | file source | 6 rows so far", "box cancelled: count | row count | 5 rows"],
    );
    assert_has(
        &boxes,
        &["box cancelled: Bad | file destination | 1 row", "box failed: write | table destination | 3 rows committed"],
    );
    assert_eq!(project.db.count("t"), 1 + 3);

    project.edit("p.yaml", "id < 6", "id < 7777");
    let text = report(&project, "p.yaml").0;
    assert!(text.contains("`Make` has finished, but") && !text.contains("7777"), "{text}");
}

#[test]
fn each_child_package_is_drawn_once_as_it_was_in_the_call_that_failed() {
    let project = project(
        "
  - { name: Each, foreach: { items: [other], as: which }, steps: [{ name: Chosen, package: '{{ @which }}.yaml' }] }
  - { name: Good, package: child.yaml, with: { n: 1 } }
  - { name: Bad, package: ./child.yaml, with: { n: 0 } }
  - { name: Lost, package: lost.yaml }
  - { name: Windows, package: 'C:\\Jobs\\child.dtsx', disabled: true }
  - { name: Broken, package: broken.yaml, disabled: true }
variables: { which: '' }",
    );
    let child = "
parameters: { n: 0 }
steps:
  - { name: Divide, flow: [{ read: { csv: in.csv } }, { derive: { x: 1 / @n } }, { write: { csv: out.csv } }] }
  - { name: Back, package: p.yaml, if: 'false' }
  - { name: Again, package: child.yaml, if: 'false' }";
    project.write("child.yaml", child);
    project.write("other.yaml", "steps: [{ name: Inner, mkdir: made }]");
    project.write("broken.yaml", "steps: 1");
    project.write("in.csv", "id\n1\n");
    let (_, boxes) = report(&project, "p.yaml");
    assert_has(&boxes, &["box waiting: Chosen | child package, chosen at run time", "box waiting: Divide"]);
    assert_has(&boxes, &["box skipped: Windows | child package, not found"]);
    assert_has(
        &boxes,
        &["box waiting: Lost | child package, not found", "box skipped: Broken | child package, cannot"],
    );

    project.piton("run p.yaml").fails();
    let (text, boxes) = report(&project, "p.yaml");
    assert_has(
        &boxes,
        &["box succeeded: Chosen | calls other", "box succeeded: Inner", "box succeeded: Good | calls child"],
    );
    assert_has(
        &boxes,
        &["box failed: Bad | calls child", "box failed: Divide", "box failed: derive", "box waiting: Back"],
    );
    assert_eq!(boxes.iter().filter(|own| own.contains("Divide")).count(), 1);
    assert!(text.contains("It restarts at Bad\\child\\Divide"), "{text}");
    let page = project.read("p.html");
    for link in page.split(r##"href="#"##).skip(1) {
        let id = format!(r#" id="{}""#, link.split('"').next().unwrap());
        assert_eq!(page.matches(&id).count(), 1, "{id}");
    }
}

#[test]
fn a_run_is_shown_before_it_starts_while_it_lasts_and_after_a_kill() {
    let project = project(&format!("[{WAIT}]"));
    assert!(report(&project, "p.yaml").0.contains("no run on record") && project.state_files().is_empty());
    let mut run = project.spawn("run p.yaml --run-key monday");
    run.wait_for_start("Wait");
    assert_has(&report(&project, "p.yaml").1, &["box running: Wait"]);
    run.kill();
    project.write("go", "");
    project.piton("run p.yaml --run-key tuesday").succeeds();
    assert_has(&report(&project, "p.yaml").1, &["box succeeded: Wait"]);
    let (text, boxes) = report(&project, "p.yaml --run-key monday");
    assert_has(&boxes, &["box killed: Wait"]);
    assert!(text.contains("piton resume p.yaml --run-key monday"), "{text}");
}

#[test]
fn a_handler_shows_that_it_ran_and_is_no_restart_point() {
    let project = project("[{ name: Gate, sql: SELECT x }]\non_error: [{ name: Tell, sql: SELECT 1 }]");
    project.piton("run p.yaml").fails();
    let (text, boxes) = report(&project, "p.yaml");
    assert_has(&boxes, &["box failed: Gate", "box succeeded: Tell"]);
    assert!(text.contains("It restarts at Gate:") && text.contains("Gate\nfailed, "), "{text}");
}

#[test]
fn a_checkpoint_in_a_database_is_reported_from_any_machine() {
    let (project, store) = (project("[{ name: Gate, sql: SELECT x }]"), Postgres::database());
    let arguments = format!("p.yaml --checkpoint {}", store.url());
    project.piton(&format!("run {arguments}")).fails();
    assert!(report(&project, &arguments).0.contains("Attempt 1"));
    fs::remove_dir_all(project.state_folder()).unwrap();
    let (text, boxes) = report(&project, &arguments);
    assert_has(&boxes, &["box failed: Gate"]);
    assert!(text.contains("It restarts at Gate:") && text.contains("piton resume p.yaml --checkpoint"), "{text}");
    let port = piton_testkit::smtp::ReservedPort::new();
    let closed = port.url().replace("smtp://", "postgres://etl@");
    project.piton(&format!("report p.yaml -o p.html --checkpoint {closed}/none")).fails();
}

#[test]
fn no_secret_reaches_the_page_or_the_history() {
    let project = project(
        "
  - { name: Literal, sql: SELECT 'swordfish' }
  - { name: Read, flow: [{ read: { csv: 'no-{{ @token }}' } }, { write: { csv: out.csv } }] }
parameters: { token: { sensitive: true } }",
    );
    project.piton("run p.yaml --set token=swordfish").fails();
    let text = report(&project, "p.yaml").0;
    assert!(text.contains("no-***") && text.contains("It restarts at Read:") && !text.contains("cannot be"), "{text}");
    project.piton_plain("status p.yaml").prints("p.yaml  # secrets are not kept, so repeat your --set");
    let history = project.state_files().into_iter().find(|file| file.extension().is_some_and(|kind| kind == "jsonl"));
    for file in [history.unwrap(), project.path("p.html")] {
        assert!(!fs::read_to_string(&file).unwrap().contains("swordfish"), "{}", file.display());
    }
}

#[test]
fn what_cannot_be_reported_is_named() {
    let project = project(&format!("[{WAIT}]"));
    project.piton("report none.yaml -o p.html").exits(4);
    project.piton("report p.yaml -o p.html --set none=1").exits(6);
    project.piton("report p.yaml -o p.yaml").exits(6).says("would write over p.yaml");
    project.piton("report p.yaml -o none/p.html").fails().says("cannot write none/p.html");
    project.piton_plain("report p.yaml").succeeds().prints("<!DOCTYPE html>");
}

#[test]
fn a_browser_draws_states_in_their_own_colours_and_markup_as_text() {
    let project = failed_load();
    report(&project, "p.yaml");
    let Some(elements) = elements(&project) else { return };
    assert_eq!(assert_readable(&elements), 8);
    assert!(elements.iter().any(|element| element.tag == "td" && element.text == MARKUP));
    let colour = |state: &str| {
        let is_its_box =
            |element: &&Element| element.tag == "rect" && elements[element.parent.unsigned_abs()].is(state);
        elements.iter().find(is_its_box).unwrap().stroke.as_str()
    };
    assert_eq!(
        ["failed", "restored", "waiting"].map(colour),
        ["rgb(221, 55, 65)", "rgb(59, 130, 214)", "rgb(140, 149, 159)"]
    );
}

#[test]
fn wide_world_importers_is_readable_in_a_browser() {
    let Some(files) = shared_files("corpus/microsoft__sql-server-samples", "dtsx") else { return };
    let file = files.iter().find(|file| file.ends_with("DailyETLMain.dtsx")).unwrap();
    let project = Project::new();
    report(&project, &format!("'{}'", file.display()));
    let Some(elements) = elements(&project) else { return };
    // Its 81 tasks, and the source and destination of 13 flows.
    assert_eq!(assert_readable(&elements), 81 + 26);
}
