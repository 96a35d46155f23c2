//! Resolves columns, types and expressions before any row moves.

mod schema;
mod validate;

use std::collections::BTreeSet;

use piton_expr::{DataType, Field, Locale, Scope};
use piton_model::{Component, ComponentKind, Diagnostic, Flow, NewColumn, Output};
pub use schema::{Schema, Slot, Slots, expression_error, parse, pick};
pub use validate::validate;

use crate::components::{Convert, Derive, Destination, Lookup, Operator, Sink, Source, Split, TableSink};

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
    pub consumers: Vec<usize>,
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
    main: Schema,
    error: Schema,
}

impl Resolved<'_> {
    fn schema(&self, output: Output) -> &Schema {
        match output {
            Output::Main | Output::Case(_) => &self.main,
            Output::NoMatch => &self.incoming,
            Output::Error => &self.error,
        }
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
            let incoming = component.inputs.first().map(|link| resolved[link.component].schema(link.output).clone());
            resolved.push(planner.resolve(component, incoming.unwrap_or_default(), fields)?);
        }
        let mut nodes: Vec<Node> = resolved.into_iter().map(|resolved| resolved.node).collect();
        connect(&mut nodes);
        Ok(Plan { nodes, slots: planner.slots.0.len(), locale })
    }

    /// For a node that is an open file destination.
    pub fn file(&self, node: usize) -> &piton_flat_file::Writer {
        match &self.nodes[node].operator {
            Operator::Destination(Destination { sink: Sink::File(writer, _), .. }) => writer,
            _ => unreachable!("only a file destination writes a file"),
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
        let Some(&link) = node.component.inputs.first() else { continue };
        let ports = &mut nodes[link.component].ports;
        let port = ports.iter().position(|port| port.output == link.output).unwrap_or_else(|| {
            ports.push(Port { output: link.output, consumers: Vec::new(), live: Vec::new() });
            ports.len() - 1
        });
        ports[port].consumers.insert(0, index);
        live.extend(&ports[port].live);
        ports[port].live = live.into_iter().collect();
    }
}

impl Planner<'_> {
    fn resolve<'a>(
        &mut self,
        component: &'a Component,
        incoming: Schema,
        fields: &[Field],
    ) -> Result<Resolved<'a>, Diagnostic> {
        let (mut main, mut error) = (incoming.clone(), incoming.clone());
        let operator =
            self.operator(component, &mut main, &mut error, fields).map_err(|error| within(component, error))?;
        let mut errors = ErrorSlots::default();
        if let Some(columns) = &component.error_columns {
            let private = incoming.0.iter().chain(&main.0).any(|slot| slot.private);
            let mut add = |column: &Option<NewColumn>, usual: DataType| {
                let column = column.as_ref()?;
                let slot = self.slots.add(&component.name, column, column.data_type.unwrap_or(usual), private);
                error.put(slot.clone());
                Some(slot)
            };
            errors.raw_row = add(&columns.raw_row, DataType::STRING);
            errors.code = add(&columns.code, DataType::I4);
            errors.column = add(&columns.column, DataType::STRING);
            errors.message = add(&columns.message, DataType::STRING);
        }
        Ok(Resolved { node: Node { component, operator, errors, ports: Vec::new() }, incoming, main, error })
    }

    /// `main` and `error` arrive as the incoming columns, and leave as those of the two outputs.
    fn operator(
        &mut self,
        component: &Component,
        main: &mut Schema,
        error: &mut Schema,
        fields: &[Field],
    ) -> Result<Operator, Diagnostic> {
        let name = &component.name;
        let is_source = matches!(component.kind, ComponentKind::FileSource(_) | ComponentKind::TableSource(_));
        if component.inputs.len() != usize::from(!is_source) {
            let takes = if is_source { "no input" } else { "one input" };
            return Err(Diagnostic::new(format!("it takes {takes}, and has {}", component.inputs.len())));
        }
        Ok(match &component.kind {
            ComponentKind::FileSource(file) => Operator::Source(Source::of_file(self, name, file, fields, main)?),
            ComponentKind::TableSource(table) => {
                let mut source = Source::of_table(self, name, table, fields, main)?;
                *error = source.error_schema(self, component, fields, main)?;
                Operator::Source(source)
            }
            ComponentKind::Derive(columns) => Operator::Derive(Derive::plan(self, name, columns, main)?),
            ComponentKind::Convert(columns) => Operator::Convert(Convert::plan(self, name, columns, main)?),
            ComponentKind::Split(cases) => Operator::Split(Split::plan(self, cases, main)?),
            ComponentKind::Lookup(lookup) => {
                Operator::Lookup(Box::new(Lookup::plan(self, name, lookup, fields, main)?))
            }
            ComponentKind::RowCount { .. } => Operator::RowCount,
            ComponentKind::Multicast => Operator::Multicast,
            ComponentKind::FileDestination(file) => {
                Operator::Destination(Destination::mapped(file.columns.as_deref(), main)?)
            }
            ComponentKind::TableDestination(table) => {
                Operator::Destination(Destination::mapped(table.columns.as_deref(), main)?)
            }
            ComponentKind::RecordsetDestination { columns, .. } => {
                Operator::Destination(Destination::listed(columns, main)?)
            }
            ComponentKind::Unsupported => return Err(Diagnostic::new("this component is not supported")),
        })
    }
}

/// Names the component that a problem is in.
pub fn within(component: &Component, diagnostic: impl Into<Diagnostic>) -> Diagnostic {
    diagnostic.into().context(&component.name).at(&component.span)
}

/// The links from a component up to its source.
pub fn upstream(flow: &Flow, component: usize) -> impl Iterator<Item = piton_model::Link> {
    let input = |component: usize| flow.components[component].inputs.first().copied();
    std::iter::successors(input(component), move |link| input(link.component))
}
