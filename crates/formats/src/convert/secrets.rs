//! Keeps passwords out of what is printed.

use std::collections::HashSet;

use piton_expr::{Expr, Value};
use piton_model::{Connection, Diagnostic, Expression, Package, Setting, Variable, has_login};

use super::document::{Doc, Map};
use super::restate::each_step;
use crate::problems::{Loaded, all, problem};

/// How a secret is known.
#[derive(Clone, Copy)]
pub struct Secrets {
    /// Puts `***` for each password in a connection's value.
    pub redact: fn(&str) -> String,
    pub is_secret_name: fn(&str) -> bool,
}

pub fn reference(name: &str) -> String {
    format!("${{{name}}}")
}

/// The environment variables that stand in for secrets.
struct StandIns<'a> {
    taken: HashSet<String>,
    notes: &'a mut Vec<String>,
}

impl StandIns<'_> {
    fn add(&mut self, wanted: &str, what: String) -> String {
        let wanted = wanted.to_ascii_uppercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let wanted = if wanted.starts_with(char::is_numeric) { format!("_{wanted}") } else { wanted };
        let mut name = wanted.clone();
        for number in 2.. {
            if self.taken.insert(name.clone()) {
                break;
            }
            name = format!("{wanted}_{number}");
        }
        self.notes.push(format!("set the environment variable {name} to {what}"));
        reference(&name)
    }
}

impl Secrets {
    pub(super) fn withhold(self, package: &mut Package, notes: &mut Vec<String>) -> Loaded<()> {
        for parameter in &mut package.parameters {
            let was_locked = parameter.locked.take().is_some();
            let is_secret = parameter.sensitive || self.is_secret(&parameter.name, parameter.value.as_ref());
            if is_secret && parameter.value.take().is_some() || was_locked {
                parameter.sensitive = true;
                notes.push(format!("give the sensitive parameter `{}` with --set", parameter.name));
            }
        }
        let mut stand_ins = StandIns { taken: HashSet::new(), notes };
        let mut checked: Vec<_> =
            package.connections.iter_mut().map(|connection| self.connection(connection, &mut stand_ins)).collect();
        each_step(&mut package.root, &mut |step| {
            checked.extend(step.variables.iter_mut().map(|variable| self.variable(variable, &mut stand_ins)));
        });
        all(checked).map(drop)
    }

    fn is_secret(self, name: &str, value: Option<&Value>) -> bool {
        let text = value.and_then(Value::as_str).filter(|text| !text.is_empty());
        text.is_some_and(|text| (self.is_secret_name)(name) || self.spells_password(text))
    }

    fn variable(self, variable: &mut Variable, stand_ins: &mut StandIns) -> Loaded<()> {
        if self.is_secret(&variable.name, variable.value.as_ref()) {
            let what = format!("the value of the variable `{}`", variable.name);
            variable.value = Some(Value::text(stand_ins.add(&format!("SSIS_{}", variable.name), what)));
            variable.sensitive = true;
        }
        let expression = variable.expression.as_ref().filter(|_| (self.is_secret_name)(&variable.name));
        expression.map_or(Ok(()), |expression| refuse_literal(expression, &variable.name))
    }

