//! Generated files and SQLite tables that take the place of whatever a flow names.

use std::collections::HashMap;
use std::sync::Arc;

use piton_connectors::database::{Dialect, quote_name};
use piton_expr::{Batch, Column, DataType, Field, Locale, Value};
use piton_flat_file::Writer;
use piton_model::*;

use crate::harness::{Job, World};

/// The rows of every input. Each has its number in all its columns, so keys ascend and match; None is a row of nulls.
pub type Numbers = &'static [Option<u8>];
type Columns = Vec<(String, DataType)>;

fn sample(data_type: DataType, number: u8) -> String {
    match data_type {
        DataType::Guid => format!("{{00000000-0000-0000-0000-00000000000{number}}}"),
        DataType::Bool => (number % 2).to_string(),
        _ if data_type.is_binary() => format!("0{number}"),
        _ if data_type.is_time() => format!("01:01:0{number}"),
        _ if data_type.is_temporal() => format!("2020-01-0{number}"),
        _ => number.to_string(),
    }
}

pub fn value(data_type: DataType, number: u8) -> Value {
    Value::parse(&sample(data_type, number), data_type, Locale::EN_US).unwrap()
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

fn distinct(mut columns: Columns) -> Columns {
    columns.sort_by_key(|(name, _)| name.to_lowercase());
    columns.dedup_by_key(|(name, _)| name.to_lowercase());
    columns
}

struct StandIn<'a> {
    name: String,
    numbers: Numbers,
    world: &'a World,
}

impl StandIn<'_> {
    fn column(&self, data_type: DataType) -> Column {
        let values =
            self.numbers.iter().map(|number| number.map_or(Value::null(data_type), |number| value(data_type, number)));
        Column::from_values(data_type, &values.collect::<Vec<_>>())
    }

    fn query(&self, source: &mut TableSource, columns: Columns) {
        let (name, columns) = (&self.name, distinct(columns));
        let list = |item: &dyn Fn(&str, DataType) -> String| {
            columns.iter().map(|(name, data_type)| item(name, *data_type)).collect::<Vec<_>>().join(", ")
        };
        let declare =
            |name: &str, to: DataType| format!("{} {}", quote(name), if to.is_integer() { "integer" } else { "text" });
        self.world.sql_on("other", &format!("CREATE TABLE {name} ({})", list(&declare)));
        let row = |number: &Option<u8>| {
            list(&|_, to| {
                number.map_or("NULL".into(), |number| {
                    format!("{}'{}'", if to.is_binary() { "x" } else { "" }, sample(to, number))
                })
            })
        };
        let rows: Vec<_> = self.numbers.iter().map(row).collect();
        self.world.sql_on("other", &format!("INSERT INTO {name} VALUES ({})", rows.join("), (")));
        source.query = Query::Sql(format!("SELECT * FROM {name}").into());
        (source.connection, source.types, source.parameters, source.timeout) =
            ("other".into(), columns, vec![], 0.into());
    }

    fn flat_file(&self, source: &mut FileSource) -> Vec<u8> {
        let field = |FileColumn { name, data_type, .. }: &FileColumn| {
            let wanted = source.columns.iter().flatten().find(|wanted| wanted.external == *name);
            Field {
                name: name.clone(),
                data_type: wanted.and_then(|wanted| wanted.column.data_type).unwrap_or(*data_type),
            }
        };
        let fields: Vec<_> = source.format.declared_columns().iter().map(field).collect();
        let columns: Vec<_> = fields.iter().map(|field| self.column(field.data_type)).collect();
        (source.format.rows_to_skip, source.format.data_rows_to_skip) = (0, 0);
        let writer = Writer::new(&source.format, &fields, true).unwrap();
        let mut bytes = writer.preamble("", true).unwrap();
        writer.encode(&columns, self.numbers.len(), &mut bytes).unwrap();
        bytes
    }

    fn xml(&self, layout: &XmlLayout, columns: &Columns) -> String {
        let row = |number: &Option<u8>| {
            let given = columns.iter().filter(|(name, _)| layout.keys.iter().all(|(key, _)| key != name));
            let elements = given.filter_map(|(name, to)| Some(format!("<{name}>{}</{name}>", sample(*to, (*number)?))));
            format!("<{0}>{1}</{0}>", layout.rows, elements.collect::<String>())
        };
        let around = layout.keys.iter().map(|(_, element)| element.as_str()).filter(|&element| element != layout.rows);
        let rows = self.numbers.iter().map(row).collect();
        around.chain(["root"]).fold(rows, |inside, element| format!("<{element}>{inside}</{element}>"))
    }

    fn file(&self, source: &mut FileSource, columns: &Columns) {
        let bytes = match source.format.structure() {
            None => self.flat_file(source),
            Some(Structure::Xml(layout)) if layout.is_inline => {
                source.file = Location::Path(self.xml(layout, columns).into());
                return;
            }
            Some(Structure::Xml(layout)) => self.xml(layout, columns).into(),
            Some(other) => panic!("there is no stand-in for {other:?}"),
        };
        self.world.write(&self.name, bytes);
        source.file = Location::Path(self.name.clone().into());
    }

    fn recordset(&self, columns: Columns) -> Arc<Batch> {
        let (names, columns) = distinct(columns).into_iter().map(|(name, to)| (name, self.column(to))).unzip();
        Arc::new(Batch { names, columns, rows: self.numbers.len() })
    }

    fn empty_table(&self, columns: impl Iterator<Item = String>) {
        self.world.sql(&format!("CREATE TABLE {} ({})", self.name, columns.collect::<Vec<_>>().join(", ")));
    }
}

