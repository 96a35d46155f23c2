//! `run` and `resume`.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use piton_checkpoint::{Ending, RunInfo};
use piton_engine::{Action, Conclusion, Decision, Directives, Mode, Problem, Request, Stopped, Surroundings};
use piton_system::{Cancel, unix};
use serde_json::json;

use crate::cli::{ResumeOptions, RunOptions};
use crate::history::{State, kept_attempts};
use crate::loader::surroundings;
use crate::next::{Commands, show_commands, texts};
use crate::output::{MOST_NAMED, at_steps, counted, duration, in_one_line, moment, print, print_json, tell};
use crate::problems::{Exit, bad_command_line, refuse, show_problem};
use crate::progress::Progress;

pub fn run(options: &RunOptions, json: bool) -> Exit {
    execute(options, Mode::Run, Directives::default(), json)
}

pub fn resume(options: &ResumeOptions, json: bool) -> Exit {
    let (from, done) = (options.from.clone(), options.done.clone());
    execute(
        &options.run,
        Mode::Resume,
        Directives { from, done, skip_item: options.skip_item, changes_variables: true, ..Directives::default() },
        json,
    )
}

fn execute(options: &RunOptions, mode: Mode, directives: Directives, json: bool) -> Exit {
    let request = match request(options, mode, directives) {
        Ok(request) => request,
        Err(cause) => return bad_command_line(cause, json),
    };
    let (began, cancel, progress) = (Instant::now(), cancel_on_signals(), Progress::new(json));
    let surroundings = surroundings(&progress, &cancel);
    report(piton_engine::execute(&request, &surroundings), &request, &surroundings, &progress, began)
}

pub fn cancel_on_signals() -> Cancel {
    let cancel = Cancel::default();
    if let Err(error) = unix::cancel_on_signals(cancel.clone(), Exit::Cancelled as i32).and(unix::survive_size_limit())
    {
        tell(format!("warning: signals cannot be caught, and will act like a kill: {error}"));
    }
    cancel
}

/// Says how the attempt ended, and what to type next.
pub fn report(
    result: Result<Conclusion, Vec<Problem>>,
    request: &Request,
    surroundings: &Surroundings,
    progress: &Progress,
    began: Instant,
) -> Exit {
    let json = progress.json;
    let (state, problems) = ending(&result);
    let saved = progress.close(state, problems.iter().map(|problem| problem.diagnostic.message.clone()).collect());
    let refuse = |problems: &[Problem]| {
        let given = piton_engine::without_secrets(request, surroundings);
        let all = problems.iter().find_map(|problem| problem.arguments.as_deref()).unwrap_or(&given).clone();
        refuse(problems, &Commands::unrecorded(&request.package, all, given, &request.directives), json)
    };
    let succeeded = |outcome: &str| {
        if json {
            print_json(&json!({"event": "end", "outcome": outcome, "exit": 0}));
        }
        Exit::Success
    };
    match result {
        Err(problems) => refuse(&problems),
        Ok(Conclusion::Succeeded) => {
            tell(format!("The package succeeded in {}: {}.", duration(began.elapsed()), tally(progress)));
            tell_saving(saved);
            succeeded("succeeded")
        }
        Ok(Conclusion::AlreadyFinished(run)) => {
            let (started, finished) = (moment(run.started), moment(run.finished));
            tell(format!(
                "Nothing to do: the run that began at {started} succeeded at {finished}. Add --fresh to run it again."
            ));
            if !request.directives.from.is_empty() {
                tell("warning: --from has redone nothing, since a run that has succeeded keeps no checkpoint");
            }
            succeeded("already finished")
        }
        Ok(Conclusion::Planned { run, decisions, problems }) => {
            show_plan(run.as_deref(), &decisions, json);
            if problems.is_empty() { Exit::Success } else { refuse(&problems) }
        }
        Ok(Conclusion::Stopped(stopped)) => {
            show_stop(&stopped, &Commands::recorded(&request.package, stopped.arguments.clone()), progress, saved)
        }
    }
}

fn ending(result: &Result<Conclusion, Vec<Problem>>) -> (State, &[Problem]) {
    match result {
        Ok(Conclusion::Stopped(stopped)) => match stopped.ending {
            Ending::Cancelled => (State::Cancelled, &stopped.problems),
            Ending::Refused => (State::Refused, &stopped.problems),
            Ending::Failed | Ending::Succeeded => (State::Failed, &stopped.problems),
        },
        Ok(_) => (State::Succeeded, &[]),
        Err(problems) if Exit::of(problems) == Exit::DecisionNeeded => (State::Refused, problems),
        Err(problems) => (State::Failed, problems),
    }
}

fn tell_saving(saved: Duration) {
    if saved.as_millis() > 0 {
        tell(format!("Resuming saved {} of work.", duration(saved)));
    }
}

