//! From dtexec's options to a request.

use std::path::{Path, PathBuf};

use clap::Parser;
use piton_checkpoint::Argument;
use piton_engine::{Directives, Mode, Request};
use piton_model::{CheckpointUsage, Location, Log, Password};

use super::console::{Console, LogFormat, Reporting};
use super::words::{Given, connections, first_item, items, unquoted};
use crate::cli::{Cli, Command};

pub struct Job {
    pub request: Request,
    pub console: Console,
    pub only_validates: bool,
    pub warnings_are_errors: bool,
    /// The `System::` variables that must have these values, each with the option that says so.
    pub expected: Vec<(&'static str, &'static str, String)>,
    pub wants_dump: bool,
}

impl Job {
    pub fn new(options: &[Given]) -> Result<Self, String> {
        let mut job = Job {
            request: from_environment()?,
            console: Console::default(),
            only_validates: false,
            warnings_are_errors: false,
            expected: Vec::new(),
            wants_dump: false,
        };
        for (name, value) in options {
            job.apply(name, value.as_deref()).map_err(|cause| format!("/{name}: {cause}"))?;
        }
        let has = |wanted| options.iter().any(|(name, _)| *name == wanted);
        match (has("File"), has("Project"), has("Package")) {
            (true, false, false) | (false, true, true) => Ok(job),
            _ => Err("name the package with /File, or with /Project and /Package".to_owned()),
        }
    }

    fn apply(&mut self, name: &'static str, given: Option<&str>) -> Result<(), String> {
        let (list, value) = (given.unwrap_or_default(), unquoted(given.unwrap_or_default()));
        match name {
            "File" | "Project" => self.request.package = local(&value)?,
            "Package" => self.request.load.package = Some(value),
            "Decrypt" => self.request.load.password = Some(Password::new(value)),
            "ConfigFile" => self.configure(absolute(&local(&value)?)?),
            "Set" => {
                let (path, Some(value)) = first_item(list) else { return Err("it takes PATH;VALUE".to_owned()) };
                let marked = path.get(..SENSITIVE.len()).is_some_and(|start| start.eq_ignore_ascii_case(SENSITIVE));
                self.set(if marked { &path[SENSITIVE.len()..] } else { &path }, unquoted(value), marked);
            }
            "Connection" => {
                let pairs = connections(list).ok_or("it takes NAME;CONNECTION_STRING")?;
                self.request.arguments.connections.extend(pairs.into_iter().map(|(name, value)| Argument { name, value, ..Argument::default() }));
            }
            "CheckFile" => {
                let file = if value.is_empty() { PathBuf::new() } else { absolute(&local(&value)?)? };
                self.request.arguments.checkpoint = None;
                self.request.arguments.checkpoint_database = None;
                self.property("CheckpointFileName", file.display());
            }
            "CheckPointing" => {
                let is_on = choice(given, [("on", true), ("off", false)])?;
                self.request.unrecorded = !is_on;
                self.property("SaveCheckpoints", is_on);
                self.usage(if is_on { CheckpointUsage::Always } else { CheckpointUsage::Never });
            }
            "Restart" => {
                use CheckpointUsage::{Always, IfExists, Never};
                let usage = choice(given, [("force", Always), ("deny", Never), ("ifPossible", IfExists)])?;
                self.request.unrecorded &= usage == Never;
                // PITON_CHECKPOINT would otherwise resume whatever the package's usage.
                self.request.fresh = usage == Never && self.request.arguments.checkpoint.is_some();
                self.usage(usage);
            }
            "MaxConcurrent" if value.trim().parse::<i32>().is_ok_and(|count| count > 0 || count == -1) => self.property("MaxConcurrentExecutables", value.trim()),
            "MaxConcurrent" => return Err("it takes a count, or -1".to_owned()),
            "Validate" => self.only_validates = true,
            "WarnAsError" => self.warnings_are_errors = true,
            "VerifyBuild" => {
                let numbers = items(&value).iter().map(|number| number.trim().parse::<i32>()).collect::<Result<Vec<_>, _>>();
                let numbers = numbers.ok().filter(|numbers| numbers.len() <= 3).ok_or("it takes MAJOR[;MINOR[;BUILD]]")?;
                let parts = ["VersionMajor", "VersionMinor", "VersionBuild"].into_iter().zip(numbers);
                self.expected.extend(parts.map(|(part, number)| (name, part, number.to_string())));
            }
            "VerifyPackageID" => self.expected.push((name, "PackageID", value)),
            "VerifyVersionID" => self.expected.push((name, "VersionGUID", value)),
            "Reporting" => self.console.reporting = given.map_or(Ok(Reporting::default()), Reporting::parse)?,
            "ConsoleLog" => {
                self.console.log_formats.push(LogFormat::parse(list)?);
                self.request.logging.is_observed = true;
            }
            "Sum" => self.console.sums = true,
            "Logger" => self.add_log(list)?,
            "VLog" => {
                self.request.logging.is_verbose = true;
                given.map(|_| self.add_file_log(&value)).transpose()?;
            }
            "Dump" | "DumpOnError" => self.wants_dump = true,
            "CallerInfo" | "Rem" | "X86" => {}
            "VerifySigned" => return Err("piton cannot check a package's signature".to_owned()),
            "Parameter" => return Err(r"it belongs to the SSIS catalog; use /Set '\Package.Variables[$Package::NAME];VALUE'".to_owned()),
            _ => return Err("piton runs packages from files, not from SQL Server or its catalog; export the package, and use /File or /Project".to_owned()),
        }
        Ok(())
    }

