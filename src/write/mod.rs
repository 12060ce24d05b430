//! The one write path: journal, replace the files, commit.
//!
//! A change's files change all or none, also across a crash. Once they have, the edit stands, and its commit is
//! retried until it is made.

pub mod advance;
mod commit;
mod describe;
mod files;
mod journal;
pub mod own_edits;
pub mod paths;
pub mod undo;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::describe::describe;
pub use self::journal::Part;
use self::journal::{Journal, Phase, Record};
use crate::error::{Error, Result};
use crate::git::message::{Confirmation, Message, Tie};
use crate::git::{Repos, Shared};
use crate::note::secrets;
use crate::system;
use crate::vault::settings::MachineSettings;
use crate::vault::{Scanner, Vault};

/// How long a write waits for `index.lock`. An editor's Git plugin holds it for well under that.
pub const LOCK_PATIENCE: Duration = Duration::from_secs(2);

/// One file's part in a change. A side that is `None` has no file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileEdit {
    pub path: String,
    /// Where the file was, if it moves.
    pub from: Option<String>,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl FileEdit {
    pub fn in_place(path: &str, before: Option<String>, after: Option<String>) -> Self {
        Self { path: path.to_owned(), from: None, before, after }
    }

    pub fn old_path(&self) -> &str {
        self.from.as_deref().unwrap_or(&self.path)
    }

    pub fn is_change(&self) -> bool {
        self.from.is_some() || self.before != self.after
    }
}

/// What an operation wants written. Paths are the vault's.
#[derive(Debug, Default)]
pub struct Change {
    /// The note that it is about, whose repository gets the reason.
    pub path: String,
    /// How the commit's subject starts, such as "Append to".
    pub verb: &'static str,
    /// The sections of that note that it writes: id and heading.
    pub sections: Vec<(String, String)>,
    pub files: Vec<FileEdit>,
    /// The ids of the changes that it undoes, each with a path in a repository that has it.
    pub reverts: Vec<(String, String)>,
    pub confirms: Vec<Confirmation>,
    pub ties: Vec<Tie>,
}

impl Change {
    /// Some come twice.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.iter().flat_map(|it| [it.old_path(), &it.path]).chain([self.path.as_str()])
    }

    pub fn is_empty(&self) -> bool {
        !self.files.iter().any(FileEdit::is_change) && self.reverts.is_empty() && self.confirms.is_empty()
    }
}

#[derive(Debug, Default)]
pub struct Landed {
    /// The person's own edits had to be committed first.
    pub checkpointed: bool,
    /// Why the commit is still to be made.
    pub not_committed: Option<Error>,
}

pub struct Writer {
    vault: Vault,
    pub repos: Repos,
    journal: Journal,
    queue: Mutex<()>,
    /// The repositories whose commits are held up, and why.
    last_failure: Mutex<Vec<(String, Error)>>,
    /// How many changes it has made.
    pub commits: AtomicU64,
}

/// The right to write. Whoever plans a change holds it from before reading the notes.
pub struct Turn<'a> {
    writer: &'a Writer,
    _queue: MutexGuard<'a, ()>,
}

impl Writer {
    pub fn new(vault: &Vault) -> Self {
        Self {
            vault: vault.clone(),
            repos: Repos::new(vault),
            journal: Journal::new(vault),
            queue: Mutex::default(),
            last_failure: Mutex::default(),
            commits: AtomicU64::new(0),
        }
    }

    pub fn turn(&self) -> Turn<'_> {
        Turn { writer: self, _queue: self.queue.lock() }
    }

    /// How many changes wait for their commit, and why.
    pub fn backlog(&self) -> Option<(usize, Error)> {
        self.last_failure.lock().last().map(|it| (self.journal.len(), it.1.clone())).filter(|it| it.0 > 0)
    }

    /// The notes whose text recovery could not put in place, each with the file that keeps it.
    pub fn kept_aside(&self) -> Vec<(String, std::path::PathBuf)> {
        self.journal.kept_aside()
    }
}

