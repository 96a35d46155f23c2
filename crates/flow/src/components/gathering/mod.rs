//! Sort, Merge, Merge Join, Aggregate, Pivot and Row Sampling. Each is a destination for its inputs, and then a source.

mod layout;
mod recipe;

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::BooleanArray;
use arrow_array::cast::AsArray;
use layout::Layout;
use piton_expr::{Column, cast_exact};
use piton_gather::{Gather, Job, Memory};
use piton_model::{Component, ComponentKind, Diagnostic, Dispositions, Output, RowSample};
use recipe::Recipe;
use xxhash_rust::xxh3::xxh3_64;

use super::union::take_as;
use crate::pass::{BadRow, Flags, Outlet, Piece, codes};
use crate::plan::{Outputs, Planner, Schema};
use crate::read::Content;
use crate::rows::{Rows, both};
use crate::run::Context;

pub struct Gathering {
    recipe: Recipe,
    layout: Layout,
    /// Until the component is opened.
    job: Option<Job>,
    gather: Option<Arc<dyn Gather>>,
}

impl Gathering {
    pub fn plan(
        planner: &mut Planner,
        component: &Component,
        inputs: &[Schema],
        outputs: &mut Outputs,
    ) -> Result<Self, Diagnostic> {
        let recipe = Recipe::resolve(planner, component, inputs, outputs)?;
        let (layout, job) = Layout::of(&recipe, &|_| true);
        // Starting the job only checks it.
        piton_gather::start(job, &Memory::new(usize::MAX, Default::default()))?;
        Ok(Self { recipe, layout, job: None, gather: None })
    }

    pub fn keep_only(&mut self, live: &BTreeSet<usize>) {
        let (layout, job) = Layout::of(&self.recipe, &|slot| live.contains(&slot.index));
        (self.layout, self.job) = (layout, Some(job));
    }

    pub fn reads(&self) -> Vec<usize> {
        self.layout.feeds.iter().flatten().flat_map(|feed| &feed.from).map(|from| from.index).collect()
    }

    pub fn open(
        &mut self,
        component: &Component,
        memory: &Arc<Memory>,
        context: &Context,
    ) -> Result<Arc<dyn Gather>, Diagnostic> {
        let mut job = self.job.take().expect("a plan is connected before it is opened");
        if let (Job::Sample { rows, seed, .. }, ComponentKind::RowSample(sample)) = (&mut job, &component.kind) {
            (*rows, *seed) = sample_settings(sample, &component.name, context)?;
        }
        Ok(self.gather.insert(piton_gather::start(job, memory)?.into()).clone())
    }

    pub fn gather(&self) -> &dyn Gather {
        self.gather.as_deref().expect("a component is opened before any row moves")
    }

    pub fn take(&self, rows: &Rows, outlet: &mut Outlet) -> Result<(), BadRow> {
        let mut flags = Flags::default();
        let feeds = self.layout.feeds[outlet.input].iter();
        let columns: Vec<_> = feeds.map(|feed| take_as(rows, feed.from.as_ref(), feed.data_type, &mut flags)).collect();
        outlet.dispose(rows, flags)?;
        let prepared = self.gather().prepare(outlet.input, &columns, rows.len);
        let prepared = prepared.map_err(|fault| outlet.bad_row(rows.origin(fault.row), None, &fault.message))?;
        outlet.hand_over(Piece::Gathered(prepared));
        Ok(())
    }

    /// Sends on the first `limit` rows of one of its own chunks.
    pub fn give(&self, limit: usize, outlet: &mut Outlet) -> Result<(), BadRow> {
        let Content::Gathered(part) = &outlet.chunk.content else { unreachable!("its chunks are its own") };
        let given = part.columns();
        let mut rows = Rows::new(outlet.plan.slots, part.rows());
        let mut flags = Flags::default();
        for fill in &self.layout.fills {
            let own = &given[fill.column];
            let either = fill.otherwise.map(|other| first_of(&own.column, &given[other].column));
            let converted = cast_exact(either.as_ref().unwrap_or(&own.column), fill.slot.data_type);
            let faults = own.faults.iter().cloned().chain(converted.faults);
            flags.add(faults, Some(&fill.slot), Dispositions::default(), codes::CONVERSION);
            rows.columns[fill.slot.index] = Some(converted.column);
        }
        let keep = outlet.sound_rows(&rows, flags, limit)?;
        let Some(selected) = given.last().filter(|_| matches!(self.recipe, Recipe::Sample(_))) else {
            return outlet.send(Output::Main, &rows, keep.as_ref());
        };
        let selected = selected.column.array.as_boolean().values();
        outlet.send(Output::Main, &rows, both(keep.clone(), Some(selected.clone())).as_ref())?;
        outlet.send(Output::NoMatch, &rows, both(keep, Some(!selected)).as_ref())
    }
}

fn sample_settings(sample: &RowSample, name: &str, context: &Context) -> Result<(u64, u64), Diagnostic> {
    let rows = context.host.number(&sample.rows)?;
    let rows = rows.try_into().map_err(|_| Diagnostic::new(format!("a sample cannot have {rows} rows")))?;
    let seed = match context.host.number(&sample.seed)? {
        0 => xxh3_64(format!("{} {name}", context.restart.seed()).as_bytes()),
        given => given.cast_unsigned(),
    };
    Ok((rows, seed))
}

/// `own`, with `other`'s values where it is null.
fn first_of(own: &Column, other: &Column) -> Column {
    let Some(present) = own.array.nulls() else { return own.clone() };
    let array = arrow_select::zip::zip(&BooleanArray::new(present.inner().clone(), None), &own.array, &other.array);
    Column { data_type: own.data_type, array: array.expect("both keys of a join are of one type") }
}
