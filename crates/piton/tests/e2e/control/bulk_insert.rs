//! Bulk Insert, on each database.

use crate::resume::story::{POSTGRES, SQLITE, Story, yaml};
use crate::support::Project;
use crate::support::dtsx::{Xml, guid, package, task, xml};

const SALES: &str = "CREATE TABLE sales (id int, sold date, note text DEFAULT 'none')";

fn bulk(settings: &[(&str, &str)]) -> Xml {
    let data = xml("BulkInsertTask:BulkInsertTaskData").attribute("xmlns:BulkInsertTask", "bulkinserttask");
    let data = data.set("SourceConnectionName", guid("file")).set("DestinationConnectionName", guid("db"));
    let data = data.set("DestinationTableName", "[sales]").set("FieldTerminator", "Comma {,}");
    let data = settings.iter().fold(data, |data, (name, value)| data.set(name, value));
    package("P").connection("file", "FILE", "sales.txt").with([task("Microsoft.BulkInsertTask", "Bulk", data)])
}

fn rows(count: u32) -> String {
    (1..=count).map(|id| format!("{id},2024-01-31,row {id}\r\n")).collect()
}

#[test]
fn fields_fill_the_tables_columns_in_order() {
    for project in Project::on_each_database() {
        project.db.execute(SALES);
        std::fs::write(project.path("sales.txt"), b"a,b\r\n1,1/2/2024,\"caf\xE9\"\r\n2,,\r\n").unwrap();
        project.write("p.dtsx", bulk(&[("FirstRow", "2")]));
        assert_eq!(project.piton("run p.dtsx").succeeds().rows_read("Bulk"), 2);
        project.write("sales.txt", "3\t2024-03-04\t\n");
        project.write("p.dtsx", bulk(&[("KeepNulls", "True"), ("FieldTerminator", "Tab"), ("RowTerminator", "{LF}")]));
        project.piton("run p.dtsx").succeeds();
        let all =
            "SELECT id || ' ' || coalesce(CAST(sold AS text), 'null') || ' ' || coalesce(note, 'null') FROM sales";
        let expected = ["1 2024-01-02 \"café\"", "2 null none", "3 2024-03-04 null"];
        assert_eq!(project.db.lines(&format!("{all} ORDER BY id")), expected);
    }
}

#[test]
fn a_bad_row_undoes_a_whole_load_and_batches_resume_after_the_last_commit() {
    for (start, batch, kept) in [(SQLITE, "0", 0), (SQLITE, "100", 700), (POSTGRES, "0", 0), (POSTGRES, "100", 700)] {
        let story = Story::dtsx(start, &bulk(&[("BatchSize", batch)]), |project| {
            project.db.execute(SALES);
            project.write("sales.txt", rows(1000));
        });
        story.edit("sales.txt", "row 750", "row,750");
        story.typed("run").fails().says("line 750");
        assert_eq!(story.db.count("sales"), kept);
        story.write("sales.txt", rows(1000));
        assert_eq!(story.completes("resume").rows_read("Bulk"), 1000 - kept);
    }
}

#[test]
fn a_killed_load_resumes_with_each_row_once() {
    let text = "steps: [{name: Bulk, bulk_insert: {file: sales.txt, table: sales, delimiter: ',', commit: 100}}]";
    let story = Story::yaml(POSTGRES, text, |project| {
        project.db.execute(SALES);
        project.write("sales.txt", rows(20_000));
    });
    story.typed("check").succeeds().prints("resumes");
    let mut running = story.spawn("run p.yaml");
    running.wait_until("a batch is committed", |_| story.db.count("sales") > 0);
    running.kill();
    assert!((1..20_000).contains(&story.completes("run").rows_read("Bulk")));
}

#[test]
fn identity_and_computed_columns_have_fields_that_are_passed_over() {
    let project = Project::on_postgres();
    project.db.execute("CREATE TABLE sales (id serial, twice int GENERATED ALWAYS AS (n * 2) STORED, n int)");
    project.write("sales.txt", "70,0,4\n");
    project.write("p.dtsx", bulk(&[]));
    project.piton("run p.dtsx").succeeds();
    project
        .write("p.yaml", yaml("steps: [{name: Bulk, bulk_insert: {file: sales.txt, table: sales, delimiter: ','}}]"));
    project.piton("run p.yaml").succeeds();
    assert_eq!(project.db.lines("SELECT id || ' ' || twice FROM sales ORDER BY id"), ["1 8", "70 8"]);
}

#[test]
fn what_only_sql_server_can_read_is_refused_by_name() {
    let project = Project::new();
    let cases = [
        ("UseFormatFile", "True", "a format file"),
        ("DataFileType", "DTSBulkInsert_DataFileType_WideNative", "a native data file"),
        ("RowTerminator", "Semicolon {;}", "a row terminator that is not a line end"),
        ("CodePage", "OEM", "code page 437"),
        ("LastRow", "9", "LastRow=9"),
    ];
    for (name, value, feature) in cases {
        project.write("p.dtsx", bulk(&[(name, value)]));
        project.piton("run p.dtsx").says(&format!("Bulk Insert Task with {feature} is not supported")).ran(&[]);
    }
}
