//! OLE DB Command, Slowly Changing Dimension, and the cache modes of Lookup.

use piton_model::{
    Commit, ComponentKind, ConnectionKind, Dimension, DimensionColumn, DimensionRole, Dispositions, Inferred,
    KeyQueries, NewColumn, Output, Query, RowCommand, RowParameter, RowValue, Setting, TableSource,
};

use super::part::{Externals, Part, data_type, disposition, incoming_name};
use crate::dtsx::xml::Element;
use crate::problems::{Loaded, all};

/// Of OLE DB's `DBPARAMFLAGS`.
const IS_INPUT: i64 = 1;
const IS_OUTPUT: i64 = 2;

/// In the order in which the designer saves them, each with the word that its English name starts with.
const DIMENSION_OUTPUTS: [(&str, Output); 6] = [
    ("Unchanged", Dimension::UNCHANGED),
    ("New", Dimension::NEW),
    ("Fixed", Dimension::FIXED),
    ("Changing", Dimension::CHANGING),
    ("Historical", Dimension::HISTORICAL),
    ("Inferred", Dimension::INFERRED),
];

pub fn command(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    let own = &part.own;
    own.ignore("DefaultCodePage");
    let timeout = own.number("CommandTimeout", 0)?;
    let sql = own.needs(own.given_text("SqlCommand"), "SqlCommand");
    let Some((connection, sql)) = part.connection(ConnectionKind::Database).zip(sql) else { return Ok(None) };
    let name = |external: &Element| external.text("name").unwrap_or_default();
    let mut externals: Vec<_> =
        part.input().into_iter().flat_map(|input| input.list("externalMetadataColumn")).collect();
    let number = |external: &Element| name(external).strip_prefix("Param_")?.parse::<usize>().ok();
    if externals.iter().all(|external| number(external).is_some()) {
        externals.sort_by_key(number);
    }
    let names = Externals::of(part.input());
    let mapped = |external: &Element| part.input_columns().find(|&column| names.name(column) == Some(name(external)));
    // The provider may list a procedure's status although no marker takes it.
    let takes_status = sql.fixed().is_none_or(|sql| sql.split_whitespace().collect::<String>().contains("?="));
    externals.retain(|external| takes_status || name(external) != "@RETURN_VALUE" || mapped(external).is_some());
    let parameters = all(externals.iter().map(|external| parameter(part, *external, mapped(external))))?;
    Ok(Some(ComponentKind::Command(RowCommand {
        connection: connection.name,
        sql,
        is_procedure: false,
        parameters,
        commit: Commit::Timed,
        timeout,
        rejected: disposition(part.input(), "errorRowDisposition")?,
    })))
}

fn parameter(part: &Part, external: Element, column: Option<Element>) -> Loaded<RowParameter> {
    part.check_properties(external, &["DBParamInfoFlags"]);
    let name = external.text("name").unwrap_or_default();
    let is_return_value = name == "@RETURN_VALUE";
    let flags = external.read("DBParamInfoFlags", if is_return_value { IS_OUTPUT } else { IS_INPUT })?;
    let is_output = flags & IS_OUTPUT != 0;
    if column.is_none() && !is_output {
        part.own.refuse_with(&format!("no column for the parameter {name}"));
    }
    let unused = || NewColumn {
        lineage: Some(format!("{}.{name}", part.name)),
        name,
        data_type: None,
        faults: Dispositions::default(),
    };
    let output = is_output.then(|| column.map_or_else(|| Ok(unused()), |column| part.replacement(column)));
    let value = column.filter(|_| !is_output || flags & IS_INPUT != 0).map(|column| part.incoming(column));
    Ok(RowParameter {
        name: None,
        value: value.transpose()?.map(RowValue::Column),
        // The database converts an input, and says so if it does not fit.
        data_type: if is_output { data_type(external)? } else { None },
        output: output.transpose()?,
        is_return_value,
    })
}