    /// Undoes each earlier `/Set` that the file also sets. A file that cannot be read is reported when the package loads.
    fn configure(&mut self, file: PathBuf) {
        let entries = piton_formats::read_configuration(&file).unwrap_or_default();
        let is_undone =
            |earlier: &Argument| entries.iter().any(|(path, _)| piton_formats::replaces(path, &earlier.name));
        self.request.arguments.sets.retain(|earlier| !is_undone(earlier));
        self.request.load.configurations.push(file);
    }

    fn add_log(&mut self, list: &str) -> Result<(), String> {
        let (provider, Some(place)) = first_item(list) else { return Err("it takes PROVIDER;CONNECTION".to_owned()) };
        match provider.to_lowercase() {
            class if class.contains("logprovidertextfile") || class == TEXT_LOG_CLASS => {
                self.add_file_log(&unquoted(place))?
            }
            class if class.contains("logprovidersqlserver") || class == TABLE_LOG_CLASS => {
                self.request.logging.logs.push(Log::Table(unquoted(place)))
            }
            _ => {
                return Err(format!(
                    "{provider} is not supported; use DTS.LogProviderTextFile or DTS.LogProviderSQLServer"
                ));
            }
        }
        Ok(())
    }

    fn add_file_log(&mut self, file: &str) -> Result<(), String> {
        let path = absolute(&local(file)?)?.display().to_string();
        self.request.logging.files.push((file.to_owned(), Location::Path(path.into())));
        Ok(())
    }

    fn usage(&mut self, usage: CheckpointUsage) {
        self.property("CheckpointUsage", format_args!("{usage:?}"));
    }

    fn property(&mut self, name: &str, value: impl ToString) {
        self.set(&format!("\\Package.Properties[{name}]"), value.to_string(), false);
    }

    fn set(&mut self, path: &str, value: String, withheld: bool) {
        let sets = &mut self.request.arguments.sets;
        sets.retain(|earlier| earlier.name != path);
        sets.push(Argument { name: path.to_owned(), value, withheld, from_environment: false });
    }
}

/// A job that was written for Windows names its files there.
pub fn local(path: &str) -> Result<PathBuf, String> {
    piton_engine::local_path(path, &from_environment()?.arguments.path_maps)
        .map_err(|_| format!("`{path}` is a Windows path; map it with PITON_MAP_PATH, as in 'C:\\Data=/srv/data'"))
}

const TEXT_LOG_CLASS: &str = "{59b2c6a5-663f-4c20-8863-c83f9b72e2eb}";
const TABLE_LOG_CLASS: &str = "{6aa833a1-e4b2-4431-831b-de695049dc61}";
const SENSITIVE: &str = "$Sensitive::";

/// What `piton run` would take from the `PITON_` variables.
fn from_environment() -> Result<Request, String> {
    match Cli::try_parse_from(["piton", "run", "package"]).map_err(|error| error.to_string())?.command {
        Command::Run(options) => crate::run::request(&options, Mode::Run, Directives::default()),
        _ => Err("the environment cannot be read".to_owned()),
    }
}

fn absolute(path: &Path) -> Result<PathBuf, String> {
    std::path::absolute(path).map_err(|error| error.to_string())
}

/// The first is the default.
fn choice<T: Copy, const N: usize>(given: Option<&str>, choices: [(&str, T); N]) -> Result<T, String> {
    let chosen = choices.iter().find(|(name, _)| given.is_none_or(|given| unquoted(given).eq_ignore_ascii_case(name)));
    chosen
        .map(|(_, value)| *value)
        .ok_or_else(|| format!("it takes one of {}", choices.map(|(name, _)| name).join(", ")))
}
