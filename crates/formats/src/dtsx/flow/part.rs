//! One component's element: its connection, inputs, outputs and columns.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use piton_expr::{DataType, Locale};
use piton_model::{
    ColumnRef, ComponentKind, ConnectionKind, Disposition, Dispositions, ErrorColumns, FileFormat, Location, NewColumn,
    Output, SourceColumn,
};

use crate::dtsx::connections::Known;
use crate::dtsx::file_format::{self, INHERITED};
use crate::dtsx::properties::Properties;
use crate::dtsx::step::Place;
use crate::dtsx::xml::{Element, Property};
use crate::problems::{Loaded, all};

pub struct Part<'a, 'p> {
    pub element: Element<'a>,
    /// Its refId, given or implied, as are the IDs of its outputs and columns.
    id: String,
    pub name: String,
    pub own: Properties<'a>,
    pub place: &'p Place<'a>,
    pub outputs: Vec<Port<'a>>,
    /// Further components that share its input, each with the output that it stands for.
    pub siblings: Vec<(Port<'a>, ComponentKind)>,
    pipeline: Rc<Pipeline<'a>>,
}

/// What a component needs to know of the others.
pub struct Pipeline<'a> {
    /// By lineage ID.
    columns: HashMap<String, Element<'a>>,
    /// The inputs and outputs that a path joins.
    connected: HashSet<String>,
}

impl<'a> Pipeline<'a> {
    pub fn of(pipeline: Element<'a>) -> Rc<Self> {
        let columns = pipeline.descendants().filter(|element| element.is("outputColumn"));
        Rc::new(Self {
            columns: columns.filter_map(|column| Some((column.text("lineageId")?, column))).collect(),
            connected: pipeline
                .list("path")
                .flat_map(|path| ["startId", "endId"].map(|end| path.text(end)))
                .flatten()
                .collect(),
        })
    }

    pub fn connects(&self, id: &str) -> bool {
        self.connected.contains(id)
    }
}

pub struct Port<'a> {
    pub element: Element<'a>,
    pub id: String,
    pub role: Output,
}

fn member_id(element: Element, owner: &str, collection: &str) -> String {
    let implied = || format!("{owner}.{collection}[{}]", element.text("name").unwrap_or_default());
    given_id(element).unwrap_or_else(implied)
}

/// A path, or before 2012 a number.
pub fn given_id(element: Element) -> Option<String> {
    element.text("refId").or_else(|| element.text("id"))
}

impl<'a, 'p> Part<'a, 'p> {
    pub fn new(
        element: Element<'a>,
        kind: &str,
        task: &Properties<'a>,
        place: &'p Place<'a>,
        pipeline: &Rc<Pipeline<'a>>,
    ) -> Loaded<Self> {
        let name = name_of(element, '\\')?;
        let id = element.text("refId").unwrap_or_else(|| format!("{}\\{name}", place.path));
        let outputs = all(element.list("output").map(|element| {
            let role = if element.read("isErrorOut", false)? { Output::Error } else { Output::Main };
            Ok(Port { element, id: member_id(element, &id, "Outputs"), role })
        }))?;
        Ok(Part {
            element,
            own: task.component(element, kind, &name),
            id,
            name,
            place,
            outputs,
            siblings: Vec::new(),
            pipeline: pipeline.clone(),
        })
    }

    pub fn input_ids(&self) -> impl Iterator<Item = String> {
        self.element.list("input").map(|input| member_id(input, &self.id, "Inputs"))
    }

