//! Rules 7 to 9 and 12: what the checkpoint keeps.

use crate::articles::{VARIABLE_OF_2008, checkpoint_by_ssis, passing_a_variable};
use crate::support::dtsx::{Xml, assign, constraint, for_loop, guid, package, sequence, shell, sql, variable};
use crate::support::{GATE, Project, log, three_steps, waiting};

const DTS: &str = "www.microsoft.com/SqlServer/Dts";

#[test]
fn rule_07_is_one_file_in_the_ssis_shape_with_the_rest_in_its_own_namespace() {
    let project = Project::new();
    project.write("p.dtsx", passing_a_variable());
    project.piton("run p.dtsx").fails();
    assert_eq!(project.list("").iter().filter(|file| file.starts_with("checkpoint")).count(), 1);
    let text = project.read("checkpoint.xml");
    let document = roxmltree::Document::parse(&text).unwrap();
    let root = document.root_element();
    assert!(root.has_tag_name((DTS, "Checkpoint")));
    assert_eq!(root.attribute((DTS, "PackageID")), Some(&*guid("Article")));
    assert_eq!(root.attribute(("urn:piton:checkpoint", "Version")), Some("1"));
    let not_ours =
        root.children().filter(|node| node.tag_name().namespace().is_some_and(|name| name != "urn:piton:checkpoint"));
    let found: Vec<_> =
        not_ours.map(|node| (node.tag_name().name(), node.attribute((DTS, "ContID")).unwrap())).collect();
    assert_eq!(found, [("Variables", &*guid("Article")), ("Container", &*guid("Set"))]);
}

#[test]
fn rule_07_files_that_ssis_wrote_resume_in_either_spelling() {
    let of_2012 = r#"<DTS:Variable DTS:CreationName="" DTS:Namespace="User" DTS:ObjectName="Var">
        <DTS:VariableValue DTS:DataType="8">from SSIS</DTS:VariableValue></DTS:Variable>"#;
    for (variables, command) in [(VARIABLE_OF_2008, "resume p.dtsx"), (of_2012, "run p.dtsx")] {
        let project = Project::new();
        project.write("p.dtsx", passing_a_variable());
        project.write("checkpoint.xml", checkpoint_by_ssis(variables));
        project.piton(command).fails().restored(&["Set"]);
        project.db.execute("CREATE TABLE seen (value text)");
        project.piton(command).succeeds().restored(&["Set"]);
        assert_eq!(project.db.lines("SELECT * FROM seen"), ["from SSIS"]);
    }
}

/// Killed as its last step began, after two that set and log a variable.
fn killed() -> Project {
    let project = Project::new();
    let steps = [assign("Set", "@n = 41"), log("First"), waiting("Wait")];
    project.write("p.dtsx", package("Nightly").checkpoints().listed(variable("n", 3, 0)).in_order(steps));
    let mut run = project.spawn("run p.dtsx");
    run.wait_until("the program runs", |_| project.has("waiting"));
    run.kill();
    project.write("go", "");
    project
}