impl Turn<'_> {
    /// The result of the change `id`, if that has been written already.
    pub fn receipt(&self, id: &str) -> Result<Option<Value>> {
        self.writer.journal.receipt(id)
    }

    /// Finishes or takes back what a crash or a failed commit has left.
    pub fn recover(&self) -> Result<()> {
        self.settle(Duration::ZERO, None).map(drop)
    }

    /// Recovers, and fails if a change still waits for its commit in the repository at `folder`.
    pub fn ensure_all_committed(&self, folder: &str) -> Result<()> {
        self.recover()?;
        self.writer.last_failure.lock().iter().find(|it| it.0 == folder).map_or(Ok(()), |it| Err(it.1.clone()))
    }

    /// Removes the locks that a crash in a commit of the person's edits has left, of which the journal knows nothing.
    pub fn clear_stale_locks(&self, folders: &[&str]) -> Result<()> {
        let locked = folders
            .iter()
            .filter_map(|it| self.writer.repos.at(it))
            .filter(|it| it.place.top.join(".git/index.lock").exists() || it.place.top.join(".git").is_file());
        locked.into_iter().try_for_each(|shared| shared.with_repo(|repo| repo.clear_stale_locks()))
    }

    /// Refuses a change that may not be made, and otherwise says what each repository is to commit.
    /// `about` has what all their messages share.
    pub fn check(&self, change: &Change, about: &Message) -> Result<Vec<Part>> {
        let Writer { vault, repos, .. } = self.writer;
        if let Some(kind) = secrets::new_credential("", about.reason.as_deref().unwrap_or_default()) {
            return Err(credential(kind, "the reason"));
        }
        let mut scanner = Scanner::new(vault)?;
        change
            .files
            .iter()
            .filter(|it| it.is_change())
            .try_for_each(|it| paths::check_file(vault, &mut scanner, it))?;
        let mut owners: Vec<(Arc<Shared>, Vec<&FileEdit>)> = vec![(repos.owner(&change.path)?, Vec::new())];
        let mut place_of = |path: &str| {
            let owner = repos.owner(path)?;
            let known = owners.iter().position(|it| it.0.place == owner.place);
            owners.extend(known.is_none().then_some((owner, Vec::new())));
            Ok::<_, Error>(known.unwrap_or(owners.len() - 1))
        };
        let mut placed = Vec::new();
        for file in change.files.iter().filter(|it| it.is_change()) {
            // What a revert brings back is in the history already, and what moves was there before.
            let moved_out = || change.files.iter().find(|it| it.after.is_none()).and_then(|it| it.before.as_deref());
            let before = file.before.as_deref().or_else(moved_out).unwrap_or_default();
            let found = secrets::new_credential(before, file.after.as_deref().unwrap_or_default());
            if let Some(kind) = found.filter(|_| about.op.as_deref() != Some("revert")) {
                return Err(credential(kind, "the text"));
            }
            placed.push((place_of(&file.path)?, file));
        }
        let reverted = change.reverts.iter().map(|(id, path)| Ok((place_of(path)?, id))).collect::<Result<Vec<_>>>()?;
        placed.into_iter().for_each(|(at, file)| owners[at].1.push(file));

        let part = |(at, (owner, files)): (usize, (Arc<Shared>, Vec<&FileEdit>))| {
            owner.with_repo(|repo| {
                let branch = repo.branch()?;
                let head = repo.tip(&branch)?;
                files.iter().try_for_each(|file| commit::check(repo, head, file))?;
                let reverts = reverted.iter().filter(|it| it.0 == at).map(|it| it.1.clone()).collect();
                let mut message = Message { reverts, ..about.clone() };
                describe(&mut message, repo, (at == 0).then_some(change), &files)?;
                let paths = files.iter().map(|file| file.path.clone()).collect();
                Ok(Part {
                    folder: repo.place.folder.clone(),
                    branch,
                    head: head.map(|it| it.to_string()),
                    message,
                    paths,
                })
            })
        };
        owners.into_iter().enumerate().map(part).collect()
    }

    /// Writes a checked change. Gives `None`, with nothing changed, if a file is no longer what it was planned against.
    pub fn apply(&self, id: &str, change: Change, parts: Vec<Part>, receipt: Value) -> Result<Option<Landed>> {
        let files = change.files.into_iter().filter(FileEdit::is_change).collect();
        let scratch = self.writer.repos.owner(&change.path)?.with_repo(|repo| repo.scratch())?;
        let mut record = Record::new(id, scratch, files, parts, receipt);
        if !self.put_in_place(&mut record)? {
            return Ok(None);
        }
        self.writer.commits.fetch_add(1, Ordering::Relaxed);
        let stands = |error| Landed { checkpointed: false, not_committed: Some(error) };
        Ok(Some(self.settle(LOCK_PATIENCE, Some(record)).unwrap_or_else(stands)))
    }

    /// Journals a change and replaces its files, or leaves everything as it was.
    fn put_in_place(&self, record: &mut Record) -> Result<bool> {
        let Writer { vault, journal, .. } = self.writer;
        journal.begin(record)?;
        system::crash_point("journalled");
        let replaced =
            files::stage_all(vault, record).and_then(|()| journal.mark(record, Phase::Planned)).and_then(|()| {
                system::crash_point("staged");
                files::replace_all(vault, record)
            });
        if replaced != Ok(true) {
            return self.take_back(record).and(replaced);
        }
        journal.mark(record, Phase::Applied)?;
        system::crash_point("applied");
        Ok(true)
    }

    /// Replaces the rest of the files of a change that a crash cut off, or else takes it back and gives `false`.
    fn resume(&self, record: &mut Record) -> Result<bool> {
        let Writer { vault, journal, .. } = self.writer;
        if record.phase == Phase::Planned {
            if files::resume(vault, record) == Ok(true) {
                return journal.mark(record, Phase::Applied).map(|()| true);
            }
            files::saved_since(vault, record).try_for_each(|file| journal.keep_aside(&record.id, file))?;
        }
        self.take_back(record).map(|()| false)
    }

    fn take_back(&self, record: &mut Record) -> Result<()> {
        let Writer { vault, journal, .. } = self.writer;
        journal.mark(record, Phase::Begun)?;
        files::take_back(vault, record)?;
        journal.forget(record)
    }

    /// Works through the journal in order, and says how its last change fared. `newest` spares reading that one back.
    fn settle(&self, mut patience: Duration, newest: Option<Record>) -> Result<Landed> {
        let Writer { vault, journal, repos, last_failure, .. } = self.writer;
        let records = journal.records(newest)?;
        let runs_hooks = !records.is_empty() && MachineSettings::load(vault.places())?.git.run_hooks;
        let mut landed = Landed::default();
        // A repository's commits keep their order, so the first that fails holds up its later ones.
        let mut held_up: Vec<(String, Error)> = Vec::new();
        for mut record in records {
            if record.phase != Phase::Applied && !self.resume(&mut record)? {
                continue;
            }
            landed = Landed::default();
            if let Some((advance, shared)) = record.advance.as_ref().and_then(|it| Some((it, repos.at(&it.folder)?))) {
                landed.not_committed = shared.with_repo(|repo| advance::resume(repo, advance, patience)).err();
                held_up.extend(landed.not_committed.clone().map(|error| (advance.folder.clone(), error)));
            }
            for part in &record.parts {
                let earlier = held_up.iter().find(|it| it.0 == part.folder).map(|it| Err(it.1.clone()));
                // A repository that is gone will never take the commit.
                let Some(shared) = repos.at(&part.folder).filter(|it| it.place.folder == part.folder) else { continue };
                match earlier
                    .unwrap_or_else(|| shared.with_repo(|repo| commit::land(repo, &record, part, patience, runs_hooks)))
                {
                    Ok(checkpointed) => landed.checkpointed |= checkpointed,
                    Err(error) => {
                        patience = Duration::ZERO;
                        held_up.push((part.folder.clone(), error.clone()));
                        landed.not_committed = Some(error);
                    }
                }
                system::crash_point("committed");
            }
            if landed.not_committed.is_none() {
                journal.complete(&record)?;
            }
        }
        *last_failure.lock() = held_up;
        Ok(landed)
    }
}

fn credential(kind: &str, place: &str) -> Error {
    Error::refused(
        format!("{place} holds what looks like {kind}, and commits get pushed"),
        "Leave the credential out, and note where it is kept instead",
    )
}
