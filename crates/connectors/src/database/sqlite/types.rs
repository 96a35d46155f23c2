//! SQLite's declared types, and how each SSIS type is stored.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use piton_expr::{Column, Computed, DataType, Datum, RowFault, TextStyle, TextWriter};

use super::stored::{Stored, quotient};
use crate::database::cells::{Cell, Cells};
use crate::database::convert::{convert, fault, for_each_float, for_each_int, holds_all, overlong};
use crate::database::exact::{Decimal, Misfit, exact, number_range, shorten};

#[derive(Clone, Copy, Debug, Default)]
pub struct Declared {
    /// What reading gives. None leaves it to the values.
    pub data_type: Option<DataType>,
    /// The `n` of `varchar(n)` or `binary(n)`, which SQLite itself ignores.
    length: Option<u32>,
    /// SQLite turns text that looks like a number into one.
    pub has_numeric_affinity: bool,
    /// A decimal type with no scale that piton can hold.
    is_any_number: bool,
}

impl Declared {
    pub fn parse(declared: &str) -> Self {
        let declared = declared.to_ascii_lowercase().replace(['[', ']', '"'], "");
        let (name, arguments) = declared.split_once('(').unwrap_or((&declared, ""));
        let mut arguments = arguments.split([',', ')']).map(|argument| argument.trim().parse::<u32>().ok());
        let (first, second) = (arguments.next().flatten(), arguments.next().flatten());
        let contains = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
        let is_text = !contains(&["int"]) && contains(&["char", "clob", "text"]);
        let fraction = first.map_or(7, |digits| digits.min(7) as u8);
        let data_type = match name.trim() {
            _ if is_text => Some(DataType::STRING),
            "int" | "integer" | "bigint" | "int8" | "int4" | "mediumint" => Some(DataType::I8),
            "smallint" | "tinyint" | "int2" => Some(DataType::I2),
            "bool" | "boolean" | "bit" => Some(DataType::Bool),
            "real" | "float" | "double" | "double precision" | "float4" | "float8" => Some(DataType::R8),
            "money" | "smallmoney" => Some(DataType::Cy),
            "numeric" | "decimal" => first
                .map(|precision| (precision, second.unwrap_or(0)))
                .filter(|(precision, scale)| (1..=38).contains(precision) && scale <= precision)
                .map(|(precision, scale)| DataType::Numeric { precision: precision as u8, scale: scale as u8 }),
            "date" => Some(DataType::DbDate),
            "time" => Some(DataType::DbTime2 { scale: fraction }),
            "datetimeoffset" | "timestamptz" => Some(DataType::DbTimestampOffset { scale: fraction }),
            _ if declared.starts_with("timestamp") && contains(&["with time zone"]) => {
                Some(DataType::DbTimestampOffset { scale: fraction })
            }
            "datetime" | "datetime2" | "smalldatetime" | "timestamp" | "timestamp without time zone" => {
                Some(DataType::DbTimestamp2 { scale: fraction })
            }
            "uuid" | "guid" | "uniqueidentifier" => Some(DataType::Guid),
            "blob" | "binary" | "varbinary" | "bytea" | "image" => Some(DataType::Image),
            _ => None,
        };
        Self {
            data_type,
            length: first.filter(|_| is_text || data_type == Some(DataType::Image)),
            has_numeric_affinity: contains(&["int"]) || !(is_text || contains(&["blob"]) || declared.is_empty()),
            is_any_number: data_type.is_none() && matches!(name.trim(), "numeric" | "decimal"),
        }
    }

    /// The cells that a column of this type keeps unchanged, with a fault for each value that it cannot.
    pub fn store(&self, column: &Column) -> (Stored, Vec<RowFault>) {
        let to = match self.data_type {
            Some(DataType::STRING) if column.data_type.is_text() => column.data_type,
            Some(wider) if holds_all(wider, column.data_type) => column.data_type,
            Some(DataType::Image) => DataType::Bytes { length: self.length.unwrap_or(DataType::UNLIMITED) },
            declared => declared.unwrap_or(column.data_type),
        };
        let Computed { column, mut faults } = convert(column, to);
        let stored = if to.is_text() && !self.has_numeric_affinity {
            Stored::Texts(column.texts().clone())
        } else {
            Stored::of_numbers(&column).unwrap_or_else(|| Stored::Mixed(self.cells(&column, &mut faults)))
        };
        if let (true, Some(limit)) = (to.is_text(), self.length) {
            faults.extend(overlong(&column, limit as usize));
        }
        (stored, faults)
    }

