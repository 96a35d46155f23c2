//! The columns and rows of a sheet, range or query.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::Path;

use piton_model::{Diagnostic, ExcelPart, pick};

use super::area::{Area, Wanted, jet_name, letters};
use super::book::Book;
use crate::grid::{Grid, Row};
use crate::table::Request;

/// Past so many cells, at least one in a hundred must have a value.
const MOST_SPARSE_CELLS: u64 = 20_000_000;

/// Names, each with the column that it is over.
pub type Headings = Vec<(u32, String)>;

/// Gives what to call the sheet, and the names of the fields.
pub fn open(path: &Path, part: &ExcelPart, request: &Request) -> Result<(String, Vec<String>, Grid), Diagnostic> {
    let (format, is_jet) = (&request.format, !matches!(part, ExcelPart::Sheet { .. }));
    let (wanted, select) = Wanted::of(part)?;
    let mut book = Book::open(path)?;
    let (sheet, range) = book.find(&wanted)?.ok_or_else(|| book.lacks(&wanted))?;
    book.check_formulas(&sheet).map_err(|error| crate::cannot_read(path, error))?;
    let name = format!("{}, sheet `{sheet}`", path.display());
    let mut area = range.unwrap_or(Area::ALL);
    area.top = area.top.saturating_add(u32::try_from(format.rows_to_skip).unwrap_or(u32::MAX));
    let used = if is_jet { book.used_columns(&sheet)? } else { (0, 0) };
    let mut grid = rows(book, sheet, area)?;

    let mut headings = if is_jet {
        let span = range.filter(|range| range.right < Area::ALL.right).map(|range| (range.left, range.right));
        jet_headings(&mut grid, span.unwrap_or(used), format.has_names, request)?
    } else if format.has_names {
        headings(&mut grid, &name, request)?
    } else {
        (area.left..).zip(request.layout().values.names.iter().cloned()).collect()
    };
    for _ in 0..format.data_rows_to_skip {
        if grid.pop()?.is_none() {
            break;
        }
    }
    let place = |headings: &Headings, column: &str| {
        pick(headings.iter().map(|(_, name)| name.as_str()), column, &name).map(|index| headings[index].0)
    };
    let (mut required, mut left) = (Vec::new(), u64::MAX);
    if let Some(select) = select {
        required = select.not_null.iter().map(|column| place(&headings, column)).collect::<Result<_, _>>()?;
        left = select.top.unwrap_or(left);
        if let Some(columns) = select.columns {
            let named = columns.into_iter().map(|(column, alias)| Ok((place(&headings, &column)?, alias)));
            headings = named.collect::<Result<_, Diagnostic>>()?;
        }
    }
    let (columns, names): (Vec<_>, Vec<_>) = headings.into_iter().unzip();
    let takes_all = !is_jet && request.listed.is_none();
    let (known, sheet) = (columns.clone(), name.clone());
    let (mut cells, mut filled) = (0, 0);
    grid.columns = columns;
    grid.sieve = Box::new(move |row| {
        let is_stray =
            |(column, cell): &&(u32, crate::cells::Cell)| known.binary_search(column).is_err() && !cell.is_blank();
        if let Some((column, _)) = takes_all.then(|| row.cells.iter().find(is_stray)).flatten() {
            let message = format!("{sheet}: the cell {}{} has a value, but no heading", letters(*column), row.number);
            return Err(Diagnostic::new(message)
                .help("give its column a heading, pass over title rows with `skip`, or set `range` or `columns`"));
        }
        (cells, filled) = (cells + known.len() as u64, filled + row.cells.len() as u64);
        if cells > MOST_SPARSE_CELLS && filled < cells / 100 {
            let message =
                format!("{sheet}: over 99% of its first {MOST_SPARSE_CELLS} cells are empty, which is the limit");
            return Err(Diagnostic::new(message).help("read a range of it"));
        }
        let is_taken = left > 0 && required.iter().all(|&column| row.find(column).is_some());
        left -= u64::from(is_taken);
        Ok(is_taken)
    });
    Ok((name, names, grid))
}

