//! Prints what an item does with bad rows, and what it declares of its columns.

use piton_expr::DataType;
use piton_model::{Component, ComponentKind, Disposition, Dispositions, ErrorColumns, NewColumn, NoMatch, Structure};

use crate::columns;
use crate::convert::document::{Doc, Map, word};
use crate::yaml::DISPOSITIONS;

fn of_parts(kind: &ComponentKind) -> Vec<Dispositions> {
    match kind {
        ComponentKind::Split(cases) => cases.iter().map(|case| case.faults).collect(),
        other => columns::made(&mut other.clone()).iter().map(|column| column.faults).collect(),
    }
}

/// The item's own dispositions, or else those that most of its columns or cases have.
pub fn usual(kind: &ComponentKind) -> Dispositions {
    match kind {
        ComponentKind::FileSource(file) => file.faults,
        ComponentKind::TableDestination(table) => Dispositions::both(table.rejected),
        ComponentKind::Command(command) => Dispositions::both(command.rejected),
        ComponentKind::FileDestination(file) => match file.format.structure() {
            Some(Structure::Excel { rejected, .. }) => Dispositions::both(*rejected),
            _ => Dispositions::default(),
        },
        other => {
            let parts = of_parts(other);
            let commonest = |of: fn(&Dispositions) -> Disposition| {
                let count = |wanted: &Disposition| parts.iter().filter(|part| of(part) == *wanted).count();
                DISPOSITIONS.into_iter().rev().map(|(_, known)| known).max_by_key(count).unwrap_or_default()
            };
            Dispositions { error: commonest(|part| part.error), truncation: commonest(|part| part.truncation) }
        }
    }
}

pub fn redirects(kind: &ComponentKind) -> bool {
    let mut all = of_parts(kind).into_iter().chain([usual(kind)]).flat_map(|part| [part.error, part.truncation]);
    all.any(|disposition| disposition == Disposition::RedirectRow)
        || matches!(kind, ComponentKind::Lookup(lookup) if lookup.no_match == NoMatch::Error(Disposition::RedirectRow))
}

pub fn differing(own: Dispositions, usual: Dispositions) -> Map {
    let name = |disposition| word(&DISPOSITIONS, &disposition);
    let error = Map::default().unless("error", name(own.error), name(usual.error));
    error.unless("truncation", name(own.truncation), name(usual.truncation))
}

/// The types that the item's own keys do not give, and the columns' own dispositions.
pub fn declared(kind: &ComponentKind, usual: Dispositions) -> Doc {
    use ComponentKind::{Aggregate, CharacterMap, Convert, Derive, Union};
    let has_said_types = matches!(kind, Derive(_) | Convert(_) | CharacterMap(_) | Aggregate(_) | Union(_));
    let mut kind = kind.clone();
    let entries = columns::made(&mut kind).into_iter().map(|column| {
        let keys = Map::default().maybe("type", column.data_type.filter(|_| !has_said_types));
        (column.name.clone(), keys.and(differing(column.faults, usual)))
    });
    Doc::map(entries.filter(|(_, keys)| !keys.0.is_empty()).map(|(name, keys)| (name, keys.or_just("type"))))
}

/// `rejects` has the items for the bad rows, if any can be redirected.
pub fn keys(component: &Component, mut usual: Dispositions, rejects: Option<Vec<Map>>) -> Map {
    let (error, rejects) = match rejects {
        Some(items) => (Disposition::RedirectRow, Some(Doc::from(items))),
        None if usual.error == Disposition::IgnoreFailure => (usual.error, Some("ignore".into())),
        None => (Disposition::FailComponent, None),
    };
    if !columns::can_truncate(&component.kind) {
        usual.truncation = error;
    }
    let truncates = usual.truncation == Disposition::IgnoreFailure && error != Disposition::IgnoreFailure;
    let implied = Dispositions { error, truncation: if truncates { usual.truncation } else { error } };
    Map::default()
        .unless("truncate", truncates, false)
        .filled("faults", differing(usual, implied))
        .maybe("error_columns", component.error_columns.as_ref().map(error_columns))
        .maybe("rejects", rejects)
}

fn error_columns(errors: &ErrorColumns) -> Map {
    let named = |column: &Option<NewColumn>, usual: DataType| {
        let column = column.as_ref()?;
        Some(Map::of("name", &column.name).unless("type", column.data_type.unwrap_or(usual), usual).or_just("name"))
    };
    let source = errors.source_columns.iter().map(|source| {
        let keys = Map::default().unless("from", &source.external, &source.column.name);
        (&source.column.name, keys.maybe("type", source.column.data_type).or_just("type"))
    });
    Map::default()
        .maybe("code", named(&errors.code, DataType::I4))
        .maybe("column", named(&errors.column, DataType::STRING))
        .maybe("message", named(&errors.message, DataType::STRING))
        .maybe("row", named(&errors.raw_row, DataType::STRING))
        .filled("source", Doc::map(source))
}
