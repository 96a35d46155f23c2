//! Lookup: a hash join on a reference that is read once, before the first row, or else a query for each key.

mod by_key;
mod byte_keys;
mod index;
mod integers;

use std::collections::BTreeSet;

use arrow_array::{Array, UInt32Array};
use by_key::ByKey;
use index::Index;
pub use index::{KeyKind, are_equal, key_bytes};
use piton_expr::{Column, FaultKind, Field, Locale, RowFault, TextStyle, TextWriter, cast_styled, check_cast};
use piton_model::{self as model, Diagnostic, Disposition, Dispositions, NoMatch, Output, Reference, SourceColumn};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Source;
use crate::pass::{BadRow, Flags, Outlet, codes};
use crate::plan::{Planner, Schema, Slot, Slots, pick};
use crate::read::{Chunk, Course, Input};
use crate::rows::{Rows, both, detach, join, longest_value, show};
use crate::run::Context;
use crate::workers::in_order;

pub struct Lookup {
    pub reference: Source,
    reference_slots: usize,
    keys: Vec<Key>,
    copies: Vec<Copied>,
    pub no_match: NoMatch,
    unique_keys: bool,
    nulls_match: bool,
    pub by_key: Option<ByKey>,
    held: Held,
}

/// What has been read of the reference.
#[derive(Default)]
struct Held {
    index: Index,
    rows: u32,
    repeats: u64,
    digest: u64,
    /// The most bytes of one value, for each copy.
    longest: Vec<usize>,
    /// For each copy, in pieces until the reference has been read, and then whole.
    values: Vec<Vec<Column>>,
}

/// A chunk of the reference, as a worker leaves it.
struct Part {
    chunk: Chunk,
    rows: Rows,
    digest: u64,
    values: Vec<(Column, usize)>,
}

pub struct Key {
    /// Its place in the reference, as for a copy.
    field: usize,
    incoming: Slot,
    reference: Slot,
    kind: KeyKind,
}

struct Copied {
    field: usize,
    from: Slot,
    to: Slot,
    faults: Dispositions,
}

impl Lookup {
    pub fn plan(
        planner: &mut Planner,
        name: &str,
        lookup: &model::Lookup,
        fields: &[Field],
        schema: &mut Schema,
    ) -> Result<Self, Diagnostic> {
        let mut inner = Planner { slots: Slots::default(), ..*planner };
        let reference = match &lookup.reference {
            Reference::File(file) => Source::of_file(&mut inner, name, file, fields, &mut Schema::default())?,
            Reference::Variable(_) => Source::of_recordset(&mut inner, name, fields)?,
            Reference::Table(table) => Source::of_table(&mut inner, name, table, fields, &mut Schema::default())?,
        };
        let referenced = |name: &str| reference.external(fields, name, "the reference").cloned();
        let field = |name: &str| pick(fields.iter().map(|field| field.name.as_str()), name, "the reference");
        let mut keys = Vec::new();
        for (incoming, name) in &lookup.keys {
            let (incoming, reference) = (schema.find(incoming)?.clone(), referenced(name)?);
            keys.push(Key { field: field(name)?, kind: KeyKind::of(&incoming, &reference)?, incoming, reference });
        }
        if keys.is_empty() {
            return Err(Diagnostic::new("a lookup needs at least one key"));
        }
        let by_key = lookup.by_key.as_ref().map(|model| ByKey::plan(model, &keys, schema)).transpose()?;
        let mut copies = Vec::new();
        for SourceColumn { external, column } in &lookup.columns {
            let from = referenced(external)?;
            let replaced = column.lineage.as_ref().and_then(|lineage| schema.with_lineage(lineage));
            let data_type = replaced.map(|old| old.data_type).or(column.data_type).unwrap_or(from.data_type);
            check_cast(from.data_type, data_type)
                .map_err(|message| Diagnostic::new(format!("column `{external}`: {message}")))?;
            let to = planner.slots.add_from(name, column, data_type, &[&from]);
            schema.put(to.clone());
            copies.push(Copied { field: field(external)?, from, to, faults: column.faults });
        }
        Ok(Self {
            reference,
            reference_slots: inner.slots.0.len(),
            by_key,
            keys,
            copies,
            no_match: lookup.no_match,
            unique_keys: lookup.unique_keys,
            nulls_match: lookup.nulls_match,
            held: Held::default(),
        })
    }

    pub fn reads(&self) -> Vec<usize> {
        let asked = self.by_key.iter().flat_map(|by_key| &by_key.asked);
        self.keys.iter().map(|key| &key.incoming).chain(asked).map(|slot| slot.index).collect()
    }

    pub fn keep_only(&mut self, live: &BTreeSet<usize>) {
        self.copies.retain(|copy| live.contains(&copy.to.index));
        self.reference.keep_only(&self.reference_reads().collect());
    }

    fn reference_reads(&self) -> impl Iterator<Item = usize> {
        self.keys.iter().map(|key| key.reference.index).chain(self.copies.iter().map(|copy| copy.from.index))
    }

    /// Reads the whole reference.
    pub fn fill(&mut self, mut input: Input, name: &str, context: &Context) -> Result<(), Diagnostic> {
        input.prepare(&mut self.reference, context)?;
        let (copies, locale) = (self.copies.len(), context.locale);
        let mut held = Held { longest: vec![0; copies], values: vec![Vec::new(); copies], ..Held::default() };
        let take = |part: Option<Result<Part, Diagnostic>>| match part {
            _ if context.host.cancel().is_cancelled() => Err(Diagnostic::new("the lookup was cancelled")),
            Some(part) => self.absorb(part?, &mut held),
            None => Ok(()),
        };
        input.read(&self.reference.wanted(), &Course::default(), false, context, |next, interrupt| {
            in_order(next, interrupt, |chunk| chunk.bytes, |chunk| self.prepare(chunk, locale), take)
        })??;
        for (copy, values) in self.copies.iter().zip(&mut held.values) {
            *values = vec![join(copy.from.data_type, values)];
        }
        if held.repeats > 0 {
            let repeats = held.repeats;
            context.warn(format!(
                "{name}: {repeats} rows of the reference repeat an earlier key, whose first row is used"
            ));
        }
        self.held = held;
        Ok(())
    }

