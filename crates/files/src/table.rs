//! One interface to the rows of every kind of file.

use std::path::PathBuf;
use std::sync::Arc;

use piton_expr::{Computed, DataType, Field};
use piton_model::{Diagnostic, FileFormat, Structure, StructuredLayout, pick};
use xxhash_rust::xxh3::Xxh3;

use crate::block::{Block, Values};
use crate::grid::Grid;
use crate::{excel, parquet_file, raw, xml};

#[derive(Clone)]
pub enum Origin {
    File(PathBuf),
    /// An XML document.
    Text(Arc<str>),
}

pub struct Request {
    pub origin: Origin,
    /// A structured one, whose settings are all fixed.
    pub format: FileFormat,
    /// The columns that the package names, unless it takes them all.
    pub listed: Option<Vec<String>>,
}

impl Request {
    pub(crate) fn layout(&self) -> &StructuredLayout {
        self.format.structured().expect("flat files have their own reader")
    }
}

/// A file that gives whole columns.
pub(crate) trait Batches: Send {
    /// Always asked for the same columns.
    fn next(&mut self, wanted: &[usize]) -> Result<Option<(Vec<Computed>, usize)>, Diagnostic>;
}

enum Rows {
    Grid(Grid),
    /// With the part of a batch that has not been given yet.
    Batches(Box<dyn Batches>, Option<Block>),
}

pub struct Table {
    /// For messages.
    pub name: String,
    pub fields: Vec<Field>,
    rows: Rows,
    read: u64,
    /// One for each wanted column, so that the digest does not depend on where blocks end.
    hashers: Vec<Xxh3>,
}

impl Table {
    pub fn open(request: &Request) -> Result<Self, Diagnostic> {
        let layout = request.layout();
        let texts = |names: Vec<String>| names.into_iter().map(|name| Field { name, data_type: DataType::STRING });
        let mut name = request.origin.name();
        let (mut fields, rows): (Vec<_>, _) = match (&layout.structure, &request.origin) {
            (Structure::Xml(xml), _) => {
                let (names, grid) = xml::open(request, xml)?;
                (texts(names).collect(), Rows::Grid(grid))
            }
            (_, Origin::Text(_)) => return Err(Diagnostic::new("only XML can be read from text")),
            (Structure::Excel { part, .. }, Origin::File(path)) => {
                let (sheet, names, grid) = excel::open(path, part, request)?;
                name = sheet;
                (texts(names).collect(), Rows::Grid(grid))
            }
            (Structure::Parquet, Origin::File(path)) => {
                let reader = parquet_file::Reader::open(path)?;
                (reader.fields.clone(), Rows::Batches(Box::new(reader), None))
            }
            (Structure::Raw(_), Origin::File(path)) => {
                let reader = raw::Reader::open(path)?;
                (reader.fields().to_vec(), Rows::Batches(Box::new(reader), None))
            }
        };
        for (column, data_type) in &layout.values.types {
            let place = pick(fields.iter().map(|field| field.name.as_str()), column, &name)?;
            fields[place].data_type = *data_type;
        }
        Ok(Table { name, fields, rows, read: 0, hashers: Vec::new() })
    }

    /// From one row to `most`, or None at the end. `wanted` are places in `fields`, the same in every call.
    pub fn next(&mut self, wanted: &[usize], most: usize) -> Result<Option<Block>, Diagnostic> {
        let block = match &mut self.rows {
            Rows::Grid(grid) => grid.next(wanted, most)?,
            Rows::Batches(batches, rest) => {
                while rest.as_ref().is_none_or(|rest| rest.rows == 0) {
                    let Some((columns, rows)) = batches.next(wanted)? else { return Ok(None) };
                    *rest = Some(Block::of_columns(columns, rows, self.read));
                }
                rest.as_mut().map(|rest| rest.take_front(most))
            }
        };
        if let Some(block) = &block {
            self.read += block.rows as u64;
            self.hashers.resize_with(wanted.len(), Xxh3::default);
            block.columns.iter().zip(&mut self.hashers).for_each(|(values, hasher)| Values::hash(values, hasher));
        }
        Ok(block)
    }

    pub fn rows_read(&self) -> u64 {
        self.read
    }

    /// Of the wanted values so far. It stays the same when a file is saved again, or changed further on.
    pub fn digest(&self) -> String {
        let mut all = Xxh3::default();
        self.hashers.iter().for_each(|hasher| all.update(&hasher.digest128().to_le_bytes()));
        format!("xxh3-128:{:032x}", all.digest128())
    }
}

impl Origin {
    pub fn name(&self) -> String {
        match self {
            Origin::File(path) => path.display().to_string(),
            Origin::Text(_) => "the XML text".to_owned(),
        }
    }
}

impl Batches for raw::Reader {
    fn next(&mut self, wanted: &[usize]) -> Result<Option<(Vec<Computed>, usize)>, Diagnostic> {
        let pick = |batch: piton_expr::Batch| {
            (wanted.iter().map(|&place| batch.columns[place].clone().into()).collect(), batch.rows)
        };
        Ok(self.next_batch()?.map(pick))
    }
}
