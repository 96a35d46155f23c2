//! Steps, containers and event handlers.

use piton_expr::Locale;
use piton_model::{
    Body, ConnectionKind, Expression, ForcedResult, Handler, HandlerEvent, Log, LogEvent, Logging, Setting, Step,
    StepKind, StepOptions, Task,
};

use super::access::Fields;
use super::connections::Connections;
use super::tree::Node;
use super::{Environment, declarations, loops, order, retry, task};
use super::{choices, keys};
use crate::problems::{Loaded, all, both};
use crate::{EVENTS, graph, id};

/// What the package, a handler and every step can have.
pub const CONTAINER_KEYS: &[&str] = &[
    "description",
    "variables",
    "locale",
    "transaction",
    "max_errors",
    "force_result",
    "fail_package",
    "fail_parent",
    "disabled",
    "disable_handlers",
    "log",
    "retry",
    "timeout",
    "unsupported",
];
/// One for each of `EVENTS`, then the key that may group them.
pub const HANDLER_KEYS: &[&str] = &["on_start", "on_end", "on_error", "on_warning", "on_task_failed", "handlers"];
pub const STEP_KEYS: &[&str] = &["name", "id", "after", "join", "if", "always", "repeatable"];
pub const LOOPS: &[&str] = &["for", "foreach"];

/// The step being read, with what its contents inherit.
pub struct Place<'a> {
    pub connections: &'a Connections,
    pub environment: Environment<'a>,
    pub id: String,
    pub locale: Locale,
}

impl Place<'_> {
    pub fn enter(&self, fields: Fields, name: &str) -> Loaded<Self> {
        let id = match fields.read("id", Node::text)? {
            Some(given) => id::guid(given).unwrap_or_else(|| id::derive(&self.id, "step", given)),
            None => id::derive(&self.id, "step", name),
        };
        let locale = fields.read_or("locale", self.locale, Node::locale)?;
        Ok(Place { id, locale, ..*self })
    }

    pub fn step(&self, fields: Fields, name: String, kind: Loaded<StepKind>) -> Loaded<Step> {
        let variables =
            fields.read_or("variables", [], |node| declarations::variables(node, &self.id, self.environment));
        let ((variables, options), (kind, handlers)) =
            both(both(variables, options(fields, self.connections)), both(kind, self.handlers(fields)))?;
        let span = fields.get("name").unwrap_or(fields.node).span.clone();
        let (id, locale) = (self.id.clone(), self.locale);
        let description = fields.read_or("description", "", Node::string)?;
        let unsupported = declarations::unsupported(fields)?;
        Ok(Step { id, name, description, span, kind, variables, handlers, locale, options, unsupported })
    }

    pub fn body(&self, list: &Node) -> Loaded<Body> {
        let nodes = list.items()?;
        let (steps, constraints) = both(all(nodes.iter().map(|node| self.child(node))), order::constraints(nodes))?;
        let body = Body { steps, constraints };
        graph::check_acyclic(&body)?;
        Ok(body)
    }

    fn child(&self, node: &Node) -> Loaded<Step> {
        let common = [STEP_KEYS, CONTAINER_KEYS, HANDLER_KEYS].concat();
        let kinds: Vec<_> = task::KINDS.iter().map(|&(kind, _)| kind).chain(LOOPS.iter().copied()).collect();
        let settings: Vec<_> = task::KINDS.iter().flat_map(|&(_, keys)| keys).copied().collect();
        let fields = node.fields(&[&common, &kinds, &settings, &["steps"]])?;
        let name = fields.require("name")?.name()?;
        let place = self.enter(fields, &name)?;
        let kind = match fields.at_most_one(&kinds)? {
            Some(entry) if let Some((kind, keys)) = task::KINDS.iter().find(|(kind, _)| *kind == entry.name) => fields
                .narrow(kind, &[&common, keys])
                .and_then(|()| task::read(entry, fields, &place))
                .map(|task| StepKind::Task(Box::new(task))),
            None if fields.get("steps").is_none() && !declarations::unsupported(fields)?.is_empty() => {
                fields.narrow("unsupported", &[&common]).map(|()| StepKind::Task(Box::new(Task::Unsupported)))
            }
            None if fields.get("steps").is_none() => {
                let problem = node.problem(format!("the step `{name}` does nothing"));
                Err(problem.help(format!("add one of: steps, {}", kinds.join(", "))).into())
            }
            repeat => {
                fields.narrow(repeat.map_or("steps", |entry| &entry.name), &[&common, &["steps"]])?;
                let repeat = repeat.map(|entry| match entry.name.as_str() {
                    "for" => loops::for_loop(&entry.value),
                    _ => loops::foreach(&entry.value, self.connections),
                });
                both(repeat.transpose(), place.body(fields.require("steps")?))
                    .map(|(repeat, body)| StepKind::Container { repeat: repeat.map(Box::new), body })
            }
        };
        place.step(fields, name, kind)
    }

    fn handlers(&self, fields: Fields) -> Loaded<Vec<Handler>> {
        let grouped = fields.read("handlers", |node| node.fields(&[&HANDLER_KEYS[..EVENTS.len()]]))?;
        all(HANDLER_KEYS.iter().zip(EVENTS).filter_map(|(key, event)| {
            match (fields.get(key), grouped.and_then(|grouped| grouped.get(key))) {
                (Some(_), Some(second)) => Some(Err(second.problem(format!("`{key}` is given twice")).into())),
                (first, second) => first.or(second).map(|node| self.handler(event, node)),
            }
        }))
    }

    fn handler(&self, event: HandlerEvent, node: &Node) -> Loaded<Handler> {
        let name = format!("{event:?}");
        let mut place = Place { id: id::derive(&self.id, "handler", &name), ..*self };
        let sequence = |place: &Place, steps| place.body(steps).map(|body| StepKind::Container { repeat: None, body });
        if node.is_map() {
            let fields = node.fields(&[keys::HANDLER, CONTAINER_KEYS])?;
            let entered = place.enter(fields, &name)?;
            place = if fields.get("id").is_some() { entered } else { Place { locale: entered.locale, ..place } };
            let body = place.step(fields, name, sequence(&place, fields.require("steps")?))?;
            return Ok(Handler { event, body, propagate: fields.flag("propagate", true)? });
        }
        Ok(Handler { event, body: place.step(Fields::none(node), name, sequence(&place, node))?, propagate: true })
    }
}

