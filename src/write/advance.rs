//! Moves a branch on to a later commit, and the folder with it, around the person's uncommitted edits.
//!
//! Notes go through the same journal and replacement as any write. Git itself writes the other files.

use std::fs;
use std::time::Duration;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::journal::Record;
use super::{FileEdit, Turn};
use crate::error::{Error, IoContext, Result};
use crate::git::{Blob, Difference, Landing, Oid, Repo};
use crate::note::{merge, names};
use crate::system;

pub enum Advanced {
    Done,
    /// A note was saved meanwhile, and nothing has changed.
    Raced,
    /// The files whose uncommitted state an incoming change would destroy. Nothing has changed.
    Blocked(Vec<String>),
}

/// An id and a mode.
type StoredBlob = (String, u32);

/// The Git side of an advance, as the journal keeps it. Paths are the repository's.
#[derive(Debug, Serialize, Deserialize)]
pub struct Advance {
    pub folder: String,
    branch: String,
    from: Option<String>,
    to: String,
    /// Each path's new entry in the index, and whether the folder's file is that blob.
    entries: Vec<(String, Option<StoredBlob>, bool)>,
    /// The paths that Git is to write or that are to go.
    others: Vec<String>,
}

impl Turn<'_> {
    /// `moves` gives the old path of each file that has a new one in `target`.
    pub fn advance(
        &self,
        repo: &Repo,
        landing: Landing<'_>,
        target: Oid,
        moves: &HashMap<String, String>,
        is_dry_run: bool,
    ) -> Result<Advanced> {
        let differences = repo.differences(landing.head, target)?;
        let mut planner = Planner {
            repo,
            landing: &landing,
            differences: &differences,
            notes: Vec::new(),
            entries: Vec::new(),
            others: Vec::new(),
        };
        let is_here = |path: &str| planner.is_note(path) && !planner.is_left_out(path).unwrap_or(false);
        let moved: foldhash::HashSet<_> =
            moves.iter().filter(|(to, from)| is_here(to) && is_here(from)).map(|it| it.1).collect();
        let mut blocked = Vec::new();
        for difference in differences.iter().filter(|it| !moved.contains(&it.path)) {
            let from = moves.get(&difference.path).filter(|it| moved.contains(it));
            if !planner.plan(difference, from)? {
                let path = from.unwrap_or(&difference.path);
                blocked.push(repo.place.in_vault(path).unwrap_or_else(|| path.clone()));
            }
        }
        if !blocked.is_empty() || is_dry_run {
            return Ok(if blocked.is_empty() { Advanced::Done } else { Advanced::Blocked(blocked) });
        }

        let Planner { notes, entries, others, .. } = planner;
        // What a filter cannot produce, such as a file that Git LFS cannot fetch, must fail before anything moves.
        for Difference { path, new, .. } in others.iter().filter_map(|path| find(&differences, path)) {
            new.filter(Blob::is_file).map(|blob| repo.try_filter(blob.id, path)).transpose()?;
        }
        let advance = Advance {
            folder: repo.place.folder.clone(),
            branch: landing.branch.clone(),
            from: landing.head.map(|it| it.to_string()),
            to: target.to_string(),
            entries: entries
                .into_iter()
                .map(|(path, blob, is_on_disk)| (path, blob.map(|it| (it.id.to_string(), it.mode)), is_on_disk))
                .collect(),
            others,
        };
        let mut record = Record::new(&system::random_id(), repo.scratch()?, notes, Vec::new(), serde_json::Value::Null);
        record.advance = Some(advance);
        if !self.put_in_place(&mut record)? {
            return Ok(Advanced::Raced);
        }
        record.advance.as_ref().map(|advance| finish(repo, landing, advance)).transpose()?;
        self.writer.journal.forget(&record).map(|()| Advanced::Done)
    }
}

/// Finishes an advance whose notes are in place, unless the branch has gone elsewhere since.
pub(super) fn resume(repo: &Repo, advance: &Advance, patience: Duration) -> Result<()> {
    let landing = repo.begin_landing(patience)?;
    let head = landing.head.map(|it| it.to_string());
    let is_still_due = landing.branch == advance.branch && (head == advance.from || head.as_ref() == Some(&advance.to));
    if is_still_due { finish(repo, landing, advance) } else { Ok(()) }
}

