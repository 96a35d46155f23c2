//! How a file's text divides into rows and fields.

use piton_expr::TextStyle;
use piton_model::{ColumnEnd, DeclaredLayout, Diagnostic, FileFormat, FileLayout, Parsing};

use crate::simd::find16;

/// The delimiters that are recognised without being named.
pub const USUAL_DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];

/// Up to this length, quotes are doubled or undoubled a byte at a time, with no branch on where they are.
pub const SHORT_FIELD: usize = 64;

pub fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// The line end that `text` starts with, or nothing.
#[inline]
pub fn leading_line_end(text: &[u8]) -> &'static [u8] {
    match text {
        [b'\r', b'\n', ..] => b"\r\n",
        [b'\r', ..] => b"\r",
        [b'\n', ..] => b"\n",
        _ => b"",
    }
}

/// Most fields are short, so the first bytes are looked at without a call.
#[inline(always)]
pub fn find_qualifier(text: &[u8], qualifier: &[u8]) -> Option<usize> {
    match (qualifier, text.split_first_chunk()) {
        (&[quote], Some((first, rest))) => match find16(first, [quote]) {
            0 => memchr::memchr(quote, rest).map(|at| at + 16),
            found => Some(found.trailing_zeros() as usize),
        },
        (&[quote], None) => text.iter().position(|&byte| byte == quote),
        _ => memchr::memmem::find(text, qualifier),
    }
}

/// Text that ends a field or a row. A line end in it, held as LF, matches any line end.
#[derive(Clone, Debug, PartialEq)]
pub struct Delimiter {
    bytes: Vec<u8>,
    /// Whether the spaces that follow belong to it.
    pub takes_spaces: bool,
}

impl Delimiter {
    pub fn new(text: &str) -> Delimiter {
        Delimiter { bytes: text.replace("\r\n", "\n").replace('\r', "\n").into_bytes(), takes_spaces: false }
    }

