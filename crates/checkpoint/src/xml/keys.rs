//! How elements name their steps.

use roxmltree::Node;

use super::input::{attribute, required};
use super::output::Output;
use super::{DTS, PITON};
use crate::{ReadError, StepKey};

/// Opens one of our own elements about a step.
pub(super) fn open<'o>(out: &'o mut Output, name: &str, key: &StepKey) -> &'o mut Output {
    out.open(name).attribute("Key", key.as_str())
}

pub(super) fn read(node: Node) -> Result<StepKey, ReadError> {
    parse(node, &required(node, "Key")?)
}

/// Names a step as SSIS does, and adds its parent where the ID alone would be read as another key.
pub(super) fn write_id(out: &mut Output, key: &StepKey, package_id: &str) {
    let id = if key.is_root() { package_id } else { key.id() };
    out.attribute("DTS:ContID", id);
    if let Some(parent) = key.parent().filter(|_| top_level(id, package_id) != *key) {
        out.attribute("piton:Parent", parent.as_str());
    }
}

pub(super) fn read_id(node: Node, package_id: &str) -> Result<StepKey, ReadError> {
    let id = required(node, (DTS, "ContID"))?;
    match attribute(node, (PITON, "Parent")) {
        Some(parent) => Ok(parse(node, &parent)?.child(&id)),
        None => Ok(top_level(&id, package_id)),
    }
}

/// SSIS writes GUIDs in either case. Other IDs are case-sensitive.
pub(super) fn normal_id(id: &str) -> String {
    let digits = id.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or_default();
    let is_guid = digits.len() == 36 && digits.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit());
    if is_guid { id.to_ascii_uppercase() } else { id.to_owned() }
}

fn top_level(id: &str, package_id: &str) -> StepKey {
    let id = normal_id(id);
    if id == normal_id(package_id) { StepKey::ROOT } else { StepKey::ROOT.child(&id) }
}

fn parse(node: Node, text: &str) -> Result<StepKey, ReadError> {
    match text.strip_prefix('/') {
        Some(path) => Ok(StepKey::ROOT.child(path)),
        None if text.is_empty() => Ok(StepKey::ROOT),
        None => Err(ReadError::at(node, format_args!("the step key {text:?} does not start with /"))),
    }
}
