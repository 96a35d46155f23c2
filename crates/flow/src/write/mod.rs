//! The one thread that takes the workers' results in order, writes them, and commits.

mod by_row;
mod commit;
mod file;
mod group;
mod publish;
mod rejection;
mod relay;
mod structured;
mod timeout;
mod transaction;
mod upsert;

use std::sync::Arc;

use file::Growing;
pub use file::{FileTarget, Verified, copy_of};
pub use group::Group;
use piton_expr::Column;
use piton_model::Diagnostic;
pub use publish::Retractions;
use rejection::Sent;
use relay::Sessions;
pub use structured::FileWriter;
pub use timeout::timed;
use transaction::Transaction;

use crate::components::Operator;
use crate::pass::{BadRow, Piece, Product};
use crate::plan::{Plan, within};
use crate::reach::Turn;
use crate::read::{Chunk, extent};
use crate::restart::{Commits, Cut, Loaded, Progress, Reached, Recalled, Staged, Start};
use crate::run::Context;
use crate::{Extent, Report, Stopped};

pub struct Writer<'a, 'c> {
    context: &'a Context<'c>,
    plan: &'a Plan<'a>,
    /// One for each group, as are the groups of `progress`.
    transactions: Vec<Transaction<'a>>,
    files: Vec<(&'a FileTarget<'a>, Growing)>,
    /// One for each node.
    tallies: Vec<Tally>,
    /// The end of the last chunk that was written whole.
    reached: Vec<Reached>,
    /// The rows read of the chunk after it.
    begun: u64,
    progress: Progress,
    /// One for each node.
    turns: Vec<Turn>,
    /// A command may have run although it seemed to fail.
    has_lost_a_reply: bool,
    sessions: Sessions,
}

#[derive(Clone, Default)]
struct Tally {
    counted: u64,
    dropped: u64,
    records: Vec<Vec<Column>>,
}

