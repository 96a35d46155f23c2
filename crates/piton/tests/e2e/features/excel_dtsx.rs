//! Workbooks in `.dtsx`.

use rust_xlsxwriter::Workbook;

use super::excel::{rows, save, sheet};
use crate::support::Project;
use crate::support::dtsx::{Xml, connection, foreach_file, guid, package, task, variable, xml};
use crate::support::pipeline::{column, component, data_flow, incoming, table_destination};

fn book(name: &str, class: &str, path: &str, headings: &str) -> Xml {
    let extended = format!("Excel 12.0 XML;HDR={headings};IMEX=1");
    connection(
        name,
        class,
        &format!(r#"Provider=Microsoft.ACE.OLEDB.12.0;Data Source={path};Extended Properties="{extended}";"#),
    )
}

fn source(class: &str, mode: u8, property: &str, value: &str, names: [&str; 2]) -> Xml {
    let source = component(class, "Read").using("in").property("AccessMode", mode).property(property, value);
    source.output("Output", [column(names[0], "r8"), column(names[1], "wstr")])
}

fn load(source: Xml, names: [&str; 2]) -> Xml {
    data_flow("Load", [source, table_destination("Write", "t", &names)], &[("Read", "Write")])
}

fn project(names: [&str; 2]) -> Project {
    let project = Project::new();
    project.db.execute(&format!("CREATE TABLE t ([{}] integer, [{}] text)", names[0], names[1]));
    project
}

fn on_book(name: &str, sql: &str) -> Xml {
    let data = xml("SqlTaskData").set("Connection", guid("out")).set("SqlStatementSource", sql);
    task("Microsoft.ExecuteSQLTask", name, data)
}

#[test]
fn every_access_mode_reads_its_cells() {
    let cases = [
        ("ExcelSource", 0, "OpenRowset", "'My data$'", "1|a 2|007 |c"),
        ("ExcelSource", 0, "OpenRowset", "My data$A1:B2", "1|a"),
        ("ExcelSource", 0, "OpenRowset", "Two", "1|a 2|007"),
        ("ExcelSource", 1, "OpenRowsetVariable", "User::table", "1|a 2|007"),
        (
            "ExcelSource",
            2,
            "SqlCommand",
            "select [No#], `name` from [My data$] where ([No#] is not null);",
            "1|a 2|007",
        ),
        ("OLEDBSource", 3, "SqlCommandVariable", "User::query", "1|a"),
    ];
    for (class, mode, property, value, expected) in cases {
        let (names, mut cells) = (["No#", "name"], Workbook::new());
        let project = project(names);
        sheet(&mut cells, "My data", "No.,Name|1,a|'2,'007|,c");
        cells.define_name("Two", "='My data'!$A$1:$B$3").unwrap();
        cells.save(project.path("in.xlsx")).unwrap();
        let declared = [
            book("in", if class == "OLEDBSource" { "OLEDB" } else { "EXCEL" }, r"C:\Data\in.xlsx", "YES"),
            variable("table", 8, "Two"),
            variable("query", 8, "SELECT TOP 1 * FROM [My data$]"),
        ];
        project.write(
            "p.dtsx",
            package("P").with(declared).in_order([load(source(class, mode, property, value, names), names)]),
        );
        project.piton(r"run p.dtsx --map-path C:\Data=.").succeeds();
        assert_eq!(project.db.lines("SELECT coalesce([No#], ''), name FROM t").join(" "), expected, "{value}");
    }
}

#[test]
fn other_sql_and_an_old_format_to_write_are_refused_by_check() {
    let (names, project) = (["F1", "F2"], Project::new());
    let read = source("ExcelSource", 2, "SqlCommand", "SELECT * FROM [S$] ORDER BY F1", names);
    let steps = [load(read, names), on_book("Make", "DROP TABLE `S`"), on_book("Change", "UPDATE [S$] SET F1 = 1")];
    let books = [book("in", "EXCEL", "in.xls", "NO"), book("out", "EXCEL", "out.xls", "NO")];
    project.write("p.dtsx", package("P").with(books).in_order(steps));
    project.piton_plain("check p.dtsx").says("ORDER BY F1").says("UPDATE [S$]").says("only .xlsx");
}

#[test]
fn a_loop_reads_each_workbook_and_a_path_may_replace_the_connection() {
    let names = ["F1", "F2"];
    let project = project(names);
    project.write("inbox/.keep", "");
    save(&project, "inbox/a.xlsx", &[("S", "1,a")]);
    save(&project, "inbox/b.xlsx", &[("S", "|,2,b")]);
    let each = foreach_file("Each", "inbox", "*.xlsx", "User::file")
        .in_order([load(source("ExcelSource", 0, "OpenRowset", "S$", names), names)]);
    let declared = [
        book("in", "EXCEL", "gone.xlsx", "NO").property_expression("ExcelFilePath", "@[User::file]"),
        variable("file", 8, ""),
    ];
    project.write("p.dtsx", package("P").with(declared).in_order([each]));
    project.run_in_both_forms("p.dtsx").succeeds();
    project.piton("run p.dtsx --connection in=inbox/b.xlsx").succeeds();
    assert_eq!(project.db.lines("SELECT * FROM t"), ["1|a", "2|b", "2|b", "2|b"]);
}

#[test]
fn tasks_make_and_empty_a_sheet_that_a_destination_appends_to() {
    let project = Project::new();
    save(&project, "in.xlsx", &[("S", "id,name|1,a|x,b|3,c"), ("Towns", "id,town|1,Bern|3,Oslo")]);
    let id = column("id", "r8").set("errorRowDisposition", "RedirectRow");
    let errors = xml("output")
        .set("name", "Error")
        .set("isErrorOut", true)
        .with([column("name", "wstr"), column("ErrorCode", "i4")]);
    let read = component("ExcelSource", "Read")
        .using("in")
        .property("OpenRowset", "S$")
        .output("Output", [id, column("name", "wstr")]);
    let saved = r#"<referenceMetadata><referenceColumn name="id" dataType="DT_R8"/></referenceMetadata>"#;
    let look = component("Lookup", "Look")
        .using("in")
        .property("SqlCommand", "select * from [Towns$]")
        .property("ReferenceMetadataXml", saved);
    let look =
        look.input([incoming("id").property("JoinToReferenceColumn", "id")]).output("Output", [column("town", "wstr")]);
    let write = |name, table, columns: [&str; 2]| {
        let (mode, property) = if name == "Bad" { (2, "SqlCommand") } else { (0, "OpenRowset") };
        component("ExcelDestination", name)
            .using("out")
            .property("AccessMode", mode)
            .property(property, table)
            .input(columns.map(incoming))
    };
    let components = [
        read.listed(errors),
        look,
        write("Write", "Good", ["id", "town"]),
        write("Bad", "SELECT * FROM [Bad$]", ["name", "ErrorCode"]),
    ];
    let flow = data_flow("Load", components, &[("Read", "Look"), ("Look", "Write"), ("Read.Error", "Bad")]);
    let books = || [book("in", "EXCEL", "in.xlsx", "YES"), book("out", "EXCEL", "out.xlsx", "YES")];
    let create = "CREATE TABLE `Good` (`town` NVARCHAR(50), `id` Double)\nGO";
    project.write("p.dtsx", package("P").with(books()).in_order([on_book("Make", create), flow]));
    project.write("drop.yaml", "steps: [{ name: Drop, workbook: { excel: out.xlsx, sql: DROP TABLE Good } }]");
    project.piton_plain("convert p.dtsx").succeeds();
    project.piton("run p.dtsx").succeeds();
    project.piton("run p.dtsx").fails().says("`Good` already exists");
    project.piton("run drop.yaml").succeeds();
    project.piton("run p.dtsx").succeeds();
    assert_eq!(rows(&project, "excel: out.xlsx, sheet: Good"), "town,id\nBern,1\nOslo,3\n");
    assert_eq!(rows(&project, "excel: out.xlsx, sheet: Bad, columns: [name]"), "name\nb\nb\n");
}
