//! Runs a container's steps as their precedence constraints release them.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::thread;

use piton_model::Diagnostic;

use super::step::Finish;
use super::{Attempt, Frame, Halted, Stop};
use crate::Problem;
use crate::context::Site;

/// As much as the main thread usually has, since containers and expressions nest.
const STACK_BYTES: usize = 8 << 20;

struct Schedule<'a> {
    members: &'a [Arc<Site>],
    /// For each step, how many of its constraints have yet to hold; 0 once it is released.
    waiting: Vec<usize>,
    ready: VecDeque<usize>,
    is_cut_short: bool,
    error: Option<Diagnostic>,
}

impl Attempt<'_> {
    pub(super) fn run_body(&self, frame: &Frame, members: &[Arc<Site>]) -> Result<(), Stop> {
        let mut schedule = Schedule::new(members);
        let run = |index: usize| self.run_step(&members[index], Some(frame));
        thread::scope(|scope| {
            let (report, reports) = mpsc::channel();
            let mut running = 0;
            loop {
                let may_start = running < self.rules.max_concurrent && !self.is_cut_off(frame) && !frame.is_stopping();
                if let Some(index) = schedule.ready.pop_front_if(|_| may_start) {
                    if running == 0 && (schedule.ready.is_empty() || self.rules.max_concurrent == 1) {
                        schedule.finish(index, run(index));
                        continue;
                    }
                    let report = report.clone();
                    let worker = move || {
                        let finish = catch_unwind(AssertUnwindSafe(|| run(index)));
                        let bug = |_| Err(self.halt(Problem::failed("a step stopped on a bug in piton")));
                        let _ = report.send((index, finish.unwrap_or_else(bug)));
                    };
                    match thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, worker) {
                        Ok(_) => running += 1,
                        Err(error) => schedule
                            .finish(index, Err(self.halt(Problem::failed(format!("cannot start a thread: {error}"))))),
                    }
                } else if running > 0 {
                    // The next start, which would sync what has finished, may be hours away.
                    let _ = self.ledger.sync().map_err(|problem| self.halt(problem));
                    let Ok((index, finish)) = reports.recv() else { break };
                    running -= 1;
                    schedule.finish(index, finish);
                } else {
                    break;
                }
            }
        });
        let is_complete = !schedule.is_cut_short && schedule.ready.is_empty();
        let has_failed_for_good = frame.is_condemned() && frame.is_stopping() && !self.is_cut_off(frame);
        match schedule.error {
            _ if !is_complete && !has_failed_for_good => Err(Stop::Halted),
            Some(error) => Err(Stop::Failed(error)),
            None => Ok(()),
        }
    }
}

impl<'a> Schedule<'a> {
    fn new(members: &'a [Arc<Site>]) -> Self {
        let waiting: Vec<_> = members.iter().map(|member| member.incoming.len()).collect();
        let ready = (0..members.len()).filter(|&index| waiting[index] == 0).collect();
        Self { members, waiting, ready, is_cut_short: false, error: None }
    }

    fn finish(&mut self, index: usize, finish: Result<Finish, Halted>) {
        let held = match finish.map(|finish| finish.branches) {
            Ok(Ok(held)) => held,
            Ok(Err(error)) => return self.error = self.error.take().or(Some(error)),
            Err(Halted) => return self.is_cut_short = true,
        };
        for ((constraint, _), _) in self.members[index].outgoing.iter().zip(held).filter(|(_, held)| *held) {
            let waiting = &mut self.waiting[constraint.to];
            if *waiting > 0 {
                *waiting = if constraint.condition.suffices { 0 } else { *waiting - 1 };
                if *waiting == 0 {
                    self.ready.push_back(constraint.to);
                }
            }
        }
    }
}
