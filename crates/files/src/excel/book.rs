//! A workbook's sheets and cells, within the limits.

use std::fs::File;
use std::io::{BufReader, Read};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use calamine::{Data, DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Sheets, Xls, Xlsx, XlsxFormulaMetadata};
use piton_expr::calendar::{DAYS, TICKS_PER_DAY};
use piton_model::Diagnostic;
use zip::ZipArchive;

use super::LONGEST_TEXT;
use super::area::{Area, Wanted, jet_name};
use super::mask::Mask;
use super::old_styles::OldStyles;
use super::package::{Edited, Package};
use crate::cells::Cell;
use crate::{cannot_read, listing};

const MOST_UNPACKED: u64 = 8 << 30;
/// For the parts that are held in memory, which are all but the sheets.
const LARGEST_PART: u64 = 1 << 30;
/// Real sheets shrink about tenfold. Small parts may shrink by any factor.
const MOST_SHRINKING: u64 = 200;
const SMALL_PARTS: u64 = 32 << 20;

/// Day zero of the two date systems, from 1970-01-01.
pub const EPOCH_1900: i64 = -25_569;
pub const EPOCH_1904: i64 = -24_107;

pub struct Book {
    pub path: PathBuf,
    sheets: Sheets<BufReader<File>>,
    /// A formula's saved result is a fault.
    doubts_formulas: bool,
}

fn file(path: &Path) -> Result<BufReader<File>, Diagnostic> {
    File::open(path).map(BufReader::new).map_err(|error| cannot_read(path, error))
}

pub fn archive(path: &Path) -> Result<ZipArchive<BufReader<File>>, Diagnostic> {
    let damaged = |error| cannot_read(path, format!("it is not a whole .xlsx workbook ({error})"));
    let mut archive = ZipArchive::new(file(path)?).map_err(damaged)?;
    let packed = std::fs::metadata(path).map_err(|error| cannot_read(path, error))?.len();
    let (mut unpacked, mut largest) = (0_u64, 0);
    for index in 0..archive.len() {
        let part = archive.by_index_raw(index).map_err(damaged)?;
        unpacked = unpacked.saturating_add(part.size());
        if !part.name_raw().starts_with(b"xl/worksheets/") {
            largest = largest.max(part.size());
        }
    }
    if unpacked > MOST_UNPACKED.min(SMALL_PARTS.max(packed * MOST_SHRINKING)) || largest > LARGEST_PART {
        let limits = format!("{MOST_SHRINKING} times its size, 8 GiB in all, and 1 GiB for a part other than a sheet");
        return Err(cannot_read(path, format!("it unpacks to {unpacked} bytes; the limits are {limits}")));
    }
    Ok(archive)
}

impl Book {
    /// The content tells the format, since exports are often misnamed.
    pub fn open(path: &Path) -> Result<Self, Diagnostic> {
        let mut start = Vec::new();
        file(path)?.take(4).read_to_end(&mut start).map_err(|error| cannot_read(path, error))?;
        let sheets = match start[..] {
            [b'P', b'K', ..] => {
                archive(path)?;
                Xlsx::new(file(path)?).map(Sheets::Xlsx).map_err(|error| error.to_string())
            }
            [0xD0, 0xCF, 0x11, 0xE0] => Xls::new(file(path)?).map(Sheets::Xls).map_err(|error| error.to_string()),
            _ => {
                return Err(cannot_read(path, "it is not an .xls or .xlsx workbook")
                    .help("if it is text or HTML under that name, read it as CSV, or save it as a workbook"));
            }
        };
        let help = "it must be an .xls or .xlsx workbook with no password";
        Ok(Book {
            path: path.to_owned(),
            doubts_formulas: false,
            sheets: sheets.map_err(|why| cannot_read(path, why).help(help))?,
        })
    }

    fn names(&self) -> Vec<String> {
        let sheets = self.sheets.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        sheets.map(|sheet| sheet.name.clone()).collect()
    }

    fn sheet(&self, name: &str) -> Option<String> {
        let (names, loose) = (self.names(), |name: &str| jet_name(name).trim().to_lowercase());
        let exact = names.iter().find(|found| found.to_lowercase() == name.to_lowercase());
        exact.or_else(|| names.iter().find(|found| loose(found) == loose(name))).cloned()
    }

