use piton_model::{HandlerEvent, StepKind, TransactionOption};
use serde_json::json;

use super::*;
use crate::support::*;

#[test]
fn a_package_saves_and_resumes_unless_told_otherwise() {
    let settings = |text: &str| {
        let found = load(&format!("{text}\nsteps: []")).checkpoint;
        json!([found.file, found.usage, found.save, found.native, found.marker_table])
    };
    assert_eq!(settings(""), json!(["", "IfExists", true, true, null]));
    assert_eq!(settings("save: false"), json!(["", "IfExists", false, true, null]));
    let own = "checkpoint: {file: c.xml, usage: always, table: marks, restart_points: marked}";
    assert_eq!(settings(own), json!(["c.xml", "Always", true, false, "marks"]));
    let package = load("max_concurrent: 2\nlocale: 1031\nsteps: [{name: a, steps: []}]");
    assert_eq!((&*package.root.name, package.max_concurrent, step(&package, "a").locale.0), ("p", Some(2), 1031));
}

#[test]
fn values_have_the_type_that_they_are_written_in() {
    let package = load(
        "parameters: {region: no, $Project::n: {type: int32, value: 2}, key: {sensitive: true}}
variables: {i: 1, f: 1.5, b: true, s: '01', d: {type: date, value: 2024-02-03}, e: {type: int}, o: {type: object}, c: {expression: '@i + 1'}}
steps: []",
    );
    let expected = [
        "$Package::region DT_WSTR no",
        "$Project::n DT_I4 2",
        "$Package::key",
        "User::i DT_I8 1",
        "User::f DT_R8 1.5",
        "User::b DT_BOOL true",
        "User::s DT_WSTR 01",
        "User::d DT_DBDATE 2024-02-03",
        "User::e DT_I8 NULL",
        "User::o",
        "User::c",
    ];
    assert_eq!(declared(&package, &package.root), expected);
    assert!(package.parameters[2].sensitive);
    assert_has(&package.root.variables[7].expression, json!("@i + 1"));
}

#[test]
fn connections_are_known_by_their_values() {
    let package = load(
        "connections:
  a: postgres://localhost/db
  b: SmtpServer=localhost;
  c: data/in.csv
  d: ${URL}
  e: {url: '${URL}', kind: database, retain: true, password: '{{ @pw }}'}
steps: []",
    );
    let full = json!({"kind": "Database", "retain": true, "properties": [["Password", {"template": [{"expression": "@pw"}]}]]});
    let expected = json!([{"kind": "Database"}, {"kind": "Smtp"}, {"kind": "File"}, {"kind": "Other"}, full]);
    assert_has(&package.connections, expected);
}

#[test]
fn steps_run_in_order_unless_after_says_otherwise() {
    let package = load(&with_steps(
        "{name: a, sql: x}, {name: b, sql: x}, {name: c, sql: x, after: []},
  {name: d, sql: x, join: any, after: [a, {step: b, on: failure, or_if: '@x'}]}",
    ));
    let constraints = package.root.body().unwrap().constraints.iter();
    let read: Vec<_> = constraints.map(|one| (one.from, one.to, &one.condition)).collect();
    let either = json!({"result": "Failure", "expression": "@x", "either": true, "suffices": true});
    assert_has(
        &read,
        json!([[0, 1, {"result": "Success", "suffices": false}], [0, 3, {"suffices": true}], [1, 3, either]]),
    );
}

#[test]
fn ids_depend_on_names_alone() {
    let id = |steps: &str, name: &str| step(&load(&with_steps(steps)), name).id.clone();
    let plain = id("{name: a, sql: x}", "a");
    // Checkpoints hold this value.
    assert_eq!(plain, "{45C66C2D-7D55-1737-764B-1F6F818E889F}");
    assert_eq!(plain, id("{name: z, sql: x},\n  {name: a, sql: y}", "a"));
    assert_eq!(plain, id("{name: renamed, id: a, sql: x}", "renamed"));
    assert_ne!(plain, id("{name: z, steps: [{name: a, sql: x}]}", "a"));
}

