//! The types of measures, and their values from their states.

use arrow_buffer::i256;
use piton_expr::{ColumnBuilder, Computed, DataType, FaultKind, RowFault, cast_exact, check_cast};
use piton_model::{Diagnostic, Operation};

use super::float_sum::FloatSum;
use super::state::State;
use crate::cells::{self, Reader};
use crate::{Measure, keys};

/// The fraction digits that an average of exact numbers has at least, as in SQL Server.
const AVERAGE_SCALE: u8 = 6;

fn name(operation: Operation) -> &'static str {
    match operation {
        Operation::GroupBy => "group",
        Operation::Count | Operation::CountAll | Operation::CountDistinct => "count",
        Operation::Sum => "sum",
        Operation::Average => "average",
        Operation::Minimum => "minimum",
        Operation::Maximum => "maximum",
    }
}

/// The type of a measure that declares none. `input` is that of its column.
pub fn result_type(operation: Operation, input: Option<DataType>) -> Result<DataType, Diagnostic> {
    use Operation::*;
    let name = name(operation);
    let input = match input {
        _ if operation == CountAll => return Ok(DataType::I8),
        Some(input) => input,
        None => return Err(Diagnostic::new(format!("the {name} needs a column"))),
    };
    let widest = |scale| DataType::Numeric { precision: 38, scale };
    let refusal = |needs| Diagnostic::new(format!("the {name} of a {input} column cannot be taken: it needs {needs}"));
    match operation {
        GroupBy => keys::check_type(input).map(|()| input),
        CountDistinct => keys::check_type(input).map(|()| DataType::I8),
        Count | CountAll => Ok(DataType::I8),
        Sum | Average if !input.is_number() => Err(refusal("numbers").help("convert the column to a number first")),
        Sum | Average if input.is_float() => Ok(DataType::R8),
        Sum if input.is_integer() && input != DataType::Ui8 => Ok(DataType::I8),
        Sum => Ok(widest(input.scale())),
        Average => Ok(widest(input.scale().max(AVERAGE_SCALE.min(38 - input.precision() + input.scale())))),
        Minimum | Maximum if input.is_number() || input.is_temporal() || input.is_text() && !input.is_blob() => {
            Ok(input)
        }
        Minimum | Maximum => Err(refusal("numbers, dates, times, DT_STR or DT_WSTR")),
    }
}

/// A measure that can be computed.
pub struct Outcome {
    pub state: State,
    pub column: Option<usize>,
    operation: Operation,
    input: DataType,
    output: DataType,
}

impl Outcome {
    pub fn new(types: &[DataType], measure: &Measure) -> Result<Outcome, Diagnostic> {
        let &Measure { operation, comparison, data_type: output, .. } = measure;
        let column = measure.column.filter(|_| operation != Operation::CountAll);
        let natural = result_type(operation, column.map(|column| types[column]))?;
        let input = column.map_or(natural, |column| types[column]);
        let state = State::new(operation, input, comparison);
        let is_possible = match state {
            State::Count | State::Distinct | State::Sum | State::WideSum => output.is_number(),
            State::FloatSum => output.is_float(),
            _ => check_cast(input, output).is_ok(),
        };
        if !is_possible {
            return Err(Diagnostic::new(format!("the {} of a {input} column cannot be a {output}", name(operation)))
                .help(format!("make it a {natural}")));
        }
        Ok(Outcome { state, column, operation, input, output })
    }

    /// Reads the next state of each row. That of a distinct count is the count.
    pub fn column(&self, states: &mut Reader) -> Computed {
        let column = match self.state {
            State::Sum | State::WideSum => return self.each(states, |rest, out| self.push_exact(rest, out)),
            State::FloatSum => {
                let mut sum = FloatSum::default();
                return self.each(states, |rest, out| self.push_floats(rest, &mut sum, out));
            }
            State::Count | State::Distinct => states.column(DataType::I8),
            State::First | State::BestInt(_) | State::BestFloat(_) => states.column(self.input),
            State::BestText(..) => {
                states.rests.iter_mut().for_each(|rest| _ = cells::take(rest));
                states.column(self.input)
            }
        };
        cast_exact(&column, self.output)
    }

