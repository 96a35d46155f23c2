//! One step's reads and writes of variables, and the settings computed from them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use piton_checkpoint::{Change, Content, Time, VariableKey};
use piton_expr::{Assignment, Batch, DataType, Expr, ExprError, Locale, Scope, Value, VariableName};
use piton_model::{Diagnostic, Expression, Setting, SettingType, TemplatePart};

use super::secrets::{any_text, has_password, hide_quoted};
use super::system::real_time;
use super::{Declared, RunFacts, Site, VariableStore, convert, explain};

/// How many variables may be computed from one another in a row.
const MAX_VARIABLE_DEPTH: usize = 32;

pub struct View<'a> {
    pub site: &'a Site,
    pub facts: &'a RunFacts,
    store: &'a dyn VariableStore,
    /// Others see these only once they are recorded.
    writes: Mutex<Vec<(VariableKey, Content)>>,
    inputs: Mutex<BTreeMap<String, String>>,
    saw_secret: AtomicBool,
    flow_saw_secret: AtomicBool,
}

/// A view as an expression sees it, from some step above it when that step's variable is being computed.
pub struct ViewScope<'a> {
    view: &'a View<'a>,
    site: &'a Site,
    depth: usize,
    /// It then sees the real time.
    is_for_flow: bool,
}

impl<'a> View<'a> {
    pub fn new(site: &'a Site, facts: &'a RunFacts, store: &'a dyn VariableStore) -> Self {
        Self {
            site,
            facts,
            store,
            writes: Mutex::default(),
            inputs: Mutex::default(),
            saw_secret: false.into(),
            flow_saw_secret: false.into(),
        }
    }

