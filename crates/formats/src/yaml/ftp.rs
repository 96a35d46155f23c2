//! The `ftp` task.

use piton_model::{ConnectionKind, FtpOperation, FtpTask, Setting};

use super::connections::Connections;
use super::keys;
use super::tree::Node;
use crate::problems::Loaded;

/// Each operation's key, with the settings that may stand beside it.
pub const OPERATIONS: [(&str, FtpOperation, &[&str]); 8] = [
    ("send", FtpOperation::Send, &["connection", "to", "overwrite", "ascii"]),
    ("receive", FtpOperation::Receive, &["connection", "to", "overwrite", "ascii"]),
    ("delete", FtpOperation::DeleteRemote, &["connection"]),
    ("mkdir", FtpOperation::MakeDirRemote, &["connection", "overwrite"]),
    ("rmdir", FtpOperation::RemoveDirRemote, &["connection"]),
    ("delete_local", FtpOperation::DeleteLocal, &[]),
    ("mkdir_local", FtpOperation::MakeDirLocal, &["overwrite"]),
    ("rmdir_local", FtpOperation::RemoveDirLocal, &[]),
];

pub fn read(node: &Node, connections: &Connections) -> Loaded<FtpTask> {
    let keys = OPERATIONS.map(|(key, ..)| key);
    let fields = node.fields(&[&keys, OPERATIONS[0].2, keys::FTP])?;
    let given = fields.one(&keys)?;
    let (key, operation, settings) =
        OPERATIONS.into_iter().find(|known| known.0 == given.name).unwrap_or(OPERATIONS[0]);
    fields.narrow(key, &[settings, keys::FTP])?;
    let (local, remote) = match operation {
        FtpOperation::Send => (Some(&given.value), fields.get("to")),
        FtpOperation::Receive => (Some(fields.require("to")?), Some(&given.value)),
        _ if operation.has_remote_path() => (None, Some(&given.value)),
        _ => (Some(&given.value), None),
    };
    let is_making = matches!(operation, FtpOperation::MakeDirRemote | FtpOperation::MakeDirLocal);
    Ok(FtpTask {
        connection: operation.has_remote_path().then(|| connections.pick(fields, ConnectionKind::Ftp)).transpose()?,
        operation,
        local: local.map(|path| connections.location(path)).transpose()?,
        remote: remote.map_or(Ok(Setting::default()), Node::text_setting)?,
        overwrite: fields.read_or("overwrite", is_making, Node::flag_setting)?,
        ascii: fields.flag("ascii", false)?,
        ignore_errors: fields.flag("ignore_errors", false)?,
    })
}
