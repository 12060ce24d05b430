//! Commits a change and nothing else. The person's uncommitted and staged edits to the same files stay so.

use std::time::Duration;

use super::FileEdit;
use super::journal::{Part, Record};
use crate::error::{Error, Result};
use crate::git::message::Message;
use crate::git::{Author, Blob, Difference, Landing, Oid, Repo, renames};
use crate::note::{merge, names, secrets};
use crate::system;

/// How far back a retry looks for the commits made since its change was planned.
const MOST_COMMITS_SINCE: usize = 2_000;

/// Refuses, before any file is touched, an edit that could not be committed or should not be.
pub fn check(repo: &Repo, head: Option<Oid>, edit: &FileEdit) -> Result<()> {
    let (old, new) = (repo.place.inside(edit.old_path()), repo.place.inside(&edit.path));
    repo.needs_git(&new)?;
    if old != new {
        repo.needs_git(&old)?;
    }
    if repo.ignores(&new)? && repo.blob_at(head, &new)?.is_none() {
        return Err(Error::refused(
            format!("Git ignores {}", edit.path),
            "Choose another path, or change the ignore rule",
        ));
    }
    let is_arriving = edit.before.is_none() || edit.from.is_some();
    if is_arriving && repo.blob_at(head, &new)?.is_some() && repo.is_skipped(&new)? {
        return Err(Error::refused(
            format!("{} exists, but is outside the sparse checkout", edit.path),
            "Bring it in with `git sparse-checkout add`, or choose another path",
        ));
    }
    let before = edit.before.as_deref().unwrap_or_default();
    if before.starts_with("version https://git-lfs.github.com/spec/") {
        let message = format!("{} holds only a pointer to its text, which Git LFS has not fetched", edit.old_path());
        return Err(Error::refused(message, "Run `git lfs pull`"));
    }
    if secrets::new_credential("", before).is_none() {
        return Ok(());
    }
    let committed = repo.text_at(head, &old)?;
    let is_separable = || separate(before, committed.as_ref()?, edit.after.as_ref()?);
    match secrets::new_credential(committed.as_deref().unwrap_or_default(), before).filter(|_| is_separable().is_none())
    {
        Some(kind) => Err(Error::refused(
            format!(
                "this write would commit the uncommitted text of {}, which holds what looks like {kind}",
                edit.old_path()
            ),
            "Have the person remove it or commit the note first",
        )),
        None => Ok(()),
    }
}

/// Commits one repository's part of a change, unless that has been done. Tells whether it took a checkpoint.
pub fn land(repo: &Repo, record: &Record, part: &Part, patience: Duration, runs_hooks: bool) -> Result<bool> {
    let attempt = || attempt(repo, record, part, patience, runs_hooks);
    // The branch can move without the index's lock, and then the compare-and-swap fails.
    let tip = repo.tip(&part.branch)?;
    let checkpointed =
        attempt().or_else(|error| if repo.tip(&part.branch)? == tip { Err(error) } else { attempt() })?;
    if runs_hooks {
        repo.tell_hooks();
    }
    Ok(checkpointed)
}

/// One file as HEAD, the index and the folder have it. Paths are the repository's.
struct Versions {
    old: String,
    new: String,
    head: Option<Blob>,
    staged: Option<Blob>,
    before: Option<Blob>,
    after: Option<Blob>,
}

