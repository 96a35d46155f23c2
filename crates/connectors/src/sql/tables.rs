//! The tables that one statement names.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::lexer::{Token, Tokens};
use super::names::key_of;

#[derive(Clone)]
pub struct Table {
    pub key: String,
    /// In lower case.
    pub schema: Option<String>,
}

#[derive(Default)]
pub struct Uses {
    pub reads: Vec<Table>,
    pub writes: Vec<Table>,
    pub alters: Vec<Table>,
    pub empties: Vec<Table>,
    /// Those of `writes` that are new, each with whether it is declared temporary.
    pub creates: Vec<(Table, bool)>,
}

pub const TEMPORARY: &[&str] = &["TEMP", "TEMPORARY"];
/// What may stand between `CREATE` and the kind of object.
pub const CREATE_OPTIONS: &[&str] = &[
    "OR",
    "REPLACE",
    "GLOBAL",
    "LOCAL",
    "TEMP",
    "TEMPORARY",
    "UNLOGGED",
    "UNIQUE",
    "VIRTUAL",
    "MATERIALIZED",
    "RECURSIVE",
    "CONSTRAINT",
    "FOREIGN",
    "ALTER",
    "CLUSTERED",
    "NONCLUSTERED",
    "COLUMNSTORE",
];
const BEFORE_NAME: &[&str] =
    &["TABLE", "VIEW", "MATERIALIZED", "IF", "NOT", "EXISTS", "ONLY", "LATERAL", "CONCURRENTLY"];
const AFTER_FROM: &[&str] = &[
    "WHERE",
    "GROUP",
    "HAVING",
    "WINDOW",
    "ORDER",
    "LIMIT",
    "UNION",
    "INTERSECT",
    "EXCEPT",
    "RETURNING",
    "SET",
    "SELECT",
    "VALUES",
    "FOR",
    "WITH",
];

/// The name at `at`, and the place after it.
fn table_at(tokens: &[Token], at: usize) -> Option<(Table, usize)> {
    let mut at = tokens.skip(at, BEFORE_NAME);
    let mut parts = Vec::new();
    loop {
        parts.push(tokens.get(at).filter(|token| token.is_name())?.unquoted());
        if !tokens.has(at + 1, ".") {
            break;
        }
        at = tokens.skip(at + 1, &["."]);
    }
    let schema = parts.iter().rev().nth(1).map(|schema| schema.to_lowercase());
    Some((Table { key: key_of(&parts), schema }, at + 1))
}

pub fn table_list(tokens: &[Token], mut at: usize) -> Vec<Table> {
    let mut tables = Vec::new();
    while let Some((table, next)) = table_at(tokens, at) {
        tables.push(table);
        if !tokens.has(next, ",") {
            break;
        }
        at = next + 1;
    }
    tables
}

/// The places of the names that `WITH` defines.
pub fn common_tables(tokens: &[Token], closers: &[usize]) -> HashSet<usize> {
    let defines = |at: usize| {
        let next = if tokens.has(at + 1, "(") { closers[at + 1] + 1 } else { at + 1 };
        tokens.has(next, "AS") && tokens.has(tokens.skip(next + 1, &["NOT", "MATERIALIZED"]), "(")
    };
    (1..tokens.len()).filter(|&at| tokens.has_any(at - 1, &["WITH", "RECURSIVE", ","]) && defines(at)).collect()
}

/// Where each name that `WITH` defines hides a table. Unless it is recursive, its own definition still sees that table.
fn scopes(tokens: &[Token], common: &HashSet<usize>) -> HashMap<String, Vec<Range<usize>>> {
    let closers = tokens.closers();
    let step = |at: usize| 1 + if tokens.has(at, "(") { closers[at] } else { at };
    let mut scopes: HashMap<_, Vec<_>> = HashMap::new();
    for &name in common {
        let body = tokens
            .skip(if tokens.has(name + 1, "(") { step(name + 1) } else { name + 1 }, &["AS", "NOT", "MATERIALIZED"]);
        let start = if tokens.has(name - 1, "RECURSIVE") { name } else { step(body) };
        let mut end = step(body);
        while end < tokens.len() && !tokens[end].is(")") {
            end = step(end);
        }
        scopes.entry(tokens[name].unquoted().to_lowercase()).or_default().push(start..end);
    }
    scopes
}

/// What is known of one level of parentheses.
#[derive(Default)]
struct Level {
    /// `FROM` names tables here, unlike in `extract(day FROM d)`.
    is_query: bool,
    in_from: bool,
    /// Where the target of a `DELETE` that has shown no `WHERE` yet is named.
    deleting: Option<usize>,
}

