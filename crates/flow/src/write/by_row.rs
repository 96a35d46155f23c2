//! The components that wait for a database. They run here, and so does whatever follows them.

use std::sync::Arc;

use arrow_array::Array;
use piton_connectors::database::DbError;
use piton_expr::{FaultKind, RowFault};
use piton_model::{Diagnostic, Disposition, Dispositions, Output};

use super::Writer;
use crate::components::{Command, Operator};
use crate::pass::{BadRow, Flags, Outlet, codes};
use crate::plan::within;
use crate::reach::Turn;
use crate::read::Chunk;
use crate::rows::Rows;

const MOST_TIMED_WITH_REJECTS: usize = 500;

/// The rows that wait their turn, each with their node. Of two with the same origin, the earlier here goes first.
pub type Waiting = Vec<(usize, Rows)>;

impl Writer<'_, '_> {
    /// Takes the waiting rows in the order of the source rows that they came from.
    pub(super) fn take_turns(
        &mut self,
        mut waiting: Waiting,
        chunk: &Arc<Chunk>,
    ) -> Result<Option<BadRow>, Diagnostic> {
        let mut rejoining = Waiting::new();
        loop {
            rejoining.extend(waiting.extract_if(.., |(node, _)| self.turns[*node] == Turn::Rejoined));
            // Once nothing else waits, the first of these has all its rows.
            if let Some(node) = rejoining.iter().map(|(node, _)| *node).min().filter(|_| waiting.is_empty()) {
                let pieces = rejoining.extract_if(.., |(other, _)| *other == node).map(|(_, rows)| rows);
                waiting.push((node, Rows::in_order(&Vec::from_iter(pieces))));
            }
            let Some(first) = (0..waiting.len()).min_by_key(|&index| waiting[index].1.origin(0)) else {
                return Ok(None);
            };
            if self.context.host.cancel().is_cancelled() {
                return Err(DbError::cancelled().into());
            }
            let others = waiting.iter().enumerate().filter(|(index, _)| *index != first);
            let next = others.map(|(_, (_, rows))| rows.origin(0)).min().unwrap_or(usize::MAX);
            let (node, rows) = (waiting[first].0, &waiting[first].1);
            let before_next = || rows.count_before(next).max(1);
            let length = match (&self.plan.nodes[node].operator, self.turns[node]) {
                (Operator::Dimension(dimension), _) => dimension.independent(&rows.slice(0, before_next())),
                (_, Turn::Singly) => 1,
                _ => before_next(),
            };
            let (run, rest) = (rows.slice(0, length), rows.slice(length, rows.len - length));
            if rest.len == 0 {
                waiting.remove(first);
            } else {
                waiting[first].1 = rest;
            }
            let mut following = Waiting::new();
            if let Some(bad) = self.write_row_by_row(node, run, chunk, &mut following)? {
                return Ok(Some(bad));
            }
            waiting.splice(..0, following);
        }
    }

    pub(super) fn write_row_by_row(
        &mut self,
        node: usize,
        rows: Rows,
        chunk: &Arc<Chunk>,
        waiting: &mut Waiting,
    ) -> Result<Option<BadRow>, Diagnostic> {
        let (plan, context) = (self.plan, self.context);
        let mut pieces = Vec::new();
        let outlet = &mut Outlet { plan, node, input: 0, chunk, pieces: &mut pieces };
        let sent = match &plan.nodes[node].operator {
            Operator::Command(command) => self.run_command(command, &rows, outlet)?,
            Operator::Lookup(lookup) => {
                self.show_writes(lookup.by_key.as_ref().expect("no other lookup waits").probe.database())?;
                lookup.ask(rows, outlet, context)
            }
            Operator::Dimension(dimension) => {
                self.show_writes(dimension.probe.database())?;
                dimension.ask(rows, outlet, context)
            }
            _ => self.store(&rows, chunk, outlet)?,
        };
        let later = self.write_pieces(pieces, chunk, waiting)?;
        Ok(sent.err().into_iter().chain(later).min_by_key(|bad| bad.row))
    }

    /// Lets a query on that database's session see all that the flow has done there.
    fn show_writes(&mut self, database: usize) -> Result<(), Diagnostic> {
        let Some(transaction) = self.transactions.iter_mut().find(|each| each.group.database == Some(database)) else {
            return Ok(());
        };
        transaction.open(self.context)?;
        transaction.flush(self.plan, self.context)
    }

