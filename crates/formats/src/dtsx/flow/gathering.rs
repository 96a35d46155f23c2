//! Union All, Merge, Sort, Merge Join, Aggregate, Pivot and Row Sampling.

use piton_model::{
    Aggregated, Carried, ColumnRef, Comparison, ComponentKind, Join, JoinKind, Key, NewColumn, Operation, Output,
    Pivot, RowSample, Sort, Union,
};

use super::part::{Part, given_id};
use crate::dtsx::xml::Element;
use crate::problems::{Loaded, all};

/// Hints at how much memory to set aside.
const SIZE_HINTS: &str = "KeyScale Keys CountDistinctScale CountDistinctKeys AutoExtendFactor";

fn comparison(part: &Part, element: Element, name: &str) -> Loaded<Comparison> {
    let flags: u32 = element.number(name)?;
    let has = |flag: u32| flags & flag != 0;
    if has(!0x30007) {
        part.own.refuse_with(&format!("the comparison flags {flags:#x}"));
    }
    Ok(Comparison {
        ignore_case: has(1),
        ignore_accents: has(2),
        ignore_symbols: has(4),
        ignore_kana: has(0x10000),
        ignore_width: has(0x20000),
    })
}

/// Takes columns with their positions, where 0 is no key and a negative one descends.
fn keys(mut columns: Vec<(i64, ColumnRef, Comparison)>) -> Vec<Key> {
    columns.retain(|(position, ..)| *position != 0);
    columns.sort_by_key(|(position, ..)| position.unsigned_abs());
    columns
        .into_iter()
        .map(|(position, column, comparison)| Key { column, descending: position < 0, comparison })
        .collect()
}

fn lineage_of(column: &NewColumn) -> ColumnRef {
    ColumnRef::Lineage(column.lineage.clone().unwrap_or_default())
}

/// The number of the input, and the incoming column, that an ID stands for. SSIS writes either the column's lineage
/// ID or the ID of its element.
fn referenced(part: &Part, element: Element, property: &str) -> Loaded<(usize, ColumnRef)> {
    let written = part.lineage(&element.require(property)?);
    let ColumnRef::Lineage(id) = &written else { return Ok((0, written)) };
    let inputs = part.connected_inputs().into_iter().enumerate();
    let columns: Vec<_> =
        inputs.flat_map(|(number, input)| input.list("inputColumn").map(move |c| (number, c))).collect();
    let by = |id_of: &dyn Fn(Element) -> Option<String>| columns.iter().find(|(_, c)| id_of(*c).as_ref() == Some(id));
    match by(&given_id).or_else(|| by(&|column| column.text("lineageId"))) {
        Some(&(number, column)) => Ok((number, part.incoming(column)?)),
        None => Ok((0, written)),
    }
}

/// An output's columns, each with the input that `property` says it comes from.
fn carried(part: &Part, output: Output, property: &str) -> Loaded<Vec<(usize, Carried)>> {
    all(part.new_columns(output)?.into_iter().map(|(element, column)| {
        part.check_properties(element, &[property]);
        let (input, from) = referenced(part, element, property)?;
        Ok((input, Carried { from, column }))
    }))
}

fn of_input(columns: &[(usize, Carried)], input: usize) -> Option<Vec<Carried>> {
    Some(columns.iter().filter(|(own, _)| *own == input).map(|(_, carried)| carried.clone()).collect())
}

fn united(part: &Part, keys: Vec<Key>) -> Loaded<ComponentKind> {
    let inputs = part.connected_inputs();
    let columns = part.new_columns(Output::Main)?.into_iter().map(|(_, column)| (column, vec![None; inputs.len()]));
    let mut columns: Vec<_> = columns.collect();
    for (number, input) in inputs.into_iter().enumerate() {
        for element in input.list("inputColumn") {
            part.check_properties(element, &["OutputColumnLineageID"]);
            let target = part.lineage(&element.require("OutputColumnLineageID")?);
            let is_target =
                |column: &NewColumn| matches!(&target, ColumnRef::Lineage(id) if column.lineage.as_ref() == Some(id));
            let filled = columns.iter_mut().find(|(column, _)| is_target(column));
            if let Some((_, from)) = part.own.needs(filled, "output column for an input column") {
                from[number] = Some(part.incoming(element)?);
            }
        }
    }
    Ok(ComponentKind::Union(Union { columns: Some(columns), keys }))
}

pub fn union_all(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    united(part, Vec::new()).map(Some)
}

pub fn merge(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    part.own.ignore("MaxBuffersPerInput");
    let keys = keys(all(part.new_columns(Output::Main)?.iter().map(|(element, column)| {
        Ok((element.number("sortKeyPosition")?, lineage_of(column), comparison(part, *element, "comparisonFlags")?))
    }))?);
    part.own.needs(keys.first(), "sort key");
    united(part, keys).map(Some)
}

pub fn sort(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    part.own.ignore("MaximumThreads");
    let keys = keys(all(part.input_columns().map(|element| {
        part.check_properties(element, &["NewSortKeyPosition", "NewComparisonFlags"]);
        let comparison = comparison(part, element, "NewComparisonFlags")?;
        Ok((element.number("NewSortKeyPosition")?, part.incoming(element)?, comparison))
    }))?);
    part.own.needs(keys.first(), "sort key");
    let columns = of_input(&carried(part, Output::Main, "SortColumnId")?, 0);
    Ok(Some(ComponentKind::Sort(Sort { keys, distinct: part.own.fixed("EliminateDuplicates", false)?, columns })))
}

