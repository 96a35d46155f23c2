//! Packages as Visual Studio delivers them: in projects, with configurations, under passwords, and in old formats.

mod configurations;
mod passwords;

use crate::support::dtsx::*;
use crate::support::{Outcome, Project};

/// With the table `seen`, which [`note`] fills.
fn project() -> Project {
    let project = Project::new();
    project.db.execute("create table seen (what text)");
    project
}

fn note(name: &str, variable: &str) -> Xml {
    sql(name, "insert into seen values (?)").bind(&[variable])
}

fn seen(project: &Project) -> Vec<String> {
    project.db.lines("select what from seen order by what")
}

/// Fails until the file `open` is there.
fn gate() -> Xml {
    shell("Gate", "test -e open")
}

fn call(child: &str) -> Xml {
    let data = [xml("UseProjectReference").text("True"), xml("PackageName").text(child)];
    task("Microsoft.ExecutePackageTask", "Call", xml("ExecutePackageTask").children(data))
}

fn project_parameter(name: &str, value: &str) -> String {
    format!(
        r#"<Parameter Name="{name}"><Properties><Property Name="Value">{value}</Property></Properties></Parameter>"#
    )
}

fn ispac(project: &Project, entries: &[(&str, String)]) {
    crate::support::write_archive(project, "P.ispac", entries);
}

#[track_caller]
fn assert_kept_nowhere(project: &Project, outcome: Outcome, secrets: &[&str]) {
    let files = project.state_files().into_iter().chain([project.path("checkpoint.xml")]);
    let kept: String = files.filter_map(|file| std::fs::read_to_string(file).ok()).collect();
    assert!(kept.contains("Checkpoint"), "{kept}");
    secrets.iter().fold(outcome, |outcome, secret| {
        assert!(!kept.contains(secret), "{kept}");
        outcome.never_shows(secret)
    });
}

/// A parent and a child that use the project's connection and parameter.
fn family() -> Vec<(&'static str, String)> {
    let shared = |step: Xml| step.data(|data| data.set("Connection", format!("{}:external", guid("shared"))));
    let parent = package("Main").listed(parameter("day", 8, "saved"));
    let parent = parent.in_order([shared(note("First", "$Package::day")), call("the child.dtsx")]);
    let child = package("Child").in_order([shared(note("Second", "$Project::region")), gate()]);
    let manager =
        connection("shared", "OLEDB", "sqlite:db.sqlite").attribute("xmlns:DTS", "www.microsoft.com/SqlServer/Dts");
    vec![
        ("Main.dtsx", parent.to_string()),
        ("The%20Child.dtsx", child.to_string()),
        ("shared.conmgr", manager.to_string()),
        ("Project.params", format!("<Parameters>{}</Parameters>", project_parameter("region", "north"))),
    ]
}

#[test]
fn an_ispac_runs_in_place_with_its_manifests_values_and_resumes_inside_a_child() {
    let project = project();
    let manifest = format!(
        r#"<Project><DeploymentInfo><ProjectConnectionParameters>{}</ProjectConnectionParameters><PackageInfo>
           <PackageMetaData Name="Main.dtsx"><Parameters>{}</Parameters></PackageMetaData></PackageInfo></DeploymentInfo></Project>"#,
        project_parameter("CM.shared.ConnectionString", "sqlite:db.sqlite"),
        project_parameter("day", "built")
    );
    let mut entries = [family(), vec![("@Project.manifest", manifest)]].concat();
    entries[2].1 = entries[2].1.replace("db.sqlite", "saved.sqlite");
    ispac(&project, &entries);
    let failed = project.piton("run P.ispac --package main --set region=south").fails();
    assert_eq!(failed.next()[0], "piton resume P.ispac --package main");
    project.piton_plain("status").prints("P.ispac, main");
    project.piton("resume P.ispac --package 'The Child'").exits(4).says("no interrupted run");
    project.write("open", "");
    project.piton("resume P.ispac --package Main.dtsx").succeeds().restored(&["First", "Second"]);
    assert_eq!(seen(&project), ["built", "south"]);
    assert!(!project.list("").iter().any(|file| file.ends_with(".dtsx")));
}

#[test]
fn a_dtproj_has_only_the_files_that_it_lists() {
    let project = project();
    family().iter().for_each(|(name, text)| project.write(&name.replace("%20", " "), text));
    project.write("stray.conmgr", "not XML");
    project.write("stray.dtsx", "not XML");
    project.write("open", "");
    project.write(
        "P.dtproj",
        r#"<Project><Manifest><Project><Packages><Package Name="main.dtsx"/><Package Name="The Child.dtsx"/></Packages>
           <ConnectionManagers><ConnectionManager Name="shared.conmgr"/></ConnectionManagers></Project></Manifest>
           <ConfigurationSetting><Name>Project::region</Name><Value>east</Value></ConfigurationSetting></Project>"#,
    );
    project.piton("run P.dtproj --package Main").succeeds().says("have values for `region`, which are not used");
    assert_eq!(seen(&project), ["north", "saved"]);
    project.piton("run P.dtproj --package stray").exits(4);
}

