//! SSIS's `FastParse`: integers and ISO 8601, whatever the locale.

use crate::calendar::{Moment, TICKS_PER_DAY, TICKS_PER_MINUTE, TICKS_PER_SECOND, days_from_ymd};
use crate::computed::quoted;
use crate::{DataType, Locale, TextStyle};

impl TextStyle {
    /// For the types that [`DataType::has_fast_parse`].
    pub fn fast() -> TextStyle {
        TextStyle { fast: true, ..TextStyle::ssis(Locale::EN_US) }
    }
}

impl DataType {
    pub fn has_fast_parse(self) -> bool {
        self.is_integer() || self.is_temporal()
    }
}

/// The value, and whether fraction digits were cut.
pub fn read(text: &str, to: DataType) -> Result<(i128, bool), String> {
    let body = text.trim_matches([' ', '\t']);
    let (value, form) = match to {
        _ if to.is_integer() && body.is_empty() => return Ok((0, false)),
        _ if to.is_integer() => {
            let value = body.parse().ok().map(|value| (Some(value).filter(|value| to.range().contains(value)), false));
            (value, "a sign and digits")
        }
        _ => {
            let counts_fraction = !matches!(to, DataType::DbDate | DataType::DbTime);
            let fitted = |moment: Moment| (moment.to(to), counts_fraction && moment.surplus(to) != 0);
            (moment(body, to).map(fitted), if to.is_time() { "17:45:00" } else { "2024-01-31T17:45:00" })
        }
    };
    match value {
        Some((Some(value), is_cut)) => Ok((value, is_cut)),
        Some((None, _)) => Err(format!("{} is out of range for {to}", quoted(text))),
        None => Err(format!("{} is not in a form that FastParse reads, such as {form}", quoted(text))),
    }
}

/// Only a type with an offset takes notice of the zone.
fn moment(text: &str, to: DataType) -> Option<Moment> {
    let (days, time) = if to.is_time() {
        (0, Some(text))
    } else {
        // A part of a date may be padded with a space, as in `2004- 2-03`.
        let divides = |&(at, _): &(usize, &str)| !text[..at].ends_with('-');
        let end = text.match_indices(['T', ' ']).find(divides).map(|(at, _)| at);
        (date(&text[..end.unwrap_or(text.len())])?, end.map(|at| &text[at + 1..]).filter(|time| !time.is_empty()))
    };
    let time = time.unwrap_or("00");
    let (clock, zone) = time.split_at(time.find(['+', '-', 'Z']).unwrap_or(time.len()));
    let offset = super::date::read_offset(zone)?;
    let offset = if matches!(to, DataType::DbTimestampOffset { .. }) { offset } else { 0 };
    let ticks = ticks(clock.trim_end())?;
    let ticks = if to.is_time() { ticks % TICKS_PER_DAY } else { ticks };
    Some(Moment { utc: i64::from(days) * TICKS_PER_DAY + ticks - i64::from(offset) * TICKS_PER_MINUTE, offset })
}

fn date(text: &str) -> Option<i32> {
    let (year, rest) = text.split_at_checked(4)?;
    let (month, day) = match rest.strip_prefix('-') {
        Some(rest) => rest.split_once('-').unwrap_or((rest, "1")),
        None if rest.is_empty() => ("1", "1"),
        None => rest.split_at_checked(2).filter(|_| rest.len() == 4)?,
    };
    let part = |text: &str, digits| super::date::number(text.trim_start(), digits);
    days_from_ymd(super::date::number(year, 4)?, part(month, 2)?, part(day, 2)?)
}

/// A fraction is one of the last part given. `24:00:00` and the leap second `23:59:60` are the end of the day.
fn ticks(text: &str) -> Option<i64> {
    let (clock, fraction) = text.split_once(['.', ',']).unwrap_or((text, "0"));
    let parts: Vec<&str> = match clock.contains(':') {
        true => clock.split(':').collect(),
        false => (0..clock.len()).step_by(2).map(|at| clock.get(at..at + 2)).collect::<Option<_>>()?,
    };
    let parts: Vec<u32> = parts.into_iter().map(|part| super::date::number(part, 2)).collect::<Option<_>>()?;
    const SECONDS: [u32; 3] = [3600, 60, 1];
    let unit = i64::from(*SECONDS.get(parts.len().checked_sub(1)?)?);
    // Nine digits is how SSIS itself writes a timestamp.
    let (kept, finer) = fraction.split_at_checked(fraction.len().min(7))?;
    let kept = i64::from(super::date::number(kept, 7)?) * 10_i64.pow(7 - kept.len() as u32);
    let seconds: u32 = parts.iter().zip(SECONDS).map(|(part, seconds)| part * seconds).sum();
    let ticks = i64::from(seconds) * TICKS_PER_SECOND + kept * unit;
    let is_sound = parts[1..].iter().all(|&part| part < 60) || parts == [23, 59, 60];
    (is_sound && ticks <= TICKS_PER_DAY && finer.bytes().all(|digit| digit == b'0')).then_some(ticks)
}
