//! Transact-SQL, in which no semicolon need end a statement.

use super::lexer::{Class, Token, Tokens, tokens};
use super::{Dialect, statements};

/// Reserved words that start a statement, unless the one before goes on with them.
const VERBS: &[&str] = &[
    "ALTER",
    "BACKUP",
    "BEGIN",
    "BREAK",
    "BULK",
    "CHECKPOINT",
    "CLOSE",
    "COMMIT",
    "CONTINUE",
    "CREATE",
    "DBCC",
    "DEALLOCATE",
    "DECLARE",
    "DELETE",
    "DENY",
    "DROP",
    "ELSE",
    "END",
    "EXEC",
    "EXECUTE",
    "FETCH",
    "GOTO",
    "GRANT",
    "IF",
    "INSERT",
    "KILL",
    "MERGE",
    "OPEN",
    "PRINT",
    "RAISERROR",
    "READTEXT",
    "RECONFIGURE",
    "RESTORE",
    "RETURN",
    "REVERT",
    "REVOKE",
    "ROLLBACK",
    "SAVE",
    "SELECT",
    "SET",
    "SETUSER",
    "SHUTDOWN",
    "TRUNCATE",
    "UPDATE",
    "UPDATETEXT",
    "USE",
    "WAITFOR",
    "WHILE",
    "WRITETEXT",
];
const CHANGES: &[&str] = &["INSERT", "UPDATE", "DELETE", "MERGE"];
pub(super) const EXEC: &[&str] = &["EXEC", "EXECUTE"];

/// Whether the statement is the definition of a module, whose body is the rest of its batch.
pub(super) fn defines_module(tokens: &[Token]) -> bool {
    let object = tokens.skip(1, &["OR", "ALTER"]);
    tokens.has_any(0, &["CREATE", "ALTER"])
        && tokens.has_any(object, &["PROC", "PROCEDURE", "FUNCTION", "TRIGGER", "VIEW"])
}

/// Follows one statement's tokens outside parentheses, to find where the next starts.
#[derive(Default)]
pub(super) struct Boundary {
    /// The words that may still come as part of this statement.
    awaited: &'static [&'static str],
    open_cases: usize,
}

impl Boundary {
    /// `before` is the statement so far, and `after` the token that follows.
    pub fn starts_statement(&mut self, before: &[Token], token: &Token, after: Option<&Token>) -> bool {
        let last = before.len().wrapping_sub(1);
        let follows = |words: &[&str]| before.has_any(last, words);
        let precedes = |words: &[&str]| after.is_some_and(|next| next.is_any(words));
        if before.len() == 1 && before.has_any(0, &["BEGIN", "END"]) && token.is_any(&["TRY", "CATCH"]) {
            return false;
        }
        let is_complete = matches!(before, [only] if only.is_any(&["ELSE", "END"]))
            || before.len() == 2 && follows(&["TRY", "CATCH"])
            || matches!(before, [only] if only.is("BEGIN"))
                && !token.is_any(&["TRAN", "TRANSACTION", "DISTRIBUTED", "DIALOG", "CONVERSATION"]);
        let starts = match () {
            _ if before.is_empty() => false,
            _ if is_complete => return true,
            _ if token.is("WITH") => before.has_any(0, &["IF", "WHILE"]),
            _ if token.is("THROW") => before.has_any(0, &["IF", "WHILE"]) || follows(&[")"]),
            _ if token.is_any(&["ENABLE", "DISABLE"]) => precedes(&["TRIGGER"]) && !before.has(0, "ALTER"),
            _ if !token.is_any(VERBS) || token.is_any(self.awaited) => false,
            _ if follows(&["FOR", "THEN", "UNION", "EXCEPT", "INTERSECT", "OR", ",", "."]) => false,
            _ if token.is("SELECT") && follows(&["ALL"]) && before.has(last.wrapping_sub(1), "UNION") => false,
            _ if token.is_any(&["ELSE", "END"]) => self.open_cases == 0,
            _ if token.is("IF") => {
                !(precedes(&["EXISTS"]) && before.has(last.wrapping_sub(1), "DROP")
                    || follows(&["COLUMN", "CONSTRAINT"]))
            }
            _ if token.is("MERGE") => !precedes(&["JOIN"]),
            _ if token.is("FETCH") => !follows(&["ROW", "ROWS"]),
            _ if before.has(0, "ALTER") => {
                let is_action =
                    token.is_any(&["DELETE", "UPDATE"]) && follows(&["ON"]) && precedes(&["CASCADE", "NO", "SET"]);
                !(is_action
                    || token.is("SET") && precedes(&["NULL", "DEFAULT", "("])
                    || precedes(&["COLUMN", "CONSTRAINT"]))
            }
            _ => !(before.has_any(0, &["GRANT", "DENY", "REVOKE"]) && before.len() == 1),
        };
        if token.is("CASE") {
            self.open_cases += 1;
        } else if token.is("END") {
            self.open_cases = self.open_cases.saturating_sub(1);
        } else if token.is("INSERT") && !follows(&["THEN"]) {
            self.awaited = &["SELECT", "EXEC", "EXECUTE", "VALUES"];
        } else if token.is("UPDATE") && !precedes(&["STATISTICS"]) && !follows(&["FOR", "ON"]) {
            self.awaited = &["SET"];
        } else if token.is("WITH") && before.is_empty() {
            self.awaited = &["SELECT", "INSERT", "UPDATE", "DELETE", "MERGE"];
        } else if token.is_any(self.awaited) {
            self.awaited = &[];
        }
        starts
    }
}

