//! File System. Every operation can be run again after a kill, and then looks whether it has already happened.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use piton_model::{Diagnostic, FileOperation, FileSystemTask};
use piton_system::{durable, unix};

use super::Work;
use crate::context::View;
use crate::control::Stop;
use crate::definition;

pub fn run(task: &FileSystemTask, work: &Work) -> Result<(), Stop> {
    use FileOperation::*;
    let view = &work.view;
    let operation = view.setting(&task.operation)?;
    let overwrite = view.setting(&task.overwrite)?;
    let source = view.location(&task.source)?;
    let target = match (operation, &task.destination) {
        (CopyFile | MoveFile | RenameFile | CopyDirectory | MoveDirectory, Some(destination)) => {
            Some(target_of(operation, task, &source, view.location(destination)?, view)?)
        }
        (CopyFile | MoveFile | RenameFile | CopyDirectory | MoveDirectory, None) => {
            return Err(Diagnostic::new("it has no destination").into());
        }
        _ => None,
    };
    let names = (work.file_resource(&source), target.as_deref().map(|target| work.file_resource(target)));
    let intent = format!("{operation:?} {names:?}");
    // A source that has been moved no longer shows the case of its name.
    let intent = if view.site.package.checkpoint.native { intent } else { intent.to_lowercase() };
    // A start is recorded only once the checks have passed, so whatever is in the way after one is this step's own.
    let is_resumed = work.earlier().is_some_and(|earlier| earlier.intent == definition::hash(&intent));
    let cannot = |error: io::Error| {
        let to = target.as_ref().map(|target| format!(" to {}", target.display())).unwrap_or_default();
        Diagnostic::new(format!("cannot {} {}{to}: {error}", verb(operation), source.display()))
    };
    if !is_resumed {
        check(operation, task, &source, target.as_deref(), overwrite).map_err(cannot)?;
    }
    work.attempt.sessions.close_idle();
    work.touch(|footprint| {
        footprint.acts = true;
        footprint.alters.extend(names.1.clone().filter(|_| overwrite));
        footprint.writes.extend(names.1);
        if matches!(
            operation,
            MoveFile | RenameFile | MoveDirectory | DeleteFile | DeleteDirectory | DeleteDirectoryContent
        ) {
            footprint.alters.insert(names.0);
        }
    });
    work.foretell()?;
    work.begin(&intent, false)?;
    perform(operation, task, &source, target.as_deref(), work).map_err(|error| {
        if matches!(operation, MoveFile | RenameFile | CopyFile)
            && source.exists()
            && !target.as_deref().is_some_and(Path::exists)
        {
            work.withdraw();
        }
        cannot(error)
    })?;
    Ok(())
}

fn verb(operation: FileOperation) -> &'static str {
    use FileOperation::*;
    match operation {
        CopyFile | CopyDirectory => "copy",
        MoveFile | MoveDirectory => "move",
        RenameFile => "rename",
        DeleteFile | DeleteDirectory => "delete",
        DeleteDirectoryContent => "empty",
        CreateDirectory => "create",
        SetAttributes => "set the attributes of",
    }
}

fn target_of(
    operation: FileOperation,
    task: &FileSystemTask,
    source: &Path,
    destination: PathBuf,
    view: &View,
) -> Result<PathBuf, Diagnostic> {
    let is_folder = || destination.is_dir() || destination.as_os_str().as_encoded_bytes().ends_with(b"/");
    let goes_inside = match operation {
        FileOperation::MoveFile => task.into_folder || is_folder(),
        FileOperation::CopyFile => is_folder(),
        _ => false,
    };
    match source.file_name() {
        Some(name) if goes_inside => view.file_in(&destination, Path::new(name)),
        _ => Ok(destination.components().collect()),
    }
}

