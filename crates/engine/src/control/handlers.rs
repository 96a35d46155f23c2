//! Events, which climb from the step that raised them.

use piton_checkpoint::Verdict;
use piton_model::{Handler, HandlerEvent};

use super::{Attempt, Frame, Halted};

/// For each frame from `source` upwards: None if the event does not reach it, or else its handler, if it has one.
fn climb<'f>(source: &'f Frame<'f>, event: HandlerEvent) -> Vec<(&'f Frame<'f>, Option<Option<&'static Handler>>)> {
    let (mut is_stopped, mut is_handled) = (false, true);
    let visit = |frame: &'f Frame<'f>| {
        let site = frame.site;
        let handler = site.step.handlers.iter().find(|handler| {
            handler.event == event
                && handler.body.options.disabled.fixed() != Some(&true)
                && !frame.options.disable_handlers
        });
        let reached = (!is_stopped).then_some(handler.filter(|_| is_handled));
        is_stopped |= reached.flatten().is_some_and(|handler| !handler.propagate);
        // In SSIS nothing keeps a child package's event from its parent.
        is_stopped &= !site.is_package() || site.package.checkpoint.native;
        is_handled &= !site.is_handler();
        (frame, reached)
    };
    source.chain().map(visit).collect()
}

/// Counts one error in `source`, and in every step above that it reaches.
pub fn count_error(source: &Frame) {
    let reached = climb(source, HandlerEvent::OnError);
    let mut errors: Vec<_> = reached.iter().map(|(_, reached)| u64::from(reached.is_some())).collect();
    errors.truncate(errors.iter().rposition(|&count| count > 0).map_or(0, |last| last + 1));
    source.count(&errors);
}

impl Attempt<'_> {
    pub(super) fn raise(&self, source: &Frame, event: HandlerEvent, description: &str) -> Result<(), Halted> {
        if source.event_chain().all(|frame| frame.site.step.handlers.is_empty()) {
            return Ok(());
        }
        for (owner, reached) in climb(source, event) {
            if let Some(handler) = reached.flatten() {
                self.run_step(&source.site.handler(owner.site, handler, description), Some(source))?;
            }
        }
        Ok(())
    }

    pub(super) fn raise_closing_events(&self, frame: &Frame, verdict: &Verdict) -> Result<(), Halted> {
        if let Some(warning) = &verdict.warning {
            self.raise(frame, HandlerEvent::OnWarning, warning)?;
        }
        if let Some(error) = &verdict.message {
            self.raise(frame, HandlerEvent::OnError, error)?;
        }
        if verdict.outcome == piton_checkpoint::Outcome::Failed && frame.site.step.task().is_some() {
            self.raise(frame, HandlerEvent::OnTaskFailed, verdict.message.as_deref().unwrap_or_default())?;
        }
        self.raise(frame, HandlerEvent::OnPostExecute, "")
    }
}