    pub fn line_end() -> Delimiter {
        Delimiter::new("\n")
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The length of the match that `text` starts with. The line end after other text is optional where `text` ends.
    pub fn match_len(&self, text: &[u8]) -> Option<usize> {
        let mut len = 0;
        for &byte in &self.bytes {
            len += match (byte, leading_line_end(&text[len..]).len()) {
                (b'\n', 0) if len > 0 && len == text.len() => 0,
                (b'\n', 0) => return None,
                (b'\n', line_end) => line_end,
                _ if text.get(len) == Some(&byte) => 1,
                _ => return None,
            };
        }
        Some(len + text[len..].iter().take_while(|&&byte| self.takes_spaces && byte == b' ').count())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum FieldEnd {
    Delimiter(Delimiter),
    /// In characters.
    Width(u32),
}

/// Which rows are padding, to be passed over.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Padding {
    EmptyLines,
    /// Also rows of only delimiters or only spaces, as spreadsheets and people leave.
    EmptyRows,
    /// With one column an empty line is a value, unless no other value follows.
    LastEmptyLines,
    None,
}

#[derive(Clone, Debug)]
pub struct Syntax {
    /// What ends each field but a row's last. Surplus fields end as the one before the last does.
    pub field_ends: Vec<FieldEnd>,
    pub row_end: FieldEnd,
    /// Empty for none.
    pub qualifier: Vec<u8>,
    /// For each field, whether it may be qualified. Surplus fields are like the last.
    pub qualified: Vec<bool>,
    pub rows_span_lines: bool,
    pub padding: Padding,
    /// The fields of fixed width in which a line end is data.
    pub binary: Vec<usize>,
}

impl Syntax {
    pub fn csv(delimiter: &str, qualifier: Option<&str>, padding: Padding) -> Result<Syntax, Diagnostic> {
        if delimiter.bytes().any(is_line_end) {
            return Err(Diagnostic::new("the `delimiter` setting holds a line end"));
        }
        let qualifier = Vec::from(qualifier.unwrap_or_default());
        let syntax = Syntax {
            field_ends: vec![FieldEnd::Delimiter(Delimiter::new(delimiter))],
            row_end: FieldEnd::Delimiter(Delimiter::line_end()),
            qualified: vec![!qualifier.is_empty()],
            qualifier,
            rows_span_lines: false,
            padding,
            binary: Vec::new(),
        };
        syntax.checked()
    }

    /// For a file typed as `1, red`.
    pub fn pass_over_spaces_after_delimiters(&mut self) {
        for end in &mut self.field_ends {
            if let FieldEnd::Delimiter(delimiter) = end {
                delimiter.takes_spaces = true;
            }
        }
    }

    pub fn declared(layout: &DeclaredLayout, qualifier: Option<&str>) -> Result<Syntax, Diagnostic> {
        let end_of = |end: &ColumnEnd| match end {
            ColumnEnd::Delimiter(text) => FieldEnd::Delimiter(Delimiter::new(text)),
            ColumnEnd::Width(width) => FieldEnd::Width(*width),
        };
        let mut field_ends: Vec<_> = layout.columns.iter().map(|column| end_of(&column.end)).collect();
        let is_delimited = field_ends.iter().all(|end| matches!(end, FieldEnd::Delimiter(_)));
        let is_fixed = field_ends.iter().all(|end| matches!(end, FieldEnd::Width(_)));
        let row_end = field_ends.pop().ok_or_else(|| Diagnostic::new("the flat file connection has no columns"))?;
        if matches!(row_end, FieldEnd::Width(_)) && !is_fixed {
            return Err(Diagnostic::new("the last column of a flat file with delimited columns needs a delimiter"));
        }
        let qualifier = Vec::from(qualifier.filter(|_| is_delimited).unwrap_or_default());
        let binary: Vec<_> =
            (0..layout.columns.len()).filter(|&at| layout.columns[at].parsing == Parsing::Binary).collect();
        let syntax = Syntax {
            padding: match (binary.is_empty(), field_ends.is_empty()) {
                (false, _) => Padding::None,
                (_, true) => Padding::LastEmptyLines,
                _ => Padding::EmptyLines,
            },
            binary,
            qualified: layout.columns.iter().map(|column| column.qualified && !qualifier.is_empty()).collect(),
            field_ends,
            row_end,
            qualifier,
            rows_span_lines: layout.rows_span_lines,
        };
        syntax.checked()
    }

    fn checked(self) -> Result<Syntax, Diagnostic> {
        let in_qualifier = |delimiter: &Delimiter| {
            !self.qualifier.is_empty()
                && (self.qualifier.starts_with(delimiter.bytes()) || delimiter.bytes().starts_with(&self.qualifier))
        };
        if self.ends().any(|end| *end == FieldEnd::Width(0)) {
            Err(Diagnostic::new("a fixed-width column of the flat file has a width of 0"))
        } else if self.delimiters().any(|delimiter| delimiter.bytes().is_empty()) {
            Err(Diagnostic::new("a delimiter of the flat file is empty"))
        } else if self.qualifier.iter().copied().any(is_line_end) || self.delimiters().any(in_qualifier) {
            let qualifier = String::from_utf8_lossy(&self.qualifier);
            Err(Diagnostic::new(format!("the text qualifier {qualifier:?} cannot be told from a delimiter")))
        } else {
            Ok(self)
        }
    }

    pub fn ends(&self) -> impl Iterator<Item = &FieldEnd> + Clone {
        self.field_ends.iter().chain([&self.row_end])
    }

    pub fn delimiters(&self) -> impl Iterator<Item = &Delimiter> {
        self.ends().filter_map(|end| match end {
            FieldEnd::Delimiter(delimiter) => Some(delimiter),
            FieldEnd::Width(_) => None,
        })
    }

    pub fn has_widths(&self) -> bool {
        self.ends().any(|end| matches!(end, FieldEnd::Width(_)))
    }

    pub fn is_qualified(&self, field: usize) -> bool {
        self.qualified.get(field).or(self.qualified.last()) == Some(&true)
    }

    /// The bytes that must be in view to tell which delimiter, if any, starts at a place.
    pub fn lookahead(&self) -> usize {
        2 * self.delimiters().map(|delimiter| delimiter.bytes().len()).fold(self.qualifier.len().max(2), usize::max)
    }

    /// The length of the row delimiter that `text` starts with.
    pub fn row_end_len(&self, text: &[u8]) -> Option<usize> {
        match &self.row_end {
            FieldEnd::Delimiter(delimiter) if !text.is_empty() => delimiter.match_len(text),
            _ => Some(0),
        }
    }
}

/// How numbers and dates are spelled in the file.
pub fn text_style(format: &FileFormat) -> TextStyle {
    match &format.layout {
        FileLayout::Csv(layout) => layout.text_style(),
        _ => TextStyle::ssis(format.locale),
    }
}
