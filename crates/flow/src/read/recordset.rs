//! A recordset, such as a cache, as a lookup's reference.

use std::sync::Arc;

use piton_expr::{Batch, DataType, Field};
use piton_model::Diagnostic;

use super::{Chunk, Content, MOST_ROWS, Next};
use crate::restart::{Mark, Reached};
use crate::run::Context;

pub struct RecordsetInput {
    pub name: Arc<str>,
    pub fields: Vec<Field>,
    rows: Arc<Batch>,
}

impl RecordsetInput {
    pub fn open(variable: &str, context: &Context) -> Result<Self, Diagnostic> {
        let rows = context.host.recordset(variable)?;
        let fields = rows.names.iter().zip(&rows.columns);
        let fields = fields.map(|(name, column)| Field { name: name.clone(), data_type: column.data_type }).collect();
        Ok(Self { name: variable.rsplit("::").next().unwrap_or(variable).into(), fields, rows })
    }

    pub fn read<T>(&self, wanted: &[(usize, DataType)], consume: impl FnOnce(Next) -> T) -> T {
        let mut starts = (0..self.rows.rows).step_by(MOST_ROWS);
        consume(&mut || {
            Ok(starts.next().map(|start| {
                let rows = MOST_ROWS.min(self.rows.rows - start);
                let columns = wanted.iter().map(|&(field, _)| self.rows.columns[field].slice(start, rows).into());
                Chunk {
                    start: Mark { source: 0, rows: start as u64 },
                    rows,
                    bytes: 0,
                    input: self.name.clone(),
                    end: Reached::default(),
                    content: Content::Query { columns: columns.collect(), bad_key: None },
                }
            }))
        })
    }
}
