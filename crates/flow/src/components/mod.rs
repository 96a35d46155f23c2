//! What each component does to the rows of one chunk. All of this runs on any thread.

mod character_map;
mod command;
mod convert;
mod derive;
mod destination;
mod dimension;
mod gathering;
mod lookup;
mod percent_sample;
mod source;
mod split;
mod union;
mod unpivot;

use std::collections::BTreeSet;

pub use character_map::CharacterMap;
pub use command::Command;
pub use convert::Convert;
pub use derive::Derive;
pub use destination::{Destination, Sink, TableSink};
pub use dimension::Dimension;
pub use gathering::Gathering;
pub use lookup::{Lookup, key_bytes};
pub use percent_sample::PercentSample;
use piton_model::Diagnostic;
pub use source::Source;
pub use split::Split;
pub use union::Union;
pub use unpivot::Unpivot;

use crate::pass::{BadRow, Outlet};
use crate::rows::Rows;
use crate::run::Context;

/// A component that needs nothing but the rows in hand.
pub trait Transform: Send + Sync {
    /// The incoming slots that it needs.
    fn reads(&self) -> Vec<usize>;

    /// Tells it which slots are used after it.
    fn keep_only(&mut self, _live: &BTreeSet<usize>) {}

    /// Computes its settings, before any row moves.
    fn open(&mut self, _name: &str, _context: &Context) -> Result<(), Diagnostic> {
        Ok(())
    }

    /// About how much more memory its output takes than its input, for each incoming row, if that can be much.
    fn added_bytes(&self) -> usize {
        0
    }

    fn apply(&self, rows: Rows, outlet: &mut Outlet) -> Result<(), BadRow>;
}

pub enum Operator {
    Source(Source),
    Transform(Box<dyn Transform>),
    Gathering(Box<Gathering>),
    Lookup(Box<Lookup>),
    Command(Box<Command>),
    Dimension(Box<Dimension>),
    RowCount,
    Multicast,
    Destination(Destination),
}

impl<T: Transform + 'static> From<T> for Operator {
    fn from(transform: T) -> Self {
        Operator::Transform(Box::new(transform))
    }
}

impl Operator {
    /// The incoming slots that it needs.
    pub fn reads(&self) -> Vec<usize> {
        match self {
            Operator::Transform(transform) => transform.reads(),
            Operator::Gathering(gathering) => gathering.reads(),
            Operator::Lookup(lookup) => lookup.reads(),
            Operator::Command(command) => command.reads(),
            Operator::Dimension(dimension) => dimension.reads(),
            Operator::Destination(destination) => destination.slots.clone(),
            Operator::Source(_) | Operator::RowCount | Operator::Multicast => Vec::new(),
        }
    }

    /// Stops reading or holding columns that nothing uses.
    pub fn keep_only(&mut self, live: &BTreeSet<usize>) {
        match self {
            Operator::Source(source) => source.keep_only(live),
            Operator::Transform(transform) => transform.keep_only(live),
            Operator::Gathering(gathering) => gathering.keep_only(live),
            Operator::Lookup(lookup) => lookup.keep_only(live),
            _ => {}
        }
    }
}
