//! Excel, Parquet and raw destinations. Each grows as a raw file, which the first two convert when they publish.

use std::path::Path;
use std::sync::atomic::Ordering;

use piton_expr::Field;
use piton_files::{excel, parquet_file, raw};
use piton_model::{Diagnostic, RawTarget, Structure};
use piton_system::durable;
use xxhash_rust::xxh3::xxh3_128;

use super::file::{FileTarget, copy_of};
use crate::restart::{Appended, Progress, Staged, Written};
use crate::run::Context;
use crate::{Overrule, Stopped};

/// What a stamp starts with. An append to a sheet has its stamp in the place of a hash.
const STAMP: &str = "stamp:";

pub enum FileWriter {
    Flat(Box<piton_flat_file::Writer>),
    Batches(Vec<Field>),
}

impl FileWriter {
    pub fn preamble(&self, header: &str, is_new: bool) -> Result<Vec<u8>, Diagnostic> {
        match self {
            FileWriter::Flat(writer) => writer.preamble(header, is_new),
            FileWriter::Batches(fields) => Ok(if is_new { raw::header(fields) } else { Vec::new() }),
        }
    }
}

impl FileTarget<'_> {
    pub(super) fn converts(&self) -> bool {
        matches!(self.format.structure(), Some(Structure::Excel { .. } | Structure::Parquet))
    }

    /// Whether the two fill sheets of different names.
    pub(super) fn has_other_sheet(&self, other: &Self) -> bool {
        let sheet = |file: &Self| match file.format.structure()? {
            Structure::Excel { part, .. } => excel::name_in(part),
            _ => None,
        };
        sheet(self).zip(sheet(other)).is_some_and(|(own, other)| own != other)
    }

    /// Looks that what is at the target can take these columns.
    pub(super) fn check_structured(&self, fields: &[Field]) -> Result<(), Diagnostic> {
        let path = self.path.display();
        match self.format.structure() {
            Some(Structure::Excel { .. }) => self.room.store(self.filling(fields)?.room()?, Ordering::Relaxed),
            Some(Structure::Raw(RawTarget::Absent)) if self.target.exists() && !self.may_have_published => {
                return Err(Diagnostic::new(format!("{path} already exists, and is to be created only once")));
            }
            Some(Structure::Raw(wanted))
                if (self.appends || *wanted == RawTarget::SameColumns)
                    && self.target.metadata().is_ok_and(|found| found.len() > 0) =>
            {
                let list = |fields: &[Field]| {
                    Vec::from_iter(fields.iter().map(|field| format!("{} {}", field.name, field.data_type))).join(", ")
                };
                let old = raw::Reader::open(&self.target)?;
                if old.fields() != fields {
                    let (old, new) = (list(old.fields()), list(fields));
                    return Err(Diagnostic::new(format!("{path} has the columns {old}, but the rows have {new}")));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn filling(&self, fields: &[Field]) -> Result<excel::Filling, Diagnostic> {
        excel::Filling::new(&self.target, &self.format, fields.to_vec(), self.appends)
    }

    /// It goes into the converted file, whose bytes would not tell which rows it was made from.
    fn stamp(&self, written: &Written) -> String {
        format!(
            "{STAMP}{:032x}",
            xxh3_128(format!("{}\0{}\0{}", self.execution, written.component, written.hash).as_bytes())
        )
    }

    pub(super) fn is_converted(&self, written: &Written) -> bool {
        match self.format.structure() {
            Some(Structure::Parquet) => parquet_file::has_stamp(&self.target, &self.stamp(written)),
            _ => excel::has_stamp(&self.target, &self.stamp(written)),
        }
    }

    pub(super) fn convert(
        &self,
        written: &Written,
        keep: bool,
        progress: &mut Progress,
        context: &Context,
    ) -> Result<(), Diagnostic> {
        let stamp = self.stamp(written);
        if self.appends {
            let appended =
                Appended { from: written.clone(), base: 0, ends_line: false, length: 0, hash: stamp.clone() };
            self.announce(appended, progress, context)?;
        }
        piton_files::replace(&self.target, &copy_of(&self.temporary), |out| {
            if let Some(Structure::Parquet) = self.format.structure() {
                return parquet_file::write(&self.temporary, written.length, &stamp, &self.path, out);
            }
            let rows = raw::Reader::open_part(&self.temporary, written.length)?;
            self.filling(rows.fields())?.write(Some(rows), written.rows, Some(&stamp), out)
        })?;
        if keep { Ok(()) } else { durable::remove_file(&self.temporary).map_err(|error| self.failed(error)) }
    }
}

impl Appended {
    pub(super) fn is_to_sheet(&self) -> bool {
        self.hash.starts_with(STAMP)
    }

    /// Whether a sheet has its rows, and they can be taken back. Changes nothing.
    pub(super) fn is_in_sheet(&self, allow_duplicates: bool) -> Result<bool, Stopped> {
        let target = &self.from.target;
        if !excel::has_stamp(target, &self.hash) {
            return Ok(false);
        }
        let is_last = excel::take_back(target, &self.hash, None)?;
        if is_last || allow_duplicates {
            return Ok(is_last);
        }
        Err(Stopped::refused(
            format!(
                "the flow appended {} rows to a sheet of {}, and other rows follow them now",
                self.from.rows,
                target.display()
            ),
            "move the workbook away; --allow-duplicates appends all the rows after what is there",
        )
        .unless(Overrule::AllowDuplicates))
    }
}

pub(super) fn take_back_from_sheet(staged: &Staged, appended: &Appended) -> Result<(), Diagnostic> {
    let target: &Path = &appended.from.target;
    excel::take_back(target, &appended.hash, Some(&copy_of(&staged.temporary))).map(drop)
}
