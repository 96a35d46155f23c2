//! dtexec's property paths, such as `\Package\Load.Properties[Disable]`.
//!
//! What every package has is set here, in the model. The .dtsx loader takes those that it reads itself.

use std::cell::{Cell, OnceCell};

use piton_model::{ConnectionKind, Diagnostic, Package, Setting, SettingType, Span, Step};

/// An object and one of its properties.
#[derive(Debug, Default)]
struct PropertyPath {
    /// Below the package; an event handler is a step named after its event.
    steps: Vec<String>,
    /// A member of one of the last step's collections, such as `Connections[Name]`.
    member: Option<(String, String)>,
    property: Option<String>,
}

impl PropertyPath {
    fn parse(path: &str) -> Option<Self> {
        let (root, mut rest) = name(path.trim().strip_prefix('\\')?);
        let mut parsed = Self::default();
        while !rest.is_empty() && parsed.property.is_none() {
            if let Some(after) = rest.strip_prefix('\\').filter(|_| parsed.member.is_none()) {
                // Only YAML allows a dot in a step's name.
                let end = after.find('\\').filter(|&end| !after[..end].contains('[')).or_else(|| {
                    let bracket = after.find('[').unwrap_or(after.len());
                    let last = after[..bracket].rfind('.')?;
                    Some(after[..last].strip_suffix(ENUMERATOR).map_or(last, str::len))
                })?;
                parsed.steps.push(after[..end].to_owned());
                rest = &after[end..];
                continue;
            }
            let (word, after) = name(rest.strip_prefix('.')?);
            let (key, after) = if after.starts_with('[') { bracketed(after)? } else { ("", after) };
            rest = after;
            match word.to_ascii_lowercase().as_str() {
                "properties" => parsed.property = Some(key.to_owned()),
                "eventhandlers" if parsed.member.is_none() => parsed.steps.push(key.to_owned()),
                _ if key.is_empty() && rest.is_empty() => parsed.property = Some(word.to_owned()),
                collection if parsed.member.is_none() => parsed.member = Some((collection.to_owned(), key.to_owned())),
                _ => return None,
            }
        }
        (root.eq_ignore_ascii_case("Package") && rest.is_empty()).then_some(parsed)
    }
}

const ENUMERATOR: &str = ".ForEachEnumerator";

fn name(text: &str) -> (&str, &str) {
    text.split_at(text.find(['.', '\\', '[']).unwrap_or(text.len()))
}

/// What is inside the brackets that `text` starts with, and what follows them.
fn bracketed(text: &str) -> Option<(&str, &str)> {
    let mut depth = 0;
    let end = text.bytes().position(|byte| {
        depth += i32::from(byte == b'[') - i32::from(byte == b']');
        depth == 0
    })?;
    Some((&text[1..end], &text[end + 1..]))
}

/// For a path to the value of a variable or parameter: the steps below the package, and its name.
pub fn variable_path(path: &str) -> Option<(Vec<String>, String)> {
    let PropertyPath { steps, member, property } = PropertyPath::parse(path)?;
    let (collection, name) = member?;
    let is_value = property.is_none_or(|property| property.eq_ignore_ascii_case("Value"));
    (is_value && matches!(collection.as_str(), "variables" | "parameters")).then_some((steps, name))
}

pub struct Override {
    written: String,
    path: PropertyPath,
    value: String,
    taken: Cell<bool>,
    /// Why the loader that took it could not use it.
    rejected: OnceCell<Diagnostic>,
}

pub struct Overrides(Vec<Override>);

impl Overrides {
    pub fn parse(given: &[(String, String)]) -> Result<Self, Diagnostic> {
        let parse = |(written, value): &(String, String)| match PropertyPath::parse(written) {
            Some(path) if path.property.is_some() => {
                let (written, value) = (written.clone(), value.clone());
                Ok(Override { written, path, value, taken: Cell::new(false), rejected: OnceCell::new() })
            }
            _ => Err(Diagnostic::new(format!("`{written}` is not a property path"))
                .help(r"write it like \Package\Step.Properties[Disable]")),
        };
        given.iter().map(parse).collect::<Result<_, _>>().map(Self)
    }

