//! The SSIS types, and how each is held in memory.

use serde::{Deserialize, Serialize};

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
}

/// A Windows locale ID, which governs how numbers and dates are spelled in text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Locale(pub u32);

impl Locale {
    pub const EN_US: Locale = Locale(1033);
}
