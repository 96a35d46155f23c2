//! The tasks.

use piton_model::{
    ConnectionKind, Expression, FileOperation, FileSystemTask, MailPriority, MailTask, PackageTask, ProcessArguments,
    ProcessTask, ResultColumn, Setting, SqlOutput, SqlParameter, SqlResult, SqlTask, Task, TextSource,
};

use super::access::Fields;
use super::connections::Connections;
use super::flow;
use super::step::Place;
use super::tree::{Entry, Node};
use super::{choices, keys};
use crate::problems::{Loaded, all};

/// Each task's key, with the settings that may stand beside it.
pub const KINDS: &[(&str, &[&str])] = &[
    ("sql", &["connection", "params", "into", "procedure"]),
    ("flow", &[]),
    ("bulk_insert", &[]),
    ("workbook", &[]),
    ("ftp", &[]),
    ("set", &[]),
    ("run", &["folder", "input", "output", "errors", "success_code"]),
    ("mail", &["connection"]),
    ("package", &["with"]),
    ("move", &[]),
    ("copy", &[]),
    ("rename", &[]),
    ("delete", &[]),
    ("mkdir", &[]),
    ("move_folder", &[]),
    ("copy_folder", &[]),
    ("delete_folder", &[]),
    ("empty_folder", &[]),
    ("attributes", &[]),
];

pub fn read(Entry { name, value: node, .. }: &Entry, step: Fields, place: &Place) -> Loaded<Task> {
    let connections = place.connections;
    let transfer = |operation| transfer(operation, node, connections).map(Task::FileSystem);
    let on_path = |operation| on_path(operation, node, connections).map(Task::FileSystem);
    match name.as_str() {
        "sql" => sql(node, step, connections).map(Task::Sql),
        "flow" => flow::read(node, place).map(Task::Flow),
        "bulk_insert" => super::bulk_insert::read(node, connections).map(Task::BulkInsert),
        "workbook" => super::structured::workbook_task(node, place),
        "ftp" => super::ftp::read(node, connections).map(Task::Ftp),
        "set" if node.is_list() => node.each(Node::assignment).map(Task::Assign),
        "set" => node.each_entry(assignment).map(Task::Assign),
        "run" => process(node, step).map(Task::Process),
        "mail" => mail(node, step, connections).map(Task::Mail),
        "package" => {
            let bind = |entry: &Entry| Ok((entry.key.variable()?, entry.value.expression()?));
            let parameters = step.read_or("with", [], |node| node.each_entry(bind))?;
            Ok(Task::Package(PackageTask {
                package: connections.location(node)?,
                in_project: false,
                password: None,
                parameters,
            }))
        }
        "move" => transfer(FileOperation::MoveFile),
        "copy" => transfer(FileOperation::CopyFile),
        "rename" => transfer(FileOperation::RenameFile),
        "move_folder" => transfer(FileOperation::MoveDirectory),
        "copy_folder" => transfer(FileOperation::CopyDirectory),
        "delete" => on_path(FileOperation::DeleteFile),
        "mkdir" if node.get("path").is_some() => make_folder(node, connections).map(Task::FileSystem),
        "mkdir" => on_path(FileOperation::CreateDirectory),
        "delete_folder" => on_path(FileOperation::DeleteDirectory),
        "empty_folder" => on_path(FileOperation::DeleteDirectoryContent),
        _ => attributes(node, connections).map(Task::FileSystem),
    }
}

fn sql(node: &Node, step: Fields, connections: &Connections) -> Loaded<SqlTask> {
    Ok(SqlTask {
        statement: text_source(node, connections, Node::sql_setting)?,
        connection: connections.pick(step, ConnectionKind::Database)?,
        is_procedure: step.flag("procedure", false)?,
        parameters: step.read_or("params", [], |node| parameters_with(node, keys::SQL_DIRECTIONS))?,
        result: step.read_or("into", SqlResult::None, |node| match node.is_map() || node.is_list() {
            true => bindings(node).map(SqlResult::Row),
            false => node.variable().map(SqlResult::Rows),
        })?,
        timeout: step.read_or("timeout", 0, super::retry::timeout)?,
    })
}

