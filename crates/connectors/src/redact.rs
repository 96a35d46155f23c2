//! Connection values without their passwords.

use std::ops::Range;

use crate::connection_string::{after_scheme, login_end, pairs};

/// Any URL or `key=value;` list, with `***` in place of each password.
pub fn redact(connection_value: &str) -> String {
    let mut redacted = connection_value.to_owned();
    for range in secret_ranges(connection_value).into_iter().rev().filter(|range| !range.is_empty()) {
        redacted.replace_range(range, "***");
    }
    redacted
}

/// Takes out what [`redact`] has put in.
pub fn without_password(redacted: &str) -> String {
    redacted.replace(":***@", "@").replace("=***", "=")
}

pub(crate) fn is_secret(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    key.trim_start_matches("odbc:") == "pass"
        || ["password", "passwd", "pwd", "secret", "token", "accountkey"].iter().any(|word| key.contains(word))
}

/// In ascending order, without overlaps.
pub(crate) fn secret_ranges(text: &str) -> Vec<Range<usize>> {
    let is_login =
        |scheme: &&str| text.starts_with(*scheme) && text[scheme.len()..].starts_with([':', '/']) && text.contains('@');
    let mistyped =
        || ["postgres", "postgresql", "sqlserver", "mssql"].into_iter().find(is_login).map(|scheme| scheme.len() + 1);
    let Some(start) = after_scheme(text).or_else(mistyped) else {
        // A value can hold a further list, as `Extended Properties` does.
        let holds_secret = |value: &str| {
            value.rsplit_once('=').is_some_and(|(keys, _)| is_secret(keys))
                || value.split_once('@').is_some_and(|(login, _)| login.contains('/'))
        };
        let secrets = pairs(text).into_iter().filter(|pair| is_secret(&pair.key) || holds_secret(&pair.value));
        return secrets.map(|pair| pair.range).collect();
    };
    let mut ranges = Vec::new();
    let listed =
        text[start..].find(';').filter(|&at| !text[start..start + at].contains('@') && is_secret(&text[start + at..]));
    let login = login_end(&text[start..listed.map_or(text.len(), |at| start + at)]).map_or(start, |at| start + at);
    ranges.extend(text[start..login].find(':').map(|colon| start + colon + 1..login));
    let Some(options) = text[login..].find(['?', ';']).map(|at| login + at) else { return ranges };
    if text[options..].starts_with(';') {
        let secrets = pairs(&text[options..]).into_iter().filter(|pair| is_secret(&pair.key));
        ranges.extend(secrets.map(|pair| options + pair.range.start..options + pair.range.end));
        return ranges;
    }
    let mut at = options + 1;
    for option in text[at..].split('&') {
        if let Some((key, _)) = option.split_once('=').filter(|(key, _)| is_secret(key)) {
            ranges.push(at + key.len() + 1..at + option.len());
        }
        at += option.len() + 1;
    }
    ranges
}

/// SSIS cannot mark a variable or a column as sensitive, so its name is the only sign.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_lowercase().replace("secretar", "");
    ["password", "passwd", "pwd", "secret"].iter().any(|word| name.contains(word))
}
