//! Running a plan over a batch.
//!
//! A column of one row stands for that value in every row, so constants are computed once a batch. A branch sees
//! only the rows that take it.

use std::collections::BTreeMap;
use std::ops::Range;

use arrow_array::UInt32Array;
use arrow_array::cast::AsArray;
use arrow_buffer::BooleanBuffer;

use crate::cast::convert;
use crate::kernels::{Call, booleans};
use crate::plan::{Action, Input, Plan, Source, Step};
use crate::{Column, Computed, DataType, ExprError, FaultKind, RowFault, TextStyle, Value};

/// An expression that is ready for rows.
#[derive(Clone, Debug)]
pub struct Bound {
    pub(crate) plan: Plan,
    pub(crate) inputs: BTreeMap<usize, Input>,
    pub(crate) style: Option<TextStyle>,
}

impl Bound {
    pub fn data_type(&self) -> DataType {
        self.plan.data_type
    }

    /// As [`crate::Scope::style`], for its result.
    pub fn style(&self) -> Option<TextStyle> {
        self.style
    }

    /// The slots that it reads, in ascending order.
    pub fn columns(&self) -> Vec<usize> {
        self.inputs.keys().copied().collect()
    }

    /// A row's fault is the first of its gravest kind.
    pub fn evaluate(&self, columns: &[Option<Column>], rows: usize) -> Computed {
        let (column, faults) = self.run(columns, rows);
        Computed { column, faults: faults.into_iter().map(|(fault, _)| fault).collect() }
    }

    pub(crate) fn value(&self) -> Result<Value, ExprError> {
        let (column, mut faults) = self.run(&[], 1);
        faults.pop().map_or_else(|| Ok(column.value(0)), |(fault, range)| Err(ExprError::new(fault.message, range)))
    }

    fn run(&self, columns: &[Option<Column>], rows: usize) -> (Column, Vec<(RowFault, Range<usize>)>) {
        let is_present = |slot: usize, input: &Input| {
            let column = columns.get(slot).and_then(Option::as_ref);
            column.is_some_and(|column| column.data_type == input.data_type && column.len() == rows)
        };
        if let Some((slot, input)) = self.inputs.iter().find(|(slot, input)| !is_present(**slot, input)) {
            let message = format!("the batch has no {} column in slot {slot}", input.data_type);
            let fault = |row| (RowFault { row, kind: FaultKind::Error, message: message.clone() }, input.range.clone());
            return (Column::nulls(self.data_type(), rows), (0..rows).map(fault).collect());
        }
        if rows == 0 {
            return (Column::nulls(self.data_type(), 0), Vec::new());
        }
        let mut run = Run { columns, faults: BTreeMap::new() };
        let mut column = spread(run.plan(&self.plan, &Rows::All(rows)), rows);
        if !run.faults.is_empty() {
            // A later step, such as ISNULL, can have made a value of the null that an error left.
            let failed = |row| run.faults.get(&row).is_some_and(|(fault, _)| fault.kind == FaultKind::Error);
            column = column.take(&(0..rows).map(|row| (!failed(row)).then_some(row as u32)).collect());
        }
        (column, run.faults.into_values().collect())
    }
}

/// The rows of the batch that are being computed; never none.
#[derive(Clone)]
enum Rows {
    All(usize),
    Only(UInt32Array),
}

impl Rows {
    fn len(&self) -> usize {
        match self {
            Rows::All(len) => *len,
            Rows::Only(rows) => rows.len(),
        }
    }

    fn in_batch(&self, position: usize) -> usize {
        match self {
            Rows::All(_) => position,
            Rows::Only(rows) => rows.value(position) as usize,
        }
    }

    fn at(&self, positions: &[u32]) -> Rows {
        if positions.len() == self.len() {
            return self.clone();
        }
        Rows::Only(positions.iter().map(|&at| self.in_batch(at as usize) as u32).collect::<Vec<_>>().into())
    }
}

struct Run<'a> {
    columns: &'a [Option<Column>],
    faults: BTreeMap<usize, (RowFault, Range<usize>)>,
}

