//! A window onto a file, as UTF-8, with the position and hash of all that lies before it.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::path::Path;

use arrow_buffer::Buffer;
use encoding_rs::{Encoding, UTF_8};
use xxhash_rust::xxh3::Xxh3;

use crate::{Position, code_page};

/// A place in a file, and the bytes that have been read after it.
#[derive(Clone)]
pub struct Window {
    /// Not yet validated.
    pub text: Buffer,
    pub line: u64,
    pub encoding: &'static Encoding,
    raw: Buffer,
    /// Whether `text` differs from `raw`.
    decoded: bool,
    offset: u64,
    hasher: Xxh3,
}

impl Window {
    /// Moves past `len` bytes of text.
    pub fn advance(&mut self, len: usize) {
        let raw_len = if self.decoded { code_page::raw_len(self.encoding, &self.raw, &self.text[..len]) } else { len };
        self.hasher.update(&self.raw[..raw_len]);
        self.offset += raw_len as u64;
        self.line += self.lines_in(0..len);
        self.raw.advance(raw_len);
        self.text.advance(len);
    }

    /// The line ends that finish within `range`. A row of fixed width may stop between CR and LF.
    pub fn lines_in(&self, range: Range<usize>) -> u64 {
        let splits_pair = !range.is_empty() && self.text[range.end - 1..].starts_with(b"\r\n");
        count_line_ends(&self.text[range]) - u64::from(splits_pair)
    }

    pub fn position(&self, rows: u64) -> Position {
        let hash = format!("xxh3-128:{:032x}", self.hasher.digest128());
        Position { offset: self.offset, line: self.line, rows, hash }
    }

    pub fn raw_len(&self) -> usize {
        self.raw.len()
    }
}

pub struct Input {
    file: File,
    pub window: Window,
    /// Whether the window reaches the end of the file.
    pub at_end: bool,
}

impl Input {
    /// A byte order mark is passed over, and overrules `encoding`, unless the file `is_binary`.
    pub fn open(path: &Path, encoding: &'static Encoding, is_binary: bool) -> io::Result<Input> {
        let empty = Buffer::default();
        let window = Window {
            text: empty.clone(),
            line: 1,
            encoding: UTF_8,
            raw: empty,
            decoded: false,
            offset: 0,
            hasher: Xxh3::new(),
        };
        let mut input = Input { file: File::open(path)?, window, at_end: false };
        input.read_more(3)?;
        let (encoding, mark_len) = Encoding::for_bom(&input.window.raw).filter(|_| !is_binary).unwrap_or((encoding, 0));
        input.window.advance(mark_len);
        input.window.encoding = encoding;
        input.read_more(0)?;
        Ok(input)
    }

    pub fn read_more(&mut self, bytes: usize) -> io::Result<()> {
        let window = &mut self.window;
        let mut raw = Vec::with_capacity(window.raw.len() + bytes);
        raw.extend_from_slice(&window.raw);
        if !self.at_end {
            self.at_end = self.file.by_ref().take(bytes as u64).read_to_end(&mut raw)? < bytes;
        }
        window.decoded = window.encoding != UTF_8 && !(window.encoding.is_ascii_compatible() && raw.is_ascii());
        window.raw = Buffer::from_vec(raw);
        window.text = match window.decoded {
            true => Buffer::from_vec(code_page::decode(window.encoding, &window.raw, self.at_end)),
            false => window.raw.clone(),
        };
        Ok(())
    }

    /// Hashes the file from its start up to `offset`, or to its end if that comes first, and puts the window there.
    pub fn go_to(&mut self, offset: u64, line: u64) -> io::Result<()> {
        self.file.rewind()?;
        let mut hasher = Xxh3::new();
        let mut prefix = self.file.by_ref().take(offset);
        let mut piece = Vec::with_capacity(crate::CHUNK_BYTES);
        while prefix.by_ref().take(crate::CHUNK_BYTES as u64).read_to_end(&mut piece)? > 0 {
            hasher.update(&piece);
            piece.clear();
        }
        let offset = offset - prefix.limit();
        let (empty, encoding) = (Buffer::default(), self.window.encoding);
        self.window = Window { text: empty.clone(), line, encoding, raw: empty, decoded: false, offset, hasher };
        self.at_end = false;
        Ok(())
    }
}

/// Counts each LF, CRLF and lone CR once.
fn count_line_ends(text: &[u8]) -> u64 {
    if memchr::memchr(b'\r', text).is_none() {
        return memchr::memchr_iter(b'\n', text).count() as u64;
    }
    // Byte-wide sums over short pieces, which the compiler vectorises.
    let pieces = text[1..].chunks(128).zip(text.chunks(128)).map(|(bytes, before)| {
        let ends =
            bytes.iter().zip(before).map(|(&byte, &before)| (byte == b'\r') | (byte == b'\n') & (before != b'\r'));
        u64::from(ends.fold(0u8, |count, is_end| count.wrapping_add(u8::from(is_end))))
    });
    u64::from(matches!(text[0], b'\r' | b'\n')) + pieces.sum::<u64>()
}
