//! The Data Flow task: its table of components, and the paths between them.

mod cache;
mod classes;
mod database_rows;
mod destinations;
mod gathering;
mod part;
mod row_by_row;
mod sources;
mod structured;
mod transforms;

use std::collections::{HashMap, HashSet};

use piton_model::{Component, ComponentKind, Flow, Link, Task};

use self::part::{Part, Pipeline};
use super::names;
use super::properties::Properties;
use super::step::Place;
use super::xml::Element;
use crate::graph;
use crate::problems::{Loaded, all, problem};

/// Gives None after refusing the component.
type Reader = fn(&mut Part) -> Loaded<Option<ComponentKind>>;

/// Each with its classes; the GUIDs are those of SQL Server 2012.
const COMPONENTS: &[(&str, &str, Reader)] = &[
    ("Flat File Source", "FlatFileSource D23FD76B-F51D-420F-BBCB-19CBF6AC1AB4", sources::flat_file),
    ("OLE DB Source", "OLEDBSource 165A526D-D5DE-47FF-96A6-F8274C19826B", sources::ole_db),
    ("ADO.NET Source", "DataReaderSourceAdapter", sources::ado_net),
    ("ODBC Source", "SSISODBCSrc", sources::odbc),
    ("Excel Source", "ExcelSource", sources::ole_db),
    ("Excel Destination", "ExcelDestination", destinations::ole_db),
    ("XML Source", "XmlSourceAdapter", structured::xml_source),
    ("Raw File Source", "RawSource", structured::raw_source),
    ("Raw File Destination", "RawDestination", structured::raw_destination),
    ("Derived Column", "DerivedColumn 49928E82-9C4E-49F0-AABE-3812B82707EC", transforms::derive),
    ("Data Conversion", "DataConvert 62B1106C-7DB8-4EC8-ADD6-4C664DFFC54A", transforms::convert),
    ("Conditional Split", "ConditionalSplit 7F88F654-4E20-4D14-84F4-AF9C925D3087", transforms::split),
    ("Lookup", "Lookup 671046B0-AA63-4C9F-90E4-C06E0B710CE3", transforms::lookup),
    ("Cache Transform", "Cache", cache::transform),
    ("Audit", "Lineage", row_by_row::audit),
    ("Copy Column", "CopyMap", row_by_row::copy_column),
    ("Character Map", "CharacterMap", row_by_row::character_map),
    ("Unpivot", "UnPivot", row_by_row::unpivot),
    ("Percentage Sampling", "PctSampling", row_by_row::percent_sample),
    ("OLE DB Command", "OLEDBCommand 93FFEC66-CBC8-4C7F-9C6A-CB1C17A7567D", database_rows::command),
    ("Slowly Changing Dimension", "SCD 25BBB0C5-369B-4303-B3DF-D0DC741DEE58", database_rows::dimension),
    ("Row Count", "RowCount E2697D8C-70DA-42B2-8208-A19CE3A9FE41", transforms::row_count),
    ("Multicast", "Multicast EC139FBC-694E-490B-8EA7-35690FB0F445", |_| Ok(Some(ComponentKind::Multicast))),
    ("Union All", "UnionAll B594E9A8-4351-4939-891C-CFE1AB93E925", gathering::union_all),
    ("Merge", "Merge", gathering::merge),
    ("Sort", "Sort", gathering::sort),
    ("Merge Join", "MergeJoin", gathering::merge_join),
    ("Aggregate", "Aggregate", gathering::aggregate),
    ("Pivot", "Pivot", gathering::pivot),
    ("Row Sampling", "RowSampling", gathering::row_sampling),
    ("Flat File Destination", "FlatFileDestination 8DA75FED-1B7C-407D-B2AD-2B24209CCCA4", destinations::flat_file),
    ("OLE DB Destination", "OLEDBDestination 4ADA7EAA-136C-4215-8098-D7A7C27FC0D1", destinations::ole_db),
    ("SQL Server Destination", "SQLServerDestination", destinations::sql_server),
    ("ADO.NET Destination", "ADONETDestination", destinations::ado_net),
    ("ODBC Destination", "SSISODBCDst", destinations::odbc),
    ("Recordset Destination", "RecordsetDestination", destinations::recordset),
];

const UNSUPPORTED: &[(&str, &str)] = &[
    ("Script Component", "ScriptComponentHost"),
    ("DataReader Destination", "DataReaderDestinationAdapter"),
    ("Export Column", "Extractor"),
    ("Import Column", "Inserter"),
    ("Fuzzy Lookup", "FuzzyLookup"),
    ("Fuzzy Grouping", "FuzzyGrouping"),
    ("Term Extraction", "TermExtraction"),
    ("Term Lookup", "TermLookup"),
    ("Data Mining Query", "PXPipelineDMQuery"),
    ("Balanced Data Distributor", "BDD"),
    ("CDC Source", "CdcSourceComponent"),
    ("CDC Splitter", "CdcSplitterComponent"),
];

const TUNING: &str = "id version BLOBTempStoragePath bufferTempStoragePath engineThreads defaultBufferSize \
    defaultBufferMaxRows autoAdjustBufferSize runInOptimizedMode";
