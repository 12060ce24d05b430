//! How a file came by its text in this clone: written here, or brought in from elsewhere.
//!
//! A commit can claim anything, so the reflog is asked, which no remote can write to.

use super::ledger::{Depth, Entry};
use super::repo::Repo;
use crate::error::Result;

/// How rootnote's entries in the reflog start.
pub(super) const MADE_HERE: &str = "rootnote commit: ";
pub(super) const TAKEN_IN: &str = "rootnote sync: ";
/// The same for Git's own commits.
const MADE_BY_GIT: [&str; 4] = ["commit: ", "commit (initial): ", "commit (amend): ", "revert: "];

impl Repo {
    /// Whether the person's own commits in this clone are all that lie between the committed text of `path` and one that
    /// `is_trusted` accepts, or its creation.
    pub fn is_persons_own(&self, path: &str, is_trusted: impl Fn(&str) -> bool) -> Result<bool> {
        let Some(mut blob) = self.blob_at(self.tip("HEAD")?, path)? else { return Ok(true) };
        if is_trusted(&self.text(blob.id, path)?) {
            return Ok(true);
        }
        for step in self.git.reflog(&self.branch()?)?.iter() {
            let (old, new) = (Some(step.id_old()).filter(|it| !it.is_zero()), step.id_new());
            let [Ok(before), Ok(after)] = [old, Some(new)].map(|commit| self.blob_at(commit, path)) else {
                return Ok(false);
            };
            if before == after && after == Some(blob) {
                continue;
            }
            if after != Some(blob) || !is_made_here(&step) || Entry::of(self, new, Depth::Claims)?.is_agents {
                return Ok(false);
            }
            let Some(earlier) = before else { return Ok(true) };
            blob = earlier;
            if is_trusted(&self.text(blob.id, path)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the file at `path` was last removed by a commit in this clone, or is yet to be.
    pub fn is_removed_here(&self, path: &str) -> Result<bool> {
        if self.blob_at(self.tip("HEAD")?, path)?.is_some() {
            return Ok(true);
        }
        let reflog = self.git.reflog(&self.branch()?)?;
        let has =
            |commit: git2::Oid| !commit.is_zero() && self.blob_at(Some(commit), path).is_ok_and(|it| it.is_some());
        Ok(reflog.iter().find(|step| has(step.id_old())).is_none_or(|step| is_made_here(&step)))
    }
}

fn is_made_here(step: &git2::ReflogEntry<'_>) -> bool {
    [MADE_HERE].iter().chain(&MADE_BY_GIT).any(|it| step.message_bytes().unwrap_or_default().starts_with(it.as_bytes()))
}
