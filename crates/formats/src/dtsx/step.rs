//! Executables and event handlers.

use std::collections::{HashMap, HashSet};

use piton_expr::Locale;
use piton_model::{Body, ForcedResult, Handler, Step, StepKind, StepOptions, Task, TransactionOption};

use super::connections::Connections;
use super::properties::Properties;
use super::xml::Element;
use super::{constraints, declarations, file_format, logging, loops, names, task};
use crate::overrides::Scope;
use crate::problems::{Loaded, all, both, problem};
use crate::{EVENTS, graph, id};

/// Reads what is particular to one kind of executable.
pub type Reader = for<'a> fn(Element<'a>, &mut Properties<'a>, &Place<'a>) -> Loaded<StepKind>;

const CONTAINERS: &[(&str, &str, Reader)] = &[
    ("Sequence Container", "STOCK:SEQUENCE", sequence),
    ("For Loop Container", "STOCK:FORLOOP", loops::for_loop),
    ("Foreach Loop Container", "STOCK:FOREACHLOOP", loops::foreach),
];
/// The elements that an executable may hold, with or without a plural wrapper.
const PARTS: &str = "Property PropertyExpression Variable Executable PrecedenceConstraint EventHandler ObjectData \
    LoggingOptions LogProvider ForEachEnumerator ForEachVariableMapping ConnectionManager PackageParameter \
    Configuration DesignTimeProperties PackageVariable Annotation EncryptedData";

/// The step being read, with what its contents inherit.
pub struct Place<'a> {
    package: Element<'a>,
    pub connections: &'a Connections,
    variable_names: &'a HashMap<String, String>,
    pub overrides: Scope<'a>,
    id: String,
    /// Its refId, given or implied.
    pub path: String,
    pub locale: Locale,
    /// It or something around it is disabled for good.
    disabled: bool,
}

impl<'a> Place<'a> {
    pub fn package(
        package: Element<'a>,
        name: &str,
        connections: &'a Connections,
        variable_names: &'a HashMap<String, String>,
        overrides: Scope<'a>,
    ) -> Self {
        let id = identify(package, "", "step", name);
        let path = package.text("refId").unwrap_or_else(|| "Package".to_owned());
        Place { package, connections, variable_names, overrides, id, path, locale: Locale::EN_US, disabled: false }
    }

    fn enter(&self, element: Element, kind: &str, name: &str, path: String, overrides: Scope<'a>) -> Self {
        let (id, path) = (identify(element, &self.id, kind, name), element.text("refId").unwrap_or(path));
        Place { id, path, overrides, ..*self }
    }

    pub fn step(mut self, element: Element<'a>, name: String, mut own: Properties<'a>, read: Reader) -> Loaded<Step> {
        let disabled = own.setting("Disabled Disable", false)?;
        self.disabled |= disabled.fixed() == Some(&true);
        let locale = own.parsed("LocaleID", self.locale, |found| file_format::locale(found, self.locale));
        self.locale = self.forgive(locale, &own, || self.locale)?;
        let logging = self.forgive(logging::read(element, self.package, &own, self.connections), &own, || None)?;
        let options = StepOptions { disabled, logging, ..self.forgive(options(&own), &own, StepOptions::default)? };
        let variables = self.forgive(declarations::variables(element, &self.id, &own, &self.overrides), &own, Vec::new);
        let kind = read(element, &mut own, &self);
        let kind = self.forgive(kind, &own, || StepKind::Task(Box::new(Task::Unsupported)));
        self.disabled |= options.disable_handlers.fixed() == Some(&true);
        let handlers = self.forgive(self.handlers(element, &own), &own, Vec::new);
        let ((variables, kind), handlers) = both(both(variables, kind), handlers)?;
        let is_part = |tag: &str| names::is(tag, PARTS) || names::is(tag.trim_end_matches('s'), PARTS);
        for stray in element.children().filter(|child| !is_part(child.tag())) {
            own.refuse(&stray.span(), format!("{} with the element {}", own.kind, stray.tag()));
        }
        let (span, unsupported) = (own.span.clone(), own.finish());
        let description = element.text("Description").unwrap_or_default();
        Ok(Step {
            id: self.id,
            name,
            description,
            span,
            kind,
            variables,
            handlers,
            locale: self.locale,
            options,
            unsupported,
        })
    }

    /// The name of the variable or parameter that `reference` gives by its ID or its name.
    pub fn variable_name(&self, reference: &str) -> Option<String> {
        id::guid(reference).map_or_else(|| Some(reference.to_owned()), |id| self.variable_names.get(&id).cloned())
    }

    /// A fault in a disabled step keeps only that step from running.
    fn forgive<T>(&self, read: Loaded<T>, own: &Properties, instead: impl FnOnce() -> T) -> Loaded<T> {
        match read {
            Err(problems) if self.disabled => {
                problems.0.iter().for_each(|problem| own.refuse_with(&format!("a fault ({problem})")));
                own.ignore_rest();
                Ok(instead())
            }
            read => read,
        }
    }

