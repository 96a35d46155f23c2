//! Finds a file whose dates are all in the order of day and month that its locale does not use.
//!
//! SSIS swaps each date that does not fit, and so misreads the first twelve days of every month in such a file.

use piton_expr::{DateFit, date_fit};

use crate::{Parser, Reader};

/// Bounds what the look ahead costs. A date further on that contradicts it fails the flow.
const LOOK_AHEAD_BYTES: u64 = 16 << 20;

/// A date that fits only the other order, if the start of the file has one, and none that fits only the locale's.
pub fn other_order(mut reader: Reader, parser: &Parser) -> Option<String> {
    let (mut witness, mut is_open, mut has_values) = (None, false, false);
    // A fault in the file is reported when the flow reaches it.
    while let Ok(Some(chunk)) = reader.next_chunk(None) {
        let mut is_contradicted = false;
        parser.each_date(&chunk, |text, style| match date_fit(text, style) {
            Some(DateFit::Declared) => is_contradicted = true,
            Some(DateFit::Other) => drop(witness.get_or_insert_with(|| String::from_utf8_lossy(text).into_owned())),
            Some(DateFit::Both | DateFit::OtherOrYearFirst) => is_open = true,
            None => has_values = true,
        });
        if is_contradicted {
            return None;
        }
        // Dates of another shape, such as ISO's, leave nothing to find out.
        if has_values && !is_open && witness.is_none() || chunk.end().offset >= LOOK_AHEAD_BYTES {
            break;
        }
    }
    witness
}