    fn cells(&self, column: &Column, faults: &mut Vec<RowFault>) -> Cells {
        let to = column.data_type;
        let mut cells = Cells::with_capacity(column.len());
        let mut push = |row, cell: Result<Cell, String>| match cell {
            Ok(cell) => cells.push(cell),
            Err(message) => {
                cells.push(Cell::Null);
                faults.push(fault(row, message));
            }
        };
        if number_range(to).is_some() {
            let divisor = 10_f64.powi(to.scale().into());
            for_each_int(column, |row, value| match value.map(i64::try_from) {
                None => push(row, Ok(Cell::Null)),
                Some(Ok(int)) if divisor == 1.0 => push(row, Ok(Cell::Int(int))),
                Some(Ok(int)) if let Some(float) = quotient(int.into(), divisor) => push(row, Ok(Cell::Float(float))),
                Some(_) => {
                    let text = column.value(row).to_exact_text().unwrap_or_default();
                    let as_text =
                        |why| if self.has_numeric_affinity { Err(why) } else { Ok(Cell::Text(text.as_bytes())) };
                    push(row, number_cell(&text).or_else(as_text));
                }
            });
        } else if to.is_float() {
            for_each_float(column, |row, value| push(row, value.map_or(Ok(Cell::Null), |float| float_cell(float, to))));
        } else if to == DataType::Bool {
            column
                .array
                .as_boolean()
                .iter()
                .for_each(|flag| cells.push(flag.map_or(Cell::Null, |flag| Cell::Int(flag.into()))));
        } else if to.is_binary() {
            column.array.as_binary_view().iter().for_each(|blob| cells.push(blob.map_or(Cell::Null, Cell::Blob)));
        } else if to.is_text() {
            for (row, text) in column.array.as_string_view().iter().enumerate() {
                push(row, text.map_or(Ok(Cell::Null), |text| self.text_cell(text)));
            }
        } else {
            let style = TextStyle::strict();
            let writer = TextWriter::new(column, &style);
            for row in 0..column.len() {
                if column.array.is_null(row) {
                    cells.push(Cell::Null);
                } else {
                    cells.push_written(|text| writer.write(row, text));
                }
            }
        }
        cells
    }

    #[inline]
    fn text_cell<'a>(&self, text: &'a str) -> Result<Cell<'a>, String> {
        if !self.has_numeric_affinity || !self.is_any_number && Decimal::parse(text) == Err(Misfit::Kind) {
            return Ok(Cell::Text(text.as_bytes()));
        }
        match number_cell(text) {
            cell if self.is_any_number => cell,
            Ok(Cell::Int(int)) if int.to_string() == text => Ok(Cell::Int(int)),
            Ok(Cell::Float(float)) if float.to_string() == text => Ok(Cell::Float(float)),
            _ => {
                Err(format!("SQLite would change the text {} into a number; declare the column as text", shorten(text)))
            }
        }
    }
}

/// Whether the text is a number with more digits than SQLite keeps in one.
pub fn is_wide_number(text: &str) -> bool {
    text.len() > 15 && Decimal::parse(text) != Err(Misfit::Kind) && number_cell(text).is_err()
}

fn number_cell(text: &str) -> Result<Cell<'static>, String> {
    let as_cell = |number: Decimal| match number.unscaled(DataType::I8) {
        Ok(int) => Ok(Cell::Int(int as i64)),
        Err(_) => number.to_float(DataType::R8).map(Cell::Float),
    };
    Decimal::parse(text).and_then(as_cell).map_err(|misfit| match misfit {
        Misfit::Kind => format!("{} is not a number", shorten(text)),
        _ => format!("{} has more digits than SQLite keeps in a number; only a text column can hold it", shorten(text)),
    })
}

fn float_cell(float: f64, from: DataType) -> Result<Cell<'static>, String> {
    match exact(Datum::Float(float), from, DataType::R8) {
        Ok(Datum::Float(float)) if !float.is_nan() => Ok(Cell::Float(float)),
        _ => Err("SQLite would store NaN as null".to_owned()),
    }
}
