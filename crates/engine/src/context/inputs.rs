//! The command line's arguments, matched with the package's parameters, variables and connections.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use piton_checkpoint::{Argument, Arguments, Content, VariableKey, VariableRecord};
use piton_expr::{DataType, Value, VariableName};
use piton_model::{Configured, Connection, ConnectionKind, Diagnostic};

use super::paths::is_windows_path;
use super::secrets::{has_password, is_secret_name};
use super::view::conceal;
use super::{Declared, Secrets, Site, connection_key};
use crate::Loader;

#[derive(Default)]
pub struct Inputs {
    values: BTreeMap<VariableKey, Value>,
    /// The full names of variables and parameters that the command line has marked as sensitive.
    marked: Vec<String>,
    connections: Vec<Argument>,
    pub path_maps: Vec<(String, PathBuf)>,
    pub secrets: Secrets,
    /// The main package's folder, with a closing separator.
    pub(super) folder_prefix: String,
    /// The same with links and `..` resolved.
    pub(super) real_folder_prefix: String,
    /// The arguments under their full names, without their secrets.
    pub recorded: Arguments,
}

impl Inputs {
    /// Relative paths among the arguments start at `here`. `marked` is what an earlier attempt was told is sensitive.
    pub fn new(
        root: &Arc<Site>,
        arguments: &Arguments,
        marked: Vec<String>,
        loader: &dyn Loader,
        here: &Path,
    ) -> Result<Self, Diagnostic> {
        let mut inputs = Inputs {
            marked,
            path_maps: arguments.path_maps.clone(),
            folder_prefix: format!("{}/", root.folder().display()),
            real_folder_prefix: format!(
                "{}/",
                root.folder().canonicalize().as_deref().unwrap_or(root.folder()).display()
            ),
            recorded: Arguments { sets: Vec::new(), connections: Vec::new(), ..arguments.clone() },
            ..Inputs::default()
        };
        for set in &arguments.sets {
            inputs.set(root, set, loader).map_err(|problem| problem.context(format!("--set {}", set.name)))?;
        }
        for argument in &arguments.connections {
            inputs.replace_connection(root, argument, here);
        }
        for declared in Declared::by(root).filter(Declared::is_sensitive) {
            if let Ok(Content::Scalar(value)) = inputs.initial(declared) {
                inputs.secrets.add(value.to_string());
            }
        }
        Ok(inputs)
    }

    pub fn is_sensitive(&self, declared: Declared) -> bool {
        let (Declared::Variable(_, owner) | Declared::Parameter(_, owner)) = declared;
        declared.is_sensitive() || (!self.marked.is_empty() && self.marked.contains(&full_name(declared, owner)))
    }

    /// Whether the package has what a `--set` of this name would set.
    pub fn can_set(root: &Arc<Site>, name: &str, loader: &dyn Loader) -> bool {
        find_target(root, name, loader)
            .is_ok_and(|target| target.is_none_or(|(owner, name)| Declared::require(&owner, &name).is_ok()))
    }

    fn set(&mut self, root: &Arc<Site>, set: &Argument, loader: &dyn Loader) -> Result<(), Diagnostic> {
        let (name, is_secret) = match find_target(root, &set.name, loader)? {
            None => (set.name.clone(), is_secret_name(&set.name)),
            Some((owner, name)) => {
                let declared = Declared::require(&owner, &name)?;
                if matches!(declared, Declared::Variable(variable, _) if variable.expression.is_some()) {
                    return Err(Diagnostic::new(format!("{} is computed by its expression", declared.name())));
                }
                let to = declared.data_type().unwrap_or(DataType::STRING);
                let value = Value::parse(&set.value, to, owner.step.locale).map_err(|cause| {
                    let cause = if declared.is_sensitive() { "the value does not fit" } else { &cause };
                    Diagnostic::new(format!("{cause} (the type of {} is {to})", declared.name()))
                })?;
                self.values.insert(declared.key(), value);
                (full_name(declared, &owner), declared.is_sensitive())
            }
        };
        self.marked.extend(set.withheld.then(|| name.clone()));
        let is_secret = is_secret || self.marked.contains(&name);
        if is_secret {
            self.secrets.add(&set.value);
        }
        let withheld = is_secret || has_password(&set.value);
        let value = if is_secret { String::new() } else { piton_connectors::redact(&set.value) };
        self.recorded.sets.retain(|earlier| earlier.name != name);
        self.recorded.sets.push(Argument { name, value, withheld, from_environment: false });
        Ok(())
    }

    fn replace_connection(&mut self, root: &Site, argument: &Argument, here: &Path) {
        // dtexec's callers may name a connection by its ID.
        let by_id = root.package.connections.iter().find(|known| known.has_id(&argument.name));
        let argument =
            &Argument { name: by_id.map_or(&argument.name, |known| &known.name).clone(), ..argument.clone() };
        let is_file = root.package.connections.iter().any(|connection| {
            connection.kind == ConnectionKind::File
                && connection_key(&connection.name) == connection_key(&argument.name)
        });
        let anchored =
            |path: &str| if is_windows_path(path) { path.to_owned() } else { here.join(path).display().to_string() };
        let value = match argument.value.strip_prefix("sqlite:") {
            Some(file) if !file.starts_with([':', '/']) && !file.is_empty() => format!("sqlite:{}", anchored(file)),
            _ if is_file => anchored(&argument.value),
            _ => argument.value.clone(),
        };
        let redacted = piton_connectors::redact(&value);
        let withheld = argument.withheld || redacted != value;
        let is_other = |earlier: &Argument| connection_key(&earlier.name) != connection_key(&argument.name);
        self.recorded.connections.retain(is_other);
        self.connections.retain(is_other);
        self.recorded.connections.push(Argument { value: redacted, withheld, ..argument.clone() });
        self.connections.push(Argument { value, ..argument.clone() });
    }