    /// The scope of a data flow's expressions, where the time is the real one.
    pub fn flow_scope(&self) -> ViewScope<'_> {
        ViewScope { is_for_flow: true, ..self.scope() }
    }

    fn scope(&self) -> ViewScope<'_> {
        ViewScope { view: self, site: self.site, depth: 0, is_for_flow: false }
    }

    pub fn evaluate(&self, expression: &Expression) -> Result<Value, Diagnostic> {
        self.scope().evaluate(expression)
    }

    pub fn setting<T: SettingType>(&self, setting: &Setting<T>) -> Result<T, Diagnostic> {
        let text = match setting {
            Setting::Fixed(value) => return Ok(value.clone()),
            Setting::Computed { expression } => self.text_of(expression)?,
            Setting::Template { template } => template
                .iter()
                .map(|part| match part {
                    TemplatePart::Text(text) => Ok(text.clone()),
                    TemplatePart::Value { expression } => self.text_of(expression),
                })
                .collect::<Result<String, _>>()?,
        };
        T::parse(&text).ok_or_else(|| {
            let problem = Diagnostic::new(format!("the expression gives `{text}`, where {} is needed", T::EXPECTED));
            match setting {
                Setting::Computed { expression } => problem.at(&expression.span),
                _ => problem,
            }
        })
    }

    /// Null counts as false nowhere in the control flow.
    pub fn condition(&self, expression: &Expression) -> Result<bool, Diagnostic> {
        let value = self.evaluate(expression)?;
        value.as_bool().ok_or_else(|| {
            Diagnostic::new(format!("the condition gives {value}, which is neither true nor false"))
                .at(&expression.span)
        })
    }

    fn text_of(&self, expression: &Expression) -> Result<String, Diagnostic> {
        let value = self.evaluate(expression)?;
        if value.is_null() {
            return Err(Diagnostic::new(format!(
                "`{}` is null, so it cannot be used as a setting",
                expression.text.trim()
            ))
            .at(&expression.span)
            .help("give it a value with REPLACENULL"));
        }
        Ok(value.to_string())
    }

    pub fn recordset(&self, name: &str) -> Result<Arc<Batch>, Diagnostic> {
        let declared = Declared::require(self.site, &VariableName::parse(name))?;
        match self.scope().content(declared)? {
            Content::Rows(rows) => Ok(rows),
            _ if declared.is_cache() => Err(Diagnostic::new(format!(
                "no flow has filled the cache `{}`",
                declared.parts().1
            ))
            .help(
                "put a flow with a Cache Transform before this one; other packages share only a project's connection",
            )),
            _ => Err(Diagnostic::new(format!("{} holds no recordset", declared.name()))),
        }
    }

    /// Whether the variable held a secret, which the checkpoint did not keep.
    pub fn is_lost(&self, name: &str) -> bool {
        let declared = Declared::require(self.site, &VariableName::parse(name));
        declared.is_ok_and(|declared| self.store.written(&declared.key()) == Some(Content::Secret { content: None }))
    }

    pub fn assign(&self, assignment: &Expression) -> Result<(), Diagnostic> {
        let parsed = Assignment::parse(&assignment.text).map_err(|error| expression_error(assignment, error))?;
        let (value, is_secret) = self.tracing_secrets(|| self.scope().evaluate_parsed(&parsed.value, assignment));
        let value = Content::Scalar(value?);
        Declared::require(self.site, &parsed.target)
            .and_then(|target| self.write_to(target, value, is_secret))
            .map_err(|problem| problem.at(&assignment.span))
    }

    /// Also tells whether `compute` read a sensitive value.
    pub fn tracing_secrets<T>(&self, compute: impl FnOnce() -> T) -> (T, bool) {
        let saw_secret_before = self.saw_secret.swap(false, Relaxed);
        let result = compute();
        (result, self.saw_secret.fetch_or(saw_secret_before, Relaxed))
    }

    /// None for an Object variable.
    pub fn type_of(&self, name: &str) -> Result<Option<DataType>, Diagnostic> {
        Ok(Declared::require(self.site, &VariableName::parse(name))?.data_type())
    }

    pub fn write(&self, name: &str, content: Content) -> Result<(), Diagnostic> {
        let is_secret = self.comes_of_secret(&content);
        self.write_to(Declared::require(self.site, &VariableName::parse(name))?, content, is_secret)
    }

    /// A flow may have made its rows of a secret in ways that no longer show it, as by changing its case.
    pub fn comes_of_secret(&self, content: &Content) -> bool {
        matches!(content, Content::Rows(_)) && self.flow_saw_secret.load(Relaxed)
            || self.saw_secret() && any_text(content, |text| self.echoes_secret(text))
    }

    pub fn echoes_secret(&self, text: &str) -> bool {
        self.saw_secret() && self.facts.inputs.secrets.occur_in(text)
    }

    fn write_to(&self, target: Declared, content: Content, is_secret: bool) -> Result<(), Diagnostic> {
        target.check_writable()?;
        self.bind(target, content, is_secret)
    }

    /// Gives a value to a variable or to a child package's parameter.
    pub fn bind(&self, target: Declared, content: Content, is_secret: bool) -> Result<(), Diagnostic> {
        let cannot = |cause: &str| Diagnostic::new(format!("cannot set {}: {cause}", target.name()));
        let is_secret = is_secret || self.facts.inputs.is_sensitive(target);
        if let Content::Scalar(value) = &content
            && is_secret
        {
            self.facts.inputs.secrets.add(value.to_string());
        }
        let content = match (content, target.data_type()) {
            (Content::Scalar(value), None) => Content::Boxed(value),
            (Content::Scalar(value), Some(to)) if value.is_null() && !self.site.package.checkpoint.native => {
                if !to.is_text() {
                    return Err(cannot("the value is null, which only an Object variable can hold"));
                }
                Content::Scalar(Value::text(""))
            }
            (Content::Scalar(value), Some(to)) => Content::Scalar(
                convert(&value, to, self.site.step.locale)
                    .map_err(|cause| cannot(&format!("{cause} (its type is {to})")))?,
            ),
            (content, None) => content,
            (_, Some(to)) => return Err(cannot(&format!("a recordset needs an Object variable, not {to}"))),
        };
        let content = conceal(content, is_secret);
        self.writes.lock().push((target.key(), content));
        Ok(())
    }

    /// A data flow's error, without the values that its expressions may have made of a secret.
    pub fn flow_error(&self, problem: Diagnostic) -> Diagnostic {
        if self.flow_saw_secret.load(Relaxed) { hide_quoted(problem) } else { problem }
    }

    /// Reads what a data flow makes rows of.
    pub fn for_flow<T>(&self, read: impl FnOnce() -> T) -> T {
        let (result, is_secret) = self.tracing_secrets(read);
        self.flow_saw_secret.fetch_or(is_secret, Relaxed);
        result
    }

    pub fn saw_secret(&self) -> bool {
        self.saw_secret.load(Relaxed)
    }

    pub fn pending_writes(&self) -> Vec<(VariableKey, Content)> {
        self.writes.lock().clone()
    }

    pub fn replace_writes(&self, writes: Vec<(VariableKey, Content)>) {
        *self.writes.lock() = writes;
    }

    pub fn take_writes(&self) -> impl Iterator<Item = Change> + use<> {
        let step = self.site.key.clone();
        let writes = std::mem::take(&mut *self.writes.lock());
        writes.into_iter().map(move |(variable, content)| Change::Wrote { step: step.clone(), variable, content })
    }

    /// The parameters, unwritten variables and connections read so far, each with a description of its value.
    pub fn inputs(&self) -> BTreeMap<String, String> {
        self.inputs.lock().clone()
    }

    pub(super) fn note_input(&self, name: String, describe: impl FnOnce() -> String) {
        self.inputs.lock().entry(name).or_insert_with(describe);
    }

    pub fn note_script(&self, path: &std::path::Path) {
        let input = format!("script {}", self.facts.inputs.portable(&path.to_string_lossy()));
        self.note_input(input.clone(), || self.describe_input(&input).unwrap_or_default());
    }

    /// What [`View::inputs`] would now say of an input.
    pub fn describe_input(&self, input: &str) -> Option<String> {
        let (kind, name) = input.split_once(' ')?;
        if kind == "connection" {
            return self.describe_connection(name);
        }
        if kind == "script" {
            let bytes = std::fs::read(self.facts.inputs.restored(name)).ok()?;
            return Some(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n"));
        }
        self.describe_initial(Declared::find(self.site, &VariableName::parse(name)).ok()??)
    }

    fn describe_initial(&self, declared: Declared) -> Option<String> {
        if let Declared::Variable(variable, _) = declared
            && let Some(expression) = &variable.expression
        {
            return Some(if declared.is_sensitive() { String::new() } else { expression.text.clone() });
        }
        Some(match self.facts.inputs.initial(declared).ok()? {
            Content::Scalar(value) | Content::Boxed(value) if !self.facts.inputs.is_sensitive(declared) => {
                piton_connectors::redact(&value.to_string())
            }
            _ => String::new(),
        })
    }
}

