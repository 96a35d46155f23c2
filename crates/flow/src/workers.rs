//! Spreads numbered jobs over the cores, and hands their results back in order.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use piton_model::Diagnostic;

/// Past this many, the one thread that writes is the limit, and more only cost memory.
const MOST_WORKERS: usize = 16;
/// Lets the workers go on while the taker waits for a commit.
const SPARE_JOBS: usize = 8;
/// No job is begun while those in hand weigh this much.
const MOST_BYTES: usize = 32 << 20;
/// How long the taker goes without a call, at most.
const TICK: Duration = Duration::from_millis(100);

static WORKERS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get).min(MOST_WORKERS));

type Outcome<T> = Result<Option<T>, Diagnostic>;

struct Window<T> {
    /// Results that wait for their turn, with their jobs' bytes. An error or None is the last.
    done: BTreeMap<u64, (Outcome<T>, usize)>,
    /// Jobs begun and not yet taken.
    open: usize,
    bytes: usize,
    closed: bool,
    pace: Pace,
}

/// The time that recent jobs took, and that their results took to be taken.
#[derive(Default)]
struct Pace {
    working: Duration,
    taking: Duration,
}

impl Pace {
    const MEMORY: Duration = Duration::from_secs(4);

    fn add(&mut self, working: Duration, taking: Duration) {
        (self.working, self.taking) = (self.working + working, self.taking + taking);
        while self.working + self.taking > Self::MEMORY {
            (self.working, self.taking) = (self.working / 2, self.taking / 2);
        }
    }

    /// How many workers keep up with the taker, with some to spare. More would only take a core from it, or from a
    /// database on the same machine, whenever several jobs are begun at once.
    fn workers(&self) -> usize {
        if self.taking < TICK {
            return usize::MAX;
        }
        (1.25 * self.working.div_duration_f64(self.taking)) as usize + 1
    }
}

/// Calls `next` for jobs one at a time, `work` on many at once, and `take` on this thread with each result in order, or
/// with None when it has waited a while. `interrupt` must make a blocked `next` return.
pub fn in_order<Job: Send, T: Send, E: From<Diagnostic>>(
    mut next: impl FnMut() -> Outcome<Job> + Send,
    interrupt: impl FnOnce(),
    bytes_of: impl Fn(&Job) -> usize + Sync,
    work: impl Fn(Job) -> T + Sync,
    mut take: impl FnMut(Option<T>) -> Result<(), E>,
) -> Result<(), E> {
    // A small flow has one job, and starts no thread.
    let Some(first) = contained(|| Ok(next()?.map(&work)))? else { return Ok(()) };
    take(Some(first))?;
    let Some(second) = contained(&mut next)? else { return Ok(()) };
    let mut second = Some(second);
    let jobs = Mutex::new((0, move || second.take().map_or_else(&mut next, |job| Ok(Some(job)))));

    let window = Mutex::new(Window { done: BTreeMap::new(), open: 0, bytes: 0, closed: false, pace: Pace::default() });
    let (room, ready, needed) = (Condvar::new(), Condvar::new(), Condvar::new());
    let close = || {
        window.lock().closed = true;
        room.notify_all();
        needed.notify_all();
    };
    let worker = |rank: usize| loop {
        needed.wait_while(&mut window.lock(), |state| !state.closed && rank >= state.pace.workers());
        let (number, job, bytes, begun) = {
            let mut jobs = jobs.lock();
            let mut state = window.lock();
            room.wait_while(&mut state, |state| {
                !state.closed && (state.open >= 2 * *WORKERS + SPARE_JOBS || state.bytes >= MOST_BYTES)
            });
            if state.closed {
                return;
            }
            drop(state);
            let begun = Instant::now();
            let job = contained(&mut jobs.1);
            let bytes = job.iter().flatten().map(&bytes_of).sum();
            let mut state = window.lock();
            (state.open, state.bytes) = (state.open + 1, state.bytes + bytes);
            state.closed |= !matches!(job, Ok(Some(_)));
            jobs.0 += 1;
            (jobs.0, job, bytes, begun)
        };
        let outcome = contained(|| Ok(job?.map(&work)));
        let mut state = window.lock();
        state.done.insert(number, (outcome, bytes));
        state.pace.add(begun.elapsed(), Duration::ZERO);
        drop(state);
        ready.notify_one();
    };
    thread::scope(|scope| {
        // This runs even if `take` panics, so that the scope can end.
        let _stop = Finally(Some(|| {
            close();
            interrupt();
        }));
        for rank in 0..*WORKERS {
            let started = thread::Builder::new().name("flow worker".into()).spawn_scoped(scope, move || worker(rank));
            started.map_err(|error| Diagnostic::new(format!("cannot start a thread: {error}")))?;
        }
        let (mut number, mut taking) = (1, Duration::ZERO);
        loop {
            let mut state = window.lock();
            state.pace.add(Duration::ZERO, std::mem::take(&mut taking));
            if state.pace.workers() > 1 {
                needed.notify_all();
            }
            ready.wait_while_for(&mut state, |state| !state.done.contains_key(&number), TICK);
            let outcome = state.done.remove(&number).map(|(outcome, bytes)| {
                (state.open, state.bytes) = (state.open - 1, state.bytes - bytes);
                outcome
            });
            drop(state);
            room.notify_one();
            match outcome.transpose()? {
                None => take(None)?,
                Some(None) => return Ok(()),
                Some(result) => {
                    number += 1;
                    let begun = Instant::now();
                    take(result)?;
                    taking = begun.elapsed();
                }
            }
        }
    })
}

