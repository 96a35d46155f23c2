//! Values for a package's properties, from its configurations and the command line.
//!
//! What every package has is set here, in the model. The .dtsx loader takes those that it reads itself.

mod path;
mod variables;

use std::cell::{Cell, OnceCell};

use piton_model::{Configured, ConnectionKind, Diagnostic, Package, Setting, SettingType, Span, Step, has_login};

use self::path::PropertyPath;
pub use self::path::{replaces, variable_path};
use crate::LoadError;
use crate::yaml::literal_in_connection;

pub struct Override {
    written: String,
    path: PropertyPath,
    value: String,
    /// The configuration that gave it, if the command line did not.
    origin: Option<String>,
    /// The calling package's variable that it stands for.
    parent_variable: Option<String>,
    taken: Cell<bool>,
    /// Why the loader that took it could not use it.
    rejected: OnceCell<Failure>,
}

#[derive(Clone)]
enum Failure {
    /// The package has no such object.
    Nowhere(Diagnostic),
    /// The expression here computes the property.
    Computed(Span),
    Invalid(Diagnostic),
}

pub struct Overrides {
    all: Vec<Override>,
    /// The configurations' paths that are none, each after its origin.
    malformed: Vec<(String, String)>,
}

impl Overrides {
    pub fn parse(configured: &[Configured], given: &[(String, String)]) -> Result<Self, Diagnostic> {
        let mut overrides = Self { all: Vec::new(), malformed: Vec::new() };
        for Configured { origin, path: written, value, from_parent } in configured {
            match PropertyPath::parse(written).filter(|path| path.property.is_some() || path.variable().is_some()) {
                Some(path) if *from_parent => overrides.add(Override {
                    origin: Some(origin.clone()),
                    parent_variable: Some(value.clone()),
                    ..Override::new(written, path, &Override::parent_expression(value))
                }),
                Some(path) => {
                    overrides.add(Override { origin: Some(origin.clone()), ..Override::new(written, path, value) })
                }
                None => overrides.malformed.push((origin.clone(), written.clone())),
            }
        }
        for (written, value) in given {
            let path = PropertyPath::parse(written).filter(|path| path.property.is_some()).ok_or_else(|| {
                Diagnostic::new(format!("`{written}` is not a property path"))
                    .help(r"write it like \Package\Step.Properties[Disable]")
            })?;
            overrides.add(Override::new(written, path, value));
        }
        Ok(overrides)
    }

    /// Drops the configured values that it undoes.
    fn add(&mut self, later: Override) {
        let has_login = later.property().eq_ignore_ascii_case("ConnectionString") && has_login(&later.value);
        self.all.retain(|earlier| {
            let is_password =
                earlier.property().eq_ignore_ascii_case("Password") && later.path.is_beside(&earlier.path);
            earlier.origin.is_none() || !(later.path.replaces(&earlier.path) || has_login && is_password)
        });
        self.all.push(later);
    }

    /// Whether a configuration's value for this path would be taken without the .dtsx loader.
    pub fn can_set(package: &Package, written: &str) -> bool {
        let applied =
            PropertyPath::parse(written).map(|path| Override::new(written, path, "1").apply(&mut package.clone()));
        !matches!(applied, Some(Err(Failure::Invalid(_))))
    }

    pub fn scope(&self) -> Scope<'_> {
        Scope { inside: self.all.iter().collect(), depth: 0 }
    }

    /// Applies those that no loader took. As in SSIS, a configuration may name what the package lacks or computes.
    pub fn apply(&self, package: &mut Package) -> Result<(), LoadError> {
        let mut nowhere = self.malformed.clone();
        for given in &self.all {
            let applied = match given.rejected.get() {
                Some(failure) => Err(failure.clone()),
                None if given.taken.get() => {
                    given.parent_variable.iter().for_each(|from| given.declare_parent_variable(from, package));
                    Ok(())
                }
                None => given.apply(package),
            };
            let (written, cannot) = (&given.written, format!("cannot set `{}`", given.written));
            match (applied, &given.origin) {
                (Ok(()), _) => {}
                (Err(Failure::Nowhere(_)), Some(origin)) => nowhere.push((origin.clone(), written.clone())),
                (Err(Failure::Computed(_)), Some(origin)) => {
                    package.warnings.push(format!("{origin} has no effect on {written}, which an expression computes"));
                }
                (Err(Failure::Invalid(problem)), Some(origin)) => {
                    return Err(problem.context(cannot).context(origin).into());
                }
                (Err(Failure::Computed(span)), None) => {
                    return Err(LoadError::BadOverride(computed().at(&span).context(cannot)));
                }
                (Err(Failure::Nowhere(problem) | Failure::Invalid(problem)), None) => {
                    return Err(LoadError::BadOverride(problem.context(cannot)));
                }
            }
        }
        for same_origin in nowhere.chunk_by(|one, next| one.0 == next.0) {
            let paths: Vec<_> = same_origin.iter().map(|(_, path)| format!("`{path}`")).collect();
            package.warnings.push(format!(
                "{} sets what the package does not have: {}",
                same_origin[0].0,
                paths.join(", ")
            ));
        }
        Ok(())
    }
}

