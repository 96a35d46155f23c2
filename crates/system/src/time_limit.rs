//! A limit on how long blocked work may take.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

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
