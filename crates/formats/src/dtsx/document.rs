//! Parses an XML file, within limits and without entities.

use std::sync::Arc;

use piton_model::{SourceFile, Span};
use roxmltree::ParsingOptions;

use super::xml::Element;
use crate::problems::{Loaded, problem};
use crate::source::MAX_DEPTH;

const MAX_NODES: u32 = 4_000_000;
/// The parser compares each attribute of an element with every other.
const MAX_ATTRIBUTES: usize = 200;

pub struct Document<'a> {
    pub file: &'a Arc<SourceFile>,
    /// The blank space that was typed before the XML declaration.
    pub offset: usize,
    pub tree: roxmltree::Document<'a>,
}

impl<'a> Document<'a> {
    pub fn parse(file: &'a Arc<SourceFile>) -> Loaded<Self> {
        let text = file.text.trim_start();
        let offset = file.text.len() - text.len();
        let at = |start: usize| {
            let start = offset + text.floor_char_boundary(start.min(text.trim_end().len().saturating_sub(1)));
            Span { file: file.clone(), range: start..file.text.ceil_char_boundary(start + 1) }
        };
        check_limits(text).map_err(|(start, message)| problem(&at(start), message))?;
        let options = ParsingOptions { allow_dtd: false, nodes_limit: MAX_NODES, ..ParsingOptions::default() };
        let tree = roxmltree::Document::parse_with_options(text, options).map_err(|error| {
            let (start, message) = explain(text, &error);
            problem(&at(start), message)
        })?;
        Ok(Document { file, offset, tree })
    }

    /// Refuses a file that is encrypted whole.
    pub fn parse_open(file: &'a Arc<SourceFile>) -> Loaded<Self> {
        let document = Self::parse(file)?;
        super::protection::require_open(document.root(), "file")?;
        Ok(document)
    }

    pub fn root(&self) -> Element<'_> {
        Element::root(self)
    }
}

/// Refuses, before the parser sees them, the shapes that would take it more than linear time.
fn check_limits(text: &str) -> Result<(), (usize, String)> {
    const OPAQUE: [(&str, &str); 4] = [("<!--", "-->"), ("<![CDATA[", "]]>"), ("<?", "?>"), ("<!", ">")];
    let (mut depth, mut done) = (0_usize, 0);
    while let Some(found) = text[done..].find('<') {
        let (start, tag) = (done + found, &text[done + found..]);
        if let Some((_, close)) = OPAQUE.iter().find(|(open, _)| tag.starts_with(open)) {
            done = tag.find(close).map_or(text.len(), |end| start + end);
            continue;
        }
        let (mut quote, mut attributes) = (None, 0);
        let end = tag.bytes().position(|byte| {
            match quote {
                None if byte == b'"' || byte == b'\'' => (quote, attributes) = (Some(byte), attributes + 1),
                Some(open) if open == byte => quote = None,
                _ => {}
            }
            byte == b'>' && quote.is_none()
        });
        if attributes > MAX_ATTRIBUTES && !tag[1..end.unwrap_or(tag.len())].contains('<') {
            return Err((start, format!("an element has more than the limit of {MAX_ATTRIBUTES} attributes")));
        }
        // The parser names the fault of a tag that is not closed.
        let Some(end) = end.filter(|&end| !tag[1..end].contains('<')) else { break };
        if tag.starts_with("</") {
            depth = depth.saturating_sub(1);
        } else if depth == MAX_DEPTH {
            return Err((start, format!("the file is nested deeper than the limit of {MAX_DEPTH} levels")));
        } else if !tag[..end].ends_with('/') {
            depth += 1;
        }
        done = start + end;
    }
    Ok(())
}

/// Where the parser stopped, and why.
fn explain(text: &str, error: &roxmltree::Error) -> (usize, String) {
    use roxmltree::Error::*;
    match error {
        DtdDetected => {
            (text.find("<!DOCTYPE").unwrap_or(0), "a DOCTYPE is not allowed, as entities are never expanded".into())
        }
        NodesLimitReached => (0, format!("the file has more than the limit of {MAX_NODES} XML nodes")),
        UnclosedRootNode | UnexpectedEndOfStream => (text.len(), "this is not valid XML: the file is cut short".into()),
        _ => {
            let place = error.pos();
            let line: usize = text.split_inclusive('\n').take(place.row as usize - 1).map(str::len).sum();
            let column: usize = text[line..].chars().take(place.col as usize - 1).map(char::len_utf8).sum();
            let cause = error.to_string().replace(&format!(" at {place}"), "");
            (line + column, format!("this is not valid XML: {cause}"))
        }
    }
}
