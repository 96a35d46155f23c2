//! For and Foreach loops.

use piton_model::{Enumerator, FileEnumerator, FileNameForm, Loop, LoopMapping, ResultColumn, StepKind};

use super::names;
use super::properties::Properties;
use super::step::Place;
use super::xml::Element;
use crate::problems::{Loaded, all};

const FILES: &str = "Foreach File Enumerator";
const ROWS: &str = "Foreach ADO Enumerator";
/// Each with its classes, and the element that holds its data.
const ENUMERATORS: &[(&str, &str)] = &[
    (FILES, "ForEachFileEnumerator ForEachFileEnumeratorProperties"),
    (ROWS, "ForEachADOEnumerator FEEADO"),
    ("Foreach Item Enumerator", "ForEachItemEnumerator FEIEItems"),
    ("Foreach From Variable Enumerator", "ForEachFromVarEnumerator FEEFVE"),
    ("Foreach NodeList Enumerator", "ForEachNodeListEnumerator FEENODELIST"),
    ("Foreach ADO.NET Schema Rowset Enumerator", "ForEachSchemaRowsetEnumerator"),
    ("Foreach SMO Enumerator", "ForEachSMOEnumerator"),
];

pub fn for_loop<'a>(element: Element<'a>, own: &mut Properties<'a>, place: &Place<'a>) -> Loaded<StepKind> {
    own.ignore("MaxConcurrent");
    let expression = |name| own.filled(name).map(|found| found.expression());
    let (init, next) = (expression("InitExpression"), expression("AssignExpression"));
    let condition = own.needs(expression("EvalExpression"), "EvalExpression");
    let repeat = condition.map(|condition| Box::new(Loop::For { init, condition, next }));
    Ok(StepKind::Container { repeat, body: place.body(element)? })
}

pub fn foreach<'a>(element: Element<'a>, own: &mut Properties<'a>, place: &Place<'a>) -> Loaded<StepKind> {
    let items = match own.needs(element.child("ForEachEnumerator"), "enumerator") {
        Some(found) => enumerator(found, own, place)?,
        None => None,
    };
    let mappings = all(element.list("ForEachVariableMapping").map(|mapping| {
        let index: i64 = mapping.read("ValueIndex", 0)?;
        if index < 0 || index > 0 && matches!(items, Some(Enumerator::Files(_))) {
            own.refuse(&mapping.span(), format!("{} with ValueIndex={index}", own.kind));
        }
        let column = ResultColumn::Index(usize::try_from(index).unwrap_or_default());
        Ok(LoopMapping { variable: mapping.require("VariableName")?.variable(), column })
    }))?;
    let repeat = items.map(|items| Box::new(Loop::Foreach { items, mappings }));
    Ok(StepKind::Container { repeat, body: place.body(element)? })
}

fn enumerator<'a>(element: Element<'a>, owner: &Properties<'a>, place: &Place<'a>) -> Loaded<Option<Enumerator>> {
    let data = element.data();
    let class = element.text("CreationName").unwrap_or_else(|| data.unwrap_or(element).tag().to_owned());
    let kind = names::usual(&class, ENUMERATORS);
    let mut own = owner.part(element, kind, place.overrides.of("foreachenumerator", ""));
    own.extend(data.into_iter().flat_map(|data| data.list("FEFEProperty").chain([data])).flat_map(Element::properties));
    let items = match kind {
        FILES => Some(Enumerator::Files(FileEnumerator {
            folder: own.text("Folder Directory"),
            pattern: own.given_text("FileSpec").unwrap_or_else(|| "*".to_owned().into()),
            windows_wildcards: true,
            recurse: own.setting("Recurse", false)?,
            name: own.setting("FileNameRetrievalType FileNameRetrieval", FileNameForm::FullPath)?,
        })),
        ROWS => {
            // A variable holds one table, so its rows are all the rows.
            own.only("EnumType", &["EnumerateRowsInFirstTable", "EnumerateAllRows"]);
            let variable = own.needs(own.filled("VarName DataObjectVariable"), "variable");
            variable.map(|variable| Enumerator::Rows { variable: variable.variable() })
        }
        _ => {
            own.refuse(&element.span(), kind);
            own.ignore_rest();
            None
        }
    };
    own.refuse_unread();
    Ok(items)
}
