//! The names and numbers by which packages refer to types.

use std::fmt;
use std::str::FromStr;

use crate::DataType::{self, *};

/// Every type, with its OLE DB number and its name in pipeline XML. The parameters are placeholders.
const TYPES: [(DataType, u16, &str); 29] = [
    (Bool, 11, "bool"),
    (I1, 16, "i1"),
    (I2, 2, "i2"),
    (I4, 3, "i4"),
    (I8, 20, "i8"),
    (Ui1, 17, "ui1"),
    (Ui2, 18, "ui2"),
    (Ui4, 19, "ui4"),
    (Ui8, 21, "ui8"),
    (R4, 4, "r4"),
    (R8, 5, "r8"),
    (Cy, 6, "cy"),
    (Decimal { scale: 0 }, 14, "decimal"),
    (Numeric { precision: 18, scale: 0 }, 131, "numeric"),
    (Str { length: DataType::UNLIMITED, code_page: 1252 }, 129, "str"),
    (DataType::STRING, 130, "wstr"),
    (Text { code_page: 1252 }, 302, "text"),
    (NText, 303, "nText"),
    (Bytes { length: DataType::UNLIMITED }, 128, "bytes"),
    (Image, 301, "image"),
    (Guid, 72, "guid"),
    (Date, 7, "date"),
    (DbDate, 133, "dbDate"),
    (DbTime, 134, "dbTime"),
    (DbTime2 { scale: 7 }, 145, "dbTime2"),
    (DbTimestamp, 135, "dbTimeStamp"),
    (DbTimestamp2 { scale: 7 }, 304, "dbTimeStamp2"),
    (DbTimestampOffset { scale: 7 }, 146, "dbTimeStampOffset"),
    (FileTime, 64, "dateTime"),
];

/// Each type's usual name, and then its others.
const PLAIN: [(&str, DataType); 16] = [
    ("int integer bigint long int64", I8),
    ("int32", I4),
    ("smallint int16", I2),
    ("tinyint", Ui1),
    ("text string varchar nvarchar", DataType::STRING),
    ("bool boolean", Bool),
    ("float double", R8),
    ("real", R4),
    ("money", Cy),
    ("decimal numeric", Numeric { precision: 18, scale: 2 }),
    ("date", DbDate),
    ("time", DbTime2 { scale: 7 }),
    ("datetime datetime2 timestamp", DbTimestamp2 { scale: 7 }),
    ("timestamptz datetimeoffset", DbTimestampOffset { scale: 7 }),
    ("uuid guid", Guid),
    ("bytes binary", Bytes { length: DataType::UNLIMITED }),
];

const PLAIN_NAMES: &str = "int, smallint, float, decimal(9,2), bool, text, text(50), date, time, datetime, \
                           timestamptz, uuid, bytes, or an SSIS type such as DT_I4 or DT_WSTR,50";