/// The overrides for one step and all that is inside it.
pub struct Scope<'a> {
    inside: Vec<&'a Override>,
    depth: usize,
}

impl<'a> Scope<'a> {
    /// Narrows to a child. A name in another case counts only if no sibling has it exactly.
    pub fn enter(&self, name: &str, is_sibling: impl Fn(&str) -> bool) -> Self {
        let leads_here = |given: &&Override| {
            let next = given.path.steps.get(self.depth);
            next.is_some_and(|next| next == name || next.eq_ignore_ascii_case(name) && !is_sibling(next))
        };
        Scope { inside: self.inside.iter().copied().filter(leads_here).collect(), depth: self.depth + 1 }
    }

    /// Those for a member of one of the step's collections, or with empty names for the step itself.
    pub fn of(&self, collection: &str, member: &str) -> Vec<&'a Override> {
        self.of_any(collection, &[member])
    }

    /// The same for a member that goes by several names.
    pub fn of_any(&self, collection: &str, names: &[&str]) -> Vec<&'a Override> {
        let is_wanted = |given: &&Override| {
            let (within, name) = given.path.member.as_ref().map_or(("", ""), |(within, name)| (within, name));
            let is_named = names.iter().any(|member| name.eq_ignore_ascii_case(member));
            given.path.steps.len() == self.depth && within == collection && is_named
        };
        self.inside.iter().copied().filter(is_wanted).collect()
    }
}

impl Override {
    fn new(written: &str, path: PropertyPath, value: &str) -> Self {
        let (written, value) = (written.to_owned(), value.to_owned());
        Self {
            written,
            path,
            value,
            origin: None,
            parent_variable: None,
            taken: Cell::new(false),
            rejected: OnceCell::new(),
        }
    }

    /// Its value is then an expression.
    pub fn is_from_parent(&self) -> bool {
        self.parent_variable.is_some()
    }

    pub fn property(&self) -> &str {
        self.path.property.as_deref().unwrap_or_default()
    }

    /// The value, which is now the caller's to apply.
    pub fn take(&self) -> &str {
        self.taken.set(true);
        &self.value
    }

    pub fn reject(&self, cause: String) {
        self.rejected.get_or_init(|| Failure::Invalid(Diagnostic::new(cause)));
    }

    pub fn reject_as_computed(&self, expression: &Span) {
        self.rejected.get_or_init(|| Failure::Computed(expression.clone()));
    }

