//! The functions of dates. A value with an offset counts in UTC.

use chrono::{Datelike, Months};

use super::{Call, Values};
use crate::calendar::{Moment, TICKS_PER_DAY, TICKS_PER_MINUTE, TICKS_PER_SECOND, date_of, days_of, split};
use crate::computed::quoted;
use crate::syntax::suggestion;
use crate::{Computed, DataType};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Year,
    Quarter,
    Month,
    DayOfYear,
    Day,
    Week,
    Weekday,
    Hour,
    Minute,
    Second,
    Millisecond,
}

const PARTS: [(Part, &[&str]); 11] = [
    (Part::Year, &["year", "yy", "yyyy"]),
    (Part::Quarter, &["quarter", "qq", "q"]),
    (Part::Month, &["month", "mm", "m"]),
    (Part::DayOfYear, &["dayofyear", "dy", "y"]),
    (Part::Day, &["day", "dd", "d"]),
    (Part::Week, &["week", "wk", "ww"]),
    (Part::Weekday, &["weekday", "dw", "w"]),
    (Part::Hour, &["hour", "hh"]),
    (Part::Minute, &["minute", "mi", "n"]),
    (Part::Second, &["second", "ss", "s"]),
    (Part::Millisecond, &["millisecond", "ms"]),
];

/// The length of a part.
enum Unit {
    Months(i64),
    Ticks(i64),
}

/// 1970-01-01 was a Thursday.
const FIRST_SUNDAY: i64 = 3 * TICKS_PER_DAY;

impl Part {
    fn named(name: &str) -> Option<Part> {
        PARTS.iter().find(|(_, names)| names.iter().any(|known| known.eq_ignore_ascii_case(name))).map(|entry| entry.0)
    }

    pub fn parse(name: &str) -> Result<Part, String> {
        Part::named(name).ok_or_else(|| {
            let names = PARTS.map(|(_, names)| names[0]);
            let advice = match suggestion(name, names.into_iter()) {
                none if none.is_empty() => format!("; use {}", names.join(", ")),
                near => near,
            };
            format!("{} is not a date part{advice}", quoted(name))
        })
    }

    fn unit(self) -> Unit {
        match self {
            Part::Year => Unit::Months(12),
            Part::Quarter => Unit::Months(3),
            Part::Month => Unit::Months(1),
            Part::Week => Unit::Ticks(7 * TICKS_PER_DAY),
            Part::Day | Part::DayOfYear | Part::Weekday => Unit::Ticks(TICKS_PER_DAY),
            Part::Hour => Unit::Ticks(60 * TICKS_PER_MINUTE),
            Part::Minute => Unit::Ticks(TICKS_PER_MINUTE),
            Part::Second => Unit::Ticks(TICKS_PER_SECOND),
            Part::Millisecond => Unit::Ticks(TICKS_PER_SECOND / 1000),
        }
    }

    /// The boundaries of this part since a fixed moment.
    fn boundaries(self, ticks: i64) -> i64 {
        match self.unit() {
            Unit::Months(months) => {
                let date = date_of(split(ticks).0);
                (i64::from(date.year()) * 12 + i64::from(date.month0())).div_euclid(months)
            }
            Unit::Ticks(unit) => ticks.saturating_sub(FIRST_SUNDAY).div_euclid(unit),
        }
    }

    #[inline]
    fn of(self, ticks: i64) -> i64 {
        let (days, time) = split(ticks);
        let date = || date_of(days);
        match self {
            Part::Year => date().year().into(),
            Part::Quarter => date().quarter().into(),
            Part::Month => date().month().into(),
            Part::DayOfYear => date().ordinal().into(),
            Part::Day => date().day().into(),
            Part::Week => {
                let new_year = ticks.saturating_sub(i64::from(date().ordinal0()) * TICKS_PER_DAY);
                self.boundaries(ticks) - self.boundaries(new_year) + 1
            }
            Part::Weekday => date().weekday().number_from_sunday().into(),
            Part::Hour => time / (60 * TICKS_PER_MINUTE),
            Part::Minute => time / TICKS_PER_MINUTE % 60,
            Part::Second => time / TICKS_PER_SECOND % 60,
            Part::Millisecond => time % TICKS_PER_SECOND / (TICKS_PER_SECOND / 1000),
        }
    }

    fn add(self, count: i64, ticks: i64) -> Option<i64> {
        match self.unit() {
            Unit::Ticks(unit) => ticks.checked_add(count.checked_mul(unit)?),
            Unit::Months(unit) => {
                let (days, time) = split(ticks);
                let (date, months) =
                    (date_of(days), Months::new(count.checked_mul(unit)?.unsigned_abs().try_into().ok()?));
                let date = if count < 0 { date.checked_sub_months(months) } else { date.checked_add_months(months) }?;
                i64::from(days_of(date)).checked_mul(TICKS_PER_DAY)?.checked_add(time)
            }
        }
    }
}

pub fn day(call: &Call) -> Computed {
    fixed_part(call, Part::Day)
}

pub fn month(call: &Call) -> Computed {
    fixed_part(call, Part::Month)
}

pub fn year(call: &Call) -> Computed {
    fixed_part(call, Part::Year)
}

#[inline]
fn fixed_part(call: &Call, part: Part) -> Computed {
    let dates = call.ticks(0);
    call.give_ints(|row| Some(part.of(dates.at(row)).into()))
}

pub fn part(call: &Call) -> Computed {
    let dates = call.ticks(1);
    by_part(call, |part, row| Some(part.of(dates.at(row)).into()))
}

/// `DT_DBTIMESTAMP`, unless that would lose digits of the seconds.
pub fn sum_type(types: &[DataType]) -> DataType {
    match types[2].scale() {
        scale @ 4.. if types[2] != DataType::Date => DataType::DbTimestamp2 { scale },
        _ => DataType::DbTimestamp,
    }
}

pub fn add(call: &Call) -> Computed {
    let (counts, dates) = (call.longs(1), call.ticks(2));
    by_part(call, |part, row| Moment { utc: part.add(counts.at(row), dates.at(row))?, offset: 0 }.to(call.to))
}

pub fn difference(call: &Call) -> Computed {
    let (starts, ends) = (call.ticks(1), call.ticks(2));
    by_part(call, |part, row| Some((part.boundaries(ends.at(row)) - part.boundaries(starts.at(row))).into()))
}

/// For a function whose first argument names a part.
#[inline]
fn by_part(call: &Call, compute: impl Fn(Part, usize) -> Option<i128>) -> Computed {
    let parts = Values::new(call.operands[0].texts().iter().map(|name| name.and_then(Part::named)).collect());
    let why = |row| Part::parse(call.texts(0).at(row)).err().unwrap_or_else(|| call.overflow(row));
    call.give_ints_or(|row| compute(parts.at(row)?, row), why)
}
