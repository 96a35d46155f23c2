//! `status` and `reset`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use piton_checkpoint::{Arguments, Content, Ending, Outcome, RunState, StepKey, StepRecord};
use piton_engine::{Directives, FinishedRun, Mode, Problem, ProblemKind, Remedy, Request, RunStatus};
use piton_model::Diagnostic;
use piton_system::Cancel;
use serde_json::{Map, Value, json};

use crate::cli::{PackageOptions, ResetOptions, StatusOptions};
use crate::eval::json_value;
use crate::history::{History, Run, State};
use crate::loader::{state_folder, surroundings};
use crate::next::{Commands, Next};
use crate::output::{counted, duration, grouped, in_one_line, moment, print, print_json, retries, rows, tell};
use crate::past::{self, show_line};
use crate::problems::{Exit, bad_command_line, refuse, show_problem};
use crate::progress::Progress;

pub fn status(options: &StatusOptions, json: bool) -> Exit {
    let history = options.package.as_ref().map(|path| History::of(path, options.common.member.as_deref()));
    if options.history {
        if let Some((path, _)) = options.package.as_ref().zip(history.as_ref()).filter(is_unheard_of) {
            show_problem(
                &Problem::new(ProblemKind::NotFound, Diagnostic::new(format!("there is no {}", path.display()))),
                json,
            );
            return Exit::NotFound;
        }
        let histories = history.map_or_else(History::all, |history| vec![history]);
        return past::show_history(&histories, options.common.run_key.as_deref(), json);
    }
    let Some(path) = &options.package else {
        let runs = match options.common.arguments() {
            Err(cause) => return bad_command_line(cause, json),
            Ok(Arguments { checkpoint_database: Some(database), run_key, .. }) => {
                match piton_engine::unfinished_in_database(&database, run_key.as_deref()) {
                    Ok(runs) => runs,
                    Err(problem) => {
                        return refuse(&[problem], &Commands::recorded(Path::new(""), Arguments::default()), json);
                    }
                }
            }
            Ok(Arguments { checkpoint: Some(file), .. }) => RunStatus::of(file).into_iter().collect(),
            Ok(arguments) => {
                state_folder().map(|folder| piton_engine::unfinished_runs(&folder, &arguments)).unwrap_or_default()
            }
        };
        return show_runs(&runs, None, false, json);
    };
    if path.is_file() && !piton_formats::is_package(path) && !piton_formats::is_project(path) {
        return show_runs(&Vec::from_iter(RunStatus::of(path.clone())), None, true, json);
    }
    with_request(path, &options.common, json, |request, progress| {
        let (runs, finished) = piton_engine::status(request, &surroundings(progress, &Cancel::default()))?;
        let finished = finished.map(|finished| (history.and_then(|history| history.run(&finished.id)), finished));
        Ok(show_runs(&runs, finished.as_ref(), true, json))
    })
}

/// A package that has been removed may still have a history.
fn is_unheard_of((path, history): &(&PathBuf, &History)) -> bool {
    !path.exists() && history.attempts().next().is_none()
}

pub fn reset(options: &ResetOptions, json: bool) -> Exit {
    with_request(&options.package, &options.common, json, |request, progress| {
        let directives = Directives { take_over: options.owner.take_over, ..Directives::default() };
        let files = piton_engine::reset(
            &Request { directives, ..request.clone() },
            &surroundings(progress, &Cancel::default()),
        )?;
        if files.is_empty() {
            tell("There is no checkpoint to discard.");
        }
        for file in files.iter().map(|file| file.to_string_lossy()) {
            tell(format!("Discarded {file}."));
            if json {
                print_json(&json!({"event": "reset", "checkpoint": file}));
            }
        }
        if let Some(key) = &request.arguments.run_key {
            tell(format!("The next `run` with the key `{key}` starts over, even if that key had succeeded."));
        }
        Ok(Exit::Success)
    })
}

pub fn with_request(
    package: &Path,
    options: &PackageOptions,
    json: bool,
    action: impl FnOnce(&Request, &Progress) -> Result<Exit, Vec<Problem>>,
) -> Exit {
    let arguments = match options.arguments() {
        Ok(arguments) => arguments,
        Err(cause) => return bad_command_line(cause, json),
    };
    let directives = Directives::default();
    let request = Request {
        package: package.to_owned(),
        load: options.load(),
        mode: Mode::Run,
        fresh: false,
        dry_run: false,
        arguments,
        directives,
        max_age: None,
        unrecorded: false,
        logging: Default::default(),
    };
    let progress = Progress::new(false);
    action(&request, &progress).unwrap_or_else(|problems| {
        let arguments = piton_engine::without_secrets(&request, &surroundings(&progress, &Cancel::default()));
        refuse(&problems, &Commands::recorded(package, arguments), json)
    })
}

