//! The user's statements, with their parameters.

use piton_expr::{Batch, DataType, Datum, Field, Value};

use super::SqlServer;
use super::catalog::{described_type, text};
use super::link::Data;
use super::results::{Grid, Results};
use super::values::{add_parameter, datetime, ticks_of_datetime, to_data, type_name};
use crate::database::{Adjustment, Call, DbError, DbErrorKind, Dialect, Rows, TableColumn, bind};
use crate::sql::partners::{Partner, partners};
use crate::sql::{Kind, classify, tsql};

/// The type in which an output parameter is declared. A variable's own scale says nothing of its next value's.
fn output_type(data_type: DataType) -> DataType {
    match data_type {
        DataType::Decimal { .. } => DataType::Numeric { precision: 38, scale: 18 },
        other => other,
    }
}

pub struct Prepared {
    pub sql: String,
    pub data: Vec<Data>,
    /// The name and type of each of `data`.
    declared: Vec<String>,
}

impl SqlServer {
    pub(super) fn prepare(&mut self, call: &Call) -> Result<Prepared, DbError> {
        let mut prepared = Prepared { sql: String::new(), data: Vec::new(), declared: Vec::new() };
        let (mut names, mut types) = (Vec::new(), Vec::new());
        for (index, value) in call.params.iter().enumerate() {
            let is_output = call.outputs.contains(&index);
            let old_time = self.as_datetime(call, index)?;
            let data_type = if is_output { output_type(value.data_type) } else { value.data_type };
            let type_name = if old_time.is_some() { "datetime".to_owned() } else { type_name(data_type) };
            let mut name = format!("@piton_{}", index + 1);
            if is_output || value.is_null() {
                // The driver would send a null without its type.
                prepared.sql += &format!("DECLARE {name} {type_name}; ");
            } else {
                let data = old_time.map_or_else(|| to_data(value.clone()), Ok).map_err(|misfit| {
                    DbError::about_data(format!(
                        "parameter {}: {}",
                        index + 1,
                        misfit.explain(&value.to_string(), data_type)
                    ))
                })?;
                match add_parameter(&mut prepared.data, data) {
                    plain if plain.starts_with('@') => name = plain,
                    cast => prepared.sql += &format!("DECLARE {name} {type_name} = {cast}; "),
                }
                prepared.declared.push(format!("@P{} {type_name}", prepared.data.len()));
            }
            names.push(name);
            types.push(type_name);
        }
        let script = tsql::spell(call.sql, call.markers, &names, call.outputs);
        if call.outputs.is_empty() {
            prepared.sql += &script;
            return Ok(prepared);
        }
        // The script runs a level down, so that its outputs are read even if it returns early.
        let list = |item: &dyn Fn(usize) -> String| {
            let mode = |at| if call.outputs.contains(&at) { " OUTPUT" } else { "" };
            (0..names.len()).map(|at| item(at) + mode(at)).collect::<Vec<_>>().join(", ")
        };
        let (declared, passed) = (list(&|at| format!("{} {}", names[at], types[at])), list(&|at| names[at].clone()));
        let outputs = call.outputs.iter().map(|&at| names[at].as_str()).collect::<Vec<_>>().join(", ");
        let script = script.replace('\'', "''");
        prepared.sql += &format!("EXEC sp_executesql N'{script}', N'{declared}', {passed}; SELECT {outputs}");
        Ok(prepared)
    }

    /// A `datetime` of .003 is a `datetime2` of .0033333, so neither equals the other's .003. A value that both can
    /// spell is sent as `datetime`, which allows date arithmetic too, unless it meets a column of the newer kind.
    fn as_datetime(&mut self, call: &Call, index: usize) -> Result<Option<Data>, DbError> {
        let Value { data_type: DataType::Date | DataType::DbTimestamp, datum: Datum::Int(ticks) } = call.params[index]
        else {
            return Ok(None);
        };
        let old = datetime(ticks as i64).ok().filter(|&old| i128::from(ticks_of_datetime(old)) == ticks);
        let is_ambiguous = old.is_some_and(|old| old.seconds_fragments() % 3 != 0);
        Ok(if is_ambiguous && self.meets_datetime2(call, index)? {
            None
        } else {
            old.map(|old| Data::DateTime(Some(old)))
        })
    }

    fn meets_datetime2(&mut self, call: &Call, index: usize) -> Result<bool, DbError> {
        let mut markers = call.markers.iter();
        for statement in crate::sql::statements(call.sql, Dialect::SqlServer) {
            let partners = partners(&statement.tokens);
            let places = statement.tokens.iter().enumerate().filter(|(_, token)| token.text.starts_with('?'));
            for ((at, _), _) in places.zip(&mut markers).filter(|(_, param)| **param == index) {
                let Some(partner) = partners.get(&at) else { continue };
                let effect = classify(statement.text(), Dialect::SqlServer);
                for table in effect.writes.iter().chain(&effect.reads) {
                    let mut targets = self.columns_of(table)?.iter();
                    let column = match partner {
                        Partner::ComparedWith(name) | Partner::StoredIn(name) => {
                            targets.find(|column| column.name.eq_ignore_ascii_case(&name.unquoted()))
                        }
                        Partner::StoredAt(place) => {
                            targets.filter(|column| !column.identity && !column.generated).nth(*place)
                        }
                    };
                    if let Some(column) = column {
                        return Ok(column.data_type != DataType::DbTimestamp);
                    }
                }
            }
        }
        Ok(false)
    }

