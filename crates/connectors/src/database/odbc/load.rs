//! Loading with arrays of parameters. Databases round and cut what they are sent, so every value is checked here.

use std::ops::Range;

use piton_expr::{Column, Computed, DataType, RowFault};

use super::bind::{Array, Packed};
use super::catalog::Target;
use super::error::Failure;
use super::product::Product;
use super::results::Link;
use crate::database::convert::{Faults, convert, fault, overlong};
use crate::database::exact::{Decimal, Misfit, shorten};
use crate::database::{DbError, Encoded, LoadOptions, Loader, quote_name};

/// An array's slots are all as wide as its longest value, so a long one goes with few others.
const SLAB_BYTES: usize = 1 << 20;

pub struct TableLoader {
    pub table: String,
    /// Each with the incoming column that fills it.
    pub columns: Vec<(usize, Target)>,
    pub options: LoadOptions,
    pub product: Product,
}

/// Rows that go in one call.
struct Slab {
    sql: String,
    rows: Range<usize>,
    arrays: Vec<Array>,
}

pub struct Piece {
    slabs: Vec<Slab>,
    around: Option<[String; 2]>,
}

/// The values as `target` would store them, and those that it would change.
pub fn fit(column: &Column, target: &Target) -> Computed {
    let stored = target.column.data_type;
    let to = match stored {
        _ if target.is_open_number && (column.data_type.is_integer() || column.data_type.is_exact()) => {
            column.data_type
        }
        _ if stored.is_text() => DataType::STRING,
        _ => stored,
    };
    let Computed { column, mut faults } = convert(column, to);
    if target.is_open_number {
        // One with more digits than piton's decimals still has a scale.
        let scale = Some(i32::from(target.described.scale)).filter(|scale| *scale >= 0 && target.described.size > 38);
        let misfit = |row| {
            let text = column.value(row).to_exact_text()?;
            match Decimal::parse(&text) {
                Ok(number) if scale.is_some_and(|scale| -number.exponent > scale) => Some("would be rounded"),
                Err(Misfit::Kind) => Some("is not a number"),
                Err(_)
                    if scale.is_some_and(|scale| {
                        text.split_once('.').is_some_and(|(_, fraction)| fraction.len() as i32 > scale)
                    }) =>
                {
                    Some("would be rounded")
                }
                _ => None,
            }
            .map(|cause| fault(row, format!("{} {cause}", shorten(&text))))
        };
        faults.extend((0..column.len()).filter_map(misfit));
    } else if let Some(limit) = target.described.limit().filter(|_| stored.is_text()) {
        faults.extend(overlong(&column, limit));
    }
    Computed { column, faults }
}

impl TableLoader {
    fn takes_default(&self, target: &Target) -> bool {
        !self.options.keep_nulls && target.column.has_default
    }

    fn pack(&self, columns: &[Column]) -> (Vec<Packed>, Faults) {
        let mut all_faults = Faults::default();
        let mut pack = |(input, target): &(usize, Target)| {
            let Computed { column, mut faults } = fit(&columns[*input], target);
            let (packed, unsendable) = Packed::of(&column, self.product);
            faults.extend(unsendable);
            // MySQL would put the time or the next number in place of some.
            if !target.column.nullable && !self.takes_default(target) {
                let nulls = (0..column.len()).filter(|&row| columns[*input].array.is_null(row));
                faults.extend(nulls.map(|row| fault(row, "it cannot be null".to_owned())));
            }
            all_faults.add(*input, &target.column.name, faults);
            packed
        };
        (self.columns.iter().map(&mut pack).collect(), all_faults)
    }

    fn fills_identity(&self) -> bool {
        self.columns.iter().any(|(_, target)| target.column.identity)
    }

    fn insert(&self, sent: &[usize]) -> String {
        let table = &self.table;
        if sent.is_empty() && self.product != Product::MySql {
            return format!("INSERT INTO {table} DEFAULT VALUES");
        }
        let names: Vec<_> =
            sent.iter().map(|&at| quote_name(&self.columns[at].1.column.name, self.product.dialect())).collect();
        let overrides =
            if self.product == Product::Postgres && self.fills_identity() { " OVERRIDING SYSTEM VALUE" } else { "" };
        format!("INSERT INTO {table} ({}){overrides} VALUES ({})", names.join(", "), vec!["?"; sent.len()].join(", "))
    }

    /// The rows from `first` that leave the same columns to their defaults, and fit a slab.
    fn slab(&self, packed: &[Packed], first: usize, rows: usize) -> Slab {
        let is_sent = |at: usize, row| packed[at].length(row).is_some() || !self.takes_default(&self.columns[at].1);
        let sent: Vec<_> = (0..packed.len()).filter(|&at| is_sent(at, first)).collect();
        let mut widths = vec![8; packed.len()];
        let mut joins = |row: usize| {
            widths
                .iter_mut()
                .zip(packed)
                .for_each(|(width, values)| *width = values.length(row).unwrap_or(0).max(*width));
            let fits = widths.iter().sum::<usize>() * (row - first + 1) <= SLAB_BYTES;
            fits && !sent.is_empty() && (0..packed.len()).all(|at| is_sent(at, row) == is_sent(at, first))
        };
        let end = (first..rows).find(|&row| !joins(row)).unwrap_or(rows).max(first + 1);
        let arrays = sent.iter().map(|&at| packed[at].array(first..end)).collect();
        Slab { sql: self.insert(&sent), rows: first..end, arrays }
    }
}

impl Loader for TableLoader {
    fn encode(&self, columns: &[Column], rows: usize) -> Result<Encoded, (usize, RowFault)> {
        let (packed, faults) = self.pack(columns);
        faults.check()?;
        let from = |first: usize| (first < rows).then(|| self.slab(&packed, first, rows));
        let slabs = std::iter::successors(from(0), |slab| from(slab.rows.end)).collect();
        let around = self.product.around_identities(&self.table).filter(|_| self.fills_identity());
        Ok(Encoded { rows, content: Box::new(Piece { slabs, around }) })
    }

    fn faults(&self, columns: &[Column], _rows: usize) -> Vec<(usize, RowFault)> {
        self.pack(columns).1.by_row()
    }
}

impl Link {
    pub fn load(&self, Piece { slabs, around }: &Piece) -> Result<(), Failure> {
        around.iter().try_for_each(|[before, _]| self.run(before))?;
        let loaded = slabs.iter().try_for_each(|slab| {
            let row = (slab.rows.len() == 1).then_some(slab.rows.start);
            self.insert(slab).map_err(|failure| Failure::Own(DbError { row, ..failure.into() }))
        });
        loaded.and(around.iter().try_for_each(|[_, after]| self.run(after)))
    }

    fn insert(&self, slab: &Slab) -> Result<(), Failure> {
        let mut statement = self.connection.statement()?;
        statement.bind(&slab.arrays, slab.rows.len())?;
        statement.execute(&slab.sql)?;
        // Elsewhere a trigger may rightly take rows away.
        if self.product == Product::MySql && statement.changed_rows().is_some_and(|count| count < slab.rows.len()) {
            return Err(DbError {
                is_about_data: true,
                ..DbError::rejected("the database dropped the row, and the ODBC driver gave no reason")
            }
            .into());
        }
        // A driver may report each row's outcome as a result of its own.
        while statement.next_result()? {}
        Ok(())
    }
}