pub fn request(options: &RunOptions, mode: Mode, directives: Directives) -> Result<Request, String> {
    kept_attempts()?;
    // `resume` is the way past a limit that the environment sets for every run.
    let from_environment = std::env::var("PITON_MAX_AGE").ok().filter(|age| mode == Mode::Run && !age.is_empty());
    let from_environment =
        from_environment.map(|age| humantime::parse_duration(&age).map_err(|error| format!("PITON_MAX_AGE: {error}")));
    Ok(Request {
        package: options.package.clone(),
        load: options.common.load(),
        mode,
        fresh: options.fresh,
        dry_run: options.dry_run,
        arguments: options.common.arguments()?,
        directives: Directives {
            force: options.force,
            allow_duplicates: options.allow_duplicates,
            take_over: options.owner.take_over,
            ..directives
        },
        max_age: options.max_age.map(Ok).or(from_environment).transpose()?,
        unrecorded: false,
        logging: Default::default(),
    })
}

fn tally(progress: &Progress) -> String {
    let ran = format!("{} ran", counted(progress.ran.load(Relaxed), "step"));
    match progress.restored.load(Relaxed) {
        0 => ran,
        restored => format!("{ran}, {restored} restored"),
    }
}

fn show_plan(run: Option<&RunInfo>, decisions: &[Decision], json: bool) {
    tell(match run {
        Some(run) => format!("This would continue the run that began at {}.", moment(run.started)),
        None if decisions.iter().all(|decision| decision.action == Action::Run) => {
            "This would start a new run.".to_owned()
        }
        None => "This would be the run's first attempt under piton.".to_owned(),
    });
    let width = decisions.iter().map(|decision| decision.path.chars().count()).max().unwrap_or(0);
    for Decision { name, path, action, reason } in decisions {
        let action = match action {
            Action::Keep => "keep",
            Action::Resume => "resume",
            Action::Redo => "redo",
            Action::Run => "run",
            Action::Done => "done",
        };
        match json {
            true => {
                print_json(&json!({"event": "plan", "name": name, "path": path, "action": action, "reason": reason}))
            }
            false => print(format!("{action:<6}  {path:width$}  {reason}")),
        }
    }
}

fn show_stop(stopped: &Stopped, commands: &Commands, progress: &Progress, saved: Duration) -> Exit {
    let json = progress.json;
    stopped.problems.iter().for_each(|problem| show_problem(problem, json));
    let shown = progress.failed.lock().map(|failed| failed.clone()).unwrap_or_default();
    for (path, message) in stopped.failures.iter().filter(|(path, _)| !shown.contains(path)) {
        tell(format!("error: `{path}`, in an earlier attempt: {message}"));
    }
    let place = at_steps(stopped.failures.iter().map(|(path, _)| path.as_str()));
    let (exit, outcome, headline) = match stopped.ending {
        Ending::Cancelled => (Exit::Cancelled, "cancelled", "The package was cancelled".to_owned()),
        Ending::Refused => (Exit::DecisionNeeded, "refused", "The package needs a decision".to_owned()),
        Ending::Failed | Ending::Succeeded => (Exit::Failed, "failed", format!("The package failed{place}")),
    };
    tell(format!("{headline}: {}.", tally(progress)));
    tell_saving(saved);
    // The error itself may have scrolled away.
    for (path, message) in stopped.failures.iter().take(MOST_NAMED).filter(|(path, _)| shown.contains(path)) {
        let place = if stopped.failures.len() > 1 { format!("`{}`: ", in_one_line(path)) } else { String::new() };
        tell(format!("Cause: {place}{}", message.lines().next().unwrap_or_default()));
    }
    stopped.iterations.iter().for_each(|(path, iteration)| tell(format!("The loop `{path}` is at {iteration}.")));
    match &stopped.checkpoint {
        Some(file) if stopped.run_resumes => {
            tell(format!("Its progress is kept in {}, and `run` continues from there too.", file.display()))
        }
        Some(file) => {
            tell(format!("Its progress is kept in {}; `run` would start from the beginning.", file.display()))
        }
        None => tell("Its progress is not kept."),
    }
    let particular: Vec<_> = stopped.problems.iter().flat_map(|problem| &problem.remedies).collect();
    let next = if particular.is_empty() || stopped.checkpoint.is_none() {
        commands.spell(&stopped.remedies)
    } else {
        commands.spell(particular)
    };
    show_commands(&next);
    if json {
        let checkpoint = stopped.checkpoint.as_ref().map(|file| file.to_string_lossy());
        print_json(
            &json!({"event": "end", "outcome": outcome, "exit": exit as u8, "checkpoint": checkpoint, "next": texts(&next)}),
        );
    }
    exit
}
