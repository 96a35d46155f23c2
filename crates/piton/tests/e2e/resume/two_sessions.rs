//! A load that PostgreSQL holds back goes on over two sessions.

use std::fmt::Write;

use piton_testkit::{CommitProxy, Loss};

use crate::support::{Project, Running};

const ROWS: u64 = 24_000;
const COPYING: &str = "SELECT count(*) FROM pg_stat_progress_copy WHERE datname = current_database()";

/// The table's check makes the server slow, whatever the machine.
fn project(more_columns: &str) -> Project {
    let project = Project::on_postgres();
    let slow = "id % 500 <> 0 OR pg_sleep(CASE id WHEN 500 THEN 3 ELSE 0.04 END) IS NOT NULL";
    project.db.execute(&format!("CREATE TABLE t (id int CHECK ({slow}), note text {more_columns})"));
    let mut text = "id,note\n".to_owned();
    (1..=ROWS).for_each(|id| writeln!(text, "{id},{}", "x".repeat(1500)).unwrap());
    project.write("in.csv", text);
    let flow = "[{ read: { csv: in.csv, types: { id: int } } }, { write: { table: t } }]";
    project.write("p.yaml", format!("connections: {{ db: 'sqlite:x' }}\nsteps: [{{ name: Load, flow: {flow} }}]"));
    project
}

/// The number of rows, which must be the input's first.
#[track_caller]
fn committed(project: &Project) -> u64 {
    let found = project.db.lines("SELECT count(*), count(DISTINCT id), coalesce(max(id), 0) FROM t").remove(0);
    let rows = found.split('|').next().unwrap();
    assert_eq!(found, [rows; 3].join("|"));
    rows.parse().unwrap()
}

fn wait_for_two(project: &Project, running: &mut Running) {
    running.wait_until("two sessions load", |_| project.db.lines(COPYING) == ["2"]);
}

#[test]
fn a_kill_or_a_signal_leaves_the_first_rows_and_the_resume_adds_the_rest() {
    for signal in [libc::SIGKILL, libc::SIGTERM] {
        let project = project("");
        let mut running = project.spawn("run p.yaml");
        wait_for_two(&project, &mut running);
        running.signal(signal);
        running.finish();
        assert!(committed(&project) < ROWS);
        let mut running = project.spawn("resume p.yaml");
        running.wait_until("the load ends", |_| committed(&project) == ROWS);
        assert!(running.finish().succeeds().rows_read("Load") < ROWS);
        assert_eq!(committed(&project), ROWS);
    }
}

#[test]
fn the_earliest_rejected_row_is_named_whichever_session_has_it() {
    // Half a round is about 2,800 rows, so these two fall to different sessions.
    for first in [15_001, 17_801] {
        let project = project(&format!(", CONSTRAINT low CHECK (id < {first})"));
        project.piton("run p.yaml").fails().says(&format!("line {}:", first + 1));
        let rows = committed(&project);
        assert!(rows > 0 && rows < first);
        project.db.execute("ALTER TABLE t DROP CONSTRAINT low");
        assert_eq!(project.piton("run p.yaml").succeeds().rows_read("Load"), ROWS - rows);
        assert_eq!(committed(&project), ROWS);
    }
}

#[test]
fn a_lost_commit_of_either_session_is_settled() {
    for (nth, loss) in [(2, Loss::Reply), (2, Loss::Request), (3, Loss::Reply)] {
        let mut project = project("");
        let proxy = CommitProxy::start(&project.db, nth, loss);
        project.set_env("PITON_CONNECTION_DB", proxy.url());
        if loss == Loss::Request {
            project.piton("run p.yaml").fails().never_shows("not known");
            committed(&project);
        }
        project.piton("run p.yaml").succeeds();
        assert!(proxy.commits() > nth);
        assert_eq!(committed(&project), ROWS);
    }
}

#[test]
fn a_table_that_would_show_the_order_keeps_to_one_session() {
    let project = project(", place serial");
    project.piton("run p.yaml").succeeds();
    assert_eq!(project.db.lines("SELECT count(*) FROM t WHERE place = id"), [ROWS.to_string()]);
}
