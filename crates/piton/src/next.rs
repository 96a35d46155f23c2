//! The commands that lead on from a failure or a refusal, spelled so that they can be pasted.

use std::path::Path;

use piton_checkpoint::{Argument, Arguments};
use piton_engine::{Directives, Mode, Remedy};

use crate::output::{quoted, tell};

const ONCE_ENDED: &str = "once you are sure that that process has ended";

/// The commands for one run of one package.
pub struct Commands<'a> {
    package: &'a Path,
    /// All that the run has, without their secrets.
    arguments: Arguments,
    /// What a refused command was given, which no checkpoint holds.
    unrecorded: Option<(Arguments, &'a Directives)>,
}

pub struct Next {
    pub command: String,
    pub effect: String,
}

impl<'a> Commands<'a> {
    pub fn recorded(package: &'a Path, arguments: Arguments) -> Self {
        Self { package, arguments, unrecorded: None }
    }

    pub fn unrecorded(package: &'a Path, arguments: Arguments, given: Arguments, directives: &'a Directives) -> Self {
        Self { package, arguments, unrecorded: Some((given, directives)) }
    }

    pub fn spell<'r>(&self, remedies: impl IntoIterator<Item = &'r Remedy>) -> Vec<Next> {
        let mut commands: Vec<Next> = Vec::new();
        for next in remedies.into_iter().map(|remedy| self.command(remedy)) {
            if commands.iter().all(|known| known.command != next.command) {
                commands.push(next);
            }
        }
        commands
    }

    fn command(&self, remedy: &Remedy) -> Next {
        let flag = |name: &str| Some(name.to_owned());
        let (verb, own, effect) = match remedy {
            Remedy::Run => ("run", None, "start a new run"),
            Remedy::Status => ("status", None, "see how far it has come"),
            Remedy::Resume => ("resume", None, "continue that run"),
            Remedy::ResumeUnchanged => ("resume", None, "continue that run, with the values that it had"),
            Remedy::Set(name) => ("resume", Some(option("--set", &format!("{name}=VALUE"))), "give it again"),
            Remedy::From(step) => ("resume", Some(option("--from", step)), "redo that step and all after it"),
            Remedy::Mended => ("resume", None, "once you have put that right"),
            Remedy::Reload(step) => {
                ("resume", Some(option("--from", step)), "once you have removed the rows that it loaded")
            }
            Remedy::RepeatInterrupted => ("resume", flag("--repeat-interrupted"), "if those rows are not there"),
            Remedy::Done(step) => ("resume", Some(option("--done", step)), "if its work was done"),
            Remedy::SkipItem => ("resume", flag("--skip-item"), "go on with the loop's next item"),
            Remedy::Force => ("resume", flag("--force"), "accept this and carry on"),
            Remedy::TakeOver { mode, fresh } => {
                let verb = if *mode == Mode::Run { "run" } else { "resume" };
                (verb, flag(if *fresh { "--fresh --take-over" } else { "--take-over" }), ONCE_ENDED)
            }
            Remedy::TakeOverToReset => ("reset", flag("--take-over"), ONCE_ENDED),
            Remedy::AllowDuplicates => ("resume", flag("--allow-duplicates"), "load beside the rows that are there"),
            Remedy::Fresh => ("run", flag("--fresh"), "start over"),
            Remedy::FreshOnceEmptied => ("run", flag("--fresh"), "once you have removed the rows that it loaded"),
            Remedy::FreshWithDuplicates => {
                ("run", flag("--fresh --allow-duplicates"), "load beside the rows that are there")
            }
        };
        let mut words = vec!["piton".to_owned(), verb.to_owned(), quoted(&self.package.to_string_lossy())];
        words.extend(self.arguments.package.iter().map(|name| option("--package", name)));
        words.extend(self.arguments.checkpoint.iter().map(|file| option("--checkpoint", &file.to_string_lossy())));
        words.extend(self.arguments.run_key.iter().map(|key| option("--run-key", key)));
        // Left out, they would give way to the package's own values, or to those that the checkpoint holds.
        let repeated = match verb {
            "run" => Some(&self.arguments),
            "resume" => self.unrecorded.as_ref().map(|(given, _)| given),
            _ => None,
        };
        let values = repeated.into_iter().flat_map(|arguments| values(arguments, *remedy != Remedy::ResumeUnchanged));
        let keeps_decisions =
            matches!(remedy, Remedy::TakeOver { .. }) || verb == "resume" && *remedy != Remedy::ResumeUnchanged;
        let decisions = if keeps_decisions { self.decisions(remedy) } else { Vec::new() };
        words.extend(values.chain(decisions).filter(|word| Some(word) != own.as_ref()));
        words.extend(own);
        let withheld = typed(repeated.unwrap_or(&self.arguments)).filter(|(_, argument)| argument.withheld);
        let names: Vec<_> = withheld.map(|(name, argument)| option(name, &argument.name)).collect();
        let effect = match verb {
            _ if names.is_empty() || matches!(verb, "status" | "reset") => effect.to_owned(),
            _ if repeated.is_some() => format!("{effect}; replace VALUE"),
            _ => format!("{effect}; secrets are not kept, so repeat your {}", names.join(" and ")),
        };
        let lacks_password = crate::checkpoint_url::lacks_password(&self.arguments);
        let effect = if lacks_password { format!("{effect}; put the password back into --checkpoint") } else { effect };
        Next { command: words.join(" "), effect }
    }

    /// But for those that the remedy takes back.
    fn decisions(&self, remedy: &Remedy) -> Vec<String> {
        let Some((_, Directives { from, done, skip_item, force, allow_duplicates, .. })) = &self.unrecorded else {
            return Vec::new();
        };
        let is_kept = |step: &&String| !matches!(remedy, Remedy::From(other) | Remedy::Reload(other) | Remedy::Done(other) if other == *step);
        let flags = [("--skip-item", skip_item), ("--force", force), ("--allow-duplicates", allow_duplicates)];
        (from.iter().filter(is_kept).map(|step| option("--from", step)))
            .chain(done.iter().filter(is_kept).map(|step| option("--done", step)))
            .chain(flags.into_iter().filter(|(_, is_given)| **is_given).map(|(name, _)| name.to_owned()))
            .collect()
    }
}

