//! Send Mail, Execute Process, File System, Expression and Execute Package.

use piton_model::{
    ConnectionKind, FileOperation, FileSystemTask, Location, MailPriority, MailTask, PackageTask, Password,
    ProcessArguments, ProcessTask, Setting, Task,
};

use super::{in_variable, text_source};
use crate::dtsx::properties::Properties;
use crate::dtsx::protection::Lock;
use crate::dtsx::step::Place;
use crate::dtsx::xml::Element;
use crate::problems::{Loaded, all};

pub fn mail(data: Element, own: &Properties, place: &Place) -> Loaded<Option<Task>> {
    let connection = place.connections.named_by(own, "SMTPServer SmtpConnection", ConnectionKind::Smtp);
    let body = text_source(own, "MessageSourceType", "MessageSource", place)?;
    let from = own.needs(own.given_text("From FromLine"), "sender");
    let Some(((connection, body), from)) = connection.zip(body).zip(from) else { return Ok(None) };
    let [to, cc, bcc] = ["To ToLine", "CC CCLine", "BCC BCCLine"].map(|names| Vec::from_iter(own.given_text(names)));
    own.needs(to.iter().chain(&cc).chain(&bcc).next(), "recipient");
    let mut attachments = Vec::from_iter(own.given_text("FileAttachments Attachments"));
    if !own.is_replaced("FileAttachments") {
        let listed =
            data.list("Attachment").chain(data.list("Attachments").filter(|one| one.get("FileName").is_some()));
        attachments.extend(all(listed.map(|one| Ok(one.require("FileName")?.value.into_owned().into())))?);
    }
    let (subject, priority) = (own.text("Subject"), own.setting("Priority", MailPriority::Normal)?);
    Ok(Some(Task::Mail(MailTask {
        connection: connection.name,
        from,
        to,
        cc,
        bcc,
        subject,
        body,
        priority,
        attachments,
    })))
}

pub fn process(_: Element, own: &Properties, _: &Place) -> Loaded<Option<Task>> {
    own.ignore("RequireFullFileName WindowStyle");
    let Some(program) = own.needs(own.given_text("Executable"), "program") else { return Ok(None) };
    let timeout = own.setting("TimeOut", 0)?;
    let terminates = "TerminateAfterTimeout TerminateProcessAfterTimeOut";
    if timeout.fixed() == Some(&0) {
        own.ignore(terminates)
    } else {
        own.only(terminates, &["True"])
    }
    let input = own.filled("StandardInputVariable");
    Ok(Some(Task::Process(ProcessTask {
        program,
        arguments: ProcessArguments::CommandLine(own.text("Arguments")),
        folder: own.text("WorkingDirectory"),
        input: input.map(|variable| Setting::Computed { expression: variable.variable_value() }),
        output_variable: own.filled("StandardOutputVariable").map(|found| found.variable()),
        error_variable: own.filled("StandardErrorVariable").map(|found| found.variable()),
        success_code: own.setting("SuccessValue", 0)?,
        any_code_succeeds: !own.fixed("FailTaskIfReturnCodeIsNotSuccessValue", true)?,
        timeout,
    })))
}

pub fn file_system(_: Element, own: &Properties, place: &Place) -> Loaded<Option<Task>> {
    use FileOperation::*;
    const DESTINATION: [&str; 2] =
        ["TaskDestinationPath Destination", "TaskIsDestinationVariable IsDestinationPathVariable"];
    let location = |[path, is_variable]: [&str; 2]| -> Loaded<_> {
        let is_variable = own.fixed(is_variable, false)?;
        Ok(if is_variable { in_variable(own, path).map(Location::Path) } else { place.connections.file(own, path) })
    };
    own.ignore("OperationName TaskOperationName");
    let operation = own.setting("TaskOperationType Operation", CopyFile)?;
    let Some(source) = location(["TaskSourcePath Source", "TaskIsSourceVariable IsSourcePathVariable"])? else {
        return Ok(None);
    };
    let has_destination = match operation.fixed() {
        Some(fixed) => matches!(fixed, CopyFile | MoveFile | RenameFile | CopyDirectory | MoveDirectory),
        None => own.filled(DESTINATION[0]).is_some(),
    };
    let destination = if has_destination { location(DESTINATION)? } else { None };
    if !has_destination {
        DESTINATION.iter().for_each(|names| own.ignore(names));
    }
    let attributes = own.filled("TaskFileAttributes").map(|found| found.value.to_lowercase()).unwrap_or_default();
    let mut attributes = attributes.split([',', ' ']).filter(|word| !matches!(*word, "" | "normal" | "128"));
    let read_only = attributes.clone().any(|word| matches!(word, "readonly" | "1"));
    if operation.fixed().is_none_or(|&fixed| fixed == SetAttributes)
        && attributes.any(|word| !matches!(word, "readonly" | "1"))
    {
        own.refuse_with("file attributes other than ReadOnly");
    }
    Ok(Some(Task::FileSystem(FileSystemTask {
        operation,
        source,
        destination,
        into_folder: true,
        create_folders: false,
        overwrite: own.setting("TaskOverwriteDestFile OverwriteDestinationFile", false)?,
        read_only,
    })))
}

pub fn assignment(_: Element, own: &Properties, _: &Place) -> Loaded<Option<Task>> {
    Ok(own.needs(own.filled("Expression"), "expression").map(|found| Task::Assign(vec![found.expression()])))
}

pub fn package(data: Element, own: &Properties, place: &Place) -> Loaded<Option<Task>> {
    own.ignore("ExecuteOutOfProcess PackageID VersionID");
    let is_locked = data.child("PackagePassword").and_then(Lock::within).is_some();
    let is_usable = !is_locked || own.is_replaced("PackagePassword");
    let password = own.filled("PackagePassword").filter(|_| is_usable).map(|found| Password::new(found.value));
    let by_name = own.fixed("UseProjectReference", own.filled("Connection").is_none())?;
    let package = if by_name {
        own.ignore("Connection");
        own.needs(own.given_text("PackageName"), "package").map(Location::Path)
    } else {
        own.ignore("PackageName");
        place.connections.file(own, "Connection")
    };
    let parameters = all(data.list("ParameterAssignment").map(|assignment| {
        let part = |tag| assignment.child(tag).map_or_else(|| assignment.require(tag), |child| Ok(child.content()));
        let name = part("ParameterName")?.variable();
        let name = if name.contains("::") { name } else { format!("$Package::{name}") };
        Ok((name, part("BindedVariableOrParameterName")?.variable_value()))
    }))?;
    Ok(package.map(|package| Task::Package(PackageTask { package, in_project: by_name, password, parameters })))
}
