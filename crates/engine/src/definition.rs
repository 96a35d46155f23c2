//! A step's definition as named parts, which tell a later attempt whether and how it was edited.

use std::collections::BTreeMap;

use piton_expr::Locale;
use piton_model::{Condition, StepKind};
use serde::Serialize;
use serde_json::Value;

use crate::context::{Secrets, Site};

pub type Parts = BTreeMap<String, String>;

/// The prefix of the parts that describe incoming constraints.
pub const AFTER: &str = "after ";
/// The part that lists a finished container's steps.
pub const MEMBERS: &str = "steps";
/// Deeper structure stays together in one part, so that a flow has one for each component.
const PART_DEPTH: usize = 3;
const LONGEST_KEPT_TEXT: usize = 4000;

pub fn describe(site: &Site) -> &Parts {
    site.definition.get_or_init(|| parts_of(site))
}

fn parts_of(site: &Site) -> Parts {
    let step = site.step;
    let mut parts = Parts::new();
    let (kind, content) = match &step.kind {
        StepKind::Task(task) => ("task", json(task)),
        StepKind::Container { repeat, .. } => ("container", json(repeat)),
    };
    parts.insert("kind".to_owned(), kind.to_owned());
    flatten(String::new(), content, 0, &mut parts);
    parts.retain(|name, _| !is_time_limit(name));
    flatten("disabled".to_owned(), json(&step.options.disabled), PART_DEPTH, &mut parts);
    if step.locale != Locale::EN_US {
        parts.insert("locale".to_owned(), step.locale.0.to_string());
    }
    for (constraint, from) in &site.incoming {
        parts.entry(format!("{AFTER}{}", from.id)).or_default().push_str(&json(&constraint.condition).to_string());
    }
    parts
}

/// A task's time limit does not bear on what it did, so changing it is no edit. Older checkpoints have it as a part.
pub fn is_time_limit(part: &str) -> bool {
    ["sql.timeout", "process.timeout"].iter().any(|limit| part.starts_with(limit))
}

pub fn members(site: &Site) -> String {
    site.step.children().iter().map(|step| hash(&step.id)).collect::<Vec<_>>().join(" ")
}

pub fn condition_hash(condition: &Condition) -> String {
    hash(&json(condition).to_string())
}

pub fn hash(text: &str) -> String {
    format!("#{:016x}", xxhash_rust::xxh3::xxh3_64(text.as_bytes()))
}

/// Replaces by its hash each text that is long, or might hold a secret.
pub fn for_keeping(mut parts: Parts, secrets: &Secrets) -> Parts {
    for text in parts.values_mut() {
        if text.len() > LONGEST_KEPT_TEXT || may_hold_password(text) || secrets.occur_in(text) {
            *text = hash(text);
        }
    }
    parts
}

pub fn may_hold_password(text: &str) -> bool {
    let lower = text.to_lowercase();
    lower.contains("password") || lower.contains("pwd") || piton_connectors::redact(text) != text
}

pub fn is_hash(kept: &str) -> bool {
    kept.len() == 17 && kept.starts_with('#')
}

/// Whether `kept`, which came from [`for_keeping`], stands for `now`.
pub fn is_same(kept: &str, now: &str) -> bool {
    kept == now || kept == hash(now)
}

/// Leaves out whatever is null, false, zero or empty, so that a release may add fields.
fn json(value: &impl Serialize) -> Value {
    fn prune(value: Value) -> Value {
        match value {
            Value::Object(fields) => {
                let mut fields: serde_json::Map<_, _> = fields
                    .into_iter()
                    .map(|(name, value)| (name, prune(value)))
                    .filter(|(_, value)| !value.is_null())
                    .collect();
                fields.sort_keys();
                if fields.is_empty() { Value::Null } else { Value::Object(fields) }
            }
            Value::Array(items) if items.is_empty() => Value::Null,
            Value::Array(items) => items.into_iter().map(prune).collect(),
            // Git changes line ends, which is no edit.
            Value::String(text) if !text.is_empty() => Value::String(text.replace("\r\n", "\n")),
            value if value == false || value == 0 || value == "" => Value::Null,
            value => value,
        }
    }
    prune(serde_json::to_value(value).unwrap_or_default())
}

fn flatten(name: String, value: Value, depth: usize, parts: &mut Parts) {
    let inner = |field: &str| if name.is_empty() { field.to_owned() } else { format!("{name}.{field}") };
    match value {
        Value::Null => {}
        Value::Object(fields) if depth < PART_DEPTH => {
            fields.into_iter().for_each(|(field, value)| flatten(inner(&field), value, depth + 1, parts));
        }
        Value::Array(items) if depth < PART_DEPTH => {
            for (index, item) in items.into_iter().enumerate() {
                flatten(inner(&(index + 1).to_string()), item, depth + 1, parts);
            }
        }
        Value::String(text) => drop(parts.insert(name, text)),
        value => drop(parts.insert(name, value.to_string())),
    }
}
