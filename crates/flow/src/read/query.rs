//! A table or query as an input. With a key it is read in that key's order, and resumes after the last one committed.

use std::sync::Arc;
use std::time::Duration;

use piton_connectors::database::{Adjustment, Database, Dialect, Rows, quote_name};
use piton_connectors::sql::bind_names;
use piton_expr::{Column, Computed, DataType, FaultKind, Field, RowFault, Value};
use piton_model::{Diagnostic, Query, TableSource};
use xxhash_rust::xxh3::xxh3_64;

use super::feed::{Feed, Fetched, Statement, stream};
use super::{Chunk, Content, Course, Next, Probe, Verdict};
use crate::plan::{expression_error, parse, pick};
use crate::restart::{Mark, Reached};
use crate::run::Context;

pub struct QueryInput<'a> {
    model: &'a TableSource,
    pub name: Arc<str>,
    pub fields: Vec<Field>,
    database: usize,
    pub dialect: Dialect,
    /// A query as it was written, which is sent so unless it has a key.
    sql: Option<String>,
    /// The table or the query, as it stands after FROM.
    from: String,
    parameters: Vec<Value>,
    /// The key's place in `fields`.
    key: Option<usize>,
    timeout: Option<Duration>,
}

impl<'a> QueryInput<'a> {
    pub fn open(model: &'a TableSource, context: &Context) -> Result<Self, Diagnostic> {
        let database = context.databases.index(&model.connection);
        let dialect = context.databases.session(database).dialect();
        let (name, sql, from, parameters) = match &model.query {
            Query::Table(table) => {
                let table = context.host.text(table)?;
                let from = context.databases.session(database).table_name(&table)?;
                (format!("the table {table}"), None, from, Vec::new())
            }
            Query::Sql(sql) => {
                let (sql, parameters) = bind(model, context.host.text(sql)?, dialect, context)?;
                // The line end closes a comment on the last line.
                let from = format!("({}\n)", sql.trim_end_matches(|c: char| c == ';' || c.is_whitespace()));
                ("the query".to_owned(), Some(sql), from, parameters)
            }
        };
        let whole = sql.clone().unwrap_or_else(|| format!("SELECT * FROM {from}"));
        let fields = context.databases.session(database).describe(&whole, &parameters)?;
        let key = model.key.as_ref().map(|key| pick(fields.iter().map(|field| field.name.as_str()), key, &name));
        let seconds = u64::try_from(context.host.number(&model.timeout)?).ok().filter(|&seconds| seconds > 0);
        let (key, timeout) = (key.transpose()?, seconds.map(Duration::from_secs));
        Ok(Self { model, name: name.into(), fields, database, dialect, sql, from, parameters, key, timeout })
    }

    /// Tells most queries apart, and is too short to give away a parameter.
    pub fn identity(&self) -> String {
        let parameters: Vec<_> = self.parameters.iter().map(Value::to_exact_text).collect();
        format!("{} #{:04x}", self.name, xxh3_64(format!("{}{parameters:?}", self.from).as_bytes()) as u16)
    }

    pub fn adjustments(&self, context: &Context) -> Result<Vec<Option<Adjustment>>, Diagnostic> {
        let whole = format!("SELECT * FROM {} piton_source", self.from);
        Ok(context.databases.session(self.database).adjustments(&whole, &self.parameters)?)
    }

    fn column(&self, field: usize) -> String {
        format!("piton_source.{}", quote_name(&self.fields[field].name, self.dialect))
    }

    /// Asks for the `wanted` columns of the rows that have given values in the `keys`, and meet `condition`.
    /// On PostgreSQL, further columns can say whether each of the fields in `padded` ends in padding.
    pub fn probe(
        &self,
        wanted: &[(usize, DataType)],
        padded: &[usize],
        keys: &[usize],
        condition: Option<&str>,
    ) -> Probe {
        let item = |&(field, data_type): &(usize, DataType)| {
            (self.dialect.select_exactly(self.column(field), self.fields[field].data_type), data_type)
        };
        let is_padded =
            |&field: &usize| (format!("concat({0}) <> CAST({0} AS text)", self.column(field)), DataType::Bool);
        let (list, types): (Vec<_>, _) =
            wanted.iter().map(item).chain(padded.iter().map(is_padded)).chain([("1".into(), DataType::I4)]).unzip();
        let tests = keys.iter().map(|&key| format!("{} = ?", self.column(key)));
        let tests: Vec<_> = tests.chain(condition.map(|condition| format!("({condition}\n)"))).collect();
        let sql = format!("SELECT {} FROM {} piton_source WHERE {}", list.join(", "), self.from, tests.join(" AND "));
        let (database, constants) = (self.database, self.parameters.clone());
        Probe { database, sql, constants, types, places: (0..wanted.len() + padded.len()).collect() }
    }

