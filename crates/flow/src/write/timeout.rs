//! The timeouts of destinations and commands.

use std::time::Duration;

use piton_model::Diagnostic;
use piton_system::with_time_limit;

use super::Writer;
use super::transaction::Transaction;
use crate::plan::within;

/// With an `interrupt`, stops `request` after so many seconds. Then it also returns what to say if that fails.
pub fn timed<T>(
    seconds: u64,
    interrupt: Option<Box<dyn Fn() + Send + Sync>>,
    request: impl FnOnce() -> T,
) -> (T, Option<String>) {
    let Some(interrupt) = interrupt else { return (request(), None) };
    let (outcome, is_late) = with_time_limit(Duration::from_secs(seconds), interrupt, request);
    (outcome, is_late.then(|| format!("the database gave no answer for {seconds} s, which is the timeout")))
}

impl<'a> Writer<'a, '_> {
    /// Sends rows to a table. If it has a timeout, waits no longer than that for the answer.
    pub(super) fn in_time<T>(
        &mut self,
        node: usize,
        send: impl FnOnce(&mut Transaction<'a>) -> Result<T, Diagnostic>,
    ) -> Result<T, Diagnostic> {
        let (plan, context) = (self.plan, self.context);
        let (component, seconds) = (plan.nodes[node].component, plan.table(node).1.timeout);
        let transaction = self.transaction(node);
        if seconds == 0 {
            return send(transaction);
        }
        // Other tables' rows do not count, nor does the wait for SQLite's one write lock.
        transaction.flush(plan, context)?;
        let interrupt = transaction.session(context).map_err(|error| within(component, error))?.interrupter();
        let answered = || send(transaction).and_then(|sent| transaction.flush(plan, context).map(|()| sent));
        match timed(seconds, Some(interrupt), answered) {
            (Err(_), Some(late)) => {
                Err(within(component, Diagnostic::new(late).help("raise the timeout, or set it to 0 for no limit")))
            }
            (outcome, _) => outcome,
        }
    }
}
