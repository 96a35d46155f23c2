//! What a statement of Transact-SQL would do.

use super::Script;
use crate::sql::lexer::{Class, Token, Tokens};
use crate::sql::tables;
use crate::sql::tsql::{EXEC, defines_module, plain_form};

/// Statements that at most read, through the queries in them.
const HARMLESS: &[&str] = &[
    "BEGIN",
    "BREAK",
    "CLOSE",
    "CONTINUE",
    "DEALLOCATE",
    "DECLARE",
    "ELSE",
    "END",
    "FETCH",
    "IF",
    "OPEN",
    "PRINT",
    "RETURN",
    "WAITFOR",
    "WHILE",
];
const REMOTE: &[&str] = &["OPENQUERY", "OPENROWSET", "OPENDATASOURCE"];

impl Script {
    pub(super) fn add_tsql(&mut self, tokens: &[Token]) {
        let Some(first) = tokens.get(tokens.skip(0, &["("])) else { return };
        let verb = if first.class == Class::Word { first.text.to_ascii_uppercase() } else { String::new() };
        if defines_module(tokens) {
            // Its body does not run.
            let header = tokens.iter().position(|token| token.is("AS")).unwrap_or(tokens.len());
            return self.add_definition(&tokens[..header], &verb, &Default::default());
        }
        let tokens = &plain_form(tokens)[..];
        let common = tables::common_tables(tokens, &tokens.closers());
        match verb.as_str() {
            _ if tokens.iter().any(|token| token.is_any(EXEC))
                && !matches!(verb.as_str(), "GRANT" | "DENY" | "REVOKE") =>
            {
                self.add_query(tokens, &verb, &common);
                self.make_opaque("it runs a procedure, which may commit on its own");
            }
            "UPDATE" if tokens.has(1, "STATISTICS") => self.lasting = true,
            "SELECT" | "WITH" | "INSERT" | "UPDATE" | "DELETE" | "MERGE" => self.add_query(tokens, &verb, &common),
            "CREATE" | "ALTER" | "DROP" | "TRUNCATE" => self.add_definition(tokens, &verb, &common),
            "GRANT" | "DENY" | "REVOKE" => self.lasting = true,
            "COMMIT" | "ROLLBACK" | "SAVE" => self.control_transaction(),
            "BEGIN" if tokens.has_any(1, &["TRAN", "TRANSACTION", "DISTRIBUTED"]) => self.control_transaction(),
            "BEGIN" if tokens.has_any(1, &["TRY", "CATCH"]) => {
                self.opaque_if_lasting
                    .get_or_insert_with(|| "an error that it catches could doom a transaction".into());
            }
            "BEGIN" | "END" if tokens.has_any(1, &["DIALOG", "CONVERSATION"]) => self.lasting = true,
            "RAISERROR" | "THROW" => {
                self.opaque_if_lasting
                    .get_or_insert_with(|| "it raises errors, and may mean its changes to stay".into());
            }
            "SET" => self.add_setting(tokens),
            "USE" => self.leave_outside_transaction("USE changes the database"),
            _ if first.is_any(HARMLESS) => self.add_query(tokens, &verb, &common),
            "" if first.is("{") => self.make_opaque("it runs a procedure, which may commit on its own"),
            "" => self.make_opaque("it has a statement that piton does not know"),
            _ => self.make_opaque(&format!("piton does not know what {verb} does")),
        }
        let has_four_parts = |at: usize| [1, 3, 5].iter().all(|step| tokens.has(at + step, "."));
        if (0..tokens.len()).any(|at| tokens[at].is_any(REMOTE) || has_four_parts(at)) {
            self.opaque_if_lasting
                .get_or_insert_with(|| "it reaches another server, which would need a distributed transaction".into());
        }
        self.lasting |= tokens.windows(2).any(|pair| pair[0].is("NEXT") && pair[1].is("VALUE"));
    }

    fn add_setting(&mut self, tokens: &[Token]) {
        let has = |words: &[&str]| tokens.iter().any(|token| token.is_any(words));
        if tokens.get(1).is_some_and(|name| matches!(name.class, Class::Variable | Class::Marker)) {
            self.add_query(tokens, "SET", &Default::default());
        } else if has(&["IMPLICIT_TRANSACTIONS", "ANSI_DEFAULTS"]) {
            self.control_transaction();
        } else if has(&["SNAPSHOT", "NOEXEC", "PARSEONLY", "FMTONLY", "ROWCOUNT", "TEXTSIZE"]) {
            self.leave_outside_transaction("it has a SET that would affect piton's own statements");
        } else if !(tokens.len() == 3 && tokens.has(1, "NOCOUNT")) {
            self.session_state = true;
        }
    }

    fn leave_outside_transaction(&mut self, reason: &str) {
        self.session_state = true;
        self.opaque.get_or_insert_with(|| reason.to_owned());
    }
}
