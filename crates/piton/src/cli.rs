//! The commands and their options.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{BoolishValueParser, NonEmptyStringValueParser};
use clap::{Args, Parser, Subcommand};
use piton_checkpoint::{Argument, Arguments};
use piton_engine::{is_windows_path, map_windows_path};
use piton_model::{LoadOptions, Password};

use crate::help;

const CONNECTION_PREFIX: &str = "PITON_CONNECTION_";

/// Runs SSIS and YAML packages, and restarts them where they failed.
#[derive(Parser)]
#[command(name = "piton", version, after_help = help::PITON)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print one JSON object a line on standard output
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a package, resuming if its checkpoint settings say so
    #[command(after_help = help::RUN)]
    Run(RunOptions),
    /// Continue the latest interrupted run, with its recorded arguments
    #[command(after_help = help::RESUME)]
    Resume(ResumeOptions),
    /// Show what finished and what failed, for a package or for all unfinished runs
    #[command(after_help = help::STATUS)]
    Status(StatusOptions),
    /// Write one HTML page with the package's graphs, coloured by its last run
    #[command(after_help = help::REPORT)]
    Report(ReportOptions),
    /// Discard a package's checkpoint
    #[command(after_help = help::RESET)]
    Reset(ResetOptions),
    /// Validate packages without connecting, and say what a crash in each step would cost
    #[command(after_help = help::CHECK)]
    Check(CheckOptions),
    /// Print the YAML form of a .dtsx package
    #[command(after_help = help::CONVERT)]
    Convert(crate::convert::ConvertOptions),
    /// Print the JSON Schema of YAML packages, for editors
    #[command(after_help = help::SCHEMA)]
    Schema,
    /// Run a package with the options, output and exit codes of SSIS's dtexec
    #[command(override_help = crate::dtexec::HELP)]
    Dtexec,
    /// Evaluate an SSIS expression
    #[command(after_help = help::EVAL)]
    Eval(EvalOptions),
    /// Write a small working project on SQLite; it overwrites nothing
    #[command(after_help = help::INIT)]
    Init {
        /// The folder, which is created if it is missing
        #[arg(value_name = "DIR", default_value = ".")]
        folder: PathBuf,
    },
    /// Print the script that makes a shell complete piton's commands and options
    #[command(after_help = help::COMPLETIONS)]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct PackageOptions {
    /// The package to take from an .ispac or .dtproj
    #[arg(long = "package", value_name = "NAME")]
    pub member: Option<String>,
    /// The password of a protected package or project
    #[arg(long, value_name = "PASSWORD", env = "PITON_DECRYPT", hide_env_values = true, allow_hyphen_values = true)]
    pub decrypt: Option<String>,
    /// Apply an XML configuration file (.dtsConfig), after the package's own configurations
    #[arg(long = "config", value_name = "FILE", value_parser = |file: &str| std::path::absolute(file))]
    pub configurations: Vec<PathBuf>,
    /// Set a parameter, a variable, or a property by its dtexec path
    #[arg(long = "set", value_name = "NAME=VALUE")]
    pub sets: Vec<String>,
    /// Replace a connection: sqlite:FILE, postgres://, smtp://, a path or an SSIS connection string
    /// [env: PITON_CONNECTION_<NAME>]
    #[arg(long = "connection", value_name = "NAME=VALUE")]
    pub connections: Vec<String>,
    /// Rewrite Windows paths, as in 'C:\Data=/srv/data'; `;` separates several
    #[arg(long = "map-path", value_name = "FROM=TO", env = "PITON_MAP_PATH", value_delimiter = ';', value_parser = path_map)]
    pub path_maps: Vec<(String, PathBuf)>,
    /// Turn checkpoints on, and keep them in this file, or in a postgres:// or sqlserver:// database
    #[arg(long, value_name = "FILE_OR_URL", env = "PITON_CHECKPOINT", hide_env_values = true, value_parser = NonEmptyStringValueParser::new())]
    pub checkpoint: Option<String>,
    /// Name this run, such as by its date; each key has its own checkpoint, and succeeds only once
    #[arg(long, value_name = "KEY", env = "PITON_RUN_KEY", value_parser = NonEmptyStringValueParser::new())]
    pub run_key: Option<String>,
    /// Commit loads after this many rows, so that they resume mid-flow; turns checkpoints on
    #[arg(long, value_name = "ROWS", env = "PITON_COMMIT_EVERY", value_parser = clap::value_parser!(u64).range(1..))]
    pub commit_every: Option<u64>,
    /// What a flow's sorts, aggregates and joins may hold before they spill to TMPDIR, as in 500MB [default: 1GiB]
    #[arg(long, value_name = "SIZE", env = "PITON_MEMORY", value_parser = memory_size)]
    pub memory: Option<usize>,
    /// Rerun a step whose outcome a kill left unknown, without asking
    #[arg(long, env = "PITON_REPEAT_INTERRUPTED", value_parser = BoolishValueParser::new())]
    pub repeat_interrupted: bool,
}

