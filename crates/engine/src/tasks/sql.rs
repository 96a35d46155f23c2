//! Execute SQL.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Instant;

use piton_checkpoint::{Change, Content, Footprint, Started, VariableKey};
use piton_connectors::database::{Address, Database, DbError, DbErrorKind, Rows, Savepoint, Session};
use piton_connectors::sql::{self, Effect, Kind};
use piton_expr::{Batch, Column};
use piton_model::{Diagnostic, ForcedResult, ResultColumn, SqlResult, SqlTask, TextSource, TransactionOption};

use super::sql_parameters::{Answer, Parameters};
use super::{Work, read_text};
use crate::control::{Stop, timeout};
use crate::definition;

const SAVEPOINT: &str = "piton_step";
/// What a footprint's name for the existence and shape of a table starts with.
pub const DEFINITION_RESOURCE: &str = "the definition of ";

struct Statements<'a> {
    task: &'a SqlTask,
    work: &'a Work<'a>,
    text: String,
    parameters: Parameters<'a>,
    effect: Effect,
    address: Address,
    /// An error came in place of the database's answer, so a commit may have happened.
    is_unanswered: Cell<bool>,
}

pub fn run(task: &SqlTask, work: &Work) -> Result<(), Stop> {
    let statements = Statements::prepare(task, work)?;
    let Statements { effect, address, text, .. } = &statements;
    let writes = !matches!(effect.kind, Kind::Read);
    let session = work.session(&task.connection, address, writes)?;
    let retained = work.retained(&task.connection, address)?;
    let is_fleeting = retained
        .as_ref()
        .map_or(effect.only_session_state, |retained| retained.keeps_to_itself(text, address.dialect()));
    let is_enclosed = session.lock().in_transaction();
    let is_required = work.frame.site.step.options.transaction == TransactionOption::Required;
    if effect.controls_transaction && (is_required || work.frame.unit().is_some()) {
        return Err(Diagnostic::new("it begins or ends a transaction inside one that the package manages").into());
    }
    work.touch(|footprint| {
        statements.describe_effect(footprint);
        footprint.acts = writes && !is_fleeting;
    });
    if work.frame.package_is_failing() {
        // A clean-up may commit just before a kill, and the next attempt must know what it may have emptied.
        work.foretell()?;
    }
    let result = if writes && !is_enclosed && !is_fleeting && (is_required || matches!(effect.kind, Kind::Plain)) {
        statements.run_atomically(&session)
    } else {
        let only_begins = !is_enclosed && effect.controls_transaction && begins_only(text);
        let may_end = effect.controls_transaction && !rolls_back_only(text);
        let may_commit = if is_enclosed { may_end } else { writes && !is_fleeting && !only_begins };
        statements.run_as_written(&session, may_commit)
    };
    if let Some(retained) = &retained {
        work.follow_transaction(
            &task.connection,
            retained,
            result.is_err(),
            effect.controls_transaction && has_word(text, "rollback"),
        );
    }
    result?;
    match retained {
        Some(retained) => {
            let is_temporary = |table: &&String| effect.temporary.contains(table) || retained.is_temporary(table);
            let tables: Vec<_> = effect.writes.iter().filter(is_temporary).chain(&effect.temporary).cloned().collect();
            if effect.session_state || !tables.is_empty() {
                let has_settings =
                    effect.session_state && ["set", "pragma", "attach"].iter().any(|word| has_word(text, word));
                work.built_session_state(&task.connection, &retained, &tables, has_settings, is_fleeting);
            }
        }
        None if !is_enclosed && session.lock().in_transaction() => {
            work.leave_work_behind();
            return Err(Diagnostic::new("it left a transaction open, which is rolled back as its connection closes")
                .help("end it with COMMIT, or retain the connection so that a later step can")
                .into());
        }
        None if !effect.session_state && !matches!(effect.kind, Kind::Opaque(_)) => work.put_sessions_back(),
        None => {}
    }
    Ok(())
}

impl<'a> Statements<'a> {
    fn prepare(task: &'a SqlTask, work: &'a Work<'a>) -> Result<Self, Diagnostic> {
        let view = &work.view;
        let address = view.address(&task.connection)?;
        let mut text = read_text(&task.statement, view)?;
        if text.trim().is_empty() {
            return Err(Diagnostic::new("the SQL statement is empty"));
        }
        // In a loop the same name may stand for another script each time.
        if let (TextSource::File(location), false) = (&task.statement, work.frame.is_in_loop()) {
            view.note_script(&view.location(location)?);
        }
        let parameters = Parameters::bind(task, &mut text, address.dialect(), view)?;
        let effect = sql::classify(&text, address.dialect());
        Ok(Self { task, work, text, parameters, effect, address, is_unanswered: Cell::new(false) })
    }