    /// None of a table that is not there.
    fn columns_of(&mut self, table: &str) -> Result<&[TableColumn], DbError> {
        if !self.known_columns.contains_key(table) {
            let targets = self.look_for_table(table)?.map(|found| self.targets(&found)).transpose()?;
            self.known_columns
                .insert(table.to_owned(), targets.into_iter().flatten().map(|target| target.column).collect());
        }
        Ok(&self.known_columns[table])
    }

    pub(super) fn run_call(&mut self, call: &Call, want: Rows) -> Result<(Option<Batch>, Vec<Value>), DbError> {
        let Prepared { sql, data, .. } = self.prepare(call)?;
        let Results { mut first, mut last, count } = self.link.results(&sql, &data, want)?;
        if call.outputs.is_empty() {
            return Ok((first.map(Grid::into_batch).transpose()?, Vec::new()));
        }
        last = last.or_else(|| first.take_if(|_| count == 1));
        let outputs = last.map(Grid::into_batch).transpose()?.filter(|batch| batch.rows == 1);
        let outputs = outputs.ok_or_else(|| DbError::other("the server sent no values for the output parameters"))?;
        Ok((first.map(Grid::into_batch).transpose()?, outputs.columns.iter().map(|column| column.value(0)).collect()))
    }

    fn first_result_set(&mut self, sql: &str, declared: &[String]) -> Result<Batch, DbError> {
        let texts = [text(sql), text(&declared.join(", "))];
        let described = self.link.batch("EXEC sp_describe_first_result_set @P1, @P2", &texts);
        self.note_outcome(described)
    }

    pub(super) fn find_adjustments(&mut self, call: &Call) -> Result<Vec<Option<Adjustment>>, DbError> {
        let Prepared { sql, declared, .. } = self.prepare(call)?;
        let batch = match self.first_result_set(&sql, &declared) {
            Err(error) if error.kind == DbErrorKind::Rejected && !self.is_given_up() => return Ok(Vec::new()),
            other => other?,
        };
        let Some(names) = batch.names.iter().position(|name| name == "system_type_name") else { return Ok(Vec::new()) };
        let adjustment = |row| Adjustment::of_tsql(batch.columns[names].value(row).as_str()?.split('(').next()?);
        Ok((0..batch.rows).map(adjustment).collect())
    }

    /// Asks the server. Where it cannot tell, as with a temporary table, a query that changes nothing is run.
    pub(super) fn fields(&mut self, call: &Call) -> Result<Vec<Field>, DbError> {
        let Prepared { sql, data, declared } = self.prepare(call)?;
        let described = self.first_result_set(&sql, &declared);
        let only_reads = classify(call.sql, Dialect::SqlServer).kind == Kind::Read;
        let batch = match described {
            Ok(batch) if batch.rows > 0 => batch,
            Err(error) if error.kind != DbErrorKind::Rejected || !only_reads || self.is_given_up() => {
                return Err(error);
            }
            _ if only_reads => return self.link.survey(&sql, &data, self.may_cancel()),
            _ => return Err(DbError::no_result()),
        };
        let get =
            |name: &str, row| batch.names.iter().position(|known| known == name).map(|at| batch.columns[at].value(row));
        let text = |name, row| get(name, row).and_then(|value| Some(value.as_str()?.to_owned())).unwrap_or_default();
        let digits = |name, row| get(name, row).and_then(|value| value.as_i64()).unwrap_or(0) as u8;
        let field = |row| {
            let (precision, scale) = (digits("precision", row), digits("scale", row));
            let data_type = match described_type(&text("system_type_name", row)) {
                DataType::Numeric { .. } => {
                    DataType::Numeric { precision, scale }.checked().unwrap_or(DataType::STRING)
                }
                other => other,
            };
            Field { name: text("name", row), data_type }
        };
        Ok((0..batch.rows).map(field).collect())
    }
}

/// Calls `action` with a script whose markers take the parameters in turn.
pub fn in_order<T>(
    sql: &str,
    params: &[Value],
    action: impl FnOnce(&Call) -> Result<T, DbError>,
) -> Result<T, DbError> {
    bind(sql, params, Dialect::SqlServer)?;
    action(&Call { sql, params, markers: &(0..params.len()).collect::<Vec<_>>(), outputs: &[] })
}
