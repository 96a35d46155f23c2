//! Bulk Insert.

use piton_model::{BulkInsertTask, Commit, ConnectionKind, FastLoad, Task};

use crate::dtsx::file_format::{UTF_16, WESTERN, unescape};
use crate::dtsx::properties::Properties;
use crate::dtsx::step::Place;
use crate::dtsx::xml::Element;
use crate::problems::Loaded;

const FILE_TYPES: &[&str] = &[
    "DTSBulkInsert_DataFileType_Char",
    "DTSBulkInsert_DataFileType_Native",
    "DTSBulkInsert_DataFileType_WideChar",
    "DTSBulkInsert_DataFileType_WideNative",
];

pub fn read(_: Element, own: &Properties, place: &Place) -> Loaded<Option<Task>> {
    own.ignore("SortedData FormatFile");
    own.only("LastRow", &["0"]);
    own.only("MaximumErrors MaxErrors", &["0"]);
    if own.fixed("UseFormatFile", false)? {
        own.refuse_with("a format file");
    }
    let file_type = own.choice("DataFileType", FILE_TYPES)?;
    if file_type.ends_with("Native") {
        own.refuse_with("a native data file");
    }
    if !["\r\n", "\n", "\r"].contains(&terminator(own, "RowTerminator", "\r\n").as_str()) {
        own.refuse_with("a row terminator that is not a line end");
    }
    let code_page = own.parsed("CodePage", WESTERN, |found| match found.value.trim().to_uppercase().as_str() {
        "RAW" | "ACP" => Ok(WESTERN),
        "OEM" => Ok(437),
        _ => found.number(),
    })?;
    let code_page = if file_type.ends_with("WideChar") { UTF_16 } else { code_page };
    if piton_expr::encoding(code_page).is_none() {
        own.refuse_with(&format!("code page {code_page}"));
    }
    let file = place.connections.file(own, "SourceConnectionName SourceConnection");
    let database =
        place.connections.named_by(own, "DestinationConnectionName DestinationConnection", ConnectionKind::Database);
    let table = own.needs(own.given_text("DestinationTableName"), "table");
    let Some(((file, database), table)) = file.zip(database).zip(table) else { return Ok(None) };
    Ok(Some(Task::BulkInsert(BulkInsertTask {
        file,
        connection: database.name,
        table,
        delimiter: terminator(own, "FieldTerminator", "\t"),
        code_page,
        rows_to_skip: own.number("FirstRow", 1_u64)?.saturating_sub(1),
        commit: match own.number("BatchSize", 0)? {
            0 => Commit::All,
            rows => Commit::Rows(rows),
        },
        keep_nulls: own.fixed("KeepNulls", false)?,
        keep_identity: own.fixed("KeepIdentity", false)?,
        fast_load: Some(FastLoad {
            table_lock: own.fixed("TableLock", false)?,
            check_constraints: own.fixed("CheckConstraints", true)?,
            fire_triggers: own.fixed("FireTriggers", false)?,
        }),
    })))
}

/// The designer saves the label of a choice, such as `Comma {,}`, or else what was typed, in T-SQL's notation.
fn terminator(own: &Properties, name: &str, default: &str) -> String {
    let Some(written) = own.text(name).fixed().cloned() else {
        own.refuse_with(&format!("an expression on {name}"));
        return default.to_owned();
    };
    let labelled = written.split_once(" {").and_then(|(_, rest)| rest.strip_suffix('}'));
    match labelled.filter(|sign| !sign.contains(char::is_alphabetic)).unwrap_or(&written) {
        "" => default.to_owned(),
        "Tab" | "Tab {t}" => "\t".to_owned(),
        "0x0a" | "0x0A" => "\n".to_owned(),
        typed => unescape(typed).replace(r"\t", "\t").replace(r"\r", "\r").replace(r"\n", "\n"),
    }
}