const COMPONENT_LABELS: &str = "componentClassID UserComponentTypeName contactInfo version usesDispositions \
    validateExternalMetadata pipelineVersion id";

pub fn read<'a>(pipeline: Element<'a>, task: &Properties<'a>, place: &Place<'a>) -> Loaded<Option<Task>> {
    task.ignore(TUNING);
    let (shared, mut siblings) = (Pipeline::of(pipeline), Vec::new());
    let (mut outputs, mut inputs, mut taken) = (HashMap::new(), HashMap::new(), HashSet::new());
    let rowsets = |element| structured::rowsets(element, &shared).into_iter().map(move |rowset| (element, rowset));
    let mut components =
        all(pipeline.list("component").flat_map(rowsets).enumerate().map(|(index, (element, rowset))| {
            let usual = COMPONENTS.iter().map(|&(name, classes, _)| (name, classes)).chain(UNSUPPORTED.iter().copied());
            let class = classes::class_of(element, usual)?;
            let known = COMPONENTS.iter().find(|(_, classes, _)| names::is(&class, classes));
            let kind = known.map_or_else(|| names::usual(&class, UNSUPPORTED), |&(name, ..)| name);
            let mut part = Part::new(element, kind, task, place, &shared)?;
            structured::narrow(&mut part, rowset);
            if !taken.insert(part.name.clone()) {
                return Err(problem(&part.own.span, format!("two components are called `{}`", part.name)).into());
            }
            inputs.extend(part.input_ids().enumerate().map(|(number, id)| (id, (index, number))));
            let component = component(&mut part, known.map(|&(.., read)| read))?;
            outputs
                .extend(part.outputs.into_iter().map(|port| (port.id, Link { component: index, output: port.role })));
            siblings.extend(part.siblings.into_iter().map(|(port, kind)| (index, port, kind)));
            Ok((component, part.own))
        }))?;
    for (number, (_, port, _)) in siblings.iter().enumerate() {
        outputs.insert(port.id.clone(), Link { component: components.len() + number, output: port.role });
    }
    let mut paths = all(pipeline
        .list("path")
        .map(|path| Ok((end(path, "startId", &outputs)?, end(path, "endId", &inputs)?, path))))?;
    paths.sort_by_key(|&(_, input, _)| input);
    paths.iter().for_each(|&(link, (target, _), _)| components[target].0.inputs.push(link));
    for (component, own) in &components {
        use ComponentKind::{FileSource, TableSource, Unsupported};
        if !matches!(component.kind, FileSource(_) | TableSource(_) | Unsupported) {
            own.needs(component.inputs.first(), "input");
        }
    }
    let mut components: Vec<_> = components.into_iter().map(|(component, _)| component).collect();
    let mut edges: Vec<_> = paths.iter().map(|&(link, (target, _), path)| ((link.component, target), path)).collect();
    for (first, port, kind) in siblings {
        let name = format!("{}.{}", components[first].name, port.element.text("name").unwrap_or(port.id));
        edges.push(((first, components.len()), port.element));
        components.push(Component { name, kind, ..components[first].clone() });
    }
    let (edges, elements): (Vec<_>, Vec<_>) = edges.into_iter().unzip();
    let order = graph::sort(components.len(), &edges)
        .map_err(|edge| elements[edge].problem("the data flow's paths form a cycle"))?;
    Ok(Some(Task::Flow(in_order(components, &order))))
}

fn component(part: &mut Part, read: Option<Reader>) -> Loaded<Component> {
    let kind = match read {
        Some(read) => read(part)?.map(|kind| structured::on_workbook(kind, part)).transpose()?,
        None => {
            part.own.refuse(&part.own.span, part.own.kind.clone());
            None
        }
    };
    if kind.is_none() {
        part.own.ignore_rest();
    }
    part.own.ignore(COMPONENT_LABELS);
    part.own.ignore("localeId");
    part.own.refuse_unread();
    Ok(Component {
        name: part.name.clone(),
        span: part.own.span.clone(),
        inputs: Vec::new(),
        error_columns: kind.as_ref().map(|kind| part.error_columns(kind)).transpose()?.flatten(),
        kind: kind.unwrap_or(ComponentKind::Unsupported),
    })
}

fn end<T: Copy>(path: Element, name: &str, known: &HashMap<String, T>) -> Loaded<T> {
    let id = path.require(name)?;
    known.get(&*id.value).copied().ok_or_else(|| {
        let problem = problem(&id.span, format!("no component has `{}`", id.value));
        problem.suggest(&id.value, known.keys().map(String::as_str)).into()
    })
}

fn in_order(components: Vec<Component>, order: &[usize]) -> Flow {
    let mut places = vec![0; order.len()];
    order.iter().enumerate().for_each(|(place, &index)| places[index] = place);
    let mut placed: Vec<_> = places.iter().zip(components).collect();
    placed.sort_by_key(|&(place, _)| place);
    let mut components: Vec<_> = placed.into_iter().map(|(_, component)| component).collect();
    for link in components.iter_mut().flat_map(|component| &mut component.inputs) {
        link.component = places[link.component];
    }
    Flow { components }
}
