//! Reports a command line that cannot be parsed.

use std::path::Path;

use clap::CommandFactory;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use piton_formats::{is_package, is_project};

use crate::cli::Cli;
use crate::output::{quoted, tell};
use crate::problems::Exit;

/// Options whose values may be secret.
const PRIVATE: [&str; 4] = ["--decrypt", "--set", "--connection", "--checkpoint"];

pub fn report(mut error: clap::Error) -> Exit {
    let culprit = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    let tip = match error.kind() {
        ErrorKind::UnknownArgument if !culprit.starts_with('-') => {
            if follows_private_option(&culprit) {
                error.insert(ContextKind::InvalidArg, ContextValue::String("***".to_owned()));
            }
            Some(stray_word(&culprit).to_owned())
        }
        ErrorKind::UnknownArgument if is_given("convert") && ["-o", "--output"].contains(&culprit.as_str()) => {
            Some("`convert` prints the YAML; save it with `> FILE.yaml`".to_owned())
        }
        ErrorKind::InvalidSubcommand => {
            let tip = error.get(ContextKind::InvalidSubcommand).and_then(|word| meant_command(&word.to_string()));
            if tip.is_some() {
                error.remove(ContextKind::SuggestedSubcommand);
            }
            tip
        }
        ErrorKind::UnknownArgument => owners(&culprit),
        ErrorKind::InvalidValue | ErrorKind::ValueValidation => source_in_environment(&culprit),
        _ => None,
    };
    if error.kind() == ErrorKind::UnknownArgument {
        // The parser's own tip is to pass the option as the package's name.
        error.remove(ContextKind::Suggested);
    }
    let _ = error.print();
    tip.iter().for_each(|tip| tell(format!("help: {tip}")));
    if error.use_stderr() { Exit::BadCommandLine } else { Exit::Success }
}

fn is_given(word: &str) -> bool {
    std::env::args_os().any(|given| given == word)
}

fn stray_word(word: &str) -> &'static str {
    match word {
        _ if follows_private_option(word) => "NAME=VALUE is one word, and a name or value with spaces needs quotes",
        _ if word.contains('=') => "give a value with --set NAME=VALUE",
        _ if is_package(Path::new(word)) => "it takes one package at a time, and a path with spaces needs quotes",
        _ => "a path or value with spaces needs quotes",
    }
}

fn meant_command(word: &str) -> Option<String> {
    Some(match word {
        _ if is_package(Path::new(word)) || is_project(Path::new(word)) => format!("type `piton run {}`", quoted(word)),
        _ if word.starts_with('/') => "`piton dtexec --help` lists dtexec's options".to_owned(),
        "validate" | "lint" | "verify" => "`piton check` validates packages".to_owned(),
        "restart" | "retry" | "continue" => "`piton resume` continues an interrupted run".to_owned(),
        "version" => "type `piton --version`".to_owned(),
        _ => return None,
    })
}

fn follows_private_option(word: &str) -> bool {
    let mut before = std::env::args_os().take_while(|given| given != word);
    word.contains("://") || before.any(|given| PRIVATE.iter().any(|name| given.to_string_lossy().starts_with(name)))
}

fn is_called(argument: &clap::Arg, shown: &str) -> bool {
    argument.get_long().is_some_and(|long| shown.split(' ').next() == Some(&format!("--{long}")))
}

fn owners(option: &str) -> Option<String> {
    let all = Cli::command();
    let owners = all.get_subcommands().filter(|command| command.get_arguments().any(|known| is_called(known, option)));
    let names: Vec<_> = owners.map(|command| format!("`piton {}`", command.get_name())).collect();
    (!names.is_empty()).then(|| format!("{option} is an option of {}", names.join(", ")))
}

fn source_in_environment(option: &str) -> Option<String> {
    let all = Cli::command();
    let argument =
        all.get_subcommands().flat_map(clap::Command::get_arguments).find(|known| is_called(known, option))?;
    let name = argument.get_env().filter(|name| std::env::var_os(name).is_some())?;
    Some(format!("the environment variable {} gives this option a value", name.display()))
}
