//! Loads the package under the arguments given now, and those that a resumed run inherits.

use std::sync::Arc;

use piton_checkpoint::{Argument, Arguments, Content};
use piton_connectors::without_password;
use piton_expr::Value;
use piton_model::Diagnostic;

use super::{Request, Surroundings};
use crate::context::{Declared, Inputs, Site, connection_key};
use crate::library::Library;
use crate::{Event, Loader, Problem, ProblemKind, Remedy};

pub fn load(
    request: &Request,
    recorded: Option<&Arguments>,
    surroundings: &Surroundings,
    library: &Library,
) -> Result<(Arc<Site>, Inputs), Vec<Problem>> {
    let given = &given(request);
    let arguments = recorded.map_or_else(|| given.clone(), |recorded| inherit(recorded, given));
    let inherited_sets = recorded.iter().flat_map(|recorded| &recorded.sets);
    let overrides =
        properties(inherited_sets.clone().filter(|set| !set.withheld).chain(&given.sets), surroundings.loader);
    let inputs = |root: &_| with_sets(root, arguments.clone(), inherited_sets.clone(), surroundings);
    let (root, inputs) = library.main(&request.package, &overrides, &arguments.configurations, inputs)?;
    let is_missing = |set: &&Argument| {
        Inputs::can_set(&root, &set.name, surroundings.loader)
            && !inputs.recorded.sets.iter().any(|known| known.name == set.name)
    };
    if let Some(secret) = inherited_sets.clone().find(is_missing) {
        let missing =
            Diagnostic::new(format!("the run was given {}, which is sensitive and was not kept", secret.name));
        return Err(Problem::new(ProblemKind::Refused, missing).with([Remedy::Set(secret.name.clone())]).into());
    }
    let is_used = |argument: &&Argument| inputs.connection(&argument.name) == Some(&without_password(&argument.value));
    for argument in
        recorded.iter().flat_map(|recorded| &recorded.connections).filter(|argument| argument.withheld).filter(is_used)
    {
        let (name, key) = (&argument.name, connection_key(&argument.name));
        let warning = format!(
            "the password of `{name}` was not kept; if it is needed, repeat --connection or set PITON_CONNECTION_{key}"
        );
        surroundings.observer.observe(Event::Warning(&warning));
    }
    Ok((root, inputs))
}

/// With those of the load options that a run records.
pub fn given(request: &Request) -> Arguments {
    let (package, configurations) = (request.load.package.clone(), request.load.configurations.clone());
    Arguments { package, configurations, ..request.arguments.clone() }
}

/// Puts `inherited` before the arguments' own sets, but for those that the package no longer has.
pub fn with_sets<'a>(
    root: &Arc<Site>,
    mut arguments: Arguments,
    inherited: impl Iterator<Item = &'a Argument>,
    surroundings: &Surroundings,
) -> Result<Inputs, Problem> {
    let (withheld, kept): (Vec<_>, Vec<_>) = inherited.partition(|set| set.withheld);
    let marked = withheld.into_iter().filter(|set| set.value.is_empty()).map(|set| set.name.clone()).collect();
    let usable = kept.into_iter().filter(|set| Inputs::can_set(root, &set.name, surroundings.loader));
    arguments.sets.splice(0..0, usable.cloned());
    Inputs::new(root, &arguments, marked, surroundings.loader, &surroundings.here).map_err(Problem::bad_argument)
}

pub fn is_property(set: &Argument, loader: &dyn Loader) -> bool {
    set.name.starts_with('\\') && loader.variable_path(&set.name).is_none()
}

/// The sets that the loader applies.
pub fn properties<'a>(sets: impl IntoIterator<Item = &'a Argument>, loader: &dyn Loader) -> Vec<(String, String)> {
    sets.into_iter().filter(|set| is_property(set, loader)).map(|set| (set.name.clone(), set.value.clone())).collect()
}

/// The request's arguments as a checkpoint would record them, which is without their secrets.
pub fn without_secrets(request: &Request, surroundings: &Surroundings) -> Arguments {
    let loaded = load(request, None, surroundings, &Library::new(surroundings.loader, &request.load, None));
    let unsorted = || Arguments { sets: Vec::new(), connections: Vec::new(), ..given(request) };
    loaded.map_or_else(|_| unsorted(), |(_, inputs)| inputs.recorded)
}

/// Describes the first parameter that the recorded run was given another value of.
pub fn changed_parameter(root: &Site, recorded: &Arguments, inputs: &Inputs) -> Option<String> {
    Declared::by(root).filter(|declared| !inputs.is_sensitive(*declared)).find_map(|declared| {
        let Declared::Parameter(parameter, _) = declared else { return None };
        let shown = |value: &Value| piton_connectors::redact(&value.to_string());
        let then = match recorded.sets.iter().find(|set| set.name == declared.name()) {
            Some(set) => Value::parse(&set.value, parameter.data_type, root.step.locale)
                .map_or(set.value.clone(), |value| shown(&value)),
            None => shown(parameter.value.as_ref()?),
        };
        let Ok(Content::Scalar(now)) = inputs.initial(declared) else { return None };
        (shown(&now) != then)
            .then(|| format!("the parameter `{}` was `{then}` and is now `{}`", parameter.name, shown(&now)))
    })
}

/// All but the sets. An option given now beats a recorded one, which beats the environment.
fn inherit(recorded: &Arguments, given: &Arguments) -> Arguments {
    let rank = |argument: &Argument, is_recorded: bool| match (is_recorded, argument.from_environment) {
        (true, from_environment) if from_environment || argument.withheld => 0,
        (false, true) => 1,
        (true, _) => 2,
        (false, false) => 3,
    };
    let usable = |argument: &Argument| match argument.withheld {
        true => Argument { value: without_password(&argument.value), ..argument.clone() },
        false => argument.clone(),
    };
    let mut ranked: Vec<_> =
        recorded.connections.iter().map(|argument| (rank(argument, true), usable(argument))).collect();
    ranked.extend(given.connections.iter().map(|argument| (rank(argument, false), argument.clone())));
    ranked.sort_by_key(|(rank, _)| *rank);
    let is_replaced =
        |(prefix, _): &&(String, _)| given.path_maps.iter().any(|(other, _)| other.eq_ignore_ascii_case(prefix));
    Arguments {
        sets: given.sets.clone(),
        connections: ranked.into_iter().map(|(_, argument)| argument).collect(),
        path_maps: recorded.path_maps.iter().filter(|map| !is_replaced(map)).chain(&given.path_maps).cloned().collect(),
        checkpoint: given.checkpoint.clone().or_else(|| recorded.checkpoint.clone()),
        checkpoint_database: given.checkpoint_database.clone(),
        run_key: recorded.run_key.clone(),
        commit_every: given.commit_every.or(recorded.commit_every),
        memory: given.memory.or(recorded.memory),
        repeat_interrupted: given.repeat_interrupted || recorded.repeat_interrupted,
        package: given.package.clone(),
        configurations: if given.configurations.is_empty() { recorded } else { given }.configurations.clone(),
    }
}
