//! The packages in `examples/`, and the demo.

use std::fs;

use piton_testkit::smtp::ReservedPort;

use crate::support::{PITON, Project, REPOSITORY};

fn copy(project: &Project, example: &str, files: &[&str]) {
    for file in files {
        project.write(file, fs::read_to_string(format!("{REPOSITORY}/examples/{example}/{file}")).unwrap());
    }
}

#[test]
fn orders_fails_at_the_mail_and_then_sends_only_the_mail() {
    for project in Project::on_each_database() {
        copy(&project, "orders", &["orders.yaml", "orders.csv", "customers.csv"]);
        let port = ReservedPort::new();
        let run =
            format!("run orders.yaml --connection mail={} --connection warehouse={}", port.url(), project.db.url());
        let first = project.piton(&run).fails().ran(&["Create table", "Load"]).failed(&["Notify"]);
        assert_eq!(first.rows_read("Load"), 5);

        let server = port.listen();
        project.piton(&run).succeeds().restored(&["Create table", "Load"]).ran(&["Notify"]);
        let subjects: Vec<_> = server.messages().iter().map(|mail| mail.header("Subject").unwrap()).collect();
        assert_eq!(subjects, ["Loaded 4 rows"]);
        assert_eq!(
            project
                .db
                .lines("SELECT order_id, order_date, country, note, segment, round(total * 100) FROM sales ORDER BY 1"),
            [
                "1|2024-03-01|DE|NULL|retail|17980",
                "2|2024-03-01|FR|gift, wrap it|online|5450",
                "4|2024-03-02|DE|NULL|retail|8580",
                "5|2024-03-03|NO|size \"M\"|club|18300"
            ]
        );
    }
}

#[test]
fn inbox_loads_and_archives_every_file() {
    let project = Project::new();
    copy(&project, "inbox", &["inbox.yaml", "inbox/monday.csv", "inbox/tuesday.csv"]);
    project.piton_plain("run inbox.yaml").succeeds().prints("batch 1 is in");
    assert_eq!(project.list("archive"), ["monday.csv", "tuesday.csv"]);
    assert!(project.list("inbox").is_empty());

    project.write("inbox/wednesday.csv", "sensor,value\nroof,100\n");
    project.piton("run inbox.yaml --set region=south").succeeds().says("batch 2 is in");
    let warehouse = piton_testkit::Sqlite::at(project.path("warehouse.db"));
    let totals = "SELECT region, count(*), sum(value) FROM readings JOIN batches ON id = batch GROUP BY 1";
    assert_eq!(warehouse.lines(totals), ["north|5|52", "south|1|100"]);
}

#[test]
fn the_demo_fails_partway_and_resumes() {
    let mut project = Project::new();
    project.set_env("PITON_CONNECTION_WAREHOUSE", project.db.url());
    let demo = project.shell(&format!("'{REPOSITORY}/scripts/demo' '{PITON}'")).succeeds();
    let demo = demo.prints("line 10").prints("8 rows committed").prints("restored  Prepare");
    demo.prints("succeeded Load (4 rows read").prints("12 sales are in the table, worth 970");
    assert!(!project.has("db.sqlite"));
}

#[test]
fn every_example_is_runnable() {
    let lines = Project::new().piton(&format!("check '{REPOSITORY}/examples'")).succeeds().json();
    assert!(lines.len() >= 3 && lines.iter().all(|line| line["runnable"] == true), "{lines:?}");
}
