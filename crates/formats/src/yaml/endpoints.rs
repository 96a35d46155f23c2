//! Where a flow's rows come from, and where they go.

use piton_expr::DataType;
use piton_model::{
    ColumnRef, Commit, ComponentKind, ConnectionKind, Disposition, Dispositions, FastLoad, FileDestination, FileSource,
    NewColumn, Query, Reference, SourceColumn, TableDestination, TableSource, WriteMode,
};

use super::access::Fields;
use super::file_format::{self, FORMAT_KEYS, READ_FORMAT_KEYS};
use super::keys;
use super::step::Place;
use super::tree::Node;
use super::{structured, task};
use crate::problems::Loaded;

const SOURCES: &[&str] = &["csv", "excel", "xml", "xml_text", "parquet", "raw", "table", "sql"];
const FILE_SOURCE_KEYS: &[&str] = &["columns", "keep_nulls", "file_column"];
const TABLE_SOURCE_KEYS: &[&str] = &["columns", "connection", "params", "types", "key", "timeout"];
pub const DESTINATIONS: &[&str] = &["csv", "excel", "parquet", "raw", "table", "sql", "variable"];
const FILE_DESTINATION_KEYS: &[&str] = &["columns", "append", "overwrite", "preamble", "escape_quote"];
const TABLE_DESTINATION_KEYS: &[&str] = &[
    "columns",
    "connection",
    "commit",
    "keep_nulls",
    "keep_identity",
    "fast_load",
    "rejects",
    "key",
    "replace",
    "timeout",
];

pub const READ_KEYS: &[&[&str]] =
    &[SOURCES, FORMAT_KEYS, READ_FORMAT_KEYS, FILE_SOURCE_KEYS, structured::READ_KEYS, TABLE_SOURCE_KEYS];
pub const WRITE_KEYS: &[&[&str]] =
    &[DESTINATIONS, FORMAT_KEYS, FILE_DESTINATION_KEYS, structured::WRITE_KEYS, TABLE_DESTINATION_KEYS];

/// The fields of a `read` or `lookup`, which has `own` keys besides its source's.
pub fn source_fields<'a>(node: &'a Node, own: &[&str]) -> Loaded<Fields<'a>> {
    let fields = node.fields(&[&[own], READ_KEYS].concat())?;
    match fields.one(SOURCES)?.name.as_str() {
        "csv" => fields.narrow("csv", &[own, FORMAT_KEYS, READ_FORMAT_KEYS, FILE_SOURCE_KEYS])?,
        kind if let Some([shared, special]) = structured::read_keys(kind) => {
            fields.narrow(kind, &[own, shared, special])?
        }
        kind => fields.narrow(kind, &[own, TABLE_SOURCE_KEYS])?,
    }
    Ok(fields)
}

pub fn new_column(name: impl Into<String>, data_type: Option<DataType>, faults: Dispositions) -> NewColumn {
    NewColumn { name: name.into(), lineage: None, data_type, faults }
}

/// Columns from a list of names, or from `{name here: name there}`.
pub fn source_columns(node: &Node, types: &[(String, DataType)], faults: Dispositions) -> Loaded<Vec<SourceColumn>> {
    let column = |(name, external): (String, String)| {
        let data_type = types.iter().find(|(typed, _)| *typed == external).map(|&(_, data_type)| data_type);
        SourceColumn { external, column: new_column(name, data_type, faults) }
    };
    Ok(node.name_pairs()?.into_iter().map(column).collect())
}

pub fn table_source(fields: Fields, columns: Option<Vec<SourceColumn>>, place: &Place) -> Loaded<TableSource> {
    Ok(TableSource {
        connection: place.connections.pick(fields, ConnectionKind::Database)?,
        query: match fields.get("table") {
            Some(table) => Query::Table(table.setting(Node::name)?),
            None => Query::Sql(fields.require("sql")?.sql_setting()?),
        },
        parameters: fields.read_or("params", [], task::parameters)?,
        columns,
        types: file_format::types(fields)?,
        key: None,
        timeout: fields.read_or("timeout", 0, Node::number_setting)?,
    })
}

pub fn source(fields: Fields, faults: Dispositions, place: &Place) -> Loaded<Reference> {
    let types = file_format::types(fields)?;
    let mut columns = fields.read("columns", |node| source_columns(node, &types, faults))?;
    let given = fields.one(SOURCES)?;
    let is_structured = structured::read_keys(&given.name).is_some();
    if given.name != "csv" && !is_structured {
        return Ok(Reference::Table(Box::new(table_source(fields, columns, place)?)));
    }
    let mut names = Vec::new();
    if !fields.flag("header", true)? && ["layout", "rowset", "query"].iter().all(|key| fields.get(key).is_none()) {
        let Some(listed) = columns.take() else {
            let problem = fields.require("header")?.problem("a file without a header needs names for its columns");
            return Err(problem.help("list them all under `columns`").into());
        };
        fields.require("columns")?.items()?;
        names = listed.into_iter().map(|column| column.external).collect();
    }
    Ok(Reference::File(Box::new(FileSource {
        file: structured::location(given, place)?,
        format: match is_structured {
            true => structured::format(&given.name, fields, names, Disposition::FailComponent, place)?,
            false => file_format::read(fields, names, place.locale)?,
        },
        columns,
        faults,
        retain_nulls: fields.flag("keep_nulls", true)?,
        file_name_column: fields.read("file_column", Node::name)?.map(|name| new_column(name, None, faults)),
    })))
}

