//! Table names as packages write them.

/// The unquoted parts of `[dbo].[Sales]`, `"s"."t"`, `db..t` or `Order Details`. None if it is no name.
pub(crate) fn name_parts(table: &str) -> Option<Vec<String>> {
    let mut parts = Vec::new();
    let mut rest = table.trim();
    loop {
        let (part, after) = match rest.chars().next()? {
            '[' => quoted_part(&rest[1..], ']')?,
            quote @ ('"' | '`') => quoted_part(&rest[1..], quote)?,
            _ => {
                let (part, after) = rest.split_at(rest.find('.').unwrap_or(rest.len()));
                (part.trim_end().to_owned(), after)
            }
        };
        let after = after.trim_start();
        if part.is_empty() && (parts.is_empty() || after.is_empty()) || part.contains('\0') {
            return None;
        }
        parts.push(part);
        if after.is_empty() {
            return (parts.len() <= 3).then_some(parts);
        }
        rest = after.strip_prefix('.')?.trim_start();
    }
}

fn quoted_part(mut rest: &str, close: char) -> Option<(String, &str)> {
    let mut part = String::new();
    loop {
        let (before, after) = rest.split_once(close)?;
        part.push_str(before);
        match after.strip_prefix(close) {
            Some(after) => rest = after,
            None => return Some((part, after)),
        }
        part.push(close);
    }
}

/// A form in which two spellings of one table are equal: unquoted, in lower case, without a default schema.
pub fn table_key(table: &str) -> String {
    name_parts(table).map_or_else(|| table.trim().to_lowercase(), |parts| key_of(&parts))
}

pub(super) fn key_of(parts: &[String]) -> String {
    const IMPLIED: [&str; 6] = ["", "dbo", "public", "main", "temp", "pg_temp"];
    match parts {
        [.., schema, name] if !IMPLIED.iter().any(|implied| schema.eq_ignore_ascii_case(implied)) => {
            format!("{schema}.{name}").to_lowercase()
        }
        _ => parts.last().map(|name| name.to_lowercase()).unwrap_or_default(),
    }
}
