//! Why a checkpoint could not be read.

use std::{fmt, io};

use crate::xml::VERSION;

#[derive(Debug)]
pub enum ReadError {
    Io(io::Error),
    /// The cause, with its line.
    Damaged(String),
    /// A later release wrote it.
    Newer {
        version: u32,
    },
}

impl ReadError {
    /// Damage in the line that follows the bytes `before`.
    pub(crate) fn after(before: &[u8], cause: impl fmt::Display) -> ReadError {
        ReadError::Damaged(format!("line {}: {cause}", memchr::memchr_iter(b'\n', before).count() + 1))
    }

    pub(crate) fn at(node: roxmltree::Node, cause: impl fmt::Display) -> ReadError {
        ReadError::after(&node.document().input_text().as_bytes()[..node.range().start], cause)
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ReadError::Io(error) => error.fmt(f),
            ReadError::Damaged(cause) => f.write_str(cause),
            ReadError::Newer { version } => {
                write!(f, "it has format version {version}, and this piton reads only up to version {VERSION}")
            }
        }
    }
}

impl std::error::Error for ReadError {}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> ReadError {
        ReadError::Io(error)
    }
}
