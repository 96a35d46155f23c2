//! How often a failed step is tried again, and after what wait.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retry {
    /// How many tries may follow the first.
    pub times: u32,
    /// The wait before the first retry. Each later one is twice the one before, up to `max_delay`.
    pub delay: Duration,
    pub max_delay: Duration,
}

impl Retry {
    pub const DEFAULT_DELAY: Duration = Duration::from_secs(1);
    pub const DEFAULT_MAX_DELAY: Duration = Duration::from_secs(300);

    /// The wait before the next try, when `done` retries have been made; None if there is to be no other.
    pub fn wait_after(&self, done: u32) -> Option<Duration> {
        (done < self.times).then(|| self.delay.saturating_mul(2u32.saturating_pow(done)).min(self.max_delay))
    }
}
