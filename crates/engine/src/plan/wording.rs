//! Puts into words how a step's definition or input differs from what a checkpoint kept of it.

use serde_json::Value;

use crate::definition::{Parts, is_hash, is_same, may_hold_password};

/// The prefix of the parts that are a flow's components, which are numbered from 1.
pub const COMPONENT: &str = "flow.components.";
const MOST_LISTED: usize = 8;

/// The two texts around their first difference.
pub fn change(kept: Option<&str>, now: Option<&str>) -> String {
    const BEFORE: usize = 40;
    const SHOWN: usize = 160;
    if kept.is_some_and(is_hash) || now.is_some_and(may_hold_password) {
        return "has changed".to_owned();
    }
    let [kept, now] = [kept, now].map(|text| {
        let structure = serde_json::from_str(text?).ok().filter(|value: &Value| value.is_object() || value.is_array());
        structure.map(|value| plain(&value)).or(text.map(str::to_owned))
    });
    let letters = |text: &Option<String>| text.as_deref().unwrap_or_default().chars().collect::<Vec<_>>();
    let same = letters(&kept).into_iter().zip(letters(&now)).take_while(|(a, b)| a == b).count();
    let excerpt = |text: Option<String>| {
        let Some(text) = text else { return "(not set)".to_owned() };
        let length = text.chars().count();
        let skipped = if length > SHOWN { same.saturating_sub(BEFORE) } else { 0 };
        let shown: String =
            text.chars().skip(skipped).take(SHOWN).map(|c| if c.is_whitespace() { ' ' } else { c }).collect();
        let dots = |is_cut| if is_cut { "..." } else { "" };
        format!("{}{}{}", dots(skipped > 0), shown.trim_end(), dots(skipped + SHOWN < length))
    };
    format!("has changed\n  was: {}\n  now: {}", excerpt(kept), excerpt(now))
}

/// For two flows that differ. Components are matched by name, since one that is put in renumbers the rest.
pub fn flow_changes(kept: &Parts, present: &Parts) -> Vec<String> {
    let (kept, present) = (components(kept), components(present));
    let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap_or_default();
    let now: Vec<_> = present.iter().map(|text| parse(text)).collect();
    let known = |text: &&str| parse(present.iter().find(|other| is_same(text, other)).unwrap_or(text));
    let mut then: Vec<_> = kept.iter().map(known).collect();
    // Of a long component only the hash was kept. It is taken for the first that has no other match.
    let mut unmatched: Vec<_> = now.iter().rev().filter(|new| named(&then, new).is_none()).collect();
    for (place, old) in then.iter_mut().enumerate().filter(|(_, old)| old.is_null()) {
        *old = serde_json::json!({ "name": unmatched.pop().map_or((place + 1).to_string(), name) });
    }
    let mut changes = Vec::new();
    for new in &now {
        let subject = format!("its component `{}`", name(new));
        match named(&then, new) {
            None => changes.push(format!("{subject} is new")),
            Some(old) if old["kind"].is_null() && then.len() == now.len() => {
                changes.push(format!("{subject} has changed"));
            }
            Some(old) if old["kind"].is_null() => changes.push(format!("{subject} has changed or moved")),
            Some(old) => compare(&settings(old, &then), &settings(new, &now), &[], &subject, &mut changes),
        }
    }
    let gone = then.iter().filter(|old| named(&now, old).is_none());
    changes.extend(gone.map(|old| format!("its component `{}` is gone", name(old))));
    if changes.is_empty() {
        changes.push("its components, or their columns, are in another order".to_owned());
    } else if changes.len() > MOST_LISTED {
        let more = changes.drain(MOST_LISTED - 1..).count();
        changes.push(format!("there are {more} more differences"));
    }
    changes
}

fn components(parts: &Parts) -> Vec<&str> {
    (1..).map_while(|number| Some(parts.get(&format!("{COMPONENT}{number}"))?.as_str())).collect()
}

fn name(component: &Value) -> String {
    plain(&component["name"])
}

fn named<'a>(components: &'a [Value], like: &Value) -> Option<&'a Value> {
    components.iter().find(|component| component["name"] == like["name"])
}

