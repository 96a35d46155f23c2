//! Data Conversion.

use piton_expr::{cast, check_cast};
use piton_model::{ConvertedColumn, Diagnostic, Dispositions, Output};

use crate::pass::{BadRow, Flags, Outlet, codes};
use crate::plan::{Planner, Schema, Slot};
use crate::rows::Rows;

pub struct Convert(Vec<(usize, Slot, Dispositions)>);

impl Convert {
    pub fn plan(
        planner: &mut Planner,
        name: &str,
        columns: &[ConvertedColumn],
        schema: &mut Schema,
    ) -> Result<Self, Diagnostic> {
        let incoming = schema.clone();
        let mut converted = Vec::new();
        for ConvertedColumn { from, column } in columns {
            let from = incoming.find(from)?;
            let data_type = column.data_type.unwrap_or(from.data_type);
            check_cast(from.data_type, data_type)
                .map_err(|message| Diagnostic::new(format!("column `{}`: {message}", from.name)))?;
            let slot = planner.slots.add(name, column, data_type, from.private);
            schema.put(slot.clone());
            converted.push((from.index, slot, column.faults));
        }
        Ok(Self(converted))
    }

    pub fn reads(&self) -> Vec<usize> {
        self.0.iter().map(|(from, ..)| *from).collect()
    }

    pub fn apply(&self, mut rows: Rows, outlet: &mut Outlet) -> Result<(), BadRow> {
        let mut flags = Flags::default();
        for (from, slot, dispositions) in &self.0 {
            let converted = cast(rows.column(*from), slot.data_type, outlet.locale());
            flags.add(converted.faults, Some(slot), *dispositions, codes::CONVERSION);
            rows.columns[slot.index] = Some(converted.column);
        }
        let keep = outlet.dispose(&rows, flags)?;
        outlet.send(Output::Main, &rows, keep.as_ref())
    }
}
