//! Brings the index level with the folder, redoing only what changed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

use foldhash::HashSet;
use rayon::prelude::*;

use super::catalog::{CatalogEdit, CatalogView, FileId, FileRecord};
use super::intake::{self, Job, Outcome};
use super::seen::Touch;
use super::text::TextWriter;
use super::watcher::{Changes, Watcher};
use super::{Index, keyword_folder, seal};
use crate::error::{Error, Result};
use crate::note::{App, names};
use crate::vault::{FILES_PER_TASK, FileKind, Found, Scanner};

/// A refresh of more notes than this is an import, and waits its turn to be embedded.
const MOST_JUST_SAVED: usize = 32;

const FILES_PER_TRANSACTION: usize = 1_000;

/// How often a sealed index is checked for damage from outside.
const SEAL_CHECK_EVERY: Duration = Duration::from_millis(500);

pub struct Writer {
    known: BTreeMap<String, (FileId, FileRecord)>,
    free_ids: Vec<FileId>,
    next_id: FileId,
    generation: u32,
    app: App,
    /// `None` until a scan of everything has succeeded.
    scanner: Option<Scanner>,
    text: Option<TextWriter>,
    watcher: Watcher,
    /// Notes with hard links, and symbolic links, which are looked at whatever the watcher says.
    unwatchable: BTreeSet<String>,
    /// What the last look found, and when it began.
    pending: Option<(Plan, SystemTime)>,
    is_sealed: bool,
    seal_checked: Instant,
    /// Set when `known` no longer says what is stored.
    must_clear: bool,
}

/// What a scan found to differ.
#[derive(Default)]
struct Plan {
    removed: Vec<String>,
    jobs: Vec<Job>,
}

impl Writer {
    pub fn new(catalog: &CatalogView<'_>, is_sealed: bool) -> Result<Self> {
        let files = catalog.files()?;
        let next_id = files.last().map_or(0, |(id, _)| id + 1);
        let free_ids = (0..next_id).filter(|id| files.binary_search_by_key(id, |it| it.0).is_err()).collect();
        Ok(Self {
            known: known_files(files),
            free_ids,
            next_id,
            generation: catalog.generation()?,
            app: catalog.app,
            scanner: None,
            text: None,
            watcher: Watcher::off("no daemon is running"),
            unwatchable: BTreeSet::new(),
            pending: None,
            is_sealed,
            seal_checked: Instant::now(),
            must_clear: false,
        })
    }

    pub fn forget_everything(&mut self) {
        self.known.clear();
        self.pending = None;
        self.free_ids.clear();
        (self.next_id, self.scanner, self.text, self.must_clear) = (0, None, None, true);
    }

    pub fn use_watcher(&mut self, watcher: Watcher) {
        (self.watcher, self.scanner) = (watcher, None);
    }

    pub fn scans_because(&self) -> Option<String> {
        self.watcher.trouble().map(Into::into)
    }

    pub fn refresh(&mut self, index: &Index) -> Result<()> {
        self.look(index)?;
        self.apply_pending(index)
    }

    /// Finds what has changed, and tells how many files that is.
    pub fn look(&mut self, index: &Index) -> Result<usize> {
        self.apply_pending(index)?;
        if self.must_clear {
            self.forget_everything();
        }
        if self.is_sealed && self.seal_checked.elapsed() > SEAL_CHECK_EVERY {
            self.seal_checked = Instant::now();
            if !seal::holds(&keyword_folder(&index.vault)) {
                return Err(Error::damaged("something else has changed its files"));
            }
        }
        let began = SystemTime::now();
        let changes = self.watcher.changes();
        let plan = self.plan(index, changes)?;
        Ok(self.pending.insert((plan, began)).0.jobs.len())
    }

    pub fn apply_pending(&mut self, index: &Index) -> Result<()> {
        let Some((plan, began)) = self.pending.take() else { return Ok(()) };
        if !plan.jobs.is_empty() || !plan.removed.is_empty() || self.must_clear {
            // Should this fail or panic halfway, the next refresh starts afresh.
            let clear_first = std::mem::replace(&mut self.must_clear, true);
            let is_large = plan.jobs.len() > FILES_PER_TRANSACTION;
            let applied = self.apply(index, plan, clear_first);
            index.notes_to_read.store(0, Ordering::Relaxed);
            applied?;
            if is_large {
                // Made amid the parsers' short-lived data, each of these records would keep a page of that from being freed.
                self.known.clear();
                self.known = known_files(index.catalog.view()?.files()?);
            }
            self.must_clear = false;
        }
        *index.checked_at.lock() = Some(began);
        Ok(())
    }

