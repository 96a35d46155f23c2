//! Rule 18: commit markers.

use piton_testkit::{CommitProxy, Loss, Postgres};

use crate::support::dtsx::{package, sql};
use crate::support::{Project, log, three_steps, three_steps_in_yaml};

const LOAD: &str = "
connections: { db: sqlite:db.sqlite }
variables: { id: 0, rows: 0 }
steps:
  - { name: Open, sql: INSERT INTO batches VALUES (7) RETURNING id, into: [id] }
  - name: Load
    flow: [{ read: { csv: in.csv } }, { count: rows }, { write: { table: items } }]
  - { name: Close, sql: 'INSERT INTO totals VALUES (?, ?)', params: ['@id', '@rows'] }
";

fn prepare(project: &Project) {
    project.write("p.yaml", LOAD);
    project.write("in.csv", "name\na\nb\n");
    project.db.execute("CREATE TABLE batches (id integer); CREATE TABLE items (name text); CREATE TABLE totals (id integer, n integer)");
}

#[track_caller]
fn assert_loaded_once(project: &Project) {
    assert_eq!((project.db.count("batches"), project.db.count("items")), (1, 2));
    assert_eq!(project.db.lines("SELECT * FROM totals"), ["7|2"]);
    assert_eq!(project.db.count("piton_commits"), 0);
}

#[test]
fn rule_18_resumes_with_the_steps_results_after_a_crash_between_commit_and_checkpoint() {
    for project in Project::on_each_database() {
        for step in ["Open", "Load"] {
            prepare(&project);
            // The last step is killed, and the checkpoint is then cut back to just before `step` was recorded.
            project
                .write("p.yaml", format!("{LOAD}  - {{ name: Crash, run: [sh, -c, '[ -e go ] || kill -9 $PPID'] }}\n"));
            project.edit("p.yaml", "  - { name: Close", "  # { name: Close");
            project.edit(
                "p.yaml",
                "  - name: Load\n",
                if step == "Open" { "  - name: Load\n    disabled: true\n" } else { "  - name: Load\n" },
            );
            assert_eq!(project.piton("run p.yaml --checkpoint checkpoint.xml").code, None);
            let journal = project.read("checkpoint.xml");
            let results =
                journal.match_indices("\"wrote\"").map(|(at, _)| at).nth(usize::from(step == "Load")).expect(&journal);
            project.write("checkpoint.xml", &journal[..results]);
            project.write("p.yaml", LOAD);
            project.piton("resume p.yaml").succeeds();
            assert_loaded_once(&project);
            project.db.execute("DROP TABLE batches; DROP TABLE items; DROP TABLE totals");
        }
    }
}

#[test]
fn rule_18_resumes_after_any_commit_or_its_reply_is_lost() {
    for loss in [Loss::Reply, Loss::Request] {
        for nth in 1..=3 {
            let mut project = Project::on_postgres();
            prepare(&project);
            let proxy = CommitProxy::start(&project.db, nth, loss);
            project.set_env("PITON_CONNECTION_DB", proxy.url());
            project.piton("run p.yaml");
            assert!(proxy.commits() >= nth);
            project.piton("resume p.yaml").succeeds();
            assert_loaded_once(&project);
        }
    }
}

#[test]
fn rule_18_the_table_can_be_named_and_is_emptied_after_the_resume() {
    for project in Project::on_each_database() {
        project.write("p.yaml", three_steps_in_yaml() + "checkpoint: { table: etl_marks }\n");
        project.piton("run p.yaml").fails();
        assert_eq!(project.db.count("etl_marks"), 1);
        project.open_gate();
        project.piton("run p.yaml").succeeds().restored(&["First"]);
        assert_eq!(project.db.count("etl_marks"), 0);
        assert!(!project.db.has_table("piton_commits"));
    }
}

#[test]
fn rule_18_reads_and_unasked_resumes_make_no_table() {
    for project in Project::on_each_database() {
        project.write("p.dtsx", three_steps());
        project.piton("run p.dtsx").fails();
        project.open_gate();
        project.piton("resume p.dtsx").succeeds().restored(&["First"]);
        project.write("read.dtsx", package("Reader").checkpoints().listed(sql("Read", "SELECT count(*) FROM log")));
        project.piton("run read.dtsx").succeeds();
        assert!(!project.db.has_table("piton_commits"));
    }
}

#[test]
fn rule_18_procedures_own_transactions_and_vacuum_are_sent_as_written() {
    for project in Project::on_each_database() {
        let mut steps =
            vec![log("First"), sql("Own", "BEGIN; INSERT INTO log VALUES ('Own'); COMMIT"), sql("Vacuum", "VACUUM")];
        if project.db.is_postgres() {
            project.db.execute("CREATE PROCEDURE work() LANGUAGE plpgsql AS $$ BEGIN COMMIT; END $$");
            steps.push(sql("Call", "CALL work()"));
        }
        project.write("p.dtsx", package("Nightly").checkpoints().in_order(steps));
        project.piton("run p.dtsx").succeeds();
        assert_eq!(project.log(), ["First", "Own"]);
    }
}

#[test]
fn rule_18_prints_the_ddl_of_a_table_that_it_may_not_create_and_still_resumes() {
    let mut project = Project::on_postgres();
    let user = format!("loader_{}", project.db.name());
    project.db.execute(&format!(
        "CREATE ROLE {user} LOGIN PASSWORD '{}'; REVOKE CREATE ON SCHEMA public FROM PUBLIC;
         CREATE TABLE batches (id integer); GRANT ALL ON batches TO {user}",
        Postgres::PASSWORD
    ));
    project.set_env(
        "PITON_CONNECTION_DB",
        project.db.url().replacen(&format!("{}:", Postgres::USER), &format!("{user}:"), 1),
    );
    let steps = [sql("First", "INSERT INTO batches VALUES (1)"), sql("Second", "SELECT 1/0").restart_point()];
    project.write("p.dtsx", package("Nightly").checkpoints().in_order(steps));
    project.piton("run p.dtsx").fails().ran(&["First"]).says("CREATE TABLE").says("piton_commits");
    project.edit("p.dtsx", "1/0", "1");
    project.piton("run p.dtsx").succeeds().restored(&["First"]);
    assert_eq!(project.db.count("batches"), 1);
}