    /// One transaction, with a commit marker where there can be one.
    fn run_atomically(&self, session: &Session) -> Result<(), Stop> {
        let (work, connection) = (self.work, &self.task.connection);
        let mut planned = Started { intent: self.intent(), ..Started::default() };
        if work.has_markers(connection, &self.address, session)? {
            planned.markers.insert(connection.clone(), work.view.database_name(&self.address));
        }
        let execution = work.take_up(planned)?;
        let mut started = execution.started;
        let key = &work.frame.site.key;
        if execution.is_resumed {
            let noted =
                || work.attempt.ledger.read(|state| Some(state.steps.get(key)?.note.as_ref()?.as_str()?.to_owned()));
            if let Some(payload) = work.find_marker(&started)?.map(|marker| marker.payload).or_else(noted) {
                return self.recover(&payload);
            }
        } else if work.earlier().is_some() {
            work.attempt.record([Change::Withdrawn { step: key.clone() }])?;
        }
        work.attempt.announce([work.started(started.clone())])?;
        let mut database = session.lock();
        let mut result = self.execute(&mut **database, true).map_err(Stop::Failed);
        if result.is_ok() && started.markers.is_empty() {
            // Until now a kill would have rolled it all back.
            started.asks = true;
            result = work.attempt.announce([work.started(started.clone())]).map_err(Stop::from);
        }
        if result.is_err() {
            let _ = database.rollback();
            work.view.replace_writes(Vec::new());
            work.withdraw();
            return result;
        }
        drop(database);
        let payload = serde_json::to_string(&work.view.pending_writes()).unwrap_or_default();
        work.commit(session, &self.address, &started, payload.clone())
            .inspect_err(|_| work.view.replace_writes(Vec::new()))?;
        if started.asks && work.frame.options.forced == ForcedResult::Failure {
            // It will run again, and with no marker only this note can keep it from doing its work twice.
            work.with_verdict(work.started(Started { asks: false, ..started }));
            work.with_verdict(Change::Noted { step: key.clone(), note: payload.into() });
        }
        Ok(())
    }

    fn recover(&self, payload: &str) -> Result<(), Stop> {
        let work = self.work;
        let writes: Vec<(VariableKey, Content)> = serde_json::from_str(payload)
            .map_err(|error| work.refuse(&format!("has committed, but its marker cannot be read ({error})"), []))?;
        if writes.iter().any(|(_, content)| matches!(content, Content::Secret { .. })) {
            return Err(work.refuse("has committed, but the sensitive value that it produced was not kept", []));
        }
        work.view.replace_writes(writes);
        work.attempt.note(work.frame.site, "had already committed, so it is not run again");
        Ok(())
    }

    fn run_as_written(&self, session: &Session, may_commit: bool) -> Result<(), Stop> {
        let work = self.work;
        let mut started = work.begin(&self.intent(), may_commit)?.started;
        let mut database = session.lock();
        // Without a savepoint, a failure that the package handles would spoil its container's transaction.
        let is_in_unit = work.frame.unit().is_some() && database.in_transaction();
        if is_in_unit {
            database.savepoint(Savepoint::Set, SAVEPOINT)?;
        }
        let result = self.execute(&mut **database, false);
        if is_in_unit {
            let closed =
                database.savepoint(if result.is_err() { Savepoint::RollBack } else { Savepoint::Release }, SAVEPOINT);
            // A transaction that the database gave up refuses every later statement, so the failure can take its usual way.
            let is_given_up = |error: &DbError| error.kind == DbErrorKind::Rejected && result.is_err();
            if let Err(error) = closed
                && !(is_given_up(&error) && database.in_transaction())
            {
                // The whole transaction is gone, so the steps after this one must not run outside it.
                let is_lost = error.kind == DbErrorKind::ConnectionLost;
                let cause = result.err().map_or(error.message, |problem| problem.message);
                work.withdraw();
                // With any other cause, a procedure may have committed it.
                if is_lost && work.attempt.set_transaction_back(work.frame, &Diagnostic::new(cause.clone())) {
                    return Err(Stop::Halted);
                }
                let name = work.frame.site.label();
                return Err(work
                    .attempt
                    .halt(crate::Problem::failed(format!("`{name}` broke its container's transaction: {cause}")))
                    .into());
            }
        }
        started.asks &= self.is_unanswered.get();
        work.with_verdict(work.started(started));
        result.map_err(|mut problem| {
            work.view.replace_writes(Vec::new());
            if may_commit {
                work.leave_work_behind();
                problem.message.push_str(
                    "\nit was not run in a transaction of piton's, so what it did before this error was not undone",
                );
            }
            problem.into()
        })
    }

