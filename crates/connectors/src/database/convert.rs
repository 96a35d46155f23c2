//! Changing a column's type without changing its values.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, UInt8Type,
    UInt16Type, UInt32Type, UInt64Type,
};
use arrow_array::{Array, ArrowPrimitiveType};
use piton_expr::{
    Column, ColumnBuilder, Computed, DataType, Datum, FaultKind, Locale, RowFault, TextStyle, TextWriter, cast,
    parse_fields,
};

use super::exact::{Decimal, Misfit, exact, number_range, shorten, widest_temporal};

pub fn fault(row: usize, message: String) -> RowFault {
    RowFault { row, kind: FaultKind::Error, message }
}

/// Calls `each` with every row of a column that holds [`Datum::Int`]s.
pub fn for_each_int(column: &Column, mut each: impl FnMut(usize, Option<i128>)) {
    fn visit<T: ArrowPrimitiveType<Native: Into<i128>>>(array: &dyn Array, each: &mut impl FnMut(usize, Option<i128>)) {
        array.as_primitive::<T>().iter().enumerate().for_each(|(row, value)| each(row, value.map(Into::into)));
    }
    let array = column.array.as_ref();
    match column.data_type {
        DataType::I1 => visit::<Int8Type>(array, &mut each),
        DataType::I2 => visit::<Int16Type>(array, &mut each),
        DataType::I4 => visit::<Int32Type>(array, &mut each),
        DataType::Ui1 => visit::<UInt8Type>(array, &mut each),
        DataType::Ui2 => visit::<UInt16Type>(array, &mut each),
        DataType::Ui4 => visit::<UInt32Type>(array, &mut each),
        DataType::Ui8 => visit::<UInt64Type>(array, &mut each),
        DataType::DbDate => visit::<Date32Type>(array, &mut each),
        DataType::Cy | DataType::Decimal { .. } | DataType::Numeric { .. } | DataType::DbTimestampOffset { .. } => {
            visit::<Decimal128Type>(array, &mut each)
        }
        _ => visit::<Int64Type>(array, &mut each),
    }
}

pub fn for_each_float(column: &Column, mut each: impl FnMut(usize, Option<f64>)) {
    match column.array.as_primitive_opt::<Float32Type>() {
        Some(array) => array.iter().enumerate().for_each(|(row, value)| each(row, value.map(f64::from))),
        None => column.array.as_primitive::<Float64Type>().iter().enumerate().for_each(|(row, value)| each(row, value)),
    }
}

/// A value that `to` cannot hold exactly is a fault of its row.
pub fn convert(column: &Column, to: DataType) -> Computed {
    let from = column.data_type;
    if from == to {
        Computed { column: column.clone(), faults: Vec::new() }
    } else if from.is_text() && to.is_text() {
        cast(column, to, Locale::EN_US)
    } else if from.is_text() {
        let texts = column.array.as_string_view();
        from_texts((0..texts.len()).map(|row| texts.is_valid(row).then(|| texts.value(row).as_bytes())), to)
    } else if to.is_text() && !from.is_binary() {
        convert(&to_texts(column), to)
    } else if let Some(numbers) = rescale(column, to) {
        Computed { column: numbers, faults: Vec::new() }
    } else {
        row_by_row(column.len(), to, |row| {
            exact(column.value(row).datum, from, to)
                .map_err(|misfit| misfit.explain(&column.value(row).to_string(), to))
        })
    }
}

pub fn row_by_row(rows: usize, to: DataType, mut datum: impl FnMut(usize) -> Result<Datum, String>) -> Computed {
    let mut builder = ColumnBuilder::new(to, rows);
    let mut faults = Vec::new();
    for row in 0..rows {
        match datum(row) {
            Ok(datum) => builder.push(&datum),
            Err(message) => {
                builder.push_null();
                faults.push(fault(row, message));
            }
        }
    }
    Computed { column: builder.finish(), faults }
}

/// Whether both are integer or decimal types of one scale, and `wider` has every value of `other`.
pub fn holds_all(wider: DataType, other: DataType) -> bool {
    let ranges = number_range(wider).zip(number_range(other)).filter(|_| wider.scale() == other.scale());
    ranges.is_some_and(|(wider, other)| wider.contains(other.start()) && wider.contains(other.end()))
}

