//! Days and ticks, as the date and time types count them.

use std::ops::RangeInclusive;

use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, Timelike};

use crate::DataType;
use crate::exact::power_of_ten;

pub const TICKS_PER_SECOND: i64 = 10_000_000;
pub const TICKS_PER_MINUTE: i64 = 60 * TICKS_PER_SECOND;
pub const TICKS_PER_DAY: i64 = 86_400 * TICKS_PER_SECOND;
/// The days from 0001-01-01 to 9999-12-31.
pub const DAYS: RangeInclusive<i32> = -719_162..=2_932_896;
/// 1899-12-30, from which `DT_DATE` counts.
pub(crate) const OLE_EPOCH: i32 = -25_569;
const UNIX_EPOCH_FROM_CE: i32 = 719_163;
/// From the first of March in the year 0. Counting years from March puts the leap day last.
const UNIX_EPOCH_FROM_MARCH_0: i32 = 719_468;

/// A `DT_DBTIMESTAMPOFFSET` value.
pub fn pack_offset(utc_ticks: i64, minutes: i16) -> i128 {
    i128::from(utc_ticks) << 16 | i128::from(minutes as u16)
}

/// The UTC ticks and the offset in minutes.
pub fn unpack_offset(packed: i128) -> (i64, i16) {
    ((packed >> 16) as i64, packed as i16)
}

/// Days since 1970-01-01.
#[inline]
pub fn days_of(date: NaiveDate) -> i32 {
    date.num_days_from_ce() - UNIX_EPOCH_FROM_CE
}

/// The days of a date in the years 1 to 9999.
#[inline]
pub fn days_from_ymd(year: u32, month: u32, day: u32) -> Option<i32> {
    const LENGTHS: [u32; 12] = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    let is_usual = day.wrapping_sub(1) < *LENGTHS.get(month.wrapping_sub(1) as usize)?;
    if !(1..=9999).contains(&year) || !is_usual && NaiveDate::from_ymd_opt(year as i32, month, day).is_none() {
        return None;
    }
    let is_early = u32::from(month <= 2);
    let (year, month) = (year - is_early, month + 12 * is_early);
    Some(
        (1461 * year / 4 - year / 100 + year / 400 + (153 * month - 457) / 5 + day - 1) as i32
            - UNIX_EPOCH_FROM_MARCH_0,
    )
}

/// The year, month and day of one of [`DAYS`], without a branch.
#[inline(always)]
pub(crate) fn ymd_of(days: i32) -> Option<(u32, u32, u32)> {
    let quarter_days = 4 * DAYS.contains(&days).then(|| days + UNIX_EPOCH_FROM_MARCH_0)? as u32 + 3;
    let (century, in_century) = (quarter_days / 146_097, (quarter_days % 146_097) | 3);
    let (year, day_of_year) = (100 * century + in_century / 1461, in_century % 1461 / 4);
    let fifths = 5 * day_of_year + 461;
    let is_next_year = u32::from(day_of_year >= 306);
    Some((year + is_next_year, fifths / 153 - 12 * is_next_year, fifths % 153 / 5 + 1))
}

/// Saturates far outside the years that any type holds.
#[inline]
pub fn date_of(days: i32) -> NaiveDate {
    NaiveDate::from_num_days_from_ce_opt(days.saturating_add(UNIX_EPOCH_FROM_CE)).unwrap_or(if days < 0 {
        NaiveDate::MIN
    } else {
        NaiveDate::MAX
    })
}

/// Ticks since 1970-01-01. Saturates far outside the years that any type holds.
pub fn ticks_of(moment: NaiveDateTime) -> i64 {
    let time = i64::from(moment.num_seconds_from_midnight()) * TICKS_PER_SECOND
        + i64::from(moment.nanosecond().min(999_999_999) / 100);
    i64::from(days_of(moment.date())).saturating_mul(TICKS_PER_DAY).saturating_add(time)
}

pub fn date_time_of(ticks: i64) -> NaiveDateTime {
    let (days, time) = split(ticks);
    let (seconds, nanoseconds) = (time / TICKS_PER_SECOND, time % TICKS_PER_SECOND * 100);
    let time = NaiveTime::from_num_seconds_from_midnight_opt(seconds as u32, nanoseconds as u32);
    date_of(days).and_time(time.unwrap_or_default())
}

/// The day, and the ticks since its midnight.
#[inline]
pub fn split(ticks: i64) -> (i32, i64) {
    (ticks.div_euclid(TICKS_PER_DAY) as i32, ticks.rem_euclid(TICKS_PER_DAY))
}

/// A value of any date or time type. A time alone falls on day 0.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub utc: i64,
    pub offset: i16,
}

impl Moment {
    #[inline]
    pub fn of(value: i128, data_type: DataType) -> Moment {
        let (utc, offset) = match data_type {
            DataType::DbDate => ((value as i64).saturating_mul(TICKS_PER_DAY), 0),
            DataType::DbTimestampOffset { .. } => unpack_offset(value),
            _ => (value as i64, 0),
        };
        Moment { utc, offset }
    }

    pub fn local(self) -> i64 {
        self.utc.saturating_add(i64::from(self.offset) * TICKS_PER_MINUTE)
    }

    /// The ticks that are too fine for the type's scale.
    #[inline]
    pub fn surplus(self, to: DataType) -> i64 {
        match to.scale() {
            7.. => 0,
            scale => self.utc.rem_euclid(power_of_ten(7 - scale) as i64),
        }
    }

    /// The value in a type, cut to its scale; `None` outside the type's years.
    #[inline]
    pub fn to(self, to: DataType) -> Option<i128> {
        let (days, _) = split(self.utc);
        let first = match to {
            DataType::Date => -683_003,     // 0100-01-01
            DataType::FileTime => -134_774, // 1601-01-01
            _ => *DAYS.start(),
        };
        if !to.is_time() && !(first..=*DAYS.end()).contains(&days) {
            return None;
        }
        let ticks = || self.utc - self.surplus(to);
        Some(match to {
            DataType::DbDate => days.into(),
            DataType::DbTime | DataType::DbTime2 { .. } => split(ticks()).1.into(),
            DataType::DbTimestampOffset { .. } => pack_offset(ticks(), self.offset),
            _ => ticks().into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_day_has_the_date_that_chrono_gives() {
        for days in DAYS {
            let date = date_of(days);
            assert_eq!(ymd_of(days), Some((date.year() as u32, date.month(), date.day())));
            assert_eq!(days_from_ymd(date.year() as u32, date.month(), date.day()), Some(days));
        }
        for (year, month, day) in [(1900, 2, 29), (2024, 4, 31), (2024, 0, 1), (2024, 13, 1), (2024, 1, 0), (0, 1, 1)] {
            assert_eq!(days_from_ymd(year, month, day), None);
        }
        assert_eq!([ymd_of(DAYS.start() - 1), ymd_of(DAYS.end() + 1), ymd_of(i32::MAX)], [None; 3]);
    }
}
