//! Turns a recipe into a job that holds only the columns that are used.

use piton_expr::DataType;
use piton_gather::{Job, JoinSide, Measure, Pivoted};
use piton_model::{Key, Operation};

use super::recipe::{Join, Measured, Moved, Pivot, Recipe};
use crate::components::union::United;
use crate::plan::Slot;

#[derive(Default)]
pub struct Layout {
    /// For each input, the job's incoming columns.
    pub feeds: Vec<Vec<Feed>>,
    pub fills: Vec<Fill>,
}

pub struct Feed {
    pub from: Option<Slot>,
    pub data_type: DataType,
}

/// An outgoing column, by its place among the job's.
pub struct Fill {
    pub column: usize,
    /// Stands in where that is null.
    pub otherwise: Option<usize>,
    pub slot: Slot,
}

type IsLive<'a> = &'a dyn Fn(&Slot) -> bool;

impl Layout {
    pub fn of(recipe: &Recipe, is_live: IsLive) -> (Self, Job) {
        let mut layout = Layout::default();
        let job = match recipe {
            Recipe::Sort { columns, keys, distinct } => layout.sort(columns, keys, *distinct, is_live),
            Recipe::Join(join) => layout.join(join, is_live),
            Recipe::Aggregate(columns) => layout.aggregate(columns, is_live),
            Recipe::Pivot(pivot) => layout.pivot(pivot),
            Recipe::Sample(columns) => {
                for Moved { from, to } in columns.iter().filter(|moved| is_live(&moved.to)) {
                    let column = layout.feed(0, from, from.data_type);
                    layout.fill(column, to);
                }
                Job::Sample { types: layout.types(0), rows: 0, seed: 0 }
            }
        };
        (layout, job)
    }

    fn input(&mut self, input: usize) -> &mut Vec<Feed> {
        self.feeds.resize_with(self.feeds.len().max(input + 1), Vec::new);
        &mut self.feeds[input]
    }

    /// The place of a column among those that the job gets.
    fn feed(&mut self, input: usize, from: &Slot, data_type: DataType) -> usize {
        let feeds = self.input(input);
        let is_it = |feed: &Feed| feed.data_type == data_type && feed.from.iter().any(|slot| slot.index == from.index);
        feeds.iter().position(is_it).unwrap_or_else(|| {
            feeds.push(Feed { from: Some(from.clone()), data_type });
            feeds.len() - 1
        })
    }

    fn fill(&mut self, column: usize, slot: &Slot) {
        self.fills.push(Fill { column, otherwise: None, slot: slot.clone() });
    }

    fn types(&mut self, input: usize) -> Vec<DataType> {
        self.input(input).iter().map(|feed| feed.data_type).collect()
    }

    fn sort(&mut self, columns: &[United], keys: &[Key<usize>], distinct: bool, is_live: IsLive) -> Job {
        let is_held = |&place: &usize| is_live(&columns[place].slot) || keys.iter().any(|key| key.column == place);
        let held: Vec<_> = (0..columns.len()).filter(is_held).collect();
        for (column, United { slot, from }) in held.iter().map(|&place| &columns[place]).enumerate() {
            for (input, from) in from.iter().enumerate() {
                self.input(input).push(Feed { from: from.clone(), data_type: slot.data_type });
            }
            self.fill(column, slot);
        }
        let keys = keys.iter().map(|key| key.of(held.partition_point(|&place| place < key.column))).collect();
        Job::Sort { types: self.types(0), keys, distinct }
    }

    fn join(&mut self, join: &Join, is_live: IsLive) -> Job {
        let mut sides = [0, 1].map(|side| {
            let key = |key: &Key<([Slot; 2], DataType)>| key.of(self.feed(side, &key.column.0[side], key.column.1));
            JoinSide { keys: join.keys.iter().map(key).collect(), types: Vec::new(), kept: Vec::new() }
        });
        let mut shared = Vec::new();
        for (side, columns) in join.sides.iter().enumerate() {
            for Moved { from, to } in columns.iter().filter(|moved| is_live(&moved.to)) {
                let key = join.keys.iter().position(|key| key.column.0[0].index == from.index);
                let key = key.filter(|_| side == 0 && join.shares_keys);
                shared.extend(key.map(|key| (self.fills.len(), key)));
                let column = key.map_or_else(|| self.feed(side, from, from.data_type), |key| sides[0].keys[key].column);
                sides[side].kept.push(column);
                self.fill(self.fills.len(), to);
            }
            sides[side].types = self.types(side);
        }
        for (number, (fill, key)) in shared.into_iter().enumerate() {
            self.fills[fill].otherwise = Some(self.fills.len() + number);
            sides[1].kept.push(sides[1].keys[key].column);
        }
        Job::Join { kind: join.kind, nulls_match: join.nulls_match, sides }
    }

    fn aggregate(&mut self, columns: &[Measured], is_live: IsLive) -> Job {
        let mut measures = Vec::new();
        for measured in columns.iter().filter(|column| column.operation == Operation::GroupBy || is_live(&column.to)) {
            let Measured { operation, comparison, from, to } = measured;
            let column = from.as_ref().map(|from| self.feed(0, from, from.data_type));
            let is_key = *operation == Operation::GroupBy;
            let data_type = from.as_ref().filter(|_| is_key).unwrap_or(to).data_type;
            self.fill(measures.len(), to);
            measures.push(Measure { operation: *operation, column, comparison: *comparison, data_type });
        }
        Job::Aggregate { types: self.types(0), measures }
    }

    fn pivot(&mut self, pivot: &Pivot) -> Job {
        let key = self.feed(0, &pivot.key, pivot.key.data_type);
        let mut place = |Moved { from, to }: &Moved| {
            self.fill(self.fills.len(), to);
            self.feed(0, from, from.data_type)
        };
        let (set, passed) = (pivot.set.iter().map(&mut place).collect(), pivot.passed.iter().map(&mut place).collect());
        let pivoted =
            pivot.pivoted.iter().map(|(key, moved)| Pivoted { key: key.clone(), column: place(moved) }).collect();
        let (ignore_unlisted, adjacent) = (pivot.ignore_unlisted, pivot.adjacent);
        Job::Pivot { types: self.types(0), set, passed, key, pivoted, ignore_unlisted, adjacent }
    }
}
