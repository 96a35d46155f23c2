//! How a flow commits, and so what a crash would cost.

use piton_connectors::database::Dialect;
use piton_connectors::sql::{classify, table_key};
use piton_model::{Commit, ComponentKind, Flow, Query, Setting};

use crate::read::query_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guarantee {
    ExactlyOnce,
    ResumesMidFlow,
    RedoneWhole,
    Asks,
}

/// What can be told without connecting. A table whose name is computed is only known when the flow runs.
pub fn guarantee(flow: &Flow, asked: bool, commit_every: Option<u64>) -> (Guarantee, String) {
    let fixed = |setting: &Setting<String>| setting.fixed().cloned();
    let obstacle =
        reread_obstacle(flow, &fixed, &|a, b| a == b, &|_| Dialect::Sqlite).or_else(|| recordset_obstacle(flow));
    let mut declared: Vec<(&str, Commit)> = Vec::new();
    let mut writes_files = false;
    for component in &flow.components {
        match &component.kind {
            ComponentKind::TableDestination(table) => {
                match declared.iter_mut().find(|(name, _)| *name == table.connection) {
                    Some((_, commit)) => *commit = most_atomic(*commit, table.commit),
                    None => declared.push((&table.connection, table.commit)),
                }
            }
            ComponentKind::FileDestination(_) => writes_files = true,
            _ => {}
        }
    }
    let commits = |declared| policy(declared, obstacle.is_none(), asked, commit_every);
    let in_batches = declared.iter().all(|&(_, commit)| commits(commit) != Commit::All);
    let in_one = declared.iter().all(|&(_, commit)| commits(commit) == Commit::All);
    let unmarked = "without a commit marker, a kill during a commit needs a decision";
    match obstacle {
        _ if declared.is_empty() && !writes_files => (Guarantee::RedoneWhole, "it writes no table or file".into()),
        Some(why) if declared.is_empty() => {
            (Guarantee::RedoneWhole, format!("{why}; its files appear only when complete"))
        }
        None if declared.is_empty() => (Guarantee::ResumesMidFlow, "its files grow under temporary names".into()),
        Some(why) if !in_one => (Guarantee::Asks, format!("it commits in batches, but cannot resume: {why}")),
        Some(why) if asked => (Guarantee::RedoneWhole, format!("{why}, so it commits once, at its end")),
        None if in_batches && asked => (Guarantee::ResumesMidFlow, "each commit records its place in the input".into()),
        None if in_batches => (Guarantee::ResumesMidFlow, format!("it commits in batches; {unmarked}")),
        _ if asked => (Guarantee::RedoneWhole, "it loads in one transaction, with a commit marker".into()),
        _ => (Guarantee::RedoneWhole, format!("it loads in one transaction; {unmarked}")),
    }
}

pub fn most_atomic(a: Commit, b: Commit) -> Commit {
    match (a, b) {
        (Commit::All | Commit::Rows(0), _) | (_, Commit::All | Commit::Rows(0)) => Commit::All,
        (Commit::Rows(a), Commit::Rows(b)) => Commit::Rows(a.max(b)),
        (Commit::Timed, other) | (other, Commit::Timed) => other,
    }
}

/// How a destination commits in fact.
pub fn policy(declared: Commit, replayable: bool, asked: bool, commit_every: Option<u64>) -> Commit {
    match commit_every.map_or(declared, Commit::Rows) {
        Commit::Rows(0) => Commit::All,
        _ if asked && !replayable => Commit::All,
        commit => commit,
    }
}

/// Why a second reading of the flow's inputs might not give the same rows in the same order.
pub fn reread_obstacle(
    flow: &Flow,
    text: &dyn Fn(&Setting<String>) -> Option<String>,
    same_database: &dyn Fn(&str, &str) -> bool,
    dialect: &dyn Fn(&str) -> Dialect,
) -> Option<String> {
    flow.components.iter().find_map(|component| {
        if component.kind.gathers() {
            return Some(format!("`{}` needs all its rows before it gives any", component.name));
        }
        let query = query_of(component)?;
        if matches!(component.kind, ComponentKind::TableSource(_)) && query.key.is_none() {
            return Some(format!("`{}` reads a query that has no key", component.name));
        }
        let read = match &query.query {
            Query::Table(table) => vec![table_key(&text(table)?)],
            Query::Sql(sql) => classify(&text(sql)?, dialect(&query.connection)).reads,
        };
        flow.components.iter().find_map(|writer| match &writer.kind {
            ComponentKind::TableDestination(table) if same_database(&table.connection, &query.connection) => {
                let written = text(&table.table).filter(|written| read.contains(&table_key(written)))?;
                Some(format!("`{}` reads {written}, which the flow also writes", component.name))
            }
            _ => None,
        })
    })
}

/// A recordset lives in memory, so no part of it survives a crash.
pub fn recordset_obstacle(flow: &Flow) -> Option<String> {
    let fills = |kind: &ComponentKind| matches!(kind, ComponentKind::RecordsetDestination { .. });
    let component = flow.components.iter().find(|component| fills(&component.kind))?;
    Some(format!("`{}` fills a recordset", component.name))
}
