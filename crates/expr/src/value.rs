//! One typed value.

use std::fmt;

use chrono::NaiveDateTime;

use crate::calendar::{self, Moment};
use crate::computed::quoted;
use crate::text::{self, number};
use crate::{Column, DataType, Locale, TextStyle, TextWriter, cast, check_cast, parse_fields};

#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    pub data_type: DataType,
    pub datum: Datum,
}

/// A value's content, in the units that [`DataType`] describes.
#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    Null,
    Bool(bool),
    /// Integers, unscaled exact numerics, days and ticks.
    Int(i128),
    Float(f64),
    Text(String),
    /// Binary data and GUIDs.
    Bytes(Vec<u8>),
}

impl Value {
    pub fn null(data_type: DataType) -> Value {
        Value { data_type, datum: Datum::Null }
    }

    pub fn text(text: impl Into<String>) -> Value {
        Value { data_type: DataType::STRING, datum: Datum::Text(text.into()) }
    }

    /// A value of a date or time type, cut to its scale. It is null outside the type's years.
    pub fn timestamp(moment: NaiveDateTime, data_type: DataType) -> Value {
        let value = Moment { utc: calendar::ticks_of(moment), offset: 0 }.to(data_type);
        Value { data_type, datum: value.map_or(Datum::Null, Datum::Int) }
    }

    pub fn is_null(&self) -> bool {
        self.datum == Datum::Null
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Datum::Bool(value) = self.datum { Some(value) } else { None }
    }

    /// The value of an integer, or of an exact numeric of scale 0.
    pub fn as_i64(&self) -> Option<i64> {
        match self.datum {
            Datum::Int(value) if self.data_type.is_number() && self.data_type.scale() == 0 => value.try_into().ok(),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Datum::Text(text) = &self.datum { Some(text) } else { None }
    }

    /// As an SSIS cast, in which a truncation is an error.
    pub fn cast(&self, to: DataType, locale: Locale) -> Result<Value, String> {
        if self.data_type == to {
            return Ok(self.clone());
        }
        if self.is_null() {
            return Ok(Value::null(to));
        }
        check_cast(self.data_type, to)?;
        cast(&Column::repeat(self, 1), to, locale).into_value()
    }

    /// The value to store in a variable: a cast, except that a Decimal variable takes the scale of its new value.
    pub fn for_variable(&self, variable: DataType, locale: Locale) -> Result<Value, String> {
        match (variable, &self.datum) {
            (DataType::Decimal { .. }, Datum::Text(text)) => Value::parse_decimal(text, locale),
            (DataType::Decimal { .. }, Datum::Int(_) | Datum::Float(_)) if self.data_type.is_number() => {
                Value::parse_decimal(&self.exact_text(), Locale::EN_US)
            }
            _ => self.cast(variable, locale),
        }
    }

    /// Reads what a person or a package wrote: a number with a decimal point or in the locale's spelling, and
    /// anything else as a cast does. No digit is dropped: `DT_DECIMAL` grows to the scale of the text, and the other
    /// types refuse a surplus.
    pub fn parse(text: &str, to: DataType, locale: Locale) -> Result<Value, String> {
        if !to.is_exact() && !to.is_float() {
            return read(text, to, &TextStyle::ssis(locale));
        }
        let number = scan(text, locale)?;
        let to = match to {
            DataType::Decimal { scale } => DataType::Decimal { scale: scale.max(number.decimal_scale()) },
            other => other,
        };
        let datum = match to.is_float() {
            true => Datum::Float(number.to_float(text, to)?),
            false => Datum::Int(number.to_int(text, to, true)?),
        };
        Ok(Value { data_type: to, datum })
    }

    /// A `DT_DECIMAL` at the scale of its text. Only fraction digits past the type's 28 or 29 are cut.
    pub fn parse_decimal(text: &str, locale: Locale) -> Result<Value, String> {
        let number = scan(text, locale)?;
        let data_type = DataType::Decimal { scale: number.decimal_scale() };
        Ok(Value { data_type, datum: Datum::Int(number.to_int(text, data_type, false)?) })
    }

    /// Lossless and free of any locale; `None` is null.
    pub fn to_exact_text(&self) -> Option<String> {
        (!self.is_null()).then(|| self.exact_text())
    }

    pub fn from_exact_text(text: &str, data_type: DataType) -> Result<Value, String> {
        match data_type {
            _ if data_type.is_text() => Ok(Value { data_type, datum: Datum::Text(text.into()) }),
            _ if data_type.is_binary() => Ok(Value { data_type, datum: Datum::Bytes(text::read_hex(text)?) }),
            // Expressions never make these, but a database can.
            _ if data_type.is_float() && matches!(text, "NaN" | "inf" | "-inf") => {
                Ok(Value { data_type, datum: Datum::Float(text.parse().unwrap_or(f64::NAN)) })
            }
            _ if text.trim().is_empty() => Err(format!("empty text is not a {data_type}")),
            _ => read(text, data_type, &TextStyle::strict()),
        }
    }

    fn exact_text(&self) -> String {
        match &self.datum {
            Datum::Text(text) => text.clone(),
            _ => TextWriter::new(&Column::repeat(self, 1), &TextStyle::strict()).text(0),
        }
    }

    /// For a message: text is in quotes, and short.
    pub(crate) fn shown(&self) -> String {
        self.as_str().map_or_else(|| self.to_string(), quoted)
    }
}

fn read(text: &str, to: DataType, style: &TextStyle) -> Result<Value, String> {
    parse_fields([Some(text.as_bytes())].into_iter(), to, style).into_value()
}

fn scan(text: &str, locale: Locale) -> Result<number::Number, String> {
    number::scan(text, &TextStyle::strict()).or_else(|_| number::scan(text, &TextStyle::ssis(locale)))
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.datum {
            Datum::Null => f.pad("NULL"),
            Datum::Text(text) => f.pad(text),
            Datum::Int(_) if self.data_type.is_exact() && self.data_type.scale() > 0 => {
                f.pad(self.exact_text().trim_end_matches('0').trim_end_matches('.'))
            }
            _ => f.pad(&self.exact_text()),
        }
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Value {
        Value { data_type: DataType::Bool, datum: Datum::Bool(value) }
    }
}

impl From<i32> for Value {
    fn from(value: i32) -> Value {
        Value { data_type: DataType::I4, datum: Datum::Int(value.into()) }
    }
}

impl From<i64> for Value {
    fn from(value: i64) -> Value {
        Value { data_type: DataType::I8, datum: Datum::Int(value.into()) }
    }
}

impl From<f64> for Value {
    fn from(value: f64) -> Value {
        Value { data_type: DataType::R8, datum: Datum::Float(value) }
    }
}
