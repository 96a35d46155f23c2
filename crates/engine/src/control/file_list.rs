//! Lists the files of a Foreach loop, and tells whether one has changed.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use piton_checkpoint::{FileStamp, ListedFile};
use piton_model::{Diagnostic, FileEnumerator};
use xxhash_rust::xxh3::Xxh3;

use crate::context::{Site, View, is_windows_path};

pub struct Listing {
    pub folder: PathBuf,
    /// The folder as the package wrote it, where the loop's variable is to get Windows paths.
    pub windows_folder: Option<String>,
    pub pattern: String,
    recurse: bool,
    windows_wildcards: bool,
}

impl Listing {
    pub fn new(files: &FileEnumerator, view: &View) -> Result<Self, Diagnostic> {
        let (folder, pattern) = (view.setting(&files.folder)?, view.setting(&files.pattern)?);
        let separators: &[char] = if files.windows_wildcards { &['/', '\\'] } else { &['/'] };
        let (above, name) = pattern.split_at(pattern.rfind(separators).map_or(0, |separator| separator + 1));
        if above.contains(['*', '?']) {
            return Err(Diagnostic::new(format!("`{pattern}` has a wildcard in a folder's name"))
                .help("keep wildcards to the file's name, and set `recurse` to look in the folders below"));
        }
        let written = match (folder.is_empty(), above.is_empty()) {
            (true, true) if !files.windows_wildcards => ".".to_owned(),
            (true, _) => above.to_owned(),
            (false, _) => format!("{}/{above}", folder.trim_end_matches(separators)),
        };
        let windows_folder = (files.windows_wildcards && is_windows_path(&written))
            .then(|| written.replace('/', "\\").trim_end_matches('\\').to_owned());
        Ok(Self { windows_folder, ..Self::at(view.path(&written)?.components().collect(), name, files, view)? })
    }

    pub fn at(folder: PathBuf, pattern: &str, files: &FileEnumerator, view: &View) -> Result<Self, Diagnostic> {
        let recurse = view.setting(&files.recurse)?;
        Ok(Self {
            folder,
            windows_folder: None,
            pattern: pattern.to_owned(),
            recurse,
            windows_wildcards: files.windows_wildcards,
        })
    }

    /// One folder's files, without those below it.
    pub fn flat(folder: PathBuf, pattern: &str, windows_wildcards: bool) -> Self {
        Self { folder, windows_folder: None, pattern: pattern.to_owned(), recurse: false, windows_wildcards }
    }

    /// Relative to the package where it can be, so that the run can move with its folder.
    pub fn recorded_folder(&self, view: &View) -> PathBuf {
        self.folder.strip_prefix(view.site.folder()).unwrap_or(&self.folder).to_owned()
    }

    /// In the order of their names, ignoring case.
    pub fn list(&self) -> Result<Vec<ListedFile>, Diagnostic> {
        let mut files = Vec::new();
        let mut folders = vec![PathBuf::new()];
        while let Some(below) = folders.pop() {
            let folder = self.folder.join(&below);
            let unreadable = |error| Diagnostic::new(format!("cannot list the folder {}: {error}", folder.display()));
            for entry in fs::read_dir(&folder).map_err(unreadable)? {
                let entry = entry.map_err(unreadable)?;
                let name = entry.file_name();
                // A link to a folder is not followed, since it may lead in a circle.
                if entry.file_type().map_err(unreadable)?.is_dir() {
                    folders.extend(self.recurse.then(|| below.join(name)));
                } else if self.matches(&name.to_string_lossy()) && !entry.path().is_dir() {
                    if below.join(&name).to_str().is_none() {
                        return Err(Diagnostic::new(format!("the name of {} is not UTF-8", entry.path().display()))
                            .help("rename it"));
                    }
                    files.push(below.join(name));
                }
            }
        }
        files.sort_by_cached_key(|path| (path.to_string_lossy().to_lowercase(), path.clone()));
        Ok(files.into_iter().map(|path| ListedFile { path, stamp: None }).collect())
    }

