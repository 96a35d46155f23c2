//! PostgreSQL's types, and how values are made to fit them.

use arrow_array::StringViewArray;
use piton_expr::{Column, Computed, DataType, RowFault};

use crate::database::convert::{convert, fault, from_text, overlong};
use crate::database::exact::{Misfit, number_range, shorten};

pub const BOOL: u32 = 16;
pub const BYTEA: u32 = 17;
pub const INT8: u32 = 20;
pub const INT2: u32 = 21;
pub const INT4: u32 = 23;
pub const TEXT: u32 = 25;
const FLOAT4: u32 = 700;
const FLOAT8: u32 = 701;
const BPCHAR: u32 = 1042;
const VARCHAR: u32 = 1043;
pub const DATE: u32 = 1082;
const TIME: u32 = 1083;
const TIMESTAMP: u32 = 1114;
const TIMESTAMPTZ: u32 = 1184;
pub const NUMERIC: u32 = 1700;
const UUID: u32 = 2950;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub oid: u32,
    /// The length, or the precision and scale, as the catalog packs them; -1 for none.
    pub modifier: i32,
}

/// A column on its way to the server.
pub struct Fitted {
    pub column: Column,
    /// The server must read it from text.
    pub as_text: bool,
    pub faults: Vec<RowFault>,
}

impl Type {
    pub fn plain(oid: u32) -> Self {
        Self { oid, modifier: -1 }
    }

    /// The type that holds every value of an SSIS type.
    pub fn holding(data_type: DataType) -> Self {
        Self::plain(match data_type {
            DataType::Bool => BOOL,
            DataType::I1 | DataType::Ui1 | DataType::I2 => INT2,
            DataType::Ui2 | DataType::I4 => INT4,
            DataType::Ui4 | DataType::I8 => INT8,
            DataType::R4 => FLOAT4,
            DataType::R8 => FLOAT8,
            DataType::Guid => UUID,
            DataType::DbDate => DATE,
            DataType::DbTimestampOffset { .. } => TIMESTAMPTZ,
            _ if data_type.is_number() => NUMERIC,
            _ if data_type.is_time() => TIME,
            _ if data_type.is_temporal() => TIMESTAMP,
            _ if data_type.is_binary() => BYTEA,
            _ => TEXT,
        })
    }

    pub fn is_text(self) -> bool {
        matches!(self.oid, TEXT | VARCHAR | BPCHAR)
    }

    pub fn precision_and_scale(self) -> Option<(i32, i32)> {
        let packed = self.modifier - 4;
        // The scale is 11 bits, with a sign.
        (self.oid == NUMERIC && packed >= 0).then_some((packed >> 16, ((packed & 0x7ff) ^ 1024) - 1024))
    }

    /// The SSIS type with the same values, if there is one.
    pub fn twin(self) -> Option<DataType> {
        let scale = u8::try_from(self.modifier).unwrap_or(6);
        Some(match self.oid {
            BOOL => DataType::Bool,
            BYTEA => DataType::Image,
            INT2 => DataType::I2,
            INT4 => DataType::I4,
            INT8 => DataType::I8,
            FLOAT4 => DataType::R4,
            FLOAT8 => DataType::R8,
            TEXT | VARCHAR | BPCHAR => DataType::STRING,
            DATE => DataType::DbDate,
            TIME => DataType::DbTime2 { scale },
            TIMESTAMP => DataType::DbTimestamp2 { scale },
            TIMESTAMPTZ => DataType::DbTimestampOffset { scale },
            UUID => DataType::Guid,
            _ => match self.precision_and_scale()? {
                (precision @ 1..=38, scale) if (0..=precision).contains(&scale) => {
                    DataType::Numeric { precision: precision as u8, scale: scale as u8 }
                }
                _ => return None,
            },
        })
    }

    /// What reading gives. None leaves it to the values.
    pub fn read_as(self) -> Option<DataType> {
        self.twin().or((self.oid != NUMERIC).then_some(DataType::STRING))
    }

