//! OLE DB Command: a statement for each row.

use arrow_array::BooleanArray;
use piton_connectors::database::{
    Call, Database, DbError, Dialect, Repeated, Rows as Want, Savepoint, execute_around_rejects,
};
use piton_connectors::sql::{Argument, bind_names, call_procedure, split_batches};
use piton_expr::{Bound, Column, DataType, FaultKind, Locale, RowFault, Value, cast_styled, check_cast};
use piton_model::{Diagnostic, Disposition, Dispositions, Output, RowCommand, RowParameter, RowValue};

use crate::pass::{BadRow, Flags, Outlet, codes};
use crate::plan::{Planner, Schema, Slot};
use crate::restart::Mark;
use crate::rows::Rows;
use crate::write::timed;

const SAVEPOINT: &str = "piton_call";

pub struct Command {
    parameters: Vec<Parameter>,
    pub rejected: Disposition,
    /// Seconds for each row, or 0.
    timeout: u64,
    /// The next two are set when it is opened.
    sql: String,
    /// For each `?`, its place in `parameters`.
    markers: Vec<usize>,
    /// It has already run for the rows before this.
    pub has: Mark,
}

struct Parameter {
    value: Option<Input>,
    data_type: DataType,
    output: Option<Slot>,
}

enum Input {
    Column(Slot),
    Expression(Bound),
}

/// What came of some rows.
#[derive(Default)]
pub struct Executed {
    pub rejected: Vec<RowFault>,
    /// For each row that was accepted, the value of each output.
    outputs: Vec<(usize, Vec<Value>)>,
}

impl Parameter {
    fn plan(planner: &mut Planner, name: &str, model: &RowParameter, incoming: &Schema) -> Result<Self, Diagnostic> {
        let (value, own_type) = match &model.value {
            Some(RowValue::Column(column)) => {
                let slot = incoming.find(column)?;
                (Some(Input::Column(slot.clone())), Some(slot.data_type))
            }
            Some(RowValue::Expression(expression)) => {
                let (bound, _) = incoming.bind(expression, planner.variables, planner.locale)?;
                let data_type = bound.data_type();
                (Some(Input::Expression(bound)), Some(data_type))
            }
            None => (None, None),
        };
        let lineage = model.output.as_ref().and_then(|column| column.lineage.as_ref());
        let replaced = lineage.and_then(|lineage| incoming.with_lineage(lineage));
        let own_type = own_type.or(replaced.map(|old| old.data_type));
        let data_type = model.data_type.or(own_type).unwrap_or(DataType::I4);
        check_cast(own_type.unwrap_or(data_type), data_type).map_err(Diagnostic::new)?;
        let output = model.output.as_ref().map(|column| {
            let component = replaced.map_or(name, |old| &old.component);
            planner.slots.add(component, column, replaced.map_or(data_type, |old| old.data_type), true)
        });
        Ok(Self { value, data_type, output })
    }
}

impl Command {
    pub fn plan(
        planner: &mut Planner,
        name: &str,
        model: &RowCommand,
        schema: &mut Schema,
    ) -> Result<Self, Diagnostic> {
        let plan = |(index, parameter)| {
            Parameter::plan(planner, name, parameter, schema)
                .map_err(|problem| problem.context(format!("parameter {}", index + 1)))
        };
        let parameters = model.parameters.iter().enumerate().map(plan).collect::<Result<Vec<_>, _>>()?;
        parameters.iter().flat_map(|parameter| parameter.output.clone()).for_each(|slot| schema.put(slot));
        let command = Self {
            parameters,
            rejected: model.rejected,
            timeout: model.timeout,
            sql: String::new(),
            markers: Vec::new(),
            has: Mark::START,
        };
        // The dialect is not known yet, and a mistake is one in all of them.
        if let Some(sql) = model.sql.fixed() {
            let check = |dialect| statement(model, sql, dialect);
            check(Dialect::Sqlite).or_else(|_| check(Dialect::Postgres)).or_else(|_| check(Dialect::SqlServer))?;
        }
        Ok(command)
    }

