//! Resolves columns, types and expressions before any row moves.

mod graph;
mod schema;
mod validate;

use std::collections::BTreeSet;

pub use graph::{gets_only_rejects, upstream};
use piton_expr::{DataType, Field, Locale, Scope};
use piton_model::{Component, ComponentKind, Diagnostic, Flow, NewColumn, Output};
pub use schema::{Schema, Slot, Slots, expression_error, parse, pick};
pub use validate::validate;

use crate::components::{
    CharacterMap, Command, Convert, Derive, Destination, Dimension, Gathering, Lookup, Operator, PercentSample, Sink,
    Source, Split, TableSink, Union, Unpivot,
};

pub struct Plan<'a> {
    /// One for each component, in the same order.
    pub nodes: Vec<Node<'a>>,
    pub slots: usize,
    pub locale: Locale,
}

pub struct Node<'a> {
    pub component: &'a Component,
    pub operator: Operator,
    pub errors: ErrorSlots,
    /// Its connected outputs.
    pub ports: Vec<Port>,
}

pub struct Port {
    pub output: Output,
    /// Each node, with the number of its input.
    pub consumers: Vec<(usize, usize)>,
    /// The slots that are read at some point after it.
    pub live: Vec<usize>,
}

/// The columns that an error output adds.
#[derive(Default)]
pub struct ErrorSlots {
    pub code: Option<Slot>,
    pub column: Option<Slot>,
    pub message: Option<Slot>,
    pub raw_row: Option<Slot>,
}

/// What a component needs to resolve itself.
pub struct Planner<'a> {
    pub slots: Slots,
    pub variables: &'a dyn Scope,
    pub locale: Locale,
}

/// A resolved component, with the columns of its outputs.
struct Resolved<'a> {
    node: Node<'a>,
    incoming: Schema,
    outputs: Outputs,
}

/// `main` and `error` begin as the columns of the first input.
#[derive(Default)]
pub struct Outputs {
    pub main: Schema,
    pub error: Schema,
    /// Any other output that has columns of its own.
    pub others: Vec<(Output, Schema)>,
}

impl Resolved<'_> {
    fn schema(&self, output: Output) -> &Schema {
        let own = self.outputs.others.iter().find(|(other, _)| *other == output);
        own.map(|(_, schema)| schema).unwrap_or(match output {
            Output::Main | Output::Case(_) => &self.outputs.main,
            Output::NoMatch => &self.incoming,
            Output::Error => &self.outputs.error,
        })
    }
}

impl<'a> Plan<'a> {
    /// `fields` has, for each component, the columns of the file or query that it reads.
    pub fn new(
        flow: &'a Flow,
        fields: &[Vec<Field>],
        variables: &dyn Scope,
        locale: Locale,
    ) -> Result<Self, Diagnostic> {
        let mut planner = Planner { slots: Slots::default(), variables, locale };
        let mut resolved: Vec<Resolved> = Vec::new();
        for (component, fields) in flow.components.iter().zip(fields) {
            let incoming = component.inputs.iter().map(|link| resolved[link.component].schema(link.output).clone());
            resolved.push(planner.resolve(component, &incoming.collect::<Vec<_>>(), fields)?);
        }
        let mut nodes: Vec<Node> = resolved.into_iter().map(|resolved| resolved.node).collect();
        connect(&mut nodes);
        Ok(Plan { nodes, slots: planner.slots.0.len(), locale })
    }

    /// For a node that is an open file destination.
    pub fn file(&self, node: usize) -> &crate::write::FileWriter {
        match &self.nodes[node].operator {
            Operator::Destination(Destination { sink: Sink::File(writer, _), .. }) => writer,
            _ => unreachable!("only a file destination writes a file"),
        }
    }

    /// For a node that is open and gathers its rows.
    pub fn gathering(&self, node: usize) -> &dyn piton_gather::Gather {
        match &self.nodes[node].operator {
            Operator::Gathering(gathering) => gathering.gather(),
            _ => unreachable!("no other component holds rows"),
        }
    }

    /// For a node that is an open table destination.
    pub fn table(&self, node: usize) -> (&Destination, &TableSink) {
        match &self.nodes[node].operator {
            Operator::Destination(destination @ Destination { sink: Sink::Table(sink), .. }) => (destination, sink),
            _ => unreachable!("only a table destination sends rows to a database"),
        }
    }
}

/// Links each node to its consumers, and tells it which of its columns are used.
fn connect(nodes: &mut [Node]) {
    for index in (0..nodes.len()).rev() {
        let node = &mut nodes[index];
        let mut live: BTreeSet<usize> = node.ports.iter().flat_map(|port| port.live.iter().copied()).collect();
        node.operator.keep_only(&live);
        live.extend(node.operator.reads());
        for (input, link) in node.component.inputs.iter().enumerate().rev() {
            let ports = &mut nodes[link.component].ports;
            let port = ports.iter().position(|port| port.output == link.output).unwrap_or_else(|| {
                ports.push(Port { output: link.output, consumers: Vec::new(), live: Vec::new() });
                ports.len() - 1
            });
            ports[port].consumers.insert(0, (index, input));
            let all: BTreeSet<_> = live.iter().chain(&ports[port].live).copied().collect();
            ports[port].live = all.into_iter().collect();
        }
    }
}

