//! Replaces lineage IDs by names, which it makes unique among the columns on each link.

mod components;

use std::cell::Cell;

use piton_expr::{ColumnName, DataType, Expr};
use piton_model::{ColumnRef, Diagnostic, Dispositions, Expression, Flow, NewColumn, Output, Span, pick};

use super::links::with_rejects;
use crate::problems::Loaded;

type Named<T = ()> = Result<T, Diagnostic>;

#[derive(Clone)]
struct Column {
    lineage: Option<String>,
    original: String,
    name: String,
    data_type: Option<DataType>,
    component: String,
    /// It is, or was carried from, an error output's number of the column at fault.
    numbers_columns: bool,
}

/// The columns on a link that the package tells of.
#[derive(Clone, Default)]
struct Columns(Vec<Column>);

/// Names the columns of one component.
struct Namer<'a> {
    component: &'a str,
    span: &'a Span,
    uses_numbers: &'a Cell<bool>,
}

/// Returns whether the flow uses the numbers in an ErrorColumn, which depend on the IDs and the components' order.
pub fn replace_lineage(flow: &mut Flow) -> Loaded<bool> {
    let (rejecting, uses_numbers) = (with_rejects(flow), Cell::new(false));
    let mut outputs: Vec<components::Outputs> = Vec::new();
    for (index, component) in flow.components.iter_mut().enumerate() {
        let inputs = component.inputs.iter().map(|link| match (&outputs[link.component], link.output) {
            (found, Output::Main | Output::Case(_)) => found.main.clone(),
            (found, Output::NoMatch) => found.no_match.clone(),
            (found, Output::Error) => found.error.clone(),
        });
        let inputs: Vec<_> = inputs.collect();
        if !rejecting.contains(&index) {
            component.error_columns = None;
        }
        let namer = Namer { component: &component.name, span: &component.span, uses_numbers: &uses_numbers };
        let named = namer.component(&mut component.kind, component.error_columns.as_mut(), &inputs);
        outputs.push(named.map_err(|problem| problem.context(&component.name).at(&component.span))?);
    }
    Ok(uses_numbers.get())
}

/// For a reference that has been through [`replace_lineage`].
pub fn name_of(column: &ColumnRef) -> &str {
    let (ColumnRef::Name(name) | ColumnRef::Lineage(name)) = column;
    name
}

fn in_expression(name: &str) -> String {
    let is_word = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        && !["true", "false", "null"].iter().any(|word| word.eq_ignore_ascii_case(name))
        && !name.to_ascii_uppercase().starts_with("DT_");
    if is_word { name.to_owned() } else { format!("[{name}]") }
}

impl Columns {
    /// None for a name that only the file or query can tell of.
    fn find(&self, wanted: &ColumnName) -> Named<Option<&Column>> {
        let (name, component) = match wanted {
            ColumnName::Lineage(id) => {
                let found = self.0.iter().find(|column| column.lineage.as_ref() == Some(id));
                let missing = || Diagnostic::new(format!("no incoming column has the lineage ID `{id}`"));
                return found.map(Some).ok_or_else(missing);
            }
            ColumnName::Name(name) => (name, None),
            ColumnName::Qualified { component, name } => (name, Some(component)),
        };
        let own: Vec<_> = self.0.iter().filter(|column| component.is_none_or(|own| *own == column.component)).collect();
        match pick(own.iter().map(|column| column.original.as_str()), name, "the incoming rows") {
            Ok(index) => Ok(Some(own[index])),
            Err(_) if component.is_none() && !own.iter().any(|one| is_alike(&one.original, name)) => Ok(None),
            Err(problem) => Err(problem),
        }
    }

    fn unused_name(&self, wanted: &str) -> String {
        // No expression could name it otherwise.
        let wanted = if wanted.contains(']') { wanted.replace('[', "(").replace(']', ")") } else { wanted.to_owned() };
        let numbered = (2..).map(|number| format!("{wanted} {number}"));
        let mut names = std::iter::once(wanted.clone()).chain(numbered);
        names.find(|name| !self.0.iter().any(|other| is_alike(&other.name, name))).unwrap_or_default()
    }

