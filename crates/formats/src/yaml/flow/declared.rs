//! `declare`: the types and dispositions of single columns that an item makes.

use piton_model::ComponentKind;

use super::rejects::Rejects;
use crate::columns;
use crate::problems::Loaded;
use crate::yaml::access::Fields;
use crate::yaml::keys;
use crate::yaml::tree::{Entry, Node};

pub fn apply(item: Fields, rejects: Rejects, kind: &mut ComponentKind) -> Loaded<()> {
    let truncation = item.get("faults").and_then(|faults| faults.get("truncation"));
    if let Some(node) = truncation.filter(|_| !columns::can_truncate(kind)) {
        return Err(node.problem("this item has only `error`").into());
    }
    let Some(node) = item.get("declare") else { return Ok(()) };
    let has_faults = columns::have_faults(kind);
    let mut made = columns::made(kind);
    let names: Vec<_> = made.iter().map(|column| column.name.clone()).collect();
    let declare = |Entry { name, key, value }: &Entry| {
        if !names.contains(name) {
            let problem = key.problem(format!("this item does not list a column `{name}` that it makes"));
            return Err(problem.suggest(name, names.iter().map(String::as_str)).into());
        }
        let faults = if has_faults { keys::DISPOSITIONS } else { &[] };
        let fields = if value.is_map() { value.fields(&[keys::DECLARED_COLUMN, faults])? } else { Fields::none(value) };
        let data_type =
            if value.is_map() { fields.get("type") } else { Some(value) }.map(Node::data_type).transpose()?;
        for column in made.iter_mut().filter(|column| column.name == *name) {
            column.data_type = data_type.or(column.data_type);
            column.faults = rejects.changed(column.faults, fields)?;
        }
        Ok(())
    };
    node.each_entry(declare).map(drop)
}
