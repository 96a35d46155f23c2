//! The tables that each component reads and changes, and which components must therefore take turns.

use piton_connectors::database::Dialect;
use piton_connectors::sql::{Kind, classify, projection, table_key};
use piton_model::{
    Commit, Component, ComponentKind, Diagnostic, Disposition, Flow, Link, Query, RowCommand, Setting, WriteMode,
};

use crate::plan::upstream;
use crate::read::query_of;
use crate::restart::Manner;

pub type Text<'a> = &'a dyn Fn(&Setting<String>) -> Result<String, Diagnostic>;

/// What a table destination or a command does to its database.
pub struct Writes {
    pub connection: String,
    /// A command's are those that its SQL names.
    pub tables: Vec<String>,
    /// It does more than add rows.
    pub alters: bool,
    /// It deletes all the rows that were there.
    pub empties: bool,
    pub(crate) deletes: bool,
    pub(crate) reads: Vec<String>,
    pub(crate) manner: Manner,
    /// Why a rollback may not undo it, if so.
    pub(crate) opaque: Option<String>,
    pub(crate) controls_transaction: bool,
    pub(crate) commit: Commit,
    /// Where its rows go next, or with what values, depends on the database's answer.
    pub(crate) sorts: bool,
}

impl Writes {
    pub fn of(kind: &ComponentKind, text: Text, dialect: &dyn Fn(&str) -> Dialect) -> Result<Option<Self>, Diagnostic> {
        let table = match kind {
            ComponentKind::TableDestination(table) => table,
            ComponentKind::Command(command) => {
                return Ok(Some(Self::of_command(command, &text(&command.sql)?, dialect(&command.connection))));
            }
            _ => return Ok(None),
        };
        let name = text(&table.table)?;
        let manner = match table.mode {
            WriteMode::Append => Manner::Append,
            WriteMode::Upsert(_) => Manner::Upsert,
            WriteMode::Replace => Manner::Replace,
        };
        Ok(Some(Self {
            connection: table.connection.clone(),
            tables: vec![if table.is_query { projection(&name)?.table } else { name }],
            alters: manner != Manner::Append,
            empties: manner == Manner::Replace,
            deletes: manner == Manner::Replace,
            reads: Vec::new(),
            manner,
            opaque: None,
            controls_transaction: false,
            commit: table.commit,
            sorts: table.rejected != Disposition::FailComponent,
        }))
    }

    fn of_command(command: &RowCommand, sql: &str, dialect: Dialect) -> Self {
        let effect = classify(if command.is_procedure { "EXECUTE p" } else { sql }, dialect);
        let mut words = sql.split(|c: char| !c.is_alphanumeric() && c != '_');
        Self {
            connection: command.connection.clone(),
            alters: !effect.alters.is_empty(),
            empties: false,
            deletes: !effect.empties.is_empty() || words.any(|word| word.eq_ignore_ascii_case("DELETE")),
            tables: effect.writes,
            reads: effect.reads,
            manner: Manner::Command,
            opaque: if let Kind::Opaque(why) = effect.kind { Some(why) } else { None },
            controls_transaction: effect.controls_transaction,
            commit: command.commit,
            sorts: command.rejected != Disposition::FailComponent
                || command.parameters.iter().any(|p| p.output.is_some()),
        }
    }

    /// The first of its tables that is among `others`.
    pub(crate) fn among(&self, others: &[String]) -> Option<&String> {
        self.tables.iter().find(|table| others.iter().any(|other| table_key(other) == table_key(table)))
    }

    /// A procedure or a function may reach any table.
    fn is_unbounded(&self) -> bool {
        self.opaque.is_some() || self.tables.is_empty()
    }

    /// Whether it commits once, at the flow's end, whatever was asked.
    pub(crate) fn is_indivisible(&self) -> bool {
        self.opaque.is_some() || self.manner == Manner::Replace
    }
}

/// The tables that a source, a lookup or a dimension names.
pub fn tables_read(component: &Component, text: Text, dialect: &dyn Fn(&str) -> Dialect) -> Vec<String> {
    let Some(source) = query_of(component) else { return Vec::new() };
    let named_in = |sql| text(sql).map_or(Vec::new(), |sql| classify(&sql, dialect(&source.connection)).reads);
    let mut tables = match &source.query {
        Query::Table(table) => text(table).into_iter().collect(),
        Query::Sql(sql) => named_in(sql),
    };
    if let ComponentKind::Lookup(lookup) = &component.kind {
        tables.extend(lookup.by_key.iter().flat_map(|by_key| &by_key.query).flat_map(|(sql, _)| named_in(sql)));
    }
    tables
}

/// Whether it queries its database as the rows pass.
pub fn asks_by_key(kind: &ComponentKind) -> bool {
    matches!(kind, ComponentKind::Dimension(_))
        || matches!(kind, ComponentKind::Lookup(lookup) if lookup.by_key.is_some())
}

/// How a component takes its rows, so that the result is as if each row went through the whole flow before the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Turn {
    /// No other component sees or changes its tables meanwhile.
    #[default]
    Free,
    /// As `Free`, but a chunk's rows come by several ways, and are first put back in their order.
    Rejoined,
    /// As many at once as come before any other's.
    InOrder,
    /// A later component has to finish with each row first.
    Singly,
}

/// One for each component. `writes` is too.
pub fn turns(
    flow: &Flow,
    writes: &[Option<&Writes>],
    read: &dyn Fn(&Component) -> Vec<String>,
    same_database: &dyn Fn(&str, &str) -> bool,
) -> Vec<Turn> {
    let mut turns = vec![Turn::Free; flow.components.len()];
    for (node, component) in flow.components.iter().enumerate() {
        let (connection, tables, is_unbounded) = match (writes[node], query_of(component)) {
            (Some(own), _) if matches!(own.manner, Manner::Command | Manner::Upsert) => {
                (&own.connection, [&own.tables[..], &own.reads].concat(), own.is_unbounded())
            }
            (_, Some(query)) if asks_by_key(&component.kind) => (&query.connection, read(component), false),
            _ => continue,
        };
        for (other, theirs) in writes.iter().enumerate().filter_map(|(other, theirs)| Some((other, (*theirs)?))) {
            // A dimension may be read through a view, but what follows it is there to write it.
            let maintains = matches!(component.kind, ComponentKind::Dimension(_)) && follows(flow, other, node);
            let meets = is_unbounded || maintains || theirs.is_unbounded() || theirs.among(&tables).is_some();
            if other != node && meets && same_database(connection, &theirs.connection) {
                (turns[node], turns[other]) = (Turn::InOrder, Turn::InOrder);
            }
        }
    }
    for node in (0..turns.len()).rev() {
        let minds_order = writes[node].is_some_and(|own| matches!(own.manner, Manner::Command | Manner::Upsert));
        let unites = |link: &Link| flow.components[link.component].inputs.len() > 1;
        if turns[node] == Turn::Free && minds_order && upstream(flow, node).iter().any(unites) {
            let holds_up = (node..turns.len()).any(|later| turns[later] == Turn::InOrder && follows(flow, later, node));
            turns[node] = if holds_up { Turn::InOrder } else { Turn::Rejoined };
        }
    }
    for node in 0..turns.len() {
        if turns[node] == Turn::InOrder {
            for link in upstream(flow, node) {
                if turns[link.component] == Turn::InOrder {
                    turns[link.component] = Turn::Singly;
                }
            }
        }
    }
    turns
}

fn follows(flow: &Flow, later: usize, earlier: usize) -> bool {
    upstream(flow, later).iter().any(|link| link.component == earlier)
}
