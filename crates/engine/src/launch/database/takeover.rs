//! Stops what an earlier owner was in the middle of, or refuses where nothing can.

use std::collections::BTreeMap;

use piton_checkpoint::{RunState, StepRecord};
use piton_connectors::database::{Address, Dialect};
use piton_model::{Diagnostic, Task};

use super::Record;
use super::lease::{Fate, Writer};
use crate::context::{Site, View};
use crate::launch::{Setup, end_programs_of};
use crate::plan::Tree;
use crate::{Problem, ProblemKind, Remedy};

impl Setup<'_> {
    /// `again` is the command, with the decision that it lacks. A dry run only tells whether it would be refused.
    pub(in crate::launch) fn shut_out_earlier_owners(
        &self,
        record: &Record,
        state: &RunState,
        again: Remedy,
    ) -> Result<(), Problem> {
        let Some(writer) = record.last_writer()? else { return Ok(()) };
        let is_real = !self.request.dry_run;
        if writer.fate != Fate::Dead {
            let (databases, mut unfenced) = self.work_under_way(state);
            if is_real {
                unfenced.extend(self.end_sessions(record, databases)?);
            }
            self.allow_for(&writer, &unfenced, again)?;
        } else if is_real {
            // No other machine will be able to.
            end_programs_of(state)?;
        }
        if is_real { record.forget(&writer) } else { Ok(()) }
    }

    /// The databases that its steps could commit to, and what else they could do.
    fn work_under_way(&self, state: &RunState) -> (BTreeMap<String, Address>, Vec<String>) {
        let tree = Tree::new(&self.root, state, &self.facts, self.library);
        let (mut databases, mut unfenced) = (BTreeMap::new(), Vec::new());
        let is_under_way =
            |step: &StepRecord| step.verdict.is_none() && (step.started.is_some() || !step.appends.is_empty());
        for (key, step) in state.steps.iter().filter(|(_, step)| is_under_way(step)) {
            let Some(site) = tree.get(key) else {
                unfenced.push(format!("`{}`, which is no longer in the package", step.name));
                continue;
            };
            let view = View::new(site, &self.facts, state);
            let mut effect = effect_outside_databases(site, step).map(str::to_owned);
            for connection in written_connections(site, step) {
                let then = step.started.as_ref().and_then(|started| started.markers.get(connection));
                match (view.address(connection).ok().filter(can_be_fenced), then) {
                    (Some(address), Some(then)) if *then != view.database_name(&address) => {
                        effect = Some(format!("writes to {then}, where `{connection}` no longer leads"));
                    }
                    (Some(address), _) => drop(databases.insert(address.identity(), address)),
                    (None, _) => {
                        effect = Some(format!("writes to `{connection}`, where piton cannot end its sessions"))
                    }
                }
            }
            unfenced.extend(effect.map(|effect| format!("`{}`, which {effect}", site.label())));
        }
        (databases, unfenced)
    }

    /// Describes those that could not be ended.
    fn end_sessions(&self, record: &Record, databases: BTreeMap<String, Address>) -> Result<Vec<String>, Problem> {
        let (cancel, earlier) = (self.surroundings.cancel, record.tenure.lock().earlier.clone());
        let failure = |(name, address): (String, Address)| {
            let ended = address.connect_unshared(cancel).and_then(|mut database| {
                let _interrupt = cancel.on_cancel(database.interrupter());
                earlier.iter().try_for_each(|epoch| database.end_sessions(epoch))
            });
            ended.err().map(|error| format!("a step whose sessions in {name} cannot be ended ({error})"))
        };
        let failures = databases.into_iter().filter_map(failure).collect();
        if cancel.is_cancelled() { Err(Problem::cancelled()) } else { Ok(failures) }
    }

    fn allow_for(&self, writer: &Writer, unfenced: &[String], again: Remedy) -> Result<(), Problem> {
        if unfenced.is_empty() {
            return Ok(());
        }
        let is_alive = writer.fate == Fate::Alive;
        let fate = if is_alive { "is still alive on this machine" } else { "is not known to have ended" };
        let cause = format!("{}, {fate}, and could still finish {}", writer.description, unfenced.join("; and "));
        let refusal = Diagnostic::new(self.inputs().secrets.hide(&cause));
        match is_alive {
            true => Err(Problem::new(ProblemKind::Refused, refusal.help("end that process, and repeat this command"))),
            false if self.request.directives.take_over => {
                self.warn(&format!("accepted by --take-over: {cause}"));
                Ok(())
            }
            false => Err(Problem::new(ProblemKind::Refused, refusal).with([again])),
        }
    }
}

fn can_be_fenced(address: &Address) -> bool {
    matches!(address.dialect(), Dialect::Postgres | Dialect::SqlServer)
}

fn effect_outside_databases(site: &Site, step: &StepRecord) -> Option<&'static str> {
    const FILES: &str = "changes files";
    let Some(task) = site.step.task() else {
        let commits_unmarked = step.started.as_ref().is_some_and(|started| started.asks);
        return (!step.appends.is_empty()).then_some(FILES).or(commits_unmarked.then_some("commits without a marker"));
    };
    match task {
        Task::Process(_) => Some("runs a program"),
        Task::FileSystem(_) | Task::Ftp(_) | Task::Workbook(_) => Some(FILES),
        Task::Flow(_) if step.started.as_ref().is_some_and(|started| started.leaves_files) => None,
        Task::Flow(flow) => flow.writes_files().then_some(FILES),
        // Mail may be sent twice after any kill.
        Task::Sql(_) | Task::BulkInsert(_) | Task::Mail(_) | Task::Package(_) | Task::Assign(_) | Task::Unsupported => {
            None
        }
    }
}

/// Those on which the step could commit without writing to the checkpoint first.
fn written_connections<'a>(site: &'a Site, step: &'a StepRecord) -> Vec<&'a String> {
    let Some(started) = &step.started else { return Vec::new() };
    match site.step.task() {
        Some(Task::Sql(task)) if started.asks => vec![&task.connection],
        Some(Task::BulkInsert(task)) => vec![&task.connection],
        Some(Task::Flow(flow)) => flow.components.iter().filter_map(|each| each.kind.written_connection()).collect(),
        _ => started.markers.keys().collect(),
    }
}
