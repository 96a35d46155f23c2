//! The table of tasks.

mod bulk_insert;
pub mod ftp;
mod others;
mod sql;

use piton_model::{Setting, StepKind, Task, TextSource};

use super::properties::Properties;
use super::step::{Place, Reader};
use super::xml::{Element, Property};
use super::{flow, names};
use crate::problems::Loaded;

/// Makes a [`Reader`] of a function that takes a task's data and gives None after refusing the task.
macro_rules! reader {
    ($read:path) => {
        |element, own, place| {
            let data = element.data().unwrap_or(element);
            element.data().into_iter().for_each(|data| add_data(data, own));
            let task = $read(data, own, place)?;
            if task.is_none() {
                own.ignore_rest();
            }
            Ok(StepKind::Task(Box::new(task.unwrap_or(Task::Unsupported))))
        }
    };
}

/// Each with its classes, and the element that holds its data.
const TASKS: &[(&str, &str, Reader)] = &[
    ("Execute SQL Task", "ExecuteSQLTask SqlTaskData", reader!(sql::read)),
    (
        "Data Flow Task",
        "Pipeline 5918251B-2970-45A4-AB5F-01C3C588FE5A E3CFBEA8-1F48-40D8-91E1-2DEDC1EDDD56",
        reader!(flow::read),
    ),
    ("Send Mail Task", "SendMailTask SendMailTaskData", reader!(others::mail)),
    ("Execute Process Task", "ExecuteProcess ExecuteProcessTask ExecuteProcessData", reader!(others::process)),
    ("File System Task", "FileSystemTask FileSystemData", reader!(others::file_system)),
    ("Bulk Insert Task", "BulkInsertTask BulkInsertTaskData", reader!(bulk_insert::read)),
    ("FTP Task", "FtpTask FtpData", reader!(ftp::read)),
    ("Expression Task", "ExpressionTask", reader!(others::assignment)),
    ("Execute Package Task", "ExecutePackageTask", reader!(others::package)),
];

const UNSUPPORTED: &[(&str, &str)] = &[
    ("Script Task", "ScriptTask ScriptProject"),
    ("ActiveX Script Task", "ActiveXScriptTask"),
    ("XML Task", "XMLTask"),
    ("Web Service Task", "WebServiceTask"),
    ("Message Queue Task", "MessageQueueTask"),
    ("WMI Data Reader Task", "WmiDataReaderTask"),
    ("WMI Event Watcher Task", "WmiEventWatcherTask"),
    ("Data Profiling Task", "DataProfilingTask"),
    ("CDC Control Task", "CdcControlTask"),
    ("Analysis Services Processing Task", "ASProcessingTask DTSProcessingTask"),
    ("Analysis Services Execute DDL Task", "ASExecuteDDLTask"),
    ("Data Mining Query Task", "DMQueryTask"),
    ("Transfer Database Task", "TransferDatabaseTask"),
    ("Transfer SQL Server Objects Task", "TransferSqlServerObjectsTask"),
    ("Execute T-SQL Statement Task", "DbMaintenanceTSQLExecuteTask"),
    ("Execute SQL Server Agent Job Task", "DbMaintenanceExecuteAgentJobTask"),
    ("Back Up Database Task", "DbMaintenanceBackupTask"),
];

/// What a class of task is called, and how it is read.
pub fn reader(class: &str) -> (&str, Reader) {
    match TASKS.iter().find(|(_, classes, _)| names::is(class, classes)) {
        Some(&(name, _, read)) => (name, read),
        None => (names::usual(class, UNSUPPORTED), reader!(unsupported)),
    }
}

/// Takes a task's attributes, and the elements that hold only text, as its properties.
fn add_data<'a>(data: Element<'a>, own: &mut Properties<'a>) {
    const STRUCTURES: &str = "ParameterBinding ResultBinding Attachment Attachments ParameterAssignment \
        PackagePassword EncryptedData component components path paths properties";
    own.extend(data.properties().chain(data.children().map(Element::content)));
    let has_structure = |child: &Element| child.properties().next().is_some() || child.children().next().is_some();
    let strays = data.children().filter(|child| has_structure(child) && !names::is(child.tag(), STRUCTURES));
    // Such an element counts as a property that nothing reads.
    own.extend(strays.map(|stray| Property { value: "?".into(), ..stray.content() }));
}

fn unsupported(_: Element, own: &Properties, _: &Place) -> Loaded<Option<Task>> {
    own.refuse(&own.span, own.kind.clone());
    Ok(None)
}

/// The property `source`, which `source_type` says is the text itself, a file connection or a variable.
pub fn text_source(own: &Properties, source_type: &str, source: &str, place: &Place) -> Loaded<Option<TextSource>> {
    const TYPES: &[&str] = &["", "DirectInput", "FileConnection", "Variable"];
    Ok(match own.parsed(source_type, "DirectInput", |found| found.choice(TYPES))? {
        "DirectInput" => Some(TextSource::Text(own.text(source))),
        "FileConnection" => place.connections.file(own, source).map(TextSource::File),
        _ => in_variable(own, source).map(TextSource::Text),
    })
}

/// The content of the variable that a property names.
pub fn in_variable(own: &Properties, names: &str) -> Option<Setting<String>> {
    own.needs(own.filled(names), "variable").map(|found| Setting::Computed { expression: found.variable_value() })
}
