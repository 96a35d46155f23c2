//! Excel, Raw File and XML components.

use piton_expr::DataType;
use piton_model::{
    ColumnRef, ComponentKind, ConnectionKind, CsvLayout, Disposition, Dispositions, ExcelPart, FileDestination,
    FileFormat, FileSource, Location, Query, RawTarget, Reference, Setting, SourceColumn, Structure, StructuredLayout,
    TableSource, XmlLayout,
};

use super::part::{Part, Pipeline, given_id, incoming_name};
use super::sources::{access_mode, columns};
use crate::dtsx::task::in_variable;
use crate::dtsx::xml::Element;
use crate::problems::{Loaded, all};

fn format(structure: Structure, values: CsvLayout, part: &Part) -> Loaded<FileFormat> {
    let locale = part.locale(part.place.locale)?;
    Ok(FileFormat::of_structure(StructuredLayout { structure, values, in_locale: true }, locale))
}

fn source(file: Location, format: FileFormat, columns: Option<Vec<SourceColumn>>) -> FileSource {
    FileSource { file, format, columns, faults: Dispositions::default(), retain_nulls: true, file_name_column: None }
}

fn destination(
    file: Location,
    format: FileFormat,
    columns: Option<Vec<(ColumnRef, String)>>,
    appends: bool,
) -> ComponentKind {
    let (overwrite, header) = ((!appends).into(), Setting::default());
    ComponentKind::FileDestination(FileDestination { file, format, columns, overwrite, header, escape_qualifier: true })
}

/// Excel components are read as OLE DB ones. This turns any whose connection is a workbook into one on that file.
pub fn on_workbook(kind: ComponentKind, part: &Part) -> Loaded<ComponentKind> {
    let Some(book) = part.workbook() else { return Ok(kind) };
    let file = Location::Connection(book.name);
    let format = |excel, rejected, values| {
        let format = format(Structure::Excel { part: excel, rejected }, values, part);
        format.map(|format| FileFormat { has_names: book.has_headings, ..format })
    };
    let read = |table: TableSource, types| -> Loaded<FileSource> {
        if !table.parameters.is_empty() {
            part.own.refuse_with("parameters in a query on a workbook");
        }
        let excel = match table.query {
            Query::Table(name) => ExcelPart::Rowset(name),
            Query::Sql(sql) => ExcelPart::Query(sql),
        };
        let format = format(excel, Disposition::FailComponent, CsvLayout { types, ..CsvLayout::default() })?;
        Ok(source(file.clone(), format, table.columns))
    };
    Ok(match kind {
        ComponentKind::TableSource(table) => ComponentKind::FileSource(read(table, Vec::new())?),
        ComponentKind::TableDestination(table) => {
            let excel = if table.is_query { ExcelPart::Query(table.table) } else { ExcelPart::Rowset(table.table) };
            let externals = part.input().into_iter().flat_map(|input| input.list("externalMetadataColumn"));
            let values = CsvLayout {
                names: externals.filter_map(|column| column.text("name")).collect(),
                ..CsvLayout::default()
            };
            destination(file.clone(), format(excel, table.rejected, values)?, table.columns, true)
        }
        ComponentKind::Lookup(mut lookup) if let Reference::Table(table) = lookup.reference.clone() => {
            if lookup.by_key.is_some() {
                part.own.refuse_with("a partial cache or none, on an Excel connection");
            }
            let copied = lookup.columns.iter().map(|source| (&source.external, source.column.data_type));
            let used = lookup.keys.iter().map(|(_, name)| (name, None)).chain(copied);
            let saved = reference_types(part);
            let typed = |(name, own): (&String, Option<DataType>)| {
                let saved = saved.iter().find(|(known, _)| known == name).map(|(_, data_type)| *data_type);
                Some((name.clone(), saved.or(own)?))
            };
            lookup.reference = Reference::File(Box::new(read(*table, used.filter_map(typed).collect())?));
            ComponentKind::Lookup(lookup)
        }
        other => {
            part.own.refuse_with("an Excel connection");
            other
        }
    })
}

/// The types that the designer found in a lookup's reference, which a sheet does not declare.
fn reference_types(part: &Part) -> Vec<(String, DataType)> {
    let Some(saved) = part.own.filled("ReferenceMetadataXml") else { return Vec::new() };
    let Ok(document) = roxmltree::Document::parse(&saved.value) else { return Vec::new() };
    let typed = document.descendants().filter_map(|column| {
        let name = column.attribute("dataType")?;
        let data_type = name.parse().ok().or_else(|| name.ends_with("STR").then_some(DataType::STRING))?;
        Some((column.attribute("name")?.to_owned(), data_type))
    });
    typed.collect()
}

fn raw_file(part: &Part) -> Loaded<Option<Location>> {
    let path = match access_mode(part, &["FileName", "FileNameVariable"])? {
        "FileName" => part.own.needs(part.own.given_text("FileName"), "file"),
        variable => in_variable(&part.own, variable),
    };
    Ok(path.map(Location::Path))
}

