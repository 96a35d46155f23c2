//! The three classic walk-throughs of SSIS checkpoints.

use crate::support::Project;
use crate::support::dtsx::{Xml, package, sql, variable};

const TASKS: [&str; 3] = ["Execute SQL Task", "Execute SQL Task 1", "Execute SQL Task 2"];

fn three_tasks(statements: [&str; 3], fail_package: bool) -> Xml {
    let task = |(name, statement)| sql(name, statement).set("FailPackageOnFailure", fail_package);
    package("Article").in_order(TASKS.into_iter().zip(statements).map(task))
}

fn dividing_by_zero(fail_package: bool) -> Xml {
    three_tasks(["Select 1", "Select 1", "Select 1/0"], fail_package)
}

#[test]
fn article_1_begins_again_without_the_package_or_the_task_properties() {
    for project in Project::on_each_database() {
        for package in [dividing_by_zero(false), dividing_by_zero(true), dividing_by_zero(false).checkpoints()] {
            project.write("p.dtsx", package);
            for _ in 0..2 {
                project.piton("run p.dtsx").fails().ran(&TASKS[..2]).failed(&TASKS[2..]).says("division by zero");
                assert!(!project.has("checkpoint.xml"));
            }
        }
    }
}

#[test]
fn article_1_restarts_at_the_third_task() {
    for project in Project::on_each_database() {
        project.write("p.dtsx", dividing_by_zero(true).checkpoints());
        project.piton("run p.dtsx").fails().ran(&TASKS[..2]).failed(&TASKS[2..]);
        assert!(project.has("checkpoint.xml"));
        project.piton("run p.dtsx").fails().restored(&TASKS[..2]).ran(&[]).failed(&TASKS[2..]);

        project.edit("p.dtsx", "Select 1/0", "Select 1");
        project.piton("run p.dtsx").succeeds().restored(&TASKS[..2]).ran(&TASKS[2..]);
        assert!(!project.has("checkpoint.xml"));
        project.piton("run p.dtsx").succeeds().ran(&TASKS);
    }
}

#[test]
fn article_1_never_if_exists_and_always() {
    for project in Project::on_each_database() {
        let set_usage =
            |usage| project.write("p.dtsx", dividing_by_zero(true).checkpoints().set("CheckpointUsage", usage));
        let [never, if_exists, always] = [0, 1, 2];
        set_usage(always);
        project.piton("run p.dtsx").fails().ran(&[]).failed(&[]).says("CheckpointUsage is Always");
        set_usage(never);
        project.piton("run p.dtsx").fails().ran(&TASKS[..2]);
        assert!(project.has("checkpoint.xml"));
        project.piton("run p.dtsx").fails().ran(&TASKS[..2]).restored(&[]);
        for usage in [if_exists, always] {
            set_usage(usage);
            project.piton("run p.dtsx").fails().ran(&[]).restored(&TASKS[..2]);
        }
    }
}

#[test]
fn article_2_restarts_at_the_second_task() {
    for project in Project::on_each_database() {
        let package = three_tasks(["Select 1", "Select A", "Select 1"], true).checkpoints();
        project.write("p.dtsx", package.set("CheckpointFileName", r"c:\Checkpoint.xml"));
        let run = || project.piton(r"run p.dtsx --map-path C:\=drive");
        run().fails().ran(&TASKS[..1]).failed(&TASKS[1..2]);
        assert_eq!(project.list("drive"), ["Checkpoint.xml"]);
        run().fails().restored(&TASKS[..1]).ran(&[]).failed(&TASKS[1..2]);

        project.edit("p.dtsx", "Select A", "Select 1");
        run().succeeds().restored(&TASKS[..1]).ran(&TASKS[1..]);
        assert!(project.list("drive").is_empty());
        project.piton("resume p.dtsx").succeeds().says("Nothing to do");
        project.piton_plain("status p.dtsx").succeeds().prints("succeeded at");
    }
}

/// `Set` gives `Var` a value, which `Use` writes to a table that is missing at first.
pub fn passing_a_variable() -> Xml {
    let set = sql("Set", "SELECT 'a'").row_into(&["User::Var"]);
    let steps = [set, sql("Use", "INSERT INTO seen VALUES (?)").bind(&["User::Var"])];
    package("Article").checkpoints().listed(variable("Var", 8, "unset")).in_order(steps.map(Xml::restart_point))
}

/// What SSIS leaves after `Set`, given the XML of its variables.
pub fn checkpoint_by_ssis(variables: &str) -> String {
    let [package, task] = ["Article", "Set"].map(crate::support::dtsx::guid);
    format!(
        r#"<DTS:Checkpoint xmlns:DTS="www.microsoft.com/SqlServer/Dts" DTS:PackageID="{package}">
<DTS:Variables DTS:ContID="{package}">
{variables}</DTS:Variables>
<DTS:Container DTS:ContID="{task}" DTS:Result="0" DTS:PrecedenceMap=""/></DTS:Checkpoint>"#
    )
}

pub const VARIABLE_OF_2008: &str = r#"<DTS:Variable>
<DTS:Property DTS:Name="Expression"></DTS:Property>
<DTS:Property DTS:Name="EvaluateAsExpression">0</DTS:Property>
<DTS:Property DTS:Name="Namespace">User</DTS:Property>
<DTS:Property DTS:Name="ReadOnly">0</DTS:Property>
<DTS:Property DTS:Name="RaiseChangedEvent">0</DTS:Property>
<DTS:Property DTS:Name="IncludeInDebugDump">2345</DTS:Property><DTS:VariableValue DTS:DataType="8">from SSIS</DTS:VariableValue>
<DTS:Property DTS:Name="ObjectName">Var</DTS:Property>
<DTS:Property DTS:Name="DTSID">{11111111-0F2E-4666-8DD3-000000000001}</DTS:Property>
<DTS:Property DTS:Name="Description"></DTS:Property>
<DTS:Property DTS:Name="CreationName"></DTS:Property></DTS:Variable>"#;

#[test]
fn article_3_keeps_a_variable_with_its_type() {
    for project in Project::on_each_database() {
        project.write("p.dtsx", passing_a_variable());
        project.piton("run p.dtsx").fails().ran(&["Set"]);
        let checkpoint = project.read("checkpoint.xml");
        assert!(checkpoint.contains(r#"<DTS:VariableValue DTS:DataType="8">a</DTS:VariableValue>"#), "{checkpoint}");
        assert!(checkpoint.contains(r#"<DTS:Property DTS:Name="ObjectName">Var</DTS:Property>"#), "{checkpoint}");

        project.db.execute("CREATE TABLE seen (value text)");
        project.piton("run p.dtsx").succeeds().restored(&["Set"]).ran(&["Use"]);
        assert_eq!(project.db.lines("SELECT * FROM seen"), ["a"]);
    }
}

#[test]
fn article_3_resumes_from_a_file_in_its_shape() {
    for project in Project::on_each_database() {
        project.db.execute("CREATE TABLE seen (value text)");
        project.write("p.dtsx", passing_a_variable());
        project.write("checkpoint.xml", checkpoint_by_ssis(VARIABLE_OF_2008));
        project.piton("run p.dtsx").succeeds().restored(&["Set"]).ran(&["Use"]);
        assert_eq!(project.db.lines("SELECT * FROM seen"), ["from SSIS"]);
        assert!(!project.has("checkpoint.xml"));
    }
}
