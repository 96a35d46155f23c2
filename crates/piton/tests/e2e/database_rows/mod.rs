//! The components that ask or change a database row by row, on every database.

mod commands;
mod dimensions;
mod dtsx;
mod lookups;
mod tables;

use crate::support::Project;

fn projects() -> impl Iterator<Item = Project> {
    Project::on_each_database().into_iter().chain(Project::on_sql_server()).chain(Project::through_odbc())
}

/// Writes `p.yaml`: a flow from `in.csv`, whose column `id` is a number, through these items.
fn flow(project: &Project, items: &str) {
    let read = "{ read: { csv: in.csv, types: { id: int } } }";
    let steps = format!("steps:\n  - name: Load\n    flow: [{read}, {}]", items.replace('\n', " "));
    project.write("p.yaml", format!("connections: {{ db: 'sqlite:db.sqlite' }}\n{steps}"));
}

fn numbered(ids: impl IntoIterator<Item = u32>) -> String {
    ids.into_iter().fold("id,v\n".to_owned(), |text, id| text + &format!("{id},v{id}\n"))
}
