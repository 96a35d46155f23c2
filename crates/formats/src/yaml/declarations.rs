//! Parameters and variables.

use piton_expr::{DataType, Datum, Locale, Value};
use piton_model::{Configuration, ConfigurationSource, Parameter, Unsupported, Variable};

use super::Environment;
use super::access::Fields;
use super::keys;
use super::tree::{Entry, Node};
use crate::id;
use crate::problems::{Loaded, all};

pub const CONFIGURATION_SOURCES: [(&str, ConfigurationSource); 4] = [
    ("file", ConfigurationSource::XmlFile),
    ("table", ConfigurationSource::SqlTable),
    ("environment", ConfigurationSource::Environment),
    ("parent", ConfigurationSource::ParentVariable),
];
pub const SYSTEM_VALUES: [(&str, DataType); 10] = [
    ("CreationDate", DataType::Date),
    ("CreatorComputerName", DataType::STRING),
    ("CreatorName", DataType::STRING),
    ("LastModifiedProductVersion", DataType::STRING),
    ("VersionBuild", DataType::I4),
    ("VersionComment", DataType::STRING),
    ("VersionComments", DataType::STRING),
    ("VersionGUID", DataType::STRING),
    ("VersionMajor", DataType::I4),
    ("VersionMinor", DataType::I4),
];

pub fn parameters(node: &Node, variables: Option<&Node>) -> Loaded<Vec<Parameter>> {
    let mut names = Names::default();
    node.each_entry(|entry| {
        if variables.is_some_and(|variables| variables.get(&entry.name).is_some()) {
            return Err(entry.key.problem(format!("`{}` is both a parameter and a variable", entry.name)).into());
        }
        let (namespace, name) = names.declare(entry, "$Package")?;
        if namespace != "$Package" && namespace != "$Project" {
            return Err(entry.key.problem("a parameter's namespace is `$Package` or `$Project`").into());
        }
        let (mut written, mut data_type, mut sensitive) = (Some(&entry.value), None, false);
        if entry.value.is_map() {
            let fields = entry.value.fields(&[keys::PARAMETER])?;
            written = fields.get("value");
            data_type = fields.read("type", Node::data_type)?;
            sensitive = fields.flag("sensitive", false)?;
        }
        let value = value(written, data_type, sensitive)?;
        let data_type = value.as_ref().map(|value| value.data_type).or(data_type).unwrap_or(DataType::STRING);
        Ok(Parameter { namespace, name, data_type, value, locked: None, sensitive, span: entry.key.span.clone() })
    })
}

