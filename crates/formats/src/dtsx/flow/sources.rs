//! Flat File, OLE DB, ADO.NET and ODBC sources.

use piton_model::{
    ComponentKind, ConnectionKind, Disposition, Dispositions, Expression, FileFormat, FileLayout, FileSource, Output,
    Parsing, Query, Setting, SourceColumn, SqlParameter, TableSource,
};

use super::part::{Externals, Part};
use crate::dtsx::task::in_variable;
use crate::dtsx::xml::Property;
use crate::problems::{Loaded, all};

/// How ODBC moves values, which changes none of them.
pub const ODBC_TUNING: &str = "BatchSize LobChunkSize ExposeCharColumnsAsUnicode FetchMethod InsertMethod \
    DefaultCodePage BindNumericAs BindCharColumnAs BindCharColumnsAs";

pub fn flat_file(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    let Some((file, mut format)) = part.flat_file()? else { return Ok(None) };
    let mut columns = columns_with(part, &["FileNameColumn", "FastParse", "UseBinaryFormat"])?;
    set_parsing(part, &columns, &mut format)?;
    let mut file_name_column = None;
    if let Some(name) = part.own.filled("FileNameColumnName") {
        let index = columns.iter().position(|source| source.column.name == name.value);
        file_name_column =
            part.own.needs(index, "column for the file's name").map(|index| columns.remove(index).column);
    }
    // A fault of a whole row is redirected if any column's would be, and never ignored.
    let of_row = |of: fn(&Dispositions) -> Disposition| {
        let redirects = columns.iter().any(|source| of(&source.column.faults) == Disposition::RedirectRow);
        if redirects { Disposition::RedirectRow } else { Disposition::FailComponent }
    };
    Ok(Some(ComponentKind::FileSource(FileSource {
        file,
        format,
        faults: Dispositions { error: of_row(|faults| faults.error), truncation: of_row(|faults| faults.truncation) },
        columns: Some(columns).filter(|columns| !columns.is_empty()),
        retain_nulls: part.own.fixed("RetainNulls", false)?,
        file_name_column,
    })))
}

/// SSIS keeps these settings on the source's columns, and the model on those of its file.
fn set_parsing(part: &Part, columns: &[SourceColumn], format: &mut FileFormat) -> Loaded<()> {
    let FileLayout::Declared(layout) = &mut format.layout else { return Ok(()) };
    let elements = part.output(Output::Main).into_iter().flat_map(|port| port.element.list("outputColumn"));
    for (element, source) in elements.zip(columns) {
        for (property, parsing) in [("FastParse", Parsing::Fast), ("UseBinaryFormat", Parsing::Binary)] {
            if !element.read(property, false)? {
                continue;
            }
            let is_alone = columns.iter().filter(|other| other.external == source.external).count() == 1;
            match layout.columns.iter_mut().find(|column| column.name == source.external).filter(|_| is_alone) {
                Some(column) if parsing.suits(source.column.data_type.unwrap_or(column.data_type)) => {
                    (column.parsing, column.data_type) = (parsing, source.column.data_type.unwrap_or(column.data_type));
                }
                _ => part.own.refuse_with(&format!("{property} on `{}`, which it does not suit", source.column.name)),
            }
        }
    }
    format.binary_obstacle().inspect(|obstacle| part.own.refuse_with(&format!("UseBinaryFormat in {obstacle}")));
    Ok(())
}

pub fn ole_db(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    const MODES: &[&str] = &["OpenRowset", "OpenRowsetVariable", "SqlCommand", "SqlCommandVariable"];
    let own = &part.own;
    own.ignore("DefaultCodePage AlwaysUseDefaultCodePage");
    let mode = access_mode(part, MODES)?;
    let text = if mode.ends_with("Variable") { in_variable(own, mode) } else { own.needs(own.given_text(mode), mode) };
    // The designer keeps the mapping of a statement that has since been replaced.
    let has_markers = text.as_ref().and_then(Setting::fixed).is_none_or(|sql| sql.contains('?'));
    let mapping = own.filled("ParameterMapping").filter(|_| mode.starts_with("Sql") && has_markers);
    let mut parameters = mapping.map_or(Ok(Some(Vec::new())), |mapping| parameters(&mapping, part))?;
    if mode == "SqlCommand" {
        parameters = own.needs(parameters, "variable for a parameter");
    }
    let query = text.map(if mode.starts_with("Sql") { Query::Sql } else { Query::Table });
    let parameters = parameters.unwrap_or_default();
    // SSIS applies it only to a command.
    let timeout = Some(own.setting("CommandTimeout", 0)?).filter(|_| mode.starts_with("Sql"));
    table(part, query, parameters, timeout.unwrap_or(0.into()))
}

