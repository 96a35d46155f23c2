//! Owners that are alive, killed, frozen or cut off.

use piton_testkit::Postgres;

use super::Cluster;
use crate::support::{Outcome, Project, Running, wait_until};

/// `Wait` sleeps inside its transaction, after it has added its row.
const SLEEPING: &str = r#"
  - { name: First, sql: "INSERT INTO log VALUES ('First')" }
  - { name: Wait, sql: "INSERT INTO log VALUES ('Wait'); INSERT INTO log SELECT '' FROM pause, pg_sleep(seconds)" }
  - { name: Third, sql: "INSERT INTO log VALUES ('Third')" }"#;
const PROGRAM: &str = r#"
  - { name: Wait, repeatable: true, run: [sh, -c, "touch waiting; until [ -e go ] || [ ! -e waiting ]; do sleep 0.02; done"] }
  - { name: Last, sql: "INSERT INTO log VALUES ('Last')" }"#;

impl Cluster {
    fn sessions(&self, test: &str) -> u64 {
        self.db.count(&format!("pg_stat_activity WHERE datname = current_database() AND {test}"))
    }

    /// Only this first run sleeps.
    fn start_sleeping(&self, seconds: u32) -> Running {
        self.db.execute(&format!("CREATE TABLE pause AS SELECT {seconds} AS seconds"));
        let mut run = self.here.spawn("run p.yaml");
        run.wait_until("the statement runs", |_| self.sessions("wait_event = 'PgSleep'") == 1);
        self.db.execute("DELETE FROM pause");
        run
    }

    fn end_checkpoint_session(&self) {
        self.store.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity \
         WHERE datname = current_database() AND application_name = 'piton'",
        );
    }

    fn start_program(&self) -> Running {
        let mut run = self.here.spawn("run p.yaml");
        run.wait_until("the program runs", |_| self.here.has("waiting"));
        run
    }
}

fn once_the_lease_has_run_out(project: &Project, line: &str) -> Outcome {
    wait_until("the lease runs out", || project.piton("status p.yaml").json()[0]["state"] == "interrupted");
    project.piton(line)
}

#[test]
fn rule_11_a_live_owner_is_named_and_a_killed_one_is_replaced_at_once() {
    for cluster in Cluster::each(SLEEPING) {
        let run = cluster.start_sleeping(60);
        let holder = format!("process {}", run.id());
        for command in ["run", "run --fresh", "resume", "reset"] {
            cluster.there.piton(&format!("{command} p.yaml")).refuses().says(&holder).says("its lease runs out");
        }
        cluster.there.piton_plain("status p.yaml").succeeds().prints(&holder);
        run.kill();
        cluster.there.piton("run p.yaml").succeeds().restored(&["First"]);
        assert_eq!(cluster.log(), ["First", "Third", "Wait"]);
    }
}

#[test]
fn an_owner_keeps_its_lease_through_a_long_statement() {
    let mut cluster = Cluster::new(Postgres::database(), SLEEPING);
    cluster.here.set_env("PITON_LEASE", "2s");
    let run = cluster.start_sleeping(60);
    std::thread::sleep(std::time::Duration::from_millis(2500));
    cluster.there.piton("run p.yaml").refuses().says("is held by");
    run.signal(libc::SIGTERM);
    run.finish().exits(3);
    cluster.there.piton("run p.yaml").succeeds().restored(&["First"]);
}

#[test]
fn an_owner_frozen_in_an_open_transaction_commits_nothing_when_it_wakes() {
    for (command, log) in [("run p.yaml", &["First", "Third", "Wait"][..]), ("reset p.yaml", &["First"])] {
        for mut cluster in Cluster::each(SLEEPING) {
            cluster.here.set_env("PITON_LEASE", "1s");
            let run = cluster.start_sleeping(1);
            run.signal(libc::SIGSTOP);
            once_the_lease_has_run_out(&cluster.there, command).succeeds();
            let row = || cluster.store.lines("SELECT epoch, holder, kind, finished, last_line FROM piton_checkpoints");
            let before = row();
            run.signal(libc::SIGCONT);
            run.finish().refuses().says("was taken over");
            assert_eq!(cluster.log(), log);
            assert_eq!(row(), before);
            assert_eq!(cluster.store.count("piton_checkpoint_lines"), 0);
        }
    }
}

#[test]
fn a_frozen_owners_procedure_is_ended_before_anyone_is_asked_about_it() {
    let steps = r#"
  - { name: Call, sql: "DO $$ BEGIN PERFORM pg_sleep(seconds) FROM pause; INSERT INTO log VALUES ('Call'); END $$" }"#;
    let mut cluster = Cluster::new(Postgres::database(), steps);
    cluster.here.set_env("PITON_LEASE", "1s");
    let run = cluster.start_sleeping(60);
    run.signal(libc::SIGSTOP);
    once_the_lease_has_run_out(&cluster.there, "run p.yaml").refuses().says("not known whether its work was done");
    assert_eq!(cluster.sessions("wait_event = 'PgSleep'"), 0);
    cluster.there.piton("resume p.yaml --from Call").succeeds();
    run.signal(libc::SIGCONT);
    run.finish().refuses();
    assert_eq!(cluster.log(), ["Call"]);
}

