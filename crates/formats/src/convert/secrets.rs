//! Keeps secrets out of what is printed: an environment variable stands in for each.

mod expression;
mod signs;

use std::collections::{HashMap, HashSet};

use piton_expr::{Assignment, Expr, Value};
use piton_model::{
    ComponentKind, Connection, Diagnostic, Expression, Lookup, Package, ProcessArguments, Query, Reference, Setting,
    Span, SqlTask, Step, StepKind, Task, TemplatePart, TextSource, Variable, has_login,
};

use self::signs::{ALONE, Role};
use super::document::{Doc, Map};
use super::restate::each_step;
use crate::yaml::literal_in_connection;

/// How a secret is known.
#[derive(Clone, Copy)]
pub struct Secrets {
    /// Puts `***` for each password in a connection's value.
    pub redact: fn(&str) -> String,
    pub is_secret_name: fn(&str) -> bool,
}

/// Whether a text has a password or a key written into it.
pub fn spells_secret(text: &str) -> bool {
    !signs::find(text, ALONE).is_empty()
}

pub fn reference(name: &str) -> String {
    format!("${{{name}}}")
}

struct Withholder<'a> {
    known: Secrets,
    notes: &'a mut Vec<String>,
    /// The names of environment variables, and of the package's own.
    taken: HashSet<String>,
    /// All that the package runs, since a variable may hold the arguments of any.
    programs: String,
    /// The variables and parameters that are used as a secret, whatever their names.
    used: HashSet<String>,
    /// The variables whose type rules a secret out, such as a `PasswordAge`.
    not_text: HashSet<String>,
    /// For each secret that was cut out of a text, the new variable that takes its place.
    added: HashMap<String, String>,
    span: Span,
}

impl Secrets {
    pub(super) fn withhold(self, package: &mut Package, notes: &mut Vec<String>) {
        let mut taken: HashSet<_> = package.parameters.iter().map(|parameter| parameter.name.clone()).collect();
        let (mut programs, mut not_text) = (String::new(), HashSet::new());
        each_step(&mut package.root, &mut |step| {
            taken.extend(step.variables.iter().map(|variable| variable.name.clone()));
            let is_not_text =
                |variable: &&Variable| variable.value.as_ref().is_some_and(|own| !own.data_type.is_text());
            not_text.extend(step.variables.iter().filter(is_not_text).map(|variable| variable.name.clone()));
            if let Some(Task::Process(process)) = step.task() {
                programs += &format!("{} ", written(&process.program));
            }
        });
        let ((used, added), span) = (Default::default(), package.root.span.clone());
        Withholder { known: self, notes, taken, programs, used, not_text, added, span }.package(package);
    }
}

fn written(setting: &Setting<String>) -> &str {
    match setting {
        Setting::Fixed(text) | Setting::Computed { expression: Expression { text, .. } } => text,
        Setting::Template { .. } => "",
    }
}

