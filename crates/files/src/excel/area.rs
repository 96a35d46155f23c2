//! Rectangles of cells, and the ways to name them.

use piton_model::{Diagnostic, ExcelPart, Setting};

use super::sql::Select;
use super::{MOST_COLUMNS, MOST_ROWS};

/// Rows and columns count from zero, and the last are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Area {
    pub top: u32,
    pub left: u32,
    pub bottom: u32,
    pub right: u32,
}

impl Area {
    pub const ALL: Area = Area { top: 0, left: 0, bottom: MOST_ROWS - 1, right: MOST_COLUMNS - 1 };

    /// Reads `A2:D99`, `$A$2:$D$99`, `A2:D`, `A:D` and `2:99`.
    pub fn parse(text: &str) -> Option<Area> {
        let text = text.replace('$', "");
        let (first, last) = text.trim().split_once(':')?;
        let ((top, left), (bottom, right)) = (corner(first)?, corner(last)?);
        let area = Area {
            top: top.unwrap_or(0),
            left: left.unwrap_or(0),
            bottom: bottom.unwrap_or(Area::ALL.bottom),
            right: right.unwrap_or(Area::ALL.right),
        };
        (area.top <= area.bottom && area.left <= area.right).then_some(area)
    }

    /// Reads what a defined name stands for, such as `'My sheet'!$A$1:$C$9`.
    pub fn of_formula(formula: &str) -> Option<(String, Area)> {
        let (sheet, cells) = formula.trim_start_matches('=').rsplit_once('!')?;
        let area = Area::parse(cells).or_else(|| Area::parse(&format!("{cells}:{cells}")))?;
        Some((unquoted(sheet), area))
    }
}

/// The row and column of `B7`, either of which may be left out.
pub fn corner(text: &str) -> Option<(Option<u32>, Option<u32>)> {
    let (letters, digits) = text.split_at(text.bytes().take_while(u8::is_ascii_alphabetic).count());
    if text.is_empty() || letters.len() > 3 {
        return None;
    }
    let column = letters.bytes().fold(0, |sum, letter| sum * 26 + u32::from(letter.to_ascii_uppercase() - b'A') + 1);
    let row = if digits.is_empty() { 0 } else { digits.parse().ok().filter(|&row| row > 0)? };
    (row <= MOST_ROWS && column <= MOST_COLUMNS).then(|| (u32::checked_sub(row, 1), column.checked_sub(1)))
}

pub fn letters(column: u32) -> String {
    let before = if column < 26 { String::new() } else { letters(column / 26 - 1) };
    format!("{before}{}", char::from(b'A' + (column % 26) as u8))
}

fn unquoted(name: &str) -> String {
    let inside = name.strip_prefix('\'').and_then(|name| name.strip_suffix('\''));
    inside.map_or_else(|| name.to_owned(), |name| name.replace("''", "'"))
}

/// The cells that a package asks for.
#[derive(Clone, Debug, PartialEq)]
pub enum Wanted {
    Sheet(Option<String>, Option<Area>),
    /// A defined name, or else a sheet.
    Name(String),
}

impl Wanted {
    pub fn of(part: &ExcelPart) -> Result<(Wanted, Option<Select>), Diagnostic> {
        let fixed = |setting: &Setting<String>| setting.fixed().expect("the flow computes every setting").clone();
        Ok(match part {
            ExcelPart::Sheet { name, range } => {
                let (name, range) = (name.as_ref().map(fixed), range.as_ref().map(fixed));
                match (name, range) {
                    (None, Some(range)) if !range.contains(':') => (Wanted::Name(range), None),
                    (name, range) => (Wanted::Sheet(name, range.as_deref().map(range_of).transpose()?), None),
                }
            }
            ExcelPart::Rowset(name) => (Wanted::of_rowset(&fixed(name))?, None),
            ExcelPart::Query(sql) => {
                let select = Select::parse(&fixed(sql))?;
                (Wanted::of_rowset(&select.table)?, Some(select))
            }
        })
    }

    pub fn of_rowset(name: &str) -> Result<Wanted, Diagnostic> {
        let name = name.trim();
        let bare =
            [('[', ']'), ('`', '`')].iter().find_map(|&(open, close)| name.strip_prefix(open)?.strip_suffix(close));
        let name = unquoted(bare.unwrap_or(name));
        Ok(match name.rsplit_once('$') {
            None => Wanted::Name(name),
            Some((sheet, "")) => Wanted::Sheet(Some(unquoted(sheet)), None),
            Some((sheet, cells)) => {
                Wanted::Sheet(Some(unquoted(sheet)).filter(|sheet| !sheet.is_empty()), Some(range_of(cells)?))
            }
        })
    }
}

fn range_of(text: &str) -> Result<Area, Diagnostic> {
    Area::parse(text).ok_or_else(|| Diagnostic::new(format!("`{text}` is not a range such as A2:D99, A2:D or A:D")))
}

/// The name that Jet gives a column with this heading.
pub fn jet_name(heading: &str) -> String {
    let replace = |letter| match letter {
        '.' => '#',
        '[' => '(',
        ']' => ')',
        '!' | '`' | '\0'..='\x1f' => '_',
        other => other,
    };
    heading.trim_start().chars().take(64).map(replace).collect()
}
