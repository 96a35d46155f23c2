//! Data Flow: gives a flow its place in the checkpoint, and keeps its results.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use piton_checkpoint::{Change, Content, Started};
use piton_connectors::sql::table_key;
use piton_expr::Value;
use piton_flow::{Finished, Overrule, Progress, Restart, StopKind, Stopped, Writes};
use piton_model::{Commit, ComponentKind, Diagnostic, Flow, TransactionOption};
use serde::Deserialize;

use super::Work;
use super::flow_host::FlowHost;
use crate::control::Stop;
use crate::{Event, Problem, ProblemKind, Remedy, definition};

pub fn run(flow: &Flow, work: &Work) -> Result<(), Stop> {
    let (attempt, site, view) = (work.attempt, work.frame.site, &work.view);
    work.set_rows_read(0);
    let is_atomic = site.step.options.transaction == TransactionOption::Required;
    let flow = if is_atomic { Cow::Owned(in_one_transaction(flow)) } else { Cow::Borrowed(flow) };
    let mut planned =
        Started { intent: definition::hash(&format!("{:?}", definition::describe(site))), ..Started::default() };
    let (mut written, mut temporary, mut has_lasting_destination) = (BTreeSet::new(), Vec::new(), false);
    let mut tables = Vec::new();
    for component in &flow.components {
        if let ComponentKind::FileDestination(destination) = &component.kind {
            has_lasting_destination = true;
            let (file, overwrites) =
                (work.file_resource(&view.location(&destination.file)?), view.setting(&destination.overwrite)?);
            work.touch(|footprint| {
                footprint.alters.extend(overwrites.then(|| file.clone()));
                footprint.writes.insert(file);
            });
        }
        let Some(connection) = component.kind.written_connection().map(String::as_str) else { continue };
        let address = view.address(connection)?;
        let writes = Writes::of(&component.kind, &|setting| view.setting(setting), &|_| address.dialect())?;
        let Some(writes) = writes else { continue };
        let session = work.session(connection, &address, true)?;
        written.insert(connection);
        let retained = work.retained(connection, &address)?;
        let mut is_lasting = writes.tables.is_empty();
        for table in &writes.tables {
            tables.push((connection, table_key(table)));
            if let Some(retained) = retained.clone().filter(|retained| retained.is_temporary(&table_key(table))) {
                temporary.push((connection, retained, table_key(table)));
                continue;
            }
            is_lasting = true;
            let resource = view.table_resource(&address, table);
            work.touch(|footprint| {
                footprint.alters.extend(writes.alters.then(|| resource.clone()));
                footprint.empties.extend(writes.empties.then(|| resource.clone()));
                footprint.writes.insert(resource);
            });
        }
        if !is_lasting {
            continue;
        }
        has_lasting_destination = true;
        let is_enclosed = session.lock().in_transaction();
        if !is_enclosed && work.has_markers(connection, &address, &session)? {
            planned.markers.insert(connection.to_owned(), view.database_name(&address));
        }
    }
    work.touch(|footprint| footprint.acts = has_lasting_destination);
    super::abandoned::take_over(work, |connection, table| tables.contains(&(connection, table_key(table))))?;
    let (restart, started) = plan_restart(work, planned, is_atomic, has_lasting_destination)?;
    work.foretell()?;
    attempt.announce([work.started(started.clone())])?;
    let has_files = flow.writes_files();
    let host = FlowHost {
        work,
        scope: view.flow_scope(),
        written,
        started: &started,
        has_files,
        has_failed_to_save: false.into(),
    };
    let result = piton_flow::run(&flow, site.step.locale, &restart, &host);
    for connection in &host.written {
        if let Some(retained) = work.retained(connection, &view.address(connection)?)? {
            // A flow undoes its own rows, so its failure leaves the transaction sound.
            work.follow_transaction(connection, &retained, false, false);
        }
    }
    let finished = result.map_err(|stopped| stop(stopped, work, host.has_failed_to_save.load(Relaxed)))?;
    for (connection, retained, table) in temporary {
        work.built_session_state(connection, &retained, &[table], false, !has_lasting_destination);
    }
    note_appends(work);
    work.put_sessions_back();
    Ok(keep_results(finished, work)?)
}

/// Tells the transaction around a finished flow what a rollback will not take back.
fn note_appends(work: &Work) {
    let units = work.frame.chain().filter(|frame| frame.own_unit.as_ref().is_some_and(|unit| unit.is_open()));
    let Some(step) = units.last().map(|frame| frame.site.key.clone()) else { return };
    let note = work.attempt.ledger.read(|state| state.steps.get(&work.frame.site.key)?.note.clone());
    if let Some(note) = note.filter(|note| Progress::deserialize(note).is_ok_and(|progress| progress.has_appended())) {
        work.with_verdict(Change::Appended { step, note });
    }
}

/// Cuts off what the flows in a container appended to files before its transaction was rolled back.
pub fn take_back_appends(container: &Work) -> Result<(), Stop> {
    let (attempt, key) = (container.attempt, &container.frame.site.key);
    let notes: Vec<_> = attempt.ledger.read(|state| {
        let Some(finished) = state.steps.get(key).map(|record| &record.appends).filter(|notes| !notes.is_empty())
        else {
            return Vec::new();
        };
        // The flow that was interrupted came last.
        let interrupted = key.descendants(&state.abandoned).filter(|(_, abandoned)| !abandoned.accepted);
        finished.iter().chain(interrupted.filter_map(|(_, abandoned)| abandoned.notes.last())).cloned().collect()
    });
    for progress in notes.iter().rev().filter_map(|note| Progress::deserialize(note).ok()) {
        progress
            .take_back_appends(attempt.rules.allow_duplicates)
            .map_err(|stopped| stop(stopped, container, false))?;
    }
    Ok(())
}

