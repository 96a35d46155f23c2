//! Memory, files and cancellation.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fs;

use piton_expr::{DataType, Datum};
use piton_gather::{Job, Memory, start};
use piton_model::{Comparison, JoinKind, Operation};
use piton_system::Cancel;

use crate::aggregate::aggregate;
use crate::data::Table;
use crate::join::join;
use crate::{PLENTY, collect, feed, key, memory, run};

thread_local! {
    /// The bytes that this thread has allocated and not freed, and their peak.
    static ALLOCATED: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(change: isize) {
    let (now, peak) = ALLOCATED.get();
    ALLOCATED.set((now + change, peak.max(now + change)));
}

// SAFETY: both calls go to the system's allocator as they are.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn sort(table: &Table) -> Job {
    Job::Sort { types: table.types.clone(), keys: vec![key(0)], distinct: false }
}

fn numbers(count: i128) -> Table {
    Table::of(DataType::I4, (0..count).map(Datum::Int))
}

#[test]
fn memory_stays_near_the_limit_with_ten_times_as_much_data() {
    const LIMIT: usize = 4 << 20;
    // One key, a kilobyte of bytes and a number.
    let table = Table::of(DataType::I4, vec![Datum::Int(1); 100])
        .with(DataType::Bytes { length: 1000 }, |_| Datum::Bytes(vec![1; 1000]))
        .numbered();
    let two_rows = Table { types: table.types.clone(), rows: table.rows[..2].into() };
    let measures = [(Operation::GroupBy, 2), (Operation::GroupBy, 1)];
    let jobs = [
        (sort(&table), 0, 40_000),
        (aggregate(&table, &measures, Comparison::default()), 0, 40_000),
        (join(JoinKind::Inner, true, [&table, &table], &[key(0)]), 1, 80_000),
    ];
    let (mut columns, all_numbers) = (table.columns(), numbers(40_000).columns());
    for (job, input, expected) in jobs {
        ALLOCATED.set((0, 0));
        let gather = start(job, &memory(LIMIT)).unwrap();
        if input == 1 {
            feed(&*gather, &[&two_rows], 2).unwrap();
        }
        for batch in 0..400 {
            columns[2] = all_numbers[0].slice(batch * 100, 100);
            gather.add(gather.prepare(input, &columns, 100).unwrap()).unwrap();
        }
        let mut drain = gather.finish(&Cancel::default()).unwrap();
        let rows: usize = std::iter::from_fn(|| drain.next(100).unwrap()).map(|part| part.rows()).sum();
        let peak = ALLOCATED.get().1 as usize;
        assert_eq!(rows, expected);
        assert!((LIMIT / 2..LIMIT + LIMIT / 4).contains(&peak), "{peak}");
    }
}

#[test]
fn memory_is_given_back_to_the_other_gathers() {
    let (table, memory) = (numbers(2000), memory(200_000));
    for _ in 0..5 {
        run(sort(&table), &[&table], 100, &memory).unwrap();
    }
    assert_eq!(memory.spilled(), 0);
    let fill = |_| start(sort(&table), &memory).inspect(|gather| feed(&**gather, &[&table], 100).unwrap()).unwrap();
    let _at_once: Vec<_> = (0..5).map(fill).collect();
    assert!(memory.spilled() > 0);
}

#[test]
fn spilled_rows_have_no_name_on_disk() {
    let (parent, table) = (tempfile::tempdir().unwrap(), numbers(100));
    let folder = parent.path().join("spill");
    let gather = start(sort(&table), &Memory::new(0, folder.clone())).unwrap();
    assert!(!folder.exists());
    feed(&*gather, &[&table], 10).unwrap();
    assert_eq!(fs::read_dir(folder).unwrap().count(), 0);
}

#[test]
fn a_folder_that_takes_no_file_is_named() {
    let (file, table) = (tempfile::NamedTempFile::new().unwrap(), numbers(100));
    let problem = run(sort(&table), &[&table], 10, &Memory::new(0, file.path().into())).unwrap_err();
    assert!(problem.contains(&format!("a temporary file in {} cannot be made", file.path().display())), "{problem}");
}

#[test]
fn a_cancellation_stops_the_sorting_and_the_rows() {
    let table = numbers(100);
    for (limit, is_early) in [(0, true), (0, false), (PLENTY, true), (PLENTY, false)] {
        let (gather, cancel) = (start(sort(&table), &memory(limit)).unwrap(), Cancel::default());
        feed(&*gather, &[&table], 10).unwrap();
        if is_early {
            cancel.cancel();
            assert!(gather.finish(&cancel).is_err());
        } else {
            let drain = gather.finish(&cancel).unwrap();
            cancel.cancel();
            assert_eq!(collect(drain, 10).unwrap_err(), "cancelled");
        }
    }
}
