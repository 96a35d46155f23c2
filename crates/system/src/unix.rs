//! Every call that only Unix has.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant, SystemTime};

use crate::Cancel;

/// Options under which a new file can be read by its owner alone.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600);
    options
}

/// Whether `path` still names the open `file`.
pub fn is_same_file(file: &File, path: &Path) -> io::Result<bool> {
    let open = file.metadata()?;
    match path.metadata() {
        Ok(named) => Ok((named.dev(), named.ino()) == (open.dev(), open.ino())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error),
    }
}

/// Asks the kernel to start writing a file's new pages, so that a later sync has little left to wait for.
pub fn start_writeback(file: &File) {
    #[cfg(target_os = "linux")]
    // SAFETY: the descriptor is open for as long as `file` is borrowed. A failure only costs time.
    unsafe {
        libc::sync_file_range(std::os::fd::AsRawFd::as_raw_fd(file), 0, 0, libc::SYNC_FILE_RANGE_WRITE);
    }
    #[cfg(not(target_os = "linux"))]
    let _ = file;
}

/// `pwrite`, for a library that syncs its own files. Long runs of writes start on their way to the disk meanwhile, so
/// that the sync has little left to wait for.
///
/// # Safety
/// As for `pwrite`.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
pub unsafe extern "C" fn pwrite_behind(file: i32, bytes: *const std::ffi::c_void, length: usize, at: i64) -> isize {
    use std::sync::LazyLock;
    use std::sync::mpsc::{SyncSender, sync_channel};

    const RUN_BYTES: i64 = 4 << 20;
    thread_local! {
        /// The file, start and end of this thread's latest writes that follow each other.
        static RUN: std::cell::Cell<(i32, i64, i64)> = const { std::cell::Cell::new((-1, 0, 0)) };
    }
    static RUNS: LazyLock<SyncSender<(i32, i64)>> = LazyLock::new(|| {
        let (sender, runs) = sync_channel(16);
        // SAFETY: `status` is plain data. The descriptor may have been closed or reused by now, which is harmless:
        // neither call changes a file or takes its errors. A copy would end the process's locks when it was closed.
        let start = |(file, from): (i32, i64)| unsafe {
            let mut status: libc::stat = std::mem::zeroed();
            // A file without a name is never synced.
            if libc::fstat(file, &mut status) == 0 && status.st_nlink > 0 {
                libc::sync_file_range(file, from, RUN_BYTES, libc::SYNC_FILE_RANGE_WRITE);
            }
        };
        // Without the thread, the sync does all the work.
        let _ = std::thread::Builder::new().name("write behind".into()).spawn(move || runs.iter().for_each(start));
        sender
    });

    // SAFETY: the caller's promise.
    let written = unsafe { libc::pwrite(file, bytes, length, at) };
    if written > 0 {
        let (last_file, start, end) = RUN.get();
        let (mut start, end) = (if (last_file, end) == (file, at) { start } else { at }, at + written as i64);
        // The kernel may hold the next bytes in one large page with these, which would then be written twice.
        let whole = start / RUN_BYTES * RUN_BYTES;
        if end >= whole + RUN_BYTES && end - start >= RUN_BYTES / 2 {
            let _ = RUNS.try_send((file, whole));
            start = whole + RUN_BYTES;
        }
        RUN.set((file, start, end));
    }
    written
}

/// When the file was last written, created or moved. Unlike its modification time, no copy carries this along.
pub fn changed_at(path: &Path) -> io::Result<SystemTime> {
    let metadata = path.metadata()?;
    let since_1970 =
        Duration::new(metadata.ctime().try_into().unwrap_or(0), metadata.ctime_nsec().try_into().unwrap_or(0));
    Ok(SystemTime::UNIX_EPOCH + since_1970)
}

pub fn set_read_only(path: &Path, read_only: bool) -> io::Result<()> {
    let mode = path.metadata()?.mode();
    fs::set_permissions(path, Permissions::from_mode(if read_only { mode & !0o222 } else { mode | 0o200 }))
}

/// Makes the program lead a process group of its own, so that it can be stopped with all that it starts. On Linux it
/// also dies with the thread that starts it.
pub fn start_as_group(command: &mut Command) {
    command.process_group(0);
    #[cfg(target_os = "linux")]
    // SAFETY: prctl is a bare system call, which is safe between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        });
    }
}

pub fn terminate_group(leader: &Child) {
    send(-leader.id().cast_signed(), libc::SIGTERM);
}

pub fn kill_group(leader: &Child) {
    send(-leader.id().cast_signed(), libc::SIGKILL);
}

/// Kills every process that has `variable=value` in its environment, and waits until none is left. It finds none where
/// there is no `/proc`.
pub fn kill_marked(variable: &str, value: &str) -> io::Result<()> {
    let mark = format!("{variable}={value}");
    let began = Instant::now();
    loop {
        let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
        let marked: Vec<i32> = processes
            .filter_map(|process| {
                let id = process.file_name().to_str()?.parse().ok()?;
                let environment = fs::read(process.path().join("environ")).ok()?;
                environment.split(|&byte| byte == 0).any(|entry| entry == mark.as_bytes()).then_some(id)
            })
            .collect();
        match marked.first() {
            None => return Ok(()),
            Some(id) if began.elapsed() > Duration::from_secs(10) => {
                return Err(io::Error::other(format!("process {id} will not end")));
            }
            Some(_) => marked.into_iter().for_each(|id| send(id, libc::SIGKILL)),
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn send(target: i32, signal: i32) {
    // SAFETY: kill touches no memory, and fails harmlessly for a process that has gone.
    unsafe { libc::kill(target, signal) };
}

/// Cancels at the first SIGINT or SIGTERM, and exits at once with `exit_code` at the second.
pub fn cancel_on_signals(cancel: Cancel, exit_code: i32) -> io::Result<()> {
    const SIGNALS: [i32; 2] = [libc::SIGINT, libc::SIGTERM];
    let has_come = Arc::new(AtomicBool::new(false));
    for signal in SIGNALS {
        signal_hook::flag::register_conditional_shutdown(signal, exit_code, has_come.clone())?;
        signal_hook::flag::register(signal, has_come.clone())?;
    }
    let mut signals = signal_hook::iterator::Signals::new(SIGNALS)?;
    std::thread::Builder::new().spawn(move || {
        signals.forever().next();
        loop {
            cancel.cancel();
            std::thread::sleep(Duration::from_millis(200));
        }
    })?;
    Ok(())
}

/// Makes a write past the file size limit fail like one to a full disk, rather than end the process.
pub fn survive_size_limit() -> io::Result<()> {
    signal_hook::flag::register(libc::SIGXFSZ, Arc::default()).map(drop)
}

/// Whether the terminal on standard error belongs to another job just now, as after `&` or `bg`.
pub fn is_in_background() -> bool {
    // SAFETY: neither call touches memory.
    let (foreground, own) = unsafe { (libc::tcgetpgrp(libc::STDERR_FILENO), libc::getpgrp()) };
    foreground > 0 && foreground != own
}
