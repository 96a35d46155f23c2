//! One chunk's passage through the components, and what becomes of its faulty rows.

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use piton_connectors::database::Encoded;
use piton_expr::{Column, DataType, FaultKind, Locale, RowFault, Value, cast};
use piton_model::{Diagnostic, Disposition, Dispositions, Output};

use crate::components::Operator;
use crate::plan::{Plan, Slot, within};
use crate::read::Chunk;
use crate::rows::{Rows, both};

/// SSIS's `ErrorCode` for an error and for a truncation.
#[derive(Clone, Copy)]
pub struct Codes(i32, i32);

pub mod codes {
    use super::Codes;

    pub const GENERAL: Codes = Codes(-1071607767, -1071607766);
    pub const CONVERSION: Codes = Codes(-1071607681, -1071607680);
    pub const QUERY: Codes = Codes(-1071607694, -1071607693);
    pub const FLAT_FILE: Codes = Codes(-1071607676, -1071607675);
    pub const NO_MATCH: Codes = Codes(-1071607778, -1071607778);
    pub const NULL_CONDITION: Codes = Codes(-1071607764, -1071607764);
    /// A value that its column cannot hold.
    pub const MISFIT: Codes = Codes(-1071607689, -1071607688);
    pub const COMMAND: Codes = Codes(-1071607696, -1071607696);
    pub const PARAMETER: Codes = Codes(-1071607703, -1071607701);
    pub const REJECTED: Codes = Codes(-1071607685, -1071607685);
}

/// What a component hands to the thread that writes.
pub enum Piece {
    Count(usize),
    /// So many rows were redirected to an error output that leads nowhere.
    Dropped(usize),
    Text(Vec<u8>, usize),
    Records(Vec<Column>, usize),
    Bulk(Encoded, Rows),
    /// Rows whose way on depends on a database, or that must reach it in their turn.
    RowByRow(Rows),
    Gathered(piton_gather::Prepared),
}

/// A row that fails the flow.
pub struct BadRow {
    /// Its place in the chunk.
    pub row: usize,
    pub diagnostic: Box<Diagnostic>,
    /// The rows before it may have been misread.
    pub casts_doubt: bool,
}

pub struct Product {
    pub chunk: Chunk,
    /// Each with its node. If there is a bad row, these come from the rows before it.
    pub pieces: Vec<(usize, Piece)>,
    pub bad_row: Option<BadRow>,
}

/// Takes a chunk from its source through everything that follows.
pub fn pass(plan: &Plan, node: usize, chunk: Chunk) -> Product {
    let give = |limit, outlet: &mut Outlet| match &plan.nodes[node].operator {
        Operator::Source(source) => source.apply(limit, outlet),
        Operator::Gathering(gathering) => gathering.give(limit, outlet),
        _ => unreachable!("no other component has chunks"),
    };
    let mut bad_row: Option<BadRow> = None;
    loop {
        // A later component may fail on an earlier row, so try again with the rows before the bad one.
        let limit = bad_row.as_ref().map_or(chunk.rows, |bad| bad.row);
        let mut pieces = Vec::new();
        match give(limit, &mut Outlet { plan, node, input: 0, chunk: &chunk, pieces: &mut pieces }) {
            Ok(()) => return Product { chunk, pieces, bad_row },
            Err(earlier) => bad_row = Some(earlier),
        }
    }
}

/// The faults that a component found and does not ignore.
#[derive(Default)]
pub struct Flags<'a>(Vec<Flag<'a>>);

struct Flag<'a> {
    fault: RowFault,
    column: Option<&'a Slot>,
    redirect: bool,
    code: i32,
}

pub fn disposition_of(fault: &RowFault, dispositions: Dispositions) -> Disposition {
    match fault.kind {
        FaultKind::Error => dispositions.error,
        // Setting this row aside would leave the misread ones in.
        FaultKind::DateOrder => Disposition::FailComponent,
        FaultKind::Truncation => dispositions.truncation,
    }
}

impl<'a> Flags<'a> {
    pub fn add(
        &mut self,
        faults: impl IntoIterator<Item = RowFault>,
        column: Option<&'a Slot>,
        dispositions: Dispositions,
        codes: Codes,
    ) {
        for fault in faults {
            let disposition = disposition_of(&fault, dispositions);
            if disposition != Disposition::IgnoreFailure {
                let code = if fault.kind == FaultKind::Error { codes.0 } else { codes.1 };
                self.0.push(Flag { fault, column, redirect: disposition == Disposition::RedirectRow, code });
            }
        }
    }

    /// The row, column and cause of the earliest.
    pub fn first(&self) -> Option<(usize, Option<&str>, &str)> {
        let flag = self.0.iter().min_by_key(|flag| flag.fault.row)?;
        Some((flag.fault.row, flag.name(), &flag.fault.message))
    }
}

impl Flag<'_> {
    fn casts_doubt(&self) -> bool {
        self.fault.kind == FaultKind::DateOrder
    }

    fn name(&self) -> Option<&str> {
        self.column.map(|slot| slot.name.as_str())
    }

    /// The lineage ID where the package gives it as a number, or else the slot's number. Zero is the whole row.
    fn column_id(&self) -> i32 {
        self.column
            .map_or(0, |slot| slot.lineage.as_ref().and_then(|id| id.parse().ok()).unwrap_or(slot.index as i32 + 1))
    }
}

