//! Parameters and variables.

use std::collections::{HashMap, HashSet};

use piton_expr::{DataType, Locale, Value};
use piton_model::{Parameter, Span, Variable};

use super::properties::Properties;
use super::protection::Lock;
use super::xml::{Element, Property};
use crate::id;
use crate::overrides::Scope;
use crate::problems::{Loaded, all, problem};

/// The VARIANT codes of Empty, DBNull, IDispatch, Variant and Object.
const OBJECT_CODES: [u16; 5] = [0, 1, 9, 12, 13];
/// The VARIANT code for each .NET TypeCode, by which `Project.params` names types.
const VARIANT_CODES: [u16; 19] = [0, 13, 1, 11, 18, 16, 17, 2, 18, 3, 19, 20, 21, 4, 5, 14, 7, 0, 8];

pub fn package_parameters(package: Element) -> Loaded<Vec<Parameter>> {
    let parameters = package.list("PackageParameter").map(|element| {
        let holder = element.property_element("ParameterValue");
        let code = element.filled("DataType").or_else(|| holder?.filled("DataType"));
        let data_type = code.map_or(Ok(DataType::STRING), |code| variant_type(&code, code.number()?))?;
        parameter("$Package", element, element.require("ObjectName")?, data_type, "ParameterValue")
    });
    unique(all(parameters)?, |parameter| (&parameter.namespace, &parameter.name, &parameter.span))
}

pub fn project_parameters(root: Element) -> Loaded<Vec<Parameter>> {
    let parameters = root.list("Parameter").map(|element| project_parameter(element, None));
    unique(all(parameters)?, |parameter| (&parameter.namespace, &parameter.name, &parameter.span))
}

/// Also the copy of a package's parameter in a manifest, whose type is `known`.
pub fn project_parameter(element: Element, known: Option<DataType>) -> Loaded<Parameter> {
    let data_type = match (known, element.filled("DataType")) {
        (None, Some(code)) => variant_type(&code, VARIANT_CODES.get(code.number::<usize>()?).copied().unwrap_or(0))?,
        _ => known.unwrap_or(DataType::STRING),
    };
    parameter("$Project", element, element.require("Name")?, data_type, "Value")
}

fn parameter(namespace: &str, element: Element, name: Property, data_type: DataType, key: &str) -> Loaded<Parameter> {
    let sensitive = element.read("Sensitive", false)?;
    // A sensitive value is wrapped once more.
    let saved = element.property_element(key).and_then(|holder| holder.get(key)).or_else(|| element.get(key));
    // Indenting the file turns an empty text into a line break and spaces.
    let is_indentation =
        |saved: &Property| saved.is_blank() && saved.value.starts_with('\n') && saved.value.ends_with(' ');
    let saved = saved.map(|saved| if is_indentation(&saved) { Property { value: "".into(), ..saved } } else { saved });
    let lock = Lock::within(element);
    let is_missing = |saved: &Property| lock.is_some() || saved.is_blank() && (sensitive || !data_type.is_text());
    let must_be_given = element.read("Required", false)? && saved.as_ref().is_some_and(Property::is_blank);
    let saved = saved.filter(|saved| !is_missing(saved) && !must_be_given);
    Ok(Parameter {
        namespace: namespace.to_owned(),
        value: saved.map(|saved| value(&saved, &name.value, data_type, sensitive)).transpose()?,
        name: name.value.into_owned(),
        data_type,
        locked: lock.map(Lock::cause),
        sensitive,
        span: name.span,
    })
}

/// Also those of the `System` namespace, where a handler saves `Propagate`.
pub fn variables<'a>(
    owner: Element<'a>,
    owner_id: &str,
    properties: &Properties<'a>,
    overrides: &Scope<'a>,
) -> Loaded<Vec<Variable>> {
    let variables = owner.list("Variable").map(|element| variable(element, owner_id, properties, overrides));
    unique(all(variables)?, |variable| (&variable.namespace, &variable.name, &variable.span))
}

