//! Prints a component as an item of a flow.

mod faults;
mod gathering;

use piton_model::{
    CharacterMapping, ComponentKind, ConnectionKind, DerivedColumn, Dimension, Disposition, Dispositions, Inferred,
    KeyQueries, Lookup, NoMatch, Output, Reference, RowCommand, RowValue, SplitCase,
};

use super::document::{Doc, Map, word};
use super::endpoints::{commit, source_columns};
use super::names::name_of;
use super::streams::Streams;
use super::tasks::named_or_listed;
use crate::yaml::{BRANCHES, ROLES, uses_earlier};

impl Streams<'_> {
    /// Branches are printed in the order in which the loader reads them, since a label must come before its use.
    pub fn item(&mut self, index: usize) -> Map {
        use ComponentKind::*;
        let (component, printer) = (&self.flow.components[index], self.printer);
        let others = Doc::one_or_more(component.inputs.iter().skip(1).map(|&link| self.label(link)));
        let usual = faults::usual(&component.kind);
        let is_rejecting = self.is_connected(index, Output::Error) || faults::redirects(&component.kind);
        let rejects = is_rejecting.then(|| self.branch(index, Output::Error));
        let (key, keys): (_, Doc) = match &component.kind {
            FileSource(file) => ("read", printer.file_source(file).into()),
            TableSource(table) => ("read", printer.table_source(table).into()),
            FileDestination(file) => ("write", printer.file_destination(file).into()),
            TableDestination(table) => ("write", printer.table_destination(table).into()),
            RecordsetDestination { variable, columns, names } => {
                let columns = columns.iter().map(name_of);
                let columns = if names.is_empty() { Doc::list(columns) } else { Doc::map(names.iter().zip(columns)) };
                ("write", Map::of("variable", variable).filled("columns", columns).into())
            }
            Derive(columns) => ("derive", Doc::map(columns.iter().map(derived))),
            Convert(columns) => {
                let entries = columns.iter().map(|one| {
                    let keys = Map::default().unless("from", name_of(&one.from), &one.column.name);
                    let keys =
                        keys.maybe("type", one.column.data_type).maybe("parse", one.fast_parse.then_some("fast"));
                    (&one.column.name, keys.or_just("type"))
                });
                ("convert", Doc::map(entries))
            }
            CharacterMap(columns) => {
                let entries = columns.iter().map(|one| {
                    let mappings = one.mappings.iter().map(|mapping| word(&CharacterMapping::ALL, mapping));
                    let keys = Map::default().unless("from", name_of(&one.from), &one.column.name);
                    let keys = keys.put("to", Doc::one_or_more(mappings)).maybe("type", one.column.data_type);
                    (&one.column.name, keys.or_just("to"))
                });
                ("characters", Doc::map(entries))
            }
            Split(cases) => ("split", self.cases(index, cases, usual)),
            Lookup(lookup) => ("lookup", self.lookup(index, lookup, usual).into()),
            Command(command) => ("execute", self.command(command).into()),
            Dimension(dimension) => ("scd", self.dimension(index, dimension).into()),
            RowCount { variable } => ("count", variable.into()),
            Unpivot(unpivot) => ("unpivot", gathering::unpivot(unpivot).into()),
            Union(union) => ("union", gathering::union(union, others).into()),
            Join(join) => ("join", gathering::join(join, others).into()),
            Sort(sort) => ("sort", gathering::sort(sort).into()),
            Aggregate(columns) => ("aggregate", gathering::aggregate(columns).into()),
            Pivot(pivot) => ("pivot", gathering::pivot(pivot).into()),
            PercentSample(sample) => {
                let keys = Map::of("percent", &sample.percent).unless("seed", &sample.seed, 0);
                ("sample", keys.filled("others", self.branch(index, Output::NoMatch)).into())
            }
            RowSample(sample) => {
                ("sample", gathering::sample(sample).filled("others", self.branch(index, Output::NoMatch)).into())
            }
            // These are left out or refused earlier.
            Multicast | Unsupported => ("tee", Vec::new().into()),
        };
        let is_together = matches!(&component.kind, Derive(columns)
            if columns.iter().enumerate().any(|(place, one)| uses_earlier(one, &columns[..place]).is_some()));
        Map::of("name", &component.name)
            .put(key, keys)
            .unless("together", is_together, false)
            .filled("declare", faults::declared(&component.kind, usual))
            .and(faults::keys(component, usual, rejects))
    }

    fn cases(&mut self, index: usize, cases: &[SplitCase], usual: Dispositions) -> Doc {
        Doc::list(cases.iter().enumerate().map(|(number, case)| {
            Map::of("when", &case.condition)
                .put("name", &case.name)
                .maybe("null", (!case.null_is_false).then_some("error"))
                .filled("faults", faults::differing(case.faults, usual))
                .put("then", self.branch(index, Output::Case(number)))
        }))
    }

    fn lookup(&mut self, index: usize, lookup: &Lookup, usual: Dispositions) -> Map {
        let reference = match &lookup.reference {
            Reference::File(file) => self.printer.file_source(file),
            Reference::Table(table) => self.printer.table_source(table),
            Reference::Variable(variable) => Map::of("variable", variable),
        };
        let missing = match lookup.no_match {
            NoMatch::Output if self.is_connected(index, Output::NoMatch) => {
                Some(Doc::from(self.branch(index, Output::NoMatch)))
            }
            NoMatch::Output => Some("drop".into()),
            NoMatch::Error(own) if own == usual.error => None,
            NoMatch::Error(Disposition::FailComponent) => Some("fail".into()),
            NoMatch::Error(Disposition::IgnoreFailure) => Some("null".into()),
            NoMatch::Error(Disposition::RedirectRow) => Some("reject".into()),
        };
        reference
            .put("key", Doc::pairs(lookup.keys.iter().map(|(here, there)| (name_of(here), there.as_str()))))
            .filled("add", source_columns(&lookup.columns))
            .maybe("duplicates", (!lookup.unique_keys).then_some("first"))
            .unless("nulls_match", lookup.nulls_match, false)
            .and(lookup.by_key.as_ref().map(key_queries).unwrap_or_default())
            .maybe("missing", missing)
    }

    fn command(&self, command: &RowCommand) -> Map {
        let parameters = command.parameters.iter().map(|parameter| {
            let value = parameter.value.as_ref().map(|value| match value {
                RowValue::Column(column) => Doc::from(name_of(column)),
                RowValue::Expression(expression) => expression.into(),
            });
            let direction = if parameter.is_return_value { "return" } else { "output" };
            let keys = Map::default().maybe("value", value).maybe("type", parameter.data_type);
            let keys = keys.maybe(direction, parameter.output.as_ref().map(|column| &column.name));
            (parameter.name.as_ref(), keys.or_just("value"))
        });
        (self.printer.connection(&command.connection, ConnectionKind::Database))
            .put("sql", &command.sql)
            .unless("procedure", command.is_procedure, false)
            .filled("params", named_or_listed(parameters))
            .and(commit(command.commit))
            .unless("timeout", command.timeout, 0)
    }

    fn dimension(&mut self, index: usize, dimension: &Dimension) -> Map {
        let mut keys = self.printer.table_source(&dimension.table).maybe("current", dimension.current.as_ref());
        for (key, role) in ROLES {
            let own = dimension.columns.iter().filter(|column| column.role == role);
            keys =
                keys.filled(key, Doc::pairs(own.map(|column| (name_of(&column.incoming), column.external.as_str()))));
        }
        let inferred = dimension.inferred.as_ref().map(|inferred| match inferred {
            Inferred::AllNull => "all_null",
            Inferred::Flag(name) => name,
        });
        keys = keys
            .maybe("inferred", inferred)
            .unless("fail_on_fixed", dimension.fail_on_fixed, !self.is_connected(index, Dimension::FIXED))
            .unless("fail_on_new", dimension.fail_on_new, false)
            .unless("all_new", dimension.all_new, false)
            .unless("update_history", dimension.update_history, false);
        for (key, output) in BRANCHES {
            let has_cause =
                key != "on_fixed" && keys.0.iter().any(|(cause, _)| Some(cause.as_str()) == key.strip_prefix("on_"));
            if self.is_connected(index, output) || has_cause || output == Dimension::NEW && !dimension.fail_on_new {
                keys = keys.put(key, self.branch(index, output));
            }
        }
        keys
    }
}

fn derived(DerivedColumn { column, expression }: &DerivedColumn) -> (&String, Doc) {
    (&column.name, Map::of("expression", expression).maybe("type", column.data_type).or_just("expression"))
}

fn key_queries(queries: &KeyQueries) -> Map {
    let query = queries.query.as_ref();
    Map::of("cache", if queries.cache.is_some() { "partial" } else { "none" })
        .maybe("cache_size", queries.cache.filter(|&size| size != KeyQueries::USUAL_CACHE))
        .maybe(
            "query",
            query.map(|(sql, markers)| Map::of("sql", sql).put("params", Doc::list(markers.iter().map(name_of)))),
        )
}