    fn replaced_by(&self, column: &NewColumn) -> Option<usize> {
        match &column.lineage {
            Some(_) => self.0.iter().position(|old| old.lineage == column.lineage),
            None => pick(self.0.iter().map(|old| old.original.as_str()), &column.name, "").ok(),
        }
    }
}

fn is_alike(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|name| name.trim().chars().flat_map(char::to_lowercase));
    a.eq(b)
}

impl Namer<'_> {
    /// Makes the reference one by name, and gives what is known of its column.
    fn refer<'c>(&self, columns: &'c Columns, reference: &mut ColumnRef) -> Named<Option<&'c Column>> {
        let found = columns.find(&match &reference {
            ColumnRef::Name(name) => ColumnName::Name(name.clone()),
            ColumnRef::Lineage(id) => ColumnName::Lineage(id.clone()),
        })?;
        if let Some(column) = found {
            *reference = ColumnRef::Name(column.name.clone());
            self.uses_numbers.update(|uses| uses || column.numbers_columns);
        }
        Ok(found)
    }

    fn rewrite(&self, columns: &Columns, expression: &mut Expression) -> Named {
        let parsed =
            Expr::parse(&expression.text).map_err(|error| Diagnostic::new(error.message).at(&expression.span))?;
        for (wanted, place) in parsed.column_uses().iter().rev() {
            let Some(column) = columns.find(wanted)? else { continue };
            if column.numbers_columns && column.lineage.as_ref().is_some_and(|id| id.parse::<i32>().is_ok()) {
                let cause = format!("an expression reads the lineage IDs in `{}`, and YAML has none", column.original);
                return Err(Diagnostic::new(cause).at(&expression.span));
            }
            self.uses_numbers.update(|uses| uses || column.numbers_columns);
            expression.text.replace_range(place.clone(), &in_expression(&column.name));
        }
        Ok(())
    }

    /// Adds a column that has the type `natural` unless it declares another, which it then keeps.
    fn add<'c>(&self, columns: &'c mut Columns, column: &mut NewColumn, natural: Option<DataType>) -> &'c mut Column {
        let replaced = columns.replaced_by(column);
        let name = replaced.map_or_else(|| columns.unused_name(&column.name), |old| columns.0[old].name.clone());
        let added = Column {
            lineage: column.lineage.take(),
            original: std::mem::replace(&mut column.name, name.clone()),
            name,
            data_type: column.data_type.or(natural),
            component: replaced.map_or(self.component, |old| &columns.0[old].component).to_owned(),
            numbers_columns: false,
        };
        column.data_type = column.data_type.filter(|&declared| Some(declared) != natural);
        let index = replaced.unwrap_or(columns.0.len());
        columns.0.splice(index..index + usize::from(replaced.is_some()), [added]);
        &mut columns.0[index]
    }

    /// In SSIS a new value takes the type of the column that it replaces, and in YAML it has to say so.
    fn keep_type(&self, columns: &Columns, column: &mut NewColumn) -> Named {
        if let Some(old) = columns.replaced_by(column).filter(|_| column.lineage.is_some()) {
            let unknown = || Diagnostic::new(format!("the package does not tell the type of `{}`", column.name));
            column.data_type = Some(columns.0[old].data_type.ok_or_else(unknown)?);
        }
        Ok(())
    }

    /// For a column that takes the values of `from`.
    fn derive(&self, incoming: &Columns, from: &mut ColumnRef, to: &mut Columns, column: &mut NewColumn) -> Named {
        let from = self.refer(incoming, from)?;
        self.add(to, column, from.and_then(|from| from.data_type)).numbers_columns =
            from.is_some_and(|from| from.numbers_columns);
        Ok(())
    }

    /// The same where the dispositions count for nothing.
    fn carry(&self, incoming: &Columns, from: &mut ColumnRef, to: &mut Columns, column: &mut NewColumn) -> Named {
        column.faults = Dispositions::default();
        self.derive(incoming, from, to, column)
    }
}
