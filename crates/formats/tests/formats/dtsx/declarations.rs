use serde_json::json;

use super::*;
use crate::support::*;

fn variable(name: &str, code: u8, value: &str) -> String {
    format!(r#"<Variable ObjectName="{name}"><VariableValue DataType="{code}">{value}</VariableValue></Variable>"#)
}

fn project_parameter(name: &str, code: u8, value: &str) -> String {
    format!(
        r#"<SSIS:Parameter SSIS:Name="{name}"><SSIS:Properties>
             <SSIS:Property SSIS:Name="Value">{value}</SSIS:Property>
             <SSIS:Property SSIS:Name="DataType">{code}</SSIS:Property>
           </SSIS:Properties></SSIS:Parameter>"#
    )
}

#[test]
fn variables_keep_their_types_and_scopes() {
    let object = "<Envelope><Body><anyType/></Body></Envelope>";
    let values = [
        (8, " a &amp; <![CDATA[<b>]]> "),
        (3, "-4"),
        (11, "-1"),
        (5, "0."),
        (14, "1.25"),
        (7, "2/3/2024"),
        (13, object),
    ];
    let outer: String = values.iter().map(|&(code, value)| variable(&format!("v{code}"), code, value)).collect();
    let package = supported(&(outer + &sql("a", &variable("v3", 20, "5000000000"))));
    let expected = [
        "User::v8 DT_WSTR  a & <b> ",
        "User::v3 DT_I4 -4",
        "User::v11 DT_BOOL true",
        "User::v5 DT_R8 0",
        "User::v14 DT_DECIMAL 1.25",
        "User::v7 DT_DATE 2024-02-03 00:00:00",
        "User::v13",
    ];
    assert_eq!(declared(&package, &package.root), expected);
    assert_eq!(declared(&package, step(&package, "a")), ["User::v3 DT_I8 5000000000"]);
    assert_ne!(package.root.variables[1].id, step(&package, "a").variables[0].id);
    assert_refused(&variable("o", 13, &object.replace("anyType", "ArrayList")), "Variable with a saved .NET object");
}

#[test]
fn an_expression_counts_only_when_it_is_switched_on() {
    let with = |attributes: &str| variable("v", 3, "1").replace("<Variable ", &format!("<Variable {attributes} "));
    let on =
        supported(&with(r#"EvaluateAsExpression="True" Expression="1 + 1" ReadOnly="True""#)).root.variables.remove(0);
    assert_has(&(on.expression, on.read_only), json!(["1 + 1", true]));
    assert!(supported(&with(r#"Expression="1 + 1""#)).root.variables[0].expression.is_none());
}

#[test]
fn a_parameter_whose_value_is_not_to_be_had_must_be_supplied() {
    let parameter = |name: &str, attributes: &str, value: &str| {
        let value = format!(r#"<Property Name="ParameterValue">{value}</Property>"#);
        format!(r#"<PackageParameter ObjectName="{name}" {attributes}>{value}</PackageParameter>"#)
    };
    let package = supported(
        &[
            parameter("n", r#"DataType="3" Required="True""#, "7"),
            parameter("empty", "", ""),
            parameter("required", r#"Required="True""#, ""),
            parameter("dropped", r#"Sensitive="True""#, ""),
            parameter(
                "locked",
                r#"Sensitive="True""#,
                r#"<Property Name="ParameterValue" Encrypted="1">AAAA</Property>"#,
            ),
            parameter("open", r#"Sensitive="True""#, r#"<Property Name="ParameterValue">pw</Property>"#),
        ]
        .concat(),
    );
    let expected = ["n DT_I4 7", "empty DT_WSTR ", "required", "dropped", "locked", "open DT_WSTR pw"];
    assert_eq!(declared(&package, &package.root), expected.map(|rest| format!("$Package::{rest}")));
    assert!(package.parameters[5].sensitive);
}

#[test]
fn the_machines_own_integer_types_are_32_bits() {
    let package = supported(r#"<Variable ObjectName="n"><VariableValue DataType="22">-1</VariableValue></Variable>"#);
    assert_eq!(declared(&package, &package.root), ["User::n DT_I4 -1"]);
}

#[test]
fn a_project_is_found_beside_the_package() {
    let parameters = [("on", 3, "true"), ("n", 9, "3"), ("day", 16, "2024-02-03T04:05:06"), ("s", 18, "x")];
    let parameters = parameters.map(|(name, code, value)| project_parameter(name, code, value)).concat();
    let parameters =
        format!(r#"<SSIS:Parameters xmlns:SSIS="www.microsoft.com/SqlServer/SSIS">{parameters}</SSIS:Parameters>"#);
    let shared = connection("db", "OLEDB", r#"ConnectionString="sqlite:shared.db""#, "")
        .replace("CreationName", r#"DTSID="{0A000000-0000-4000-8000-00000000000F}" CreationName"#);
    let by_id = sql("a", "").replace("\"db\"", "\"{0a000000-0000-4000-8000-00000000000f}\"");
    let text = package("", &(by_id + &sql("b", "")));
    let files =
        [("p.dtsx", &text), ("project.PARAMS", &parameters), ("db.conmgr", &shared), ("._db.conmgr", &"\0".to_owned())];
    let package = load_files(&files.map(|(name, text)| (name, text.as_bytes())), &[]).unwrap();

    let expected = ["on DT_BOOL true", "n DT_I4 3", "day DT_DATE 2024-02-03 04:05:06", "s DT_WSTR x"];
    assert_eq!(declared(&package, &package.root), expected.map(|rest| format!("$Project::{rest}")));
    assert_has(&step(&package, "a").task(), json!({"sql": {"connection": "Project::db"}}));
    assert_has(&step(&package, "b").task(), json!({"sql": {"connection": "db"}}));
    assert_has(&package.connections[4], json!({"value": "sqlite:shared.db"}));

    let problem = problems(load_files(&[("p.dtsx", text.as_bytes()), ("db.conmgr", b"\n<a><b></a>")], &[])).remove(0);
    assert!(format!("{:?}", problem.span).ends_with("db.conmgr:2)"), "{problem:?}");
}

#[test]
fn a_connection_that_cannot_be_used_says_why() {
    let locked =
        connection("c", "OLEDB", "", r#"<Password Name="Password" Sensitive="1" Encrypted="1">AAAA</Password>"#);
    assert!(supported(&locked).connections[4].locked.unwrap().contains("user key"));
    assert!(load(&locked).connections[4].properties.is_empty());
    supported(
        &locked.replace("<ObjectData>", r#"<PropertyExpression Name="Password">@p</PropertyExpression><ObjectData>"#),
    );
    let open = supported(&locked.replace(r#"Encrypted="1""#, ""));
    assert_has(&open.connections[4], json!({"properties": [["Password", "AAAA"]]}));

    assert_refused(&connection("c", "MSOLAP100", "", ""), "Analysis Services Connection");
    let missing = load(&sql("a", "").replace("\"db\"", "\"gone\""));
    assert_eq!(missing.connections[4].name, "gone");
    assert!(missing.connections[4].unsupported[0].feature.contains("neither the package nor a .conmgr file"));
    assert_refused(
        &sql("a", "").replace("\"db\"", "\"mail\""),
        "Execute SQL Task with the wrong kind of connection, `mail`",
    );
}
