//! A flat file as an input. It resumes by seeking, once the bytes before are known to be the same.

use std::path::PathBuf;
use std::sync::Arc;

use piton_flat_file::{Position, Reader, ResumeError};
use piton_model::{Diagnostic, FileSource};

use super::{Chunk, Content, Course, Next, Verdict};
use crate::components::Source;
use crate::restart::{Mark, Reached};
use crate::run::Context;

pub struct FileInput<'a> {
    pub model: &'a FileSource,
    pub name: Arc<str>,
    windows_name: Option<String>,
    pub reader: Reader,
    pub path: PathBuf,
    swaps_dates: bool,
    /// Readers that stand at verified positions, so that no byte is hashed twice.
    placed: Vec<(Position, Reader)>,
}

impl<'a> FileInput<'a> {
    pub fn open(model: &'a FileSource, context: &Context) -> Result<Self, Diagnostic> {
        let path = context.host.path(&model.file)?;
        let reader = Reader::open(&path, &model.format)?;
        let windows_name = context.host.windows_spelling(&model.file);
        let name = path.display().to_string().into();
        Ok(Self { model, windows_name, name, reader, path, swaps_dates: false, placed: Vec::new() })
    }

    pub fn prepare(&mut self, source: &mut Source, context: &Context) -> Result<(), Diagnostic> {
        let mut parser = self.reader.parser(&source.wanted(), self.model.retain_nulls)?;
        if let Some(date) = self.reader.settle_date_order(&mut parser)? {
            self.swaps_dates = true;
            context.warn(format!(
                "{} has dates such as `{date}`, which do not fit locale {}, so all its dates are read in that order \
                 of day and month; set the file's locale, since a file with no day over 12 would be misread",
                self.name, self.model.format.locale.0
            ));
        }
        source.windows_name.clone_from(&self.windows_name);
        source.parser = Some(parser.into());
        Ok(())
    }

    pub fn verify(&mut self, reached: &Reached) -> Result<Verdict, Diagnostic> {
        let Some(position) = &reached.file else { return Ok(Verdict::Changed("it was a query before".into())) };
        if self.placed.iter().all(|(known, _)| known != position) {
            let mut reader = Reader::open(&self.path, &self.model.format)?;
            match reader.resume(position) {
                Ok(()) => self.placed.push((position.clone(), reader)),
                Err(ResumeError::Changed(how)) => return Ok(Verdict::Changed(how)),
                Err(ResumeError::Failed(problem)) => return Err(problem),
            }
        }
        if reached.swaps_dates != self.swaps_dates {
            return Ok(Verdict::Changed("its later dates now show another order of day and month".into()));
        }
        Ok(Verdict::Same)
    }

    /// None if the file has fewer rows.
    pub fn after_rows(&mut self, rows: u64) -> Result<Option<Reached>, Diagnostic> {
        let mut reader = Reader::open(&self.path, &self.model.format)?;
        let mut read = 0;
        while let Some(chunk) = reader.next_chunk(Some(rows - read))? {
            read = chunk.end().rows;
            if read == rows {
                self.placed.push((chunk.end().clone(), reader));
                return Ok(Some(reached(&self.name, chunk.end(), self.swaps_dates)));
            }
        }
        Ok(None)
    }

    pub fn read<T>(&mut self, course: &Course, consume: impl FnOnce(Next) -> T) -> Result<T, Diagnostic> {
        let placed = std::mem::take(&mut self.placed);
        if let Some(from) = course.from.as_ref().and_then(|from| from.file.as_ref()) {
            let verified = placed.into_iter().find(|(position, _)| position == from);
            self.reader = verified.expect("a flow resumes only at a position that it has verified").1;
        }
        let (reader, name, swaps_dates) = (&mut self.reader, &self.name, self.swaps_dates);
        let mut rows = course.first();
        Ok(consume(&mut || {
            let room = course.room(rows);
            let Some(text) = (if room == 0 { None } else { reader.next_chunk(Some(room))? }) else { return Ok(None) };
            let start = Mark { source: course.source, rows };
            rows = text.end().rows;
            let end = reached(name, text.end(), swaps_dates);
            Ok(Some(Chunk {
                start,
                rows: text.rows(),
                bytes: text.bytes(),
                input: name.clone(),
                end,
                content: Content::File(text.into()),
            }))
        }))
    }
}

fn reached(name: &str, position: &Position, swaps_dates: bool) -> Reached {
    Reached {
        input: name.to_owned(),
        rows: position.rows,
        file: Some(position.clone()),
        swaps_dates,
        ..Reached::default()
    }
}