pub fn text_source(
    node: &Node,
    connections: &Connections,
    text: fn(&Node) -> Loaded<Setting<String>>,
) -> Loaded<TextSource> {
    if node.is_map() {
        let given = node.fields(&[keys::TEXT])?.one(keys::TEXT)?;
        if given.name == "file" {
            return connections.location(&given.value).map(TextSource::File);
        }
    }
    text(node).map(TextSource::Text)
}

/// A list for `?` markers, or a mapping for `@name` ones.
pub fn parameters(node: &Node) -> Loaded<Vec<SqlParameter>> {
    parameters_with(node, &["value"])
}

pub fn parameter_value(node: &Node) -> Loaded<Expression> {
    match node.plain().is_some() && node.is_null() {
        true => Ok(Expression { text: "NULL(DT_WSTR,1)".to_owned(), span: node.span.clone() }),
        false => node.expression(),
    }
}

fn parameters_with(node: &Node, directions: &'static [&'static str]) -> Loaded<Vec<SqlParameter>> {
    let parameter = |name, mut node: &Node| {
        let mut data_type = None;
        if node.is_map() {
            let fields = node.fields(&[directions, keys::SQL_PARAMETER])?;
            data_type = fields.read("type", Node::data_type)?;
            let given = fields.one(directions)?;
            node = &given.value;
            if given.name != "value" {
                let output = SqlOutput { variable: node.variable()?, is_return_value: given.name == "return" };
                let value = Expression { text: format!("@[{}]", output.variable), span: node.span.clone() };
                return Ok(SqlParameter { name, value, data_type, output: Some(output) });
            }
        }
        let value = parameter_value(node)?;
        Ok(SqlParameter { name, value, data_type, output: None })
    };
    match node.is_map() {
        true => node.each_entry(|entry| parameter(Some(entry.key.variable()?), &entry.value)),
        false => node.each(|item| parameter(None, item)),
    }
}

/// Variables with the columns that fill them: by name or index in a mapping, and otherwise in order.
pub fn bindings(node: &Node) -> Loaded<Vec<(String, ResultColumn)>> {
    if !node.is_map() {
        let items = node.one_or_more().iter().enumerate();
        return all(items.map(|(index, item)| Ok((item.variable()?, ResultColumn::Index(index)))));
    }
    node.each_entry(|Entry { key, value, .. }| match value.plain().and_then(|text| text.parse().ok()) {
        Some(index) => Ok((key.variable()?, ResultColumn::Index(index))),
        None => Ok((key.variable()?, ResultColumn::Name(value.name()?))),
    })
}

fn assignment(entry: &Entry) -> Loaded<Expression> {
    let Expression { text, span } = entry.value.expression()?;
    Ok(Expression { text: format!("@[{}] = {text}", entry.key.variable()?), span })
}

fn process(node: &Node, step: Fields) -> Loaded<ProcessTask> {
    let (program, arguments) = if node.is_map() {
        let fields = node.fields(&[keys::RUN])?;
        let line = fields.read_or("command_line", String::new(), Node::text_setting)?;
        (fields.require("program")?, ProcessArguments::CommandLine(line))
    } else if let Ok([program, arguments @ ..]) = node.items() {
        (program, ProcessArguments::List(all(arguments.iter().map(Node::text_setting))?))
    } else {
        let problem = node.problem("`run` takes a list: the program, then each of its arguments");
        return Err(problem.help("no shell splits a command; write [echo, hello], or [sh, -c, COMMAND]").into());
    };
    let any_code_succeeds = step.get("success_code").is_some_and(|code| code.text().is_ok_and(|text| text == "any"));
    let code = step.get("success_code").filter(|_| !any_code_succeeds);
    Ok(ProcessTask {
        program: program.setting(Node::name)?,
        arguments,
        folder: step.read_or("folder", String::new(), Node::text_setting)?,
        input: step.read("input", Node::text_setting)?,
        output_variable: step.read("output", Node::variable)?,
        error_variable: step.read("errors", Node::variable)?,
        success_code: code.map_or(Ok(0.into()), Node::number_setting)?,
        any_code_succeeds,
        timeout: step.read_or("timeout", 0, super::retry::timeout)?,
    })
}

