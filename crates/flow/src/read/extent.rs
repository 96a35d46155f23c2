//! How far a flow is through its sources, for those who watch it.

use piton_model::{Component, ComponentKind, Flow};

use super::Input;
use crate::restart::Reached;

/// Both count what earlier attempts had committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub rows: u64,
    /// Those read, and all, where every source is a flat file.
    pub bytes: Option<(u64, u64)>,
    /// A sort or the like still has its work to do when the sources have been read.
    pub gathers: bool,
}

impl Extent {
    pub(crate) fn of(flow: &Flow, reached: &[Reached], size: Option<u64>) -> Self {
        let read = reached.iter().filter_map(|source| source.file.as_ref()).map(|position| position.offset).sum();
        Self {
            rows: reached.iter().filter(|source| !source.gathered).map(|source| source.rows).sum(),
            bytes: size.filter(|size| read <= *size).map(|size| (read, size)),
            gathers: flow.components.iter().any(|component| component.kind.gathers()),
        }
    }
}

/// The bytes of all sources, if each is a flat file.
pub fn total_size(inputs: &[(usize, Input)]) -> Option<u64> {
    let size = |(_, input): &(_, Input)| match input {
        Input::File(file) => file.path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len()),
        Input::Gathered(_) => Some(0),
        _ => None,
    };
    inputs.iter().map(size).sum()
}

/// The components that rows are read from, in the order in which they are.
pub fn sources(flow: &Flow) -> impl Iterator<Item = &Component> {
    flow.components.iter().filter(|component| {
        matches!(component.kind, ComponentKind::FileSource(_) | ComponentKind::TableSource(_))
            || component.kind.gathers()
    })
}
