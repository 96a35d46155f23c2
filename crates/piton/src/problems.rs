//! Shows what went wrong, with its place in the package and the commands that lead on.

use std::io::IsTerminal;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use piton_engine::{Problem, ProblemKind};
use piton_formats::spells_secret;
use piton_model::Diagnostic;
use serde_json::{Value, json};

use crate::next::{Commands, show_commands, texts};
use crate::output::{print_json, tell_styled};

/// dtexec's exit codes, and one more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Success = 0,
    Failed = 1,
    Cancelled = 3,
    NotFound = 4,
    CannotLoad = 5,
    BadCommandLine = 6,
    DecisionNeeded = 7,
}

impl Exit {
    pub fn of(problems: &[Problem]) -> Exit {
        let exits = problems.iter().map(|problem| match problem.kind {
            ProblemKind::Failed => Exit::Failed,
            ProblemKind::Cancelled => Exit::Cancelled,
            ProblemKind::NotFound => Exit::NotFound,
            ProblemKind::Invalid => Exit::CannotLoad,
            ProblemKind::BadArgument => Exit::BadCommandLine,
            ProblemKind::Refused => Exit::DecisionNeeded,
        });
        exits.min().unwrap_or(Exit::Success)
    }
}

/// Reports problems that kept a command from starting.
pub fn refuse(problems: &[Problem], commands: &Commands, json: bool) -> Exit {
    problems.iter().for_each(|problem| show_problem(problem, json));
    let next = commands.spell(problems.iter().flat_map(|problem| &problem.remedies));
    show_commands(&next);
    let exit = Exit::of(problems);
    if json {
        let outcome = match exit {
            Exit::DecisionNeeded => "refused",
            Exit::Cancelled => "cancelled",
            _ => "failed",
        };
        print_json(&json!({"event": "end", "outcome": outcome, "exit": exit as u8, "next": texts(&next)}));
    }
    exit
}

pub fn show_problem(problem: &Problem, json: bool) {
    let is_refusal = problem.kind == ProblemKind::Refused;
    show(&problem.diagnostic, if is_refusal { "refused" } else { "error" });
    if json {
        print_json(&described(&problem.diagnostic, json!({"event": if is_refusal { "refusal" } else { "error" }})));
    }
}

pub fn bad_command_line(cause: String, json: bool) -> Exit {
    show_problem(&Problem::bad_argument(Diagnostic::new(cause)), json);
    Exit::BadCommandLine
}

/// Adds the diagnostic's fields to `object`.
pub fn described(diagnostic: &Diagnostic, mut object: Value) -> Value {
    object["message"] = diagnostic.message.as_str().into();
    if let Some(span) = &diagnostic.span {
        object["file"] = span.file.path.to_string_lossy().into();
        object["line"] = span.line().into();
    }
    if let Some(help) = &diagnostic.help {
        object["help"] = help.as_str().into();
    }
    object
}

pub fn show(diagnostic: &Diagnostic, level: &str) {
    let mut group = Group::with_title(Level::ERROR.with_name(level).primary_title(&diagnostic.message));
    if let Some(span) = &diagnostic.span {
        let (text, here) = (&span.file.text, crate::loader::here());
        let path = span.file.path.strip_prefix(&here).unwrap_or(&span.file.path).display().to_string();
        let start = text.floor_char_boundary(span.range.start);
        let line_start = text[..start].rfind('\n').map_or(0, |end| end + 1);
        let line = text[line_start..].lines().next().unwrap_or_default();
        let end = line.floor_char_boundary(span.range.end.max(start) - line_start);
        group = match may_hold_secret(line) || is_value_of_secret(text, span.line()) || spells_secret(line) {
            true => group.element(Origin::path(path).line(span.line())),
            false => {
                let marked = AnnotationKind::Primary.span((start - line_start).min(end)..end);
                group.element(Snippet::source(line).line_start(span.line()).path(path).annotation(marked))
            }
        };
    }
    let group = group.elements(diagnostic.help.iter().map(|help| Level::HELP.message(help)));
    let is_coloured =
        std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    tell_styled(&if is_coloured { Renderer::styled() } else { Renderer::plain() }.render(&[group]));
}

/// A declaration can have its value on one line, and what marks it as secret on another.
fn is_value_of_secret(text: &str, line: usize) -> bool {
    const REACH: usize = 5;
    let mut around = text.lines().skip(line.saturating_sub(REACH + 1)).take(2 * REACH + 1);
    text.lines().nth(line - 1).is_some_and(|own| own.to_lowercase().contains("value")) && around.any(may_hold_secret)
}

fn may_hold_secret(line: &str) -> bool {
    let line = line.to_lowercase();
    let has_login =
        line.split_once("://").and_then(|(_, rest)| rest.split_once('@')).is_some_and(|(login, _)| login.contains(':'));
    has_login
        || ["password", "passwd", "pwd", "secret", "sensitive", "token", "parametervalue"]
            .iter()
            .any(|word| line.contains(word))
}
