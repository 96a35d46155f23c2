//! Opening a file, and the settings of a session.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};
use std::thread::sleep;
use std::time::Duration;

use piton_system::Cancel;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};

use super::{Sqlite, guard};
use crate::database::{Database, DbError, DbErrorKind};

/// How many of SQLite's instructions run between two looks at the interrupt flag.
const STEPS_BETWEEN_CHECKS: i32 = 10_000;

impl Sqlite {
    pub fn open(path: &Path, cancel: &Cancel) -> Result<Self, DbError> {
        let unreachable = |cause: &str| {
            DbError::new(
                DbErrorKind::Unreachable,
                format!("the SQLite file {} cannot be opened: {cause}", path.display()),
            )
        };
        if path.is_dir() {
            return Err(unreachable("it is a folder"));
        }
        if path.parent().is_some_and(|folder| !folder.is_dir()) {
            return Err(unreachable("its folder does not exist"));
        }
        configure_library();
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(path, flags)
            .map_err(|_| unreachable("check its permissions and its folder's"))?;
        let mut db = Self { connection, path: path.to_owned(), interrupted: Arc::default(), failed: false, pieces: 0 };
        let _cancellable = cancel.on_cancel(db.interrupter());
        let configured = db.configure();
        db.check_interrupt()?;
        configured.map_err(|error| unreachable(&error.to_string()))?;
        Ok(db)
    }

    fn configure(&mut self) -> rusqlite::Result<()> {
        let interrupted = self.interrupted.clone();
        self.connection.busy_handler(Some(move |tries| wait_for_lock(&interrupted, tries)))?;
        let interrupted = self.interrupted.clone();
        self.connection.progress_handler(STEPS_BETWEEN_CHECKS, Some(move || interrupted.load(Ordering::Relaxed)))?;
        self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
        self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DDL, false)?;
        guard::register(&self.connection)?;
        super::math::register(&self.connection)?;
        // Two sessions that set up a new file at once can each be told that it is busy, without a wait.
        for tries in 0.. {
            match self.set_pragmas() {
                Err(error)
                    if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                        && wait_for_lock(&self.interrupted, tries) => {}
                result => return result,
            }
        }
        Ok(())
    }

    fn set_pragmas(&self) -> rusqlite::Result<()> {
        // EXTRA is FULL, and also syncs the folder when a rollback journal is deleted.
        self.connection.execute_batch("PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON")?;
        if self.connection.query_one("PRAGMA page_count", [], |row| row.get::<_, i64>(0))? == 0 {
            self.connection.execute_batch("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL")?;
        }
        // A short log is soon written over, and syncing that costs less than syncing a file that has grown.
        self.connection.execute_batch("PRAGMA wal_autocheckpoint = 128")?;
        // This comes last, as SQLite turns the kilobytes into pages of the size that they have now.
        self.connection.execute_batch("PRAGMA cache_size = -16384")
    }
}

/// Keeps a small statement's undo log in memory. By default every piece of a load would write one to a file.
fn configure_library() {
    // A longer log spills in one write of this size, and SQLite takes one of 128 KiB or more for a full disk.
    const UNDO_BYTES: std::ffi::c_int = 127 << 10;
    static ONCE: Once = Once::new();
    // SAFETY: each option takes one int. Every session waits here before its first call of SQLite, and a library that
    // is already in use declines the change.
    ONCE.call_once(|| unsafe {
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_STMTJRNL_SPILL, UNDO_BYTES);
        // Counting takes a lock for every allocation.
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_MEMSTATUS, 0);
        #[cfg(all(target_os = "linux", target_pointer_width = "64"))]
        write_behind();
    });
}

/// Lets the disk work while a load goes on, and not only at its commits.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
fn write_behind() {
    // SAFETY: the default file system lives as long as the process, and casts the function back to the type of
    // `pwrite`. It calls only one of the two names.
    unsafe {
        let system = ffi::sqlite3_vfs_find(std::ptr::null());
        let Some(replace) = system.as_ref().and_then(|system| system.xSetSystemCall) else { return };
        let write = std::mem::transmute::<*const (), ffi::sqlite3_syscall_ptr>(piton_system::unix::pwrite_behind as _);
        replace(system, c"pwrite".as_ptr(), write);
        replace(system, c"pwrite64".as_ptr(), write);
    }
}

/// Whether to try for the lock again.
fn wait_for_lock(interrupted: &AtomicBool, tries: i32) -> bool {
    sleep(Duration::from_micros(100 << tries.clamp(0, 7)));
    !interrupted.load(Ordering::SeqCst)
}