/// None for the full cache.
pub fn key_queries(part: &Part) -> Loaded<Option<KeyQueries>> {
    let own = &part.own;
    let cache = match own.choice("CacheType", &["Full", "Partial", "None"])? {
        "Full" => return Ok(None),
        "Partial" => Some(own.number("MaxMemoryUsage64", own.number("MaxMemoryUsage", KeyQueries::USUAL_CACHE)?)?),
        _ => None,
    };
    let columns = own.filled("ParameterMap").map(|map| {
        let ids = map.value.split(';').filter(|id| !id.trim().is_empty());
        ids.map(|id| part.lineage_in(id, &map.span)).collect()
    });
    let query = own.given_text("SqlCommandParam").and_then(|sql| Some((sql, columns?)));
    Ok(Some(KeyQueries { cache, query }))
}

pub fn dimension(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    // Names are translated, so where they do not tell, the order does.
    let named = |element: Element| {
        let name = element.text("name")?;
        DIMENSION_OUTPUTS.iter().find(|(word, _)| name.starts_with(word))
    };
    let are_named = part.outputs.iter().all(|port| named(port.element).is_some());
    if !are_named && part.outputs.len() != DIMENSION_OUTPUTS.len() {
        part.own.refuse_with("outputs other than its six");
    }
    for (port, usual) in part.outputs.iter_mut().zip(&DIMENSION_OUTPUTS) {
        port.role = named(port.element).filter(|_| are_named).unwrap_or(usual).1;
    }
    let own = &part.own;
    own.ignore("DefaultCodePage");
    let sql = own.needs(own.given_text("SqlCommand"), "SqlCommand");
    let Some((connection, sql)) = part.connection(ConnectionKind::Database).zip(sql) else { return Ok(None) };
    let externals = Externals::of(part.input());
    let mut columns = Vec::new();
    for element in part.input_columns() {
        part.check_properties(element, &["ColumnType"]);
        const TYPES: &[&str] = &["Other", "Key", "ChangingAttribute", "HistoricalAttribute", "FixedAttribute"];
        let role = match element.filled("ColumnType").map_or(Ok("Other"), |found| found.choice(TYPES))? {
            "Key" => DimensionRole::Key,
            "ChangingAttribute" => DimensionRole::Changing,
            "HistoricalAttribute" => DimensionRole::Historical,
            "FixedAttribute" => DimensionRole::Fixed,
            _ => continue,
        };
        let external = externals.name(element).map_or_else(|| incoming_name(element), Ok)?;
        columns.push(DimensionColumn { incoming: part.incoming(element)?, external, role });
    }
    own.needs(columns.iter().find(|column| column.role == DimensionRole::Key), "business key");
    let text = |name| own.fixed(name, String::new()).map(|text| Some(text).filter(|text| !text.trim().is_empty()));
    let flag = text("InferredMemberIndicator")?.map(|name| name.trim().trim_matches(['[', ']']).to_owned());
    Ok(Some(ComponentKind::Dimension(Dimension {
        table: whole_query(connection.name, sql),
        current: text("CurrentRowWhere")?,
        columns,
        inferred: own.fixed("EnableInferredMember", true)?.then(|| flag.map_or(Inferred::AllNull, Inferred::Flag)),
        fail_on_fixed: own.fixed("FailOnFixedAttributeChange", false)?,
        fail_on_new: own.fixed("FailOnLookupFailure", false)?,
        all_new: own.parsed("IncomingRowChangeType", "Detect", |found| found.choice(&["AllNew", "Detect"]))?
            == "AllNew",
        update_history: own.fixed("UpdateChangingAttributeHistory", false)?,
    })))
}

pub fn whole_query(connection: String, sql: Setting<String>) -> TableSource {
    let (parameters, types) = Default::default();
    TableSource { connection, query: Query::Sql(sql), parameters, columns: None, types, key: None, timeout: 0.into() }
}
