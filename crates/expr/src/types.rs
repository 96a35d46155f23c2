//! The SSIS types, and how each is held in memory.

use std::ops::RangeInclusive;

use arrow_schema::DataType as Arrow;
use serde::{Deserialize, Serialize};

use crate::exact::power_of_ten;

/// An SSIS `DT_` type. A `length` of [`DataType::UNLIMITED`] sets no limit.
///
/// | Types | Arrow array | Content |
/// | --- | --- | --- |
/// | `Bool`, integers, floats | the array of that width | |
/// | `Cy`, `Decimal`, `Numeric` | `Decimal128` | the unscaled value |
/// | `Str`, `WStr`, `Text`, `NText` | `Utf8View` | |
/// | `Bytes`, `Image`, `Guid` | `BinaryView` | a GUID is 16 bytes, in the order of its text |
/// | `DbDate` | `Date32` | days since 1970-01-01 |
/// | `DbTime`, `DbTime2` | `Int64` | ticks of 100 ns since midnight |
/// | `Date`, `DbTimestamp`, `DbTimestamp2`, `FileTime` | `Int64` | ticks since 1970-01-01 |
/// | `DbTimestampOffset` | `Decimal128` | UTC ticks `<< 16`, `\|` the offset in minutes `as i16 as u16` |
///
/// Arrow's own timestamps either stop at the year 2262 or lose the seventh fraction digit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum DataType {
    Bool,
    I1,
    I2,
    I4,
    I8,
    Ui1,
    Ui2,
    Ui4,
    Ui8,
    R4,
    R8,
    Cy,
    Decimal { scale: u8 },
    Numeric { precision: u8, scale: u8 },
    Str { length: u32, code_page: u16 },
    WStr { length: u32 },
    Text { code_page: u16 },
    NText,
    Bytes { length: u32 },
    Image,
    Guid,
    Date,
    DbDate,
    DbTime,
    DbTime2 { scale: u8 },
    DbTimestamp,
    DbTimestamp2 { scale: u8 },
    DbTimestampOffset { scale: u8 },
    FileTime,
}

impl DataType {
    pub const UNLIMITED: u32 = u32::MAX;
    /// Unicode text of any length.
    pub const STRING: DataType = DataType::WStr { length: DataType::UNLIMITED };

