//! Rule 10: secrets.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use piton_testkit::Postgres;

use crate::support::dtsx::{package, parameter, sql, variable};
use crate::support::{Project, three_steps, three_steps_in_yaml};

const SECRET: &str = "hunter2-7Qx";

/// Looks through every file that piton keeps, and through what it tells of them.
#[track_caller]
fn assert_not_kept(project: &Project, package: &str, secret: &str) {
    let named = project.has("checkpoint.xml").then(|| project.path("checkpoint.xml"));
    let files: Vec<_> = project.state_files().into_iter().chain(named).collect();
    assert!(!files.is_empty());
    for file in files {
        let text = fs::read_to_string(&file).unwrap();
        assert!(!text.contains(secret), "{}:\n{text}", file.display());
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{}", file.display());
    }
    for command in ["status", "resume --dry-run", "check"] {
        project.piton(&format!("{command} {package}")).never_shows(secret);
        project.piton_plain(&format!("{command} {package}")).never_shows(secret);
    }
}

#[test]
fn rule_10_a_database_password_is_kept_nowhere_and_the_run_resumes() {
    for place in ["option", "environment", "yaml", "dtsx", "property", "parameter"] {
        let mut project = Project::on_postgres();
        let url = project.db.url();
        assert!(url.contains(Postgres::PASSWORD));
        project.write("p.yaml", three_steps_in_yaml());
        project.write("p.dtsx", three_steps().checkpoints());
        if place != "environment" {
            project.unset_env("PITON_CONNECTION_DB");
        }
        let package = if matches!(place, "dtsx" | "property") { "p.dtsx" } else { "p.yaml" };
        let options = match place {
            "option" => format!("--connection db={url}"),
            "property" => format!(r"--set \Package.Connections[db].Properties[ConnectionString]={url}"),
            "parameter" => format!("--set url={url}"),
            _ => String::new(),
        };
        match place {
            "yaml" | "dtsx" => project.edit(
                package,
                "sqlite:db.sqlite",
                &url.replace('&', if place == "dtsx" { "&amp;" } else { "&" }),
            ),
            "parameter" => project.edit(package, "sqlite:db.sqlite", "'{{ @url }}'\nparameters: { url: '' }"),
            _ => {}
        }
        project.piton(&format!("run {package} {options}")).fails().ran(&["First"]).never_shows(Postgres::PASSWORD);
        assert_not_kept(&project, package, Postgres::PASSWORD);
        project.open_gate();
        project.piton(&format!("resume {package} {options}")).succeeds().restored(&["First"]);
    }
}

#[test]
fn rule_10_a_wrong_password_is_in_no_error_and_the_right_one_resumes() {
    let mut project = Project::on_postgres();
    project.write("p.yaml", three_steps_in_yaml());
    project.piton("run p.yaml").fails();
    project.open_gate();
    let wrong = project.db.url().replace(Postgres::PASSWORD, SECRET);
    project.set_env("PITON_CONNECTION_DB", &wrong);
    project.piton("run p.yaml").fails().says("password authentication failed").never_shows(SECRET);
    assert_not_kept(&project, "p.yaml", SECRET);
    let malformed =
        [format!("db={wrong}?nonsense=1"), format!("db=Server=;Password={SECRET};'"), format!("bd={wrong}"), wrong];
    for value in malformed {
        let outcome = project.piton(&format!("run p.yaml --connection {value}")).never_shows(SECRET);
        assert_ne!(outcome.code, Some(0));
    }
    project.set_env("PITON_CONNECTION_DB", project.db.url());
    project.piton("run p.yaml").succeeds().restored(&["First"]);
}

#[test]
fn rule_10_a_misplaced_password_is_in_no_usage_error() {
    let project = Project::new();
    project.write("p.yaml", three_steps_in_yaml());
    let url = format!("nosuch://etl:{SECRET}@/sales");
    for words in [
        format!("--connection db {url}"),
        format!("--conection=db={url}"),
        format!("--set {url}"),
        format!("--set token {SECRET}"),
    ] {
        project.piton(&format!("run p.yaml {words}")).exits(6).never_shows(SECRET);
    }
}