    /// Asks with another query, which has columns of the same names. `keys` give the types of its parameters.
    pub fn probe_with(
        &self,
        sql: String,
        keys: &[Value],
        wanted: &[(usize, DataType)],
        context: &Context,
    ) -> Result<Probe, Diagnostic> {
        let fields = context.databases.session(self.database).describe(&sql, keys)?;
        let mut probe =
            Probe { database: self.database, sql, types: vec![DataType::STRING; fields.len()], ..Probe::default() };
        for &(field, data_type) in wanted {
            let place =
                pick(fields.iter().map(|field| field.name.as_str()), &self.fields[field].name, "the query for a key")?;
            probe.types[place] = data_type;
            probe.places.push(place);
        }
        Ok(probe)
    }

    /// Counts the rows that a resumed read passes over, which must be those that were committed.
    pub fn verify(&self, reached: &Reached, context: &Context) -> Result<Verdict, Diagnostic> {
        let (Some(field), Some(last)) = (self.key, &reached.key) else {
            return Ok(Verdict::Changed("it was not read by this key before".into()));
        };
        let key = self.column(field);
        let sql = format!(
            "SELECT {} FROM {} piton_source WHERE {key} <= ? OR {key} IS NULL",
            self.dialect.count_rows(),
            self.from
        );
        let parameters = [&self.parameters[..], std::slice::from_ref(last)].concat();
        let answer = context.databases.session(self.database).execute(&sql, &parameters, Rows::First)?;
        let count = answer.and_then(|batch| batch.columns[0].value(0).as_i64()).unwrap_or(0);
        if count as u64 == reached.rows {
            return Ok(Verdict::Same);
        }
        let (name, rows) = (&self.fields[field].name, reached.rows);
        Ok(Verdict::Changed(format!("{count} rows now have a `{name}` that is null or at most {last}, and {rows} had")))
    }

    /// The statement, and the place in its result of each wanted column. A key comes last.
    fn statement(&self, wanted: &[(usize, DataType)], after: Option<&Value>) -> (Statement, Vec<usize>) {
        let (mut parameters, timeout) = (self.parameters.clone(), self.timeout);
        if let (Some(sql), None) = (&self.sql, self.key) {
            let type_of = |field| wanted.iter().find(|(wanted, _)| *wanted == field).map(|(_, data_type)| *data_type);
            let types = (0..self.fields.len()).map(type_of).collect();
            let places = wanted.iter().map(|(field, _)| *field).collect();
            return (Statement { sql: sql.clone(), parameters, types, timeout }, places);
        }
        let item = |field: usize| self.dialect.select_exactly(self.column(field), self.fields[field].data_type);
        let typed = wanted.iter().map(|&(field, data_type)| (item(field), Some(data_type)));
        let (mut list, mut types): (Vec<_>, Vec<_>) =
            typed.chain(self.key.map(|key| (item(key), Some(self.fields[key].data_type)))).unzip();
        if list.is_empty() {
            (list, types) = (vec!["1".to_owned()], vec![None]);
        }
        let mut sql = format!("SELECT {} FROM {} piton_source", list.join(", "), self.from);
        if let Some(key) = self.key.map(|key| self.column(key)) {
            if let Some(after) = after {
                sql += &format!(" WHERE {key} > ?");
                parameters.push(after.clone());
            }
            sql += &format!(" ORDER BY {key}");
            // SQLite compares dates as the text that was stored, of which there are many spellings.
            if self.dialect == Dialect::Sqlite && self.key.is_some_and(|key| self.fields[key].data_type.is_temporal()) {
                types[wanted.len()] = Some(DataType::STRING);
            }
        }
        (Statement { sql, parameters, types, timeout }, (0..wanted.len()).collect())
    }

    pub fn read<T>(
        &self,
        wanted: &[(usize, DataType)],
        course: &Course,
        while_writing: bool,
        context: &Context,
        consume: impl FnOnce(Next, &dyn Fn()) -> T,
    ) -> Result<T, Diagnostic> {
        let last_key = course.from.as_ref().and_then(|from| from.key.clone());
        let (statement, places) = self.statement(wanted, last_key.as_ref());
        let mut cutter = Cutter {
            name: self.name.clone(),
            identity: self.identity(),
            key: self.key.map(|key| self.fields[key].name.as_str()),
            places,
            course,
            rows: course.first(),
            last_key,
            fetched: Fetched::default(),
            used: 0,
        };
        let (host, connected) = (context.host, &context.databases.all[self.database]);
        let shared = while_writing && connected.busy;
        // A second session would not see this one's temporary tables or transaction, and might wait for its lock.
        let alone = connected.borrowed || host.retains(&self.model.connection);
        if shared && (alone || !context.databases.session(self.database).reads_beside_writes()) {
            let mut spool = stream(&mut *context.databases.session(self.database), &statement, Feed::spool)??;
            let mut fetch = || Ok(spool.next().transpose()?.map(|(columns, rows)| Fetched { columns, rows }));
            return Ok(consume(&mut || cutter.next(&mut fetch), &|| ()));
        }
        let read = |session: &mut dyn Database| {
            stream(session, &statement, |feed| consume(&mut || cutter.next(&mut || feed.next()), &|| feed.stop()))
        };
        if !shared {
            return read(&mut *context.databases.session(self.database));
        }
        let session = host.extra_session(&self.model.connection)?;
        let mut session = session.lock();
        let _cancellable = host.cancel().on_cancel(session.interrupter());
        read(session.as_mut())
    }
}

