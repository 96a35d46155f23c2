//! Checkpoints in a database, used from several machines.

mod commands;
mod namesakes;
mod owners;
mod pooler;

use piton_testkit::{Postgres, SqlServer, TestDatabase};

use crate::support::Project;

/// Two machines that share only their databases.
struct Cluster {
    store: TestDatabase,
    db: TestDatabase,
    here: Project,
    there: Project,
}

impl Cluster {
    /// The steps reach a PostgreSQL database as `db`, which has the table `log`.
    fn new(store: TestDatabase, steps: &str) -> Self {
        let db = Postgres::database();
        db.execute("CREATE TABLE log (step text)");
        let [here, there] = [(); 2].map(|()| {
            let mut project = Project::new();
            project.write("p.yaml", format!("connections: {{ db: '${{DB}}' }}\nsteps:{steps}\n"));
            project.write("tmp/empty", "");
            project.set_env("TMPDIR", project.path("tmp").display());
            project.set_env("DB", db.url());
            project.set_env("PITON_CHECKPOINT", store.url());
            project
        });
        Cluster { store, db, here, there }
    }

    /// One for each kind of server that can keep the checkpoint.
    fn each(steps: &str) -> impl Iterator<Item = Self> {
        [Postgres::database()].into_iter().chain(SqlServer::database()).map(move |store| Self::new(store, steps))
    }

    fn log(&self) -> Vec<String> {
        self.db.lines("SELECT step FROM log ORDER BY 1")
    }
}
