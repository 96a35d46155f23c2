//! Copy Column, Audit, Character Map, Unpivot and Percentage Sampling.

use piton_model::{
    CharacterMapping, ColumnRef, ComponentKind, ConvertedColumn, DerivedColumn, Disposition, Expression, MappedColumn,
    Output, PercentSample, Unpivot, UnpivotedColumn,
};

use super::part::Part;
use crate::dtsx::xml::Element;
use crate::problems::{Loaded, all};

pub fn copy_column(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    let columns = all(part.new_columns(Output::Main)?.into_iter().map(|(element, column)| {
        part.check_properties(element, &["copyColumnId"]);
        Ok(ConvertedColumn { from: part.lineage(&element.require("copyColumnId")?), column, fast_parse: false })
    }))?;
    Ok(Some(ComponentKind::Convert(columns)))
}

pub fn audit(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    const VARIABLES: &[&str] = &[
        "ExecutionInstanceGUID",
        "PackageID",
        "PackageName",
        "VersionGUID",
        "StartTime",
        "MachineName",
        "UserName",
        "TaskName",
        "TaskID",
    ];
    let columns = all(part.new_columns(Output::Main)?.into_iter().map(|(element, mut column)| {
        part.check_properties(element, &["LineageItemSelected"]);
        let item = element.require("LineageItemSelected")?;
        let variable = item.choice(VARIABLES)?;
        if variable == "MachineName" {
            // The column has room for 15 characters, which is where Windows cuts a machine's name.
            column.faults.truncation = Disposition::IgnoreFailure;
        }
        Ok(DerivedColumn { column, expression: Expression { text: format!("@[System::{variable}]"), span: item.span } })
    }))?;
    Ok(Some(ComponentKind::Derive(columns)))
}

pub fn character_map(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    part.check_locale()?;
    let mut columns = Vec::new();
    for element in part.input_columns() {
        part.check_properties(element, &["MapFlags"]);
        let is_changed = element.text("usageType").is_some_and(|usage| usage.eq_ignore_ascii_case("readWrite"));
        if is_changed || element.number::<u32>("MapFlags")? != 0 {
            let (from, column) = (part.incoming(element)?, part.replacement(element)?);
            columns.push(MappedColumn { from, column, mappings: mappings(part, element)? });
        }
    }
    for (element, column) in part.new_columns(Output::Main)? {
        part.check_properties(element, &["MapFlags", "InputColumnLineageId"]);
        let from = part.lineage(&element.require("InputColumnLineageId")?);
        columns.push(MappedColumn { from, column, mappings: mappings(part, element)? });
    }
    Ok(Some(ComponentKind::CharacterMap(columns)))
}

/// `MapFlags` is a sum of the flags of Windows' `LCMapString`, or one of the numbers that Microsoft's reference lists.
fn mappings(part: &Part, column: Element) -> Loaded<Vec<CharacterMapping>> {
    use CharacterMapping::*;
    const FLAGS: [(u32, Result<CharacterMapping, &str>); 10] = [
        (0x100, Ok(Lowercase)),
        (0x200, Ok(Uppercase)),
        (0x800, Ok(ByteReversal)),
        (0x10_0000, Ok(Hiragana)),
        (0x20_0000, Ok(Katakana)),
        (0x40_0000, Ok(HalfWidth)),
        (0x80_0000, Ok(FullWidth)),
        (0x100_0000, Ok(LinguisticCasing)),
        (0x200_0000, Err("Simplified Chinese")),
        (0x400_0000, Err("Traditional Chinese")),
    ];
    let written: u32 = column.require("MapFlags")?.number()?;
    let flags = FLAGS.get(written as usize).map_or(written, |(flag, _)| *flag);
    if FLAGS.iter().fold(flags, |rest, (flag, _)| rest & !flag) != 0 {
        part.own.refuse_with(&format!("the MapFlags {written}"));
    }
    let given = FLAGS.iter().filter(|(flag, _)| flags & flag != 0);
    Ok(given.filter_map(|(_, mapping)| mapping.inspect_err(|name| part.own.refuse_with(name)).ok()).collect())
}

pub fn unpivot(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    let (mut key, mut values, mut kept) = (None, Vec::new(), Vec::new());
    for (element, column) in part.new_columns(Output::Main)? {
        part.check_properties(element, &["PivotKey"]);
        match element.read("PivotKey", false)? {
            true if key.is_some() => part.own.refuse_with("two pivot keys"),
            true => key = Some(column),
            false => values.push(UnpivotedColumn { column, from: Vec::new() }),
        }
    }
    for element in part.input_columns() {
        part.check_properties(element, &["DestinationColumn", "PivotKeyValue"]);
        let Some(destination) = element.filled("DestinationColumn").filter(|id| id.value.trim() != "-1") else {
            continue;
        };
        let ColumnRef::Lineage(id) = part.lineage(&destination) else { continue };
        let filled = values.iter_mut().find(|value| value.column.lineage.as_ref() == Some(&id));
        let Some(filled) = part.own.needs(filled, "output column for an input column") else { continue };
        match element.text("PivotKeyValue") {
            Some(key) => filled.from.push((key, part.incoming(element)?)),
            None => kept.push((part.incoming(element)?, filled.column.clone())),
        }
    }
    values.retain(|value| !value.from.is_empty());
    let key = part.own.needs(values.first(), "column to unpivot").and(part.own.needs(key, "pivot key"));
    Ok(key.map(|key| ComponentKind::Unpivot(Unpivot { key, values, kept: Some(kept), keep_nulls: false })))
}

pub fn percent_sample(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    for index in 0..part.outputs.len() {
        let element = part.outputs[index].element;
        part.check_properties(element, &["Selected"]);
        if !element.read("Selected", index == 0)? {
            part.outputs[index].role = Output::NoMatch;
        }
    }
    let (percent, seed) = (part.own.setting("SamplingValue", 10)?, part.own.setting("SamplingSeed", 0)?);
    Ok(Some(ComponentKind::PercentSample(PercentSample { percent, seed })))
}
