//! Flat files as they are really saved give the clean file's result, or a message that names the cause.

use crate::support::dtsx::*;
use crate::support::pipeline::*;
use crate::support::{Outcome, Project};

const CLEAN: &str = "id,name,sold,price\n1,Zoë,2024-01-31,1.50\n2,\"two\nlines\",2024-02-03,7.25\n";
const TYPES: &str = "types: { id: int, sold: date, price: 'decimal(9,2)' }";

/// What a flow writes of `bytes`, or its failure.
fn copy(bytes: impl AsRef<[u8]>, settings: &str) -> Result<String, Outcome> {
    let project = Project::new();
    std::fs::write(project.path("in.txt"), bytes).unwrap();
    let flow = format!("[{{ read: {{ csv: in.txt, {settings} }} }}, {{ write: {{ csv: out.csv }} }}]");
    project.write("p.yaml", format!("steps: [{{ name: Copy, flow: {flow} }}]"));
    let outcome = project.piton("run p.yaml");
    if outcome.code == Some(0) { Ok(project.read("out.csv")) } else { Err(outcome) }
}

#[track_caller]
fn reads(bytes: impl AsRef<[u8]>, settings: &str) -> String {
    copy(bytes, settings).unwrap_or_else(|outcome| panic!("{outcome}"))
}

#[track_caller]
fn stops(bytes: impl AsRef<[u8]>, settings: &str) -> Outcome {
    copy(bytes, settings).expect_err("it was read")
}

fn latin(text: &str) -> Vec<u8> {
    text.chars().map(|letter| u8::try_from(letter).unwrap()).collect()
}

#[test]
fn encodings_line_ends_and_delimiters_change_nothing() {
    let windows = CLEAN.replace('\n', "\r\n").replace("two\r\n", "two\n");
    let units = || format!("\u{feff}{windows}").encode_utf16().collect::<Vec<_>>().into_iter();
    let saved: [(Vec<u8>, &str); 9] = [
        (format!("\u{feff}{windows}\r\n\r\n").into(), ""),
        (CLEAN.trim_end().into(), ""),
        (units().flat_map(u16::to_le_bytes).collect(), ""),
        (units().flat_map(u16::to_be_bytes).collect(), ""),
        (units().skip(1).flat_map(u16::to_le_bytes).collect(), "encoding: utf-16"),
        (latin(CLEAN), "encoding: 1252"),
        (CLEAN.replace(',', ";").into(), ""),
        (CLEAN.replace(',', "<|>").into(), "delimiter: '<|>'"),
        (CLEAN.replace("id,name,sold", " ID ,name,Sold").into(), ""),
    ];
    for (bytes, setting) in saved {
        assert_eq!(reads(bytes, &format!("{TYPES}, {setting}")), CLEAN, "{setting}");
    }
}

#[test]
fn a_doubtful_file_names_the_setting_that_reads_it() {
    let days_first = CLEAN.replace("2024-01-31", "31/01/2024").replace("2024-02-03", "03/02/2024");
    let saved: [(Vec<u8>, &str, &str); 4] = [
        (format!("Sales, January\n\n{CLEAN}").into(), "`skip`", "skip: 2"),
        (days_first.into(), "`dates: day-first`", "dates: day-first"),
        (CLEAN.replace(',', ";").replace('.', ",").into(), "`decimal: \",\"`", "decimal: ','"),
        (latin(CLEAN), "`encoding`", "encoding: windows-1252"),
    ];
    for (bytes, named, setting) in saved {
        stops(&bytes, TYPES).fails().says(named);
        assert_eq!(reads(&bytes, &format!("{TYPES}, {setting}")), CLEAN);
    }
}