pub fn in_one_transaction(flow: &Flow) -> Flow {
    let mut flow = flow.clone();
    for component in &mut flow.components {
        match &mut component.kind {
            ComponentKind::TableDestination(destination) => destination.commit = Commit::All,
            ComponentKind::Command(command) => command.commit = Commit::All,
            _ => {}
        }
    }
    flow
}

fn plan_restart(work: &Work, planned: Started, is_atomic: bool, may_resume: bool) -> Result<(Restart, Started), Stop> {
    let (attempt, key) = (work.attempt, &work.frame.site.key);
    let (note, abandoned) = attempt.ledger.read(|state| {
        (
            state.steps.get(key).and_then(|record| record.note.clone()),
            state.abandoned.get(key).cloned().unwrap_or_default(),
        )
    });
    let saved = note.map(serde_json::from_value::<Progress>).transpose();
    let mut saved =
        saved.map_err(|error| work.refuse(&format!("has saved progress that cannot be read ({error})"), []))?;
    let execution = match work.earlier() {
        // The plan has compared its definition, and would have refused.
        Some(earlier) if may_resume && saved.as_ref().is_some_and(Progress::has_committed) => {
            super::work::Execution { started: Started { ticket: earlier.ticket, ..planned }, is_resumed: true }
        }
        _ => work.take_up(planned)?,
    };
    if let Some(useless) = saved.take_if(|_| !execution.is_resumed || !may_resume) {
        useless.discard_files();
        attempt.record([Change::Withdrawn { step: key.clone() }])?;
    }
    // What an accepted load wrote is meant to stay, in the files that it appended to as in its tables.
    let given_up = abandoned.notes.iter().filter(|_| !abandoned.accepted);
    let rules = &attempt.rules;
    let restart = Restart {
        checkpoint: rules.marker_key.clone(),
        step: key.to_string(),
        run: attempt.facts.id.clone(),
        ticket: execution.started.ticket,
        asked: rules.asked,
        commit_every: rules.commit_every.filter(|_| !is_atomic),
        memory: attempt.facts.inputs.recorded.memory,
        saved,
        interrupted: execution.is_resumed,
        abandoned: given_up.filter_map(|note| Progress::deserialize(note).ok()).collect(),
        force: rules.force,
        allow_duplicates: rules.allow_duplicates || abandoned.accepted,
        repeat_interrupted: rules.repeat_interrupted || work.frame.site.step.options.repeatable,
    };
    Ok((restart, execution.started))
}

fn stop(stopped: Stopped, work: &Work, has_failed_to_save: bool) -> Stop {
    let (attempt, site) = (work.attempt, work.frame.site);
    work.set_rows_read(stopped.rows_read);
    let has_progress =
        attempt.ledger.read(|state| state.steps.get(&site.key).is_some_and(|record| record.note.is_some()));
    let in_step =
        || attempt.facts.inputs.secrets.hide_in(stopped.diagnostic.clone().context(format!("`{}`", site.label())));
    match stopped.kind {
        _ if has_failed_to_save => Stop::Halted,
        StopKind::Failed | StopKind::Cancelled => {
            if !stopped.left_rows && !has_progress {
                work.withdraw();
            }
            if stopped.left_calls {
                work.leave_work_behind();
            }
            let mut diagnostic = work.view.flow_error(stopped.diagnostic);
            if stopped.left_rows {
                diagnostic.message.push_str("\nthe rows that it had committed were not undone");
            }
            Stop::Failed(diagnostic)
        }
        StopKind::Unknown => attempt.halt(Problem::new(ProblemKind::Failed, in_step())).into(),
        StopKind::Refused => {
            let mut remedies = crate::plan::ways_to_reload(attempt, work.frame, &work.tables());
            remedies.extend(stopped.overrule.map(|overrule| match overrule {
                Overrule::Force => Remedy::Force,
                Overrule::AllowDuplicates => Remedy::AllowDuplicates,
                Overrule::RepeatInterrupted => Remedy::RepeatInterrupted,
            }));
            attempt.halt(Problem::new(ProblemKind::Refused, in_step()).with(remedies)).into()
        }
    }
}

fn keep_results(finished: Finished, work: &Work) -> Result<(), Diagnostic> {
    let view = &work.view;
    work.set_rows_read(finished.rows_read);
    work.attempt.observer.observe(Event::Tallied { path: &work.frame.site.path, components: &finished.tallies });
    for (variable, count) in finished.counts {
        view.write(&variable, Content::Scalar(Value::from(count.cast_signed())))?;
    }
    finished
        .recordsets
        .into_iter()
        .try_for_each(|(variable, rows)| view.write(&variable, Content::Rows(Arc::new(rows))))
}

/// The rows that a flow's note says it has committed, if it has committed anything.
pub fn rows_committed(note: &serde_json::Value) -> Option<u64> {
    let progress: Progress = serde_json::from_value(note.clone()).ok()?;
    progress.has_committed().then(|| progress.rows_committed())
}

/// Removes the temporary files of a flow that will not be resumed.
pub fn discard_files(note: &serde_json::Value) {
    if let Ok(progress) = serde_json::from_value::<Progress>(note.clone()) {
        progress.discard_files();
    }
}
