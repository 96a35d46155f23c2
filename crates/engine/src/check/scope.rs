//! Checks expressions against the types of variables, whose values only a run can tell.

use std::collections::BTreeSet;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use piton_checkpoint::{Time, VariableKey};
use piton_expr::{Assignment, DataType, Expr, Locale, Scope, Value, VariableName};
use piton_model::{Diagnostic, Expression, Flow, Variable};

use super::expressions::Uses;
use crate::context::{Declared, RunFacts, Site, expression_error};

pub struct TypeScope<'a> {
    site: &'a Site,
    facts: &'a RunFacts,
    /// A run must have been given every parameter that it uses.
    is_for_run: bool,
    /// The variables read so far that have expressions of their own.
    computed: Mutex<Vec<Declared<'a>>>,
    /// An Object variable was read, which may turn out to have any type.
    has_guessed: AtomicBool,
}

impl<'a> TypeScope<'a> {
    pub fn new(site: &'a Site, facts: &'a RunFacts, is_for_run: bool) -> Self {
        Self { site, facts, is_for_run, computed: Mutex::default(), has_guessed: false.into() }
    }

    pub fn check(&self, uses: &Uses) -> Vec<Diagnostic> {
        let declared = |name: &str| Declared::require(self.site, &VariableName::parse(name));
        let values = uses.values.iter().map(|expression| self.expression(expression).map(drop));
        let conditions = uses.conditions.iter().map(|expression| match self.expression(expression)? {
            Some(found) if found != DataType::Bool => {
                Err(Diagnostic::new(format!("a condition must be true or false, but this gives {}", found.name()))
                    .at(&expression.span))
            }
            _ => Ok(()),
        });
        let assignments = uses.assignments.iter().map(|expression| {
            let parsed = Assignment::parse(&expression.text).map_err(|error| expression_error(expression, error))?;
            let target = Declared::require(self.site, &parsed.target).and_then(|target| target.check_writable());
            target
                .map_err(|problem| problem.at(&expression.span))
                .and(self.type_of(&parsed.value, expression).map(drop))
        });
        let written = uses.written.iter().map(|name| declared(name)?.check_writable());
        let read = uses.read.iter().map(|name| declared(name).map(drop));
        let mut problems: Vec<_> =
            values.chain(conditions).chain(assignments).chain(written).chain(read).filter_map(Result::err).collect();
        problems.extend(self.check_computed_variables());
        problems
    }

    /// The names of the variables that a step writes to no effect.
    pub fn computed_targets(&self, uses: &Uses) -> Vec<String> {
        let assigned =
            uses.assignments.iter().filter_map(|expression| Some(Assignment::parse(&expression.text).ok()?.target));
        let targets = assigned.chain(uses.written.iter().map(|name| VariableName::parse(name)));
        let is_futile = |target: &Declared| {
            matches!(target, Declared::Variable(variable, _) if variable.expression.is_some())
                && target.check_writable().is_ok()
        };
        targets
            .filter_map(|name| Declared::require(self.site, &name).ok())
            .filter(is_futile)
            .map(|target| target.name())
            .collect()
    }

    /// The columns of a flow that reads an Object variable have types that only a run can tell.
    pub fn check_flow(&self, flow: &Flow) -> Vec<Diagnostic> {
        let mut problems = piton_flow::validate(flow, self);
        if self.has_guessed.swap(false, Relaxed) {
            problems.clear();
        }
        problems.extend(self.check_computed_variables());
        problems
    }

    /// Walks them depth first, so that `path` has the variables whose expressions lead to the one in hand.
    fn check_computed_variables(&self) -> Vec<Diagnostic> {
        let (mut problems, mut seen) = (Vec::new(), BTreeSet::<VariableKey>::new());
        let mut pending: Vec<_> = self.computed.lock().drain(..).map(|declared| (declared, 0)).collect();
        let mut path: Vec<Declared> = Vec::new();
        while let Some((declared, depth)) = pending.pop() {
            let Declared::Variable(variable @ Variable { expression: Some(expression), .. }, owner) = declared else {
                continue;
            };
            path.truncate(depth);
            if seen.insert(declared.key()) {
                let scope = TypeScope::new(owner, self.facts, self.is_for_run);
                let problem = scope.expression(expression).err();
                problems.extend(problem.map(|problem| problem.context(format!("in {}", declared.name()))));
                pending.extend(scope.computed.into_inner().into_iter().map(|read| (read, depth + 1)));
                path.push(declared);
            } else if let Some(start) =
                path.iter().position(|on_path| matches!(on_path, Declared::Variable(own, _) if ptr::eq(*own, variable)))
            {
                let read: Vec<_> = path[start + 1..].iter().chain([&declared]).map(Declared::name).collect();
                let cause =
                    format!("{} is computed from itself: it reads {}", declared.name(), read.join(", which reads "));
                problems.push(Diagnostic::new(cause).at(&expression.span));
            }
        }
        problems
    }

    fn expression(&self, expression: &Expression) -> Result<Option<DataType>, Diagnostic> {
        self.type_of(&Expr::parse(&expression.text).map_err(|error| expression_error(expression, error))?, expression)
    }

    /// None where it depends on what an Object variable will hold.
    fn type_of(&self, parsed: &Expr, expression: &Expression) -> Result<Option<DataType>, Diagnostic> {
        let bound = parsed.bind(self);
        if self.has_guessed.swap(false, Relaxed) {
            return Ok(None);
        }
        bound.map(|bound| Some(bound.data_type())).map_err(|error| expression_error(expression, error))
    }
}

impl Scope for TypeScope<'_> {
    fn variable(&self, name: &VariableName) -> Result<Value, String> {
        let declared = match Declared::or_system(self.site, name, self.facts)? {
            Ok(declared) => declared,
            Err(system) => return Ok(Value::null(system.data_type)),
        };
        match declared {
            // A child's parameters come from its caller.
            Declared::Parameter(_, owner) if self.is_for_run && owner.key.is_root() => {
                self.facts.inputs.initial(declared).map_err(crate::context::explain)?;
            }
            Declared::Variable(variable, _) if variable.expression.is_some() => self.computed.lock().push(declared),
            _ => {}
        }
        self.has_guessed.fetch_or(declared.data_type().is_none(), Relaxed);
        Ok(Value::null(declared.data_type().unwrap_or(DataType::STRING)))
    }

    fn now(&self) -> Time {
        self.facts.started
    }

    fn locale(&self) -> Locale {
        self.site.step.locale
    }
}
