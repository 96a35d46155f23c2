//! Gathers the expressions, variables and connections that a step names.

use piton_model::{
    ComponentKind, Connection, Enumerator, Expression, Flow, Location, Loop, ProcessArguments, Query, Reference,
    Setting, SqlResult, StepKind, TableSource, Task, TemplatePart, TextSource,
};

use crate::context::Site;
use crate::tasks::database_connections;

#[derive(Default)]
pub struct Uses {
    pub values: Vec<&'static Expression>,
    pub conditions: Vec<&'static Expression>,
    pub assignments: Vec<&'static Expression>,
    pub written: Vec<&'static str>,
    pub read: Vec<&'static str>,
    pub connections: Vec<&'static str>,
}

pub fn of_step(site: &Site) -> Uses {
    let (mut uses, options) = (Uses::default(), &site.step.options);
    for flag in [
        &options.disabled,
        &options.fail_package_on_failure,
        &options.fail_parent_on_failure,
        &options.disable_handlers,
    ] {
        uses.setting(flag);
    }
    uses.setting(&options.max_errors);
    uses.setting(&options.timeout);
    for log in options.logging.iter().flat_map(|logging| &logging.logs) {
        match log {
            piton_model::Log::File(location) => uses.location(location),
            piton_model::Log::Table(connection) => uses.connections.push(connection),
        }
    }
    uses.setting(&options.forced_result);
    uses.conditions.extend(site.outgoing.iter().filter_map(|(constraint, _)| constraint.condition.expression.as_ref()));
    match &site.step.kind {
        StepKind::Task(task) => uses.task(task),
        StepKind::Container { repeat, .. } => repeat.iter().for_each(|repeat| uses.repeat(repeat)),
    }
    uses
}

pub fn of_connection(connection: &'static Connection) -> Uses {
    let mut uses = Uses::default();
    uses.settings(connection.properties.iter().map(|(_, value)| value).chain([&connection.value]));
    uses
}

impl Uses {
    fn setting<T>(&mut self, setting: &'static Setting<T>) {
        match setting {
            Setting::Fixed(_) => {}
            Setting::Computed { expression } => self.values.push(expression),
            Setting::Template { template } => self.values.extend(template.iter().filter_map(|part| match part {
                TemplatePart::Value { expression } => Some(expression),
                TemplatePart::Text(_) => None,
            })),
        }
    }

    fn settings(&mut self, settings: impl IntoIterator<Item = &'static Setting<String>>) {
        settings.into_iter().for_each(|setting| self.setting(setting));
    }

    fn location(&mut self, location: &'static Location) {
        match location {
            Location::Connection(name) => self.connections.push(name),
            Location::Path(path) => self.setting(path),
        }
    }

    fn text(&mut self, source: &'static TextSource) {
        match source {
            TextSource::Text(text) => self.setting(text),
            TextSource::File(location) => self.location(location),
        }
    }

    fn repeat(&mut self, repeat: &'static Loop) {
        match repeat {
            Loop::For { init, condition, next } => {
                self.assignments.extend(init.iter().chain(next));
                self.conditions.push(condition);
            }
            Loop::Foreach { items, mappings } => {
                self.written.extend(mappings.iter().map(|mapping| mapping.variable.as_str()));
                match items {
                    Enumerator::Rows { variable } => self.read.push(variable),
                    Enumerator::Items(_) => {}
                    Enumerator::Nodes(nodes) => {
                        nodes.inner_xpath.iter().chain([&nodes.document, &nodes.xpath]).for_each(|text| self.text(text))
                    }
                    Enumerator::Files(files) => {
                        self.settings([&files.folder, &files.pattern]);
                        self.setting(&files.recurse);
                        self.setting(&files.name);
                    }
                }
            }
        }
    }

