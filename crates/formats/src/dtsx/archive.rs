//! An .ispac: a zip file, whose entries are read into memory and never written out.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use piton_model::{Diagnostic, SourceFile};
use zip::ZipArchive;

use crate::source;

const MAX_UNPACKED: u64 = 1 << 30;
const MAX_ENTRIES: usize = 10_000;

pub struct Archive {
    path: PathBuf,
    zip: ZipArchive<BufReader<File>>,
    /// By their places in the file, with escapes such as `%20` read.
    names: Vec<String>,
}

impl Archive {
    pub fn open(path: &Path) -> Result<Self, Diagnostic> {
        let shown = path.display();
        let file = File::open(path).map_err(|error| Diagnostic::new(format!("cannot read {shown}: {error}")))?;
        let damaged = |error| Diagnostic::new(format!("{shown} is not an .ispac, which is a zip file: {error}"));
        let mut zip = ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
        if zip.len() > MAX_ENTRIES {
            return Err(Diagnostic::new(format!("{shown} has more than the limit of {MAX_ENTRIES} entries")));
        }
        let (mut names, mut unpacked) = (Vec::new(), 0_u64);
        for index in 0..zip.len() {
            let entry = zip.by_index_raw(index).map_err(damaged)?;
            unpacked = unpacked.saturating_add(entry.size());
            names.push(percent_encoding::percent_decode(entry.name_raw()).decode_utf8_lossy().into_owned());
        }
        if unpacked > MAX_UNPACKED {
            let limit = MAX_UNPACKED >> 30;
            return Err(Diagnostic::new(format!("{shown} unpacks to more than the limit of {limit} GiB")));
        }
        let is_outside =
            |name: &&String| name.starts_with(['/', '\\']) || name.split(['/', '\\']).any(|part| part == "..");
        if let Some(name) = names.iter().find(is_outside) {
            return Err(Diagnostic::new(format!("{shown} has the entry `{name}`, which leads out of it")));
        }
        Ok(Self { path: path.to_owned(), zip, names })
    }

    /// A project has no folders.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.names.iter().filter(|name| !name.contains(['/', '\\']))
    }

    pub fn read(&mut self, name: &str) -> Result<Arc<SourceFile>, Diagnostic> {
        let path = self.path.join(name);
        let index = self.names.iter().position(|known| known == name).unwrap_or(self.names.len());
        let entry = self.zip.by_index(index);
        let entry = entry.map_err(|error| Diagnostic::new(format!("cannot read {}: {error}", path.display())))?;
        // An entry that understates its size is cut off there, and so fails to parse.
        let stated = entry.size();
        source::read_from(entry.take(stated.saturating_add(1)), &path)
    }
}