    pub fn reads(&self) -> Vec<usize> {
        let reads = |input: &Input| match input {
            Input::Column(slot) => vec![slot.index],
            Input::Expression(bound) => bound.columns().into_iter().collect(),
        };
        self.parameters.iter().flat_map(|parameter| &parameter.value).flat_map(reads).collect()
    }

    pub fn open(&mut self, model: &RowCommand, sql: &str, dialect: Dialect) -> Result<(), Diagnostic> {
        (self.sql, self.markers) = statement(model, sql, dialect)?;
        if dialect != Dialect::SqlServer && self.outputs().next().is_some() {
            return Err(Diagnostic::new("only SQL Server has output parameters and return values"));
        }
        Ok(())
    }

    fn outputs(&self) -> impl Iterator<Item = (usize, &Slot)> {
        self.parameters.iter().enumerate().filter_map(|(index, parameter)| Some((index, parameter.output.as_ref()?)))
    }

    /// The rows whose parameters can be computed, and a column of them for each parameter.
    pub fn bind(&self, rows: &Rows, outlet: &mut Outlet) -> Result<(Rows, Vec<Column>), BadRow> {
        let mut flags = Flags::default();
        let mut columns = Vec::new();
        for Parameter { value, data_type, .. } in &self.parameters {
            let (column, faults, slot) = match value {
                Some(Input::Column(slot)) => (rows.column(slot.index).clone(), Vec::new(), Some(slot)),
                Some(Input::Expression(bound)) => {
                    let computed = bound.evaluate(&rows.columns, rows.len);
                    (computed.column, computed.faults, None)
                }
                None => (Column::nulls(*data_type, rows.len), Vec::new(), None),
            };
            let style = value.as_ref().and_then(|value| match value {
                Input::Column(slot) => slot.style,
                Input::Expression(bound) => bound.style(),
            });
            let converted = cast_styled(&column, *data_type, outlet.locale(), style);
            // To ignore the fault would run the command with a null in the value's place.
            let disposition =
                if self.rejected == Disposition::RedirectRow { self.rejected } else { Disposition::FailComponent };
            flags.add(
                faults.into_iter().chain(converted.faults),
                slot,
                Dispositions::both(disposition),
                codes::PARAMETER,
            );
            columns.push(converted.column);
        }
        let Some(keep) = outlet.dispose(rows, flags)? else { return Ok((rows.clone(), columns)) };
        let slots: Vec<_> = (0..rows.columns.len()).collect();
        let kept = rows.select(Some(&keep), &slots);
        let keep = BooleanArray::new(keep, None);
        Ok((kept, columns.iter().map(|column| column.filter(&keep)).collect()))
    }

