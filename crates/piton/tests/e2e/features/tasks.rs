//! Execute SQL, Send Mail, Execute Process and File System, in both forms.

use piton_testkit::smtp::{SmtpListener, SmtpOptions, SmtpSecurity};

use super::{in_both_forms, yaml};
use crate::support::Project;
use crate::support::dtsx::{package, sql, task, variable, xml};

#[test]
fn sql_runs_batches_binds_text_as_text_and_keeps_a_row() {
    let script = "CREATE TABLE t (n integer, note text)\nGO\nINSERT INTO t VALUES (41, 'it''s; ? -- GO')\ngo\n";
    let steps = [
        sql("Script", script),
        sql("Read", "SELECT n + 1, note FROM t").row_into(&["User::n", "User::note"]),
        sql("Write", "INSERT INTO t VALUES (?, ?)").bind(&["User::n", "User::note"]),
    ];
    let dtsx = package("Nightly").with([variable("n", 3, 0), variable("note", 8, "")]).in_order(steps);
    let steps = "
variables: { n: 0, note: '' }
steps:
  - { name: Script, sql: { file: script.sql } }
  - { name: Read, sql: 'SELECT n + 1 AS next, note FROM t', into: { note: note, n: next } }
  - { name: Write, sql: 'INSERT INTO t VALUES (?, ?)', params: ['@n', '@note'] }";
    for project in Project::on_each_database() {
        project.write("script.sql", format!("\u{FEFF}{}", script.replace('\n', "\r\n")));
        for (package, text) in [("p.dtsx", dtsx.to_string()), ("p.yaml", yaml(steps))] {
            project.write(package, text);
            project.piton(&format!("run {package}")).succeeds();
            assert_eq!(project.db.lines("SELECT * FROM t ORDER BY n"), ["41|it's; ? -- GO", "42|it's; ? -- GO"]);
            project.db.execute("DROP TABLE t");
        }
    }
}