    pub fn matches(&self, name: &str) -> bool {
        // As in a shell; this also keeps out the temporary files of piton and of copying tools.
        if name.starts_with('.') && !self.pattern.starts_with('.') {
            return false;
        }
        let (pattern, name) = (self.pattern.to_lowercase(), name.to_lowercase());
        let is_match = |pattern: &str, name: &str| {
            wildcard_match(&pattern.chars().collect::<Vec<_>>(), &name.chars().collect::<Vec<_>>())
        };
        if is_match(&pattern, &name) {
            return true;
        }
        match (pattern.rsplit_once('.'), name.rsplit_once('.')) {
            _ if !self.windows_wildcards => false,
            _ if pattern.is_empty() => true,
            (Some((stem, "*" | "")), None) => is_match(stem, &name),
            (Some((stem, wanted)), Some((own_stem, extension))) => {
                stem.contains('*') && wanted.len() == 3 && extension.starts_with(wanted) && is_match(stem, own_stem)
            }
            _ => false,
        }
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.folder.join(&self.pattern).display().fmt(f)
    }
}

/// A listed file's full path.
pub fn locate(site: &Site, recorded_folder: &Path, file: &Path) -> PathBuf {
    site.folder().join(recorded_folder).join(file)
}

fn wildcard_match(pattern: &[char], name: &[char]) -> bool {
    let (mut in_pattern, mut in_name) = (0, 0);
    let mut last_star = None;
    while in_name < name.len() {
        match (pattern.get(in_pattern), last_star) {
            (Some('*'), _) => {
                in_pattern += 1;
                last_star = Some((in_pattern, in_name));
            }
            (Some(&wanted), _) if wanted == '?' || wanted == name[in_name] => {
                (in_pattern, in_name) = (in_pattern + 1, in_name + 1)
            }
            (_, Some((after_star, swallowed))) => {
                (in_pattern, in_name) = (after_star, swallowed + 1);
                last_star = Some((in_pattern, in_name));
            }
            (_, None) => return false,
        }
    }
    pattern[in_pattern..].iter().all(|&rest| rest == '*')
}

/// None if the file is gone.
pub fn stamp(path: &Path, with_hash: bool) -> Result<Option<FileStamp>, Diagnostic> {
    let metadata = match path.metadata() {
        Ok(metadata) => metadata,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(Diagnostic::new(format!("cannot look at {}: {error}", path.display()))),
    };
    let since_1970 = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let modified = since_1970.and_then(|time| i64::try_from(time.as_nanos()).ok()).unwrap_or(0);
    // A loop may never read its files, so one that cannot be read is known by its size and time alone.
    let hash = (with_hash && metadata.is_file()).then(|| hash_file(path).ok()).flatten();
    Ok(Some(FileStamp { length: metadata.len(), modified, hash }))
}

/// Whether the file is there and differs from its stamp. A copy with a new time is the same.
pub fn has_changed(path: &Path, then: &FileStamp) -> Result<bool, Diagnostic> {
    Ok(stamp(path, false)?.is_some_and(|now| {
        now.length != then.length
            || (now.modified != then.modified && (then.hash.is_none() || hash_file(path).ok() != then.hash))
    }))
}

fn hash_file(path: &Path) -> io::Result<String> {
    let mut reader = BufReader::with_capacity(128 << 10, File::open(path)?);
    let mut hasher = Xxh3::new();
    loop {
        let bytes = reader.fill_buf()?;
        if bytes.is_empty() {
            return Ok(format!("{:016x}", hasher.digest()));
        }
        hasher.update(bytes);
        let length = bytes.len();
        reader.consume(length);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_ignore_case_and_follow_windows_only_when_asked() {
        let cases = [
            ("*.csv", "A.CSV", true, true),
            ("*.xls", "a.xlsx", false, true),
            ("*.*", "README", false, true),
            ("*.", "README", false, true),
            ("*.", "a.csv", false, false),
            ("a?c*", "abc", true, true),
            ("*a*b", "xaxbxb", true, true),
            ("*.csv", "a.csv.bak", false, false),
            ("*", ".hidden", false, false),
        ];
        for (pattern, name, plain, windows) in cases {
            let matches = |windows_wildcards| {
                Listing {
                    folder: PathBuf::new(),
                    windows_folder: None,
                    pattern: pattern.to_owned(),
                    recurse: false,
                    windows_wildcards,
                }
                .matches(name)
            };
            assert_eq!((matches(false), matches(true)), (plain, windows), "{pattern} on {name}");
        }
    }
}
