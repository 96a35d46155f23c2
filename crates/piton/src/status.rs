//! `status` and `reset`.

use std::path::Path;

use piton_checkpoint::{Arguments, Content, Ending, Outcome, RunState, StepRecord};
use piton_engine::{Directives, FinishedRun, Mode, Problem, ProblemKind, Remedy, Request, RunStatus};
use piton_system::Cancel;
use serde_json::{Map, Value, json};

use crate::cli::{PackageOptions, ResetOptions, StatusOptions};
use crate::eval::json_value;
use crate::loader::{state_folder, surroundings};
use crate::next::Commands;
use crate::output::{counted, moment, print, print_json, tell};
use crate::problems::{Exit, bad_command_line, refuse, show_problem};
use crate::progress::Progress;

pub fn status(options: &StatusOptions, json: bool) -> Exit {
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
        Ok(show_runs(&runs, finished.as_ref(), true, json))
    })
}

pub fn reset(options: &ResetOptions, json: bool) -> Exit {
    with_request(&options.package, &options.common, json, |request, progress| {
        let files = piton_engine::reset(request, &surroundings(progress, &Cancel::default()))?;
        if files.is_empty() {
            tell("There is no checkpoint to discard.");
        }
        for file in files.iter().map(|file| file.to_string_lossy()) {
            tell(format!("Discarded {file}."));
            if json {
                print_json(&json!({"event": "reset", "checkpoint": file}));
            }
        }
        Ok(Exit::Success)
    })
}

fn with_request(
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

fn show_runs(runs: &[RunStatus], finished: Option<&FinishedRun>, in_detail: bool, json: bool) -> Exit {
    match finished.filter(|_| runs.is_empty()) {
        Some(run) if json => {
            let (started, finished) = (run.started.to_rfc3339(), run.finished.to_rfc3339());
            print_json(&json!({"state": "succeeded", "run": run.id, "started": started, "finished": finished}));
        }
        Some(run) => print(format!(
            "No run is unfinished. The one that began at {} succeeded at {}.",
            moment(run.started),
            moment(run.finished)
        )),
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
                run.package_name,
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
    for (path, record) in steps(state) {
        let outcome = outcome(record, status);
        if in_detail || !matches!(outcome, "succeeded" | "skipped") {
            print(format!("  {outcome:<11} {path}{}", details(record).replace('\n', "\n              ")));
        }
    }
    for (name, value) in variables(state).iter().filter(|_| in_detail) {
        print(format!("  variable    {name} = {value}"));
    }
    if let Some(run) = state.run.as_ref().filter(|_| status.holder.is_none()) {
        let commands = Commands::recorded(&run.package, run.arguments.clone());
        commands.spell([&Remedy::Resume]).iter().for_each(|next| print(format!("  next        {}", next.command)));
    }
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
    })
}

fn condition(status: &RunStatus, state: &RunState) -> &'static str {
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
fn steps(state: &RunState) -> Vec<(&str, &StepRecord)> {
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

fn outcome(record: &StepRecord, status: &RunStatus) -> &'static str {
    match record.last_verdict().map(|verdict| verdict.outcome) {
        Some(Outcome::Succeeded | Outcome::Completed) => "succeeded",
        Some(Outcome::Failed) => "failed",
        Some(Outcome::Skipped) => "skipped",
        None if status.holder.is_some() => "running",
        None => "interrupted",
    }
}

fn details(record: &StepRecord) -> String {
    let rows = record
        .note
        .as_ref()
        .and_then(piton_engine::rows_committed)
        .map(|rows| format!(", {} committed", counted(rows, "row")));
    let items = record.looping.as_ref().map(|looping| {
        let finished = counted(looping.finished, "iteration");
        let current = piton_engine::current_iteration(record).map(|iteration| format!(", now at {iteration}"));
        format!(", {finished} finished{}", current.unwrap_or_default())
    });
    let error =
        record.verdict.as_ref().and_then(|verdict| verdict.message.as_ref()).map(|message| format!(": {message}"));
    [rows, items, error].into_iter().flatten().collect()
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
