//! The FTP task, against a server on loopback.

use std::ops::Deref;

use piton_testkit::ftp::{PASSWORD, Server, Trouble, USER};

use crate::support::dtsx::{Xml, connection, guid, package, task, variable, xml};
use crate::support::{Outcome, Project};

const EXCHANGE: &str = r#"
  - {name: Get, ftp: {receive: /in/*.csv, to: inbox}}
  - {name: Gate, run: [test, "!", -e, closed]}
  - {name: Make, ftp: {mkdir: out, overwrite: false}}
  - {name: Put, ftp: {send: inbox/*.csv, to: out}}
  - {name: Clear, ftp: {delete: /in/*.csv}}
  - {name: Tidy, ftp: {rmdir: old}}
"#;

struct Site {
    project: Project,
    server: Server,
}

impl Deref for Site {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Site {
    fn new(steps: &str) -> Site {
        let mut project = Project::new();
        let server = Server::start(&project.path("server"));
        project.set_env("PARTNER", server.url());
        project.write("p.yaml", format!("connections: {{partner: {{url: '${{PARTNER}}', kind: ftp}}}}\nsteps:{steps}"));
        for file in ["in/a.csv", "in/b.csv", "in/note.txt", "in/folder.csv/inner.csv"] {
            project.write(&format!("server/{file}"), format!("all of {file}\n"));
        }
        std::fs::create_dir(project.path("server/old")).unwrap();
        Site { project, server }
    }

    fn kill_at(&self, command: &str) {
        self.server.trouble(command, Trouble::Stall);
        let mut running = self.spawn("run p.yaml");
        running.wait_until("the server stalls", |_| self.server.is_stalling());
        running.kill();
    }

    fn contents(&self) -> Vec<(String, String)> {
        let files = self.list("").into_iter().filter(|file| file.starts_with("server") || file.starts_with("inbox"));
        files.map(|file| (self.read(&file), file)).collect()
    }

    #[track_caller]
    fn is_like_a_clean_run(&self, outcome: Outcome) {
        outcome.succeeds();
        let clean = Site::new(EXCHANGE);
        clean.piton("run p.yaml").succeeds();
        assert_eq!(self.contents(), clean.contents());
        assert!(!self.has("server/old"));
    }
}

#[test]
fn files_are_received_sent_and_deleted() {
    let site = Site::new(EXCHANGE);
    site.piton("run p.yaml").succeeds();
    assert_eq!(site.list("server"), ["in/folder.csv/inner.csv", "in/note.txt", "out/a.csv", "out/b.csv"]);
    assert_eq!(site.list("inbox"), ["a.csv", "b.csv"]);
    assert_eq!(site.read("server/out/b.csv"), "all of in/b.csv\n");
    let check = site.piton_plain("check p.yaml").succeeds();
    check.prints("whole or not at all").prints("unknown what the server has received");
}

#[test]
fn a_kill_at_any_operation_but_a_send_resumes_unasked() {
    for command in ["RETR b.csv", "MKD out", "DELE a.csv", "DELE b.csv", "RMD old"] {
        let site = Site::new(EXCHANGE);
        site.kill_at(command);
        assert!(command != "RETR b.csv" || !site.has("inbox/b.csv"));
        site.is_like_a_clean_run(site.piton("run p.yaml"));
    }
}

#[test]
fn a_broken_transfer_fails_and_is_redone() {
    for (command, message) in [("RETR b.csv", "cannot receive `b.csv`"), ("STOR b.csv", "with the 1 sent before it")] {
        let site = Site::new(EXCHANGE);
        site.server.trouble(command, Trouble::Break);
        site.piton("run p.yaml").fails().says(message).says("426");
        assert!(command != "RETR b.csv" || site.list("inbox") == ["a.csv"]);
        site.is_like_a_clean_run(site.piton("run p.yaml"));
    }
}

#[test]
fn a_killed_send_asks() {
    let site = Site::new(&EXCHANGE.replace("to: out", "to: out, overwrite: true"));
    site.kill_at("STOR b.csv");
    site.piton("run p.yaml").refuses().says("--from Put");
    site.is_like_a_clean_run(site.piton("resume p.yaml --from Put"));
}

#[test]
fn a_signal_ends_a_stalled_transfer() {
    let site = Site::new(EXCHANGE);
    site.server.trouble("RETR b.csv", Trouble::Stall);
    let mut running = site.spawn("run p.yaml");
    running.wait_until("the server stalls", |_| site.server.is_stalling());
    let asked = std::time::Instant::now();
    running.signal(libc::SIGTERM);
    running.finish().exits(3);
    assert!(asked.elapsed().as_secs() < 30);
    site.is_like_a_clean_run(site.piton("run p.yaml"));
}

#[test]
fn a_resumed_delete_spares_files_that_were_never_received() {
    let site = Site::new(EXCHANGE);
    site.write("closed", "");
    site.piton("run p.yaml").fails();
    site.write("server/in/late.csv", "late");
    site.remove("closed");
    site.piton("run p.yaml").succeeds().says("leaves `late.csv` on the server");
    assert_eq!(site.list("server/in"), ["folder.csv/inner.csv", "late.csv", "note.txt"]);
}

#[test]
fn nothing_is_overwritten_unasked() {
    let site = Site::new(EXCHANGE);
    site.write("inbox/b.csv", "mine");
    site.piton("run p.yaml").fails().says("b.csv exists already");
    assert_eq!(site.list("inbox"), ["b.csv"]);
    let site = Site::new(EXCHANGE);
    site.kill_at("RETR a.csv");
    site.write("inbox/b.csv", "mine");
    site.piton("run p.yaml").fails().says("b.csv exists already");
    assert_eq!(site.read("inbox/b.csv"), "mine");
    let site = Site::new(" [{name: Put, ftp: {send: a.csv, to: in}}]");
    site.write("a.csv", "mine");
    site.piton("run p.yaml").fails().says("`a.csv` is on the server already");
    assert_eq!(site.read("server/in/a.csv"), "all of in/a.csv\n");
}

#[test]
fn a_missing_file_is_an_error_unless_errors_are_ignored() {
    let steps = [
        ("receive: in/*.xml, to: inbox", "no file on the server matches"),
        ("receive: in/c.csv, to: inbox", "cannot receive `c.csv`"),
        ("delete: in/c.csv", "there is no file `in/c.csv`"),
        ("send: c.csv", "no file matches"),
        ("rmdir: in", "cannot remove `in`"),
    ];
    for (step, message) in steps {
        let site = Site::new(&format!(" [{{name: Step, ftp: {{{step}}}}}]"));
        (0..2).for_each(|_| drop(site.piton("run p.yaml").fails().says(message)));
        site.edit("p.yaml", step, &format!("{step}, ignore_errors: true"));
        site.piton("run p.yaml").succeeds().says(message);
    }
}

#[test]
fn passwords_are_in_no_message_or_file() {
    let site = Site::new(EXCHANGE);
    let url = site.server.url();
    let cases = [
        (url.replace("word", "wrong"), "530"),
        (url.replace("%40", "@").replace("%2F", "/"), "is not valid"),
        (url.replace("ftp:", "sftp:"), "SFTP is not supported"),
    ];
    for (url, message) in cases {
        site.piton(&format!("run p.yaml --fresh --connection partner={url}")).says(message).never_shows("s3cr");
        for file in site.state_files() {
            assert!(!std::fs::read_to_string(&file).unwrap().contains("s3cr"), "{file:?}");
        }
    }
}

fn ftp(operation: &str, local: &str, remote: &str) -> Xml {
    let data = xml("FtpData").set("ConnectionName", guid("partner")).set("TaskOperationType", operation);
    let data = data.set("TaskIsLocalPathVar", "True").set("TaskLocalPath", local).set("TaskRemotePath", remote);
    task("Microsoft.FtpTask", operation, data)
}

#[test]
fn an_ssis_package_runs_every_operation() {
    let site = Site::new("");
    let password = xml("DTS:Property").set("Name", "ServerPassword").attribute("Sensitive", 1);
    let login = xml("DTS:FtpConnection").set("ServerName", "127.0.0.1").set("ServerPort", site.server.port);
    let login =
        login.set("ServerUserName", USER).set("ChunkSize", 1).child(password.attribute("Encrypted", 1).text("AQAA"));
    let partner =
        connection("partner", "FTP", &format!("127.0.0.1:{}", site.server.port)).data(|data| data.child(login));
    let steps = [
        ftp("MakeDirLocal", "folder", ""),
        ftp("Receive", "folder", r"\in\a.csv"),
        ftp("MakeDirRemote", "", "/out"),
        ftp("Send", "files", "/out/").data(|data| data.set("TaskTransferAscii", "True")),
        ftp("DeleteRemote", "", "/in/a.csv"),
        ftp("RemoveDirRemote", "", "/old"),
        ftp("DeleteLocal", "files", ""),
        ftp("RemoveDirLocal", "folder", ""),
    ];
    let variables = [variable("folder", 8, "Inbox"), variable("files", 8, r"INBOX\*.*")];
    site.write("p.dtsx", package("P").with([partner]).with(variables).in_order(steps));
    site.piton("run p.dtsx").says("password").ran(&[]);
    let set = format!(r"--set \Package.Connections[partner].Properties[ServerPassword]={PASSWORD}");
    site.piton(&format!("run p.dtsx {set}")).succeeds().never_shows(PASSWORD);
    assert_eq!(site.read("server/out/a.csv"), "all of in/a.csv\r\n");
    assert!(!site.has("Inbox") && !site.has("server/old") && !site.has("server/in/a.csv"));
}
