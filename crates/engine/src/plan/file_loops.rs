//! Brings an interrupted file loop's list up to date with its folder.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use piton_checkpoint::{Content, Items, ListedFile, LoopState, StepKey};
use piton_expr::Value;
use piton_model::{Diagnostic, Enumerator, FileEnumerator, Loop, StepKind};
use piton_system::unix;

use super::Planner;
use super::elsewhere::ran_elsewhere;
use crate::context::Site;
use crate::control::file_list::{self, Listing};
use crate::{Problem, ProblemKind, Remedy};

impl Planner<'_> {
    pub(super) fn update_file_loops(&mut self, has_moved: bool) {
        for site in self.tree.sites() {
            let key = &site.key;
            let StepKind::Container { repeat: Some(repeat), .. } = &site.step.kind else { continue };
            let Loop::Foreach { items: Enumerator::Files(enumerator), .. } = &**repeat else { continue };
            let is_open = !self.is_finished(key) && !self.is_enclosed(key) && !self.is_committing(key);
            let Some(mut looping) =
                self.state.steps.get(key).and_then(|record| record.looping.clone()).filter(|_| is_open)
            else {
                continue;
            };
            match self.update(site, enumerator, &mut looping, has_moved) {
                Ok(()) => drop(self.state.steps.entry(key.clone()).and_modify(|record| record.looping = Some(looping))),
                Err(problem) => {
                    self.problems.push(Problem::new(ProblemKind::Failed, problem.context(format!("`{}`", site.path))))
                }
            }
        }
    }

    fn update(
        &mut self,
        site: &Site,
        enumerator: &FileEnumerator,
        looping: &mut LoopState,
        has_moved: bool,
    ) -> Result<(), Diagnostic> {
        let Items::Files { folder, windows_folder, pattern, files } = &mut looping.items else { return Ok(()) };
        // The loop's variable leads wherever the map now does, and so must the list.
        if let Some(written) = windows_folder {
            let (then, now) = (site.folder().join(&folder), self.view(site).path(written)?);
            if then != now && then.exists() {
                let (then, now) = (then.display(), now.display());
                let cause = format!("`{}` has begun on {then}, but `{written}` now leads to {now}", site.path);
                self.refuse_unless_forced(cause, self.redoing(&site.key));
            }
            *folder = now.strip_prefix(site.folder()).unwrap_or(&now).components().collect();
        }
        let listing = Listing::at(site.folder().join(folder), pattern, enumerator, &self.view(site))?;
        let before = self.before;
        let written: HashSet<_> = before.footprints.values().flat_map(|footprint| &footprint.writes).collect();
        let inputs = &self.facts.inputs;
        let is_the_runs_own = |path: &Path| path.ancestors().any(|path| written.contains(&inputs.file_resource(path)));
        let finished = usize::try_from(looping.finished).unwrap_or(usize::MAX).min(files.len());
        let mut rest = files.split_off(finished).into_iter();
        if has_moved {
            self.check_files_left_behind(site, &listing.folder, files)?;
        }
        for file in files.iter_mut() {
            let path = listing.folder.join(&file.path);
            if !is_the_runs_own(&path) && has_changed(&path, file)? {
                let cause = format!("`{}` has finished {}, which has changed since", site.path, path.display());
                self.refuse_unless_forced(cause, self.redoing(&site.key));
                file.stamp = file_list::stamp(&path, true)?;
            }
        }
        if let Some(mut current) = looping.inside.then(|| rest.next()).flatten() {
            let path = listing.folder.join(&current.path);
            if !path.exists() {
                self.check_moved_item(site, &path);
            }
            if !path.exists() && !self.has_begun_work(site) {
                self.tree
                    .children(&site.key)
                    .filter(|child| !child.is_handler())
                    .for_each(|member| self.state.forget(&member.key));
                self.warnings.push(format!("`{}` leaves out {}, which is gone", site.path, path.display()));
                looping.inside = false;
            } else {
                if !is_the_runs_own(&path) && has_changed(&path, &current)? {
                    self.check_readers(site, &path);
                    current.stamp = file_list::stamp(&path, false)?;
                }
                self.follow_move(&path);
                files.push(current);
            }
        }
        let (present, gone): (Vec<_>, Vec<_>) = rest.partition(|file| listing.folder.join(&file.path).exists());
        if let Some(first) = gone.first() {
            self.warnings.push(format!(
                "`{}` leaves out {}, gone since the list was made",
                site.path,
                some_files(&first.path, gone.len())
            ));
        }
        files.extend(present);
        // A name is free again once the finished file that had it has been moved away.
        let is_taken: HashMap<_, _> = files
            .iter()
            .enumerate()
            .map(|(index, file)| (file.path.clone(), index >= finished || file.stamp.is_some()))
            .collect();
        let mut arrivals = if listing.folder.is_dir() { listing.list()? } else { Vec::new() };
        arrivals.retain(|file| {
            is_taken.get(&file.path) != Some(&true) && !is_the_runs_own(&listing.folder.join(&file.path))
        });
        let programs_end = before.footprints.values().filter_map(|footprint| footprint.ran_until).max();
        let may_be_a_programs = |file: &ListedFile| {
            programs_end.is_some_and(|end| {
                unix::changed_at(&listing.folder.join(&file.path)).is_ok_and(|changed| changed <= end.into())
            })
        };
        let (doubtful, arrivals): (Vec<_>, Vec<_>) = arrivals.into_iter().partition(may_be_a_programs);
        if let Some(first) = doubtful.first() {
            let files = some_files(&first.path, doubtful.len());
            self.warnings.push(format!(
                "`{}` leaves {files} to the next run, since a program of this one may have put it there",
                site.path
            ));
        }
        files.extend(arrivals);
        Ok(())
    }

    /// On another disk, a `finished` file that was taken away may still be there, and would pass for a new one.
    fn check_files_left_behind(
        &mut self,
        site: &Site,
        folder: &Path,
        finished: &mut [ListedFile],
    ) -> Result<(), Diagnostic> {
        let mut found = Vec::new();
        for file in finished.iter_mut().filter(|file| file.stamp.is_none()) {
            let path = folder.join(&file.path);
            // With a stamp it counts as left in place, should the refusal be overruled.
            file.stamp = file_list::stamp(&path, true)?;
            found.extend(file.stamp.is_some().then_some(path));
        }
        if let Some(first) = found.first() {
            let files = some_files(first, found.len());
            let fault =
                format!("what it had finished and taken away is here: {files}; remove that, or rename what is new");
            self.refuse_unless_forced(ran_elsewhere(site, &fault), Remedy::Mended);
        }
        Ok(())
    }

    /// If the run has moved with its package's folder, the variables that name the current file must follow it.
    fn follow_move(&mut self, path: &Path) {
        let then = || {
            let inside = path.strip_prefix(self.tree.get(&StepKey::ROOT)?.folder()).ok()?;
            Some(self.before.run.as_ref()?.package.parent()?.join(inside))
        };
        let Some(then) = then().filter(|then| then != path) else { return };
        for write in self.state.variables.values_mut().flat_map(|variable| &mut variable.writes) {
            if let Some(Content::Scalar(value) | Content::Boxed(value)) = &mut write.content
                && value.as_str().is_some_and(|text| Path::new(text) == then)
            {
                *value = Value::text(path.to_string_lossy());
            }
        }
    }

    /// Whether the current iteration has left anything behind, or may have.
    fn has_begun_work(&self, site: &Site) -> bool {
        site.key.descendants(&self.state.steps).any(|(key, record)| {
            let acts = self.state.footprints.get(key).is_some_and(|footprint| footprint.acts);
            let is_in_handler =
                self.tree.children(&site.key).any(|child| child.is_handler() && key.is_within(&child.key));
            !is_in_handler && (record.started.is_some() || (record.verdict.is_some() && acts))
        })
    }

    /// A flow that is only half done checks its own input.
    fn check_readers(&mut self, site: &Site, path: &Path) {
        let resource = self.facts.inputs.file_resource(path);
        let reader = site.key.descendants(&self.state.steps).find(|(_, record)| {
            record
                .verdict
                .as_ref()
                .is_some_and(|verdict| verdict.files.iter().any(|kept| crate::definition::is_same(kept, &resource)))
        });
        if let Some((key, name)) =
            reader.filter(|_| !self.is_skipping(&site.key)).map(|(key, record)| (key.clone(), record.name.clone()))
        {
            let cause = format!("`{name}` has finished with {}, which has changed since", path.display());
            self.refuse_unless_forced(cause, self.redoing_from(&key));
        }
    }
}

fn has_changed(path: &Path, file: &ListedFile) -> Result<bool, Diagnostic> {
    file.stamp.as_ref().map_or(Ok(false), |then| file_list::has_changed(path, then))
}

pub(super) fn some_files(first: &Path, count: usize) -> String {
    match count {
        1 => first.display().to_string(),
        _ => format!("{} and {} more", first.display(), count - 1),
    }
}
