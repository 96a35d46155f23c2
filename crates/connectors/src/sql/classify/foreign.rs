//! What a statement would do on a database behind ODBC, which may be Oracle, MySQL, Sybase or any other.

use super::Script;
use crate::sql::lexer::{Token, Tokens};
use crate::sql::tables::TEMPORARY;

const DEFINITIONS: &[&str] = &["CREATE", "ALTER", "DROP", "TRUNCATE", "GRANT", "REVOKE"];
const UPKEEP: &[&str] = &[
    "ANALYZE",
    "AUDIT",
    "CHECK",
    "COMMENT",
    "FLASHBACK",
    "FLUSH",
    "INSTALL",
    "LOCK",
    "NOAUDIT",
    "OPTIMIZE",
    "PURGE",
    "RENAME",
    "REPAIR",
    "RESET",
    "UNINSTALL",
    "UNLOCK",
];

/// The word for which MySQL or Oracle would commit the open transaction.
pub fn implicit_commit(tokens: &[Token]) -> Option<String> {
    // MySQL's temporary tables are the exception. Oracle's are `GLOBAL TEMPORARY`.
    let defines = |at: &usize| {
        tokens[*at].is_any(DEFINITIONS)
            && !tokens.has_any(at + 1, TEMPORARY)
            && !tokens.has(at + 1, "(")
            && !tokens.has(at.wrapping_sub(1), ".")
    };
    let is_upkeep =
        tokens.has_any(0, UPKEEP) && !(tokens.has(0, "LOCK") && tokens.iter().any(|token| token.is("MODE")));
    is_upkeep.then_some(0).or_else(|| (0..tokens.len()).find(defines)).map(|at| tokens[at].text.to_uppercase())
}

impl Script {
    pub(super) fn add_foreign(&mut self, tokens: &[Token]) {
        let has = |words: &[&str]| tokens.iter().any(|token| token.is_any(words));
        let is_block =
            tokens.has(0, "BEGIN") && tokens.len() > 1 && !tokens.has_any(1, &["TRAN", "TRANSACTION", "WORK"]);
        if is_block || tokens.has_any(0, &["END", "DECLARE"]) {
            self.make_opaque("it has a block, which may commit on its own");
            self.add_query(tokens, "", &Default::default());
            return self.add_unseparated(tokens);
        }
        if tokens.has(0, "{") {
            return self.make_opaque("it runs a procedure, which may commit on its own");
        }
        if let Some(word) = implicit_commit(tokens) {
            self.make_opaque(&format!("{word} commits by itself on some of the databases behind ODBC"));
        } else if has(&["OUTFILE", "DUMPFILE"]) {
            self.make_opaque("it writes a file");
        }
        self.session_state |= tokens.has(0, "ALTER") && tokens.has(1, "SESSION");
        self.lasting |= has(&["NEXTVAL"]) || tokens.windows(2).any(|pair| pair[0].is("NEXT") && pair[1].is("VALUE"));
        // Sybase needs no semicolon before the next statement.
        if tokens.has(0, "SET") && has(&["INSERT", "UPDATE", "DELETE", "MERGE", "INTO", "GLOBAL"]) {
            self.lasting = true;
            self.add_query(tokens, "", &Default::default());
        }
        self.add(tokens);
    }
}