impl<'a, 'c> Writer<'a, 'c> {
    /// This is where an attempt first changes anything.
    pub fn begin(
        plan: &'a Plan<'a>,
        groups: &'a [Group],
        files: &'a [FileTarget<'a>],
        recalled: &[Recalled],
        start: Start,
        turns: Vec<Turn>,
        context: &'a Context<'c>,
    ) -> Result<Self, Diagnostic> {
        let mut writer = Writer {
            context,
            plan,
            transactions: Vec::new(),
            files: Vec::new(),
            tallies: vec![Tally::default(); plan.nodes.len()],
            reached: start.from.sources,
            begun: 0,
            progress: Progress::default(),
            turns,
            has_lost_a_reply: false,
            sessions: Sessions::Undecided(Default::default()),
        };
        for (node, tally) in plan.nodes.iter().zip(&mut writer.tallies) {
            let counted = start.from.counts.iter().find(|(component, _)| *component == node.component.name);
            tally.counted = counted.map_or(0, |(_, rows)| *rows);
        }
        for ((group, fact), recalled) in groups.iter().zip(start.cuts).zip(recalled) {
            // A marker for other tables still guards those, which a later round of a loop may write.
            let is_elsewhere = |cut: &Cut| cut.has_table_rows() && !cut.tables.iter().any(|table| group.writes(table));
            let checked = recalled.foreign.iter().filter(|(_, cut)| !cut.as_ref().is_some_and(is_elsewhere));
            let stale = checked.map(|(run, _)| run.clone()).filter(|run| *run != context.restart.run);
            let transaction = Transaction::new(group, fact.as_ref(), stale.collect());
            let connected = transaction.connected(context);
            let connection = connected.map(|connected| connected.name().to_owned());
            let marked = connected.is_some_and(|connected| connected.markers.is_some());
            writer.progress.groups.push(Commits { connection, marked, fact, ..Commits::default() });
            writer.transactions.push(transaction);
        }
        writer.progress.files =
            files.iter().map(|file| Staged { temporary: file.temporary.clone(), appended: None }).collect();
        // What the last attempt saved may no longer hold, and must not be trusted after a crash in this one.
        if context.restart.saved.as_ref().is_some_and(|saved| *saved != writer.progress) {
            writer.save()?;
        }
        files.iter().try_for_each(|file| file.check_append(plan.file(file.node)))?;
        let mut verified = start.files.into_iter().flatten();
        for file in files {
            writer.files.push((file, file.begin(plan.file(file.node), verified.next())?));
        }
        Ok(writer)
    }

    /// Notes that `source` is read next, unless this attempt resumed inside it. Returns where it stands.
    pub fn enter(&mut self, source: usize, beginning: Reached) -> Option<Reached> {
        if source == self.reached.len() {
            self.reached.push(beginning);
        }
        self.reached.get(source).filter(|_| source + 1 == self.reached.len()).cloned()
    }

    /// Takes the next chunk's results, or None when time has passed without any.
    pub fn take(&mut self, product: Option<Product>) -> Result<(), Stopped> {
        if self.context.host.cancel().is_cancelled() {
            return Err(Stopped::cancelled());
        }
        if let Some(Product { chunk, pieces, bad_row }) = product {
            if bad_row.as_ref().is_some_and(|bad| !bad.casts_doubt) {
                self.salvage()?;
            }
            self.begun = bad_row.as_ref().map_or(chunk.rows, |bad| bad.row + 1) as u64;
            if !chunk.end.gathered {
                self.context.rows_read.set(self.context.rows_read.get() + self.begun);
            }
            self.open_in_order()?;
            let chunk = Arc::new(chunk);
            let later = self.write(pieces, &chunk)?;
            if let Some(bad) = later.or(bad_row) {
                // The database may yet reject an earlier row.
                self.flush()?;
                return Err((*bad.diagnostic).into());
            }
            (self.reached[chunk.start.source], self.begun) = (chunk.end.clone(), 0);
            self.report();
        }
        self.commit_if_due()
    }

    /// Two flows that took the write locks of two SQLite files in opposite orders would wait for each other.
    fn open_in_order(&mut self) -> Result<(), Diagnostic> {
        if self.transactions.len() > 1 {
            let mut ordered: Vec<_> = self.transactions.iter_mut().collect();
            ordered.sort_by_key(|transaction| transaction.group.database);
            ordered.into_iter().try_for_each(|transaction| transaction.open(self.context))?;
        }
        Ok(())
    }

    /// With the rows that are not committed yet.
    pub fn loaded(&self) -> impl Iterator<Item = &Loaded> {
        self.transactions.iter().flat_map(|transaction| &transaction.loaded)
    }

    pub fn report_tallies(&self) {
        let sources = extent::sources(self.context.flow).zip(&self.reached);
        let mut tallies: Vec<_> = sources.map(|(source, end)| (source.name.clone(), end.rows)).collect();
        tallies.last_mut().into_iter().for_each(|(_, rows)| *rows += self.begun);
        let committed = || self.progress.groups.iter().flat_map(|group| &group.fact).flat_map(|cut| &cut.tables);
        tallies.extend(self.loaded().map(|Loaded { component, .. }| {
            (component.clone(), committed().find(|table| table.component == *component).map_or(0, |table| table.rows))
        }));
        tallies.extend(self.files.iter().map(|(_, growing)| growing.tally()));
        let counters = self.plan.nodes.iter().zip(&self.tallies);
        let counters = counters.filter(|(node, _)| matches!(node.operator, Operator::RowCount));
        tallies.extend(counters.map(|(node, tally)| (node.component.name.clone(), tally.counted)));
        self.context.host.report(Report::Tallied(tallies));
    }

    fn report(&self) {
        self.report_tallies();
        let (read, committed) = (self.context.rows_read.get(), self.progress.rows_committed());
        let extent = Extent::of(self.context.flow, &self.reached, self.context.size.get());
        self.context.host.report(Report::Rows { read, committed, extent });
    }

    /// Returns the earliest bad row among those that waited for a database's answer.
    fn write(&mut self, pieces: Vec<(usize, Piece)>, chunk: &Arc<Chunk>) -> Result<Option<BadRow>, Diagnostic> {
        let mut waiting = by_row::Waiting::new();
        let bad_row = self.write_pieces(pieces, chunk, &mut waiting)?;
        let later = self.take_turns(waiting, chunk)?;
        Ok(bad_row.into_iter().chain(later).min_by_key(|bad| bad.row))
    }

    fn write_pieces(
        &mut self,
        pieces: Vec<(usize, Piece)>,
        chunk: &Arc<Chunk>,
        waiting: &mut by_row::Waiting,
    ) -> Result<Option<BadRow>, Diagnostic> {
        let plan = self.plan;
        let mut bad_rows = Vec::new();
        for (node, piece) in pieces {
            match piece {
                Piece::Count(rows) => self.tallies[node].counted += rows as u64,
                Piece::Dropped(rows) => self.tallies[node].dropped += rows as u64,
                Piece::Records(columns, rows) => {
                    self.tallies[node].records.push(columns);
                    self.tallies[node].counted += rows as u64;
                }
                Piece::Text(bytes, rows) => {
                    let (file, growing) =
                        self.files.iter_mut().find(|(file, _)| file.node == node).expect("each file is begun");
                    growing.write(&bytes, rows).map_err(|error| file.failed(error))?;
                }
                Piece::Bulk(encoded, rows) => self.load(encoded, Sent { node, rows, chunk: chunk.clone() })?,
                Piece::Gathered(rows) => {
                    plan.gathering(node).add(rows).map_err(|error| within(plan.nodes[node].component, error))?
                }
                Piece::RowByRow(rows) if self.turns[node] != Turn::Free => waiting.push((node, rows)),
                Piece::RowByRow(rows) => bad_rows.extend(self.write_row_by_row(node, rows, chunk, waiting)?),
            }
        }
        Ok(bad_rows.into_iter().min_by_key(|bad| bad.row))
    }

    fn transaction(&mut self, node: usize) -> &mut Transaction<'a> {
        let holds = |transaction: &&mut Transaction| transaction.group.place_of(node).is_some();
        self.transactions.iter_mut().find(holds).expect("each table is in a group")
    }

    pub fn flush(&mut self) -> Result<(), Diagnostic> {
        self.load_held()?;
        self.transactions.iter_mut().try_for_each(|transaction| transaction.flush(self.plan, self.context))
    }

    fn save(&self) -> Result<(), Diagnostic> {
        self.context.left_rows.set(self.progress.cuts().any(|cut| cut.has_table_rows()));
        self.context.host.save(&self.progress)
    }
}

/// Even a panic leaves no transaction open on a session that others will use.
impl Drop for Writer<'_, '_> {
    fn drop(&mut self) {
        self.transactions.iter_mut().for_each(|transaction| transaction.roll_back(self.context));
    }
}
