//! Prints the items that give their rows a new set of columns.

use piton_model::{Aggregated, Carried, Comparison, Join, Key, Operation, Pivot, RowSample, Sort, Union, Unpivot};

use crate::convert::document::{Doc, Map, word};
use crate::convert::names::name_of;
use crate::yaml::{OPERATIONS, choices};

fn carried(columns: &[Carried]) -> Doc {
    Doc::pairs(columns.iter().map(|one| (one.column.name.as_str(), name_of(&one.from))))
}

fn ignored(comparison: Comparison) -> Map {
    let Comparison { ignore_case, ignore_accents, ignore_symbols, ignore_kana, ignore_width } = comparison;
    let flags = [ignore_case, ignore_accents, ignore_symbols, ignore_kana, ignore_width];
    let names = choices::IGNORED.into_iter().zip(flags);
    Map::default().filled("ignore", Doc::list(names.filter_map(|(name, is_on)| is_on.then_some(name))))
}

fn keys(keys: &[Key]) -> Doc {
    Doc::list(keys.iter().map(|key| {
        let own = Map::of("column", name_of(&key.column)).unless("descending", key.descending, false);
        own.and(ignored(key.comparison)).or_just("column")
    }))
}

pub fn sort(sort: &Sort) -> Map {
    let own = Map::of("by", keys(&sort.keys)).unless("distinct", sort.distinct, false);
    own.maybe("columns", sort.columns.as_deref().map(carried))
}

pub fn union(union: &Union, others: Doc) -> Map {
    let columns = union.columns.as_ref().map(|columns| {
        let is_alike = columns.iter().all(|(column, from)| {
            column.data_type.is_none() && from.iter().all(|from| from.as_ref().map(name_of) == Some(&column.name))
        });
        if is_alike {
            return Doc::list(columns.iter().map(|(column, _)| &column.name));
        }
        Doc::map(columns.iter().map(|(column, from)| {
            let from = from.iter().map(|from| from.as_ref().map_or_else(Doc::null, |from| name_of(from).into()));
            (&column.name, Map::of("from", Doc::list(from)).maybe("type", column.data_type).or_just("from"))
        }))
    });
    Map::of("with", others).filled("by", keys(&union.keys)).maybe("columns", columns)
}

pub fn join(join: &Join, other: Doc) -> Map {
    Map::of("with", other)
        .unless("kind", word(choices::JOIN_KINDS, &join.kind), "inner")
        .put("key", Doc::pairs(join.keys.iter().map(|(left, right)| (name_of(&left.column), name_of(right)))))
        .and(ignored(join.keys.first().map(|(key, _)| key.comparison).unwrap_or_default()))
        .unless("nulls_match", join.nulls_match, false)
        .maybe("keep", join.left.as_deref().map(carried))
        .maybe("add", join.right.as_deref().map(carried))
}

pub fn aggregate(columns: &[Aggregated]) -> Map {
    fn from(one: &Aggregated) -> &str {
        one.from.as_ref().map_or("*", name_of)
    }
    let comparison = columns.first().map(|first| first.comparison).unwrap_or_default();
    let is_key = |one: &&Aggregated| {
        one.operation == Operation::GroupBy && one.comparison == comparison && one.column.data_type.is_none()
    };
    let (by, others) = columns.split_at(columns.iter().take_while(is_key).count());
    let measures = others.iter().map(|one| {
        let operation = if one.operation == Operation::CountAll { "count" } else { word(OPERATIONS, &one.operation) };
        (
            &one.column.name,
            Map::of(operation, from(one)).maybe("type", one.column.data_type).and(ignored(one.comparison)),
        )
    });
    Map::default()
        .filled("by", Doc::pairs(by.iter().map(|one| (one.column.name.as_str(), from(one)))))
        .and(if by.is_empty() { Map::default() } else { ignored(comparison) })
        .filled("columns", Doc::map(measures))
}

pub fn pivot(pivot: &Pivot) -> Map {
    let usual = pivot.pivoted.first().map(|(_, first)| name_of(&first.from));
    let columns = pivot.pivoted.iter().map(|(key, one)| {
        let value = Some(name_of(&one.from)).filter(|&own| Some(own) != usual);
        (&one.column.name, Map::of("key", key).maybe("value", value).or_just("key"))
    });
    Map::default()
        .filled("by", carried(&pivot.set))
        .filled("keep", carried(&pivot.passed))
        .put("key", name_of(&pivot.key))
        .maybe("value", usual)
        .put("columns", Doc::map(columns))
        .maybe("unlisted", pivot.ignore_unlisted.then_some("ignore"))
        .unless("adjacent", pivot.adjacent, false)
}

pub fn unpivot(unpivot: &Unpivot) -> Map {
    let values = unpivot.values.iter().map(|value| {
        (&value.column.name, Doc::pairs(value.from.iter().map(|(key, from)| (key.as_str(), name_of(from)))))
    });
    let kept = unpivot.kept.as_ref();
    Map::of("key", &unpivot.key.name)
        .put("values", Doc::map(values))
        .maybe("keep", kept.map(|kept| Doc::pairs(kept.iter().map(|(from, to)| (to.name.as_str(), name_of(from))))))
        .maybe("nulls", unpivot.keep_nulls.then_some("keep"))
}

pub fn sample(sample: &RowSample) -> Map {
    Map::of("rows", &sample.rows)
        .unless("seed", &sample.seed, 0)
        .maybe("columns", sample.selected.as_deref().map(carried))
        .maybe("other_columns", sample.unselected.as_deref().map(carried))
}