#[test]
fn rule_08_steps_and_their_variables_are_recorded_before_the_next_starts_and_resume_despite_a_torn_tail() {
    let project = killed();
    project.write("checkpoint.xml", project.read("checkpoint.xml") + r#"<piton:Entry Number="99" Sum="12"#);
    assert_eq!(project.piton("status p.dtsx").succeeds().json()[0]["variables"]["User::n"], 41);
    project.piton("run p.dtsx --repeat-interrupted").succeeds().restored(&["Set", "First"]).ran(&["Wait"]);
}

#[test]
fn rule_08_damage_before_the_tail_is_an_error() {
    let project = killed();
    project.edit("checkpoint.xml", "41", "42");
    let damaged = project.read("checkpoint.xml");
    project.piton("run p.dtsx --repeat-interrupted").fails().ran(&[]).says("cannot read the checkpoint");
    assert_eq!(project.read("checkpoint.xml"), damaged);
}

#[test]
fn rule_08_a_record_costs_the_same_however_many_came_before() {
    let project = Project::new();
    let measure = shell("Measure", "wc -c < checkpoint.xml >> sizes");
    let body = for_loop("Loop", "@n = 100", "@n < 160", "@n = @n + 1").listed(measure);
    project.write("p.dtsx", package("Nightly").checkpoints().listed(variable("n", 3, 0)).listed(body));
    project.piton("run p.dtsx").succeeds();
    let sizes: Vec<u64> = project.read("sizes").lines().map(|size| size.trim().parse().unwrap()).collect();
    let (early, late) = (sizes[20] - sizes[10], sizes[59] - sizes[49]);
    assert!(early > 0 && late < early * 11 / 10, "{sizes:?}");
}

#[test]
fn rule_08_a_failed_write_ends_the_run_which_then_resumes() {
    let project = Project::new();
    let count = assign("Count", "@done = @done + 1");
    let steps = [
        for_loop("Loop", "@n = 0", "@n < 100", "@n = @n + 1").listed(count),
        sql("Check", "SELECT 1 / (? = 100)").bind(&["done"]),
    ];
    project.write(
        "p.dtsx",
        package("Nightly").checkpoints().with([variable("n", 3, 0), variable("done", 3, 0)]).in_order(steps),
    );
    // A pipe has no size limit.
    let full = project.shell("(ulimit -f 32; piton run p.dtsx; echo exit $?) 2>&1 | tail -n 12");
    full.prints("cannot write the checkpoint").prints("File too large").prints("piton resume p.dtsx").prints("exit 1");
    let resumed = project.piton("resume p.dtsx").succeeds();
    assert!(resumed.named("succeeded").len() < 100, "{resumed}");
}

#[test]
fn rule_08_an_orderly_file_resumes_after_an_edit_by_hand() {
    let project = Project::new();
    project.write("p.dtsx", passing_a_variable());
    project.piton("run p.dtsx").fails();
    let text = project.read("checkpoint.xml");
    assert!(text.contains("\n    <DTS:Variable>\n") && !text.contains("Sum="), "{text}");
    project.edit("checkpoint.xml", ">a<", ">by hand<");
    project.db.execute("CREATE TABLE seen (value text)");
    project.piton("run p.dtsx").succeeds().restored(&["Set"]);
    assert_eq!(project.db.lines("SELECT * FROM seen"), ["by hand"]);
}

#[test]
fn rule_09_variables_of_every_type_resume_exactly() {
    let values = [
        (2, "0", "(DT_I2)-32768"),
        (3, "0", "2147483647"),
        (4, "0", "(DT_R4)0.1"),
        (5, "0", "(DT_R8)1 / 3"),
        (7, "1/1/2000", r#"(DT_DATE)"2024-02-29 23:59:58.123""#),
        (8, "", r#"" <a> & \"é😀\"\r\n\t\x0001 _x0041_ ""#),
        (11, "0", "TRUE"),
        (14, "0", "(DT_DECIMAL,4)12345678901234.5678"),
        (16, "0", "(DT_I1)-128"),
        (17, "0", "(DT_UI1)255"),
        (19, "0", r#"(DT_UI4)"4294967295""#),
        (20, "0", "9007199254740993L"),
        (21, "0", r#"(DT_UI8)"18446744073709551615""#),
    ];
    let variables = values.map(|(code, first, _)| variable(&format!("v{code}"), code, first));
    let sets = values.map(|(code, _, value)| assign(&format!("Set {code}"), &format!("@v{code} = {value}")));
    let shown = values.map(|(code, ..)| format!("(DT_WSTR,99)@v{code}")).join(r#" + "|" + "#);
    let rest = [
        sql("Gate", GATE),
        assign("Show", &format!("@all = {shown}")),
        sql("Keep", "INSERT INTO seen VALUES (?)").bind(&["all"]),
    ];
    let project = Project::new();
    let steps = sets.into_iter().chain(rest).map(Xml::restart_point);
    project.write(
        "p.dtsx",
        package("Nightly").checkpoints().with(variables).listed(variable("all", 8, "")).in_order(steps),
    );
    project.db.execute("CREATE TABLE seen (value text)");
    project.piton("run p.dtsx").fails().failed(&["Gate"]);
    project.open_gate();
    project.piton("run p.dtsx").succeeds().ran(&["Gate", "Show", "Keep"]);
    project.piton("run p.dtsx").succeeds().restored(&[]);
    let seen = project.db.lines("SELECT * FROM seen");
    assert_eq!(seen[0], seen[1]);
    assert!(
        seen[0].contains("| <a> & \"é😀\"\r\n\t\u{1} _x0041_ |")
            && seen[0].ends_with("|9007199254740993|18446744073709551615")
    );
}

#[test]
fn rule_09_scopes_and_recordsets_resume() {
    for project in Project::on_each_database() {
        project.write(
            "p.yaml",
            "
connections: { db: sqlite:db.sqlite }
variables: { label: outer, id: 0, name: '', rows: { type: object } }
steps:
  - { name: Read, sql: SELECT * FROM source ORDER BY id, into: rows }
  - { name: Outer, set: { label: '\"outer, set\"' } }
  - name: Group
    variables: { label: inner }
    steps:
      - { name: Inner, set: { label: '\"inner, set\"' } }
      - { name: Gate, sql: SELECT * FROM gate }
      - { name: Keep inner, sql: 'INSERT INTO seen VALUES (0, ?, NULL)', params: ['@label'] }
  - name: Each
    foreach: { rows: rows, as: [id, name] }
    steps:
      - { name: Keep, sql: 'INSERT INTO seen VALUES (?, ?, ?)', params: ['@id', '@label', '@name'] }
",
        );
        project
            .db
            .execute("CREATE TABLE source (id integer, name text); INSERT INTO source VALUES (1, ' a<'), (2, '')");
        project.db.execute("CREATE TABLE seen (id integer, label text, name text)");
        project.piton("run p.yaml").fails();
        project.db.execute("DROP TABLE source");
        project.open_gate();
        project.piton("run p.yaml").succeeds().restored(&["Read", "Outer", "Inner"]);
        assert_eq!(
            project.db.lines("SELECT * FROM seen ORDER BY 1"),
            ["0|inner, set|NULL", "1|outer, set| a<", "2|outer, set|"]
        );
    }
}

#[test]
fn rule_09_resumes_without_the_writes_of_steps_that_rerun() {
    let project = Project::new();
    let inside = [assign("Add", "@n = @n + 1"), sql("Gate", GATE)].map(|task| task.set("FailParentOnFailure", true));
    let keep = sql("Keep", "CREATE TABLE seen AS SELECT ?").bind(&["n"]);
    let steps = [assign("Start", "@n = 10"), sequence("Group").in_order(inside), keep].map(Xml::restart_point);
    project.write("p.dtsx", package("Nightly").checkpoints().listed(variable("n", 3, 0)).in_order(steps));
    project.piton("run p.dtsx").fails().ran(&["Start", "Add"]);
    project.piton("run p.dtsx").fails().ran(&["Add"]);
    project.open_gate();
    project.piton("run p.dtsx").succeeds();
    assert_eq!(project.db.lines("SELECT * FROM seen"), ["11"]);
}

#[test]
fn rule_12_finished_steps_resume_on_parallel_branches_and_in_nested_containers() {
    let project = Project::new();
    let wait = sql("Gate", GATE).restart_point();
    let nested = sequence("Outer").listed(sequence("Inner").in_order([
        log("Deep"),
        shell("After side", "until [ -e side ]; do sleep 0.01; done"),
        wait,
        log("Last"),
    ]));
    let side = sequence("Side").in_order([log("Beside"), shell("Signal", "touch side")]);
    project.write("p.dtsx", package("Nightly").checkpoints().with([nested, side]));
    project.piton("run p.dtsx").fails();
    project.open_gate();
    project.piton("run p.dtsx").succeeds();
    assert_eq!(project.log(), ["Beside", "Deep", "Last"]);
}

#[test]
fn rule_12_resumes_on_the_branch_that_was_chosen() {
    let project = Project::new();
    let branch = |to, test| constraint("First", to).set("EvalOp", 3).set("Expression", test);
    let chosen =
        sequence("Chosen").in_order([assign("Flip", "@n = 1"), sql("Gate", GATE).restart_point(), log("Last")]);
    let steps = package("Nightly").checkpoints().listed(variable("n", 3, 0)).with([log("First"), chosen, log("Other")]);
    project.write("p.dtsx", steps.with([branch("Chosen", "@n == 0"), branch("Other", "@n == 1")]));
    project.piton("run p.dtsx").fails();
    project.open_gate();
    project.piton("run p.dtsx").succeeds();
    assert_eq!(project.log(), ["First", "Last"]);
}

#[test]
fn rule_07_a_later_format_is_an_error() {
    let project = Project::new();
    project.write("p.dtsx", three_steps().checkpoints());
    project.piton("run p.dtsx").fails();
    project.edit("checkpoint.xml", r#"piton:Version="1""#, r#"piton:Version="2""#);
    project.piton("run p.dtsx").fails().ran(&[]).says("version 2");
}
