//! Bulk Insert: a delimited file whose fields are a table's columns, in order.

use serde::Serialize;

use crate::{Commit, Location, Setting};

#[derive(Clone, Debug, Serialize)]
pub struct BulkInsertTask {
    pub file: Location,
    pub connection: String,
    pub table: Setting<String>,
    /// Between fields, which have no quotes. Rows are lines.
    pub delimiter: String,
    pub code_page: u16,
    pub rows_to_skip: u64,
    pub commit: Commit,
    /// An empty field is null; otherwise it is the column's default.
    pub keep_nulls: bool,
    /// The file's values fill an identity column; otherwise they are passed over.
    pub keep_identity: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fast_load: Option<crate::FastLoad>,
}
