//! The table destinations of one database, which share a session and a transaction.

use piton_connectors::sql::table_key;
use piton_model::{Commit, ComponentKind, Diagnostic, Disposition, Flow};

use crate::guarantee::{most_atomic, policy};
use crate::plan::{upstream, within};
use crate::restart::{Commits, Loaded};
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
    pub connection: String,
    pub table: String,
}

impl Group {
    /// In the order in which they commit.
    pub fn all(flow: &Flow, context: &Context) -> Result<Vec<Group>, Diagnostic> {
        let mut groups: Vec<Group> = Vec::new();
        // The last table whose rejections decide what other components get.
        let mut sorter = None;
        for (node, component) in flow.components.iter().enumerate() {
            for link in upstream(flow, node) {
                if let ComponentKind::TableDestination(above) = &flow.components[link.component].kind
                    && above.rejected != Disposition::FailComponent
                {
                    sorter = sorter.max(Some(link.component));
                }
            }
            let ComponentKind::TableDestination(model) = &component.kind else { continue };
            let table = context.host.text(&model.table).map_err(|error| within(component, error))?;
            let target =
                TableTarget { node, component: component.name.clone(), connection: model.connection.clone(), table };
            let database = Some(context.databases.index(&model.connection));
            match groups.iter_mut().find(|group| group.database == database) {
                Some(group) => {
                    group.commit = most_atomic(group.commit, model.commit);
                    group.targets.push(target);
                }
                None => groups.push(Group { database, commit: model.commit, targets: vec![target] }),
            }
        }
        let replayable = context.obstacle.is_none() && !context.fills_recordset;
        let restart = context.restart;
        for group in &mut groups {
            let borrowed = group.database.is_some_and(|database| context.databases.all[database].borrowed);
            group.commit = if borrowed {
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
            let writes_files = flow.components.iter().any(|c| matches!(c.kind, ComponentKind::FileDestination(_)));
            let commit = policy(Commit::Timed, replayable && writes_files, true, restart.commit_every);
            groups.push(Group { database: None, commit, targets: Vec::new() });
        }
        Ok(groups)
    }

    pub fn is(&self, saved: &Commits, context: &Context) -> bool {
        match &saved.connection {
            Some(connection) => self.database.is_some() && context.databases.find(connection) == self.database,
            None => self.database.is_none(),
        }
    }

    /// Whether any of its destinations writes that table.
    pub fn writes(&self, loaded: &Loaded) -> bool {
        self.targets.iter().any(|target| table_key(&target.table) == table_key(&loaded.table))
    }

    pub fn target(&self, loaded: &Loaded) -> Option<&TableTarget> {
        let same_table = |target: &TableTarget| table_key(&target.table) == table_key(&loaded.table);
        self.targets.iter().find(|target| target.component == loaded.component && same_table(target))
    }
}
