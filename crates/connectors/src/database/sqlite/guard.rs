//! Makes errors of the two things that SQLite gets silently wrong: division by zero, and numbers with more digits
//! than a float has.
//!
//! Each divisor is wrapped in a checking function. Text that is stored in the schema is left alone, since other
//! programs do not have the function.

use std::borrow::Cow;
use std::collections::BTreeMap;

use piton_expr::DataType;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ffi};

use crate::database::exact::{Decimal, Misfit};
use crate::database::{DbError, Dialect, quote_name};
use crate::sql::Statement;
use crate::sql::lexer::{Class, Token, Tokens};

const DIVISOR: &str = "piton_divisor";
const MODULUS: &str = "piton_modulus";

pub fn register(connection: &Connection) -> rusqlite::Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    let checked = |context: &Context, is_zero: fn(f64) -> bool| {
        let number = match context.get_raw(0) {
            ValueRef::Null => return Ok(context.get_arg(0)),
            ValueRef::Integer(int) => int as f64,
            ValueRef::Real(float) => float,
            ValueRef::Text(text) | ValueRef::Blob(text) => leading_number(text),
        };
        let error =
            || rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_ERROR), Some("division by zero".into()));
        if is_zero(number) { Err(error()) } else { Ok(context.get_arg(0)) }
    };
    connection.create_scalar_function(DIVISOR, 1, flags, move |context| checked(context, |number| number == 0.0))?;
    // `%` cuts its operands to integers.
    connection.create_scalar_function(MODULUS, 1, flags, move |context| checked(context, |number| number.abs() < 1.0))
}

/// The number that SQLite's arithmetic makes of a text.
fn leading_number(text: &[u8]) -> f64 {
    let text = text.trim_ascii_start();
    let digits = |from: usize| from + text[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let after = |at: usize, bytes: &[u8]| at + usize::from(text.get(at).is_some_and(|byte| bytes.contains(byte)));
    let number = digits(after(digits(after(0, b"+-")), b"."));
    let with_exponent = digits(after(after(number, b"eE"), b"+-"));
    let parse = |end: usize| str::from_utf8(&text[..end]).ok()?.parse().ok();
    parse(with_exponent).or_else(|| parse(number)).unwrap_or(0.0)
}

/// The statement to run in place of the user's, with the same result and the same column names.
pub fn guarded<'a>(statement: &Statement<'a>) -> Result<Cow<'a, str>, DbError> {
    let tokens = &statement.tokens[..];
    // A transaction that reads before it takes the write lock cannot wait for that lock.
    if tokens[0].is("BEGIN") && tokens.skip(1, &["TRANSACTION"]) == tokens.len() {
        return Ok("BEGIN IMMEDIATE".into());
    }
    if !is_evaluated_now(tokens) {
        return Ok(statement.text().into());
    }
    tokens.iter().try_for_each(check_literal)?;
    if !tokens.iter().any(|token| token.is_any(&["/", "%"])) {
        return Ok(statement.text().into());
    }
    let closers = closers(tokens);
    let mut after: BTreeMap<usize, String> = BTreeMap::new();
    let mut operators = Vec::new();
    for at in (0..tokens.len()).filter(|&at| tokens[at].is_any(&["/", "%"])) {
        if tokens.has(tokens.skip(at + 1, &["-", "+", "~"]), "NOT") {
            return Err(DbError::rejected("a divisor that starts with NOT needs parentheses around it"));
        }
        let Some(end) = operand_end(tokens, &closers, at + 1) else { continue };
        if end > at + 1
            || !tokens[end].text.parse::<f64>().is_ok_and(|number| number >= 1.0 && tokens[end].class == Class::Number)
        {
            let function = if tokens[at].is("/") { DIVISOR } else { MODULUS };
            after.entry(at).or_default().push_str(&format!(" {function}("));
            after.entry(end).or_default().push(')');
            operators.push(at);
        }
    }
    // SQLite names a column without an alias by its text, which has now changed.
    for (first, last) in result_columns(tokens, &closers) {
        let is_changed = operators.get(operators.partition_point(|&at| at < first)).is_some_and(|&at| at < last);
        if is_changed && !has_alias(tokens, last) {
            let name = quote_name(statement.between(first, last), Dialect::Sqlite);
            after.entry(last).or_default().push_str(&format!(" AS {name}"));
        }
    }
    let text = statement.rewrite(|at, token, text| {
        text.push_str(token.text);
        text.push_str(after.get(&at).map_or("", String::as_str));
    });
    Ok(text.into())
}

fn is_evaluated_now(tokens: &[Token]) -> bool {
    if tokens[0].is("CREATE") {
        let body = tokens.iter().find(|token| token.is_any(&["(", "AS"]));
        return tokens.has(tokens.skip(1, &["TEMP", "TEMPORARY"]), "TABLE") && body.is_some_and(|token| token.is("AS"));
    }
    tokens[0].is_any(&["SELECT", "WITH", "VALUES", "INSERT", "REPLACE", "UPDATE", "DELETE"])
}

