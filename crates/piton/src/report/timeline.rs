//! A run's attempts, each as a bar of its steps on one scale.

use super::svg::text;
use crate::history::{Attempt, Run, State, inside};
use crate::output::{facts, moment, retries};
use crate::past::course;

const LANE: usize = 16;
const MOST_LANES: usize = 8;

pub fn timeline(run: &Run) -> String {
    let longest = run.0.iter().map(|attempt| attempt.end.at).max().unwrap_or(0).max(1);
    let row = |attempt: &Attempt| {
        // Those of the last are at the top of the page.
        let errors = attempt.errors().filter(|_| !std::ptr::eq(attempt, run.last()));
        let errors = errors.map(|(path, error)| path.map_or(error.to_owned(), |path| format!("{path}: {error}")));
        let setbacks = (attempt.steps.iter()).filter_map(|(path, step)| {
            Some(format!("{path}: {}, the last after: {}", retries(step)?, step.setback.as_ref()?))
        });
        let errors = setbacks.chain(errors);
        format!(
            r#"<li><b>Attempt {}</b> <span class="faint">{}</span> {}{}{}</li>"#,
            attempt.heading.number,
            moment(attempt.heading.began),
            text(&course(attempt)),
            bar(attempt, longest),
            errors.map(|error| format!(r#"<div class="earlier">{}</div>"#, text(&error))).collect::<String>()
        )
    };
    format!(r#"<ol class="attempts">{}</ol>"#, run.0.iter().map(row).collect::<String>())
}

fn bar(attempt: &Attempt, longest: u64) -> String {
    let percent = |time: u64| time as f64 * 100.0 / longest as f64;
    let (mut lanes, mut steps) = (Vec::new(), String::new());
    for (path, step) in attempt.steps_in_order() {
        // Only the latest iteration of a loop's steps is known, so the loop has a bar of its own.
        // A task's handlers run before and after it.
        let mut inner = attempt.steps.range(inside(path));
        let is_frame =
            step.iteration.is_none() && inner.any(|(_, inner)| (step.began..step.until).contains(&inner.began));
        if is_frame || matches!(step.state, State::Restored | State::Skipped) {
            continue;
        }
        let lane = lanes.iter().position(|free| *free <= step.began).unwrap_or(lanes.len().min(MOST_LANES - 1));
        lanes.resize(lanes.len().max(lane + 1), 0);
        lanes[lane] = step.until;
        let width = percent(step.until.saturating_sub(step.began)).max(0.3);
        // The inner picture cuts the name off at the bar's end.
        steps += &format!(
            r#"<svg class="{}" x="{:.2}%" y="{}" width="{width:.2}%" height="{}"><title>{}</title><rect width="100%" height="100%" rx="2"/><text x="4" y="11">{}</text></svg>"#,
            step.state.name(),
            percent(step.began).min(99.7),
            lane * LANE + 2,
            LANE - 2,
            text(&format!("{path}\n{}, {}", step.state.name(), facts(step))),
            text(path.rsplit('\\').next().filter(|_| width >= 4.0).unwrap_or_default())
        );
    }
    let height = lanes.len().max(1) * LANE + 2;
    let whole = format!(r#"<rect class="whole" width="{:.2}%" height="{height}" rx="3"/>"#, percent(attempt.end.at));
    format!(r#"<svg class="bar" width="100%" height="{height}">{whole}{steps}</svg>"#)
}