    fn prepare(&self, chunk: Chunk, locale: Locale) -> Result<Part, Diagnostic> {
        let (rows, flags) = self.reference.load(&chunk, self.reference_slots, locale);
        if let Some((row, column, message)) = flags.first() {
            return Err(chunk.problem(row, column, message));
        }
        let values = self.copies.iter().map(|copy| rows.column(copy.from.index));
        let values = values.map(|column| (detach(column), longest_value(column))).collect();
        Ok(Part { chunk, digest: digest(&rows, self.reference_reads()), values, rows })
    }

    fn absorb(&self, Part { chunk, rows, digest, values }: Part, held: &mut Held) -> Result<(), Diagnostic> {
        let first = held.rows;
        held.rows = u32::try_from(rows.len).ok().and_then(|rows| first.checked_add(rows)).ok_or_else(|| {
            Diagnostic::new(format!("the reference has more than {} rows, which is the limit", u32::MAX))
        })?;
        let keys: Vec<_> = self.keys.iter().map(|key| (rows.column(key.reference.index), key.kind)).collect();
        let repeats = held.index.extend(&keys, rows.len, self.nulls_match, first);
        if let Some(&row) = repeats.first().filter(|_| self.unique_keys) {
            let key = describe(self.keys.iter().map(|key| &key.reference), &rows, row);
            let problem = chunk.problem(row, None, &format!("{key} is in the reference more than once"));
            return Err(problem.help("remove the repeated row, or add columns to the key until it is unique"));
        }
        held.repeats += repeats.len() as u64;
        held.digest = held.digest.wrapping_add(digest);
        for (copy, (column, longest)) in values.into_iter().enumerate() {
            held.values[copy].push(column);
            held.longest[copy] = held.longest[copy].max(longest);
        }
        Ok(())
    }

    /// The most bytes that it can add to a row.
    pub fn widest_match(&self) -> usize {
        self.held.longest.iter().sum()
    }

    /// Changes when the used part of the reference does, whatever the order of its rows.
    pub fn digest(&self) -> String {
        format!("xxh3-sum:{:016x}", self.held.digest)
    }

    pub fn apply(&self, rows: Rows, outlet: &mut Outlet) -> Result<(), BadRow> {
        let keys: Vec<_> = self.keys.iter().map(|key| (rows.column(key.incoming.index), key.kind)).collect();
        let found = self.held.index.find(&keys, rows.len, self.nulls_match);
        self.route(rows, &found, &self.held.values.iter().flatten().collect::<Vec<_>>(), outlet)
    }

    /// `found` has each row's place in `values`, of which there is one for each copy.
    fn route(
        &self,
        mut rows: Rows,
        found: &UInt32Array,
        values: &[&Column],
        outlet: &mut Outlet,
    ) -> Result<(), BadRow> {
        let matched = found.nulls().map(|nulls| nulls.inner().clone());
        let missed = matched.as_ref().map(|matched| !matched);
        let mut flags = Flags::default();
        if let (Some(missed), NoMatch::Error(disposition)) = (&missed, self.no_match) {
            let worth_describing = match disposition {
                Disposition::IgnoreFailure => 0,
                Disposition::FailComponent => 1,
                Disposition::RedirectRow => usize::MAX,
            };
            let faults = missed.set_indices().take(worth_describing).map(|row| {
                let key = describe(self.keys.iter().map(|key| &key.incoming), &rows, row);
                RowFault { row, kind: FaultKind::Error, message: format!("no row of the reference has {key}") }
            });
            flags.add(faults, None, Dispositions::both(disposition), codes::NO_MATCH);
        }
        for (copy, values) in self.copies.iter().zip(values) {
            let converted = cast_styled(&values.take(found), copy.to.data_type, outlet.locale(), copy.from.style);
            flags.add(converted.faults, Some(&copy.to), copy.faults, codes::GENERAL);
            rows.columns[copy.to.index] = Some(converted.column);
        }
        let mut keep = outlet.dispose(&rows, flags)?;
        if self.no_match == NoMatch::Output && missed.is_some() {
            outlet.send(Output::NoMatch, &rows, missed.as_ref())?;
            keep = both(keep, matched);
        }
        outlet.send(Output::Main, &rows, keep.as_ref())
    }
}

pub fn describe<'a>(keys: impl Iterator<Item = &'a Slot>, rows: &Rows, row: usize) -> String {
    let each = keys.map(|slot| format!("`{}` = {}", slot.name, show(rows.column(slot.index), row)));
    each.collect::<Vec<_>>().join(" and ")
}

fn digest(rows: &Rows, slots: impl Iterator<Item = usize>) -> u64 {
    let mut hashes = vec![0; rows.len];
    let (style, mut text) = (TextStyle::strict(), Vec::new());
    for column in slots.map(|slot| rows.column(slot)) {
        let writer = TextWriter::new(column, &style);
        for (row, hash) in hashes.iter_mut().enumerate() {
            text.clear();
            if column.array.is_valid(row) {
                text.push(b'=');
                writer.write(row, &mut text);
            }
            *hash = xxh3_64_with_seed(&text, *hash);
        }
    }
    hashes.into_iter().fold(0, u64::wrapping_add)
}
