//! The replaced calls of libc.

use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};
use std::mem::{self, MaybeUninit};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fs, slice};

use libc::{AT_FDCWD, iovec, mode_t, off_t, off64_t};

use crate::injector::{OpenFile, Operation, intercept};

/// Defines each function as libc's own, behind the injector. The expression says which operation a call is, if any.
macro_rules! replace {
    ($($name:ident($($argument:ident: $kind:ty),*) -> $result:ty = $operation:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $kind),*) -> $result {
            type Call = unsafe extern "C" fn($($kind),*) -> $result;
            static REAL: OnceLock<Call> = OnceLock::new();
            // SAFETY: libc's function of this name has this signature, and the caller keeps its contract, which covers
            // the pointers that `$operation` reads.
            unsafe {
                let name = concat!(stringify!($name), "\0").as_ptr().cast();
                let real = REAL.get_or_init(|| mem::transmute::<*mut c_void, Call>(libc::dlsym(libc::RTLD_NEXT, name)));
                intercept(|| $operation, || real($($argument),*) as isize) as $result
            }
        }
    )*};
}

type Name = *const c_char;

// The mode of `open` is variadic, which Linux's calling conventions pass like any other argument.
replace! {
    open(name: Name, flags: c_int, mode: mode_t) -> c_int = opening(AT_FDCWD, name, flags);
    open64(name: Name, flags: c_int, mode: mode_t) -> c_int = opening(AT_FDCWD, name, flags);
    openat(at: c_int, name: Name, flags: c_int, mode: mode_t) -> c_int = opening(at, name, flags);
    openat64(at: c_int, name: Name, flags: c_int, mode: mode_t) -> c_int = opening(at, name, flags);

    write(to: c_int, bytes: *const u8, length: usize) -> isize = sending(bytes, length, to).or_else(|| writing(to));
    send(to: c_int, bytes: *const u8, length: usize, flags: c_int) -> isize = sending(bytes, length, to);
    writev(to: c_int, parts: *const iovec, count: c_int) -> isize = (0..count as usize)
        .find_map(|index| sending((*parts.add(index)).iov_base.cast(), (*parts.add(index)).iov_len, to))
        .or_else(|| writing(to));
    pwrite(to: c_int, bytes: *const u8, length: usize, offset: off_t) -> isize = writing(to);
    pwrite64(to: c_int, bytes: *const u8, length: usize, offset: off64_t) -> isize = writing(to);
    sendfile(to: c_int, from: c_int, offset: *mut off_t, length: usize) -> isize = writing(to);
    sendfile64(to: c_int, from: c_int, offset: *mut off64_t, length: usize) -> isize = writing(to);
    copy_file_range(from: c_int, start: *mut off64_t, to: c_int, offset: *mut off64_t, length: usize, flags: c_uint)
        -> isize = writing(to);
    ftruncate(file: c_int, length: off_t) -> c_int = open_file(file).map(Operation::Truncate);
    ftruncate64(file: c_int, length: off64_t) -> c_int = open_file(file).map(Operation::Truncate);
    fsync(file: c_int) -> c_int = open_file(file).map(Operation::Sync);
    fdatasync(file: c_int) -> c_int = open_file(file).map(Operation::Sync);

    rename(from: Name, to: Name) -> c_int = renaming(AT_FDCWD, from, AT_FDCWD, to);
    renameat(from_at: c_int, from: Name, to_at: c_int, to: Name) -> c_int = renaming(from_at, from, to_at, to);
    renameat2(from_at: c_int, from: Name, to_at: c_int, to: Name, flags: c_uint) -> c_int =
        renaming(from_at, from, to_at, to);
    linkat(from_at: c_int, from: Name, to_at: c_int, to: Name, flags: c_int) -> c_int =
        named(to_at, to, false).map(Operation::Create);
    mkdir(name: Name, mode: mode_t) -> c_int = named(AT_FDCWD, name, false).map(Operation::MakeFolder);
    unlink(name: Name) -> c_int = named(AT_FDCWD, name, true).map(Operation::Remove);
    unlinkat(at: c_int, name: Name, flags: c_int) -> c_int = named(at, name, true).map(Operation::Remove);
    rmdir(name: Name) -> c_int = named(AT_FDCWD, name, true).map(Operation::Remove);
}

/// Allocates nothing, since a signal handler may be writing to a pipe.
fn file_type(descriptor: c_int) -> Option<mode_t> {
    let mut status = MaybeUninit::uninit();
    // SAFETY: `fstat` fills `status` when it succeeds.
    unsafe { (libc::fstat(descriptor, status.as_mut_ptr()) == 0).then(|| status.assume_init().st_mode & libc::S_IFMT) }
}

fn open_file(descriptor: c_int) -> Option<OpenFile> {
    file_type(descriptor).filter(|kind| [libc::S_IFREG, libc::S_IFDIR].contains(kind))?;
    Some(OpenFile { descriptor, path: fs::read_link(format!("/proc/self/fd/{descriptor}")).ok()? })
}

fn writing(descriptor: c_int) -> Option<Operation> {
    open_file(descriptor).map(Operation::Write)
}

unsafe fn sending(bytes: *const u8, length: usize, descriptor: c_int) -> Option<Operation> {
    if length < "COMMIT".len() || file_type(descriptor)? != libc::S_IFSOCK {
        return None;
    }
    // SAFETY: these are the bytes that the caller is sending.
    memchr::memmem::find(unsafe { slice::from_raw_parts(bytes, length) }, b"COMMIT").map(|_| Operation::Commit)
}

unsafe fn opening(at: c_int, name: Name, flags: c_int) -> Option<Operation> {
    let has = |flag| flags & flag != 0;
    if !has(libc::O_CREAT | libc::O_TRUNC) {
        return None;
    }
    // SAFETY: the caller passes a C string.
    let path = unsafe { resolve(at, name) }?;
    let changes = if path.exists() { has(libc::O_TRUNC) && !has(libc::O_EXCL) } else { has(libc::O_CREAT) };
    changes.then_some(Operation::Create(path))
}

unsafe fn renaming(from_at: c_int, from: Name, to_at: c_int, to: Name) -> Option<Operation> {
    // SAFETY: the caller passes C strings.
    unsafe { Some(Operation::Rename(resolve(from_at, from)?, resolve(to_at, to)?)) }
}

/// None for a call that is bound to fail because the name is, or is not, in use.
unsafe fn named(at: c_int, name: Name, must_exist: bool) -> Option<PathBuf> {
    // SAFETY: the caller passes a C string.
    unsafe { resolve(at, name) }.filter(|path| path.symlink_metadata().is_ok() == must_exist)
}

unsafe fn resolve(at: c_int, name: Name) -> Option<PathBuf> {
    // SAFETY: the caller passes a C string.
    let name = Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(name) }.to_bytes()));
    let path = if at == AT_FDCWD { Path::new(".").join(name) } else { open_file(at)?.path.join(name) };
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}
