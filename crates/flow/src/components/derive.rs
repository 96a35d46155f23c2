//! Derived Column.

use piton_expr::{Bound, cast_styled, check_cast};
use piton_model::{DerivedColumn, Diagnostic, Dispositions, Output};

use super::Transform;
use crate::pass::{BadRow, Flags, Outlet, codes};
use crate::plan::{Planner, Schema, Slot};
use crate::rows::Rows;

pub struct Derive(Vec<(Bound, Slot, Dispositions)>);

impl Derive {
    pub fn plan(
        planner: &mut Planner,
        name: &str,
        columns: &[DerivedColumn],
        schema: &mut Schema,
    ) -> Result<Self, Diagnostic> {
        let incoming = schema.clone();
        let mut derived = Vec::new();
        for DerivedColumn { column, expression } in columns {
            let named = |problem: Diagnostic| problem.context(format!("column `{}`", column.name)).at(&expression.span);
            let (bound, private) = incoming.bind(expression, planner.variables, planner.locale).map_err(named)?;
            let replaced = column.lineage.as_ref().and_then(|lineage| incoming.with_lineage(lineage));
            let data_type = replaced.map(|old| old.data_type).or(column.data_type).unwrap_or(bound.data_type());
            check_cast(bound.data_type(), data_type).map_err(|message| named(Diagnostic::new(message)))?;
            let component = replaced.map_or(name, |old| &old.component);
            let slot = planner.slots.add(component, column, data_type, private);
            let slot = planner.slots.styled(slot, bound.style());
            schema.put(slot.clone());
            derived.push((bound, slot, column.faults));
        }
        Ok(Self(derived))
    }
}

impl Transform for Derive {
    fn reads(&self) -> Vec<usize> {
        self.0.iter().flat_map(|(bound, ..)| bound.columns()).collect()
    }

    fn apply(&self, mut rows: Rows, outlet: &mut Outlet) -> Result<(), BadRow> {
        let mut flags = Flags::default();
        for (bound, slot, dispositions) in &self.0 {
            let computed = bound.evaluate(&rows.columns, rows.len);
            let converted = cast_styled(&computed.column, slot.data_type, outlet.locale(), bound.style());
            flags.add(computed.faults.into_iter().chain(converted.faults), Some(slot), *dispositions, codes::GENERAL);
            rows.columns[slot.index] = Some(converted.column);
        }
        let keep = outlet.dispose(&rows, flags)?;
        outlet.send(Output::Main, &rows, keep.as_ref())
    }
}
