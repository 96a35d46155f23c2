//! The `bulk_insert` task.

use piton_model::{BulkInsertTask, Commit, ConnectionKind};

use super::connections::Connections;
use super::keys;
use super::tree::Node;
use super::{endpoints, file_format};
use crate::problems::Loaded;

pub fn read(node: &Node, connections: &Connections) -> Loaded<BulkInsertTask> {
    let fields = node.fields(&[keys::BULK_INSERT])?;
    Ok(BulkInsertTask {
        file: connections.location(fields.require("file")?)?,
        connection: connections.pick(fields, ConnectionKind::Database)?,
        table: fields.require("table")?.text_setting()?,
        delimiter: fields.read_or("delimiter", "\t", file_format::delimiter)?,
        code_page: fields.read_or("encoding", file_format::UTF_8, file_format::code_page)?,
        rows_to_skip: fields.read_or("skip", 0u32, |node| node.number(0))?.into(),
        commit: fields.read_or("commit", Commit::Timed, endpoints::commit)?,
        keep_nulls: fields.flag("keep_nulls", true)?,
        keep_identity: fields.flag("keep_identity", true)?,
        fast_load: fields.read("fast_load", endpoints::fast_load)?,
    })
}
