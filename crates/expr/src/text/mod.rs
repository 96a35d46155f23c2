//! Values to and from text.

mod date;
mod digits;
mod fast;
pub(crate) mod number;
mod read;
mod write;

pub use date::{DateFit, fit as date_fit};
pub use read::parse_fields;
pub(crate) use read::read_hex;
pub use write::TextWriter;

use crate::Locale;

/// How values are spelled in text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextStyle {
    pub locale: Locale,
    /// Ignores the locale: no rounding, no guessing and no thousands separators. Blank text is null.
    pub strict: bool,
    /// The order of dates such as `01/02/2024`, if it is not the locale's.
    pub day_first: Option<bool>,
    /// The decimal separator, if it is not the locale's.
    pub decimal: Option<char>,
    /// Integers, dates and times are read as by `FastParse`.
    pub fast: bool,
}

impl TextStyle {
    pub fn ssis(locale: Locale) -> TextStyle {
        TextStyle { locale, strict: false, day_first: None, decimal: None, fast: false }
    }

    pub fn strict() -> TextStyle {
        TextStyle { strict: true, ..TextStyle::ssis(Locale::EN_US) }
    }

    /// With day and month the other way round.
    pub fn with_other_date_order(self) -> TextStyle {
        TextStyle { day_first: date::known_day_first(&self).map(|day_first| !day_first), ..self }
    }

    /// The decimal separator; `None` for an unknown locale.
    fn point(&self) -> Option<char> {
        self.decimal.or_else(|| if self.strict { Some('.') } else { Some(self.locale.conventions()?.decimal) })
    }

    fn group(&self) -> Option<char> {
        Some(self.locale.conventions()?.group).filter(|&group| !self.strict && Some(group) != self.point())
    }
}
