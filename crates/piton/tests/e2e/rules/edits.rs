//! Rule 27: edits that just work.

use piton_testkit::Postgres;

use crate::support::dtsx::{Xml, package, sequence, shell, sql, variable, xml};
use crate::support::{GATE, Project, log, three_steps, three_steps_in_yaml};

#[test]
fn rule_27_resumes_after_the_failed_and_later_steps_are_edited_replaced_added_or_removed() {
    let edits: [(Vec<Xml>, &[&str]); 4] = [
        (vec![log("Second"), sql("Third", "INSERT INTO log VALUES ('Edited')")], &["Edited", "First", "Second"]),
        (vec![shell("Second", "true"), log("Third")], &["First", "Third"]),
        (vec![log("Added"), sequence("Group").listed(log("Second"))], &["Added", "First", "Second"]),
        (vec![log("Third")], &["First", "Third"]),
    ];
    for (rest, expected) in edits {
        let project = Project::new();
        project.write("p.dtsx", three_steps().checkpoints());
        project.piton("run p.dtsx").fails();
        let steps = [log("First").restart_point()].into_iter().chain(rest);
        project.write("p.dtsx", package("Nightly").checkpoints().listed(variable("new", 3, 0)).in_order(steps));
        project.piton("run p.dtsx").succeeds().restored(&["First"]);
        assert_eq!(project.log(), expected);
    }
}

#[test]
fn rule_27_resumes_after_a_flow_that_committed_nothing_is_edited() {
    let project = Project::new();
    let flow =
        "  - name: Load\n    flow: [{ read: { csv: in.csv, types: { step: int } } }, { write: { table: log } }]\n";
    project.write("p.yaml", three_steps_in_yaml() + flow);
    project.write("in.csv", "step\nLoaded\n");
    project.open_gate();
    project.piton("run p.yaml").fails().failed(&["Load"]);
    project.edit("p.yaml", "step: int", "step: text");
    project.piton("run p.yaml").succeeds().ran(&["Load"]);
    assert_eq!(project.log(), ["First", "Loaded", "Third"]);
}

#[test]
fn rule_27_resumes_after_new_layout_and_descriptions() {
    let project = Project::new();
    project.write("p.dtsx", three_steps().checkpoints());
    project.write("p.yaml", three_steps_in_yaml());
    project.piton("run p.dtsx").fails();
    project.piton("run p.yaml").fails();
    project.open_gate();

    let layout = xml("DTS:DesignTimeProperties").text("<Objects><NodeLayout TopLeft='5,5'/></Objects>");
    project.write("p.dtsx", three_steps().checkpoints().set("VersionBuild", 7).set("VersionGUID", "{1}").child(layout));
    project.edit("p.dtsx", " DTS:ObjectName=", "\r\n\tDTS:Description=\"Explained\" DTS:ObjectName=");
    project.piton("run p.dtsx").succeeds().restored(&["First"]);
    project.edit("p.yaml", "    sql: ", "\n    # A comment\n    description: Explained\n    sql: >-\n      ");
    project.piton("run p.yaml").succeeds().restored(&["First"]);
}

#[test]
fn rule_27_resumes_after_a_new_password() {
    let mut project = Project::on_postgres();
    project.unset_env("PITON_CONNECTION_DB");
    let user = format!("owner_{}", project.db.name());
    project.db.execute(&format!("CREATE ROLE {user} SUPERUSER LOGIN PASSWORD 'old-word'"));
    let url =
        project.db.url().replace(&format!("{}:{}", Postgres::USER, Postgres::PASSWORD), &format!("{user}:old-word"));
    project.write("p.yaml", three_steps_in_yaml().replace("sqlite:db.sqlite", &url));
    project.piton("run p.yaml").fails().ran(&["First"]);
    project.db.execute(&format!("ALTER ROLE {user} PASSWORD 'new-word'"));
    project.edit("p.yaml", "old-word", "new-word");
    project.open_gate();
    project.piton("run p.yaml").succeeds().restored(&["First"]);
}

#[test]
fn rule_27_resumes_after_a_change_to_a_connection_that_no_finished_step_used_and_refuses_another() {
    let project = Project::new();
    let second = sql("Second", GATE).data(|data| data.set("Connection", "other")).restart_point();
    let package = package("Nightly").checkpoints().connection("other", "OLEDB", "sqlite:wrong.sqlite");
    project.write("p.dtsx", package.in_order([log("First"), second]));
    project.open_gate();
    project.piton("run p.dtsx").fails().failed(&["Second"]);
    project.piton("run p.dtsx --connection db=sqlite:elsewhere.sqlite").refuses().says("elsewhere.sqlite");
    project.edit("p.dtsx", "wrong.sqlite", "db.sqlite");
    project.piton("run p.dtsx").succeeds().restored(&["First"]);
}
