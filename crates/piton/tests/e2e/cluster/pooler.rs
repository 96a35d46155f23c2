//! PgBouncer in front of the checkpoint or of a destination.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use piton_testkit::{Postgres, TestDatabase};

use super::Cluster;
use crate::support::wait_until;

const PROGRAM: &str = "/usr/sbin/pgbouncer";
const STEP: &str = "\n  - { name: Only, sql: \"INSERT INTO log VALUES ('Only')\" }";

struct Pooler {
    child: Child,
    port: u16,
    _settings: tempfile::NamedTempFile,
}

impl Pooler {
    /// `settings` are lines of its file.
    fn start(database: &TestDatabase, settings: &str) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let (url, server, user, password) = (database.url(), Postgres::port(), Postgres::USER, Postgres::PASSWORD);
        let name = url.rsplit('/').next().unwrap();
        let mut file = tempfile::NamedTempFile::new().unwrap();
        write!(
            file,
            "[databases]\npooled = host=127.0.0.1 port={server} dbname={name} user={user} password={password}\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n\
             server_tls_sslmode = prefer\n{settings}\n"
        )
        .unwrap();
        let mut command = Command::new(PROGRAM);
        // It refuses to stay root.
        command.args((file.path().metadata().unwrap().uid() == 0).then_some("--user=nobody"));
        let child = command.arg(file.path()).stderr(Stdio::null()).spawn().unwrap();
        let pooler = Self { child, port, _settings: file };
        wait_until("the pooler listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        pooler
    }

    fn url(&self) -> String {
        format!("postgres://{}@127.0.0.1:{}/pooled", Postgres::USER, self.port)
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn only_a_pool_of_whole_sessions_is_used() {
    if !Path::new(PROGRAM).exists() {
        return writeln!(std::io::stderr(), "skipped: the test through a pooler, which needs {PROGRAM}").unwrap();
    }
    for variable in ["PITON_CHECKPOINT", "DB"] {
        let mut cluster = Cluster::new(Postgres::database(), STEP);
        let mut run_through = |settings| {
            let pooler = Pooler::start(if variable == "DB" { &cluster.db } else { &cluster.store }, settings);
            cluster.here.set_env(variable, pooler.url());
            cluster.here.piton("run p.yaml")
        };
        for settings in [
            "pool_mode = transaction",
            "pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 3",
            "pool_mode = transaction\ndefault_pool_size = 1",
        ] {
            run_through(settings).fails().says("is a pooler in transaction mode");
        }
        run_through("pool_mode = session").succeeds();
        if variable == "DB" {
            // To piton, this is a transaction that was lent another session.
            cluster.db.execute(
                "CREATE FUNCTION unmark() RETURNS trigger LANGUAGE plpgsql AS \
                 'BEGIN PERFORM pg_advisory_unlock_all(); RETURN NULL; END'; \
                 CREATE TRIGGER unmark AFTER INSERT ON log EXECUTE FUNCTION unmark()",
            );
            run_through("pool_mode = session").fails().says("cannot be shut out");
        }
        assert_eq!(cluster.log(), ["Only"]);
    }
}
