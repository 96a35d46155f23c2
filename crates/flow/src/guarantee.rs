//! How a flow commits, and so what a crash would cost.

use piton_connectors::database::Dialect;
use piton_model::{Commit, Component, ComponentKind, Diagnostic, Flow, Setting};

use crate::reach::{Text, Writes, tables_read};
use crate::read::query_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guarantee {
    ExactlyOnce,
    ResumesMidFlow,
    RedoneWhole,
    Asks,
}

/// What can be told without connecting. A table whose name is computed is only known when the flow runs.
pub fn guarantee(
    flow: &Flow,
    asked: bool,
    commit_every: Option<u64>,
    dialect: &dyn Fn(&str) -> Dialect,
) -> (Guarantee, String) {
    let fixed = |setting: &Setting<String>| setting.fixed().cloned().ok_or_else(|| Diagnostic::new("it is computed"));
    let obstacle = reread_obstacle(flow, &fixed, &|a, b| a == b, dialect).or_else(|| recordset_obstacle(flow));
    let mut declared: Vec<(String, Commit)> = Vec::new();
    let mut indivisible = Vec::new();
    for component in &flow.components {
        let name = &component.name;
        let writes = match Writes::of(&component.kind, &fixed, dialect) {
            Err(_) if matches!(component.kind, ComponentKind::Command(_)) => {
                let why = "is known only at run time; plain statements get a commit marker, and others ask";
                return (Guarantee::Asks, format!("the SQL of `{name}` {why}"));
            }
            Err(_) => Writes::of(&component.kind, &|_| Ok("SELECT * FROM t".into()), dialect).ok().flatten(),
            Ok(writes) => writes,
        };
        let Some(writes) = writes else { continue };
        if let Some(why) = &writes.opaque {
            return (Guarantee::Asks, format!("a kill leaves it unknown what `{name}` did: {why}"));
        }
        indivisible.extend(writes.is_indivisible().then(|| writes.connection.clone()));
        match declared.iter_mut().find(|(name, _)| *name == writes.connection) {
            Some((_, commit)) => *commit = most_atomic(*commit, writes.commit),
            None => declared.push((writes.connection, writes.commit)),
        }
    }
    let writes_files = flow.writes_files();
    let commits_once = |(connection, commit): &(String, Commit)| {
        indivisible.contains(connection) || policy(*commit, obstacle.is_none(), asked, commit_every) == Commit::All
    };
    let (in_batches, in_one) = (!declared.iter().any(commits_once), declared.iter().all(commits_once));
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
    text: Text,
    same_database: &dyn Fn(&str, &str) -> bool,
    dialect: &dyn Fn(&str) -> Dialect,
) -> Option<String> {
    let writes = |component: &Component| Writes::of(&component.kind, text, dialect).ok().flatten();
    let writers: Vec<_> =
        flow.components.iter().filter_map(|component| Some((component, writes(component)?))).collect();
    if let Some((component, _)) = writers.iter().find(|(_, writes)| writes.opaque.is_some()) {
        return Some(format!("`{}` may do what a rollback does not undo", component.name));
    }
    flow.components.iter().find_map(|component| {
        if component.kind.gathers() {
            return Some(format!("`{}` needs all its rows before it gives any", component.name));
        }
        let query = query_of(component)?;
        if matches!(component.kind, ComponentKind::TableSource(_)) && query.key.is_none() {
            return Some(format!("`{}` reads a query that has no key", component.name));
        }
        let read = tables_read(component, text, dialect);
        let mut beside = writers.iter().filter(|(_, writes)| same_database(&writes.connection, &query.connection));
        let written = beside.find_map(|(_, writes)| writes.among(&read))?;
        Some(format!("`{}` reads {written}, which the flow also writes", component.name))
    })
}

/// A recordset lives in memory, so no part of it survives a crash.
pub fn recordset_obstacle(flow: &Flow) -> Option<String> {
    let fills = |kind: &ComponentKind| matches!(kind, ComponentKind::RecordsetDestination { .. });
    let component = flow.components.iter().find(|component| fills(&component.kind))?;
    Some(format!("`{}` fills a recordset", component.name))
}