/// A query or a change of rows as other dialects would write it: without hints and `TOP`, and naming the table that it
/// changes rather than its alias. A `DELETE` that spares some rows gets a `WHERE`.
pub(super) fn plain_form<'a>(tokens: &[Token<'a>]) -> Vec<Token<'a>> {
    let closers = tokens.closers();
    let word = |text| Token { class: Class::Word, text, start: 0 };
    let (mut plain, mut at, mut spares_rows) = (Vec::new(), 0, false);
    while let Some(token) = tokens.get(at) {
        if token.is_any(&["WITH", "TOP", "OPTION"]) && tokens.has(at + 1, "(") {
            spares_rows |= token.is("TOP");
            at = tokens.skip(closers[at + 1] + 1, &["PERCENT"]);
        } else if token.is("(") && tokens.has(at + 1, "NOLOCK") {
            at = closers[at] + 1;
        } else {
            spares_rows |= token.is_any(&["JOIN", "APPLY"]);
            plain.push(if token.is("APPLY") { word("JOIN") } else { *token });
            at += 1;
        }
    }
    if let Some(verb) = plain.iter().position(|token| token.is_any(CHANGES)) {
        let target = plain.skip(verb + 1, &["FROM"]);
        if let Some(table) = aliased_table(&plain, target) {
            plain.splice(target..=target, table);
        }
        if spares_rows && plain[verb].is("DELETE") {
            plain.push(word("WHERE"));
        }
    }
    plain
}

/// The name of the table that the name at `alias` stands for.
fn aliased_table<'a>(tokens: &[Token<'a>], alias: usize) -> Option<Vec<Token<'a>>> {
    let name = tokens.get(alias).filter(|token| token.is_name() && !tokens.has(alias + 1, "."))?.unquoted();
    (alias + 1..tokens.len()).filter(|&at| tokens.has_any(at, &["FROM", "JOIN", ","])).find_map(|from| {
        let mut end = from + 2;
        while tokens.has(end, ".") {
            end = tokens.skip(end, &["."]) + 1;
        }
        let is_alias = tokens.get(tokens.skip(end, &["AS"]))?.unquoted().eq_ignore_ascii_case(&name);
        (is_alias && tokens[from + 1].is_name()).then(|| tokens[from + 1..end].to_vec())
    })
}

/// Whether the token at `at` names a procedure's parameter, as the first `@id` does in `EXEC p @id = @id`.
pub(super) fn names_parameter(tokens: &[Token], at: usize) -> bool {
    let call = tokens[..at].iter().rposition(|token| token.is_any(EXEC));
    tokens.has(at + 1, "=") && call.is_some_and(|call| at > call + 1)
}

pub fn only_rolls_back(sql: &str) -> bool {
    let has = |word| tokens(sql, Dialect::SqlServer).any(|token| token.is(word));
    has("ROLLBACK") && !has("COMMIT")
}

/// The script as the server takes it: each `?` is `names[markers[n]]`, and ODBC's `{call p(?)}` is an `EXEC`. A
/// procedure's arguments that are among `outputs` are marked so.
pub fn spell(sql: &str, markers: &[usize], names: &[String], outputs: &[usize]) -> String {
    let (mut text, mut copied, mut markers) = (String::new(), 0, markers.iter());
    for statement in statements(sql, Dialect::SqlServer) {
        let tokens = &statement.tokens[..];
        let call = if tokens.has(2, "=") { 3 } else { 1 };
        let is_escape = tokens.has(0, "{") && tokens.has(call, "CALL");
        let mut is_call = is_escape;
        for (at, token) in tokens.iter().enumerate() {
            text.push_str(&sql[copied..token.start]);
            copied = token.end();
            is_call |= token.is_any(EXEC);
            if token.class == Class::Marker
                && let Some(&index) = markers.next()
            {
                let is_argument = is_call && !tokens.has_any(at + 1, &["=", "OUT", "OUTPUT"]);
                let suffix = if is_argument && outputs.contains(&index) { " OUTPUT" } else { "" };
                text += &format!(" {}{suffix} ", names[index]);
            } else if is_escape && at == 0 {
                text.push_str("EXEC ");
            } else if is_escape && (at == call || token.is_any(&["(", ")"]) || token.is("}") && at + 1 == tokens.len())
            {
                text.push(' ');
            } else {
                text.push_str(token.text);
            }
        }
    }
    text + &sql[copied..]
}
