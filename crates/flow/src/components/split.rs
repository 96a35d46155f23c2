//! Conditional Split, which is also YAML's `filter`.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use piton_expr::{Bound, DataType, FaultKind, RowFault};
use piton_model::{Diagnostic, Disposition, Output, SplitCase};

use super::Transform;
use crate::pass::{BadRow, Flags, Outlet, codes, disposition_of};
use crate::plan::{Planner, Schema};
use crate::rows::Rows;

pub struct Split(Vec<(Bound, SplitCase)>);

impl Split {
    pub fn plan(planner: &mut Planner, cases: &[SplitCase], schema: &Schema) -> Result<Self, Diagnostic> {
        let bind = |case: &SplitCase| {
            let (bound, _) = schema.bind(&case.condition, planner.variables, planner.locale)?;
            if bound.data_type() != DataType::Bool {
                let message = format!("a condition must be true or false, but this gives {}", bound.data_type());
                return Err(Diagnostic::new(message)
                    .at(&case.condition.span)
                    .help("compare it, as in `quantity != 0`"));
            }
            Ok((bound, case.clone()))
        };
        cases.iter().map(bind).collect::<Result<_, _>>().map(Self)
    }
}

impl Transform for Split {
    fn reads(&self) -> Vec<usize> {
        self.0.iter().flat_map(|(bound, _)| bound.columns()).collect()
    }

    fn apply(&self, rows: Rows, outlet: &mut Outlet) -> Result<(), BadRow> {
        let mut flags = Flags::default();
        let mut left = BooleanBuffer::new_set(rows.len);
        let mut taken = Vec::new();
        for (bound, case) in &self.0 {
            let computed = bound.evaluate(&rows.columns, rows.len);
            let result = computed.column.array.as_boolean();
            let mut sound = BooleanBufferBuilder::new(rows.len);
            sound.append_buffer(&left);
            let mut flag = |mut fault: RowFault, codes| {
                // A row that an earlier case took never meets this condition.
                if sound.get_bit(fault.row) && disposition_of(&fault, case.faults) != Disposition::IgnoreFailure {
                    sound.set_bit(fault.row, false);
                    fault.message = format!("condition `{}`: {}", case.name, fault.message);
                    flags.add([fault], None, case.faults, codes);
                }
            };
            computed.faults.iter().for_each(|fault| flag(fault.clone(), codes::GENERAL));
            if let Some(nulls) = result.nulls().filter(|_| !case.null_is_false) {
                for row in (&left & &!nulls.inner()).set_indices() {
                    let message = "it is null, and so neither true nor false".to_owned();
                    flag(RowFault { row, kind: FaultKind::Error, message }, codes::NULL_CONDITION);
                }
            }
            let sound = sound.finish();
            let holds = result.nulls().map_or_else(|| result.values().clone(), |nulls| result.values() & nulls.inner());
            taken.push(&sound & &holds);
            left = &sound & &!&holds;
        }
        outlet.dispose(&rows, flags)?;
        for (case, keep) in taken.iter().enumerate() {
            outlet.send(Output::Case(case), &rows, Some(keep))?;
        }
        outlet.send(Output::Main, &rows, Some(&left))
    }
}
