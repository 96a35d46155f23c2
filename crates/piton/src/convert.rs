//! `convert` and `schema`.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use piton_connectors::{is_secret_name, redact};
use piton_engine::{Loader, Problem, ProblemKind};
use piton_formats::{Converted, Secrets};
use piton_model::{Diagnostic, LoadOptions, Password};
use serde_json::json;

use crate::loader::Files;
use crate::output::tell;
use crate::problems::{Exit, bad_command_line, show_problem};

#[derive(Args)]
pub struct ConvertOptions {
    /// A .dtsx file, or an .ispac or .dtproj with --package
    package: PathBuf,
    /// The package to take from an .ispac or .dtproj
    #[arg(long = "package", value_name = "NAME")]
    member: Option<String>,
    /// The password of a protected package or project
    #[arg(long, value_name = "PASSWORD", env = "PITON_DECRYPT", hide_env_values = true, allow_hyphen_values = true)]
    decrypt: Option<String>,
}

pub fn convert(options: &ConvertOptions, json: bool) -> Exit {
    if piton_formats::is_yaml(&options.package) {
        return bad_command_line(format!("{} is YAML already", options.package.display()), json);
    }
    match converted(options) {
        Ok(Converted { yaml, notes }) if json => write(&format!("{}\n", json!({"yaml": yaml, "notes": notes}))),
        Ok(Converted { yaml, notes }) => {
            notes.iter().for_each(|note| tell(format!("note: {note}")));
            write(&yaml)
        }
        Err(problems) => {
            problems.iter().for_each(|problem| show_problem(problem, json));
            Exit::of(&problems)
        }
    }
}

fn converted(options: &ConvertOptions) -> Result<Converted, Vec<Problem>> {
    let password = options.decrypt.as_ref().filter(|password| !password.is_empty()).map(Password::new);
    let load = LoadOptions { package: options.member.clone(), password, configurations: Vec::new() };
    let package = Files.load(&options.package, &load, &[], &[])?;
    piton_formats::convert(package, Secrets { redact, is_secret_name })
        .map_err(|problems| problems.into_iter().map(|problem| Problem::new(ProblemKind::Invalid, problem)).collect())
}

pub fn schema() -> Exit {
    write(&format!("{:#}\n", piton_formats::schema()))
}

/// The text is the command's result, so a failure to write it is the command's too.
fn write(text: &str) -> Exit {
    let mut output = std::io::stdout();
    match output.write_all(text.as_bytes()).and_then(|()| output.flush()) {
        Ok(()) => Exit::Success,
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Exit::Failed,
        Err(error) => {
            crate::problems::show(&Diagnostic::new(format!("cannot write the output: {error}")), "error");
            Exit::Failed
        }
    }
}