pub fn destination_fields(node: &Node) -> Loaded<Fields<'_>> {
    let fields = node.fields(WRITE_KEYS)?;
    match fields.one(DESTINATIONS)?.name.as_str() {
        "csv" => fields.narrow("csv", &[FORMAT_KEYS, FILE_DESTINATION_KEYS])?,
        kind if let Some(keys) = structured::write_keys(kind) => fields.narrow(kind, &[keys])?,
        kind @ ("table" | "sql") => fields.narrow(kind, &[TABLE_DESTINATION_KEYS])?,
        _ => fields.narrow("variable", &[&["columns"]])?,
    }
    Ok(fields)
}

fn write_mode(fields: Fields) -> Loaded<WriteMode> {
    let (mode, stray): (_, &[&str]) = match fields.get("key") {
        Some(key) => (WriteMode::Upsert(key.each(Node::name)?), &["key", "replace", "keep_nulls", "fast_load"]),
        None if fields.flag("replace", false)? => (WriteMode::Replace, &["replace", "commit"]),
        None => (WriteMode::Append, &[]),
    };
    stray.iter().skip(1).try_for_each(|other| fields.at_most_one(&[stray[0], other]).map(drop))?;
    fields.read("key", Node::name_pairs)?;
    Ok(mode)
}

pub fn fast_load(node: &Node) -> Loaded<FastLoad> {
    let fields = node.fields(&[keys::FAST_LOAD])?;
    Ok(FastLoad {
        table_lock: fields.flag("table_lock", false)?,
        check_constraints: fields.flag("check_constraints", true)?,
        fire_triggers: fields.flag("fire_triggers", true)?,
    })
}

pub fn destination(fields: Fields, rejected: Disposition, place: &Place) -> Loaded<ComponentKind> {
    let columns = fields.read("columns", Node::name_pairs)?;
    let columns: Option<Vec<_>> =
        columns.map(|pairs| pairs.into_iter().map(|(there, incoming)| (ColumnRef::Name(incoming), there)).collect());
    let given = fields.one(DESTINATIONS)?;
    Ok(match given.name.as_str() {
        kind @ ("table" | "sql") => ComponentKind::TableDestination(TableDestination {
            connection: place.connections.pick(fields, ConnectionKind::Database)?,
            table: if kind == "sql" { given.value.sql_setting()? } else { given.value.setting(Node::name)? },
            is_query: kind == "sql",
            mode: write_mode(fields)?,
            columns,
            commit: fields.read_or("commit", Commit::Timed, commit)?,
            keep_nulls: fields.flag("keep_nulls", true)?,
            keep_identity: fields.flag("keep_identity", true)?,
            fast_load: fields.read("fast_load", fast_load)?,
            timeout: fields.read_or("timeout", 0_u32, |node| node.number(0))?.into(),
            rejected,
        }),
        kind @ ("csv" | "excel" | "parquet" | "raw") => ComponentKind::FileDestination(FileDestination {
            file: place.connections.location(&given.value)?,
            format: match kind {
                "csv" => file_format::read(fields, Vec::new(), place.locale)?,
                _ => structured::format(kind, fields, Vec::new(), rejected, place)?,
            },
            columns,
            overwrite: match fields.at_most_one(&["append", "overwrite"])? {
                Some(entry) if entry.name == "append" => (!entry.value.flag()?).into(),
                Some(entry) => entry.value.flag_setting()?,
                None => true.into(),
            },
            header: fields.read_or("preamble", String::new(), Node::text_setting)?,
            escape_qualifier: fields.flag("escape_quote", true)?,
        }),
        _ => {
            let (columns, mut names): (_, Vec<_>) = columns.into_iter().flatten().unzip();
            if !fields.get("columns").is_some_and(Node::is_map) {
                names.clear();
            }
            ComponentKind::RecordsetDestination { variable: given.value.variable()?, columns, names }
        }
    })
}

pub fn commit(node: &Node) -> Loaded<Commit> {
    match (node.text()?, node.text()?.parse()) {
        ("all", _) => Ok(Commit::All),
        (_, Ok(rows @ 1..)) => Ok(Commit::Rows(rows)),
        (text, _) => Err(node.problem(format!("expected `all` or a number of rows, but found `{text}`")).into()),
    }
}