/// Wraps content that must not reach the disk.
pub fn conceal(content: Content, is_secret: bool) -> Content {
    if is_secret || any_text(&content, has_password) {
        Content::Secret { content: Some(Box::new(content)) }
    } else {
        content
    }
}

impl ViewScope<'_> {
    fn evaluate(&self, expression: &Expression) -> Result<Value, Diagnostic> {
        self.evaluate_parsed(
            &Expr::parse(&expression.text).map_err(|error| expression_error(expression, error))?,
            expression,
        )
    }

    fn evaluate_parsed(&self, parsed: &Expr, source: &Expression) -> Result<Value, Diagnostic> {
        let (value, is_secret) = self.view.tracing_secrets(|| parsed.evaluate(self));
        value
            .map_err(|error| expression_error(source, error))
            .map_err(|problem| if is_secret { hide_quoted(problem) } else { problem })
    }

    fn content(&self, declared: Declared) -> Result<Content, Diagnostic> {
        let view = self.view;
        let key = declared.key();
        let pending =
            view.writes.lock().iter().rev().find(|(known, _)| *known == key).map(|(_, content)| content.clone());
        let computed = match declared {
            Declared::Variable(variable, owner) => variable.expression.as_ref().map(|expression| (expression, owner)),
            Declared::Parameter(..) => None,
        };
        let written = if computed.is_some() { None } else { pending.or_else(|| view.store.written(&key)) };
        if written.is_none() {
            let kind = if let Declared::Parameter(..) = declared { "parameter" } else { "variable" };
            view.note_input(format!("{kind} {}", declared.name()), || {
                view.describe_initial(declared).unwrap_or_default()
            });
        }
        let content = match (written, computed) {
            (Some(content), _) => content,
            (None, Some((expression, owner))) => Content::Scalar(self.compute(declared, expression, owner)?),
            (None, None) => view.facts.inputs.initial(declared)?,
        };
        let is_secret = view.facts.inputs.is_sensitive(declared) || matches!(content, Content::Secret { .. });
        let content = match content {
            Content::Secret { content: Some(content) } => *content,
            Content::Secret { content: None } => {
                return Err(Diagnostic::new(format!("{} is sensitive, so its value was not kept", declared.name())));
            }
            content => content,
        };
        if is_secret {
            view.saw_secret.store(true, Relaxed);
            view.flow_saw_secret.fetch_or(self.is_for_flow, Relaxed);
            if let Content::Scalar(value) | Content::Boxed(value) = &content {
                view.facts.inputs.secrets.add(value.to_string());
            }
        }
        Ok(content)
    }

    fn compute(&self, declared: Declared, expression: &Expression, owner: &Site) -> Result<Value, Diagnostic> {
        if self.depth == MAX_VARIABLE_DEPTH {
            let name = declared.name();
            return Err(Diagnostic::new(format!(
                "{name} is computed from itself, or through more than {MAX_VARIABLE_DEPTH} other variables"
            )));
        }
        let inner = ViewScope { view: self.view, site: owner, depth: self.depth + 1, is_for_flow: false };
        let (value, is_secret) = self.view.tracing_secrets(|| inner.evaluate(expression));
        self.view.flow_saw_secret.fetch_or(is_secret && self.is_for_flow, Relaxed);
        let value = value?;
        let to = declared.data_type().unwrap_or(value.data_type);
        convert(&value, to, owner.step.locale).map_err(Diagnostic::new)
    }
}

