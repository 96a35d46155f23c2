//! The faults strike where and how they should. The program under them is this test binary, running `victim`.

#![cfg(target_os = "linux")]

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::{env, process};

use tempfile::TempDir;

const OPERATIONS: &str = "1 create new\n2 write new\n3 sync new\n4 rename file\n5 remove gone\n6 sync \n7 write file\n\
    8 sync file\n9 commit \n10 mkdir folder\n11 exit \n";

fn work() -> io::Result<()> {
    let mut file = File::create("new")?;
    file.write_all(b"new")?;
    file.sync_all()?;
    fs::rename("new", "file")?;
    fs::remove_file("gone")?;
    File::open(".")?.sync_all()?;
    file.write_all(&[b'+'; 200])?;
    file.sync_data()?;
    let (mut socket, _peer) = UnixStream::pair()?;
    socket.write_all(b"BEGIN;")?;
    socket.write_all(b"COMMIT;")?;
    Command::new("sh").args(["-c", "echo > child; rm child"]).status()?;
    fs::create_dir("folder")
}

#[test]
#[ignore = "the other tests run it"]
fn victim() {
    if env::var_os("IS_VICTIM").is_some() {
        process::exit(work().map_or_else(|error| error.raw_os_error().unwrap(), |()| 0));
    }
}

struct Outcome {
    /// The exit code, or the negated signal.
    status: i32,
    files: String,
    log: String,
}

fn run(plan: &str) -> Outcome {
    let (folder, logs) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    fs::write(folder.path().join("file"), "old").unwrap();
    fs::write(folder.path().join("gone"), "here").unwrap();
    let program = env::current_exe().unwrap();
    let mut command = Command::new(&program);
    command.args(["--ignored", "victim"]).current_dir(&folder).env("IS_VICTIM", "1");
    command.env("LD_PRELOAD", program.with_file_name("libpiton_faults.so")).env("FAULTS_FOLDER", folder.path());
    let status = command.env("FAULTS_PLAN", plan).env("FAULTS_LOG", logs.path().join("log")).output().unwrap().status;
    let describe = |name: &Path| {
        let content = fs::read(folder.path().join(name)).unwrap_or_default();
        format!("{}={}", name.display(), String::from_utf8(content).unwrap())
    };
    let files: BTreeSet<_> =
        fs::read_dir(&folder).unwrap().map(|entry| describe(entry.unwrap().file_name().as_ref())).collect();
    Outcome {
        status: status.code().unwrap_or_else(|| -status.signal().unwrap()),
        files: Vec::from_iter(files).join(" "),
        log: fs::read_to_string(logs.path().join("log")).unwrap(),
    }
}

fn check(plan: &str, status: i32, files: &str) {
    let outcome = run(plan);
    assert_eq!((outcome.status, outcome.files.as_str()), (status, files), "{plan}");
    assert!(outcome.log.contains("fault\n"));
}

#[test]
fn counts_each_durable_operation_but_no_childs() {
    let outcome = run("kill-before 99 0");
    assert_eq!((outcome.status, outcome.log.as_str()), (0, OPERATIONS));
}

#[test]
fn a_kill_keeps_what_was_not_synced() {
    check("kill-before 4 0", -9, "file=old gone=here new=new");
    check("kill-after 4 0", -9, "file=new gone=here");
}

#[test]
fn a_power_loss_keeps_only_what_was_synced() {
    check("power-loss 6 0", -9, "file=old gone=here");
    check("power-loss 8 0", -9, "file=new");
    check("power-loss 11 0", -9, &format!("file=new{}", "+".repeat(200)));
}

#[test]
fn seeds_tear_in_different_ways_but_spare_synced_bytes() {
    let torn: Vec<_> = (1..40).map(|seed| run(&format!("power-loss 8 {seed}")).files).collect();
    assert!(torn.iter().all(|files| files.starts_with("file=new")));
    assert!(torn.iter().any(|files| files.contains("\0+")), "none has a hole");
    assert!(torn.iter().any(|files| files.ends_with('+') && files.len() < 200), "none is cut");
}

#[test]
fn a_full_disk_fails_the_next_write() {
    check("full-disk 3 0", libc::ENOSPC, "file=new");
}

#[test]
fn a_failed_sync_loses_its_bytes() {
    check("failed-sync 7 0", libc::EIO, &format!("file=new{}", "\0".repeat(200)));
}
