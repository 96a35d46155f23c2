//! For and Foreach loops.

use piton_expr::{DataType, Value};
use piton_model::{
    Enumerator, FileEnumerator, FileNameForm, Loop, LoopMapping, NodeEnumerator, ResultColumn, StepKind,
};

use super::declarations::{value, variant_type};
use super::names;
use super::properties::Properties;
use super::step::Place;
use super::task::text_source;
use super::xml::Element;
use crate::problems::{Loaded, all};

const FILES: &str = "Foreach File Enumerator";
const ROWS: &str = "Foreach ADO Enumerator";
const ITEMS: &str = "Foreach Item Enumerator";
const VARIABLE: &str = "Foreach From Variable Enumerator";
const NODES: &str = "Foreach NodeList Enumerator";
/// Each with its classes, and the element that holds its data.
const ENUMERATORS: &[(&str, &str)] = &[
    (FILES, "ForEachFileEnumerator ForEachFileEnumeratorProperties"),
    (ROWS, "ForEachADOEnumerator FEEADO"),
    (ITEMS, "ForEachItemEnumerator FEIEItems"),
    (VARIABLE, "ForEachFromVarEnumerator FEEFVE"),
    (NODES, "ForEachNodeListEnumerator FEENODELIST"),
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
    own.ignore("MaxConcurrent");
    let items = match own.needs(element.child("ForEachEnumerator"), "enumerator") {
        Some(found) => enumerator(found, own, place)?,
        None => None,
    };
    let mappings = all(element.list("ForEachVariableMapping").map(|mapping| {
        let index: i64 = mapping.read("ValueIndex", 0)?;
        if index < 0 || items.as_ref().and_then(Enumerator::width).is_some_and(|width| index >= width as i64) {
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
    let class = element.text("CreationName").filter(|class| !names::is_opaque(class));
    let class = class.unwrap_or_else(|| data.unwrap_or(element).tag().to_owned());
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
        ITEMS => Some(Enumerator::Items(data.map_or(Ok(Vec::new()), listed_items)?)),
        VARIABLE => {
            let variable = own.needs(own.filled("VariableName"), "variable");
            variable.map(|variable| Enumerator::Rows { variable: variable.variable() })
        }
        NODES => nodes(&own, place)?.map(Enumerator::Nodes),
        _ => {
            own.refuse(&element.span(), kind);
            own.ignore_rest();
            None
        }
    };
    own.refuse_unread();
    Ok(items)
}

fn listed_items(data: Element) -> Loaded<Vec<Vec<Value>>> {
    let rows = all(data.list("FEIEItem").map(|row| Ok((row, all(row.list("FEIEItemValue").map(item_value))?))))?;
    let types = |values: &[Value]| values.iter().map(|value| value.data_type).collect::<Vec<_>>();
    if let Some((row, _)) = rows.iter().find(|(_, values)| types(values) != types(&rows[0].1)) {
        return Err(row.problem("this item's values differ from the first item's in number or type").into());
    }
    Ok(rows.into_iter().map(|(_, values)| values).collect())
}

fn item_value(element: Element) -> Loaded<Value> {
    let data_type = element.filled("Type").map_or(Ok(DataType::STRING), |code| variant_type(&code, code.number()?))?;
    value(&element.get("Value").unwrap_or_else(|| element.content()), "the item", data_type, false)
}

fn nodes(own: &Properties, place: &Place) -> Loaded<Option<NodeEnumerator>> {
    // Nodes and navigators are objects, which only a script could use.
    const TYPES: &[&str] = &["Navigator", "Node", "NodeText", "ElementCollection"];
    let source = |source_type, source| text_source(own, source_type, source, place);
    let document = source("SourceType DocumentSourceType", "SourceDocument DocumentSource")?;
    let xpath = source("OuterXPathSourceType OuterXPathStringSourceType", "OuterXPathString")?;
    const INNER: [&str; 3] =
        ["InnerElementType", "InnerXPathSourceType InnerXPathStringSourceType", "InnerXPathString"];
    let (mut item, mut inner_xpath) = (own.choice("EnumerationType", TYPES)?, None);
    if item == "ElementCollection" {
        (item, inner_xpath) = (own.choice(INNER[0], &TYPES[..3])?, source(INNER[1], INNER[2])?);
    } else {
        INNER.iter().for_each(|names| own.ignore(names));
    }
    if item != "NodeText" {
        own.refuse_with(&format!("items of the type {item}"));
    }
    Ok(document.zip(xpath).map(|(document, xpath)| NodeEnumerator { document, xpath, inner_xpath }))
}
