use piton_model::{HandlerEvent, Loop, Package, StepKind, TransactionOption};
use serde_json::json;

use super::*;
use crate::support::*;

fn repeat(package: &Package) -> &Option<Box<Loop>> {
    let StepKind::Container { repeat, .. } = &package.root.children()[0].kind else { panic!("it is no container") };
    repeat
}

fn ids(text: &str) -> Vec<String> {
    let mut ids: Vec<_> =
        all_steps(&load_text("p.dtsx", text).unwrap().root).iter().map(|step| step.id.clone()).collect();
    ids.sort();
    ids
}

#[test]
fn a_package_as_the_designer_saves_it() {
    let package = load_text("p.dtsx", SAVED).unwrap();
    assert_eq!(unsupported(&package), [""; 0]);
    assert_eq!((&*package.root.name, &*package.root.id), ("Nightly", "{0A000000-0000-4000-8000-000000000001}"));
    let checkpoint = &package.checkpoint;
    assert_has(
        &(&checkpoint.file, &checkpoint.usage, &checkpoint.save),
        json!([r"C:\State\nightly.xml", "IfExists", true]),
    );
    assert_eq!((checkpoint.native, package.max_concurrent), (false, Some(3)));
    let system: Vec<_> = package.system_values.iter().map(|(name, value)| format!("{name}={value}")).collect();
    for expected in ["CreatorName=etl", "VersionMajor=1", "VersionBuild=7", "CreationDate=2024-03-14 21:30:00"] {
        assert!(system.iter().any(|value| value.starts_with(expected)), "{system:?}");
    }
    let catalog = json!([["InitialCatalog", {"expression": "@[User::City]"}]]);
    assert_has(&package.connections, json!([{"kind": "Database", "retain": true, "properties": catalog}]));
    let fill = step(&package, "Fill");
    assert_eq!(
        (fill.locale.0, fill.span.line(), fill.options.fail_package_on_failure.fixed()),
        (1031, 54, Some(&true))
    );
    let statement = json!({"text": "-- one row\nINSERT INTO cities VALUES (?)"});
    assert_has(&fill.task(), json!({"sql": {"connection": "Warehouse", "statement": statement}}));
    let constraint = &package.root.body().unwrap().constraints[0];
    assert_eq!((constraint.from, constraint.to, constraint.condition.suffices), (1, 0, false));
}

