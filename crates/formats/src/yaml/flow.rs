//! Lowers a flow's list of items, with its branches, to a graph of components.

mod combine;
mod database_rows;
mod declared;
mod gathering;
mod rejects;
mod row_by_row;

use std::collections::HashMap;

use piton_model::{
    ColumnRef, Component, ComponentKind, ConvertedColumn, DerivedColumn, Disposition, Dispositions, Flow, Link, Lookup,
    NoMatch, Output, Reference, SplitCase,
};

pub use self::database_rows::{BRANCHES, ROLES};
pub use self::gathering::OPERATIONS;
pub use self::rejects::DISPOSITIONS;
use self::rejects::Rejects;
use super::access::Fields;
use super::endpoints::{self, new_column};
use super::step::Place;
use super::tree::{Entry, Node};
use super::{choices, keys};
use crate::problems::{Loaded, all};

/// The items that can have no bad rows of their own to redirect.
const PLAIN_KINDS: &[&str] = &["count", "tee", "union", "join", "sort", "aggregate", "pivot", "sample"];

pub fn read(list: &Node, place: &Place) -> Loaded<Flow> {
    let mut builder = Builder { place, components: Vec::new(), names: HashMap::new(), labels: Vec::new() };
    builder.branch(list, None)?;
    builder.check_labels()?;
    if builder.components.is_empty() {
        return Err(list.problem("the flow is empty").help("start it with `read`").into());
    }
    Ok(Flow { components: builder.components })
}

struct Builder<'a> {
    place: &'a Place<'a>,
    components: Vec<Component>,
    /// How many components have asked for each name.
    names: HashMap<String, usize>,
    labels: Vec<combine::Label>,
}

/// One entry of a flow's list.
#[derive(Clone, Copy)]
struct Item<'a> {
    fields: Fields<'a>,
    kind: &'a Entry,
    input: Option<Link>,
}

impl<'a> Item<'a> {
    fn rejects(self) -> Loaded<Rejects<'a>> {
        Rejects::read(Fields::none(self.fields.node), self.fields)
    }

    /// The entries of `derive` or `convert`, among which `rejects` may stand.
    fn columns(self) -> Loaded<(Vec<&'a Entry>, Rejects<'a>)> {
        let is_branch = |entry: &&Entry| entry.name == "rejects" && entry.value.is_list();
        let (inside, columns): (Vec<_>, Vec<_>) = self.kind.value.entries()?.iter().partition(is_branch);
        if columns.is_empty() {
            return Err(self.kind.key.problem("list at least one column").into());
        }
        let inside = inside.first().map_or(Fields::none(self.fields.node), |&entry| Fields::only(entry));
        Ok((columns, Rejects::read(inside, self.fields)?))
    }
}

fn main(component: usize) -> Link {
    Link { component, output: Output::Main }
}

