//! Databases that piton reaches through real ODBC drivers, and the tests through others.

use std::io::Write;
use std::sync::Once;

use crate::{Postgres, TestDatabase, mariadb};

pub struct Odbc;

impl Odbc {
    /// `is_built` says whether piton has the feature. Says, once, that the tests are skipped if not.
    pub fn is_tested(is_built: bool) -> bool {
        static SKIPPED: Once = Once::new();
        if !is_built {
            // The test harness would swallow `eprintln!`.
            let notice = "skipped: the tests through ODBC, which need the feature `odbc`";
            SKIPPED.call_once(|| drop(writeln!(std::io::stderr(), "{notice}")));
        }
        is_built
    }

    /// One for each driver, or none.
    pub fn databases(is_built: bool) -> impl Iterator<Item = TestDatabase> {
        [Self::mariadb, Self::postgres].into_iter().filter(move |_| Self::is_tested(is_built)).map(|make| make())
    }

    pub fn mariadb() -> TestDatabase {
        mariadb::database()
    }

    pub fn postgres() -> TestDatabase {
        let database = Postgres::database();
        TestDatabase { url: Self::postgres_url(Postgres::port(), &database.name()), ..database }
    }

    pub(crate) fn postgres_url(port: u16, database: &str) -> String {
        let (user, password) = (Postgres::USER, Postgres::PASSWORD);
        format!(
            "odbc:Driver={{PostgreSQL Unicode}};Server=127.0.0.1;Port={port};Database={database};UID={user};PWD={password}"
        )
    }
}