    /// For plain statements, inside the flow's transaction.
    pub fn execute(
        &self,
        db: &mut dyn Database,
        columns: &[Column],
        rows: usize,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Executed, DbError> {
        if self.outputs().next().is_some() || self.timeout > 0 {
            return self.call_each(db, columns, rows, is_cancelled);
        }
        let params: Vec<_> = self.markers.iter().map(|&index| columns[index].clone()).collect();
        let job = Repeated { sql: &self.sql, params: &params, first: 0, end: rows, types: &[] };
        let rejected = match self.rejected {
            Disposition::FailComponent => db.execute_each(&job).map(|_| Vec::new())?,
            _ => execute_around_rejects(db, &job)?,
        };
        Ok(Executed { rejected, outputs: Vec::new() })
    }

    /// Sends each row on its own, and never twice.
    pub fn call_each(
        &self,
        db: &mut dyn Database,
        columns: &[Column],
        rows: usize,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Executed, DbError> {
        let outputs: Vec<_> = self.outputs().map(|(index, _)| index).collect();
        // The database is given only the type of an output, so one that has a value too is set to it first.
        let both_ways: Vec<_> =
            outputs.iter().copied().filter(|&index| self.parameters[index].value.is_some()).collect();
        let sql = "SET ? = ?; ".repeat(both_ways.len()) + &self.sql;
        let first_values = both_ways.iter().enumerate().flat_map(|(at, &index)| [index, columns.len() + at]);
        let markers: Vec<_> = first_values.chain(self.markers.iter().copied()).collect();
        let goes_on = self.rejected != Disposition::FailComponent;
        let is_guarded = goes_on && db.in_transaction();
        let mut executed = Executed::default();
        for row in 0..rows {
            if is_cancelled() {
                return Err(DbError::cancelled());
            }
            let values = columns.iter().chain(both_ways.iter().map(|&index| &columns[index]));
            let params: Vec<_> = values.map(|column| column.value(row)).collect();
            let guard =
                |db: &mut dyn Database, action| if is_guarded { db.savepoint(action, SAVEPOINT) } else { Ok(()) };
            guard(db, Savepoint::Set)?;
            let call = Call { sql: &sql, params: &params, markers: &markers, outputs: &outputs };
            let interrupt = (self.timeout > 0).then(|| db.interrupter());
            let (outcome, late) = timed(self.timeout, interrupt, || db.call(&call, Want::None));
            match outcome {
                Ok((_, values)) => {
                    guard(db, Savepoint::Release)?;
                    executed.outputs.push((row, values));
                }
                Err(error) if goes_on && error.is_about_data && guard(db, Savepoint::RollBack).is_ok() => {
                    executed.rejected.push(RowFault { row, kind: FaultKind::Error, message: error.message });
                }
                Err(error) => return Err(DbError { row: Some(row), message: late.unwrap_or(error.message), ..error }),
            }
        }
        Ok(executed)
    }

    /// Sends the rows on, with the values that came back.
    pub fn route(&self, mut rows: Rows, executed: Executed, outlet: &mut Outlet) -> Result<(), BadRow> {
        let mut flags = Flags::default();
        flags.add(executed.rejected, None, Dispositions::both(self.rejected), codes::COMMAND);
        for (place, (_, slot)) in self.outputs().enumerate() {
            let mut values = vec![Value::null(slot.data_type); rows.len];
            for (row, returned) in &executed.outputs {
                values[*row] = returned_as(&returned[place], slot, outlet.locale())
                    .map_err(|cause| outlet.bad_row(rows.origin(*row), Some(&slot.name), &cause))?;
            }
            rows.columns[slot.index] = Some(Column::from_values(slot.data_type, &values));
        }
        let keep = outlet.dispose(&rows, flags)?;
        outlet.send(Output::Main, &rows, keep.as_ref())
    }
}

fn returned_as(value: &Value, slot: &Slot, locale: Locale) -> Result<Value, String> {
    if value.is_null() { Ok(Value::null(slot.data_type)) } else { value.cast(slot.data_type, locale) }
}

/// The SQL with `?` markers, and the parameter that each stands for.
fn statement(model: &RowCommand, sql: &str, dialect: Dialect) -> Result<(String, Vec<usize>), Diagnostic> {
    let names: Option<Vec<_>> = model.parameters.iter().map(|parameter| parameter.name.as_deref()).collect();
    let (sql, markers) = match names.filter(|names| !names.is_empty()) {
        _ if model.is_procedure => {
            let arguments = model.parameters.iter();
            let arguments =
                arguments.map(|each| Argument { name: each.name.as_deref(), is_return_value: each.is_return_value });
            call_procedure(sql, &arguments.collect::<Vec<_>>(), dialect)?
        }
        Some(names) => bind_names(sql, &names, dialect),
        None => (sql.to_owned(), (0..model.parameters.len()).collect()),
    };
    match &split_batches(&sql, dialect)[..] {
        [only] if only.repeat == 1 && only.markers == markers.len() => Ok((only.text.clone(), markers)),
        [only] if only.repeat == 1 => {
            let (written, given) = (only.markers, markers.len());
            Err(Diagnostic::new(format!("the SQL has {written} `?` markers, and {given} parameters fill them")))
        }
        _ => Err(Diagnostic::new("the SQL for a row must be one batch: not empty, and without `GO`")),
    }
}
