//! `!` and `ISNULL`.

use arrow_array::cast::AsArray;
use arrow_buffer::BooleanBuffer;

use super::{Call, booleans};
use crate::Computed;

pub fn not(call: &Call) -> Computed {
    booleans(!call.operands[0].array.as_boolean().values(), call.nulls()).into()
}

pub fn is_null(call: &Call) -> Computed {
    booleans(call.nulls().map_or_else(|| BooleanBuffer::new_unset(call.rows), |nulls| !nulls.inner()), None).into()
}
