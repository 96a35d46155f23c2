//! What a column makes of the values that it stores.

use piton_expr::{DataType, Datum, Value};

use super::sqlserver::rounded;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Adjustment {
    /// Spaces fill a text up to the column's length, or as in MySQL are taken off its end.
    Padded,
    /// SQL Server's `datetime` rounds to a three-hundredth of a second.
    DateTime,
    /// Its `smalldatetime` rounds to a minute.
    SmallDateTime,
}

impl Adjustment {
    /// Of a Transact-SQL type, named without its length.
    pub(super) fn of_tsql(type_name: &str) -> Option<Self> {
        match type_name {
            "char" | "nchar" => Some(Self::Padded),
            "datetime" => Some(Self::DateTime),
            "smalldatetime" => Some(Self::SmallDateTime),
            _ => None,
        }
    }

    /// Whether storing `new` would leave `held`.
    pub fn explains(self, new: &Value, held: &Value) -> bool {
        match (self, &new.datum, &held.datum) {
            (Self::Padded, Datum::Text(new), Datum::Text(held)) => {
                new.trim_end_matches(' ') == held.trim_end_matches(' ')
            }
            (Self::DateTime | Self::SmallDateTime, &Datum::Int(ticks), &Datum::Int(held)) => {
                matches!(new.data_type, DataType::DbTimestamp | DataType::DbTimestamp2 { .. } | DataType::Date)
                    && rounded(ticks as i64, self == Self::SmallDateTime) == Some(held as i64)
            }
            _ => false,
        }
    }
}
