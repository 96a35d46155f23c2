//! Converting columns between types.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, BooleanArray};
use arrow_buffer::BooleanBuffer;

use crate::calendar::{self, Moment, OLE_EPOCH, TICKS_PER_DAY};
use crate::code_page::{fit, is_surely_in};
use crate::computed::Output;
use crate::exact::{self, power_of_ten};
use crate::text::number;
use crate::{Column, Computed, DataType, FaultKind, Locale, RowFault, TextStyle, TextWriter, encoding, parse_fields};

pub fn check_cast(from: DataType, to: DataType) -> Result<(), String> {
    let arithmetic = |data_type: DataType| data_type.is_number() || data_type == DataType::Bool;
    let legal = from == to
        || from.is_text()
        || to.is_text()
        || (arithmetic(from) && arithmetic(to))
        || (from.is_temporal() && to.is_temporal())
        || (from.is_binary() && to.is_binary())
        || (from.is_number() && to == DataType::Date)
        || (from == DataType::Date && to.is_number());
    if legal { Ok(()) } else { Err(format!("{} cannot be cast to {}", from.name(), to.name())) }
}

/// An SSIS cast: it rounds to integers, cuts decimal places, and drops a time that the type has no room for.
/// With a pair that [`check_cast`] refuses, every row that is not null fails.
pub fn cast(column: &Column, to: DataType, locale: Locale) -> Computed {
    cast_styled(column, to, locale, None)
}

/// [`cast`], for a column that may be text with a style of its own.
pub fn cast_styled(column: &Column, to: DataType, locale: Locale, style: Option<TextStyle>) -> Computed {
    convert(column, to, &style.unwrap_or(TextStyle::ssis(locale)), &today)
}

/// A cast that keeps each value or fails its row, for storing data. Text is in the strict style, true is 1, and only a
/// float type may round.
pub fn cast_exact(column: &Column, to: DataType) -> Computed {
    convert(column, to, &TextStyle::strict(), &today)
}

/// [`cast`] with `FastParse`.
pub fn cast_fast(column: &Column, to: DataType) -> Computed {
    convert(column, to, &TextStyle::fast(), &today)
}

fn today() -> i32 {
    calendar::days_of(chrono::Local::now().date_naive())
}

/// `today` is the date that a time alone is given.
pub(crate) fn convert(column: &Column, to: DataType, style: &TextStyle, today: &dyn Fn() -> i32) -> Computed {
    let from = column.data_type;
    match (from, to) {
        _ if from == to => column.clone().into(),
        _ if from.is_text() && to.is_text() => fit_texts(column, to),
        _ if from.is_text() => parse_fields(column.texts().iter().map(|text| text.map(str::as_bytes)), to, style),
        (DataType::Image, DataType::Text { code_page }) if !style.strict => decode(column, to, code_page),
        (DataType::Image, DataType::NText) if !style.strict => decode(column, to, 1200),
        _ if to.is_text() => spell(column, to, style),
        _ if let Err(message) = check_cast(from, to) => by_row(column, to, |_, output| output.fail(message.clone())),
        _ if from.is_binary() => fit_bytes(column, to),
        (DataType::Bool, _) => from_bool(column, to, style),
        (_, DataType::Bool) => to_bool(column, style),
        _ if from.is_temporal() && to.is_temporal() => between_temporals(column, to, style.strict, today),
        (DataType::Date, _) => convert(&to_ole_days(column), to, style, today),
        (_, DataType::Date) => from_ole_days(column),
        _ if to.is_float() => to_float(column, to),
        _ if from.is_float() => from_float(column, to, style.strict),
        _ => rescale(column, to, style.strict),
    }
}

fn by_row(column: &Column, to: DataType, mut each: impl FnMut(usize, &mut Output)) -> Computed {
    let mut output = Output::new(to, column.len());
    let nulls = column.array.nulls();
    for row in 0..column.len() {
        if nulls.is_some_and(|nulls| nulls.is_null(row)) { output.values.push_null() } else { each(row, &mut output) }
    }
    output.finish()
}

fn cannot_hold(column: &Column, row: usize, to: DataType) -> String {
    format!("{} does not fit in {to}", column.value(row).shown())
}