    pub fn seal(&mut self, index: &Index) -> Result<()> {
        if self.is_sealed || self.must_clear {
            return Ok(());
        }
        if let Some(text) = self.text.take() {
            text.finish()?;
            // Merges have replaced segments, whose files stay on disk for as long as a view maps them.
            let merged = index.text.view(Some(&index.published.read().text))?;
            let mut published = index.published.write();
            *published = published.followed_by(merged);
        }
        seal::set(&keyword_folder(&index.vault))?;
        self.is_sealed = true;
        Ok(())
    }

    fn plan(&mut self, index: &Index, changes: Changes) -> Result<Plan> {
        let (mut scanner, changes) = match self.scanner.take().filter(|scanner| !scanner.is_outdated()) {
            Some(scanner) => (scanner, changes),
            None => (Scanner::new(&index.vault)?, Changes::Everything),
        };
        if std::mem::replace(&mut self.app, scanner.app) != scanner.app && !self.known.is_empty() {
            self.forget_everything();
        }
        let roots = match changes {
            Changes::Paths(mut paths) if !paths.contains("") => {
                paths.append(&mut self.unwatchable);
                let is_outermost = |path: &&String| !names::ancestors(path).any(|folder| paths.contains(folder));
                paths.iter().filter(is_outermost).cloned().collect()
            }
            _ => vec![String::new()],
        };
        self.unwatchable.clear();
        let mut plan = Plan::default();
        for root in roots {
            let seen = SystemTime::now();
            let found = scanner.scan(&root, &mut |folder| self.watcher.enter(folder))?;
            self.unwatchable.extend(scanner.take_symlinks());
            let linked = found.iter().filter(|file| file.stamp.has_other_names && file.kind == FileKind::Note);
            self.unwatchable.extend(linked.map(|file| file.path.clone()));
            let known = &self.known;
            let is_unchanged = |found: &Found| {
                let (_, file) = known.get(&found.path)?;
                Some(file.is_settled && file.stamp == found.stamp && file.kind == found.kind)
            };
            let unchanged: Vec<_> = found.par_iter().with_min_len(FILES_PER_TASK).map(is_unchanged).collect();
            if unchanged.iter().flatten().count() != self.known_under(&root).count() {
                let present: HashSet<&str> = found.iter().map(|file| file.path.as_str()).collect();
                plan.removed.extend(self.known_under(&root).filter(|path| !present.contains(path.as_str())).cloned());
            }
            let changed = found.into_iter().zip(unchanged).filter(|it| it.1 != Some(true));
            plan.jobs.extend(changed.map(|it| self.job_for(it.0, seen)));
        }
        self.scanner = Some(scanner);
        Ok(plan)
    }

    fn known_under<'a>(&'a self, root: &'a str) -> impl Iterator<Item = &'a String> {
        let prefix = if root.is_empty() { String::new() } else { format!("{root}/") };
        let below = self.known.range(prefix.clone()..).map(|it| it.0).take_while(move |path| path.starts_with(&prefix));
        self.known.get_key_value(root).map(|it| it.0).into_iter().chain(below)
    }

    fn job_for(&mut self, found: Found, seen: SystemTime) -> Job {
        let is_settled = found.stamp.is_settled(seen);
        let (id, before) = match self.known.get(&found.path) {
            Some((id, file)) => (*id, Some(file.clone())),
            None => (self.free_ids.pop().unwrap_or(self.next_id), None),
        };
        self.next_id = self.next_id.max(id + 1);
        Job { id, found, is_settled, before }
    }

    fn apply(&mut self, index: &Index, plan: Plan, clear_first: bool) -> Result<()> {
        let generation = self.generation + 1;
        let is_first = index.published.read().text.notes == 0;
        let mut update = Update {
            index,
            edit: None,
            is_searchable_changed: clear_first,
            saved: Vec::new(),
            touches: (!is_first && !clear_first).then(Vec::new),
            is_first,
        };
        if clear_first {
            self.edit(&mut update)?.clear()?;
            self.text_writer(index)?.clear()?;
        }
        for path in plan.removed {
            let (id, file) = self.known.remove(&path).expect("only known files are removed");
            self.retire(&mut update, id, &file)?;
            self.free_ids.push(id);
            update.touch(&path, true);
        }
        let jobs = plan.jobs;
        if jobs.len() > MOST_JUST_SAVED {
            // Other threads are about to write segments.
            self.edit(&mut update)?;
            index.notes_read.store(0, Ordering::Relaxed);
            index.notes_to_read.store(jobs.len(), Ordering::Relaxed);
        }
        let segments =
            intake::run(index, self.app, &jobs, generation, |job, outcome| self.record(&mut update, job, outcome))?;
        if index.is_closing() {
            return Err(Error::interrupted());
        }

        let Some(edit) = update.edit else { return Ok(()) };
        if !update.is_searchable_changed {
            return edit.commit(self.generation);
        }
        self.text_writer(index)?.commit(segments, generation)?;
        let view = index.text.view(Some(&index.published.read().text))?;
        let mut published = index.published.write();
        edit.commit(generation)?;
        match update.touches {
            Some(touches) => index.catalog.recent.lock().add(generation, touches),
            None => index.catalog.recent.lock().start_again(generation),
        }
        (*published, self.generation) = (published.followed_by(view), generation);
        let mut just_saved = index.just_saved.lock();
        if update.saved.len() <= MOST_JUST_SAVED {
            just_saved.extend(update.saved);
        }
        let surplus = just_saved.len().saturating_sub(4 * MOST_JUST_SAVED);
        just_saved.drain(..surplus);
        Ok(())
    }