fn finish(repo: &Repo, mut landing: Landing<'_>, advance: &Advance) -> Result<()> {
    landing.is_incoming = true;
    let blob = |(id, mode): &(String, u32)| repo.parse_id(id).map(|id| Blob { id, mode: *mode });
    let entries = advance
        .entries
        .iter()
        .map(|(path, it, is_on_disk)| Ok((path.clone(), it.as_ref().map(blob).transpose()?, *is_on_disk)));
    let (from, to) = (advance.from.as_deref().map(|it| repo.parse_id(it)).transpose()?, repo.parse_id(&advance.to)?);
    landing.finish(to, &entries.collect::<Result<Vec<_>>>()?)?;
    let mut arriving = Vec::new();
    for path in &advance.others {
        let (old, new) = (
            repo.blob_at(from, path)?.filter(|it| !it.is_folder()),
            repo.blob_at(Some(to), path)?.filter(|it| !it.is_folder()),
        );
        let (full, on_disk) = (repo.place.top.join(path), on_disk(repo, path)?);
        // It may have been saved since it was looked at, and then it stays.
        if on_disk.is_some() && on_disk != old.map(|it| it.id) {
            continue;
        }
        if new.is_none() && on_disk.is_some() {
            fs::remove_file(&full).cannot("remove", &full)?;
            names::ancestors(path).find(|folder| fs::remove_dir(repo.place.top.join(folder)).is_err());
        }
        arriving.extend(new.map(|_| path.as_str()));
    }
    repo.check_out(&arriving)
}

/// The blob that the folder's file would be. `None` if there is none, or a folder is there.
fn on_disk(repo: &Repo, path: &str) -> Result<Option<Oid>> {
    let full = repo.place.top.join(path);
    let is_behind_link = names::ancestors(path).any(|it| repo.place.top.join(it).is_symlink());
    match full.symlink_metadata().ok().filter(|_| !is_behind_link) {
        Some(metadata) if metadata.is_symlink() => {
            repo.store_verbatim(fs::read_link(&full).cannot("read", &full)?.as_os_str().as_encoded_bytes()).map(Some)
        }
        Some(metadata) if metadata.is_file() => repo.store(path, &fs::read(&full).cannot("read", &full)?).map(Some),
        _ => Ok(None),
    }
}

struct Planner<'a> {
    repo: &'a Repo,
    landing: &'a Landing<'a>,
    /// Sorted by path.
    differences: &'a [Difference],
    notes: Vec<FileEdit>,
    entries: Vec<(String, Option<Blob>, bool)>,
    others: Vec<String>,
}

impl<'a> Planner<'a> {
    /// Gives `false` if something uncommitted is in the way.
    fn plan(&mut self, difference: &Difference, from: Option<&String>) -> Result<bool> {
        let (repo, path) = (self.repo, &difference.path);
        // A tree can hold any name at all, and these would reach outside the folder or into Git's own.
        if path
            .split(['/', '\\'])
            .any(|it| matches!(it, "" | "." | "..") || it.trim_end_matches(['.', ' ']).eq_ignore_ascii_case(".git"))
        {
            return Err(Error::refused(
                format!("the upstream has a file at the forbidden path {path}"),
                "Find out who pushed it",
            ));
        }
        if from.is_none() && self.is_left_out(path)? {
            self.entries.push((path.clone(), difference.new, false));
            return Ok(true);
        }
        let is_no_folder = |folder: &str| repo.place.top.join(folder).symlink_metadata().is_ok_and(|it| !it.is_dir());
        if difference.new.is_some() && names::ancestors(path).any(|it| is_no_folder(it) && !self.is_removed(it)) {
            return Ok(false);
        }
        if self.is_note(path)
            && let Some(is_free) = self.plan_note(difference, from)?
        {
            return Ok(is_free);
        }
        let removal = from.and_then(|it| self.find(it));
        Ok(removal.map_or(Ok(true), |it| self.plan_other(it))? && self.plan_other(difference)?)
    }