    pub fn arrow_type(self) -> Arrow {
        match self {
            Self::Bool => Arrow::Boolean,
            Self::I1 => Arrow::Int8,
            Self::I2 => Arrow::Int16,
            Self::I4 => Arrow::Int32,
            Self::I8 => Arrow::Int64,
            Self::Ui1 => Arrow::UInt8,
            Self::Ui2 => Arrow::UInt16,
            Self::Ui4 => Arrow::UInt32,
            Self::Ui8 => Arrow::UInt64,
            Self::R4 => Arrow::Float32,
            Self::R8 => Arrow::Float64,
            Self::Cy | Self::Decimal { .. } | Self::Numeric { .. } => {
                Arrow::Decimal128(self.precision(), self.scale() as i8)
            }
            Self::Str { .. } | Self::WStr { .. } | Self::Text { .. } | Self::NText => Arrow::Utf8View,
            Self::Bytes { .. } | Self::Image | Self::Guid => Arrow::BinaryView,
            Self::DbDate => Arrow::Date32,
            Self::DbTime | Self::DbTime2 { .. } => Arrow::Int64,
            Self::Date | Self::DbTimestamp | Self::DbTimestamp2 { .. } | Self::FileTime => Arrow::Int64,
            Self::DbTimestampOffset { .. } => Arrow::Decimal128(38, 0),
        }
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Str { .. } | Self::WStr { .. } | Self::Text { .. } | Self::NText)
    }

    pub fn is_integer(self) -> bool {
        self.is_unsigned() || matches!(self, Self::I1 | Self::I2 | Self::I4 | Self::I8)
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, Self::Ui1 | Self::Ui2 | Self::Ui4 | Self::Ui8)
    }

    /// `DT_CY`, `DT_DECIMAL` and `DT_NUMERIC`; not the integers.
    pub fn is_exact(self) -> bool {
        matches!(self, Self::Cy | Self::Decimal { .. } | Self::Numeric { .. })
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::R4 | Self::R8)
    }

    pub fn is_number(self) -> bool {
        self.is_integer() || self.is_exact() || self.is_float()
    }

    pub fn is_temporal(self) -> bool {
        self.has_date() || self.is_time()
    }

    /// A time of day without a date.
    pub fn is_time(self) -> bool {
        matches!(self, Self::DbTime | Self::DbTime2 { .. })
    }

    pub fn has_date(self) -> bool {
        use DataType::*;
        matches!(self, Date | DbDate | DbTimestamp | DbTimestamp2 { .. } | DbTimestampOffset { .. } | FileTime)
    }

    /// `DT_BYTES` and `DT_IMAGE`; not GUIDs.
    pub fn is_binary(self) -> bool {
        matches!(self, Self::Bytes { .. } | Self::Image)
    }

    pub fn is_blob(self) -> bool {
        matches!(self, Self::Text { .. } | Self::NText | Self::Image)
    }

    /// The digits after the point, of a number or of the seconds.
    pub fn scale(self) -> u8 {
        match self {
            Self::Cy => 4,
            Self::DbTimestamp => 3,
            Self::Date | Self::FileTime => 7,
            Self::Decimal { scale }
            | Self::Numeric { scale, .. }
            | Self::DbTime2 { scale }
            | Self::DbTimestamp2 { scale }
            | Self::DbTimestampOffset { scale } => scale,
            _ => 0,
        }
    }

    /// The most digits that an integer or exact numeric can have; 0 for other types.
    pub fn precision(self) -> u8 {
        match self {
            Self::I1 | Self::Ui1 => 3,
            Self::I2 | Self::Ui2 => 5,
            Self::I4 | Self::Ui4 => 10,
            Self::I8 | Self::Cy => 19,
            Self::Ui8 => 20,
            Self::Decimal { .. } => 29,
            Self::Numeric { precision, .. } => precision,
            _ => 0,
        }
    }

    /// The limit on the length of text or bytes, if there is one.
    pub fn length(self) -> Option<u32> {
        match self {
            Self::Str { length, .. } | Self::WStr { length } | Self::Bytes { length } => {
                (length != Self::UNLIMITED).then_some(length)
            }
            _ => None,
        }
    }

    pub fn code_page(self) -> Option<u16> {
        match self {
            Self::Str { code_page, .. } | Self::Text { code_page } => Some(code_page),
            _ => None,
        }
    }

    /// The unscaled values that an integer or exact numeric holds. Other types set no bounds here.
    pub fn range(self) -> RangeInclusive<i128> {
        let signed = |bits: u32| -(1 << (bits - 1))..=(1 << (bits - 1)) - 1;
        let unsigned = |bits: u32| 0..=(1 << bits) - 1;
        match self {
            Self::I1 => signed(8),
            Self::I2 => signed(16),
            Self::I4 => signed(32),
            Self::I8 | Self::Cy => signed(64),
            Self::Ui1 => unsigned(8),
            Self::Ui2 => unsigned(16),
            Self::Ui4 => unsigned(32),
            Self::Ui8 => unsigned(64),
            Self::Decimal { .. } => 1 - (1 << 96)..=(1 << 96) - 1,
            Self::Numeric { precision, .. } => 1 - power_of_ten(precision)..=power_of_ten(precision) - 1,
            _ => i128::MIN..=i128::MAX,
        }
    }

    /// Refuses a length, precision or scale that the type cannot have.
    pub fn checked(self) -> Result<DataType, String> {
        let name = self.name();
        let most_scale = match self {
            Self::Numeric { precision, .. } if !(1..=38).contains(&precision) => {
                return Err(format!("the precision of {name} is from 1 to 38, not {precision}"));
            }
            Self::Numeric { precision, .. } => precision,
            Self::Decimal { .. } => 28,
            _ => 7,
        };
        if self.scale() > most_scale {
            return Err(format!("the scale of this {name} is from 0 to {most_scale}, not {}", self.scale()));
        }
        if self.length() == Some(0) {
            return Err(format!("the length of {name} is 1 or more, not 0"));
        }
        Ok(self)
    }
}
