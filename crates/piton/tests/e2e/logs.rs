//! The text-file and SQL Server log providers.

use crate::support::Project;
use crate::support::dtsx::{Xml, guid, package, sequence, sql, xml};

fn logging(step: Xml, class: &str, connection: &str, events: &str) -> Xml {
    let provider =
        xml("DTS:LogProvider").set("ConfigString", connection).set("CreationName", class).set("DTSID", guid("log"));
    let filter = xml("DTS:Property").set("Name", "EventFilter").text(events);
    let options = xml("DTS:LoggingOptions").set("LoggingMode", 1).set("FilterKind", 0).child(filter);
    step.listed(provider).child(options.listed(xml("DTS:SelectedLogProvider").set("InstanceID", guid("log"))))
}

fn failing() -> Xml {
    let quiet = sql("Quiet", "Select 1").child(xml("DTS:LoggingOptions").set("LoggingMode", 2));
    package("Logged").in_order([sql("One, two", "Select 1"), quiet, sql("Bad", "Select A")])
}

/// The event and source of each line of a text log.
fn entries(project: &Project, file: &str) -> Vec<String> {
    let text = project.read(file);
    let (header, rest) = text.split_once("\r\n").unwrap();
    assert!(header.starts_with("#Fields: event,computer,operator,source,sourceid,"), "{header}");
    let entry = |line: &str| {
        let fields: Vec<_> = line.split_once(",{").unwrap().0.splitn(4, ',').collect();
        format!("{} {}", fields[0], fields[3])
    };
    rest.lines().map(entry).collect()
}

#[test]
fn a_text_log_gets_the_chosen_events_of_every_attempt() {
    let project = Project::new();
    let package = failing().connection("log", "FILE", "run.log");
    project.write(
        "p.dtsx",
        logging(package, "Microsoft.LogProviderTextFile", "log", "3,7,OnError,12,OnPreExecute,10,OnProgress"),
    );
    project.piton("run p.dtsx").fails();
    project.edit("p.dtsx", "Select A", "Select 1");
    project.piton("resume p.dtsx").succeeds();
    let begin = ["PackageStart Logged", "OnPreExecute Logged"];
    let first = ["OnPreExecute \"One, two\"", "OnPreExecute Bad", "OnError Bad", "OnError Logged", "PackageEnd Logged"];
    assert_eq!(
        entries(&project, "run.log"),
        [&begin[..], &first, &begin, &["OnPreExecute Bad", "PackageEnd Logged"]].concat()
    );
    assert!(project.read("run.log").contains(",1,0x,End of package execution.\r\n"));
}

#[test]
fn a_table_log_outlasts_the_rollback_of_the_transaction_that_it_tells_of() {
    for project in Project::on_each_database().into_iter().chain(Project::on_sql_server()) {
        let steps = [sql("Write", "CREATE TABLE t (n integer)"), sql("Bad", "Select A")];
        let package = package("Logged").in_order([sequence("Unit").set("TransactionOption", 2).in_order(steps)]);
        project.write("p.dtsx", logging(package, "DTS.LogProviderSQLServer.2", "db", "1,12,OnTaskFailed"));
        project.piton("run p.dtsx").fails().failed(&["Bad", "Unit"]).never_shows("cannot write the log");
        let rows = project.db.lines("SELECT event, source, datacode FROM sysssislog ORDER BY id");
        assert_eq!(rows, ["PackageStart|Logged|0", "OnTaskFailed|Bad|0", "PackageEnd|Logged|1"]);
    }
}

#[test]
fn a_log_that_cannot_be_opened_or_is_not_supported_stops_the_package_first() {
    let project = Project::new();
    let package = || failing().connection("log", "FILE", "missing/run.log");
    project.write("p.dtsx", logging(package(), "Microsoft.LogProviderTextFile", "log", ""));
    project.piton("run p.dtsx").fails().ran(&[]).says("cannot write the log").says("missing/run.log");
    project.write("p.dtsx", logging(package(), "Microsoft.LogProviderEventLog", "log", ""));
    project.piton("run p.dtsx").exits(5).says("Log Provider for Windows Event Log");
}

#[test]
fn yaml_and_dtexec_can_add_logs() {
    let project = Project::new();
    project.write(
        "p.yaml",
        "log: { files: own.log, events: [OnError] }\nvariables: { n: 0 }\nsteps:\n  - { name: Set, set: { n: 1 } }\n",
    );
    project.piton("run p.yaml").succeeds();
    assert_eq!(entries(&project, "own.log"), ["PackageStart p", "PackageEnd p"]);
    project.remove("own.log");
    project.piton_plain("dtexec /F p.yaml /L DTS.LogProviderTextFile;added.log /VLog verbose.log").succeeds();
    let all = [
        "PackageStart p",
        "OnPreExecute p",
        "OnPreExecute Set",
        "OnPostExecute Set",
        "OnPostExecute p",
        "PackageEnd p",
    ];
    for file in ["own.log", "added.log", "verbose.log"] {
        assert_eq!(entries(&project, file), all, "{file}");
    }
}

#[test]
fn the_times_that_packages_log_by_hand_fit_a_timestamp_column() {
    for project in Project::on_each_database() {
        project.db.execute("CREATE TABLE audit (began timestamp, now timestamp)");
        let steps = "steps:\n  - { name: Audit, sql: 'INSERT INTO audit VALUES (?, ?)', params: ['@[System::StartTime]', GETDATE()] }";
        project.write("p.yaml", format!("connections: {{ db: 'sqlite:db.sqlite' }}\n{steps}"));
        project.piton("run p.yaml").succeeds();
        assert_eq!(project.db.lines("SELECT count(*) FROM audit WHERE began <= now"), ["1"]);
    }
}
