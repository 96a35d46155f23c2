//! Any serde type as elements and attributes.
//!
//! Names that start with a capital belong to the markup, and the others to the data.

use std::borrow::Cow;
use std::io;

use roxmltree::Node;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::input::{self, required};
use super::output::Output;
use crate::ReadError;

/// A larger object has no attributes.
const MAX_INLINE_MEMBERS: usize = 32;

/// Fills and closes the element that was just opened.
pub(super) fn write(out: &mut Output, data: &impl Serialize) -> io::Result<()> {
    write_value(out, &serde_json::to_value(data).map_err(io::Error::other)?);
    Ok(())
}

pub(super) fn read<T: DeserializeOwned>(node: Node) -> Result<T, ReadError> {
    serde_json::from_value(read_value(node)?)
        .map_err(|error| ReadError::at(node, format_args!("in the {} element: {error}", node.tag_name().name())))
}

fn write_value(out: &mut Output, value: &Value) {
    match value {
        Value::Array(items) if !items.is_empty() => {
            items.iter().for_each(|item| write_value(out.open("piton:Item"), item));
            out.close();
        }
        Value::Object(members) if !members.is_empty() => {
            let (inline, nested): (Vec<_>, Vec<_>) = members
                .iter()
                .partition(|(name, value)| members.len() <= MAX_INLINE_MEMBERS && is_data_name(name) && is_leaf(value));
            for (name, value) in inline {
                out.attribute(name, &leaf_text(value));
            }
            for (name, value) in nested {
                match is_data_name(name) {
                    true => write_value(out.open(&format!("piton:{name}")), value),
                    false => write_value(out.open("piton:Member").attribute("Name", name), value),
                }
            }
            out.close();
        }
        leaf => out.close_with(&leaf_text(leaf)),
    }
}

fn read_value(node: Node) -> Result<Value, ReadError> {
    let attributes = node.attributes().filter(|attribute| is_data_name(attribute.name()));
    let mut members: Map<_, _> = attributes
        .map(|attribute| (attribute.name().to_owned(), leaf(input::unescape(node, attribute.value()))))
        .collect();
    let mut items = Vec::new();
    for child in node.children().filter(Node::is_element) {
        let value = read_value(child)?;
        match child.tag_name().name() {
            "Item" if members.is_empty() => items.push(value),
            "Member" if items.is_empty() => drop(members.insert(required(child, "Name")?, value)),
            name if items.is_empty() && is_data_name(name) => drop(members.insert(name.to_owned(), value)),
            _ => return Err(input::unknown(child)),
        }
    }
    Ok(match (items.is_empty(), members.is_empty()) {
        (false, _) => Value::Array(items),
        (_, false) => Value::Object(members),
        _ => leaf(input::text(node)),
    })
}

fn is_data_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_lowercase())
        && !name.starts_with("xml")
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn is_leaf(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        _ => true,
    }
}

/// JSON, except that a string has no quotes unless it would read as JSON without them.
fn leaf_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) if serde_json::from_str::<Value>(text).is_err() => text.into(),
        _ => value.to_string().into(),
    }
}

fn leaf(text: String) -> Value {
    serde_json::from_str(&text).unwrap_or(Value::String(text))
}
