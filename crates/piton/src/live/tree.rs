//! The steps as lines of text, one inside another.

use std::collections::HashMap;
use std::time::Duration;

use console::{Style, measure_text_width, pad_str, truncate_str};
use piton_model::Step as Defined;

use super::pace::{Estimate, Pace};
use super::window::{Part, Weight, window};
use crate::history::{Attempt, History, Micros, State, Step, inside};
use crate::outline::{below, running_order};
use crate::output::{duration, facts, grouped, in_one_line, iteration, retries};

const BAR: usize = 12;

pub struct Tree {
    /// The paths inside each path, in running order. The package's own is empty.
    children: HashMap<String, Vec<String>>,
    /// How many of the attempt's steps have been looked for in `children`.
    placed: usize,
    /// With the start of the execution that each follows.
    paces: HashMap<String, (Micros, Pace)>,
    last_counts: HashMap<String, Option<u64>>,
}

struct Row<'a> {
    path: String,
    label: String,
    step: &'a Step,
}

impl Tree {
    pub fn new(root: &Defined) -> Self {
        let mut children = HashMap::new();
        let mut pending = vec![(String::new(), root)];
        while let Some((path, step)) = pending.pop() {
            let members = step.body().map(running_order).unwrap_or_default().into_iter();
            let members: Vec<_> = members.map(|member| (below(&path, &member.name), member)).collect();
            children.insert(path, members.iter().map(|(path, _)| path.clone()).collect());
            pending.extend(members);
        }
        Self { children, placed: 0, paces: HashMap::new(), last_counts: HashMap::new() }
    }

    /// At most `height` lines of at most `width` columns. Where not all fit, they are those around the work in hand.
    pub fn draw(
        &mut self,
        attempt: &Attempt,
        history: &History,
        now: Micros,
        width: usize,
        height: usize,
    ) -> Vec<String> {
        if self.placed != attempt.steps.len() {
            attempt.steps.keys().for_each(|path| self.place(path));
            self.placed = attempt.steps.len();
        }
        let waiting = Step::default();
        let rows = self.rows(attempt, &waiting, self.children.len() <= height + 1);
        let parts = window(&weights(&rows), height);
        let shown = parts.iter().filter_map(|part| if let Part::Row(row) = part { Some(&rows[*row]) } else { None });
        let names = shown.map(|row| measure_text_width(&row.label)).max().unwrap_or(0).min(width * 2 / 5);
        let lines = parts.iter().enumerate().map(|(place, part)| match *part {
            Part::Gap(count) => {
                let side = if place == 0 {
                    " above"
                } else if place + 1 == parts.len() {
                    " below"
                } else {
                    ""
                };
                style(State::Waiting).apply_to(format!("  {count} more{side}")).to_string()
            }
            Part::Row(row) => {
                let Row { path, label, step } = &rows[row];
                let details = match step.state {
                    State::Running => self.running(path, step, history, now, width.saturating_sub(names + 2)),
                    State::Waiting => String::new(),
                    State::Restored | State::Skipped => step.state.name().to_owned(),
                    State::Succeeded => facts(step),
                    state => format!("{}, {}", state.name(), facts(step)),
                };
                let label = pad_str(label, names, console::Alignment::Left, Some("…"));
                format!("{}  {details}", style(step.state).apply_to(label))
            }
        });
        lines.map(|line| truncate_str(line.trim_end(), width, "…").into_owned()).collect()
    }

    /// Handlers and the steps of child packages are known only once they run.
    fn place(&mut self, path: &str) {
        if !self.children.contains_key(path) {
            let parent = path.rsplit_once('\\').map_or("", |(parent, _)| parent);
            self.place(parent);
            self.children.entry(parent.to_owned()).or_default().push(path.to_owned());
            self.children.insert(path.to_owned(), Vec::new());
        }
    }

    fn rows<'a>(&self, attempt: &'a Attempt, waiting: &'a Step, opens_all: bool) -> Vec<Row<'a>> {
        let members = |parent: &str, depth: usize| {
            let skipped = if parent.is_empty() { 0 } else { parent.len() + 1 };
            self.children.get(parent).into_iter().flatten().rev().map(move |path| (path, skipped, depth))
        };
        let (mut rows, mut pending): (_, Vec<_>) = (Vec::new(), members("", 0).collect());
        while let Some((path, skipped, depth)) = pending.pop() {
            let step = attempt.steps.get(path).unwrap_or(waiting);
            // A step's handlers run after its end.
            let has_work_inside = || attempt.steps.range(inside(path)).any(|(_, step)| is_at_work(step));
            if !self.children[path].is_empty() && (opens_all || is_at_work(step) || has_work_inside()) {
                pending.extend(members(path, depth + 1));
            }
            let label = format!("{}{} {}", "  ".repeat(depth), sign(step.state), in_one_line(&path[skipped..]));
            rows.push(Row { path: path.clone(), label, step });
        }
        rows
    }

