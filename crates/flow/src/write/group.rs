//! The table destinations and commands of one database, which share a session and a transaction.

use piton_connectors::sql::table_key;
use piton_model::{Commit, Diagnostic, Flow};

use crate::guarantee::{most_atomic, policy};
use crate::plan::{upstream, within};
use crate::reach::{Writes, asks_by_key, tables_read};
use crate::read::query_of;
use crate::restart::{Commits, Loaded, Manner};
use crate::run::Context;

pub struct Group {
    /// None in a flow that writes no table.
    pub database: Option<usize>,
    pub commit: Commit,
    pub targets: Vec<TableTarget>,
}

pub struct TableTarget {
    pub node: usize,
    pub component: String,
    pub writes: Writes,
}

impl TableTarget {
    /// The first that it writes, if any is known.
    pub fn table(&self) -> &str {
        self.writes.tables.first().map_or("", String::as_str)
    }
}

impl Group {
    /// In the order in which they commit.
    pub fn all(flow: &Flow, context: &Context) -> Result<Vec<Group>, Diagnostic> {
        let mut groups: Vec<Group> = Vec::new();
        // The last table whose rejections decide what other components get.
        let mut sorter = None;
        let text = |setting: &_| context.host.text(setting);
        let dialect = |connection: &str| context.databases.dialect(connection);
        let mut sorts = Vec::new();
        for (node, component) in flow.components.iter().enumerate() {
            let above = upstream(flow, node).into_iter().map(|link| link.component);
            sorter = sorter.max(above.filter(|&above| sorts[above]).max());
            let writes = Writes::of(&component.kind, &text, &dialect).map_err(|error| within(component, error))?;
            sorts.push(writes.as_ref().is_some_and(|writes| writes.sorts));
            let Some(writes) = writes else { continue };
            let (database, commit) = (Some(context.databases.index(&writes.connection)), writes.commit);
            let target = TableTarget { node, component: component.name.clone(), writes };
            match groups.iter_mut().find(|group| group.database == database) {
                Some(group) => {
                    group.commit = most_atomic(group.commit, commit);
                    group.targets.push(target);
                }
                None => groups.push(Group { database, commit, targets: vec![target] }),
            }
        }
        let replayable = context.obstacle.is_none() && !context.fills_recordset;
        let restart = context.restart;
        for group in &mut groups {
            let borrowed = group.database.is_some_and(|database| context.databases.all[database].borrowed);
            group.check(flow, borrowed, context)?;
            group.commit = if borrowed || group.targets.iter().any(|target| target.writes.is_indivisible()) {
                Commit::All
            } else {
                policy(group.commit, replayable, restart.asked, restart.commit_every)
            };
        }
        // Its rejections cannot be learned again without loading again, so it must never be ahead of another group.
        if let Some(sorter) = sorter {
            let commit = groups.iter().map(|group| group.commit).fold(Commit::Timed, most_atomic);
            groups.iter_mut().for_each(|group| group.commit = commit);
            groups.sort_by_key(|group| group.targets.iter().any(|target| target.node == sorter));
        }
        if groups.is_empty() {
            let writes_files = flow.writes_files();
            let commit = policy(Commit::Timed, replayable && writes_files, true, restart.commit_every);
            groups.push(Group { database: None, commit, targets: Vec::new() });
        }
        Ok(groups)
    }

    /// Refuses what cannot be done in one transaction.
    fn check(&self, flow: &Flow, is_borrowed: bool, context: &Context) -> Result<(), Diagnostic> {
        let (text, dialect) = (|setting: &_| context.host.text(setting), |name: &str| context.databases.dialect(name));
        let sources = flow.components.iter().filter(|component| component.inputs.is_empty());
        for TableTarget { node, writes, .. } in &self.targets {
            let refuse =
                |message: String, help| Err(within(&flow.components[*node], Diagnostic::new(message).help(help)));
            if writes.controls_transaction && (is_borrowed || !self.is_sent_as_written()) {
                let message = "its SQL controls its own transaction, but it would run inside the flow's".into();
                return refuse(message, "leave out BEGIN and COMMIT");
            }
            let read_here = |reader| {
                let is_here =
                    query_of(reader).is_some_and(|query| context.databases.find(&query.connection) == self.database);
                writes.among(&tables_read(reader, &text, &dialect)).filter(|_| is_here)
            };
            for source in sources.clone().skip(1).filter(|_| writes.empties) {
                if let Some(table) = read_here(source) {
                    let message = format!("`{}` would read {table} after its rows have been replaced", source.name);
                    return refuse(message, "make that the flow's first source");
                }
            }
            for asker in flow.components.iter().filter(|each| asks_by_key(&each.kind) && writes.empties) {
                if let Some(table) = read_here(asker) {
                    let message = format!("`{}` would ask {table} after its old rows have been deleted", asker.name);
                    return refuse(message, "look up the old rows with `cache: full`, which reads them first");
                }
            }
        }
        Ok(())
    }

    /// It has only procedures and the like, which then run outside any transaction.
    pub fn is_sent_as_written(&self) -> bool {
        self.targets.iter().all(|target| target.writes.opaque.is_some())
    }

    pub fn place_of(&self, node: usize) -> Option<usize> {
        self.targets.iter().position(|target| target.node == node)
    }

    /// How a target's rows can be looked for later.
    pub fn manner(&self, TableTarget { node, writes, .. }: &TableTarget) -> Manner {
        let revises = |other: &TableTarget| {
            other.node != *node && other.writes.alters && other.writes.among(&writes.tables).is_some()
        };
        match writes.manner {
            Manner::Append | Manner::Upsert if self.targets.iter().any(revises) => Manner::Revised,
            manner => manner,
        }
    }

    pub fn is(&self, saved: &Commits, context: &Context) -> bool {
        match &saved.connection {
            Some(connection) => self.database.is_some() && context.databases.find(connection) == self.database,
            None => self.database.is_none(),
        }
    }

    /// Whether any of its destinations writes that table.
    pub fn writes(&self, loaded: &Loaded) -> bool {
        self.targets.iter().any(|target| table_key(target.table()) == table_key(&loaded.table))
    }

    pub fn target(&self, loaded: &Loaded) -> Option<&TableTarget> {
        let same_table = |target: &TableTarget| table_key(target.table()) == table_key(&loaded.table);
        self.targets.iter().find(|target| target.component == loaded.component && same_table(target))
    }
}