#[derive(Args)]
pub struct RunOptions {
    /// A .dtsx or .yaml file, or an .ispac or .dtproj with --package
    pub package: PathBuf,
    #[command(flatten)]
    pub common: PackageOptions,
    /// Start over, whatever the checkpoint holds
    #[arg(long)]
    pub fresh: bool,
    /// Print what would be kept and what would run, with reasons, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Refuse to continue a run that began longer ago; for `run` without a key, 20h unless the .dtsx has its own
    /// checkpoint settings [env: PITON_MAX_AGE, for `run`]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub max_age: Option<Duration>,
    /// Accept changes to finished steps and their inputs, and carry on
    #[arg(long, env = "PITON_FORCE", value_parser = BoolishValueParser::new())]
    pub force: bool,
    /// Start a load over even though rows of the unfinished one are still in the table
    #[arg(long, env = "PITON_ALLOW_DUPLICATES", value_parser = BoolishValueParser::new())]
    pub allow_duplicates: bool,
    #[command(flatten)]
    pub owner: OwnerOptions,
}

#[derive(Args)]
pub struct OwnerOptions {
    /// With a checkpoint in a database: the process that last had the run has ended, on whatever machine it was
    #[arg(long, env = "PITON_TAKE_OVER", value_parser = BoolishValueParser::new())]
    pub take_over: bool,
}

#[derive(Args)]
pub struct ResumeOptions {
    #[command(flatten)]
    pub run: RunOptions,
    /// Redo this step and all after it; a name, or a path such as 'Stage\Load'
    #[arg(long, value_name = "STEP", conflicts_with = "fresh")]
    pub from: Vec<String>,
    /// Take this step as finished
    #[arg(long, value_name = "STEP", conflicts_with = "fresh")]
    pub done: Vec<String>,
    /// Leave out the rest of the loop item that failed
    #[arg(long, conflicts_with = "fresh")]
    pub skip_item: bool,
}

#[derive(Args)]
pub struct StatusOptions {
    /// A package or a checkpoint file
    pub package: Option<PathBuf>,
    /// List past runs and their attempts
    #[arg(long)]
    pub history: bool,
    #[command(flatten)]
    pub common: PackageOptions,
}

#[derive(Args)]
pub struct ReportOptions {
    /// A .dtsx or .yaml file, or an .ispac or .dtproj with --package
    pub package: PathBuf,
    /// Where to write the page [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub common: PackageOptions,
}

#[derive(Args)]
pub struct ResetOptions {
    /// A .dtsx or .yaml file, or an .ispac or .dtproj with --package
    pub package: PathBuf,
    #[command(flatten)]
    pub common: PackageOptions,
    #[command(flatten)]
    pub owner: OwnerOptions,
}

#[derive(Args)]
pub struct CheckOptions {
    /// Packages, or folders to look through
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub common: PackageOptions,
}