#[test]
fn checkpoints_are_off_unless_asked_for_and_may_be_computed() {
    let plain = supported("").checkpoint;
    assert_has(&(plain.file, plain.usage, plain.save), json!(["", "Never", false]));
    let computed = supported(r#"<PropertyExpression Name="CheckpointFileName">@f</PropertyExpression>"#).checkpoint;
    assert_has(&computed.file, json!({"expression": "@f"}));
}

#[test]
fn ids_outlast_layout_order_and_renaming() {
    assert_eq!(ids(SAVED), ids(&SAVED.replace("5,5", "9,9").replace("Fill", "Load").replace("\n  ", "\n")));
    let (a, b) = (sql("a", ""), sql("b", ""));
    assert_eq!(ids(&package("", &format!("{a}{b}"))), ids(&package("", &format!("\n{b}\n{a}"))));
    assert_ne!(ids(&package("", &a)), ids(&package("", &b)));
}

#[test]
fn options_read_the_same_as_attributes_and_as_property_elements() {
    let options = [
        ("Disabled", "True"),
        ("FailParentOnFailure", "-1"),
        ("MaxErrorCount", "0"),
        ("ForceExecutionResult", "1"),
        ("TransactionOption", "2"),
        ("DisableEventHandlers", "true"),
    ];
    let attributes = options.map(|(name, value)| format!(r#"{name}="{value}" "#)).concat();
    let elements = options.map(|(name, value)| format!(r#"<Property Name="{name}">{value}</Property>"#)).concat();
    for (attributes, elements) in [(&*attributes, ""), ("", &*elements)] {
        let package = supported(&executable("S", "STOCK:SEQUENCE", attributes, elements));
        let read = &step(&package, "S").options;
        assert_has(&[&read.disabled, &read.fail_parent_on_failure, &read.disable_handlers], json!([true, true, true]));
        assert_has(&(&read.max_errors, &read.forced_result), json!([0, "Failure"]));
        assert_eq!(read.transaction, TransactionOption::Required);
    }
    let package = supported(&sql("a", r#"<PropertyExpression Name="Disable">@skip</PropertyExpression>"#));
    assert_has(&step(&package, "a").options.disabled, json!({"expression": "@skip"}));
}

#[test]
fn constraints() {
    for (attributes, result, expression, either, suffices) in [
        (r#"LogicalAnd="True""#, "Success", None, false, false),
        (r#"Value="1" Expression="left over""#, "Failure", None, false, true),
        (r#"EvalOp="1" Value="1" Expression="@x""#, "Completion", Some("@x"), false, true),
        (r#"EvalOp="3" Value="2" Expression="@x""#, "Completion", Some("@x"), false, true),
        (r#"EvalOp="4" Expression="@x""#, "Success", Some("@x"), true, true),
    ] {
        let link = format!(r#"<PrecedenceConstraint From="Package\S\b" To="a" {attributes}/>"#);
        let package = supported(&executable("S", "STOCK:SEQUENCE", "", &(sql("a", "") + &sql("b", "") + &link)));
        let read = &step(&package, "S").body().unwrap().constraints[0];
        let expected = json!({"result": result, "expression": expression, "either": either, "suffices": suffices});
        assert_has(&(read.from, read.to, &read.condition), json!([1, 0, expected]));
    }
}

#[test]
fn loops() {
    let counting = r#"InitExpression="@i = 0" EvalExpression="@i &lt; 3" AssignExpression="@i = @i + 1""#;
    let package = supported(&executable("L", "STOCK:FORLOOP", counting, &sql("a", "")));
    assert_has(repeat(&package), json!({"for": {"init": "@i = 0", "condition": "@i < 3", "next": "@i = @i + 1"}}));

    let files = r#"<ForEachEnumerator CreationName="DTS.ForEachFileEnumerator.3">
          <PropertyExpression Name="Directory">@in</PropertyExpression>
          <ObjectData><ForEachFileEnumeratorProperties>
            <FEFEProperty Folder="C:\old"/><FEFEProperty FileSpec="*.csv"/>
            <FEFEProperty FileNameRetrievalType="2"/><FEFEProperty Recurse="-1"/>
          </ForEachFileEnumeratorProperties></ObjectData>
        </ForEachEnumerator>
        <ForEachVariableMappings><ForEachVariableMapping VariableName="User::f" ValueIndex="0"/></ForEachVariableMappings>"#;
    let items =
        json!({"files": {"folder": {"expression": "@in"}, "pattern": "*.csv", "recurse": true, "name": "NameOnly"}});
    let expected = json!({"foreach": {"items": items, "mappings": [{"variable": "User::f", "column": 0}]}});
    assert_has(repeat(&supported(&executable("L", "STOCK:FOREACHLOOP", "", files))), expected);

    let rows = r#"<Executable ObjectName="L">
          <ForEachEnumerator><ObjectData><FEEADO VarName="User::rows"/></ObjectData></ForEachEnumerator>
          <ForEachVariableMapping VariableName="b" ValueIndex="1"/>
        </Executable>"#;
    let expected = json!({"items": {"rows": {"variable": "User::rows"}}, "mappings": [{"variable": "b", "column": 1}]});
    assert_has(repeat(&supported(rows)), json!({"foreach": expected}));
    assert_refused(&rows.replace("\"1\"", "\"-1\""), "Foreach Loop Container with ValueIndex=-1");
    assert_refused(&rows.replace("FEEADO", "ForEachSMOEnumerator"), "Foreach SMO Enumerator");
    let tables = rows.replace("VarName", r#"EnumType="EnumerateTables" VarName"#);
    assert_refused(&tables, "Foreach ADO Enumerator with EnumType=EnumerateTables");
    assert_refused(&executable("L", "STOCK:FORLOOP", "", ""), "For Loop Container with no EvalExpression");
}

#[test]
fn event_handlers() {
    let handler = |event: &str, inside: &str| format!(r#"<EventHandler EventName="{event}">{inside}</EventHandler>"#);
    let quiet = r#"<Variable Namespace="System" ObjectName="Propagate"><VariableValue DataType="11">0</VariableValue></Variable>"#;
    let package = supported(&sql("a", &(handler("OnError", quiet) + &handler("OnPostExecute", &sql("log", "")))));
    let read = step(&package, "a").handlers.iter();
    let read: Vec<_> =
        read.map(|one| (one.event, one.propagate, one.body.variables.len(), one.body.children().len())).collect();
    assert_eq!(read, [(HandlerEvent::OnError, false, 0, 0), (HandlerEvent::OnPostExecute, true, 0, 1)]);
    assert_refused(&handler("OnProgress", &sql("log", "")), "OnProgress Event Handler");
    assert!(supported(&handler("OnProgress", "")).root.handlers.is_empty());
}

#[test]
fn whatever_would_change_the_run_is_listed() {
    let sequence = |attributes, inside| executable("S", "STOCK:SEQUENCE", attributes, inside);
    let old_script =
        "Microsoft.SqlServer.Dts.Tasks.ScriptTask.ScriptTask, Microsoft.SqlServer.ScriptTask, Version=11.0.0.0";
    let computed = r#"<PropertyExpression Name="TransactionOption">2</PropertyExpression>"#;
    for (inside, feature) in [
        (
            task("Microsoft.ScriptTask", r#"<ScriptProject Language="CSharp"><Item Name="a"/></ScriptProject>"#),
            "Script Task",
        ),
        (task(old_script, ""), "Script Task"),
        (task("Acme.ExecuteSQLTask, Acme", ""), "Acme.ExecuteSQLTask"),
        (sequence(r#"Disbaled="True""#, ""), "Sequence Container with the property Disbaled"),
        (sequence("", "<Retries/>"), "Sequence Container with the element Retries"),
        (sequence("", computed), "Sequence Container with an expression on TransactionOption"),
        (sequence(r#"TransactionOption="2" ISOLevel="256""#, ""), "Sequence Container with ISOLevel=256"),
        (sequence(r#"ExecValueVariable="User::n""#, ""), "Sequence Container with ExecValueVariable=User::n"),
    ] {
        assert_refused(&inside, feature);
    }
    supported(&sequence(r#"ISOLevel="256" DelayValidation="True" Description="x""#, ""));
}

#[test]
fn configurations_and_log_providers_count_only_when_on() {
    let configuration = r#"<Configurations><Configuration ConfigurationType="1"/></Configurations>"#;
    let enabled = load_text("p.dtsx", &package(r#"EnableConfig="True""#, configuration)).unwrap();
    assert_eq!((enabled.configurations.len(), supported(configuration).configurations.len()), (1, 0));
    let registry = package(r#"EnableConfig="True""#, &configuration.replace('1', "3"));
    assert_eq!(unsupported(&load_text("p.dtsx", &registry).unwrap()), ["Registry Configuration"]);
    let logging = r#"<LogProvider DTSID="{1}" CreationName="Microsoft.LogProviderXMLFile"/>
        <LoggingOptions LoggingMode="1"><SelectedLogProvider InstanceID="{1}"/></LoggingOptions>"#;
    assert_refused(logging, "Log Provider for XML File");
    supported(&logging.replace(r#"LoggingMode="1""#, r#"LoggingMode="2""#));
}

#[test]
fn a_fault_in_a_disabled_step_stays_there() {
    let broken =
        executable("a", "STOCK:SEQUENCE", r#"MaxErrorCount="x""#, r#"<PrecedenceConstraint From="p" To="q"/>"#);
    let package = load(&executable("S", "STOCK:SEQUENCE", r#"Disabled="True""#, &broken));
    assert!(package.root.unsupported.is_empty());
    assert_eq!(step(&package, "a").unsupported.len(), 2);
    assert_problem(load_text("p.dtsx", &super::package("", &broken)), "MaxErrorCount must be a whole number", "x");
}
