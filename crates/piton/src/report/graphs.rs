//! A package's control flow, children, handlers and data flows as graphs. They show names and kinds, and never a setting, a
//! statement or an expression, any of which could hold a secret.

use piton_engine::{Absence, Call};
use piton_model::{
    Body, ComponentKind, Condition, Enumerator, Flow, Loop, Output, RequiredResult, Step, StepKind, Task,
};

use super::children::Children;
use super::story::{Seen, Story};
use super::svg::{Arrow, Node, Picture, graph};
use crate::history::State;
use crate::outline::{below, sorted};
use crate::output::rows;

pub struct Graphs<'a> {
    story: &'a Story,
    family: &'a Children,
    pub children: Vec<Figure>,
    pub flows: Vec<Figure>,
    pub handlers: Vec<Figure>,
}

/// A graph with a heading of its own.
pub struct Figure {
    pub id: String,
    /// Of the step that it shows the inside of.
    pub path: String,
    pub picture: Picture,
}

impl<'a> Graphs<'a> {
    /// With the control flow.
    pub fn of(root: &Step, family: &'a Children, story: &'a Story) -> (Picture, Self) {
        let mut graphs = Self { story, family, children: Vec::new(), flows: Vec::new(), handlers: Vec::new() };
        (graphs.node(root, "").content.unwrap_or_default(), graphs)
    }

    /// Gives what the caller's box says of its child, and where it leads.
    fn child(&mut self, call: &Call, caller: &str) -> (String, Option<String>) {
        let (package, file) = match &call.child {
            Ok(child) => child,
            Err(Absence::Unknown) => return ("child package, chosen at run time".to_owned(), None),
            Err(Absence::Missing) => return ("child package, not found".to_owned(), None),
            Err(Absence::Invalid) => return ("child package, cannot be loaded".to_owned(), None),
        };
        let id = self.family.id(file);
        if call.is_first {
            let (place, path) = (self.children.len(), below(caller, &package.root.name));
            let picture = self.node(&package.root, &path).content.unwrap_or_default();
            self.children.insert(place, Figure { id: id.clone(), path, picture });
        }
        (format!("calls {}", package.root.name), Some(id))
    }

    fn body(&mut self, body: &Body, path: &str) -> Picture {
        let links: Vec<_> = body.constraints.iter().map(|constraint| (constraint.from, constraint.to)).collect();
        let mut nodes: Vec<_> = body.steps.iter().map(|_| Node::default()).collect();
        for index in sorted(nodes.len(), &links) {
            nodes[index] = self.node(&body.steps[index], &below(path, &body.steps[index].name));
        }
        let arrows = body.constraints.iter().map(|link| constraint(link.from, link.to, &link.condition));
        graph(&nodes, arrows.collect())
    }

    fn node(&mut self, step: &Step, path: &str) -> Node {
        let Seen { mut state, mut facts, error, .. } = self.story.steps.get(path).cloned().unwrap_or_default();
        if state == State::Waiting && step.options.disabled.fixed() == Some(&true) {
            (state, facts) = (State::Skipped, "disabled".to_owned());
        }
        let (kind, mut target) = match self.family.call(step) {
            Some(call) => self.child(call, path),
            None => (step_kind(step).to_owned(), None),
        };
        if let Some(Task::Flow(flow)) = step.task() {
            let (id, picture) = (format!("flow-{}", self.flows.len() + 1), data_flow(flow, self.story.steps.get(path)));
            target = Some(id.clone());
            self.flows.push(Figure { id, path: path.to_owned(), picture });
        }
        let content = step.body().map(|body| self.body(body, path));
        for handler in step.handlers.iter().filter(|handler| !handler.body.children().is_empty()) {
            let picture = self.node(&handler.body, &self.story.handler_path(path, &handler.body)).content;
            let (id, path) = (format!("handler-{}", self.handlers.len() + 1), below(path, &handler.body.name));
            self.handlers.push(Figure { id, path, picture: picture.unwrap_or_default() });
        }
        let kind = match step.unsupported.first() {
            Some(unsupported) => format!("unsupported: {}", unsupported.feature),
            None => kind,
        };
        let is_restart_point = self.story.restarts_at(path, content.is_none());
        Node { name: step.name.clone(), kind, state, facts, error, is_restart_point, target, content }
    }
}

