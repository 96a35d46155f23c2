//! A step in its place: below its containers, the call of its package, or the step that raised its event.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use piton_checkpoint::{StepKey, Time};
use piton_model::{Constraint, Handler, HandlerEvent, Package, Step, Task, TransactionOption};

pub struct Site {
    pub step: &'static Step,
    pub package: &'static Package,
    pub key: StepKey,
    /// The names on the way here, joined by `\`; empty for the main package.
    pub path: String,
    pub role: Role,
    /// The step whose variables this one sees next.
    pub outer: Option<Arc<Site>>,
    /// Each constraint with the step at its other end.
    pub incoming: Vec<(&'static Constraint, &'static Step)>,
    pub outgoing: Vec<(&'static Constraint, &'static Step)>,
    pub began: Mutex<Option<Time>>,
    pub definition: OnceLock<crate::definition::Parts>,
}

pub enum Role {
    Package,
    Member,
    Handler(RaisedEvent),
}

pub struct RaisedEvent {
    pub handler: &'static Handler,
    pub source: &'static Step,
    pub source_parent: Option<&'static Step>,
    pub description: String,
}

impl Site {
    pub fn root(package: &'static Package) -> Arc<Site> {
        Arc::new(Site::new(&package.root, package, StepKey::ROOT, String::new(), Role::Package, None))
    }

    pub fn members(self: &Arc<Self>) -> Vec<Arc<Site>> {
        let Some(body) = self.step.body() else { return Vec::new() };
        let mut members: Vec<_> =
            body.steps.iter().map(|step| self.below(step, self.package, Role::Member, self)).collect();
        for constraint in &body.constraints {
            members[constraint.to].incoming.push((constraint, &body.steps[constraint.from]));
            members[constraint.from].outgoing.push((constraint, &body.steps[constraint.to]));
        }
        members.into_iter().map(Arc::new).collect()
    }

    pub fn child_package(self: &Arc<Self>, package: &'static Package) -> Arc<Site> {
        // Packages that were copied from one another share their IDs, and one task may call each in turn.
        let file = package.path.file_name().unwrap_or_default().to_string_lossy();
        let key = self.key.child(&format!("{}{}", package.root.id, crate::definition::hash(&file)));
        Arc::new(Site { key, ..self.below(&package.root, package, Role::Package, self) })
    }

    /// This child package under another key, which begins with its own.
    pub fn keyed(&self, key: StepKey) -> Arc<Site> {
        Arc::new(Site::new(self.step, self.package, key, self.path.clone(), Role::Package, self.outer.clone()))
    }

    /// The run of `owner`'s handler for an event that this step raised.
    pub fn handler(&self, owner: &Arc<Site>, handler: &'static Handler, description: &str) -> Arc<Site> {
        let source_parent = self.outer.as_ref().map(|parent| parent.step);
        let event = RaisedEvent { handler, source: self.step, source_parent, description: description.to_owned() };
        Arc::new(self.below(&handler.body, owner.package, Role::Handler(event), owner))
    }

    /// This step and those whose variables it sees, innermost first.
    pub fn scopes(&self) -> impl Iterator<Item = &Site> {
        std::iter::successors(Some(self), |site| site.outer.as_deref())
    }

    pub fn is_package(&self) -> bool {
        matches!(self.role, Role::Package)
    }

    pub fn is_handler(&self) -> bool {
        matches!(self.role, Role::Handler(_))
    }

    pub fn event(&self) -> Option<HandlerEvent> {
        match &self.role {
            Role::Handler(raised) => Some(raised.handler.event),
            _ => None,
        }
    }

    pub fn is_closing_handler(&self) -> bool {
        self.event().is_some_and(|event| event != HandlerEvent::OnPreExecute)
    }

    /// Whether it is a container or calls a package, and so does its work through other steps.
    pub fn has_members(&self) -> bool {
        self.step.task().is_none_or(|task| matches!(task, Task::Package(_)))
    }

    /// A task is a transaction by itself.
    pub fn owns_transaction(&self) -> bool {
        self.step.options.transaction == TransactionOption::Required && self.has_members()
    }

    /// The outermost step whose transaction this one takes part in, which may be itself.
    pub fn transaction_owner(&self) -> Option<&Site> {
        let joins = |site: &&Site| site.step.options.transaction != TransactionOption::NotSupported;
        self.scopes().take_while(joins).filter(|site| site.owns_transaction()).last()
    }

    /// Its handlers, as they would run for its own events.
    pub fn own_handlers(self: &Arc<Self>) -> impl Iterator<Item = Arc<Site>> {
        self.step.handlers.iter().map(|handler| self.handler(self, handler, ""))
    }

    pub fn folder(&self) -> &'static Path {
        self.package.file().parent().unwrap_or(Path::new("/"))
    }

    /// The path, or the package's name.
    pub fn label(&self) -> &str {
        if self.path.is_empty() { &self.step.name } else { &self.path }
    }

    fn below(&self, step: &'static Step, package: &'static Package, role: Role, outer: &Arc<Site>) -> Site {
        let path = if self.path.is_empty() { step.name.clone() } else { format!("{}\\{}", self.path, step.name) };
        Site::new(step, package, self.key.child(&step.id), path, role, Some(outer.clone()))
    }

    fn new(
        step: &'static Step,
        package: &'static Package,
        key: StepKey,
        path: String,
        role: Role,
        outer: Option<Arc<Site>>,
    ) -> Site {
        Site {
            step,
            package,
            key,
            path,
            role,
            outer,
            incoming: Vec::new(),
            outgoing: Vec::new(),
            began: Mutex::new(None),
            definition: OnceLock::new(),
        }
    }
}
