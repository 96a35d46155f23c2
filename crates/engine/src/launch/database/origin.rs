//! Tells whether a run in the database is this package's. Its ID does not, since copies and namesakes share that.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use piton_checkpoint::RunState;
use piton_connectors::redact;
use piton_model::{Connection, Diagnostic};
use serde::{Deserialize, Serialize};

use crate::context::{Declared, Site, View};
use crate::definition::{describe, hash};
use crate::launch::{Mode, Setup};
use crate::plan::{Tree, differs, read_beside_package, sample};
use crate::{Problem, ProblemKind, Remedy};

/// Of each kind. A key's row is kept for good, and must stay small.
const MOST_FILES: usize = 50;

/// Where the latest attempt ran, and hashes of what it ran.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    host: String,
    /// Tells a container from the one that it replaces, whose name it may have.
    disk: String,
    package: PathBuf,
    steps: String,
    values: String,
    connections: String,
    /// Samples, taken at the success, of the child packages and SQL files that it ran.
    code: BTreeMap<PathBuf, String>,
    /// And of the inputs in the package's folder.
    inputs: BTreeMap<PathBuf, String>,
}

impl Setup<'_> {
    pub(in crate::launch) fn origin(&self) -> Origin {
        let (mut steps, mut values, mut pending) = (BTreeSet::new(), BTreeSet::new(), vec![self.root.clone()]);
        while let Some(site) = pending.pop() {
            steps.insert(hash(&format!("{}{:?}", site.key, describe(&site))));
            values.extend(Declared::by(&site).filter(|declared| !declared.is_sensitive()).map(default_value));
            pending.extend(site.members().into_iter().chain(site.own_handlers()));
        }
        let connections = self.root.package.connections.iter().map(|connection| self.destination(connection)).collect();
        let [steps, values, connections] = [steps, values, connections].map(|set| hash(&String::from_iter(set)));
        let package = self.root.package.path.clone();
        Origin { host: this_host(), disk: this_disk(), package, steps, values, connections, ..Origin::default() }
    }

    pub(in crate::launch) fn origin_of_success(&self, state: &RunState) -> Origin {
        let scripts = |inputs: &BTreeMap<String, String>| -> Vec<PathBuf> {
            inputs.keys().filter_map(|input| input.strip_prefix("script ").map(PathBuf::from)).collect()
        };
        let code =
            state.footprints.values().flat_map(|step| scripts(&step.inputs).into_iter().chain(step.package.clone()));
        let tree = Tree::new(&self.root, state, &self.facts, self.library);
        let read = |site: &Arc<Site>| read_beside_package(&View::new(site, &self.facts, state), state);
        let sampled = |files: BTreeSet<PathBuf>| {
            let files = files.into_iter().filter(|file| !self.inputs().secrets.occur_in(&file.to_string_lossy()));
            files.take(MOST_FILES).map(|file| (file.clone(), sample(&self.root.folder().join(file)))).collect()
        };
        Origin {
            code: sampled(code.collect()),
            inputs: sampled(tree.sites().flat_map(read).collect()),
            ..self.origin()
        }
    }

    /// Refuses to take another package's success for this one's.
    pub(in crate::launch) fn check_origin(&self, then: &Origin) -> Result<(), Problem> {
        // There it is known to be the same file, however it has been edited.
        let Some(difference) = (!self.is_at(then)).then(|| self.difference_from(then)).flatten() else { return Ok(()) };
        let (package, host) = (then.package.display(), &then.host);
        let cause = format!("this run has finished as {package} on {host}, which has the same ID but {difference}");
        if self.request.directives.force {
            self.warn(&format!("accepted by --force: {cause}"));
            return Ok(());
        }
        let help = "if they are different packages, give each a name or run keys of its own; if this one was edited, \
                    --fresh runs it again, and --force leaves it as finished";
        Err(Problem::new(ProblemKind::Refused, Diagnostic::new(cause).help(help)).with([Remedy::Fresh, Remedy::Force]))
    }

    /// The package's file in the latest attempt, if that was another file or on another machine.
    pub(in crate::launch) fn moved_from(&self, then: Origin) -> Option<PathBuf> {
        let has_moved = !self.is_at(&then) || then.disk != this_disk();
        let project = then.package.parent().filter(|_| self.root.package.project.is_some());
        has_moved.then(|| project.unwrap_or(&then.package).to_owned())
    }

    fn is_at(&self, then: &Origin) -> bool {
        then.host == this_host() && then.package == self.root.package.path
    }

    fn difference_from(&self, then: &Origin) -> Option<String> {
        let (now, folder) = (self.origin(), self.root.folder());
        let parts = [
            (then.package.file_name() != now.package.file_name(), "another file name"),
            (then.steps != now.steps, "other steps"),
            (then.values != now.values, "other values of parameters or variables"),
            // `resume` need not repeat a --connection.
            (then.connections != now.connections && self.request.mode == Mode::Run, "other connections"),
        ];
        // At the same path, a new input is the next delivery.
        let inputs = then.inputs.iter().filter(|_| then.package != now.package);
        let other_file = || {
            let (file, _) = then.code.iter().chain(inputs).find(|(file, then)| differs(then, &folder.join(file)))?;
            Some(format!("another {}", file.display()))
        };
        parts.iter().find(|(is_other, _)| *is_other).map(|(_, part)| (*part).to_owned()).or_else(other_file)
    }

    /// Without the login, which may change.
    fn destination(&self, connection: &Connection) -> String {
        let nothing = RunState::default();
        let view = View::new(&self.root, &self.facts, &nothing);
        let database = view.address(&connection.name).ok().map(|address| view.database_name(&address));
        let written = || redact(&serde_json::to_string(&connection.value).unwrap_or_default());
        format!("{}={}\0", connection.name, database.filter(|_| view.is_fixed(connection)).unwrap_or_else(written))
    }
}

fn default_value(declared: Declared) -> String {
    let (value, expression) = match declared {
        Declared::Variable(variable, _) => (&variable.value, variable.expression.as_ref()),
        Declared::Parameter(parameter, _) => (&parameter.value, None),
    };
    let text = expression.map(|expression| expression.text.clone()).or_else(|| Some(value.as_ref()?.to_string()));
    format!("{}={}\0", declared.name(), redact(&text.unwrap_or_default()))
}

/// The temporary folder, and when it was made.
fn this_disk() -> String {
    let folder = std::env::temp_dir();
    hash(&format!("{folder:?}{:?}", folder.metadata().and_then(|found| found.created()).ok()))
}

fn this_host() -> String {
    whoami::hostname().unwrap_or_default()
}