    /// The column as this type, with a fault for each value that the server would change or that cannot be sent.
    pub fn fit(self, column: &Column) -> Fitted {
        let from = column.data_type;
        let wide = self
            .precision_and_scale()
            .map(|(_, scale)| DataType::Numeric { precision: 38, scale: scale.clamp(0, 38) as u8 });
        let own = (self.oid == NUMERIC && number_range(from).is_some()).then_some(from);
        let Some(to) = self.twin().or(wide).or(own).filter(|to| !(to.is_text() || to.is_binary() && from.is_text()))
        else {
            return self.fit_text(column);
        };
        let Computed { column: converted, mut faults } = convert(column, to);
        // A time without an offset is in the session's zone, which only the server knows.
        let mut as_text = self.oid == TIMESTAMPTZ && !matches!(from, DataType::DbTimestampOffset { .. });
        if from.is_text() {
            let count = faults.len();
            faults.retain(|fault| !is_for_the_server(column.texts().value(fault.row), to));
            as_text |= faults.len() < count;
        }
        if !as_text {
            return Fitted { column: converted, as_text, faults };
        }
        let mut fitted = self.fit_text(column);
        fitted.faults.extend(faults);
        fitted
    }

    fn fit_text(self, column: &Column) -> Fitted {
        let to = if column.data_type.is_text() { column.data_type } else { DataType::STRING };
        let Computed { column, mut faults } = convert(column, to);
        if self.is_text() && self.modifier >= 4 {
            faults.extend(overlong(&column, self.modifier as usize - 4));
        }
        let suspects = if may_have_nul(column.texts()) { column.len() } else { 0 };
        for (row, text) in column.texts().iter().take(suspects).enumerate() {
            if let Some(text) = text.filter(|text| text.contains('\0')) {
                faults
                    .push(fault(row, format!("{} has a NUL character, which PostgreSQL cannot store", shorten(text))));
            }
        }
        Fitted { column, as_text: !self.is_text(), faults }
    }
}

/// Looks at whole buffers, which is much faster than looking at each value.
fn may_have_nul(texts: &StringViewArray) -> bool {
    const ONES: u128 = u128::from_le_bytes([1; 16]);
    let inline = texts.views().iter().fold(0, |found, &view| {
        let length = if view as u32 <= 12 { view as u32 } else { 0 };
        let bytes = view >> 32 | u128::MAX << (8 * length);
        found | (bytes.wrapping_sub(ONES) & !bytes & ONES << 7)
    });
    inline != 0 || texts.data_buffers().iter().any(|buffer| memchr::memchr(0, buffer).is_some())
}

/// Whether text that piton cannot read may still be something that the server reads without dropping a part of it.
fn is_for_the_server(text: &str, to: DataType) -> bool {
    if from_text(text.as_bytes(), to) != Err(Misfit::Kind) {
        return false;
    }
    let time = text.split_once(':').map(|(_, time)| time);
    let fraction = time.and_then(|time| time.split_once('.')).map_or("", |(_, fraction)| fraction);
    let mut dropped_digits = fraction.bytes().take_while(u8::is_ascii_digit).skip(to.scale().into());
    let has_zone = time.is_some_and(|time| {
        let after = time.trim_start_matches(|char: char| char.is_ascii_digit() || ":. ".contains(char)).trim_end();
        !["", "am", "pm"].contains(&after.to_ascii_lowercase().as_str())
    });
    let text = text.trim();
    let starts_with_year = text.find(|char: char| !char.is_ascii_digit()).is_some_and(|digits| digits >= 4);
    match to {
        // The server would guess the order of day and month, and read `today`.
        _ if to.has_date() && !starts_with_year => text.trim_start_matches('-').eq_ignore_ascii_case("infinity"),
        DataType::Numeric { .. } => text.eq_ignore_ascii_case("nan"),
        DataType::DbDate => time.is_none(),
        DataType::DbTimestampOffset { .. } => dropped_digits.all(|digit| digit == b'0'),
        _ if to.is_time() && text.contains(['-', '/']) => false,
        _ if to.is_temporal() => !has_zone && dropped_digits.all(|digit| digit == b'0'),
        _ => !to.is_integer(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nul_is_found_at_every_place_in_short_and_long_text() {
        for length in 0..20 {
            let clean = "\u{1}".repeat(length);
            assert!(!may_have_nul(&StringViewArray::from(vec![Some(&clean[..]), None])));
            for place in 0..length {
                let text = format!("{}\0{}", &clean[..place], &clean[place + 1..]);
                assert!(may_have_nul(&StringViewArray::from(vec![&text[..], "a"])));
            }
        }
    }
}