#[test]
fn mail_is_sent_over_tls_with_a_login_and_an_attachment() {
    let data = xml("SendMailTask:SendMailTaskData")
        .attribute("xmlns:SendMailTask", "www.microsoft.com/sqlserver/dts/tasks/sendmailtask");
    let data = data.set("SMTPServer", "mail").set("From", "etl@example.com").set("To", "a@example.com; b@example.com");
    let data =
        data.set("MessageSource", "All done").child(xml("SendMailTask:Attachment").set("FileName", "report.txt"));
    let send =
        task("Microsoft.SendMailTask", "Send", data).property_expression("Subject", r#""Rows: " + (DT_WSTR,9)(6 * 7)"#);
    let dtsx = package("Nightly").connection("mail", "SMTP", "SmtpServer=mail.invalid;").listed(send);
    let mail = "
connections: { mail: 'smtp://mail.invalid' }
steps:
  - name: Send
    mail: { from: etl@example.com, to: [a@example.com, b@example.com], subject: 'Rows: {{ 6 * 7 }}', body: All done, attach: report.txt }";
    for (package, text, security) in
        [("p.dtsx", dtsx.to_string(), SmtpSecurity::StartTls), ("p.yaml", mail.to_owned(), SmtpSecurity::ImplicitTls)]
    {
        let server = SmtpListener::with(SmtpOptions {
            security,
            login: Some(("etl".into(), "hunter2".into())),
            ..SmtpOptions::default()
        });
        let project = Project::new();
        project.write(package, text);
        let run = |url: String| project.piton(&format!("run {package} --connection mail={url}")).never_shows("hunter");
        run(server.url()).fails().says("report.txt");
        project.write("report.txt", "the report");
        run(server.url().replace("hunter2", "hunter3")).fails().says("535");
        run(server.url()).succeeds();
        let [mail] = &server.messages()[..] else { panic!("{:?}", server.messages()) };
        assert_eq!(
            (mail.encrypted, mail.user.as_deref(), mail.header("Subject").as_deref()),
            (true, Some("etl"), Some("Rows: 42"))
        );
        assert_eq!(mail.recipients, ["a@example.com", "b@example.com"]);
        assert!(mail.body().contains("All done") && mail.body().contains("report.txt"), "{}", mail.data);
    }
}

#[test]
fn a_program_gets_its_arguments_input_and_folder_and_its_exit_code_counts() {
    let data = xml("ExecuteProcessData")
        .set("Executable", "sh")
        .set("Arguments", r#"run.sh "a b" $HOME"#)
        .set("WorkingDirectory", "bin");
    let data =
        data.set("StandardInputVariable", "User::in").set("StandardOutputVariable", "User::out").set("SuccessValue", 3);
    let steps =
        [task("Microsoft.ExecuteProcess", "Run", data), sql("Keep", "INSERT INTO log VALUES (?)").bind(&["out"])];
    let dtsx = package("Nightly").with([variable("in", 8, "input"), variable("out", 8, "")]).in_order(steps);
    let steps = "
variables: { out: '' }
steps:
  - { name: Run, run: [sh, run.sh, a b, $HOME], folder: bin, input: input, output: out, success_code: 3 }
  - { name: Keep, sql: 'INSERT INTO log VALUES (?)', params: ['@out'] }";
    for (project, package) in in_both_forms(dtsx, steps) {
        project.write("bin/run.sh", r#"printf '%s|%s|%s' "$1" "$2" "$(cat)"; echo trouble >&2"#);
        project.piton(&format!("run {package}")).fails().says("exited with code 0, not 3").says("trouble");
        project.edit("bin/run.sh", ">&2", ">&2; exit 3");
        project.piton(&format!("resume {package}")).succeeds();
        assert_eq!(project.log(), ["a b|$HOME|input"]);
    }
}

#[test]
fn files_and_folders_are_made_copied_moved_and_deleted() {
    let operations = [
        ("CreateDirectory", "work", ""),
        ("CopyFile", "a.txt", r"work\b.txt"),
        ("RenameFile", r"work\b.txt", r"work\c.txt"),
        ("MoveFile", "a.txt", "work"),
        ("CopyDirectory", "work", "copy"),
        ("MoveDirectory", "copy", "out"),
        ("DeleteFile", r"out\a.txt", ""),
        ("DeleteDirectoryContent", "work", ""),
        ("DeleteDirectory", "old", ""),
    ];
    let steps = operations.map(|(operation, from, to)| {
        let data = xml("FileSystemData").set("TaskOperationType", operation).set("TaskIsSourceVariable", true);
        let data =
            data.set("TaskSourcePath", "from").set("TaskIsDestinationVariable", true).set("TaskDestinationPath", "to");
        task("Microsoft.FileSystemTask", operation, data).with([variable("from", 8, from), variable("to", 8, to)])
    });
    let same_in_yaml = "
steps:
  - { name: A, mkdir: work }
  - { name: B, copy: { from: a.txt, to: work/b.txt } }
  - { name: C, rename: { from: work/b.txt, to: work/c.txt } }
  - { name: D, move: { from: a.txt, to: work/ } }
  - { name: E, copy_folder: { from: work, to: copy } }
  - { name: F, move_folder: { from: copy, to: out } }
  - { name: G, delete: out/a.txt }
  - { name: H, empty_folder: work }
  - { name: I, delete_folder: old }";
    for (project, package) in in_both_forms(package("Nightly").in_order(steps), same_in_yaml) {
        project.write("a.txt", "text");
        project.write("old/deep/z.txt", "");
        project.piton(&format!("run {package}")).succeeds();
        assert_eq!(project.list(""), ["db.sqlite", "out/c.txt", package]);
        assert_eq!(
            (project.read("out/c.txt").as_str(), project.has("work"), project.has("old")),
            ("text", true, false)
        );
    }
}

#[test]
fn sqlite_has_its_math_functions() {
    let project = Project::new();
    let calls = "floor(-1.5), ceil(1.2), floor(9223372036854775807), trunc('2.7'), power(2, 10), mod(7.5, 2), log(100), \
                 log(2, 8), sqrt(-1), ln(0), floor('x'), pow(NULL, 0)";
    let step = |sql: &str| format!("connections: {{db: 'sqlite:math.db'}}\nsteps: [{{name: A, sql: \"{sql}\"}}]");
    let expected = "-2.0, 2.0, 9223372036854775807, 2.0, 1024.0, 1.5, 2.0, 3.0, NULL, NULL, NULL, NULL";
    project.write("p.yaml", step(&format!("SELECT 1 / (json_array({calls}) = json_array({expected}))")));
    project.piton("run p.yaml").succeeds();
    project.write("p.yaml", step("SELECT mod(1, 0)"));
    project.piton("run p.yaml").fails().says("division by zero");
}
