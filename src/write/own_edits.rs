//! The person's own uncommitted edits: committing them when asked, and keeping snapshots of them meanwhile.

use std::borrow::Cow;
use std::fs;

use serde::{Deserialize, Serialize};

use super::{LOCK_PATIENCE, Turn, Writer};
use crate::error::{Error, IoContext, Result};
use crate::git::message::Message;
use crate::git::{Author, Blob, Oid, Repo, SNAPSHOTS, Shared};
use crate::note::{conflicts, names, secrets};
use crate::system;
use crate::vault::settings::{MachineSettings, VAULT_FOLDER};
use crate::vault::{FileKind, Scanner, credentials};

/// Losing more notes than this at once, or most of a vault's, looks like an accident or an unmounted disk.
const MANY_DELETIONS: usize = 10;

/// What a commit of the person's edits may take in.
#[derive(Debug, Clone, Copy, Default)]
pub struct Consent {
    pub to_deletions: bool,
    pub to_credentials: bool,
}

/// The files of one such commit, by their vault paths.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Committed {
    pub repo: String,
    pub changed: Vec<String>,
    pub deleted: Vec<String>,
}

/// A file that differs from HEAD.
struct Edited {
    path: String,
    in_vault: String,
    head: Option<Blob>,
    /// A note's text. An attachment is read only when it is stored.
    text: Option<String>,
    exists: bool,
}

impl Turn<'_> {
    /// Commits the notes and attachments that the person has changed in one repository. With no `message`, only lists them.
    pub fn commit_own_edits(
        &self,
        shared: &Shared,
        message: Option<&Message>,
        consent: Consent,
    ) -> Result<Option<Committed>> {
        self.ensure_all_committed(&shared.place.folder)?;
        let runs_hooks = MachineSettings::load(self.writer.vault.places())?.git.run_hooks;
        shared.with_repo(|repo| {
            if self.writer.edited(repo, repo.tip("HEAD")?)?.is_empty() {
                return Ok(None);
            }
            let landing = repo.begin_landing(LOCK_PATIENCE)?;
            let files = self.writer.edited(repo, landing.head)?;
            check(repo, landing.head, &files, consent)?;
            let mut committed = Committed { repo: repo.place.name().to_owned(), ..Committed::default() };
            let mut updates = Vec::new();
            for file in &files {
                landing.staged(&file.path)?;
                let blob = file.exists.then(|| file.store(repo)).transpose()?;
                if blob != file.head {
                    if file.exists { &mut committed.changed } else { &mut committed.deleted }
                        .push(file.in_vault.clone());
                    updates.push((file.path.clone(), blob));
                }
            }
            let Some(message) = message.filter(|_| !updates.is_empty()) else {
                return Ok((!updates.is_empty()).then_some(committed));
            };
            let what = if let [(only, _)] = &updates[..] { only.clone() } else { format!("{} files", updates.len()) };
            let actor = message.actor.clone().unwrap_or_else(|| repo.person());
            let message =
                Message { subject: format!("Save edits to {what}"), actor: Some(actor.clone()), ..message.clone() };
            let tip = repo.commit(landing.head.as_slice(), &updates, &message, Author::Named(&actor))?;
            if runs_hooks {
                repo.ask_hooks(tip)?;
            }
            landing.finish(tip, &updates.into_iter().map(|(path, blob)| (path, blob, true)).collect::<Vec<_>>())?;
            if runs_hooks {
                repo.tell_hooks();
            }
            self.writer.commits.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
            Ok(Some(committed))
        })
    }
}

impl Writer {
    /// Adds the notes that differ from both HEAD and their last snapshot to the snapshots' ref.
    pub fn snapshot(&self, shared: &Shared) -> Result<()> {
        // A handle of its own, so that no write waits for `git status`.
        let repo = &Repo::open(shared.place.clone())?;
        let last = repo.tip(SNAPSHOTS)?;
        let mut updates = Vec::new();
        // A filter that is not set up would leave the text in the clear.
        for file in self
            .edited(repo, repo.tip("HEAD")?)?
            .iter()
            .filter(|it| it.text.is_some() && repo.needs_git(&it.path).is_ok())
        {
            let blob = Some(file.store(repo)?);
            if blob != file.head && blob != repo.blob_at(last, &file.path)? {
                updates.push((file.path.clone(), blob));
            }
        }
        let subject = "Snapshot of uncommitted edits".into();
        let message = Message {
            subject,
            change: Some(system::random_id()),
            op: Some("snapshot".into()),
            actor: Some(repo.person()),
            ..Message::default()
        };
        if updates.is_empty() { Ok(()) } else { repo.commit_aside(SNAPSHOTS, &updates, &message) }
    }

    /// A commit on top of HEAD with the folder as it is, unless HEAD has that. No ref points to it.
    pub fn commit_of_the_folder(&self, repo: &Repo) -> Result<Option<Oid>> {
        let head = repo.tip("HEAD")?;
        let update = |file: &Edited| Ok((file.path.clone(), file.exists.then(|| file.store(repo)).transpose()?));
        let updates = self.edited(repo, head)?.iter().map(update).collect::<Result<Vec<_>>>()?;
        let message =
            Message { subject: "Edits that were not committed at the time of the backup".into(), ..Message::default() };
        (!updates.is_empty()).then(|| repo.commit_unsigned(head, &updates, &message)).transpose()
    }

