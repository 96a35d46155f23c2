//! Prints steps, containers and handlers.

use piton_expr::{DataType, Locale, Value};
use piton_model::{
    Body, ConnectionKind, Constraint, Enumerator, Location, Log, LogEvent, Logging, Loop, Package, ResultColumn,
    Setting, Step, StepKind, TextSource,
};

use super::declarations::{unsupported, value, variables};
use super::document::{Doc, Map, word};
use crate::problems::{Loaded, all};
use crate::yaml::{HANDLER_KEYS, choices, looks_mistyped};
use crate::{EVENTS, id};

#[derive(Clone, Copy)]
pub struct Printer<'a> {
    pub package: &'a Package,
    /// That of the step around what is printed.
    pub locale: Locale,
}

impl Printer<'_> {
    pub fn options(self, step: &Step, parent_id: &str) -> Map {
        let options = &step.options;
        Map::default()
            .unless("id", &step.id, id::derive(parent_id, "step", &step.name))
            .unless("description", &step.description, "")
            .unless("disabled", &options.disabled, false)
            .filled("unsupported", unsupported(&step.unsupported))
            .unless("locale", step.locale.0, self.locale.0)
            .unless("transaction", word(choices::TRANSACTIONS, &options.transaction), "supported")
            .unless("max_errors", &options.max_errors, 1)
            .unless("fail_parent", &options.fail_parent_on_failure, false)
            .unless("fail_package", &options.fail_package_on_failure, false)
            .unless(
                "force_result",
                Doc::setting(&options.forced_result, |result| word(choices::FORCED_RESULTS, result).into()),
                "",
            )
            .unless("disable_handlers", &options.disable_handlers, false)
            .maybe("log", options.logging.as_ref().map(|logging| self.logging(logging)))
    }

    fn logging(self, logging: &Logging) -> Map {
        let (mut files, mut tables) = (Vec::new(), Vec::new());
        for log in &logging.logs {
            match log {
                Log::File(file) => files.push(self.location(file)),
                Log::Table(connection) => tables.push(connection),
            }
        }
        let events = |events: &[LogEvent]| Doc::list(events.iter().map(|event| format!("{event:?}")));
        let targets = Map::default().filled("files", Doc::list(files)).filled("tables", Doc::list(tables));
        targets.unless("events", events(&logging.events), events(&LogEvent::OPTIONAL))
    }

    /// What the step does, and its handlers.
    pub fn contents(self, step: &Step) -> Loaded<Map> {
        let inside = Printer { locale: step.locale, ..self };
        let mut keys = match &step.kind {
            StepKind::Task(task) => inside.task(task).map_err(|problem| problem.context(&step.name).at(&step.span))?,
            StepKind::Container { repeat, body } => {
                let repeat = repeat.as_ref().map(|repeat| inside.repeat(repeat)).unwrap_or_default();
                repeat.put("steps", inside.body(body, &step.id)?)
            }
        };
        for (key, event) in HANDLER_KEYS.iter().zip(EVENTS) {
            for handler in step.handlers.iter().filter(|handler| handler.event == event) {
                let own = Map::default().unless("propagate", handler.propagate, true);
                keys = keys.put(key, inside.step(&handler.body, "", own)?);
            }
        }
        Ok(keys)
    }

    fn step(self, step: &Step, parent_id: &str, start: Map) -> Loaded<Map> {
        let own = start.and(self.options(step, parent_id)).filled("variables", variables(&step.variables, &[]));
        Ok(own.and(self.contents(step)?))
    }

    fn body(self, body: &Body, id: &str) -> Loaded<Vec<Map>> {
        let mut later = &body.constraints[..];
        all(body.steps.iter().enumerate().map(|(index, step)| {
            let incoming;
            (incoming, later) = later.split_at(later.partition_point(|constraint| constraint.to == index));
            self.step(step, id, Map::of("name", &step.name).and(after(incoming, index, &body.steps)))
        }))
    }

    fn repeat(self, repeat: &Loop) -> Map {
        let (items, mappings) = match repeat {
            Loop::Foreach { items, mappings } => (items, mappings),
            Loop::For { init, condition, next } => {
                let keys = Map::default().maybe("init", init.as_ref()).put("while", condition);
                return Map::of("for", keys.maybe("next", next.as_ref()));
            }
        };
        let keys = match items {
            Enumerator::Files(files) => Map::of("files", path(&files.pattern))
                .unless("folder", path(&files.folder), "")
                .unless("recurse", &files.recurse, false)
                .unless("name", Doc::setting(&files.name, |form| word(choices::FILE_NAMES, form).into()), "path")
                .unless("windows_wildcards", files.windows_wildcards, false),
            Enumerator::Rows { variable } => Map::of("rows", variable),
            Enumerator::Items(rows) => listed_items(rows),
            Enumerator::Nodes(nodes) => Map::of("nodes", self.text(&nodes.xpath))
                .put("xml", self.text(&nodes.document))
                .maybe("values", nodes.inner_xpath.as_ref().map(|xpath| self.text(xpath))),
        };
        Map::of("foreach", keys.filled("as", bindings(mappings.iter().map(|one| (&one.variable, &one.column)))))
    }

    pub fn location(self, location: &Location) -> Doc {
        match location {
            Location::Connection(name) => Map::of("connection", name).into(),
            Location::Path(written) => path(written),
        }
    }

    pub fn text(self, source: &TextSource) -> Doc {
        match source {
            TextSource::Text(text) => text.into(),
            TextSource::File(file) => Map::of("file", self.location(file)).into(),
        }
    }

    /// The `connection` key, unless there is no other of its kind.
    pub fn connection(self, name: &str, kind: ConnectionKind) -> Map {
        let mut rivals = self.package.connections.iter().filter(|other| other.name != name);
        let has_rival = rivals.any(|other| other.kind == kind || other.kind == ConnectionKind::Other);
        Map::default().maybe("connection", has_rival.then_some(name))
    }
}

