//! Steps that show how often they ran, and that fail or wait until a test lets them pass.

use super::Project;
use super::dtsx::{Xml, package, shell, sql};

pub const STEPS: [&str; 3] = ["First", "Second", "Third"];
/// Fails until [`Project::open_gate`].
pub const GATE: &str = "SELECT * FROM gate";

/// Adds its name to the table `log`.
pub fn log(name: &str) -> Xml {
    sql(name, &logged(name))
}

pub fn logged(name: &str) -> String {
    format!("CREATE TABLE IF NOT EXISTS log (step text); INSERT INTO log VALUES ('{name}')")
}

/// Writes its process ID to `waiting`, and ends when there is a file `go`.
pub fn waiting(name: &str) -> Xml {
    shell(name, "echo $$ > $$; mv $$ waiting; until [ -e go ]; do sleep 0.02; done")
}

/// Restart points, of which the second is the gate. It has no checkpoint properties.
pub fn three_steps() -> Xml {
    package("Nightly").in_order([log("First"), sql("Second", GATE), log("Third")].map(Xml::restart_point))
}

pub fn three_steps_in_yaml() -> String {
    let steps = STEPS.into_iter().zip([logged("First"), GATE.to_owned(), logged("Third")]);
    let steps: String = steps.map(|(name, sql)| format!("  - name: {name}\n    sql: {sql}\n")).collect();
    format!("name: Nightly\nconnections:\n  db: sqlite:db.sqlite\nsteps:\n{steps}")
}

impl Project {
    pub fn open_gate(&self) {
        self.db.execute("CREATE TABLE gate (open integer)");
    }

    /// What the `log` steps have added, sorted.
    pub fn log(&self) -> Vec<String> {
        if self.db.has_table("log") { self.db.lines("SELECT step FROM log ORDER BY 1") } else { Vec::new() }
    }

    /// The checkpoints in the state folder.
    pub fn kept_checkpoints(&self) -> Vec<std::path::PathBuf> {
        self.state_files().into_iter().filter(|file| file.extension().is_some_and(|kind| kind == "xml")).collect()
    }
}