    /// None if the workbook has no such sheet or name.
    pub fn find(&mut self, wanted: &Wanted) -> Result<Option<(String, Option<Area>)>, Diagnostic> {
        Ok(match wanted {
            Wanted::Sheet(Some(name), area) => self.sheet(name).map(|sheet| (sheet, *area)),
            Wanted::Sheet(None, area) => Some((self.only_sheet()?, *area)),
            Wanted::Name(name) => {
                let defined = self.sheets.defined_names().iter();
                match defined.filter(|(found, _)| found.to_lowercase() == name.to_lowercase()).collect::<Vec<_>>()[..] {
                    [] => self.sheet(name).map(|sheet| (sheet, None)),
                    [(_, formula)] => {
                        let found =
                            Area::of_formula(formula).and_then(|(sheet, area)| Some((self.sheet(&sheet)?, Some(area))));
                        let why = || cannot_read(&self.path, format!("`{name}` is {formula}, which is not one range"));
                        Some(found.ok_or_else(why)?)
                    }
                    _ => return Err(cannot_read(&self.path, format!("several sheets define the name `{name}`"))),
                }
            }
        })
    }

    pub fn lacks(&self, wanted: &Wanted) -> Diagnostic {
        let (what, name) = match wanted {
            Wanted::Sheet(name, _) => ("sheet", name.as_deref().unwrap_or_default()),
            Wanted::Name(name) => ("range or sheet", name.as_str()),
        };
        let names = self.names();
        cannot_read(&self.path, format!("it has no {what} `{name}`; its sheets are {}", listing(&names)))
            .suggest(name, names.iter().map(String::as_str))
    }

    fn only_sheet(&mut self) -> Result<String, Diagnostic> {
        let mut names = self.names();
        let sheets = self.sheets.sheets_metadata();
        names.retain(|name| sheets.iter().any(|sheet| sheet.name == *name && sheet.visible == SheetVisible::Visible));
        let mut filled = Vec::new();
        for name in names.iter().filter(|_| names.len() > 1) {
            self.cells(name, &mut |_, _, _| {
                filled.push(name.clone());
                Ok(ControlFlow::Break(()))
            })?;
        }
        if filled.len() > 1 {
            let problem = cannot_read(&self.path, format!("it has several sheets: {}", listing(&filled)));
            return Err(problem.help("name one under `sheet`"));
        }
        filled.into_iter().chain(names).next().ok_or_else(|| cannot_read(&self.path, "it has no visible sheet"))
    }

    /// The first and last column that the sheet says it uses.
    pub fn used_columns(&mut self, sheet: &str) -> Result<(u32, u32), Diagnostic> {
        let used = match &mut self.sheets {
            Sheets::Xlsx(book) => {
                let used = book.worksheet_cells_reader(sheet).map(|cells| cells.dimensions());
                used.map(|used| (used.start.1, used.end.1)).map_err(calamine::Error::from)
            }
            book => {
                book.worksheet_range(sheet).map(|all| all.start().zip(all.end()).map_or((0, 0), |(a, b)| (a.1, b.1)))
            }
        };
        used.map_err(|error| cannot_read(&self.path, error))
    }

    /// Distrusts a sheet's formulas if piton has since changed the sheet, or another that they may reach.
    pub fn check_formulas(&mut self, sheet: &str) -> Edited<()> {
        let Sheets::Xlsx(book) = &mut self.sheets else { return Ok(()) };
        let mut package = Package::open(&self.path)?;
        if package.uncalculated.is_empty() {
            return Ok(());
        }
        let part = package.sheet_part(sheet)?;
        self.doubts_formulas = package.uncalculated.contains(&part);
        let names = book.defined_names().iter().map(|(name, _)| name.to_uppercase());
        let ways_out: Vec<_> = names.chain(["!", "[", "INDIRECT("].map(str::to_owned)).collect();
        let mut cells = book.worksheet_cells_reader(sheet)?;
        while !self.doubts_formulas
            && let Some(cell) = cells.next_cell_with_formula_metadata()?
        {
            if let Some(XlsxFormulaMetadata::Normal { formula } | XlsxFormulaMetadata::Shared { formula, .. }) =
                cell.formula
            {
                let formula = formula.to_uppercase();
                self.doubts_formulas = ways_out.iter().any(|way| formula.contains(way));
            }
        }
        Ok(())
    }

