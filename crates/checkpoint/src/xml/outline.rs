//! A look at the tags alone, for what must be known before a document is parsed.

use crate::ReadError;

/// The parser recurses into elements, and compares each attribute with the others of its element.
const MAX_DEPTH: usize = 64;
const MAX_ATTRIBUTES: usize = 64;

struct Tag<'a> {
    start: usize,
    text: &'a str,
    attributes: usize,
}

/// The document up to the root's start tag, with that element closed.
pub(super) fn root_alone(head: &str) -> Option<String> {
    let root = tags(head).next()?;
    let unclosed = root.text.trim_end_matches('>').trim_end_matches('/');
    Some([&head[..root.start], unclosed, "/>"].concat())
}

pub(super) fn check_limits(text: &str) -> Result<(), ReadError> {
    let mut depth = 0_usize;
    for tag in tags(text) {
        if tag.text.starts_with("</") {
            depth = depth.saturating_sub(1);
        } else if !tag.text.ends_with("/>") {
            depth += 1;
        }
        let before = &text.as_bytes()[..tag.start];
        if depth > MAX_DEPTH {
            return Err(ReadError::after(before, format_args!("elements are nested more than {MAX_DEPTH} deep")));
        }
        if tag.attributes > MAX_ATTRIBUTES {
            return Err(ReadError::after(before, format_args!("an element has more than {MAX_ATTRIBUTES} attributes")));
        }
    }
    Ok(())
}

fn tags(text: &str) -> impl Iterator<Item = Tag<'_>> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        loop {
            let start = offset + text[offset..].find('<')?;
            let rest = &text[start..];
            let skipped = [("<!--", "-->"), ("<![CDATA[", "]]>"), ("<?", "?>")];
            if let Some((opening, closing)) = skipped.into_iter().find(|(opening, _)| rest.starts_with(opening)) {
                offset = start + opening.len() + rest[opening.len()..].find(closing)?;
                continue;
            }
            let mut attributes = 0;
            let mut quote = None;
            let end = rest.bytes().position(|byte| {
                match (quote, byte) {
                    (None, b'>') => return true,
                    (None, b'"' | b'\'') => (quote, attributes) = (Some(byte), attributes + 1),
                    _ if quote == Some(byte) => quote = None,
                    _ => {}
                }
                false
            })?;
            offset = start + end;
            return Some(Tag { start, text: &rest[..=end], attributes });
        }
    })
}
