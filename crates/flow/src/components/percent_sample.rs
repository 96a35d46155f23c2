//! Percentage Sampling. A row's fate is a hash of the seed and its place in the input, so a resume chooses alike.

use arrow_buffer::BooleanBuffer;
use piton_model::{self as model, Diagnostic, Output};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Transform;
use crate::pass::{BadRow, Outlet};
use crate::rows::Rows;
use crate::run::Context;

pub struct PercentSample {
    model: model::PercentSample,
    percent: u64,
    seed: u64,
}

impl PercentSample {
    pub fn plan(model: &model::PercentSample) -> Result<Self, Diagnostic> {
        let percent = checked(model.percent.fixed().copied().unwrap_or_default())?;
        Ok(Self { model: model.clone(), percent, seed: 0 })
    }
}

fn checked(percent: i64) -> Result<u64, Diagnostic> {
    let fitting = u64::try_from(percent).ok().filter(|&percent| percent <= 100);
    fitting.ok_or_else(|| Diagnostic::new(format!("a sample takes 0 to 100 percent of the rows, not {percent}")))
}

impl Transform for PercentSample {
    fn reads(&self) -> Vec<usize> {
        Vec::new()
    }

    fn open(&mut self, name: &str, context: &Context) -> Result<(), Diagnostic> {
        self.percent = checked(context.host.number(&self.model.percent)?)?;
        let seed = match context.host.number(&self.model.seed)? {
            0 => context.restart.seed(),
            seed => seed.to_string(),
        };
        // With its name in the seed, a sample of a sample does not choose the same rows again.
        self.seed = xxh3_64(format!("{seed} {name}").as_bytes());
        Ok(())
    }

    fn apply(&self, rows: Rows, outlet: &mut Outlet) -> Result<(), BadRow> {
        let start = outlet.chunk.start;
        // An Unpivot makes several rows of one.
        let mut sibling = 0;
        let chosen = (0..rows.len).map(|row| {
            sibling = if row > 0 && rows.origin(row - 1) == rows.origin(row) { sibling + 1 } else { 0 };
            let place = [start.source as u64, start.rows + rows.origin(row) as u64, sibling].map(u64::to_le_bytes);
            xxh3_64_with_seed(place.as_flattened(), self.seed) % 100 < self.percent
        });
        let chosen: BooleanBuffer = chosen.collect();
        outlet.send(Output::NoMatch, &rows, Some(&!&chosen))?;
        outlet.send(Output::Main, &rows, Some(&chosen))
    }
}
