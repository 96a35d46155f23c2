//! Delimited and fixed-width files, read and written in chunks.
//!
//! A [`Reader`] makes one serial pass that hashes the file and finds its rows and delimiters. A [`Parser`] turns each
//! [`Chunk`] into columns on any thread. It uses the delimiters that the reader found, so the two cannot disagree.

mod cells;
mod chunk;
mod code_page;
mod cut;
mod date_order;
mod header;
mod input;
mod parser;
mod reader;
mod scan;
mod simd;
mod syntax;
mod walk;
mod writer;

pub use chunk::{Chunk, Position};
pub use parser::{Parsed, Parser};
pub use reader::{CHUNK_BYTES, ROW_LIMIT_BYTES, Reader, ResumeError};
pub use writer::Writer;
