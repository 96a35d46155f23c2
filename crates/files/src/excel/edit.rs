//! Fills a sheet, by replacing the workbook with an edited copy.
//!
//! A filling leaves a *stamp* in the archive's comment, with the rows that it added. That tells a later attempt
//! whether it happened, and lets it be taken back.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};

use piton_expr::Field;
use piton_model::{Diagnostic, ExcelPart, FileFormat, Structure, pick};

use super::area::{Area, Wanted, jet_name};
use super::book::Book;
use super::package::{Edited, Package};
use super::read::{Headings, jet_names, rows, texts};
use super::sheet::{Outline, RowWriter};
use super::values::{Content, Contents, Dates};
use super::{MOST_COLUMNS, MOST_ROWS};
use crate::{cannot_write, raw, replace};

const STAMP: &str = "piton ";
const MOST_STAMPS: usize = 400;

/// Rows on their way to one sheet.
pub struct Filling {
    path: PathBuf,
    wanted: Wanted,
    is_jet: bool,
    has_names: bool,
    appends: bool,
    fields: Vec<Field>,
    /// The headings of a sheet that has none yet.
    headings: Vec<String>,
}

/// A sheet of an open workbook.
pub struct Opened {
    pub package: Package,
    pub part: String,
    /// None if the sheet is new.
    pub found: Option<(Book, String)>,
    pub area: Option<Area>,
}

struct Plan {
    package: Package,
    part: String,
    outline: Outline,
    area: Option<Area>,
    /// Those that have to be written.
    headings: Headings,
    /// Each column with its field, in order.
    columns: Vec<(u32, usize)>,
    /// The rows before the first new one.
    after: u32,
}

/// What can be told of a part without its workbook.
pub fn check_part(part: &ExcelPart) -> Result<(), Diagnostic> {
    Wanted::of(part).map(drop)
}

/// The sheet or range that a part names, in lower case.
pub fn name_in(part: &ExcelPart) -> Option<String> {
    match Wanted::of(part).ok()?.0 {
        Wanted::Sheet(Some(name), _) | Wanted::Name(name) => Some(jet_name(&name).trim().to_lowercase()),
        Wanted::Sheet(None, _) => None,
    }
}

fn ends_in(path: &Path, ends: &[&str]) -> bool {
    path.extension().is_some_and(|end| ends.iter().any(|known| end.eq_ignore_ascii_case(known)))
}

pub fn check_target(path: &Path) -> Result<(), Diagnostic> {
    if ends_in(path, &["xls", "xlsb", "ods", "csv"]) {
        let help = "name an .xlsx file; --connection can give a connection another path";
        return Err(cannot_write(path, "only .xlsx workbooks can be written").help(help));
    }
    Ok(())
}

pub fn open(path: &Path, wanted: &Wanted) -> Result<Opened, Diagnostic> {
    let failed = |error| cannot_write(path, error);
    check_target(path)?;
    if !path.exists() && ends_in(path, &["xlsm", "xltx", "xltm"]) {
        return Err(cannot_write(path, "a new workbook is an .xlsx file").help("name it so"));
    }
    let (name, area) = match wanted {
        Wanted::Sheet(name, area) => (name.as_deref().unwrap_or("Sheet1"), *area),
        Wanted::Name(name) => (name.as_str(), None),
    };
    if !path.exists() {
        let mut package = Package::blank(name).map_err(failed)?;
        return Ok(Opened { part: package.sheet_part(name).map_err(failed)?, package, found: None, area });
    }
    let (mut book, mut package) = (Book::open(path)?, Package::open(path).map_err(failed)?);
    Ok(match book.find(wanted)? {
        Some((sheet, area)) => {
            Opened { part: package.sheet_part(&sheet).map_err(failed)?, package, found: Some((book, sheet)), area }
        }
        None => Opened { part: package.add_sheet(name).map_err(failed)?, package, found: None, area },
    })
}

pub fn outline(package: &mut Package, part: &str, keep: u32) -> Edited<Outline> {
    let outline = Outline::scan(package.read(part)?, keep)?;
    match outline.fixture.filter(|_| keep == 0) {
        Some(fixture) => {
            Err(format!("the sheet has {fixture}, which replacing its cells would break; append to it instead").into())
        }
        None => Ok(outline),
    }
}

