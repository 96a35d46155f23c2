//! Shows what went wrong, with its place in the package and the commands that lead on.

use std::io::IsTerminal;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use piton_checkpoint::Arguments;
use piton_engine::{Problem, ProblemKind, Remedy};
use piton_model::{Diagnostic, LoadOptions};
use serde_json::{Value, json};

use crate::output::{print_json, quoted, tell, tell_styled};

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

/// The commands for one run of one package.
pub struct Commands<'a> {
    pub package: &'a Path,
    pub load: &'a LoadOptions,
    pub arguments: &'a Arguments,
    /// The decisions that this command was given, which one that was refused has not recorded.
    pub decisions: Vec<String>,
}

impl Exit {
    pub fn of(problems: &[Problem]) -> Exit {
        let exits = problems.iter().map(|problem| match problem.kind {
            ProblemKind::Failed => Exit::Failed,
            ProblemKind::NotFound => Exit::NotFound,
            ProblemKind::Invalid => Exit::CannotLoad,
            ProblemKind::BadArgument => Exit::BadCommandLine,
            ProblemKind::Refused => Exit::DecisionNeeded,
        });
        exits.min().unwrap_or(Exit::Success)
    }
}

impl Commands<'_> {
    /// Each command, with what it does.
    pub fn spell<'r>(&self, remedies: impl IntoIterator<Item = &'r Remedy>) -> Vec<(String, String)> {
        self.spell_with(remedies, None)
    }

    /// `shown` has the run's arguments without their secrets.
    fn spell_with<'r>(
        &self,
        remedies: impl IntoIterator<Item = &'r Remedy>,
        shown: Option<&Arguments>,
    ) -> Vec<(String, String)> {
        let mut commands = Vec::new();
        for command in remedies.into_iter().map(|remedy| self.command(remedy, shown)) {
            if !commands.contains(&command) {
                commands.push(command);
            }
        }
        commands
    }

    fn command(&self, remedy: &Remedy, shown: Option<&Arguments>) -> (String, String) {
        let (verb, option, effect) = match remedy {
            Remedy::Run => ("run", String::new(), "start a new run".to_owned()),
            Remedy::Status => ("status", String::new(), "see how far it has come".to_owned()),
            Remedy::Resume => ("resume", String::new(), "continue that run".to_owned()),
            Remedy::Set(name) => {
                ("resume", format!("--set {}", quoted(&format!("{name}=VALUE"))), "give it again".to_owned())
            }
            Remedy::From(step) => {
                ("resume", format!("--from {}", quoted(step)), "redo that step and all after it".to_owned())
            }
            Remedy::Mended => ("resume", String::new(), "once you have put that right".to_owned()),
            Remedy::Reload(step) => (
                "resume",
                format!("--from {}", quoted(step)),
                "once you have removed the rows that it loaded".to_owned(),
            ),
            Remedy::RepeatInterrupted => {
                ("resume", "--repeat-interrupted".to_owned(), "if those rows are not there".to_owned())
            }
            Remedy::Done(step) => ("resume", format!("--done {}", quoted(step)), "if its work was done".to_owned()),
            Remedy::SkipItem => ("resume", "--skip-item".to_owned(), "go on with the loop's next item".to_owned()),
            Remedy::Force => ("resume", "--force".to_owned(), "accept this and carry on".to_owned()),
            Remedy::AllowDuplicates => {
                ("resume", "--allow-duplicates".to_owned(), "load beside the rows that are there".to_owned())
            }
            Remedy::Fresh => ("run", "--fresh".to_owned(), "start over".to_owned()),
        };
        let mut words = vec!["piton".to_owned(), verb.to_owned(), quoted(&self.package.to_string_lossy())];
        words.extend(self.load.package.iter().map(|name| format!("--package {}", quoted(name))));
        words.extend(
            self.arguments.checkpoint.iter().map(|file| format!("--checkpoint {}", quoted(&file.to_string_lossy()))),
        );
        words.extend(self.arguments.run_key.iter().map(|key| format!("--run-key {}", quoted(key))));
        words.extend(self.decisions.iter().filter(|decision| verb == "resume" && **decision != option).cloned());
        let given = self.arguments;
        let has_more = !given.sets.is_empty()
            || given.connections.iter().any(|connection| !connection.from_environment)
            || !given.path_maps.is_empty()
            || !self.load.configurations.is_empty();
        // A resume inherits the arguments of its run, but not those of a command that was refused.
        let is_needed = match verb {
            "resume" => has_more && shown.is_some() && *remedy != Remedy::Resume,
            _ => verb == "run" && (has_more || shown.is_some()),
        };
        let (options, is_complete) = shown.filter(|_| is_needed).map_or((Vec::new(), !is_needed), spell_arguments);
        words.extend(options.into_iter().chain((!option.is_empty()).then_some(option)));
        (words.join(" "), if is_complete { effect } else { format!("{effect}; add your other options") })
    }

    /// Reports problems that kept a command from starting.
    pub fn refuse(&self, problems: &[Problem], json: bool) -> Exit {
        problems.iter().for_each(|problem| show_problem(problem, json));
        let shown = problems.iter().find_map(|problem| problem.arguments.as_deref());
        let commands = self.spell_with(problems.iter().flat_map(|problem| &problem.remedies), shown);
        show_commands(&commands);
        let exit = Exit::of(problems);
        if json {
            let outcome = if exit == Exit::DecisionNeeded { "refused" } else { "failed" };
            print_json(&json!({"event": "end", "outcome": outcome, "exit": exit as u8, "next": texts(&commands)}));
        }
        exit
    }
}

/// Also tells whether that is all of them, which it is not if one holds a secret.
fn spell_arguments(arguments: &Arguments) -> (Vec<String>, bool) {
    let sets = arguments.sets.iter().map(|set| ("--set", set));
    let all = sets.chain(arguments.connections.iter().map(|connection| ("--connection", connection)));
    let (withheld, plain): (Vec<_>, Vec<_>) =
        all.filter(|(_, argument)| !argument.from_environment).partition(|(_, argument)| argument.withheld);
    let spell = |option, name, value: &str| format!("{option} {}", quoted(&format!("{name}={value}")));
    let maps =
        arguments.path_maps.iter().map(|(prefix, folder)| spell("--map-path", prefix, &folder.to_string_lossy()));
    let options = plain.into_iter().map(|(option, argument)| spell(option, &argument.name, &argument.value));
    let files = arguments.configurations.iter().map(|file| format!("--config {}", quoted(&file.to_string_lossy())));
    (options.chain(maps).chain(files).collect(), withheld.is_empty())
}

pub fn texts(commands: &[(String, String)]) -> Vec<&str> {
    commands.iter().map(|(command, _)| command.as_str()).collect()
}

pub fn show_commands(commands: &[(String, String)]) {
    let width = commands.iter().map(|(command, _)| command.chars().count()).max().unwrap_or(0);
    for (place, (command, effect)) in commands.iter().enumerate() {
        tell(format!("{} {command:width$}  # {effect}", if place == 0 { "Next:" } else { "  or:" }));
    }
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
        group = match may_hold_secret(line) {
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

fn may_hold_secret(line: &str) -> bool {
    let line = line.to_lowercase();
    let has_login =
        line.split_once("://").and_then(|(_, rest)| rest.split_once('@')).is_some_and(|(login, _)| login.contains(':'));
    has_login || ["password", "passwd", "pwd", "secret", "sensitive", "token"].iter().any(|word| line.contains(word))
}