    fn store(
        &mut self,
        rows: &Rows,
        chunk: &Arc<Chunk>,
        outlet: &mut Outlet,
    ) -> Result<Result<(), BadRow>, Diagnostic> {
        let (plan, context, node) = (self.plan, self.context, outlet.node);
        let (destination, sink) = plan.table(node);
        let mut faults = Vec::new();
        if sink.rejected != Disposition::FailComponent {
            // Each rejected row takes requests of its own.
            let step = if sink.timeout > 0 { MOST_TIMED_WITH_REJECTS } else { rows.len.max(1) };
            for start in (0..rows.len).step_by(step) {
                let part = rows.slice(start, step.min(rows.len - start));
                let found = self.in_time(node, |transaction| transaction.load_each(plan, node, &part, context))?;
                faults.extend(
                    found.into_iter().map(|(column, fault)| (column, RowFault { row: start + fault.row, ..fault })),
                );
            }
        } else if let Some(fault) = (0..rows.len).find_map(|row| null_key(plan.table(node), rows, row)) {
            faults.push(fault);
        } else if sink.keys.is_empty() {
            match sink.loader.encode(&rows.gather(&destination.slots), rows.len) {
                Ok(encoded) => self.load(encoded, super::Sent { node, rows: rows.clone(), chunk: chunk.clone() })?,
                Err((column, fault)) => faults.push((Some(column), fault)),
            }
        } else {
            self.in_time(node, |transaction| transaction.stage(plan, node, rows.clone(), chunk, context))?;
        }
        let mut flags = Flags::default();
        for (column, fault) in faults {
            let slot = column.map(|column| &destination.columns[column].0);
            let has_value = slot.is_some_and(|slot| rows.column(slot.index).array.is_valid(fault.row));
            flags.add(
                [fault],
                slot,
                Dispositions::both(sink.rejected),
                if has_value { codes::MISFIT } else { codes::REJECTED },
            );
        }
        Ok(outlet.dispose(rows, flags).and_then(|keep| outlet.send(Output::Main, rows, keep.as_ref())))
    }

    fn run_command(
        &mut self,
        command: &Command,
        rows: &Rows,
        outlet: &mut Outlet,
    ) -> Result<Result<(), BadRow>, Diagnostic> {
        let (plan, context, node) = (self.plan, self.context, outlet.node);
        let (rows, columns) = match command.bind(rows, outlet) {
            Ok(bound) => bound,
            Err(bad) => return Ok(Err(bad)),
        };
        if outlet.chunk.start < command.has || rows.len == 0 {
            return Ok(command.route(rows, Default::default(), outlet));
        }
        let group = self.transactions.iter().position(|each| each.group.place_of(node).is_some());
        let group = group.expect("each command is in a group");
        let target = self.transactions[group].group.place_of(node).expect("it was found there");
        let is_opaque = self.transactions[group].group.targets[target].writes.opaque.is_some();
        let is_borrowed = self.transactions[group].connected(context).is_some_and(|connected| connected.borrowed);
        if is_opaque && !is_borrowed && self.progress.groups[group].calling.is_none() {
            self.progress.groups[group].calling = Some(plan.nodes[node].component.name.clone());
            self.save()?;
        }
        let transaction = &mut self.transactions[group];
        transaction.open(context)?;
        transaction.flush(plan, context)?;
        let mut session = context.databases.session(transaction.group.database.expect("a command has a database"));
        let is_cancelled = || context.host.cancel().is_cancelled();
        let outcome = match is_opaque {
            true => command.call_each(&mut *session, &columns, rows.len, &is_cancelled),
            false => command.execute(&mut *session, &columns, rows.len, &is_cancelled),
        };
        let executed = outcome.map_err(|error| {
            self.has_lost_a_reply |= error.leaves_doubt();
            let place = |row| outlet.chunk.place(rows.origin(row));
            let span = || format!("between {} and {}", place(0), place(rows.len - 1));
            let place = error.row.map_or_else(span, place);
            within(plan.nodes[node].component, Diagnostic::from(error).context(place))
        })?;
        transaction.loaded[target].rows += (rows.len - executed.rejected.len()) as u64;
        Ok(command.route(rows, executed, outlet))
    }
}

/// No row has a null key, so such a row would be added again by every run.
pub fn null_key(
    (destination, sink): (&crate::components::Destination, &crate::components::TableSink),
    rows: &Rows,
    row: usize,
) -> Option<(Option<usize>, RowFault)> {
    let key = sink.keys.iter().find(|&&key| rows.column(destination.slots[key]).array.is_null(row))?;
    Some((Some(*key), RowFault { row, kind: FaultKind::Error, message: "a key cannot be null".into() }))
}
