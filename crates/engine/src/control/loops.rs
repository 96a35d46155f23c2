//! For and Foreach loops, which resume inside the interrupted iteration.

use std::path::PathBuf;

use piton_checkpoint::{Change, Content, FileStamp, Items};
use piton_expr::{Batch, Value};
use piton_model::{Diagnostic, Enumerator, FileEnumerator, Loop, LoopMapping};

use super::file_list::{self, Listing};
use super::{Attempt, Stop};
use crate::tasks::{Work, find_column};

enum Item {
    File(PathBuf),
    Row(std::sync::Arc<Batch>, usize),
}

impl Attempt<'_> {
    pub(super) fn run_loop(&self, repeat: &Loop, work: &Work) -> Result<(), Stop> {
        let (frame, key) = (work.frame, &work.frame.site.key);
        let members = frame.site.members();
        let body: Vec<_> = members.iter().map(|member| member.step.id.clone()).collect();
        let position = self.ledger.read(|state| {
            let looping = state.steps.get(key)?.looping.as_ref()?;
            Some((looping.inside, looping.errors.clone()))
        });
        let mut is_inside = match position {
            Some((is_inside, errors)) => {
                frame.count(&errors);
                is_inside
            }
            None => {
                let items = self.enter_loop(repeat, work)?;
                self.record_in_loop(work, Change::LoopEntered { step: key.clone(), items })?;
                false
            }
        };
        loop {
            if self.is_halted() || frame.is_stopping() {
                return Err(Stop::Halted);
            }
            if !is_inside && (frame.is_failing() || !self.begin_iteration(repeat, work)?) {
                return Ok(());
            }
            self.run_body(frame, &members)?;
            if frame.is_failing() {
                return Ok(());
            }
            let stamp = self.stamp_finished_file(work)?;
            if let Loop::For { next: Some(next), .. } = repeat {
                work.view.assign(next)?;
            }
            self.record_in_loop(
                work,
                Change::IterationEnded { step: key.clone(), body: body.clone(), errors: frame.errors(), stamp },
            )?;
            is_inside = false;
        }
    }

    fn enter_loop(&self, repeat: &Loop, work: &Work) -> Result<Items, Diagnostic> {
        Ok(match repeat {
            Loop::For { init, .. } => {
                init.iter().try_for_each(|init| work.view.assign(init))?;
                Items::Counted
            }
            Loop::Foreach { items: Enumerator::Rows { variable }, .. } => Items::Rows(work.view.recordset(variable)?),
            Loop::Foreach { items: Enumerator::Files(files), .. } => {
                let listing = Listing::new(files, &work.view)?;
                let files = listing.list()?;
                if files.is_empty() {
                    work.warn(format!("no file matches {listing}"));
                }
                Items::Files { folder: listing.recorded_folder(&work.view), pattern: listing.pattern, files }
            }
        })
    }

    /// Returns false when there is no further iteration.
    fn begin_iteration(&self, repeat: &Loop, work: &Work) -> Result<bool, Stop> {
        let mut stamp = None;
        match repeat {
            Loop::For { condition, .. } if !work.view.condition(condition)? => return Ok(false),
            Loop::For { .. } => {}
            Loop::Foreach { items, mappings } => match (self.current_item(work), items) {
                (Some(Item::File(path)), Enumerator::Files(files)) => {
                    map_file(&path, files, mappings, work)?;
                    stamp = file_list::stamp(&path, false)?;
                }
                (Some(Item::Row(rows, row)), _) => {
                    for mapping in mappings {
                        let value = find_column(&rows, &mapping.column)?.value(row);
                        work.view.write(&mapping.variable, Content::Scalar(value))?;
                    }
                }
                _ => return Ok(false),
            },
        }
        self.record_in_loop(work, Change::IterationBegan { step: work.frame.site.key.clone(), stamp })?;
        Ok(true)
    }

    fn current_item(&self, work: &Work) -> Option<Item> {
        self.ledger.read(|state| {
            let looping = state.steps.get(&work.frame.site.key)?.looping.as_ref()?;
            let index = usize::try_from(looping.finished).ok()?;
            match &looping.items {
                Items::Counted => None,
                Items::Files { folder, files, .. } => {
                    Some(Item::File(file_list::locate(work.frame.site, folder, &files.get(index)?.path)))
                }
                Items::Rows(rows) => (index < rows.rows).then(|| Item::Row(rows.clone(), index)),
            }
        })
    }

    fn stamp_finished_file(&self, work: &Work) -> Result<Option<FileStamp>, Diagnostic> {
        match self.current_item(work) {
            Some(Item::File(path)) => file_list::stamp(&path, true),
            _ => Ok(None),
        }
    }

    /// The loop's own writes come last, so that they outlast those of the iteration.
    fn record_in_loop(&self, work: &Work, change: Change) -> Result<(), Stop> {
        Ok(self.record([change].into_iter().chain(work.view.take_writes()).chain(work.footprint()))?)
    }
}

fn map_file(
    path: &std::path::Path,
    files: &FileEnumerator,
    mappings: &[LoopMapping],
    work: &Work,
) -> Result<(), Diagnostic> {
    let name = match work.view.setting(&files.name)? {
        piton_model::FileNameForm::FullPath => Some(path.as_os_str()),
        piton_model::FileNameForm::NameAndExtension => path.file_name(),
        piton_model::FileNameForm::NameOnly => path.file_stem(),
    };
    let name = Value::text(name.unwrap_or_default().to_string_lossy());
    mappings.iter().try_for_each(|mapping| work.view.write(&mapping.variable, Content::Scalar(name.clone())))
}