impl Scope for ViewScope<'_> {
    fn variable(&self, name: &VariableName) -> Result<Value, String> {
        let declared = match Declared::or_system(self.site, name, self.view.facts)? {
            Ok(declared) => declared,
            Err(system) => return Ok(system),
        };
        match self.content(declared) {
            Ok(Content::Scalar(value) | Content::Boxed(value)) => Ok(value),
            Ok(Content::Empty) => Ok(Value::null(DataType::STRING)),
            Ok(_) => Err(format!("{} holds a recordset, which an expression cannot use", declared.name())),
            Err(problem) if self.depth == 0 && problem.span.is_some() => {
                Err(format!("in {}: {}", declared.name(), explain(problem)))
            }
            Err(problem) => Err(explain(problem)),
        }
    }

    fn now(&self) -> Time {
        if self.is_for_flow { real_time() } else { self.view.facts.clock() }
    }

    fn locale(&self) -> Locale {
        self.site.step.locale
    }
}

/// Points into the expression where the file spells it as it is, and otherwise at the whole of it.
pub fn expression_error(expression: &Expression, error: ExprError) -> Diagnostic {
    let mut span = expression.span.clone();
    if let Some(offset) = span.file.text.get(span.range.clone()).and_then(|source| source.find(&expression.text)) {
        let start = span.range.start + offset;
        span.range = start + error.range.start..start + error.range.end;
    }
    Diagnostic::new(error.message).at(&span)
}
