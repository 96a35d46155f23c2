//! The type that two operands give. A refusal is the advice that ends its message.

use crate::DataType::{self, *};
use crate::syntax::{Arithmetic, Comparison};

type Promoted = Result<DataType, &'static str>;

const MOST_DIGITS: u8 = 38;

/// The type in which two numbers meet, if either is a float.
pub fn float(a: DataType, b: DataType) -> Option<DataType> {
    [R8, R4].into_iter().find(|&float| a == float || b == float)
}

pub fn arithmetic(operator: Arithmetic, a: DataType, b: DataType) -> Promoted {
    if !a.is_number() || !b.is_number() {
        return Err(match operator {
            Arithmetic::Add if a.is_text() || b.is_text() => "; to join text, cast the other side, as in (DT_WSTR,30)x",
            _ if a.is_temporal() || b.is_temporal() => "; use DATEADD or DATEDIFF",
            _ => "; it takes numbers, such as (DT_NUMERIC,18,2)x",
        });
    }
    if a.is_integer() && b.is_integer() {
        return integer(a, b);
    }
    let (scale_a, scale_b) = (a.scale(), b.scale());
    Ok(match operator {
        Arithmetic::Remainder => return Err("; it takes integers"),
        _ if let Some(float) = float(a, b) => float,
        _ if [a, b].iter().all(|side| *side == Cy || side.is_integer()) => Cy,
        Arithmetic::Add | Arithmetic::Subtract => numeric(whole(a).max(whole(b)) + 1, scale_a.max(scale_b), 18),
        Arithmetic::Multiply => numeric(whole(a) + whole(b) + 1, scale_a + scale_b, 18),
        Arithmetic::Divide => numeric(whole(a) + scale_b, (scale_a + b.precision() + 1).max(6), 6),
    })
}

/// The digits before the point.
fn whole(data_type: DataType) -> u8 {
    data_type.precision().saturating_sub(data_type.scale())
}

/// Where the digits are too many, decimal places give way, down to `least_scale`.
fn numeric(whole: u8, scale: u8, least_scale: u8) -> DataType {
    let scale = scale.min(MOST_DIGITS.saturating_sub(whole).max(least_scale));
    Numeric { precision: (whole + scale).min(MOST_DIGITS), scale }
}

/// The narrowest type that holds every value of both.
fn integer(a: DataType, b: DataType) -> Promoted {
    let holds = |wide: DataType, narrow: DataType| {
        wide.range().contains(narrow.range().start()) && wide.range().contains(narrow.range().end())
    };
    let found = [a, b, I2, I4, I8].into_iter().find(|&wide| holds(wide, a) && holds(wide, b));
    found.ok_or("; no integer type holds both, so cast one of them")
}

pub fn bitwise(a: DataType, b: DataType) -> Promoted {
    match () {
        _ if a == Bool && b == Bool => Err("; for booleans, write `&&`, `||` or `!=`"),
        _ if !a.is_integer() || !b.is_integer() => Err("; it takes integers"),
        _ if a.is_unsigned() != b.is_unsigned() => Err("; both must be signed, or both unsigned"),
        _ => integer(a, b),
    }
}

pub fn check_comparison(operator: Comparison, a: DataType, b: DataType) -> Result<(), &'static str> {
    if a.is_number() && b.is_number() {
        return Ok(());
    }
    let common = common(a, b)?;
    let has_order = common.is_text() || common.is_temporal();
    if operator.needs_order() && !has_order { Err("; these have no order, only `==` and `!=`") } else { Ok(()) }
}

/// The type that holds the values of both.
pub fn common(a: DataType, b: DataType) -> Promoted {
    let either = |test: fn(DataType) -> bool| test(a) || test(b);
    let both = |test: fn(DataType) -> bool| test(a) && test(b);
    // DT_DATE is a float, which is not sure of more than milliseconds.
    let scale = [a, b].map(|side| if side == Date { 3 } else { side.scale() }).into_iter().fold(0, u8::max);
    Ok(match () {
        _ if both(DataType::is_text) => DataType::STRING,
        _ if a == b => a,
        _ if both(DataType::is_integer) => integer(a, b)?,
        _ if both(DataType::is_number) => float(a, b).unwrap_or(numeric(whole(a).max(whole(b)), scale, MOST_DIGITS)),
        _ if both(DataType::is_binary) => Bytes { length: DataType::UNLIMITED },
        _ if both(DataType::is_time) => DbTime2 { scale },
        _ if both(DataType::has_date) => match () {
            _ if either(|side| matches!(side, DbTimestampOffset { .. })) => DbTimestampOffset { scale },
            _ if either(|side| matches!(side, DbTimestamp2 { .. } | FileTime)) => DbTimestamp2 { scale },
            _ => DbTimestamp,
        },
        _ if either(DataType::is_text) && either(DataType::has_date) => {
            return Err("; cast the text, as in (DT_DBDATE)\"2024-01-31\"");
        }
        _ if either(DataType::is_text) && either(DataType::is_number) => {
            return Err("; cast one side, as in (DT_I4)x or (DT_WSTR,30)x");
        }
        _ => return Err("; cast one side to the type of the other"),
    })
}
