//! Workbooks in YAML.

use std::fs::File;
use std::io::{Read, Write};

use rust_xlsxwriter::{Format, Formula, Workbook, Worksheet};
use zip::write::SimpleFileOptions;

use super::yaml;
use crate::support::{Outcome, Project};

/// Rows are parted by `|` and cells by commas. What reads as a number is one, unless it starts with `'`.
pub fn sheet<'a>(book: &'a mut Workbook, name: &str, rows: &str) -> &'a mut Worksheet {
    let sheet = book.add_worksheet().set_name(name).unwrap();
    for (row, cells) in (0..).zip(rows.split('|')) {
        for (column, cell) in (0..).zip(cells.split(',')).filter(|(_, cell)| !cell.is_empty()) {
            match cell.parse::<f64>() {
                Ok(number) => sheet.write(row, column, number).unwrap(),
                Err(_) => sheet.write(row, column, cell.trim_start_matches('\'')).unwrap(),
            };
        }
    }
    sheet
}

pub fn save(project: &Project, file: &str, sheets: &[(&str, &str)]) {
    let mut book = Workbook::new();
    sheets.iter().for_each(|(name, rows)| _ = sheet(&mut book, name, rows));
    book.save(project.path(file)).unwrap();
}

pub fn flow(project: &Project, items: &str) -> Outcome {
    project.write("flow.yaml", yaml(&format!("steps: [{{ name: Load, flow: [{items}] }}]")));
    project.piton("run flow.yaml --fresh")
}

/// What a source gives, as CSV.
#[track_caller]
pub fn rows(project: &Project, source: &str) -> String {
    flow(project, &format!("{{ read: {{ {source} }} }}, {{ write: {{ csv: seen.csv }} }}")).succeeds();
    project.read("seen.csv")
}

fn refused(project: &Project, source: &str) -> Outcome {
    flow(project, &format!("{{ read: {{ {source} }} }}, {{ write: {{ csv: seen.csv }} }}")).fails()
}

fn parts(project: &Project, file: &str) -> Vec<(String, String)> {
    let mut archive = zip::ZipArchive::new(File::open(project.path(file)).unwrap()).unwrap();
    let part = |index| {
        let (mut part, mut text) = (archive.by_index(index).unwrap(), String::new());
        part.read_to_string(&mut text).unwrap();
        (part.name().unwrap().into_owned(), text)
    };
    (0..parts_in(project, file)).map(part).collect()
}

fn parts_in(project: &Project, file: &str) -> usize {
    zip::ZipArchive::new(File::open(project.path(file)).unwrap()).unwrap().len()
}

fn part(project: &Project, file: &str, name: &str) -> String {
    parts(project, file).into_iter().find(|(found, _)| found == name).unwrap().1
}

/// Replaces text in whichever part has it.
fn patch(project: &Project, file: &str, old: &str, new: &str) {
    let all = parts(project, file);
    assert!(all.iter().any(|(_, text)| text.contains(old)), "no part has {old}");
    let mut zip = zip::ZipWriter::new(File::create(project.path(file)).unwrap());
    for (name, text) in all {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(text.replace(old, new).as_bytes()).unwrap();
    }
    zip.finish().unwrap();
}