#[derive(Args)]
pub struct EvalOptions {
    #[arg(allow_hyphen_values = true)]
    pub expression: String,
    /// Give a variable; a number, true, false or a cast has its own type, and any other value is text
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = name_and_value)]
    pub sets: Vec<(String, String)>,
}

impl PackageOptions {
    pub fn load(&self) -> LoadOptions {
        LoadOptions {
            package: self.member.clone(),
            password: self.decrypt.as_ref().filter(|password| !password.is_empty()).map(Password::new),
            configurations: self.configurations.clone(),
        }
    }

    pub fn arguments(&self) -> Result<Arguments, String> {
        let argument = |(name, value), from_environment| Argument { name, value, withheld: false, from_environment };
        let environment = std::env::vars_os().filter_map(|(name, value)| {
            let name = name.to_str()?.strip_prefix(CONNECTION_PREFIX)?.to_owned();
            Some(argument((name, value.into_string().ok().filter(|value| !value.is_empty())?), true))
        });
        // Not left to the parser, whose message would repeat a password.
        let given = |option: &'static str| {
            move |text: &String| match name_and_value(text) {
                Ok(pair) if !pair.0.contains("://") => Ok(argument(pair, false)),
                _ => Err(format!("{option} takes NAME=VALUE")),
            }
        };
        let connections = environment.map(Ok).chain(self.connections.iter().map(given("--connection")));
        let (checkpoint, checkpoint_database) = match self.checkpoint.as_deref() {
            Some(url) if crate::checkpoint_url::is_url(url) => {
                crate::checkpoint_url::parse(url).map(|(shown, database)| (Some(shown), Some(database)))?
            }
            Some(text) => (Some(self.checkpoint_file(text).map_err(|cause| format!("--checkpoint: {cause}"))?), None),
            None => (None, None),
        };
        Ok(Arguments {
            sets: self.sets.iter().map(given("--set")).collect::<Result<_, _>>()?,
            connections: connections.collect::<Result<_, _>>()?,
            path_maps: self.path_maps.clone(),
            checkpoint,
            checkpoint_database,
            run_key: self.run_key.clone(),
            commit_every: self.commit_every,
            memory: self.memory,
            repeat_interrupted: self.repeat_interrupted,
            ..Arguments::default()
        })
    }

    fn checkpoint_file(&self, text: &str) -> Result<PathBuf, String> {
        let file = match text {
            _ if is_windows_path(text) => map_windows_path(text, &self.path_maps).map_err(|problem| problem.message)?,
            _ => std::path::absolute(text).map_err(|error| error.to_string())?,
        };
        let is_folder = file.is_dir() || text.ends_with(['/', '\\']);
        if is_folder { Err(format!("{} is a folder; name a file", file.display())) } else { Ok(file) }
    }
}

fn name_and_value(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((name, value)) if !name.trim().is_empty() => Ok((name.trim().to_owned(), value.to_owned())),
        _ => Err("it needs a name, `=` and a value".to_owned()),
    }
}

fn memory_size(text: &str) -> Result<usize, String> {
    // A bare number would be bytes, which is never what `--memory 512` means.
    let size = text.parse::<bytesize::ByteSize>().ok().filter(|_| text.ends_with(char::is_alphabetic));
    let bytes = size.and_then(|size| usize::try_from(size.as_u64()).ok()).filter(|bytes| *bytes > 0);
    bytes.ok_or_else(|| "it takes a size with its unit, such as 500MB or 4GiB".to_owned())
}

fn path_map(text: &str) -> Result<(String, PathBuf), String> {
    let (from, to) = name_and_value(text)?;
    if !is_windows_path(&from) {
        return Err(
            "FROM must start with a drive or `\\\\`; put the value in single quotes, or a shell drops its backslashes"
                .to_owned(),
        );
    }
    Ok((from, std::path::absolute(to).map_err(|error| error.to_string())?))
}
