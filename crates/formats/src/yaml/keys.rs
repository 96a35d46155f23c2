//! The keys that each kind of mapping may have. The loader refuses any other, and the schema lists these.

pub const CHECKPOINT: &[&str] = &["file", "usage", "save", "table", "restart_points"];
pub const PARAMETER: &[&str] = &["type", "value", "sensitive", "description"];
pub const VARIABLE: &[&str] = &["type", "value", "expression", "environment", "sensitive", "read_only", "description"];
pub const CONNECTION: &[&str] = &["url", "path", "kind", "retain", "description", "id", "unsupported"];
pub const CONNECTION_REFERENCE: &[&str] = &["connection"];
pub const AFTER: &[&str] = &["step", "on", "if", "or_if", "suffices"];
pub const HANDLER: &[&str] = &["id", "steps", "propagate"];
pub const LOG: &[&str] = &["files", "tables", "events"];
pub const FOR: &[&str] = &["init", "while", "next"];
pub const FOREACH: &[&str] = &["as", "types"];
pub const SQL_DIRECTIONS: &[&str] = &["value", "output", "return"];
pub const SQL_PARAMETER: &[&str] = &["type"];
pub const RUN: &[&str] = &["program", "command_line"];
pub const MAIL: &[&str] = &["from", "to", "cc", "bcc", "subject", "body", "attach", "priority", "connection"];
pub const TRANSFER: &[&str] = &["from", "to", "overwrite", "create_folders"];
pub const MOVE: &[&str] = &["into_folder"];
pub const ATTRIBUTES: &[&str] = &["path", "read_only"];
pub const WORKBOOK: &[&str] = &["excel", "sql", "sql_file"];
pub const FTP: &[&str] = &["ignore_errors"];
pub const LAYOUT_COLUMN: &[&str] = &["name", "type", "delimiter", "width", "quoted", "parse"];
pub const FAST_LOAD: &[&str] = &["table_lock", "check_constraints", "fire_triggers"];
pub const DERIVED_COLUMN: &[&str] = &["expression", "type"];
pub const CONVERTED_COLUMN: &[&str] = &["from", "type", "parse"];
pub const RECORDSET: &[&str] = &["variable"];
pub const CASE: &[&str] = &["when", "then", "name", "null", "faults"];
pub const UNPIVOT: &[&str] = &["key", "values", "keep", "types", "nulls"];
pub const MAPPED_COLUMN: &[&str] = &["from", "to", "type"];
pub const SORT_KEY: &[&str] = &["column", "descending", "ignore"];
pub const SORT: &[&str] = &["by", "distinct", "columns"];
pub const AGGREGATE: &[&str] = &["by", "columns", "ignore"];
pub const MEASURE: &[&str] = &["type", "ignore"];
pub const PIVOT: &[&str] = &["by", "key", "value", "columns", "keep", "unlisted", "adjacent"];
pub const PIVOTED_COLUMN: &[&str] = &["key", "value"];
pub const UNION: &[&str] = &["with", "columns", "by"];
pub const JOIN: &[&str] = &["with", "key", "kind", "add", "keep", "nulls_match", "ignore"];
pub const SAMPLE: &[&str] = &["rows", "percent", "seed", "others", "columns", "other_columns"];
pub const UNITED_COLUMN: &[&str] = &["from", "type"];
pub const EXECUTE: &[&str] = &["sql", "params", "procedure", "connection", "commit", "timeout", "rejects"];
pub const ROW_PARAMETER: &[&str] = &["value", "type", "output", "return"];
pub const KEY_QUERY: &[&str] = &["sql", "params"];
pub const SETTING: &[&str] = &["expression", "text"];
pub const TEXT: &[&str] = &["file", "expression", "text"];
pub const MKDIR: &[&str] = &["path", "overwrite", "create_folders"];
pub const BULK_INSERT: &[&str] = &[
    "file",
    "table",
    "connection",
    "delimiter",
    "encoding",
    "skip",
    "commit",
    "keep_nulls",
    "keep_identity",
    "fast_load",
];
pub const CONFIGURATION: &[&str] = &["name", "indirect", "sets"];
pub const ENUMERATORS: &[&str] = &["files", "rows", "items", "nodes"];
pub const FOREACH_FILE: &[&str] = &["folder", "recurse", "name", "windows_wildcards"];
pub const FOREACH_NODE: &[&str] = &["xml", "values"];
#[rustfmt::skip]
pub const ITEM_KINDS: &[&str] = &[
    "read", "filter", "derive", "convert", "lookup", "execute", "scd", "count", "split", "tee", "write",
    "as", "from", "union", "join", "sort", "aggregate", "pivot", "sample", "unpivot", "characters",
];
pub const FAULTS: &[&str] = &["rejects", "truncate"];
pub const ITEM: &[&str] = &["name", "description", "declare", "faults", "error_columns", "together"];
pub const LOOKUP: &[&str] = &["key", "add", "missing", "duplicates", "nulls_match", "rejects", "truncate"];
pub const CACHE: &[&str] = &["cache", "cache_size", "query"];
pub const DIMENSION: &[&str] = &[
    "table",
    "sql",
    "connection",
    "params",
    "types",
    "current",
    "inferred",
    "fail_on_fixed",
    "fail_on_new",
    "all_new",
    "update_history",
];
pub const DISPOSITIONS: &[&str] = &["error", "truncation"];
pub const ERROR_COLUMNS: &[&str] = &["code", "column", "message", "row", "source"];
pub const ERROR_COLUMN: &[&str] = &["name", "type"];
pub const REJECTED_COLUMN: &[&str] = &["from", "type"];
pub const DECLARED_COLUMN: &[&str] = &["type"];