    /// The option that gave another value to what a configuration sets, if that is a variable or in a connection.
    pub fn option_beating(
        &self,
        root: &Arc<Site>,
        configured: &Configured,
        loader: &dyn Loader,
    ) -> Option<&'static str> {
        if let Ok(Some((owner, name))) = find_target(root, &configured.path, loader) {
            let given = self.values.get(&Declared::require(&owner, &name).ok()?.key())?;
            let is_same =
                Value::parse(&configured.value, given.data_type, owner.step.locale).is_ok_and(|value| value == *given);
            return (!is_same).then_some("--set");
        }
        let replaces = |connection: &&Connection| {
            loader.replaces(&format!("\\Package.Connections[{}].ConnectionString", connection.name), &configured.path)
        };
        let given = self.connection(&root.package.connections.iter().find(replaces)?.name)?;
        (given != configured.value).then_some("--connection")
    }

    pub fn connection(&self, name: &str) -> Option<&str> {
        let given = self.connections.iter().find(|argument| connection_key(&argument.name) == connection_key(name));
        given.map(|argument| argument.value.as_str())
    }

    /// The value before any step has written one.
    pub fn initial(&self, declared: Declared) -> Result<Content, Diagnostic> {
        let mut key = declared.key();
        if key.namespace == "$Project" {
            key.owner = piton_checkpoint::StepKey::ROOT;
        }
        let given = self.values.get(&key);
        Ok(match declared {
            Declared::Variable(variable, _) => match (given, &variable.value) {
                (Some(value), None) => Content::Boxed(value.clone()),
                (Some(value), _) | (None, Some(value)) => Content::Scalar(value.clone()),
                (None, None) => Content::Empty,
            },
            Declared::Parameter(parameter, _) => {
                Content::Scalar(given.or(parameter.value.as_ref()).cloned().ok_or_else(|| {
                    let why = parameter.locked.map(|cause| format!(": the saved one is {cause}")).unwrap_or_default();
                    Diagnostic::new(format!("the parameter `{}` has no value{why}", parameter.name))
                        .at(&parameter.span)
                        .help(format!("give it with --set {}=VALUE", parameter.name))
                })?)
            }
        })
    }

    /// Lists the variables of `site` and the steps in it, so that a checkpoint shows them as SSIS's does.
    pub fn list_variables(&self, site: &Arc<Site>, listed: &mut BTreeMap<VariableKey, VariableRecord>) {
        for variable in site.step.variables.iter().filter(|variable| variable.expression.is_none()) {
            let declared = Declared::Variable(variable, site);
            let record = listed.entry(declared.key()).or_default();
            record.id = Some(variable.id.clone());
            record.initial = self.initial(declared).ok().map(|content| conceal(content, self.is_sensitive(declared)));
        }
        site.members().iter().for_each(|member| self.list_variables(member, listed));
    }
}

/// The name under which a `--set` is recorded.
pub fn full_name(declared: Declared, owner: &Site) -> String {
    if owner.key.is_root() {
        declared.name()
    } else {
        format!("\\Package\\{}.Variables[{}].Value", owner.path, declared.name())
    }
}

/// The step from which to look up the variable that a `--set` names, or None for a property, which the loader sets.
pub fn find_target(
    root: &Arc<Site>,
    name: &str,
    loader: &dyn Loader,
) -> Result<Option<(Arc<Site>, VariableName)>, Diagnostic> {
    if name.starts_with('\\') {
        let Some((steps, name)) = loader.variable_path(name) else { return Ok(None) };
        let owner = steps.iter().try_fold(root.clone(), |site, step| {
            let members = site.members();
            members.iter().find(|member| member.step.name == *step).cloned().ok_or_else(|| {
                Diagnostic::new(format!("there is no step `{step}`"))
                    .suggest(step, members.iter().map(|member| member.step.name.as_str()))
            })
        })?;
        return Ok(Some((owner, VariableName::parse(&name))));
    }
    let name = VariableName::parse(name);
    let mut owners = Vec::new();
    let mut pending = vec![root.clone()];
    while let Some(site) = pending.pop() {
        if Declared::by(&site).any(|declared| declared.is_called(&name)) {
            owners.push(site);
        } else {
            pending.extend(site.members());
        }
    }
    if let [one, other, ..] = owners.as_slice() {
        return Err(Diagnostic::new(format!("both `{}` and `{}` have such a variable", other.path, one.path))
            .help(format!("name one, as in \\Package\\{}.Variables[{name}].Value", one.path)));
    }
    Ok(Some((owners.pop().unwrap_or_else(|| root.clone()), name)))
}