    pub fn body(&self, container: Element<'a>) -> Loaded<Body> {
        let named = all(container.list("Executable").map(|element| Ok((element, name_of(element)?))))?;
        let mut taken = HashSet::new();
        if let Some((element, name)) = named.iter().find(|(_, name)| !taken.insert(name.as_str())) {
            return Err(element.problem(format!("two steps in this container are called `{name}`")).into());
        }
        let mut ends = constraints::Ends::default();
        let steps = all(named.iter().enumerate().map(|(index, (element, name))| {
            let overrides = self.overrides.enter(name, |other| taken.contains(other));
            let place = self.enter(*element, "step", name, format!("{}\\{name}", self.path), overrides);
            ends.add(index, &place.path, name, element.text("DTSID"));
            let class = element.text("ExecutableType").or_else(|| element.text("CreationName"));
            let class = class.filter(|class| !names::is_opaque(class) || element.data().is_none());
            let class = class.unwrap_or_else(|| implied_class(*element).to_owned());
            let (kind, read) = match CONTAINERS.iter().find(|(_, known, _)| names::is(&class, known)) {
                Some(&(kind, _, read)) => (kind, read),
                None => task::reader(&class),
            };
            let properties = Properties::new(*element, kind, place.overrides.of("", ""));
            place.step(*element, name.clone(), properties, read)
        }))?;
        let body = Body { steps, constraints: constraints::read(container, &ends)? };
        graph::check_acyclic(&body)?;
        Ok(body)
    }

    fn handlers(&self, owner: Element<'a>, own: &Properties) -> Loaded<Vec<Handler>> {
        let mut handled = HashSet::new();
        let handlers = all(owner.list("EventHandler").map(|element| {
            let named = element.filled("CreationName").filter(|_| element.filled("EventName").is_none());
            let named = named.map_or_else(|| element.require("EventName"), Ok)?;
            let event = EVENTS.into_iter().find(|event| format!("{event:?}").eq_ignore_ascii_case(&named.value));
            let name = event.map_or_else(|| named.value.to_string(), |event| format!("{event:?}"));
            if !handled.insert(name.clone()) {
                return Err(problem(&named.span, format!("there are two {name} handlers here")).into());
            }
            let path = format!("{}.EventHandlers[{name}]", self.path);
            let place = self.enter(element, "handler", &name, path, self.overrides.enter(&name, |_| false));
            let properties = Properties::new(element, "Event Handler", place.overrides.of("", ""));
            properties.ignore("EventName EventID");
            let mut body = place.step(element, name, properties, sequence)?;
            let mut saved = body.variables.extract_if(.., |variable| variable.namespace == "System");
            let propagate = saved.find(|variable| variable.name == "Propagate");
            saved.for_each(drop);
            if let Some(expression) = propagate.as_ref().and_then(|variable| variable.expression.as_ref()) {
                own.refuse(&expression.span, "Event Handler with an expression on System::Propagate");
            }
            let is_enabled = |step: &Step| step.options.disabled.fixed() != Some(&true);
            if event.is_none() && !self.disabled && is_enabled(&body) && body.children().iter().any(is_enabled) {
                own.refuse(&named.span, format!("{} Event Handler", body.name));
            }
            let propagate = propagate.and_then(|variable| variable.value?.as_bool()).unwrap_or(true);
            Ok(event.map(|event| Handler { event, body, propagate }))
        }))?;
        Ok(handlers.into_iter().flatten().collect())
    }
}

pub fn sequence<'a>(element: Element<'a>, _: &mut Properties<'a>, place: &Place<'a>) -> Loaded<StepKind> {
    Ok(StepKind::Container { repeat: None, body: place.body(element)? })
}

fn identify(element: Element, parent: &str, kind: &str, name: &str) -> String {
    match element.text("DTSID") {
        Some(given) => id::guid(&given).unwrap_or_else(|| id::derive(parent, kind, &given)),
        None => id::derive(parent, kind, name),
    }
}

fn name_of(element: Element) -> Loaded<String> {
    let from_path = || Some(element.text("refId")?.rsplit('\\').next()?.to_owned());
    let name = element.text("ObjectName").or_else(from_path);
    name.ok_or_else(|| element.problem("this Executable has no ObjectName").into())
}

/// The class of an executable that was typed without one, as its contents show it.
fn implied_class(element: Element<'_>) -> &str {
    match element.data() {
        Some(data) => data.tag(),
        None if element.child("ForEachEnumerator").is_some() => "STOCK:FOREACHLOOP",
        None if element.get("EvalExpression").is_some() => "STOCK:FORLOOP",
        None if element.list("Executable").next().is_some() => "STOCK:SEQUENCE",
        None => "Executable with no ExecutableType",
    }
}

fn options(own: &Properties) -> Loaded<StepOptions> {
    let transaction = own.fixed("TransactionOption", TransactionOption::Supported)?;
    if transaction == TransactionOption::Required {
        own.only("ISOLevel IsolationLevel", &["-1", "Unspecified", "4096", "ReadCommitted", "1048576", "Serializable"]);
    } else {
        own.ignore("ISOLevel IsolationLevel");
    }
    own.only("ExecValueVariable", &["<none>"]);
    // The forced execution value is seen only through ExecValueVariable.
    own.ignore("ForceExecValue ForceExecutionValue ExecValue ForcedExecutionValue ExecValueType");
    own.ignore("ExecutableType TaskContact ThreadHint ExecutionLocation ExecutionAddress");
    Ok(StepOptions {
        fail_package_on_failure: own.setting("FailPackageOnFailure", false)?,
        fail_parent_on_failure: own.setting("FailParentOnFailure", false)?,
        max_errors: own.setting("MaxErrorCount MaximumErrorCount", 1)?,
        forced_result: own.setting("ForceExecutionResult", ForcedResult::None)?,
        transaction,
        disable_handlers: own.setting("DisableEventHandlers", false)?,
        ..StepOptions::default()
    })
}