impl Filling {
    /// The format's settings are all fixed.
    pub fn new(path: &Path, format: &FileFormat, fields: Vec<Field>, appends: bool) -> Result<Self, Diagnostic> {
        let layout = format.structured().expect("a workbook is structured");
        let Structure::Excel { part, .. } = &layout.structure else { unreachable!("only a workbook is filled") };
        let mut headings = layout.values.names.clone();
        if headings.is_empty() {
            headings.extend(fields.iter().map(|field| field.name.clone()));
        }
        let ((wanted, select), is_jet) = (Wanted::of(part)?, !matches!(part, ExcelPart::Sheet { .. }));
        if select.iter().flat_map(|select| &select.columns).flatten().any(|(column, alias)| column != alias) {
            return Err(Diagnostic::new("a destination's query on a workbook cannot rename columns"));
        }
        Ok(Filling { path: path.to_owned(), wanted, is_jet, has_names: format.has_names, appends, fields, headings })
    }

    pub(super) fn of_headings(path: &Path, wanted: Wanted, headings: Vec<String>) -> Self {
        Filling {
            path: path.to_owned(),
            wanted,
            is_jet: true,
            has_names: true,
            appends: true,
            fields: Vec::new(),
            headings,
        }
    }

    /// Looks that the sheet can be filled, and tells how many rows it has room for. It changes nothing.
    pub fn room(&self) -> Result<u64, Diagnostic> {
        Ok(MOST_ROWS.saturating_sub(self.plan()?.after).into())
    }

    fn plan(&self) -> Result<Plan, Diagnostic> {
        let path = &self.path;
        let Opened { mut package, part, found, area } = open(path, &self.wanted)?;
        if area.is_some() && !self.appends {
            return Err(
                cannot_write(path, "a range can only be appended to").help("set `append: true`, or name a sheet")
            );
        }
        let keep = if self.appends { u32::MAX } else { 0 };
        let outline = outline(&mut package, &part, keep).map_err(|error| cannot_write(path, error))?;
        let within = area.unwrap_or(Area::ALL);
        if matches!(self.wanted, Wanted::Name(_)) && outline.last_kept > within.bottom + 1 {
            return Err(cannot_write(path, "the named range cannot grow, since the sheet has values below it"));
        }
        let owner = format!("the sheet of {}", path.display());
        let first = match found.filter(|_| outline.last_kept > 0 && self.has_names) {
            Some((book, sheet)) => rows(book, sheet, within)?.pop()?,
            None => None,
        };
        let mut after = outline.last_kept.max(within.top);
        let left = area
            .map(|area| area.left)
            .or(outline.filled_columns.filter(|_| self.is_jet).map(|(left, _)| left))
            .unwrap_or(0);
        let own: Headings = (left..).zip(self.headings.iter().cloned()).collect();
        let (known, headings) = match first.as_ref().map(texts) {
            Some(given) if self.is_jet => {
                let (first, last) = (given[0].0.min(left), given[given.len() - 1].0);
                (jet_names(given, first..=last.max(left + own.len() as u32 - 1)), Vec::new())
            }
            Some(given) => (given, Vec::new()),
            None if self.has_names => {
                after += 1;
                (own.clone(), own)
            }
            None => (own, Vec::new()),
        };
        let mut columns = Vec::new();
        for (index, field) in self.fields.iter().enumerate() {
            let column = known[pick(known.iter().map(|(_, name)| name.as_str()), &field.name, &owner)?].0;
            if column > within.right {
                return Err(cannot_write(
                    path,
                    format!("the range has no room for `{}`; a sheet has {MOST_COLUMNS} columns", field.name),
                ));
            }
            columns.push((column, index));
        }
        columns.sort_unstable();
        if let Some(pair) = columns.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(Diagnostic::new(format!(
                "two incoming columns fill `{}` in {owner}",
                self.fields[pair[0].1].name
            )));
        }
        Ok(Plan { package, part, outline, area, headings, columns, after })
    }

    /// Writes the workbook with the `count` rows of `rows` added.
    pub fn write(
        &self,
        rows: Option<raw::Reader>,
        count: u64,
        stamp: Option<&str>,
        out: impl Write + Seek + Send,
    ) -> Result<(), Diagnostic> {
        self.carry_out(self.plan()?, rows, count, stamp, out).map_err(|error| cannot_write(&self.path, error))
    }

    fn carry_out(
        &self,
        plan: Plan,
        rows: Option<raw::Reader>,
        count: u64,
        stamp: Option<&str>,
        out: impl Write + Seek + Send,
    ) -> Edited<()> {
        let Plan { mut package, part, outline, area, headings, columns, after } = plan;
        let last = u32::try_from(u64::from(after) + count).ok().filter(|&last| last <= MOST_ROWS);
        let last = last.ok_or_else(|| format!("a sheet holds only {MOST_ROWS} rows"))?;
        let mut dates = Dates { is_1904: package.is_1904()?, ..Dates::default() };
        if self.fields.iter().any(|field| field.data_type.is_temporal()) {
            dates.styles = package.date_styles()?;
        }
        if let (Wanted::Name(name), Some(area)) = (&self.wanted, area) {
            package.redefine(name, Some(Area { bottom: area.bottom.max(last.saturating_sub(1)), ..area }))?;
        }
        package.notes.drain(..package.notes.len().saturating_sub(MOST_STAMPS));
        package.notes.extend(stamp.map(|stamp| format!("{STAMP}{stamp} {after} {last} {part}")));
        let used = || columns.iter().map(|(column, _)| *column).chain(headings.iter().map(|(column, _)| *column));
        let top = after - u32::from(!headings.is_empty());
        let filled = used().min().zip(used().max()).filter(|_| last > top).map(|(left, right)| Area {
            top,
            left,
            bottom: last - 1,
            right,
        });
        // Some spreadsheets refuse the 64-bit form of an archive, so only a sheet that may need it gets it.
        let is_large =
            rows.as_ref().is_some_and(|rows| 3 * rows.bytes_left() + 90 * count * columns.len() as u64 > 3 << 30);
        let add = |writer: &mut RowWriter| {
            if !headings.is_empty() {
                writer.row(after, headings.iter().map(|(column, name)| (*column, Content::Text(name.into()))))?;
            }
            let (Some(mut rows), mut number) = (rows, after) else { return Ok(()) };
            while let Some(batch) = rows.next_batch()? {
                let contents: Vec<_> = columns
                    .iter()
                    .map(|&(column, field)| (column, Contents::new(&batch.columns[field], dates)))
                    .collect();
                for row in 0..batch.rows {
                    number += 1;
                    writer.row(number, contents.iter().map(|(column, contents)| (*column, contents.at(row))))?;
                }
            }
            Ok(())
        };
        package.save(out, &part, is_large, |old, new| outline.rewrite(old, new, filled, add))
    }
}

