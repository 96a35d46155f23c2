//! What a script would do. Whatever is not known to be safe in a transaction is opaque.

mod foreign;
mod transact;

use std::collections::{BTreeSet, HashSet};

#[cfg(feature = "odbc")]
pub(crate) use foreign::implicit_commit;

use super::lexer::{Class, Token, Tokens};
use super::tables::{self, CREATE_OPTIONS, TEMPORARY, Table, Uses};
use super::{Dialect, builtins, split_batches, statements};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Changes nothing.
    Read,
    /// Can share a transaction with a commit marker.
    Plain,
    /// Must be sent as written, for the reason given.
    Opaque(String),
}

/// Table names are as [`table_key`](super::table_key) gives them. Those that views, triggers, functions and
/// procedures reach are not listed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Effect {
    pub kind: Kind,
    pub reads: Vec<String>,
    pub writes: Vec<String>,
    /// Those of `writes` that it changes other than by creating them or adding rows.
    pub alters: Vec<String>,
    /// Those in which it adds, changes or picks out rows.
    pub fills: Vec<String>,
    /// Those that it creates, drops or alters as a whole.
    pub defines: Vec<String>,
    /// By `TRUNCATE`, `DROP`, or `DELETE` without `WHERE`.
    pub empties: Vec<String>,
    /// The temporary tables that it creates and leaves.
    pub temporary: Vec<String>,
    /// It leaves something in the session: temporary tables, `SET`, `PRAGMA`, `ATTACH`.
    pub session_state: bool,
    /// It changes nothing else.
    pub only_session_state: bool,
    pub controls_transaction: bool,
}

/// Classes a whole script, which may have `GO` lines.
pub fn classify(text: &str, dialect: Dialect) -> Effect {
    classify_in_session(text, dialect, BTreeSet::new())
}

/// For a session that already has these temporary tables. [`Effect::temporary`] lists all that it has afterwards.
pub fn classify_in_session(text: &str, dialect: Dialect, temporary_tables: BTreeSet<String>) -> Effect {
    let temporary_schema = match dialect {
        Dialect::Sqlite => "temp",
        Dialect::Postgres => "pg_temp",
        Dialect::SqlServer | Dialect::Odbc(_) => "#",
    };
    let mut script =
        Script { is_tsql: dialect == Dialect::SqlServer, temporary_schema, temporary_tables, ..Script::default() };
    for batch in split_batches(text, dialect) {
        for statement in statements(&batch.text, dialect) {
            match dialect {
                Dialect::SqlServer => script.add_tsql(&statement.tokens),
                Dialect::Odbc(_) => script.add_foreign(&statement.tokens),
                Dialect::Sqlite | Dialect::Postgres => script.add(&statement.tokens),
            }
        }
    }
    Effect {
        kind: match script.opaque.or(script.opaque_if_lasting.filter(|_| script.lasting)) {
            Some(reason) => Kind::Opaque(reason),
            None if script.lasting || script.session_state => Kind::Plain,
            None => Kind::Read,
        },
        reads: script.reads.into_iter().collect(),
        writes: script.writes.into_iter().collect(),
        alters: script.alters.into_iter().collect(),
        fills: script.fills.into_iter().collect(),
        defines: script.defines.into_iter().collect(),
        empties: script.empties.into_iter().collect(),
        temporary: script.temporary_tables.into_iter().collect(),
        session_state: script.session_state,
        only_session_state: script.session_state && !script.lasting,
        controls_transaction: script.controls_transaction,
    }
}

#[derive(Default)]
struct Script {
    is_tsql: bool,
    opaque: Option<String>,
    /// A reason that counts only for a script that changes something.
    opaque_if_lasting: Option<String>,
    /// It may change something that outlasts the session.
    lasting: bool,
    session_state: bool,
    controls_transaction: bool,
    reads: BTreeSet<String>,
    writes: BTreeSet<String>,
    alters: BTreeSet<String>,
    fills: BTreeSet<String>,
    defines: BTreeSet<String>,
    empties: BTreeSet<String>,
    temporary_tables: BTreeSet<String>,
    temporary_schema: &'static str,
}

/// Kinds of object that `CREATE`, `ALTER` and `DROP` handle inside a transaction.
const TRANSACTIONAL_OBJECTS: &[&str] = &[
    "TABLE",
    "VIEW",
    "INDEX",
    "TRIGGER",
    "SCHEMA",
    "SEQUENCE",
    "FUNCTION",
    "PROCEDURE",
    "PROC",
    "SYNONYM",
    "TYPE",
    "DOMAIN",
    "EXTENSION",
    "ROLE",
    "USER",
    "POLICY",
    "RULE",
    "AGGREGATE",
    "COLLATION",
    "STATISTICS",
    "DEFAULT",
    "CAST",
    "OPERATOR",
];