impl DataType {
    pub fn name(self) -> &'static str {
        match self {
            Bool => "DT_BOOL",
            I1 => "DT_I1",
            I2 => "DT_I2",
            I4 => "DT_I4",
            I8 => "DT_I8",
            Ui1 => "DT_UI1",
            Ui2 => "DT_UI2",
            Ui4 => "DT_UI4",
            Ui8 => "DT_UI8",
            R4 => "DT_R4",
            R8 => "DT_R8",
            Cy => "DT_CY",
            Decimal { .. } => "DT_DECIMAL",
            Numeric { .. } => "DT_NUMERIC",
            Str { .. } => "DT_STR",
            WStr { .. } => "DT_WSTR",
            Text { .. } => "DT_TEXT",
            NText => "DT_NTEXT",
            Bytes { .. } => "DT_BYTES",
            Image => "DT_IMAGE",
            Guid => "DT_GUID",
            Date => "DT_DATE",
            DbDate => "DT_DBDATE",
            DbTime => "DT_DBTIME",
            DbTime2 { .. } => "DT_DBTIME2",
            DbTimestamp => "DT_DBTIMESTAMP",
            DbTimestamp2 { .. } => "DT_DBTIMESTAMP2",
            DbTimestampOffset { .. } => "DT_DBTIMESTAMPOFFSET",
            FileTime => "DT_FILETIME",
        }
    }

    /// The type of a variable. A Decimal variable has no fixed scale: it starts at 0, and [`crate::Value::parse`]
    /// and [`crate::Value::for_variable`] give it the scale of each value.
    pub fn from_variant_code(code: u16) -> Option<DataType> {
        match code {
            8 => Some(Self::STRING),
            2..=7 | 11 | 14 | 16..=21 => Self::with_number(code),
            _ => None,
        }
    }

    /// The VARIANT code of the variable that best holds this type; 13 (Object) for binary data.
    pub fn variant_code(self) -> u16 {
        match self {
            Numeric { .. } => 14,
            _ if self.is_text() || self == Guid || self.is_time() => 8,
            _ if self.is_binary() => 13,
            _ if self.is_temporal() => 7,
            _ => TYPES.iter().find(|entry| entry.0.name() == self.name()).map_or(13, |entry| entry.1),
        }
    }

    /// A length, precision or code page of 0 is "not given": no limit, 18 digits, and 1252.
    pub fn from_oledb_number(number: u16, length: u32, precision: u8, scale: u8, code_page: u16) -> Option<DataType> {
        Self::with_number(number)?.with_facets(length, precision, scale, code_page)
    }

    /// Like [`DataType::from_oledb_number`], from a `dataType` attribute.
    pub fn from_pipeline_name(name: &str, length: u32, precision: u8, scale: u8, code_page: u16) -> Option<DataType> {
        let name = if name.eq_ignore_ascii_case("filetime") { "dateTime" } else { name };
        TYPES
            .iter()
            .find(|entry| entry.2.eq_ignore_ascii_case(name))?
            .0
            .with_facets(length, precision, scale, code_page)
    }

    fn with_number(number: u16) -> Option<DataType> {
        TYPES.iter().find(|entry| entry.1 == number).map(|entry| entry.0)
    }

    fn with_facets(self, length: u32, precision: u8, scale: u8, code_page: u16) -> Option<DataType> {
        let length = if length == 0 { Self::UNLIMITED } else { length };
        let code_page = if code_page == 0 { 1252 } else { code_page };
        let data_type = match self {
            Decimal { .. } => Decimal { scale },
            Numeric { .. } => Numeric { precision: if precision == 0 { scale.max(18) } else { precision }, scale },
            Str { .. } => Str { length, code_page },
            WStr { .. } => WStr { length },
            Text { .. } => Text { code_page },
            Bytes { .. } => Bytes { length },
            DbTime2 { .. } => DbTime2 { scale },
            DbTimestamp2 { .. } => DbTimestamp2 { scale },
            DbTimestampOffset { .. } => DbTimestampOffset { scale },
            other => other,
        };
        data_type.checked().ok()
    }

    pub(crate) fn names() -> impl Iterator<Item = &'static str> {
        TYPES.iter().map(|entry| entry.0.name())
    }

    /// The plain names, one for each type that has any.
    pub fn usual_names() -> impl Iterator<Item = &'static str> {
        PLAIN.iter().filter_map(|(names, _)| names.split(' ').next())
    }

    /// Every name that a type's text may start with.
    pub fn all_names() -> impl Iterator<Item = &'static str> {
        PLAIN.iter().flat_map(|(names, _)| names.split(' ')).chain(TYPES.iter().map(|entry| entry.0.name()))
    }

    /// The type with this `DT_` name, in any case, with placeholder parameters.
    pub(crate) fn named(name: &str) -> Option<DataType> {
        TYPES.iter().map(|entry| entry.0).find(|data_type| data_type.name().eq_ignore_ascii_case(name))
    }

    /// This type with the parameters that follow its name in a cast.
    pub(crate) fn with_parameters(self, parameters: &[u32]) -> Result<DataType, String> {
        let digits = |n: u32| u8::try_from(n).map_err(|_| format!("{} cannot have {n} digits", self.name()));
        let page = |n: u32| u16::try_from(n).map_err(|_| format!("{n} is not a code page"));
        let wants = |what: &str, example: &str| Err(format!("{0} takes {what}, as in ({0}{example})", self.name()));
        match (self, parameters) {
            (Decimal { .. }, &[scale]) => Decimal { scale: digits(scale)? },
            (Numeric { .. }, &[precision, scale]) => Numeric { precision: digits(precision)?, scale: digits(scale)? },
            (Str { .. }, &[length, code_page]) => Str { length, code_page: page(code_page)? },
            (WStr { .. }, &[length]) => WStr { length },
            (Text { .. }, &[code_page]) => Text { code_page: page(code_page)? },
            (Bytes { .. }, &[length]) => Bytes { length },
            (DbTime2 { .. }, &[scale]) => DbTime2 { scale: digits(scale)? },
            (DbTimestamp2 { .. }, &[scale]) => DbTimestamp2 { scale: digits(scale)? },
            (DbTimestampOffset { .. }, &[scale]) => DbTimestampOffset { scale: digits(scale)? },
            (Numeric { .. }, _) => return wants("a precision and a scale", ",18,2"),
            (Str { .. }, _) => return wants("a length and a code page", ",50,1252"),
            (WStr { .. } | Bytes { .. }, _) => return wants("a length", ",50"),
            (Text { .. }, _) => return wants("a code page", ",1252"),
            (Decimal { .. } | DbTime2 { .. } | DbTimestamp2 { .. } | DbTimestampOffset { .. }, _) => {
                return wants("a scale", ",3");
            }
            (other, []) => other,
            _ => return wants("no parameters", ""),
        }
        .checked()
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        match *self {
            Numeric { precision, scale } => write!(f, ",{precision},{scale}"),
            Decimal { scale } | DbTime2 { scale } | DbTimestamp2 { scale } | DbTimestampOffset { scale } => {
                write!(f, ",{scale}")
            }
            Str { length: Self::UNLIMITED, code_page } => write!(f, ",max,{code_page}"),
            Str { length, code_page } => write!(f, ",{length},{code_page}"),
            Text { code_page } => write!(f, ",{code_page}"),
            _ => self.length().map_or(Ok(()), |length| write!(f, ",{length}")),
        }
    }
}