    fn record(&mut self, update: &mut Update<'_>, job: &Job, outcome: Outcome) -> Result<()> {
        let read = update.index.notes_read.fetch_add(1, Ordering::Relaxed) + 1;
        if update.is_first && read.is_multiple_of(FILES_PER_TRANSACTION) {
            update.edit = update.edit.take().map(CatalogEdit::commit_part).transpose()?;
        }
        let file = match outcome {
            Outcome::Same(file) if Some(&file) == job.before.as_ref() => return Ok(()),
            Outcome::Same(file) => {
                self.edit(update)?.restamp(job.id, &file)?;
                file
            }
            Outcome::Changed(file, parsed) => {
                if let Some(before) = &job.before {
                    self.retire(update, job.id, before)?;
                }
                self.edit(update)?.insert(job.id, &file, parsed.as_deref())?;
                update.touch(&file.path, job.before.as_ref().is_none_or(|it| it.kind != file.kind));
                update.is_searchable_changed = true;
                update.saved.extend(parsed.map(|_| job.id));
                file
            }
            Outcome::Gone => {
                if let Some((id, before)) = self.known.remove(&job.found.path) {
                    self.retire(update, id, &before)?;
                    update.touch(&before.path, true);
                }
                self.free_ids.push(job.id);
                return Ok(());
            }
        };
        self.known.insert(file.path.clone(), (job.id, file));
        Ok(())
    }

    fn retire(&mut self, update: &mut Update<'_>, id: FileId, file: &FileRecord) -> Result<()> {
        self.edit(update)?.remove(id, &file.path)?;
        update.is_searchable_changed = true;
        if file.kind == FileKind::Note {
            self.text_writer(update.index)?.remove(id, file.indexed_in);
        }
        Ok(())
    }

    /// The update's transaction, begun only once there is something to write.
    fn edit<'u, 'i>(&mut self, update: &'u mut Update<'i>) -> Result<&'u mut CatalogEdit<'i>> {
        if std::mem::take(&mut self.is_sealed) {
            seal::break_open(&keyword_folder(&update.index.vault))?;
        }
        let edit = update.edit.take().map_or_else(|| update.index.catalog.edit(self.app), Ok)?;
        Ok(update.edit.insert(edit))
    }

    fn text_writer(&mut self, index: &Index) -> Result<&mut TextWriter> {
        let writer = self.text.take().map_or_else(|| index.text.writer(), Ok)?;
        Ok(self.text.insert(writer))
    }
}

fn known_files(files: Vec<(FileId, FileRecord)>) -> BTreeMap<String, (FileId, FileRecord)> {
    let mut files: Vec<_> = files.into_iter().map(|(id, file)| (file.path.clone(), (id, file))).collect();
    // The map would sort them too, but on one core.
    if files.len() > FILES_PER_TASK {
        files.par_sort_unstable_by(|a, b| a.0.cmp(&b.0));
    }
    files.into_iter().collect()
}

/// One refresh's changes before they are committed.
struct Update<'a> {
    index: &'a Index,
    edit: Option<CatalogEdit<'a>>,
    /// False while only stamps have changed.
    is_searchable_changed: bool,
    saved: Vec<FileId>,
    /// `None` if it starts from nothing, so that there is no earlier state to follow it from.
    touches: Option<Vec<Touch>>,
    /// Whether no search can find a note yet, so that the catalog may run ahead of the text.
    is_first: bool,
}

impl Update<'_> {
    fn touch(&mut self, path: &str, came_or_went: bool) {
        if let Some(touches) = &mut self.touches {
            touches.push(Touch { path: path.to_owned(), came_or_went });
        }
    }
}
