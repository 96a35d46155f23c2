//! What a measure knows of some of a group's rows, as cells. Two states merge into that of the rows of both.

use std::cmp::Ordering;

use piton_expr::DataType;
use piton_expr::collation::{compare, write_sort_key};
use piton_model::{Comparison, Operation};

use super::float_sum::FloatSum;
use crate::cells::{self, Cells, NULL, Values};
use crate::fold::fold;
use crate::keys::{self, float_rank};

const COUNT_BYTES: usize = 4;
const SUM_BYTES: usize = 6;

#[derive(Clone, Copy)]
pub enum State {
    /// The first row's value.
    First,
    Count,
    /// Nothing: the distinct values are records of their own.
    Distinct,
    /// A count and a sum.
    Sum,
    /// A count, and the sums of the values' low 64 bits and of the rest, since one sum might overflow on its way.
    WideSum,
    /// A count and a [`FloatSum`].
    FloatSum,
    /// The value that compares so to the others.
    BestInt(Ordering),
    BestFloat(Ordering),
    /// Its sort key, and the text. Among texts that the comparison takes as equal, the exact order decides.
    BestText(Ordering, Comparison),
}

#[derive(Default)]
pub struct Scratch {
    pub sum: FloatSum,
    folded: String,
    best_folded: String,
    key: Vec<u8>,
}

impl State {
    pub fn new(operation: Operation, input: DataType, comparison: Comparison) -> State {
        let best = if operation == Operation::Minimum { Ordering::Less } else { Ordering::Greater };
        match operation {
            Operation::GroupBy => State::First,
            Operation::Count | Operation::CountAll => State::Count,
            Operation::CountDistinct => State::Distinct,
            Operation::Sum | Operation::Average if input.is_float() => State::FloatSum,
            Operation::Sum | Operation::Average if input.precision() > 19 => State::WideSum,
            Operation::Sum | Operation::Average => State::Sum,
            Operation::Minimum | Operation::Maximum if input.is_text() => State::BestText(best, comparison),
            Operation::Minimum | Operation::Maximum if input.is_float() => State::BestFloat(best),
            Operation::Minimum | Operation::Maximum => State::BestInt(best),
        }
    }

    fn has_count(self) -> bool {
        matches!(self, State::Count | State::Sum | State::WideSum | State::FloatSum)
    }

    /// The state of `rows`. Without a column it counts them.
    #[inline(always)]
    pub fn write(self, column: Option<&Cells>, rows: &[usize], scratch: &mut Scratch, out: &mut Vec<u8>) {
        let Some(column) = column else { return cells::put_int(rows.len() as i128, COUNT_BYTES, out) };
        let present = || rows.iter().copied().filter(|&row| !column.is_null(row));
        if self.has_count() {
            cells::put_int(total(present(), |_| 1), COUNT_BYTES, out);
        }
        match (self, &column.values) {
            (State::First, _) => column.write(rows[0], out),
            (State::Count | State::Distinct, _) => {}
            (State::Sum, Values::Ints(values)) => cells::put_int(total(present(), |row| values[row]), SUM_BYTES, out),
            (State::WideSum, Values::Ints(values)) => {
                cells::put_int(total(present(), |row| (values[row] as u64).into()), SUM_BYTES, out);
                cells::put_int(total(present(), |row| values[row] >> 64), 1, out);
            }
            (State::FloatSum, Values::Floats(values)) => {
                present().for_each(|row| scratch.sum.add(values[row]));
                scratch.sum.write(out);
            }
            (State::BestInt(wanted), Values::Ints(values)) => match best(present(), wanted, |row| values[row]) {
                Some(row) => cells::put_int(values[row], 1, out),
                None => out.push(NULL),
            },
            (State::BestFloat(wanted), Values::Floats(values)) => {
                write_best(column, best(present(), wanted, |row| float_rank(values[row])), out);
            }
            (State::BestText(wanted, comparison), Values::Texts(values)) => {
                let best = scratch.best_text(present().map(|row| (row, values.value(row))), comparison, wanted);
                match best {
                    Some(row) => cells::put(scratch.key_of(values.value(row), comparison), out),
                    None => out.push(NULL),
                }
                write_best(column, best, out);
            }
            _ => unreachable!("the state was chosen for the column's type"),
        }
    }

