//! The `System::` variables.

use crate::support::Project;
use crate::support::dtsx::{assign, guid, handler, package, sequence, sql};

#[test]
fn a_handlers_task_sees_its_own_its_events_and_its_packages() {
    let expected = [
        ("PackageName", "P".to_owned()),
        ("TaskName", "Note".into()),
        ("CreationName", "Microsoft.ExecuteSQLTask".into()),
        ("TaskTransactionOption", "0".into()),
        ("LocaleId", "2057".into()),
        ("CancelEvent", "0".into()),
        ("FailedConfigurations", "".into()),
        ("IgnoreConfigurationsOnLoad", "False".into()),
        ("SourceName", "Bad".into()),
        ("SourceID", guid("Bad")),
        ("SourceDescription", "Reads nothing".into()),
        ("SourceParentGUID", guid("Box")),
        ("Cancel", "False".into()),
        ("Propagate", "True".into()),
    ];
    let parts = expected.iter().map(|(name, _)| format!(r#"(DT_WSTR,50)@[System::{name}] + "|""#));
    let statement = format!(r#""INSERT INTO t VALUES ('" + {} + "')""#, parts.collect::<Vec<_>>().join(" + "));
    let note = sql("Note", "").set("TransactionOption", 0).property_expression("SqlStatementSource", &statement);
    let inner = sequence("Box").with([sql("Bad", "SELECT * FROM missing").set("Description", "Reads nothing")]);
    let project = Project::new();
    project.db.execute("CREATE TABLE t (v text)");
    project.write("p.dtsx", package("P").set("LocaleID", 2057).with([inner, handler("OnError").with([note])]));
    project.piton("run p.dtsx").fails().ran(&["Note", "OnError"]);
    assert_eq!(project.db.lines("SELECT v FROM t"), [expected.map(|(_, value)| value + "|").concat()]);
}

#[test]
fn a_write_to_a_system_variable_is_refused_before_the_run() {
    let project = Project::new();
    let quiet = handler("OnError").with([assign("Quiet", "@[System::Propagate] = FALSE")]);
    project.write("p.dtsx", package("P").with([sql("Work", "SELECT 1"), quiet]));
    project.piton("run p.dtsx").says("system variables can only be read").ran(&[]);
}