    fn apply(&self, package: &mut Package) -> Result<(), Failure> {
        if let Some(name) = self.path.variable().filter(|_| self.origin.is_some()) {
            return self.set_variable(name, package);
        }
        if self.is_from_parent() {
            return Err(Failure::Invalid(Diagnostic::new("here a calling package's value can only set a variable")));
        }
        let written = self.property();
        let property = written.to_ascii_lowercase();
        let step = find_step(&mut package.root, &self.path.steps)?;
        let at_root = self.path.steps.is_empty();
        let unknown =
            || Failure::Invalid(Diagnostic::new(format!("`{written}` is not a property that can be set there")));
        match &self.path.member {
            None => match property.as_str() {
                "disable" => self.set(&mut step.options.disabled)?,
                "failpackageonfailure" => self.set(&mut step.options.fail_package_on_failure)?,
                "failparentonfailure" => self.set(&mut step.options.fail_parent_on_failure)?,
                "maximumerrorcount" => self.set(&mut step.options.max_errors)?,
                "forceexecutionresult" => self.set(&mut step.options.forced_result)?,
                "disableeventhandlers" => self.set(&mut step.options.disable_handlers)?,
                "transactionoption" => step.options.transaction = self.parsed()?,
                "checkpointfilename" if at_root => self.set(&mut package.checkpoint.file)?,
                "checkpointusage" if at_root => self.set(&mut package.checkpoint.usage)?,
                "savecheckpoints" if at_root => self.set(&mut package.checkpoint.save)?,
                "maxconcurrentexecutables" if at_root => package.max_concurrent = concurrency(self.parsed()?),
                _ => return Err(unknown()),
            },
            Some((collection, name)) if collection == "connections" && at_root => {
                let Some(index) =
                    package.connections.iter().position(|c| c.name.eq_ignore_ascii_case(name) || c.has_id(name))
                else {
                    let known = package.connections.iter().map(|connection| connection.name.as_str());
                    return Err(Failure::Nowhere(
                        Diagnostic::new(format!("there is no connection `{name}`")).suggest(name, known),
                    ));
                };
                let connection = &mut package.connections[index];
                let value = match connection.reads_environment {
                    true => literal_in_connection(&self.value, &connection.span, str::to_owned),
                    false => self.value.clone().into(),
                };
                match property.as_str() {
                    "connectionstring" => replace(&mut connection.value, || Ok(value))?,
                    "retainsameconnection" => connection.retain = self.parsed()?,
                    _ => {
                        let part = CONNECTION_PARTS.iter().find(|part| part.eq_ignore_ascii_case(written));
                        let part = part.filter(|_| connection.kind != ConnectionKind::File).ok_or_else(unknown)?;
                        match connection.properties.iter_mut().find(|(name, _)| name == part) {
                            Some((_, setting)) => replace(setting, || Ok(value))?,
                            None => connection.properties.push((part.to_string(), value)),
                        }
                    }
                }
            }
            Some((collection, name))
                if collection == "variables"
                    && step.variables.iter().all(|known| known.name != piton_expr::VariableName::parse(name).name) =>
            {
                return Err(Failure::Nowhere(Diagnostic::new(format!("there is no variable `{name}`"))));
            }
            Some(_) => return Err(unknown()),
        }
        Ok(())
    }

    fn parsed<T: SettingType>(&self) -> Result<T, Failure> {
        T::parse(&self.value)
            .ok_or_else(|| Failure::Invalid(Diagnostic::new(format!("`{}` is not {}", self.value, T::EXPECTED))))
    }

    fn set<T: SettingType>(&self, setting: &mut Setting<T>) -> Result<(), Failure> {
        replace(setting, || self.parsed().map(Setting::Fixed))
    }
}

fn replace<T>(setting: &mut Setting<T>, value: impl FnOnce() -> Result<Setting<T>, Failure>) -> Result<(), Failure> {
    if let Setting::Computed { expression } = setting {
        return Err(Failure::Computed(expression.span.clone()));
    }
    *setting = value()?;
    Ok(())
}

/// SSIS would drop the given value without a word.
fn computed() -> Diagnostic {
    Diagnostic::new("an expression computes that property, and would replace the value")
        .help("set the variables that the expression reads")
}

/// The properties that replace a part of a connection's value.
pub const CONNECTION_PARTS: [&str; 6] =
    ["ServerName", "InitialCatalog", "UserName", "Password", "SmtpServer", "EnableSsl"];

/// SSIS's -1 leaves the number to the runtime.
pub fn concurrency(count: i64) -> Option<usize> {
    usize::try_from(count).ok().filter(|&count| count > 0)
}

fn find_step<'a>(step: &'a mut Step, names: &[String]) -> Result<&'a mut Step, Failure> {
    let Some((name, rest)) = names.split_first() else { return Ok(step) };
    let mut inside: Vec<_> = step.handlers.iter_mut().map(|handler| &mut handler.body).collect();
    if let piton_model::StepKind::Container { body, .. } = &mut step.kind {
        inside.extend(&mut body.steps);
    }
    let exact = inside.iter().position(|step| step.name == *name);
    match exact.or_else(|| inside.iter().position(|step| step.name.eq_ignore_ascii_case(name))) {
        Some(index) => find_step(inside.swap_remove(index), rest),
        None => Err(Failure::Nowhere(
            Diagnostic::new(format!("`{}` has no step `{name}`", step.name))
                .suggest(name, inside.iter().map(|step| step.name.as_str())),
        )),
    }
}