    /// Those that a path ends at, in the order of the component's links.
    pub fn connected_inputs(&self) -> Vec<Element<'a>> {
        let inputs = self.element.list("input").zip(self.input_ids());
        inputs.filter(|(_, id)| self.pipeline.connected.contains(id)).map(|(input, _)| input).collect()
    }

    /// Where an input column was made.
    pub fn origin(&self, column: Element) -> Option<Element<'a>> {
        self.pipeline.columns.get(&column.text("lineageId")?).copied()
    }

    pub fn input(&self) -> Option<Element<'a>> {
        self.element.list("input").next()
    }

    pub fn input_columns(&self) -> impl Iterator<Item = Element<'a>> + use<'a> {
        self.input().into_iter().flat_map(|input| input.list("inputColumn"))
    }

    pub fn output(&self, role: Output) -> Option<&Port<'a>> {
        self.outputs.iter().find(|port| port.role == role)
    }

    /// The columns that an output adds, each with its element.
    pub fn new_columns(&self, role: Output) -> Loaded<Vec<(Element<'a>, NewColumn)>> {
        let Some(port) = self.output(role) else { return Ok(Vec::new()) };
        all(port.element.list("outputColumn").map(|element| {
            let name = name_of(element, '[')?;
            let lineage = element.text("lineageId").unwrap_or_else(|| member_id(element, &port.id, "Columns"));
            let is_untyped = |name: &Property| matches!(name.value.trim(), "empty" | "variant");
            let untyped = element.filled("dataType").filter(is_untyped);
            untyped.iter().for_each(|name| self.own.refuse_with(&format!("a column of the type {}", name.value)));
            let (data_type, faults) =
                (if untyped.is_some() { None } else { data_type(element)? }, dispositions(element)?);
            Ok((element, NewColumn { name, lineage: Some(lineage), data_type, faults }))
        }))
    }

    /// The upstream column that an input column stands for.
    pub fn incoming(&self, column: Element) -> Loaded<ColumnRef> {
        match column.filled("lineageId") {
            Some(id) => Ok(self.lineage(&id)),
            None => incoming_name(column).map(ColumnRef::Name),
        }
    }

    /// Reads `ID`, `#{ID}` or `#12`.
    pub fn lineage(&self, written: &Property) -> ColumnRef {
        self.lineage_in(&written.value, &written.span)
    }

    pub fn lineage_in(&self, id: &str, span: &piton_model::Span) -> ColumnRef {
        let id = id.trim();
        let id = id.strip_prefix("#{").and_then(|id| id.strip_suffix('}')).unwrap_or(id.trim_start_matches('#'));
        if id.ends_with(":invalid") {
            self.own.refuse(span, format!("{} with a column that no longer exists", self.own.kind));
        }
        ColumnRef::Lineage(id.to_owned())
    }

    /// A new value for an input column.
    pub fn replacement(&self, column: Element) -> Loaded<NewColumn> {
        let (name, lineage) = match self.incoming(column)? {
            ColumnRef::Name(name) => (name, None),
            ColumnRef::Lineage(id) => {
                let saved = || incoming_name(column).unwrap_or_else(|_| last_name(&id, '['));
                (self.origin(column).and_then(|origin| origin.text("name")).unwrap_or_else(saved), Some(id))
            }
        };
        Ok(NewColumn { name, lineage, data_type: None, faults: dispositions(column)? })
    }

    /// Refuses a column's or output's own properties, other than those that were `read` and those that are off.
    pub fn check_properties(&self, element: Element, read: &[&str]) {
        for found in
            element.listed_properties().filter(|found| !read.iter().any(|name| name.eq_ignore_ascii_case(found.name)))
        {
            if !found.is_blank() && !matches!(found.parse(), Ok(false)) {
                self.own.refuse(&found.span, format!("{} with {}", self.own.kind, found.name));
            }
        }
    }

    pub fn references(&self) -> Vec<Property<'a>> {
        let element = self.element.list("connection").next();
        let references = ["connectionManagerRefId", "connectionManagerID"].map(|name| element?.filled(name));
        references.into_iter().flatten().collect()
    }

    /// A workbook passes for a database here, and `structured::on_workbook` then takes the component over.
    pub fn connection(&self, wanted: ConnectionKind) -> Option<Known> {
        let book = self.workbook().filter(|_| wanted == ConnectionKind::Database);
        book.or_else(|| self.place.connections.find(&self.references(), wanted, &self.own))
    }

    pub fn flat_file(&self) -> Loaded<Option<(Location, FileFormat)>> {
        let Some(Known { name, format, .. }) = self.connection(ConnectionKind::File) else { return Ok(None) };
        let Some(mut format) = self.own.needs(format, "Flat File connection") else { return Ok(None) };
        format.locale = self.locale(if format.locale == INHERITED { self.place.locale } else { format.locale })?;
        Ok(Some((Location::Connection(name), format)))
    }

    /// For a component that converts values, which it does in its task's locale.
    pub fn check_locale(&self) -> Loaded<()> {
        if self.locale(self.place.locale)? != self.place.locale {
            self.own.refuse_with("a LocaleID other than its task's");
        }
        Ok(())
    }

    pub fn locale(&self, inherited: Locale) -> Loaded<Locale> {
        self.own.parsed("localeId", inherited, |found| file_format::locale(found, inherited))
    }

    pub fn error_columns(&self, kind: &ComponentKind) -> Loaded<Option<ErrorColumns>> {
        let mut found = ErrorColumns::default();
        let selected = match kind {
            ComponentKind::TableSource(source) => source.columns.as_deref().unwrap_or_default(),
            ComponentKind::FileSource(source) if source.format.structured().is_some() => {
                source.columns.as_deref().unwrap_or_default()
            }
            _ => &[],
        };
        let by_name = selected.iter().map(|source| (&source.column.name, &source.external));
        let externals: HashMap<_, _> = by_name.chain(selected.iter().map(|s| (&s.external, &s.external))).collect();
        for (element, column) in self.new_columns(Output::Error)? {
            let is_own = externals.contains_key(&column.name);
            match (element.read("specialFlags", 0)?, column.name.as_str()) {
                (1, _) => found.code = Some(column),
                (2, _) => found.column = Some(column),
                (_, "ErrorCode") if !is_own => found.code = Some(column),
                (_, "ErrorColumn") if !is_own => found.column = Some(column),
                _ if matches!(kind, ComponentKind::FileSource(_)) && selected.is_empty() => {
                    found.raw_row = Some(column)
                }
                _ => {
                    let external = externals.get(&column.name).map(|&external| external.clone());
                    found.source_columns.extend(external.map(|external| SourceColumn { external, column }));
                }
            }
        }
        Ok(self.output(Output::Error).map(|_| found))
    }
}

