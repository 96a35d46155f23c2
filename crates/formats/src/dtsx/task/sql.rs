//! Execute SQL.

use piton_expr::DataType;
use piton_model::{
    ConnectionKind, Location, ResultColumn, Setting, SqlOutput, SqlParameter, SqlResult, SqlTask, Task, TextSource,
    WorkbookTask,
};

use super::text_source;
use crate::dtsx::connections::Provider;
use crate::dtsx::properties::Properties;
use crate::dtsx::step::Place;
use crate::dtsx::xml::Element;
use crate::problems::{Loaded, all};

const RESULT_TYPES: &[&str] =
    &["", "ResultSetType_None", "ResultSetType_SingleRow", "ResultSetType_Rowset", "ResultSetType_XML"];
const DIRECTIONS: &[&str] = &["", "Input", "Output", "", "ReturnValue"];

pub fn read(data: Element, own: &Properties, place: &Place) -> Loaded<Option<Task>> {
    own.ignore("BypassPrepare CodePage TypeConversionMode");
    let named = place.connections.peek(own.filled("Connection").as_slice());
    if let Some(book) = named.filter(|known| known.kind == ConnectionKind::Excel) {
        return on_workbook(Location::Connection(book.name), data, own, place);
    }
    let connection = place.connections.named_by(own, "Connection", ConnectionKind::Database);
    let statement = text_source(own, "SqlStmtSourceType SqlStatementSourceType", "SqlStatementSource", place)?;
    let Some((connection, statement)) = connection.zip(statement) else { return Ok(None) };
    let text = match &statement {
        TextSource::Text(Setting::Fixed(text)) => Some(text.as_str()),
        _ => None,
    };
    if text.is_some_and(|text| text.trim().is_empty()) {
        own.refuse_with("no statement");
    }
    let is_procedure = own.fixed("IsStoredProc IsStoredProcedure", false)?;
    let has_names = connection.provider == Provider::AdoNet || text.is_some_and(|text| !text.contains('?'));
    Ok(Some(Task::Sql(SqlTask {
        parameters: parameters(data, own, connection.provider, has_names)?,
        result: result(data, own)?,
        timeout: own.setting("TimeOut", 0)?,
        connection: connection.name,
        statement,
        is_procedure,
    })))
}

fn on_workbook(file: Location, data: Element, own: &Properties, place: &Place) -> Loaded<Option<Task>> {
    own.ignore("TimeOut");
    let is_procedure = own.fixed("IsStoredProc IsStoredProcedure", false)?;
    if is_procedure || data.list("ParameterBinding").next().is_some() || !matches!(result(data, own)?, SqlResult::None)
    {
        own.refuse_with("parameters or a result on an Excel connection");
    }
    let statement = text_source(own, "SqlStmtSourceType SqlStatementSourceType", "SqlStatementSource", place)?;
    Ok(statement.map(|statement| Task::Workbook(WorkbookTask { file, statement })))
}

fn parameters(data: Element, own: &Properties, provider: Provider, has_names: bool) -> Loaded<Vec<SqlParameter>> {
    let mut bound = all(data.list("ParameterBinding").map(|binding| {
        let direction = binding.filled("ParameterDirection").map(|direction| direction.choice(DIRECTIONS));
        let direction = direction.transpose()?.filter(|&direction| direction != "Input");
        let variable = binding.require("DtsVariableName")?;
        let size = u32::try_from(binding.read("ParameterSize", -1)?).ok().filter(|&size| size > 0);
        let code = binding.filled("DataType").map(|code| code.parse()).transpose()?;
        Ok(SqlParameter {
            name: binding.text("ParameterName").map(|name| name.trim().trim_start_matches('@').to_owned()),
            value: variable.variable_value(),
            data_type: code.and_then(|code| bound_type(provider, code, size)),
            output: direction.map(|direction| SqlOutput {
                variable: variable.variable(),
                is_return_value: direction == "ReturnValue",
            }),
        })
    }))?;
    let number = |parameter: &SqlParameter| parameter.name.as_ref()?.parse::<usize>().ok();
    if bound.iter().all(|parameter| number(parameter).is_some()) {
        bound.sort_by_key(number);
        let first = bound.first().and_then(number).unwrap_or(0).min(1);
        if !bound.iter().map(number).eq((first..first + bound.len()).map(Some)) {
            own.refuse_with("a gap or a repeat in its parameters' numbers");
        }
    } else if has_names && bound.iter().all(|parameter| parameter.name.is_some()) {
        return Ok(bound);
    } else if provider == Provider::OleDb && bound.len() > 1 && bound.iter().any(|one| one.name.is_some()) {
        // The provider would match these with a procedure's own parameters, whose order the package does not tell.
        own.refuse_with("OLE DB parameters that have names, not numbers");
    }
    Ok(bound.into_iter().map(|parameter| SqlParameter { name: None, ..parameter }).collect())
}

/// None leaves the variable's own type, as for decimals, whose scale a binding does not give.
fn bound_type(provider: Provider, code: i64, size: Option<u32>) -> Option<DataType> {
    let oledb_number = match provider {
        Provider::OleDb | Provider::Ado => code,
        Provider::Odbc => match code {
            1 | 12 | -1 | -8 | -9 | -10 => 130,
            4 => 3,
            5 => 2,
            -5 => 20,
            -7 => 11,
            6 | 8 => 5,
            9 | 91 => 133,
            11 | 93 => 135,
            _ => return None,
        },
        // .NET's DbType.
        Provider::AdoNet | Provider::AdoNetBridge => match code {
            0 | 16 | 22 | 23 => return Some(DataType::WStr { length: size.unwrap_or(DataType::UNLIMITED) }),
            2 => 17,
            3 => 11,
            4 => 6,
            5 => 133,
            6 => 135,
            8 => 5,
            10 => 2,
            11 => 3,
            12 => 20,
            15 => 4,
            _ => return None,
        },
    };
    match oledb_number {
        8 | 129 | 130 | 200..=203 => Some(DataType::STRING),
        // A variable's time has more digits than DT_DBTIMESTAMP keeps, and the database rounds it for itself.
        7 | 135 => Some(DataType::Date),
        2..=6 | 11 | 16..=21 | 133 => DataType::from_oledb_number(u16::try_from(oledb_number).ok()?, 0, 0, 0, 0),
        _ => None,
    }
}

fn result(data: Element, own: &Properties) -> Loaded<SqlResult> {
    let mut bindings = all(data.list("ResultBinding").map(|binding| {
        let name = binding.text("ResultName").unwrap_or_else(|| "0".to_owned());
        let column = name.trim().parse().map_or(ResultColumn::Name(name), ResultColumn::Index);
        Ok((binding.require("DtsVariableName")?.variable(), column))
    }))?;
    let refused = match own.parsed("ResultType ResultSetType", RESULT_TYPES[1], |found| found.choice(RESULT_TYPES))? {
        "ResultSetType_None" if bindings.is_empty() => return Ok(SqlResult::None),
        "ResultSetType_SingleRow" => return Ok(SqlResult::Row(bindings)),
        "ResultSetType_Rowset" if bindings.len() == 1 => return Ok(SqlResult::Rows(bindings.remove(0).0)),
        "ResultSetType_XML" => "an XML result set",
        _ => "result bindings that do not fit its ResultType",
    };
    own.refuse_with(refused);
    Ok(SqlResult::None)
}
