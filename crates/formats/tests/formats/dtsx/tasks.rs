use serde_json::{Value, json};

use super::*;
use crate::support::*;

fn sql_task(attributes: &str, inside: &str) -> String {
    task("Microsoft.ExecuteSQLTask", &format!("<SqlTaskData {attributes}>{inside}</SqlTaskData>"))
}

fn binding(name: &str, variable: &str, rest: &str) -> String {
    format!(r#"<ParameterBinding ParameterName="{name}" DtsVariableName="{variable}" {rest}/>"#)
}

fn with_expression(task: &str, name: &str) -> String {
    task.replace("<ObjectData>", &format!(r#"<PropertyExpression Name="{name}">@x</PropertyExpression><ObjectData>"#))
}

#[track_caller]
fn assert_task(inside: &str, expected: Value) {
    assert_has(first_task(&supported(inside)), expected);
}

#[test]
fn a_statement_is_typed_computed_or_in_a_variable_or_file() {
    let from = |kind: &str, source: &str| {
        sql_task(
            &format!(r#"Connection="db" TimeOut="9" SqlStmtSourceType="{kind}" SqlStatementSource="{source}""#),
            "",
        )
    };
    for (task, statement) in [
        (
            from("DirectInput", "-- all &amp; more\r\n\tDELETE FROM t"),
            json!({"text": "-- all & more\n\tDELETE FROM t"}),
        ),
        (from("Variable", "User::q"), json!({"text": {"expression": "@[User::q]"}})),
        (from("FileConnection", "file"), json!({"file": {"connection": "file"}})),
        (with_expression(&from("DirectInput", ""), "SqlStatementSource"), json!({"text": {"expression": "@x"}})),
    ] {
        assert_task(&task, json!({"sql": {"statement": statement, "timeout": 9}}));
    }
    let indirect = with_expression(&from("Variable", "User::q"), "SqlStatementSource");
    assert_refused(&indirect, "Execute SQL Task with an expression on SqlStatementSource");
    assert_refused(&from("DirectInput", " "), "Execute SQL Task with no statement");
    assert_refused(
        &task("Microsoft.ExecuteSQLTask", r#"<SqlTaskData SqlStatementSource="x"/>"#),
        "Execute SQL Task with no connection",
    );
}

#[test]
fn parameters_bind_by_number_or_by_name_with_their_providers_types() {
    let numbered = binding("1", "b", r#"DataType="3""#) + &binding("0", "User::a", r#"DataType="131""#);
    let ole_db = |bindings: &str| sql_task(r#"Connection="db" SqlStatementSource="select ?, ?""#, bindings);
    let expected =
        json!([{"name": null, "value": "@[User::a]", "data_type": null}, {"value": "@[b]", "data_type": "I4"}]);
    assert_task(&ole_db(&numbered), json!({"sql": {"parameters": expected}}));

    let named = binding("@on", "a", r#"DataType="3""#) + &binding("code", "b", r#"DataType="16" ParameterSize="5""#);
    let expected = json!([{"name": "on", "data_type": "Bool"}, {"name": "code", "data_type": {"WStr": {"length": 5}}}]);
    let call = sql_task(r#"Connection="net" IsStoredProc="True" SqlStatementSource="p""#, &named);
    assert_task(&call, json!({"sql": {"is_procedure": true, "parameters": expected}}));

    let back =
        binding("0", "a", r#"ParameterDirection="ReturnValue""#) + &binding("1", "b", r#"ParameterDirection="Output""#);
    let expected = json!([{"output": {"variable": "a", "is_return_value": true}}, {"output": {"variable": "b", "is_return_value": false}}]);
    assert_task(&ole_db(&back), json!({"sql": {"parameters": expected}}));

    for (bindings, with) in [
        (named, "OLE DB parameters that have names, not numbers"),
        (numbered.replace(r#""1""#, r#""2""#), "a gap or a repeat in its parameters' numbers"),
        (r#"<Hint Value="1"/>"#.to_owned(), "the property Hint"),
    ] {
        assert_refused(&ole_db(&bindings), &format!("Execute SQL Task with {with}"));
    }
}

#[test]
fn result_sets() {
    let first = r#"<ResultBinding ResultName="0" DtsVariableName="User::a"/>"#;
    let two = format!(r#"{first}<ResultBinding ResultName="total" DtsVariableName="User::b"/>"#);
    let of = |kind: &str, bindings: &str| {
        sql_task(&format!(r#"Connection="db" SqlStatementSource="q" ResultType="ResultSetType_{kind}""#), bindings)
    };
    assert_task(&of("SingleRow", &two), json!({"sql": {"result": {"row": [["User::a", 0], ["User::b", "total"]]}}}));
    assert_task(&of("Rowset", first), json!({"sql": {"result": {"rows": "User::a"}}}));
    assert_refused(&of("XML", first), "Execute SQL Task with an XML result set");
    assert_refused(&of("None", first), "Execute SQL Task with result bindings that do not fit its ResultType");
}

#[test]
fn send_mail() {
    let mail = task(
        "Microsoft.SendMailTask",
        r#"<SendMailTaskData SMTPServer="mail" From="a@example.com" To="b@example.com" BCC="c@example.com" Subject="Hi"
             Priority="High" MessageSourceType="Variable" MessageSource="User::m"><Attachments FileName="a.csv"/>
           </SendMailTaskData>"#,
    );
    let expected = json!({"connection": "mail", "from": "a@example.com", "to": ["b@example.com"], "cc": [],
        "bcc": ["c@example.com"], "subject": "Hi", "priority": "High", "attachments": ["a.csv"],
        "body": {"text": {"expression": "@[User::m]"}}});
    assert_task(&mail, json!({"mail": expected}));
    let computed = with_expression(&with_expression(&mail, "ToLine"), "FileAttachments");
    assert_task(&computed, json!({"mail": {"to": [{"expression": "@x"}], "attachments": [{"expression": "@x"}]}}));
}

#[test]
fn execute_process() {
    let process =
        |rest: &str| task("Microsoft.ExecuteProcess", &format!(r#"<ExecuteProcessData Executable="zip" {rest}/>"#));
    let full = process(
        r#"Arguments="-r a b" WorkingDirectory="out" SuccessValue="2" TimeOut="60" StandardInputVariable="i"
           StandardOutputVariable="o" StandardErrorVariable="e" FailTaskIfReturnCodeIsNotSuccessValue="False""#,
    );
    let expected = json!({"program": "zip", "arguments": {"command_line": "-r a b"}, "folder": "out", "success_code": 2,
        "timeout": 60, "input": {"expression": "@[i]"}, "output_variable": "o", "error_variable": "e", "any_code_succeeds": true});
    assert_task(&full, json!({"process": expected}));
    assert_task(&process(""), json!({"process": {"success_code": 0, "any_code_succeeds": false, "input": null}}));
    let lingering = process(r#"TimeOut="1" TerminateAfterTimeout="False""#);
    assert_refused(&lingering, "Execute Process Task with TerminateAfterTimeout=False");
    assert_refused(&task("Microsoft.ExecuteProcess", ""), "Execute Process Task with no program");
}

#[test]
fn file_system() {
    let on_file =
        |rest: &str| task("Microsoft.FileSystemTask", &format!(r#"<FileSystemData TaskSourcePath="file" {rest}/>"#));
    let moving = on_file(
        r#"TaskOperationType="MoveFile" TaskDestinationPath="User::to" TaskIsDestinationVariable="True" TaskOverwriteDestFile="True""#,
    );
    let expected = json!({"operation": "MoveFile", "source": {"connection": "file"}, "overwrite": true,
        "destination": {"path": {"expression": "@[User::to]"}}, "into_folder": true, "create_folders": false});
    assert_task(&moving, json!({"file_system": expected}));
    let left_over = on_file(r#"TaskOperationType="DeleteFile" TaskDestinationPath="gone""#);
    assert_task(&left_over, json!({"file_system": {"operation": "DeleteFile", "destination": null}}));
    let marking = on_file(r#"TaskOperationType="SetAttributes" TaskFileAttributes="ReadOnly""#);
    assert_task(&marking, json!({"file_system": {"read_only": true}}));
    assert_refused(
        &marking.replace("ReadOnly", "ReadOnly, Hidden"),
        "File System Task with file attributes other than ReadOnly",
    );
}

#[test]
fn expression_and_execute_package() {
    let typeless = r#"<Executable refId="Package\Set"><ObjectData><ExpressionTask Expression="@a = 1"/></ObjectData></Executable>"#;
    assert_task(typeless, json!({"assign": ["@a = 1"]}));

    let call =
        |inside: &str| task("SSIS.ExecutePackageTask.3", &format!("<ExecutePackageTask>{inside}</ExecutePackageTask>"));
    let in_project = call(
        "<UseProjectReference>True</UseProjectReference><PackageName>Child.dtsx</PackageName>
         <ParameterAssignment><ParameterName>day</ParameterName>
           <BindedVariableOrParameterName>User::d</BindedVariableOrParameterName></ParameterAssignment>",
    );
    let expected = json!({"package": {"path": "Child.dtsx"}, "parameters": [["$Package::day", "@[User::d]"]]});
    assert_task(&in_project, json!({"package": expected}));
    assert_task(&call("<Connection>file</Connection>"), json!({"package": {"package": {"connection": "file"}}}));
    assert_refused(
        &call("<Connection>db</Connection>"),
        "Execute Package Task with the wrong kind of connection, `db`",
    );
}