/// The names that an input's or output's columns have in the file or table.
pub struct Externals(HashMap<String, String>);

impl Externals {
    pub fn of(port: Option<Element>) -> Self {
        let columns = port.into_iter().flat_map(|port| port.list("externalMetadataColumn"));
        Self(columns.filter_map(|column| given_id(column).zip(column.text("name"))).collect())
    }

    /// None for a column that is not mapped.
    pub fn name(&self, column: Element) -> Option<String> {
        let id = column.text("externalMetadataColumnId").filter(|id| id != "0")?;
        Some(self.0.get(&id).cloned().unwrap_or_else(|| last_name(&id, '[')))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The name that ends a refId, after its last `\` or `[`.
fn last_name(id: &str, opener: char) -> String {
    let name = id.rsplit(opener).next().unwrap_or(id);
    name.strip_suffix(']').filter(|_| opener == '[').unwrap_or(name).to_owned()
}

fn name_of(element: Element, opener: char) -> Loaded<String> {
    let name = element.text("name").or_else(|| Some(last_name(&element.text("refId")?, opener)));
    name.ok_or_else(|| element.problem(format!("this {} has no name", element.tag())).into())
}

pub fn incoming_name(column: Element) -> Loaded<String> {
    let from_lineage = |problems| column.text("lineageId").map(|id| last_name(&id, '[')).ok_or(problems);
    column.text("cachedName").map_or_else(|| name_of(column, '[').or_else(from_lineage), Ok)
}

pub fn data_type(column: Element) -> Loaded<Option<DataType>> {
    let Some(name) = column.filled("dataType") else { return Ok(None) };
    let (length, code_page) = (column.number("length")?, column.number("codePage")?);
    let (precision, scale) = (column.number("precision")?, column.number("scale")?);
    match DataType::from_pipeline_name(name.value.trim(), length, precision, scale, code_page) {
        None => Err(name.expected("a type such as i4 or wstr that fits the column's precision and scale").into()),
        found => Ok(found),
    }
}

pub fn disposition(element: Option<Element>, name: &str) -> Loaded<Disposition> {
    let written = element.and_then(|element| element.filled(name));
    written.filter(|found| found.value != "NotUsed").map_or(Ok(Disposition::FailComponent), |found| found.parse())
}

pub fn dispositions(element: Element) -> Loaded<Dispositions> {
    let read = |name| disposition(Some(element), name);
    Ok(Dispositions { error: read("errorRowDisposition")?, truncation: read("truncationRowDisposition")? })
}
