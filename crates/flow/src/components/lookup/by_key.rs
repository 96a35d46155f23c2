//! A lookup that asks the database about each key, and may remember the matches.

use std::collections::HashMap;

use arrow_array::UInt32Array;
use foldhash::fast::RandomState;
use parking_lot::Mutex;
use piton_expr::{Column, Datum, Value};
use piton_model::{Diagnostic, KeyQueries};

use super::index::key_bytes;
use super::{Lookup, describe};
use crate::pass::{BadRow, Outlet};
use crate::plan::{Schema, Slot};
use crate::read::{Probe, QueryInput};
use crate::rows::Rows;
use crate::run::Context;

/// About what an entry and each of its values take, apart from their bytes.
const OVERHEAD: usize = 64;

pub struct ByKey {
    /// The incoming column for each of the query's markers.
    pub asked: Vec<Slot>,
    model: KeyQueries,
    pub probe: Probe,
    cache: Option<Mutex<Cache>>,
}

/// Two halves. When the newer is full the older is dropped, less the keys that were asked for meanwhile.
#[derive(Default)]
struct Cache {
    newer: HashMap<Vec<u8>, Vec<Value>, RandomState>,
    older: HashMap<Vec<u8>, Vec<Value>, RandomState>,
    newer_bytes: usize,
    limit: usize,
}

impl Cache {
    fn get(&mut self, key: &[u8]) -> Option<Vec<Value>> {
        self.newer.get(key).cloned().or_else(|| {
            let (key, values) = self.older.remove_entry(key)?;
            self.insert(key, values.clone());
            Some(values)
        })
    }

    fn insert(&mut self, key: Vec<u8>, values: Vec<Value>) {
        let size = |value: &Value| match &value.datum {
            Datum::Text(text) => OVERHEAD + text.len(),
            Datum::Bytes(bytes) => OVERHEAD + bytes.len(),
            _ => OVERHEAD,
        };
        self.newer_bytes += OVERHEAD + key.len() + values.iter().map(size).sum::<usize>();
        self.newer.insert(key, values);
        if self.newer_bytes > self.limit / 2 {
            (self.older, self.newer_bytes) = (std::mem::take(&mut self.newer), 0);
        }
    }
}

/// Where a row's answer comes from, with its place there.
#[derive(Clone, Copy)]
enum Origin {
    Cache(usize),
    Database(usize),
}

impl ByKey {
    pub fn plan(model: &KeyQueries, keys: &[super::Key], schema: &Schema) -> Result<Self, Diagnostic> {
        let asked = match &model.query {
            Some((_, columns)) => {
                columns.iter().map(|column| schema.find(column).cloned()).collect::<Result<_, _>>()?
            }
            None => keys.iter().map(|key| key.incoming.clone()).collect(),
        };
        Ok(Self { asked, model: model.clone(), probe: Probe::default(), cache: None })
    }
}

impl Lookup {
    /// Nothing is remembered of a reference that `is_written` by the flow.
    pub fn open_by_key(&mut self, input: &QueryInput, is_written: bool, context: &Context) -> Result<(), Diagnostic> {
        let by_key = self.by_key.as_mut().expect("only such a lookup is opened so");
        let wanted: Vec<_> = self.copies.iter().map(|copy| (copy.field, copy.from.data_type)).collect();
        by_key.probe = match &by_key.model.query {
            Some((sql, _)) => {
                let nulls: Vec<_> = by_key.asked.iter().map(|slot| Value::null(slot.data_type)).collect();
                input.probe_with(context.host.text(sql)?, &nulls, &wanted, context)?
            }
            None => input.probe(&wanted, &[], &self.keys.iter().map(|key| key.field).collect::<Vec<_>>(), None),
        };
        let megabytes = by_key.model.cache.filter(|_| !is_written);
        by_key.cache =
            megabytes.map(|megabytes| Cache { limit: (megabytes as usize) << 20, ..Cache::default() }.into());
        Ok(())
    }

    pub fn ask(&self, rows: Rows, outlet: &mut Outlet, context: &Context) -> Result<(), BadRow> {
        let by_key = self.by_key.as_ref().expect("no other lookup waits for the database");
        let keys: Vec<_> = by_key.asked.iter().map(|slot| rows.column(slot.index)).collect();
        let mut cache = by_key.cache.as_ref().map(Mutex::lock);
        let (mut asked, mut remembered, mut known) = (Vec::new(), Vec::new(), HashMap::<_, _, RandomState>::default());
        let mut origin_of = |row: usize| {
            let mut ask = || {
                asked.push(row as u32);
                Origin::Database(asked.len() - 1)
            };
            let Some(cache) = &mut cache else { return ask() };
            *known.entry(key_bytes(&keys, row)).or_insert_with_key(|key| {
                let Some(values) = cache.get(key) else { return ask() };
                remembered.push(values);
                Origin::Cache(remembered.len() - 1)
            })
        };
        let origins: Vec<_> = (0..rows.len).map(&mut origin_of).collect();

        let asked = UInt32Array::from(asked);
        let failed = |at: usize, column, cause: &str| {
            let row = asked.values().get(at).map_or(0, |&row| row as usize);
            outlet.bad_row(rows.origin(row), column, &format!("{}: {cause}", describe(by_key.asked.iter(), &rows, row)))
        };
        let answers = by_key.probe.ask(keys.iter().map(|key| key.take(&asked)).collect(), asked.len(), context);
        let answers = answers.map_err(|error| failed(error.row.unwrap_or(0), None, &error.message))?;
        if let Some(at) = answers.found.iter().position(|&found| found > 1).filter(|_| self.unique_keys) {
            return Err(failed(at, None, "that is in the reference more than once"));
        }
        let matches: Vec<_> = (0..asked.len()).filter(|&at| answers.found[at] > 0).collect();
        let mut values = Vec::new();
        for (index, (copy, answer)) in self.copies.iter().zip(&answers.columns).enumerate() {
            if let Some(fault) = answer.faults.first() {
                return Err(failed(matches[fault.row], Some(&copy.from.name), &fault.message));
            }
            let old: Vec<_> = remembered.iter().map(|values| values[index].clone()).collect();
            values.push(Column::concat(&[answer.column.clone(), Column::from_values(copy.from.data_type, &old)]));
        }
        if let Some(mut cache) = cache {
            for (place, &at) in matches.iter().enumerate() {
                let key = key_bytes(&keys, asked.value(at) as usize);
                cache.insert(key, answers.columns.iter().map(|answer| answer.column.value(place)).collect());
            }
        }
        let place = |origin| match origin {
            Origin::Cache(place) => Some((matches.len() + place) as u32),
            Origin::Database(at) => matches.binary_search(&at).ok().map(|place| place as u32),
        };
        self.route(rows, &origins.into_iter().map(place).collect(), &values.iter().collect::<Vec<_>>(), outlet)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_stays_in_its_limit_and_keeps_what_is_in_use() {
        let mut cache = Cache { limit: 100 * OVERHEAD, ..Cache::default() };
        cache.insert(b"hot".to_vec(), vec![7.into()]);
        for key in 0..10_000_i32 {
            cache.insert(key.to_le_bytes().to_vec(), vec![key.into()]);
            assert_eq!(cache.get(b"hot"), Some(vec![7.into()]));
            assert!(cache.newer.len() + cache.older.len() <= 50);
        }
    }
}
