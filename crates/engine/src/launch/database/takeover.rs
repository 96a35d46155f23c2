//! Stops what an earlier owner was in the middle of, or refuses where nothing can.

use std::collections::BTreeMap;

use piton_checkpoint::{RunState, StepRecord};
use piton_connectors::database::{Address, Dialect};
use piton_model::{ComponentKind, Diagnostic, Task};

use super::Record;
use crate::context::{Site, View};
use crate::launch::Setup;
use crate::plan::Tree;
use crate::{Problem, ProblemKind, Remedy};

impl Setup<'_> {
    pub(in crate::launch) fn shut_out_earlier_owners(&self, record: &Record, state: &RunState) -> Result<(), Problem> {
        let (earlier, survivor) = {
            let tenure = record.tenure.lock();
            (tenure.earlier.clone(), tenure.survivor.clone())
        };
        let Some(survivor) = survivor else { return Ok(()) };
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
                match view.address(connection).ok().filter(can_be_fenced) {
                    Some(address) => drop(databases.insert(address.identity(), address)),
                    None => effect = Some(format!("writes to `{connection}`, where piton cannot end its sessions")),
                }
            }
            unfenced.extend(effect.map(|effect| format!("`{}`, which {effect}", site.label())));
        }
        let cancel = self.surroundings.cancel;
        for (name, address) in databases {
            let ended = address.connect(cancel).and_then(|mut database| {
                let _interrupt = cancel.on_cancel(database.interrupter());
                earlier.iter().try_for_each(|epoch| database.end_sessions(epoch))
            });
            unfenced
                .extend(ended.err().map(|error| format!("a step whose sessions in {name} cannot be ended ({error})")));
        }
        if unfenced.is_empty() {
            return Ok(());
        }
        let cause =
            format!("{survivor}, is not known to have ended, and could still finish {}", unfenced.join("; and "));
        if self.request.directives.force {
            self.warn(&format!("accepted by --force: {cause}"));
            return Ok(());
        }
        let help = "make sure that this process has ended; then give `resume` or `run --fresh` --force";
        let refusal = Diagnostic::new(self.inputs().secrets.hide(&cause)).help(help);
        Err(Problem::new(ProblemKind::Refused, refusal).with([Remedy::Force]))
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
        Task::Flow(flow) => {
            flow.components.iter().any(|each| matches!(each.kind, ComponentKind::FileDestination(_))).then_some(FILES)
        }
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
