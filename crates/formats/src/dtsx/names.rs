//! The class names by which packages say what a task or component is.

/// Whoever else makes a class may give it the same last word as one of these makers'.
const MAKERS: &[&str] = &["Microsoft", "SSIS", "DTS", "DTSAdapter", "DTSTransform", "Attunity"];

/// A class without its assembly and version.
pub fn bare(class: &str) -> &str {
    let class = class.split(',').next().unwrap_or_default().trim();
    class.rsplit_once('.').filter(|(_, version)| version.parse::<u8>().is_ok()).map_or(class, |(name, _)| name)
}

/// Whether `class` is one of `known`: last words and GUIDs, with spaces between them.
pub fn is(class: &str, known: &str) -> bool {
    let class = bare(class);
    let word = match (class.split_once('.'), class.rsplit_once('.')) {
        (Some((maker, _)), Some((_, word))) if MAKERS.iter().any(|known| known.eq_ignore_ascii_case(maker)) => word,
        _ => class.trim_matches(['{', '}']),
    };
    known.split_whitespace().any(|name| name.eq_ignore_ascii_case(word))
}

/// Whether `class` is a GUID or a moniker, which change from release to release, so that the object's data tells more.
pub fn is_opaque(class: &str) -> bool {
    crate::id::guid(class).is_some() || class.starts_with("STOCK:")
}

/// The designer's name for `class` in a table of names and classes, or else the class itself.
pub fn usual<'a>(class: &'a str, table: &[(&'a str, &str)]) -> &'a str {
    table.iter().find(|(_, classes)| is(class, classes)).map_or(bare(class), |(name, _)| name)
}
