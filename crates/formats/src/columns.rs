//! The columns that a component makes.

use piton_model::{Carried, ComponentKind, NewColumn, SourceColumn};

/// Those that it lists, other than for its error output.
pub fn made(kind: &mut ComponentKind) -> Vec<&mut NewColumn> {
    use ComponentKind::*;
    fn read(list: &mut Option<Vec<SourceColumn>>) -> impl Iterator<Item = &mut NewColumn> {
        list.iter_mut().flatten().map(|source| &mut source.column)
    }
    fn carried<'a>(lists: impl IntoIterator<Item = &'a mut Vec<Carried>>) -> Vec<&'a mut NewColumn> {
        lists.into_iter().flatten().map(|carried| &mut carried.column).collect()
    }
    match kind {
        FileSource(file) => read(&mut file.columns).chain(&mut file.file_name_column).collect(),
        TableSource(table) => read(&mut table.columns).collect(),
        Derive(list) => list.iter_mut().map(|one| &mut one.column).collect(),
        Convert(list) => list.iter_mut().map(|one| &mut one.column).collect(),
        CharacterMap(list) => list.iter_mut().map(|one| &mut one.column).collect(),
        Aggregate(list) => list.iter_mut().map(|one| &mut one.column).collect(),
        Lookup(lookup) => lookup.columns.iter_mut().map(|one| &mut one.column).collect(),
        Unpivot(unpivot) => {
            let kept = unpivot.kept.iter_mut().flatten().map(|(_, column)| column);
            kept.chain([&mut unpivot.key]).chain(unpivot.values.iter_mut().map(|one| &mut one.column)).collect()
        }
        Union(union) => union.columns.iter_mut().flatten().map(|(column, _)| column).collect(),
        Sort(sort) => carried(&mut sort.columns),
        Join(join) => carried(join.left.iter_mut().chain(&mut join.right)),
        RowSample(sample) => carried(sample.selected.iter_mut().chain(&mut sample.unselected)),
        Pivot(pivot) => {
            let mut columns = carried([&mut pivot.set, &mut pivot.passed]);
            columns.extend(pivot.pivoted.iter_mut().map(|(_, carried)| &mut carried.column));
            columns
        }
        _ => Vec::new(),
    }
}

/// A database or a sheet only takes a row or refuses it.
pub fn can_truncate(kind: &ComponentKind) -> bool {
    !matches!(kind, ComponentKind::TableDestination(_) | ComponentKind::FileDestination(_) | ComponentKind::Command(_))
}

/// Whether it heeds their dispositions.
pub fn have_faults(kind: &ComponentKind) -> bool {
    !kind.gathers() && !matches!(kind, ComponentKind::Union(_))
}
