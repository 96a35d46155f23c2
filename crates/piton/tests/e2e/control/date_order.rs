//! Dates whose day and month are not in the order of their locale.

use crate::support::Project;

/// Loads `in.csv`, whose one column has the type `declared`, through `between`.
fn load(locale: u32, declared: &str, between: &str) -> Project {
    let project = Project::new();
    project.write(
        "p.yaml",
        format!(
            r#"
locale: {locale}
connections: {{db: 'sqlite:db.sqlite'}}
steps:
  - name: Create
    sql: CREATE TABLE IF NOT EXISTS days (day text)
  - name: Load
    flow:
      - read: {{csv: in.csv, header: false, layout: [{{name: day, type: {declared}, delimiter: "\n"}}]}}
{between}
      - write: {{table: days, commit: 2}}
"#
        ),
    );
    project
}

fn days(project: &Project) -> String {
    project.db.lines("SELECT day FROM days ORDER BY rowid").join(" ")
}

#[test]
fn a_file_whose_dates_fit_only_the_other_order_is_read_in_that_order_throughout() {
    for (locale, text) in [(1033, "05/12/2020\n20/12/2020\n"), (2057, "12/05/2020\n12/20/2020\n")] {
        let project = load(locale, "date", "");
        project.write("in.csv", text);
        project.piton("run p.yaml").succeeds().says(&format!("do not fit locale {locale}"));
        assert_eq!(days(&project), "2020-12-05 2020-12-20");
    }
}

#[test]
fn the_locale_decides_when_no_date_contradicts_it() {
    for (locale, expected) in [(1033, "2020-05-12"), (2057, "2020-12-05")] {
        let project = load(locale, "date", "");
        project.write("in.csv", "05/12/2020\n");
        project.piton("run p.yaml").succeeds().never_shows("locale");
        assert_eq!(days(&project), expected);
    }
}

#[test]
fn a_file_with_both_orders_fails_at_the_date_that_does_not_fit() {
    let project = load(1033, "date", "");
    project.write("in.csv", "20/12/2020\n12/20/2020\n");
    project.piton("run p.yaml").fails().says("line 1").says("has the day first");
    project.write("in.csv", "20/13/2020\n");
    project.piton("run p.yaml").fails().says("is not a valid date");
}

#[test]
fn a_cast_of_a_column_fails_although_errors_are_ignored() {
    let cast = "      - derive: {day: '(DT_DBDATE)day'}\n        rejects: ignore";
    let project = load(1033, "text", cast);
    project.write("in.csv", "05/12/2020\n20/12/2020\n");
    project.piton("run p.yaml").fails().says("line 2").says("as locale 1033 has");
    let project = load(2057, "text", cast);
    project.write("in.csv", "05/12/2020\n20/12/2020\n");
    project.piton("run p.yaml").succeeds();
    assert_eq!(days(&project), "2020-12-05 2020-12-20");
}

#[test]
fn a_single_value_is_swapped_as_in_ssis() {
    let project = load(1033, "text", r#"      - derive: {day: '(DT_DBDATE)("31/12/" + "9999")'}"#);
    project.write("in.csv", "x\n");
    project.piton("run p.yaml").succeeds();
    assert_eq!(days(&project), "9999-12-31");
}

#[test]
fn a_resume_refuses_if_the_committed_dates_would_now_be_read_in_the_other_order() {
    let project = load(1033, "date", "");
    project.write("in.csv", "05/12/2020\n06/12/2020\nsoon\n");
    project.piton("run p.yaml").fails();
    project.write("in.csv", "05/12/2020\n06/12/2020\n20/12/2020\n");
    project.piton("run p.yaml").refuses().says("another order of day and month");
    project.write("in.csv", "05/12/2020\n06/12/2020\n12/20/2020\n");
    project.piton("run p.yaml").succeeds();
    assert_eq!(days(&project), "2020-05-12 2020-06-12 2020-12-20");
}