#[test]
fn a_project_is_checked_package_by_package_and_a_run_must_name_one() {
    let project = project();
    ispac(
        &project,
        &[family(), vec![("Broken.dtsx", package("Broken").with([call("Gone.dtsx")]).to_string())]].concat(),
    );
    for path in ["P.ispac", "."] {
        let lines = project.piton(&format!("check {path}")).exits(5).json();
        let verdicts: Vec<_> = lines.iter().map(|line| format!("{} {}", line["package"], line["runnable"])).collect();
        assert_eq!(verdicts, [r#""Broken.dtsx" false"#, r#""Main.dtsx" true"#, r#""The Child.dtsx" true"#]);
    }
    assert_eq!(project.piton("check P.ispac --package Main").succeeds().json().len(), 1);
    project.piton("run P.ispac").exits(6).says("add --package NAME; it has Broken.dtsx, Main.dtsx");
    project.piton("run P.ispac --package Mian").exits(4).says("`Main.dtsx`");
    project.write("p.dtsx", package("p"));
    project.piton("run p.dtsx --package p").exits(6);
}

#[test]
fn an_archive_that_leads_outside_or_is_too_large_is_refused() {
    let project = project();
    for name in ["../p.dtsx", "%2E%2E%2Fp.dtsx", r"..\p.dtsx", "/p.dtsx"] {
        ispac(&project, &[(name, package("p").to_string())]);
        project.piton("run P.ispac --package p").exits(5).says("leads out of it");
    }
    ispac(&project, &[("p.dtsx", package("p").to_string()), ("P.DTSX", package("p").to_string())]);
    project.piton("run P.ispac --package p").exits(5).says("two entries");

    ispac(&project, &[("p.dtsx", package("p").to_string())]);
    let mut bytes = std::fs::read(project.path("P.ispac")).unwrap();
    let size = bytes.windows(4).rposition(|start| start == b"PK\x01\x02").unwrap() + 24;
    bytes[size..size + 4].copy_from_slice(&(2_u32 << 30).to_le_bytes());
    std::fs::write(project.path("P.ispac"), bytes).unwrap();
    project.piton("check P.ispac").exits(5).prints("limit of 1 GiB");
}

#[test]
fn a_package_of_2005_or_2008_runs() {
    for format in ["2", "3"] {
        let project = Project::new();
        project.db.execute(
            "create table sales (shop text, city text, amount integer); create table shops (shop text, city text)",
        );
        project.db.execute("insert into shops values ('A', 'Bonn'), ('B\r\nC', 'Linz')");
        project.write("p.dtsx", include_str!("projects/format_3.dtsx").replacen(">3<", &format!(">{format}<"), 1));
        // Before 2012 a row's end is not looked for until its last column.
        project.write("sales.csv", "a,5\r\nb\r\nc,7\r\nz,-1\r\n");
        project.piton("run p.dtsx").succeeds().ran(&["Load", "Total"]);
        assert_eq!(project.db.lines("select city || amount from sales order by 1"), ["Bonn5", "Linz7", "all2"]);
    }
}

#[test]
fn writing_a_computed_variable_has_no_effect_and_is_warned_of() {
    let project = project();
    let computed = variable("v", 8, "").set("EvaluateAsExpression", "True").set("Expression", r#""computed""#);
    let steps = [assign("Write", r#"@v = "written""#), note("Note", "User::v")];
    project.write("p.dtsx", package("p").listed(computed).in_order(steps));
    project.piton("run p.dtsx").succeeds().says("`Write` writes User::v to no effect");
    assert_eq!(seen(&project), ["computed"]);
}

#[test]
fn an_audit_does_not_count_a_package_whose_connection_a_run_refuses() {
    let project = Project::new();
    let reading = || package("p").with([sql("Read", "SELECT 1")]);
    project.write("estate/fine.dtsx", reading());
    project.write("estate/access.dtsx", reading());
    project.edit("estate/access.dtsx", "sqlite:db.sqlite", "Provider=Microsoft.Jet.OLEDB.4.0;Data Source=a.mdb");
    project.piton("run estate/access.dtsx").exits(5);
    let audit = project.piton_plain("check estate").prints("access.dtsx: runnable with --connection for `db`");
    audit.prints("1 of 2 packages can run as they are.\n     1  (only a connection");
    project.piton_plain("check estate --connection db=sqlite:other.db").prints("2 of 2 packages");
}
