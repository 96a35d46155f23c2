//! Variables. `DTS:VariableValue` is the only copy of the last written value, so that an edit of it takes effect.

use std::collections::BTreeMap;
use std::io;

use piton_expr::{DataType, Datum, Locale, Value};
use roxmltree::Node;

use super::input::{self, attribute, required};
use super::output::Output;
use super::{DTS, PITON, data, keys};
use crate::{Content, ReadError, RunState, StepKey, VariableKey, VariableRecord, Write};

const OBJECT: &str = "13";
/// Empty, DBNull and Object: SSIS saves no value for these.
const VALUELESS: [&str; 3] = ["0", "1", OBJECT];

pub(super) fn write(out: &mut Output, state: &RunState) -> io::Result<()> {
    let mut owners = BTreeMap::from([(StepKey::ROOT, Vec::new())]);
    for (key, record) in &state.variables {
        owners.entry(key.owner.clone()).or_default().push((key, record));
    }
    for (owner, variables) in owners {
        keys::write_id(out.open("DTS:Variables"), &owner, &state.package_id);
        variables.into_iter().try_for_each(|(key, record)| write_variable(out, key, record))?;
        out.close();
    }
    Ok(())
}

fn write_variable(out: &mut Output, key: &VariableKey, record: &VariableRecord) -> io::Result<()> {
    let property =
        |out: &mut Output, name, value: &str| out.open("DTS:Property").attribute("DTS:Name", name).close_with(value);
    property(out.open("DTS:Variable"), "Namespace", &key.namespace);
    if let Some(content) = record.current() {
        write_content(out.open("DTS:VariableValue"), content)?;
    }
    property(out, "ObjectName", &key.name);
    if let Some(id) = &record.id {
        property(out, "DTSID", id);
    }
    if let Some(content) = &record.initial {
        write_content(out.open("piton:Initial"), content)?;
    }
    let current = record.writes.iter().rposition(|write| write.content.is_some());
    for (index, write) in record.writes.iter().enumerate() {
        match &write.content {
            None => keys::open(out, "piton:Undone", &write.by).close(),
            Some(_) if current == Some(index) => keys::open(out, "piton:Writer", &write.by).close(),
            Some(content) => write_content(keys::open(out, "piton:Earlier", &write.by), content)?,
        }
    }
    out.close();
    Ok(())
}

fn write_content(out: &mut Output, content: &Content) -> io::Result<()> {
    let object = |out: &mut Output, holds| {
        out.attribute("DTS:DataType", OBJECT).attribute("piton:Holds", holds);
    };
    match content {
        Content::Scalar(value) => {
            let code = value.data_type.variant_code();
            out.attribute("DTS:DataType", &code.to_string());
            write_value(out, value, DataType::from_variant_code(code));
        }
        Content::Boxed(value) => {
            object(out, "value");
            write_value(out, value, None);
        }
        Content::Rows(rows) => {
            object(out, "rows");
            data::write(out.open("piton:Rows"), rows)?;
            out.close();
        }
        Content::Empty => {
            object(out, "nothing");
            out.close();
        }
        Content::Secret { .. } => {
            object(out, "secret");
            out.close();
        }
    }
    Ok(())
}

fn write_value(out: &mut Output, value: &Value, implied: Option<DataType>) {
    if implied != Some(value.data_type) {
        out.attribute("piton:Type", &value.data_type.to_string());
    }
    match (value.as_bool(), value.to_exact_text()) {
        (Some(flag), _) => out.close_with(if flag { "-1" } else { "0" }),
        (_, Some(text)) => out.close_with(&text),
        (_, None) => out.attribute("piton:Null", "true").close_with(""),
    }
}

/// Reads one `DTS:Variables` block.
pub(super) fn read(block: Node, state: &mut RunState) -> Result<(), ReadError> {
    let owner = keys::read_id(block, &state.package_id)?;
    for node in block.children().filter(Node::is_element) {
        if !node.has_tag_name((DTS, "Variable")) {
            return Err(input::unknown(node));
        }
        let name = property(node, "ObjectName").ok_or_else(|| ReadError::at(node, "a variable has no ObjectName"))?;
        let namespace = property(node, "Namespace").unwrap_or_else(|| "User".into());
        let key = VariableKey { owner: owner.clone(), namespace, name };
        if state.variables.contains_key(&key) {
            return Err(ReadError::at(node, format_args!("variable {}::{} is listed twice", key.namespace, key.name)));
        }
        if let Some(record) = read_variable(node, &key.name)? {
            state.variables.insert(key, record);
        }
    }
    Ok(())
}

