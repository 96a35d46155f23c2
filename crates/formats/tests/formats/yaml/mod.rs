mod errors;
mod flow;
mod steps;

use piton_model::Package;

use crate::support::load_text;

/// A package with these steps, one database and one mail server.
fn with_steps(steps: &str) -> String {
    format!("connections:\n  db: sqlite:a.db\n  mail: smtp://localhost\nsteps: [{steps}]")
}

fn with_flow(items: &str) -> String {
    with_steps(&format!("{{name: f, flow: [{items}]}}"))
}

#[track_caller]
fn load(text: &str) -> Package {
    load_text("p.yaml", text).unwrap()
}
