//! Resolves the columns of a component that gathers.

use piton_expr::{DataType, Value, check_cast};
use piton_model::{
    self as model, Aggregated, Carried, Comparison, Component, ComponentKind, Diagnostic, JoinKind, Key, Operation,
    Output,
};

use crate::components::Union;
use crate::components::union::{United, shared_type};
use crate::plan::{Outputs, Planner, Schema, Slot};

pub enum Recipe {
    /// The keys are places among the columns.
    Sort {
        columns: Vec<United>,
        keys: Vec<Key<usize>>,
        distinct: bool,
    },
    Join(Join),
    Aggregate(Vec<Measured>),
    Pivot(Box<Pivot>),
    Sample(Vec<Moved>),
}

/// An incoming column, and the outgoing one that gets its values.
pub struct Moved {
    pub from: Slot,
    pub to: Slot,
}

pub struct Join {
    pub kind: JoinKind,
    pub nulls_match: bool,
    /// The two sides' columns, and the type in which they meet.
    pub keys: Vec<Key<([Slot; 2], DataType)>>,
    pub sides: [Vec<Moved>; 2],
    /// A left key is filled from the right where there is no left row.
    pub shares_keys: bool,
}

pub struct Measured {
    pub operation: Operation,
    pub comparison: Comparison,
    pub from: Option<Slot>,
    pub to: Slot,
}

pub struct Pivot {
    pub set: Vec<Moved>,
    pub passed: Vec<Moved>,
    pub key: Slot,
    pub pivoted: Vec<(Value, Moved)>,
    pub ignore_unlisted: bool,
    pub adjacent: bool,
}

impl Recipe {
    pub fn resolve(
        planner: &mut Planner,
        component: &Component,
        inputs: &[Schema],
        outputs: &mut Outputs,
    ) -> Result<Self, Diagnostic> {
        outputs.main = Schema::default();
        let mut resolver = Resolver { planner, name: &component.name, inputs, schema: &mut outputs.main };
        match &component.kind {
            ComponentKind::Sort(sort) => resolver.sort(sort),
            ComponentKind::Union(union) => resolver.merge(union),
            ComponentKind::Join(join) => resolver.join(join).map(Recipe::Join),
            ComponentKind::Aggregate(columns) => {
                columns.iter().map(|column| resolver.measure(column)).collect::<Result<_, _>>().map(Recipe::Aggregate)
            }
            ComponentKind::Pivot(pivot) => resolver.pivot(pivot).map(|pivot| Recipe::Pivot(pivot.into())),
            ComponentKind::RowSample(sample) => {
                let mut moved = resolver.carry_all(0, sample.selected.as_deref())?;
                let mut others = Schema::default();
                moved.extend(Resolver { schema: &mut others, ..resolver }.carry_all(0, sample.unselected.as_deref())?);
                outputs.others.push((Output::NoMatch, others));
                Ok(Recipe::Sample(moved))
            }
            _ => unreachable!("no other component gathers"),
        }
    }
}

struct Resolver<'a, 'p> {
    planner: &'a mut Planner<'p>,
    name: &'a str,
    inputs: &'a [Schema],
    /// The outgoing columns so far.
    schema: &'a mut Schema,
}

impl Resolver<'_, '_> {
    fn add(&mut self, column: &model::NewColumn, data_type: DataType, from: Option<&Slot>) -> Result<Slot, Diagnostic> {
        let before = self.schema.0.len();
        let slot = self.planner.slots.add_from(self.name, column, data_type, from.as_slice());
        self.schema.put(slot.clone());
        if self.schema.0.len() == before {
            return Err(Diagnostic::new(format!("it would give two columns called `{}`", column.name))
                .help("give one another name, as in `add: { new name: old name }` for a join"));
        }
        Ok(slot)
    }

    fn carry(&mut self, input: usize, Carried { from, column }: &Carried) -> Result<Moved, Diagnostic> {
        let from = self.inputs[input].find(from)?.clone();
        let data_type = column.data_type.unwrap_or(from.data_type);
        check_cast(from.data_type, data_type)
            .map_err(|message| Diagnostic::new(format!("column `{}`: {message}", from.name)))?;
        Ok(Moved { to: self.add(column, data_type, Some(&from))?, from })
    }

    /// With none listed, every column goes on as it is.
    fn carry_all(&mut self, input: usize, listed: Option<&[Carried]>) -> Result<Vec<Moved>, Diagnostic> {
        let Some(listed) = listed else {
            let mut keep = |from: &Slot| {
                let to = self.planner.slots.add_from(&from.component, &from.as_new(), from.data_type, &[from]);
                self.schema.0.push(to.clone());
                Moved { from: from.clone(), to }
            };
            return Ok(self.inputs[input].0.iter().map(&mut keep).collect());
        };
        listed.iter().map(|carried| self.carry(input, carried)).collect()
    }