pub fn ado_net(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    part.own.ignore("AllowImplicitStringConversion");
    let query = table_or_sql(part, &["TableOrViewName", "", "SqlCommand"])?;
    table(part, query, Vec::new(), part.own.setting("CommandTimeout", 0)?)
}

pub fn odbc(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    part.own.ignore(ODBC_TUNING);
    let query = table_or_sql(part, &["TableName", "SqlCommand"])?;
    table(part, query, Vec::new(), part.own.setting("StatementTimeout", 0)?)
}

/// The property that `AccessMode` picks by its index. The others keep what was typed into them, to no effect.
pub fn access_mode(part: &Part, modes: &[&'static str]) -> Loaded<&'static str> {
    let only_given = modes.iter().find(|mode| part.own.filled(mode).is_some()).unwrap_or(&modes[0]);
    let picked = part.own.parsed("AccessMode", *only_given, |found| found.choice(modes))?;
    modes.iter().filter(|&&mode| mode != picked).for_each(|mode| part.own.ignore(mode));
    Ok(picked)
}

fn table_or_sql(part: &Part, modes: &[&'static str]) -> Loaded<Option<Query>> {
    let mode = access_mode(part, modes)?;
    let text = part.own.needs(part.own.given_text(mode), mode);
    Ok(text.map(if mode == "SqlCommand" { Query::Sql } else { Query::Table }))
}

fn table(
    part: &Part,
    query: Option<Query>,
    parameters: Vec<SqlParameter>,
    timeout: Setting<i64>,
) -> Loaded<Option<ComponentKind>> {
    let Some((connection, query)) = part.connection(ConnectionKind::Database).zip(query) else { return Ok(None) };
    let columns = Some(columns(part)?).filter(|columns| !columns.is_empty());
    let source =
        TableSource { connection: connection.name, query, parameters, columns, types: Vec::new(), key: None, timeout };
    Ok(Some(ComponentKind::TableSource(source)))
}

pub fn columns(part: &Part) -> Loaded<Vec<SourceColumn>> {
    columns_with(part, &[])
}

/// `read` are the properties of a column that the caller takes care of.
fn columns_with(part: &Part, read: &[&str]) -> Loaded<Vec<SourceColumn>> {
    let externals = Externals::of(part.output(Output::Main).map(|port| port.element));
    let columns = part.new_columns(Output::Main)?.into_iter().map(|(element, column)| {
        part.check_properties(element, read);
        SourceColumn { external: externals.name(element).unwrap_or_else(|| column.name.clone()), column }
    });
    Ok(columns.collect())
}

/// Reads `"Parameter0:Input",{the variable's ID};` for each `?`. None if one of the variables is gone.
fn parameters(mapping: &Property, part: &Part) -> Loaded<Option<Vec<SqlParameter>>> {
    let mut bound = all(mapping.value.split(';').filter(|entry| !entry.trim().is_empty()).map(|entry| {
        let (name, variable) =
            entry.rsplit_once(',').ok_or_else(|| mapping.expected(r#"like "Parameter0",User::name;"#))?;
        let name = name.trim().trim_matches('"');
        let (name, direction) = name.split_once(':').unwrap_or((name, "Input"));
        if direction != "Input" {
            part.own.refuse_with("an output parameter");
        }
        let text = part.place.variable_name(variable.trim()).map(|variable| format!("@[{variable}]"));
        let value = text.map(|text| Expression { text, span: mapping.span.clone() });
        let number = name.trim_start_matches("Parameter").parse::<usize>().ok();
        Ok((number, value.map(|value| SqlParameter { name: None, value, data_type: None, output: None })))
    }))?;
    if bound.iter().all(|(number, _)| number.is_some()) {
        bound.sort_by_key(|&(number, _)| number);
    }
    Ok(bound.into_iter().map(|(_, parameter)| parameter).collect())
}
