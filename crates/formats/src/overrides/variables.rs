//! Configured values of variables and parameters, and the variables through which a caller's values reach properties.

use piton_expr::{DataType, Value, VariableName};
use piton_model::{Diagnostic, Expression, Inherited, Package, Setting, Variable};

use super::{Failure, Override, find_step};
use crate::id;

const PARENT: &str = "Parent";

impl Override {
    /// For a value of the calling package's that sets a property: the expression that then computes the property.
    pub(super) fn parent_expression(variable: &str) -> String {
        format!("@[{PARENT}::{}]", own_name(variable))
    }

    /// Declares the variable that [`Self::parent_expression`] reads.
    pub(super) fn declare_parent_variable(&self, from: &str, package: &mut Package) {
        let name = own_name(from);
        let is_password = self.property().to_ascii_lowercase().contains("password");
        let variables = &mut package.root.variables;
        match variables.iter_mut().find(|known| known.namespace == PARENT && known.name == name) {
            Some(known) => known.sensitive |= is_password,
            None => {
                variables.push(Variable {
                    id: id::derive(&package.root.id, "variable", &format!("{PARENT}::{name}")),
                    namespace: PARENT.to_owned(),
                    name: name.clone(),
                    value: Some(Value::text("")),
                    expression: None,
                    read_only: true,
                    sensitive: is_password,
                    span: package.root.span.clone(),
                });
                inherit(format!("\\Package.Variables[{PARENT}::{name}].Value"), from, package);
            }
        }
    }

    pub(super) fn set_variable(&self, name: &str, package: &mut Package) -> Result<(), Failure> {
        let wanted = VariableName::parse(name);
        let is_called = |namespace: &String, name: &String| {
            *name == wanted.name && wanted.namespace.as_ref().is_none_or(|wanted| wanted == namespace)
        };
        let is_password = is_used_as_password(&wanted.name, package);
        let step = find_step(&mut package.root, &self.path.steps)?;
        let parsed = |to: DataType| {
            let value = Value::parse(if to.is_text() { &self.value } else { self.value.trim() }, to, step.locale);
            value.map_err(|_| Failure::Invalid(Diagnostic::new(format!("the value is not a {to}"))))
        };
        let mut parameters = package.parameters.iter_mut().filter(|_| self.path.steps.is_empty());
        if let Some(variable) = step.variables.iter_mut().find(|known| is_called(&known.namespace, &known.name)) {
            variable.sensitive |= is_password;
            match (&variable.expression, &variable.value) {
                (Some(expression), _) => return Err(Failure::Computed(expression.span.clone())),
                _ if self.parent_variable.is_some() => {}
                (_, Some(saved)) => variable.value = Some(parsed(saved.data_type)?),
                // This is how the designer writes out an empty one.
                (_, None) if matches!(self.value.trim(), "" | "System.Object") => {}
                (_, None) => return Err(Failure::Invalid(Diagnostic::new("it is an Object variable"))),
            }
        } else if let Some(parameter) = parameters.find(|known| is_called(&known.namespace, &known.name)) {
            parameter.sensitive |= is_password;
            if self.parent_variable.is_none() {
                (parameter.value, parameter.locked) = (Some(parsed(parameter.data_type)?), None);
            }
        } else {
            return Err(Failure::Nowhere(Diagnostic::new(format!("there is no variable `{name}`"))));
        }
        self.parent_variable.iter().for_each(|from| inherit(self.written.clone(), from, package));
        Ok(())
    }
}

/// No variable of the package's own has such a name, so a bare name never becomes ambiguous.
fn own_name(parent_variable: &str) -> String {
    format!("from.{}", parent_variable.replace("::", "."))
}

fn inherit(variable: String, from: &str, package: &mut Package) {
    let from = Expression { text: format!("@[{from}]"), span: package.root.span.clone() };
    package.inherited.push(Inherited { variable, from });
}

/// Whether a connection's password is this variable, as its `Password` or after `Password=` in an expression.
fn is_used_as_password(name: &str, package: &Package) -> bool {
    fn text(setting: &Setting<String>) -> Option<&str> {
        if let Setting::Computed { expression } = setting { Some(&expression.text) } else { None }
    }
    let is_it = |text: &str| {
        let reference = text.trim_matches(|letter: char| letter.is_whitespace() || "\"+".contains(letter));
        reference.starts_with('@') && VariableName::parse(reference).name.eq_ignore_ascii_case(name)
    };
    let parts = package.connections.iter().flat_map(|connection| &connection.properties);
    let values = package.connections.iter().filter_map(|connection| text(&connection.value));
    let computed =
        package.root.variables.iter().filter_map(|variable| Some(variable.expression.as_ref()?.text.as_str()));
    parts.filter(|(part, _)| part == "Password").filter_map(|(_, value)| text(value)).any(is_it)
        || values.chain(computed).any(|text| {
            let text = text.to_ascii_lowercase();
            text.split(';')
                .filter_map(|pair| pair.split_once("password=").or(pair.split_once("pwd=")))
                .any(|(_, value)| is_it(value))
        })
}
