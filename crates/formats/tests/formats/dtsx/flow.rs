use serde_json::json;

use super::*;
use crate::support::*;

const ID: &str = r"Package\Flow\in.Outputs[Out].Columns[id]";
const ERRORS: &str = r#"<output name="Err" isErrorOut="true">
    <outputColumn name="Fehler" dataType="i4" specialFlags="1"/><outputColumn name="ErrorColumn" dataType="i4"/>
    <outputColumn name="ID" dataType="text"/></output>"#;

/// From `name=value|name=value`.
fn properties(list: &str) -> String {
    let pairs = list.split('|').filter_map(|pair| pair.split_once('='));
    let elements: String =
        pairs.map(|(name, value)| format!(r#"<property name="{name}">{value}</property>"#)).collect();
    format!("<properties>{elements}</properties>")
}

fn part(name: &str, class: &str, list: &str, inside: &str) -> String {
    format!(r#"<component name="{name}" componentClassID="{class}">{}{inside}</component>"#, properties(list))
}

fn uses(connection: &str) -> String {
    format!(
        r#"<connections><connection connectionManagerID="Package.ConnectionManagers[{connection}]"/></connections>"#
    )
}

fn source_of(class: &str, list: &str) -> String {
    let output = r#"<output name="Out">
        <outputColumn name="id" dataType="numeric" precision="9" scale="2" externalMetadataColumnId="x" errorRowDisposition="RedirectRow"/>
        <externalMetadataColumns><externalMetadataColumn refId="x" name="ID"/></externalMetadataColumns></output>"#;
    part("in", class, list, &(uses("db") + output + ERRORS))
}

pub fn source() -> String {
    source_of("Microsoft.OLEDBSource", "OpenRowset=t")
}

pub fn destination(class: &str, list: &str) -> String {
    let input = format!(
        r#"<input name="In" errorRowDisposition="RedirectRow"><inputColumn lineageId="{ID}" externalMetadataColumnId="y"/>
           <inputColumn lineageId="unmapped"/><externalMetadataColumn refId="y" name="key"/></input>"#
    );
    part("to", class, list, &(uses("db") + &input))
}

/// Each path is `component.output>component`.
pub fn flow(components: &[&str], paths: &[&str], inside: &str) -> String {
    let paths = paths.iter().map(|path| {
        let ((from, output), to) = path.split_once('>').map(|(from, to)| (from.split_once('.').unwrap(), to)).unwrap();
        format!(r#"<path startId="Package\Flow\{from}.Outputs[{output}]" endId="Package\Flow\{to}.Inputs[In]"/>"#)
    });
    let (components, paths) = (components.concat(), paths.collect::<String>());
    let data = format!("<pipeline><components>{components}</components><paths>{paths}</paths></pipeline>");
    executable("Flow", "Microsoft.Pipeline", "", &format!("{inside}<ObjectData>{data}</ObjectData>"))
}

/// Every transformation, listed against the direction of the rows.
pub fn everything() -> String {
    let column = |name: &str, list: &str| {
        format!(r#"<outputColumn name="{name}" dataType="i4">{}</outputColumn>"#, properties(list))
    };
    let input = |list: &str| {
        format!(r#"<input name="In"><inputColumn lineageId="{ID}">{}</inputColumn></input>"#, properties(list))
    };
    let output = |name: &str, inside: &str| {
        format!(r#"<output name="{name}" errorRowDisposition="IgnoreFailure">{inside}</output>"#)
    };
    let case = |name: &str, list: &str| output(name, &properties(list));
    let derive = input("Expression=1") + &output("Out", &column("n", "Expression=2|FriendlyExpression=two"));
    let convert =
        input("") + &output("Out", &column("c", &format!("SourceInputColumnLineageID=#{{{ID}}}|FastParse=false")));
    let split = input("")
        + &case("Rest", "IsDefaultOut=true")
        + &case("B", "Expression=b|EvaluationOrder=1")
        + &case("A", "FriendlyExpression=a|EvaluationOrder=0");
    let lookup = uses("db")
        + &input("JoinToReferenceColumn=k|CopyFromReferenceColumn=new")
        + &output("Hit", &column("l", "CopyFromReferenceColumn=v"))
        + &output("Miss", "");
    let components = [
        part("keep", "DTSAdapter.RecordsetDestination.3", "VariableName=User::rows", &input("")),
        part("count", "Microsoft.RowCount", "VariableName=User::n", &input("")),
        part("copy", "Microsoft.Multicast", "", &(input("") + &output("1", "") + &output("2", ""))),
        part("lookup", "Microsoft.Lookup", "SqlCommand=select|CacheType=0|NoMatchBehavior=1", &lookup),
        part("split", "Microsoft.ConditionalSplit", "", &split),
        part("convert", "{62B1106C-7DB8-4EC8-ADD6-4C664DFFC54A}", "", &convert),
        part("derive", "DTSTransform.DerivedColumn.3", "", &derive),
        source(),
    ];
    let paths = [
        "in.Out>derive",
        "derive.Out>convert",
        "convert.Out>split",
        "split.B>lookup",
        "lookup.Miss>copy",
        "copy.1>count",
        "copy.2>keep",
    ];
    flow(&components.each_ref().map(String::as_str), &paths, "")
}

fn flat_file(attributes: &str, columns: &str, flow: &str) -> String {
    connection("csv", "FLATFILE", attributes, &format!("<FlatFileColumns>{columns}</FlatFileColumns>"))
        + &flow.replace("[db]", "[csv]")
}

#[test]
fn transformations_in_the_order_of_their_paths() {
    let package = supported(&everything());
    let expected = [
        "in.Main -> derive",
        "derive.Main -> convert",
        "convert.Main -> split",
        "split.Case(1) -> lookup",
        "lookup.NoMatch -> copy",
        "copy.Main -> keep",
        "copy.Main -> count",
    ];
    assert_eq!(links(&package), expected);
    let added = json!({"name": "n", "lineage": r"Package\Flow\derive.Outputs[Out].Columns[n]", "data_type": "I4"});
    let derived =
        json!([{"column": {"name": "id", "lineage": ID}, "expression": "1"}, {"column": added, "expression": "2"}]);
    assert_has(component(&package, "derive"), json!({"derive": derived}));
    assert_has(
        component(&package, "convert"),
        json!({"convert": [{"from": {"lineage": ID}, "column": {"name": "c"}}]}),
    );
    let first = json!({"name": "A", "condition": "a", "null_is_false": false, "faults": {"error": "IgnoreFailure"}});
    assert_has(component(&package, "split"), json!({"split": [first, {"name": "B", "condition": "b"}]}));
    let copied = json!([{"external": "new", "column": {"lineage": ID}}, {"external": "v", "column": {"name": "l"}}]);
    let lookup = json!({"keys": [[{"lineage": ID}, "k"]], "columns": copied, "no_match": "Output", "nulls_match": true, "unique_keys": false});
    assert_has(component(&package, "lookup"), json!({"lookup": lookup}));
    assert_has(component(&package, "count"), json!({"row_count": {"variable": "User::n"}}));
    assert_has(
        component(&package, "keep"),
        json!({"recordset_destination": {"variable": "User::rows", "columns": [{"lineage": ID}]}}),
    );
    let ignoring = supported(&everything().replace(r#""NoMatchBehavior">1"#, r#""NoMatchBehavior">0"#));
    assert_has(component(&ignoring, "lookup"), json!({"lookup": {"no_match": {"Error": "IgnoreFailure"}}}));
}

#[test]
fn what_a_flow_cannot_do_is_listed() {
    for (from, to, feature) in [
        ("Microsoft.Multicast", "Microsoft.FuzzyLookup", "Fuzzy Lookup"),
        (r#""CacheType">0"#, r#""Fuzziness">1"#, "Lookup with the property Fuzziness"),
        ("[id]}", "[id]:invalid}", "Data Conversion with a column that no longer exists"),
        (
            r#"name="convert""#,
            r#"name="convert" localeId="1031""#,
            "Data Conversion with a LocaleID other than its task's",
        ),
        (
            "<ObjectData>",
            r#"<PropertyExpression Name="[count].[VariableName]">1</PropertyExpression><ObjectData>"#,
            "Row Count with an expression on VariableName",
        ),
        (
            "<ObjectData>",
            r#"<PropertyExpression Name="[gone].[X]">1</PropertyExpression><ObjectData>"#,
            "Data Flow Task with an expression on [gone].[X]",
        ),
    ] {
        assert_refused(&everything().replace(from, to), feature);
    }
    let script =
        part("s", "Microsoft.ManagedComponentHost", "UserComponentTypeName=Microsoft.ScriptComponentHost|Code=x", "");
    assert_refused(&flow(&[&script], &[], ""), "Script Component");
    assert_refused(&flow(&[&part("m", "Microsoft.Multicast", "", "")], &[], ""), "Multicast with no input");
}

#[test]
fn a_broken_flow_is_an_error() {
    for (from, to, message, at) in [
        (r"split.Outputs[B]", r"split.Outputs[C]", "no component has", r"Package\Flow\split.Outputs[C]"),
        (r#"startId="Package\Flow\in.Outputs[Out]"#, r#"startId="Package\Flow\convert.Outputs[Out]"#, "cycle", "<path"),
        (r#"name="count""#, r#"name="keep""#, "two components", "keep"),
        (r#"scale="2""#, r#"scale="12""#, "precision and scale", "numeric"),
        ("RedirectRow", "Redirect", "errorRowDisposition must be one of", "Redirect"),
    ] {
        assert_problem(load_text("p.dtsx", &package("", &everything().replace(from, to))), message, at);
    }
}

#[test]
fn table_sources() {
    let ado_net =
        "UserComponentTypeName=Microsoft.SqlServer.Dts.Pipeline.DataReaderSourceAdapter, Microsoft.SqlServer.ADONETSrc";
    for (class, list, query) in [
        ("Microsoft.OLEDBSource", "AccessMode=0|OpenRowset=t|SqlCommand=old", json!({"table": "t"})),
        ("Microsoft.OLEDBSource", "AccessMode=1|OpenRowsetVariable=v", json!({"table": {"expression": "@[v]"}})),
        ("Microsoft.OLEDBSource", "AccessMode=2|OpenRowset=old|SqlCommand=q", json!({"sql": "q"})),
        ("Microsoft.OLEDBSource", "AccessMode=3|SqlCommandVariable=v", json!({"sql": {"expression": "@[v]"}})),
        ("Microsoft.ManagedComponentHost", &format!("{ado_net}|AccessMode=2|SqlCommand=q"), json!({"sql": "q"})),
        ("Microsoft.SSISODBCSrc", "AccessMode=0|TableName=t|BatchSize=1000", json!({"table": "t"})),
        ("Attunity.SSISODBCSrc", "SqlCommand=q", json!({"sql": "q"})),
    ] {
        let package = supported(&flow(&[&source_of(class, list)], &[], ""));
        let column = json!({"name": "id", "data_type": {"Numeric": {"precision": 9, "scale": 2}}, "faults": {"error": "RedirectRow"}});
        let kind = json!({"table_source": {"connection": "db", "query": query, "columns": [{"external": "ID", "column": column}]}});
        let errors = json!({"code": {"name": "Fehler"}, "column": {"name": "ErrorColumn"}, "source_columns": [{"external": "ID"}]});
        assert_has(&first_flow(&package).components, json!([{"kind": kind, "error_columns": errors}]));
    }
    let computed =
        supported(&flow(&[&source()], &[], r#"<PropertyExpression Name="[in].[OpenRowset]">@t</PropertyExpression>"#));
    assert_has(component(&computed, "in"), json!({"table_source": {"query": {"table": {"expression": "@t"}}}}));
}

#[test]
fn a_query_finds_its_parameters_by_id() {
    let variable = r#"<Variable ObjectName="a" DTSID="{0a000000-0000-4000-8000-000000000001}"/>"#;
    let with = |sql: &str, variables: &str| {
        let mapping = r#""Parameter1:Input",User::b;"Parameter0:Input",{0A000000-0000-4000-8000-000000000001};"#;
        flow(
            &[&source_of("Microsoft.OLEDBSource", &format!("SqlCommand={sql}|ParameterMapping={mapping}"))],
            &[],
            variables,
        )
    };
    let bound = json!([{"value": "@[User::a]"}, {"value": "@[User::b]"}]);
    assert_has(
        component(&supported(&with("select ?, ?", variable)), "in"),
        json!({"table_source": {"parameters": bound}}),
    );
    assert_has(component(&supported(&with("select 1", "")), "in"), json!({"table_source": {"parameters": []}}));
    assert_refused(&with("select ?, ?", ""), "OLE DB Source with no variable for a parameter");
}

#[test]
fn table_destinations_commit_as_they_do_in_ssis() {
    const OLE_DB: &str = "Microsoft.OLEDBDestination";
    let to = |class: &str, list: &str| flow(&[&source(), &destination(class, list)], &["in.Out>to"], "");
    let options = "FastLoadOptions=TABLOCK,ORDER(a ASC, b),ROWS_PER_BATCH = 10";
    for (class, list, commit, keeps) in [
        (OLE_DB, "AccessMode=0|OpenRowset=t|FastLoadMaxInsertCommitSize=5", json!("timed"), true),
        (
            OLE_DB,
            &format!("AccessMode=3|OpenRowset=t|FastLoadMaxInsertCommitSize=2147483647|{options}"),
            json!("all"),
            false,
        ),
        (
            OLE_DB,
            "AccessMode=3|OpenRowset=t|FastLoadMaxInsertCommitSize=5|FastLoadKeepNulls=true|FastLoadKeepIdentity=true",
            json!({"rows": 5}),
            true,
        ),
        (
            "Microsoft.ADONETDestination",
            "TableOrViewName=t|CommandTimeout=30|UseBulkInsertWhenPossible=true",
            json!("timed"),
            false,
        ),
        ("Microsoft.SSISODBCDst", "TableName=t|TransactionSize=7", json!({"rows": 7}), true),
    ] {
        let expected = json!({"table": "t", "commit": commit, "keep_nulls": keeps, "keep_identity": keeps,
            "columns": [[{"lineage": ID}, "key"]], "rejected": "RedirectRow"});
        assert_has(component(&supported(&to(class, list)), "to"), json!({"table_destination": expected}));
    }
    let in_variable = supported(&to(OLE_DB, "AccessMode=4|OpenRowset=old|OpenRowsetVariable=v"));
    assert_has(
        component(&in_variable, "to"),
        json!({"table_destination": {"table": {"expression": "@[v]"}, "commit": "all"}}),
    );
    let timed = supported(&to(OLE_DB, "OpenRowset=t|CommandTimeout=5"));
    assert_has(component(&timed, "to"), json!({"table_destination": {"timeout": 5}}));
    let partial = to(OLE_DB, "AccessMode=3|OpenRowset=t|FastLoadOptions=LASTROW=5");
    assert_refused(&partial, "OLE DB Destination with the option LASTROW");
}

#[test]
fn flat_files() {
    let reader = source_of("Microsoft.FlatFileSource", "RetainNulls=true");
    let writer = destination("Microsoft.FlatFileDestination", "Overwrite=false|Header=top|EscapeQualifier=true");
    let copy = flow(&[&reader, &writer], &["in.Err>to"], "");
    let attributes = r#"LocaleID="1031" CodePage="1250" HeaderRowsToSkip="2" DataRowsToSkip="1" RowDelimiter=""
        ColumnNamesInFirstDataRow="True" TextQualifier="_x0022_" AlwaysCheckForRowDelimiters="False""#;
    let columns = r#"<FlatFileColumn ObjectName="ID" ColumnDelimiter="_x007C_~" DataType="129" MaximumWidth="5" TextQualified="True"/>
        <FlatFileColumn ObjectName="key" ColumnDelimiter="_x000D__x000A_" DataType="3"/>"#;
    let package = supported(&flat_file(attributes, columns, &copy));
    let declared = json!({"rows_span_lines": true, "columns": [
        {"name": "ID", "data_type": {"Str": {"length": 5, "code_page": 1250}}, "end": {"delimiter": "|~"}, "qualified": true},
        {"name": "key", "data_type": "I4", "end": {"delimiter": "\r\n"}, "qualified": false}]});
    let format = json!({"code_page": 1250, "qualifier": "\"", "rows_to_skip": 2, "has_names": true, "data_rows_to_skip": 1,
        "locale": 1031, "layout": {"declared": declared}});
    let read = json!({"file": {"connection": "csv"}, "format": format, "retain_nulls": true,
        "faults": {"error": "RedirectRow", "truncation": "FailComponent"}});
    assert_has(component(&package, "in"), json!({"file_source": read}));
    assert_has(&first_flow(&package).components[0].error_columns, json!({"raw_row": {"name": "ID"}}));
    assert_has(
        component(&package, "to"),
        json!({"file_destination": {"overwrite": false, "header": "top", "escape_qualifier": true}}),
    );
    assert_eq!(links(&package), ["in.Error -> to"]);

    let ragged = r#"<FlatFileColumn ObjectName="a" ColumnWidth="4" ColumnDelimiter=","/><FlatFileColumn ObjectName="b" ColumnWidth="9"/>"#;
    let named = flow(&[&source_of("Microsoft.FlatFileSource", "FileNameColumnName=id")], &[], "");
    let package = supported(&flat_file(
        r#"Format="RaggedRight" Unicode="True" TextQualifier="_x003C_none_x003E_""#,
        ragged,
        &named,
    ));
    let layout = json!({"declared": {"columns": [{"end": {"width": 4}}, {"end": {"delimiter": "\r\n"}}]}});
    let format = json!({"code_page": 1200, "qualifier": null, "locale": 1033, "layout": layout});
    assert_has(
        component(&package, "in"),
        json!({"file_source": {"format": format, "file_name_column": {"name": "id"}}}),
    );
    let computed = flat_file("", columns, &copy).replacen(
        "<ObjectData>",
        r#"<PropertyExpression Name="CodePage">1</PropertyExpression><ObjectData>"#,
        1,
    );
    assert_refused(&computed, "Flat File Connection with an expression on CodePage");
}

#[test]
fn a_column_without_a_usable_type_blocks_only_its_flow() {
    let text = everything().replacen(r#"dataType="i4""#, r#"dataType="variant""#, 1);
    assert!(unsupported(&load(&text)).iter().any(|feature| feature.ends_with("with a column of the type variant")));
}
