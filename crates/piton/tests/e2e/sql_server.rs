//! Packages on the SQL Server that `PITON_TEST_SQLSERVER` names.

use crate::support::Project;
use crate::support::dtsx::*;

const PROCEDURE: &str =
    "CREATE PROCEDURE twice @n int, @result int OUTPUT AS BEGIN SET @result = @n * 2 RETURN @n + 1 END";

#[test]
fn outputs_reach_their_variables_and_survive_a_restart() {
    let Some(project) = Project::on_sql_server() else { return };
    project.db.execute(PROCEDURE);
    let bindings = [("status", "ReturnValue"), ("n", "Input"), ("result", "Output")].into_iter().enumerate();
    let bindings = bindings.map(|(index, (name, direction))| {
        let binding = xml("SQLTask:ParameterBinding").set("ParameterName", index).set("DtsVariableName", name);
        binding.set("ParameterDirection", direction).set("DataType", 3)
    });
    let call = sql("Call", "EXEC ? = twice ?, ? OUTPUT").data(|data| data.children(bindings));
    let keep = sql("Keep", "INSERT kept VALUES (?, ?)").bind(&["status", "result"]);
    let variables = [variable("n", 3, 20), variable("status", 3, 0), variable("result", 3, 0)];
    project.write("p.dtsx", package("P").checkpoints().with(variables).in_order([call, keep.restart_point()]));
    project.piton("run p.dtsx").fails().failed(&["Keep"]);
    project.db.execute("DROP PROCEDURE twice CREATE TABLE kept (status int, result int)");
    project.piton("run p.dtsx").succeeds().ran(&["Keep"]);
    assert_eq!(project.db.lines("SELECT * FROM kept"), ["21|40"]);
}

#[test]
fn yaml_calls_a_procedure_and_keeps_the_rows_that_a_table_rejects() {
    let Some(project) = Project::on_sql_server() else { return };
    project.db.execute(PROCEDURE);
    project.db.execute("CREATE TABLE t (id int PRIMARY KEY, amount money)");
    project.write("in.csv", "id,amount\n1,922337203685477.5807\n1,2\n");
    project.write(
        "p.yaml",
        r#"
variables: { status: 0, result: 0 }
connections: { db: "sqlite:unused.db" }
steps:
  - { name: Call, sql: twice, procedure: true, params: { n: 4, result: { output: result }, status: { return: status } } }
  - { name: Keep, sql: "INSERT t VALUES (@result, @status)", params: { result: "@result", status: "@status" } }
  - name: Load
    flow:
      - read: { csv: in.csv }
      - write: { table: t, fast_load: { table_lock: true }, rejects: [{ write: { csv: rejects.csv } }] }
  - { name: Export, flow: [{ read: { table: t, key: id } }, { write: { csv: out.csv } }] }
"#,
    );
    project.piton("run p.yaml").succeeds();
    assert_eq!(
        project.read("out.csv").lines().collect::<Vec<_>>(),
        ["id,amount", "1,922337203685477.5807", "8,5.0000"]
    );
    assert!(project.read("rejects.csv").lines().nth(1).unwrap().starts_with("1,2,"));
}

#[test]
fn an_error_that_ends_a_containers_transaction_lets_nothing_of_it_commit() {
    let Some(project) = Project::on_sql_server() else { return };
    project.db.execute("CREATE TABLE t (n int)");
    project.write(
        "p.yaml",
        r#"
connections: { db: "sqlite:unused.db" }
steps:
  - name: Unit
    transaction: required
    steps:
      - { name: First, sql: INSERT t VALUES (1) }
      - { name: Bad, sql: "SET XACT_ABORT ON SELECT 1 / 0" }
      - { name: Mend, after: [{ step: Bad, on: failure }], sql: INSERT t VALUES (2) }
  - { name: Report, after: [{ step: Unit, on: failure }], sql: INSERT t VALUES (3) }
"#,
    );
    project.piton("run p.yaml").fails().says("none of its work is kept");
    assert_eq!(project.db.lines("SELECT n FROM t"), ["3"]);
}

#[test]
fn other_databases_refuse_outputs() {
    let project = Project::new();
    let step = "{ name: Ask, sql: 'SELECT ?', params: [{ output: n }] }";
    project
        .write("p.yaml", format!("variables: {{ n: 0 }}\nconnections: {{ db: 'sqlite:db.sqlite' }}\nsteps: [{step}]"));
    project.piton("run p.yaml").fails().says("only SQL Server has output parameters");
}

#[test]
fn integrated_security_names_the_connection_and_the_way_on() {
    let project = Project::new();
    let value = "Data Source=db.invalid;Initial Catalog=d;Provider=SQLNCLI11.1;Integrated Security=SSPI";
    project.write("p.yaml", format!("connections: {{ dw: '{value}' }}\nsteps: [{{ name: Ask, sql: SELECT 1 }}]"));
    project.piton_plain("check p.yaml").succeeds().prints("note: connection `dw` has Windows authentication");
    project.piton("run p.yaml").fails().says("`dw`").says("Windows authentication").says("sqlserver://USER:PASSWORD@");
}
