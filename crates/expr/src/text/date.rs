//! Reading dates and times from text.

use super::TextStyle;
use crate::DataType;
use crate::calendar::{Moment, OLE_EPOCH, TICKS_PER_DAY, TICKS_PER_MINUTE, TICKS_PER_SECOND, days_from_ymd, split};
use crate::computed::quoted;

#[inline]
fn two_digits(tens: u8, ones: u8) -> Option<u32> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    (tens < 10 && ones < 10).then(|| u32::from(tens) * 10 + u32::from(ones))
}

/// The days of exactly `yyyy-mm-dd`.
#[inline]
pub fn read_iso_date(text: &[u8]) -> Option<i32> {
    let &[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1] = text else { return None };
    days_from_ymd(two_digits(y0, y1)? * 100 + two_digits(y2, y3)?, two_digits(m0, m1)?, two_digits(d0, d1)?)
}

/// The ticks of `yyyy-mm-dd[ hh:mm:ss[.fffffff]][Z]`.
#[inline]
pub fn read_iso_timestamp(text: &[u8]) -> Option<i64> {
    let (date, time) = text.split_at_checked(10)?;
    let midnight = i64::from(read_iso_date(date)?) * TICKS_PER_DAY;
    let [b' ' | b'T', h0, h1, b':', m0, m1, b':', s0, s1, rest @ ..] = time else {
        return time.is_empty().then_some(midnight);
    };
    let fraction = match rest.strip_suffix(b"Z").unwrap_or(rest) {
        [] => 0,
        [b'.', digits @ ..] if (1..=7).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit) => {
            fraction_ticks(digits)
        }
        _ => return None,
    };
    Some(midnight + time_ticks(two_digits(*h0, *h1)?, two_digits(*m0, *m1)?, two_digits(*s0, *s1)?)? + fraction)
}

/// Takes one or two digits off the start of `text`.
#[inline]
fn take_small(text: &[u8]) -> Option<(u32, &[u8])> {
    match text {
        [tens, ones, rest @ ..] if ones.is_ascii_digit() => Some((two_digits(*tens, *ones)?, rest)),
        [ones, rest @ ..] => Some((two_digits(b'0', *ones)?, rest)),
        [] => None,
    }
}

/// Takes a valid date such as `31.1.2024` or `01/31/2024` off the start of `text`.
#[inline]
fn take_local_date(text: &[u8], day_first: bool) -> Option<(i32, &[u8])> {
    let (first, [b'/' | b'.' | b'-', rest @ ..]) = take_small(text)? else { return None };
    let (second, [b'/' | b'.' | b'-', y0, y1, y2, y3, rest @ ..]) = take_small(rest)? else { return None };
    let (month, day) = if day_first { (second, first) } else { (first, second) };
    Some((days_from_ymd(two_digits(*y0, *y1)? * 100 + two_digits(*y2, *y3)?, month, day)?, rest))
}

pub fn read_local_date(text: &[u8], day_first: bool) -> Option<i32> {
    take_local_date(text, day_first).filter(|(_, rest)| rest.is_empty()).map(|(days, _)| days)
}

/// The ticks of such a date and perhaps ` h:mm[:ss][ AM]`.
pub fn read_local_timestamp(text: &[u8], day_first: bool) -> Option<i64> {
    let (days, time) = take_local_date(text, day_first)?;
    let midnight = i64::from(days) * TICKS_PER_DAY;
    let [b' ', time @ ..] = time else { return time.is_empty().then_some(midnight) };
    let (hour, [b':', m0, m1, rest @ ..]) = take_small(time)? else { return None };
    let (second, rest) = match rest {
        [b':', s0, s1, rest @ ..] => (two_digits(*s0, *s1)?, rest),
        _ => (0, rest),
    };
    let hour = match (hour, rest) {
        (_, []) => hour,
        (1..=12, [b' ', half @ (b'A' | b'P'), b'M']) => hour % 12 + if *half == b'P' { 12 } else { 0 },
        _ => return None,
    };
    Some(midnight + time_ticks(hour, two_digits(*m0, *m1)?, second)?)
}

