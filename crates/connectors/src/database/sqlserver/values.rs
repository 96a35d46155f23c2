//! Values between piton's types and the driver's.

use piton_expr::calendar::{DAYS, TICKS_PER_DAY, TICKS_PER_MINUTE, pack_offset, split, unpack_offset};
use piton_expr::{DataType, Datum, Value};
use tiberius::numeric::Numeric;
use tiberius::time::{Date, DateTime, DateTime2, DateTimeOffset, SmallDateTime, Time};
use tiberius::{ColumnData, Uuid};

use super::link::Data;
use crate::database::exact::Misfit;

/// 1900-01-01 and 1753-01-01, in days since 1970.
const DATETIME_EPOCH: i32 = -25_567;
const DATETIME_START: i32 = -79_257;
const TICKS_PER_MILLISECOND: i64 = 10_000;
/// A `datetime` counts in three-hundredths of a second.
const STEPS_PER_DAY: i64 = 300 * 86_400;
/// The driver reads `money` as a float, from which only amounts below this come back exactly.
const EXACT_MONEY: f64 = 2e11;

fn ticks_per_step(scale: u8) -> i64 {
    10_i64.pow(7 - u32::from(scale.min(7)))
}

fn time(ticks: i64, scale: u8) -> Time {
    Time::new((ticks / ticks_per_step(scale)) as u64, scale)
}

fn date(days: i32) -> Date {
    Date::new((days - DAYS.start()) as u32)
}

fn datetime2(ticks: i64, scale: u8) -> DateTime2 {
    let (days, time_of_day) = split(ticks);
    DateTime2::new(date(days), time(time_of_day, scale))
}

/// Rounds as SQL Server does.
pub fn datetime(ticks: i64) -> Result<DateTime, Misfit> {
    let (days, time_of_day) = split(ticks);
    let steps = (time_of_day * 3 + 50_000) / 100_000;
    let days = days + (steps / STEPS_PER_DAY) as i32;
    let value = DateTime::new(days - DATETIME_EPOCH, (steps % STEPS_PER_DAY) as u32);
    (DATETIME_START..=*DAYS.end()).contains(&days).then_some(value).ok_or(Misfit::Range)
}

/// Rounds as SQL Server does.
pub fn smalldatetime(ticks: i64) -> Result<SmallDateTime, Misfit> {
    let (days, time_of_day) = split(ticks_of_datetime(datetime(ticks)?) + TICKS_PER_MINUTE / 2);
    let days = u16::try_from(days - DATETIME_EPOCH).map_err(|_| Misfit::Range)?;
    Ok(SmallDateTime::new(days, (time_of_day / TICKS_PER_MINUTE) as u16))
}

/// What a `datetime` or `smalldatetime` column gives back for a timestamp, in ticks.
pub fn rounded(ticks: i64, is_small: bool) -> Option<i64> {
    let ticks = ticks_of_datetime(datetime(ticks).ok()?);
    Some(if is_small { (ticks + TICKS_PER_MINUTE / 2).div_euclid(TICKS_PER_MINUTE) * TICKS_PER_MINUTE } else { ticks })
}

/// To the millisecond, as SQL Server shows it.
pub fn ticks_of_datetime(value: DateTime) -> i64 {
    let milliseconds = (i64::from(value.seconds_fragments()) * 10 + 1) / 3;
    i64::from(value.days() + DATETIME_EPOCH) * TICKS_PER_DAY + milliseconds * TICKS_PER_MILLISECOND
}

/// The narrowest type of SQL Server's that holds every value of `data_type`.
pub fn type_name(data_type: DataType) -> String {
    use DataType::*;
    match data_type {
        Bool => "bit".into(),
        Ui1 => "tinyint".into(),
        I1 | I2 => "smallint".into(),
        Ui2 | I4 => "int".into(),
        Ui4 | I8 => "bigint".into(),
        R4 => "real".into(),
        R8 => "float".into(),
        Ui8 | Cy | Decimal { .. } | Numeric { .. } => {
            format!("numeric({},{})", data_type.precision(), data_type.scale())
        }
        Str { .. } | WStr { .. } | Text { .. } | NText => "nvarchar(max)".into(),
        Bytes { .. } | Image => "varbinary(max)".into(),
        Guid => "uniqueidentifier".into(),
        DbDate => "date".into(),
        DbTime | DbTime2 { .. } => format!("time({})", data_type.scale()),
        DbTimestampOffset { scale } => format!("datetimeoffset({scale})"),
        Date | DbTimestamp | DbTimestamp2 { .. } | FileTime => format!("datetime2({})", data_type.scale()),
    }
}

