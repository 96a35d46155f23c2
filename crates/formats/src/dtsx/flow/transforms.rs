//! Derived Column, Data Conversion, Conditional Split, Lookup and Row Count.

use piton_model::{
    ComponentKind, ConnectionKind, ConvertedColumn, DerivedColumn, Expression, Lookup, NoMatch, Output, Reference,
    SourceColumn, SplitCase,
};

use super::database_rows::{key_queries, whole_query};
use super::part::{Part, disposition, dispositions};
use crate::dtsx::xml::Element;
use crate::problems::{Loaded, all};

/// `Expression` names columns by their lineage, which is exact; `FriendlyExpression` by their names.
fn expression(element: Element) -> Option<Expression> {
    element.filled("Expression").or_else(|| element.filled("FriendlyExpression")).map(|found| found.expression())
}

pub fn derive(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    part.check_locale()?;
    let replaced = part.input_columns().filter(|&element| expression(element).is_some());
    let replaced = all(replaced.map(|element| Ok((element, part.replacement(element)?))))?;
    let columns = replaced.into_iter().chain(part.new_columns(Output::Main)?).map(|(element, column)| {
        part.check_properties(element, &["Expression", "FriendlyExpression"]);
        Some(DerivedColumn { column, expression: part.own.needs(expression(element), "expression for a column")? })
    });
    Ok(columns.collect::<Option<_>>().map(ComponentKind::Derive))
}

pub fn convert(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    part.check_locale()?;
    let columns = all(part.new_columns(Output::Main)?.into_iter().map(|(element, column)| {
        part.check_properties(element, &["SourceInputColumnLineageID", "FastParse"]);
        let from = part.lineage(&element.require("SourceInputColumnLineageID")?);
        Ok(ConvertedColumn { from, column, fast_parse: element.read("FastParse", false)? })
    }))?;
    Ok(Some(ComponentKind::Convert(columns)))
}

pub fn split(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    part.check_locale()?;
    let (mut cases, mut defaults) = (Vec::new(), 0);
    for (index, port) in part.outputs.iter().enumerate().filter(|(_, port)| port.role == Output::Main) {
        let element = port.element;
        part.check_properties(element, &["Expression", "FriendlyExpression", "EvaluationOrder", "IsDefaultOut"]);
        let is_default = element.read("IsDefaultOut", false)?;
        let Some(condition) = expression(element).filter(|_| !is_default) else {
            defaults += 1;
            continue;
        };
        let name = element.text("name").unwrap_or_else(|| port.id.clone());
        let case = SplitCase { name, condition, faults: dispositions(element)?, null_is_false: false };
        cases.push((element.read("EvaluationOrder", i64::MAX)?, index, case));
    }
    if defaults > 1 {
        part.own.refuse_with("no condition for an output");
    }
    cases.sort_by_key(|&(order, ..)| order);
    for (number, &(_, index, _)) in cases.iter().enumerate() {
        part.outputs[index].role = Output::Case(number);
    }
    Ok(Some(ComponentKind::Split(cases.into_iter().map(|(.., case)| case).collect())))
}

pub fn lookup(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    // Names are translated, so where they do not tell, the order does.
    let says_no_match = |element: Element| element.text("name").is_some_and(|name| name.contains("No Match"));
    let any_says = part.outputs.iter().any(|port| says_no_match(port.element));
    for (index, port) in part.outputs.iter_mut().filter(|port| port.role == Output::Main).enumerate() {
        if says_no_match(port.element) || !any_says && index > 0 {
            port.role = Output::NoMatch;
        }
    }
    let own = &part.own;
    own.ignore("SqlCommandParam ParameterMap NoMatchCachePercentage MaxMemoryUsage MaxMemoryUsage64");
    own.ignore("ReferenceMetadataXml DefaultCodePage");
    let reference = if own.fixed("ConnectionType", 0)? == 0 { query(part) } else { super::cache::reference(part) };
    let Some(reference) = reference else { return Ok(None) };
    let by_key = key_queries(part)?;
    if by_key.is_some() && !matches!(reference, Reference::Table(_)) {
        own.refuse_with("a Cache connection and a partial cache or none");
    }

    let (mut keys, mut columns) = (Vec::new(), Vec::new());
    for element in part.input_columns() {
        part.check_properties(element, &["JoinToReferenceColumn", "CopyFromReferenceColumn"]);
        if let Some(reference) = element.text("JoinToReferenceColumn") {
            keys.push((part.incoming(element)?, reference));
        }
        if let Some(external) = element.text("CopyFromReferenceColumn") {
            columns.push(SourceColumn { external, column: part.replacement(element)? });
        }
    }
    own.needs(keys.first(), "key");
    for (element, column) in part.new_columns(Output::Main)? {
        part.check_properties(element, &["CopyFromReferenceColumn"]);
        let external = element.text("CopyFromReferenceColumn").unwrap_or_else(|| column.name.clone());
        columns.push(SourceColumn { external, column });
    }
    let matches = part.output(Output::Main).map(|port| port.element);
    Ok(Some(ComponentKind::Lookup(Lookup {
        reference,
        keys,
        columns,
        no_match: match own.choice("NoMatchBehavior", &["TreatAsError", "SendToNoMatchOutput"])? {
            "TreatAsError" => NoMatch::Error(disposition(matches, "errorRowDisposition")?),
            _ => NoMatch::Output,
        },
        unique_keys: own.fixed("TreatDuplicateKeysAsError", false)? && by_key.is_none(),
        nulls_match: by_key.is_none(),
        by_key,
    })))
}

fn query(part: &Part) -> Option<Reference> {
    let sql = part.own.needs(part.own.given_text("SqlCommand"), "SqlCommand");
    let (connection, sql) = part.connection(ConnectionKind::Database).zip(sql)?;
    Some(Reference::Table(Box::new(whole_query(connection.name, sql))))
}

pub fn row_count(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    let variable = part.own.needs(part.own.filled("VariableName"), "variable");
    Ok(variable.map(|found| ComponentKind::RowCount { variable: found.variable() }))
}
