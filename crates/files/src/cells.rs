//! Values that each have their own kind, as in a sheet, and how they become a column of one type.

use std::borrow::Cow;

use piton_expr::calendar::{self, TICKS_PER_DAY};
use piton_expr::{Column, Computed, DataType, FaultKind, RowFault, TextStyle, parse_fields};
use piton_model::{FileFormat, Structure};

use crate::block::{merged, with_length};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Cell {
    #[default]
    Empty,
    Text(Box<str>),
    Number(f64),
    /// A whole number that its format fills with zeros, and how it is then shown.
    Padded(f64, Box<str>),
    Bool(bool),
    /// In ticks, as is a time.
    Moment(i64),
    /// A time of day, or a duration.
    Time(i64),
    /// It has no value, for this reason.
    Fault(Box<str>),
}

/// How a source reads text as other types.
#[derive(Clone)]
pub struct Spelling {
    style: TextStyle,
    null: Option<String>,
    /// A number is rounded to the scale of an exact type, as Jet does for currency.
    rounds: bool,
}

impl Spelling {
    pub fn of(format: &FileFormat) -> Self {
        let layout = format.structured().expect("flat files have their own parser");
        let style = match layout.structure {
            // XML Schema spells values in one way everywhere.
            Structure::Xml(_) if layout.in_locale => TextStyle::ssis(piton_expr::Locale::EN_US),
            _ if layout.in_locale => TextStyle::ssis(format.locale),
            _ => layout.values.text_style(),
        };
        Spelling { style, null: layout.values.null.clone(), rounds: layout.in_locale }
    }

    pub(crate) fn parse<'a>(&self, texts: impl ExactSizeIterator<Item = Option<&'a str>>, to: DataType) -> Computed {
        let is_value = |text: &&str| Some(*text) != self.null.as_deref() && (to.is_text() || !text.trim().is_empty());
        parse_fields(texts.map(|text| text.filter(is_value).map(str::as_bytes)), to, &self.style)
    }
}

pub(crate) fn convert(cells: &[Cell], to: DataType, spelling: &Spelling) -> Computed {
    let texts = spelling.parse(cells.iter().map(Cell::text), to);
    if cells.iter().all(|cell| matches!(cell, Cell::Empty | Cell::Text(_))) {
        return texts;
    }
    // The other cells are spelled in one plain way, so that they are checked just as text is.
    let spelled: Vec<_> = cells.iter().map(|cell| cell.spelled(to, spelling.rounds)).collect();
    let others = parse_fields(spelled.iter().map(|text| text.as_deref().map(str::as_bytes)), to, &TextStyle::strict());
    let picks: Vec<_> = spelled.iter().enumerate().map(|(row, text)| (usize::from(text.is_some()), row)).collect();
    let array = arrow_select::interleave::interleave(&[&*texts.column.array, &*others.column.array], &picks);
    let own = cells.iter().enumerate().filter_map(|(row, cell)| match cell {
        Cell::Fault(why) => Some(RowFault { row, kind: FaultKind::Error, message: why.to_string() }),
        _ => None,
    });
    Computed {
        column: Column { data_type: to, array: array.expect("the two columns are of one type") },
        faults: merged(own.chain(texts.faults).collect(), others.faults),
    }
}

impl Cell {
    fn text(&self) -> Option<&str> {
        if let Cell::Text(text) = self { Some(text) } else { None }
    }

    pub fn is_blank(&self) -> bool {
        *self == Cell::Empty || self.text().is_some_and(|text| text.trim().is_empty())
    }

    pub fn bytes(&self) -> usize {
        size_of::<Cell>() + self.text().map_or(0, str::len)
    }

    pub fn shown(&self) -> String {
        self.text().map(Cow::Borrowed).or_else(|| self.spelled(DataType::STRING, false)).unwrap_or_default().into()
    }

    /// None for text, and where there is no value.
    fn spelled(&self, to: DataType, rounds: bool) -> Option<Cow<'_, str>> {
        let moment = |ticks: i64, layout: &str| calendar::date_time_of(ticks).format(layout).to_string();
        Some(Cow::Owned(match *self {
            Cell::Empty | Cell::Text(_) | Cell::Fault(_) => return None,
            Cell::Padded(_, ref shown) if to.is_text() => return Some(Cow::Borrowed(shown)),
            Cell::Bool(value) => return Some(Cow::Borrowed(if value { "TRUE" } else { "FALSE" })),
            Cell::Number(number) | Cell::Padded(number, _) => spell_number(number, to, rounds),
            Cell::Moment(ticks) if ticks % TICKS_PER_DAY == 0 => moment(ticks, "%Y-%m-%d"),
            Cell::Moment(ticks) => moment(ticks, "%Y-%m-%d %H:%M:%S%.f"),
            Cell::Time(ticks) if to.is_number() => spell_number(ticks as f64 / TICKS_PER_DAY as f64, to, rounds),
            Cell::Time(ticks @ 0..TICKS_PER_DAY) if to.has_date() && to != DataType::DbDate => {
                moment(ticks, "1899-12-30 %H:%M:%S%.f")
            }
            Cell::Time(ticks) => {
                let (sign, hours) = (if ticks < 0 { "-" } else { "" }, ticks.abs() / (TICKS_PER_DAY / 24));
                format!("{sign}{hours:02}:{}", moment(ticks.abs() % TICKS_PER_DAY, "%M:%S%.f"))
            }
        }))
    }

    pub fn canonical(&self, out: &mut Vec<u8>) {
        let mut tagged = |tag: u8, bytes: &[u8]| {
            out.push(tag);
            with_length(bytes, out);
        };
        match self {
            Cell::Empty => tagged(0, &[]),
            Cell::Text(text) => tagged(1, text.as_bytes()),
            Cell::Number(number) => tagged(2, &number.to_le_bytes()),
            Cell::Padded(_, shown) => tagged(3, shown.as_bytes()),
            Cell::Bool(value) => tagged(4, &[u8::from(*value)]),
            Cell::Moment(ticks) => tagged(5, &ticks.to_le_bytes()),
            Cell::Time(ticks) => tagged(6, &ticks.to_le_bytes()),
            Cell::Fault(_) => tagged(7, &[]),
        }
    }
}

fn spell_number(number: f64, to: DataType, rounds: bool) -> String {
    let shortest = number.to_string();
    if to.is_float() || number.fract() == 0.0 {
        return shortest;
    }
    if rounds && to.is_exact() {
        return format!("{number:.*}", to.scale().into());
    }
    // Excel shows 15 digits, which hides the error of sums such as 0.1 + 0.2.
    if shortest.len() <= "1.23456789012345".len() {
        return shortest;
    }
    format!("{number:.14e}").parse().unwrap_or(number).to_string()
}
