//! One holder at a time.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{self, Command};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::{fs, thread};

use piton_checkpoint::*;

use crate::{Folder, blank};

#[test]
fn a_second_taker_is_told_who_holds_it_by_any_spelling() {
    let folder = Folder::new();
    let (link, linked_folder) = (folder.folder.path().join("link.xml"), folder.folder.path().join("here"));
    symlink("run.xml", &link).unwrap();
    symlink(".", &linked_folder).unwrap();
    let lock = Lock::acquire(&folder.path).unwrap();
    write(&folder.path, &blank()).unwrap();
    for path in [&folder.path, &link, &linked_folder.join("link.xml")] {
        let Err(LockError::Held { holder: described }) = Lock::acquire(path) else { panic!("taken twice") };
        assert!(described.starts_with(&format!("process {} on ", process::id())), "{described}");
        assert_eq!(holder(path), Some(described));
    }
    assert_eq!(folder.folder.path().join("run.xml.lock").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    drop(lock);
    assert_eq!(holder(&folder.path), None);
    assert_eq!(folder.names(), ["here", "link.xml", "run.xml"]);
}

#[test]
fn the_file_of_a_dead_holder_holds_nothing() {
    let folder = Folder::new();
    fs::write(folder.folder.path().join("run.xml.lock"), format!("{}\n", "process 1 ".repeat(20))).unwrap();
    assert_eq!(holder(&folder.path), None);
    let _lock = Lock::acquire(&folder.path).unwrap();
    assert!(!holder(&folder.path).unwrap().contains("process 1 process"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_child_program_does_not_inherit_it() {
    let folder = Folder::new();
    let _lock = Lock::acquire(&folder.path).unwrap();
    let listing = String::from_utf8(Command::new("ls").args(["-l", "/proc/self/fd"]).output().unwrap().stdout).unwrap();
    assert!(listing.contains("pipe:") && !listing.contains("run.xml.lock"), "{listing}");
}

#[test]
fn probes_never_make_a_taker_fail() {
    let folder = Folder::new();
    let done = AtomicBool::new(false);
    let failure = thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(SeqCst) {
                holder(&folder.path);
            }
        });
        let failure = (0..2000).find_map(|_| {
            fs::write(folder.folder.path().join("run.xml.lock"), "").unwrap();
            Lock::acquire(&folder.path).err()
        });
        done.store(true, SeqCst);
        failure
    });
    assert!(failure.is_none(), "{failure:?}");
}

#[test]
fn racing_takers_never_overlap() {
    let folder = Folder::new();
    let (inside, taken) = (AtomicU32::new(0), AtomicU32::new(0));
    let race = || {
        for _lock in (0..1000).filter_map(|_| Lock::acquire(&folder.path).ok()) {
            assert_eq!(inside.fetch_add(1, SeqCst), 0);
            thread::yield_now();
            inside.fetch_sub(1, SeqCst);
            taken.fetch_add(1, SeqCst);
        }
    };
    thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(race))));
    assert!(taken.load(SeqCst) > 0);
}