fn fit_texts(column: &Column, to: DataType) -> Computed {
    let texts = column.texts();
    let (from, limit) = (column.data_type, to.length().unwrap_or(u32::MAX));
    let within_code_page = || {
        let holds = |page| page == 65001 || texts.iter().flatten().all(|text| is_surely_in(text, page));
        to.code_page().is_none_or(holds)
    };
    let widens =
        to.code_page().is_none_or(|page| from.code_page() == Some(page)) && from.length().unwrap_or(u32::MAX) <= limit;
    // A view starts with the length in bytes, which is never less than the length in characters.
    let unchanged = widens
        || (texts.views().iter().all(|&view| view as u32 <= limit) && within_code_page())
        || texts.iter().flatten().all(|text| fit(text, to).1.is_none());
    if unchanged {
        return Column { data_type: to, array: column.array.clone() }.into();
    }
    by_row(column, to, |row, output| {
        let (kept, cut) = fit(texts.value(row), to);
        output.values.push_text(&kept);
        cut.into_iter().for_each(|message| output.truncated(message));
    })
}

fn fit_bytes(column: &Column, to: DataType) -> Computed {
    let Some(limit) = to.length() else { return Column { data_type: to, array: column.array.clone() }.into() };
    by_row(column, to, |row, output| {
        let bytes = column.array.as_binary_view().value(row);
        output.values.push_bytes(&bytes[..bytes.len().min(limit as usize)]);
        if bytes.len() > limit as usize {
            output.truncated(format!("{} bytes are too long for {to}", bytes.len()));
        }
    })
}

fn decode(column: &Column, to: DataType, code_page: u16) -> Computed {
    by_row(column, to, |row, output| {
        let bytes = column.array.as_binary_view().value(row);
        match encoding(code_page).and_then(|page| page.decode_without_bom_handling_and_without_replacement(bytes)) {
            Some(text) => output.values.push_text(&text),
            None => output.fail(format!("the bytes cannot be read as text in code page {code_page}")),
        }
    })
}

fn spell(column: &Column, to: DataType, style: &TextStyle) -> Computed {
    let (writer, mut buffer) = (TextWriter::new(column, style), Vec::new());
    by_row(column, to, |row, output| {
        buffer.clear();
        writer.write(row, &mut buffer);
        match fit(&String::from_utf8_lossy(&buffer), to) {
            // The start of a number is another number.
            (_, Some(message)) if column.data_type.is_number() => output.fail(message),
            (kept, cut) => {
                output.values.push_text(&kept);
                cut.into_iter().for_each(|message| output.truncated(message));
            }
        }
    })
}

fn from_bool(column: &Column, to: DataType, style: &TextStyle) -> Computed {
    let (data_type, truth) = match to {
        _ if style.strict => (DataType::I1, 1),
        _ if to.is_unsigned() => (to, *to.range().end()),
        _ => (DataType::I1, -1),
    };
    let values = column.array.as_boolean().values().iter().map(|value| if value { truth } else { 0 }).collect();
    convert(&Column::from_ints(data_type, values, column.null_buffer()), to, style, &today)
}

fn to_bool(column: &Column, style: &TextStyle) -> Computed {
    let numbers = to_float(column, DataType::R8);
    let values = numbers.column.floats();
    if style.strict || !numbers.faults.is_empty() {
        return by_row(column, DataType::Bool, |row, output| match values[row] {
            value if numbers.column.array.is_valid(row) && (!style.strict || value == 0.0 || value == 1.0) => {
                output.values.push_bool(value != 0.0);
            }
            _ => output.fail(cannot_hold(column, row, DataType::Bool)),
        });
    }
    let truths = BooleanBuffer::collect_bool(values.len(), |row| values[row] != 0.0);
    Column { data_type: DataType::Bool, array: Arc::new(BooleanArray::new(truths, column.null_buffer())) }.into()
}

fn to_float(column: &Column, to: DataType) -> Computed {
    let (rows, nulls, why) = (column.len(), column.null_buffer(), |row| cannot_hold(column, row, to));
    if column.data_type.is_float() {
        let values = column.floats();
        return Computed::of_floats(to, rows, nulls, |row| values[row], why);
    }
    let (values, scale) = (column.ints(), column.data_type.scale());
    Computed::of_floats(to, rows, nulls, |row| exact::to_float(values[row], scale), why)
}

fn from_float(column: &Column, to: DataType, strict: bool) -> Computed {
    let (values, single) = (column.floats(), column.data_type == DataType::R4);
    let convert = |row: usize| {
        let value = Some(values[row]).filter(|value| value.abs() < 1e38)?;
        if to.is_integer() {
            return (!strict || value.fract() == 0.0).then(|| value.round_ties_even() as i128);
        }
        if let Some(exact) = as_written(value, to.scale()).filter(|_| !single) {
            return Some(exact.into());
        }
        // Rounding to the digits that the float is sure of keeps 0.1 + 0.7 from being cut to 0.79.
        let text = match single {
            true => format!("{:e}", value as f32),
            false if strict || value.abs() >= 1e13 => format!("{value:e}"),
            false => format!("{value:.14e}"),
        };
        number::scan(&text, &TextStyle::strict()).ok()?.to_int(&text, to, strict).ok()
    };
    Computed::of_ints(to, column.len(), column.null_buffer(), convert, |row| cannot_hold(column, row, to))
}

