//! Checks a flow as far as its declared columns allow, without connecting or opening files.

use piton_expr::{Field, Scope};
use piton_model::{
    Component, ComponentKind, Diagnostic, Expression, FileLayout, FileSource, Flow, Reference, TableSource,
};

use super::{Planner, Resolved, Slots, parse, within};

pub fn validate(flow: &Flow, variables: &dyn Scope) -> Vec<Diagnostic> {
    let mut planner = Planner { slots: Slots::default(), variables, locale: variables.locale() };
    let mut problems = Vec::new();
    // None stands for a component whose columns only a run can tell.
    let mut resolved: Vec<Option<Resolved>> = Vec::new();
    for component in &flow.components {
        let incoming = match component.inputs.first() {
            Some(link) => resolved[link.component].as_ref().map(|above| above.schema(link.output).clone()),
            None => Some(Default::default()),
        };
        let before = problems.len();
        for expression in expressions(component) {
            problems.extend(check_alone(expression, variables).err().map(|problem| within(component, problem)));
        }
        let known = incoming.zip(declared_fields(component)).filter(|_| problems.len() == before);
        let outcome = known.map(|(incoming, fields)| planner.resolve(component, incoming, &fields));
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

fn expressions(component: &Component) -> Vec<&Expression> {
    match &component.kind {
        ComponentKind::Derive(columns) => columns.iter().map(|column| &column.expression).collect(),
        ComponentKind::Split(cases) => cases.iter().map(|case| &case.condition).collect(),
        _ => {
            crate::read::query_of(component).into_iter().flat_map(|query| &query.parameters).map(|p| &p.value).collect()
        }
    }
}

fn declared_fields(component: &Component) -> Option<Vec<Field>> {
    match &component.kind {
        ComponentKind::FileSource(file) => file_fields(file),
        ComponentKind::TableSource(table) => table_fields(table),
        ComponentKind::Lookup(lookup) => match &lookup.reference {
            Reference::File(file) => file_fields(file),
            Reference::Table(table) => table_fields(table),
        },
        ComponentKind::Unsupported => None,
        _ => Some(Vec::new()),
    }
}

fn file_fields(file: &FileSource) -> Option<Vec<Field>> {
    let FileLayout::Declared(layout) = &file.format.layout else { return None };
    Some(layout.columns.iter().map(|column| Field { name: column.name.clone(), data_type: column.data_type }).collect())
}

fn table_fields(table: &TableSource) -> Option<Vec<Field>> {
    let columns = table.columns.as_ref()?.iter();
    columns.map(|column| Some(Field { name: column.external.clone(), data_type: column.column.data_type? })).collect()
}
