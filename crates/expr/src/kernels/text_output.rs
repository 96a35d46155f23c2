//! Building the text column that a kernel gives.

use std::sync::Arc;

use arrow_array::StringViewArray;
use arrow_array::builder::make_view;
use arrow_buffer::Buffer;

use super::Call;
use crate::computed::fail_rows;
use crate::{Column, Computed};

/// The longest text that a view holds in itself.
pub const INLINE: u32 = 12;
/// The longest text that joining, replacing or replicating may make.
const MAX_TEXT_BYTES: usize = 64 << 20;
/// Views address a block with 31 bits.
const BLOCK_BYTES: usize = 1 << 30;

/// Why a row has no value.
pub type Refusal = &'static str;

pub fn check_length(bytes: usize) -> Result<(), Refusal> {
    if bytes <= MAX_TEXT_BYTES { Ok(()) } else { Err("the text would be longer than the limit of 64 MiB") }
}

/// Makes views. Each method gives that of one row.
#[derive(Default)]
pub struct Blocks {
    full: Vec<Buffer>,
    current: String,
}

/// A view that is valid among the blocks of the column that is being built.
pub struct View(u128);

impl Blocks {
    /// The text that `write` appends.
    #[inline]
    pub fn write(&mut self, write: impl FnOnce(&mut String) -> Result<(), Refusal>) -> Result<View, Refusal> {
        if self.current.len() > BLOCK_BYTES {
            self.full.push(std::mem::take(&mut self.current).into_bytes().into());
        }
        let start = self.current.len();
        let view = write(&mut self.current)
            .map(|()| make_view(&self.current.as_bytes()[start..], self.full.len() as u32, start as u32));
        if !view.is_ok_and(|view| view as u32 > INLINE) {
            self.current.truncate(start);
        }
        view.map(View)
    }

    #[inline]
    pub fn copy(&mut self, text: &str) -> Result<View, Refusal> {
        if text.len() <= INLINE as usize {
            return Ok(View(make_view(text.as_bytes(), 0, 0)));
        }
        self.write(|out| {
            out.push_str(text);
            Ok(())
        })
    }
}

impl View {
    /// Changes the case of the 26 letters from `first` on, in all bytes at once, if the text is short and ASCII.
    #[inline]
    pub fn with_case_flipped(view: u128, first: u8) -> Option<View> {
        const EACH_BYTE: u128 = (u128::MAX / 255) << 32;
        const HIGH_BITS: u128 = EACH_BYTE * 0x80;
        (view as u32 <= INLINE && view & HIGH_BITS == 0).then(|| {
            let at_least = |byte: u8| view + EACH_BYTE * u128::from(0x80 - byte);
            View(view ^ (at_least(first) & !at_least(first + 26) & HIGH_BITS) >> 2)
        })
    }
}

impl Call<'_> {
    /// `compute` sees only the rows in which no operand is null.
    #[inline]
    pub(super) fn give_texts(&self, compute: impl Fn(usize, &mut Blocks) -> Result<View, Refusal>) -> Computed {
        let (nulls, mut blocks) = (self.nulls(), Blocks::default());
        let (mut failed, mut reasons) = (Vec::new(), Vec::new());
        let view = |row| {
            if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                return 0;
            }
            compute(row, &mut blocks).map(|view| view.0).unwrap_or_else(|reason| {
                failed.push(row);
                reasons.push(reason);
                0
            })
        };
        let views: Vec<u128> = (0..self.rows).map(view).collect();
        let why = |row| self.refusal(row, reasons[failed.partition_point(|&earlier| earlier < row)]);
        let (nulls, faults) = fail_rows(self.rows, nulls, &failed, &why);
        blocks.full.push(blocks.current.into_bytes().into());
        // SAFETY: a view is empty, or a `View`: made from a whole `str` that it holds or that stays in its block.
        let array = unsafe { StringViewArray::new_unchecked(views.into(), blocks.full.into(), nulls) };
        Computed { column: Column { data_type: self.to, array: Arc::new(array) }, faults }
    }
}
