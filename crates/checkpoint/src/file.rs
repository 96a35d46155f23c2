//! Reading, replacing and removing the checkpoint file.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use encoding_rs::{DecoderResult, Encoding, UTF_8};
use piton_system::durable;

use crate::{ReadError, RunState, live, xml};

/// The root element must start within this many bytes, so that a huge foreign file is refused unread.
const HEAD_LENGTH: u64 = 16 * 1024;
/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// None if there is no file. Another process may be writing it meanwhile.
pub fn read(path: &Path) -> Result<Option<RunState>, ReadError> {
    let (mut file, mut bytes) = match open_head(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        opened => opened?,
    };
    check_head(&bytes)?;
    file.read_to_end(&mut bytes)?;
    from_bytes(&bytes).map(Some)
}

/// Reads either form.
pub fn from_bytes(bytes: &[u8]) -> Result<RunState, ReadError> {
    live::read(bytes)?.map_or_else(|| xml::read(&decode(bytes)?), Ok)
}

/// Whether the file's root element is that of a checkpoint, of any version.
pub fn is_checkpoint(path: &Path) -> bool {
    path.is_file()
        && open_head(path).is_ok_and(|(_, head)| matches!(check_head(&head), Ok(()) | Err(ReadError::Newer { .. })))
}

/// Writes the orderly form, which people may edit.
pub fn write(path: &Path, state: &RunState) -> io::Result<()> {
    durable::replace(&follow_links(path), orderly_text(state)?.as_bytes()).map(drop)
}

pub fn orderly_text(state: &RunState) -> io::Result<String> {
    Ok(xml::snapshot(state)? + xml::CLOSING_TAG)
}

/// Succeeds if the file is already gone.
pub fn remove(path: &Path) -> io::Result<()> {
    let path = follow_links(path);
    // The checkpoint goes last, so that after a crash in between something still leads here.
    durable::remove_file(&durable::temporary(&path))?;
    durable::remove_file(&path)
}

/// The file that a symbolic link stands for, even one that does not exist yet. A rename would replace the link itself.
pub(crate) fn follow_links(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else { break };
        path.pop();
        path.push(target);
    }
    path
}

fn open_head(path: &Path) -> io::Result<(File, Vec<u8>)> {
    let file = File::open(path)?;
    let mut head = Vec::new();
    (&file).take(HEAD_LENGTH).read_to_end(&mut head)?;
    Ok((file, head))
}

fn check_head(head: &[u8]) -> Result<(), ReadError> {
    xml::check_root(&UTF_8.decode(head).0)
}

fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, ReadError> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let bytes = &bytes[mark..];
    encoding.decode_without_bom_handling_and_without_replacement(bytes).ok_or_else(|| {
        let mut valid = String::with_capacity(bytes.len() * 2);
        let mut decoder = encoding.new_decoder_without_bom_handling();
        let _: (DecoderResult, usize) = decoder.decode_to_string_without_replacement(bytes, &mut valid, true);
        ReadError::after(valid.as_bytes(), format_args!("the text is not valid {}", encoding.name()))
    })
}