impl FromStr for DataType {
    type Err = String;

    fn from_str(text: &str) -> Result<DataType, String> {
        let unknown = || format!("`{text}` is not a type; use {PLAIN_NAMES}");
        let lower = text.trim().to_ascii_lowercase();
        let (name, list) = match lower.split_once('(') {
            Some((name, rest)) => (name, Some(rest.strip_suffix(')').ok_or_else(unknown)?)),
            None => lower.split_once(',').map_or((&*lower, None), |(name, rest)| (name, Some(rest))),
        };
        let parameters = (list.iter().flat_map(|list| list.split(',')))
            .map(|item| if item.trim() == "max" { Ok(Self::UNLIMITED) } else { item.trim().parse() })
            .collect::<Result<Vec<u32>, _>>()
            .map_err(|_| unknown())?;
        let base = match name.trim() {
            "decimal" | "numeric" => match parameters[..] {
                [precision] => return Numeric { precision: 0, scale: 0 }.with_parameters(&[precision, 0]),
                [_, _] => Numeric { precision: 0, scale: 0 },
                _ => return Err(format!("`{text}` needs a precision and a scale, as in decimal(9,2)")),
            },
            other => {
                let plain = PLAIN.iter().find(|(names, _)| names.split(' ').any(|name| name == other));
                plain.map(|entry| entry.1).or_else(|| Self::named(other)).ok_or_else(unknown)?
            }
        };
        match base {
            WStr { .. } | Bytes { .. } if parameters.is_empty() => Ok(base),
            _ if parameters.is_empty() && base.is_temporal() => Ok(base),
            _ => base.with_parameters(&parameters),
        }
    }
}
