//! Data Conversion.

use piton_expr::{TextStyle, cast_fast, cast_styled, check_cast};
use piton_model::{ConvertedColumn, Diagnostic, Dispositions, Output};

use super::Transform;
use crate::pass::{BadRow, Flags, Outlet, codes};
use crate::plan::{Planner, Schema, Slot};
use crate::rows::Rows;

pub struct Convert(Vec<Converted>);

struct Converted {
    from: usize,
    style: Option<TextStyle>,
    slot: Slot,
    faults: Dispositions,
    fast_parse: bool,
}

impl Convert {
    pub fn plan(
        planner: &mut Planner,
        name: &str,
        columns: &[ConvertedColumn],
        schema: &mut Schema,
    ) -> Result<Self, Diagnostic> {
        let incoming = schema.clone();
        let mut converted = Vec::new();
        for ConvertedColumn { from, column, fast_parse } in columns {
            let from = incoming.find(from)?;
            let data_type = column.data_type.unwrap_or(from.data_type);
            check_cast(from.data_type, data_type)
                .map_err(|message| Diagnostic::new(format!("column `{}`: {message}", from.name)))?;
            if *fast_parse && !(data_type.has_fast_parse() || from.data_type.is_integer() && data_type.is_text()) {
                let message =
                    format!("column `{}`: FastParse gives integers, dates and times, not {data_type}", column.name);
                return Err(Diagnostic::new(message));
            }
            let slot = planner.slots.add_from(name, column, data_type, &[from]);
            schema.put(slot.clone());
            converted.push(Converted {
                from: from.index,
                style: from.style,
                slot,
                faults: column.faults,
                fast_parse: *fast_parse,
            });
        }
        Ok(Self(converted))
    }
}

impl Transform for Convert {
    fn reads(&self) -> Vec<usize> {
        self.0.iter().map(|converted| converted.from).collect()
    }

    fn apply(&self, mut rows: Rows, outlet: &mut Outlet) -> Result<(), BadRow> {
        let mut flags = Flags::default();
        for Converted { from, style, slot, faults, fast_parse } in &self.0 {
            let (from, to) = (rows.column(*from), slot.data_type);
            let converted =
                if *fast_parse { cast_fast(from, to) } else { cast_styled(from, to, outlet.locale(), *style) };
            flags.add(converted.faults, Some(slot), *faults, codes::CONVERSION);
            rows.columns[slot.index] = Some(converted.column);
        }
        let keep = outlet.dispose(&rows, flags)?;
        outlet.send(Output::Main, &rows, keep.as_ref())
    }
}
