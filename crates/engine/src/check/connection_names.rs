//! A misspelled `--connection` would leave the package on the database that it was saved with.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use piton_checkpoint::{Argument, RunState};
use piton_model::{Diagnostic, Task};

use super::fixed_path;
use crate::Problem;
use crate::context::{RunFacts, Site, View, connection_key};
use crate::library::Library;

pub fn check_connection_names(
    root: &Arc<Site>,
    facts: &RunFacts,
    library: &Library,
    given: &[Argument],
) -> Result<(), Problem> {
    let mut known = Vec::new();
    if collect(root, facts, library, &mut HashSet::new(), &mut known).is_none() {
        return Ok(());
    }
    let is_known = |name: &str| {
        known.iter().any(|known| connection_key(known) == connection_key(name))
            || root.package.connections.iter().any(|connection| connection.has_id(name))
    };
    let Some(unknown) = given.iter().find(|argument| !argument.from_environment && !is_known(&argument.name)) else {
        return Ok(());
    };
    let problem = Diagnostic::new(format!("--connection: the package has no connection `{}`", unknown.name));
    Err(Problem::bad_argument(problem.suggest(&unknown.name, known.iter().copied())))
}

/// None if a child package cannot be read before the run.
fn collect(
    site: &Arc<Site>,
    facts: &RunFacts,
    library: &Library,
    seen: &mut HashSet<PathBuf>,
    known: &mut Vec<&'static str>,
) -> Option<()> {
    if site.is_package() {
        if !seen.insert(site.package.path.clone()) {
            return Some(());
        }
        known.extend(site.package.connections.iter().map(|connection| connection.name.as_str()));
    }
    if let Some(Task::Package(task)) = site.step.task() {
        let path = fixed_path(task, &View::new(site, facts, &RunState::default()))?;
        collect(&library.child(&path, site, facts, &RunState::default()).ok()?, facts, library, seen, known)?;
    }
    site.own_handlers().chain(site.members()).try_for_each(|inner| collect(&inner, facts, library, seen, known))
}
