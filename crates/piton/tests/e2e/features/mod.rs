//! Each command, option, container, task and component, and what bad input makes them say.

mod bad_input;
mod caches;
mod combining;
mod combining_dtsx;
mod commands;
mod control_flow;
mod data_flow;
mod excel;
mod excel_dtsx;
mod flat_files;
mod next;
mod options;
mod other_files;
mod tasks;
mod transforms;

use std::fmt::Display;

use crate::support::Project;

/// A YAML package with the connection `db`.
fn yaml(rest: &str) -> String {
    format!("connections: {{ db: 'sqlite:db.sqlite' }}\n{}", rest.trim_start())
}

/// Two projects that each hold one form of the same package, with its file's name.
fn in_both_forms(dtsx: impl Display, rest_of_yaml: &str) -> [(Project, &'static str); 2] {
    [("p.dtsx", dtsx.to_string()), ("p.yaml", yaml(rest_of_yaml))].map(|(file, text)| {
        let project = Project::new();
        project.write(file, text);
        project.db.execute("CREATE TABLE log (step text)");
        (project, file)
    })
}
