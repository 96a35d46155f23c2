//! Reads a package's file as text.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use piton_model::{Diagnostic, SourceFile};

pub const MAX_BYTES: usize = 64 << 20;
/// Levels of XML elements, or of YAML lists and mappings.
pub const MAX_DEPTH: usize = 100;

pub fn read(path: &Path) -> Result<Arc<SourceFile>, Diagnostic> {
    let file = File::open(path).map_err(|error| Diagnostic::new(format!("cannot read {}: {error}", path.display())))?;
    read_from(file, path)
}

pub fn read_from(content: impl Read, path: &Path) -> Result<Arc<SourceFile>, Diagnostic> {
    let shown = path.display();
    let failed = |error| Diagnostic::new(format!("cannot read {shown}: {error}"));
    let mut bytes = Vec::new();
    content.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(failed)?;
    if bytes.len() > MAX_BYTES {
        return Err(Diagnostic::new(format!("{shown} is larger than the limit of {} MiB", MAX_BYTES >> 20)));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    let bad = text.find('\0').or_else(|| text.find(char::REPLACEMENT_CHARACTER).filter(|_| malformed));
    if let Some(offset) = bad {
        let line = text[..offset].split('\n').count();
        return Err(Diagnostic::new(format!("{shown} is not UTF-8 text, at line {line}"))
            .help("save it as UTF-8, or as UTF-16 with a byte order mark"));
    }
    Ok(Arc::new(SourceFile { path: in_real_folder(path).map_err(failed)?, text: text.into_owned() }))
}

/// However its folder is spelled, a package must be the same to its checkpoint.
fn in_real_folder(file: &Path) -> io::Result<PathBuf> {
    let file = std::path::absolute(file)?;
    match file.parent().zip(file.file_name()) {
        Some((folder, name)) => Ok(folder.canonicalize()?.join(name)),
        None => Ok(file),
    }
}

pub fn stem(file: &SourceFile) -> String {
    file.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
