//! Packages whose connections go through ODBC.

use piton_testkit::Postgres;

use crate::support::Project;
use crate::support::dtsx::*;

fn package_on(class: &str, value: &str) -> Xml {
    let step = sql("Fill", "INSERT INTO t VALUES (7)").data(|data| data.set("Connection", guid("erp")));
    package("P").connection("erp", class, value).in_order([step])
}

#[test]
fn a_provider_for_another_database_points_to_odbc() {
    let project = Project::new();
    for (class, value, provider) in [
        ("OLEDB", "Provider=OraOLEDB.Oracle.1;Data Source=erp;Password=s3cret", "OraOLEDB"),
        (
            "ADO.NET:System.Data.OracleClient.OracleConnection, System.Data.OracleClient",
            "Data Source=erp;Password=s3cret",
            "OracleClient",
        ),
        (
            "ADO.NET:MySql.Data.MySqlClient.MySqlConnection, MySql.Data",
            "host=erp;database=d;password=s3cret",
            "MySqlClient",
        ),
    ] {
        project.write("p.dtsx", package_on(class, value));
        project.piton("run p.dtsx").says(provider).says("NAME=odbc:").never_shows("s3cret");
    }
    project.db.execute("CREATE TABLE t (n int)");
    project.piton("run p.dtsx --connection erp=sqlite:db.sqlite").succeeds();
}

#[test]
fn a_missing_data_source_or_feature_is_named() {
    let project = Project::new();
    project.write("p.dtsx", package_on("ODBC", "Dsn=piton_has_none;uid=u;pwd=s3cret"));
    let cause = if cfg!(feature = "odbc") { "odbcinst -q -s" } else { "--features odbc" };
    project.piton("run p.dtsx").says(cause).never_shows("s3cret");
}

#[test]
fn connection_managers_reach_a_data_source_by_name() {
    for mut project in Project::through_odbc() {
        project.db.execute("CREATE TABLE t (n int)");
        let url = project.db.url();
        let (place, login) = url["odbc:".len()..].split_once(";UID").unwrap();
        let place = place.replace(['{', '}'], "").replace(';', "\n");
        project.write("odbc.ini", format!("[erp]\n{place}\nServername=127.0.0.1\n"));
        project.set_env("ODBCINI", project.path("odbc.ini").display());
        for class in ["ODBC", "ADO.NET:System.Data.Odbc.OdbcConnection, System.Data"] {
            project.write("p.dtsx", package_on(class, &format!("Dsn=erp;uid{login}")));
            project.piton("run p.dtsx").succeeds().never_shows(Postgres::PASSWORD);
        }
        assert_eq!(project.db.lines("SELECT n FROM t"), ["7", "7"]);
    }
}

#[test]
fn a_package_defines_reads_looks_up_and_resumes_a_load() {
    for project in Project::through_odbc() {
        project.write("in.csv", "id,amount\n1,0.10\n2,12345678901234567890.25\n3,x\n4,4\n");
        project.write(
            "p.yaml",
            r#"
variables: { n: 0 }
connections: { db: "sqlite:unused.db" }
steps:
  - name: Define
    sql: CREATE TABLE t (id int, amount decimal(30,2)); CREATE TABLE names (id int, name text)
  - { name: Name, sql: "INSERT INTO names VALUES (?, ?)", params: ["2", '"twö"'] }
  - { name: Load, flow: [{ read: { csv: in.csv } }, { write: { table: t } }] }
  - name: Export
    flow:
      - read: { table: t, key: id }
      - lookup: { table: names, key: { id: id }, add: [name], missing: "null" }
      - write: { csv: out.csv }
"#,
        );
        project.piton("check p.yaml").succeeds().prints("CREATE commits by itself");
        project.piton("run p.yaml --commit-every 2").fails().failed(&["Load"]).never_shows(Postgres::PASSWORD);
        assert!(project.db.count("t") >= 2 && project.db.count("piton_commits") > 0);
        project.edit("in.csv", "x", "3");
        project.piton("resume p.yaml").succeeds().ran(&["Load", "Export"]);
        assert_eq!(
            project.read("out.csv"),
            "id,amount,name\n1,0.10,\n2,12345678901234567890.25,twö\n3,3.00,\n4,4.00,\n"
        );
        assert_eq!((project.db.count("names"), project.db.count("piton_commits")), (1, 0));
    }
}