impl Script {
    fn add(&mut self, tokens: &[Token]) {
        let Some(first) = tokens.get(tokens.skip(0, &["("])) else { return };
        let verb = if first.class == Class::Word { first.text.to_ascii_uppercase() } else { String::new() };
        let common = tables::common_tables(tokens, &tokens.closers());
        match verb.as_str() {
            "SELECT" | "WITH" | "VALUES" | "TABLE" | "SHOW" | "EXPLAIN" | "INSERT" | "UPDATE" | "DELETE" | "MERGE"
            | "REPLACE" => self.add_query(tokens, &verb, &common),
            "CREATE" | "ALTER" | "DROP" | "TRUNCATE" | "REFRESH" => self.add_definition(tokens, &verb, &common),
            "COPY" if tokens.iter().any(|token| token.is_any(&["TO", "PROGRAM"])) => {
                self.make_opaque("COPY reaches outside the database")
            }
            "COPY" => {
                let uses = tables::of_definition(tokens, &common);
                self.fills.extend(uses.writes.iter().map(|table| table.key.clone()));
                self.record(uses, false);
            }
            "ANALYZE" if matches!(&tables::table_list(tokens, 1)[..], [only] if self.is_temporary(only)) => {}
            "GRANT" | "REVOKE" | "COMMENT" | "ANALYZE" | "LOCK" | "NOTIFY" => self.lasting = true,
            "BEGIN" | "START" | "COMMIT" | "END" | "ROLLBACK" | "ABORT" | "SAVEPOINT" | "RELEASE" => {
                self.control_transaction()
            }
            "SET" | "PREPARE" if tokens.has(1, "TRANSACTION") => self.control_transaction(),
            "SET" if tokens.has_any(1, &["LOCAL", "CONSTRAINTS"]) => self.lasting = true,
            "SET" | "RESET" | "PREPARE" | "DEALLOCATE" => self.session_state = true,
            "PRAGMA" | "ATTACH" | "DETACH" | "DISCARD" | "USE" => {
                self.session_state = true;
                self.opaque.get_or_insert_with(|| format!("{verb} cannot run in a transaction"));
            }
            "CALL" | "EXEC" | "EXECUTE" | "DO" => self.make_opaque("it runs a procedure, which may commit on its own"),
            "VACUUM" | "REINDEX" | "CLUSTER" | "CHECKPOINT" => {
                self.make_opaque(&format!("{verb} cannot always run in a transaction"))
            }
            "" => self.make_opaque("it has a statement that piton does not know"),
            _ => self.make_opaque(&format!("piton does not know what {verb} does")),
        }
        if !matches!(verb.as_str(), "CREATE" | "ALTER" | "GRANT" | "REVOKE" | "PREPARE") {
            self.add_unseparated(tokens);
        }
    }

    /// Transact-SQL needs no semicolons, so a further statement can start anywhere.
    fn add_unseparated(&mut self, tokens: &[Token]) {
        for at in (1..tokens.len()).filter(|&at| !tokens.has_any(at - 1, &["OR", ".", "AS", ",", "(", "SELECT"])) {
            if tokens[at].is_any(&["EXEC", "EXECUTE"]) {
                self.make_opaque("it runs a procedure, which may commit on its own");
            } else if tokens[at].is_any(&["COMMIT", "ROLLBACK"])
                || tokens[at].is("BEGIN") && tokens.has_any(at + 1, &["TRAN", "TRANSACTION"])
            {
                self.control_transaction();
            } else if tokens[at].is_any(&["CREATE", "ALTER", "DROP", "TRUNCATE"]) {
                self.lasting = true;
            }
        }
    }

    fn add_query(&mut self, tokens: &[Token], verb: &str, common: &HashSet<usize>) {
        let uses = tables::of_query(tokens, common);
        let changes_rows =
            !uses.writes.is_empty() || matches!(verb, "INSERT" | "UPDATE" | "DELETE" | "MERGE" | "REPLACE");
        // No function of SQL Server's can change anything.
        if !self.is_tsql {
            self.add_calls(tokens, 0, common);
        }
        let is_filled = |table: &&Table| uses.empties.iter().all(|emptied| emptied.key != table.key);
        self.fills.extend(uses.writes.iter().filter(is_filled).map(|table| table.key.clone()));
        self.record(uses, changes_rows);
    }

