//! The FTP task.

use piton_model::{ConnectionKind, FtpOperation, FtpTask, Location, Setting, SettingType, Task};

use super::in_variable;
use crate::dtsx::properties::Properties;
use crate::dtsx::protection::Lock;
use crate::dtsx::step::Place;
use crate::dtsx::xml::Element;
use crate::problems::Loaded;

const CONNECTION: &str = "ConnectionName Connection";
const LOCAL: &str = "TaskLocalPath LocalPath";
const REMOTE: &str = "TaskRemotePath RemotePath";

pub fn read(_: Element, own: &Properties, place: &Place) -> Loaded<Option<Task>> {
    let labelled = own.filled("TaskOperationName OperationName").and_then(|name| FtpOperation::parse(&name.value));
    let operation = own.fixed("TaskOperationType Operation", labelled.unwrap_or_default())?;
    let is_local_variable = own.fixed("TaskIsLocalPathVar IsLocalPathVariable", false)?;
    let is_remote_variable = own.fixed("TaskIsRemotePathVar IsRemotePathVariable", false)?;
    let (mut connection, mut local, mut remote) = (None, None, Setting::default());
    if operation.has_local_path() {
        local = if is_local_variable {
            in_variable(own, LOCAL).map(Location::Path)
        } else {
            place.connections.file(own, LOCAL)
        };
        if local.is_none() {
            return Ok(None);
        }
    } else {
        own.ignore(LOCAL);
    }
    if operation.has_remote_path() {
        let path = match operation {
            _ if is_remote_variable => in_variable(own, REMOTE),
            FtpOperation::Send => Some(own.text(REMOTE)),
            _ => own.needs(own.given_text(REMOTE), "remote path"),
        };
        let Some((path, server)) = path.zip(place.connections.named_by(own, CONNECTION, ConnectionKind::Ftp)) else {
            return Ok(None);
        };
        (remote, connection) = (path, Some(server.name));
    } else {
        own.ignore(CONNECTION);
        own.ignore(REMOTE);
    }
    Ok(Some(Task::Ftp(FtpTask {
        connection,
        operation,
        local,
        remote,
        overwrite: own.setting("TaskOverwriteDest OverwriteDestination", false)?,
        ascii: own.fixed("TaskTransferAscii IsTransferTypeASCII", false)?,
        ignore_errors: !own.fixed("StopOnFailure StopOnOperationFailure", true)?,
    })))
}

/// An FTP connection's settings, under the names that other connections give them.
pub fn connection_parts<'a>(data: Option<Element<'a>>, own: &mut Properties<'a>) -> Vec<(String, Setting<String>)> {
    const PARTS: [&str; 5] =
        ["ServerName", "ServerPort", "UserName ServerUserName", "Password ServerPassword", "Timeout"];
    if let Some(login) = data.and_then(|data| data.child("FtpConnection")) {
        own.extend(login.properties().chain(login.child("ServerPassword").map(Element::content)));
        if Lock::within(login).is_some() {
            own.forget("ServerPassword");
        }
    }
    // The saved name and port repeat the connection string, and must not outlast a new one.
    if let Some(value) = own.given_text("ConnectionString") {
        let has_port = value.fixed().is_none_or(|value| value.contains(':'));
        own.forget(if has_port { "ServerName ServerPort" } else { "ServerName" });
    }
    own.ignore("UsePassiveMode Retries ChunkSize");
    let part = |names: &str| Some((names.split(' ').next()?.to_owned(), own.given_text(names)?));
    PARTS.into_iter().filter_map(part).collect()
}