impl Run<'_> {
    fn plan(&mut self, plan: &Plan, rows: &Rows) -> Column {
        let mut value = match &plan.source {
            Source::Constant(column) => column.clone(),
            Source::Column(slot) => self.column(*slot, rows),
            Source::Choice(arms) => self.choose(arms, rows),
        };
        for (index, step) in plan.steps.iter().enumerate() {
            value = match &step.action {
                Action::Kernel { name, kernel, operands } => {
                    let mut columns = vec![value];
                    for operand in operands {
                        columns.push(self.plan(operand, rows));
                    }
                    self.record(kernel(&Call::new(name, &columns, step.to)), step, rows)
                }
                Action::Cast { today, style } => {
                    let mut converted = convert(&value, step.to, style, &|| *today);
                    if !converted.faults.is_empty() && !plan.reads_rows_before(index) {
                        converted.faults.retain(|fault| fault.kind != FaultKind::DateOrder);
                    }
                    self.record(converted, step, rows)
                }
                Action::Logic { decisive, right } => self.logic(value, *decisive, right, rows),
                Action::Fallback(replacement) => self.fallback(value, replacement, rows),
            };
        }
        value
    }

    fn column(&self, slot: usize, rows: &Rows) -> Column {
        let column = self.columns[slot].as_ref().expect("the inputs were checked");
        match rows {
            Rows::All(_) => column.clone(),
            Rows::Only(rows) => column.take(rows),
        }
    }

    fn record(&mut self, computed: Computed, step: &Step, rows: &Rows) -> Column {
        for fault in computed.faults {
            let positions = if computed.column.len() == 1 { 0..rows.len() } else { fault.row..fault.row + 1 };
            for row in positions.map(|position| rows.in_batch(position)) {
                if self.faults.get(&row).is_none_or(|(old, _)| fault.kind < old.kind) {
                    self.faults.insert(row, (RowFault { row, ..fault.clone() }, step.range.clone()));
                }
            }
        }
        computed.column
    }

    fn choose(&mut self, arms: &[(Option<Plan>, Plan)], rows: &Rows) -> Column {
        let mut merge = Merge::over(Column::nulls(arms[0].1.data_type, 1), rows.len());
        let (mut open, mut open_rows): (Vec<u32>, _) = ((0..rows.len() as u32).collect(), rows.clone());
        for (condition, value) in arms {
            let taken = match condition {
                Some(condition) => take_true(&mut open, self.plan(condition, &open_rows)),
                None => std::mem::take(&mut open),
            };
            if taken.len() == rows.len() {
                return self.plan(value, rows);
            }
            if !taken.is_empty() {
                merge.put(&taken, self.plan(value, &rows.at(&taken)));
            }
            if open.is_empty() {
                break;
            }
            if open.len() < open_rows.len() {
                open_rows = rows.at(&open);
            }
        }
        merge.finish()
    }

    fn logic(&mut self, left: Column, decisive: bool, right: &Plan, rows: &Rows) -> Column {
        let left = spread(left, rows.len());
        let open = positions(&!&rows_equal_to(&left, decisive));
        if open.is_empty() {
            return left;
        }
        let right = self.plan(right, &rows.at(&open));
        combine(&left, decisive, right, &open)
    }

    fn fallback(&mut self, value: Column, replacement: &Plan, rows: &Rows) -> Column {
        let Some(nulls) = value.null_buffer().filter(|nulls| nulls.null_count() > 0) else { return value };
        if nulls.null_count() == value.len() {
            return self.plan(replacement, rows);
        }
        let (missing, mut merge) = (positions(&!nulls.inner()), Merge::over(value, rows.len()));
        merge.put(&missing, self.plan(replacement, &rows.at(&missing)));
        merge.finish()
    }
}

fn spread(column: Column, rows: usize) -> Column {
    if column.len() == rows { column } else { column.broadcast(rows) }
}

fn positions(mask: &BooleanBuffer) -> Vec<u32> {
    let mut positions = Vec::with_capacity(mask.count_set_bits());
    positions.extend(mask.set_indices_u32());
    positions
}

fn rows_equal_to(column: &Column, truth: bool) -> BooleanBuffer {
    let values = column.array.as_boolean().values();
    let equal = if truth { values.clone() } else { !values };
    column.array.nulls().map_or_else(|| equal.clone(), |nulls| &equal & nulls.inner())
}

/// Moves out the positions whose condition is true, and drops those whose condition is null.
fn take_true(open: &mut Vec<u32>, condition: Column) -> Vec<u32> {
    let condition = spread(condition, open.len());
    let [taken, rest] = [true, false].map(|truth| {
        let mut picked = positions(&rows_equal_to(&condition, truth));
        picked.iter_mut().for_each(|at| *at = open[*at as usize]);
        picked
    });
    *open = rest;
    taken
}

/// Three-valued `&&` or `||`. `right` holds the `open` positions only.
fn combine(left: &Column, decisive: bool, right: Column, open: &[u32]) -> Column {
    let right = spread(right, open.len());
    let right_equal_to = |truth: bool| {
        let mut words = vec![0u64; left.len().div_ceil(64)];
        for at in rows_equal_to(&right, truth).set_indices().map(|at| open[at] as usize) {
            words[at / 64] |= (1u64 << (at % 64)).to_le();
        }
        BooleanBuffer::new(words.into(), 0, left.len())
    };
    let decided = &rows_equal_to(left, decisive) | &right_equal_to(decisive);
    let known = (left.array.null_count() + right.array.null_count() > 0)
        .then(|| &decided | &(&rows_equal_to(left, !decisive) & &right_equal_to(!decisive)));
    booleans(if decisive { decided } else { !&decided }, known.map(Into::into))
}

/// Lays the values of some rows over those of all.
struct Merge {
    parts: Vec<Column>,
    /// For each row, where its value is among all the parts.
    sources: Vec<u32>,
    values: u32,
}

impl Merge {
    fn over(base: Column, rows: usize) -> Merge {
        let sources = if base.len() == 1 { vec![0; rows] } else { (0..rows as u32).collect() };
        Merge { values: base.len() as u32, parts: vec![base], sources }
    }

    fn put(&mut self, positions: &[u32], part: Column) {
        let stride = u32::from(part.len() > 1);
        for (index, &position) in positions.iter().enumerate() {
            self.sources[position as usize] = self.values + stride * index as u32;
        }
        self.values += part.len() as u32;
        self.parts.push(part);
    }

    fn finish(self) -> Column {
        Column::concat(&self.parts).take(&self.sources.into())
    }
}
