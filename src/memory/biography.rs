//! What Git says of a note: who made it, and who has changed it since.

use std::sync::Arc;

use foldhash::HashMap;

use super::Knowledge;
use crate::error::Result;
use crate::git::ledger::{Deed, Ledger};
use crate::git::{Repo, Shared, Source};
use crate::index::FileRef;
use crate::note::{names, sections};

#[derive(Debug, Clone, Default)]
pub struct Biography {
    /// `None` for a note that was never committed.
    pub birth: Option<Birth>,
    /// The edits to its text that still stand.
    pub revisions: usize,
    /// An agent created it, and the person has never touched it.
    pub is_agents: bool,
    pub was_archived: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Birth {
    pub time: i64,
    /// Its place in the history, which orders the notes of one second.
    order: usize,
    pub actor: String,
    /// Where it was created, which names it across renames.
    pub path: String,
}

impl Knowledge<'_> {
    pub fn biography(&self, file: FileRef<'_>) -> Result<Biography> {
        Ok(self.biographies(&[file])?.remove(0))
    }

    /// One for each of `files`.
    pub fn biographies(&self, files: &[FileRef<'_>]) -> Result<Vec<Biography>> {
        let mut holders: HashMap<&str, Option<Arc<Shared>>> = HashMap::default();
        let mut groups: HashMap<String, (Arc<Shared>, Vec<usize>)> = HashMap::default();
        for (at, file) in files.iter().enumerate() {
            if let Some(shared) =
                holders.entry(names::folder(file.path)).or_insert_with(|| self.repos.holding(file.path))
            {
                groups
                    .entry(shared.place.folder.clone())
                    .or_insert_with(|| (Arc::clone(shared), Vec::new()))
                    .1
                    .push(at);
            }
        }
        let mut biographies = vec![Biography::default(); files.len()];
        for (shared, places) in groups.into_values() {
            shared.with_ledger(Source::Branch, |repo, ledger| {
                places.into_iter().try_for_each(|at| self.trace(repo, ledger, files[at]).map(|it| biographies[at] = it))
            })?;
        }
        Ok(biographies)
    }

    fn trace(&self, repo: &Repo, ledger: &Ledger, file: FileRef<'_>) -> Result<Biography> {
        let (inside, version) = (repo.place.inside(file.path), self.snapshot.catalog.file(file.id)?.version);
        let mut biography = Biography { is_agents: true, ..Biography::default() };
        let mut is_committed = None;
        for (at, touch) in ledger.touches_of_note(&inside) {
            let entry = &ledger.entries[at];
            if touch.has_text() {
                is_committed.get_or_insert(touch.has_version(version));
            }
            biography.is_agents &= entry.is_agents || entry.deed == Deed::Dream;
            if touch.is_new {
                biography.is_agents &= entry.deed == Deed::Create;
                let path = repo.place.in_vault(&touch.path).unwrap_or_else(|| touch.path.to_string());
                biography.birth = Some(Birth { time: entry.time, order: at, actor: entry.actor.to_string(), path });
                break;
            }
            let is_edit = matches!(entry.deed, Deed::Write | Deed::Restructure | Deed::Save) && touch.from.is_none();
            biography.revisions += usize::from(is_edit && touch.has_text() && ledger.reverter(at).is_none());
            biography.was_archived |= matches!(entry.deed, Deed::Archive | Deed::Dream);
        }
        if biography.birth.is_none() {
            return Ok(Biography::default());
        }
        // With converted line ends, a filter or SHA-256, a version is no blob's id.
        let reads_the_same = || -> Result<bool> {
            let committed = repo.text_at(repo.tip("HEAD")?, &inside)?.map(|it| sections::settled(&it));
            Ok(committed == Some(sections::settled(&self.snapshot.vault.read(file.path)?)))
        };
        if is_committed != Some(true) && reads_the_same() != Ok(true) {
            (biography.revisions, biography.is_agents) = (biography.revisions + 1, false);
        }
        Ok(biography)
    }
}
