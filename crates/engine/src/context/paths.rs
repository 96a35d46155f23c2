//! From a path as a package writes it to one on this machine.

use std::path::PathBuf;

use piton_model::{Diagnostic, Location};

use super::{Inputs, View};

impl View<'_> {
    pub fn location(&self, location: &Location) -> Result<PathBuf, Diagnostic> {
        match location {
            Location::Path(path) => self.path(&self.setting(path)?),
            Location::Connection(name) => {
                let (value, _) = self.connection_value(name)?;
                self.path(&value).map_err(|problem| problem.context(format!("connection `{name}`")))
            }
        }
    }

    /// An absolute path. It keeps a closing separator, which marks a folder.
    pub fn path(&self, written: &str) -> Result<PathBuf, Diagnostic> {
        if written.trim().is_empty() {
            return Err(Diagnostic::new("the path is empty"));
        }
        if is_windows_path(written) {
            return map_windows_path(written, &self.facts.inputs.path_maps);
        }
        let is_from_windows = !self.site.package.checkpoint.native;
        Ok(self.site.folder().join(if is_from_windows { written.replace('\\', "/") } else { written.to_owned() }))
    }

    /// A program's argument may be anything, so it is rewritten only where it is a path that a map covers.
    pub fn mapped_argument(&self, argument: String) -> String {
        let mapped = is_windows_path(&argument).then(|| map_windows_path(&argument, &self.facts.inputs.path_maps).ok());
        mapped.flatten().map_or(argument, |path| path.display().to_string())
    }
}

/// What a footprint's name for a file starts with.
pub const FILE_RESOURCE: &str = "file ";

impl Inputs {
    /// The name under which footprints know a file. It stays the same when the package's folder moves.
    pub fn file_resource(&self, path: &std::path::Path) -> String {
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
        std::path::Path::new(&self.folder_prefix).join(portable)
    }
}

pub fn is_windows_path(path: &str) -> bool {
    matches!(path.as_bytes(), [b'\\', b'\\', ..] | [b'a'..=b'z' | b'A'..=b'Z', b':'] | [b'a'..=b'z' | b'A'..=b'Z', b':', b'\\' | b'/', ..])
}

pub fn map_windows_path(written: &str, maps: &[(String, PathBuf)]) -> Result<PathBuf, Diagnostic> {
    let parts = |path: &str| -> Vec<String> {
        path.split(['\\', '/']).filter(|part| !part.is_empty()).map(str::to_owned).collect()
    };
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
    let mut path = folder.clone();
    path.extend(&wanted[length..]);
    if written.ends_with(['\\', '/']) {
        path.push("");
    }
    Ok(path)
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
        assert_eq!(map("D:\\Data\\a.csv"), None);
    }
}