pub fn raw_source(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    let Some(file) = raw_file(part)? else { return Ok(None) };
    let format = format(Structure::Raw(RawTarget::Any), CsvLayout::default(), part)?;
    Ok(Some(ComponentKind::FileSource(source(file, format, Some(columns(part)?).filter(|all| !all.is_empty())))))
}

pub fn raw_destination(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    let Some(file) = raw_file(part)? else { return Ok(None) };
    let option = part.own.choice("WriteOption", &["CreateAlways", "CreateOnce", "Append", "TruncateAndAppend"])?;
    let target = match option {
        "CreateOnce" => RawTarget::Absent,
        "TruncateAndAppend" => RawTarget::SameColumns,
        _ => RawTarget::Any,
    };
    if option.ends_with("Append") && part.own.fixed("ForceTruncate", false)? {
        part.own.refuse_with("ForceTruncate");
    }
    part.own.ignore("ForceTruncate");
    let externals = super::part::Externals::of(part.input());
    let columns = all(part.input_columns().map(|column| {
        let known = externals.name(column).or_else(|| part.origin(column)?.text("name"));
        Ok((part.incoming(column)?, known.map_or_else(|| incoming_name(column), Ok)?))
    }))?;
    part.own.needs(columns.first(), "columns");
    Ok(Some(destination(
        file,
        format(Structure::Raw(target), CsvLayout::default(), part)?,
        Some(columns),
        option == "Append",
    )))
}

/// The name of the elements that are an output's rows, without any `{namespace}` before it.
fn rowset_of(output: Element) -> Option<String> {
    output.text("RowsetID")?.rsplit('}').next().map(str::to_owned)
}

/// An XML Source becomes one source for each kind of row that leads somewhere. Any other component gives one None.
pub fn rowsets(component: Element, pipeline: &Pipeline) -> Vec<Option<String>> {
    let outputs = || component.list("output").filter_map(|output| Some((rowset_of(output)?, output)));
    let is_used = |(_, output): &(String, Element)| given_id(*output).is_none_or(|id| pipeline.connects(&id));
    let mut used = Vec::new();
    for (rowset, _) in outputs().filter(is_used) {
        if !used.contains(&Some(rowset.clone())) {
            used.push(Some(rowset));
        }
    }
    if used.is_empty() { vec![outputs().next().map(|(rowset, _)| rowset)] } else { used }
}

/// Leaves the part only the outputs of one rowset.
pub fn narrow(part: &mut Part, rowset: Option<String>) {
    let is_other = |element: Element| rowset.is_some() && rowset_of(element) != rowset;
    if let Some(rowset) = rowset.as_ref().filter(|_| part.outputs.iter().any(|port| is_other(port.element))) {
        part.name = format!("{}.{rowset}", part.name);
        part.outputs.retain(|port| !is_other(port.element));
    }
}

pub fn xml_source(part: &mut Part) -> Loaded<Option<ComponentKind>> {
    let own = &part.own;
    // The outputs' columns already say all that the schema does.
    own.ignore("XMLSchemaDefinition UseInlineSchema XMLIntegerMapping");
    let mode = own.choice("AccessMode", &["File", "FileFromVariable", "DataFromVariable"])?;
    own.ignore(if mode == "File" { "XMLDataVariable" } else { "XMLData" });
    let path =
        if mode == "File" { own.needs(own.given_text("XMLData"), "file") } else { in_variable(own, "XMLDataVariable") };
    let main = part.output(piton_model::Output::Main).map(|port| port.element);
    let rows = own.needs(main.and_then(|output| rowset_of(output).or_else(|| output.text("name"))), "output");
    let Some((path, rows)) = path.zip(rows) else { return Ok(None) };
    let columns = columns(part)?;
    let elements: Vec<_> = part.element.list("output").filter_map(rowset_of).collect();
    // A generated key gets `_0` where the document has a value of its name.
    let key = |SourceColumn { external, column }: &SourceColumn| {
        let is_displaced = columns.iter().any(|other| other.external == format!("{external}_0"));
        let is_key =
            matches!(column.data_type, Some(DataType::Ui8 | DataType::Numeric { scale: 0, .. })) && !is_displaced;
        let element = external.trim_end_matches("_0").strip_suffix("_Id")?;
        (is_key && elements.iter().any(|known| known == element)).then(|| (external.clone(), element.to_owned()))
    };
    let (keys, optional) =
        (columns.iter().filter_map(key).collect(), columns.iter().map(|source| source.external.clone()).collect());
    let layout = XmlLayout { rows, is_inline: mode == "DataFromVariable", keys, optional };
    let format = format(Structure::Xml(layout), CsvLayout::default(), part)?;
    Ok(Some(ComponentKind::FileSource(source(Location::Path(path), format, Some(columns)))))
}

impl Part<'_, '_> {
    pub fn workbook(&self) -> Option<crate::dtsx::connections::Known> {
        self.place.connections.peek(&self.references()).filter(|known| known.kind == ConnectionKind::Excel)
    }
}
