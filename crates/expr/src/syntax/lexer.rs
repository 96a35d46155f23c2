//! Cutting an expression into tokens.

use std::ops::Range;

use super::{MAX_LENGTH, literal};
use crate::{ExprError, VariableName};

#[derive(Clone, Debug, PartialEq)]
pub enum Token<'a> {
    Number(&'a str),
    Text(String),
    Word(&'a str),
    Bracketed(&'a str),
    Variable(VariableName),
    Lineage(&'a str),
    Symbol(&'static str),
    End,
}

/// Longer symbols come first. `=`, `:=` and `<>` are no operators, but the parser has something to say about each.
const SYMBOLS: [&str; 27] = [
    "&&", "||", "==", "!=", "<=", ">=", ":=", "<>", "(", ")", ",", ".", "?", ":", "+", "-", "*", "/", "%", "<", ">",
    "&", "|", "^", "!", "~", "=",
];

/// The last token is [`Token::End`].
pub fn tokens(text: &str) -> Result<Vec<(Token<'_>, Range<usize>)>, ExprError> {
    if text.len() > MAX_LENGTH {
        let message = format!("the expression is {} bytes long, and the limit is {MAX_LENGTH}", text.len());
        return Err(ExprError::new(message, 0..text.ceil_char_boundary(1)));
    }
    let (mut tokens, mut end) = (Vec::new(), 0);
    loop {
        let rest = text[end..].trim_start();
        let Some(first) = rest.chars().next() else {
            tokens.push((Token::End, end..end));
            return Ok(tokens);
        };
        let start = text.len() - rest.len();
        let (token, length) = token(first, rest)
            .map_err(|error| ExprError::new(error.message, start + error.range.start..start + error.range.end))?;
        end = start + length;
        tokens.push((token, start..end));
    }
}

/// The token at the start of the text, and its length.
fn token(first: char, text: &str) -> Result<(Token<'_>, usize), ExprError> {
    let after = &text[first.len_utf8()..];
    let refuse = |message: &str| Err(ExprError::new(message, 0..first.len_utf8()));
    let digit_follows = after.starts_with(|c: char| c.is_ascii_digit());
    match first {
        '"' => literal::text(text).map(|(value, length)| (Token::Text(value), length)),
        '[' => bracketed(text, 0).map(|name| (Token::Bracketed(name), name.len() + 2)),
        '@' => variable(text),
        '#' if after.starts_with('{') => lineage(text).map(|id| (Token::Lineage(id), id.len() + 3)),
        '#' if digit_follows => {
            let digits = prefix(after, |c| c.is_ascii_digit());
            Ok((Token::Lineage(digits), digits.len() + 1))
        }
        _ if first.is_ascii_digit() || (first == '.' && digit_follows) => {
            let number = number(text);
            Ok((Token::Number(number), number.len()))
        }
        _ if first.is_alphabetic() || first == '_' => Ok((Token::Word(word(text)), word(text).len())),
        '\'' | '‘' | '’' | '“' | '”' => refuse("text goes in straight double quotes, as in \"text\""),
        '{' if after.starts_with('{') => refuse("this is an expression already, so write it without `{{ }}`"),
        _ => match SYMBOLS.iter().find(|symbol| text.starts_with(**symbol)) {
            Some(symbol) => Ok((Token::Symbol(symbol), symbol.len())),
            None => refuse(&format!("{first:?} means nothing in an expression")),
        },
    }
}

fn prefix(text: &str, within: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|c| !within(c)).unwrap_or(text.len())]
}

fn word(text: &str) -> &str {
    let is_mark = unicode_normalization::char::is_combining_mark;
    prefix(text, |c| c.is_alphanumeric() || matches!(c, '_' | '@' | '$' | '#') || is_mark(c))
}

/// Takes any letters that follow too, so that `12abc` is refused as a whole.
fn number(text: &str) -> &str {
    let run = |text| prefix(text, |c| c.is_alphanumeric() || matches!(c, '.' | '_')).len();
    let end = run(text);
    let (head, rest) = text.split_at(end);
    match head.ends_with(['e', 'E']) && !head.contains(['x', 'X']) && rest.starts_with(['+', '-']) {
        true => &text[..end + 1 + run(&rest[1..])],
        false => head,
    }
}

/// The name in the brackets that open at `open`.
fn bracketed(text: &str, open: usize) -> Result<&str, ExprError> {
    match text[open + 1..].split_once(']') {
        Some(("", _)) => Err(ExprError::new("there is no name in these brackets", open..open + 2)),
        Some((name, _)) => Ok(name),
        None => Err(ExprError::new("this `[` has no `]`", open..open + 1)),
    }
}

fn variable(text: &str) -> Result<(Token<'_>, usize), ExprError> {
    let length = if text[1..].starts_with('[') {
        bracketed(text, 1)?.len() + 3
    } else {
        let end = 1 + word(&text[1..]).len();
        end + text[end..].strip_prefix("::").map_or(0, |rest| 2 + word(rest).len())
    };
    match VariableName::parse(&text[..length]) {
        name if name.name.is_empty() => {
            Err(ExprError::new("a variable needs a name, as in @total or @[User::total]", 0..length))
        }
        name => Ok((Token::Variable(name), length)),
    }
}

/// The inside of `#{...}`. The names in it can hold braces of their own.
fn lineage(text: &str) -> Result<&str, ExprError> {
    let (mut braces, mut in_brackets) = (0, false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'[' | b']' => in_brackets = byte == b'[',
            b'{' if !in_brackets => braces += 1,
            b'}' if !in_brackets && braces == 1 => return Ok(&text[2..at]),
            b'}' if !in_brackets => braces -= 1,
            _ => {}
        }
    }
    Err(ExprError::new("this `#{` has no `}`", 0..2))
}
