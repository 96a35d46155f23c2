//! `for` and `foreach`.

use piton_expr::{DataType, Locale, Value};
use piton_model::{Enumerator, FileEnumerator, FileNameForm, Loop, LoopMapping, NodeEnumerator, ResultColumn};

use super::access::Fields;
use super::connections::Connections;
use super::task;
use super::tree::Node;
use super::{choices, keys};
use crate::problems::{Loaded, all};

pub fn for_loop(node: &Node) -> Loaded<Loop> {
    let fields = node.fields(&[keys::FOR])?;
    Ok(Loop::For {
        init: fields.read("init", Node::assignment)?,
        condition: fields.require("while")?.expression()?,
        next: fields.read("next", Node::assignment)?,
    })
}

pub fn foreach(node: &Node, connections: &Connections) -> Loaded<Loop> {
    let fields = node.fields(&[keys::ENUMERATORS, keys::FOREACH_FILE, keys::FOREACH_NODE, keys::FOREACH])?;
    let source = fields.one(keys::ENUMERATORS)?;
    let text = |node: &Node| task::text_source(node, connections, Node::text_setting);
    let (items, keys) = match source.name.as_str() {
        "files" => (Enumerator::Files(files(&source.value, fields)?), keys::FOREACH_FILE),
        "rows" => (Enumerator::Rows { variable: source.value.variable()? }, &[][..]),
        "items" => (Enumerator::Items(listed_items(&source.value, fields)?), &["types"][..]),
        _ => {
            let (document, xpath) = (text(fields.require("xml")?)?, text(&source.value)?);
            (
                Enumerator::Nodes(NodeEnumerator { document, xpath, inner_xpath: fields.read("values", text)? }),
                keys::FOREACH_NODE,
            )
        }
    };
    fields.narrow(&source.name, &[keys, &["as"]])?;
    let bindings = fields.read_or("as", [], task::bindings)?;
    let is_there = |column: &ResultColumn| match column {
        ResultColumn::Index(index) => items.width().is_none_or(|width| *index < width),
        ResultColumn::Name(_) => source.name == "rows",
    };
    if !bindings.iter().all(|(_, column)| is_there(column)) {
        let cause = match (&items, items.width()) {
            (Enumerator::Files(_), _) => "a file loop has one value, so `as` takes one variable".to_owned(),
            (_, Some(1)) => "an item has one value, so `as` takes one variable".to_owned(),
            (_, Some(width)) => {
                format!("an item has {width} values, so `as` takes a list of at most {width} variables")
            }
            (_, None) => "an item's values have no names, so `as` takes a list of variables".to_owned(),
        };
        return Err(fields.require("as")?.problem(cause).into());
    }
    let mappings = bindings.into_iter().map(|(variable, column)| LoopMapping { variable, column }).collect();
    Ok(Loop::Foreach { items, mappings })
}

fn files(pattern: &Node, fields: Fields) -> Loaded<FileEnumerator> {
    Ok(FileEnumerator {
        folder: fields.read_or("folder", String::new(), Node::path_setting)?,
        pattern: pattern.path_setting()?,
        windows_wildcards: fields.flag("windows_wildcards", false)?,
        recurse: fields.read_or("recurse", false, Node::flag_setting)?,
        name: fields
            .read_or("name", FileNameForm::FullPath, |node| node.setting(|node| node.choice(choices::FILE_NAMES)))?,
    })
}

/// Values stay text until a variable takes them, so that `007` and `1.10` keep their digits.
fn listed_items(list: &Node, fields: Fields) -> Loaded<Vec<Vec<Value>>> {
    let value = |node: &Node| match node.is_null() {
        true => Ok(Value::null(DataType::STRING)),
        false if node.text()?.contains("{{") => Err(node.problem("an item is fixed text, and cannot hold `{{`").into()),
        false => node.string().map(Value::text),
    };
    let items = list.items()?;
    let rows = all(items.iter().map(|item| if item.is_list() { item.each(value) } else { Ok(vec![value(item)?]) }))?;
    match items.iter().zip(&rows).find(|(_, row)| row.len() != rows[0].len()) {
        Some((item, row)) => {
            Err(item.problem(format!("this item has {} values, but the first has {}", row.len(), rows[0].len())).into())
        }
        None => match fields.get("types") {
            Some(types) => typed_items(items, &rows, types),
            None => Ok(rows),
        },
    }
}

fn typed_items(items: &[Node], rows: &[Vec<Value>], types: &Node) -> Loaded<Vec<Vec<Value>>> {
    let listed = types.each(Node::data_type)?;
    if rows.first().is_some_and(|row| row.len() != listed.len()) {
        return Err(types.problem(format!("list one type for each of an item's {} values", rows[0].len())).into());
    }
    all(items.iter().zip(rows).map(|(item, row)| {
        all(row.iter().zip(&listed).map(|(value, &to)| match value.as_str() {
            Some(text) => Value::parse(text, to, Locale::EN_US).map_err(|cause| item.problem(cause).into()),
            None => Ok(Value::null(to)),
        }))
    }))
}
