//! Between a file's encoding and UTF-8.

use encoding_rs::{DecoderResult, EncoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};
use piton_model::{ColumnEnd, Diagnostic, FileFormat, FileLayout};

/// Stands for undecodable input. It is never valid UTF-8, so one check finds bad text in any encoding.
const INVALID: u8 = 0xff;

pub fn encoding_of(format: &FileFormat) -> Result<&'static Encoding, Diagnostic> {
    let code_page = format.code_page;
    let encoding = piton_expr::encoding(code_page)
        // An encoding with shift states cannot be entered in the middle, as a resumed run must.
        .filter(|&encoding| encoding.is_ascii_compatible() || is_utf16(encoding))
        .ok_or_else(|| {
            Diagnostic::new(format!("code page {code_page} is not supported"))
                .help("use UTF-8 (65001), UTF-16 (1200) or a Windows code page such as 1252")
        })?;
    let has_widths = matches!(&format.layout, FileLayout::Declared(layout)
        if layout.columns.iter().any(|column| matches!(column.end, ColumnEnd::Width(_))));
    if has_widths && !(encoding.is_single_byte() || encoding == UTF_8 || is_utf16(encoding)) {
        let message = format!("fixed-width columns are not supported in the double-byte code page {code_page}");
        return Err(Diagnostic::new(message).help("use a delimited file, or UTF-8 (65001)"));
    }
    Ok(encoding)
}

pub fn is_utf16(encoding: &Encoding) -> bool {
    encoding == UTF_16LE || encoding == UTF_16BE
}

/// Decodes `raw`. A character cut off by its end is left out, unless that is the end of the file.
pub fn decode(encoding: &'static Encoding, mut raw: &[u8], at_end: bool) -> Vec<u8> {
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let likely_len = if is_utf16(encoding) { raw.len() / 2 } else { raw.len() };
    let (mut text, mut len) = (vec![0; likely_len + likely_len / 8 + 16], 0);
    loop {
        let (result, read, written) = decoder.decode_to_utf8_without_replacement(raw, &mut text[len..], at_end);
        (raw, len) = (&raw[read..], len + written);
        if result == DecoderResult::InputEmpty {
            text.truncate(len);
            return text;
        }
        if result == DecoderResult::OutputFull || len == text.len() {
            text.resize(2 * text.len(), 0);
        }
        if let DecoderResult::Malformed(..) = result {
            text[len] = INVALID;
            len += 1;
        }
    }
}

/// How many bytes of `raw` became `text`, which is the start of what [`decode`] gave.
pub fn raw_len(encoding: &'static Encoding, raw: &[u8], text: &[u8]) -> usize {
    if encoding.is_single_byte() {
        count_characters(text)
    } else if is_utf16(encoding) && memchr::memchr(INVALID, text).is_none() {
        2 * (count_characters(text) + count_bytes(text, |byte| byte >= 0xf0))
    } else {
        raw_len_by_decoding(encoding, raw, text.len())
    }
}

#[inline]
pub fn count_characters(text: &[u8]) -> usize {
    count_bytes(text, |byte| byte & 0xc0 != 0x80)
}

/// Byte-wide sums over short pieces, which the compiler vectorises.
#[inline]
fn count_bytes(text: &[u8], counts: impl Fn(u8) -> bool) -> usize {
    let count = |piece: &[u8]| piece.iter().fold(0u8, |count, &byte| count.wrapping_add(u8::from(counts(byte))));
    text.chunks(128).map(|piece| usize::from(count(piece))).sum()
}

fn raw_len_by_decoding(encoding: &'static Encoding, raw: &[u8], text_len: usize) -> usize {
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let mut piece = [0; 8192];
    let (mut consumed, mut produced) = (0, 0);
    while produced < text_len && consumed < raw.len() {
        // A byte yields at most three, so this step cannot pass the goal.
        let step = ((text_len - produced) / 4).saturating_sub(2).clamp(1, raw.len() - consumed);
        let (result, read, written) =
            decoder.decode_to_utf8_without_replacement(&raw[consumed..consumed + step], &mut piece, false);
        consumed += read;
        produced += written;
        if let DecoderResult::Malformed(_, after) = result {
            produced += 1;
            // The decoder may hold what it read past the bad bytes; a new one reads that again.
            consumed -= usize::from(after);
            decoder = encoding.new_decoder_without_bom_handling();
        }
    }
    consumed
}

/// Appends `text` in `encoding`, or gives the first character that the encoding lacks.
pub fn encode(encoding: &'static Encoding, mut text: &str, out: &mut Vec<u8>) -> Result<(), char> {
    if is_utf16(encoding) {
        let mut units = vec![0; text.len()];
        let len = encoding_rs::mem::convert_str_to_utf16(text, &mut units);
        let (start, is_big_endian) = (out.len(), encoding == UTF_16BE);
        out.resize(start + 2 * len, 0);
        for (bytes, unit) in out[start..].as_chunks_mut().0.iter_mut().zip(units) {
            *bytes = if is_big_endian { unit.to_be_bytes() } else { unit.to_le_bytes() };
        }
        return Ok(());
    }
    let mut encoder = encoding.new_encoder();
    loop {
        out.reserve(text.len() + 16);
        let (result, read) = encoder.encode_from_utf8_to_vec_without_replacement(text, out, true);
        text = &text[read..];
        match result {
            EncoderResult::InputEmpty => return Ok(()),
            EncoderResult::OutputFull => {}
            EncoderResult::Unmappable(character) => return Err(character),
        }
    }
}
