//! The items of a loop over listed values or XML nodes. They are recorded as rows, so a resume does not select anew.

use std::sync::Arc;

use piton_checkpoint::Content;
use piton_expr::{Batch, Column, Value, VariableName};
use piton_model::{Diagnostic, Enumerator, LoopMapping, NodeEnumerator, ResultColumn, TextSource};
use uppsala::{Parser, XPathEvaluator, XPathValue};

use crate::context::{Declared, any_text, has_password};
use crate::tasks::{Work, read_text};

const MAX_DOCUMENT_BYTES: u64 = 64 << 20;
/// Enough for some passes over the largest document, but not for an XPath whose work grows with its square.
const MAX_NODE_VISITS: usize = 200_000_000;

/// The items of any loop but one over files.
pub fn rows(items: &Enumerator, mappings: &[LoopMapping], work: &Work) -> Result<Arc<Batch>, Diagnostic> {
    Ok(match items {
        Enumerator::Rows { variable } => work.view.recordset(variable)?,
        Enumerator::Items(rows) => as_batch(rows).into(),
        Enumerator::Nodes(nodes) => as_batch(&select_nodes(nodes, mappings, work)?).into(),
        Enumerator::Files(_) => Arc::default(),
    })
}

/// Whether listed values or nodes must stay out of the checkpoint. A recordset's variable knows that itself.
pub fn holds_secrets(items: &Enumerator, rows: &Arc<Batch>, mappings: &[LoopMapping], work: &Work) -> bool {
    let is_sensitive = |mapping: &LoopMapping| {
        Declared::require(work.frame.site, &VariableName::parse(&mapping.variable)).is_ok_and(|to| to.is_sensitive())
    };
    !matches!(items, Enumerator::Rows { .. })
        && (mappings.iter().any(is_sensitive) || any_text(&Content::Rows(rows.clone()), has_password))
}

fn as_batch(rows: &[Vec<Value>]) -> Batch {
    let first = rows.first().map_or(&[][..], Vec::as_slice);
    let column = |(index, like): (usize, &Value)| {
        Column::from_values(like.data_type, &rows.iter().map(|row| row[index].clone()).collect::<Vec<_>>())
    };
    Batch {
        names: (0..first.len()).map(|index| index.to_string()).collect(),
        columns: first.iter().enumerate().map(column).collect(),
        rows: rows.len(),
    }
}

fn select_nodes(nodes: &NodeEnumerator, mappings: &[LoopMapping], work: &Work) -> Result<Vec<Vec<Value>>, Diagnostic> {
    let view = &work.view;
    let (name, text) = read_document(&nodes.document, work)?;
    let parsed = Parser::new().with_forbid_dtd(true).parse(text.trim_start());
    let mut document = parsed.map_err(|error| Diagnostic::new(format!("cannot read {name} as XML: {error}")))?;
    document.prepare_xpath();
    let evaluator = XPathEvaluator::new().with_max_node_visits(MAX_NODE_VISITS);
    let select = |from, xpath: &str| {
        let selected = evaluator.select_nodes(&document, from, xpath);
        selected.map_err(|error| Diagnostic::new(format!("cannot select nodes by `{xpath}`: {error}")))
    };
    let text_of = |&node: &_| Value::text(XPathValue::NodeSet(vec![node]).to_string_value(&document));
    let xpath = read_text(&nodes.xpath, view)?;
    let selected = select(document.root(), xpath.trim())?;
    if selected.is_empty() {
        work.warn(format!(
            "no node of {name} matches `{xpath}`; an element in a namespace needs *[local-name()='name']"
        ));
    }
    let Some(inner) = &nodes.inner_xpath else { return Ok(selected.iter().map(|node| vec![text_of(node)]).collect()) };
    let inner = read_text(inner, view)?;
    let needed = |mapping: &LoopMapping| if let ResultColumn::Index(index) = mapping.column { index + 1 } else { 0 };
    let width = mappings.iter().map(needed).max().unwrap_or(0);
    let values = |(&node, number): (&_, usize)| {
        let hits = select(node, inner.trim())?;
        let mapped = hits.get(..width).ok_or_else(|| {
            Diagnostic::new(format!(
                "`{inner}` finds {} values in item {number}, but the loop needs {width}",
                hits.len()
            ))
        })?;
        Ok(mapped.iter().map(text_of).collect())
    };
    selected.iter().zip(1..).map(values).collect()
}

/// What messages call it, and its text.
fn read_document(source: &TextSource, work: &Work) -> Result<(String, String), Diagnostic> {
    let TextSource::File(location) = source else { return Ok(("the document".into(), read_text(source, &work.view)?)) };
    let path = work.view.location(location)?;
    let cannot = |cause: String| Diagnostic::new(format!("cannot read {}: {cause}", path.display()));
    if path.metadata().is_ok_and(|found| found.len() > MAX_DOCUMENT_BYTES) {
        return Err(cannot(format!("it is over the limit of {} MiB for an XML document", MAX_DOCUMENT_BYTES >> 20)));
    }
    let bytes = std::fs::read(&path).map_err(|error| cannot(error.to_string()))?;
    match declared_encoding(&bytes).unwrap_or(encoding_rs::UTF_8).decode(&bytes) {
        (text, _, false) => Ok((path.display().to_string(), text.into_owned())),
        (_, encoding, true) => Err(cannot(format!("it is not {} text", encoding.name()))),
    }
}

/// A declaration that reads as ASCII is not in UTF-16, whatever it says.
fn declared_encoding(bytes: &[u8]) -> Option<&'static encoding_rs::Encoding> {
    let declaration = str::from_utf8(bytes.strip_prefix(b"<?xml")?.split(|&byte| byte == b'>').next()?).ok()?;
    let label = declaration.split_once("encoding")?.1.split(['"', '\'']).nth(1)?;
    encoding_rs::Encoding::for_label(label.as_bytes()).filter(|encoding| encoding.is_ascii_compatible())
}
