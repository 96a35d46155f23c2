//! Paths, dates and locales as packages from Windows write them.

use crate::resume::story::{MISHAPS, Mishap, Story, gate};
use crate::support::Project;
use crate::support::dtsx::{Xml, assign, foreach_file, package, shell, sql, task, variable, xml};

const FILE_NAME: &str = r#"TOKEN(@file, "\\", TOKENCOUNT(@file, "\\"))"#;

fn mapped() -> Project {
    let mut project = Project::new();
    let (drive, share) = (project.path("drive"), project.path("share"));
    project.set_env("PITON_MAP_PATH", format!(r"X:\Data={};\\nas\etl={}", drive.display(), share.display()));
    project
}

fn file_task(operation: &str, from: &str, to: &str) -> Xml {
    let data = xml("FileSystemData").set("TaskOperationType", operation).set("TaskSourcePath", from);
    let data = data.set("TaskIsSourceVariable", "True").set("TaskIsDestinationVariable", "True");
    task("Microsoft.FileSystemTask", operation, data.set("TaskDestinationPath", to))
}

fn one_file_task(operation: &str, from: &str, to: &str) -> Xml {
    package("P").with([variable("from", 8, from), variable("to", 8, to), file_task(operation, "from", "to")])
}

fn archiving(folder: &str) -> Xml {
    let each = foreach_file("Each", folder, "*.CSV", "file").in_order([
        assign("Name", &format!("@name = {FILE_NAME}")),
        sql("Note", "INSERT INTO t VALUES (? || ' at ' || ?)").bind(&["name", "file"]),
        gate("Gate", "@name"),
        file_task("MoveFile", "file", "archive"),
    ]);
    let archive = variable("archive", 8, r"\\NAS\etl\\DONE\");
    package("P").with([variable("file", 8, ""), variable("name", 8, ""), archive, each])
}

fn inbox(project: &Project) {
    ["drive/inbox/a.csv", "drive/inbox/B.csv", "share/done/old.csv"].iter().for_each(|file| project.write(file, file));
}

#[test]
fn a_loop_over_a_windows_folder_gives_windows_paths_and_resumes() {
    for mishap in MISHAPS {
        let story = Story::dtsx(mapped, &archiving(r"x:\data\INBOX\"), inbox);
        story.stops("run", mishap, "GateB.csv");
        story.completes("resume --repeat-interrupted");
        assert_eq!(story.values("t"), [r"B.csv at x:\data\INBOX\B.csv", r"a.csv at x:\data\INBOX\a.csv"]);
        assert_eq!(story.list("share"), ["done/B.csv", "done/a.csv", "done/old.csv"]);
    }
}

#[test]
fn a_loop_is_not_resumed_on_another_folder() {
    let story = Story::dtsx(mapped, &archiving(r"X:\Data\inbox"), |project| {
        inbox(project);
        project.write("other/b.csv", "other");
    });
    story.stops("run", Mishap::Failure, "GateB.csv");
    story.refuses(r"resume --map-path X:\Data\inbox=other").says(r"but `X:\Data\inbox` now leads to");
    story.completes("resume");
}

#[test]
fn a_search_for_backslashes_in_unix_paths_is_refused() {
    let project = mapped();
    inbox(&project);
    project.write("p.dtsx", archiving("drive/inbox"));
    project.piton("run p.dtsx").fails().says("looks for backslashes").says("--map-path").ran(&[]);
}

#[test]
fn names_are_found_in_any_case_and_a_new_file_keeps_its_own() {
    let project = mapped();
    project.write("drive/In/Größe.csv", "rows");
    project.write("Out/Sub/old", "");
    project.write("Kids/Child.dtsx", one_file_task("CopyFile", r"X:\DATA\in\\x\..\GRÖßE.CSV ", r"..\OUT\sub\New.csv"));
    let call = xml("ExecutePackageTask").child(xml("PackageName").text(r"kids\CHILD.DTSX"));
    project.write("p.dtsx", package("Parent").with([task("Microsoft.ExecutePackageTask", "Call", call)]));
    project.piton("run p.dtsx").succeeds();
    assert_eq!(project.list("Out"), ["Sub/New.csv", "Sub/old"]);
    assert_eq!(project.read("Out/Sub/New.csv"), "rows");
}

#[test]
fn two_names_that_differ_only_in_case_are_an_error_unless_one_is_exact() {
    let project = mapped();
    ["drive/a.csv", "drive/A.csv"].iter().for_each(|file| project.write(file, file));
    project.write("p.dtsx", one_file_task("CopyFile", r"X:\Data\a.CSV", "copy"));
    project.piton("run p.dtsx").fails().says("`a.CSV` could be `A.csv` or `a.csv` in");
    project.piton(r"run p.dtsx --set from=X:\Data\A.csv").succeeds();
    assert_eq!(project.read("copy"), "drive/A.csv");
}

#[test]
fn a_move_does_not_pass_a_file_of_another_case_and_yaml_names_are_exact() {
    let project = Project::new();
    ["in/a.csv", "done/A.CSV"].iter().for_each(|file| project.write(file, file));
    project.write("p.dtsx", one_file_task("MoveFile", r"IN\a.csv", "done"));
    project.piton("run p.dtsx").fails().says("A.CSV exists already");
    project.write("p.yaml", "steps: [{name: Copy, copy: {from: IN/a.csv, to: copy}}]");
    project.piton("run p.yaml").fails().says("No such file");
}

#[test]
fn a_path_after_a_programs_option_is_mapped() {
    let project = mapped();
    project.write("drive/a.csv", "rows");
    let arguments = r#"-c "cp ${0#--in=} $1" --in=X:\Data\A.csv X:\Data\b.csv"#;
    project.write("p.dtsx", package("P").with([shell("Copy", "").data(|data| data.set("Arguments", arguments))]));
    project.piton("run p.dtsx").succeeds();
    assert_eq!(project.read("drive/b.csv"), "rows");
}
