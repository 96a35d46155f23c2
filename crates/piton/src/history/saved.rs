//! The time that a restart has saved.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Attempt, State};

/// The paths of the steps whose earlier work an attempt kept, each with whether that was all its work.
pub type Kept = BTreeMap<String, bool>;

/// How long the earlier attempts, oldest first, spent on what was kept. Time that steps shared counts once.
pub fn time_saved(kept: &Kept, earlier: &[Attempt]) -> Duration {
    let mut total = 0;
    let mut wanted: Vec<_> = kept.iter().map(|(path, is_whole)| (path.as_str(), *is_whole)).collect();
    for before in earlier.iter().rev() {
        let mut spans = Vec::new();
        wanted.retain_mut(|(path, is_whole)| {
            let ran = before.steps.get(*path).filter(|step| !matches!(step.state, State::Restored | State::Waiting));
            let Some(step) = ran else { return true };
            // A step that --done took as finished did not do its work.
            let has_finished = std::mem::take(is_whole) && step.state == State::Succeeded;
            spans.extend(if has_finished { Some(step.until) } else { step.kept_until }.map(|end| (step.began, end)));
            step.continued
        });
        spans.sort_unstable();
        let mut reached = 0;
        for (began, end) in spans {
            total += end.saturating_sub(began.max(reached));
            reached = reached.max(end);
        }
    }
    Duration::from_micros(total)
}

#[cfg(test)]
mod tests {
    use super::super::{End, Heading, Step};
    use super::*;

    fn attempt<const N: usize>(steps: [(&str, Step); N]) -> Attempt {
        let (run, name, began) = (String::new(), String::new(), Default::default());
        Attempt {
            heading: Heading { package: "p".into(), name, run, run_key: None, number: 1, began },
            steps: steps.into_iter().map(|(path, step)| (path.to_owned(), step)).collect(),
            end: End { state: State::Failed, at: 0, problems: Vec::new() },
        }
    }

    fn step(state: State, began: u64, until: u64) -> Step {
        Step { state, began, until, ..Step::default() }
    }

    #[test]
    fn steps_that_overlap_count_once_and_those_that_are_redone_not_at_all() {
        let done = |began, until| step(State::Succeeded, began, until);
        let first = attempt([("A", done(0, 10)), ("A\\1", done(1, 9)), ("B", done(5, 20)), ("C", done(20, 90))]);
        let kept = ["A", "A\\1", "B"].map(|path| (path.to_owned(), true)).into();
        assert_eq!(time_saved(&kept, &[first]).as_micros(), 20);
    }

    #[test]
    fn a_load_counts_up_to_each_last_commit_since_it_started_over() {
        let load = |continued, kept| {
            attempt([("Load", Step { continued, kept_until: Some(kept), ..step(State::Killed, 0, 1000) })])
        };
        let earlier = [load(false, 500), load(false, 30), load(true, 4)];
        assert_eq!(time_saved(&[("Load".to_owned(), false)].into(), &earlier).as_micros(), 34);
    }
}
