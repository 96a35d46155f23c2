//! Reports a command line that cannot be parsed.

use clap::CommandFactory;
use clap::error::{ContextKind, ContextValue, ErrorKind};

use crate::cli::Cli;
use crate::output::tell;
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
            Some("NAME=VALUE is one word, and a name or value with spaces needs quotes".to_owned())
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
