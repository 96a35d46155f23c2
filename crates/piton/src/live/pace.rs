//! A flow's rate, and the time that it has left.

use std::collections::VecDeque;
use std::time::Duration;

use crate::history::{Micros, Rows};

/// The rate is taken over this long, so that it follows a load that slows down.
const WINDOW: Micros = 10_000_000;
const SHORTEST_WINDOW: Micros = 500_000;

#[derive(Default)]
pub struct Pace {
    samples: VecDeque<(Micros, Rows)>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Estimate {
    pub rows_per_second: Option<f64>,
    /// From 0 to 1.
    pub share: Option<f64>,
    pub left: Option<Duration>,
}

impl Pace {
    /// `last_time` gives the rows that the flow read when it last succeeded.
    pub fn estimate(&mut self, now: Micros, rows: Rows, last_time: impl FnOnce() -> Option<u64>) -> Estimate {
        self.samples.push_back((now, rows));
        while self.samples.get(1).is_some_and(|(then, _)| now - then > WINDOW) {
            self.samples.pop_front();
        }
        let (then, before) = self.samples[0];
        let seconds = (now - then >= SHORTEST_WINDOW).then(|| (now - then) as f64 / 1e6);
        let amounts = match rows.bytes {
            Some((read, all)) => Some((before.bytes.map_or(0, |(read, _)| read), read, all)),
            // Past the last run's count, nothing is known.
            None => last_time().filter(|all| rows.reached < *all).map(|all| (before.reached, rows.reached, all)),
        };
        let amounts = amounts.filter(|(.., all)| *all > 0);
        let left = amounts.zip(seconds).filter(|((_, done, all), _)| done < all && !rows.gathers).and_then(
            |((start, done, all), seconds)| {
                Duration::try_from_secs_f64((all - done) as f64 * seconds / done.saturating_sub(start) as f64).ok()
            },
        );
        Estimate {
            rows_per_second: seconds.map(|seconds| rows.read.saturating_sub(before.read) as f64 / seconds),
            share: amounts.map(|(_, done, all)| done as f64 / all as f64),
            left,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// After two seconds in which a resumed flow went from row 500 to row 600.
    fn estimate(bytes: Option<[u64; 3]>, gathers: bool, last_time: Option<u64>) -> Estimate {
        let rows = |read, at: usize| Rows {
            read,
            reached: 500 + read,
            bytes: bytes.map(|bytes| (bytes[at], bytes[2])),
            gathers,
            committed: 0,
        };
        let mut pace = Pace::default();
        assert_eq!(pace.estimate(0, rows(0, 0), || last_time).left, None);
        pace.estimate(2_000_000, rows(100, 1), || last_time)
    }

    #[test]
    fn the_time_left_comes_from_bytes_or_else_from_the_last_run() {
        let expected = |share, left| Estimate { rows_per_second: Some(50.0), share: Some(share), left: Some(left) };
        assert_eq!(estimate(Some([10, 20, 80]), false, Some(601)), expected(0.25, Duration::from_secs(12)));
        assert_eq!(estimate(None, false, Some(1000)), expected(0.6, Duration::from_secs(8)));
    }

    #[test]
    fn none_is_given_where_none_is_known() {
        let unknown = Estimate { rows_per_second: Some(50.0), ..Estimate::default() };
        assert_eq!(estimate(None, false, None), unknown);
        assert_eq!(estimate(None, false, Some(550)), unknown);
        assert_eq!(estimate(Some([10, 20, 80]), true, None).left, None, "a sort has yet to work");
        assert_eq!(estimate(Some([20, 20, 80]), false, None).left, None, "it stands still");
    }
}
