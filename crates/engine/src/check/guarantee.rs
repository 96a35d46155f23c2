//! What a crash in each step would cost.

use std::collections::BTreeSet;
use std::sync::Arc;

use piton_checkpoint::RunState;
use piton_connectors::database::Dialect;
use piton_connectors::sql::{self, Effect, Kind};
use piton_flow::Guarantee::{self, Asks, ExactlyOnce, RedoneWhole, ResumesMidFlow};
use piton_model::{Flow, FtpOperation, SqlTask, StepKind, Task, TextSource, TransactionOption};

use crate::context::{RunFacts, Site, View};
use crate::tasks::{bulk_insert, in_one_transaction};

const UNMARKED: &str =
    "checkpoints are not asked for, so it has no commit marker, and a kill during its commit needs a decision";

/// None for the package itself, unless it owns a transaction.
pub fn of(view: &View, asked: bool) -> Option<(Guarantee, String)> {
    let site = view.site;
    let (guarantee, why) = match (&site.step.kind, site.transaction_owner()) {
        (_, Some(unit)) if unit.key == site.key => transaction(asked, "it is one transaction"),
        (StepKind::Container { .. }, _) if site.is_package() || site.is_handler() => return None,
        (StepKind::Task(task), _) if matches!(**task, Task::Process(_)) => {
            (Asks, "a kill leaves it unknown what the program did".into())
        }
        (StepKind::Task(task), _) if matches!(&**task, Task::Ftp(ftp) if ftp.operation == FtpOperation::Send) => {
            (Asks, "a kill leaves it unknown what the server has received, and may leave part of a file there".into())
        }
        (_, Some(unit)) => (RedoneWhole, format!("it is part of the transaction of `{}`", unit.label())),
        (StepKind::Container { repeat: Some(_), .. }, _) => {
            (ResumesMidFlow, "it continues inside the interrupted iteration".into())
        }
        (StepKind::Container { .. }, _) => (ResumesMidFlow, "it continues at the interrupted step".into()),
        (StepKind::Task(task), _) => match &**task {
            Task::Sql(task) => of_sql(task, view, asked),
            Task::Flow(flow) => of_flow(flow, view, asked),
            Task::BulkInsert(task) => of_flow(&bulk_insert::as_flow(task, &[], &site.step.span), view, asked),
            Task::Ftp(task) if task.operation == FtpOperation::Receive => {
                (RedoneWhole, "its files are received again, and each appears whole or not at all".into())
            }
            Task::Ftp(_) => (ExactlyOnce, "it looks whether the operation has already happened".into()),
            Task::Workbook(_) => (RedoneWhole, "each statement replaces the workbook, and can be repeated".into()),
            Task::Mail(_) => (RedoneWhole, "the mail is sent again, with the same Message-ID".into()),
            Task::FileSystem(_) => (ExactlyOnce, "it looks whether the operation has already happened".into()),
            Task::Assign(_) => (ExactlyOnce, "its variables are saved together with its completion".into()),
            Task::Package(_) => (ResumesMidFlow, "the child package continues at its interrupted step".into()),
            Task::Process(_) | Task::Unsupported => return None,
        },
    };
    let is_repeatable = site.step.options.repeatable || view.facts.inputs.recorded.repeat_interrupted;
    Some(match guarantee {
        _ if site.step.options.always => (RedoneWhole, "it runs on every attempt".into()),
        Asks if is_repeatable => (RedoneWhole, format!("{why}, but it may be repeated")),
        _ => (guarantee, why),
    })
}

fn transaction(asked: bool, what: &str) -> (Guarantee, String) {
    if asked { (ExactlyOnce, format!("{what}, with a commit marker")) } else { (Asks, format!("{what}; {UNMARKED}")) }
}

fn of_flow(flow: &Flow, view: &View, asked: bool) -> (Guarantee, String) {
    let dialect = |connection: &str| view.address(connection).map_or(Dialect::Postgres, |address| address.dialect());
    match view.site.step.options.transaction {
        TransactionOption::Required => piton_flow::guarantee(&in_one_transaction(flow), asked, None, &dialect),
        _ => piton_flow::guarantee(flow, asked, view.facts.inputs.recorded.commit_every, &dialect),
    }
}

fn of_sql(task: &SqlTask, view: &View, asked: bool) -> (Guarantee, String) {
    match effect(task, view).map(|effect| effect.kind) {
        _ if view.site.step.options.transaction == TransactionOption::Required => {
            transaction(asked, "it is one transaction")
        }
        _ if task.is_procedure => (Asks, "a procedure may commit by itself".into()),
        Some(Kind::Read) => (RedoneWhole, "it only reads".into()),
        Some(Kind::Plain) => transaction(asked, "its statements run in one transaction"),
        Some(Kind::Opaque(why)) => (Asks, format!("it is sent as written: {why}")),
        None => {
            (Asks, "its SQL is known only at run time; plain statements get a commit marker, and others ask".into())
        }
    }
}

fn effect(task: &SqlTask, view: &View) -> Option<Effect> {
    let TextSource::Text(text) = &task.statement else { return None };
    let dialect = view.address(&task.connection).map_or(Dialect::Postgres, |address| address.dialect());
    Some(sql::classify(text.fixed()?, dialect))
}

/// The databases that the steps in a transaction are known to write to.
pub fn databases_written(site: &Arc<Site>, facts: &RunFacts, written: &mut BTreeSet<String>) {
    let options = &site.step.options;
    if options.transaction == TransactionOption::NotSupported || options.disabled.fixed() != Some(&false) {
        return;
    }
    let nothing = RunState::default();
    let view = View::new(site, facts, &nothing);
    let connections = match site.step.task() {
        Some(Task::Sql(task)) if effect(task, &view).is_some_and(|effect| effect.kind != Kind::Read) => {
            vec![&task.connection]
        }
        Some(Task::BulkInsert(task)) => vec![&task.connection],
        Some(Task::Flow(flow)) => flow.components.iter().filter_map(|each| each.kind.written_connection()).collect(),
        _ => Vec::new(),
    };
    let fixed =
        connections.into_iter().filter(|name| view.connection(name).is_ok_and(|connection| view.is_fixed(connection)));
    written.extend(fixed.filter_map(|name| Some(view.database_name(&view.address(name).ok()?))));
    site.members().iter().for_each(|member| databases_written(member, facts, written));
}