    pub fn uncommitted_notes(&self, repo: &Repo) -> Result<usize> {
        Ok(self.edited(repo, repo.tip("HEAD")?)?.iter().filter(|it| names::is_note(&it.path)).count())
    }

    /// No dot-file is among them but `.gitignore` and rootnote's own, and nothing that the settings exclude.
    fn edited(&self, repo: &Repo, head: Option<Oid>) -> Result<Vec<Edited>> {
        let vault = &self.vault;
        let mut scanner = Scanner::new(vault)?;
        let mut edited = Vec::new();
        for path in repo.uncommitted()? {
            let Some(in_vault) = repo.place.in_vault(&path) else { continue };
            let is_own = in_vault.strip_prefix(VAULT_FOLDER).is_some_and(|it| it.starts_with('/'));
            let judged = if names::file_name(&in_vault) == ".gitignore" {
                names::join(names::folder(&in_vault), "ignore")
            } else {
                in_vault.clone()
            };
            let kind = scanner.kind_of(&judged);
            let is_in_child = self.repos.holding(&in_vault).is_none_or(|it| it.place != repo.place);
            if (is_own || kind.is_some()) && !is_in_child {
                let text = (kind == Some(FileKind::Note)).then(|| vault.read(&in_vault).ok()).flatten();
                let exists = repo.place.top.join(&path).symlink_metadata().is_ok_and(|it| !it.is_dir());
                edited.push(Edited { head: repo.blob_at(head, &path)?, path, in_vault, text, exists });
            }
        }
        Ok(edited)
    }
}

impl Edited {
    fn store(&self, repo: &Repo) -> Result<Blob> {
        const LINK: u32 = 0o120_000;
        let full = repo.place.top.join(&self.path);
        if let Ok(target) = fs::read_link(&full) {
            return Ok(Blob { id: repo.store_verbatim(target.as_os_str().as_encoded_bytes())?, mode: LINK });
        }
        let content =
            self.text.clone().map_or_else(|| fs::read(&full).cannot("read", &full), |it| Ok(it.into_bytes()))?;
        Ok(Blob { id: repo.store(&self.path, &content)?, mode: mode_of(repo, &self.path, self.head) })
    }
}

/// The mode that Git would record for a plain file.
pub(super) fn mode_of(repo: &Repo, path: &str, committed: Option<Blob>) -> u32 {
    if !repo.is_set("core.filemode") {
        return committed.filter(Blob::is_file).map_or(Blob::PLAIN, |it| it.mode);
    }
    if system::files::is_executable(&repo.place.top.join(path)) { Blob::EXECUTABLE } else { Blob::PLAIN }
}

fn check(repo: &Repo, head: Option<Oid>, files: &[Edited], consent: Consent) -> Result<()> {
    let mut present = foldhash::HashSet::default();
    for file in files {
        let committed = || repo.text_at(head, &file.path).ok().flatten().unwrap_or_default();
        let attached = || credentials::searchable_text(&repo.place.top.join(&file.path)).map(Cow::Owned);
        if !consent.to_credentials
            && let Some(text) = file.text.as_deref().map(Cow::Borrowed).or_else(attached)
            && let Some(kind) =
                secrets::new_credential("", &text).and_then(|_| secrets::new_credential(&committed(), &text))
        {
            let message = format!("{} holds what looks like {kind}, and commits get pushed", file.in_vault);
            return Err(Error::refused(message, "Remove it, or run `rootnote commit --allow-credentials`"));
        }
        let Some(text) = &file.text else { continue };
        present.insert(repo.store(&file.path, text.as_bytes())?);
        let has_markers = |text: &str| !conflicts::markers(text, &[]).is_empty();
        if has_markers(text) && !has_markers(&committed()) {
            return Err(Error::refused(
                format!("{} has conflict markers", file.in_vault),
                "Settle the conflict in the editor, or commit it with Git itself",
            ));
        }
    }
    // A note that was only moved is not lost, and one that was emptied is.
    let is_lost = |file: &&Edited| {
        let is_gone = !file.exists || file.text.as_ref().is_some_and(String::is_empty);
        is_gone && names::is_note(&file.path) && file.head.is_some_and(|it| !present.contains(&it.id))
    };
    let lost = files.iter().filter(is_lost).count();
    let notes = || {
        head.map_or(Ok(0), |it| {
            repo.differences(None, it).map(|all| all.iter().filter(|it| names::is_note(&it.path)).count())
        })
    };
    if !consent.to_deletions && (lost > MANY_DELETIONS || (lost > 2 && 2 * lost > notes()?)) {
        let message =
            format!("{lost} notes in {} are deleted or empty, which is a mass deletion", repo.place.top.display());
        return Err(Error::refused(
            message,
            "Bring them back with `git restore`, or if you mean it, run `rootnote commit --allow-deletions`",
        ));
    }
    Ok(())
}