#[test]
fn options_loops_and_handlers() {
    let package = load(&with_steps(
        "{name: a, steps: [], transaction: true, max_errors: 0, force_result: success, fail_package: true, always: true,
    repeatable: true, if: '@go', on_end: [], on_error: {propagate: false, steps: [{name: log, sql: x}]}},
  {name: n, for: {init: '@i = 0', while: '@i < 2', next: '@i = @i + 1'}, steps: []},
  {name: f, foreach: {files: '*.csv', folder: in, recurse: true, name: stem, as: file}, steps: []},
  {name: r, foreach: {rows: list, as: {x: 1, y: total}}, steps: []}",
    ));
    let (options, handlers) = (&step(&package, "a").options, &step(&package, "a").handlers);
    assert_eq!((options.transaction, options.always, options.repeatable), (TransactionOption::Required, true, true));
    let settings = (&options.max_errors, &options.forced_result, &options.fail_package_on_failure, &options.disabled);
    assert_has(&settings, json!([0, "Success", true, {"expression": "!(@go)"}]));
    let handlers: Vec<_> = handlers.iter().map(|one| (one.event, one.propagate)).collect();
    assert_eq!(handlers, [(HandlerEvent::OnPostExecute, true), (HandlerEvent::OnError, false)]);
    let files = json!({"files": {"folder": "in", "pattern": "*.csv", "recurse": true, "name": "NameOnly"}});
    let columns = json!([{"variable": "x", "column": 1}, {"variable": "y", "column": "total"}]);
    for (name, expected) in [
        ("n", json!({"for": {"init": "@i = 0", "condition": "@i < 2", "next": "@i = @i + 1"}})),
        ("f", json!({"foreach": {"items": files, "mappings": [{"variable": "file", "column": 0}]}})),
        ("r", json!({"foreach": {"items": {"rows": {"variable": "list"}}, "mappings": columns}})),
    ] {
        let StepKind::Container { repeat, .. } = &step(&package, name).kind else { panic!("{name} is no loop") };
        assert_has(repeat, expected);
    }
}

#[test]
fn tasks() {
    let values = json!([{"value": "@a"}, {"value": "NULL(DT_WSTR,1)"}, {"value": "5000000000L", "data_type": "I8"}]);
    let template = json!({"template": ["{", {"expression": "@n"}, "} ", {"expression": "\"}}\""}]});
    for (step, expected) in [
        (
            "sql: q, params: ['@a', null, {value: 5000000000, type: int}], into: [x, y], timeout: 5",
            json!({"sql": {"connection": "db", "parameters": values, "result": {"row": [["x", 0], ["y", 1]]}, "timeout": 5}}),
        ),
        (
            "sql: {file: q.sql}, params: {day: '@d'}, into: rows",
            json!({"sql": {"statement": {"file": {"path": "q.sql"}}, "parameters": [{"name": "day"}], "result": {"rows": "rows"}}}),
        ),
        ("sql: p, procedure: true", json!({"sql": {"is_procedure": true}})),
        ("set: {a: 1, b: '@a + 1'}", json!({"assign": ["@[a] = 1", "@[b] = @a + 1"]})),
        (
            r#"run: [echo, '{{{ @n }}} {{ "}}" }}', 1.10], output: o, success_code: any"#,
            json!({"process": {"program": "echo", "arguments": {"list": [template, "1.10"]}, "output_variable": "o", "any_code_succeeds": true}}),
        ),
        ("run: {program: a, command_line: b c}", json!({"process": {"arguments": {"command_line": "b c"}}})),
        (
            "mail: {from: a@example.com, cc: [b@example.com], body: {file: b.txt}, attach: x.csv, priority: low}",
            json!({"mail": {"connection": "mail", "to": [], "cc": ["b@example.com"], "attachments": ["x.csv"], "priority": "Low"}}),
        ),
        (
            "package: c.yaml, with: {day: '@d'}",
            json!({"package": {"package": {"path": "c.yaml"}, "parameters": [["day", "@d"]]}}),
        ),
        (
            "move: {from: a, to: b/, overwrite: true}",
            json!({"file_system": {"operation": "MoveFile", "destination": {"path": "b/"}, "overwrite": true, "create_folders": true}}),
        ),
        ("mkdir: a", json!({"file_system": {"operation": "CreateDirectory", "overwrite": true}})),
        ("empty_folder: a", json!({"file_system": {"operation": "DeleteDirectoryContent"}})),
        (
            "attributes: {path: a, read_only: true}",
            json!({"file_system": {"operation": "SetAttributes", "read_only": true}}),
        ),
    ] {
        assert_has(first_task(&load(&with_steps(&format!("{{name: a, {step}}}")))), expected);
    }
}

#[test]
fn anchors_and_merges_share_settings() {
    let package = load(&with_steps("&first {name: a, sql: x, timeout: 3}, {<<: *first, name: b, sql: y}"));
    assert_has(&step(&package, "b").task(), json!({"sql": {"statement": {"text": "y"}, "timeout": 3}}));
}