fn attempt(repo: &Repo, record: &Record, part: &Part, patience: Duration, runs_hooks: bool) -> Result<bool> {
    let landing = repo.begin_landing(patience)?;
    if landing.branch != part.branch {
        // The edit has come along to another branch, or been dropped, by the person's own choice.
        tracing::warn!(event = "conflict", change = record.id, "the branch was switched before the commit");
        return Ok(false);
    }
    let planned_on = part.head.as_deref().map(|it| repo.parse_id(it)).transpose()?;
    let since = commits_between(repo, planned_on, landing.head)?;
    let paths: foldhash::HashSet<_> = part.paths.iter().collect();
    let edits = record.files.iter().filter(|edit| paths.contains(&edit.path));
    let files = edits.map(|edit| Versions::of(repo, &landing, edit)).collect::<Result<Vec<_>>>()?;
    let is_ours = |(_, message): &&(Oid, Message)| message.change.as_ref() == Some(&record.id);
    if let Some(&(made, _)) = since.iter().find(is_ours) {
        return restage_after_crash(repo, landing, &files, planned_on, made).map(|()| false);
    }

    // Another tool may have committed the file as it found it, with our edit and perhaps later ones.
    let mut swept = foldhash::HashSet::default();
    for (commit, _) in since.iter().filter(|it| it.1.change.is_none() || it.1.op.as_deref() == Some("commit")) {
        swept.extend(repo.differences(repo.first_parent(*commit)?, *commit)?.into_iter().map(|it| it.path));
    }
    let (mut checkpoints, mut updates, mut entries) = ([Vec::new(), Vec::new()], Vec::new(), Vec::new());
    for file in &files {
        if swept.contains(&file.new) && !file.is_still_to_commit(repo)? {
            continue;
        }
        let apart = file
            .committable(repo)?
            .map(|ours| Ok::<_, Error>(file.stageable(repo, file.head, ours)?.map(|staged| (ours, staged))));
        let (ours, staged) = match apart.transpose()?.flatten() {
            Some(apart) => apart,
            None => {
                // What was staged and then changed again exists nowhere else.
                let is_only_staged = file.staged.is_some() && file.staged != file.head && file.staged != file.before;
                checkpoints[0].extend(is_only_staged.then(|| (file.old.clone(), file.staged)));
                checkpoints[1].push((file.old.clone(), file.before));
                if let Some(origin) =
                    file.origin(repo, landing.head)?.filter(|it| !checkpoints[1].iter().any(|other| other.0 == *it))
                {
                    entries.push((origin.clone(), None, false));
                    checkpoints[1].push((origin, None));
                }
                (file.after, file.after)
            }
        };
        if file.old != file.new {
            // Text that was staged at the new path, and then deleted, exists nowhere else.
            let displaced = landing.staged(&file.new)?.filter(|&it| Some(it) != file.after);
            if displaced.is_some() && displaced != repo.blob_at(landing.head, &file.new)? {
                checkpoints[0].push((file.new.clone(), displaced));
                checkpoints[1].push((file.new.clone(), None));
            }
            updates.push((file.old.clone(), None));
            entries.push((file.old.clone(), None, false));
        }
        updates.push((file.new.clone(), ours));
        entries.push((file.new.clone(), staged, staged == file.after));
    }

    let mut tip = landing.head;
    for checkpoint in checkpoints.iter().filter(|it| !it.is_empty()) {
        tip = Some(repo.commit(tip.as_slice(), checkpoint, &checkpoint_message(repo, checkpoint), Author::Person)?);
    }
    let author = part.message.actor.as_deref().map_or(Author::Person, Author::Named);
    let tip = repo.commit(tip.as_slice(), &updates, &part.message, author)?;
    if runs_hooks {
        repo.ask_hooks(tip)?;
    }
    landing.finish(tip, &entries)?;
    Ok(!checkpoints[1].is_empty())
}

impl Versions {
    fn of(repo: &Repo, landing: &Landing<'_>, edit: &FileEdit) -> Result<Self> {
        let (old, new) = (repo.place.inside(edit.old_path()), repo.place.inside(&edit.path));
        let head = repo.blob_at(landing.head, &old)?;
        let on_disk = || super::own_edits::mode_of(repo, &new, None);
        let mode = head.filter(Blob::is_file).map_or_else(on_disk, |it| it.mode);
        let store = |path: &str, text: &Option<String>| {
            text.as_ref().map(|it| repo.store(path, it.as_bytes()).map(|id| Blob { id, mode })).transpose()
        };
        Ok(Self {
            head,
            staged: landing.staged(&old)?,
            before: store(&old, &edit.before)?,
            after: store(&new, &edit.after)?,
            old,
            new,
        })
    }

    /// HEAD's file with only our change in it. `None` if the person's edits cannot be told apart from that.
    fn committable(&self, repo: &Repo) -> Result<Option<Option<Blob>>> {
        if self.head == self.before {
            return Ok(Some(self.after));
        }
        self.combine(repo, [self.before, self.head, self.after], separate)
    }

    /// Where HEAD has this file, if the person has moved it. Committing the move as one keeps its history in one piece.
    fn origin(&self, repo: &Repo, head: Option<Oid>) -> Result<Option<String>> {
        if self.head.is_some() || self.before.is_none() {
            return Ok(None);
        }
        let mut differences = vec![Difference { path: self.old.clone(), old: None, new: self.before }];
        for path in repo
            .uncommitted()?
            .into_iter()
            .filter(|it| names::is_note(it) && repo.place.top.join(it).symlink_metadata().is_err())
        {
            differences.extend(repo.blob_at(head, &path)?.map(|old| Difference { path, old: Some(old), new: None }));
        }
        Ok(renames::find(repo, &differences, &[], true).get(self.old.as_str()).map(|&it| it.to_owned()))
    }

