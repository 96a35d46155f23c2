//! Small packages. No table has a key, so that work done twice shows. Each package comes with facts about its results,
//! so that the reference run is itself checked.

mod combining;
mod control;
mod database_rows;
mod flows;
mod retries;
mod structured;
mod transforms;

pub use combining::*;
pub use control::*;
pub use database_rows::*;
pub use flows::*;
pub use retries::*;
pub use structured::*;
pub use transforms::*;

use crate::world::{PACKAGE, Results, Scenario};

const SCHEMA: &str = "
    CREATE TABLE log (step text, value bigint);
    CREATE TABLE sales (id bigint, note text);
    CREATE TABLE large (id bigint, note text);";

pub struct Known {
    pub scenario: Scenario,
    /// The package goes on past its load whatever that fails of, so a disk error there changes the results by right.
    pub handles_any_error: bool,
    /// For tables and files, how many lines they end with.
    counts: Vec<(&'static str, usize)>,
    /// The row in which the package leaves its variable.
    total: Option<i64>,
}

impl Known {
    /// The steps may use the variables `n`, `i`, `file` and `rows`.
    fn new(steps: &str, counts: &[(&'static str, usize)], total: Option<i64>) -> Known {
        let last = total.map(|_| "  - { name: Total, sql: \"INSERT INTO log VALUES ('total', ?)\", params: ['@n'] }\n");
        let package = format!(
            "variables: {{ n: 0, i: 0, file: '', rows: {{ type: object }} }}\nconnections: {{ db: '${{DATABASE}}' }}\nsteps:{steps}\n{}",
            last.unwrap_or_default()
        );
        let scenario =
            Scenario { files: vec![(PACKAGE.into(), package)], schema: SCHEMA.into(), arguments: Vec::new() };
        Known { scenario, handles_any_error: false, counts: counts.to_vec(), total }
    }

    fn file(mut self, name: &str, content: impl Into<String>) -> Known {
        self.scenario.files.push((name.into(), content.into()));
        self
    }

    fn edit(mut self, old: &str, new: &str) -> Known {
        let package = &mut self.scenario.files[0].1;
        *package = package.replace(old, new);
        self
    }

    fn retained(self) -> Known {
        self.edit("'${DATABASE}'", "{ url: '${DATABASE}', retain: true }")
    }

    fn commit_every(mut self, rows: usize) -> Known {
        self.scenario.arguments = vec!["--commit-every".into(), rows.to_string()];
        self
    }

    pub fn verify(&self, results: &Results) {
        for (name, count) in &self.counts {
            assert_eq!(results.lines(name).len(), *count, "lines of {name}");
        }
        let log = results.lines("table log");
        assert!(self.total.is_none_or(|total| log.contains(&format!("total|{total}"))), "{log:?}");
    }
}

fn sales(ids: impl IntoIterator<Item = usize>) -> String {
    let row = |id: usize| match id % 5 {
        0 => format!("{id},\"two\nlines, é\"\n"),
        _ => format!("{id},sale number {id}\n"),
    };
    ids.into_iter().map(row).fold("id,note\n".to_owned(), |text, row| text + &row)
}