/// The sets and connections that came from a command line, each with its option.
fn typed(arguments: &Arguments) -> impl Iterator<Item = (&'static str, &Argument)> {
    let sets = arguments.sets.iter().map(|set| ("--set", set));
    let connections = arguments.connections.iter().map(|connection| ("--connection", connection));
    sets.chain(connections).filter(|(_, argument)| !argument.from_environment)
}

fn values(arguments: &Arguments, with_recordable: bool) -> Vec<String> {
    let given =
        typed(arguments).filter(|(_, argument)| with_recordable || argument.withheld).map(|(name, argument)| {
            option(name, &format!("{}={}", argument.name, if argument.withheld { "VALUE" } else { &argument.value }))
        });
    let Arguments { path_maps, configurations, commit_every, memory, repeat_interrupted, .. } = arguments;
    given
        .chain(path_maps.iter().map(|(from, to)| option("--map-path", &format!("{from}={}", to.display()))))
        .chain(
            configurations.iter().filter(|_| with_recordable).map(|file| option("--config", &file.to_string_lossy())),
        )
        .chain(commit_every.map(|rows| format!("--commit-every {rows}")))
        .chain(memory.filter(|_| with_recordable).map(|bytes| format!("--memory {bytes}B")))
        .chain(repeat_interrupted.then(|| "--repeat-interrupted".to_owned()))
        .collect()
}

fn option(name: &str, value: &str) -> String {
    format!("{name}{}{}", if value.starts_with('-') { '=' } else { ' ' }, quoted(value))
}

pub fn texts(commands: &[Next]) -> Vec<&str> {
    commands.iter().map(|next| next.command.as_str()).collect()
}

pub fn show_commands(commands: &[Next]) {
    let width = commands.iter().map(|next| next.command.chars().count()).max().unwrap_or(0);
    for (place, Next { command, effect }) in commands.iter().enumerate() {
        tell(format!("{} {command:width$}  # {effect}", if place == 0 { "Next:" } else { "  or:" }));
    }
}
