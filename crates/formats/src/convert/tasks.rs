//! Prints the tasks.

use piton_model::{
    BulkInsertTask, ConnectionKind, Diagnostic, Expression, FileOperation, FileSystemTask, FtpOperation, FtpTask,
    MailTask, ProcessArguments, ProcessTask, Setting, SqlParameter, SqlResult, SqlTask, Task, TextSource,
};

use super::document::{Doc, Map, word};
use super::endpoints::{encoding, load_options};
use super::steps::{Printer, bindings};
use crate::yaml::{FTP_OPERATIONS, choices};

impl Printer<'_> {
    pub fn task(self, task: &Task) -> Result<Map, Diagnostic> {
        Ok(match task {
            Task::Sql(sql) => self.sql(sql),
            Task::Flow(flow) => Map::of("flow", self.flow(flow)?),
            Task::Workbook(workbook) => {
                let file = Map::of("excel", self.location(&workbook.file));
                let keys = match &workbook.statement {
                    TextSource::Text(sql) => file.put("sql", sql),
                    TextSource::File(path) => file.put("sql_file", self.location(path)),
                };
                Map::of("workbook", keys)
            }
            Task::Mail(mail) => Map::of("mail", self.mail(mail)),
            Task::Process(task) => process(task),
            Task::FileSystem(task) => self.file_system(task)?,
            Task::Assign(assignments) => Map::of("set", assigned(assignments)),
            Task::Package(call) => Map::of("package", self.location(&call.package))
                .filled("with", Doc::map(call.parameters.iter().map(|(name, value)| (name, value)))),
            Task::BulkInsert(task) => Map::of("bulk_insert", self.bulk_insert(task)),
            Task::Ftp(task) => Map::of("ftp", self.ftp(task)),
            Task::Unsupported => Map::default(),
        })
    }

    fn sql(self, task: &SqlTask) -> Map {
        let into = match &task.result {
            SqlResult::None => None,
            SqlResult::Row(bound) => Some(bindings(bound.iter().map(|(variable, column)| (variable, column)))),
            SqlResult::Rows(variable) => Some(variable.into()),
        };
        self.connection(&task.connection, ConnectionKind::Database)
            .put("sql", self.text(&task.statement))
            .unless("procedure", task.is_procedure, false)
            .filled("params", parameters(&task.parameters))
            .maybe("into", into)
            .unless("timeout", &task.timeout, 0)
    }

    fn mail(self, mail: &MailTask) -> Map {
        self.connection(&mail.connection, ConnectionKind::Smtp)
            .put("from", &mail.from)
            .filled("to", Doc::one_or_more(&mail.to))
            .filled("cc", Doc::one_or_more(&mail.cc))
            .filled("bcc", Doc::one_or_more(&mail.bcc))
            .unless("subject", &mail.subject, "")
            .unless("body", self.text(&mail.body), "")
            .filled("attach", Doc::one_or_more(&mail.attachments))
            .unless(
                "priority",
                Doc::setting(&mail.priority, |priority| word(choices::PRIORITIES, priority).into()),
                "normal",
            )
    }

    fn file_system(self, task: &FileSystemTask) -> Result<Map, Diagnostic> {
        use FileOperation::*;
        let Setting::Fixed(operation) = task.operation else {
            return Err(Diagnostic::new("YAML cannot say a File System Task whose operation is computed"));
        };
        let key = match operation {
            CopyFile => "copy",
            MoveFile => "move",
            RenameFile => "rename",
            CopyDirectory => "copy_folder",
            MoveDirectory => "move_folder",
            DeleteFile => "delete",
            DeleteDirectory => "delete_folder",
            DeleteDirectoryContent => "empty_folder",
            CreateDirectory => "mkdir",
            SetAttributes => "attributes",
        };
        let keys = match &task.destination {
            Some(to) => Map::of("from", self.location(&task.source)).put("to", self.location(to)),
            None => Map::of("path", self.location(&task.source)),
        };
        let keys = keys
            .unless("overwrite", &task.overwrite, operation == CreateDirectory)
            .unless("into_folder", task.into_folder, false)
            .unless("create_folders", task.create_folders, true)
            .maybe("read_only", (operation == SetAttributes).then_some(task.read_only));
        Ok(Map::of(key, keys.or_just("path")))
    }

    fn bulk_insert(self, task: &BulkInsertTask) -> Map {
        Map::of("file", self.location(&task.file))
            .put("table", &task.table)
            .and(self.connection(&task.connection, ConnectionKind::Database))
            .unless("delimiter", &task.delimiter, "\t")
            .and(encoding(task.code_page))
            .unless("skip", task.rows_to_skip, 0)
            .and(load_options(task.commit, task.keep_nulls, task.keep_identity, task.fast_load))
    }

    fn ftp(self, task: &FtpTask) -> Map {
        let key = word(&FTP_OPERATIONS.map(|(key, operation, _)| (key, operation)), &task.operation);
        let local = task.local.as_ref().map(|local| self.location(local));
        let paths = match (task.operation, local) {
            (FtpOperation::Send, Some(local)) => Map::of(key, local).unless("to", &task.remote, ""),
            (FtpOperation::Receive, local) => Map::of(key, &task.remote).maybe("to", local),
            (_, local) => Map::of(key, local.unwrap_or_else(|| (&task.remote).into())),
        };
        let is_making = matches!(task.operation, FtpOperation::MakeDirLocal | FtpOperation::MakeDirRemote);
        paths
            .and(task.connection.as_ref().map(|name| self.connection(name, ConnectionKind::Ftp)).unwrap_or_default())
            .unless("overwrite", &task.overwrite, is_making)
            .unless("ascii", task.ascii, false)
            .unless("ignore_errors", task.ignore_errors, false)
    }
}