    pub fn scope(&self) -> Scope<'_> {
        Scope { inside: self.0.iter().collect(), depth: 0 }
    }

    /// Applies those that no loader took.
    pub fn apply(&self, package: &mut Package) -> Result<(), Diagnostic> {
        for given in &self.0 {
            let applied = match given.rejected.get() {
                Some(problem) => Err(problem.clone()),
                None if given.taken.get() => Ok(()),
                None => given.apply(package),
            };
            applied.map_err(|problem| problem.context(format_args!("cannot set `{}`", given.written)))?;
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
        let is_wanted = |given: &&Override| {
            let (within, name) = given.path.member.as_ref().map_or(("", ""), |(within, name)| (within, name));
            given.path.steps.len() == self.depth && within == collection && name.eq_ignore_ascii_case(member)
        };
        self.inside.iter().copied().filter(is_wanted).collect()
    }
}

impl Override {
    pub fn property(&self) -> &str {
        self.path.property.as_deref().unwrap_or_default()
    }

    /// The value, which is now the caller's to apply.
    pub fn take(&self) -> &str {
        self.taken.set(true);
        &self.value
    }

    pub fn reject(&self, cause: String) {
        self.rejected.get_or_init(|| Diagnostic::new(cause));
    }

    pub fn reject_as_computed(&self, expression: &Span) {
        self.rejected.get_or_init(|| computed().at(expression));
    }

    fn apply(&self, package: &mut Package) -> Result<(), Diagnostic> {
        let written = self.property();
        let property = written.to_ascii_lowercase();
        let step = find_step(&mut package.root, &self.path.steps)?;
        let at_root = self.path.steps.is_empty();
        let unknown = || Diagnostic::new(format!("`{written}` is not a property that can be set there"));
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
                let Some(index) = package.connections.iter().position(|c| c.name.eq_ignore_ascii_case(name)) else {
                    let known = package.connections.iter().map(|connection| connection.name.as_str());
                    return Err(Diagnostic::new(format!("there is no connection `{name}`")).suggest(name, known));
                };
                let connection = &mut package.connections[index];
                match property.as_str() {
                    "connectionstring" => self.set(&mut connection.value)?,
                    "retainsameconnection" => connection.retain = self.parsed()?,
                    _ => {
                        let part = CONNECTION_PARTS.iter().find(|part| part.eq_ignore_ascii_case(written));
                        let part = part.filter(|_| connection.kind != ConnectionKind::File).ok_or_else(unknown)?;
                        match connection.properties.iter_mut().find(|(name, _)| name == part) {
                            Some((_, setting)) => self.set(setting)?,
                            None => connection.properties.push((part.to_string(), self.value.clone().into())),
                        }
                    }
                }
            }
            Some(_) => return Err(unknown()),
        }
        Ok(())
    }

    fn parsed<T: SettingType>(&self) -> Result<T, Diagnostic> {
        T::parse(&self.value).ok_or_else(|| Diagnostic::new(format!("`{}` is not {}", self.value, T::EXPECTED)))
    }

    fn set<T: SettingType>(&self, setting: &mut Setting<T>) -> Result<(), Diagnostic> {
        if let Setting::Computed { expression } = setting {
            return Err(computed().at(&expression.span));
        }
        *setting = Setting::Fixed(self.parsed()?);
        Ok(())
    }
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

fn find_step<'a>(step: &'a mut Step, names: &[String]) -> Result<&'a mut Step, Diagnostic> {
    let Some((name, rest)) = names.split_first() else { return Ok(step) };
    let mut inside: Vec<_> = step.handlers.iter_mut().map(|handler| &mut handler.body).collect();
    if let piton_model::StepKind::Container { body, .. } = &mut step.kind {
        inside.extend(&mut body.steps);
    }
    let exact = inside.iter().position(|step| step.name == *name);
    match exact.or_else(|| inside.iter().position(|step| step.name.eq_ignore_ascii_case(name))) {
        Some(index) => find_step(inside.swap_remove(index), rest),
        None => Err(Diagnostic::new(format!("`{}` has no step `{name}`", step.name))
            .suggest(name, inside.iter().map(|step| step.name.as_str()))),
    }
}
