//! Scripts into batches, batches into statements, and the markers in them.

use piton_expr::Value;

use super::Dialect;
use super::lexer::{Class, Token, Tokens, tokens};
use super::tsql::{self, Boundary};

/// The text between two `GO` lines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Batch {
    pub text: String,
    /// The line of the script, from 1, on which `text` starts.
    pub first_line: usize,
    /// The number after `GO`, or 1.
    pub repeat: u32,
    /// How many `?` it has.
    pub markers: usize,
}

/// Splits at each `GO` that has a line to itself, and leaves out batches that hold only comments.
pub fn split_batches(text: &str, dialect: Dialect) -> Vec<Batch> {
    let all: Vec<Token> = tokens(text, dialect).collect();
    let starts_line =
        |at: usize| at == 0 || at >= all.len() || text[all[at - 1].end()..all[at].start].contains(['\n', '\r']);
    let mut batches = Vec::new();
    let (mut line, mut counted) = (1, 0);
    let mut push = |batch: &[Token], repeat| {
        let (Some(first), Some(last)) = (batch.first(), batch.last()) else { return };
        line += text[counted..first.start].matches('\n').count();
        counted = first.start;
        let text = text[first.start..last.end()].to_owned();
        batches.push(Batch { text, first_line: line, repeat, markers: count_markers(batch) });
    };
    let mut from = 0;
    for at in (0..all.len()).filter(|&at| all[at].is("GO") && starts_line(at)) {
        let count = all.get(at + 1).filter(|_| !starts_line(at + 1)).and_then(|count| count.text.parse().ok());
        let mut next = at + 1 + usize::from(count.is_some());
        next += usize::from(all.has(next, ";") && !starts_line(next));
        if starts_line(next) {
            push(&all[from..at], count.unwrap_or(1));
            from = next;
        }
    }
    push(&all[from..], 1);
    batches
}

fn count_markers(tokens: &[Token]) -> usize {
    tokens.iter().filter(|token| token.class == Class::Marker).count()
}

/// Turns each `@name` that is in `names` into `?`, and gives the index in `names` for each one. Case is ignored.
pub fn bind_names(sql: &str, names: &[&str], dialect: Dialect) -> (String, Vec<usize>) {
    let names: Vec<_> = names.iter().map(|name| name.strip_prefix('@').unwrap_or(name).to_lowercase()).collect();
    let (mut bound, mut order, mut copied) = (String::new(), Vec::new(), 0);
    let variables = statements(sql, dialect).flat_map(|Statement { tokens, .. }| {
        let is_value = |at: &usize| tokens[*at].class == Class::Variable && !tsql::names_parameter(&tokens, *at);
        (0..tokens.len()).filter(is_value).map(|at| tokens[at]).collect::<Vec<_>>()
    });
    for token in variables {
        let name = token.text.strip_prefix('@').map(str::to_lowercase);
        if let Some(index) = names.iter().position(|known| Some(known) == name.as_ref()) {
            bound.push_str(&sql[copied..token.start]);
            bound.push('?');
            copied = token.end();
            order.push(index);
        }
    }
    bound.push_str(&sql[copied..]);
    (bound, order)
}

/// One statement, without its semicolon. It has at least one token.
pub(crate) struct Statement<'a> {
    source: &'a str,
    pub tokens: Vec<Token<'a>>,
}

impl<'a> Statement<'a> {
    pub fn text(&self) -> &'a str {
        self.between(0, self.tokens.len() - 1)
    }

    /// The text from one token to another, with both.
    pub fn between(&self, first: usize, last: usize) -> &'a str {
        &self.source[self.tokens[first].start..self.tokens[last].end()]
    }

    pub fn markers(&self) -> usize {
        count_markers(&self.tokens)
    }

    /// The text, with `write` putting down each token in turn.
    pub fn rewrite(&self, mut write: impl FnMut(usize, &Token, &mut String)) -> String {
        let mut text = String::new();
        let mut copied = self.tokens[0].start;
        for (at, token) in self.tokens.iter().enumerate() {
            text.push_str(&self.source[copied..token.start]);
            write(at, token, &mut text);
            copied = token.end();
        }
        text
    }
}

/// Splits at semicolons, other than those in parentheses or in the body of a trigger or function. In Transact-SQL
/// it splits wherever a statement starts, and `IF`, `ELSE`, `BEGIN` and `END` stand apart from what they govern.
pub(crate) fn statements(source: &str, dialect: Dialect) -> impl Iterator<Item = Statement<'_>> {
    let all: Vec<Token> = tokens(source, dialect).collect();
    let mut next = 0;
    std::iter::from_fn(move || {
        let mut tokens: Vec<Token> = Vec::new();
        let (mut depth, mut in_body) = (0_usize, false);
        let mut boundary = Boundary::default();
        while let Some(&token) = all.get(next) {
            let may_start = dialect == Dialect::SqlServer && depth == 0 && !in_body;
            if may_start && !token.is(";") && boundary.starts_statement(&tokens, &token, all.get(next + 1)) {
                break;
            }
            next += 1;
            let last = tokens.len().wrapping_sub(1);
            if token.is(";") && depth == 0 && !in_body {
                if tokens.is_empty() {
                    continue;
                }
                break;
            } else if token.is("(") {
                depth += 1;
            } else if token.is(")") {
                depth = depth.saturating_sub(1);
            } else if dialect == Dialect::SqlServer {
                in_body |= tsql::defines_module(&tokens);
            } else if token.is("END") && tokens.has_any(last, &[";", "ATOMIC"]) {
                in_body = false;
            } else if tokens.has(0, "CREATE") {
                in_body |= match dialect {
                    Dialect::Sqlite => token.is("BEGIN") && (tokens.has(1, "TRIGGER") || tokens.has(2, "TRIGGER")),
                    _ => token.is("ATOMIC") && tokens.has(last, "BEGIN"),
                };
            }
            tokens.push(token);
        }
        (!tokens.is_empty()).then_some(Statement { source, tokens })
    })
}

/// A statement with its share of the parameters.
pub(crate) type Bound<'a> = (Statement<'a>, &'a [Value]);

/// Deals the parameters out to the statements. Without any, no `?` counts as a marker. The error is how many there are.
pub(crate) fn bind<'a>(sql: &'a str, params: &'a [Value], dialect: Dialect) -> Result<Vec<Bound<'a>>, usize> {
    let statements: Vec<_> = statements(sql, dialect).collect();
    let markers = statements.iter().map(Statement::markers).sum();
    if markers != params.len() && !params.is_empty() {
        return Err(markers);
    }
    let mut rest = params;
    let deal = |statement: Statement<'a>| {
        let own = rest.split_off(..statement.markers()).unwrap_or_default();
        (statement, own)
    };
    Ok(statements.into_iter().map(deal).collect())
}
