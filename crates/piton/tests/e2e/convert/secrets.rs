//! No secret is printed, and the package does the same once it is given them.

use super::converted;
use crate::support::Project;
use crate::support::dtsx::*;

#[test]
fn passwords_come_from_the_environment() {
    let part =
        connection("other", "OLEDB", "Data Source=localhost;User ID=u").data(|data| data.set("Password", "hunter2"));
    let secrets = [
        connection("main db", "OLEDB", "Data Source=localhost;Password=hunter2;User ID=u"),
        part,
        variable("FtpPassword", 8, "hunter2"),
        variable("Login", 8, "Server=x; Pwd=hunter2"),
    ];
    let keep = sql("Keep", "CREATE TABLE t AS SELECT length(?)").bind(&["User::FtpPassword"]);
    let key = parameter("Key", 8, "hunter2").set("Sensitive", "True");
    let (mut project, outcome) = converted(package("p").with(secrets).with([key, keep]));
    let outcome = outcome.succeeds().never_shows("hunter2").prints("Password=${MAIN_DB_PASSWORD};User");
    outcome.prints("${OTHER_PASSWORD}").says("give the sensitive parameter `Key` with --set").says("SSIS_LOGIN");
    project.piton("run p.yaml --set Key=k").exits(5).says("the environment variable SSIS_FTPPASSWORD is not set");
    ["SSIS_FTPPASSWORD", "SSIS_LOGIN"].into_iter().for_each(|name| project.set_env(name, "abc"));
    project.piton("run p.yaml --set Key=k").succeeds();
    assert_eq!(project.db.lines("SELECT * FROM t"), ["3"]);
}

#[test]
fn a_part_of_a_connection_reads_the_environment() {
    let project = Project::new();
    project.write(
        "p.yaml",
        "connections: {db: {url: 'sqlite:a.db', password: '${WORD}'}}\nsteps: [{name: a, sql: SELECT 1}]",
    );
    project.piton("run p.yaml").says("the environment variable WORD is not set");
}

#[test]
fn a_secret_in_a_command_line_or_a_statement_gets_a_variable() {
    let echo = |name: &str, arguments: &str| {
        let line = format!(r#"-c "echo $* >> given.txt" sh {arguments}"#);
        task("Microsoft.ExecuteProcess", name, xml("ExecuteProcessData").set("Executable", "sh").set("Arguments", line))
    };
    let computed = r#""-c \"echo $* >> given.txt\" sh --password " + @[User::Word] + " -pw hunter2""#;
    let steps = [
        echo("Fixed", "-U sa -P hunter2 -i a.sql").set("Description", "Try it with -U sa -P hunter2"),
        echo("Computed", "").property_expression("Arguments", computed),
        sql("Login", "CREATE TABLE t AS\nSELECT 'a\\b USER \"c\" IDENTIFIED BY hunter2' AS text"),
    ];
    let word = variable("Word", 8, "").set("EvaluateAsExpression", "True").set("Expression", "@[User::Plain]");
    let (mut project, outcome) = converted(package("p").with([word, variable("Plain", 8, "hunter2x")]).in_order(steps));
    outcome.succeeds().never_shows("hunter2").prints("-P {{ @FIXED_SECRET }} -i a.sql").says("SSIS_PLAIN");
    project.set_env("FIXED_SECRET", "new");
    project.set_env("SSIS_PLAIN", "word");
    project.piton("run p.yaml").succeeds();
    assert_eq!(project.read("given.txt"), "-U sa -P new -i a.sql\n--password word -pw new\n");
    assert_eq!(project.db.lines("SELECT * FROM t"), [r#"a\b USER "c" IDENTIFIED BY new"#]);
}

#[test]
fn whatever_gives_a_password_is_withheld() {
    let computed = |property, text| connection("c", "OLEDB", "Server=x").property_expression(property, text);
    let plain = || variable("p", 8, "hunter2");
    for parts in [
        vec![computed("ConnectionString", r#""Server=" + @s + ";Password=hunter2""#)],
        vec![computed("ConnectionString", r#""Server=x;Pwd=" + @[User::p] + ";""#), plain()],
        vec![computed("Password", r#"@stage == "live" ? "hunter2" : "hunter2b""#)],
        vec![computed("Password", "@[$Package::p]"), parameter("p", 8, "hunter2")],
        vec![connection("c", "OLEDB", "Server=x;Password=a${hunter2}")],
        vec![variable("DbPassword", 8, ""), assign("Set", r#"@[User::DbPassword] = "hunter2""#)],
        vec![variable("Arguments", 8, "-S x -U sa -P hunter2")],
        vec![parameter("StorageAccountKey", 8, "hunter2")],
        vec![shell("Fetch", "curl -u me:hunter2 ftp://localhost/")],
        vec![shell("Load", "PGPASSWORD=hunter2 psql")],
        vec![
            sql("Login", "")
                .property_expression("SqlStatementSource", r#""ALTER USER " + @u + " IDENTIFIED BY hunter2""#),
            variable("u", 8, "me"),
        ],
    ] {
        let outcome = converted(package("p").with(parts)).1.succeeds().never_shows("hunter2");
        outcome.says("note: ");
    }
}

#[test]
fn an_error_does_not_show_a_line_that_has_a_secret() {
    let project = Project::new();
    project.write("p.yaml", "steps: [{name: a, run: {program: bcp, command_line: -U sa -P hunter2}, foldr: x}]");
    project.piton_plain("check p.yaml").exits(5).says("unknown key").never_shows("hunter2");
}

#[test]
fn a_name_alone_does_not_make_a_secret_of_a_function_s_arguments() {
    let token = variable("FirstToken", 8, "").set("EvaluateAsExpression", "True");
    let parts = [variable("File", 8, "a_b.csv"), token.set("Expression", r#"TOKEN(@[User::File], "_", 1)"#)];
    let outcome = converted(package("p").with(parts)).1.succeeds().prints("a_b.csv").prints(r#""_""#);
    assert_eq!(outcome.stderr, "");
}

#[test]
fn flags_and_prose_are_no_secrets() {
    let parts = [variable("FirstPass", 8, "Y"), sql("Drop rows identified by key", "SELECT 1 WHERE 'IsSecret' = 'N'")];
    assert_eq!(converted(package("p").with(parts)).1.succeeds().stderr, "");
}