    fn task(&mut self, task: &'static Task) {
        self.connections.extend(database_connections(task));
        match task {
            Task::Sql(task) => {
                self.text(&task.statement);
                self.setting(&task.timeout);
                for parameter in &task.parameters {
                    match &parameter.output {
                        Some(output) => self.written.push(&output.variable),
                        None => self.values.push(&parameter.value),
                    }
                }
                match &task.result {
                    SqlResult::None => {}
                    SqlResult::Row(bindings) => {
                        self.written.extend(bindings.iter().map(|(variable, _)| variable.as_str()))
                    }
                    SqlResult::Rows(variable) => self.written.push(variable),
                }
            }
            Task::Flow(flow) => self.flow(flow),
            Task::Workbook(task) => {
                self.location(&task.file);
                self.text(&task.statement);
            }
            Task::BulkInsert(task) => {
                self.location(&task.file);
                self.setting(&task.table);
            }
            Task::Ftp(task) => {
                self.connections.extend(task.connection.as_deref());
                task.local.iter().for_each(|location| self.location(location));
                self.setting(&task.remote);
                self.setting(&task.overwrite);
            }
            Task::Mail(task) => {
                self.connections.push(&task.connection);
                self.settings(
                    [&task.to, &task.cc, &task.bcc, &task.attachments]
                        .into_iter()
                        .flatten()
                        .chain([&task.from, &task.subject]),
                );
                self.text(&task.body);
                self.setting(&task.priority);
            }
            Task::Process(task) => {
                self.settings(task.input.iter().chain([&task.program, &task.folder]));
                match &task.arguments {
                    ProcessArguments::List(arguments) => self.settings(arguments),
                    ProcessArguments::CommandLine(line) => self.setting(line),
                }
                self.setting(&task.success_code);
                self.setting(&task.timeout);
                self.written.extend(task.output_variable.as_deref().into_iter().chain(task.error_variable.as_deref()));
            }
            Task::FileSystem(task) => {
                self.setting(&task.operation);
                self.setting(&task.overwrite);
                task.destination.iter().chain([&task.source]).for_each(|location| self.location(location));
            }
            Task::Assign(assignments) => self.assignments.extend(assignments),
            Task::Package(task) => {
                self.location(&task.package);
                self.values.extend(task.parameters.iter().map(|(_, value)| value));
            }
            Task::Unsupported => {}
        }
    }

    /// The flow checks the expressions over its rows itself.
    fn flow(&mut self, flow: &'static Flow) {
        for component in &flow.components {
            match &component.kind {
                ComponentKind::FileSource(source) => self.file(&source.file, &source.format),
                ComponentKind::TableSource(source) => self.table_source(source),
                ComponentKind::Lookup(lookup) => match &lookup.reference {
                    Reference::File(source) => self.file(&source.file, &source.format),
                    Reference::Table(source) => self.table_source(source),
                    Reference::Variable(variable) => self.read.push(variable),
                },
                ComponentKind::PercentSample(sample) => {
                    [&sample.percent, &sample.seed].into_iter().for_each(|number| self.setting(number))
                }
                ComponentKind::RowCount { variable } | ComponentKind::RecordsetDestination { variable, .. } => {
                    self.written.push(variable)
                }
                ComponentKind::FileDestination(destination) => {
                    self.file(&destination.file, &destination.format);
                    self.setting(&destination.overwrite);
                    self.setting(&destination.header);
                }
                ComponentKind::TableDestination(destination) => self.setting(&destination.table),
                ComponentKind::Command(command) => self.setting(&command.sql),
                ComponentKind::Dimension(dimension) => self.table_source(&dimension.table),
                ComponentKind::RowSample(sample) => {
                    self.setting(&sample.rows);
                    self.setting(&sample.seed);
                }
                _ => {}
            }
        }
    }

    fn file(&mut self, file: &'static Location, format: &'static piton_model::FileFormat) {
        self.location(file);
        self.settings(format.settings());
    }

    fn table_source(&mut self, source: &'static TableSource) {
        let (Query::Table(text) | Query::Sql(text)) = &source.query;
        self.setting(text);
        self.setting(&source.timeout);
    }
}
