//! `sort`, `aggregate` and `pivot`.

use piton_model::{
    Aggregated, Carried, ColumnRef, Comparison, ComponentKind, Dispositions, Key, Operation, Pivot, Sort,
};

use crate::problems::Loaded;
use crate::yaml::access::Fields;
use crate::yaml::endpoints::new_column;
use crate::yaml::tree::{Entry, Node};
use crate::yaml::{choices, keys};

pub const OPERATIONS: &[(&str, Operation)] = &[
    ("count", Operation::Count),
    ("count_distinct", Operation::CountDistinct),
    ("sum", Operation::Sum),
    ("average", Operation::Average),
    ("min", Operation::Minimum),
    ("max", Operation::Maximum),
    ("group", Operation::GroupBy),
];

/// What `ignore` lists.
pub fn comparison(fields: Fields) -> Loaded<Comparison> {
    let names = choices::IGNORED.map(|name| (name, name));
    let listed = fields.read_or("ignore", [], |node| node.each(|word| word.choice(&names)))?;
    let [ignore_case, ignore_accents, ignore_symbols, ignore_kana, ignore_width] =
        names.map(|(name, _)| listed.contains(&name));
    Ok(Comparison { ignore_case, ignore_accents, ignore_symbols, ignore_kana, ignore_width })
}

fn column(node: &Node) -> Loaded<ColumnRef> {
    node.name().map(ColumnRef::Name)
}

pub fn keys(node: &Node) -> Loaded<Vec<Key>> {
    if node.one_or_more().is_empty() {
        return Err(node.problem("list at least one column").into());
    }
    node.each(|key| {
        let fields = if key.is_map() { key.fields(&[keys::SORT_KEY])? } else { Fields::none(key) };
        let name = if key.is_map() { fields.require("column")? } else { key };
        Ok(Key {
            column: column(name)?,
            descending: fields.flag("descending", false)?,
            comparison: comparison(fields)?,
        })
    })
}

/// Columns from a list of names, or from `{new name: incoming name}`.
pub fn carried(node: &Node) -> Loaded<Vec<Carried>> {
    let pairs = if node.one_or_more().is_empty() { Vec::new() } else { node.name_pairs()? };
    Ok(pairs.into_iter().map(|(name, from)| carry(name, ColumnRef::Name(from))).collect())
}

fn carry(name: String, from: ColumnRef) -> Carried {
    Carried { from, column: new_column(name, None, Dispositions::default()) }
}

pub fn sort(node: &Node) -> Loaded<ComponentKind> {
    let is_long = node.is_map() && node.get("column").is_none();
    let fields = if is_long { node.fields(&[keys::SORT])? } else { Fields::none(node) };
    Ok(ComponentKind::Sort(Sort {
        keys: keys(if is_long { fields.require("by")? } else { node })?,
        distinct: fields.flag("distinct", false)?,
        columns: fields.read("columns", carried)?,
    }))
}

pub fn aggregate(node: &Node) -> Loaded<ComponentKind> {
    let fields = node.fields(&[keys::AGGREGATE])?;
    let comparison = comparison(fields)?;
    let group =
        |Carried { from, column }| Aggregated { operation: Operation::GroupBy, from: Some(from), comparison, column };
    let mut columns: Vec<_> = fields.read_or("by", [], carried)?.into_iter().map(group).collect();
    columns.extend(fields.read_or("columns", [], |node| node.each_entry(measure))?);
    if columns.is_empty() {
        return Err(node.problem("`by` or `columns` is missing").into());
    }
    Ok(ComponentKind::Aggregate(columns))
}

fn measure(Entry { key, value, .. }: &Entry) -> Loaded<Aggregated> {
    let new = |data_type| key.name().map(|name| new_column(name, data_type, Dispositions::default()));
    if !value.is_map() {
        let operation = value.choice(choices::PLAIN_MEASURES);
        let operation = operation
            .map_err(|_| value.expected("`count`, or an operation and its column, as in `{ sum: amount }`"))?;
        return Ok(Aggregated { operation, from: None, comparison: Comparison::default(), column: new(None)? });
    }
    let names: Vec<_> = OPERATIONS.iter().map(|&(name, _)| name).collect();
    let fields = value.fields(&[&names, keys::MEASURE])?;
    let given = fields.one(&names)?;
    let (operation, from) = match (given.key.choice(OPERATIONS)?, given.value.text()?) {
        (Operation::Count, "*") => (Operation::CountAll, None),
        (operation, _) => (operation, Some(column(&given.value)?)),
    };
    Ok(Aggregated {
        operation,
        from,
        comparison: comparison(fields)?,
        column: new(fields.read("type", Node::data_type)?)?,
    })
}

pub fn pivot(node: &Node) -> Loaded<ComponentKind> {
    let fields = node.fields(&[keys::PIVOT])?;
    let pivoted = |name: &Node, key: &Node, value: Option<&Node>| {
        let from = column(value.map_or_else(|| fields.require("value"), Ok)?)?;
        Ok((key.string()?, carry(name.name()?, from)))
    };
    fields.read("value", column)?;
    let listed = fields.require("columns")?;
    let entry = |Entry { key: name, value, .. }: &Entry| match value.is_map() {
        true => {
            value.fields(&[keys::PIVOTED_COLUMN]).and_then(|own| pivoted(name, own.require("key")?, own.get("value")))
        }
        false => pivoted(name, value, None),
    };
    Ok(ComponentKind::Pivot(Pivot {
        set: fields.read_or("by", [], carried)?,
        passed: fields.read_or("keep", [], carried)?,
        key: column(fields.require("key")?)?,
        pivoted: if listed.is_map() {
            listed.each_entry(entry)
        } else {
            listed.each(|name| pivoted(name, name, None))
        }?,
        ignore_unlisted: fields.read_or("unlisted", false, |node| node.choice(choices::UNLISTED))?,
        adjacent: fields.flag("adjacent", false)?,
    }))
}