/// A value as the type that [`type_name`] gives.
pub fn to_data(Value { data_type, datum }: Value) -> Result<Data, Misfit> {
    use DataType as T;
    let int = if let Datum::Int(int) = datum { Some(int) } else { None };
    let (ticks, scale) = (int.map(|int| int as i64), data_type.scale());
    let (flag, float, text, bytes) = match datum {
        Datum::Float(float) if !float.is_finite() => return Err(Misfit::Range),
        Datum::Bool(flag) => (Some(flag), None, None, None),
        Datum::Float(float) => (None, Some(float), None, None),
        Datum::Text(text) => (None, None, Some(text), None),
        Datum::Bytes(bytes) => (None, None, None, Some(bytes)),
        Datum::Null | Datum::Int(_) => (None, None, None, None),
    };
    Ok(match data_type {
        T::Bool => Data::Bit(flag),
        T::Ui1 => Data::U8(int.map(|int| int as u8)),
        T::I1 | T::I2 => Data::I16(int.map(|int| int as i16)),
        T::Ui2 | T::I4 => Data::I32(int.map(|int| int as i32)),
        T::Ui4 | T::I8 => Data::I64(ticks),
        T::R4 => Data::F32(float.map(|float| float as f32)),
        T::R8 => Data::F64(float),
        T::Ui8 | T::Cy | T::Decimal { .. } | T::Numeric { .. } => {
            Data::Numeric(int.map(|int| Numeric::new_with_scale(int, scale)))
        }
        T::Str { .. } | T::WStr { .. } | T::Text { .. } | T::NText => Data::String(text.map(Into::into)),
        T::Bytes { .. } | T::Image => Data::Binary(bytes.map(Into::into)),
        T::Guid => Data::Guid(bytes.map(|bytes| Uuid::from_slice(&bytes)).transpose().map_err(|_| Misfit::Kind)?),
        T::DbDate => Data::Date(int.map(|days| date(days as i32))),
        T::DbTime | T::DbTime2 { .. } => Data::Time(ticks.map(|ticks| time(ticks, scale))),
        T::DbTimestampOffset { .. } => Data::DateTimeOffset(
            int.map(unpack_offset).map(|(utc, minutes)| DateTimeOffset::new(datetime2(utc, scale), minutes)),
        ),
        T::Date | T::DbTimestamp | T::DbTimestamp2 { .. } | T::FileTime => {
            Data::DateTime2(ticks.map(|ticks| datetime2(ticks, scale)))
        }
    })
}

/// Adds a parameter, and gives what stands for it in the statement.
pub fn add_parameter(params: &mut Vec<Data>, data: Data) -> String {
    let name = format!("@P{}", params.len() + 1);
    match data {
        // The driver would declare a digit before the point, which makes one too many.
        Data::Numeric(Some(number)) if number.precision() > 38 => {
            params.push(Data::String(Some(number.to_string().into())));
            format!("CAST({name} AS decimal(38,38))")
        }
        _ => {
            params.push(data);
            name
        }
    }
}

/// None is null.
pub fn from_data(data: Data) -> Option<Value> {
    let int = |data_type, int: i128| Value { data_type, datum: Datum::Int(int) };
    let of_time = |time: Time| time.increments() as i64 * ticks_per_step(time.scale());
    let days = |date: Date| i64::from(date.days()) + i64::from(*DAYS.start());
    let ticks = |moment: DateTime2| days(moment.date()) * TICKS_PER_DAY + of_time(moment.time());
    Some(match data {
        ColumnData::Bit(flag) => flag?.into(),
        ColumnData::U8(value) => int(DataType::Ui1, value?.into()),
        ColumnData::I16(value) => int(DataType::I2, value?.into()),
        ColumnData::I32(value) => value?.into(),
        ColumnData::I64(value) => value?.into(),
        ColumnData::F32(value) => Value { data_type: DataType::R4, datum: Datum::Float(value?.into()) },
        ColumnData::F64(value) => value?.into(),
        ColumnData::Numeric(number) => {
            int(DataType::Numeric { precision: 38, scale: number?.scale() }, number?.value())
        }
        ColumnData::String(text) => Value::text(text?),
        ColumnData::Xml(xml) => Value::text(xml?.into_owned().into_string()),
        ColumnData::Binary(bytes) => Value { data_type: DataType::Image, datum: Datum::Bytes(bytes?.into_owned()) },
        ColumnData::Guid(guid) => Value { data_type: DataType::Guid, datum: Datum::Bytes(guid?.as_bytes().to_vec()) },
        ColumnData::Date(date) => int(DataType::DbDate, days(date?).into()),
        ColumnData::Time(time) => int(DataType::DbTime2 { scale: time?.scale() }, of_time(time?).into()),
        ColumnData::DateTime(value) => int(DataType::DbTimestamp, ticks_of_datetime(value?).into()),
        ColumnData::SmallDateTime(value) => {
            let (days, minutes) = (i32::from(value?.days()) + DATETIME_EPOCH, value?.seconds_fragments());
            int(DataType::DbTimestamp, (i64::from(days) * TICKS_PER_DAY + i64::from(minutes) * TICKS_PER_MINUTE).into())
        }
        ColumnData::DateTime2(value) => {
            int(DataType::DbTimestamp2 { scale: value?.time().scale() }, ticks(value?).into())
        }
        ColumnData::DateTimeOffset(value) => {
            let utc = value?.datetime2();
            int(DataType::DbTimestampOffset { scale: utc.time().scale() }, pack_offset(ticks(utc), value?.offset()))
        }
    })
}

pub fn from_money(amount: f64) -> Result<Datum, String> {
    match amount.abs() < EXACT_MONEY {
        true => Ok(Datum::Int((amount * 1e4).round() as i128)),
        false => Err(format!(
            "a `money` value of about {amount:.0} cannot be read exactly; cast it to decimal(19,4) in the query"
        )),
    }
}