impl Builder<'_> {
    fn branch(&mut self, list: &Node, rows: Option<Link>) -> Loaded<()> {
        self.chain(list, rows).map(drop)
    }

    /// Returns the rows at the end of the list.
    fn chain(&mut self, list: &Node, mut rows: Option<Link>) -> Loaded<Option<Link>> {
        let (is_trunk, mut may_start) = (rows.is_none(), rows.is_none());
        let lowered = list.items()?.iter().map(|node| {
            let (input, could_start) = (rows, may_start);
            // After a faulty item, the later ones are still read for their own problems.
            rows = rows.or(Some(main(0)));
            may_start = is_trunk;
            let fields = node.fields(&[keys::ITEM_KINDS, keys::FAULTS, keys::ITEM])?;
            let kind = fields.one(keys::ITEM_KINDS)?;
            let name = kind.name.as_str();
            may_start &= matches!(name, "write" | "execute" | "scd" | "count" | "split" | "tee" | "as");
            let starts = matches!(name, "read" | "from");
            if starts && !could_start {
                let problem =
                    kind.key.problem(format!("`{name}` starts anew, so the rows that come to it would be lost"));
                return Err(problem
                    .help("`write` them first, or bring the sources together with `union` or `join`")
                    .into());
            }
            if !starts && input.is_none() {
                return Err(kind.key.problem("a flow starts with `read`").into());
            }
            rows = self.item(Item { fields, kind, input: input.filter(|_| !starts) })?;
            Ok(())
        });
        all(lowered)?;
        Ok(rows)
    }

    /// Returns the rows that go on down the list.
    fn item(&mut self, item: Item) -> Loaded<Option<Link>> {
        let node = &item.kind.value;
        if PLAIN_KINDS.contains(&item.kind.name.as_str()) {
            let declares: &[&str] = if item.kind.name == "tee" { &[] } else { &["declare"] };
            item.fields.narrow(&item.kind.name, &[&["name", "description"], declares])?;
        } else if item.kind.name != "derive" {
            item.fields.at_most_one(&[&item.kind.name, "together"])?;
        }
        Ok(match item.kind.name.as_str() {
            "read" => Some(main(self.source(item)?)),
            "derive" => self.derive(item)?,
            "convert" => Some(main(self.convert(item)?)),
            "lookup" => Some(main(self.lookup(item)?)),
            "execute" => Some(main(self.execute(item)?)),
            "scd" => Some(main(self.dimension(item)?)),
            "split" => Some(main(self.split(item)?)),
            "as" => self.label(item).map(|()| item.input)?,
            "from" => Some(self.labelled(item.fields.narrow("from", &[&["description"]]).map(|()| node)?)?),
            "union" => Some(main(self.union(item)?)),
            "join" => Some(main(self.join(item)?)),
            "sort" => Some(main(self.add(item, gathering::sort(node)?, Rejects::default())?)),
            "aggregate" => Some(main(self.add(item, gathering::aggregate(node)?, Rejects::default())?)),
            "pivot" => Some(main(self.add(item, gathering::pivot(node)?, Rejects::default())?)),
            "sample" => Some(main(self.sample(item)?)),
            "unpivot" => {
                let rejects = item.rejects()?;
                Some(main(self.add(item, row_by_row::unpivot(node, rejects.faults)?, rejects)?))
            }
            "characters" => {
                let (entries, rejects) = item.columns()?;
                Some(main(self.add(item, row_by_row::characters(entries, rejects.faults)?, rejects)?))
            }
            "filter" => {
                let rejects = item.rejects()?;
                let (condition, faults) = (node.expression()?, rejects.faults);
                let case = SplitCase { name: "kept".to_owned(), condition, faults, null_is_false: true };
                Some(Link {
                    component: self.add(item, ComponentKind::Split(vec![case]), rejects)?,
                    output: Output::Case(0),
                })
            }
            "count" => {
                let count = ComponentKind::RowCount { variable: node.variable()? };
                Some(main(self.add(item, count, Rejects::default())?))
            }
            "tee" => self.branch(node, item.input).map(|()| item.input)?,
            _ => self.write(item).map(|_| item.input)?,
        })
    }

    /// Numbers a name from its second use on.
    fn unique(&mut self, wanted: String) -> String {
        let uses = self.names.entry(wanted.clone()).or_default();
        *uses += 1;
        match *uses {
            1 => wanted,
            uses => self.unique(format!("{wanted} {uses}")),
        }
    }

    fn add(&mut self, item: Item, mut kind: ComponentKind, rejects: Rejects) -> Loaded<usize> {
        let name = self.unique(item.fields.read_or("name", &item.kind.name, Node::name)?);
        declared::apply(item.fields, rejects, &mut kind)?;
        let error_columns = rejects.error_columns(item.fields, &kind)?;
        let component = self.components.len();
        let (span, inputs) = (item.kind.key.span.clone(), Vec::from_iter(item.input));
        self.components.push(Component { name, span, inputs, kind, error_columns });
        if let Some(branch) = rejects.branch {
            self.branch(branch, Some(Link { component, output: Output::Error }))?;
        }
        Ok(component)
    }

    fn source(&mut self, item: Item) -> Loaded<usize> {
        let fields = endpoints::source_fields(&item.kind.value, keys::FAULTS)?;
        let rejects = Rejects::read(fields, item.fields)?;
        let kind = match endpoints::source(fields, rejects.faults, self.place)? {
            Reference::File(source) => ComponentKind::FileSource(*source),
            Reference::Variable(_) => unreachable!("only a lookup names a variable"),
            Reference::Table(mut source) => {
                if source.columns.is_none() && rejects.faults.truncation != Disposition::FailComponent {
                    let problem = item.kind.key.problem("on a query, `rejects` and `truncate` need its columns");
                    return Err(problem.help("list them under `columns`").into());
                }
                source.key = fields.read("key", Node::name)?;
                ComponentKind::TableSource(*source)
            }
        };
        self.add(item, kind, rejects)
    }

    /// A component's expressions cannot see each other, so an entry that uses an earlier one starts another.
    fn derive(&mut self, mut item: Item) -> Loaded<Option<Link>> {
        let (entries, rejects) = item.columns()?;
        let columns = all(entries.into_iter().map(|entry| {
            let (mut node, mut data_type) = (&entry.value, None);
            if node.is_map() {
                let fields = node.fields(&[keys::DERIVED_COLUMN])?;
                (node, data_type) = (fields.require("expression")?, fields.read("type", Node::data_type)?);
            }
            let column = new_column(entry.key.name()?, data_type, rejects.faults);
            Ok(DerivedColumn { column, expression: node.expression()? })
        }))?;
        let together = item.fields.flag("together", false)?;
        let mut group: Vec<DerivedColumn> = Vec::new();
        for derived in columns {
            if let Some(earlier) = uses_earlier(&derived, &group).filter(|_| !together) {
                if let Some(branch) = rejects.branch {
                    let (later, earlier) = (&derived.column.name, &earlier.column.name);
                    let problem = branch.problem(format!("`{later}` uses `{earlier}`, so they cannot share `rejects`"));
                    return Err(problem.help(format!("move `{later}` to a `derive` of its own")).into());
                }
                item.input = Some(main(self.add(item, ComponentKind::Derive(std::mem::take(&mut group)), rejects)?));
            }
            group.push(derived);
        }
        Ok(Some(main(self.add(item, ComponentKind::Derive(group), rejects)?)))
    }

    fn convert(&mut self, item: Item) -> Loaded<usize> {
        let (entries, rejects) = item.columns()?;
        let columns = all(entries.into_iter().map(|entry| {
            let (mut from, mut data_type, mut fast_parse) = (&entry.key, &entry.value, false);
            if data_type.is_map() {
                let fields = data_type.fields(&[keys::CONVERTED_COLUMN])?;
                fast_parse = fields.read_or("parse", false, |node| node.choice(choices::CONVERSIONS))?;
                (from, data_type) = (fields.get("from").unwrap_or(from), fields.require("type")?);
            }
            let column = new_column(entry.key.name()?, Some(data_type.data_type()?), rejects.faults);
            Ok(ConvertedColumn { from: ColumnRef::Name(from.name()?), column, fast_parse })
        }))?;
        self.add(item, ComponentKind::Convert(columns), rejects)
    }

    fn lookup(&mut self, item: Item) -> Loaded<usize> {
        let (node, variable) = (&item.kind.value, item.kind.value.get("variable"));
        let fields = match variable {
            Some(_) => node.fields(&[keys::LOOKUP, keys::RECORDSET])?,
            None => endpoints::source_fields(node, &[keys::LOOKUP, keys::CACHE].concat())?,
        };
        let rejects = Rejects::read(fields, item.fields)?;
        let missing = fields.get("missing");
        let no_match = match missing {
            None => NoMatch::Error(rejects.faults.error),
            Some(node) if node.is_list() => NoMatch::Output,
            Some(node) => node.choice(choices::MISSES)?,
        };
        if let Some(node) = missing.filter(|_| no_match == NoMatch::Error(Disposition::RedirectRow)) {
            rejects.require_branch(node)?;
        }
        let keys = fields.require("key")?.name_pairs()?;
        let added = fields.get("add").filter(|node| !node.one_or_more().is_empty());
        let reference = match variable {
            Some(variable) => Reference::Variable(variable.variable()?),
            None => endpoints::source(fields, Dispositions::default(), self.place)?,
        };
        let lookup = Lookup {
            by_key: database_rows::key_queries(fields, &reference)?,
            reference,
            keys: keys.into_iter().map(|(incoming, reference)| (ColumnRef::Name(incoming), reference)).collect(),
            columns: added.map_or(Ok(Vec::new()), |node| endpoints::source_columns(node, &[], rejects.faults))?,
            no_match,
            unique_keys: fields.read_or("duplicates", true, |node| node.choice(choices::DUPLICATES))?,
            nulls_match: fields.flag("nulls_match", false)?,
        };
        let component = self.add(item, ComponentKind::Lookup(lookup), rejects)?;
        if let Some(branch) = missing.filter(|node| node.is_list()) {
            self.branch(branch, Some(Link { component, output: Output::NoMatch }))?;
        }
        Ok(component)
    }

    fn split(&mut self, item: Item) -> Loaded<usize> {
        let rejects = item.rejects()?;
        let cases = all(item.kind.value.items()?.iter().enumerate().map(|(index, node)| {
            let fields = node.fields(&[keys::CASE])?;
            let case = SplitCase {
                name: fields.read_or("name", format!("case {}", index + 1), Node::name)?,
                condition: fields.require("when")?.expression()?,
                faults: rejects.with_faults(fields)?.faults,
                null_is_false: fields.read_or("null", true, |node| node.choice(choices::NULL_CONDITIONS))?,
            };
            Ok((case, fields.require("then")?))
        }))?;
        let (cases, branches): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
        let component = self.add(item, ComponentKind::Split(cases), rejects)?;
        let branches = branches.into_iter().enumerate();
        all(branches.map(|(case, list)| self.branch(list, Some(Link { component, output: Output::Case(case) }))))?;
        Ok(component)
    }

    fn write(&mut self, item: Item) -> Loaded<usize> {
        let fields = endpoints::destination_fields(&item.kind.value)?;
        let target = fields.one(endpoints::DESTINATIONS)?;
        let faults: &[&str] = if matches!(target.name.as_str(), "table" | "sql" | "excel") {
            &["rejects", "faults", "error_columns"]
        } else {
            &[]
        };
        item.fields.narrow(&target.name, &[&["write", "name", "description"], faults])?;
        let rejects = Rejects::read(fields, item.fields)?;
        self.add(item, endpoints::destination(fields, rejects.faults.error, self.place)?, rejects)
    }
}

