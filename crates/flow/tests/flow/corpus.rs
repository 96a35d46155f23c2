//! The flows of real packages, run on stand-ins that fit their column metadata. Nothing that they name is opened.

use std::collections::HashMap;

use piton_connectors::database::{Dialect, quote_name};
use piton_expr::{Column, DataType, Field, Locale, Value};
use piton_flat_file::Writer;
use piton_model::*;
use piton_testkit::shared_files;

use crate::harness::World;

type Seen = Vec<(String, Value)>;

fn sample(data_type: DataType) -> &'static str {
    match data_type {
        DataType::Guid => "{00000000-0000-0000-0000-000000000001}",
        _ if data_type.is_binary() => "",
        _ if data_type.is_time() => "01:01:01",
        _ if data_type.is_temporal() => "2020-01-01",
        _ => "1",
    }
}

fn value(data_type: DataType) -> Value {
    Value::parse(sample(data_type), data_type, Locale::EN_US).unwrap()
}

fn quote(name: &str) -> String {
    quote_name(name, Dialect::Sqlite)
}

/// The type of each column that a component adds, by lineage ID.
fn note_types(json: &serde_json::Value, types: &mut HashMap<String, DataType>) {
    if let (Some(lineage), Ok(data_type)) =
        (json["lineage"].as_str(), serde_json::from_value(json["data_type"].clone()))
    {
        types.insert(lineage.to_owned(), data_type);
    }
    let fields = json.as_object().into_iter().flat_map(|fields| fields.values());
    fields.chain(json.as_array().into_iter().flatten()).for_each(|inner| note_types(inner, types));
}

fn query_instead(source: &mut TableSource, mut columns: Vec<(String, DataType)>) {
    columns.sort_by_key(|(name, _)| name.to_lowercase());
    columns.dedup_by_key(|(name, _)| name.to_lowercase());
    let list: Vec<_> = columns.iter().map(|(name, to)| format!("'{}' AS {}", sample(*to), quote(name))).collect();
    source.query = Query::Sql(format!("SELECT {}", list.join(", ")).into());
    (source.connection, source.types, source.parameters, source.timeout) = ("other".into(), columns, vec![], 0.into());
}

fn file_instead(source: &mut FileSource, name: String, world: &World) {
    let FileLayout::Declared(layout) = &source.format.layout else { panic!("a package declares its files' columns") };
    let (mut fields, mut columns) = (Vec::new(), Vec::new());
    for FileColumn { name, data_type, .. } in &layout.columns {
        let wanted = source.columns.iter().flatten().find(|wanted| wanted.external == *name);
        let data_type = wanted.and_then(|wanted| wanted.column.data_type).unwrap_or(*data_type);
        fields.push(Field { name: name.clone(), data_type });
        columns.push(Column::repeat(&value(data_type), 1));
    }
    (source.format.rows_to_skip, source.format.data_rows_to_skip) = (0, 0);
    let writer = Writer::new(&source.format, &fields, true).unwrap();
    let mut bytes = writer.preamble("", true).unwrap();
    writer.encode(&columns, 1, &mut bytes).unwrap();
    world.write(&name, bytes);
    source.file = Location::Path(name.into());
}

/// Every source gets one row, and every destination is a new table or file.
fn with_stand_ins(flow: &Flow, world: &World) -> Flow {
    let (mut flow, mut types) = (flow.clone(), HashMap::new());
    note_types(&serde_json::to_value(&flow).unwrap(), &mut types);
    let typed = |source: &SourceColumn| (source.external.clone(), source.column.data_type.unwrap_or(DataType::STRING));
    for (index, component) in flow.components.iter_mut().enumerate() {
        let name = format!("stand_in_{index}");
        match &mut component.kind {
            ComponentKind::FileSource(source) => file_instead(source, name, world),
            ComponentKind::TableSource(source) => {
                let of_errors = component.error_columns.iter().flat_map(|errors| &errors.source_columns);
                let columns = source.columns.iter().flatten().chain(of_errors).map(typed).collect();
                query_instead(source, columns);
            }
            ComponentKind::Lookup(Lookup { reference: Reference::Table(source), keys, columns, .. }) => {
                let keys = keys.iter().map(|(incoming, name)| match incoming {
                    ColumnRef::Lineage(lineage) => (name.clone(), types[lineage]),
                    ColumnRef::Name(_) => panic!("a package names columns by lineage"),
                });
                query_instead(source, keys.chain(columns.iter().map(typed)).collect());
            }
            ComponentKind::TableDestination(table) => {
                let columns: Vec<_> = table.columns.iter().flatten().map(|(_, name)| quote(name)).collect();
                world.sql(&format!("CREATE TABLE {name} ({})", columns.join(", ")));
                (table.connection, table.table) = ("db".into(), name.into());
            }
            ComponentKind::FileDestination(file) => {
                (file.file, file.overwrite, file.header) =
                    (Location::Path(name.into()), true.into(), String::new().into());
            }
            _ => {}
        }
    }
    flow
}

/// Each supported flow at or below `step`, with the variables that it sees, innermost last.
fn flows<'a>(step: &'a Step, mut seen: Seen, found: &mut Vec<(&'a Step, &'a Flow, Seen)>) {
    let scalars = step.variables.iter().filter_map(|variable| Some((variable.name.clone(), variable.value.clone()?)));
    seen.extend(scalars);
    match &step.kind {
        StepKind::Container { body, .. } => body.steps.iter().for_each(|inner| flows(inner, seen.clone(), found)),
        StepKind::Task(task) => match &**task {
            Task::Flow(flow) if step.unsupported.is_empty() => found.push((step, flow, seen)),
            _ => {}
        },
    }
}

#[test]
fn every_supported_flow_is_planned_and_takes_a_row_or_names_it() {
    let Some(paths) = shared_files("corpus", "dtsx") else { return };
    let (mut tried, mut loaded, mut wrong) = (0, 0, Vec::new());
    for package in paths.iter().filter_map(|path| piton_formats::load(path, &Default::default(), &[]).ok()) {
        // The last is a parameter whose project is not in the corpus.
        let texts = ["PackageName", "TaskName", "UserName", "MachineName", "CountyFilter"]
            .map(|name| (name.into(), Value::text("1")));
        let parameters =
            package.parameters.iter().map(|parameter| (parameter.name.clone(), value(parameter.data_type)));
        let mut seen: Vec<_> = texts.into_iter().chain(parameters).collect();
        seen.push(("StartTime".into(), value(DataType::Date)));
        let mut found = Vec::new();
        flows(&package.root, seen, &mut found);
        for (step, flow, variables) in found {
            let world = World::sqlite();
            let mut job = world.job("- read: { csv: none }\n- count: a").unasked();
            (job.flow, job.variables.0) = (with_stand_ins(flow, &world), variables);
            tried += 1;
            match job.attempt(None).unwrap().map_err(|stopped| stopped.diagnostic.message) {
                Ok(_) => loaded += 1,
                Err(message) if message.contains("row 1 of the query") || message.contains(", line ") => {
                    println!("{message}")
                }
                Err(message) => wrong.push(format!("{}: {}: {message}", package.path.display(), step.name)),
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert!(tried > 50 && loaded > tried * 9 / 10, "{loaded} of {tried}");
    println!("{loaded} of {tried} flows took their row");
}