    fn running(&mut self, path: &str, step: &Step, history: &History, now: Micros, room: usize) -> String {
        let elapsed = duration(Duration::from_micros(now.saturating_sub(step.began)));
        // A resumed flow has no pace until it is past its committed rows.
        let Some(rows) = step.rows.filter(|rows| rows.read > 0) else {
            return step
                .iteration
                .map(iteration)
                .into_iter()
                .chain(retries(step))
                .chain([elapsed])
                .collect::<Vec<_>>()
                .join(", ");
        };
        let (began, pace) = self.paces.entry(path.to_owned()).or_default();
        if *began != step.began {
            (*began, *pace) = (step.began, Pace::default());
        }
        let last_time = || *self.last_counts.entry(path.to_owned()).or_insert_with(|| last_count(history, path));
        let Estimate { rows_per_second, share, left } = pace.estimate(now, rows, last_time);
        let basis = if rows.bytes.is_some() { "" } else { " of last run" };
        let parts = [
            share.map(|share| format!("{}%{basis}", (share * 100.0) as u8)),
            Some(format!("{} rows", grouped(rows.reached))),
            rows_per_second.map(|rate| format!("{}/s", grouped(rate as u64))),
            Some(left.map_or(elapsed, |left| format!("{} left", roughly(left)))),
            retries(step),
        ];
        let text = parts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        // The margin keeps the bar from coming and going as the figures change.
        match share.filter(|_| room >= BAR + 46 + basis.len()).map(|share| (share * BAR as f64) as usize) {
            Some(full) => format!("{}{} {text}", "█".repeat(full), "░".repeat(BAR.saturating_sub(full))),
            None => text,
        }
    }
}

fn is_at_work(step: &Step) -> bool {
    matches!(step.state, State::Running | State::Failed | State::Cancelled)
}

/// The focus is on the innermost steps that run, or else on those that stopped, or else on the last that ended.
fn weights(rows: &[Row]) -> Vec<Weight> {
    let weight = |row: &Row| if is_at_work(row.step) { Weight::Landmark } else { Weight::Plain };
    let mut weights: Vec<_> = rows.iter().map(weight).collect();
    let all_in = |state| (0..rows.len()).filter(|&row| rows[row].step.state == state).collect::<Vec<_>>();
    let mut foci = [State::Running, State::Failed, State::Cancelled].into_iter().map(all_in);
    let last = || Vec::from_iter(rows.iter().rposition(|row| row.step.state != State::Waiting));
    let foci = foci.find(|rows| !rows.is_empty()).unwrap_or_else(last);
    for (place, &row) in foci.iter().enumerate() {
        if foci.get(place + 1).is_none_or(|&next| !inside(&rows[row].path).contains(&rows[next].path)) {
            weights[row] = Weight::Focus;
        }
    }
    weights
}

/// A flow in a loop has no one count.
fn last_count(history: &History, path: &str) -> Option<u64> {
    let mut steps = history.attempts().filter_map(|mut attempt| attempt.steps.remove(path));
    Some(steps.find(|step| step.state == State::Succeeded).filter(|step| step.times == 1)?.rows?.reached)
}

fn roughly(left: Duration) -> impl std::fmt::Display {
    let seconds = left.as_secs().saturating_add(1);
    humantime::format_duration(Duration::from_secs(if seconds < 600 { seconds } else { seconds / 60 * 60 }))
}

pub fn sign(state: State) -> char {
    match state {
        State::Waiting => '·',
        State::Running => '▸',
        State::Succeeded => '✓',
        State::Failed => '✗',
        State::Restored => '↺',
        State::Skipped => '-',
        State::Cancelled | State::Refused | State::Killed => '!',
    }
}

fn style(state: State) -> Style {
    let style = Style::new().for_stderr();
    match state {
        State::Waiting | State::Skipped => style.dim(),
        State::Running => style.bold(),
        State::Succeeded => style.green(),
        State::Failed => style.red().bold(),
        State::Restored => style.cyan(),
        State::Cancelled | State::Refused | State::Killed => style.yellow(),
    }
}
