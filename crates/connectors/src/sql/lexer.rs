//! SQL text as tokens. Blanks and comments are left out, and a quote that is never closed runs to the end.

use super::{Dialect, Family};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// A keyword or a bare name.
    Word,
    QuotedName,
    String,
    Number,
    /// `?`, with any digits after it.
    Marker,
    /// `@name`, `@@name`, `$1`, and on SQLite `:name`.
    Variable,
    Symbol,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub class: Class,
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// Whether this is the given keyword or symbol. Quoted text keeps its quotes, so it never matches.
    pub fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }

    pub fn is_name(&self) -> bool {
        matches!(self.class, Class::Word | Class::QuotedName)
    }

    pub fn unquoted(&self) -> String {
        let close = match self.text.as_bytes()[0] {
            b'[' => "]",
            b'"' | b'`' | b'\'' => &self.text[..1],
            _ => return self.text.to_owned(),
        };
        let inner = &self.text[1..];
        inner.strip_suffix(close).unwrap_or(inner).replace(&close.repeat(2), close)
    }
}

/// Looks at a run of tokens without minding its ends.
pub trait Tokens {
    fn has(&self, at: usize, text: &str) -> bool;
    fn has_any(&self, at: usize, texts: &[&str]) -> bool;
    /// The first place from `at` that holds none of `texts`.
    fn skip(&self, at: usize, texts: &[&str]) -> usize;
    /// For each `(`, the place of its `)`, or of the last token if it has none.
    fn closers(&self) -> Vec<usize>;
}

impl Tokens for [Token<'_>] {
    fn has(&self, at: usize, text: &str) -> bool {
        self.get(at).is_some_and(|token| token.is(text))
    }

    fn has_any(&self, at: usize, texts: &[&str]) -> bool {
        self.get(at).is_some_and(|token| token.is_any(texts))
    }

    fn skip(&self, mut at: usize, texts: &[&str]) -> usize {
        while self.has_any(at, texts) {
            at += 1;
        }
        at
    }

    fn closers(&self) -> Vec<usize> {
        let mut closers = vec![self.len().saturating_sub(1); self.len()];
        let mut open = Vec::new();
        for (at, token) in self.iter().enumerate() {
            if token.is("(") {
                open.push(at);
            } else if token.is(")")
                && let Some(opener) = open.pop()
            {
                closers[opener] = at;
            }
        }
        closers
    }
}

