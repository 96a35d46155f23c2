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

#[test]
fn a_date_that_may_start_with_its_year_is_not_taken_to_start_with_its_day() {
    for (declared, between) in
        [("date", ""), ("text", "      - derive: {day: '(DT_DBDATE)day'}\n        rejects: ignore")]
    {
        let project = load(1033, declared, between);
        project.write("in.csv", "24-01-31\n24-02-05\n");
        project.piton("run p.yaml").fails().says("line 1").says("the day or the year first");
    }
    let project = load(1033, "text", r#"      - derive: {day: '(DT_DBDATE)"24-01-31"'}"#);
    project.write("in.csv", "x\n");
    project.piton("run p.yaml").fails().says("the day or the year first");
    // No month has a day 99.
    let project = load(1033, "date", "");
    project.write("in.csv", "24/01/05\n20/12/99\n");
    project.piton("run p.yaml").succeeds();
    assert_eq!(days(&project), "2005-01-24 1999-12-20");
}

/// As [`load`], for a file with a column `other` before the day, of the same type.
fn load_second(declared: &str, between: &str) -> Project {
    let project = load(1033, declared, between);
    let other = format!("layout: [{{name: other, type: {declared}, delimiter: ','}}, ");
    project.write("p.yaml", project.read("p.yaml").replace("layout: [", &other).replace("commit: 2", "columns: [day]"));
    project
}

#[test]
fn a_column_that_nothing_uses_shows_the_order_too() {
    let project = load_second("date", "");
    project.write("in.csv", "20/03/2024,01/03/2024\n");
    project.piton("run p.yaml").succeeds().says("do not fit locale 1033");
    assert_eq!(days(&project), "2024-03-01");
}

#[test]
fn the_order_is_found_after_many_rows_without_a_date() {
    let project = load_second("date", r#"      - filter: '!ISNULL(day) && YEAR(day) > 1900'"#);
    project.write("in.csv", ",\n".repeat(20_000) + ",01/03/2024\n,20/03/2024\n");
    project.piton("run p.yaml").succeeds();
    assert_eq!(days(&project), "2024-03-01 2024-03-20");
}

#[test]
fn a_row_that_is_rejected_for_another_value_still_shows_the_order() {
    let rejects = "\n        rejects: [{write: {csv: rejected.csv}}]";
    for item in ["convert: {other: int, day: date}", "derive: {day: 'DATEADD(\"d\", (DT_I4)other, (DT_DBDATE)day)'}"] {
        let project = load_second("text", &format!("      - {item}{rejects}"));
        project.write("in.csv", "0,05/03/2024\nx,20/03/2024\n");
        project.piton("run p.yaml").fails().says("line 2").says("has the day first");
    }
}

#[test]
fn the_dates_that_are_in_doubt_are_not_committed_on_the_way_out() {
    let project = load_second("text", "      - convert: {day: date}");
    project.write("in.csv", ",05/03/2024\n".repeat(8200) + ",20/03/2024\n");
    project.piton("run p.yaml").fails().says("has the day first");
    assert_eq!(days(&project), "");
}