/// The tables of a query or a change of rows, at any depth.
pub fn of_query(tokens: &[Token], common: &HashSet<usize>) -> Uses {
    let mut uses = Uses::default();
    let table = |at| table_at(tokens, at).map(|(table, _)| table);
    let upserts = tokens.windows(2).any(|pair| pair[0].is("DO") && pair[1].is("UPDATE"));
    let mut sources = Vec::new();
    let mut outer = Vec::new();
    let mut level = Level { is_query: true, ..Level::default() };
    for (at, token) in tokens.iter().enumerate() {
        let before = at.wrapping_sub(1);
        let mut source_follows = false;
        if token.is("(") {
            source_follows = level.in_from && tokens.has_any(before, &["FROM", "JOIN", ",", "("]);
            outer.push(std::mem::replace(&mut level, Level { in_from: source_follows, ..Level::default() }));
        } else if token.is(")") {
            let inner = std::mem::replace(&mut level, outer.pop().unwrap_or_default());
            uses.empties.extend(inner.deleting.and_then(table));
        } else if token.is("FROM") {
            level.in_from = level.is_query && !tokens.has_any(before, &["DISTINCT", "DELETE"]);
            source_follows = level.in_from;
        } else if token.is_any(&["JOIN", "USING"]) {
            source_follows = token.is("JOIN") || !level.in_from;
            level.in_from = true;
        } else if token.is(",") {
            source_follows = level.in_from;
        } else if token.is("TABLE") {
            source_follows = at == 0 || tokens.has_any(before, &["AS", "(", "UNION", "ALL"]);
        } else if token.is_any(AFTER_FROM) {
            level.in_from = false;
            level.is_query |= token.is("SELECT");
            level.deleting.take_if(|_| token.is_any(&["WHERE", "LIMIT"]));
        } else if token.is("INTO") {
            let name = tokens.skip(at + 1, &["TEMP", "TEMPORARY", "UNLOGGED"]);
            let name = if tokens.has_any(name, &[".", "("]) { at + 1 } else { name };
            if tokens.has_any(before, &["REPLACE", "MERGE"]) || upserts {
                uses.alters.extend(table(name));
            } else if !tokens.has(before, "INSERT") && !tokens.has(before.wrapping_sub(1), "OR") {
                let temporary = name > at + 1 && tokens.has_any(at + 1, TEMPORARY);
                uses.creates.extend(table(name).map(|table| (table, temporary)));
            }
            uses.writes.extend(table(name));
        } else if token.is_any(&["INSERT", "UPDATE", "DELETE", "MERGE"])
            && !tokens.has_any(before, &["FOR", "KEY", "DO", "THEN", "ON", ".", "AS"])
        {
            level.is_query = true;
            let name = tokens.skip(if tokens.has(at + 1, "OR") { at + 3 } else { at + 1 }, &["FROM"]);
            if !tokens.has(name, "INTO") {
                uses.writes.extend(table(name));
                uses.alters.extend(table(name).filter(|_| !token.is("INSERT")));
            }
            if token.is("DELETE") {
                level.deleting = Some(name);
            }
        }
        if source_follows
            && !tokens.has_any(at + 1, &["SELECT", "VALUES", "WITH"])
            && let Some((table, next)) = table_at(tokens, at + 1)
            && !tokens.has(next, "(")
        {
            sources.push((at, table));
        }
    }
    uses.empties.extend(level.deleting.and_then(table));
    let scopes = scopes(tokens, common);
    let is_common = |at: &usize, table: &Table| {
        table.schema.is_none() && scopes.get(&table.key).is_some_and(|all| all.iter().any(|scope| scope.contains(at)))
    };
    uses.reads = sources.into_iter().filter(|(at, table)| !is_common(at, table)).map(|(_, table)| table).collect();
    uses
}

/// The tables of `CREATE`, `ALTER`, `DROP`, `TRUNCATE`, `REFRESH` or `COPY`.
pub fn of_definition(tokens: &[Token], common: &HashSet<usize>) -> Uses {
    let mut uses = Uses::default();
    let object = tokens.skip(1, CREATE_OPTIONS);
    if tokens[0].is_any(&["TRUNCATE", "COPY"]) {
        uses.writes = table_list(tokens, 1);
    } else if tokens.has_any(object, &["TABLE", "VIEW"]) {
        uses.writes = table_list(tokens, object);
    } else if tokens[0].is("CREATE") && tokens.has(object, "INDEX") {
        let on = tokens.iter().position(|token| token.is("ON"));
        uses.writes.extend(on.and_then(|on| table_at(tokens, on + 1)).map(|(table, _)| table));
        return uses;
    }
    if tokens[0].is_any(&["TRUNCATE", "DROP"]) && !uses.writes.is_empty() {
        uses.empties = table_list(tokens, 1);
    } else if tokens[0].is("CREATE") && !uses.writes.is_empty() {
        let temporary = tokens[..object].iter().any(|token| token.is_any(TEMPORARY));
        uses.creates = uses.writes.iter().map(|table| (table.clone(), temporary)).collect();
        // PostgreSQL can fill a new table with the rows that a `WITH` changes in another.
        let body = tokens.iter().position(|token| token.is("AS")).map_or(0, |at| at + 1);
        let query = of_query(tokens, common);
        uses.reads = query.reads;
        if body > 0 && tokens.has(tokens.skip(body, &["("]), "WITH") {
            uses.writes.extend(query.writes);
            (uses.alters, uses.empties) = (query.alters, query.empties);
        }
    } else if tokens[0].is("ALTER") {
        let renamed = tokens.windows(2).position(|pair| pair[0].is("RENAME") && pair[1].is("TO"));
        uses.writes.extend(renamed.and_then(|at| table_at(tokens, at + 2)).map(|(table, _)| table));
    }
    if !tokens[0].is_any(&["CREATE", "COPY"]) || tokens.has(2, "REPLACE") {
        uses.alters.clone_from(&uses.writes);
    }
    uses
}