/// Turns a panic into a failure of the flow, which can then roll back and be resumed.
pub fn contained<T>(work: impl FnOnce() -> Result<T, Diagnostic>) -> Result<T, Diagnostic> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Diagnostic::new(format!("a fault in piton stopped the flow: {}", cause.unwrap_or("no cause was given")))
            .help("please report this, with the package"))
    })
}

/// Calls a function when dropped.
pub struct Finally<F: FnOnce()>(pub Option<F>);

impl<F: FnOnce()> Drop for Finally<F> {
    fn drop(&mut self) {
        if let Some(action) = self.0.take() {
            action();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    fn run(jobs: u64, work: impl Fn(u64) -> u64 + Sync) -> (Vec<u64>, Result<(), Diagnostic>) {
        let (mut jobs, mut taken) = (0..jobs, Vec::new());
        let take = |result| {
            taken.extend(result);
            Ok(())
        };
        let outcome = in_order(|| Ok(jobs.next()), || (), |_| 0, work, take);
        (taken, outcome)
    }

    #[test]
    fn results_come_in_order_however_long_each_takes() {
        for jobs in [0, 1, 2, 3, 200] {
            let (taken, outcome) = run(jobs, |job| {
                thread::sleep(Duration::from_micros(job * 37 % 5 * 100));
                job
            });
            outcome.unwrap();
            assert_eq!(taken, (0..jobs).collect::<Vec<_>>());
        }
    }

    #[test]
    fn workers_follow_the_pace_of_the_taker() {
        let (mut pace, ms) = (Pace::default(), Duration::from_millis);
        assert_eq!(pace.workers(), usize::MAX);
        pace.add(ms(300), ms(700));
        assert_eq!(pace.workers(), 1);
        pace.add(Duration::ZERO, Duration::from_secs(3600));
        (0..400).for_each(|_| pace.add(ms(10), ms(1)));
        assert!(pace.workers() > 2);
    }

    #[test]
    fn few_heavy_jobs_are_in_hand_at_once() {
        let (begun, mut taken) = (AtomicUsize::new(0), 0);
        let next = || Ok(Some(begun.fetch_add(1, Ordering::SeqCst)).filter(|job| *job < 30));
        let take = |result: Option<()>| {
            thread::sleep(Duration::from_millis(1));
            taken += result.iter().count();
            assert!(begun.load(Ordering::SeqCst) <= taken + 2);
            Ok::<_, Diagnostic>(())
        };
        in_order(next, || (), |_| MOST_BYTES / 2, drop, take).unwrap();
        assert_eq!(taken, 30);
    }

    #[test]
    fn a_panic_fails_the_flow_after_the_results_before_it() {
        let (taken, outcome) = run(1000, |job| if job == 50 { panic!("job fifty") } else { job });
        assert_eq!(taken, (0..50).collect::<Vec<_>>());
        assert!(outcome.unwrap_err().message.contains("job fifty"));
    }
}