    fn add_calls(&mut self, tokens: &[Token], from: usize, common: &HashSet<usize>) {
        for at in (from..tokens.len()).filter(|at| is_call(tokens, *at) && !common.contains(at)) {
            let name = tokens[at].unquoted().to_lowercase();
            let in_other_schema = tokens.has(at.wrapping_sub(1), ".") && !tokens.has(at.wrapping_sub(2), "pg_catalog");
            if name.starts_with("dblink") {
                self.make_opaque("dblink works outside the transaction");
            } else if name == "set_config" || name.starts_with("pg_advisory_lock") {
                self.session_state = true;
            } else if in_other_schema || tokens[at].class != Class::Word || !builtins::is_harmless(&name) {
                self.lasting = true;
            }
        }
    }

    fn add_definition(&mut self, tokens: &[Token], verb: &str, common: &HashSet<usize>) {
        let object = tokens.skip(1, CREATE_OPTIONS);
        let has_words =
            |words: &[&str]| tokens.windows(words.len()).any(|run| run.iter().zip(words).all(|(t, w)| t.is(w)));
        if verb != "REFRESH" && has_words(&["CONCURRENTLY"]) {
            self.make_opaque("CONCURRENTLY cannot run in a transaction");
        } else if tokens.has(object, "TYPE") && has_words(&["ADD", "VALUE"]) {
            self.make_opaque("a new enum value cannot be used in the transaction that adds it");
        } else if verb != "TRUNCATE" && !tokens.has_any(object, TRANSACTIONAL_OBJECTS) {
            let object = tokens.get(object).filter(|token| token.class == Class::Word).map_or("", |token| token.text);
            self.make_opaque(&format!("{verb} {} may not run in a transaction", object.to_uppercase()));
        }
        let uses = tables::of_definition(tokens, common);
        let temporary = verb == "CREATE" && tokens[..object].iter().any(|token| token.is_any(TEMPORARY));
        let query = tokens.iter().position(|token| token.is("AS"));
        if let Some(query) = query.filter(|_| verb == "CREATE" && tokens.has(object, "TABLE")) {
            self.add_calls(tokens, query, common);
            self.fills.extend(uses.writes.iter().map(|table| table.key.clone()));
        }
        self.defines.extend(uses.writes.iter().filter(|_| verb != "TRUNCATE").map(|table| table.key.clone()));
        let dropped = uses.empties.iter().filter(|table| verb == "DROP" && self.is_temporary(table));
        let dropped: Vec<_> = dropped.map(|table| table.key.clone()).collect();
        self.session_state |= temporary;
        self.record(uses, !temporary);
        self.temporary_tables.retain(|key| !dropped.contains(key));
    }

    /// `changes` says that the statement changes something even if it names no table that it writes.
    fn record(&mut self, uses: Uses, changes: bool) {
        self.lasting |= changes && uses.writes.is_empty();
        for (table, declared_temporary) in uses.creates {
            if declared_temporary
                || self.is_tsql && self.is_temporary(&table)
                || table.schema.as_deref() == Some(self.temporary_schema)
            {
                self.temporary_tables.insert(table.key);
            } else {
                self.lasting = true;
            }
        }
        for table in uses.writes {
            if self.is_temporary(&table) {
                self.session_state = true;
            } else {
                self.lasting = true;
            }
            self.writes.insert(table.key);
        }
        self.alters.extend(uses.alters.into_iter().map(|table| table.key));
        self.reads.extend(uses.reads.into_iter().map(|table| table.key));
        self.empties.extend(uses.empties.into_iter().map(|table| table.key));
    }

    /// A temporary table hides a lasting one of its name, unless a schema is written.
    fn is_temporary(&self, table: &Table) -> bool {
        match &table.schema {
            _ if self.is_tsql => table.key.starts_with('#'),
            Some(schema) => schema == self.temporary_schema,
            None => self.temporary_tables.contains(&table.key),
        }
    }

    fn control_transaction(&mut self) {
        self.controls_transaction = true;
        self.make_opaque("it controls its own transaction");
    }

    fn make_opaque(&mut self, reason: &str) {
        self.lasting = true;
        self.opaque.get_or_insert_with(|| reason.to_owned());
    }
}

/// Whether a name before `(` may be a function, rather than an alias, a type or a table with its columns.
fn is_call(tokens: &[Token], at: usize) -> bool {
    let before = at.wrapping_sub(1);
    tokens[at].is_name()
        && tokens.has(at + 1, "(")
        && !tokens.has_any(before, &["AS", "::", "INTO"])
        && !(tokens[at].is("CONFLICT") && tokens.has(before, "ON"))
}