/// Its own settings at the top, and its inputs by name.
fn settings(component: &Value, flow: &[Value]) -> Value {
    let input = |link: &Value| {
        let source = flow.get(link["component"].as_u64().unwrap_or(0) as usize).map(name).unwrap_or_default();
        match &link["output"] {
            Value::String(output) if output == "Main" => source,
            Value::String(output) => format!("{source} ({output})"),
            case => format!("{source} (case {})", case["Case"].as_u64().unwrap_or(0) + 1),
        }
    };
    let (kind, own) = match component["kind"].as_object().and_then(|kinds| kinds.iter().next()) {
        Some((kind, own)) => (kind.as_str().into(), own.clone()),
        None => (component["kind"].clone(), Value::Null),
    };
    let mut settings: serde_json::Map<_, _> = match own {
        Value::Object(fields) => fields,
        own => members(&own).unwrap_or_else(|| vec![("settings".to_owned(), &own)]).into_iter().map(owned).collect(),
    };
    // A space keeps these apart from a column or a setting of the same name.
    let inputs: Vec<_> = component["inputs"].as_array().into_iter().flatten().map(input).collect();
    settings.insert(" input".to_owned(), inputs.join(", ").into());
    settings.insert(" kind".to_owned(), kind);
    settings.insert(" error_columns".to_owned(), component["error_columns"].clone());
    Value::Object(settings)
}

fn owned((name, value): (String, &Value)) -> (String, Value) {
    (name, value.clone())
}

fn compare(then: &Value, now: &Value, path: &[&str], subject: &str, changes: &mut Vec<String>) {
    if then == now {
        return;
    }
    let place = format!("`{}` of {subject}", path.join("."));
    let none = || Some(Vec::new());
    let inside = |value: &Value| {
        if value.is_null() { none() } else { members(value).map(|all| all.into_iter().map(owned).collect()) }
    };
    match (inside(then), inside(now)) {
        (Some(_), Some(_)) if then.is_null() => changes.push(format!("{place} is new")),
        (Some(_), Some(_)) if now.is_null() => changes.push(format!("{place} is gone")),
        (Some(old), Some(new)) => {
            let find = |members: &[(String, Value)], wanted: &str| {
                members.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.clone()).unwrap_or_default()
            };
            let gone = old.iter().filter(|(name, _)| new.iter().all(|(other, _)| other != name));
            for (name, _) in new.iter().chain(gone) {
                compare(&find(&old, name), &find(&new, name), &[path, &[name.trim_start()]].concat(), subject, changes);
            }
        }
        _ => {
            let [then, now] = [then, now].map(|value| (!value.is_null()).then(|| plain(value)));
            changes.push(format!("{place} {}", change(then.as_deref(), now.as_deref())));
        }
    }
}

/// An object's fields, or the items of a list by their names or else their numbers. None for a list of plain values.
fn members(value: &Value) -> Option<Vec<(String, &Value)>> {
    fn member(item: &Value) -> Option<(String, &Value)> {
        match item.as_array().map(Vec::as_slice) {
            Some([Value::String(name), value]) => Some((name.clone(), value)),
            _ => Some((item["name"].as_str().or(item["column"]["name"].as_str())?.to_owned(), item)),
        }
    }
    match value {
        Value::Object(fields) => Some(fields.iter().map(|(name, value)| (name.clone(), value)).collect()),
        Value::Array(items) if items.iter().all(|item| item.is_object() || item.is_array()) => {
            let named: Option<Vec<_>> = items.iter().map(member).collect();
            let is_unique = |named: &Vec<(String, _)>| {
                named.iter().map(|(name, _)| name).collect::<std::collections::HashSet<_>>().len() == named.len()
            };
            let numbered = || items.iter().enumerate().map(|(place, item)| ((place + 1).to_string(), item)).collect();
            Some(named.filter(is_unique).unwrap_or_else(numbered))
        }
        _ => None,
    }
}

/// Without JSON's quotes and escapes.
fn plain(value: &Value) -> String {
    let inner = |value: &Value| match value.is_object() || value.is_array() {
        true => format!("({})", plain(value)),
        false => plain(value),
    };
    let parts: Vec<_> = match value {
        Value::String(text) => return text.clone(),
        Value::Array(items) => items.iter().map(inner).collect(),
        Value::Object(fields) => fields.iter().map(|(name, value)| format!("{name}: {}", inner(value))).collect(),
        other => return other.to_string(),
    };
    parts.join(", ")
}
