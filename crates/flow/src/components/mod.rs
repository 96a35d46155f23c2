//! What each component does to the rows of one chunk. All of these work row by row, on any thread.

mod convert;
mod derive;
mod destination;
mod lookup;
mod source;
mod split;

use std::collections::BTreeSet;

pub use convert::Convert;
pub use derive::Derive;
pub use destination::{Destination, Sink, TableSink};
pub use lookup::Lookup;
pub use source::Source;
pub use split::Split;

pub enum Operator {
    Source(Source),
    Derive(Derive),
    Convert(Convert),
    Split(Split),
    Lookup(Box<Lookup>),
    RowCount,
    Multicast,
    Destination(Destination),
}

impl Operator {
    /// The incoming slots that it needs.
    pub fn reads(&self) -> Vec<usize> {
        match self {
            Operator::Derive(derive) => derive.reads(),
            Operator::Convert(convert) => convert.reads(),
            Operator::Split(split) => split.reads(),
            Operator::Lookup(lookup) => lookup.reads(),
            Operator::Destination(destination) => destination.slots.clone(),
            Operator::Source(_) | Operator::RowCount | Operator::Multicast => Vec::new(),
        }
    }

    /// Stops reading columns from outside that nothing uses.
    pub fn keep_only(&mut self, live: &BTreeSet<usize>) {
        match self {
            Operator::Source(source) => source.keep_only(live),
            Operator::Lookup(lookup) => lookup.keep_only(live),
            _ => {}
        }
    }
}