#[test]
fn an_owner_that_loses_its_checkpoints_connection_stops() {
    let mut cluster = Cluster::new(Postgres::database(), SLEEPING);
    cluster.here.set_env("PITON_LEASE", "1s");
    let run = cluster.start_sleeping(60);
    cluster.end_checkpoint_session();
    run.finish().fails().says("cannot use the checkpoint").says("piton resume");
    cluster.there.piton("run p.yaml").succeeds().restored(&["First"]);
    assert_eq!(cluster.log(), ["First", "Third", "Wait"]);
}

#[test]
fn a_step_that_cannot_be_fenced_is_refused_while_its_process_may_live() {
    let mut cluster = Cluster::new(Postgres::database(), PROGRAM);
    cluster.here.set_env("PITON_LEASE", "1s");
    let run = cluster.start_program();
    let Cluster { here, there, .. } = &cluster;
    let holder = format!("process {}", run.id());
    run.signal(libc::SIGSTOP);
    for (machine, command) in [(there, "run"), (there, "run --fresh"), (there, "reset"), (here, "resume")] {
        let refusal = once_the_lease_has_run_out(machine, &format!("{command} p.yaml")).refuses();
        refusal.says(&holder).says("`Wait`, which runs a program");
    }
    here.piton("resume p.yaml --take-over").refuses().says("is still alive on this machine");
    run.kill();
    there.write("go", "");
    for command in ["run p.yaml --force", "resume p.yaml --dry-run"] {
        there.piton(command).refuses().says(&holder);
    }
    there.piton("resume p.yaml --dry-run --take-over").succeeds();
    there.piton("resume p.yaml").refuses();
    there.piton("resume p.yaml --take-over").succeeds().says("accepted by --take-over");
    assert_eq!(cluster.log(), ["Last"]);
}

#[test]
fn a_refused_takeover_gives_the_same_command_with_the_decision() {
    for command in ["run p.yaml", "run p.yaml --fresh", "resume p.yaml", "reset p.yaml"] {
        let cluster = Cluster::new(Postgres::database(), PROGRAM);
        cluster.start_program().kill();
        cluster.there.write("go", "");
        let [next] = &cluster.there.piton(command).refuses().next()[..] else { panic!("not one command") };
        let words: Vec<_> = next.split(' ').filter(|word| *word != "--checkpoint" && !word.contains("://")).collect();
        assert_eq!(words.join(" "), format!("piton {command} --take-over"));
        cluster.there.shell(next).succeeds();
        assert_eq!(cluster.log().len(), usize::from(!command.starts_with("reset")));
    }
}

#[test]
fn taking_over_accepts_no_edit_and_displaces_no_live_owner() {
    let steps = format!("\n  - {{ name: First, sql: \"INSERT INTO log VALUES ('First')\" }}{PROGRAM}");
    let mut cluster = Cluster::new(Postgres::database(), &steps);
    cluster.there.set_env("PITON_TAKE_OVER", "true");
    let run = cluster.start_program();
    let there = &cluster.there;
    there.piton("run p.yaml").refuses().says("is held by");
    run.kill();
    there.write("go", "");
    there.edit("p.yaml", "('First')", "('Edited')");
    there.piton("run p.yaml").refuses().says("`First` has finished, but");
    there.edit("p.yaml", "('Edited')", "('First')");
    there.piton("run p.yaml").succeeds();
    assert_eq!(cluster.log(), ["First", "Last"]);
}

#[test]
fn an_owner_is_not_taken_for_shut_out_when_its_connection_now_leads_elsewhere() {
    let mut cluster = Cluster::new(Postgres::database(), SLEEPING);
    let other = Postgres::database();
    cluster.there.set_env("DB", other.url());
    cluster.start_sleeping(60).kill();
    cluster.there.piton("reset p.yaml").refuses().says("where `db` no longer leads");
}

#[test]
fn a_killed_owners_program_is_ended_before_other_machines_learn_of_the_death() {
    let cluster = Cluster::new(Postgres::database(), &PROGRAM.replace("touch waiting", "echo $$ >id; touch waiting"));
    cluster.start_program().kill();
    cluster.here.piton("run p.yaml --max-age 1ns").refuses().says("--max-age");
    let command = std::fs::read(format!("/proc/{}/cmdline", cluster.here.read("id").trim()));
    assert!(command.unwrap_or_default().is_empty());
}