/// The quick way between integers and decimals, for when every value fits.
fn rescale(column: &Column, to: DataType) -> Option<Column> {
    let range = number_range(column.data_type).and(number_range(to))?;
    let factor = 10_i128.checked_pow(to.scale().checked_sub(column.data_type.scale())?.into())?;
    let (least, most) = (range.start() / factor, range.end() / factor);
    let mut builder = ColumnBuilder::new(to, column.len());
    let mut all_fit = true;
    for_each_int(column, |_, value| match value {
        Some(value) if least <= value && value <= most => builder.push_int(value * factor),
        Some(_) => all_fit = false,
        None => builder.push_null(),
    });
    all_fit.then(|| builder.finish())
}

/// ISO text without loss, for a column that is neither text nor binary.
fn to_texts(column: &Column) -> Column {
    let style = TextStyle::strict();
    let writer = TextWriter::new(column, &style);
    let mut builder = ColumnBuilder::new(DataType::STRING, column.len());
    let mut text = Vec::new();
    for row in 0..column.len() {
        if column.array.is_null(row) {
            builder.push_null();
        } else {
            text.clear();
            writer.write(row, &mut text);
            builder.push_text(&String::from_utf8_lossy(&text));
        }
    }
    builder.finish()
}

/// Reads UTF-8 text as databases write it.
pub fn from_texts<'a>(mut texts: impl ExactSizeIterator<Item = Option<&'a [u8]>> + Clone, to: DataType) -> Computed {
    if to.is_text() || !to.is_binary() {
        let parsed = parse_fields(texts.clone(), to, &TextStyle::strict());
        let nulls = parsed.column.array.null_count();
        let were_null = || nulls == 0 || nulls == texts.clone().filter(Option::is_none).count();
        if to.is_text() || parsed.faults.is_empty() && were_null() {
            return parsed;
        }
    }
    row_by_row(texts.len(), to, |_| {
        let Some(text) = texts.next().flatten() else { return Ok(Datum::Null) };
        from_text(text, to).map_err(|misfit| misfit.explain(&String::from_utf8_lossy(text), to))
    })
}

/// Reads one text as a type other than text. [`Misfit::Kind`] means that it is not a spelling that piton knows.
pub fn from_text(text: &[u8], to: DataType) -> Result<Datum, Misfit> {
    if to.is_binary() {
        return exact(Datum::Bytes(text.to_vec()), DataType::Image, to);
    }
    let string = str::from_utf8(text).map_err(|_| Misfit::Kind)?;
    if number_range(to).is_some() {
        return Decimal::parse(string)?.to_datum(to);
    }
    if let ("Infinity" | "-Infinity" | "NaN", true, Ok(float)) = (string, to.is_float(), string.parse()) {
        return Ok(Datum::Float(float));
    }
    let parse = |to| {
        let value = parse_fields([Some(text)].into_iter(), to, &TextStyle::strict()).column.value(0);
        (!value.is_null()).then_some(value)
    };
    let value = parse(to).or_else(|| widest_temporal(to).iter().copied().find_map(parse)).ok_or(Misfit::Kind)?;
    exact(value.datum, value.data_type, to)
}

/// The rows of a text column that have more than `limit` characters.
pub fn overlong(column: &Column, limit: usize) -> impl Iterator<Item = RowFault> {
    column.array.as_string_view().iter().enumerate().filter_map(move |(row, text)| {
        let text = text.filter(|text| text.len() > limit && text.chars().count() > limit)?;
        let message = format!("{} is longer than the {limit} characters that the column holds", shorten(text));
        Some(RowFault { row, kind: FaultKind::Truncation, message })
    })
}

/// Gathers the faults of a load's columns.
#[derive(Default)]
pub struct Faults(Vec<(usize, RowFault)>);

impl Faults {
    pub fn add(&mut self, input: usize, column_name: &str, faults: impl IntoIterator<Item = RowFault>) {
        let named =
            |fault: RowFault| RowFault { message: format!("column `{column_name}`: {}", fault.message), ..fault };
        self.0.extend(faults.into_iter().map(|fault| (input, named(fault))));
    }

    /// One for each row, in order.
    pub fn by_row(mut self) -> Vec<(usize, RowFault)> {
        self.0.sort_by_key(|(_, fault)| fault.row);
        self.0.dedup_by_key(|(_, fault)| fault.row);
        self.0
    }

    pub fn check(self) -> Result<(), (usize, RowFault)> {
        self.0.into_iter().min_by_key(|(_, fault)| fault.row).map_or(Ok(()), Err)
    }
}
