//! What an item does with bad rows: `rejects`, `truncate`, `faults` and `error_columns`.

use piton_expr::DataType;
use piton_model::{ComponentKind, Disposition, Dispositions, ErrorColumns, NewColumn, SourceColumn};

use crate::problems::Loaded;
use crate::yaml::access::Fields;
use crate::yaml::endpoints::new_column;
use crate::yaml::keys;
use crate::yaml::task::holder;
use crate::yaml::tree::{Entry, Node};

pub const DISPOSITIONS: [(&str, Disposition); 3] = [
    ("fail", Disposition::FailComponent),
    ("ignore", Disposition::IgnoreFailure),
    ("reject", Disposition::RedirectRow),
];

#[derive(Clone, Copy, Default)]
pub struct Rejects<'a> {
    pub faults: Dispositions,
    pub branch: Option<&'a Node>,
}

impl<'a> Rejects<'a> {
    pub fn read(inside: Fields<'a>, beside: Fields<'a>) -> Loaded<Self> {
        let (error, branch) = match holder(inside, beside, "rejects")?.get("rejects") {
            None => (Disposition::FailComponent, None),
            Some(node) if node.is_list() => (Disposition::RedirectRow, Some(node)),
            Some(node) if node.text().is_ok_and(|text| text == "ignore") => (Disposition::IgnoreFailure, None),
            Some(node) => return Err(node.expected("a list of flow items, or `ignore`")),
        };
        let truncate = holder(inside, beside, "truncate")?.flag("truncate", false)?;
        let truncation = if truncate { Disposition::IgnoreFailure } else { error };
        Rejects { faults: Dispositions { error, truncation }, branch }.with_faults(beside)
    }

    /// Applies the `faults` of an item or a case.
    pub fn with_faults(self, fields: Fields) -> Loaded<Self> {
        let read = |node: &Node| self.changed(self.faults, node.fields(&[keys::DISPOSITIONS])?);
        Ok(Rejects { faults: fields.read_or("faults", self.faults, read)?, ..self })
    }

    /// Applies `error` and `truncation`.
    pub fn changed(self, faults: Dispositions, fields: Fields) -> Loaded<Dispositions> {
        let read = |node: &Node| match node.choice(&DISPOSITIONS)? {
            Disposition::RedirectRow => self.require_branch(node).map(|()| Disposition::RedirectRow),
            other => Ok(other),
        };
        Ok(Dispositions {
            error: fields.read_or("error", faults.error, read)?,
            truncation: fields.read_or("truncation", faults.truncation, read)?,
        })
    }

    pub fn require_branch(self, asking: &Node) -> Loaded<()> {
        self.branch.map(drop).ok_or_else(|| asking.problem("this needs a list of items under `rejects`").into())
    }

    pub fn error_columns(self, item: Fields, kind: &ComponentKind) -> Loaded<Option<ErrorColumns>> {
        let Some(node) = item.get("error_columns") else { return Ok(self.branch.map(|_| usual_columns(kind))) };
        self.require_branch(node)?;
        let fields = node.fields(&[keys::ERROR_COLUMNS])?;
        let is_file = matches!(kind, ComponentKind::FileSource(_));
        for (key, fits) in [("row", is_file), ("source", is_file || matches!(kind, ComponentKind::TableSource(_)))] {
            if let Some(node) = fields.get(key).filter(|_| !fits) {
                return Err(node.problem(format!("this item's rejects have no `{key}`")).into());
            }
        }
        let column = |key, usual| fields.read(key, |node| named_column(node, usual));
        Ok(Some(ErrorColumns {
            code: column("code", DataType::I4)?,
            column: column("column", DataType::STRING)?,
            message: column("message", DataType::STRING)?,
            raw_row: column("row", DataType::STRING)?,
            source_columns: fields.read_or("source", [], |node| node.each_entry(source_column))?,
        }))
    }
}

fn usual_columns(kind: &ComponentKind) -> ErrorColumns {
    let text = |name| Some(new_column(name, Some(DataType::STRING), Dispositions::default()));
    ErrorColumns {
        column: text("error_column"),
        message: text("error"),
        raw_row: text("row").filter(|_| matches!(kind, ComponentKind::FileSource(_))),
        source_columns: match kind {
            ComponentKind::TableSource(source) => {
                let mut columns = source.columns.clone().unwrap_or_default();
                columns.iter_mut().for_each(|source| source.column.data_type = None);
                columns
            }
            _ => Vec::new(),
        },
        code: None,
    }
}

fn named_column(node: &Node, usual: DataType) -> Loaded<NewColumn> {
    let fields = if node.is_map() { node.fields(&[keys::ERROR_COLUMN])? } else { Fields::none(node) };
    let name = if node.is_map() { fields.require("name")? } else { node };
    Ok(new_column(name.name()?, Some(fields.read_or("type", usual, Node::data_type)?), Dispositions::default()))
}

fn source_column(Entry { key, value, .. }: &Entry) -> Loaded<SourceColumn> {
    let fields = if value.is_map() { value.fields(&[keys::REJECTED_COLUMN])? } else { Fields::none(value) };
    let data_type = if value.is_map() { fields.get("type") } else { Some(value) }.map(Node::data_type).transpose()?;
    Ok(SourceColumn {
        external: fields.get("from").unwrap_or(key).name()?,
        column: new_column(key.name()?, data_type, Dispositions::default()),
    })
}