fn options(fields: Fields, connections: &Connections) -> Loaded<StepOptions> {
    let default = StepOptions::default();
    Ok(StepOptions {
        disabled: disabled(fields)?,
        fail_package_on_failure: fields.read_or("fail_package", false, Node::flag_setting)?,
        fail_parent_on_failure: fields.read_or("fail_parent", false, Node::flag_setting)?,
        max_errors: fields.read_or("max_errors", default.max_errors, Node::number_setting)?,
        forced_result: fields.read_or("force_result", ForcedResult::None, |node| {
            node.setting(|node| node.choice(choices::FORCED_RESULTS))
        })?,
        transaction: fields.read_or("transaction", default.transaction, |node| node.choice(choices::TRANSACTIONS))?,
        disable_handlers: fields.read_or("disable_handlers", false, Node::flag_setting)?,
        always: fields.flag("always", false)?,
        repeatable: fields.flag("repeatable", false)?,
        retry: fields.read("retry", retry::retry)?,
        timeout: match fields.get("sql").or(fields.get("run")) {
            Some(_) => default.timeout,
            None => fields.read_or("timeout", 0, retry::timeout)?,
        },
        logging: fields.read("log", |node| logging(node, connections))?,
    })
}

fn logging(node: &Node, connections: &Connections) -> Loaded<Logging> {
    let fields = node.fields(&[keys::LOG])?;
    let names = LogEvent::OPTIONAL.map(|event| format!("{event:?}"));
    let words: Vec<_> = names.iter().map(String::as_str).zip(LogEvent::OPTIONAL).collect();
    let listed = |key| fields.get(key).map_or(&[][..], Node::one_or_more).iter();
    let files = listed("files").map(|node| connections.location(node).map(Log::File));
    let tables = listed("tables").map(|node| connections.named(node, ConnectionKind::Database).map(Log::Table));
    let events = fields.read_or("events", LogEvent::OPTIONAL, |node| node.each(|event| event.choice(&words)))?;
    Ok(Logging { logs: all(files.chain(tables))?, events })
}

fn disabled(fields: Fields) -> Loaded<Setting<bool>> {
    match (fields.read_or("disabled", false, Node::flag_setting)?, fields.read("if", Node::expression)?) {
        (disabled, None) | (disabled @ Setting::Fixed(true), _) => Ok(disabled),
        (Setting::Fixed(false), Some(Expression { text, span })) => {
            Ok(Setting::Computed { expression: Expression { text: format!("!({text})"), span } })
        }
        _ => Err(fields.require("disabled")?.problem("a computed `disabled` cannot stand beside `if`").into()),
    }
}