fn check(
    operation: FileOperation,
    task: &FileSystemTask,
    source: &Path,
    target: Option<&Path>,
    overwrite: bool,
) -> io::Result<()> {
    use FileOperation::*;
    let refuse = |cause: &str| Err(io::Error::other(cause));
    let wants_folder =
        matches!(operation, CopyDirectory | MoveDirectory | DeleteDirectory | DeleteDirectoryContent | CreateDirectory);
    match source.metadata() {
        Ok(found) if found.is_dir() != wants_folder && operation != SetAttributes => {
            return refuse(if wants_folder { "it is not a folder" } else { "it is a folder" });
        }
        Ok(_) if operation == CreateDirectory && !overwrite => return refuse("it exists already"),
        Err(error) if error.kind() == ErrorKind::NotFound && source.to_string_lossy().contains(['*', '?']) => {
            return refuse("wildcards are not expanded here; use a loop over the files");
        }
        Err(error)
            if error.kind() != ErrorKind::NotFound
                || !matches!(operation, DeleteFile | DeleteDirectory | CreateDirectory) =>
        {
            return Err(error);
        }
        _ => {}
    }
    let Some(target) = target else { return Ok(()) };
    let existing = target.ancestors().find(|above| above.exists()).unwrap_or(target);
    if existing.canonicalize()?.starts_with(source.canonicalize()?) {
        return refuse("the destination is the source, or lies inside it");
    }
    if !task.create_folders && !wants_folder && target.parent().is_some_and(|folder| !folder.is_dir()) {
        return refuse("the destination's folder does not exist");
    }
    match first_clash(source, target)? {
        Some(clash) if !overwrite => {
            refuse(&format!("{} exists already, and the step does not overwrite", clash.display()))
        }
        _ => Ok(()),
    }
}

fn first_clash(source: &Path, target: &Path) -> io::Result<Option<PathBuf>> {
    if !source.is_dir() || !target.is_dir() {
        return Ok(target.exists().then(|| target.to_owned()));
    }
    for entry in fs::read_dir(source)? {
        let entry = entry?;
        if let Some(clash) = first_clash(&entry.path(), &target.join(entry.file_name()))? {
            return Ok(Some(clash));
        }
    }
    Ok(None)
}

fn perform(
    operation: FileOperation,
    task: &FileSystemTask,
    source: &Path,
    target: Option<&Path>,
    work: &Work,
) -> io::Result<()> {
    use FileOperation::*;
    target.and_then(Path::parent).map(durable::create_folder).transpose()?;
    match (operation, target) {
        (CopyFile | CopyDirectory, Some(target)) => copy(source, target, work),
        (_, Some(target)) if source.symlink_metadata().is_err() && target.exists() => {
            durable::sync_parent(target).and_then(|()| durable::sync_parent(source))
        }
        (_, Some(target)) => match durable::rename(source, target) {
            Err(error) if matches!(error.kind(), ErrorKind::CrossesDevices | ErrorKind::DirectoryNotEmpty) => {
                copy(source, target, work).and_then(|()| remove(source))
            }
            moved => moved,
        },
        (CreateDirectory, _) => durable::create_folder(source),
        (SetAttributes, _) => unix::set_read_only(source, task.read_only),
        (DeleteDirectoryContent, _) => fs::read_dir(source)?.try_for_each(|entry| remove(&entry?.path())),
        _ => remove(source),
    }
}

/// Each file appears whole or not at all.
fn copy(source: &Path, target: &Path, work: &Work) -> io::Result<()> {
    if work.cancel.is_cancelled() {
        return Err(ErrorKind::Interrupted.into());
    }
    if source.is_dir() {
        durable::create_folder(target)?;
        return fs::read_dir(source)?.try_for_each(|entry| {
            let entry = entry?;
            copy(&entry.path(), &target.join(entry.file_name()), work)
        });
    }
    let name = target.file_name().unwrap_or_default().to_string_lossy();
    let temporary = target.with_file_name(format!(".piton-copy-{}", &definition::hash(&name)[1..]));
    let _ = fs::remove_file(&temporary);
    let copied = fs::copy(source, &temporary).and_then(|_| {
        let copy = File::open(&temporary)?;
        copy.set_modified(source.metadata()?.modified()?)?;
        copy.sync_all()?;
        durable::rename(&temporary, target)
    });
    copied.inspect_err(|_| drop(fs::remove_file(&temporary)))
}

fn remove(path: &Path) -> io::Result<()> {
    if path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        fs::remove_dir_all(path)?;
        return durable::sync_parent(path);
    }
    durable::remove_file(path)
}
