//! The items that ask or change a database row by row: `execute`, `scd`, and a lookup's `cache`.

use piton_model::{
    ColumnRef, Commit, ComponentKind, ConnectionKind, Dimension, DimensionColumn, DimensionRole, Dispositions,
    Inferred, KeyQueries, Link, Output, Reference, RowCommand, RowParameter, RowValue,
};

use super::{Builder, Item, Rejects};
use crate::problems::Loaded;
use crate::yaml::access::Fields;
use crate::yaml::endpoints::{self, new_column};
use crate::yaml::task;
use crate::yaml::tree::Node;
use crate::yaml::{choices, keys};

pub const ROLES: [(&str, DimensionRole); 4] = [
    ("key", DimensionRole::Key),
    ("changing", DimensionRole::Changing),
    ("historical", DimensionRole::Historical),
    ("fixed", DimensionRole::Fixed),
];
pub const BRANCHES: [(&str, Output); 5] = [
    ("on_new", Dimension::NEW),
    ("on_changing", Dimension::CHANGING),
    ("on_historical", Dimension::HISTORICAL),
    ("on_fixed", Dimension::FIXED),
    ("on_inferred", Dimension::INFERRED),
];

impl Builder<'_> {
    pub(super) fn execute(&mut self, item: Item) -> Loaded<usize> {
        let fields = item.kind.value.fields(&[keys::EXECUTE])?;
        item.fields.narrow("execute", &[&["name", "description", "rejects", "faults", "error_columns"]])?;
        let rejects = Rejects::read(fields, item.fields)?;
        let command = RowCommand {
            connection: self.place.connections.pick(fields, ConnectionKind::Database)?,
            sql: fields.require("sql")?.sql_setting()?,
            is_procedure: fields.flag("procedure", false)?,
            parameters: fields.read_or("params", [], |node| match node.is_map() {
                true => node.each_entry(|entry| parameter(Some(entry.key.variable()?), &entry.value)),
                false => node.each(|item| parameter(None, item)),
            })?,
            commit: fields.read_or("commit", Commit::Timed, endpoints::commit)?,
            timeout: fields.read_or("timeout", 0_u32, |node| node.number(0))?.into(),
            rejected: rejects.faults.error,
        };
        self.add(item, ComponentKind::Command(command), rejects)
    }

    pub(super) fn dimension(&mut self, item: Item) -> Loaded<usize> {
        let fields =
            item.kind.value.fields(&[keys::DIMENSION, &ROLES.map(|(key, _)| key), &BRANCHES.map(|(key, _)| key)])?;
        item.fields.narrow("scd", &[&["name", "description"]])?;
        fields.one(&["table", "sql"])?;
        fields.require("key")?;
        let mut columns: Vec<DimensionColumn> = Vec::new();
        for (node, role) in ROLES.into_iter().filter_map(|(key, role)| Some((fields.get(key)?, role))) {
            for (incoming, external) in node.name_pairs()? {
                if columns.iter().any(|column| column.external == external) {
                    return Err(node.problem(format!("the column `{external}` is listed twice")).into());
                }
                columns.push(DimensionColumn { incoming: ColumnRef::Name(incoming), external, role });
            }
        }
        let inferred = |node: &Node| match node.plain() {
            Some("all_null") => Ok(Inferred::AllNull),
            _ => node.name().map(Inferred::Flag),
        };
        let dimension = Dimension {
            table: endpoints::table_source(fields, None, self.place)?,
            current: fields.read("current", Node::name)?,
            columns,
            inferred: fields.read("inferred", inferred)?,
            fail_on_fixed: fields.flag("fail_on_fixed", fields.get("on_fixed").is_none())?,
            fail_on_new: fields.flag("fail_on_new", false)?,
            all_new: fields.flag("all_new", false)?,
            update_history: fields.flag("update_history", false)?,
        };
        // Rows that nothing takes would be lost without a word.
        for (cause, branch) in
            [("changing", "on_changing"), ("historical", "on_historical"), ("inferred", "on_inferred")]
        {
            fields.read(cause, |_| fields.require(branch))?;
        }
        if !dimension.fail_on_new {
            fields.require("on_new")?;
        }
        let component = self.add(item, ComponentKind::Dimension(dimension), Rejects::default())?;
        for (key, output) in BRANCHES {
            fields.read(key, |list| self.branch(list, Some(Link { component, output })))?;
        }
        Ok(component)
    }
}

fn parameter(name: Option<String>, node: &Node) -> Loaded<RowParameter> {
    let fields = if node.is_map() { node.fields(&[keys::ROW_PARAMETER])? } else { Fields::none(node) };
    let output = fields.at_most_one(&["output", "return"])?;
    let value = if node.is_map() { fields.get("value") } else { Some(node) };
    if value.is_none() && output.is_none_or(|output| output.name == "output") {
        fields.require(if output.is_some() { "type" } else { "value" })?;
    }
    let column = output.map(|output| output.value.name()).transpose()?;
    Ok(RowParameter {
        name,
        value: value.map(task::parameter_value).transpose()?.map(RowValue::Expression),
        data_type: fields.read("type", Node::data_type)?,
        output: column.map(|column| new_column(column, None, Dispositions::default())),
        is_return_value: output.is_some_and(|output| output.name == "return"),
    })
}

/// None for the full cache.
pub fn key_queries(fields: Fields, reference: &Reference) -> Loaded<Option<KeyQueries>> {
    let mode = fields.read_or("cache", "full", |node| node.choice(choices::CACHES))?;
    let stray: &[&str] = match mode {
        // There it selects from a sheet.
        "full" if fields.get("excel").is_some() => &["cache_size"],
        "full" => &["cache_size", "query"],
        "partial" => &["nulls_match", "timeout"],
        _ => &["nulls_match", "timeout", "cache_size"],
    };
    if let Some((key, node)) = stray.iter().find_map(|key| Some((key, fields.get(key)?))) {
        return Err(node.problem(format!("`{key}` does not go with `cache: {mode}`")).into());
    }
    if mode == "full" {
        return Ok(None);
    }
    if !matches!(reference, Reference::Table(_)) {
        return Err(fields.require("cache")?.problem("only a table or a query can be asked about each key").into());
    }
    let query = |node: &Node| {
        let fields = node.fields(&[keys::KEY_QUERY])?;
        Ok((
            fields.require("sql")?.sql_setting()?,
            fields.require("params")?.each(|name| name.name().map(ColumnRef::Name))?,
        ))
    };
    let size = fields.read_or("cache_size", KeyQueries::USUAL_CACHE, |node| node.number(0))?;
    Ok(Some(KeyQueries { cache: (mode == "partial").then_some(size), query: fields.read("query", query)? }))
}
