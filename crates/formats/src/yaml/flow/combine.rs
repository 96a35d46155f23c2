//! The items that name rows, bring them together or part them by chance: `as`, `from`, `union`, `join` and `sample`.

use piton_model::{
    ColumnRef, ComponentKind, Diagnostic, Dispositions, Join, JoinKind, Key, Link, Output, PercentSample, RowSample,
    Union,
};

use super::gathering::{carried, comparison, keys};
use super::{Builder, Item, Rejects, main};
use crate::problems::{Loaded, all};
use crate::yaml::access::Fields;
use crate::yaml::endpoints::new_column;
use crate::yaml::tree::{Entry, Node};
use crate::yaml::{choices, keys};

pub struct Label {
    name: String,
    rows: Link,
    /// What to say if nothing takes the rows.
    unused: Option<Diagnostic>,
}

impl Builder<'_> {
    pub(super) fn label(&mut self, item: Item) -> Loaded<()> {
        item.fields.narrow("as", &[&["description"]])?;
        let node = &item.kind.value;
        let name = node.name()?;
        if self.labels.iter().any(|label| label.name == name) {
            return Err(node.problem(format!("two streams of rows are called `{name}`")).into());
        }
        let unused = node.problem(format!("nothing takes the rows called `{name}`"));
        let unused = Some(unused.help("name them further down, in a `union`, a `join` or a `from`"));
        self.labels.extend(item.input.map(|rows| Label { name, rows, unused }));
        Ok(())
    }

    pub(super) fn labelled(&mut self, node: &Node) -> Loaded<Link> {
        let name = node.name()?;
        if let Some(label) = self.labels.iter_mut().find(|label| label.name == name) {
            label.unused = None;
            return Ok(label.rows);
        }
        let problem = node.problem(format!("no rows above are called `{name}`")).help("name them with an `as` item");
        Err(problem.suggest(&name, self.labels.iter().map(|label| label.name.as_str())).into())
    }

    pub(super) fn check_labels(&mut self) -> Loaded<()> {
        all(self.labels.drain(..).filter_map(|label| label.unused).map(|unused| Err::<(), _>(unused.into()))).map(drop)
    }

    /// A further input: a name given by `as`, what `read` takes, or a list of items.
    fn input(&mut self, node: &Node, owner: &Entry) -> Loaded<Link> {
        if node.is_list() {
            return self.chain(node, None)?.ok_or_else(|| node.problem("start the list with `read` or `from`").into());
        }
        if !node.is_map() {
            return self.labelled(node);
        }
        let kind = Entry { name: "read".to_owned(), key: owner.key.clone(), value: node.clone() };
        self.source(Item { fields: Fields::none(node), kind: &kind, input: None }).map(main)
    }

    fn add_with(&mut self, item: Item, kind: ComponentKind, others: Vec<Link>) -> Loaded<usize> {
        let component = self.add(item, kind, Rejects::default())?;
        self.components[component].inputs.extend(others);
        Ok(component)
    }

    pub(super) fn union(&mut self, item: Item) -> Loaded<usize> {
        let node = &item.kind.value;
        let fields = if node.get("with").is_some() { node.fields(&[keys::UNION])? } else { Fields::none(node) };
        let with = fields.get("with").unwrap_or(node);
        let is_start = |first: &Node| first.get("read").or(first.get("from")).is_some();
        let is_one_chain = with.is_list() && with.one_or_more().first().is_some_and(is_start);
        let listed = if is_one_chain { std::slice::from_ref(with) } else { with.one_or_more() };
        let others = all(listed.iter().map(|node| self.input(node, item.kind)))?;
        let columns = fields.read("columns", |node| united_columns(node, 1 + others.len()))?;
        self.add_with(item, ComponentKind::Union(Union { columns, keys: fields.read_or("by", [], keys)? }), others)
    }

    pub(super) fn join(&mut self, item: Item) -> Loaded<usize> {
        let fields = item.kind.value.fields(&[keys::JOIN])?;
        let comparison = comparison(fields)?;
        let key = |(left, right)| {
            (Key { column: ColumnRef::Name(left), descending: false, comparison }, ColumnRef::Name(right))
        };
        let join = Join {
            kind: fields.read_or("kind", JoinKind::Inner, |node| node.choice(choices::JOIN_KINDS))?,
            keys: fields.require("key")?.name_pairs()?.into_iter().map(key).collect(),
            nulls_match: fields.flag("nulls_match", false)?,
            left: fields.read("keep", carried)?,
            right: fields.read("add", carried)?,
        };
        let right = self.input(fields.require("with")?, item.kind)?;
        self.add_with(item, ComponentKind::Join(join), vec![right])
    }

    pub(super) fn sample(&mut self, item: Item) -> Loaded<usize> {
        let fields = item.kind.value.fields(&[keys::SAMPLE])?;
        let (given, seed) = (fields.one(&["rows", "percent"])?, fields.read_or("seed", 0, Node::number_setting)?);
        let size = given.value.number_setting()?;
        let sample = match given.name.as_str() {
            "rows" => ComponentKind::RowSample(RowSample {
                rows: size,
                seed,
                selected: fields.read("columns", carried)?,
                unselected: fields.read("other_columns", carried)?,
            }),
            _ => {
                fields.narrow("percent", &[&["seed", "others"]])?;
                ComponentKind::PercentSample(PercentSample { percent: size, seed })
            }
        };
        let component = self.add(item, sample, Rejects::default())?;
        fields.read("others", |list| self.branch(list, Some(Link { component, output: Output::NoMatch })))?;
        Ok(component)
    }
}

/// A list of the names that all inputs have, or each name with its column in each input.
fn united_columns(node: &Node, inputs: usize) -> Loaded<Vec<(piton_model::NewColumn, Vec<Option<ColumnRef>>)>> {
    let column = |name: &Node, data_type| Ok(new_column(name.name()?, data_type, Dispositions::default()));
    if !node.is_map() {
        return node.each(|name| Ok((column(name, None)?, vec![Some(ColumnRef::Name(name.name()?)); inputs])));
    }
    node.each_entry(|Entry { key, value, .. }| {
        let fields = if value.is_map() { value.fields(&[keys::UNITED_COLUMN])? } else { Fields::none(value) };
        let listed = if value.is_map() { fields.require("from")? } else { value };
        if listed.items()?.len() != inputs {
            let problem = listed.problem(format!("list one column for each of the {inputs} inputs"));
            return Err(problem
                .help("the rows that come down the list are the first input, and `null` stands for no column")
                .into());
        }
        let from = listed.each(|name| (!name.is_null()).then(|| name.name().map(ColumnRef::Name)).transpose())?;
        let column: Loaded<_> = column(key, fields.read("type", Node::data_type)?);
        Ok((column?, from))
    })
}
