//! The column that a lone marker or string is stored in, or compared with.

use std::collections::{HashMap, HashSet};

use super::lexer::{Class, Token, Tokens};

#[derive(Clone, Copy)]
pub enum Partner<'a> {
    ComparedWith(Token<'a>),
    StoredIn(Token<'a>),
    /// In an `INSERT` that lists no columns.
    StoredAt(usize),
}

const COMPARISON: &[&str] = &["<", ">", "=", "!", "IS", "NOT"];
const ARITHMETIC: &[&str] = &["+", "-", "*", "/", "%", "||", "->", "->>", "&", "|", "~"];

/// By the place of the value.
pub fn partners<'a>(tokens: &[Token<'a>]) -> HashMap<usize, Partner<'a>> {
    let closers = tokens.closers();
    let is_lone = |at: usize| !tokens.has_any(at.wrapping_sub(1), ARITHMETIC) && !tokens.has_any(at + 1, ARITHMETIC);
    let is_value = |at: usize| {
        tokens.get(at).is_some_and(|token| matches!(token.class, Class::Marker | Class::String)) && is_lone(at)
    };
    let is_column =
        |at: usize| tokens.get(at).is_some_and(Token::is_name) && !tokens.has_any(at + 1, &[".", "("]) && is_lone(at);
    let mut found = HashMap::new();
    let mut assigned = HashSet::new();
    for (at, &token) in tokens.iter().enumerate() {
        let mut next = tokens.skip(at + 1, COMPARISON);
        if token.is("SET") {
            let mut assignments = items(tokens, &closers, at + 1, &["FROM", "WHERE", "RETURNING"]);
            assigned.extend(assignments.iter().map(|&(first, _)| first));
            assignments.retain(|&(first, end)| end == first + 3 && is_value(first + 2));
            found.extend(assignments.iter().map(|&(first, _)| (first + 2, Partner::StoredIn(tokens[first]))));
        } else if token.is("INTO") {
            found.extend(inserted(tokens, &closers, at).into_iter().filter(|(at, _)| is_value(*at)));
        } else if is_value(at) && next > at + 1 {
            while tokens.has(next + 1, ".") {
                next += 2;
            }
            if is_column(next) {
                found.insert(at, Partner::ComparedWith(tokens[next]));
            }
        } else if is_column(at) && !assigned.contains(&at) {
            let values = match tokens.get(next) {
                Some(word) if word.is("BETWEEN") && tokens.has(next + 2, "AND") => vec![next + 1, next + 3],
                Some(word) if word.is("IN") && tokens.has(next + 1, "(") => {
                    singles(tokens, &closers, next + 1).into_iter().flatten().collect()
                }
                _ if next > at + 1 => vec![next],
                _ => continue,
            };
            found.extend(values.into_iter().filter(|&at| is_value(at)).map(|at| (at, Partner::ComparedWith(token))));
        }
    }
    found
}

/// Where each item of a list starts and ends.
fn items(tokens: &[Token], closers: &[usize], mut first: usize, enders: &[&str]) -> Vec<(usize, usize)> {
    let (mut items, mut at) = (Vec::new(), first);
    while at < tokens.len() && !tokens[at].is(")") && !tokens[at].is_any(enders) {
        if tokens[at].is(",") {
            items.push((std::mem::replace(&mut first, at + 1), at));
        }
        at = 1 + if tokens[at].is("(") { closers[at] } else { at };
    }
    items.push((first, at));
    items
}

/// For each item of the list that opens at `open`, its place if it is one token.
fn singles(tokens: &[Token], closers: &[usize], open: usize) -> Vec<Option<usize>> {
    items(tokens, closers, open + 1, &[]).into_iter().map(|(first, end)| (end == first + 1).then_some(first)).collect()
}

/// The one-token items of the `VALUES` rows or the `SELECT` list of an `INSERT`.
fn inserted<'a>(tokens: &[Token<'a>], closers: &[usize], into: usize) -> Vec<(usize, Partner<'a>)> {
    let mut at = into + 2;
    while tokens.has_any(at, &[".", "AS"]) {
        at += 2;
    }
    let names = tokens.has(at, "(").then(|| singles(tokens, closers, at));
    at = if names.is_some() { closers[at] + 1 } else { at };
    let mut rows = Vec::new();
    if tokens.has(at, "SELECT") {
        let list = items(tokens, closers, at + 1, &["FROM", "WHERE", "UNION"]);
        // A `*` shifts the items after it.
        let list = list.into_iter().take_while(|&(_, end)| !tokens.has(end - 1, "*"));
        rows.push(list.map(|(first, end)| (end == first + 1).then_some(first)).collect());
    }
    while tokens.has_any(at, &["VALUES", ","]) && tokens.has(at + 1, "(") {
        rows.push(singles(tokens, closers, at + 1));
        at = closers[at + 1] + 1;
    }
    let partner = |index: usize| match &names {
        Some(names) => Some(Partner::StoredIn(tokens[(*names.get(index)?)?])),
        None => Some(Partner::StoredAt(index)),
    };
    rows.into_iter()
        .flat_map(|row| row.into_iter().enumerate())
        .filter_map(|(index, at)| at.zip(partner(index)))
        .collect()
}