fn path(path: &Setting<String>) -> Doc {
    match path {
        Setting::Fixed(text) if looks_mistyped(text) => Map::of("text", text).into(),
        other => other.into(),
    }
}

fn after(incoming: &[Constraint], index: usize, steps: &[Step]) -> Map {
    let is_any = !incoming.is_empty() && incoming.iter().all(|constraint| constraint.condition.suffices);
    let entries = incoming.iter().map(|Constraint { from, condition, .. }| {
        Map::of("step", &steps[*from].name)
            .unless("on", word(choices::RESULTS, &condition.result), "success")
            .maybe(if condition.either { "or_if" } else { "if" }, condition.expression.as_ref())
            .unless("suffices", condition.suffices, is_any)
            .or_just("step")
    });
    let previous = Doc::one_or_more(index.checked_sub(1).map(|previous| &steps[previous].name));
    Map::default().unless("after", Doc::one_or_more(entries), previous).maybe("join", is_any.then_some("any"))
}

fn listed_items(rows: &[Vec<Value>]) -> Map {
    let types: Vec<_> = rows.first().into_iter().flatten().map(|value| value.data_type).collect();
    let is_typed = types.iter().any(|&data_type| data_type != DataType::STRING);
    Map::of("items", Doc::list(rows.iter().map(|row| Doc::one_or_more(row.iter().map(value)))))
        .maybe("types", is_typed.then(|| Doc::list(types)))
}

/// A list where the variables take the columns in order.
pub fn bindings<'a>(bound: impl Iterator<Item = (&'a String, &'a ResultColumn)> + Clone) -> Doc {
    if bound.clone().enumerate().all(|(place, (_, column))| matches!(column, ResultColumn::Index(own) if *own == place))
    {
        return Doc::list(bound.map(|(variable, _)| variable));
    }
    Doc::map(bound.map(|(variable, column)| match column {
        ResultColumn::Index(index) => (variable, Doc::from(*index)),
        ResultColumn::Name(name) => (variable, name.into()),
    }))
}
