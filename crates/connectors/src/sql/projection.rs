//! A query that rows can be inserted through.

use piton_model::Diagnostic;

use super::lexer::{Token, Tokens};
use super::{Dialect, statements};

/// Some columns of one table.
#[derive(Debug, PartialEq, Eq)]
pub struct Projection {
    /// As it is written.
    pub table: String,
    /// Each column that the query gives another name, after that name.
    pub aliases: Vec<(String, String)>,
}

const CLAUSES: &[&str] = &["WHERE", "ORDER", "LIMIT", "WITH"];
const NOT_ONE_TABLE: &[&str] = &["JOIN", "GROUP", "UNION", "EXCEPT", "INTERSECT", "DISTINCT"];

/// Reads `SELECT columns FROM table`. What picks or orders its rows makes no difference to an insert.
pub fn projection(sql: &str) -> Result<Projection, Diagnostic> {
    let all: Vec<_> = statements(sql, Dialect::SqlServer).collect();
    let read = || {
        let [statement] = &all[..] else { return None };
        let tokens = &statement.tokens[..];
        let from = tokens.iter().position(|token| token.is("FROM"))?;
        let end = (from..tokens.len()).find(|&at| tokens[at].is_any(CLAUSES)).unwrap_or(tokens.len());
        if !tokens.has(0, "SELECT") || tokens.iter().any(|token| token.is_any(NOT_ONE_TABLE)) {
            return None;
        }
        let top = if tokens.has(2, "(") { 5 } else { 3 };
        let columns = tokens.get(if tokens.has(1, "TOP") { top } else { 1 }..from)?;
        let mut aliases = Vec::new();
        for item in columns.split(|token| token.is(",")).filter(|item| !item.last().is_some_and(|last| last.is("*"))) {
            let (name, alias) = aliased(item)?;
            aliases.extend(alias.map(|alias| (alias, item[name - 1].unquoted())));
        }
        let (name, _) = aliased(&tokens[from + 1..end])?;
        Some(Projection { table: statement.between(from + 1, from + name).to_owned(), aliases })
    };
    read().ok_or_else(|| {
        Diagnostic::new("rows can be written through a query only if it selects plain columns of one table")
            .help("name the table instead, or a view that can be inserted into")
    })
}

/// How many tokens the dotted name at the start has, and the alias after it.
fn aliased(tokens: &[Token]) -> Option<(usize, Option<String>)> {
    let mut end = 1;
    while tokens.has(end, ".") {
        end = tokens.skip(end, &["."]) + 1;
    }
    let alias = match tokens.get(end..)? {
        [] => None,
        [alias] if alias.is_name() => Some(alias.unquoted()),
        [word, alias] if word.is("AS") && alias.is_name() => Some(alias.unquoted()),
        _ => return None,
    };
    (tokens[0].is_name() && tokens[end - 1].is_name()).then_some((end, alias))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_columns_of_one_table_are_a_projection() {
        let found = projection("select top (0) t.a AS [x y], b, t.* from [dbo].[T] t where 1 = 0;").unwrap();
        assert_eq!(found, Projection { table: "[dbo].[T]".into(), aliases: vec![("x y".into(), "a".into())] });
        for sql in [
            "",
            "SELECT",
            "SELECT a FROM",
            "SELECT a + 1 FROM t",
            "SELECT a FROM t, u",
            "SELECT a FROM t JOIN u ON 1 = 1",
            "EXEC p",
        ] {
            assert!(projection(sql).is_err(), "{sql}");
        }
    }
}