/// The outputs of one node, for one chunk.
pub struct Outlet<'a> {
    pub plan: &'a Plan<'a>,
    pub node: usize,
    /// Which of its inputs the rows came by.
    pub input: usize,
    pub chunk: &'a Chunk,
    pub pieces: &'a mut Vec<(usize, Piece)>,
}

impl Outlet<'_> {
    pub fn locale(&self) -> Locale {
        self.plan.locale
    }

    pub fn hand_over(&mut self, piece: Piece) {
        self.pieces.push((self.node, piece));
    }

    /// As [`Self::dispose`], for the first `limit` rows of a chunk.
    pub fn sound_rows(&mut self, rows: &Rows, mut flags: Flags, limit: usize) -> Result<Option<BooleanBuffer>, BadRow> {
        flags.0.retain(|flag| flag.fault.row < limit);
        let head = (limit < rows.len).then(|| BooleanBuffer::collect_bool(rows.len, |row| row < limit));
        Ok(both(self.dispose(rows, flags)?, head))
    }

    /// Gives the rows in `keep`, or all of them, to whatever is connected to `output`.
    pub fn send(&mut self, output: Output, rows: &Rows, keep: Option<&BooleanBuffer>) -> Result<(), BadRow> {
        let Some(port) = self.plan.nodes[self.node].ports.iter().find(|port| port.output == output) else {
            return Ok(());
        };
        let rows = rows.select(keep, &port.live);
        if rows.len == 0 {
            return Ok(());
        }
        for (&(node, input), rows) in port.consumers.iter().zip(std::iter::repeat_n(rows, port.consumers.len())) {
            Outlet { plan: self.plan, node, input, chunk: self.chunk, pieces: self.pieces }.receive(rows)?;
        }
        Ok(())
    }

    fn receive(&mut self, rows: Rows) -> Result<(), BadRow> {
        match &self.plan.nodes[self.node].operator {
            Operator::Source(_) => unreachable!("the plan gives a source no input"),
            Operator::Transform(transform) => transform.apply(rows, self),
            Operator::Gathering(gathering) => gathering.take(&rows, self),
            Operator::Lookup(lookup) if lookup.by_key.is_none() => lookup.apply(rows, self),
            Operator::Lookup(_) | Operator::Command(_) | Operator::Dimension(_) => {
                self.hand_over(Piece::RowByRow(rows));
                Ok(())
            }
            Operator::Destination(destination) => destination.apply(rows, self),
            Operator::Multicast => self.send(Output::Main, &rows, None),
            Operator::RowCount => {
                self.hand_over(Piece::Count(rows.len));
                self.send(Output::Main, &rows, None)
            }
        }
    }

    /// Fails on the flagged rows or redirects them, as the first flag of each says. Returns the rows that go on.
    pub fn dispose(&mut self, rows: &Rows, Flags(mut flags): Flags) -> Result<Option<BooleanBuffer>, BadRow> {
        if flags.is_empty() {
            return Ok(None);
        }
        // A row that is set aside for another column must not take its date's evidence along.
        flags.sort_by_key(|flag| (flag.fault.row, !flag.casts_doubt()));
        flags.dedup_by_key(|flag| flag.fault.row);
        if let Some(flag) = flags.iter().find(|flag| !flag.redirect) {
            let bad_row = self.bad_row(rows.origin(flag.fault.row), flag.name(), &flag.fault.message);
            return Err(BadRow { casts_doubt: flag.casts_doubt(), ..bad_row });
        }
        let mut redirected = BooleanBufferBuilder::new(rows.len);
        redirected.append_n(rows.len, false);
        flags.iter().for_each(|flag| redirected.set_bit(flag.fault.row, true));
        let redirected = redirected.finish();
        self.redirect(rows, &redirected, &flags)?;
        Ok(Some(!&redirected))
    }

    fn redirect(&mut self, rows: &Rows, redirected: &BooleanBuffer, flags: &[Flag]) -> Result<(), BadRow> {
        let node = &self.plan.nodes[self.node];
        let Some(port) = node.ports.iter().find(|port| port.output == Output::Error) else {
            self.hand_over(Piece::Dropped(flags.len()));
            return Ok(());
        };
        let mut errors = rows.select(Some(redirected), &port.live);
        let mut fill = |slot: &Option<Slot>, value: &dyn Fn(&Flag, DataType) -> Value| {
            let Some(slot) = slot.as_ref().filter(|slot| port.live.contains(&slot.index)) else { return };
            let values: Vec<_> = flags.iter().map(|flag| value(flag, slot.data_type)).collect();
            let column = Column::from_values(values[0].data_type, &values);
            errors.columns[slot.index] = Some(cast(&column, slot.data_type, self.plan.locale).column);
        };
        let origin = |flag: &Flag| rows.origin(flag.fault.row);
        fill(&node.errors.code, &|flag, _| flag.code.into());
        fill(&node.errors.column, &|flag, data_type| match flag.name() {
            _ if !data_type.is_text() => flag.column_id().into(),
            Some(name) => Value::text(name),
            None => Value::null(DataType::STRING),
        });
        fill(&node.errors.message, &|flag, _| Value::text(&flag.fault.message));
        fill(&node.errors.raw_row, &|flag, _| Value::text(self.chunk.raw_row(origin(flag))));
        self.send(Output::Error, &errors, None)
    }

    /// `row` is a place in the chunk.
    pub fn bad_row(&self, row: usize, column: Option<&str>, cause: &str) -> BadRow {
        let diagnostic = within(self.plan.nodes[self.node].component, self.chunk.problem(row, column, cause));
        BadRow { row, diagnostic: Box::new(diagnostic), casts_doubt: false }
    }
}