fn check_literal(token: &Token) -> Result<(), DbError> {
    if token.class != Class::Number || token.text.len() <= 15 || token.text.contains(['e', 'E', 'x', 'X']) {
        return Ok(());
    }
    let digits = token.text.replace('_', "");
    // The least integer is written as the negation of one that is too large.
    let is_integer = format!("-{digits}").parse::<i64>().is_ok();
    match Decimal::parse(&digits).and_then(|number| number.to_float(DataType::R8)) {
        Err(Misfit::Digits | Misfit::Range) if !is_integer => {
            Err(DbError::rejected(format!("SQLite would round the number {digits}, since it keeps about 15 digits"))
                .help("put it in quotes and keep it in a text column, or add `e0` to accept a float"))
        }
        _ => Ok(()),
    }
}

/// For each `(` and `CASE`, the place of what closes it.
fn closers(tokens: &[Token]) -> Vec<usize> {
    let mut closers = tokens.closers();
    let mut open = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        if token.is("CASE") {
            open.push(at);
        } else if token.is("END")
            // `end` can also name a column.
            && ends_value(&tokens[at.saturating_sub(1)])
            && let Some(case) = open.pop()
        {
            closers[case] = at;
        }
    }
    closers
}

/// The last token of the operand at `at`, with all that binds more tightly than division. None if it is malformed.
fn operand_end(tokens: &[Token], closers: &[usize], mut at: usize) -> Option<usize> {
    loop {
        at = tokens.skip(at, &["-", "+", "~"]);
        let first = tokens.get(at)?;
        if first.is_any(&["(", "CASE"]) {
            at = closers[at];
        } else if first.class == Class::Symbol {
            return None;
        } else if first.is_name() && tokens.has(at + 1, "(") {
            at = closers[at + 1];
            if tokens.has(at + 1, "FILTER") && tokens.has(at + 2, "(") {
                at = closers[at + 2];
            }
            if tokens.has(at + 1, "OVER") && tokens.has(at + 2, "(") {
                at = closers[at + 2];
            } else if tokens.has(at + 1, "OVER")
                && tokens.get(at + 2).is_some_and(|name| !name.is_any(CLAUSES) && name.is_name())
            {
                at += 2;
            }
        }
        while tokens.has_any(at + 1, &[".", "COLLATE"]) {
            at += 2;
        }
        if !tokens.has_any(at + 1, &["||", "->", "->>"]) {
            return (at < tokens.len()).then_some(at);
        }
        at += 2;
    }
}

const CLAUSES: &[&str] = &[
    "FROM",
    "WHERE",
    "GROUP",
    "HAVING",
    "WINDOW",
    "ORDER",
    "LIMIT",
    "UNION",
    "INTERSECT",
    "EXCEPT",
    "ON",
    "RETURNING",
];

/// The first and last token of each result column, at any depth.
fn result_columns(tokens: &[Token], closers: &[usize]) -> Vec<(usize, usize)> {
    let mut columns = Vec::new();
    for list in (0..tokens.len()).filter(|&at| tokens[at].is_any(&["SELECT", "RETURNING"])) {
        let mut first = tokens.skip(list + 1, &["DISTINCT", "ALL"]);
        let mut at = first;
        loop {
            let ends_list = tokens.get(at).is_none_or(|token| {
                token.is_any(&[")", "SELECT"]) || token.is_any(CLAUSES) && !tokens.has_any(at - 1, &["DISTINCT", "."])
            });
            if ends_list || tokens[at].is(",") {
                columns.push((first, at - 1));
                first = at + 1;
            }
            if ends_list {
                break;
            }
            at = 1 + if tokens[at].is("(") { closers[at] } else { at };
        }
    }
    columns
}

/// Whether an expression can end with this token.
fn ends_value(token: &Token) -> bool {
    const OPERATORS: &[&str] = &[
        "AND", "OR", "NOT", "IS", "IN", "LIKE", "GLOB", "REGEXP", "MATCH", "BETWEEN", "ESCAPE", "COLLATE", "FROM",
        "OVER", "CASE", "WHEN", "THEN", "ELSE",
    ];
    token.is(")") || token.class != Class::Symbol && !token.is_any(OPERATORS)
}

fn has_alias(tokens: &[Token], last: usize) -> bool {
    let could_be_alias = tokens[last].is_name() || tokens[last].class == Class::String;
    tokens[last - 1].is("AS")
        || could_be_alias
            && !tokens[last].is_any(&["END", "NULL", "ISNULL", "NOTNULL"])
            && ends_value(&tokens[last - 1])
}
