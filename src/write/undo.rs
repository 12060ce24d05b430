//! Plans the reverse of earlier changes against the notes as they are now, by a three-way merge.

use std::collections::BTreeMap;

use super::{Change, FileEdit};
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::git::ledger::{Ledger, Touch};
use crate::git::message::Message;
use crate::note::merge::{self, Favour};
use crate::note::names;
use crate::vault::{Scope, Vault};

/// Undoing the first commit of a vault would delete it. rootnote's own changes create one note each.
const MOST_REMOVALS: usize = 10;

/// The reverses gathered so far, as edits in memory.
pub struct Undo<'a> {
    vault: &'a Vault,
    scope: &'a Scope,
    /// By each file's path on disk.
    files: BTreeMap<String, FileEdit>,
    reverts: Vec<(String, String)>,
    /// The note that the first change is about.
    subject: Option<String>,
}

impl<'a> Undo<'a> {
    pub fn new(vault: &'a Vault, scope: &'a Scope) -> Self {
        Self { vault, scope, files: BTreeMap::new(), reverts: Vec::new(), subject: None }
    }

    /// Adds the reverse of the ledger's entry `at`. Of several entries, the newest must come first.
    pub fn reverse(&mut self, repo: &Repo, ledger: &Ledger, at: usize) -> Result<()> {
        let entry = &ledger.entries[at];
        // Before any refusal that would name a note.
        let paths = entry
            .touches
            .iter()
            .flat_map(|it| [Some(&*it.path), it.from.as_deref(), Some(ledger.path_now(&it.path, at))]);
        paths
            .flatten()
            .filter_map(|it| repo.place.in_vault(it))
            .try_for_each(|path| self.scope.ensure_writable(&path))?;
        let parents = repo.parents(entry.commit())?;
        if parents.len() > 1 {
            return Err(Error::refused(
                format!("{} is a merge", entry.id()),
                "Revert the changes that it brought in, or take one note back with `note` and `to`",
            ));
        }
        if parents.is_empty() && repo.is_shallow() {
            let message = format!("this shallow clone lacks what came before {}", entry.id());
            return Err(Error::refused(message, "Run `git fetch --unshallow`"));
        }
        let message = repo.message(entry.commit())?.0;
        refuse_if_swept(repo, ledger, at, &message)?;
        let named = message.notes.into_iter().next().map(|it| it.0);
        let mut touches: Vec<_> = entry.touches.iter().collect();
        touches.sort_by_key(|touch| Some(&*touch.path) != named.as_deref());
        let mut removals = 0;
        for (number, touch) in touches.into_iter().enumerate() {
            let Some(on_disk) = repo.place.in_vault(ledger.path_now(&touch.path, at)) else { continue };
            self.subject.get_or_insert(on_disk.clone());
            self.reverts.extend((number == 0).then(|| (entry.id(), on_disk.clone())));
            let before = repo.text_at(parents.first().copied(), touch.from.as_deref().unwrap_or(&touch.path))?;
            let after = repo.text_at(Some(entry.commit()), &touch.path)?;
            removals += usize::from(before.is_none() && after.is_some());
            if removals > MOST_REMOVALS {
                return Err(Error::refused(
                    format!("reverting {} would delete more than {MOST_REMOVALS} notes", entry.id()),
                    "Archive those that should go",
                ));
            }
            let file = self.file(&on_disk)?;
            let obstacle =
                |place: &str| obstacle(repo, ledger, at, touch, [after.as_deref(), before.as_deref()], place);
            file.after = reversed(after.as_deref(), file.after.as_deref(), before.as_deref())
                .map_err(|place| obstacle(&format!("{place} of {on_disk}")))?;
            if let Some(from) =
                touch.from.as_deref().and_then(|it| repo.place.in_vault(it)).filter(|_| file.after.is_some())
            {
                if repo.place.inside(&file.path) != *touch.path {
                    return Err(obstacle(&format!("the name of {on_disk}")));
                }
                file.path = from;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Change> {
        let path = self.subject.and_then(|it| self.files.get(&it)).map(|it| it.path.clone()).unwrap_or_default();
        let mut by_path: BTreeMap<String, FileEdit> = BTreeMap::new();
        let mut arrivals = Vec::new();
        for (on_disk, mut file) in self.files {
            if file.path != on_disk {
                arrivals.extend(file.after.take().map(|text| (on_disk.clone(), file.path.clone(), text)));
            }
            by_path.insert(on_disk.clone(), FileEdit { path: on_disk, ..file });
        }
        let targets: Vec<_> = arrivals.iter().map(|it| it.1.clone()).collect();
        for (from, to, text) in arrivals {
            // Where only the letter case changes, the path may be taken by the note itself.
            let is_on_disk =
                self.vault.root().join(&to).symlink_metadata().is_ok() && names::fold(&to) != names::fold(&from);
            let edit = match by_path.remove(&to) {
                Some(vacated) if vacated.after.is_none() => FileEdit { after: Some(text), ..vacated },
                Some(_) => return Err(taken(&from, &to)),
                None if is_on_disk => return Err(taken(&from, &to)),
                // Notes that take each other's places are written in those places, since no order of moves may fit.
                None if targets.contains(&from) => FileEdit::in_place(&to, None, Some(text)),
                None => {
                    let before = by_path.remove(&from).and_then(|it| it.before);
                    FileEdit { path: to.clone(), from: before.is_some().then_some(from), before, after: Some(text) }
                }
            };
            by_path.insert(to, edit);
        }
        Ok(Change {
            path,
            verb: "Revert a change to",
            files: by_path.into_values().collect(),
            reverts: self.reverts,
            ..Change::default()
        })
    }

    fn file(&mut self, path: &str) -> Result<&mut FileEdit> {
        if !self.files.contains_key(path) {
            let text = self.vault.read_if_present(path)?;
            self.files.insert(path.to_owned(), FileEdit::in_place(path, text.clone(), text));
        }
        Ok(self.files.get_mut(path).expect("it was just inserted"))
    }
}

/// While a change waited for its commit, another tool may have committed its edit. Its own commit then lacks that.
fn refuse_if_swept(repo: &Repo, ledger: &Ledger, at: usize, message: &Message) -> Result<()> {
    let (id, commit) = (ledger.entries[at].id(), ledger.entries[at].commit());
    if message.change.is_none() || !message.confirms.is_empty() || !message.reverts.is_empty() {
        return Ok(());
    }
    let changed: foldhash::HashSet<_> =
        repo.differences(repo.first_parent(commit)?, commit)?.into_iter().map(|it| it.path).collect();
    let Some((path, _)) = message.notes.iter().find(|it| !changed.contains(&it.0)) else { return Ok(()) };
    let sweeper = ledger.of_note(ledger.path_now(path, at)).find(|it| it.0 < at).map(|it| ledger.entries[it.0].id());
    let sweeper = sweeper.unwrap_or_else(|| "another commit".into());
    Err(Error::conflict(
        format!("{id} cannot be reverted by itself: its edit to {path} was committed with other edits, in {sweeper}"),
        format!("Revert {sweeper}, or undo the edit with `edit`"),
    ))
}

fn taken(from: &str, to: &str) -> Error {
    Error::conflict(format!("{from} cannot go back to {to}, which another note has now"), "Rename that note first")
}

/// `current` without the step from `before` to `after`, or the place where that collides with newer work.
fn reversed(after: Option<&str>, current: Option<&str>, before: Option<&str>) -> Result<Option<String>, String> {
    let is_same =
        |a: Option<&str>, b: Option<&str>| a.map(|it| it.replace("\r\n", "\n")) == b.map(|it| it.replace("\r\n", "\n"));
    match (after, current, before) {
        _ if after == before => Ok(current.map(Into::into)),
        (Some(after), Some(current), Some(before)) => {
            let merged = merge::merge(after, current, before, Favour::Ours);
            if merged.conflicts.is_empty() { Ok(Some(merged.text)) } else { Err(merged.conflicts.join(" and ")) }
        }
        _ if is_same(current, before) => Ok(current.map(Into::into)),
        _ if is_same(current, after) => Ok(before.map(Into::into)),
        _ => Err("the whole".into()),
    }
}

/// Names the first later change, still standing, after which the reverse no longer fits.
fn obstacle(
    repo: &Repo,
    ledger: &Ledger,
    at: usize,
    touch: &Touch,
    [after, before]: [Option<&str>; 2],
    place: &str,
) -> Error {
    let later: Vec<_> = ledger.of_note(ledger.path_now(&touch.path, at)).take_while(|it| it.0 > at).collect();
    let blocks = |&&(later, path): &&(usize, &str)| {
        let is_renamed = touch.from.is_some() && path != &*touch.path;
        is_renamed
            || repo
                .text_at(Some(ledger.entries[later].commit()), path)
                .is_ok_and(|text| reversed(after, text.as_deref(), before).is_err())
    };
    let id = ledger.entries[at].id();
    let otherwise = "or take the note back with `note` and `to`";
    match later.iter().take_while(blocks).last().map(|it| &ledger.entries[it.0]) {
        Some(first) => Error::conflict(
            format!("{id} cannot be reverted: the later change {} by {} altered {place}", first.id(), first.actor),
            format!("Revert {} first, {otherwise}", first.id()),
        ),
        None => Error::conflict(
            format!("{id} cannot be reverted: uncommitted edits have altered {place}"),
            format!("Undo those by hand, {otherwise}"),
        ),
    }
}
