//! A YAML document, and its layout as text.

use std::fmt::Write;

use piton_expr::DataType;
use piton_model::{Expression, Setting, TemplatePart};

const WIDTH: usize = 110;

#[derive(Clone, PartialEq)]
pub enum Doc {
    /// A number, a flag or null.
    Plain(String),
    Text(String),
    List(Vec<Doc>),
    /// Steps or flow items, whose keys each get a line.
    Block(Vec<Map>),
    Map(Map),
}

#[derive(Clone, Default, PartialEq)]
pub struct Map(pub Vec<(String, Doc)>);

impl Map {
    pub fn of(key: &str, value: impl Into<Doc>) -> Map {
        Map::default().put(key, value)
    }

    pub fn put(mut self, key: &str, value: impl Into<Doc>) -> Map {
        self.0.push((key.to_owned(), value.into()));
        self
    }

    pub fn maybe(self, key: &str, value: Option<impl Into<Doc>>) -> Map {
        if let Some(value) = value { self.put(key, value) } else { self }
    }

    pub fn unless(self, key: &str, value: impl Into<Doc>, default: impl Into<Doc>) -> Map {
        self.maybe(key, Some(value.into()).filter(|value| *value != default.into()))
    }

    /// Leaves out an empty list or mapping.
    pub fn filled(self, key: &str, value: impl Into<Doc>) -> Map {
        self.maybe(key, Some(value.into()).filter(|value| !value.is_empty()))
    }

    pub fn and(mut self, more: Map) -> Map {
        self.0.extend(more.0);
        self
    }

    /// The value of `key` alone, if the mapping has nothing else.
    pub fn or_just(mut self, key: &str) -> Doc {
        if matches!(&self.0[..], [(only, _)] if only == key) { self.0.remove(0).1 } else { self.into() }
    }

    pub fn to_yaml(&self) -> String {
        let mut text = String::new();
        let mut was_long = false;
        for (key, value) in &self.0 {
            let mut entry = String::new();
            write_entry(&mut entry, key, value, 0);
            let is_long = entry.lines().count() > 1;
            if is_long || was_long {
                separate(&mut text);
            }
            was_long = is_long;
            text += &entry;
        }
        text
    }
}

impl Doc {
    pub fn list<T: Into<Doc>>(items: impl IntoIterator<Item = T>) -> Doc {
        Doc::List(items.into_iter().map(Into::into).collect())
    }

    /// A list, or its only item.
    pub fn one_or_more<T: Into<Doc>>(items: impl IntoIterator<Item = T>) -> Doc {
        match Doc::list(items) {
            Doc::List(mut items) if items.len() == 1 => items.remove(0),
            list => list,
        }
    }

    pub fn map<K: Into<String>, V: Into<Doc>>(entries: impl IntoIterator<Item = (K, V)>) -> Doc {
        Doc::Map(Map(entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect()))
    }

    /// A list where each name is paired with itself, and otherwise a mapping.
    pub fn pairs<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Doc {
        let pairs: Vec<_> = pairs.into_iter().collect();
        if pairs.iter().all(|(a, b)| a == b) { Doc::list(pairs.iter().map(|pair| pair.0)) } else { Doc::map(pairs) }
    }

    pub fn null() -> Doc {
        Doc::Plain("null".to_owned())
    }

    pub fn setting<T>(setting: &Setting<T>, fixed: impl FnOnce(&T) -> Doc) -> Doc {
        match setting {
            Setting::Fixed(value) => fixed(value),
            Setting::Computed { expression } => Map::of("expression", expression).into(),
            Setting::Template { template } => Doc::Text(String::from_iter(template.iter().map(|part| match part {
                TemplatePart::Text(text) => text.clone(),
                TemplatePart::Value { expression } => format!("{{{{ {} }}}}", expression.text),
            }))),
        }
    }

    fn is_empty(&self) -> bool {
        self.inline(false).is_some_and(|text| text == "[]" || text == "{}")
    }