/// An attribute since SSIS 2012, and a child before.
fn property(node: Node, name: &str) -> Option<String> {
    attribute(node, (DTS, name)).or_else(|| {
        let is_named =
            |child: &Node| child.has_tag_name((DTS, "Property")) && child.attribute((DTS, "Name")) == Some(name);
        node.children().find(is_named).map(input::text)
    })
}

/// None for a variable whose value SSIS does not save.
fn read_variable(node: Node, name: &str) -> Result<Option<VariableRecord>, ReadError> {
    let read = |node| read_content(node).map_err(|fault| fault.into_error(node, name));
    let mut current = match node.children().find(|child| child.has_tag_name((DTS, "VariableValue"))) {
        Some(value) if is_valueless(value) => return Ok(None),
        value => value.map(read).transpose()?,
    };
    let id = property(node, "DTSID").map(|id| if input::is_ours(node) { id } else { keys::normal_id(&id) });
    let mut record = VariableRecord { id, ..VariableRecord::default() };
    for child in node.children().filter(|child| child.tag_name().namespace() == Some(PITON)) {
        let content = match child.tag_name().name() {
            "Initial" => {
                record.initial = Some(read(child)?);
                continue;
            }
            "Earlier" => Some(read(child)?),
            "Undone" => None,
            "Writer" => Some(current.take().ok_or_else(|| Fault::from("it has no value").into_error(child, name))?),
            _ => return Err(input::unknown(child)),
        };
        record.writes.push(Write { by: keys::read(child)?, content });
    }
    if let Some(edited) = current.filter(|current| !record.current().is_some_and(|known| is_same(known, current))) {
        record.writes.retain(|write| !write.by.is_root());
        record.writes.push(Write { by: StepKey::ROOT, content: Some(edited) });
    }
    Ok(Some(record))
}

fn is_valueless(value: Node) -> bool {
    let is_ours = value.attributes().any(|attribute| attribute.namespace() == Some(PITON));
    !is_ours && value.attribute((DTS, "DataType")).is_some_and(|code| VALUELESS.contains(&code))
}

/// Unlike `==`, this takes NaN for itself.
fn is_same(one: &Content, other: &Content) -> bool {
    one == other || serde_json::to_string(one).ok() == serde_json::to_string(other).ok()
}

enum Fault {
    Value(String),
    Markup(ReadError),
}

impl Fault {
    fn into_error(self, node: Node, variable: &str) -> ReadError {
        match self {
            Fault::Value(cause) => ReadError::at(node, format_args!("variable {variable}: {cause}")),
            Fault::Markup(error) => error,
        }
    }
}

impl From<&str> for Fault {
    fn from(cause: &str) -> Fault {
        Fault::Value(cause.into())
    }
}

fn read_content(node: Node) -> Result<Content, Fault> {
    let text = input::text(node);
    match (node.attribute((PITON, "Holds")), node.first_element_child()) {
        (None, None) => read_value(node, &text).map(Content::Scalar),
        (Some("value"), None) => read_value(node, &text).map(Content::Boxed),
        (None | Some("value"), Some(_)) => Err("its value holds an element; write < as &lt;".into()),
        _ if !text.trim().is_empty() => Err("it is an object or a secret, which cannot be given as text".into()),
        (Some("rows"), Some(rows)) => data::read(rows).map(Content::Rows).map_err(Fault::Markup),
        (Some("nothing"), None) => Ok(Content::Empty),
        (Some("secret"), None) => Ok(Content::Secret { content: None }),
        _ => Err("its content is not what piton:Holds says".into()),
    }
}

fn read_value(node: Node, text: &str) -> Result<Value, Fault> {
    let data_type = match attribute(node, (PITON, "Type")) {
        Some(name) => name.parse().map_err(Fault::Value)?,
        None => {
            let code = required(node, (DTS, "DataType")).map_err(Fault::Markup)?;
            let data_type = code.parse().ok().and_then(DataType::from_variant_code);
            data_type.ok_or_else(|| Fault::Value(format!("{code:?} is not a known DTS:DataType")))?
        }
    };
    if text.is_empty() && node.attribute((PITON, "Null")) == Some("true") {
        return Ok(Value::null(data_type));
    }
    let text = if data_type.is_text() { text } else { text.trim() };
    if data_type == DataType::Bool && matches!(text, "-1" | "0") {
        return Ok(Value { data_type, datum: Datum::Bool(text != "0") });
    }
    let exact = Value::from_exact_text(text, data_type);
    // SSIS and people have other spellings, such as `2/28/2014 12:29:00 PM`.
    let value = if exact.is_ok() || text.is_empty() { exact } else { Value::parse(text, data_type, Locale::EN_US) };
    value.map_err(Fault::Value)
}
