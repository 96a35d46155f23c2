//! Checks a flow as far as its declared columns allow, without connecting or opening files.

use piton_expr::{DataType, Field, Scope};
use piton_model::{
    Component, ComponentKind, Diagnostic, Dimension, Expression, FileLayout, FileSource, Flow, Inferred, Link, Lookup,
    Reference, RowValue, SourceColumn, TableSource,
};

use super::{Planner, Resolved, Schema, Slots, parse, within};

pub fn validate(flow: &Flow, variables: &dyn Scope) -> Vec<Diagnostic> {
    let mut planner = Planner { slots: Slots::default(), variables, locale: variables.locale() };
    let mut problems = Vec::new();
    // None stands for a component whose columns only a run can tell.
    let mut resolved: Vec<Option<Resolved>> = Vec::new();
    for component in &flow.components {
        let above = |link: &Link| Some(resolved[link.component].as_ref()?.schema(link.output).clone());
        let incoming: Option<Vec<_>> = component.inputs.iter().map(above).collect();
        let before = problems.len();
        for expression in expressions(component) {
            problems.extend(check_alone(expression, variables).err().map(|problem| within(component, problem)));
        }
        problems.extend(check_sheet(component).err().map(|problem| within(component, problem)));
        let fields = incoming.as_ref().and_then(|incoming| declared_fields(component, incoming.first()));
        let known = incoming.zip(fields).filter(|_| problems.len() == before);
        let outcome = known.map(|(incoming, fields)| planner.resolve(component, &incoming, &fields));
        resolved.push(outcome.and_then(|outcome| outcome.map_err(|problem| problems.push(problem)).ok()));
    }
    problems
}

/// What can be checked without knowing the columns.
fn check_alone(expression: &Expression, variables: &dyn Scope) -> Result<(), Diagnostic> {
    for name in parse(expression)?.variables() {
        variables.variable(&name).map_err(|message| Diagnostic::new(message).at(&expression.span))?;
    }
    Ok(())
}

/// A range or query that is written out can be read without its workbook.
fn check_sheet(component: &Component) -> Result<(), Diagnostic> {
    let format = match &component.kind {
        ComponentKind::FileDestination(file) => Some(&file.format),
        _ => crate::read::file_of(component).map(|file| &file.format),
    };
    match format
        .filter(|format| format.settings().iter().all(|text| text.fixed().is_some()))
        .and_then(|format| format.structure())
    {
        Some(piton_model::Structure::Excel { part, .. }) => piton_files::excel::check_part(part),
        _ => Ok(()),
    }
}

fn expressions(component: &Component) -> Vec<&Expression> {
    match &component.kind {
        ComponentKind::Derive(columns) => columns.iter().map(|column| &column.expression).collect(),
        ComponentKind::Command(command) => {
            let values = command.parameters.iter().flat_map(|parameter| &parameter.value);
            values
                .filter_map(|value| if let RowValue::Expression(found) = value { Some(found) } else { None })
                .collect()
        }
        ComponentKind::Split(cases) => cases.iter().map(|case| &case.condition).collect(),
        _ => {
            crate::read::query_of(component).into_iter().flat_map(|query| &query.parameters).map(|p| &p.value).collect()
        }
    }
}

fn declared_fields(component: &Component, incoming: Option<&Schema>) -> Option<Vec<Field>> {
    match &component.kind {
        ComponentKind::FileSource(file) => file_fields(file),
        ComponentKind::TableSource(table) => table_fields(table),
        ComponentKind::Lookup(lookup) => match &lookup.reference {
            Reference::File(file) if file.format.structure().is_none() => file_fields(file),
            Reference::File(_) | Reference::Variable(_) => expected_fields(lookup, incoming?),
            Reference::Table(table) => table_fields(table).or_else(|| expected_fields(lookup, incoming?)),
        },
        ComponentKind::Dimension(dimension) => dimension_fields(dimension, incoming?),
        ComponentKind::Unsupported => None,
        _ => Some(Vec::new()),
    }
}

/// What a .dtsx lookup takes its reference to have, which lets the components after it be checked.
fn expected_fields(lookup: &Lookup, incoming: &Schema) -> Option<Vec<Field>> {
    let keys = lookup.keys.iter().map(|(key, name)| Some((name, incoming.find(key).ok()?.data_type)));
    let copied = lookup.columns.iter().map(|SourceColumn { external, column }| {
        let replaced = || Some(incoming.with_lineage(column.lineage.as_ref()?)?.data_type);
        Some((external, column.data_type.or_else(replaced)?))
    });
    let mut fields = Vec::<Field>::new();
    for (name, data_type) in keys.chain(copied).collect::<Option<Vec<_>>>()? {
        if fields.iter().all(|field| field.name != *name) {
            fields.push(Field { name: name.clone(), data_type });
        }
    }
    Some(fields)
}

/// A dimension is taken to have the types of the incoming columns.
fn dimension_fields(dimension: &Dimension, incoming: &Schema) -> Option<Vec<Field>> {
    let compared = dimension.columns.iter().map(|column| {
        let data_type = incoming.find(&column.incoming).map_or(DataType::STRING, |slot| slot.data_type);
        Field { name: column.external.clone(), data_type }
    });
    let mut fields: Vec<_> = compared.collect();
    if let Some(Inferred::Flag(name)) = &dimension.inferred
        && fields.iter().all(|field| field.name != *name)
    {
        fields.push(Field { name: name.clone(), data_type: DataType::Bool });
    }
    Some(fields)
}

fn file_fields(file: &FileSource) -> Option<Vec<Field>> {
    let FileLayout::Declared(layout) = &file.format.layout else {
        return file.format.structured().and_then(|_| typed_fields(file.columns.as_ref()?));
    };
    Some(layout.columns.iter().map(|column| Field { name: column.name.clone(), data_type: column.data_type }).collect())
}

fn table_fields(table: &TableSource) -> Option<Vec<Field>> {
    typed_fields(table.columns.as_ref()?)
}

fn typed_fields(columns: &[SourceColumn]) -> Option<Vec<Field>> {
    let columns = columns.iter();
    columns.map(|column| Some(Field { name: column.external.clone(), data_type: column.column.data_type? })).collect()
}