/// Gives `job` the flow, with generated rows in every input, and a new table or file for every destination.
pub fn prepare(job: &mut Job, mut flow: Flow, numbers: Numbers, world: &World) {
    let mut types = HashMap::new();
    note_types(&serde_json::to_value(&flow).unwrap(), &mut types);
    let type_of = |column: &ColumnRef| match column {
        ColumnRef::Lineage(lineage) => types[lineage],
        ColumnRef::Name(_) => panic!("a package names columns by lineage"),
    };
    let typed = |SourceColumn { external, column }: &SourceColumn| {
        let replaced = || types.get(column.lineage.as_ref()?).copied();
        (external.clone(), column.data_type.or_else(replaced).unwrap_or(DataType::STRING))
    };
    for (index, component) in flow.components.iter_mut().enumerate() {
        let name = format!("stand_in_{index}");
        let stand_in = StandIn { name: name.clone(), numbers, world };
        match &mut component.kind {
            ComponentKind::FileSource(source) => {
                let columns = source.columns.iter().flatten().map(typed).collect();
                stand_in.file(source, &columns);
            }
            ComponentKind::TableSource(source) => {
                let of_errors = component.error_columns.iter().flat_map(|errors| &errors.source_columns);
                let columns = source.columns.iter().flatten().chain(of_errors).map(typed).collect();
                stand_in.query(source, columns);
            }
            ComponentKind::Lookup(lookup) => {
                let keys = lookup.keys.iter().map(|(incoming, name)| (name.clone(), type_of(incoming)));
                let columns = keys.chain(lookup.columns.iter().map(typed)).collect();
                lookup.by_key.iter_mut().for_each(|by_key| by_key.query = None);
                match &mut lookup.reference {
                    Reference::Table(source) => stand_in.query(source, columns),
                    Reference::File(source) => stand_in.file(source, &columns),
                    Reference::Variable(variable) => {
                        drop(job.recordsets.insert(variable.clone(), stand_in.recordset(columns)))
                    }
                }
            }
            ComponentKind::Dimension(dimension) => {
                let columns =
                    dimension.columns.iter().map(|column| (column.external.clone(), type_of(&column.incoming)));
                let flag = dimension.inferred.iter().filter_map(|inferred| match inferred {
                    Inferred::Flag(flag) => Some((flag.clone(), DataType::Bool)),
                    Inferred::AllNull => None,
                });
                // The other rows are new.
                StandIn { numbers: &[Some(2)], ..stand_in }.query(&mut dimension.table, columns.chain(flag).collect());
                dimension.current = None;
            }
            ComponentKind::Command(command) => {
                let count = command.parameters.len();
                stand_in.empty_table((0..=count).map(|index| format!("p{index}")));
                command.sql = format!("INSERT INTO {name} VALUES (0{})", ", ?".repeat(count)).into();
                (command.connection, command.is_procedure) = ("db".into(), false);
                command.parameters.iter_mut().for_each(|parameter| parameter.name = None);
            }
            ComponentKind::TableDestination(table) => {
                stand_in.empty_table(table.columns.iter().flatten().map(|(_, name)| quote(name)));
                (table.connection, table.table, table.is_query) = ("db".into(), name.into(), false);
            }
            ComponentKind::FileDestination(file) => {
                (file.file, file.overwrite, file.header) =
                    (Location::Path(name.into()), true.into(), String::new().into());
            }
            _ => {}
        }
    }
    job.flow = flow;
}
