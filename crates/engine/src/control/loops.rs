//! For and Foreach loops, which resume inside the interrupted iteration.

use std::path::PathBuf;
use std::sync::Arc;

use piton_checkpoint::{Change, Content, FileStamp, Items};
use piton_expr::{Batch, Value};
use piton_model::{Diagnostic, Enumerator, FileEnumerator, FileNameForm, Loop, LoopMapping};

use super::backslashes::refuse_search_for_backslashes;
use super::file_list::{self, Listing};
use super::{Attempt, Stop, item_list};
use crate::tasks::{Work, find_column};

enum Item {
    /// With its Windows path, where the package gave the folder as one.
    File(PathBuf, Option<String>),
    Row(Arc<Batch>, usize),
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
        let secret_rows = self.secret_rows(repeat, work)?;
        loop {
            if self.is_cut_off(frame) || frame.is_stopping() {
                return Err(Stop::Halted);
            }
            if !is_inside && (frame.is_failing() || !self.begin_iteration(repeat, secret_rows.as_ref(), work)?) {
                return Ok(());
            }
            self.report_iteration(work);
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

    fn report_iteration(&self, work: &Work) {
        let site = work.frame.site;
        let position = self.ledger.read(|state| {
            let looping = state.steps.get(&site.key)?.looping.as_ref()?;
            let total = match &looping.items {
                Items::Files { files, .. } => Some(files.len() as u64),
                Items::Rows(rows) => Some(rows.rows as u64),
                _ => None,
            };
            Some((looping.finished, total))
        });
        if let Some((finished, total)) = position {
            self.observer.observe(crate::Event::Iteration { path: &site.path, finished, total });
        }
    }

    fn enter_loop(&self, repeat: &Loop, work: &Work) -> Result<Items, Diagnostic> {
        Ok(match repeat {
            Loop::For { init, .. } => {
                init.iter().try_for_each(|init| work.view.assign(init))?;
                Items::Counted
            }
            Loop::Foreach { items: Enumerator::Files(files), .. } => {
                let listing = Listing::new(files, &work.view)?;
                if listing.windows_folder.is_none() && work.view.setting(&files.name)? == FileNameForm::FullPath {
                    refuse_search_for_backslashes(work.frame.site, repeat)?;
                }
                let files = listing.list()?;
                if files.is_empty() {
                    work.warn(format!("no file matches {listing}"));
                }
                Items::Files {
                    folder: listing.recorded_folder(&work.view),
                    windows_folder: listing.windows_folder,
                    pattern: listing.pattern,
                    files,
                }
            }
            Loop::Foreach { items, mappings } => {
                let (rows, saw_secret) = work.view.tracing_secrets(|| item_list::rows(items, mappings, work));
                let rows = rows?;
                if saw_secret || item_list::holds_secrets(items, &rows, mappings, work) {
                    Items::SecretRows { hash: self.facts.inputs.secrets.hash_without(&rows) }
                } else {
                    Items::Rows(rows)
                }
            }
        })
    }

    /// The rows of a loop that could not record them. Its variables get back the secrets that they have lost.
    fn secret_rows(&self, repeat: &Loop, work: &Work) -> Result<Option<Arc<Batch>>, Stop> {
        let Loop::Foreach { items, mappings } = repeat else { return Ok(None) };
        let recorded = self.ledger.read(|state| {
            let looping = state.steps.get(&work.frame.site.key)?.looping.as_ref()?;
            let Items::SecretRows { hash } = &looping.items else { return None };
            Some((hash.clone(), usize::try_from(looping.finished).ok()?.saturating_add(looping.inside.into())))
        });
        let Some((hash, begun)) = recorded else { return Ok(None) };
        let rows = item_list::rows(items, mappings, work)?;
        if self.facts.inputs.secrets.hash_without(&rows) != hash {
            let list =
                if let Enumerator::Rows { variable } = items { format!("`{variable}`") } else { "a list".into() };
            return Err(work.refuse(
                &format!("loops over {list}, which holds secrets and was read afresh, but now has other rows"),
                [],
            ));
        }
        if let Some(row) = begun.checked_sub(1).filter(|row| *row < rows.rows) {
            map_row(&rows, row, mappings.iter().filter(|mapping| work.view.is_lost(&mapping.variable)), work)?;
            self.record(work.view.take_writes())?;
        }
        Ok(Some(rows))
    }

    /// Returns false when there is no further iteration.
    fn begin_iteration(&self, repeat: &Loop, secret_rows: Option<&Arc<Batch>>, work: &Work) -> Result<bool, Stop> {
        let mut stamp = None;
        match repeat {
            Loop::For { condition, .. } if !work.view.condition(condition)? => return Ok(false),
            Loop::For { .. } => {}
            Loop::Foreach { items, mappings } => match (self.current_item(secret_rows, work), items) {
                (Some(Item::File(path, windows_path)), Enumerator::Files(files)) => {
                    map_file(&path, windows_path.as_deref(), files, mappings, work)?;
                    stamp = file_list::stamp(&path, false)?;
                }
                (Some(Item::Row(rows, row)), _) => map_row(&rows, row, mappings, work)?,
                _ => return Ok(false),
            },
        }
        self.record_in_loop(work, Change::IterationBegan { step: work.frame.site.key.clone(), stamp })?;
        Ok(true)
    }

    fn current_item(&self, secret_rows: Option<&Arc<Batch>>, work: &Work) -> Option<Item> {
        self.ledger.read(|state| {
            let looping = state.steps.get(&work.frame.site.key)?.looping.as_ref()?;
            let index = usize::try_from(looping.finished).ok()?;
            let row_of = |rows: &Arc<Batch>| (index < rows.rows).then(|| Item::Row(rows.clone(), index));
            match &looping.items {
                Items::Counted => None,
                Items::Files { folder, windows_folder, files, .. } => {
                    let file = &files.get(index)?.path;
                    let below = file.to_string_lossy().replace('/', "\\");
                    let windows_path = windows_folder.as_ref().map(|folder| format!("{folder}\\{below}"));
                    Some(Item::File(file_list::locate(work.frame.site, folder, file), windows_path))
                }
                Items::Rows(rows) => row_of(rows),
                Items::SecretRows { .. } => row_of(secret_rows?),
            }
        })
    }

    fn stamp_finished_file(&self, work: &Work) -> Result<Option<FileStamp>, Diagnostic> {
        match self.current_item(None, work) {
            Some(Item::File(path, _)) => file_list::stamp(&path, true),
            _ => Ok(None),
        }
    }

    /// The loop's own writes come last, so that they outlast those of the iteration.
    fn record_in_loop(&self, work: &Work, change: Change) -> Result<(), Stop> {
        Ok(self.record([change].into_iter().chain(work.view.take_writes()).chain(work.footprint()))?)
    }
}

fn map_row<'m>(
    rows: &Batch,
    row: usize,
    mappings: impl IntoIterator<Item = &'m LoopMapping>,
    work: &Work,
) -> Result<(), Diagnostic> {
    mappings.into_iter().try_for_each(|mapping| {
        work.view.write(&mapping.variable, Content::Scalar(find_column(rows, &mapping.column)?.value(row)))
    })
}

fn map_file(
    path: &std::path::Path,
    windows_path: Option<&str>,
    files: &FileEnumerator,
    mappings: &[LoopMapping],
    work: &Work,
) -> Result<(), Diagnostic> {
    let name = match work.view.setting(&files.name)? {
        FileNameForm::FullPath => Some(windows_path.map_or(path.as_os_str(), AsRef::as_ref)),
        FileNameForm::NameAndExtension => path.file_name(),
        FileNameForm::NameOnly => path.file_stem(),
    };
    let name = Value::text(name.unwrap_or_default().to_string_lossy());
    mappings.iter().try_for_each(|mapping| work.view.write(&mapping.variable, Content::Scalar(name.clone())))
}
