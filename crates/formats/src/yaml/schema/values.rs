//! Gives each key of the schema its description and the kind of its value, from `meanings.txt`.

use std::collections::HashMap;

use piton_expr::DataType;
use piton_model::{CharacterMapping, LogEvent};
use serde_json::{Value, json};

use super::{mapping, named, names};
use crate::yaml::{choices, connections, flow, keys};

/// A kind and a description, by `KEY`, or by `OUTER.KEY` where the key around it makes a difference.
type Meanings = HashMap<&'static str, (&'static str, &'static str)>;

pub fn add(schema: &mut Value) {
    let rows = include_str!("meanings.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let mut meanings = Meanings::new();
    for row in rows {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        meanings.extend(cells[0].split(' ').map(|key| (key, (cells[1], cells[2]))));
    }
    for (name, kind) in kinds() {
        schema["definitions"][name] = kind;
    }
    let mut definitions = schema["definitions"].take();
    explain(schema, "package", &meanings);
    definitions.as_object_mut().into_iter().flatten().for_each(|(name, inside)| explain(inside, name, &meanings));
    schema["definitions"] = definitions;
}

fn explain(schema: &mut Value, outer: &str, meanings: &Meanings) {
    schema.as_array_mut().into_iter().flatten().for_each(|choice| explain(choice, outer, meanings));
    for (keyword, inside) in schema.as_object_mut().into_iter().flatten() {
        if keyword != "properties" {
            explain(inside, outer, meanings);
            continue;
        }
        // A lookup takes the keys of `read`.
        let also = if outer == "lookup" { "read" } else { outer };
        for (key, value) in inside.as_object_mut().into_iter().flatten() {
            let found = [format!("{outer}.{key}"), format!("{also}.{key}"), key.clone()];
            let found = found.iter().find_map(|name| meanings.get(name.as_str()));
            let &(kind, description) = found.unwrap_or_else(|| panic!("meanings.txt lacks {outer}.{key}"));
            explain(value, key, meanings);
            if *value == named("value") && !kind.is_empty() {
                *value = of_kind(kind);
            }
            // What stands beside a reference is ignored.
            if value.get("$ref").is_some() {
                *value = json!({ "allOf": [value] });
            }
            value["description"] = description.into();
        }
    }
}

fn of_kind(kind: &str) -> Value {
    match kind.split_once(' ') {
        Some(("computed", kind)) => json!({ "anyOf": [named(kind), named("computed")] }),
        Some(("several", kind)) => several(of_kind(kind)),
        _ => named(kind),
    }
}

fn several(kind: Value) -> Value {
    json!({ "anyOf": [kind, { "type": "array", "items": kind }] })
}

/// JSON Schema's patterns have no flag for this.
fn in_any_case<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let letter = |letter: char| match letter {
        'a'..='z' | 'A'..='Z' => format!("[{}{}]", letter.to_ascii_lowercase(), letter.to_ascii_uppercase()),
        '.' => r"\.".to_owned(),
        _ => letter.to_string(),
    };
    let words: Vec<String> = words.into_iter().map(|word| word.chars().map(letter).collect()).collect();
    format!("({})", words.join("|"))
}

/// An editor offers the words as they are spelled here, and the loader takes them in any case.
fn one_of(words: &[&str]) -> Value {
    let as_read = |word: &&str| serde_json::from_str(word).unwrap_or_else(|_| json!(word));
    let offered: Vec<Value> = words.iter().map(as_read).collect();
    let pattern = format!("^{}$", in_any_case(words.iter().copied()));
    json!({ "anyOf": [{ "enum": offered }, { "type": "string", "pattern": pattern }] })
}

fn data_type(others: &[&'static str]) -> Value {
    let whole = DataType::usual_names().filter(|name| name.parse::<DataType>().is_ok());
    let offered: Vec<_> = whole.chain(["decimal(9,2)", "text(50)"]).chain(others.iter().copied()).collect();
    let pattern = format!(r"^\s*{}\s*([(,]|$)", in_any_case(DataType::all_names().chain(others.iter().copied())));
    json!({ "anyOf": [{ "enum": offered }, { "type": "string", "pattern": pattern }] })
}

fn kinds() -> Vec<(&'static str, Value)> {
    let mut computed = mapping(&[keys::SETTING], &[]);
    computed["type"] = "object".into();
    let events = LogEvent::OPTIONAL.map(|event| format!("{event:?}"));
    let number_or = |word: &str| json!({ "anyOf": [named("number"), { "enum": [word] }] });
    let suggesting = |examples: Value| json!({ "allOf": [named("scalar")], "examples": examples });
    vec![
        // The loader reads any scalar as the text that is written.
        ("scalar", json!({ "not": { "type": ["object", "array"] } })),
        ("computed", json!({ "anyOf": [{ "type": "string", "pattern": r"\{\{" }, computed] })),
        ("number", json!({ "type": ["integer", "string"], "minimum": 0, "pattern": r"^\+?[0-9]+$" })),
        ("commit", number_or("all")),
        ("exit-code", number_or("any")),
        ("duration", suggesting(json!(["90s", "10m", "2h"]))),
        ("encoding", suggesting(json!(["utf-8", "utf-16", "windows-1252"]))),
        ("type", data_type(&[])),
        ("variable-type", data_type(&["object"])),
        ("event", one_of(&events.each_ref().map(String::as_str))),
        ("ignored", one_of(&choices::IGNORED)),
        ("mappings", several(one_of(&names(&CharacterMapping::ALL)))),
        ("connection-kind", one_of(&names(&connections::KINDS))),
        ("disposition", one_of(&names(&flow::DISPOSITIONS))),
        ("flag", one_of(&names(choices::FLAGS))),
        ("usage", one_of(&names(choices::USAGES))),
        ("restart-points", one_of(&names(choices::RESTART_POINTS))),
        ("forced-result", one_of(&names(choices::FORCED_RESULTS))),
        ("transaction", one_of(&names(choices::TRANSACTIONS))),
        ("join", one_of(&names(choices::JOINS))),
        ("result", one_of(&names(choices::RESULTS))),
        ("file-name", one_of(&names(choices::FILE_NAMES))),
        ("priority", one_of(&names(choices::PRIORITIES))),
        ("date-order", one_of(&names(choices::DATE_ORDERS))),
        ("decimal-sign", one_of(&names(choices::DECIMAL_SIGNS))),
        ("parsing", one_of(&names(choices::PARSINGS))),
        ("raw-target", one_of(&names(choices::RAW_TARGETS))),
        ("conversion", one_of(&names(choices::CONVERSIONS))),
        ("miss", one_of(&names(choices::MISSES))),
        ("duplicates", one_of(&names(choices::DUPLICATES))),
        ("null-condition", one_of(&names(choices::NULL_CONDITIONS))),
        ("join-kind", one_of(&names(choices::JOIN_KINDS))),
        ("cache", one_of(&names(choices::CACHES))),
        ("unlisted", one_of(&names(choices::UNLISTED))),
        ("count", one_of(&names(choices::PLAIN_MEASURES))),
        ("unpivoted-nulls", one_of(&names(choices::UNPIVOTED_NULLS))),
    ]
}
