//! Traces a row that the database rejected in a bulk load back to its place in the source.

use std::sync::Arc;

use piton_connectors::database::DbError;
use piton_expr::RowFault;
use piton_model::Diagnostic;

use crate::plan::{Plan, within};
use crate::read::Chunk;
use crate::rows::{Rows, show};

const MOST_SHOWN: usize = 12;

/// Rows that the database has yet to answer for.
pub struct Sent {
    pub node: usize,
    pub rows: Rows,
    pub chunk: Arc<Chunk>,
}

/// `retry` loads rows one by one, in a transaction that is thrown away, for an error that names no row.
pub fn explain(
    error: DbError,
    sent: &[Sent],
    plan: &Plan,
    mut retry: impl FnMut(&Sent) -> Result<Vec<RowFault>, DbError>,
) -> Diagnostic {
    let (Some(first), Some(last)) = (sent.first(), sent.last()) else { return error.into() };
    let piece = error.piece.and_then(|piece| sent.get(piece));
    let component = plan.nodes[piece.unwrap_or(last).node].component;
    if !error.is_about_data {
        return within(component, error);
    }
    let told = piece.zip(error.row).filter(|(piece, row)| *row < piece.rows.len);
    // The rows before these are gone with the transaction, so only the same complaint is trusted.
    let search = || {
        let retried = sent.iter().map_while(|piece| Some((piece, retry(piece).ok()?)));
        let same = |fault: &&RowFault| error.message.contains(&fault.message) || fault.message.contains(&error.message);
        retried.filter_map(|(piece, faults)| Some((piece, faults.iter().find(same)?.row))).next()
    };
    let Some((piece, row)) = told.or_else(search) else {
        let (from, to) = (first.chunk.place(0), last.chunk.place(last.chunk.rows - 1));
        return within(component, Diagnostic::from(error).context(format!("between {from} and {to}")));
    };
    let columns = &plan.table(piece.node).0.columns;
    let words: Vec<_> = error.message.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let mut shown: Vec<_> = columns.iter().filter(|(_, name)| words.contains(&name.as_str())).collect();
    if shown.is_empty() {
        shown.extend(columns.iter().take(MOST_SHOWN));
    }
    let values: Vec<_> =
        shown.iter().map(|(slot, name)| format!("`{name}` = {}", show(piece.rows.column(slot.index), row))).collect();
    let cause = format!("the database rejected the row with {}: {}", values.join(", "), error.message);
    let problem = Diagnostic { help: error.help, ..piece.chunk.problem(piece.rows.origin(row), None, &cause) };
    within(plan.nodes[piece.node].component, problem)
}