#[test]
fn fixed_and_ragged_columns() {
    let layout = |last| format!("header: false, layout: [{{ name: a, width: 3 }}, {{ name: b, {last} }}]");
    assert_eq!(reads("Zoë12Ann 7\r\n", &layout("width: 2, type: int")), "a,b\nZoë,12\nAnn,7\n");
    stops("Zoë12Ann", &layout("width: 2, type: int")).fails().says("3 of 5 characters");
    for end in ["\n", "\r\n"] {
        assert_eq!(
            reads(format!("Zoëone{end}Annx{end}{end}"), &layout(r#"delimiter: "\r\n""#)),
            "a,b\nZoë,one\nAnn,x\n"
        );
    }
}

#[test]
fn an_unclosed_quote_and_an_endless_line_are_refused() {
    stops("a,b\n1,2\n3,\"x\n4,y\n", "").fails().says("line 3").says("not closed");
    stops(format!("a,b\n1,{}", "x".repeat(65 << 20)), "").fails().says("line 2").says("64 MiB");
}

#[test]
fn fast_parse_reads_integers_and_iso_8601() {
    let layout = |kind| format!("header: false, layout: [{{ name: v, type: '{kind}', parse: fast, delimiter: ';' }}]");
    let cases = [
        ("int", " +12\t;   ;-3;", "12 0 -3", "1,000|1e3|1.0|$2|99999999999999999999"),
        (
            "date",
            "2024;2024-02;20240203; 2024- 2-03;",
            "2024-01-01 2024-02-01 2024-02-03 2024-02-03",
            "03/02/2024|2024-02-30",
        ),
        ("DT_DBTIME", "12.75;1220,5;174530;24;", "12:45:00 12:20:30 17:45:30 00:00:00", "5:00 PM|24:01|12:60|174"),
        (
            "DT_DBTIMESTAMP",
            "20240203T1745+02:00;2024-02-03T24;",
            "2024-02-03 17:45:00 2024-02-04 00:00:00",
            "2024-02-03Té",
        ),
        ("DT_DBTIMESTAMPOFFSET,0", "2024-02-03T17:45+02;", "2024-02-03 17:45:00+02:00", "2024-W05-1"),
    ];
    for (kind, text, expected, refused) in cases {
        assert_eq!(reads(text, &layout(kind)).replace('\n', " "), format!("v {expected} "));
        refused.split('|').for_each(|text| drop(stops(text, &layout(kind)).fails().says(text)));
    }
    stops("1.5", &layout("float")).exits(5).says("integers, dates and times");
}

#[test]
fn fast_parse_in_a_source_and_a_conversion() {
    let fast = |column: Xml| column.property("FastParse", true);
    let run = |kind| {
        let source = component("FlatFileSource", "Read").using("in");
        let source = source.output("Output", [fast(column("a", kind)), column("b", "wstr")]);
        let converted =
            fast(column("c", "i4")).property("SourceInputColumnLineageID", "Read.Outputs[Output].Columns[b]");
        let convert = component("DataConvert", "Convert").input([]).output("Output", [converted]);
        let components = [source, convert, table_destination("Write", "t", &["a", "c"])];
        let flow = data_flow("Load", components, &[("Read", "Convert"), ("Convert", "Write")]);
        let project = Project::new();
        let package = package("P");
        project.write("p.dtsx", package.with([flat_file("in", "in.csv", &["a", "b"]), flow]));
        project.write("in.csv", "a,b\n2024-02,  \n");
        project.db.execute("CREATE TABLE t (a text, c int)");
        (project.piton("run p.dtsx"), project)
    };
    let (outcome, project) = run("dbDate");
    outcome.succeeds();
    assert_eq!(project.db.lines("SELECT a || '/' || c FROM t"), ["2024-02-01/0"]);
    run("r8").0.exits(5).says("FastParse on `a`");
}

#[test]
fn a_binary_column_takes_any_bytes() {
    let layout = |last| {
        let columns = format!("{{ name: a, width: 2, type: 'DT_BYTES,2', parse: binary }}, {{ name: b, {last} }}");
        format!("header: false, encoding: 1252, layout: [{columns}]")
    };
    let read = reads(b"\xff\xfex\x12\x0dy\x0d\x0az\x81\x00\xe9", &layout("width: 1"));
    assert_eq!(read.to_lowercase().replace("0x", ""), "a,b\nfffe,x\n120d,y\n0d0a,z\n8100,é\n");
    stops(b"\x0a\x0ax\x01\x02", &layout("width: 1")).fails().says("2 of 3");
    stops(b"", &layout("delimiter: ';'")).exits(5).says("a file that has delimiters");
}
