//! YAML as a tree in which every node has its place in the file.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use piton_model::{Diagnostic, SourceFile, Span};
use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle, ScanError, StructureStyle};

use crate::problems::{Loaded, all, problem};
use crate::source::MAX_DEPTH;

/// What aliases may add to a file: a byte of text counts as 1, and a node as `NODE_WEIGHT`.
const MAX_ALIAS_WEIGHT: usize = 16 << 20;
const NODE_WEIGHT: usize = 16;

#[derive(Clone)]
pub struct Node {
    pub span: Span,
    shape: Rc<Shape>,
    weight: usize,
    height: usize,
}

pub enum Shape {
    /// A key with nothing after it.
    Empty,
    /// Only a plain scalar, one without quotes, can be a number, a boolean or null.
    Scalar {
        text: String,
        plain: bool,
    },
    List(Vec<Node>),
    Map(Vec<Entry>),
}

#[derive(Clone)]
pub struct Entry {
    pub name: String,
    pub key: Node,
    pub value: Node,
}

impl Node {
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    fn new(span: Span, shape: Shape) -> Self {
        let (bytes, children): (usize, Vec<&Node>) = match &shape {
            Shape::Empty => (0, Vec::new()),
            Shape::Scalar { text, .. } => (text.len(), Vec::new()),
            Shape::List(items) => (0, items.iter().collect()),
            Shape::Map(entries) => (0, entries.iter().flat_map(|entry| [&entry.key, &entry.value]).collect()),
        };
        let weight = NODE_WEIGHT + bytes + children.iter().map(|child| child.weight).sum::<usize>();
        let height = children.iter().map(|child| child.height + 1).max().unwrap_or(0);
        Node { span, shape: Rc::new(shape), weight, height }
    }
}

/// A list or mapping whose end has not been reached.
struct Open {
    start: usize,
    anchor: usize,
    bracketed: bool,
    children: Vec<Node>,
}

pub fn parse(file: &Arc<SourceFile>) -> Loaded<Node> {
    let span = |range| Span { file: file.clone(), range };
    let (mut open, mut anchors, mut root) = (Vec::<Open>::new(), HashMap::<usize, Node>::new(), None::<Node>);
    let mut aliased = 0;
    let options = granit_parser::options! { emit_comments: false };
    for event in Parser::new_from_str_with_options(&file.text, options) {
        let (event, place) = event.map_err(|error| syntax_error(file, &error))?;
        let here = span(place.byte_range().unwrap_or_default());
        if event.tag().is_some_and(|tag| !tag.is_yaml_core_schema_tag("str")) {
            let at = place.tag_span().and_then(|tag| tag.byte_range()).map_or(here, span);
            return Err(problem(&at, "YAML takes a leading `!` for a tag").help("put the value in quotes").into());
        }
        let (node, anchor) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let plain = matches!(style, ScalarStyle::Plain { .. }) && tag.is_none();
                let written = file.text.get(here.range.clone()).unwrap_or_default();
                let cut = value.matches('(').count() > value.matches(')').count()
                    && file.text.get(here.range.end..).is_some_and(|rest| rest.starts_with(','));
                if plain && cut && open.last().is_some_and(|parent| parent.bracketed) {
                    let problem = problem(&here, "inside `{ }` or `[ ]`, a comma ends the value");
                    return Err(problem.help("put the value in quotes").into());
                }
                let absent = plain && (value.is_empty() || value == "~" && written != "~");
                let shape = if absent { Shape::Empty } else { Shape::Scalar { text: value.into_owned(), plain } };
                (Node::new(here, shape), anchor_id)
            }
            Event::SequenceStart { style, anchor_id, .. } | Event::MappingStart { style, anchor_id, .. } => {
                check_depth(open.len() + 1, &here)?;
                let bracketed = style == StructureStyle::Flow;
                open.push(Open { start: here.range.start, anchor: anchor_id, bracketed, children: Vec::new() });
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(Open { start, anchor, bracketed, children }) = open.pop() else { continue };
                // A block is pointed at by its first line.
                let first_line = || start + file.text[start..].find(['\r', '\n']).unwrap_or(file.text.len() - start);
                let end = if bracketed { here.range.end } else { first_line() };
                let is_list = matches!(event, Event::SequenceEnd { .. });
                let shape = if is_list { Shape::List(children) } else { Shape::Map(entries(&children)?) };
                (Node::new(span(start..end), shape), anchor)
            }
            Event::Alias { anchor_id, .. } => {
                let node =
                    anchors.get(&anchor_id).ok_or_else(|| problem(&here, "an alias is inside its own anchor"))?;
                check_depth(open.len() + node.height, &here)?;
                aliased += node.weight;
                if aliased > MAX_ALIAS_WEIGHT {
                    let limit = MAX_ALIAS_WEIGHT >> 20;
                    return Err(problem(&here, format!("aliases expand past the limit of {limit} MiB")).into());
                }
                (node.clone(), 0)
            }
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, node.clone());
        }
        match open.last_mut() {
            Some(parent) => parent.children.push(node),
            None if matches!(node.shape(), Shape::Empty) => {}
            None if root.is_none() => root = Some(node),
            None => {
                return Err(problem(&node.span, "a file holds one package, but a second document starts here").into());
            }
        }
    }
    root.ok_or_else(|| problem(&span(0..0), "the package is empty").help("add `steps:`, with a list of steps").into())
}