fn constraint(from: usize, to: usize, condition: &Condition) -> Arrow {
    let (class, result) = match condition.result {
        RequiredResult::Success => ("", "success"),
        RequiredResult::Failure => ("bad", "failure"),
        RequiredResult::Completion => ("always", "any result"),
    };
    let label = match (&condition.expression, condition.result) {
        (None, RequiredResult::Success) => String::new(),
        (None, _) => result.to_owned(),
        (Some(_), _) if condition.either => format!("{result} or if"),
        (Some(_), RequiredResult::Failure) => "failure, if".to_owned(),
        (Some(_), _) => "if".to_owned(),
    };
    Arrow { from, to, class, label }
}

fn data_flow(flow: &Flow, seen: Option<&Seen>) -> Picture {
    let Seen { state, error, components, .. } = seen.cloned().unwrap_or_default();
    let nodes = flow.components.iter().map(|component| {
        // A flow's error begins with the name of the component that raised it.
        let error = error.clone().filter(|error| error.starts_with(&format!("{}: ", component.name)));
        let count = components.iter().find(|(name, _)| *name == component.name);
        let unfinished = match state {
            State::Succeeded | State::Restored => "",
            _ if component.kind.written_connection().is_some() => " committed",
            _ => " so far",
        };
        Node {
            name: component.name.clone(),
            kind: component_kind(&component.kind).to_owned(),
            state: if state == State::Failed && error.is_none() { State::Cancelled } else { state },
            facts: count.map(|(_, count)| rows(*count) + unfinished).unwrap_or_default(),
            error,
            ..Node::default()
        }
    });
    let arrows = flow.components.iter().enumerate().flat_map(|(to, component)| {
        component.inputs.iter().map(move |link| {
            let (class, label) = match (link.output, &flow.components[link.component].kind) {
                (Output::Error, _) => ("bad", "errors"),
                (Output::NoMatch, _) => ("", "no match"),
                (Output::Case(case), ComponentKind::Split(cases)) => {
                    ("", cases.get(case).map_or("", |case| &case.name))
                }
                (Output::Main, ComponentKind::Split(_)) => ("", "otherwise"),
                _ => ("", ""),
            };
            Arrow { from: link.component, to, class, label: label.to_owned() }
        })
    });
    graph(&nodes.collect::<Vec<_>>(), arrows.collect())
}

fn step_kind(step: &Step) -> &'static str {
    match &step.kind {
        StepKind::Container { repeat, .. } => match repeat.as_deref() {
            None => "sequence",
            Some(Loop::For { .. }) => "for loop",
            Some(Loop::Foreach { items: Enumerator::Files(_), .. }) => "loop over files",
            Some(Loop::Foreach { .. }) => "foreach loop",
        },
        StepKind::Task(task) => match **task {
            Task::Sql(_) => "SQL",
            Task::Flow(_) => "data flow",
            Task::Workbook(_) => "workbook",
            Task::Mail(_) => "mail",
            Task::Process(_) => "program",
            Task::FileSystem(_) => "file system",
            Task::Assign(_) => "expression",
            Task::Package(_) => "child package",
            Task::BulkInsert(_) => "bulk insert",
            Task::Ftp(_) => "FTP",
            Task::Unsupported => "unsupported",
        },
    }
}

fn component_kind(kind: &ComponentKind) -> &'static str {
    match kind {
        ComponentKind::FileSource(_) => "file source",
        ComponentKind::TableSource(_) => "database source",
        ComponentKind::Derive(_) => "derived columns",
        ComponentKind::Convert(_) => "conversion",
        ComponentKind::Split(_) => "split",
        ComponentKind::Lookup(_) => "lookup",
        ComponentKind::Command(_) => "command",
        ComponentKind::Dimension(_) => "dimension",
        ComponentKind::RowCount { .. } => "row count",
        ComponentKind::Multicast => "multicast",
        ComponentKind::CharacterMap(_) => "character map",
        ComponentKind::Unpivot(_) => "unpivot",
        ComponentKind::PercentSample(_) | ComponentKind::RowSample(_) => "sample",
        ComponentKind::Union(_) => "union",
        ComponentKind::Sort(_) => "sort",
        ComponentKind::Join(_) => "join",
        ComponentKind::Aggregate(_) => "aggregate",
        ComponentKind::Pivot(_) => "pivot",
        ComponentKind::FileDestination(_) => "file destination",
        ComponentKind::TableDestination(_) => "table destination",
        ComponentKind::RecordsetDestination { .. } => "recordset",
        ComponentKind::Unsupported => "unsupported",
    }
}