impl Withholder<'_> {
    fn package(mut self, package: &mut Package) {
        package.connections.iter_mut().for_each(|connection| self.connection(connection));
        // A variable that is used as a secret may be computed from others.
        let mut count = None;
        while count.replace(self.used.len()) != Some(self.used.len()) {
            each_step(&mut package.root, &mut |step| self.step(step));
        }
        for parameter in &mut package.parameters {
            let was_locked = parameter.locked.take().is_some();
            let is_secret = parameter.sensitive || self.is_secret(&parameter.name, parameter.value.as_ref());
            if is_secret && parameter.value.take().is_some() || was_locked {
                parameter.sensitive = true;
                self.notes.push(format!("give the sensitive parameter `{}` with --set", parameter.name));
            }
        }
        each_step(&mut package.root, &mut |step| step.variables.iter_mut().for_each(|one| self.variable(one)));
        let mut names: Vec<_> = self.added.into_values().collect();
        names.sort();
        package.root.variables.extend(names.into_iter().map(|name| Variable {
            id: String::new(),
            namespace: "User".to_owned(),
            value: Some(Value::text(reference(&name))),
            name,
            expression: None,
            read_only: false,
            sensitive: true,
            span: self.span.clone(),
        }));
    }

    /// Names a new environment variable.
    fn stand_in(&mut self, wanted: &str, what: &str) -> String {
        let wanted = wanted.to_ascii_uppercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let wanted = if wanted.starts_with(char::is_numeric) { format!("_{wanted}") } else { wanted };
        let numbered = (2..).map(|number| format!("{wanted}_{number}"));
        let name = std::iter::once(wanted.clone()).chain(numbered).find(|name| self.taken.insert(name.clone()));
        let name = name.unwrap_or_default();
        self.notes.push(format!("set the environment variable {name} to {what}"));
        name
    }

    /// The same secret gets the same variable wherever it is written.
    fn variable_for(&mut self, secret: &str, owner: &str) -> String {
        if !self.added.contains_key(secret) {
            let name = self.stand_in(&format!("{owner}_SECRET"), &format!("the secret that is written in `{owner}`"));
            self.added.insert(secret.to_owned(), name);
        }
        self.added[secret].clone()
    }

    fn is_secret_name(&self, name: &str) -> bool {
        (self.known.is_secret_name)(name) || signs::is_name_of_key(name) || self.used.contains(name)
    }

    /// A name is not enough where a function makes the value of other variables, as in a `FirstToken`.
    fn is_all_secret(&self, name: &str, expression: &str) -> bool {
        let is_sure = self.used.contains(name) || !expression::derives(expression);
        self.is_secret_name(name) && is_sure && !self.not_text.contains(name)
    }

    fn is_secret(&self, name: &str, value: Option<&Value>) -> bool {
        let text = value.and_then(Value::as_str).filter(|text| !text.is_empty() && !signs::is_flag(text));
        text.is_some_and(|text| {
            self.is_secret_name(name) || !signs::find(text, Role::Beside(&self.programs)).is_empty()
        })
    }

    fn variable(&mut self, variable: &mut Variable) {
        if self.is_secret(&variable.name, variable.value.as_ref()) {
            let what = format!("the value of the variable `{}`", variable.name);
            variable.value = Some(Value::text(reference(&self.stand_in(&format!("SSIS_{}", variable.name), &what))));
            variable.sensitive = true;
        }
    }

    fn step(&mut self, step: &mut Step) {
        let programs = self.programs.clone();
        let (name, role) = (&step.name, Role::Beside(&programs));
        hide(&mut step.description, role);
        for Variable { name, expression, .. } in &mut step.variables {
            let Some(Expression { text, .. }) = expression else { continue };
            *text = self.expression(text, name, role, self.is_all_secret(name, text));
        }
        let StepKind::Task(task) = &mut step.kind else { return };
        match &mut **task {
            Task::Process(process) => {
                if let ProcessArguments::CommandLine(line) = &mut process.arguments {
                    self.command_line(line, name, Role::ArgumentsOf(written(&process.program)));
                }
            }
            Task::Sql(SqlTask { statement: TextSource::Text(statement), .. }) => self.setting(statement, name, ALONE),
            Task::Flow(flow) => {
                let statements = flow.components.iter_mut().filter_map(|component| statement(&mut component.kind));
                statements.for_each(|statement| self.setting(statement, name, ALONE));
            }
            Task::Assign(assignments) => {
                for Expression { text, .. } in assignments {
                    let Some((target, value)) = text.split_once('=') else { continue };
                    let is_whole =
                        Assignment::parse(text).is_ok_and(|parsed| self.is_all_secret(&parsed.target.name, value));
                    *text = format!("{target}={}", self.expression(value, name, role, is_whole));
                }
            }
            _ => {}
        }
    }

    fn expression(&mut self, text: &str, owner: &str, role: Role, is_whole: bool) -> String {
        let mut found = expression::find(text, role, is_whole);
        self.used.extend(found.variables.drain(..));
        expression::replace(text, &found, |secret| self.variable_for(secret, owner))
    }

    /// A fixed text with a secret in it becomes an expression.
    fn setting(&mut self, setting: &mut Setting<String>, owner: &str, role: Role) {
        if let Some(text) = setting.fixed().filter(|text| !signs::find(text, role).is_empty()) {
            let text = format!("\"{}\"", expression::escaped(text));
            *setting = Setting::Computed { expression: Expression { text, span: self.span.clone() } };
        }
        if let Setting::Computed { expression } = setting {
            expression.text = self.expression(&expression.text, owner, role, false);
        }
    }

    /// A template reads better, since it needs no escapes.
    fn command_line(&mut self, line: &mut Setting<String>, owner: &str, role: Role) {
        let Some(text) = line.fixed().filter(|text| !text.contains("{{")) else {
            return self.setting(line, owner, role);
        };
        let (mut template, mut done) = (Vec::new(), 0);
        let between = |text: &str| (!text.is_empty()).then(|| TemplatePart::Text(text.to_owned()));
        for secret in signs::find(text, role) {
            let variable = self.variable_for(&expression::escaped(&text[secret.clone()]), owner);
            let expression = Expression { text: format!("@{variable}"), span: self.span.clone() };
            template.extend(between(&text[done..secret.start]).into_iter().chain([TemplatePart::Value { expression }]));
            done = secret.end;
        }
        if done > 0 {
            template.extend(between(&text[done..]));
            *line = Setting::Template { template };
        }
    }

    fn connection(&mut self, connection: &mut Connection) {
        let name = &connection.name;
        let mut is_supplied = has_login(written(&connection.value));
        self.connection_part(&mut connection.value, name, false);
        for (part, value) in &mut connection.properties {
            is_supplied |= part == "Password";
            self.connection_part(value, name, part == "Password");
        }
        if connection.locked.take().is_some() && !is_supplied {
            connection.properties.push(("Password".to_owned(), self.password_of(name).into()));
        }
        connection.reads_environment = true;
    }

    fn password_of(&mut self, connection: &str) -> String {
        reference(&self.stand_in(&format!("{connection}_PASSWORD"), &format!("the password of `{connection}`")))
    }

    fn connection_part(&mut self, part: &mut Setting<String>, name: &str, is_password: bool) {
        match part {
            Setting::Fixed(text) if is_password && !text.is_empty() => *text = self.password_of(name),
            Setting::Fixed(text) => {
                let mut hidden = (self.known.redact)(text);
                hide(&mut hidden, ALONE);
                let has_secret = hidden != *text;
                *part = literal_in_connection(&hidden, &self.span.clone(), |between| {
                    let mut pieces = between.splitn(if has_secret { usize::MAX } else { 1 }, HIDDEN);
                    let first = pieces.next().unwrap_or_default().to_owned();
                    pieces.fold(first, |text, piece| text + &self.password_of(name) + piece)
                });
            }
            Setting::Computed { expression } => {
                expression.text = self.expression(&expression.text, name, ALONE, is_password)
            }
            Setting::Template { .. } => {}
        }
    }
}