/// The first of `earlier` that the column's expression names.
pub fn uses_earlier<'a>(derived: &DerivedColumn, earlier: &'a [DerivedColumn]) -> Option<&'a DerivedColumn> {
    let words = outside_strings(&derived.expression.text);
    earlier.iter().find(|earlier| has_word(&words, &earlier.column.name))
}

/// An expression in lower case, less its string literals.
fn outside_strings(expression: &str) -> String {
    let (mut quoted, mut escaped, mut bracketed) = (false, false, false);
    let kept = expression.chars().filter(|&c| {
        bracketed = !quoted && (c == '[' || bracketed && c != ']');
        quoted ^= c == '"' && !escaped && !bracketed;
        escaped = quoted && !escaped && c == '\\';
        !quoted
    });
    kept.collect::<String>().to_lowercase()
}

/// Whether `name` stands in `text` as a word of its own, and not as a variable or function.
fn has_word(text: &str, name: &str) -> bool {
    let (name, is_part) = (name.to_lowercase(), |c: char| c.is_alphanumeric() || c == '_' || c == '@');
    text.match_indices(&name).any(|(at, _)| {
        let after = &text[at + name.len()..];
        !text[..at].ends_with(is_part) && !after.starts_with(is_part) && !after.starts_with('(')
    })
}