    /// Merges in place where that is quick, and gives the lengths of the two states. Otherwise it changes nothing.
    #[inline(always)]
    pub fn update(self, earlier: &mut [u8], later: &[u8]) -> Option<(usize, usize)> {
        const COUNT_END: usize = 1 + COUNT_BYTES;
        const SUM_END: usize = COUNT_END + 1 + SUM_BYTES;
        let length = |mut rest: &[u8]| cells::take_whole(&mut rest, 1).len();
        match self {
            State::Distinct => Some((0, 0)),
            State::First => Some((length(earlier), length(later))),
            State::Count => {
                let count = cells::narrow_sum::<COUNT_BYTES>(earlier, later)?;
                earlier[1..COUNT_END].copy_from_slice(&count);
                Some((COUNT_END, COUNT_END))
            }
            State::Sum => {
                let count = cells::narrow_sum::<COUNT_BYTES>(earlier, later)?;
                let sum = cells::narrow_sum::<SUM_BYTES>(&earlier[COUNT_END..], &later[COUNT_END..])?;
                earlier[1..COUNT_END].copy_from_slice(&count);
                earlier[COUNT_END + 1..SUM_END].copy_from_slice(&sum);
                Some((SUM_END, SUM_END))
            }
            State::BestInt(wanted) => {
                let (old, new) = (length(earlier), length(later));
                if is_later_best(cells::take_int(&mut &*earlier), cells::take_int(&mut &*later), wanted) {
                    (old == new).then(|| earlier[..old].copy_from_slice(&later[..new]))?;
                }
                Some((old, new))
            }
            _ => None,
        }
    }

    /// Both move past their states. `earlier` has the earlier rows.
    #[inline]
    pub fn merge<'a>(self, earlier: &mut &'a [u8], later: &mut &'a [u8], scratch: &mut Scratch, out: &mut Vec<u8>) {
        if self.has_count() {
            cells::put_sum(earlier, later, COUNT_BYTES, out);
        }
        match self {
            State::Count | State::Distinct => {}
            State::Sum => cells::put_sum(earlier, later, SUM_BYTES, out),
            State::WideSum => {
                cells::put_sum(earlier, later, SUM_BYTES, out);
                cells::put_sum(earlier, later, 1, out);
            }
            State::FloatSum => scratch.sum.merge(earlier, later, out),
            State::First => {
                out.extend_from_slice(cells::take_whole(earlier, 1));
                cells::take(later);
            }
            State::BestInt(wanted) => keep_best([earlier, later], 1, wanted, cells::take_int, out),
            State::BestFloat(wanted) => {
                keep_best([earlier, later], 1, wanted, |rest| cells::take_float(rest).map(float_rank), out);
            }
            State::BestText(wanted, _) => keep_best([earlier, later], 2, wanted, cells::take, out),
        }
    }
}

impl Scratch {
    /// The row of the text that compares as `wanted` to the others.
    fn best_text<'a>(
        &mut self,
        texts: impl Iterator<Item = (usize, &'a str)>,
        comparison: Comparison,
        wanted: Ordering,
    ) -> Option<usize> {
        let (mut best, has_flags) = (None, comparison != Comparison::default());
        for (row, text) in texts {
            if has_flags {
                fold(text, comparison, &mut self.folded);
            }
            let by_folded = || if has_flags { compare(&self.folded, &self.best_folded) } else { Ordering::Equal };
            if best.is_none_or(|(_, best)| by_folded().then_with(|| compare(text, best)) == wanted) {
                best = Some((row, text));
                std::mem::swap(&mut self.folded, &mut self.best_folded);
            }
        }
        best.map(|(row, _)| row)
    }

    /// Orders as `best_text` does.
    fn key_of(&mut self, text: &str, comparison: Comparison) -> &[u8] {
        self.key.clear();
        write_sort_key(keys::compared(text, comparison, &mut self.folded), &mut self.key);
        if comparison != Comparison::default() {
            write_sort_key(text, &mut self.key);
        }
        &self.key
    }
}

#[inline(always)]
fn total(rows: impl Iterator<Item = usize>, term: impl Fn(usize) -> i128) -> i128 {
    let mut total = 0;
    for row in rows {
        total += term(row);
    }
    total
}

fn write_best(column: &Cells, best: Option<usize>, out: &mut Vec<u8>) {
    match best {
        Some(row) => column.write(row, out),
        None => out.push(NULL),
    }
}

#[inline(always)]
fn is_later_best<T: Ord>(earlier: Option<T>, later: Option<T>, wanted: Ordering) -> bool {
    match (earlier, later) {
        (Some(earlier), Some(later)) => later.cmp(&earlier) == wanted,
        (earlier, _) => earlier.is_none(),
    }
}

#[inline(always)]
fn best<T: Ord>(mut rows: impl Iterator<Item = usize>, wanted: Ordering, rank: impl Fn(usize) -> T) -> Option<usize> {
    let mut best = rows.next()?;
    for row in rows {
        if rank(row).cmp(&rank(best)) == wanted {
            best = row;
        }
    }
    Some(best)
}

#[inline]
fn keep_best<'a, T: Ord>(
    [earlier, later]: [&mut &'a [u8]; 2],
    width: usize,
    wanted: Ordering,
    rank: impl Fn(&mut &'a [u8]) -> Option<T>,
    out: &mut Vec<u8>,
) {
    let is_later = is_later_best(rank(&mut &**earlier), rank(&mut &**later), wanted);
    let (earlier, later) = (cells::take_whole(earlier, width), cells::take_whole(later, width));
    out.extend_from_slice(if is_later { later } else { earlier });
}