    /// Gives each cell that is not empty, with its row and column.
    pub fn cells(
        &mut self,
        sheet: &str,
        each: &mut dyn FnMut(u32, u32, Cell) -> Result<ControlFlow<()>, Diagnostic>,
    ) -> Result<(), Diagnostic> {
        let path = &self.path;
        let failed =
            |error: &dyn std::fmt::Display| cannot_read(path, format!("the sheet `{sheet}` is damaged: {error}"));
        let mut give =
            |(row, column), cell| Ok::<_, Diagnostic>(cell != Cell::Empty && each(row, column, cell)?.is_break());
        let book = match &mut self.sheets {
            Sheets::Xlsx(book) => book,
            book => {
                let is_1904 = matches!(book, Sheets::Xls(book) if book.has_1904_epoch());
                let all = book.worksheet_range(sheet).map_err(|error| failed(&error))?;
                let index = book.sheets_metadata().iter().position(|found| found.name == sheet).unwrap_or_default();
                let styles = OldStyles::read(file(path)?, index).map_err(|error| failed(&error))?;
                let (top, left) = all.start().unwrap_or_default();
                for (row, column, value) in all.used_cells() {
                    let place = (top + row as u32, left + column as u32);
                    if give(place, styles.apply(place, cell(value.clone(), is_1904)))? {
                        break;
                    }
                }
                return Ok(());
            }
        };
        let is_1904 = book.has_1904_epoch();
        let mut cells = book.worksheet_cells_reader(sheet).map_err(|error| failed(&error))?;
        let masks: Vec<_> =
            cells.styles().iter().map(|style| Mask::parse(&style.number_format.as_ref()?.format_code)).collect();
        // One reader tells either a cell's formula or its style, so the few workbooks that need both are read twice.
        let twin = masks.iter().any(Option::is_some).then(|| Xlsx::new(file(path)?).map_err(|error| failed(&error)));
        let mut twin = twin.transpose()?;
        let styles = twin.as_mut().map(|twin| twin.worksheet_cells_reader(sheet)).transpose();
        let mut styles = styles.map_err(|error| failed(&error))?;
        while let Some(found) = cells.next_cell_with_formula_metadata().map_err(|error| failed(&error))? {
            let style = styles
                .as_mut()
                .map(|styles| styles.next_cell_with_style_id())
                .transpose()
                .map_err(|error| failed(&error))?;
            let mask = style.flatten().and_then(|(_, style)| masks.get(style)?.as_ref());
            let value = match (found.value, mask) {
                (DataRef::Empty, _) if found.formula.is_some() => Cell::Fault(
                    "the formula has no saved result; open the workbook in a spreadsheet, and save it".into(),
                ),
                _ if self.doubts_formulas && found.formula.is_some() => Cell::Fault(
                    "the formula's result may be out of date, as piton has since written to the workbook; \
                     recalculate it in a spreadsheet, and save it"
                        .into(),
                ),
                (DataRef::SharedString(shared), _) => text(shared),
                (other, Some(mask)) => mask.apply(cell(other.into(), is_1904)),
                (other, None) => cell(other.into(), is_1904),
            };
            if give(found.pos, value)? {
                break;
            }
        }
        Ok(())
    }
}

fn text(text: &str) -> Cell {
    match text.len() {
        0 => Cell::Empty,
        length if length > 4 * LONGEST_TEXT => Cell::Fault("the text is longer than a cell can be".into()),
        _ => Cell::Text(text.into()),
    }
}

fn cell(value: Data, is_1904: bool) -> Cell {
    match value {
        Data::Empty => Cell::Empty,
        Data::Int(number) => Cell::Number(number as f64),
        Data::Float(number) => Cell::Number(number),
        Data::Bool(value) => Cell::Bool(value),
        Data::String(value) | Data::DateTimeIso(value) | Data::DurationIso(value) => text(&value),
        Data::DateTime(value) => temporal(value, is_1904),
        Data::Error(error) => Cell::Fault(format!("the cell holds the error {error}").into()),
    }
}

fn temporal(value: ExcelDateTime, is_1904: bool) -> Cell {
    let days = value.as_f64();
    let no_date = || Cell::Fault(format!("the cell is formatted as a date, but {days} is not one").into());
    if days.is_nan() || days.abs() > 3e6 {
        return no_date();
    }
    // Excel keeps milliseconds.
    let ticks = (days * 86_400_000.0).round() as i64 * 10_000;
    let epoch = match ticks.div_euclid(TICKS_PER_DAY) {
        day if day == 0 || value.is_duration() => return Cell::Time(ticks),
        1.. if is_1904 => EPOCH_1904,
        // Excel counts a 29 February 1900, which there never was.
        1..60 => EPOCH_1900 + 1,
        61.. => EPOCH_1900,
        _ => return no_date(),
    };
    let is_in_range = ticks / TICKS_PER_DAY + epoch <= i64::from(*DAYS.end());
    if is_in_range { Cell::Moment(ticks + epoch * TICKS_PER_DAY) } else { no_date() }
}