pub fn variables(node: &Node, owner: &str, environment: Environment) -> Loaded<Vec<Variable>> {
    let mut names = Names::default();
    node.each_entry(|entry| {
        let (namespace, name) = names.declare(entry, "User")?;
        let mut variable = Variable {
            id: id::derive(owner, "variable", &format!("{namespace}::{name}")),
            namespace,
            name,
            value: None,
            expression: None,
            read_only: false,
            sensitive: false,
            span: entry.key.span.clone(),
        };
        let (mut written, mut data_type) = (Some(&entry.value), None);
        if entry.value.is_map() {
            let fields = entry.value.fields(&[keys::VARIABLE])?;
            fields.at_most_one(&["value", "expression", "environment"])?;
            variable.expression = fields.read("expression", Node::expression)?;
            variable.read_only = fields.flag("read_only", false)?;
            variable.sensitive = fields.flag("sensitive", false)?;
            if let Some(node) = fields.get("environment") {
                fields.at_most_one(&["environment", "type"])?;
                let name = node.name()?;
                let unset = || node.problem(format!("the environment variable {name} is not set"));
                return Ok(Variable { value: Some(Value::text(environment(&name).ok_or_else(unset)?)), ..variable });
            }
            written = fields.get("value");
            if fields.read("type", Node::text)?.is_some_and(|name| name.eq_ignore_ascii_case("object")) {
                return match written {
                    Some(value) => Err(value.problem("an object variable starts empty").into()),
                    None => Ok(variable),
                };
            }
            data_type = fields.read("type", Node::data_type)?;
        }
        variable.value = value(written, data_type, variable.sensitive)?.or(data_type.map(Value::null));
        if variable.value.is_none() && variable.expression.is_none() {
            let problem = entry.key.problem(format!("the variable `{}` has neither a value nor a type", entry.name));
            return Err(problem.help(r#"give it a first value such as 0 or "", or { type: object } for rows"#).into());
        }
        Ok(variable)
    })
}

/// Stands for what a converted package had switched off and piton cannot run.
pub fn unsupported(fields: Fields) -> Loaded<Vec<Unsupported>> {
    let feature = |node: &Node| Ok(Unsupported { feature: node.name()?, span: node.span.clone() });
    fields.read_or("unsupported", [], |node| node.each(feature))
}

pub fn system_values(node: &Node) -> Loaded<Vec<(String, Value)>> {
    node.each_entry(|Entry { key, value, .. }| {
        let (name, data_type) = key.choice(&SYSTEM_VALUES.map(|known| (known.0, known)))?;
        let parsed = Value::parse(value.text()?, data_type, Locale::EN_US).map_err(|cause| value.problem(cause))?;
        Ok((name.to_owned(), parsed))
    })
}

pub fn configurations(node: &Node) -> Loaded<Vec<Configuration>> {
    let sources = CONFIGURATION_SOURCES.map(|(key, _)| key);
    all(node.items()?.iter().zip(1..).map(|(item, number): (_, usize)| {
        let fields = item.fields(&[&sources, keys::CONFIGURATION])?;
        let given = fields.one(&sources)?;
        let source = given.key.choice(&CONFIGURATION_SOURCES)?;
        let target = match source {
            ConfigurationSource::Environment | ConfigurationSource::ParentVariable => fields.require("sets")?.name()?,
            _ => fields.at_most_one(&[&given.name, "sets"]).map(|_| String::new())?,
        };
        Ok(Configuration {
            name: fields.read_or("name", number.to_string(), Node::name)?,
            source,
            location: given.value.string()?,
            indirect: fields.flag("indirect", false)?,
            target,
            span: item.span.clone(),
        })
    }))
}

#[derive(Default)]
struct Names(std::collections::HashSet<(String, String)>);

impl Names {
    fn declare(&mut self, entry: &Entry, default_namespace: &str) -> Loaded<(String, String)> {
        let written = entry.key.variable()?;
        let (namespace, name) = written.split_once("::").unwrap_or((default_namespace, &written));
        let declared = (namespace.to_owned(), name.to_owned());
        match self.0.insert(declared.clone()) {
            true => Ok(declared),
            false => Err(entry.key.problem(format!("`{namespace}::{name}` is declared twice")).into()),
        }
    }
}

fn value(written: Option<&Node>, data_type: Option<DataType>, sensitive: bool) -> Loaded<Option<Value>> {
    let Some(node) = written.filter(|node| !node.is_null()) else { return Ok(None) };
    let text = node.text()?;
    let read = match data_type {
        Some(data_type) => Value::parse(text, data_type, Locale::EN_US),
        None if node.plain().is_some() => infer(text),
        None => Ok(Value::text(text)),
    };
    match read {
        Ok(value) => Ok(Some(value)),
        Err(_) if sensitive => Err(node.problem("the value does not fit its type").help("say `type: text`").into()),
        Err(message) => Err(node.problem(message).into()),
    }
}

fn infer(text: &str) -> Result<Value, String> {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    if digits.bytes().all(|byte| byte.is_ascii_digit()) && !digits.is_empty() {
        return match text.parse::<i64>() {
            Ok(_) if digits.len() > 1 && digits.starts_with('0') => {
                Err(format!("`{text}` would lose its leading zero as a number; put it in quotes, or drop the zero"))
            }
            Ok(number) => Ok(number.into()),
            Err(_) => Err(format!("`{text}` is too large for an integer; put it in quotes, or give it a `type`")),
        };
    }
    Ok(match (text, text.parse::<f64>()) {
        ("true" | "True" | "TRUE", _) => true.into(),
        ("false" | "False" | "FALSE", _) => false.into(),
        (_, Ok(number)) if number.is_finite() => Value { data_type: DataType::R8, datum: Datum::Float(number) },
        _ => Value::text(text),
    })
}
