//! Gathers, through their public interface, against SQLite's answers.

mod aggregate;
mod data;
mod join;
mod limits;
mod pivot;
mod sample;
mod sort;

use std::sync::Arc;

use data::{Row, Table};
use piton_expr::{Column, Datum};
use piton_gather::{Drain, Gather, Job, Memory};
use piton_model::{Comparison, Key};
use piton_system::Cancel;

const PLENTY: usize = 1 << 30;

fn memory(limit: usize) -> Arc<Memory> {
    Memory::new(limit, std::env::temp_dir())
}

fn key(column: usize) -> Key<usize> {
    Key { column, descending: false, comparison: Comparison::default() }
}

/// The inputs take turns, the last one first.
fn feed(gather: &dyn Gather, inputs: &[&Table], batch: usize) -> Result<(), String> {
    let columns: Vec<Vec<Column>> = inputs.iter().map(|table| table.columns()).collect();
    for start in (0..=inputs.iter().map(|table| table.rows.len()).max().unwrap()).step_by(batch) {
        for (input, table) in inputs.iter().enumerate().rev().filter(|(_, table)| start <= table.rows.len()) {
            let rows = batch.min(table.rows.len() - start);
            let slices: Vec<Column> = columns[input].iter().map(|column| column.slice(start, rows)).collect();
            let prepared = gather.prepare(input, &slices, rows);
            let prepared = prepared.map_err(|fault| format!("row {}: {}", start + fault.row, fault.message))?;
            gather.add(prepared).map_err(|problem| problem.message)?;
        }
    }
    Ok(())
}

fn collect(mut drain: Box<dyn Drain>, most_rows: usize) -> Result<Vec<Row>, String> {
    let mut rows = Vec::new();
    while let Some(part) = drain.next(most_rows).map_err(|problem| problem.message)? {
        assert!((1..=most_rows).contains(&part.rows()));
        let columns = part.columns();
        for computed in &columns {
            computed.column.array.to_data().validate_full().unwrap();
            assert_eq!(*computed.column.array.data_type(), computed.column.data_type.arrow_type());
            assert_eq!(computed.column.len(), part.rows());
            if let Some(fault) = computed.faults.first() {
                return Err(format!("row {}: {}", rows.len() + fault.row, fault.message));
            }
        }
        rows.extend((0..part.rows()).map(|row| columns.iter().map(|it| it.column.value(row).datum).collect::<Row>()));
    }
    Ok(rows)
}

fn run(job: Job, inputs: &[&Table], batch: usize, memory: &Arc<Memory>) -> Result<Vec<Row>, String> {
    let gather = piton_gather::start(job, memory).map_err(|problem| problem.message)?;
    feed(&*gather, inputs, batch)?;
    collect(gather.finish(&Cancel::default()).map_err(|problem| problem.message)?, batch)
}

fn outcome(job: Job, inputs: &[&Table]) -> Result<Vec<Row>, String> {
    run(job, inputs, 1000, &memory(PLENTY))
}

/// The job gives `expected` at several batch sizes, in memory and spilled.
#[track_caller]
fn assert_gives(job: impl Fn() -> Job, inputs: &[&Table], expected: &[Row], case: &str) {
    for (batch, limit) in [(1, PLENTY), (1000, PLENTY), (1, 0), (7, 200), (40, 200), (3, 6000)] {
        let memory = memory(limit);
        let rows = run(job(), inputs, batch, &memory).unwrap();
        let case = format!("{case}, in batches of {batch} with {limit} bytes");
        for (place, (row, expected)) in rows.iter().zip(expected).enumerate() {
            assert!(
                row.len() == expected.len() && row.iter().zip(expected).all(is_same),
                "{case}, row {place}: {row:?} is not {expected:?}"
            );
        }
        assert_eq!(rows.len(), expected.len(), "{case}");
        let has_rows = inputs.iter().any(|table| !table.rows.is_empty());
        if limit == PLENTY || limit == 0 && has_rows || limit == 200 && rows.len() > 10 {
            assert_eq!(memory.spilled() > 0, limit != PLENTY, "{case}");
        }
    }
}

fn is_same(pair: (&Datum, &Datum)) -> bool {
    match pair {
        (Datum::Float(a), Datum::Float(b)) => a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan(),
        (a, b) => a == b,
    }
}
