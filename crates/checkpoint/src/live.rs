//! The live form: a checksummed snapshot, then one checksummed line for each entry and each seal.

use std::io;

use memchr::memmem;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::{Change, ReadError, RunState, xml};

const JOURNAL: &str = "<piton:Journal Sum=\"";
const ENTRY: &str = "<piton:Entry Number=\"";
const ENTRY_END: &str = "</piton:Entry>\n";
const SEAL: &str = "<piton:Seal Number=\"";
/// Enough for any `u64`.
const MAX_DIGITS: usize = 20;

/// A place in the sequence of lines. Each line's sum depends on the snapshot and on the line's number, but not on the
/// lines before it, so that a seal can be recognised beyond damage.
#[derive(Clone, Copy)]
pub(crate) struct Cursor {
    snapshot_sum: u64,
    number: u64,
}

impl Cursor {
    /// The start of a live file, and the place of its first line.
    pub fn begin(state: &RunState) -> io::Result<(String, Cursor)> {
        let snapshot = xml::snapshot(state)?;
        let cursor = Cursor::after(snapshot.as_bytes());
        Ok((snapshot + &cursor.journal_line(), cursor))
    }

    pub fn entry(self, changes: &[Change]) -> io::Result<String> {
        let mut json = serde_json::to_string(changes).map_err(io::Error::other)?;
        // These occur only inside strings. Without them no text can pass for markup, such as a seal.
        for (markup, escape) in [('<', "\\u003c"), ('>', "\\u003e"), ('&', "\\u0026")] {
            if json.contains(markup) {
                json = json.replace(markup, escape);
            }
        }
        Ok([&self.entry_tag(json.as_bytes()), json.as_str(), ENTRY_END].concat())
    }

    /// Says that everything before it was synced.
    pub fn seal(self) -> String {
        format!("{SEAL}{}\" Sum=\"{:016x}\"/>\n", self.number, self.sum(b""))
    }

    pub fn advance(&mut self) {
        self.number += 1;
    }

    fn after(snapshot: &[u8]) -> Cursor {
        Cursor { snapshot_sum: xxh3_64(snapshot), number: 1 }
    }

    fn journal_line(self) -> String {
        format!("{JOURNAL}{:016x}\"/>\n", self.snapshot_sum)
    }

    fn entry_tag(self, json: &[u8]) -> String {
        format!("{ENTRY}{}\" Sum=\"{:016x}\">", self.number, self.sum(json))
    }

    fn sum(self, content: &[u8]) -> u64 {
        xxh3_64_with_seed(content, self.snapshot_sum.wrapping_add(self.number))
    }

    /// The JSON in `line`, if that is the entry that belongs here.
    fn open_entry(self, line: &[u8]) -> Option<&[u8]> {
        let line = line.strip_suffix(ENTRY_END.as_bytes())?;
        let (tag, json) = line.split_at(memchr::memchr(b'>', line)? + 1);
        (tag == self.entry_tag(json).as_bytes()).then_some(json)
    }

    fn finds_seal_in(self, bytes: &[u8]) -> bool {
        memmem::find_iter(bytes, SEAL).any(|start| {
            let digits = bytes[start + SEAL.len()..].iter().take(MAX_DIGITS).take_while(|byte| byte.is_ascii_digit());
            let number = digits.map(|digit| char::from(*digit)).collect::<String>().parse();
            number.is_ok_and(|number| bytes[start..].starts_with(Cursor { number, ..self }.seal().as_bytes()))
        })
    }
}

/// None if the file is not in the live form.
pub(crate) fn read(bytes: &[u8]) -> Result<Option<RunState>, ReadError> {
    let Some(length) = memmem::find(bytes, JOURNAL.as_bytes()) else { return Ok(None) };
    let (snapshot, rest) = bytes.split_at(length);
    let mut cursor = Cursor::after(snapshot);
    let (Ok(text), Some(mut rest)) = (str::from_utf8(snapshot), rest.strip_prefix(cursor.journal_line().as_bytes()))
    else {
        let cause = "the text above does not match its checksum (the file of a running or killed run cannot be edited)";
        return Err(ReadError::after(snapshot, cause));
    };
    let mut state = xml::read(&[text, xml::CLOSING_TAG].concat())?;
    while !rest.is_empty() {
        let before = &bytes[..bytes.len() - rest.len()];
        let (line, after) = rest.split_at(memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1));
        if let Some(json) = cursor.open_entry(line) {
            let changes: Vec<Change> = serde_json::from_slice(json).map_err(|error| ReadError::after(before, error))?;
            changes.into_iter().for_each(|change| state.apply(change));
        } else if line != cursor.seal().as_bytes() {
            if cursor.finds_seal_in(rest) {
                return Err(ReadError::after(before, "a saved entry is damaged, missing or repeated"));
            }
            break;
        }
        cursor.advance();
        rest = after;
    }
    Ok(Some(state))
}