impl Planner<'_> {
    fn resolve<'a>(
        &mut self,
        component: &'a Component,
        inputs: &[Schema],
        fields: &[Field],
    ) -> Result<Resolved<'a>, Diagnostic> {
        let incoming = inputs.first().cloned().unwrap_or_default();
        let mut outputs = Outputs { main: incoming.clone(), error: incoming.clone(), others: Vec::new() };
        let operator =
            self.operator(component, inputs, &mut outputs, fields).map_err(|error| within(component, error))?;
        let mut errors = ErrorSlots::default();
        if let Some(columns) = &component.error_columns {
            let private = incoming.0.iter().chain(&outputs.main.0).any(|slot| slot.private);
            let mut add = |column: &Option<NewColumn>, usual: DataType| {
                let column = column.as_ref()?;
                let slot = self.slots.add(&component.name, column, column.data_type.unwrap_or(usual), private);
                outputs.error.put(slot.clone());
                Some(slot)
            };
            errors.raw_row = add(&columns.raw_row, DataType::STRING);
            errors.code = add(&columns.code, DataType::I4);
            errors.column = add(&columns.column, DataType::STRING);
            errors.message = add(&columns.message, DataType::STRING);
        }
        Ok(Resolved { node: Node { component, operator, errors, ports: Vec::new() }, incoming, outputs })
    }

    fn operator(
        &mut self,
        component: &Component,
        inputs: &[Schema],
        outputs: &mut Outputs,
        fields: &[Field],
    ) -> Result<Operator, Diagnostic> {
        let name = &component.name;
        let (allowed, takes) = match component.kind {
            ComponentKind::FileSource(_) | ComponentKind::TableSource(_) => (0..=0, "no input"),
            ComponentKind::Union(_) => (1..=usize::MAX, "at least one input"),
            ComponentKind::Join(_) => (2..=2, "two inputs"),
            _ => (1..=1, "one input"),
        };
        if !allowed.contains(&inputs.len()) {
            return Err(Diagnostic::new(format!("it takes {takes}, and has {}", inputs.len())));
        }
        if component.kind.gathers() {
            return Ok(Operator::Gathering(Box::new(Gathering::plan(self, component, inputs, outputs)?)));
        }
        let Outputs { main, error, .. } = outputs;
        Ok(match &component.kind {
            ComponentKind::FileSource(file) => {
                let mut source = Source::of_file(self, name, file, fields, main)?;
                if component.error_columns.as_ref().is_some_and(|columns| !columns.source_columns.is_empty()) {
                    *error = source.error_schema(self, component, fields, main)?;
                }
                Operator::Source(source)
            }
            ComponentKind::TableSource(table) => {
                let mut source = Source::of_table(self, name, table, fields, main)?;
                *error = source.error_schema(self, component, fields, main)?;
                Operator::Source(source)
            }
            ComponentKind::Derive(columns) => Derive::plan(self, name, columns, main)?.into(),
            ComponentKind::Convert(columns) => Convert::plan(self, name, columns, main)?.into(),
            ComponentKind::Split(cases) => Split::plan(self, cases, main)?.into(),
            ComponentKind::Union(union) => Union::plan(self, name, union, inputs, main)?.into(),
            ComponentKind::Lookup(lookup) => {
                Operator::Lookup(Box::new(Lookup::plan(self, name, lookup, fields, main)?))
            }
            ComponentKind::CharacterMap(columns) => CharacterMap::plan(self, name, columns, main)?.into(),
            ComponentKind::Unpivot(unpivot) => Unpivot::plan(self, name, unpivot, main)?.into(),
            ComponentKind::PercentSample(sample) => PercentSample::plan(sample)?.into(),
            ComponentKind::Command(command) => Operator::Command(Command::plan(self, name, command, main)?.into()),
            ComponentKind::Dimension(dimension) => {
                Operator::Dimension(Dimension::plan(dimension, fields, main)?.into())
            }
            ComponentKind::RowCount { .. } => Operator::RowCount,
            ComponentKind::Multicast => Operator::Multicast,
            ComponentKind::FileDestination(file) => {
                Operator::Destination(Destination::mapped(file.columns.as_deref(), main)?)
            }
            ComponentKind::TableDestination(table) => Operator::Destination(Destination::of_table(table, main)?),
            ComponentKind::RecordsetDestination { columns, names, .. } => {
                Operator::Destination(Destination::listed(columns, names, main)?)
            }
            _ => return Err(Diagnostic::new("this component is not supported")),
        })
    }
}

/// Names the component that a problem is in.
pub fn within(component: &Component, diagnostic: impl Into<Diagnostic>) -> Diagnostic {
    diagnostic.into().context(&component.name).at(&component.span)
}
