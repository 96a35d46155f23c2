use super::{flow, projects};
use crate::support::Project;

const DIMENSION: &str = "CREATE TABLE dim (id int, name varchar(9), city varchar(9), born varchar(9), ended int)";
const COLUMNS: &str = "id,name,city,born\n";

#[test]
fn each_row_meets_the_dimension_as_the_rows_before_it_left_it() {
    for project in projects() {
        project.db.create(DIMENSION);
        project.db.execute("INSERT INTO dim VALUES (1, 'ann', 'oslo', 'x', NULL), (2, NULL, NULL, NULL, NULL)");
        let rows = "1,ann,oslo,x\n3,cy,rome,z\n3,cy,bern,z\n2,bo,kyiv,y\n1,anna,oslo,x\n3,cy,rome,z\n3,cy,rome,z\n2,bo,kyiv,w\n";
        project.write("in.csv", format!("{COLUMNS}{rows}"));
        let items = "{ scd: { table: dim, key: id, current: ended IS NULL, changing: name, historical: city, fixed: born, inferred: all_null,
            on_new: [{ write: { table: dim } }],
            on_changing: [{ execute: { sql: 'UPDATE dim SET name = ? WHERE id = ?', params: [name, id] } }],
            on_historical: [{ execute: { sql: 'UPDATE dim SET ended = 1 WHERE id = ?', params: [id] } }, { write: { table: dim } }],
            on_inferred: [{ write: { table: dim, key: id } }],
            on_fixed: [{ write: { csv: fixed.csv } }] } }, { write: { csv: same.csv } }";
        flow(&project, items);
        project.piton("run p.yaml").succeeds();
        assert_eq!(
            project.db.lines("SELECT * FROM dim ORDER BY id, city, coalesce(ended, 2)"),
            ["1|anna|oslo|x|NULL", "2|bo|kyiv|y|NULL", "3|cy|bern|z|1", "3|cy|rome|z|1", "3|cy|rome|z|NULL"]
        );
        assert_eq!(project.read("fixed.csv").lines().skip(1).collect::<Vec<_>>(), ["2,bo,kyiv,w"]);
        assert_eq!(project.read("same.csv").lines().skip(1).collect::<Vec<_>>(), ["1,ann,oslo,x", "3,cy,rome,z"]);
    }
}

#[test]
fn what_would_leave_a_dimension_wrong_fails() {
    let project = Project::new();
    project.db.create(DIMENSION);
    flow(&project, "{ scd: { table: dim, key: id, fixed: born, on_new: [{ sort: id }, { write: { table: dim } }] } }");
    project.write("in.csv", format!("{COLUMNS}1,a,b,c\n1,a,b,c\n"));
    project.piton("run p.yaml").fails().says("line 3").says("two current rows");
    project.edit("p.yaml", "{ sort: id }, ", "");
    project.write("in.csv", format!("{COLUMNS}1,a,b,c\n1,a,b,d\n"));
    project.piton("run p.yaml").fails().says(r#"`born` would change from "c" to "d""#);
    project.write("in.csv", format!("{COLUMNS},a,b,c\n"));
    project.piton("run p.yaml").fails().says("a business key cannot be null");
    assert_eq!(project.db.count("dim"), 0);

    // The second row equals the dimension only because the first one's update is held back.
    project.db.execute("INSERT INTO dim (id, name) VALUES (1, 'a')");
    let update = "[{ sort: id }, { write: { table: dim, key: id } }]";
    flow(
        &project,
        &format!("{{ scd: {{ table: dim, key: id, fail_on_new: true, changing: name, on_changing: {update} }} }}"),
    );
    project.write("in.csv", format!("{COLUMNS}1,b,,\n1,a,,\n"));
    project.piton("run p.yaml").fails().says("line 3").says("lose a change");
}

#[test]
fn a_value_that_its_column_pads_or_rounds_has_not_changed() {
    for project in [Project::on_postgres()].into_iter().chain(Project::on_sql_server()).chain(Project::through_odbc()) {
        let standard = if project.db.is_mariadb() { "datetime(6)" } else { "timestamp" };
        let (time, coarse) = (project.db.pick(standard, "datetime"), project.db.pick(standard, "smalldatetime"));
        project
            .db
            .execute(&format!("CREATE TABLE dim (id int, code char(5), name varchar(9), seen {time}, due {coarse})"));
        let items = "{ convert: { seen: datetime, due: datetime } },
            { scd: { table: dim, key: id, fixed: [code, name, seen, due],
              on_new: [{ execute: { sql: 'INSERT INTO dim VALUES (?, ?, ?, ?, ?)', params: [id, code, name, seen, due] } }] } }";
        flow(&project, items);
        project.write("in.csv", "id,code,name,seen,due\n1,ab,\"x \",2020-01-01 10:00:00.002,2020-01-01 11:00:40\n");
        project.piton("run p.yaml").succeeds();
        project.piton("run p.yaml").succeeds();
        for (old, new, column) in [(",ab,", ",a,", "code"), ("x ", "x", "name"), (".002", ".006", "seen")] {
            project.edit("in.csv", old, new);
            project.piton("run p.yaml").fails().says(&format!("`{column}` would change"));
            project.edit("in.csv", new, old);
        }
    }
}
