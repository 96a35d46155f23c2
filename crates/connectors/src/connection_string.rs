//! The two ways to write a connection: `key=value;` lists, and URLs.

use std::ops::Range;

use piton_model::Diagnostic;

pub struct Pair {
    /// In lower case, without spaces.
    pub key: String,
    pub value: String,
    /// Where the value is written, with its quotes.
    pub range: Range<usize>,
}

/// Reads a list as OLE DB, ADO.NET and ODBC write it. A value may be in `"`, `'` or `{}`, with the closer doubled.
pub fn pairs(text: &str) -> Vec<Pair> {
    let mut pairs = Vec::new();
    let mut at = 0;
    while let Some(equals) = text[at..].find('=') {
        let key = text[at..at + equals].rsplit(';').next().unwrap_or_default();
        let key = key.split_whitespace().collect::<String>().to_lowercase();
        let rest = text[at + equals + 1..].trim_start();
        let start = text.len() - rest.len();
        let close =
            rest.chars().next().filter(|open| "\"'{".contains(*open)).map(|open| if open == '{' { '}' } else { open });
        let quoted = close.map(|close| unquote(&rest[1..], close));
        let skip = quoted.as_ref().map_or(0, |(_, length)| 1 + length);
        let length = rest[skip..].find(';').map_or(rest.len(), |end| skip + end);
        let value = quoted.map_or_else(|| rest[..length].trim_end().to_owned(), |(value, _)| value);
        at = start + length;
        pairs.push(Pair { key, value, range: start..at });
    }
    pairs
}

/// Refuses the pair at `index`, unless it is blank or its key is among the words of `harmless`.
pub fn refuse_key(pairs: &[Pair], index: usize, harmless: &str) -> Result<(), Diagnostic> {
    const ALWAYS_HARMLESS: &str = "commandtimeout driver persistsecurityinfo pooling provider";
    let Pair { key, value, .. } = &pairs[index];
    let is_off = ["0", "false", "no"].iter().any(|off| value.eq_ignore_ascii_case(off));
    let mut harmless = [ALWAYS_HARMLESS, harmless].into_iter().flat_map(str::split_whitespace);
    if value.is_empty() || key == "readonly" && is_off || harmless.any(|known| known == key) {
        return Ok(());
    }
    // It may be the rest of that password.
    if index > 0 && ["password", "pwd"].contains(&pairs[index - 1].key.as_str()) {
        return Err(Diagnostic::new("the connection has an unsupported setting after its password")
            .help("remove it, or put a password that has `;` in quotes"));
    }
    Err(Diagnostic::new(format!("the connection has the setting `{key}`, which piton does not support"))
        .help("remove it"))
}

/// The value up to a lone `close`, and how many bytes that took.
fn unquote(text: &str, close: char) -> (String, usize) {
    let mut value = String::new();
    let mut chars = text.char_indices().peekable();
    while let Some((at, char)) = chars.next() {
        if char == close && chars.next_if(|&(_, next)| next == close).is_none() {
            return (value, at + 1);
        }
        value.push(char);
    }
    (value, text.len())
}

/// Where `://` ends, if `text` is a URL.
pub fn after_scheme(text: &str) -> Option<usize> {
    text.find("://").filter(|&at| !text[..at].contains(['=', ';'])).map(|at| at + 3)
}

/// Where the `@` that ends a URL's login is, in the text after `://`. People leave `@`, `/`, `?` and `#` unescaped
/// in passwords, so it is the last one before the options.
pub fn login_end(rest: &str) -> Option<usize> {
    let starts_options = |&at: &usize| {
        let (before, after) = (&rest[..at], &rest[at + 1..]);
        let is_option =
            after.split_once('=').is_some_and(|(key, _)| key.bytes().all(|b| b.is_ascii_alphabetic() || b == b'_'));
        let authority = before.split('/').next().unwrap_or_default();
        let is_host =
            authority.rsplit_once(':').is_none_or(|(_, port)| port.ends_with(']') || port.parse::<u16>().is_ok());
        is_option && (is_host || before.contains('@'))
    };
    let options = rest.match_indices('?').map(|(at, _)| at).find(starts_options).unwrap_or(rest.len());
    rest[..options].rfind('@')
}

/// A database's URL, still percent-encoded. A part that is left out is empty.
pub struct UrlParts<'a> {
    pub user: &'a str,
    pub password: &'a str,
    pub server: &'a str,
    pub database: &'a str,
    pub options: &'a str,
}

impl<'a> UrlParts<'a> {
    /// `url` is what follows `://`.
    pub fn of(url: &'a str) -> Self {
        let (login, rest) = login_end(url).map_or(("", url), |at| (&url[..at], &url[at + 1..]));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (rest, options) = rest.split_once('?').unwrap_or((rest, ""));
        let (server, database) = rest.split_once('/').unwrap_or((rest, ""));
        Self { user, password, server, database, options }
    }
}
