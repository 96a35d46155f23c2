//! Union All, and the matching of columns that Merge shares.

use std::collections::BTreeSet;

use piton_expr::{Column, DataType, cast_exact, check_cast, common_type};
use piton_model::{self as model, Diagnostic, Dispositions, Output};

use super::Transform;
use crate::pass::{BadRow, Flags, Outlet, codes};
use crate::plan::{Planner, Schema, Slot};
use crate::rows::Rows;

pub struct Union(pub Vec<United>);

/// An outgoing column, with the column that fills it in each input.
pub struct United {
    pub slot: Slot,
    pub from: Vec<Option<Slot>>,
}

impl Union {
    pub fn plan(
        planner: &mut Planner,
        name: &str,
        union: &model::Union,
        inputs: &[Schema],
        schema: &mut Schema,
    ) -> Result<Self, Diagnostic> {
        let matched = match &union.columns {
            None => by_name(inputs)?,
            Some(columns) => {
                let find = |(from, input): (&Option<_>, &Schema)| {
                    from.as_ref().map(|from| input.find(from).cloned()).transpose()
                };
                let listed = columns.iter().map(|(column, from): &(_, Vec<_>)| {
                    Ok((Clone::clone(column), from.iter().zip(inputs).map(find).collect::<Result<_, Diagnostic>>()?))
                });
                listed.collect::<Result<_, Diagnostic>>()?
            }
        };
        let mut united = Vec::new();
        for (column, from) in matched {
            let sources: Vec<_> = from.iter().flatten().collect();
            let data_type = column.data_type.map_or_else(|| shared_type(&sources), Ok)?;
            for source in &sources {
                check_cast(source.data_type, data_type)
                    .map_err(|message| Diagnostic::new(format!("column `{}`: {message}", column.name)))?;
            }
            let slot = planner.slots.add_from(name, &column, data_type, &sources);
            united.push(United { slot, from });
        }
        *schema = Schema(united.iter().map(|united| united.slot.clone()).collect());
        Ok(Self(united))
    }
}

type Matched = (model::NewColumn, Vec<Option<Slot>>);

fn by_name(inputs: &[Schema]) -> Result<Vec<Matched>, Diagnostic> {
    let help = "give every input the same columns, or list under `columns:` which fills which";
    let find = |number: usize, slot: &Slot| {
        let found = inputs[number].named(&slot.name, &format!("input {}", number + 1));
        found.cloned().map_err(|problem| problem.help(help))
    };
    for slot in inputs.iter().flat_map(|input| &input.0) {
        find(0, slot)?;
    }
    let matched = |slot: &Slot| {
        let from = (0..inputs.len()).map(|number| find(number, slot).map(Some)).collect::<Result<_, _>>()?;
        Ok((model::NewColumn { data_type: None, ..slot.as_new() }, from))
    };
    let matched: Vec<_> = inputs[0].0.iter().map(matched).collect::<Result<_, Diagnostic>>()?;
    match inputs.iter().position(|input| input.0.len() != matched.len()) {
        Some(number) => {
            let (theirs, first) = (inputs[number].0.len(), matched.len());
            Err(Diagnostic::new(format!("input {} has {theirs} columns, and the first has {first}", number + 1))
                .help(help))
        }
        None => Ok(matched),
    }
}

/// The type that holds the values of all.
pub fn shared_type(slots: &[&Slot]) -> Result<DataType, Diagnostic> {
    let Some((first, others)) = slots.split_first() else { return Ok(DataType::STRING) };
    others.iter().try_fold(first.data_type, |so_far, other| {
        common_type(so_far, other.data_type).ok_or_else(|| {
            let describe = |slot: &Slot| format!("`{}` from `{}` is {}", slot.name, slot.component, slot.data_type);
            Diagnostic::new(format!("{}, but {}", describe(first), describe(other)))
                .help("give both the same type: list it under `types:` where the column is read, or convert it first")
        })
    })
}

/// An incoming column in another type, or nulls. A value that the type would change is a fault.
pub fn take_as<'a>(rows: &Rows, from: Option<&'a Slot>, data_type: DataType, flags: &mut Flags<'a>) -> Column {
    let Some(from) = from else { return Column::nulls(data_type, rows.len) };
    let converted = cast_exact(rows.column(from.index), data_type);
    flags.add(converted.faults, Some(from), Dispositions::default(), codes::CONVERSION);
    converted.column
}

impl Transform for Union {
    fn reads(&self) -> Vec<usize> {
        self.0.iter().flat_map(|united| united.from.iter().flatten()).map(|from| from.index).collect()
    }

    fn keep_only(&mut self, live: &BTreeSet<usize>) {
        self.0.retain(|united| live.contains(&united.slot.index));
    }

    fn apply(&self, mut rows: Rows, outlet: &mut Outlet) -> Result<(), BadRow> {
        let mut flags = Flags::default();
        for United { slot, from } in &self.0 {
            rows.columns[slot.index] = Some(take_as(&rows, from[outlet.input].as_ref(), slot.data_type, &mut flags));
        }
        outlet.dispose(&rows, flags)?;
        outlet.send(Output::Main, &rows, None)
    }
}
