//! Rows in the types of their table's columns. A bulk load checks little, so every value is checked here.

use std::sync::Arc;

use piton_expr::{Column, Computed, DataType, Datum, FaultKind, RowFault, Value};

use super::catalog::{Storage, Target};
use super::link::Data;
use super::load::{Piece, Plan};
use super::values::{datetime, smalldatetime, to_data};
use crate::database::convert::{Faults, convert, fault};
use crate::database::exact::{Misfit, shorten};
use crate::database::{Encoded, Loader};

pub struct TableLoader(pub Arc<Plan>);

/// The driver's limit for one value in a bulk load.
const LONGEST_BULK_VALUE: usize = 65_535;

/// A column for `target`: the values, with null for each that is at fault.
pub fn encode_column(column: &Column, target: &Target) -> (Vec<Option<Data>>, Vec<RowFault>) {
    let stored = target.column.data_type;
    let is_rounded = matches!(target.storage, Storage::DateTime | Storage::SmallDateTime);
    let to = match target.storage {
        Storage::Variant => column.data_type,
        _ if is_rounded && column.data_type == DataType::Date => DataType::Date,
        _ if stored.is_text() => DataType::STRING,
        _ => stored,
    };
    let Computed { column, mut faults } = convert(column, to);
    let mut values = Vec::with_capacity(column.len());
    for row in 0..column.len() {
        let value = Some(column.value(row)).filter(|value| !value.is_null());
        let encoded = value.map(|value| encode_value(value, target)).transpose();
        values.push(encoded.unwrap_or_else(|(kind, message)| {
            faults.push(RowFault { row, kind, message });
            None
        }));
    }
    (values, faults)
}

fn encode_value(value: Value, target: &Target) -> Result<Data, (FaultKind, String)> {
    let out_of_range =
        |name: &str| (FaultKind::Error, format!("{} is out of range for {name}", shorten(&value.to_string())));
    match (&value.datum, target.storage) {
        (&Datum::Int(ticks), Storage::DateTime) => {
            return datetime(ticks as i64).map(|fit| Data::DateTime(Some(fit))).map_err(|_| out_of_range("datetime"));
        }
        (&Datum::Int(ticks), Storage::SmallDateTime) => {
            let fit = smalldatetime(ticks as i64).map_err(|_| out_of_range("smalldatetime"))?;
            return Ok(Data::SmallDateTime(Some(fit)));
        }
        (&Datum::Int(amount), Storage::SmallMoney) if i32::try_from(amount).is_err() => {
            return Err(out_of_range("smallmoney"));
        }
        (Datum::Float(float), _) if !float.is_finite() => return Err(out_of_range("SQL Server")),
        (Datum::Text(text), _) => check_text(text, target.column.data_type)?,
        _ => {}
    }
    let data_type = value.data_type;
    to_data(value).map_err(|misfit: Misfit| (FaultKind::Error, misfit.explain("the value", data_type)))
}

/// A `varchar` counts bytes of its code page, and an `nvarchar` units of UTF-16.
fn check_text(text: &str, stored: DataType) -> Result<(), (FaultKind, String)> {
    let length = match stored.code_page() {
        _ if text.is_ascii() => text.len(),
        None => text.encode_utf16().count(),
        Some(code_page) => match piton_expr::encoding(code_page).map(|encoding| encoding.encode(text)) {
            Some((bytes, _, false)) => bytes.len(),
            _ => {
                let message =
                    format!("{} has a character that piton cannot write in code page {code_page}", shorten(text));
                return Err((FaultKind::Error, message));
            }
        },
    };
    match stored.length() {
        Some(limit) if length > limit as usize => Err((
            FaultKind::Truncation,
            format!("{} is longer than the {limit} characters that the column holds", shorten(text)),
        )),
        _ => Ok(()),
    }
}

fn is_too_long_for_bulk(data: &Data) -> bool {
    match data {
        // No code page takes more than two bytes for a unit of UTF-16.
        Data::String(Some(text)) => {
            text.len() * 2 >= LONGEST_BULK_VALUE && text.encode_utf16().count() * 2 >= LONGEST_BULK_VALUE
        }
        Data::Binary(Some(bytes)) => bytes.len() >= LONGEST_BULK_VALUE,
        _ => false,
    }
}

/// The null that the driver takes for a column.
pub fn null_of(target: &Target) -> Data {
    match target.storage {
        Storage::DateTime => Data::DateTime(None),
        Storage::SmallDateTime => Data::SmallDateTime(None),
        _ => to_data(Value::null(target.column.data_type)).unwrap_or(Data::String(None)),
    }
}

impl TableLoader {
    fn convert(&self, columns: &[Column]) -> (Vec<Vec<Option<Data>>>, Faults) {
        let mut all_faults = Faults::default();
        let mut encode = |(input, target): &(usize, Target)| {
            let (values, mut faults) = encode_column(&columns[*input], target);
            if !target.column.nullable && !self.0.takes_default(target) {
                let nulls = (0..values.len()).filter(|&row| columns[*input].array.is_null(row));
                faults.extend(nulls.map(|row| fault(row, "it cannot be null".to_owned())));
            }
            all_faults.add(*input, &target.column.name, faults);
            values
        };
        (self.0.columns.iter().map(&mut encode).collect(), all_faults)
    }
}

impl Loader for TableLoader {
    fn encode(&self, columns: &[Column], rows: usize) -> Result<Encoded, (usize, RowFault)> {
        let (values, faults) = self.convert(columns);
        faults.check()?;
        let targets = || self.0.columns.iter().map(|(_, target)| target);
        let fits_bulk = |(values, target): (&Vec<Option<Data>>, &Target)| {
            values.iter().all(|value| value.as_ref().map_or(target.column.nullable, |data| !is_too_long_for_bulk(data)))
        };
        let is_bulk = self.0.takes_bulk() && values.iter().zip(targets()).all(fits_bulk);
        let mut values: Vec<_> = values.into_iter().map(Vec::into_iter).collect();
        let mut next_row = || values.iter_mut().map(|column| column.next().flatten()).collect();
        let piece = Piece { plan: self.0.clone(), rows: (0..rows).map(|_| next_row()).collect(), is_bulk };
        Ok(Encoded { rows, content: Box::new(piece) })
    }

    fn faults(&self, columns: &[Column], _rows: usize) -> Vec<(usize, RowFault)> {
        self.convert(columns).1.by_row()
    }
}
