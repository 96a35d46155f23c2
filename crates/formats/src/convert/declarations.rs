//! Prints the package's own keys: its parameters, variables, connections and configurations.

use piton_expr::{DataType, Locale, Value};
use piton_model::{
    CheckpointSettings, Configuration, Connection, ConnectionKind, Package, Parameter, Unsupported, Variable,
};

use super::document::{Doc, Map, word};
use super::steps::Printer;
use crate::problems::Loaded;
use crate::yaml::{CONFIGURATION_SOURCES, CONNECTION_KINDS, CONNECTION_PARTS, choices, kind_of};

pub fn package(package: &Package) -> Loaded<Map> {
    let (root, printer) = (&package.root, Printer { package, locale: Locale::EN_US });
    let connections = package.connections.iter().map(|one| (&one.name, connection(one)));
    let system = package.system_values.iter().map(|(name, value)| (name, self::value(value)));
    Ok(Map::of("name", &root.name)
        .and(printer.options(root, ""))
        .maybe("max_concurrent", package.max_concurrent)
        .filled("checkpoint", checkpoint(&package.checkpoint))
        .filled("system", Doc::map(system))
        .filled("configurations", Doc::list(package.configurations.iter().map(configuration)))
        .filled("parameters", Doc::map(package.parameters.iter().map(parameter)))
        .filled("variables", variables(&root.variables, &package.parameters))
        .filled("connections", Doc::map(connections))
        .and(printer.contents(root)?))
}

fn checkpoint(settings: &CheckpointSettings) -> Map {
    let usage = |usage: &_| word(choices::USAGES, usage).into();
    Map::default()
        .maybe("restart_points", (!settings.native).then_some("marked"))
        .unless("file", &settings.file, "")
        .unless("usage", Doc::setting(&settings.usage, usage), "if-exists")
        .unless("save", &settings.save, true)
        .maybe("table", settings.marker_table.as_ref())
}

fn configuration(configuration: &Configuration) -> Map {
    Map::of("name", &configuration.name)
        .put(word(&CONFIGURATION_SOURCES, &configuration.source), &configuration.location)
        .unless("indirect", configuration.indirect, false)
        .unless("sets", &configuration.target, "")
}

pub fn value(value: &Value) -> Doc {
    match value.to_exact_text() {
        None => Doc::null(),
        Some(_) if let Some(flag) = value.as_bool() => flag.into(),
        Some(text) if value.data_type.is_integer() => Doc::Plain(text),
        Some(text) => text.into(),
    }
}

/// With its type, unless the value shows it.
fn typed(data_type: DataType, given: Option<&Value>) -> Map {
    let given = given.filter(|given| !given.is_null());
    let shows_type = given.is_some() && [DataType::STRING, DataType::I8, DataType::Bool].contains(&data_type);
    Map::default().maybe("type", (!shows_type).then_some(data_type)).maybe("value", given.map(value))
}

fn parameter(parameter: &Parameter) -> (String, Doc) {
    let key = match parameter.namespace.as_str() {
        "$Package" => parameter.name.clone(),
        other => format!("{other}::{}", parameter.name),
    };
    let keys = typed(parameter.data_type, parameter.value.as_ref()).unless("sensitive", parameter.sensitive, false);
    (key, keys.or_just("value"))
}

pub fn variables(variables: &[Variable], parameters: &[Parameter]) -> Doc {
    Doc::map(variables.iter().map(|variable| {
        let is_bare = variable.namespace == "User" && parameters.iter().all(|other| other.name != variable.name);
        let key = if is_bare { variable.name.clone() } else { format!("{}::{}", variable.namespace, variable.name) };
        let withheld = variable.value.as_ref().and_then(Value::as_str).filter(|_| variable.sensitive);
        let keys = match (&variable.value, withheld.and_then(|text| text.strip_prefix("${")?.strip_suffix('}'))) {
            (_, Some(name)) => Map::of("environment", name),
            (Some(saved), _) => typed(saved.data_type, Some(saved)),
            (None, _) => Map::of("type", "object"),
        };
        let keys = keys
            .maybe("expression", variable.expression.as_ref())
            .unless("read_only", variable.read_only, false)
            .unless("sensitive", variable.sensitive, false);
        (key, keys.or_just("value"))
    }))
}

pub fn unsupported(features: &[Unsupported]) -> Doc {
    Doc::list(features.iter().map(|found| &found.feature))
}

fn connection(connection: &Connection) -> Doc {
    let is_path = connection.kind == ConnectionKind::File;
    let shows_kind = is_path || kind_of(&connection.value) == connection.kind;
    let mut keys = Map::of(if is_path { "path" } else { "url" }, &connection.value)
        .maybe("kind", (!shows_kind).then(|| word(&CONNECTION_KINDS, &connection.kind)))
        .unless("retain", connection.retain, false);
    for (part, value) in &connection.properties {
        keys = keys.put(word(&CONNECTION_PARTS, &part.as_str()), value);
    }
    keys.maybe("id", connection.id.as_ref()).filled("unsupported", unsupported(&connection.unsupported)).into()
}
