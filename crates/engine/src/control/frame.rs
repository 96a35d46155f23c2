//! A running step's error count, and what its failure does to the steps above it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;
use piton_checkpoint::Outcome;
use piton_model::{Diagnostic, ForcedResult, TransactionOption};
use piton_system::Cancel;

use super::Unit;
use crate::context::{Site, View};

pub struct Frame<'a> {
    pub site: &'a Arc<Site>,
    pub parent: Option<&'a Frame<'a>>,
    pub options: Options,
    /// The transaction that this container owns.
    pub own_unit: Option<Unit>,
    /// Set while a step that [cancels itself](Self::cancels_itself) does its work, which its own handlers are no part of.
    pub(super) cancel: Mutex<Option<Cancel>>,
    /// Errors raised in this step: those counted here, those counted by the parent, and so on upwards.
    errors: Mutex<Vec<u64>>,
    /// A step below has failed this one, whatever its count.
    is_condemned: AtomicBool,
    /// `FailPackageOnFailure` has fired in this package, so that no further step starts.
    is_stopping: AtomicBool,
}

#[derive(Default)]
pub struct Options {
    pub fail_package: bool,
    pub fail_parent: bool,
    pub forced: ForcedResult,
    pub disable_handlers: bool,
    /// None when the settings could not be computed.
    max_errors: Option<i64>,
}

impl Options {
    pub fn read(view: &View) -> Result<Self, Diagnostic> {
        let (site, options) = (view.site, &view.site.step.options);
        Ok(Self {
            fail_package: view.setting(&options.fail_package_on_failure)? && !site.is_package(),
            // A child package's result is that of the task that called it.
            fail_parent: view.setting(&options.fail_parent_on_failure)? || site.is_package(),
            forced: view.setting(&options.forced_result)?,
            disable_handlers: view.setting(&options.disable_handlers)?,
            max_errors: Some(view.setting(&options.max_errors)?),
        })
    }
}

impl<'a> Frame<'a> {
    pub fn new(site: &'a Arc<Site>, parent: Option<&'a Frame<'a>>, options: Options) -> Self {
        let own_unit =
            (site.owns_transaction() && parent.is_none_or(|parent| parent.unit().is_none())).then(Unit::default);
        Self {
            site,
            parent,
            options,
            own_unit,
            cancel: Mutex::default(),
            errors: Mutex::default(),
            is_condemned: false.into(),
            is_stopping: false.into(),
        }
    }

    /// This frame and those above it, innermost first.
    pub fn chain(&self) -> impl Iterator<Item = &Frame<'a>> {
        std::iter::successors(Some(self), |frame| frame.parent)
    }

    /// The chain as far as the nearest handler. What happens in a handler raises no event outside it.
    pub fn event_chain(&self) -> impl Iterator<Item = &Frame<'a>> {
        std::iter::successors(Some(self), |frame| frame.parent.filter(|_| !frame.site.is_handler()))
    }

    /// The open transaction that this step takes part in.
    pub fn unit(&self) -> Option<&Unit> {
        self.unit_owner()?.own_unit.as_ref()
    }

    pub fn unit_owner(&self) -> Option<&Frame<'a>> {
        self.chain()
            .take_while(|frame| frame.site.step.options.transaction != TransactionOption::NotSupported)
            .find(|frame| frame.own_unit.as_ref().is_some_and(Unit::is_open))
    }

    /// Whether its work may be stopped while the run goes on: by its timeout, or to try its transaction again.
    pub fn cancels_itself(&self) -> bool {
        self.site.step.options.timeout.fixed() != Some(&0) || self.own_unit.is_some()
    }

    pub fn is_in_loop(&self) -> bool {
        self.chain()
            .any(|frame| matches!(frame.site.step.kind, piton_model::StepKind::Container { repeat: Some(_), .. }))
    }

    pub fn errors(&self) -> Vec<u64> {
        self.errors.lock().clone()
    }

    pub fn count(&self, errors: &[u64]) {
        for (height, frame) in self.chain().take(errors.len()).enumerate() {
            let mut counted = frame.errors.lock();
            let length = counted.len().max(errors.len() - height);
            counted.resize(length, 0);
            counted.iter_mut().zip(&errors[height..]).for_each(|(sum, more)| *sum += more);
        }
    }

    pub fn is_failing(&self) -> bool {
        let limit = self.options.max_errors.unwrap_or(1);
        let count = self.errors.lock().first().copied().unwrap_or(0);
        self.is_condemned() || (limit > 0 && count >= limit.unsigned_abs())
    }

    pub fn is_condemned(&self) -> bool {
        self.is_condemned.load(SeqCst)
    }

    pub fn condemn(&self) {
        self.is_condemned.store(true, SeqCst);
    }

    pub fn is_stopping(&self) -> bool {
        self.event_chain().any(|frame| frame.is_stopping.load(SeqCst))
    }

    pub fn package_is_failing(&self) -> bool {
        self.chain().last().is_some_and(Frame::is_failing)
    }

    pub fn outcome(&self) -> Outcome {
        match self.options.forced {
            ForcedResult::Success => Outcome::Succeeded,
            ForcedResult::Completion => Outcome::Completed,
            ForcedResult::Failure => Outcome::Failed,
            ForcedResult::None if self.is_failing() => Outcome::Failed,
            ForcedResult::None => Outcome::Succeeded,
        }
    }

    /// Applies this failed step's two `Fail...OnFailure` properties.
    pub fn pass_failure_up(&self) {
        if self.options.fail_parent {
            self.parent.inspect(|parent| parent.condemn());
        }
        if self.options.fail_package {
            for frame in self.chain().skip(1) {
                frame.condemn();
                if frame.site.is_package() {
                    frame.is_stopping.store(true, SeqCst);
                    break;
                }
            }
        }
    }

    /// Whether this step's failure will fail the main package.
    pub fn fails_the_run(&self) -> bool {
        let errors = self.errors();
        let (mut below, mut fails, mut fails_package) = (self, true, false);
        for (height, frame) in self.chain().enumerate().skip(1) {
            fails_package |= fails && below.options.fail_package;
            let is_over_limit = errors.get(height).is_some_and(|&count| count > 0) && frame.is_failing();
            fails = (fails_package || is_over_limit || (fails && below.options.fail_parent))
                && matches!(frame.options.forced, ForcedResult::None | ForcedResult::Failure);
            fails_package &= !frame.site.is_package();
            below = frame;
        }
        fails
    }
}
