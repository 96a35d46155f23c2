use piton_formats::{LoadError, variable_path};
use piton_model::{CheckpointUsage, Package, StepKind};
use serde_json::json;

use crate::dtsx::flow::{destination, flow, source};
use crate::dtsx::{executable, package, sql};
use crate::support::*;

fn dtsx(overrides: &[(&str, &str)]) -> Result<Package, LoadError> {
    let computed = r#"<PropertyExpression Name="TimeOut">1</PropertyExpression>"#;
    let inner = sql("a", "") + &sql("A", computed);
    let handler = format!(r#"<EventHandler EventName="OnError">{}</EventHandler>"#, sql("Log", ""));
    let files = r#"<ForEachEnumerator CreationName="Microsoft.ForEachFileEnumerator"/>"#;
    let steps = flow(&[&source(), &destination("Microsoft.OLEDBDestination", "OpenRowset=t")], &["in.Out>to"], "")
        + &executable("Loop", "STOCK:FOREACHLOOP", "", &(inner + files));
    load_files(&[("p.dtsx", package("", &(steps + &handler)).as_bytes())], overrides)
}

fn yaml(overrides: &[(&str, &str)]) -> Result<Package, LoadError> {
    let text = "connections: {db: 'sqlite:a.db', file: a.txt}\n\
                steps: [{name: v1.2, sql: select 1}, {name: b, if: 1 > 2, sql: select 2}]";
    load_files(&[("p.yaml", text.as_bytes())], overrides)
}

#[test]
fn a_path_sets_a_property_of_a_package_step_task_enumerator_component_or_connection() {
    let package = dtsx(&[
        (r"\Package.Properties[CheckpointUsage]", "IfExists"),
        (r"\package\loop\a.SqlStatementSource", "first"),
        (r"\Package\Loop\a.Properties[SqlStatementSource]", "last"),
        (r"\Package\Loop\A.Properties[Disable]", "true"),
        (r"\Package\Loop.ForEachEnumerator.Properties[Directory]", "/in"),
        (r"\Package.EventHandlers[OnError]\Log.Properties[MaximumErrorCount]", "5"),
        (r"\Package\Flow.Properties[[to].[OpenRowset]]", "other"),
        (r"\Package.Connections[db].Properties[ConnectionString]", "sqlite:b.db"),
        (r"\Package.Connections[db].Properties[Password]", "secret"),
        (r"\Package.Properties[DelayValidation]", "True"),
    ]);
    let package = package.unwrap();
    assert_eq!(package.checkpoint.usage.fixed(), Some(&CheckpointUsage::IfExists));
    assert_has(&step(&package, "a").task(), json!({"sql": {"statement": {"text": "last"}}}));
    assert_has(&step(&package, "A").task(), json!({"sql": {"statement": {"text": "select 1"}}}));
    assert_has(&["a", "A"].map(|name| &step(&package, name).options.disabled), json!([false, true]));
    let StepKind::Container { repeat, .. } = &step(&package, "Loop").kind else { panic!() };
    assert_has(repeat, json!({"foreach": {"items": {"files": {"folder": "/in"}}}}));
    assert_eq!(step(&package, "Log").options.max_errors.fixed(), Some(&5));
    assert_has(component(&package, "to"), json!({"table_destination": {"table": "other"}}));
    assert_has(&package.connections[0], json!({"value": "sqlite:b.db", "properties": [["Password", "secret"]]}));
}

#[test]
fn yaml_takes_the_paths_of_what_every_package_has() {
    let given =
        [(r"\Package\v1.2.Properties[Disable]", "1"), (r"\Package.Connections[DB].RetainSameConnection", "True")];
    let package = yaml(&given).unwrap();
    assert_eq!(step(&package, "v1.2").options.disabled.fixed(), Some(&true));
    assert!(package.connections[0].retain);
}

#[test]
fn an_override_that_would_do_nothing_is_refused() {
    for (loaded, cause) in [
        (dtsx(&[("Package.Disable", "1")]), "is not a property path"),
        (dtsx(&[(r"\Package\Lop.Disable", "1")]), "has no step `Lop`"),
        (dtsx(&[(r"\Package\Loop\a.Colour", "1")]), "`Colour` is not a property"),
        (dtsx(&[(r"\Package\Flow.Properties[[two].[OpenRowset]]", "t")]), "is not a property"),
        (dtsx(&[(r"\Package\Loop\a.TimeOut", "soon")]), "must be a whole number"),
        (dtsx(&[(r"\Package\Loop\A.TimeOut", "2")]), "an expression computes"),
        (dtsx(&[(r"\Package.Connections[bd].ConnectionString", "x")]), "no connection `bd`"),
        (yaml(&[(r"\Package\b.Disable", "0")]), "an expression computes"),
        (yaml(&[(r"\Package\b.MaximumErrorCount", "many")]), "is not a whole number"),
        (yaml(&[(r"\Package.Connections[file].ServerName", "x")]), "is not a property"),
    ] {
        let Err(LoadError::BadOverride(problem)) = loaded else { panic!("{cause}: {loaded:?}") };
        assert!(problem.message.contains(cause), "{problem:?}");
    }
}

#[test]
fn paths_to_values_are_left_to_the_caller() {
    let named =
        |steps: &[&str], name: &str| Some((steps.iter().map(|step| step.to_string()).collect(), name.to_owned()));
    assert_eq!(variable_path(r"\Package.Variables[User::v].Value"), named(&[], "User::v"));
    assert_eq!(variable_path(r"\Package\A\B.Variables[v].Properties[Value]"), named(&["A", "B"], "v"));
    assert_eq!(variable_path(r"\Package.Variables[$Project::p]"), named(&[], "$Project::p"));
    assert_eq!(variable_path(r"\Package.Variables[v].Expression"), None);
    assert_eq!(variable_path(r"\Package.Properties[Disable]"), None);
}