const HIDDEN: &str = "***";

fn hide(text: &mut String, role: Role) {
    signs::find(text, role).into_iter().rev().for_each(|secret| text.replace_range(secret, HIDDEN));
}

fn statement(component: &mut ComponentKind) -> Option<&mut Setting<String>> {
    let source = match component {
        ComponentKind::Command(command) => return Some(&mut command.sql),
        ComponentKind::TableSource(source) => source,
        ComponentKind::Lookup(Lookup { reference: Reference::Table(source), .. }) => &mut **source,
        _ => return None,
    };
    if let Query::Sql(sql) = &mut source.query { Some(sql) } else { None }
}

/// Refuses a secret in any other place, where nothing stands in for it.
pub fn refuse_remaining(map: &Map) -> Result<(), Diagnostic> {
    let name = map.0.iter().find(|(key, _)| key == "name").map(|(_, name)| name);
    map.0.iter().try_for_each(|(key, value)| {
        refuse_within(value).map_err(|problem| match name {
            Some(Doc::Text(name)) => problem.context(format!("`{name}`, {key}")),
            _ => problem.context(key),
        })
    })
}

fn refuse_within(doc: &Doc) -> Result<(), Diagnostic> {
    let has_secret = |text: &str| match Expr::parse(text).is_ok() || Assignment::parse(text).is_ok() {
        true => !expression::find(text, ALONE, false).written.is_empty(),
        false => spells_secret(text),
    };
    match doc {
        Doc::Text(text) if has_secret(text) => Err(Diagnostic::new("a secret is written out here")
            .help("compute the text from a sensitive parameter, and convert again")),
        Doc::Text(_) | Doc::Plain(_) => Ok(()),
        Doc::List(items) => items.iter().try_for_each(refuse_within),
        Doc::Block(items) => items.iter().try_for_each(refuse_remaining),
        Doc::Map(map) => refuse_remaining(map),
    }
}