fn bind(
    model: &TableSource,
    sql: String,
    dialect: Dialect,
    context: &Context,
) -> Result<(String, Vec<Value>), Diagnostic> {
    let mut values = Vec::new();
    for parameter in &model.parameters {
        let expression = &parameter.value;
        let value =
            parse(expression)?.evaluate(context.host.scope()).map_err(|error| expression_error(expression, error))?;
        let typed = value.cast(parameter.data_type.unwrap_or(value.data_type), context.locale);
        values.push(typed.map_err(|message| Diagnostic::new(message).at(&expression.span))?);
    }
    let names: Option<Vec<_>> = model.parameters.iter().map(|parameter| parameter.name.as_deref()).collect();
    let Some(names) = names.filter(|names| !names.is_empty()) else { return Ok((sql, values)) };
    let (sql, order) = bind_names(&sql, &names, dialect);
    Ok((sql, order.into_iter().map(|index| values[index].clone()).collect()))
}

/// Cuts the database's batches into chunks, and checks the key.
struct Cutter<'a> {
    name: Arc<str>,
    identity: String,
    key: Option<&'a str>,
    places: Vec<usize>,
    course: &'a Course,
    rows: u64,
    last_key: Option<Value>,
    fetched: Fetched,
    /// The rows of `fetched` that are in earlier chunks.
    used: usize,
}

impl Cutter<'_> {
    fn next(
        &mut self,
        fetch: &mut dyn FnMut() -> Result<Option<Fetched>, Diagnostic>,
    ) -> Result<Option<Chunk>, Diagnostic> {
        let room = self.course.room(self.rows) as usize;
        if room == 0 {
            return Ok(None);
        }
        while self.used == self.fetched.rows {
            let Some(fetched) = fetch()? else { return Ok(None) };
            (self.fetched, self.used) = (fetched, 0);
        }
        let (offset, rows) = (self.used, room.min(self.fetched.rows - self.used));
        let columns = self.places.iter().map(|&place| slice(&self.fetched.columns[place], offset, rows)).collect();
        let keys = self.key.zip(self.fetched.columns.last()).map(|(name, keys)| (name, slice(keys, offset, rows)));
        let bad_key = keys.and_then(|(name, keys)| {
            // A key that cannot be read is null too, and its own fault says more.
            keys.faults.into_iter().chain(self.check(name, &keys.column)).min_by_key(|fault| fault.row)
        });
        let held: usize = self.fetched.columns.iter().map(|each| each.column.array.get_buffer_memory_size()).sum();
        let bytes = held / self.fetched.rows * rows;
        let start = Mark { source: self.course.source, rows: self.rows };
        (self.used, self.rows) = (offset + rows, self.rows + rows as u64);
        if self.course.stops.iter().any(|stop| stop.rows == self.rows && stop.key != self.last_key) {
            let message = format!("the rows of {} are not those that were committed to another destination", self.name);
            return Err(
                Diagnostic::new(message).help("empty the flow's tables, so that it loads them from the first row")
            );
        }
        let end =
            Reached { input: self.identity.clone(), rows: self.rows, key: self.last_key.clone(), ..Reached::default() };
        Ok(Some(Chunk {
            start,
            rows,
            bytes,
            input: self.name.clone(),
            end,
            content: Content::Query { columns, bad_key },
        }))
    }

    /// The rows come in the key's order, so a repeat follows its twin.
    fn check(&mut self, name: &str, keys: &Column) -> Option<RowFault> {
        (0..keys.len()).find_map(|row| {
            let key = keys.value(row);
            let wrong = if key.is_null() {
                "is null".to_owned()
            } else if self.last_key.as_ref().is_some_and(|last| last.datum == key.datum) {
                format!("repeats the value {key}")
            } else {
                self.last_key = Some(key);
                return None;
            };
            let message = format!("the key `{name}` {wrong}, but a key must be unique and never null");
            Some(RowFault { row, kind: FaultKind::Error, message })
        })
    }
}

fn slice(computed: &Computed, offset: usize, rows: usize) -> Computed {
    let first = computed.faults.partition_point(|fault| fault.row < offset);
    let inside = computed.faults[first..].iter().take_while(|fault| fault.row < offset + rows);
    let faults = inside.map(|fault| RowFault { row: fault.row - offset, ..fault.clone() }).collect();
    Computed { column: computed.column.slice(offset, rows), faults }
}
