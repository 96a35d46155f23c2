//! Data flows of `.dtsx` packages, which keep the atomicity that they declare.

use super::flows::{ROWS, input};
use super::story::{POSTGRES, SQLITE, Story};
use crate::support::dtsx::{Xml, connection, package, task, xml};

const ROW_BY_ROW: u8 = 0;
const FAST_LOAD: u8 = 3;

fn group(tag: &str, items: impl IntoIterator<Item = Xml>) -> Xml {
    xml(&format!("{tag}s")).children(items)
}

fn component(name: &str, class: &str, connection: &str, properties: &[(&str, String)]) -> Xml {
    let properties = properties.iter().map(|(name, value)| xml("property").set("name", name).text(value));
    let link = xml("connection").set("connectionManagerRefId", format!("Package.ConnectionManagers[{connection}]"));
    let component = xml("component").set("name", name).set("componentClassID", format!("Microsoft.{class}"));
    component.child(xml("properties").children(properties)).child(group("connection", [link]))
}

fn with_output(source: Xml) -> Xml {
    let column = |(name, kind)| xml("outputColumn").set("name", name).set("dataType", kind).set("length", 20);
    let columns = group("outputColumn", [("id", "i4"), ("v", "wstr")].map(column));
    source.child(group("output", [xml("output").set("refId", "rows").child(columns)]))
}

fn from_file() -> Xml {
    with_output(component("Source", "FlatFileSource", "in", &[]))
}

fn loading(source: Xml, mode: u8, commit_size: u32) -> Xml {
    let settings = [
        ("OpenRowset", "[dbo].[sales]".to_owned()),
        ("AccessMode", mode.to_string()),
        ("FastLoadMaxInsertCommitSize", commit_size.to_string()),
    ];
    let columns = group("inputColumn", ["id", "v"].map(|name| xml("inputColumn").set("cachedName", name)));
    let destination = component("Target", "OLEDBDestination", "db", &settings)
        .child(group("input", [xml("input").set("refId", "target").child(columns)]));
    let path = xml("path").set("startId", "rows").set("endId", "target");
    let pipeline = xml("pipeline").child(group("component", [source, destination])).child(group("path", [path]));
    let column = |(name, end)| xml("DTS:FlatFileColumn").set("ObjectName", name).set("ColumnDelimiter", end);
    let file = connection("in", "FLATFILE", "in.csv")
        .data(|data| data.set("ColumnNamesInFirstDataRow", "True").with([("id", ","), ("v", "_x000A_")].map(column)));
    package("P").with([file, task("Microsoft.Pipeline", "Load", pipeline).restart_point()])
}

#[test]
fn rule_22_a_default_fast_load_stays_one_transaction_and_is_redone_whole() {
    let plain = loading(from_file(), FAST_LOAD, 0x7FFF_FFFF);
    for (start, package) in [(SQLITE, plain.clone()), (POSTGRES, plain.checkpoints())] {
        let story = Story::dtsx(start, &package, input);
        story.fails_at_row("run", 950);
        assert_eq!(story.db.count("sales"), 0);
        assert_eq!(story.completes("resume").rows_read("Load"), ROWS);
    }
}

#[test]
fn rule_22_a_destination_that_commits_in_batches_resumes_mid_flow_asked_or_not() {
    let plain = loading(from_file(), FAST_LOAD, 100);
    for (package, is_asked) in [(plain.clone(), false), (plain.checkpoints(), true)] {
        let story = Story::dtsx(SQLITE, &package, input);
        story.fails_at_row("run", 350);
        story.fails_at_row("resume", 550);
        assert_eq!((story.db.count("sales"), story.db.has_table("piton_commits")), (500, is_asked));
        assert_eq!(story.completes("resume").rows_read("Load"), 500);
    }
}

#[test]
fn rule_22_commit_every_opts_a_dtsx_in() {
    for mode in [FAST_LOAD, ROW_BY_ROW] {
        let story = Story::dtsx(SQLITE, &loading(from_file(), mode, 0), input);
        story.fails_at_row("run --commit-every 200", 350);
        story.fails_at_row("resume", 550);
        assert_eq!(story.completes("run --commit-every 200").rows_read("Load"), 600);
    }
}

#[test]
fn rule_23_unasked_a_flow_that_cannot_be_replayed_commits_as_declared_and_resume_is_guarded() {
    let query = [("AccessMode", "2".to_owned()), ("SqlCommand", "SELECT id, v FROM copies".to_owned())];
    let plain = loading(with_output(component("Source", "OLEDBSource", "db", &query)), FAST_LOAD, 100);
    for (package, committed) in [(plain.clone(), 300), (plain.checkpoints(), 0)] {
        let story = Story::dtsx(POSTGRES, &package, |project| {
            input(project);
            project.db.execute("INSERT INTO copies SELECT id, 'v' FROM generate_series(1, 1000) AS id");
        });
        story.db.execute("ALTER TABLE sales ADD CONSTRAINT no CHECK (id <> 350)");
        story.typed("run").fails();
        story.db.execute("ALTER TABLE sales DROP CONSTRAINT no");
        assert_eq!(story.db.count("sales"), committed);
        if committed > 0 {
            let refusal = story.refuses("resume").says("no key");
            story.db.execute("DELETE FROM sales");
            story.completes_by(&refusal, "--from Load");
        } else {
            story.completes("resume");
        }
    }
}

#[test]
fn rule_26_from_is_guarded_in_a_dtsx_that_has_no_markers() {
    let story = Story::dtsx(SQLITE, &loading(from_file(), FAST_LOAD, 100), input);
    story.fails_at_row("run", 350);
    story.refuses("resume --fresh");
    let refusal = story.refuses("resume --from Load");
    story.db.execute("DELETE FROM sales");
    story.completes_by(&refusal, "--from Load");
}