    /// Whether the folder's file has our change and HEAD's has not.
    fn is_still_to_commit(&self, repo: &Repo) -> Result<bool> {
        let Some(ours) = self.committable(repo)? else { return Ok(false) };
        let Some((saved, after)) = std::fs::read(repo.place.top.join(&self.new)).ok().zip(self.after) else {
            return Ok(self.head == self.before);
        };
        let saved = Some(Blob { id: repo.store(&self.new, &saved)?, ..after });
        Ok(self.head == self.before || self.combine(repo, [self.head, saved, ours], merge::cleanly)? == Some(saved))
    }

    /// The index's file with the step from `committed` to `ours` in it. `None` if the two collide.
    fn stageable(&self, repo: &Repo, committed: Option<Blob>, ours: Option<Blob>) -> Result<Option<Option<Blob>>> {
        match self.staged {
            staged if staged == committed || staged == ours => Ok(Some(ours)),
            staged if staged == self.before || staged == self.after => Ok(Some(self.after)),
            staged => Ok(self
                .combine(repo, [committed, staged, ours], merge::cleanly)?
                .map(|it| it.zip(staged).map(|(blob, staged)| Blob { mode: staged.mode, ..blob }))),
        }
    }

    fn combine(
        &self,
        repo: &Repo,
        blobs: [Option<Blob>; 3],
        merge: fn(&str, &str, &str) -> Option<String>,
    ) -> Result<Option<Option<Blob>>> {
        let [Some(base), Some(ours), Some(theirs)] = blobs else { return Ok(None) };
        let (Ok(base), Ok(ours), Ok(text)) =
            (repo.text(base.id, &self.old), repo.text(ours.id, &self.old), repo.text(theirs.id, &self.new))
        else {
            return Ok(None);
        };
        merge(&base, &ours, &text)
            .map(|merged| Ok(Some(Blob { id: repo.store(&self.new, merged.as_bytes())?, ..theirs })))
            .transpose()
    }
}

/// `committed` with the step from `before` to `after` in it, provided that undoing that step gives `before` back.
/// It would not if our change removed text that was never committed.
fn separate(before: &str, committed: &str, after: &str) -> Option<String> {
    merge::cleanly(before, committed, after)
        .filter(|ours| merge::cleanly(ours, after, committed).is_some_and(|undone| undone == before))
}

fn checkpoint_message(repo: &Repo, files: &[(String, Option<Blob>)]) -> Message {
    let what = if let [(only, _)] = files { only.clone() } else { format!("{} notes", files.len()) };
    Message {
        subject: format!("Save edits to {what}"),
        change: Some(system::random_id()),
        op: Some("checkpoint".into()),
        actor: Some(repo.person()),
        notes: files.iter().map(|it| (it.0.clone(), None)).collect(),
        ..Message::default()
    }
}

/// The branch has moved, and the index may not have followed: it would show our change as staged in reverse.
fn restage_after_crash(
    repo: &Repo,
    landing: Landing<'_>,
    files: &[Versions],
    planned_on: Option<Oid>,
    made: Oid,
) -> Result<()> {
    let mut entries = Vec::new();
    for file in files {
        let ours = repo.blob_at(Some(made), &file.new)?;
        let is_behind =
            if file.old == file.new { file.staged != ours } else { file.staged.is_some() && file.head.is_none() };
        if is_behind && repo.blob_at(landing.head, &file.new)? == ours {
            let staged = file.stageable(repo, repo.blob_at(planned_on, &file.old)?, ours)?.unwrap_or(ours);
            entries.extend((file.old != file.new).then(|| (file.old.clone(), None, false)));
            entries.push((file.new.clone(), staged, false));
        }
    }
    let tip = landing.head.unwrap_or(made);
    landing.finish(tip, &entries)
}

/// The first-parent commits after `old`, newest first.
fn commits_between(repo: &Repo, old: Option<Oid>, mut new: Option<Oid>) -> Result<Vec<(Oid, Message)>> {
    let mut commits = Vec::new();
    while let Some(commit) = new.filter(|_| new != old && commits.len() < MOST_COMMITS_SINCE) {
        commits.push((commit, repo.message(commit)?.0));
        new = repo.first_parent(commit)?;
    }
    Ok(commits)
}