/// The rows of an area that are not blank.
pub fn rows(mut book: Book, sheet: String, area: Area) -> Result<Grid, Diagnostic> {
    Grid::spawn("row", move |outbox| {
        let disordered = crate::cannot_read(&book.path, format!("the cells of the sheet `{sheet}` are out of order"));
        let (mut current, mut last) = (Row { number: 0, cells: Vec::new() }, None);
        let mut send =
            |row: Row| if row.cells.iter().all(|(_, cell)| cell.is_blank()) { Ok(()) } else { outbox.send(row) };
        book.cells(&sheet, &mut |row, column, cell| {
            if last.replace((row, column)).is_some_and(|last| last >= (row, column)) {
                return Err(disordered.clone().help("open it in a spreadsheet, and save it"));
            }
            if row > area.bottom && area.bottom < Area::ALL.bottom {
                return Ok(ControlFlow::Break(()));
            }
            if row >= area.top && (area.left..=area.right).contains(&column) {
                let number = u64::from(row) + 1;
                if number != current.number {
                    let cells = Vec::with_capacity(current.cells.len());
                    send(std::mem::replace(&mut current, Row { number, cells }))?;
                }
                current.cells.push((column, cell));
            }
            Ok(ControlFlow::Continue(()))
        })?;
        send(current)
    })
}

pub fn texts(row: &Row) -> Headings {
    let filled = row.cells.iter().filter(|(_, cell)| !cell.is_blank());
    filled.map(|(column, cell)| (*column, cell.shown())).collect()
}

fn headings(grid: &mut Grid, sheet: &str, request: &Request) -> Result<Headings, Diagnostic> {
    const LOOKED_AT: usize = 20;
    let Some(first) = grid.pop()? else {
        return Err(Diagnostic::new(format!("{sheet} is empty, so it has no headings")));
    };
    let found = texts(&first);
    let typed = request.layout().values.types.iter().map(|(name, _)| name);
    let named: Vec<_> = request.listed.iter().flatten().chain(typed).collect();
    let has_named =
        |row: &Headings| named.iter().all(|name| pick(row.iter().map(|(_, name)| name.as_str()), name, "").is_ok());
    if named.is_empty() && found.len() == 1 || !has_named(&found) {
        for ahead in 0..LOOKED_AT {
            let Some(row) = grid.peek(ahead)? else { break };
            if if named.is_empty() { texts(row).len() > 1 } else { has_named(&texts(row)) } {
                let top = Some(&request.layout().structure).and_then(top_of).unwrap_or(0);
                let message = format!(
                    "{sheet}: row {} looks like a title, with the headings in row {}",
                    first.number, row.number
                );
                return Err(Diagnostic::new(message).help(format!("set `skip: {}`", row.number - 1 - u64::from(top))));
            }
        }
    }
    Ok(found.into_iter().map(|(column, name)| (column, name.trim().to_owned())).collect())
}

fn top_of(structure: &piton_model::Structure) -> Option<u32> {
    let piton_model::Structure::Excel { part, .. } = structure else { return None };
    if let (Wanted::Sheet(_, area), _) = Wanted::of(part).ok()? { Some(area?.top) } else { None }
}

/// A column with no heading is `F1`, `F2` and so on, and a repeated heading gets a number.
fn jet_headings(
    grid: &mut Grid,
    (mut left, mut right): (u32, u32),
    has_names: bool,
    request: &Request,
) -> Result<Headings, Diagnostic> {
    let first = grid.peek(0)?.map(texts).unwrap_or_default();
    // A sheet may understate what it uses.
    left = left.min(first.first().map_or(left, |(column, _)| *column));
    right = right.max(first.last().map_or(right, |(column, _)| *column));
    let numbered = request.listed.iter().flatten().filter_map(|name| name.strip_prefix('F')?.parse::<u16>().ok());
    right = numbered.fold(right, |right, number| right.max((left + u32::from(number)).saturating_sub(1)));
    let given = if has_names { grid.pop()?.map(|_| first).unwrap_or_default() } else { Vec::new() };
    Ok(jet_names(given, left..=right.min(Area::ALL.right)))
}

pub fn jet_names(given: Headings, columns: std::ops::RangeInclusive<u32>) -> Headings {
    let (given, mut uses): (HashMap<_, _>, _) = (given.into_iter().collect(), HashMap::new());
    let name = |(column, number): (u32, u32)| {
        let name = given.get(&column).map_or_else(|| format!("F{number}"), |heading| jet_name(heading));
        let earlier: &mut u32 = uses.entry(name.to_lowercase()).and_modify(|uses| *uses += 1).or_default();
        (column, if *earlier == 0 { name } else { format!("{name}{earlier}") })
    };
    columns.zip(1..).map(name).collect()
}