fn mail(node: &Node, step: Fields, connections: &Connections) -> Loaded<MailTask> {
    let fields = node.fields(&[keys::MAIL])?;
    let list = |key| fields.read_or(key, [], |node| node.each(Node::text_setting));
    let task = MailTask {
        connection: connections.pick(holder(fields, step, "connection")?, ConnectionKind::Smtp)?,
        from: fields.require("from")?.text_setting()?,
        to: list("to")?,
        cc: list("cc")?,
        bcc: list("bcc")?,
        subject: fields.read_or("subject", String::new(), Node::text_setting)?,
        body: fields.read_or("body", TextSource::Text(Setting::default()), |node| {
            text_source(node, connections, Node::text_setting)
        })?,
        priority: fields
            .read_or("priority", MailPriority::Normal, |node| node.setting(|node| node.choice(choices::PRIORITIES)))?,
        attachments: list("attach")?,
    };
    if task.to.is_empty() && task.cc.is_empty() && task.bcc.is_empty() {
        return Err(node.problem("the mail has no recipient").help("add `to`").into());
    }
    Ok(task)
}

/// For a key that may stand inside a mapping or beside it: the one that has it, or else the inner one.
pub fn holder<'a>(inside: Fields<'a>, beside: Fields<'a>, key: &str) -> Loaded<Fields<'a>> {
    match (inside.get(key), beside.get(key)) {
        (Some(_), Some(second)) => Err(second.problem(format!("`{key}` is given twice")).into()),
        (None, Some(_)) => Ok(beside),
        (_, None) => Ok(inside),
    }
}

fn on_path(operation: FileOperation, path: &Node, connections: &Connections) -> Loaded<FileSystemTask> {
    Ok(FileSystemTask {
        operation: operation.into(),
        source: connections.location(path)?,
        destination: None,
        into_folder: false,
        create_folders: true,
        // For a new folder it means that one already there will do.
        overwrite: (operation == FileOperation::CreateDirectory).into(),
        read_only: false,
    })
}

fn make_folder(node: &Node, connections: &Connections) -> Loaded<FileSystemTask> {
    let fields = node.fields(&[keys::MKDIR])?;
    Ok(FileSystemTask {
        create_folders: fields.flag("create_folders", true)?,
        overwrite: fields.read_or("overwrite", true, Node::flag_setting)?,
        ..on_path(FileOperation::CreateDirectory, fields.require("path")?, connections)?
    })
}

fn transfer(operation: FileOperation, node: &Node, connections: &Connections) -> Loaded<FileSystemTask> {
    let only_move: &[&str] = if operation == FileOperation::MoveFile { keys::MOVE } else { &[] };
    let fields = node.fields(&[keys::TRANSFER, only_move])?;
    Ok(FileSystemTask {
        destination: Some(connections.location(fields.require("to")?)?),
        into_folder: fields.flag("into_folder", false)?,
        create_folders: fields.flag("create_folders", true)?,
        overwrite: fields.read_or("overwrite", false, Node::flag_setting)?,
        ..on_path(operation, fields.require("from")?, connections)?
    })
}

fn attributes(node: &Node, connections: &Connections) -> Loaded<FileSystemTask> {
    let fields = node.fields(&[keys::ATTRIBUTES])?;
    let read_only = fields.require("read_only")?.flag()?;
    Ok(FileSystemTask { read_only, ..on_path(FileOperation::SetAttributes, fields.require("path")?, connections)? })
}