fn show_runs(runs: &[RunStatus], finished: Option<&(Option<Run>, FinishedRun)>, in_detail: bool, json: bool) -> Exit {
    match finished.filter(|_| runs.is_empty()) {
        Some((past, run)) if json => {
            let (started, finished) = (run.started.to_rfc3339(), run.finished.to_rfc3339());
            let attempts = past::attempts_as_json(past.as_ref());
            print_json(
                &json!({"state": "succeeded", "run": run.id, "started": started, "finished": finished, "attempts": attempts}),
            );
        }
        Some((past, run)) => {
            let (started, finished) = (moment(run.started), moment(run.finished));
            print(format!("No run is unfinished. The one that began at {started} succeeded at {finished}."));
            past.iter().for_each(past::show_attempts);
            past.iter().for_each(past::show_steps);
        }
        None if runs.is_empty() && !json => print("No run is unfinished."),
        None => {}
    }
    let mut exit = Exit::Success;
    for run in runs {
        match &run.state {
            Ok(state) if json => print_json(&as_json(run, state)),
            Ok(state) => show_run(run, state, in_detail),
            Err(problem) => {
                show_problem(&Problem::new(ProblemKind::Failed, problem.clone()), json);
                exit = Exit::Failed;
            }
        }
    }
    exit
}

fn show_run(status: &RunStatus, state: &RunState, in_detail: bool) {
    let condition = condition(status, state);
    match &state.run {
        Some(run) => {
            let key = run.arguments.run_key.as_ref().map(|key| format!(", key `{key}`")).unwrap_or_default();
            print(format!(
                "{}: {condition}; began at {}, attempt {}{key}",
                in_one_line(&run.package_name),
                moment(run.started),
                run.attempt
            ));
            let member = run.arguments.package.as_ref().map(|name| format!(", {name}")).unwrap_or_default();
            print(format!("  package     {}{member}", run.package.display()));
        }
        None => print(format!("Package {}: {condition}", state.package_id)),
    }
    print(format!("  checkpoint  {}", status.checkpoint.display()));
    status.holder.iter().for_each(|holder| print(format!("  held by     {holder}")));
    let past = past_of(state);
    past.iter().for_each(past::show_attempts);
    // A checkpoint knows nothing of a step that has yet to change anything.
    let (recorded, blank) = (steps(state), StepRecord::default());
    let known: HashSet<_> = recorded.iter().map(|(path, _)| *path).collect();
    let open = past.iter().flat_map(|run| run.last().steps_in_order());
    let open =
        open.filter(|(path, step)| matches!(step.state, State::Running | State::Killed) && !known.contains(path));
    for (path, record) in recorded.iter().copied().chain(open.map(|(path, _)| (path, &blank))) {
        let outcome = outcome(record, status);
        if in_detail || !matches!(outcome, "succeeded" | "skipped") {
            let timing = past.as_ref().and_then(|run| timing(run, path)).unwrap_or_default();
            show_line(outcome, &format!("{}{timing}{}", in_one_line(path), details(record)));
            let setback = past.as_ref().and_then(|run| run.last().steps.get(path)?.setback.as_ref());
            setback
                .filter(|_| record.verdict.is_none())
                .into_iter()
                .for_each(|cause| show_line("", &format!("retried after: {cause}")));
        }
    }
    let own_error = state.steps.get(&StepKey::ROOT).and_then(|root| root.verdict.as_ref()?.message.as_ref());
    match &past {
        Some(run) => run.last().end.problems.iter().for_each(|problem| show_line("cause", problem)),
        None => own_error.iter().for_each(|problem| show_line("cause", problem)),
    }
    for (name, value) in variables(state).iter().filter(|_| in_detail) {
        print(format!("  variable    {name} = {value}"));
    }
    if let Some(run) = state.run.as_ref().filter(|_| status.holder.is_none()) {
        let commands = Commands::recorded(&run.package, run.arguments.clone());
        for Next { command, effect } in commands.spell([&Remedy::Resume]) {
            // What follows the semicolon is what the command lacks.
            let lack = effect.split_once("; ").map(|(_, lack)| format!("  # {lack}")).unwrap_or_default();
            show_line("next", &format!("{command}{lack}"));
        }
    }
}

fn past_of(state: &RunState) -> Option<Run> {
    let run = state.run.as_ref()?;
    // The latest attempt may have been on another machine.
    let is_current = |past: &Run| past.last().heading.number == run.attempt;
    History::of(&run.package, run.arguments.package.as_deref()).run(&run.id).filter(is_current)
}