fn process(task: &ProcessTask) -> Map {
    let command = match &task.arguments {
        ProcessArguments::List(arguments) => Doc::list([&task.program].into_iter().chain(arguments)),
        ProcessArguments::CommandLine(line) => {
            Map::of("program", &task.program).unless("command_line", line, "").into()
        }
    };
    let code = if task.any_code_succeeds { Doc::from("any") } else { (&task.success_code).into() };
    Map::of("run", command)
        .unless("folder", &task.folder, "")
        .maybe("input", task.input.as_ref())
        .maybe("output", task.output_variable.as_ref())
        .maybe("errors", task.error_variable.as_ref())
        .unless("success_code", code, 0)
        .unless("timeout", &task.timeout, 0)
}

/// A mapping where that reads back as the same text.
fn assigned(assignments: &[Expression]) -> Doc {
    let split = assignments.iter().map(|assignment| {
        let (variable, value) = assignment.text.trim().strip_prefix("@[")?.split_once("] = ")?;
        (!variable.contains(']') && !value.starts_with(char::is_whitespace)).then_some((variable, value))
    });
    split.collect::<Option<Vec<_>>>().map_or_else(|| Doc::list(assignments), Doc::map)
}

pub fn parameters(parameters: &[SqlParameter]) -> Doc {
    named_or_listed(parameters.iter().map(|parameter| {
        let keys = match &parameter.output {
            Some(output) => Map::of(if output.is_return_value { "return" } else { "output" }, &output.variable),
            None => Map::of("value", &parameter.value),
        };
        (parameter.name.as_ref(), keys.maybe("type", parameter.data_type).or_just("value"))
    }))
}

pub fn named_or_listed<'a>(parameters: impl Iterator<Item = (Option<&'a String>, Doc)>) -> Doc {
    let (names, values): (Vec<_>, Vec<_>) = parameters.unzip();
    match names.into_iter().collect::<Option<Vec<_>>>() {
        Some(names) => Doc::map(names.into_iter().zip(values)),
        None => Doc::List(values),
    }
}
