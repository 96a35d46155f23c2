//! SQLite's math functions, which the bundled library is built without.

use std::f64::consts::PI;

use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, ffi};

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

/// These leave an integer as it is.
const ROUNDING: [(&str, Unary); 4] =
    [("ceil", f64::ceil), ("ceiling", f64::ceil), ("floor", f64::floor), ("trunc", f64::trunc)];

const UNARY: [(&str, Unary); 20] = [
    ("acos", f64::acos),
    ("acosh", f64::acosh),
    ("asin", f64::asin),
    ("asinh", f64::asinh),
    ("atan", f64::atan),
    ("atanh", f64::atanh),
    ("cos", f64::cos),
    ("cosh", f64::cosh),
    ("degrees", f64::to_degrees),
    ("exp", f64::exp),
    ("ln", |x| positive(x).ln()),
    ("log", |x| positive(x).log10()),
    ("log10", |x| positive(x).log10()),
    ("log2", |x| positive(x).log2()),
    ("radians", f64::to_radians),
    ("sin", f64::sin),
    ("sinh", f64::sinh),
    ("sqrt", f64::sqrt),
    ("tan", f64::tan),
    ("tanh", f64::tanh),
];

const BINARY: [(&str, Binary); 4] = [
    ("atan2", f64::atan2),
    ("log", |base, x| positive(x).ln() / positive(base.ln())),
    ("pow", f64::powf),
    ("power", f64::powf),
];

pub fn register(connection: &Connection) -> rusqlite::Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC | FunctionFlags::SQLITE_INNOCUOUS;
    for (name, round) in ROUNDING {
        connection.create_scalar_function(name, 1, flags, move |context| {
            Ok(integer(context).map_or_else(|| Value::Real(round(number(context, 0))), Value::Integer))
        })?;
    }
    for (name, function) in UNARY {
        connection.create_scalar_function(name, 1, flags, move |context| Ok(function(number(context, 0))))?;
    }
    for (name, function) in BINARY {
        connection.create_scalar_function(name, 2, flags, move |context| {
            let (x, y) = (number(context, 0), number(context, 1));
            Ok((!x.is_nan() && !y.is_nan()).then(|| function(x, y)))
        })?;
    }
    connection.create_scalar_function("mod", 2, flags, |context| match number(context, 1) {
        0.0 => Err(rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_ERROR), Some("division by zero".into()))),
        divisor => Ok(number(context, 0) % divisor),
    })?;
    connection.create_scalar_function("pi", 0, flags, |_| Ok(PI))
}

/// NaN, which SQLite gives back as null, for what is no number.
fn number(context: &Context, index: usize) -> f64 {
    match context.get_raw(index) {
        ValueRef::Integer(int) => int as f64,
        ValueRef::Real(float) => float,
        other => {
            let parsed = other.as_str().ok().and_then(|text| text.trim().parse::<f64>().ok());
            parsed.filter(|number| number.is_finite()).unwrap_or(f64::NAN)
        }
    }
}

fn integer(context: &Context) -> Option<i64> {
    let value = context.get_raw(0);
    value.as_i64().ok().or_else(|| value.as_str().ok()?.trim().parse().ok())
}

fn positive(number: f64) -> f64 {
    if number > 0.0 { number } else { f64::NAN }
}
