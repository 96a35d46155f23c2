//! Indented XML text.

use std::fmt::Write;

use super::input::escape_at;

#[derive(Default)]
pub(super) struct Output {
    text: String,
    open: Vec<String>,
    /// The newest start tag still lacks its `>`.
    in_tag: bool,
}

impl Output {
    pub fn open(&mut self, name: &str) -> &mut Output {
        if self.in_tag {
            self.text.push_str(">\n");
        }
        self.indent();
        self.text.extend(["<", name]);
        self.open.push(name.to_owned());
        self.in_tag = true;
        self
    }

    pub fn attribute(&mut self, name: &str, value: &str) -> &mut Output {
        self.text.extend([" ", name, "=\""]);
        self.push_escaped(value, true);
        self.text.push('"');
        self
    }

    pub fn close(&mut self) {
        let name = self.open.pop().unwrap_or_default();
        if std::mem::take(&mut self.in_tag) {
            self.text.push_str("/>\n");
        } else {
            self.indent();
            self.text.extend(["</", &name, ">\n"]);
        }
    }

    /// Closes an element that has no children.
    pub fn close_with(&mut self, text: &str) {
        let name = self.open.pop().unwrap_or_default();
        self.in_tag = false;
        self.text.push('>');
        self.push_escaped(text, false);
        self.text.extend(["</", &name, ">\n"]);
    }

    pub fn into_text(self) -> String {
        self.text
    }

    fn indent(&mut self) {
        self.text.extend(self.open.iter().map(|_| "  "));
    }

    fn push_escaped(&mut self, text: &str, in_attribute: bool) {
        for (index, character) in text.char_indices() {
            match character {
                '<' => self.text.push_str("&lt;"),
                '>' => self.text.push_str("&gt;"),
                '&' => self.text.push_str("&amp;"),
                '"' if in_attribute => self.text.push_str("&quot;"),
                // A parser would normalise these, and an editor might.
                '\t' => self.text.push_str("&#9;"),
                '\n' => self.text.push_str("&#10;"),
                '\r' => self.text.push_str("&#13;"),
                _ if is_forbidden(character) || escape_at(&text[index..]).is_some() => {
                    let _ = write!(self.text, "_x{:04X}_", u32::from(character));
                }
                _ => self.text.push(character),
            }
        }
    }
}

/// XML 1.0 cannot hold these, even as character references.
pub(super) fn is_forbidden(character: char) -> bool {
    matches!(character, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}')
}