    /// None for what cannot stand on one line.
    fn inline(&self, is_inside: bool) -> Option<String> {
        let joined = |parts: Option<Vec<String>>| parts.map(|parts| parts.join(", "));
        match self {
            Doc::Plain(text) => Some(text.clone()),
            Doc::Text(text) => (!suits_block(text)).then(|| scalar(text, is_inside)),
            Doc::Block(items) => items.is_empty().then(|| "[]".to_owned()),
            Doc::List(items) => Some(format!("[{}]", joined(items.iter().map(|item| item.inline(true)).collect())?)),
            Doc::Map(map) if map.0.is_empty() => Some("{}".to_owned()),
            Doc::Map(map) => {
                let entry =
                    |(key, value): &(String, Doc)| Some(format!("{}: {}", scalar(key, true), value.inline(true)?));
                Some(format!("{{ {} }}", joined(map.0.iter().map(entry).collect())?))
            }
        }
    }
}

/// The name that a table of the loader's gives a value.
pub fn word<T: PartialEq>(table: &[(&'static str, T)], value: &T) -> &'static str {
    table.iter().find(|(_, known)| known == value).map_or("", |(name, _)| name)
}

/// Adds an empty line, unless it could become part of a text that ends in some.
fn separate(text: &mut String) {
    if !text.is_empty() && !text.ends_with("\n\n") && !text.ends_with(" \n") {
        text.push('\n');
    }
}

fn write_entry(out: &mut String, key: &str, value: &Doc, indent: usize) {
    let key = scalar(key, false);
    *out += &key;
    out.push(':');
    // The package's own sections read best with an entry to a line.
    let room = if indent == 0 && matches!(value, Doc::Map(_)) { 0 } else { WIDTH.saturating_sub(indent + key.len()) };
    if !write_beside(out, value, indent, room) {
        let _ = write!(out, "\n{:1$}", "", indent + 2);
        write_block(out, value, indent + 2);
    }
}

/// Writes a value that starts on the line of its key or dash, if it is one.
fn write_beside(out: &mut String, value: &Doc, indent: usize, room: usize) -> bool {
    match (value.inline(false), value) {
        (Some(text), Doc::Plain(_) | Doc::Text(_)) => *out += &format!(" {text}\n"),
        (Some(text), _) if text.len() <= room.max(2) => *out += &format!(" {text}\n"),
        (None, Doc::Text(text)) => write_lines(out, text, indent + 2),
        _ => return false,
    }
    true
}

/// The first line is already indented.
fn write_block(out: &mut String, value: &Doc, indent: usize) {
    let start = |out: &mut String, index: usize| out.extend(std::iter::repeat_n(' ', indent * index.min(1)));
    match value {
        Doc::Map(map) => write_map(out, map, indent),
        Doc::Block(items) => {
            for (index, item) in items.iter().enumerate() {
                if index > 0 && item.0.first().is_some_and(|(key, _)| key == "name") {
                    separate(out);
                }
                start(out, index);
                *out += "- ";
                write_map(out, item, indent + 2);
            }
        }
        Doc::List(items) => {
            for (index, item) in items.iter().enumerate() {
                start(out, index);
                out.push('-');
                if !write_beside(out, item, indent, WIDTH.saturating_sub(indent)) {
                    out.push(' ');
                    write_block(out, item, indent + 2);
                }
            }
        }
        Doc::Plain(_) | Doc::Text(_) => unreachable!("a single value stands beside its key"),
    }
}

fn write_map(out: &mut String, map: &Map, indent: usize) {
    for (index, (key, value)) in map.0.iter().enumerate() {
        out.extend(std::iter::repeat_n(' ', indent * index.min(1)));
        write_entry(out, key, value, indent);
    }
}

fn write_lines(out: &mut String, text: &str, indent: usize) {
    let depth = if text.starts_with([' ', '\t', '\n']) { "2" } else { "" };
    let last_line = text.strip_suffix('\n').map(|text| text.rsplit('\n').next().unwrap_or_default());
    let end = last_line.map_or("-", |line| if line.is_empty() { "+" } else { "" });
    let _ = writeln!(out, " |{depth}{end}");
    for line in text.split_terminator('\n') {
        let _ = writeln!(out, "{:1$}{line}", "", if line.is_empty() { 0 } else { indent });
    }
}

fn needs_escape(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn suits_block(text: &str) -> bool {
    text.trim().contains('\n') && !text.contains(|letter| needs_escape(letter) && !matches!(letter, '\n' | '\t'))
}

/// In quotes unless every reader of YAML takes it as this text.
fn scalar(text: &str, is_inside: bool) -> String {
    const WORDS: [&str; 7] = ["true", "false", "null", "yes", "no", "y", "n"];
    let is_special = text.ends_with(|last: char| last.is_whitespace() || last == ':')
        || text.contains(needs_escape)
        || [": ", " #"].iter().any(|sign| text.contains(sign))
        || is_inside && text.contains([',', '[', ']', '{', '}', '?'])
        || WORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
    if !is_special && text.starts_with(|first: char| first.is_alphabetic() || "_/\\($".contains(first)) {
        return text.to_owned();
    }
    if text.contains(['"', '\\']) && !text.contains(needs_escape) {
        return format!("'{}'", text.replace('\'', "''"));
    }
    let escaped = text.chars().map(|letter| match letter {
        '"' | '\\' | '\n' | '\r' | '\t' => letter.escape_default().to_string(),
        _ if needs_escape(letter) => format!("\\u{:04X}", u32::from(letter)),
        _ => letter.to_string(),
    });
    format!("\"{}\"", String::from_iter(escaped))
}

macro_rules! from {
    ($($kind:ty => |$value:ident| $doc:expr;)+) => {
        $(impl From<$kind> for Doc {
            fn from($value: $kind) -> Doc {
                $doc
            }
        })+
    };
}

from! {
    bool => |flag| Doc::Plain(flag.to_string());
    i64 => |number| Doc::Plain(number.to_string());
    i32 => |number| Doc::Plain(number.to_string());
    u32 => |number| Doc::Plain(number.to_string());
    u64 => |number| Doc::Plain(number.to_string());
    usize => |number| Doc::Plain(number.to_string());
    &str => |text| Doc::Text(text.to_owned());
    &String => |text| Doc::Text(text.clone());
    String => |text| Doc::Text(text);
    Map => |map| Doc::Map(map);
    Vec<Map> => |items| Doc::Block(items);
    DataType => |data_type| Doc::Text(type_name(data_type));
    &Expression => |expression| expression.text.trim().into();
    &Setting<bool> => |setting| Doc::setting(setting, |&flag| flag.into());
    &Setting<i64> => |setting| Doc::setting(setting, |&number| number.into());
    &Setting<String> => |setting| {
        Doc::setting(setting, |text| if text.contains("{{") { Map::of("text", text).into() } else { text.into() })
    };
}

/// The plain name where there is one, and otherwise SSIS's.
fn type_name(data_type: DataType) -> String {
    let length = data_type.length().unwrap_or_default();
    let sized = [format!("text({length})"), format!("decimal({},{})", data_type.precision(), data_type.scale())];
    let mut names = DataType::usual_names().map(str::to_owned).chain(sized);
    names.find(|name| name.parse() == Ok(data_type)).unwrap_or_else(|| data_type.to_string())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{Doc, Map};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), cases: 2000, ..ProptestConfig::default() })]
        #[test]
        fn any_text_is_read_back_as_it_was(text in "[ab0 \n\n\t\r:#,'\"\\\\{\\[|>?@é\u{85}\u{a0}-]{0,12}") {
            let step = || Map::of("name", "a").put("text", &text);
            let listed = Doc::list([Doc::from(&text), Map::of(&text, &text).into()]);
            let yaml = Map::of("steps", vec![step(), step()]).put("listed", listed).put("end", true).to_yaml();
            let read: serde_json::Value = serde_saphyr::from_str(&yaml).unwrap();
            let step = serde_json::json!({ "name": "a", "text": text });
            let expected = serde_json::json!({ "steps": [step, step], "listed": [text, { &text: text }], "end": true });
            prop_assert_eq!(read, expected, "{}", yaml);
        }
    }
}
