//! Unpivot. All the rows that come of one source row stay in its chunk, so a commit never divides them.

use std::collections::{BTreeSet, HashMap};

use arrow_array::{Array, UInt32Array};
use piton_expr::{Column, DataType, Value, cast, cast_exact, check_cast};
use piton_model::{self as model, Diagnostic, Dispositions, NewColumn, Output, UnpivotedColumn};

use super::Transform;
use crate::pass::{BadRow, Flags, Outlet, codes};
use crate::plan::{Planner, Schema, Slot};
use crate::rows::Rows;

pub struct Unpivot {
    key: Slot,
    keys: Column,
    values: Vec<Filled>,
    kept: Vec<Filled>,
    keep_nulls: bool,
}

struct Filled {
    slot: Slot,
    faults: Dispositions,
    /// The incoming slot for each key. A kept column has one for all.
    from: Vec<Option<usize>>,
}

impl Unpivot {
    pub fn plan(
        planner: &mut Planner,
        name: &str,
        unpivot: &model::Unpivot,
        schema: &mut Schema,
    ) -> Result<Self, Diagnostic> {
        let incoming = std::mem::take(schema);
        let (mut keys, mut places) = (Vec::new(), HashMap::new());
        for (key, _) in unpivot.values.iter().flat_map(|value| &value.from) {
            places.entry(key).or_insert_with(|| {
                keys.push(Value::text(key));
                keys.len() - 1
            });
        }
        let mut unpivoted = BTreeSet::new();
        let mut values = Vec::new();
        for UnpivotedColumn { column, from } in &unpivot.values {
            let mut sources = vec![None; keys.len()];
            for (key, from) in from {
                let from = incoming.find(from)?;
                unpivoted.insert(from.index);
                if sources[places[key]].replace(from).is_some() {
                    return Err(Diagnostic::new(format!("two columns fill `{}` under the key `{key}`", column.name)));
                }
            }
            values.push(Filled::plan(planner, name, column, &sources)?);
        }
        let kept: Vec<_> = match &unpivot.kept {
            Some(kept) => kept
                .iter()
                .map(|(from, to)| Ok((incoming.find(from)?, to.clone())))
                .collect::<Result<_, Diagnostic>>()?,
            None => incoming
                .0
                .iter()
                .filter(|slot| !unpivoted.contains(&slot.index))
                .map(|slot| (slot, slot.as_new()))
                .collect(),
        };
        let kept = kept.iter().map(|(from, to)| Filled::plan(planner, name, to, &[Some(from)]));
        let kept = kept.collect::<Result<Vec<_>, _>>()?;

        let key = planner.slots.add(name, &unpivot.key, unpivot.key.data_type.unwrap_or(DataType::STRING), false);
        let keys = cast(&Column::from_values(DataType::STRING, &keys), key.data_type, planner.locale);
        if let Some(fault) = keys.faults.first() {
            return Err(Diagnostic::new(format!("a key does not fit `{}`: {}", key.name, fault.message)));
        }
        for slot in kept.iter().map(|kept| &kept.slot).chain([&key]).chain(values.iter().map(|value| &value.slot)) {
            if slot.lineage.is_none() && schema.0.iter().any(|other| other.name == slot.name) {
                return Err(Diagnostic::new(format!("two of its columns would be called `{}`", slot.name)));
            }
            schema.0.push(slot.clone());
        }
        Ok(Self { key, keys: keys.column, values, kept, keep_nulls: unpivot.keep_nulls })
    }
}

impl Filled {
    fn plan(planner: &mut Planner, name: &str, column: &NewColumn, from: &[Option<&Slot>]) -> Result<Self, Diagnostic> {
        let sources = || from.iter().flatten();
        let first = sources().next().ok_or_else(|| Diagnostic::new(format!("no column fills `{}`", column.name)))?;
        let data_type = column.data_type.unwrap_or(first.data_type);
        for source in sources() {
            if column.data_type.is_none() && source.data_type != data_type {
                let (a, b, other) = (&first.name, &source.name, source.data_type);
                let problem = Diagnostic::new(format!("`{a}` is {data_type}, but `{b}` is {other}"));
                return Err(problem.help(format!("give `{}` a type under `types`", column.name)));
            }
            check_cast(source.data_type, data_type)
                .map_err(|message| Diagnostic::new(format!("column `{}`: {message}", source.name)))?;
        }
        let slot = planner.slots.add_from(name, column, data_type, &sources().copied().collect::<Vec<_>>());
        Ok(Self { slot, faults: column.faults, from: from.iter().map(|from| from.map(|from| from.index)).collect() })
    }

    /// Its sources in its own type, one after another.
    fn stack<'a>(&'a self, rows: &Rows, flags: &mut Flags<'a>) -> Column {
        let pieces = self.from.iter().map(|from| {
            let Some(from) = from else { return Column::nulls(self.slot.data_type, rows.len) };
            let converted = cast_exact(rows.column(*from), self.slot.data_type);
            flags.add(converted.faults, Some(&self.slot), self.faults, codes::CONVERSION);
            converted.column
        });
        Column::concat(&pieces.collect::<Vec<_>>())
    }
}

impl Transform for Unpivot {
    fn reads(&self) -> Vec<usize> {
        self.values.iter().chain(&self.kept).flat_map(|filled| &filled.from).flatten().copied().collect()
    }

    fn keep_only(&mut self, live: &BTreeSet<usize>) {
        self.kept.retain(|kept| live.contains(&kept.slot.index));
    }

    fn added_bytes(&self) -> usize {
        const VALUE_BYTES: usize = 16;
        self.keys.len() * (1 + self.values.len() + self.kept.len()) * VALUE_BYTES
    }

    fn apply(&self, rows: Rows, outlet: &mut Outlet) -> Result<(), BadRow> {
        let mut flags = Flags::default();
        let values: Vec<_> = self.values.iter().map(|value| value.stack(&rows, &mut flags)).collect();
        let kept: Vec<_> = self.kept.iter().map(|kept| kept.stack(&rows, &mut flags)).collect();
        let sound = outlet.dispose(&rows, flags)?;

        let (mut from_rows, mut from_keys, mut from_stack) = (Vec::new(), Vec::new(), Vec::new());
        for row in (0..rows.len).filter(|&row| sound.as_ref().is_none_or(|sound| sound.value(row))) {
            for key in 0..self.keys.len() {
                let stacked = key * rows.len + row;
                if self.keep_nulls || values.iter().any(|value| value.array.is_valid(stacked)) {
                    from_rows.push(row as u32);
                    from_keys.push(key as u32);
                    from_stack.push(stacked as u32);
                }
            }
        }
        let [from_rows, from_keys, from_stack] = [from_rows, from_keys, from_stack].map(UInt32Array::from);
        let mut unpivoted = rows.offspring(&from_rows);
        unpivoted.columns[self.key.index] = Some(self.keys.take(&from_keys));
        for (filled, columns, from) in [(&self.values, values, from_stack), (&self.kept, kept, from_rows)] {
            for (filled, column) in filled.iter().zip(columns) {
                unpivoted.columns[filled.slot.index] = Some(column.take(&from));
            }
        }
        outlet.send(Output::Main, &unpivoted, None)
    }
}