    fn connection(self, connection: &mut Connection, stand_ins: &mut StandIns) -> Loaded<()> {
        let name = &connection.name;
        let mut stand_in = || stand_ins.add(&format!("{name}_PASSWORD"), format!("the password of `{name}`"));
        let texts = connection.properties.iter().map(|(_, part)| part).chain([&connection.value]);
        let is_in_clear = |part: &Setting<String>| part.fixed().is_some_and(|text| !text.is_empty());
        if texts.filter_map(Setting::fixed).any(|text| text.contains("${")) {
            let cause = format!("the connection `{name}` has `${{`, which in YAML reads the environment");
            return Err(problem(&connection.span, cause).into());
        }
        let mut is_supplied = match &mut connection.value {
            Setting::Fixed(value) => {
                let redacted = (self.redact)(value);
                if redacted != *value {
                    let mut pieces = redacted.split("***");
                    *value = pieces.next().unwrap_or_default().to_owned();
                    pieces.for_each(|piece| *value += &(stand_in() + piece));
                }
                has_login(value)
            }
            Setting::Computed { expression } => has_login(&expression.text),
            Setting::Template { .. } => false,
        };
        for (_, password) in connection.properties.iter_mut().filter(|(part, _)| part == "Password") {
            is_supplied = true;
            if is_in_clear(password) {
                *password = stand_in().into();
            } else if let Setting::Computed { expression } = password {
                refuse_literal(expression, name)?;
            }
        }
        if connection.locked.take().is_some() && !is_supplied {
            connection.properties.push(("Password".to_owned(), stand_in().into()));
        }
        connection.reads_environment = true;
        Ok(())
    }

    /// Refuses a password inside an expression, a statement or a command line, where nothing can stand in for it.
    pub(super) fn refuse_remaining(self, map: &Map) -> Result<(), Diagnostic> {
        let name = map.0.iter().find(|(key, _)| key == "name").map(|(_, name)| name);
        map.0.iter().try_for_each(|(key, value)| {
            self.refuse_within(value).map_err(|problem| match name {
                Some(Doc::Text(name)) => problem.context(format!("`{name}`, {key}")),
                _ => problem.context(key),
            })
        })
    }

    fn refuse_within(self, doc: &Doc) -> Result<(), Diagnostic> {
        match doc {
            Doc::Text(text) if self.spells_password(text) => {
                Err(Diagnostic::new("a password is written out here").help(MOVE_IT))
            }
            Doc::Text(_) | Doc::Plain(_) => Ok(()),
            Doc::List(items) => items.iter().try_for_each(|item| self.refuse_within(item)),
            Doc::Block(items) => items.iter().try_for_each(|item| self.refuse_remaining(item)),
            Doc::Map(map) => self.refuse_remaining(map),
        }
    }

    /// As in `;Pwd=x`, `--password=x`, `PASSWORD = 'x'` or `://user:x@`, but not where a variable or marker gives it.
    fn spells_password(self, text: &str) -> bool {
        let lower = text.to_lowercase();
        let is_assigned =
            ["password", "passwd", "pwd"].iter().flat_map(|word| lower.match_indices(word)).any(|(at, word)| {
                let Some(value) = lower[at + word.len()..].trim_start().strip_prefix('=') else { return false };
                let value = value.trim_start();
                let before = lower[..at].trim_end_matches(' ');
                let is_option = before.is_empty() || before.ends_with([';', '-', '/', '?', '&', '"']);
                let quoted = value.trim_start_matches('n').strip_prefix('\'').or(value.strip_prefix("\\\""));
                let value = quoted.or(is_option.then_some(value)).unwrap_or_default();
                let is_joined = value.strip_prefix('"').is_some_and(|rest| {
                    rest.trim_start()
                        .strip_prefix('+')
                        .map_or(rest.trim().is_empty(), |next| !next.trim_start().starts_with('"'))
                });
                !(value.is_empty() || is_joined || value.starts_with([';', '\'']) || value.starts_with("${"))
            });
        let mut urls = text.split([' ', '\n', '"', '\'']).filter(|word| word.contains("://") && !word.contains("${"));
        is_assigned || urls.any(|url| (self.redact)(url) != url)
    }
}

const MOVE_IT: &str = "move it to a sensitive parameter, and convert again";

fn refuse_literal(expression: &Expression, owner: &str) -> Loaded<()> {
    let is_literal = Expr::parse(&expression.text).is_ok_and(|parsed| parsed.variables().is_empty());
    if is_literal && expression.text.contains('"') && expression.text.trim() != "\"\"" {
        // It has no place, since the line would be shown.
        return Err(Diagnostic::new(format!("the expression of `{owner}` writes out a password")).help(MOVE_IT).into());
    }
    Ok(())
}
