//! Finding a variable by name, and fitting a value to its type.

use piton_checkpoint::{Content, RunState, VariableKey};
use piton_expr::{DataType, Locale, Value, VariableName};
use piton_model::{CACHE_NAMESPACE, Diagnostic, Parameter, Variable};

use super::secrets::is_secret_name;
use super::{RunFacts, Site};

pub trait VariableStore: Sync {
    /// The last value that a step wrote.
    fn written(&self, variable: &VariableKey) -> Option<Content>;
}

impl VariableStore for RunState {
    fn written(&self, variable: &VariableKey) -> Option<Content> {
        self.variables.get(variable)?.written().cloned()
    }
}

/// A variable or parameter, with the step that owns it.
#[derive(Clone, Copy)]
pub enum Declared<'a> {
    Variable(&'static Variable, &'a Site),
    Parameter(&'static Parameter, &'a Site),
}

impl<'a> Declared<'a> {
    /// What `owner` itself declares.
    pub fn by(owner: &'a Site) -> impl Iterator<Item = Declared<'a>> {
        let parameters = if owner.is_package() { owner.package.parameters.as_slice() } else { &[] };
        let variables = owner.step.variables.iter().map(move |variable| Declared::Variable(variable, owner));
        variables.chain(parameters.iter().map(move |parameter| Declared::Parameter(parameter, owner)))
    }

    /// The innermost declaration of `name` that `site` sees. Of a project's cache, which each package declares, it is
    /// the outermost.
    pub fn find(site: &'a Site, name: &VariableName) -> Result<Option<Declared<'a>>, Diagnostic> {
        if name.namespace.as_ref().is_some_and(|given| given.starts_with(CACHE_NAMESPACE) && given != CACHE_NAMESPACE) {
            return Ok(site.scopes().flat_map(Declared::by).filter(|declared| declared.is_called(name)).last());
        }
        for owner in site.scopes() {
            let mut found = Declared::by(owner).filter(|declared| declared.is_called(name));
            match (found.next(), found.next()) {
                (Some(one), Some(other)) => {
                    return Err(Diagnostic::new(format!("`{name}` could be {} or {}", one.name(), other.name()))
                        .help("write the namespace too"));
                }
                (Some(one), None) => return Ok(Some(one)),
                _ => {}
            }
        }
        Ok(None)
    }

    pub fn require(site: &'a Site, name: &VariableName) -> Result<Declared<'a>, Diagnostic> {
        Declared::find(site, name)?.ok_or_else(|| {
            if name.namespace.as_deref() == Some("System") {
                return Diagnostic::new(format!("there is no variable `{name}` that can be used in this way here"))
                    .help("system variables can only be read, and an event's only in a handler");
            }
            let known = site.scopes().flat_map(Declared::by).map(|declared| declared.parts().1);
            Diagnostic::new(format!("there is no variable or parameter `{name}`")).suggest(&name.name, known)
        })
    }

    /// What an expression means by `name`: a declaration, or else the value of a system variable.
    pub fn or_system(
        site: &'a Site,
        name: &VariableName,
        facts: &RunFacts,
    ) -> Result<Result<Declared<'a>, Value>, String> {
        if name.namespace.as_deref().is_none_or(|namespace| namespace == "System")
            && Declared::find(site, name).map_err(explain)?.is_none()
            && let Some(value) = facts.system_variable(site, &name.name)
        {
            return Ok(Err(value));
        }
        Declared::require(site, name).map(Ok).map_err(explain)
    }

    pub fn is_called(&self, wanted: &VariableName) -> bool {
        let (namespace, name) = self.parts();
        name == wanted.name && wanted.namespace.as_ref().map_or(!self.is_cache(), |wanted| wanted == namespace)
    }

    pub fn is_cache(&self) -> bool {
        self.parts().0.starts_with(CACHE_NAMESPACE)
    }

    pub fn parts(&self) -> (&'static str, &'static str) {
        match self {
            Declared::Variable(variable, _) => (&variable.namespace, &variable.name),
            Declared::Parameter(parameter, _) => (&parameter.namespace, &parameter.name),
        }
    }

    pub fn name(&self) -> String {
        let (namespace, name) = self.parts();
        format!("{namespace}::{name}")
    }

    pub fn key(&self) -> VariableKey {
        let (Declared::Variable(_, owner) | Declared::Parameter(_, owner)) = self;
        let (namespace, name) = self.parts();
        VariableKey { owner: owner.key.clone(), namespace: namespace.to_owned(), name: name.to_owned() }
    }

    /// None for an Object variable.
    pub fn data_type(&self) -> Option<DataType> {
        match self {
            Declared::Variable(variable, _) => variable.value.as_ref().map(|value| value.data_type),
            Declared::Parameter(parameter, _) => Some(parameter.data_type),
        }
    }

    pub fn is_sensitive(&self) -> bool {
        let marked = match self {
            Declared::Variable(variable, _) => variable.sensitive,
            Declared::Parameter(parameter, _) => parameter.sensitive,
        };
        marked || (self.data_type().is_some_and(DataType::is_text) && is_secret_name(self.parts().1))
    }

    pub fn check_writable(&self) -> Result<(), Diagnostic> {
        let obstacle = match self {
            Declared::Parameter(..) => "is a parameter",
            Declared::Variable(variable, _) if variable.read_only => "is read-only",
            // SSIS takes the value, and goes on computing the variable.
            Declared::Variable(variable, owner) if variable.expression.is_some() && owner.package.checkpoint.native => {
                "is computed by its expression"
            }
            Declared::Variable(..) => return Ok(()),
        };
        Err(Diagnostic::new(format!("{} {obstacle}, so it cannot be written", self.name())))
    }
}

/// A problem as one text, which is how an expression's scope reports it.
pub fn explain(problem: Diagnostic) -> String {
    match problem.help {
        Some(help) => format!("{}; {help}", problem.message),
        None => problem.message,
    }
}

/// Converts a value for a variable of type `to`. Dropping a fraction is an error.
pub fn convert(value: &Value, to: DataType, locale: Locale) -> Result<Value, String> {
    let converted = value.for_variable(to, locale)?;
    if to.is_integer() && !value.is_null() && !value.data_type.is_integer() && value.data_type != DataType::Bool {
        let as_float = |value: &Value| value.cast(DataType::R8, locale).ok().map(|float| float.datum);
        if as_float(value) != as_float(&converted) {
            return Err(format!("{value} is not a whole number"));
        }
    }
    Ok(converted)
}