    /// `push` fails with the sum, or nothing if it cannot be written.
    fn each(
        &self,
        states: &mut Reader,
        mut push: impl FnMut(&mut &[u8], &mut ColumnBuilder) -> Result<(), Option<String>>,
    ) -> Computed {
        let (mut out, mut faults) = (ColumnBuilder::new(self.output, states.rests.len()), Vec::new());
        for (row, rest) in states.rests.iter_mut().enumerate() {
            if let Err(value) = push(rest, &mut out) {
                let value = value.map(|value| format!(" {value}")).unwrap_or_default();
                let message = format!("the {}{value} does not fit in {}", name(self.operation), self.output);
                faults.push(RowFault { row, kind: FaultKind::Error, message });
                out.push_null();
            }
        }
        Computed { column: out.finish(), faults }
    }

    fn divisor(&self, count: i128) -> i128 {
        if self.operation == Operation::Average { count.max(1) } else { 1 }
    }

    fn push_floats(&self, rest: &mut &[u8], sum: &mut FloatSum, out: &mut ColumnBuilder) -> Result<(), Option<String>> {
        let count = cells::take_int(rest).unwrap_or(0);
        sum.read(rest);
        match sum.finish(self.divisor(count) as i64 as f64).ok_or(None)? {
            _ if count == 0 => out.push_null(),
            value => self.push_float(value, out)?,
        }
        Ok(())
    }

    fn push_float(&self, value: f64, out: &mut ColumnBuilder) -> Result<(), Option<String>> {
        if self.output == DataType::R4 && value.is_finite() && (value as f32).is_infinite() {
            return Err(Some(format!("{value:e}")));
        }
        out.push_float(value);
        Ok(())
    }

    fn push_exact(&self, rest: &mut &[u8], out: &mut ColumnBuilder) -> Result<(), Option<String>> {
        let mut next = || cells::take_int(rest).unwrap_or(0);
        let (count, mut sum) = (next(), i256::from_i128(next()));
        if matches!(self.state, State::WideSum) {
            sum += i256::from_i128(next()) << 64;
        }
        let (divisor, scale) = (self.divisor(count), self.input.scale());
        if count == 0 {
            out.push_null();
        } else if self.output.is_float() {
            self.push_float(to_float(sum, scale, divisor), out)?;
        } else {
            let value = self.rescale(sum, divisor).filter(|value| self.output.range().contains(value));
            out.push_int(value.ok_or_else(|| Some(shown(sum / i256::from_i128(divisor), scale)))?);
        }
        Ok(())
    }

    /// A sum loses no digit. An average is rounded half away from zero, or as an integer cut as in T-SQL.
    fn rescale(&self, sum: i256, divisor: i128) -> Option<i128> {
        let (from, to) = (self.input.scale(), self.output.scale());
        if from == to && divisor == 1 {
            return sum.to_i128();
        }
        let power = |digits: u8| i256::from_i128(10_i128.pow(digits.into()));
        let dividend = sum.checked_mul(power(to.saturating_sub(from)))?;
        let divisor = i256::from_i128(divisor).wrapping_mul(power(from.saturating_sub(to)));
        let quotient = dividend / divisor;
        let remainder = dividend.wrapping_sub(quotient.wrapping_mul(divisor)).wrapping_abs();
        match self.operation {
            Operation::Sum if remainder != i256::ZERO => None,
            _ if remainder < divisor - remainder || self.output.is_integer() => quotient.to_i128(),
            _ => (quotient + dividend.signum()).to_i128(),
        }
    }
}

fn to_float(sum: i256, scale: u8, divisor: i128) -> f64 {
    let exact =
        |value: Option<i128>| value.filter(|value| value.unsigned_abs() < 1 << 53).map(|value| value as i64 as f64);
    match (exact(sum.to_i128()), exact(10_i128.pow(scale.into()).checked_mul(divisor))) {
        (Some(sum), Some(divisor)) => sum / divisor,
        _ => shown(sum, scale).parse().unwrap_or(f64::NAN) / divisor as f64,
    }
}

fn shown(unscaled: i256, scale: u8) -> String {
    let (sign, scale) = (if unscaled.is_negative() { "-" } else { "" }, usize::from(scale));
    let digits = format!("{:0>1$}", unscaled.wrapping_abs().to_string(), scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    format!("{sign}{whole}{}{fraction}", if scale == 0 { "" } else { "." })
}