#[inline]
fn time_ticks(hour: u32, minute: u32, second: u32) -> Option<i64> {
    (hour < 24 && minute < 60 && second < 60).then(|| i64::from(hour * 3600 + minute * 60 + second) * TICKS_PER_SECOND)
}

#[inline]
fn fraction_ticks(digits: &[u8]) -> i64 {
    (0..7).fold(0, |ticks, at| ticks * 10 + digits.get(at).map_or(0, |digit| i64::from(digit - b'0')))
}

/// Reads any spelling that the style allows: the value, and whether fraction digits were cut.
pub fn read(text: &str, to: DataType, style: &TextStyle) -> Result<(i128, bool), String> {
    let refuse = |why: &str| format!("{} {why}", quoted(text));
    let malformed = match to {
        DataType::DbDate => "is not a date such as 2024-01-31",
        _ if to.is_time() => "is not a time such as 17:45:00",
        _ => "is not a date and time such as 2024-01-31 17:45:00",
    };
    let upper = text.trim().to_ascii_uppercase();
    let (date, time) = separate(&upper);
    let days = match date {
        "" if time.is_empty() => return Err(refuse(malformed)),
        "" if to.is_time() => 0,
        "" if to == DataType::Date && !style.strict => OLE_EPOCH,
        _ if to.is_time() && style.strict => return Err(refuse(malformed)),
        _ => read_date(date, style).map_err(|why| refuse(why.as_deref().unwrap_or(malformed)))?,
    };
    let time = if time.is_empty() { Time::default() } else { read_time(time).ok_or_else(|| refuse(malformed))? };
    let utc = i64::from(days) * TICKS_PER_DAY + time.ticks - i64::from(time.offset) * TICKS_PER_MINUTE;
    let moment = Moment { utc, offset: time.offset };
    if to == DataType::DbDate && style.strict && (split(utc).1 != 0 || time.ticks != 0 || time.finer) {
        return Err(refuse("has a time or an offset, which a date cannot hold; use the type datetime"));
    }
    let value = moment.to(to).ok_or_else(|| refuse(&format!("is out of range for {to}")))?;
    let counts_fraction = to != DataType::DbDate && (to != DataType::DbTime || style.strict);
    Ok((value, counts_fraction && (time.finer || moment.surplus(to) != 0)))
}

/// The date and the time, either of which may be empty.
fn separate(text: &str) -> (&str, &str) {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let start = match (digits, text.find(':')) {
        (8, _) if text[8..].starts_with(['T', ' ']) => return (&text[..8], text[9..].trim_start()),
        (14, _) => 8,
        (_, Some(colon)) => text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len(),
        (_, None) => return (text, ""),
    };
    let (date, time) = text.split_at(start);
    (date.strip_suffix('T').unwrap_or(date).trim_end_matches([' ', ',']), time)
}

pub(super) fn number(text: &str, most_digits: usize) -> Option<u32> {
    (text.len() <= most_digits && text.bytes().all(|byte| byte.is_ascii_digit())).then(|| text.parse().ok())?
}

fn month_named(word: &str) -> Option<u32> {
    const MONTHS: &str = "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER";
    (word.len() >= 3).then(|| MONTHS.split(' ').zip(1..).find(|(name, _)| name.starts_with(word)))?.map(|found| found.1)
}