pub fn tokens(text: &str, dialect: Dialect) -> impl Iterator<Item = Token<'_>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        while at < text.len() {
            let start = at;
            let (class, length) = scan(&text[at..], dialect);
            at = text.len().min(at + length);
            if let Some(class) = class {
                return Some(Token { class, text: &text[start..at], start });
            }
        }
        None
    })
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// The class and length of what `text` starts with. Blanks and comments have no class.
fn scan(text: &str, dialect: Dialect) -> (Option<Class>, usize) {
    let bytes = text.as_bytes();
    let postgres = dialect == Dialect::Postgres;
    let (sqlite, tsql) =
        (dialect == Dialect::Sqlite, matches!(dialect, Dialect::SqlServer | Dialect::Odbc(Family::Sybase)));
    let (odbc, mysql) = (matches!(dialect, Dialect::Odbc(_)), dialect == Dialect::Odbc(Family::MySql));
    let run = |from: usize, keep: fn(u8) -> bool| from + bytes[from..].iter().take_while(|&&byte| keep(byte)).count();
    let through = |from: usize, end: &str| text[from..].find(end).map_or(text.len(), |at| from + at + end.len());
    let (class, length) = match bytes {
        [byte, ..] if byte.is_ascii_whitespace() => return (None, 1),
        [0xEF, 0xBB, 0xBF, ..] => return (None, 3),
        [b'#', ..] if mysql => return (None, run(1, |byte| byte != b'\n')),
        [b'-', b'-', b'!'..=b'~', ..] if mysql => (Class::Symbol, 1),
        [b'\'' | b'"', ..] if mysql => (Class::String, quoted(bytes, true)),
        // MySQL runs what is in these comments.
        [b'/', b'*', b'!', ..] | [b'/', b'*', b'M', b'!', ..] if odbc => (Class::Symbol, 2),
        [b'q' | b'Q', b'\'', open @ b'!'..=b'~', ..] if dialect == Dialect::Odbc(Family::Standard) => {
            let close = b"([{<".iter().position(|known| known == open).map_or(*open, |at| b")]}>"[at]);
            (Class::String, through(3, &format!("{}'", char::from(close))))
        }
        [b'-', b'-', ..] if postgres => return (None, run(2, |byte| byte != b'\n' && byte != b'\r')),
        [b'-', b'-', ..] => return (None, run(2, |byte| byte != b'\n')),
        [b'/', b'*', ..] if postgres || tsql => return (None, nested_comment(bytes)),
        [b'/', b'*', ..] => return (None, through(2, "*/")),
        [b'\'', ..] => (Class::String, quoted(bytes, false)),
        [b'e' | b'E', b'\'', ..] if postgres => (Class::String, 1 + quoted(&bytes[1..], true)),
        [b'n' | b'N', b'\'', ..] if tsql => (Class::String, 1 + quoted(&bytes[1..], false)),
        [b'x' | b'X', b'\'', ..] if !tsql => (Class::String, 1 + quoted(&bytes[1..], false)),
        [b'"', ..] => (Class::QuotedName, quoted(bytes, false)),
        [b'`', ..] if sqlite || odbc => (Class::QuotedName, quoted(bytes, false)),
        [b'[', ..] if tsql => (Class::QuotedName, quoted(bytes, false)),
        [b'[', ..] if sqlite => (Class::QuotedName, through(1, "]")),
        [b'?', ..] => (Class::Marker, run(1, |byte| byte.is_ascii_digit())),
        [b'$', b'0'..=b'9', ..] => (Class::Variable, run(1, is_word_byte)),
        [b'$', ..] if postgres => match run(1, |byte| byte != b'$' && is_word_byte(byte)) {
            tag if bytes.get(tag) == Some(&b'$') => (Class::String, through(tag + 1, &text[..=tag])),
            _ => (Class::Symbol, 1),
        },
        [b'@', b'@', ..] => (Class::Variable, run(2, is_word_byte)),
        [b'@', next, ..] if is_word_byte(*next) => (Class::Variable, run(1, is_word_byte)),
        [b':' | b'$', next, ..] if sqlite && is_word_byte(*next) => (Class::Variable, run(1, is_word_byte)),
        [b'0'..=b'9', ..] if tsql => (Class::Number, tsql_number(bytes)),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Class::Number, number(bytes)),
        [b'#', ..] if !postgres => (Class::Word, run(1, |byte| byte == b'#' || is_word_byte(byte))),
        [byte, ..] if is_word_byte(*byte) => (Class::Word, run(1, is_word_byte)),
        [b'-', b'>', b'>', ..] => (Class::Symbol, 3),
        [b'-', b'>', ..] | [b'|', b'|', ..] | [b':', b':', ..] => (Class::Symbol, 2),
        _ => (Class::Symbol, 1),
    };
    (Some(class), length)
}

fn quoted(bytes: &[u8], backslashes: bool) -> usize {
    let (mut at, close) = (1, if bytes[0] == b'[' { b']' } else { bytes[0] });
    while at < bytes.len() {
        match bytes[at] {
            b'\\' if backslashes => at += 2,
            byte if byte != close => at += 1,
            _ if bytes.get(at + 1) == Some(&close) => at += 2,
            _ => return at + 1,
        }
    }
    bytes.len()
}

fn nested_comment(bytes: &[u8]) -> usize {
    let (mut at, mut depth) = (2, 1_usize);
    while depth > 0 && at < bytes.len() {
        match &bytes[at..] {
            [b'/', b'*', ..] => (at, depth) = (at + 2, depth + 1),
            [b'*', b'/', ..] => (at, depth) = (at + 2, depth - 1),
            _ => at += 1,
        }
    }
    at
}

/// A word may follow at once, as in `SELECT 1DELETE t`.
fn tsql_number(bytes: &[u8]) -> usize {
    match bytes {
        [b'0', b'x' | b'X', digits @ ..] => 2 + digits.iter().take_while(|byte| byte.is_ascii_hexdigit()).count(),
        _ => bytes.iter().take_while(|byte| byte.is_ascii_digit() || **byte == b'.').count(),
    }
}

fn number(bytes: &[u8]) -> usize {
    let hexadecimal = matches!(bytes, [b'0', b'x' | b'X', ..]);
    let continues = |at: &usize| match bytes[*at] {
        b'+' | b'-' => !hexadecimal && bytes[at - 1].eq_ignore_ascii_case(&b'e'),
        byte => byte == b'.' || byte == b'_' || byte.is_ascii_alphanumeric(),
    };
    1 + (1..bytes.len()).take_while(continues).count()
}
