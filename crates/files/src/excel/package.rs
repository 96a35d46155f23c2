//! The parts of an `.xlsx` file. Those that are not edited are copied byte for byte, so nothing in them is lost.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::io::{BufRead, BufReader, Cursor, Read, Seek, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::mpsc::{SyncSender, sync_channel};

use quick_xml::escape::escape;
use roxmltree::{Document, Node};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::area::{Area, letters};

pub type Edited<T> = Result<T, Box<dyn Error>>;

const WORKBOOK: &str = "xl/workbook.xml";
const RELATIONS: &str = "xl/_rels/workbook.xml.rels";
const TYPES: &str = "[Content_Types].xml";
const MAIN: &str = "http://schemas.openxmlformats.org/spreadsheetml/2006/main";
const RELATION: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
const SHEET_TYPE: &str = "application/vnd.openxmlformats-officedocument.spreadsheetml.worksheet+xml";
/// Starts the note that names a sheet which has changed since a spreadsheet last saved the workbook.
const CHANGED: &str = "piton-changed ";
/// The built-in formats of a date, a date with a time, and a time.
const DATE_FORMATS: [u32; 3] = [14, 22, 21];

trait Bytes: Read + Seek {}
impl<T: Read + Seek> Bytes for T {}

pub struct Package {
    archive: ZipArchive<Box<dyn Bytes>>,
    /// None for a part that is removed.
    changed: BTreeMap<String, Option<String>>,
    /// The lines of the archive's comment.
    pub notes: Vec<String>,
    /// The sheets' parts that formulas have not been calculated with.
    pub uncalculated: BTreeSet<String>,
}

impl Package {
    pub fn open(path: &Path) -> Edited<Self> {
        Self::of(Box::new(super::book::archive(path).map_err(|problem| problem.message)?.into_inner()))
    }

    pub fn blank(sheet: &str) -> Edited<Self> {
        let mut book = rust_xlsxwriter::Workbook::new();
        book.add_worksheet().set_name(sheet)?;
        Self::of(Box::new(Cursor::new(book.save_to_buffer()?)))
    }

    fn of(bytes: Box<dyn Bytes>) -> Edited<Self> {
        let archive = ZipArchive::new(bytes)?;
        let comment = String::from_utf8_lossy(archive.comment()).into_owned();
        let notes = comment.lines().filter(|line| !line.starts_with(CHANGED)).map(str::to_owned).collect();
        let uncalculated = comment.lines().filter_map(|line| line.strip_prefix(CHANGED)).map(str::to_owned).collect();
        Ok(Package { archive, changed: BTreeMap::new(), notes, uncalculated })
    }