#[test]
fn rule_10_a_sensitive_parameter_is_refused_until_given_again_and_then_resumes() {
    let project = Project::new();
    let computed = variable("query", 8, "")
        .set("EvaluateAsExpression", true)
        .set("Expression", r#""SELECT [" + @[$Package::key] + "] FROM gate""#);
    let steps = [
        sql("First", "SELECT ?").bind(&["$Package::key"]),
        sql("Second", "SELECT 1").property_expression("SqlStatementSource", "@query").restart_point(),
    ];
    let declared = [parameter("key", 8, "").set("Sensitive", true), computed];
    project.write("p.dtsx", package("Nightly").checkpoints().with(declared).in_order(steps));
    project.open_gate();
    project.piton(&format!("run p.dtsx --set key={SECRET}")).fails().says("no such column: ***").never_shows(SECRET);
    assert_not_kept(&project, "p.dtsx", SECRET);
    project.piton("resume p.dtsx").refuses().says("--set '$Package::key=VALUE'");
    project.piton("resume p.dtsx --set key=open").succeeds().restored(&["First"]);
}

const TOKEN: &str = "
connections: { db: sqlite:db.sqlite }
variables: { token: { value: '', sensitive: true }, header: '' }
steps:
  - { name: Fetch, FETCH }
  - { name: Wrap, set: { header: '\"Bearer \" + @token' } }
  - { name: Gate, sql: SELECT * FROM gate }
  - { name: Use, sql: 'CREATE TABLE seen AS SELECT ?', params: ['@header'] }
";

#[test]
fn rule_10_resumes_by_producing_a_sensitive_value_again() {
    let project = Project::new();
    project.write("p.yaml", TOKEN.replace("FETCH", "sql: SELECT value FROM vault, into: [token]"));
    project.db.execute(&format!("CREATE TABLE vault AS SELECT '{SECRET}' AS value"));
    project.piton("run p.yaml").fails().never_shows(SECRET);
    assert_not_kept(&project, "p.yaml", SECRET);
    project.db.execute("UPDATE vault SET value = 'renewed'");
    project.open_gate();
    project.piton("run p.yaml").succeeds().ran(&["Fetch", "Wrap", "Gate", "Use"]);
    assert_eq!(project.db.lines("SELECT * FROM seen"), ["Bearer renewed"]);
}

#[test]
fn rule_10_refuses_where_producing_it_again_would_repeat_work() {
    let project = Project::new();
    let fetch = "sql: INSERT INTO issued SELECT 1 RETURNING (SELECT value FROM vault), into: [token]";
    project.write("p.yaml", TOKEN.replace("FETCH", fetch));
    project.db.execute(&format!("CREATE TABLE vault AS SELECT '{SECRET}' AS value; CREATE TABLE issued (n integer)"));
    project.piton("run p.yaml").fails().failed(&["Gate"]);
    assert_not_kept(&project, "p.yaml", SECRET);
    assert!(!project.db.lines("SELECT * FROM piton_commits").concat().contains(SECRET));
    project.open_gate();
    project.piton("run p.yaml").refuses().says("--from Fetch");
    assert_eq!(project.db.count("issued"), 1);
}

#[test]
fn rule_10_a_sensitive_value_that_does_not_load_is_in_no_error() {
    let project = Project::new();
    project.write(
        "p.yaml",
        format!("parameters:\n  pin:\n    type: int\n    sensitive: true\n    value: {SECRET}\nsteps: []"),
    );
    project.write("p.dtsx", three_steps().listed(parameter("pin", 3, SECRET).set("Sensitive", true)));
    for package in ["p.yaml", "p.dtsx"] {
        project.piton(&format!("run {package}")).exits(5).says(&format!("{package}:")).never_shows(SECRET);
    }
}

/// Has failed at the second of three tenants, whose connection strings come from a table.
fn looping_over_logins() -> Project {
    let project = Project::new();
    project.write(
        "p.yaml",
        "
connections: { db: sqlite:db.sqlite }
variables: { tenants: { type: object }, id: 0, login: '' }
steps:
  - { name: List, sql: SELECT * FROM tenants ORDER BY id, into: tenants }
  - name: Each
    foreach: { rows: tenants, as: [id, login] }
    steps:
      - { name: Note, sql: 'INSERT INTO log VALUES (?)', params: ['@id'] }
      - { name: Use, sql: 'INSERT INTO used SELECT ? WHERE 1 / (SELECT ? <> id FROM blocked)', params: ['@login', '@id'] }
",
    );
    project.db.execute(&format!(
        "CREATE TABLE log (step text); CREATE TABLE used (login text); CREATE TABLE blocked AS SELECT 2 AS id;
         CREATE TABLE tenants AS SELECT column1 AS id, 'Uid=' || column1 || ';Pwd={SECRET}' AS login FROM (VALUES (1), (2), (3))"
    ));
    project.piton("run p.yaml").fails().never_shows(SECRET);
    assert_not_kept(&project, "p.yaml", SECRET);
    project.db.execute("UPDATE blocked SET id = 0");
    project
}

#[test]
fn rule_10_a_loop_over_rows_with_passwords_resumes_with_the_new_ones() {
    let project = looping_over_logins();
    project.db.execute(&format!("UPDATE tenants SET login = replace(login, '{SECRET}', 'new')"));
    project.piton("run p.yaml").succeeds();
    assert_eq!(project.log(), ["1", "2", "3"]);
    assert_eq!(
        project.db.lines("SELECT * FROM used"),
        [&format!("Uid=1;Pwd={SECRET}"), "Uid=2;Pwd=new", "Uid=3;Pwd=new"]
    );
}

#[test]
fn rule_10_a_loop_over_rows_with_passwords_refuses_once_the_rows_differ() {
    let project = looping_over_logins();
    project.db.execute("DELETE FROM tenants WHERE id = 1");
    for _ in 0..2 {
        project.piton("run p.yaml").refuses().says("now has other rows").says("--from Each");
    }
    assert_eq!(project.log(), ["1", "2"]);
    project.piton("resume p.yaml --from Each").succeeds();
    assert_eq!(project.log(), ["1", "2", "2", "3"]);
}

#[test]
fn rule_10_a_sensitive_value_in_a_recordset_or_an_expression_is_not_kept() {
    let project = Project::new();
    let steps = "
variables: { rows: { type: object }, key: { sensitive: true, expression: '\"SECRET\"' } }
steps:
  - { name: Echo, sql: 'SELECT ? AS echo', params: ['@key'], into: rows }
";
    project.write("p.yaml", three_steps_in_yaml().replace("steps:\n", &steps.replace("SECRET", SECRET)));
    project.piton("run p.yaml").fails().ran(&["Echo", "First"]);
    assert_not_kept(&project, "p.yaml", SECRET);
}

#[test]
fn rule_10_a_half_finished_load_records_no_value_of_a_password_column() {
    let project = Project::new();
    let text = "
connections: {db: 'sqlite:users.db'}
steps:
  - {name: Create, sql: 'CREATE TABLE users (id integer, password text)'}
  - {name: Load, flow: [{read: {csv: in.csv, types: {id: int}}}, {write: {table: users, commit: 1}}]}
";
    project.write("p.yaml", text);
    project.write("in.csv", format!("id,password\n1,{SECRET}\nbad,x\n"));
    project.piton("run p.yaml").fails().says("committed were not undone");
    assert_not_kept(&project, "p.yaml", SECRET);
}

#[test]
fn rule_10_what_an_expression_makes_of_a_secret_is_in_no_error() {
    let steps = [
        "set: {n: (DT_I4)UPPER(@password)}",
        "flow: [{read: {csv: in.csv}}, {derive: {v: (DT_I4)UPPER(@password)}}, {count: n}]",
        "flow: [{read: {csv: in.csv}}, {derive: {v: UPPER(@password)}}, {convert: {v: int}}, {count: n}]",
    ];
    for step in steps {
        let project = Project::new();
        project.write("in.csv", "id\n1\n");
        project.write("p.yaml", format!("variables: {{n: 0, password: ''}}\nsteps: [{{name: Use, {step}}}]"));
        project.piton("run p.yaml --set password=hunter2").fails().says("is not a number").never_shows("HUNTER2");
        let kept: Vec<_> = project.state_files().iter().map(|file| std::fs::read_to_string(file).unwrap()).collect();
        assert!(!kept.is_empty() && kept.iter().all(|text| !text.contains("HUNTER2")), "{kept:?}");
    }
}

#[test]
fn rule_10_rows_that_a_flow_makes_of_a_secret_are_not_kept() {
    let document = "xml_text: '{{ @document }}', rows: b";
    for source in [
        format!("{{read: {{{document}}}}}"),
        format!("{{read: {{csv: in.csv}}}}, {{lookup: {{{document}, key: id, add: [v]}}}}"),
        "{read: {csv: in.csv}}, {derive: {v: LOWER(@loud)}}".to_owned(),
        "{read: {csv: in.csv}}, {derive: {v: '@loud'}}, {characters: {v: lower}}".to_owned(),
        "{read: {csv: in.csv}}, {lookup: {variable: first, key: id, add: [v]}}, {characters: {v: lower}}".to_owned(),
        "{read: {csv: in.csv}}, {lookup: {sql: \"SELECT '1' AS id, ? AS v UNION SELECT 'bad', ''\", params: ['@quiet'], \
         key: id, add: [v]}}".to_owned(),
    ] {
        let project = Project::new();
        let text = format!(
            "
connections: {{db: 'sqlite:db.sqlite'}}
parameters: {{document: {{sensitive: true}}, loud: {{sensitive: true}}, quiet: {{sensitive: true}}}}
variables: {{first: {{type: object}}, cache: {{type: object}}}}
steps:
  - {{name: First, flow: [{{read: {{csv: in.csv}}}}, {{derive: {{v: '@loud'}}}}, {{write: {{variable: first}}}}]}}
  - {{name: Fill, flow: [{source}, {{write: {{variable: cache}}}}]}}
  - {{name: Load, flow: [{source}, {{convert: {{id: int}}}}, {{write: {{table: t, commit: 1}}}}]}}
"
        );
        project.write("p.yaml", text);
        project.write("in.csv", "id\n1\nbad\n");
        project.db.execute("CREATE TABLE t (id int, v text)");
        let xml = "<a><b><id>1</id><v>hunter2</v></b><b><id>bad</id></b></a>";
        project.piton(&format!("run p.yaml --set document={xml} --set loud=HUNTER2 --set quiet=hunter2-b")).fails();
        assert_eq!(project.db.count("t WHERE v LIKE 'hunter2%'"), 1, "{source}");
        assert_not_kept(&project, "p.yaml", "hunter2");
    }
}

#[test]
fn rule_10_a_secret_in_the_name_of_a_file_that_is_read_is_kept_nowhere() {
    let project = Project::new();
    project.db.execute("CREATE TABLE t (id integer)");
    let file = format!("{SECRET}.csv");
    project.write(&file, "id\n1\n2\nthree\n");
    let flow = "[{ read: { csv: '{{ @token }}.csv', types: { id: int } } }, { write: { table: t, commit: 1 } }]";
    let declared = "parameters: { token: { sensitive: true } }\nconnections: { db: 'sqlite:db.sqlite' }";
    project.write("p.yaml", format!("{declared}\nsteps: [{{ name: Load, flow: {flow} }}]"));
    project.piton(&format!("run p.yaml --set token={SECRET}")).fails().never_shows(SECRET);
    assert_not_kept(&project, "p.yaml", SECRET);
    assert!(!project.db.lines("SELECT payload FROM piton_commits")[0].contains(SECRET));
    project.edit(&file, "three", "3");
    assert_eq!(project.piton(&format!("run p.yaml --set token={SECRET}")).succeeds().rows_read("Load"), 1);
    assert_eq!(project.db.lines("SELECT id FROM t"), ["1", "2", "3"]);
}