fn variable<'a>(
    element: Element<'a>,
    owner_id: &str,
    owner: &Properties<'a>,
    overrides: &Scope<'a>,
) -> Loaded<Variable> {
    let name = element.require("ObjectName")?;
    let full_name = format!("{}::{}", element.text("Namespace").unwrap_or_else(|| "User".to_owned()), name.value);
    let mut given = [overrides.of("variables", &name.value), overrides.of("variables", &full_name)].concat();
    given.retain(|given| !given.property().eq_ignore_ascii_case("Value"));
    let properties = owner.part(element, "Variable", given);
    properties.ignore("IncludeInDebugDump RaiseChangedEvent");
    let namespace = properties.filled("Namespace").map_or("User".to_owned(), |found| found.value.into_owned());
    let is_computed = properties.fixed("EvaluateAsExpression", false)?;
    let expression = properties.filled("Expression").filter(|_| is_computed).map(|found| found.expression());
    // An expression that is only the variable itself leaves it its value.
    let expression = expression.filter(|own| own.text.trim() != format!("@[{namespace}::{}]", name.value));
    let holder = element.child("VariableValue");
    let value = match holder.map(|holder| (holder.content(), holder.filled("DataType"))) {
        None => Some(Value::text("")),
        Some((saved, None)) => Some(Value::text(saved.value)),
        Some((_, Some(code))) if OBJECT_CODES.contains(&code.number()?) => {
            let saved = holder.and_then(|holder| holder.child("Envelope")?.child("Body")?.children().next());
            if saved.is_some_and(|saved| !saved.is("anyType")) {
                properties.refuse_with("a saved .NET object");
            }
            None
        }
        Some((saved, Some(code))) => {
            let data_type = variant_type(&code, code.number()?)?;
            let read = value(&saved, &name.value, data_type, false);
            Some(if expression.is_some() { read.unwrap_or(Value::null(data_type)) } else { read? })
        }
    };
    let read_only = properties.fixed("ReadOnly", false)?;
    properties.refuse_unread();
    Ok(Variable {
        id: (element.text("DTSID").and_then(|given| id::guid(&given)))
            .unwrap_or_else(|| id::derive(owner_id, "variable", &format!("{namespace}::{}", name.value))),
        namespace,
        name: name.value.into_owned(),
        value,
        expression,
        read_only,
        sensitive: false,
        span: name.span,
    })
}

/// The full name of every variable and parameter in these documents, by its ID.
pub fn names_by_id<'a>(roots: impl Iterator<Item = Element<'a>>) -> HashMap<String, String> {
    let named = roots.flat_map(Element::descendants).filter_map(|element| {
        let (namespace, name, id) = match element.tag() {
            "Variable" => (element.text("Namespace").unwrap_or("User".to_owned()), "ObjectName", "DTSID"),
            "PackageParameter" => ("$Package".to_owned(), "ObjectName", "DTSID"),
            "Parameter" => ("$Project".to_owned(), "Name", "ID"),
            _ => return None,
        };
        Some((id::guid(&element.text(id)?)?, format!("{namespace}::{}", element.text(name)?)))
    });
    named.collect()
}

pub fn variant_type(written: &Property, code: u16) -> Loaded<DataType> {
    // VT_INT and VT_UINT, which old packages may have.
    let code = match code {
        22 => 3,
        23 => 19,
        other => other,
    };
    DataType::from_variant_code(code).ok_or_else(|| written.expected("the number of a variable's type").into())
}

/// The designer saves values in United States spelling, whatever the package's locale.
pub fn value(saved: &Property, name: &str, data_type: DataType, sensitive: bool) -> Loaded<Value> {
    if data_type.is_text() {
        return Ok(Value::text(&*saved.value));
    }
    Value::parse(saved.value.trim(), data_type, Locale::EN_US).map_err(|cause| {
        let cause = if sensitive { format!("it is not a {data_type}") } else { cause };
        problem(&saved.span, format!("cannot read the value of `{name}`: {cause}")).into()
    })
}

fn unique<T>(declared: Vec<T>, parts: fn(&T) -> (&String, &String, &Span)) -> Loaded<Vec<T>> {
    let mut seen = HashSet::new();
    match declared.iter().map(parts).find(|(namespace, name, _)| !seen.insert((*namespace, *name))) {
        Some((namespace, name, span)) => Err(problem(span, format!("`{namespace}::{name}` is declared twice")).into()),
        None => Ok(declared),
    }
}