/// The error is `None` for text that does not look like a date.
fn read_date(text: &str, style: &TextStyle) -> Result<i32, Option<String>> {
    let parts: Vec<&str> = text.split(['-', '/', '.', ',', ' ']).filter(|part| !part.is_empty()).take(4).collect();
    if !text.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return Err(None);
    }
    let mut order = "";
    let (year, month, day) = match parts[..] {
        [all] if all.len() == 8 && number(all, 8).is_some() => (&all[..4], &all[4..6], &all[6..]),
        [month, day, year] if month_named(month).is_some() => (year, month, day),
        [year, month, day] if year.len() == 4 => (year, month, day),
        [day, month, year] if month_named(month).is_some() => (year, month, day),
        [first, second, year] if number(first, 2).and(number(second, 2)).and(number(year, 4)).is_some() => {
            let day_first = match fit(text.as_bytes(), style) {
                Some(DateFit::OtherOrYearFirst) => return Err(Some(YEAR_OR_DAY.into())),
                fit => day_first(style)? != (fit == Some(DateFit::Other)),
            };
            order = if day_first { " with the day first" } else { " with the month first" };
            if day_first { (year, second, first) } else { (year, first, second) }
        }
        _ => return Err(None),
    };
    let year = match (year.len(), number(year, 4).ok_or(None)?) {
        (4, year) => year,
        (2, _) if style.strict => return Err(Some("has a two-digit year, so its century is not known".into())),
        (2, year) => year + if year < 30 { 2000 } else { 1900 },
        _ => return Err(None),
    };
    let month = month_named(month).or_else(|| number(month, 2)).ok_or(None)?;
    days_from_ymd(year, month, number(day, 2).ok_or(None)?).ok_or_else(|| Some(format!("is not a valid date{order}")))
}

/// The orders of day and month in which a date such as 20/12/2020 is valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateFit {
    Both,
    /// Only the style's.
    Declared,
    Other,
    /// As 24-01-31 where the month should be first. Windows then takes the year to be first, whichever was meant.
    OtherOrYearFirst,
}

const YEAR_OR_DAY: &str = "does not have the month first, and could have the day or the year first; \
    set the locale (2057 has the day first), or write the year with four digits";

/// `None` unless `text` starts with a valid date of that shape, under a locale that has an order.
pub fn fit(text: &[u8], style: &TextStyle) -> Option<DateFit> {
    let day_first = known_day_first(style).filter(|_| !style.strict)?;
    let parts = text.trim_ascii().split(|byte| matches!(byte, b'-' | b'/' | b'.' | b',' | b' ' | b'T'));
    let mut parts = parts.filter(|part| !part.is_empty());
    let mut next = |most_digits| number(str::from_utf8(parts.next()?).ok()?, most_digits);
    let (first, second, year) = (next(2)?, next(2)?, next(4)?);
    let (day, month) = if day_first { (first, second) } else { (second, first) };
    let may_start_with_year = days_from_ymd(2000 + first, second, year).is_some();
    let year = if year < 100 { year + 2000 } else { year };
    match (days_from_ymd(year, month, day).is_some(), days_from_ymd(year, day, month).is_some()) {
        (true, true) => Some(DateFit::Both),
        (true, false) => Some(DateFit::Declared),
        (false, true) if may_start_with_year => Some(DateFit::OtherOrYearFirst),
        (false, true) => Some(DateFit::Other),
        (false, false) => None,
    }
}

/// Why a column that holds `text` cannot be trusted, if it is a date in another order than the style's.
pub fn order_doubt(text: &str, style: &TextStyle) -> Option<String> {
    let fit = fit(text.as_bytes(), style)?;
    if fit == DateFit::OtherOrYearFirst {
        return Some(format!("{} {YEAR_OR_DAY}", quoted(text)));
    }
    (fit == DateFit::Other).then(|| {
        let (expected, found) = if known_day_first(style) == Some(true) { ("day", "month") } else { ("month", "day") };
        let (text, locale) = (quoted(text), style.locale.0);
        let reason = match style.day_first {
            Some(_) => "as their file has".to_owned(),
            None => format!("as locale {locale} has"),
        };
        format!(
            "{text} has the {found} first, but the other dates are read with the {expected} first, {reason}, so one \
             such as 05/12/2020 may be misread; correct this date, or set the locale (1033 has the month first, 2057 the day)"
        )
    })
}

pub fn known_day_first(style: &TextStyle) -> Option<bool> {
    style.day_first.or_else(|| style.locale.conventions().filter(|_| !style.strict)?.day_first())
}

