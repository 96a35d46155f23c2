//! A JSON Schema of the YAML form. Its keys are the loader's own tables; this file adds which mapping is under which key,
//! and `values` what a key means and holds.

mod values;

use serde_json::{Map, Value, json};

use super::step::{CONTAINER_KEYS, HANDLER_KEYS, LOOPS, STEP_KEYS};
use super::{PACKAGE_KEYS, connections, declarations, endpoints, flow, ftp, keys, retry, task};
use crate::EVENTS;

/// Each has keys, split by spaces, with what they hold.
type Nested<'a> = &'a [(&'a str, Value)];

pub fn schema() -> Value {
    let mut package = container(
        &[PACKAGE_KEYS, HANDLER_KEYS],
        &[
            ("parameters", each(mapping(&[keys::PARAMETER], &[]))),
            ("connections", each(mapping(&[keys::CONNECTION, &names(&connections::PARTS), &["expression"]], &[]))),
            ("checkpoint", mapping(&[keys::CHECKPOINT], &[])),
            (
                "configurations",
                list(mapping(&[keys::CONFIGURATION, &names(&declarations::CONFIGURATION_SOURCES)], &[])),
            ),
            ("system", mapping(&[&names(&declarations::SYSTEM_VALUES)], &[])),
        ],
    );
    package["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    package["title"] = "piton package".into();
    package["type"] = "object".into();
    package["required"] = json!(["steps"]);
    package["definitions"] = json!({
        "value": with_items(mapping(&[keys::SETTING], &[]), named("value")),
        "names": each(named("value")),
        "types": each(named("type")),
        "dispositions": mapping(&[keys::DISPOSITIONS], &[]),
        "path": mapping(&[keys::SETTING, keys::CONNECTION_REFERENCE], &[]),
        "text": mapping(&[keys::TEXT], &[("file", named("path"))]),
        "params": each(mapping(&[keys::SQL_DIRECTIONS, keys::SQL_PARAMETER], &[])),
        "handler": with_items(container(&[keys::HANDLER], &[]), named("step")),
        "step": step(),
        "item": item(),
        "items": list(named("item")),
        "rejects": { "anyOf": [named("items"), { "enum": ["ignore"] }] },
        "read": source(&[keys::FAULTS], &[]),
        "input": { "anyOf": [with_items(named("read"), named("input")), list(named("item"))] },
    });
    values::add(&mut package);
    package
}

fn named(definition: &str) -> Value {
    json!({ "$ref": format!("#/definitions/{definition}") })
}

fn names<T>(table: &[(&'static str, T)]) -> Vec<&'static str> {
    table.iter().map(|(name, _)| *name).collect()
}

/// It does not insist on a mapping, since most have a short form. A key that `nested` lacks holds a plain value.
fn mapping(tables: &[&[&str]], nested: Nested) -> Value {
    let mut properties: Map<_, _> = tables.concat().into_iter().map(|key| (key.to_owned(), named("value"))).collect();
    for (keys, schema) in nested {
        for key in keys.split(' ') {
            *properties.get_mut(key).unwrap_or_else(|| panic!("the loader has no key `{key}` here")) = schema.clone();
        }
    }
    json!({ "properties": properties, "additionalProperties": false })
}

/// A mapping, or in its place a value of that kind.
fn or_short(mut mapping: Value, kind: &str) -> Value {
    mapping["anyOf"] = json!([{ "type": "object" }, named(kind)]);
    mapping
}

fn with_items(schema: Value, items: Value) -> Value {
    // What stands beside a reference is ignored.
    let mut schema = if schema.get("$ref").is_some() { json!({ "allOf": [schema] }) } else { schema };
    schema["items"] = items;
    schema
}

fn one_or_more(schema: Value) -> Value {
    with_items(schema.clone(), schema)
}

fn list(items: Value) -> Value {
    json!({ "type": "array", "items": items })
}

/// A list, or a mapping whose keys the package chooses.
fn each(schema: Value) -> Value {
    json!({ "additionalProperties": schema, "items": schema })
}

fn container(tables: &[&[&str]], nested: Nested) -> Value {
    let mut shared = vec![
        ("steps", list(named("step"))),
        ("variables", each(mapping(&[keys::VARIABLE], &[]))),
        ("retry", or_short(mapping(&[retry::RETRY_KEYS], &[]), "number")),
        ("log", mapping(&[keys::LOG], &[("files", one_or_more(named("path")))])),
    ];
    let events = &HANDLER_KEYS[..EVENTS.len()];
    let handlers: Vec<_> = events.iter().map(|&event| (event, named("handler"))).collect();
    if tables.contains(&HANDLER_KEYS) {
        shared.push(("handlers", mapping(&[events], &handlers)));
        shared.extend(handlers);
    }
    mapping(&[tables, &[CONTAINER_KEYS]].concat(), &[&shared[..], nested].concat())
}

fn step() -> Value {
    let (path, text) = (named("path"), named("text"));
    let settings: Vec<_> = task::KINDS.iter().flat_map(|&(_, keys)| keys).copied().collect();
    let operations = ftp::OPERATIONS.map(|(key, ..)| key);
    let local = "send to delete_local mkdir_local rmdir_local";
    let loop_keys = [keys::ENUMERATORS, keys::FOREACH, keys::FOREACH_FILE, keys::FOREACH_NODE];
    let mut step = container(
        &[STEP_KEYS, HANDLER_KEYS, LOOPS, &["steps"], &names(task::KINDS), &settings],
        &[
            ("after", one_or_more(mapping(&[keys::AFTER], &[]))),
            ("for", mapping(&[keys::FOR], &[])),
            ("foreach", mapping(&loop_keys, &[("nodes xml values", text.clone()), ("as", named("names"))])),
            ("sql", text.clone()),
            ("params", named("params")),
            ("into set with", named("names")),
            ("flow", list(named("item"))),
            ("bulk_insert", mapping(&[keys::BULK_INSERT], &[("file", path.clone()), ("fast_load", fast_load())])),
            ("workbook", mapping(&[keys::WORKBOOK], &[("excel sql_file", path.clone())])),
            ("ftp", mapping(&[&operations, ftp::OPERATIONS[0].2, keys::FTP], &[(local, path.clone())])),
            ("run", with_items(mapping(&[keys::RUN], &[]), named("value"))),
            ("mail", mapping(&[keys::MAIL], &[("body", text)])),
            ("package delete delete_folder empty_folder", path.clone()),
            ("copy rename move_folder copy_folder", mapping(&[keys::TRANSFER], &[("from to", path.clone())])),
            ("move", mapping(&[keys::TRANSFER, keys::MOVE], &[("from to", path.clone())])),
            ("mkdir", mapping(&[keys::MKDIR, keys::SETTING, keys::CONNECTION_REFERENCE], &[("path", path.clone())])),
            ("attributes", mapping(&[keys::ATTRIBUTES], &[("path", path)])),
        ],
    );
    step["type"] = "object".into();
    step["required"] = json!(["name"]);
    step
}

fn fast_load() -> Value {
    mapping(&[keys::FAST_LOAD], &[])
}

fn endpoint(tables: &[&[&str]], nested: Nested) -> Value {
    let shared = [
        ("csv excel parquet raw", named("path")),
        ("columns key", named("names")),
        ("layout", list(mapping(&[keys::LAYOUT_COLUMN], &[]))),
        ("rejects", named("rejects")),
    ];
    mapping(tables, &[&shared[..], nested].concat())
}

fn source(own: &[&[&str]], nested: Nested) -> Value {
    let shared =
        [("xml", named("path")), ("keys", named("names")), ("types", named("types")), ("params", named("params"))];
    endpoint(&[endpoints::READ_KEYS, own].concat(), &[&shared[..], nested].concat())
}

fn item() -> Value {
    let (pairs, items) = (named("names"), named("items"));
    let faults = named("dispositions");
    let columns = |table, short| {
        let mut columns = each(or_short(mapping(&[table], &[]), short));
        columns["properties"] = json!({ "rejects": with_items(mapping(&[table], &[]), named("item")) });
        columns
    };
    let by_key = mapping(&[keys::KEY_QUERY, keys::SETTING], &[]);
    let missing = json!({ "anyOf": [items, named("miss")] });
    let lookup = [("add", pairs.clone()), ("query", by_key), ("missing", missing)];
    let row_parameters = each(mapping(&[keys::ROW_PARAMETER], &[]));
    let mut dimension = vec![("types", named("types")), ("params", named("params"))];
    dimension.extend(flow::ROLES.map(|(role, _)| (role, pairs.clone())));
    dimension.extend(flow::BRANCHES.map(|(branch, _)| (branch, items.clone())));
    let error_columns = [
        ("code column message row", mapping(&[keys::ERROR_COLUMN], &[])),
        ("source", each(or_short(mapping(&[keys::REJECTED_COLUMN], &[]), "type"))),
    ];
    let own = [
        ("read", named("read")),
        ("write", endpoint(endpoints::WRITE_KEYS, &[("fast_load", fast_load())])),
        ("lookup", source(&[keys::LOOKUP, keys::CACHE, keys::RECORDSET], &lookup)),
        ("derive", columns(keys::DERIVED_COLUMN, "scalar")),
        ("convert", columns(keys::CONVERTED_COLUMN, "type")),
        ("characters", columns(keys::MAPPED_COLUMN, "mappings")),
        ("split", list(mapping(&[keys::CASE], &[("then", items.clone()), ("faults", faults.clone())]))),
        ("execute", mapping(&[keys::EXECUTE], &[("params", row_parameters), ("rejects", named("rejects"))])),
        ("scd", mapping(&[keys::DIMENSION, &names(&flow::ROLES), &names(&flow::BRANCHES)], &dimension)),
        ("tee", items),
        ("rejects", named("rejects")),
        ("faults", faults),
        ("declare", each(or_short(mapping(&[keys::DECLARED_COLUMN, keys::DISPOSITIONS], &[]), "type"))),
        ("error_columns", mapping(&[keys::ERROR_COLUMNS], &error_columns)),
    ];
    let mut item = mapping(&[keys::ITEM_KINDS, keys::FAULTS, keys::ITEM], &[&own[..], &reshaping()].concat());
    item["type"] = "object".into();
    item
}

fn reshaping() -> [(&'static str, Value); 7] {
    let (pairs, input) = (named("names"), named("input"));
    let sort_key = mapping(&[keys::SORT_KEY], &[]);
    let by = ("by", one_or_more(sort_key.clone()));
    let united = each(mapping(&[keys::UNITED_COLUMN], &[]));
    let mut union = mapping(&[keys::UNION], &[("with", input.clone()), by.clone(), ("columns", united)]);
    union["type"] = "object".into();
    let measures = each(or_short(mapping(&[&names(flow::OPERATIONS), keys::MEASURE], &[]), "count"));
    let pivoted = each(mapping(&[keys::PIVOTED_COLUMN], &[]));
    [
        ("union", json!({ "anyOf": [union, input] })),
        ("join", mapping(&[keys::JOIN], &[("with", input), ("key add keep", pairs.clone())])),
        ("sort", with_items(mapping(&[keys::SORT, keys::SORT_KEY], &[by, ("columns", pairs.clone())]), sort_key)),
        ("aggregate", mapping(&[keys::AGGREGATE], &[("by", pairs.clone()), ("columns", measures)])),
        ("pivot", mapping(&[keys::PIVOT], &[("by keep", pairs.clone()), ("columns", pivoted)])),
        (
            "unpivot",
            mapping(
                &[keys::UNPIVOT],
                &[("keep", pairs.clone()), ("types", named("types")), ("values", each(pairs.clone()))],
            ),
        ),
        ("sample", mapping(&[keys::SAMPLE], &[("columns other_columns", pairs), ("others", named("items"))])),
    ]
}
