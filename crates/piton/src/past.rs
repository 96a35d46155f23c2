//! What `status` says from the history.

use serde_json::{Value, json};

use crate::history::{Attempt, Heading, History, Run, State, Step};
use crate::output::{at_steps, counted, duration, facts, in_one_line, moment, print, print_json};
use crate::problems::Exit;

/// `status --history`.
pub fn show_history(histories: &[History], run_key: Option<&str>, json: bool) -> Exit {
    let mut runs: Vec<_> = histories.iter().flat_map(History::runs).collect();
    runs.retain(|run| run_key.is_none() || run.last().heading.run_key.as_deref() == run_key);
    // The latest ends up beside the prompt.
    runs.sort_by_key(|run| run.last().heading.began);
    if runs.is_empty() && !json {
        print("No run is on record.");
    }
    for run in &runs {
        let Attempt { heading, end, .. } = run.last();
        if json {
            print_json(&json!({
                "state": end.state.name(),
                "package": heading.package.to_string_lossy(),
                "run": heading.run,
                "run_key": heading.run_key,
                "attempts": attempts_as_json(Some(run)),
            }));
            continue;
        }
        let key = heading.run_key.as_ref().map(|key| format!(", key `{key}`")).unwrap_or_default();
        let attempts = counted(heading.number, "attempt");
        print(in_one_line(&format!(
            "{}: {}; {} in {attempts}{key}",
            heading.name,
            end.state.name(),
            duration(run.took())
        )));
        for attempt in &run.0 {
            show_attempt(attempt);
            let cause = attempt.errors().next().filter(|_| attempt.end.state != State::Succeeded);
            cause.iter().flat_map(|(_, cause)| cause.lines().next()).for_each(|cause| show_line("", cause));
        }
    }
    Exit::Success
}

pub fn show_attempts(run: &Run) {
    run.0.iter().for_each(show_attempt);
}

fn show_attempt(attempt: &Attempt) {
    let Heading { number, began, .. } = &attempt.heading;
    show_line(&format!("attempt {number}"), &format!("{}  {}", moment(*began), course(attempt)));
}

/// In the two columns of `status`.
pub fn show_line(label: &str, text: &str) {
    print(format!("  {label:<11} {}", text.replace('\n', "\n              ")));
}

/// The steps of a run that keeps no checkpoint any more.
pub fn show_steps(run: &Run) {
    for (path, step) in run.last().steps_in_order() {
        let step = run.performed(path).unwrap_or(step);
        let facts = if step.times == 0 { String::new() } else { format!(", {}", facts(step)) };
        show_line(step.state.name(), &format!("{}{facts}", in_one_line(path)));
    }
}

/// As in "failed after 3.0 s at `Load`".
pub fn course(attempt: &Attempt) -> String {
    let link = match attempt.end.state {
        State::Running => "for",
        State::Succeeded => "in",
        State::Killed => "after at least",
        _ => "after",
    };
    let place = at_steps(attempt.places().into_iter());
    format!("{} {link} {}{place}", attempt.end.state.name(), duration(attempt.took()))
}

pub fn attempts_as_json(run: Option<&Run>) -> Vec<Value> {
    let step = |(path, step): (&str, &Step)| {
        json!({
            "path": path,
            "outcome": step.state.name(),
            "seconds": step.took().as_secs_f64(),
            "rows_read": step.rows.map(|rows| rows.read),
            "retries": step.retries,
            "error": step.error,
        })
    };
    let attempt = |attempt: &Attempt| {
        json!({
            "attempt": attempt.heading.number,
            "started": attempt.heading.began.to_rfc3339(),
            "outcome": attempt.end.state.name(),
            "seconds": attempt.took().as_secs_f64(),
            "problems": attempt.end.problems,
            "steps": attempt.steps_in_order().into_iter().map(step).collect::<Vec<_>>(),
        })
    };
    run.iter().flat_map(|run| &run.0).map(attempt).collect()
}
