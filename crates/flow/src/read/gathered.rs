//! The rows that come out of a sort, aggregate or join, as an input. It is read once, from its first row.

use std::sync::Arc;

use piton_gather::Gather;
use piton_model::Diagnostic;

use super::{Chunk, Content, Course, Next};
use crate::restart::{Mark, Reached};
use crate::run::Context;

pub struct GatheredInput {
    pub name: Arc<str>,
    gather: Arc<dyn Gather>,
}

impl GatheredInput {
    pub fn new(component: &str, gather: Arc<dyn Gather>) -> Self {
        Self { name: format!("what `{component}` gives").into(), gather }
    }

    pub fn read<T>(
        &self,
        course: &Course,
        context: &Context,
        consume: impl FnOnce(Next) -> T,
    ) -> Result<T, Diagnostic> {
        let mut drain = self.gather.finish(context.host.cancel())?;
        let mut rows = 0;
        Ok(consume(&mut || {
            let Some(part) = drain.next(course.room(rows) as usize)? else { return Ok(None) };
            let start = Mark { source: course.source, rows };
            rows += part.rows() as u64;
            Ok(Some(Chunk {
                start,
                rows: part.rows(),
                bytes: part.bytes(),
                input: self.name.clone(),
                end: Reached { input: self.name.to_string(), rows, gathered: true, ..Reached::default() },
                content: Content::Gathered(part),
            }))
        }))
    }
}
