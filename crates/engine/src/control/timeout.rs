//! A step's time limit, which cancels whatever runs in it and then fails it.

use std::time::Duration;

use piton_model::{Diagnostic, Setting};
use piton_system::{Cancel, with_time_limit};

use super::{Attempt, Frame, Stop};
use crate::context::Site;
use crate::tasks::Work;

impl Attempt<'_> {
    /// Through a view of its own, since a limit is no input of the step's work, and may change between attempts.
    pub fn time_limit(&self, site: &Site, seconds: &Setting<i64>) -> Result<Option<Duration>, Diagnostic> {
        Ok(u64::try_from(self.view(site).setting(seconds)?)
            .ok()
            .filter(|seconds| *seconds > 0)
            .map(Duration::from_secs))
    }

    /// What stops the work of this step: a signal, or a step around it.
    pub fn cancel_around(&self, frame: &Frame) -> Cancel {
        frame.chain().find_map(|frame| frame.cancel.lock().clone()).unwrap_or_else(|| self.cancel.clone())
    }

    /// Whether nothing more may start in this step.
    pub(super) fn is_cut_off(&self, frame: &Frame) -> bool {
        self.is_halted() || frame.chain().any(|frame| frame.cancel.lock().as_ref().is_some_and(Cancel::is_cancelled))
    }

    /// The steps inside one that runs out of time are left without verdicts, as by a signal, so a resume goes on there.
    pub(super) fn within_limit(&self, work: &Work, perform: impl FnOnce() -> Result<(), Stop>) -> Result<(), Stop> {
        let (frame, cancel) = (work.frame, &work.cancel);
        if !frame.cancels_itself() {
            return perform();
        }
        let limit = self.time_limit(frame.site, &frame.site.step.options.timeout)?;
        let own = cancel.clone();
        let _link = self.cancel_around(frame).on_cancel(move || own.cancel());
        *frame.cancel.lock() = Some(cancel.clone());
        let (result, is_late) = match limit {
            Some(limit) => with_time_limit(limit, || cancel.cancel(), perform),
            None => (perform(), false),
        };
        *frame.cancel.lock() = None;
        if cancel.is_cancelled() {
            // An interrupt may still be on its way to a session that was put back.
            self.sessions.close_idle();
        }
        let setback = frame.own_unit.as_ref().and_then(|unit| unit.setback.lock().take());
        match (result, setback, limit.filter(|_| is_late)) {
            (result, ..) if self.is_cut_off(frame) => result,
            (_, Some(setback), _) => Err(setback.into()),
            (Err(stop), _, Some(limit)) => {
                let mut problem = overdue(limit);
                if let Stop::Failed(Diagnostic { message, .. }) = stop {
                    // The first line tells of the cancellation, and the others of what it left behind.
                    problem.message.extend(message.lines().skip(1).flat_map(|line| ["\n", line]));
                }
                // The interrupts may have hit the undoing of its work too, so a transaction around it must not commit.
                if !self.set_transaction_back(frame, &problem) {
                    frame.unit_owner().inspect(|owner| owner.condemn());
                }
                Err(problem.into())
            }
            (result, ..) => result,
        }
    }
}

pub fn overdue(limit: Duration) -> Diagnostic {
    Diagnostic::new(format!("it did not finish within its timeout of {}", humantime::format_duration(limit)))
}