    fn sort(&mut self, sort: &model::Sort) -> Result<Recipe, Diagnostic> {
        let united = |from: Slot, slot| United { slot, from: vec![Some(from)] };
        let carried = self.carry_all(0, sort.columns.as_deref())?;
        let mut columns: Vec<_> = carried.into_iter().map(|Moved { from, to }| united(from, to)).collect();
        let mut keys = Vec::new();
        for key in &sort.keys {
            let from = self.inputs[0].find(&key.column)?;
            let is_key = |column: &United| {
                column.slot.data_type == from.data_type
                    && column.from.iter().flatten().any(|own| own.index == from.index)
            };
            keys.push(key.of(columns.iter().position(is_key).unwrap_or_else(|| {
                columns.push(united(
                    from.clone(),
                    self.planner.slots.add(self.name, &from.as_new(), from.data_type, true),
                ));
                columns.len() - 1
            })));
        }
        Ok(Recipe::Sort { columns, keys, distinct: sort.distinct })
    }

    fn merge(&mut self, union: &model::Union) -> Result<Recipe, Diagnostic> {
        let Union(columns) = Union::plan(self.planner, self.name, union, self.inputs, self.schema)?;
        let key = |key: &Key| {
            let index = self.schema.find(&key.column)?.index;
            Ok(key.of(columns.iter().take_while(|column| column.slot.index != index).count()))
        };
        let keys = union.keys.iter().map(key).collect::<Result<_, Diagnostic>>()?;
        Ok(Recipe::Sort { columns, keys, distinct: false })
    }

    fn join(&mut self, join: &model::Join) -> Result<Join, Diagnostic> {
        let mut keys = Vec::new();
        for (key, right) in &join.keys {
            let (left, right) = (self.inputs[0].find(&key.column)?, self.inputs[1].find(right)?);
            keys.push(key.of(([left.clone(), right.clone()], shared_type(&[left, right])?)));
        }
        let key_of = |side: usize, slot: &Slot| keys.iter().find(|key| key.column.0[side].index == slot.index);
        let shares_keys = join.left.is_none() && join.kind == JoinKind::Full;
        let mut left = self.carry_all(0, join.left.as_deref())?;
        for (Moved { from, to }, outgoing) in left.iter_mut().zip(&mut self.schema.0).filter(|_| shares_keys) {
            if let Some(Key { column: ([_, right], data_type), .. }) = key_of(0, from) {
                (to.data_type, to.private) = (*data_type, to.private || right.private);
                outgoing.clone_from(to);
            }
        }
        let right = match &join.right {
            Some(listed) => self.carry_all(1, Some(listed))?,
            None => {
                let others = self.inputs[1].0.iter().filter(|slot| key_of(1, slot).is_none());
                let moved = others.map(|from| {
                    Ok(Moved { to: self.add(&from.as_new(), from.data_type, Some(from))?, from: from.clone() })
                });
                moved.collect::<Result<_, Diagnostic>>()?
            }
        };
        Ok(Join { kind: join.kind, nulls_match: join.nulls_match, keys, sides: [left, right], shares_keys })
    }

    fn measure(&mut self, aggregated: &Aggregated) -> Result<Measured, Diagnostic> {
        let Aggregated { operation, comparison, column, .. } = aggregated;
        let from = aggregated.from.as_ref().map(|from| self.inputs[0].find(from).cloned()).transpose()?;
        let natural = piton_gather::result_type(*operation, from.as_ref().map(|from| from.data_type))
            .map_err(|problem| problem.context(format!("column `{}`", column.name)))?;
        let to = self.add(column, column.data_type.unwrap_or(natural), from.as_ref())?;
        Ok(Measured { operation: *operation, comparison: *comparison, from, to })
    }

    fn pivot(&mut self, pivot: &model::Pivot) -> Result<Pivot, Diagnostic> {
        let (set, passed) = (self.carry_all(0, Some(&pivot.set))?, self.carry_all(0, Some(&pivot.passed))?);
        let key = self.inputs[0].find(&pivot.key)?.clone();
        let mut pivoted = Vec::new();
        for (text, carried) in &pivot.pivoted {
            let value = Value::parse(text, key.data_type, self.planner.locale).map_err(|message| {
                Diagnostic::new(format!(
                    "the key of the column `{}` cannot be one of `{}`: {message}",
                    carried.column.name, key.name
                ))
            })?;
            pivoted.push((value, self.carry(0, carried)?));
        }
        Ok(Pivot { set, passed, key, pivoted, ignore_unlisted: pivot.ignore_unlisted, adjacent: pivot.adjacent })
    }
}
