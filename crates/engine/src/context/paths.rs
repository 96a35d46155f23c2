//! From a path as a package writes it to one on this machine.

use std::path::{Path, PathBuf};

use piton_model::{Diagnostic, Location, PackageTask};

use super::{Inputs, View, letter_case};

impl View<'_> {
    pub fn location(&self, location: &Location) -> Result<PathBuf, Diagnostic> {
        match location {
            Location::Path(path) => self.path(&self.setting(path)?),
            Location::Connection(name) => {
                let value = self.written_path(name)?;
                self.path(&value).map_err(|problem| problem.context(format!("connection `{name}`")))
            }
        }
    }

    /// Where the package is that a task calls.
    pub fn called_package(&self, task: &PackageTask) -> Result<PathBuf, Diagnostic> {
        match (&self.site.package.project, &task.package) {
            (Some(project), Location::Path(name)) if task.in_project => Ok(project.join(self.setting(name)?)),
            _ => self.location(&task.package),
        }
    }

    /// An absolute path. It keeps a closing separator, which marks a folder.
    pub fn path(&self, written: &str) -> Result<PathBuf, Diagnostic> {
        let (folder, below) = self.split_path(written)?;
        if self.is_from_windows(written) { letter_case::find(&folder, &below) } else { Ok(folder.join(below)) }
    }

    /// The path before any look at the disk, which is the same whether or not the file is there.
    pub(super) fn mapped_path(&self, written: &str) -> Result<PathBuf, Diagnostic> {
        self.split_path(written).map(|(folder, below)| folder.join(below))
    }

    /// A file in a folder that [`View::path`] gave. In an SSIS package, one that is there in another case is that file.
    pub fn file_in(&self, folder: &Path, name: &Path) -> Result<PathBuf, Diagnostic> {
        if self.site.package.checkpoint.native { Ok(folder.join(name)) } else { letter_case::find(folder, name) }
    }

    /// A location's Windows path, if that is how the package writes it.
    pub fn windows_spelling(&self, location: &Location) -> Option<String> {
        let written = match location {
            Location::Path(path) => self.setting(path).ok()?,
            Location::Connection(name) => self.written_path(name).ok()?,
        };
        is_windows_path(&written).then_some(written)
    }

    /// A program's argument may be anything, so it is rewritten only where it is a path that a map covers, alone or
    /// after an option such as `-o` or `--input=`.
    pub fn mapped_argument(&self, argument: String) -> String {
        let is_option = |before: &str| {
            before.is_empty()
                || !before.contains(char::is_whitespace) && (before.starts_with(['-', '/']) || before.ends_with('='))
        };
        let mut cuts = argument.char_indices().map(|(at, _)| argument.split_at(at));
        let found = cuts.find(|(_, path)| is_windows_path(path)).filter(|(before, _)| is_option(before));
        let mapped = found.and_then(|(before, path)| Some(format!("{before}{}", self.path(path).ok()?.display())));
        mapped.unwrap_or(argument)
    }

    fn is_from_windows(&self, written: &str) -> bool {
        !self.site.package.checkpoint.native || is_windows_path(written)
    }

    /// A folder of this machine, and the part of the path that the package spells.
    fn split_path(&self, written: &str) -> Result<(PathBuf, PathBuf), Diagnostic> {
        if written.trim().is_empty() {
            return Err(Diagnostic::new("the path is empty"));
        }
        if is_windows_path(written) {
            return split_windows_path(written, &self.facts.inputs.path_maps);
        }
        let below = if self.is_from_windows(written) { written.replace('\\', "/") } else { written.to_owned() };
        Ok((self.site.folder().to_owned(), below.into()))
    }
}

/// What a footprint's name for a file starts with.
pub const FILE_RESOURCE: &str = "file ";

impl Inputs {
    /// The name under which footprints know a file. It stays the same when the package's folder moves.
    pub fn file_resource(&self, path: &Path) -> String {
        let path: PathBuf = path.components().collect();
        format!("{FILE_RESOURCE}{}", self.portable(&path.to_string_lossy()))
    }

    /// The file behind a name in a footprint, unless that is a table's.
    pub fn resource_file(&self, name: &str) -> Option<PathBuf> {
        Some(self.restored(name.strip_prefix(FILE_RESOURCE)?).components().collect())
    }

