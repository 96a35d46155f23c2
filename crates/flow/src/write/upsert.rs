//! A transaction's destinations that update and insert by key.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::UInt32Array;
use piton_connectors::database::{Database, DbError, Upsert};
use piton_expr::RowFault;
use piton_model::Diagnostic;

use super::by_row::null_key;
use super::rejection::Sent;
use super::transaction::Transaction;
use crate::components::key_bytes;
use crate::plan::Plan;
use crate::read::Chunk;
use crate::rows::Rows;
use crate::run::Context;

impl Transaction<'_> {
    fn with_upsert<T>(
        &mut self,
        plan: &Plan,
        node: usize,
        context: &Context,
        work: impl FnOnce(&mut Upsert, &mut dyn Database) -> Result<T, DbError>,
    ) -> Result<T, DbError> {
        let mut session = self.session(context)?;
        let place = self.group.place_of(node).expect("a table's rows go to its own group");
        let upsert = match &mut self.upserts[place] {
            Some(upsert) => upsert,
            none => {
                let ((destination, sink), table) = (plan.table(node), self.group.targets[place].table());
                none.insert(Upsert::open(
                    &mut *session,
                    table,
                    (&destination.fields(), &sink.keys),
                    sink.options,
                    node,
                )?)
            }
        };
        work(upsert, &mut *session)
    }

    /// Sends rows that reach their table at the next flush.
    pub fn stage(
        &mut self,
        plan: &Plan,
        node: usize,
        rows: Rows,
        chunk: &Arc<Chunk>,
        context: &Context,
    ) -> Result<(), Diagnostic> {
        // Another table's rows may refer to these, or these to those.
        if self.unanswered.last().is_some_and(|sent| sent.node != node) {
            self.flush(plan, context)?;
        }
        let (destination, sink) = plan.table(node);
        self.note(node, destination, sink, &rows, 0..rows.len, context);
        let columns = rows.gather(&destination.slots);
        let outcome = self.with_upsert(plan, node, context, |upsert, db| upsert.stage(db, &columns, rows.len));
        let piece = Some(self.unanswered.len());
        self.unanswered.push(Sent { node, rows, chunk: chunk.clone() });
        outcome.map_err(|error| self.explain(DbError { piece, ..error }, plan, context))?;
        self.flush_if_full(plan, context)
    }

    /// The node whose rows wait in its temporary table, if any do.
    pub(super) fn staged(&self, plan: &Plan) -> Option<usize> {
        self.unanswered.last().map(|sent| sent.node).filter(|&node| !plan.table(node).1.keys.is_empty())
    }

    pub(super) fn merge(&mut self, plan: &Plan, node: usize, context: &Context) -> Result<(), DbError> {
        self.with_upsert(plan, node, context, Upsert::merge)
    }

    /// Returns the rows that are not stored. A key's rows are stored apart, so that the database judges each of them.
    pub(super) fn upsert_each(
        &mut self,
        plan: &Plan,
        node: usize,
        rows: &Rows,
        context: &Context,
    ) -> Result<Vec<RowFault>, DbError> {
        let (destination, sink) = plan.table(node);
        let columns = rows.gather(&destination.slots);
        let keys: Vec<_> = sink.keys.iter().map(|&key| &columns[key]).collect();
        let (mut faults, mut parts, mut seen) = (Vec::new(), vec![Vec::new()], HashSet::new());
        for row in 0..rows.len {
            if let Some((_, fault)) = null_key((destination, sink), rows, row) {
                faults.push(fault);
                continue;
            }
            if let Some(key) = seen.replace(key_bytes(&keys, row)) {
                seen = HashSet::from([key]);
                parts.push(Vec::new());
            }
            parts.last_mut().expect("there is always one").push(row as u32);
        }
        for part in parts.into_iter().map(UInt32Array::from) {
            let columns: Vec<_> = columns.iter().map(|column| column.take(&part)).collect();
            let rejected =
                self.with_upsert(plan, node, context, |upsert, db| upsert.store_each(db, &columns, part.len()))?;
            faults.extend(rejected.into_iter().map(|fault| RowFault { row: part.value(fault.row) as usize, ..fault }));
        }
        faults.sort_by_key(|fault| fault.row);
        Ok(faults)
    }

    /// Drops the temporary tables.
    pub(super) fn close_upserts(&mut self, db: &mut dyn Database) -> Result<(), DbError> {
        self.upserts.iter_mut().filter_map(Option::take).try_for_each(|upsert| upsert.close(db))
    }
}
