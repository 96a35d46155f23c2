//! The text of elements and attributes.

use roxmltree::{ExpandedName, Node};

use super::PITON;
use super::output::is_forbidden;
use crate::ReadError;

const ESCAPE_LENGTH: usize = "_x0000_".len();

pub(super) fn attribute<'n>(node: Node, name: impl Into<ExpandedName<'n, 'n>>) -> Option<String> {
    node.attribute(name).map(|value| unescape(node, value))
}

pub(super) fn required<'n>(node: Node, name: impl Into<ExpandedName<'n, 'n>>) -> Result<String, ReadError> {
    let name = name.into();
    attribute(node, name).ok_or_else(|| {
        ReadError::at(node, format_args!("the {} element has no {} attribute", node.tag_name().name(), name.name()))
    })
}

pub(super) fn text(node: Node) -> String {
    unescape(node, &node.children().filter(Node::is_text).filter_map(|child| child.text()).collect::<String>())
}

pub(super) fn unknown(node: Node) -> ReadError {
    ReadError::at(node, format_args!("a checkpoint has no {} element here", node.tag_name().name()))
}

/// Whether piton wrote the document, rather than SSIS.
pub(super) fn is_ours(node: Node) -> bool {
    node.document().root_element().has_attribute((PITON, "Version"))
}

/// The character that a leading `_x001F` names, if it is one that is written so. The closing `_` is not looked at,
/// because escaping the next character may put one there.
pub(super) fn escape_at(text: &str) -> Option<char> {
    let digits = text.strip_prefix("_x")?.get(..4).filter(|digits| !digits.starts_with('+'))?;
    char::from_u32(u32::from_str_radix(digits, 16).ok()?).filter(|&named| named == '_' || is_forbidden(named))
}

pub(super) fn unescape(node: Node, mut text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    while let Some(start) = text.find("_x") {
        plain.push_str(&text[..start]);
        text = &text[start..];
        let escaped = escape_at(text).filter(|_| text[ESCAPE_LENGTH - 1..].starts_with('_') && is_ours(node));
        plain.push(escaped.unwrap_or('_'));
        text = &text[escaped.map_or(1, |_| ESCAPE_LENGTH)..];
    }
    plain + text
}
