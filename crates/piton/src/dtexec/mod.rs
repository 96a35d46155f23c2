//! `piton dtexec`: the options, output and exit codes that schedulers expect of SSIS's own runner.

mod console;
mod options;
mod words;

use std::ffi::OsString;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use chrono::Local;
use piton_engine::{Conclusion, Event, Observer, Problem};
use piton_model::Package;

use crate::loader::surroundings;
use crate::output::print;
use crate::problems::Exit;
use crate::run;
use options::Job;

pub const HELP: &str = r"Usage: dtexec /F[ile] PACKAGE [options]
       dtexec /Proj[ect] PROJECT /Pack[age] NAME [options]

Options start with / or -, and ignore case.

  /Set [$Sensitive::]PATH;VALUE        a property, variable or parameter
  /Conn[ection] NAME_OR_ID;STRING      replaces a connection
  /Conf[igFile] FILE                   applies an XML configuration
  /De[crypt] PASSWORD
  /Com[mandFile] FILE                  reads more options
  /CheckF[ile] [FILE]                  CheckpointFileName
  /CheckP[ointing] [on|off]            on saves checkpoints and needs one; off records nothing
  /Res[tart] [deny|force|ifPossible]   CheckpointUsage
  /M[axConcurrent] COUNT
  /Va[lidate], /W[arnAsError]
  /VerifyB[uild] MAJOR[;MINOR[;BUILD]], /VerifyP[ackageID] ID, /VerifyV[ersionID] ID
  /Rep[orting] N|V|[EWICDP][;EXCLUDED...]
  /Cons[oleLog] [NCOSGXMT][;I|E;SOURCE...]
  /L[ogger] PROVIDER;CONNECTION, /VLog [FILE], /Su[m]

The PITON_ variables of `piton run` apply too.";

/// The options, if the program was started as `dtexec` or as `piton dtexec`.
pub fn arguments() -> Option<Vec<OsString>> {
    let mut words = std::env::args_os();
    let is_linked = Path::new(&words.next()?).file_stem()?.eq_ignore_ascii_case("dtexec");
    (is_linked || words.next()? == "dtexec").then(|| words.collect())
}

/// For a command line in which `--json` comes before `dtexec`.
pub fn not_first() -> Exit {
    crate::output::tell("error: dtexec has its own output, and does not take --json");
    Exit::BadCommandLine
}

pub fn dtexec(words: Vec<OsString>) -> Exit {
    print(format!("piton dtexec\nVersion {}\n", env!("CARGO_PKG_VERSION")));
    let words = words.into_iter().map(OsString::into_string).collect::<Result<_, _>>();
    let job =
        words.map_err(|_| "an argument is not UTF-8 text".to_owned()).and_then(words::options).and_then(|options| {
            let wants_help = options.is_empty() || options.iter().any(|(name, _)| matches!(*name, "?" | "Help"));
            (!wants_help).then(|| Job::new(&options)).transpose()
        });
    match job {
        Ok(Some(job)) => execute(&job),
        Ok(None) => {
            print(HELP);
            Exit::Success
        }
        Err(cause) => {
            print(format!("{cause}."));
            Exit::BadCommandLine
        }
    }
}

fn execute(job: &Job) -> Exit {
    let time = || Local::now().format("%-I:%M:%S %p").to_string();
    let (started, began, cancel) = (time(), Instant::now(), run::cancel_on_signals());
    print(format!("Started:  {started}"));
    if job.wants_dump {
        job.console.observe(Event::Note("piton writes no dump files; `piton status` shows the state of a failed run"));
    }
    let surroundings = surroundings(&job.console, &cancel);
    let is_checked = job.only_validates || job.warnings_are_errors || !job.expected.is_empty();
    let checked = is_checked
        .then(|| piton_engine::validate(&job.request, &surroundings).and_then(|package| verify(job, package)));
    let result = match checked {
        Some(Err(problems)) => Some(Err(problems)),
        _ if job.only_validates => None,
        _ => Some(piton_engine::execute(&job.request, &surroundings)),
    };
    let problems = match &result {
        Some(Err(problems)) => problems.as_slice(),
        Some(Ok(Conclusion::Stopped(stopped))) => &stopped.problems,
        _ => &[],
    };
    let source = job.request.package.file_stem().unwrap_or_default().to_string_lossy();
    problems.iter().for_each(|problem| job.console.error(&source, &problem.diagnostic));
    let exit = match result
        .map_or(Exit::Success, |result| run::report(result, &job.request, &surroundings, &job.console.progress, began))
    {
        Exit::DecisionNeeded => Exit::Failed,
        exit => exit,
    };
    let action = if job.only_validates { "validation" } else { "execution" };
    print(match exit {
        Exit::Success => format!("DTExec: The package {action} returned DTSER_SUCCESS (0)."),
        Exit::Cancelled => format!("DTExec: The package {action} returned DTSER_CANCELED (3)."),
        Exit::NotFound | Exit::CannotLoad => format!("Could not load package \"{}\".", job.request.package.display()),
        Exit::BadCommandLine => "DTExec: Could not apply the options to the package.".to_owned(),
        Exit::Failed | Exit::DecisionNeeded => format!("DTExec: The package {action} returned DTSER_FAILURE (1)."),
    });
    print(format!("Started:  {started}\nFinished: {}\nElapsed:  {:.3} seconds", time(), began.elapsed().as_secs_f64()));
    exit
}

fn verify(job: &Job, package: &Package) -> Result<(), Vec<Problem>> {
    let bare = |text: &str| text.trim().trim_matches(['{', '}']).to_uppercase();
    for (option, name, expected) in &job.expected {
        let saved = package.system_values.iter().find(|(known, _)| known == name).map(|(_, value)| value.to_string());
        let found = if *name == "PackageID" { package.root.id.clone() } else { saved.unwrap_or_default() };
        if bare(&found) != bare(expected) {
            return Err(
                Problem::failed(format!("/{option}: the package's {name} is `{found}`, not `{expected}`")).into()
            );
        }
    }
    if job.warnings_are_errors && job.console.has_warned.load(Relaxed) {
        return Err(Problem::failed("/WarnAsError: validation gave a warning").into());
    }
    Ok(())
}
