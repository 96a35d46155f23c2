//! Counts operations, and strikes at the planned one.

use std::cell::Cell;
use std::ffi::c_int;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{env, process};

use crate::disk::Disk;

pub enum Operation {
    Write(OpenFile),
    Truncate(OpenFile),
    Sync(OpenFile),
    /// An `open` that creates or empties a file, or a new hard link.
    Create(PathBuf),
    MakeFolder(PathBuf),
    Rename(PathBuf, PathBuf),
    Remove(PathBuf),
    Commit,
    Exit,
}

pub struct OpenFile {
    pub descriptor: c_int,
    pub path: PathBuf,
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    KillBefore,
    KillAfter,
    PowerLoss,
    FullDisk,
    FailedSync,
}

struct Injector {
    folder: PathBuf,
    log: Option<File>,
    fault: Option<Fault>,
    at: u64,
    seed: u64,
    count: u64,
    disk: Disk,
}

/// With the ID of the process that it is meant for, since a fork inherits it.
static INJECTOR: OnceLock<(u32, Mutex<Injector>)> = OnceLock::new();

thread_local! {
    /// The injector's own file operations come through the replaced calls too.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = start;

extern "C" fn start() {
    let Some(folder) = env::var_os("FAULTS_FOLDER") else { return };
    let folder = fs::canonicalize(folder).expect("FAULTS_FOLDER should exist");
    let log = env::var_os("FAULTS_LOG").map(|path| File::create(path).expect("FAULTS_LOG should be writable"));
    let plan = env::var("FAULTS_PLAN").ok();
    let plan = plan.map(|plan| parse_plan(&plan).expect("FAULTS_PLAN should be FAULT NUMBER SEED"));
    let (fault, at, seed) = plan.map_or((None, 0, 0), |(fault, at, seed)| (Some(fault), at, seed));
    // SAFETY: the loader runs this before the program has threads.
    unsafe {
        for name in ["LD_PRELOAD", "FAULTS_FOLDER", "FAULTS_PLAN", "FAULTS_LOG"] {
            env::remove_var(name);
        }
        libc::atexit(exit);
    }
    let injector = Injector { folder, log, fault, at, seed, count: 0, disk: Disk::default() };
    INJECTOR.get_or_init(|| (process::id(), Mutex::new(injector)));
}

extern "C" fn exit() {
    intercept(|| Some(Operation::Exit), || 0);
}

fn parse_plan(plan: &str) -> Option<(Fault, u64, u64)> {
    let mut words = plan.split(' ');
    let fault = match words.next()? {
        "kill-before" => Fault::KillBefore,
        "kill-after" => Fault::KillAfter,
        "power-loss" => Fault::PowerLoss,
        "full-disk" => Fault::FullDisk,
        "failed-sync" => Fault::FailedSync,
        _ => return None,
    };
    Some((fault, words.next()?.parse().ok()?, words.next()?.parse().ok()?))
}

/// Runs `call`, which returns a negative number and sets `errno` if it fails. Counted calls run one at a time.
pub fn intercept(describe: impl FnOnce() -> Option<Operation>, call: impl FnOnce() -> isize) -> isize {
    let Some((_, injector)) = INJECTOR.get().filter(|(owner, _)| *owner == process::id()) else { return call() };
    if IS_INSIDE.replace(true) {
        return call();
    }
    let counted = describe().map(|operation| (operation, injector.lock().unwrap_or_else(PoisonError::into_inner)));
    let outcome = match counted.filter(|(operation, injector)| injector.covers(operation)) {
        Some((operation, mut injector)) => injector.perform(&operation, || outcome_of(call)),
        None => outcome_of(call),
    };
    IS_INSIDE.set(false);
    outcome.unwrap_or_else(|errno| {
        // SAFETY: the location is valid for the life of the thread.
        unsafe { *libc::__errno_location() = errno };
        -1
    })
}

fn outcome_of(call: impl FnOnce() -> isize) -> Result<isize, c_int> {
    let result = call();
    if result < 0 { Err(std::io::Error::last_os_error().raw_os_error().unwrap_or(libc::EIO)) } else { Ok(result) }
}

impl Operation {
    fn name_and_path(&self) -> (&'static str, Option<&Path>) {
        match self {
            Operation::Write(file) => ("write", Some(&file.path)),
            Operation::Truncate(file) => ("truncate", Some(&file.path)),
            Operation::Sync(file) => ("sync", Some(&file.path)),
            Operation::Create(path) => ("create", Some(path)),
            Operation::MakeFolder(path) => ("mkdir", Some(path)),
            Operation::Rename(_, to) => ("rename", Some(to)),
            Operation::Remove(path) => ("remove", Some(path)),
            Operation::Commit => ("commit", None),
            Operation::Exit => ("exit", None),
        }
    }
}

impl Injector {
    fn covers(&self, operation: &Operation) -> bool {
        operation.name_and_path().1.is_none_or(|path| path.starts_with(&self.folder))
    }

    fn perform(&mut self, operation: &Operation, call: impl FnOnce() -> Result<isize, c_int>) -> Result<isize, c_int> {
        self.count += 1;
        let (name, path) = operation.name_and_path();
        let path = path.and_then(|path| path.strip_prefix(&self.folder).ok()).unwrap_or(Path::new(""));
        self.log(&format!("{} {name} {}\n", self.count, path.display()));
        let due = self.fault.filter(|_| self.count >= self.at);
        match (due, operation) {
            (Some(Fault::KillBefore), _) => self.kill(),
            (Some(Fault::PowerLoss), _) => {
                self.disk.lose_power(self.seed).expect("the power loss should be simulated");
                self.kill();
            }
            (Some(Fault::FullDisk), Operation::Write(_) | Operation::MakeFolder(_)) => {
                self.log("fault\n");
                return Err(libc::ENOSPC);
            }
            (Some(Fault::FailedSync), Operation::Sync(file)) => {
                self.log("fault\n");
                self.fault = None;
                self.disk.fail_sync(file);
                return Err(libc::EIO);
            }
            _ => {}
        }
        let outcome = self.disk.perform(operation, call);
        if due == Some(Fault::KillAfter) {
            self.kill();
        }
        outcome
    }

    fn log(&self, line: &str) {
        if let Some(mut log) = self.log.as_ref() {
            log.write_all(line.as_bytes()).expect("FAULTS_LOG should be writable");
        }
    }

    fn kill(&self) -> ! {
        self.log("fault\n");
        // SAFETY: `raise` has no preconditions.
        unsafe { libc::raise(libc::SIGKILL) };
        process::abort()
    }
}
