//! What an operator sees: progress on a terminal, `status` with its history, and the report.

mod browser;
mod differences;
mod history;
mod report;
mod terminal;

use crate::support::Project;

/// A step that ends when there is a file `go`.
const WAIT: &str = "{ name: Wait, repeatable: true, run: [sh, -c, 'until [ -e go ]; do sleep 0.02; done'] }";

fn project(steps: &str) -> Project {
    let project = Project::new();
    project.write("p.yaml", format!("name: Nightly\nconnections: {{ db: 'sqlite:db.sqlite' }}\nsteps: {steps}\n"));
    project
}

/// Its step `Stage\Load` takes minutes.
fn slow_load() -> Project {
    let project = project(
        "
  - { name: First, sql: SELECT 1 }
  - name: Stage
    steps: [{ name: Load, flow: [{ read: { csv: in.csv } }, { write: { table: t } }] }]
  - { name: Last, sql: SELECT 1 }",
    );
    project.write("in.csv", format!("id\n{}", "7\n".repeat(4_000_000)));
    project.db.execute(
        "CREATE TABLE t (id integer);
         CREATE TRIGGER slow AFTER INSERT ON t BEGIN SELECT length(hex(randomblob(3000))); END",
    );
    project
}