#[test]
fn on_its_own_machine_a_killed_owner_is_known_to_have_ended() {
    let cluster = Cluster::new(Postgres::database(), PROGRAM);
    cluster.start_program().kill();
    cluster.here.write("go", "");
    cluster.here.piton("run p.yaml").succeeds();
    assert_eq!(cluster.here.list("tmp"), ["empty"]);
}

#[test]
fn sqlite_cannot_be_fenced() {
    let steps = r#"
  - name: Load
    flow:
      - read: { sql: SELECT 1 AS n FROM pause CROSS JOIN pg_sleep(seconds), connection: db }
      - write: { table: copy, connection: local }"#;
    let cluster = Cluster::new(Postgres::database(), steps);
    for machine in [&cluster.here, &cluster.there] {
        machine.edit("p.yaml", "{ db:", "{ local: 'sqlite:db.sqlite', db:");
        machine.db.execute("CREATE TABLE copy (n integer)");
    }
    cluster.start_sleeping(60).kill();
    cluster.there.piton("run p.yaml").refuses().says("`Load`, which writes to `local`");
}

#[test]
fn a_flow_with_files_is_taken_over_unasked_and_its_woken_owner_leaves_them_alone() {
    for (is_same_disk, commit) in [(true, "2"), (true, "all"), (false, "2")] {
        let steps = format!(
            r#"
  - name: Load
    flow:
      - read: {{ csv: in.csv, types: {{ step: int }} }}
        rejects: [{{ write: {{ csv: rejected.csv }} }}]
      - write: {{ table: log, commit: {commit} }}
      - write: {{ csv: out.csv }}"#
        );
        let mut cluster = Cluster::new(Postgres::database(), &steps);
        cluster.here.set_env("PITON_LEASE", "1s");
        cluster.db.execute(
            "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS \
             $$ BEGIN PERFORM pg_sleep(seconds) FROM pause WHERE NEW.step = '4'; RETURN NEW; END $$; \
             CREATE TRIGGER slow BEFORE INSERT ON log FOR EACH ROW EXECUTE FUNCTION slow()",
        );
        let Cluster { here, there, .. } = &cluster;
        for machine in [here, there] {
            machine.write("in.csv", "step\n1\nbad\n2\n3\n4\nworse\n5\n");
        }
        let run = cluster.start_sleeping(60);
        run.signal(libc::SIGSTOP);
        let next = if is_same_disk { here } else { there };
        once_the_lease_has_run_out(next, "run p.yaml").succeeds();
        run.signal(libc::SIGCONT);
        run.finish().refuses().says("was taken over");
        assert_eq!(cluster.log(), ["1", "2", "3", "4", "5"]);
        assert_eq!(next.read("out.csv"), "step\n1\n2\n3\n4\n5\n");
        assert_eq!(next.read("rejected.csv").lines().count(), 3);
        assert_eq!(here.has("rejected.csv"), is_same_disk);
    }
}

#[test]
fn an_owner_that_wakes_after_a_refused_takeover_says_that_it_has_ended() {
    for mut cluster in Cluster::each(PROGRAM) {
        cluster.here.set_env("PITON_LEASE", "1s");
        let run = cluster.start_program();
        run.signal(libc::SIGSTOP);
        once_the_lease_has_run_out(&cluster.there, "run p.yaml").refuses().says("is not known to have ended");
        run.signal(libc::SIGCONT);
        run.finish().refuses().says("was taken over");
        cluster.there.write("go", "");
        cluster.there.piton("run p.yaml").succeeds();
        assert_eq!(cluster.log(), ["Last"]);
    }
}

#[test]
fn a_session_that_opens_after_the_checkpoint_was_lost_is_never_used() {
    let mut cluster = Cluster::new(Postgres::database(), SLEEPING);
    // No renewal tells it, and the server keeps it waiting for its first session.
    cluster.here.set_env("PITON_LEASE", "1h");
    cluster.here.set_env("DB", format!("{}?options=-cpost_auth_delay%3D5", cluster.db.url()));
    let mut run = cluster.here.spawn("run p.yaml");
    run.wait_for_start("First");
    cluster.end_checkpoint_session();
    run.finish().fails().says("cannot use the checkpoint");
    assert!(!cluster.db.has_table("piton_commits"));
}

#[test]
fn of_processes_that_start_together_one_runs_each_key() {
    for cluster in Cluster::each(SLEEPING) {
        cluster.db.execute("CREATE TABLE pause (seconds integer)");
        let machines = [&cluster.here, &cluster.there, &cluster.there];
        let runs = machines.map(|machine| ["a", "b"].map(|key| machine.spawn(&format!("run p.yaml --run-key {key}"))));
        for outcome in runs.into_iter().flatten().map(Running::finish) {
            if outcome.code != Some(0) {
                outcome.refuses().says("is held by");
            }
        }
        assert_eq!(cluster.log(), ["First", "First", "Third", "Third", "Wait", "Wait"]);
    }
}
