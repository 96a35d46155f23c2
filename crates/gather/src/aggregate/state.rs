//! What a measure knows of some of a group's rows, as cells. Two states merge into that of the rows of both.

use std::cmp::Ordering;

use piton_expr::DataType;
use piton_model::{Comparison, Operation};

use super::float_sum::FloatSum;
use crate::cells::{self, Cells, NULL, Values};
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
    key: Vec<u8>,
    best_key: Vec<u8>,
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
            cells::put_int(present().count() as i128, COUNT_BYTES, out);
        }
        let write_best = |best: Option<usize>, out: &mut Vec<u8>| match best {
            Some(row) => column.write(row, out),
            None => out.push(NULL),
        };
        match (self, &column.values) {
            (State::First, _) => column.write(rows[0], out),
            (State::Count | State::Distinct, _) => {}
            (State::Sum, Values::Ints(values)) => {
                cells::put_int(present().map(|row| values[row]).sum(), SUM_BYTES, out)
            }
            (State::WideSum, Values::Ints(values)) => {
                cells::put_int(present().map(|row| i128::from(values[row] as u64)).sum(), SUM_BYTES, out);
                cells::put_int(present().map(|row| values[row] >> 64).sum(), 1, out);
            }
            (State::FloatSum, Values::Floats(values)) => {
                present().for_each(|row| scratch.sum.add(values[row]));
                scratch.sum.write(out);
            }
            (State::BestInt(wanted), Values::Ints(values)) => {
                write_best(best(present(), wanted, |row| values[row]), out)
            }
            (State::BestFloat(wanted), Values::Floats(values)) => {
                write_best(best(present(), wanted, |row| float_rank(values[row])), out);
            }
            (State::BestText(wanted, comparison), Values::Texts(values)) => {
                let best = present().fold(None, |best, row| {
                    scratch.offer(values.value(row), comparison, best.map(|_| wanted)).then_some(row).or(best)
                });
                match best {
                    Some(_) => cells::put(&scratch.best_key, out),
                    None => out.push(NULL),
                }
                write_best(best, out);
            }
            _ => unreachable!("the state was chosen for the column's type"),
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
    /// Makes the text the best, and says so, if it is the first or compares as `wanted` to the best so far.
    fn offer(&mut self, text: &str, comparison: Comparison, wanted: Option<Ordering>) -> bool {
        self.key.clear();
        keys::write_text(text, comparison, &mut self.folded, &mut self.key);
        if comparison != Comparison::default() {
            keys::write_text(text, Comparison::default(), &mut self.folded, &mut self.key);
        }
        let is_best = wanted.is_none_or(|wanted| self.key.cmp(&self.best_key) == wanted);
        if is_best {
            std::mem::swap(&mut self.key, &mut self.best_key);
        }
        is_best
    }
}

#[inline]
fn best<T: Ord>(rows: impl Iterator<Item = usize>, wanted: Ordering, rank: impl Fn(usize) -> T) -> Option<usize> {
    rows.reduce(|best, row| if rank(row).cmp(&rank(best)) == wanted { row } else { best })
}

#[inline]
fn keep_best<'a, T: Ord>(
    [earlier, later]: [&mut &'a [u8]; 2],
    width: usize,
    wanted: Ordering,
    rank: impl Fn(&mut &'a [u8]) -> Option<T>,
    out: &mut Vec<u8>,
) {
    let is_later = match (rank(&mut &**earlier), rank(&mut &**later)) {
        (Some(earlier), Some(later)) => later.cmp(&earlier) == wanted,
        (earlier, _) => earlier.is_none(),
    };
    let (earlier, later) = (cells::take_whole(earlier, width), cells::take_whole(later, width));
    out.extend_from_slice(if is_later { later } else { earlier });
}