    /// Without its byte order mark.
    pub fn read(&mut self, part: &str) -> Edited<Box<dyn BufRead + '_>> {
        if let Some(Some(text)) = self.changed.get(part) {
            return Ok(Box::new(text.as_bytes()));
        }
        let mut bytes = BufReader::new(self.archive.by_name(part).map_err(|_| format!("it has no part {part}"))?);
        if bytes.fill_buf()?.starts_with("\u{feff}".as_bytes()) {
            bytes.consume(3);
        }
        Ok(Box::new(bytes))
    }

    fn inspect<T>(&mut self, part: &str, look: impl FnOnce(Node) -> T) -> Edited<T> {
        let text = std::io::read_to_string(self.read(part)?)?;
        Ok(look(Document::parse(&text)?.root_element()))
    }

    /// Replaces the bytes that `change` picks, if any.
    fn edit(&mut self, part: &str, change: impl FnOnce(Node) -> Option<(Range<usize>, String)>) -> Edited<bool> {
        let mut text = std::io::read_to_string(self.read(part)?)?;
        let Some((range, new)) = change(Document::parse(&text)?.root_element()) else { return Ok(false) };
        text.replace_range(range, &new);
        self.changed.insert(part.to_owned(), Some(text));
        Ok(true)
    }

    /// Adds an element, given from its name on, after the last one that is called `name`.
    fn append(&mut self, part: &str, name: &str, rest: &str) -> Edited<()> {
        let added = self.edit(part, |root| {
            let last = named(root, name).last()?;
            Some((last.range().end..last.range().end, format!("<{}{name} {rest}/>", prefix(last))))
        })?;
        if added { Ok(()) } else { Err(format!("{part} has no {name}").into()) }
    }

    fn related(&mut self, is_it: impl Fn(&Node) -> bool) -> Edited<Option<String>> {
        self.inspect(RELATIONS, |root| {
            let target = named(root, "Relationship").find(is_it)?.attribute("Target")?;
            Some(target.strip_prefix('/').map_or_else(|| format!("xl/{target}"), str::to_owned))
        })
    }

    pub fn sheet_part(&mut self, sheet: &str) -> Edited<String> {
        let id = self.inspect(WORKBOOK, |root| {
            let found = named(root, "sheet").find(|node| node.attribute("name") == Some(sheet))?;
            found.attribute((RELATION, "id")).map(str::to_owned)
        })?;
        let part = self.related(|node| id.is_some() && node.attribute("Id") == id.as_deref())?;
        Ok(part.ok_or("it is in the strict format, or damaged; save it as an ordinary Excel workbook")?)
    }

    /// Returns its part.
    pub fn add_sheet(&mut self, sheet: &str) -> Edited<String> {
        rust_xlsxwriter::utility::check_sheet_name(sheet)?;
        let (is_taken, last) = self.inspect(WORKBOOK, |root| {
            let is_taken = named(root, "sheet")
                .filter_map(|node| node.attribute("name"))
                .any(|name| name.to_lowercase() == sheet.to_lowercase());
            (is_taken, named(root, "sheet").filter_map(|node| node.attribute("sheetId")?.parse::<u32>().ok()).max())
        })?;
        if is_taken {
            return Err(format!("`{sheet}` is not a sheet of cells").into());
        }
        let is_free = |id: &u64| self.archive.index_for_name(&format!("xl/worksheets/sheet{id}.xml")).is_none();
        let id = (u64::from(last.unwrap_or(0)) + 1..).find(is_free).expect("there are only so many parts");
        let part = format!("xl/worksheets/sheet{id}.xml");
        let entry = format!(r#"xmlns:r="{RELATION}" name="{}" sheetId="{id}" r:id="rIdSheet{id}""#, escape(sheet));
        self.append(WORKBOOK, "sheet", &entry)?;
        let relation = format!(r#"Id="rIdSheet{id}" Type="{RELATION}/worksheet" Target="worksheets/sheet{id}.xml""#);
        self.append(RELATIONS, "Relationship", &relation)?;
        self.append(TYPES, "Override", &format!(r#"PartName="/{part}" ContentType="{SHEET_TYPE}""#))?;
        self.changed.insert(part.clone(), Some(format!(r#"<worksheet xmlns="{MAIN}"><sheetData/></worksheet>"#)));
        Ok(part)
    }

    pub fn is_1904(&mut self) -> Edited<bool> {
        self.inspect(WORKBOOK, |root| {
            named(root, "workbookPr").any(|node| matches!(node.attribute("date1904"), Some("1" | "true")))
        })
    }

    /// The cell styles for `DATE_FORMATS`, which are added once.
    pub fn date_styles(&mut self) -> Edited<[u32; 3]> {
        let part = self.related(|node| is_of_type(node, "/styles"))?.ok_or("it has no styles, which dates need")?;
        let mut styles = [None; 3];
        self.edit(&part, |root| {
            let (list, text) = (named(root, "cellXfs").next()?, root.document().input_text());
            let mut all: Vec<_> =
                list.children().filter(Node::is_element).map(|style| text[style.range()].to_owned()).collect();
            let prefix = prefix(list);
            styles = DATE_FORMATS.map(|format| {
                let style = format!(
                    r#"<{prefix}xf numFmtId="{format}" fontId="0" fillId="0" borderId="0" applyNumberFormat="1"/>"#
                );
                let place = all.iter().position(|known| *known == style).unwrap_or_else(|| {
                    all.push(style);
                    all.len() - 1
                });
                Some(place as u32)
            });
            Some((
                list.range(),
                format!(r#"<{prefix}cellXfs count="{}">{}</{prefix}cellXfs>"#, all.len(), all.concat()),
            ))
        })?;
        let [Some(date), Some(moment), Some(time)] = styles else { return Err("it has no cell styles".into()) };
        Ok([date, moment, time])
    }

    /// Gives a defined name another area, or removes it.
    pub fn redefine(&mut self, name: &str, area: Option<Area>) -> Edited<()> {
        self.edit(WORKBOOK, |root| {
            let is_it =
                |node: &Node| node.attribute("name").is_some_and(|found| found.to_lowercase() == name.to_lowercase());
            let node = named(root, "definedName").find(is_it)?;
            let Some(Area { top, left, bottom, right }) = area else {
                let is_only = named(root, "definedName").count() == 1;
                return Some((if is_only { node.parent()? } else { node }.range(), String::new()));
            };
            let sheet = escape(node.text()?.rsplit_once('!')?.0);
            let cells = format!("${}${}:${}${}", letters(left), top + 1, letters(right), bottom + 1);
            Some((node.first_child()?.range(), format!("{sheet}!{cells}")))
        })
        .map(drop)
    }

    /// Formulas must see the new cells. The chain of their order is only a cache, and may name cells that are gone.
    fn recalculate(&mut self) -> Edited<()> {
        self.edit(WORKBOOK, |root| {
            let node = named(root, "calcPr").next()?;
            let at = node.range().start + format!("<{}calcPr", prefix(node)).len();
            let old = node.attribute_node("fullCalcOnLoad").map(|old| old.range());
            Some((old.unwrap_or(at..at), r#" fullCalcOnLoad="1""#.to_owned()))
        })?;
        let Some(chain) = self.related(|node| is_of_type(node, "/calcChain"))? else { return Ok(()) };
        self.edit(RELATIONS, |root| {
            Some((root.children().find(|node| is_of_type(node, "/calcChain"))?.range(), String::new()))
        })?;
        let name = format!("/{chain}");
        self.edit(TYPES, |root| {
            Some((root.children().find(|node| node.attribute("PartName") == Some(&name))?.range(), String::new()))
        })?;
        self.changed.insert(chain, None);
        Ok(())
    }

    /// Writes it all, with `rewrite` turning the old content of `sheet` into the new.
    pub fn save(
        mut self,
        out: impl Write + Seek + Send,
        sheet: &str,
        is_large: bool,
        rewrite: impl FnOnce(&mut dyn BufRead, &mut dyn Write) -> Edited<()>,
    ) -> Edited<()> {
        self.recalculate()?;
        let (mut zip, options) = (ZipWriter::new(out), SimpleFileOptions::default().compression_level(Some(2)));
        for (name, text) in self.changed.iter().filter(|(name, _)| *name != sheet) {
            if let Some(text) = text {
                zip.start_file(name, options)?;
                zip.write_all(text.as_bytes())?;
            }
        }
        for index in 0..self.archive.len() {
            let part = self.archive.by_index_raw(index)?;
            let name = part.name()?.into_owned();
            if name != sheet && !self.changed.contains_key(&name) {
                zip.raw_copy_file(part)?;
            }
        }
        zip.start_file(sheet, options.large_file(is_large))?;
        let mut old = self.read(sheet)?;
        write_behind(&mut zip, |new| rewrite(&mut old, new))?;
        drop(old);
        self.uncalculated.insert(sheet.to_owned());
        self.notes.extend(self.uncalculated.iter().map(|part| format!("{CHANGED}{part}")));
        zip.set_comment(self.notes.join("\n"))?;
        Ok(zip.finish().map(drop)?)
    }
}

/// Lets another thread write, and so compress, what `make` gives.
fn write_behind(out: &mut (impl Write + Send), make: impl FnOnce(&mut dyn Write) -> Edited<()>) -> Edited<()> {
    struct Pieces(SyncSender<Vec<u8>>);

    impl Write for Pieces {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0.send(bytes.to_vec()).map(|()| bytes.len()).map_err(std::io::Error::other)
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    let (sender, pieces) = sync_channel::<Vec<u8>>(8);
    std::thread::scope(|scope| {
        let write = move || pieces.into_iter().try_for_each(|piece| out.write_all(&piece));
        let writer = std::thread::Builder::new().spawn_scoped(scope, write)?;
        let made = make(&mut Pieces(sender));
        // A failure to write is the cause of any failure to send.
        writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        made
    })
}

fn named<'a, 'i>(root: Node<'a, 'i>, name: &'a str) -> impl Iterator<Item = Node<'a, 'i>> {
    root.descendants().filter(move |node| node.tag_name().name() == name)
}

fn is_of_type(relation: &Node, end: &str) -> bool {
    relation.attribute("Type").is_some_and(|found| found.ends_with(end))
}

/// As the element has it, with its colon.
fn prefix<'i>(node: Node<'_, 'i>) -> &'i str {
    let tag = &node.document().input_text()[node.range().start + 1..];
    let name = tag.split([' ', '/', '>', '\t', '\r', '\n']).next().unwrap_or_default();
    name.find(':').map_or("", |colon| &name[..=colon])
}