    /// `None` if some state of it is not text.
    fn plan_note(&mut self, difference: &Difference, from: Option<&String>) -> Result<Option<bool>> {
        let (repo, path, new) = (self.repo, &difference.path, difference.new);
        let (old_path, old) = from.and_then(|it| self.find(it)).map_or((path, difference.old), |it| (&it.path, it.old));
        let saved = match fs::read_to_string(repo.place.top.join(old_path)) {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => None,
            Err(_) => return Ok(None),
            Ok(text) => Some(text),
        };
        let Ok(incoming) = new.map(|it| repo.text_for_folder(it.id, path)).transpose() else { return Ok(None) };
        let id = |blob: Option<Blob>| blob.map(|it| it.id);
        let saved_id = saved.as_ref().map(|it| repo.store(old_path, it.as_bytes())).transpose()?;
        let carried =
            |own: &str| merge::cleanly(&repo.text(old?.id, old_path).ok()?, own, &repo.text(new?.id, path).ok()?);
        let after = match &saved {
            _ if saved_id == id(old) => incoming,
            _ if saved_id == id(new) => saved.clone(),
            Some(own) if let Some(merged) = carried(own) => Some(merged),
            _ => return Ok(Some(false)),
        };
        let staged = match self.landing.staged(old_path)? {
            staged if id(staged) == id(old) || id(staged) == id(new) => new,
            Some(staged) if let Some(merged) = carried(&repo.text(staged.id, old_path)?) => {
                Some(Blob { id: repo.store(path, merged.as_bytes())?, ..staged })
            }
            _ => return Ok(Some(false)),
        };
        let is_moved = old_path != path;
        if is_moved
            && names::fold(old_path) != names::fold(path)
            && repo.place.top.join(path).symlink_metadata().is_ok()
        {
            return Ok(Some(false));
        }
        self.entries.extend(is_moved.then(|| (old_path.clone(), None, false)));
        self.entries.push((path.clone(), staged, staged == new && saved_id == id(old)));
        let [path, old_path] = [path, old_path].map(|it| repo.place.in_vault(it).expect("a note is in the vault"));
        let edit = FileEdit { from: is_moved.then_some(old_path), path, before: saved, after };
        self.notes.extend(edit.is_change().then_some(edit));
        Ok(Some(true))
    }

    fn plan_other(&mut self, Difference { path, old, new }: &Difference) -> Result<bool> {
        let is_either = |id: Option<Oid>| id == old.map(|it| it.id) || id == new.map(|it| it.id);
        let is_submodule = new.or(*old).is_some_and(|it| it.is_submodule());
        let full = self.repo.place.top.join(path);
        let keeps_a_file = || {
            let mut inside = walkdir::WalkDir::new(&full).into_iter().flatten().filter(|it| !it.file_type().is_dir());
            inside.any(|it| {
                !self.is_removed(&names::join(path, &it.relative_path().to_string_lossy().replace('\\', "/")))
            })
        };
        let is_folder_in_the_way =
            new.is_some() && full.symlink_metadata().is_ok_and(|it| it.is_dir()) && keeps_a_file();
        let is_free = is_either(self.landing.staged(path)?.map(|it| it.id))
            && (is_submodule || (!is_folder_in_the_way && is_either(on_disk(self.repo, path)?)));
        self.entries.push((path.clone(), *new, false));
        self.others.extend((!is_submodule || !full.exists()).then(|| path.clone()));
        Ok(is_free)
    }

    /// A plain Markdown file in a plain folder of the vault, on both sides.
    fn is_note(&self, path: &str) -> bool {
        let top = &self.repo.place.top;
        let is_plain =
            self.find(path).is_some_and(|it| [it.old, it.new].iter().flatten().all(|it| it.mode == Blob::PLAIN));
        let is_reached_plainly = names::ancestors(path)
            .all(|it| top.join(it).symlink_metadata().map_or(self.find(it).is_none(), |it| it.is_dir()));
        names::is_note(path)
            && self.repo.place.in_vault(path).is_some()
            && is_plain
            && is_reached_plainly
            && !top.join(path).is_symlink()
    }

    /// Outside a sparse checkout, a file is missing without having been deleted.
    fn is_left_out(&self, path: &str) -> Result<bool> {
        Ok(self.repo.place.top.join(path).symlink_metadata().is_err() && self.landing.is_skipped(path)?)
    }

    fn is_removed(&self, path: &str) -> bool {
        self.find(path).is_some_and(|it| it.new.is_none())
    }

    fn find(&self, path: &str) -> Option<&'a Difference> {
        find(self.differences, path)
    }
}

fn find<'a>(differences: &'a [Difference], path: &str) -> Option<&'a Difference> {
    differences.binary_search_by(|it| it.path.as_str().cmp(path)).ok().map(|at| &differences[at])
}