/// The order that an input is declared to have. Before 2012 only the columns' makers say it.
fn declared_order(part: &Part, input: Element) -> Loaded<Vec<Key>> {
    let columns = all(input.list("inputColumn").map(|element| {
        let (holder, position, flags) = match part.origin(element) {
            Some(origin) if element.filled("cachedSortKeyPosition").is_none() => {
                (origin, "sortKeyPosition", "comparisonFlags")
            }
            _ => (element, "cachedSortKeyPosition", "cachedComparisonFlags"),
        };
        Ok((holder.number(position)?, part.incoming(element)?, comparison(part, holder, flags)?))
    }))?;
    Ok(keys(columns))
}

pub fn merge_join(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    part.own.ignore("MaxBuffersPerInput");
    let [left, right] = part.connected_inputs()[..] else { return Ok(part.own.needs(None, "second input")) };
    let pairs = declared_order(part, left)?.into_iter().zip(declared_order(part, right)?);
    let count = part.own.number("NumKeyColumns", 0)?;
    let keys: Vec<_> = pairs.take(count).map(|(left, right)| (left, right.column)).collect();
    if count == 0 || keys.len() < count {
        part.own.refuse_with("inputs that are not declared as sorted by its keys");
    }
    let columns = carried(part, Output::Main, "InputColumnID")?;
    let kind = part.own.parsed("JoinType", "Inner", |found| found.choice(&["Full", "Left", "Inner"]))?;
    Ok(Some(ComponentKind::Join(Join {
        kind: match kind {
            "Full" => JoinKind::Full,
            "Left" => JoinKind::Left,
            _ => JoinKind::Inner,
        },
        keys,
        nulls_match: part.own.fixed("TreatNullsAsEqual", true)?,
        left: of_input(&columns, 0),
        right: of_input(&columns, 1),
    })))
}

/// Each output is an aggregate of its own.
pub fn aggregate(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    part.own.ignore(SIZE_HINTS);
    let mut aggregates = Vec::new();
    while !part.outputs.is_empty() {
        let columns = all(part
            .new_columns(Output::Main)?
            .into_iter()
            .map(|(element, column)| aggregated(part, element, column)))?;
        aggregates.push((part.outputs.remove(0), ComponentKind::Aggregate(columns)));
    }
    let mut aggregates = aggregates.into_iter();
    let Some((port, first)) = part.own.needs(aggregates.next(), "output") else { return Ok(None) };
    (part.outputs, part.siblings) = (vec![port], aggregates.collect());
    Ok(Some(first))
}

fn aggregated(part: &Part, element: Element, column: NewColumn) -> Loaded<Aggregated> {
    use Operation::{Average, Count, CountAll, CountDistinct, GroupBy, Maximum, Minimum, Sum};
    // `IsBig` only chose the column's type.
    let read = ["AggregationColumnId", "AggregationType", "AggregationComparisonFlags", "IsBig"];
    part.check_properties(element, &read.into_iter().chain(SIZE_HINTS.split(' ')).collect::<Vec<_>>());
    let number = element.require("AggregationType")?;
    let operations = [GroupBy, Count, CountAll, CountDistinct, Sum, Average, Minimum, Maximum];
    let operation =
        *operations.get(number.number::<usize>()?).ok_or_else(|| number.expected("a number from 0 to 7"))?;
    let from = (operation != CountAll).then(|| referenced(part, element, "AggregationColumnId")).transpose()?;
    let comparison = comparison(part, element, "AggregationComparisonFlags")?;
    Ok(Aggregated { operation, from: from.map(|(_, from)| from), comparison, column })
}

pub fn pivot(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    const SET_KEY: u8 = 1;
    const PIVOT_KEY: u8 = 2;
    const VALUE: u8 = 3;
    part.check_locale()?;
    let usages = all(part.input_columns().map(|element| {
        part.check_properties(element, &["PivotUsage"]);
        Ok((part.incoming(element)?, element.number::<u8>("PivotUsage")?))
    }))?;
    let key = usages.iter().find(|(_, usage)| *usage == PIVOT_KEY);
    let Some((key, _)) = part.own.needs(key, "pivot key").cloned() else { return Ok(None) };
    // The first spelling is SSIS's own.
    let ignore_unlisted = part.own.fixed("PassThroughUnmatchedPivotKeyts PassThroughUnmatchedPivotKeys", false)?;
    let mut pivot =
        Pivot { set: Vec::new(), passed: Vec::new(), key, pivoted: Vec::new(), ignore_unlisted, adjacent: true };
    for (element, column) in part.new_columns(Output::Main)? {
        part.check_properties(element, &["PivotKeyValue", "SourceColumn"]);
        let carried = Carried { from: referenced(part, element, "SourceColumn")?.1, column };
        match usages.iter().find(|(from, _)| *from == carried.from).map(|(_, usage)| *usage) {
            Some(SET_KEY) => pivot.set.push(carried),
            Some(VALUE) => pivot.pivoted.push((element.require("PivotKeyValue")?.value.into_owned(), carried)),
            _ => pivot.passed.push(carried),
        }
    }
    if usages.iter().any(|(from, usage)| *usage == SET_KEY && pivot.set.iter().all(|carried| carried.from != *from)) {
        part.own.refuse_with("a set key that is not among its output columns");
    }
    Ok(Some(ComponentKind::Pivot(pivot)))
}

pub fn row_sampling(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    for (number, port) in part.outputs.iter_mut().enumerate() {
        if !port.element.read("Selected", number == 0)? {
            port.role = Output::NoMatch;
        }
    }
    let columns =
        |output| Ok::<_, crate::problems::Problems>(of_input(&carried(part, output, "InputColumnLineageId")?, 0));
    Ok(Some(ComponentKind::RowSample(RowSample {
        rows: part.own.setting("SamplingValue", 1000)?,
        seed: part.own.setting("SamplingSeed", 0)?,
        selected: columns(Output::Main)?,
        unselected: columns(Output::NoMatch)?,
    })))
}
