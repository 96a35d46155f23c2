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

#[test]
fn the_whole_packages_in_the_reference_load() {
    let blocks = include_str!("../../../../../docs/yaml.md").split("```yaml").skip(1);
    let blocks: Vec<_> = blocks.filter_map(|block| block.split("```").next()).collect();
    assert!(blocks.len() >= 5);
    for block in blocks {
        assert!(!load(block).root.children().is_empty());
    }
}
