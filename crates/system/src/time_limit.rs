//! A limit on how long blocked work may take.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const AGAIN: Duration = Duration::from_millis(200);

/// Calls `interrupt` once `action` has taken `limit`. Also returns whether it came to that.
pub fn with_time_limit<T>(limit: Duration, interrupt: impl Fn() + Send, action: impl FnOnce() -> T) -> (T, bool) {
    let (running, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let watch = scope.spawn(move || {
            let mut is_late = false;
            // Between two statements there is nothing to interrupt, so once may not be enough.
            while ended.recv_timeout(if is_late { AGAIN } else { limit }) == Err(RecvTimeoutError::Timeout) {
                interrupt();
                is_late = true;
            }
            is_late
        });
        let outcome = action();
        drop(running);
        (outcome, watch.join().unwrap_or(true))
    })
}

/// One limit for each of many short calls, which would not repay a thread apiece.
pub struct Watchdog {
    limit: Duration,
    call_began: Arc<Mutex<Option<Instant>>>,
    _running: mpsc::Sender<()>,
}

impl Watchdog {
    pub fn start(limit: Duration, interrupt: impl Fn() + Send + 'static) -> io::Result<Self> {
        let (_running, ended) = mpsc::channel();
        let call_began = Arc::new(Mutex::new(None::<Instant>));
        let watched = call_began.clone();
        std::thread::Builder::new().name("watchdog".into()).spawn(move || {
            while ended.recv_timeout(AGAIN) == Err(RecvTimeoutError::Timeout) {
                // The lock is held, so that the next call cannot be hit instead.
                watched.lock().iter().filter(|began| began.elapsed() >= limit).for_each(|_| interrupt());
            }
        })?;
        Ok(Self { limit, call_began, _running })
    }

    /// As [`with_time_limit`].
    pub fn time<T>(&self, action: impl FnOnce() -> T) -> (T, bool) {
        *self.call_began.lock() = Some(Instant::now());
        let outcome = action();
        (outcome, self.call_began.lock().take().is_some_and(|began| began.elapsed() >= self.limit))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_watchdog_interrupts_a_long_call_and_not_the_pause_after_a_short_one() {
        let (interrupt, interrupts) = mpsc::channel();
        let watchdog = Watchdog::start(AGAIN, move || interrupt.send(()).unwrap()).unwrap();
        watchdog.time(|| ());
        assert!(interrupts.recv_timeout(3 * AGAIN).is_err());
        assert_eq!(watchdog.time(|| interrupts.recv_timeout(Duration::from_secs(30))), (Ok(()), true));
    }
}
