//! The columns on a link, and how names find them.

use chrono::{DateTime, FixedOffset};
use piton_expr::{Bound, ColumnName, DataType, Expr, ExprError, Locale, Scope, TextStyle, Value, VariableName};
pub use piton_model::pick;
use piton_model::{ColumnRef, Diagnostic, Expression, NewColumn};

/// A place for a column in [`crate::rows::Rows`]. Each is filled by one component, and never changed.
#[derive(Clone, Debug)]
pub struct Slot {
    pub index: usize,
    pub name: String,
    pub data_type: DataType,
    pub lineage: Option<String>,
    pub component: String,
    /// It may hold a variable's value, which may be sensitive, so no checkpoint records it.
    pub private: bool,
    /// How its text spells dates and numbers, if its file says so. Casts otherwise go by the locale.
    pub style: Option<TextStyle>,
}

impl Slot {
    /// A column that takes its place under the same name.
    pub fn as_new(&self) -> NewColumn {
        let (name, lineage) = (self.name.clone(), self.lineage.clone());
        NewColumn { name, lineage, data_type: Some(self.data_type), faults: Default::default() }
    }
}

/// Every slot of a flow.
#[derive(Default)]
pub struct Slots(pub Vec<Slot>);

impl Slots {
    pub fn add(&mut self, component: &str, column: &NewColumn, data_type: DataType, private: bool) -> Slot {
        let slot = Slot {
            index: self.0.len(),
            name: column.name.clone(),
            data_type,
            lineage: column.lineage.clone(),
            component: component.to_owned(),
            private,
            style: None,
        };
        self.0.push(slot.clone());
        slot
    }

    /// For a column that takes the values of others.
    pub fn add_from(&mut self, component: &str, column: &NewColumn, data_type: DataType, sources: &[&Slot]) -> Slot {
        let slot = self.add(component, column, data_type, sources.iter().any(|source| source.private));
        // Of text in several styles, only what reads the same in all can be cast.
        let common = |a, b| if a == b { a } else { Some(TextStyle::strict()) };
        self.styled(slot, sources.iter().map(|source| source.style).reduce(common).flatten())
    }

    pub fn styled(&mut self, slot: Slot, style: Option<TextStyle>) -> Slot {
        self.0[slot.index].style = style.filter(|_| slot.data_type.is_text());
        self.0[slot.index].clone()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Schema(pub Vec<Slot>);

impl Schema {
    pub fn find(&self, column: &ColumnRef) -> Result<&Slot, Diagnostic> {
        match column {
            ColumnRef::Name(name) => self.named(name, "the incoming rows"),
            ColumnRef::Lineage(lineage) => self
                .with_lineage(lineage)
                .ok_or_else(|| Diagnostic::new(format!("no incoming column has the lineage ID `{lineage}`"))),
        }
    }

    pub fn named(&self, name: &str, owner: &str) -> Result<&Slot, Diagnostic> {
        Ok(&self.0[pick(self.0.iter().map(|slot| slot.name.as_str()), name, owner)?])
    }

    pub fn with_lineage(&self, lineage: &str) -> Option<&Slot> {
        self.0.iter().find(|slot| slot.lineage.as_deref() == Some(lineage))
    }

    /// Adds a column, in the place of the one that it replaces.
    pub fn put(&mut self, slot: Slot) {
        let replaced = match &slot.lineage {
            Some(_) => self.0.iter().position(|old| old.lineage == slot.lineage),
            None => pick(self.0.iter().map(|old| old.name.as_str()), &slot.name, "").ok(),
        };
        match replaced {
            Some(index) => self.0[index] = slot,
            None => self.0.push(slot),
        }
    }

    /// Type-checks an expression over these columns. Also tells whether its result is private.
    pub fn bind(
        &self,
        expression: &Expression,
        variables: &dyn Scope,
        locale: Locale,
    ) -> Result<(Bound, bool), Diagnostic> {
        let parsed = parse(expression)?;
        let bound = parsed
            .bind(&RowScope { schema: self, variables, locale })
            .map_err(|error| expression_error(expression, error))?;
        let read = bound.columns();
        let private =
            !parsed.variables().is_empty() || self.0.iter().any(|slot| slot.private && read.contains(&slot.index));
        Ok((bound, private))
    }
}

pub fn parse(expression: &Expression) -> Result<Expr, Diagnostic> {
    Expr::parse(&expression.text).map_err(|error| expression_error(expression, error))
}

pub fn expression_error(expression: &Expression, error: ExprError) -> Diagnostic {
    Diagnostic::new(error.message).at(&expression.span)
}

struct RowScope<'a> {
    schema: &'a Schema,
    variables: &'a dyn Scope,
    locale: Locale,
}

impl Scope for RowScope<'_> {
    fn variable(&self, name: &VariableName) -> Result<Value, String> {
        self.variables.variable(name)
    }

    fn column(&self, name: &ColumnName) -> Result<(usize, DataType), String> {
        let place = |slot: &Slot| (slot.index, slot.data_type);
        match name {
            ColumnName::Name(name) => self.schema.find(&ColumnRef::Name(name.clone())).map(place),
            ColumnName::Lineage(lineage) => self.schema.find(&ColumnRef::Lineage(lineage.clone())).map(place),
            ColumnName::Qualified { component, name } => {
                let own = self.schema.0.iter().filter(|slot| slot.component == *component);
                Schema(own.cloned().collect()).named(name, &format!("the rows from `{component}`")).map(place)
            }
        }
        .map_err(|diagnostic| diagnostic.message)
    }

    fn style(&self, slot: usize) -> Option<TextStyle> {
        self.schema.0.iter().find(|own| own.index == slot)?.style
    }

    fn now(&self) -> DateTime<FixedOffset> {
        self.variables.now()
    }

    fn locale(&self) -> Locale {
        self.locale
    }
}