fn day_first(style: &TextStyle) -> Result<bool, String> {
    known_day_first(style).ok_or_else(|| match style.strict {
        true => "needs the order of its day and month: set `dates: day-first` or `dates: month-first`".into(),
        false => format!("is ambiguous, because the order of day and month in locale {} is not known", style.locale.0),
    })
}

#[derive(Default)]
struct Time {
    ticks: i64,
    /// It has non-zero digits past the seventh.
    finer: bool,
    offset: i16,
}

fn read_time(text: &str) -> Option<Time> {
    let (clock, rest) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && !":.,".contains(c)).unwrap_or(text.len()));
    let (clock, fraction) = match clock.split_once(['.', ',']) {
        Some((clock, fraction)) => (clock, Some(fraction)),
        None => (clock, None),
    };
    let (hour, minute, second, fraction) = match (&clock.splitn(5, ':').collect::<Vec<_>>()[..], fraction) {
        (&[all], _) if all.len() == 6 => (&all[..2], &all[2..4], &all[4..], fraction),
        (&[hour, minute], None) => (hour, minute, "0", None),
        (&[hour, minute, second], _) => (hour, minute, second, fraction),
        (&[hour, minute, second, milliseconds], None) if milliseconds.len() == 3 => {
            (hour, minute, second, Some(milliseconds))
        }
        _ => return None,
    };
    let fraction = fraction.unwrap_or("0").as_bytes();
    if fraction.is_empty() || !fraction.iter().all(u8::is_ascii_digit) {
        return None;
    }
    let (hour, rest) = (number(hour, 2)?, rest.trim_start());
    let (hour, zone) = match rest.split_at_checked(2) {
        Some(("AM", zone)) if hour <= 12 => (hour % 12, zone),
        Some(("PM", zone)) if (1..=12).contains(&hour) => (hour % 12 + 12, zone),
        _ => (hour, rest),
    };
    Some(Time {
        ticks: time_ticks(hour, number(minute, 2)?, number(second, 2)?)? + fraction_ticks(fraction),
        finer: fraction.iter().skip(7).any(|&digit| digit != b'0'),
        offset: read_offset(zone.trim_start())?,
    })
}

pub(super) fn read_offset(zone: &str) -> Option<i16> {
    if matches!(zone, "" | "Z" | "UTC" | "GMT") {
        return Some(0);
    }
    let digits = zone.strip_prefix(['+', '-'])?.trim_start();
    let (hours, minutes) = match digits.split_once(':') {
        Some(parts) => parts,
        None if digits.len() == 4 => digits.split_at_checked(2)?,
        None => (digits, "0"),
    };
    let minutes = number(hours, 2)? * 60 + number(minutes, 2).filter(|&minutes| minutes < 60)?;
    (minutes <= 14 * 60).then(|| minutes as i16 * if zone.starts_with('-') { -1 } else { 1 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tight_path_for_local_dates_agrees_with_the_general_one() {
        let dates =
            ["1/2/2024", "01.12.1999", "13-01-2024", "2/30/2024", "1/2/24", "1/2/20245", "0/1/2024", "1/2-0001"];
        let times =
            ["", " ", " 7:05", " 23:59:59", " 24:00", " 12:00 AM", " 12:01:02 PM", " 1:00 PM", " 13:00 PM", " 1:2"];
        let mut taken = 0;
        for text in dates.iter().flat_map(|date| times.map(|time| format!("{date}{time}"))) {
            for day_first in [true, false] {
                let style = TextStyle { day_first: Some(day_first), ..TextStyle::strict() };
                let Some(ticks) = read_local_timestamp(text.as_bytes(), day_first) else { continue };
                assert_eq!(read(&text, DataType::DbTimestamp, &style), Ok((ticks.into(), false)), "{text}");
                taken += 1;
            }
        }
        assert_eq!(taken, 7 * 6);
    }
}