    /// Sends every batch, and gives the results to their variables.
    fn execute(&self, database: &mut dyn Database, in_new_transaction: bool) -> Result<(), Diagnostic> {
        let work = self.work;
        let limit = work.attempt.time_limit(work.frame.site, &self.task.timeout)?;
        let began = Instant::now();
        let rows = work.interruptibly(database.interrupter(), limit, || {
            if in_new_transaction {
                database.begin()?;
            }
            self.send_batches(database)
        });
        let rows = rows.map_err(|problem| match limit {
            Some(limit) if began.elapsed() >= limit => timeout::overdue(limit),
            _ => problem,
        })?;
        match (&self.task.result, rows) {
            (SqlResult::None, _) => Ok(()),
            (SqlResult::Rows(variable), Some(rows)) => work.view.write(variable, Content::Rows(Arc::new(rows))),
            (SqlResult::Row(bindings), Some(rows)) if rows.rows > 0 => {
                bindings.iter().try_for_each(|(variable, column)| {
                    work.view.write(variable, Content::Scalar(find_column(&rows, column)?.value(0)))
                })
            }
            (SqlResult::Row(_), Some(_)) => Err(Diagnostic::new("the query returned no row, where the step needs one")),
            (_, None) => Err(Diagnostic::new("the statement returned no result, where the step needs one")),
        }
    }

    fn send_batches(&self, database: &mut dyn Database) -> Result<Option<Batch>, Diagnostic> {
        let batches = sql::split_batches(&self.text, database.dialect());
        let (markers, given) =
            (batches.iter().map(|batch| batch.markers).sum::<usize>(), self.parameters.markers.len());
        // In SSIS every batch takes the same parameters.
        let are_shared = markers != given && batches.iter().all(|batch| batch.markers == given || batch.markers == 0);
        if given > 0 && markers != given && (!are_shared || markers == 0) {
            return Err(Diagnostic::new(format!(
                "the statement has {markers} `?` markers, but {given} parameters are bound"
            )));
        }
        let mut want = match self.task.result {
            SqlResult::None => Rows::None,
            SqlResult::Row(_) => Rows::First,
            SqlResult::Rows(_) => Rows::All,
        };
        let (mut result, mut next) = (None, 0);
        for batch in &batches {
            let count = batch.markers.min(given);
            let markers = next..next + count;
            next += if are_shared { 0 } else { count };
            for _ in 0..batch.repeat {
                if self.work.cancel.is_cancelled() {
                    return Err(Diagnostic::new("cancelled"));
                }
                let answer = self.parameters.send(database, &batch.text, markers.clone(), want);
                self.is_unanswered.set(answer.as_ref().is_err_and(DbError::leaves_doubt));
                let Answer { rows, outputs } = answer.map_err(|error| match batches.len() {
                    1 => Diagnostic::from(error),
                    _ => {
                        Diagnostic::from(error).context(format!("in the batch at line {} of the SQL", batch.first_line))
                    }
                })?;
                for (variable, value) in outputs {
                    self.work.view.write(variable, Content::Scalar(value))?;
                }
                if rows.is_some() {
                    (result, want) = (rows, Rows::None);
                }
            }
        }
        Ok(result)
    }

    fn intent(&self) -> String {
        // Parameters may hold secrets or the time, so they count by the expressions and inputs behind them.
        definition::hash(&format!(
            "{}{:?}{:?}",
            self.text,
            definition::describe(self.work.frame.site),
            self.work.view.inputs()
        ))
    }

    fn describe_effect(&self, footprint: &mut Footprint) {
        let names = |tables: &[String]| {
            tables.iter().map(|table| self.work.view.table_resource(&self.address, table)).collect::<Vec<_>>()
        };
        // Emptying a table undoes the step that filled it, but not the one that created it.
        let definition = |table: &String| format!("{DEFINITION_RESOURCE}{table}");
        let (defined, altered) = (names(&self.effect.defines), names(&self.effect.alters));
        footprint.writes.extend(names(&self.effect.fills).into_iter().chain(defined.iter().map(definition)));
        footprint.alters.extend(defined.iter().filter(|table| altered.contains(table)).map(definition));
        footprint.alters.extend(altered);
        footprint.empties.extend(names(&self.effect.empties));
    }
}

pub fn find_column<'b>(rows: &'b Batch, column: &ResultColumn) -> Result<&'b Column, Diagnostic> {
    let (index, wanted) = match column {
        ResultColumn::Index(index) => (Some(*index), index.to_string()),
        ResultColumn::Name(wanted) => {
            let exact = rows.names.iter().position(|name| name == wanted);
            (
                exact.or_else(|| rows.names.iter().position(|name| name.to_lowercase() == wanted.to_lowercase())),
                wanted.clone(),
            )
        }
    };
    index.and_then(|index| rows.columns.get(index)).ok_or_else(|| {
        Diagnostic::new(format!("the result has no column `{wanted}`; its columns are: {}", rows.names.join(", ")))
    })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

fn has_word(text: &str, wanted: &str) -> bool {
    words(text).any(|word| word.eq_ignore_ascii_case(wanted))
}

fn rolls_back_only(text: &str) -> bool {
    let is_part =
        |word: &str| ["rollback", "tran", "transaction", "work"].iter().any(|part| word.eq_ignore_ascii_case(part));
    words(text).all(is_part)
}

/// Whether the text opens a transaction and cannot also end it.
fn begins_only(text: &str) -> bool {
    words(text).next().is_some_and(|first| first.eq_ignore_ascii_case("begin") || first.eq_ignore_ascii_case("start"))
        && !["commit", "end", "rollback", "abort"].iter().any(|word| has_word(text, word))
}
