//! A checkpoint in a database travels to other machines and folders, and the files of its finished steps do not.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use piton_checkpoint::{Footprint, StepKey};
use piton_model::{ComponentKind, Enumerator, Location, Lookup, Loop, Reference, StepKind, Task, TextSource};

use super::elsewhere::ran_elsewhere;
use super::{Planner, verdict_of};
use crate::Remedy;
use crate::check::is_fixed;
use crate::context::{FILE_RESOURCE, Site};

/// How far a file server's clock may be behind that of the machine which began the run.
const CLOCK_SKEW: Duration = Duration::from_secs(60);
const SQLITE: &str = "sqlite:";

struct Lost {
    file: PathBuf,
    fault: &'static str,
}

impl Planner<'_> {
    pub(super) fn check_outputs_after_move(&mut self) {
        let mut named = BTreeSet::new();
        for site in self.tree.sites() {
            let Some(footprint) = self.state.footprints.get(&site.key).filter(|footprint| footprint.acts) else {
                continue;
            };
            let (needed, spare): (Vec<_>, Vec<_>) =
                self.lost_files(site, footprint).into_iter().partition(|lost| self.may_be_used(&lost.file));
            let describe = |Lost { file, fault }: &Lost| {
                ran_elsewhere(site, &format!("{}, which it wrote, {fault}", file.display()))
            };
            let database = self.lost_database(site, footprint).filter(|lost| named.insert(lost.file.clone()));
            if let Some(lost) = database.as_ref().or(needed.first()) {
                let redoing = self.redoes_safely(site, &lost.file).then(|| self.redoing(&site.key));
                let cause = format!("{}; bring that file here", describe(lost));
                self.refuse_with(cause, redoing.into_iter().chain([Remedy::Mended]));
            } else if let Some(lost) = spare.first() {
                let warning = format!("{}; no later step uses it", describe(lost));
                self.warnings.push(self.facts.inputs.secrets.hide(&warning));
            }
        }
    }

    fn lost_files(&self, site: &Site, footprint: &Footprint) -> Vec<Lost> {
        let lost = footprint.writes.iter().filter_map(|resource| {
            let file = self.facts.inputs.resource_file(resource).filter(|_| !self.is_used_up(resource, &site.key))?;
            // A copy may keep its source's time, and an append may add nothing.
            let is_made_anew = matches!(site.step.task(), Some(Task::Flow(_))) && footprint.alters.contains(resource);
            let fault = self.fault(modified(&file), is_made_anew)?;
            (file.exists() || !self.may_have_been_removed(resource)).then_some(Lost { file, fault })
        });
        // A step that goes on has yet to write its files, though not those of a loop's earlier iterations.
        let to_come = match site.step.task() {
            _ if self.has_succeeded(&site.key) => 0,
            _ if self.advanced_loop_above(&site.key).is_none() => usize::MAX,
            Some(Task::Flow(flow)) => {
                flow.components.iter().filter(|each| matches!(each.kind, ComponentKind::FileDestination(_))).count()
            }
            _ => 1,
        };
        lost.skip(to_come).collect()
    }

    /// A flow that goes on looks for its own rows.
    fn lost_database(&self, site: &Site, footprint: &Footprint) -> Option<Lost> {
        if !self.has_succeeded(&site.key) && self.advanced_loop_above(&site.key).is_none() {
            return None;
        }
        let view = self.view(site);
        let (databases, is_load) = match site.step.task()? {
            Task::Sql(task) => {
                (vec![self.sqlite_file(&view.database_name(&view.address(&task.connection).ok()?))?], false)
            }
            _ => (footprint.writes.iter().filter_map(|table| self.sqlite_file_of(table)).collect(), true),
        };
        databases.into_iter().find_map(|file| {
            let mut log = file.clone().into_os_string();
            log.push("-wal");
            let fault =
                self.fault(modified(&file).map(|own| own.max(modified(log.as_ref()).unwrap_or(own))), is_load)?;
            Some(Lost { file, fault })
        })
    }

    fn sqlite_file(&self, database: &str) -> Option<PathBuf> {
        self.facts.inputs.resource_file(&format!("{FILE_RESOURCE}{}", database.strip_prefix(SQLITE)?))
    }

    fn sqlite_file_of(&self, table: &str) -> Option<PathBuf> {
        self.sqlite_file(&table[table.find(&format!(" in {SQLITE}"))? + " in ".len()..])
    }

    fn fault(&self, modified: Option<SystemTime>, must_be_new: bool) -> Option<&'static str> {
        let began = SystemTime::from(self.facts.started) - CLOCK_SKEW;
        match modified {
            Some(modified) => (must_be_new && modified < began).then_some("is older than the run here"),
            None => Some("is not here"),
        }
    }

    /// Whether a flow has finished reading the file, which was then only a stage on the way.
    fn is_used_up(&self, resource: &String, writer: &StepKey) -> bool {
        let written = verdict_of(&self.state, writer).map_or(0, |verdict| verdict.ticket);
        let mut verdicts = self.state.steps.values().filter_map(|record| record.verdict.as_ref());
        let is_read = verdicts.any(|verdict| verdict.ticket > written && verdict.files.contains(resource));
        is_read && self.facts.inputs.resource_file(resource).is_some_and(|file| !file.exists())
    }

    fn may_have_been_removed(&self, resource: &String) -> bool {
        let removes = |footprint: &Footprint| {
            let mut removed = footprint.alters.difference(&footprint.writes);
            footprint.ran_until.is_some() || removed.any(|name| Path::new(resource).starts_with(name))
        };
        self.before.footprints.values().any(removes)
    }

    /// Whether a step that is still to run might open the file. If none can, it is where an unbroken run leaves it.
    fn may_be_used(&self, file: &Path) -> bool {
        let is_loop = |site: &Site| matches!(site.step.kind, StepKind::Container { repeat: Some(_), .. });
        let repeats = |key: StepKey| self.tree.get(&key).is_some_and(|site| is_loop(site)) && !self.has_succeeded(&key);
        let mut pending: Vec<_> = self.tree.sites().cloned().collect();
        pending.retain(|site| !self.has_succeeded(&site.key) || site.key.ancestors().any(repeats));
        while let Some(site) = pending.pop() {
            if self.may_open(&site, file) {
                return true;
            }
            // The tree has no handler that has not run.
            pending.extend(site.own_handlers());
            pending.extend(site.members().into_iter().filter(|member| self.tree.get(&member.key).is_none()));
        }
        false
    }

    fn may_open(&self, site: &Site, file: &Path) -> bool {
        let view = self.view(site);
        let is_it = |location: &Location| {
            // Two paths may lead to one file.
            !is_fixed(location, &view)
                || !view.location(location).is_ok_and(|path| path.file_name() != file.file_name())
        };
        let reads = |text: &TextSource| matches!(text, TextSource::File(location) if is_it(location));
        match &site.step.kind {
            StepKind::Container { repeat, .. } => matches!(
                repeat.as_deref(),
                Some(Loop::Foreach { items: Enumerator::Files(_) | Enumerator::Nodes(_), .. })
            ),
            StepKind::Task(task) => match &**task {
                Task::Assign(_) => false,
                Task::Sql(task) => reads(&task.statement),
                Task::Mail(mail) => !mail.attachments.is_empty() || reads(&mail.body),
                Task::BulkInsert(task) => is_it(&task.file),
                Task::Flow(flow) => flow.components.iter().any(|component| match &component.kind {
                    ComponentKind::FileSource(source) => is_it(&source.file),
                    ComponentKind::Lookup(Lookup { reference: Reference::File(source), .. }) => is_it(&source.file),
                    ComponentKind::FileDestination(destination) => is_it(&destination.file),
                    _ => false,
                }),
                // A child that has begun has its steps in the tree.
                Task::Package(task) => {
                    !is_fixed(&task.package, &view) || !self.tree.children(&site.key).any(|child| child.is_package())
                }
                _ => true,
            },
        }
    }

    /// Whether `--from` would fill no table a second time, but for those that went with the `lost` file.
    fn redoes_safely(&self, site: &Site, lost: &Path) -> bool {
        let start = match self.redoing(&site.key) {
            Remedy::From(path) => self.tree.sites().find(|other| other.path == path),
            _ => self.tree.get(&StepKey::ROOT),
        };
        let is_redone =
            |key: &StepKey| start.is_some_and(|start| key.is_within(&start.key) || self.tree.leads_to(start, key));
        let redone = || self.before.footprints.iter().filter(|(key, _)| is_redone(key)).map(|(_, footprint)| footprint);
        let mut tables =
            redone().flat_map(|footprint| &footprint.writes).filter(|name| !name.starts_with(FILE_RESOURCE));
        tables.all(|table| {
            redone().any(|footprint| footprint.empties.contains(table))
                || self.sqlite_file_of(table).is_some_and(|file| file == lost && !file.exists())
        })
    }
}

fn modified(file: &Path) -> Option<SystemTime> {
    file.metadata().and_then(|found| found.modified()).ok()
}