    pub fn portable(&self, text: &str) -> String {
        let is_named_so = text.contains(&self.folder_prefix);
        text.replace(if is_named_so { &self.folder_prefix } else { &self.real_folder_prefix }, "./")
    }

    /// The path that [`Inputs::portable`] was given.
    pub(super) fn restored(&self, portable: &str) -> PathBuf {
        Path::new(&self.folder_prefix).join(portable)
    }
}

/// A path from the command line, which may be a Windows one.
pub fn local_path(written: &str, maps: &[(String, PathBuf)]) -> Result<PathBuf, Diagnostic> {
    if is_windows_path(written) { map_windows_path(written, maps) } else { Ok(written.replace('\\', "/").into()) }
}

pub fn is_windows_path(path: &str) -> bool {
    matches!(path.as_bytes(), [b'\\', b'\\', ..] | [b'a'..=b'z' | b'A'..=b'Z', b':'] | [b'a'..=b'z' | b'A'..=b'Z', b':', b'\\' | b'/', ..])
}

/// The drive or server, then each name. As on Windows, `..` drops the name before it without a look at the disk.
fn parts(path: &str) -> Vec<&str> {
    let path = [r"\\?\UNC\", r"\\?\"].iter().find_map(|prefix| path.strip_prefix(prefix)).unwrap_or(path);
    let mut parts = Vec::new();
    for part in path.split(['\\', '/']) {
        match part {
            "" | "." => {}
            ".." => parts.truncate(parts.len().saturating_sub(1).max(1)),
            name => parts.push(name),
        }
    }
    parts
}

pub fn map_windows_path(written: &str, maps: &[(String, PathBuf)]) -> Result<PathBuf, Diagnostic> {
    split_windows_path(written, maps).and_then(|(folder, below)| letter_case::find(&folder, &below))
}

fn split_windows_path(written: &str, maps: &[(String, PathBuf)]) -> Result<(PathBuf, PathBuf), Diagnostic> {
    let wanted = parts(written);
    let (length, folder) = maps
        .iter()
        .map(|(prefix, folder)| (parts(prefix), folder))
        .filter(|(prefix, _)| {
            prefix.len() <= wanted.len()
                && prefix.iter().zip(&wanted).all(|(a, b)| a.to_lowercase() == b.to_lowercase())
        })
        .map(|(prefix, folder)| (prefix.len(), folder))
        .max_by_key(|(length, _)| *length)
        .ok_or_else(|| {
            let folder = written.rsplit_once(['\\', '/']).map_or(written, |(folder, _)| folder);
            Diagnostic::new(format!("`{written}` is a Windows path, and no --map-path covers it"))
                .help(format!("add --map-path '{folder}=/a/folder/here'"))
        })?;
    let mut below: PathBuf = wanted[length..].iter().collect();
    if written.ends_with(['\\', '/']) {
        below.push("");
    }
    Ok((folder.clone(), below))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_whole_prefix_wins_whatever_its_case() {
        let maps = [
            ("c:\\".to_owned(), "/c".into()),
            ("C:\\Data\\".to_owned(), "/data".into()),
            ("\\\\nas\\in".to_owned(), "/nas".into()),
        ];
        let map = |path| map_windows_path(path, &maps).map(|path| path.to_string_lossy().into_owned()).ok();
        assert_eq!(map("c:\\DATA\\In\\a.csv").as_deref(), Some("/data/In/a.csv"));
        assert_eq!(map("C:/Database/").as_deref(), Some("/c/Database/"));
        assert_eq!(map("\\\\NAS\\in\\a.csv").as_deref(), Some("/nas/a.csv"));
        assert_eq!(map(r"C:\Data\\In\.\..\..\..\a.csv").as_deref(), Some("/c/a.csv"));
        assert_eq!(map(r"\\?\UNC\nas\in\a.csv").as_deref(), Some("/nas/a.csv"));
        assert_eq!(map(r"\\?\C:\Data\a.csv").as_deref(), Some("/data/a.csv"));
        assert_eq!(map("D:\\Data\\a.csv"), None);
    }
}