/// The rows that a filling came after and ended at, and its sheet's part.
fn stamped(package: &Package, stamp: &str) -> Option<(usize, u32, u32, String)> {
    package.notes.iter().enumerate().rev().find_map(|(index, note)| {
        let mut words = note.strip_prefix(STAMP)?.strip_prefix(stamp)?.trim_start().splitn(3, ' ');
        Some((index, words.next()?.parse().ok()?, words.next()?.parse().ok()?, words.next()?.to_owned()))
    })
}

pub fn has_stamp(path: &Path, stamp: &str) -> bool {
    Package::open(path).is_ok_and(|package| stamped(&package, stamp).is_some())
}

/// Removes the rows of a filling, or with no `copy` to work in only looks. False if the sheet has later rows.
pub fn take_back(path: &Path, stamp: &str, copy: Option<&Path>) -> Result<bool, Diagnostic> {
    let failed = |error| cannot_write(path, error);
    let find = || -> Edited<_> {
        let mut package = Package::open(path)?;
        let Some((index, after, last, part)) = stamped(&package, stamp) else { return Ok(None) };
        package.notes.remove(index);
        let outline = Outline::scan(package.read(&part)?, after)?;
        Ok((outline.last_filled <= last).then_some((package, part, outline)))
    };
    let Some(copy) = copy else { return Ok(find().map_err(failed)?.is_some()) };
    replace(path, copy, |out| {
        let (package, part, outline) =
            find().map_err(failed)?.ok_or_else(|| cannot_write(path, "it has just changed"))?;
        package.save(out, &part, false, |old, new| outline.rewrite(old, new, None, |_| Ok(()))).map_err(failed)
    })?;
    Ok(true)
}