/// The unscaled value, if the float is the nearest to a decimal of this scale and at most 15 digits. No other such
/// decimal has the same float, so these are its digits.
#[inline]
fn as_written(value: f64, scale: u8) -> Option<i64> {
    let unit = 10_i64.checked_pow(scale.into())? as f64;
    let unscaled = (value * unit + 0.5_f64.copysign(value)) as i64;
    (unscaled.unsigned_abs() < 10_u64.pow(15) && unscaled as f64 / unit == value).then_some(unscaled)
}

/// Between integers and exact numerics.
fn rescale(column: &Column, to: DataType, strict: bool) -> Computed {
    let (from, values) = (column.data_type, column.ints());
    let (rows, nulls, why) = (column.len(), column.null_buffer(), |row| cannot_hold(column, row, to));
    let factor = power_of_ten(from.scale().abs_diff(to.scale()));
    if to.scale() == from.scale() {
        Computed::of_ints(to, rows, nulls, |row| Some(values[row]), why)
    } else if to.scale() > from.scale() {
        Computed::of_ints(to, rows, nulls, |row| exact::multiply(values[row], factor), why)
    } else if to.is_integer() && !strict {
        Computed::of_ints(to, rows, nulls, |row| exact::divide_rounding(values[row], factor), why)
    } else {
        let cut = |row: usize| exact::divide(values[row], factor).filter(|(_, rest)| !strict || *rest == 0);
        Computed::of_ints(to, rows, nulls, |row| Some(cut(row)?.0), why)
    }
}

fn between_temporals(column: &Column, to: DataType, strict: bool, today: &dyn Fn() -> i32) -> Computed {
    let (from, values) = (column.data_type, column.ints());
    let midnight = if from.is_time() && to.has_date() { i64::from(today()) * TICKS_PER_DAY } else { 0 };
    let moment = |row: usize| {
        let moment = Moment::of(values[row], from);
        Moment { utc: moment.utc.saturating_add(midnight), ..moment }
    };
    let loses_part = |row: usize| {
        from.is_time() != to.is_time() || (to == DataType::DbDate && calendar::split(moment(row).utc).1 != 0)
    };
    let convert = |row: usize| moment(row).to(to).filter(|_| !(strict && loses_part(row)));
    let mut computed =
        Computed::of_ints(to, column.len(), column.null_buffer(), convert, |row| cannot_hold(column, row, to));

    // These types have no fraction to speak of: DT_DATE is a float, and the others drop it with the rest.
    let unreported = from == DataType::Date || matches!(to, DataType::DbDate | DataType::DbTime);
    if to.scale() < from.scale() && (strict || !unreported) {
        let cut = (0..column.len()).filter(|&row| moment(row).surplus(to) != 0 && computed.column.array.is_valid(row));
        computed.faults.extend(cut.map(|row| RowFault {
            row,
            kind: FaultKind::Truncation,
            message: format!("{} has finer fractions of a second than {to} holds", column.value(row)),
        }));
        computed.faults.sort_by_key(|fault| fault.row);
    }
    computed
}

/// Days from 1899-12-30. Before that day too, the fraction counts forward from midnight.
fn to_ole_days(column: &Column) -> Column {
    let days = |&ticks: &i128| {
        let (days, time) = calendar::split(ticks as i64);
        let (days, fraction) = (f64::from(days - OLE_EPOCH), time as f64 / TICKS_PER_DAY as f64);
        if days < 0.0 { days - fraction } else { days + fraction }
    };
    Column::from_floats(DataType::R8, column.ints().iter().map(days).collect(), column.null_buffer())
}

fn from_ole_days(column: &Column) -> Computed {
    let numbers = if column.data_type.is_float() { column.clone() } else { to_float(column, DataType::R8).column };
    let values = numbers.floats();
    let convert = |row: usize| {
        let days = Some(values[row]).filter(|days| days.abs() < 4e6)?;
        let milliseconds = (days.fract().abs() * 86_400_000.0).round() as i64;
        let utc = (days as i64 + i64::from(OLE_EPOCH)) * TICKS_PER_DAY + milliseconds * 10_000;
        Moment { utc, offset: 0 }.to(DataType::Date)
    };
    let why = |row| cannot_hold(column, row, DataType::Date);
    Computed::of_ints(DataType::Date, column.len(), column.null_buffer(), convert, why)
}