fn check_depth(depth: usize, span: &Span) -> Result<(), Diagnostic> {
    if depth > MAX_DEPTH {
        return Err(problem(span, format!("the package is nested deeper than the limit of {MAX_DEPTH} levels")));
    }
    Ok(())
}

/// Pairs keys with values, and merges in the mappings under `<<`.
fn entries(children: &[Node]) -> Loaded<Vec<Entry>> {
    let mut seen = HashSet::new();
    let mut entries = all(children.as_chunks().0.iter().map(|[key, value]| {
        let Shape::Scalar { text, .. } = key.shape() else {
            let problem = problem(&key.span, "a key must be a name");
            return Err(problem.help("put a value that starts with `{{` in quotes").into());
        };
        if !seen.insert(text.clone()) {
            return Err(problem(&key.span, format!("the key `{text}` is given twice")).into());
        }
        let mut value = value.clone();
        if matches!(value.shape(), Shape::Empty) {
            value.span = key.span.clone();
        }
        Ok(Entry { name: text.clone(), key: key.clone(), value })
    }))?;
    if let Some(index) = entries.iter().position(|entry| entry.key.plain() == Some("<<")) {
        for merged in entries.remove(index).value.one_or_more() {
            entries.extend(merged.entries()?.iter().filter(|entry| seen.insert(entry.name.clone())).cloned());
        }
    }
    Ok(entries)
}

fn syntax_error(file: &Arc<SourceFile>, error: &ScanError) -> Diagnostic {
    let offset = error.marker().byte_offset().unwrap_or(0);
    let mut start = file.text.floor_char_boundary(offset);
    // The parser blames the value before a line that is indented with a tab.
    if error.kind().to_string().contains("found a tab") {
        start += file.text[start..].find('\t').unwrap_or(0);
    }
    let found = file.text[start..].chars().next();
    let span = Span { file: file.clone(), range: start..start + found.map_or(0, char::len_utf8) };
    let help = match found {
        _ if file.text[..start].trim_end_matches(' ').ends_with('\t') || found == Some('\t') => {
            "indent with spaces, not tabs"
        }
        Some('`') => "remove the ``` lines that were copied with the text, or put the value in quotes",
        Some('@') => "put a value that starts with `@` or `{{` in quotes",
        _ => {
            "check the indentation, and put a value in single quotes if it holds `: `, `\\` or `\"`, or starts with a sign"
        }
    };
    problem(&span, format!("this is not valid YAML: {}", error.kind())).help(help)
}
