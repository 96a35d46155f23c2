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
    let mut text = Vec::with_capacity(raw.len() + raw.len() / 8);
    let mut piece = [0; 8192];
    loop {
        let (result, read, written) = decoder.decode_to_utf8_without_replacement(raw, &mut piece, at_end);
        raw = &raw[read..];
        text.extend_from_slice(&piece[..written]);
        match result {
            DecoderResult::InputEmpty => return text,
            DecoderResult::OutputFull => {}
            DecoderResult::Malformed(..) => text.push(INVALID),
        }
    }
}

/// How many bytes of `raw` became the first `text_len` bytes that [`decode`] gave.
pub fn raw_len(encoding: &'static Encoding, raw: &[u8], text_len: usize) -> usize {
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
        let to_bytes = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        out.reserve(2 * text.len());
        text.encode_utf16().for_each(|unit| out.extend_from_slice(&to_bytes(unit)));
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