fn timing(run: &Run, path: &str) -> Option<String> {
    let step = run.performed(path).filter(|step| step.times > 0 && step.state != State::Waiting)?;
    let rows = step.rows.map(|rows| {
        let bytes = rows.bytes.filter(|(_, all)| *all > 0 && step.state != State::Succeeded);
        let share = bytes.map(|(read, all)| format!(" ({}%)", (read as f64 / all as f64 * 100.0) as u8));
        format!(", {} read{}", grouped(rows.reached), share.unwrap_or_default())
    });
    let retries = retries(step).map(|retries| format!(", {retries}"));
    Some(format!(", {}{}{}", duration(step.took()), retries.unwrap_or_default(), rows.unwrap_or_default()))
}

fn as_json(status: &RunStatus, state: &RunState) -> Value {
    let step = |(path, record): (&str, &StepRecord)| {
        json!({
            "name": path.rsplit('\\').next(),
            "path": path,
            "outcome": outcome(record, status),
            "error": record.verdict.as_ref().and_then(|verdict| verdict.message.as_ref()),
            "rows_committed": record.note.as_ref().and_then(piton_engine::rows_committed),
            "iterations": record.looping.as_ref().map(|looping| looping.finished),
        })
    };
    let run = state.run.as_ref();
    json!({
        "state": condition(status, state),
        "package": run.map(|run| run.package.to_string_lossy()),
        "checkpoint": status.checkpoint.to_string_lossy(),
        "run": run.map(|run| &run.id),
        "run_key": run.and_then(|run| run.arguments.run_key.as_ref()),
        "started": run.map(|run| run.started.to_rfc3339()),
        "attempt": run.map(|run| run.attempt),
        "holder": status.holder,
        "steps": steps(state).into_iter().map(step).collect::<Vec<_>>(),
        "variables": variables(state),
        "attempts": past::attempts_as_json(past_of(state).as_ref()),
    })
}

pub fn condition(status: &RunStatus, state: &RunState) -> &'static str {
    match state.run.as_ref().and_then(|run| run.ending) {
        _ if status.holder.is_some() => "running",
        Some(Ending::Succeeded) => "succeeded",
        Some(Ending::Failed) => "failed",
        Some(Ending::Cancelled) => "cancelled",
        Some(Ending::Refused) => "refused",
        None => "interrupted",
    }
}

/// In the order in which they ended, and then those that have not.
pub fn steps(state: &RunState) -> Vec<(&str, &StepRecord)> {
    let records = state.steps.iter().filter(|(key, record)| {
        !key.is_root() && **record != StepRecord { name: record.name.clone(), ..StepRecord::default() }
    });
    let mut steps: Vec<_> = records
        .map(|(key, record)| {
            let known = [Some(&record.name), state.footprints.get(key).map(|footprint| &footprint.name)];
            (known.into_iter().flatten().find(|name| !name.is_empty()).map_or(key.id(), String::as_str), record)
        })
        .collect();
    steps.sort_by_key(|(_, record)| record.verdict.as_ref().map_or(u64::MAX, |verdict| verdict.ticket));
    steps
}

pub fn outcome(record: &StepRecord, status: &RunStatus) -> &'static str {
    match record.last_verdict().map(|verdict| verdict.outcome) {
        Some(Outcome::Succeeded | Outcome::Completed) => "succeeded",
        Some(Outcome::Failed) => "failed",
        Some(Outcome::Skipped) => "skipped",
        None if status.holder.is_some() => "running",
        None => "interrupted",
    }
}

fn details(record: &StepRecord) -> String {
    let committed =
        record.note.as_ref().and_then(piton_engine::rows_committed).map(|count| format!(", {} committed", rows(count)));
    let items = record.looping.as_ref().map(|looping| {
        let finished = counted(looping.finished, "iteration");
        let current = piton_engine::current_iteration(record).map(|iteration| format!(", now at {iteration}"));
        format!(", {finished} finished{}", current.unwrap_or_default())
    });
    let error =
        record.verdict.as_ref().and_then(|verdict| verdict.message.as_ref()).map(|message| format!(": {message}"));
    [committed, items, error].into_iter().flatten().collect()
}

fn variables(state: &RunState) -> Map<String, Value> {
    let shown = state.variables.iter().filter_map(|(key, record)| {
        let owner =
            state.footprints.get(&key.owner).filter(|_| !key.owner.is_root()).map(|owner| format!("{}\\", owner.name));
        let value = match record.current()? {
            Content::Scalar(value) | Content::Boxed(value) => json_value(value),
            Content::Rows(rows) => format!("a recordset of {}", counted(rows.rows as u64, "row")).into(),
            Content::Empty => Value::Null,
            Content::Secret { .. } => "***".into(),
        };
        Some((format!("{}{}::{}", owner.unwrap_or_default(), key.namespace, key.name), value))
    });
    shown.collect()
}
