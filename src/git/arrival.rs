//! How a file came by its text in this clone: written here, or brought in from elsewhere.
//!
//! A commit can claim anything, so the reflog is asked, which no remote can write to.

use foldhash::HashSet;
use git2::Oid;

use super::ledger::{Depth, Entry};
use super::repo::{Blob, Repo};
use crate::error::Result;
use crate::note::sections;

/// How rootnote's entries in the reflog start.
pub(super) const MADE_HERE: &str = "rootnote commit: ";
pub(super) const TAKEN_IN: &str = "rootnote sync: ";
/// The same for Git's own commits.
const MADE_BY_GIT: [&str; 4] = ["commit: ", "commit (initial): ", "commit (amend): ", "revert: "];

/// What is known of the texts that are watched. Paths are the repository's own, and texts are settled.
pub trait Verdicts {
    fn is_watched(&self, path: &str) -> bool;
    fn trusted(&self, path: &str) -> Option<&str>;
    fn is_foreign(&self, text: &str) -> bool;
}

impl Repo {
    /// Whether the person's own work in this clone is all that lies between `text`, which is at `path`, and a trusted text
    /// or the file's creation.
    pub fn is_persons_own(&self, path: &str, text: &str, known: &impl Verdicts) -> Result<bool> {
        let (reflog, made_here) = (self.git.reflog(&self.branch()?)?, self.commits_made_here()?);
        if known.is_foreign(text) || self.has_unmerged_lines(path, text, known, &made_here)? {
            return Ok(false);
        }
        let (mut path, mut text, mut commit, mut steps) =
            (path.to_owned(), text.to_owned(), self.tip("HEAD")?, reflog.iter());
        loop {
            let Some((former, blob)) = self.origin(commit, &path, &text, known)? else { return Ok(true) };
            (text, path) = (sections::settled(&self.text(blob.id, &former)?), former);
            if known.trusted(&path) == Some(&text) {
                return Ok(true);
            }
            let has_it = |commit: Option<Oid>| self.blob_at(commit, &path) == Ok(Some(blob));
            let mut moves = steps.by_ref().map(|it| (Some(it.id_old()).filter(|it| !it.is_zero()), Some(it.id_new())));
            let Some((old, new)) = moves.find(|&(old, new)| !(has_it(old) && has_it(new))) else { return Ok(false) };
            if known.is_foreign(&text) || !has_it(new) || !self.is_changed_here(&path, old, new, &made_here)? {
                return Ok(false);
            }
            commit = old;
        }
    }

    /// The file at `path` in `commit`, or else a watched one there that reads as `text`, which a rename has moved.
    fn origin(
        &self,
        commit: Option<Oid>,
        path: &str,
        text: &str,
        known: &impl Verdicts,
    ) -> Result<Option<(String, Blob)>> {
        if let Some(blob) = self.blob_at(commit, path)? {
            return Ok(Some((path.into(), blob)));
        }
        for file in commit.map(|it| self.differences(None, it)).transpose()?.into_iter().flatten() {
            let Some(blob) = file.new.filter(|it| it.is_file() && known.is_watched(&file.path)) else { continue };
            if sections::settled(&self.text(blob.id, &file.path)?) == text {
                return Ok(Some((file.path, blob)));
            }
        }
        Ok(None)
    }

    /// Whether `text` has taken a line from a fetched branch without merging it, as a squash does.
    fn has_unmerged_lines(
        &self,
        path: &str,
        text: &str,
        known: &impl Verdicts,
        made_here: &HashSet<Oid>,
    ) -> Result<bool> {
        let old: HashSet<_> = known.trusted(path).unwrap_or_default().lines().collect();
        let new: HashSet<_> =
            text.lines().filter(|it| it.contains(char::is_alphanumeric) && !old.contains(it)).collect();
        let fetched = self.git.references_glob("refs/remotes/*")?.filter_map(|it| it.ok()?.target());
        let head = self.tip("HEAD")?;
        for tip in fetched.chain(self.tip("FETCH_HEAD").ok().flatten()) {
            let Some(theirs) = self.text_at(Some(tip), path)? else { continue };
            let base = head.map(|head| self.merge_bases(head, tip)).transpose()?.and_then(|it| it.first().copied());
            if theirs.lines().any(|it| new.contains(it))
                && self.blob_at(base, path)? != self.blob_at(Some(tip), path)?
                && !self.is_changed_here(path, head, Some(tip), made_here)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the commits from `old` to `new` that change `path` are all the person's, made in this clone.
    fn is_changed_here(
        &self,
        path: &str,
        old: Option<Oid>,
        new: Option<Oid>,
        made_here: &HashSet<Oid>,
    ) -> Result<bool> {
        let mut is_changed = false;
        for commit in self.commits_between(old, new)? {
            let (blob, parents) = (self.blob_at(Some(commit), path)?, self.parents(commit)?);
            let is_inherited = |&parent: &Oid| self.blob_at(Some(parent), path) == Ok(blob);
            if parents.iter().any(is_inherited) || (parents.is_empty() && blob.is_none()) {
                continue;
            }
            if !made_here.contains(&commit) || Entry::of(self, commit, Depth::Claims)?.is_agents {
                return Ok(false);
            }
            is_changed = true;
        }
        Ok(is_changed)
    }

    fn commits_made_here(&self) -> Result<HashSet<Oid>> {
        let logs = [self.git.reflog("HEAD")?, self.git.reflog(&self.branch()?)?];
        Ok(logs.iter().flat_map(git2::Reflog::iter).filter(is_made_here).map(|it| it.id_new()).collect())
    }

    /// Whether the file at `path` was last removed by a commit in this clone, or is yet to be.
    pub fn is_removed_here(&self, path: &str) -> Result<bool> {
        if self.blob_at(self.tip("HEAD")?, path)?.is_some() {
            return Ok(true);
        }
        let reflog = self.git.reflog(&self.branch()?)?;
        let has = |commit: Oid| !commit.is_zero() && self.blob_at(Some(commit), path).is_ok_and(|it| it.is_some());
        Ok(reflog.iter().find(|step| has(step.id_old())).is_none_or(|step| is_made_here(&step)))
    }
}

fn is_made_here(step: &git2::ReflogEntry<'_>) -> bool {
    [MADE_HERE].iter().chain(&MADE_BY_GIT).any(|it| step.message_bytes().unwrap_or_default().starts_with(it.as_bytes()))
}
