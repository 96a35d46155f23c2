//! `unpivot` and `characters`.

use piton_model::{CharacterMapping, ColumnRef, ComponentKind, Dispositions, MappedColumn, Unpivot, UnpivotedColumn};

use crate::problems::{Loaded, all};
use crate::yaml::endpoints::new_column;
use crate::yaml::file_format;
use crate::yaml::tree::{Entry, Node};
use crate::yaml::{choices, keys};

pub fn unpivot(node: &Node, faults: Dispositions) -> Loaded<ComponentKind> {
    let fields = node.fields(&[keys::UNPIVOT])?;
    let mut types = file_format::types(fields)?;
    let mut new = |name: String| {
        let typed = types.iter().position(|(typed, _)| *typed == name);
        new_column(name, typed.map(|index| types.remove(index).1), faults)
    };
    let key = new(fields.require("key")?.name()?);
    let values = fields.require("values")?.each_entry(|Entry { key, value, .. }| {
        let from = value.name_pairs()?.into_iter().map(|(key, from)| (key, ColumnRef::Name(from)));
        Ok(UnpivotedColumn { column: new(key.name()?), from: from.collect() })
    })?;
    if values.is_empty() {
        return Err(fields.require("values")?.problem("list at least one column").into());
    }
    let kept =
        fields.read("keep", |node| if node.one_or_more().is_empty() { Ok(Vec::new()) } else { node.name_pairs() })?;
    let kept = kept.map(|kept| kept.into_iter().map(|(name, from)| (ColumnRef::Name(from), new(name))).collect());
    if let Some((name, _)) = types.first() {
        return Err(fields.require("types")?.problem(format!("`{name}` is not in `key`, `values` or `keep`")).into());
    }
    let keep_nulls = fields.read_or("nulls", false, |node| node.choice(choices::UNPIVOTED_NULLS))?;
    Ok(ComponentKind::Unpivot(Unpivot { key, values, kept, keep_nulls }))
}

pub fn characters(entries: Vec<&Entry>, faults: Dispositions) -> Loaded<ComponentKind> {
    let columns = entries.into_iter().map(|Entry { key, value, .. }| {
        let (mut from, mut mappings, mut data_type) = (key, value, None);
        if value.is_map() {
            let fields = value.fields(&[keys::MAPPED_COLUMN])?;
            (from, mappings) = (fields.get("from").unwrap_or(from), fields.require("to")?);
            data_type = fields.read("type", Node::data_type)?;
        }
        Ok(MappedColumn {
            from: ColumnRef::Name(from.name()?),
            column: new_column(key.name()?, data_type, faults),
            mappings: mappings.each(|mapping| mapping.choice(&CharacterMapping::ALL))?,
        })
    });
    all(columns).map(ComponentKind::CharacterMap)
}