#[test]
fn cells_of_every_kind_become_their_columns_types() {
    let (project, mut book) = (Project::new(), Workbook::new());
    let cells =
        sheet(&mut book, "S", " ID ,zip,day,at,amount,ok|1,'00501,,,0.30000000000000004||' 2,,'2024-02-29,,'1.5");
    let styled = |format| Format::new().set_num_format(format);
    cells.write_with_format(3, 1, 2134, &styled("00000")).unwrap();
    cells.write_with_format(1, 2, 45351, &styled("dd/mm/yyyy")).unwrap();
    cells.write_with_format(1, 3, 45351.75, &styled("yyyy-mm-dd hh:mm")).unwrap();
    cells.write(1, 5, true).unwrap().write(3, 5, Formula::new("=1>2").set_result("FALSE")).unwrap();
    book.save(project.path("in.xlsx")).unwrap();
    let source = "excel: in.xlsx, types: { id: int, day: date, amount: 'decimal(5,2)', ok: bool }";
    let expected =
        "ID,zip,day,at,amount,ok\n1,00501,2024-02-29,2024-02-29 18:00:00,0.30,true\n2,02134,2024-02-29,,1.50,false\n";
    assert_eq!(rows(&project, source), expected);

    patch(&project, "in.xlsx", "<workbookPr ", r#"<workbookPr date1904="1" "#);
    assert_eq!(rows(&project, "excel: in.xlsx, columns: [day]"), "day\n2028-03-01\n2024-02-29\n");
}

#[test]
fn a_cell_that_does_not_fit_is_a_fault_of_its_row() {
    let (project, mut book) = (Project::new(), Workbook::new());
    let cells = sheet(&mut book, "S", "id,n|1,5|2,many|3,2.5|4|5|6,7");
    cells.write(4, 1, Formula::new("=1/0").set_result("#DIV/0!")).unwrap();
    cells.write(5, 1, Formula::new("=8+1").set_result("99")).unwrap();
    book.save(project.path("in.xlsx")).unwrap();
    patch(&project, "in.xlsx", "<v>99</v>", "");
    refused(&project, "excel: in.xlsx, types: { n: int }").says("in.xlsx, sheet `S`, row 3, column `n`").says("many");

    let source = "excel: in.xlsx, types: { n: int }, rejects: [{ write: { csv: bad.csv } }]";
    assert_eq!(rows(&project, source), "id,n\n1,5\n6,7\n");
    let bad = project.read("bad.csv");
    for cause in ["\"2,many\"", "\"3,2.5\"", "the error #DIV/0!", "no saved result"] {
        assert!(bad.contains(cause), "{bad}");
    }
}

#[test]
fn a_sheet_that_is_not_plain_is_read_right_or_refused_with_the_setting() {
    let (project, mut book) = (Project::new(), Workbook::new());
    sheet(&mut book, "Sales", "Sales report||id,name|1,a||2,b|,,stray");
    sheet(&mut book, "Other", "x|9");
    book.define_name("Both", "=Sales!$A$3:$B$6").unwrap();
    book.save(project.path("in.xlsx")).unwrap();
    refused(&project, "excel: in.xlsx").says("several sheets").says("`sheet`");
    refused(&project, "excel: in.xlsx, sheet: Sails").says("`Sales`");
    refused(&project, "excel: in.xlsx, sheet: Sales").says("skip: 2");
    refused(&project, "excel: in.xlsx, sheet: Sales, columns: [id]").says("skip: 2");
    refused(&project, "excel: in.xlsx, sheet: Sales, skip: 2").says("C7");
    for source in [
        "range: both",
        "sheet: sales, range: 'A3:B'",
        "sheet: Sales, range: 'A4:B6', header: false, columns: [id, name]",
    ] {
        assert_eq!(rows(&project, &format!("excel: in.xlsx, {source}")), "id,name\n1,a\n2,b\n");
    }
    project.write("text.xls", "<table></table>");
    refused(&project, "excel: text.xls").says("not an .xls or .xlsx");
}

#[test]
fn a_workbook_that_unpacks_too_far_is_refused() {
    let project = Project::new();
    save(&project, "in.xlsx", &[("S", "id|1")]);
    patch(&project, "in.xlsx", "<sheetData>", &format!("<sheetData>{}", " ".repeat(33 << 20)));
    refused(&project, "excel: in.xlsx").says("200 times its size");
}

#[test]
fn written_values_come_back_unchanged_and_text_stays_text() {
    let project = Project::new();
    let csv = "note,big,day,at,time\n=1+1,9007199254740993,1899-01-01,2024-02-29 18:00:01.5,23:59:59\n\
               \" <a&\r_x0041_ \",-12,2024-02-29,2024-01-01 00:00:00,00:00:00\n007,,1900-03-01,,\n";
    project.write("in.csv", csv);
    let types = "types: { big: DT_I8, day: date, at: DT_DBTIMESTAMP, time: DT_DBTIME }";
    flow(&project, &format!("{{ read: {{ csv: in.csv, {types} }} }}, {{ write: {{ excel: out.xlsx }} }}")).succeeds();
    assert_eq!(rows(&project, &format!("excel: out.xlsx, {types}")), csv);
    let cells = part(&project, "out.xlsx", "xl/worksheets/sheet1.xml");
    assert!(!cells.contains("<f>") && cells.contains("<v>-12</v>") && cells.contains("<v>45351</v>"), "{cells}");

    project.write("in.csv", format!("note\nshort\n{}\n", "x".repeat(32_768)));
    flow(&project, "{ read: { csv: in.csv } }, { write: { excel: long.xlsx } }").fails().says("line 3").says("32767");
    assert!(!project.has("long.xlsx"));
    for rejects in ["ignore", "[{ write: { csv: bad.csv } }]"] {
        flow(
            &project,
            &format!("{{ read: {{ csv: in.csv }} }}, {{ write: {{ excel: long.xlsx, rejects: {rejects} }} }}"),
        )
        .succeeds();
        assert_eq!(rows(&project, "excel: long.xlsx"), "note\nshort\n");
    }
    flow(&project, "{ read: { csv: in.csv } }, { write: { excel: old.xls } }").says("only .xlsx");
}

#[test]
fn a_template_keeps_all_but_the_cells_that_are_filled() {
    let (project, mut book) = (Project::new(), Workbook::new());
    let bold = Format::new().set_bold();
    sheet(&mut book, "Data", "Name,spare,ID|old,,0")
        .write_blank(2, 1, &bold)
        .unwrap()
        .write_blank(9, 0, &bold)
        .unwrap();
    sheet(&mut book, "Sums", "total").write(1, 0, Formula::new("=SUM(Data!C:C)")).unwrap();
    sheet(&mut book, "Stale", "a,b,c|1,2,3|4,5,6|7,8,9|1,1,1");
    book.save(project.path("out.xlsx")).unwrap();
    let sums = part(&project, "out.xlsx", "xl/worksheets/sheet2.xml");
    project.write("in.csv", "id,name\n1,a\n2,b\n");
    let write = |sheet| format!("{{ write: {{ excel: out.xlsx, sheet: {sheet} }} }}");
    let items = format!(
        "{{ read: {{ csv: in.csv }} }}, {}, {}, {}",
        write("Data, append: true"),
        write("Stale"),
        write("New & more")
    );
    flow(&project, &items).succeeds();
    assert_eq!(rows(&project, "excel: out.xlsx, sheet: Data"), "Name,spare,ID\nold,,0\na,,1\nb,,2\n");
    for sheet in ["Stale", "New & more"] {
        assert_eq!(rows(&project, &format!("excel: out.xlsx, sheet: {sheet}")), "id,name\n1,a\n2,b\n");
    }
    assert_eq!(part(&project, "out.xlsx", "xl/worksheets/sheet2.xml"), sums);
    let data = part(&project, "out.xlsx", "xl/worksheets/sheet1.xml");
    assert!(data.contains(r#"<c r="B3" s="1"/>"#) && data.contains(r#"<c r="A10" s="1"/>"#), "{data}");

    flow(&project, &format!("{{ read: {{ csv: in.csv }} }}, {}", write("Sums, append: true")))
        .fails()
        .says("no column `id`");
    flow(&project, &format!("{{ read: {{ csv: in.csv }} }}, {}, {}", write("Data"), write("data"))).fails().says("too");
}

#[test]
fn rows_past_the_end_of_a_sheet_are_refused() {
    let (project, mut book) = (Project::new(), Workbook::new());
    sheet(&mut book, "S", "id").write(1_048_574, 0, 1).unwrap();
    book.save(project.path("out.xlsx")).unwrap();
    project.write("in.csv", "id\n2\n3\n");
    let items = "{ read: { csv: in.csv } }, { write: { excel: out.xlsx, append: true } }";
    flow(&project, items).fails().says("room for only 1");
    project.write("in.csv", "id\n2\n");
    flow(&project, items).succeeds();
    assert_eq!(rows(&project, "excel: out.xlsx"), "id\n1\n2\n");
}

#[test]
fn a_workbook_that_is_fixed_further_on_resumes_and_one_changed_before_is_refused() {
    let project = Project::new();
    project.db.execute("CREATE TABLE t (id integer, name text)");
    save(&project, "names.xlsx", &[("S", "id,name|1,a|2,b|3,c|4,d")]);
    save(&project, "in.xlsx", &[("S", "id|1|2|x|4")]);
    let items = "{ read: { excel: in.xlsx, types: { id: int } } }, \
        { lookup: { excel: names.xlsx, types: { id: int }, key: id, add: [name] } }, \
        { write: { table: t, commit: 2 } }, { write: { excel: out.xlsx } }";
    flow(&project, items).fails();
    save(&project, "in.xlsx", &[("S", "id|1|4|3|4")]);
    project.piton("run flow.yaml").refuses().says("has changed since 2 of its rows");
    save(&project, "in.xlsx", &[("S", "id|1|2|3|4")]);
    assert_eq!(project.piton("run flow.yaml").succeeds().rows_read("Load"), 2);
    assert_eq!(project.db.lines("SELECT * FROM t"), ["1|a", "2|b", "3|c", "4|d"]);
    assert_eq!(rows(&project, "excel: out.xlsx"), "id,name\n1,a\n2,b\n3,c\n4,d\n");
}

#[test]
fn an_old_workbook_is_read() {
    let Some(files) = piton_testkit::shared_files("corpus", "xls") else { return };
    let orders = files.iter().find(|file| file.ends_with("Ch07_Orders.xls")).unwrap();
    let seen = rows(&Project::new(), &format!("excel: '{}'", orders.display()));
    assert!(seen.starts_with("OrderId,Date,Product,Quantity\n") && seen.lines().count() > 2, "{seen}");
}

#[test]
fn rejected_rows_that_a_failure_appended_are_taken_back_unless_others_follow_them() {
    let project = Project::new();
    save(&project, "bad.xlsx", &[("S", "row|earlier")]);
    project.write("in.csv", "id\nx\n0\ny\n");
    let rejects = "[{ write: { excel: bad.xlsx, append: true, columns: [row] } }]";
    let read = format!("{{ read: {{ csv: in.csv, types: {{ id: int }}, rejects: {rejects} }} }}");
    flow(&project, &format!("{read}, {{ derive: {{ id: 6 / id }} }}, {{ write: {{ csv: out.csv }} }}")).fails();
    let cells = || part(&project, "bad.xlsx", "xl/worksheets/sheet1.xml");
    assert_eq!(cells().matches(">x<").count(), 1);

    let saved = std::fs::read(project.path("bad.xlsx")).unwrap();
    let read = "{ read: { xml_text: <a>z</a>, rows: a, columns: { row: text } } }";
    let write = "{ write: { excel: bad.xlsx, append: true } }";
    project.write("more.yaml", format!("steps: [{{ name: More, flow: [{read}, {write}] }}]"));
    project.piton("run more.yaml").succeeds();
    project.edit("in.csv", "0", "2");
    project.piton("run flow.yaml").refuses().says("other rows follow them");

    std::fs::write(project.path("bad.xlsx"), saved).unwrap();
    project.piton("run flow.yaml").succeeds();
    assert_eq!(rows(&project, "excel: bad.xlsx"), "row\nearlier\nx\ny\n");
}

#[test]
fn an_old_workbook_keeps_the_zeros_that_its_formats_add() {
    let record = |kind: u16, words: &[u16], bytes: &[u8]| {
        let head = [kind, (2 * words.len() + bytes.len()) as u16];
        Vec::from_iter(head.iter().chain(words).flat_map(|word| word.to_le_bytes()).chain(bytes.iter().copied()))
    };
    let (begin, end) = (|part| record(0x809, &[0x600, part], &[0; 12]), record(0xA, &[], &[]));
    let style = |format| record(0xE0, &[0, format], &[0; 16]);
    let globals = |start: usize| {
        let (format, sheet) = (record(0x41E, &[164, 5], b"\x0000000"), record(0x85, &[start as u16, 0, 0], b"\x01\0S"));
        [begin(5), format, style(0), style(164), sheet, end.clone()].concat()
    };
    // A number is stored as a float, in a short form, or in a run of short ones.
    let short = |number: u16| number << 2 | 2;
    let cells = [
        record(0x203, &[0, 0, 1], &501_f64.to_le_bytes()),
        record(0x27E, &[0, 1, 1, short(7), 0], &[]),
        record(0xBD, &[1, 0, 0, short(8), 0, 1, short(9), 0, 1], &[]),
    ];
    let project = Project::new();
    let mut file = cfb::create(project.path("in.xls")).unwrap();
    let stream = [globals(globals(0).len()), begin(0x10), cells.concat(), end.clone()].concat();
    file.create_stream("Workbook").unwrap().write_all(&stream).unwrap();
    file.flush().unwrap();
    let source = "excel: in.xls, header: false, columns: [a, b]";
    assert_eq!(rows(&project, source), "a,b\n00501,00007\n8,00009\n");
    assert_eq!(rows(&project, &format!("{source}, types: {{ b: int }}")), "a,b\n00501,7\n8,9\n");
}

#[test]
fn a_wide_sheet_that_is_nearly_empty_is_refused() {
    let (project, mut book) = (Project::new(), Workbook::new());
    let cells = book.add_worksheet();
    cells.write_row(0, 0, (0..16_000).map(|column| format!("c{column}"))).unwrap();
    cells.write_column(1, 0, 0..1_251).unwrap();
    book.save(project.path("in.xlsx")).unwrap();
    refused(&project, "excel: in.xlsx, columns: [c0]").says("over 99%");
    assert_eq!(rows(&project, "excel: in.xlsx, range: 'A:A'").lines().count(), 1_252);
}

#[test]
fn a_formula_that_may_depend_on_what_piton_has_written_since_is_not_read() {
    let (project, mut book) = (Project::new(), Workbook::new());
    sheet(&mut book, "Data", "n,twice|1").write(1, 1, Formula::new("=SUM(A:A)*2").set_result("2")).unwrap();
    sheet(&mut book, "Sums", "total").write(1, 0, Formula::new("=SUM(Data!A:A)").set_result("1")).unwrap();
    sheet(&mut book, "Apart", "a,b|4").write(1, 1, Formula::new("=A2+1").set_result("5")).unwrap();
    book.save(project.path("book.xlsx")).unwrap();
    assert_eq!(rows(&project, "excel: book.xlsx, sheet: Sums"), "total\n1\n");
    project.write("in.csv", "n\n7\n");
    flow(&project, "{ read: { csv: in.csv } }, { write: { excel: book.xlsx, sheet: Data, append: true } }").succeeds();
    for sheet in ["Sums", "Data"] {
        refused(&project, &format!("excel: book.xlsx, sheet: {sheet}")).says("may be out of date");
    }
    assert_eq!(rows(&project, "excel: book.xlsx, sheet: Data, columns: n"), "n\n1\n7\n");
    assert_eq!(rows(&project, "excel: book.xlsx, sheet: Apart"), "a,b\n4,5\n");
}
