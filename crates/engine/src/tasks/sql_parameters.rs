//! The parameters of Execute SQL: the values that go in, and the variables that take values back.

use std::ops::Range;

use piton_connectors::database::{Call, Database, DbError, Dialect, Rows};
use piton_connectors::sql::{self, Argument};
use piton_expr::{Batch, DataType, Value};
use piton_model::{Diagnostic, SqlParameter, SqlTask};

use crate::context::View;

pub struct Parameters<'a> {
    declared: &'a [SqlParameter],
    values: Vec<Value>,
    /// The parameter of each `?`.
    pub markers: Vec<usize>,
}

pub struct Answer<'a> {
    pub rows: Option<Batch>,
    /// Each with its variable.
    pub outputs: Vec<(&'a str, Value)>,
}

impl<'a> Parameters<'a> {
    /// Turns `text` into statements with `?` markers.
    pub fn bind(task: &'a SqlTask, text: &mut String, dialect: Dialect, view: &View) -> Result<Self, Diagnostic> {
        let declared = &task.parameters[..];
        let values = declared.iter().map(|parameter| value_of(parameter, view)).collect::<Result<_, _>>()?;
        let names: Option<Vec<_>> = declared.iter().map(|parameter| parameter.name.as_deref()).collect();
        let mut markers = (0..declared.len()).collect();
        if task.is_procedure {
            let argument = |parameter: &'a SqlParameter| Argument {
                name: parameter.name.as_deref(),
                is_return_value: parameter.output.as_ref().is_some_and(|output| output.is_return_value),
            };
            (*text, markers) = sql::call_procedure(text, &declared.iter().map(argument).collect::<Vec<_>>(), dialect)?;
        } else if let Some(names) = names.filter(|names| !names.is_empty()) {
            (*text, markers) = sql::bind_names(text, &names, dialect);
        }
        let mut unused = declared.iter().enumerate().filter(|(index, _)| !markers.contains(index));
        match unused.find_map(|(_, parameter)| parameter.output.as_ref()) {
            Some(output) => {
                Err(Diagnostic::new(format!("the statement has no place that gives `{}` a value", output.variable)))
            }
            None => Ok(Self { declared, values, markers }),
        }
    }

    /// Runs one batch, which has the given ones of the markers.
    pub fn send(
        &self,
        database: &mut dyn Database,
        sql: &str,
        markers: Range<usize>,
        want: Rows,
    ) -> Result<Answer<'a>, DbError> {
        let mut used = self.markers[markers.clone()].to_vec();
        used.sort_unstable();
        used.dedup();
        let params: Vec<_> = used.iter().map(|&index| self.values[index].clone()).collect();
        let markers: Vec<_> =
            self.markers[markers].iter().map(|index| used.partition_point(|other| other < index)).collect();
        let outputs =
            used.iter().enumerate().filter_map(|(at, &index)| Some((at, self.declared[index].output.as_ref()?)));
        let (outputs, variables): (Vec<_>, Vec<_>) = outputs.unzip();
        let (rows, values) =
            database.call(&Call { sql, params: &params, markers: &markers, outputs: &outputs }, want)?;
        Ok(Answer { rows, outputs: variables.into_iter().map(|output| output.variable.as_str()).zip(values).collect() })
    }
}

fn value_of(parameter: &SqlParameter, view: &View) -> Result<Value, Diagnostic> {
    if let Some(output) = &parameter.output {
        return Ok(Value::null(parameter.data_type.or(view.type_of(&output.variable)?).unwrap_or(DataType::STRING)));
    }
    let value = view.evaluate(&parameter.value)?;
    match parameter.data_type {
        Some(to) => {
            value.cast(to, view.site.step.locale).map_err(|cause| Diagnostic::new(cause).at(&parameter.value.span))
        }
        None => Ok(value),
    }
}
