//! Makes commits, and moves the branch and the index to them.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::time::{Duration, Instant};

use git2::build::TreeUpdateBuilder;
use git2::{FileMode, Oid, Signature};

use super::arrival::{MADE_HERE, TAKEN_IN};
use super::command::{FALLBACK_EMAIL, FALLBACK_NAME};
use super::message::{Message, one_line};
use super::repo::{Blob, Repo};
use super::stage::{self, IndexLock, Stage};
use crate::error::{Error, IoContext, Result};
use crate::system;

/// Another vault's commit in the same repository takes milliseconds, unless it waits for a hook or a signature.
const OWN_LOCK_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy)]
pub enum Author<'a> {
    /// Git's own user.
    Person,
    Named(&'a str),
}

/// The right to move a repository's branch: rootnote's lock on it, and Git's lock on its index.
pub struct Landing<'a> {
    repo: &'a Repo,
    pub branch: String,
    /// Where the branch was when the locks were taken.
    pub head: Option<Oid>,
    /// Whether the commits that land come from elsewhere.
    pub is_incoming: bool,
    stage: Stage,
    // Git's lock goes first, or the next rootnote would take it for one left by a crash.
    index_lock: IndexLock,
    _own_lock: File,
}

impl Repo {
    /// Waits up to `patience` for Git's lock.
    pub fn begin_landing(&self, patience: Duration) -> Result<Landing<'_>> {
        let own_lock = self.lock()?;
        let branch = self.branch()?;
        let index_lock = IndexLock::take(self, &branch, patience)?;
        // Whoever held the lock may have switched branches or begun a merge.
        if self.branch()? != branch {
            return Err(Error::failed("the branch was switched meanwhile", "Try again"));
        }
        system::crash_point("locked");
        Ok(Landing {
            repo: self,
            head: self.tip(&branch)?,
            branch,
            is_incoming: false,
            stage: Stage::open(self, &index_lock)?,
            index_lock,
            _own_lock: own_lock,
        })
    }

    /// Removes the locks that a rootnote left when it died.
    pub fn clear_stale_locks(&self) -> Result<()> {
        if !self.git.path().join("index.lock").exists() {
            return Ok(());
        }
        let _own_lock = self.lock()?;
        stage::clear_our_stale_locks(self)
    }

    /// The name that the person commits under.
    pub fn person(&self) -> String {
        self.setting("user.name").unwrap_or_else(|| FALLBACK_NAME.into())
    }

    /// Makes a commit that no branch points to yet: the first parent's tree, with `updates`.
    pub fn commit(
        &self,
        parents: &[Oid],
        updates: &[(String, Option<Blob>)],
        message: &Message,
        author: Author<'_>,
    ) -> Result<Oid> {
        let (tree, text) = (self.tree_with(parents.first().copied(), updates)?, message.to_text());
        if !self.is_set("commit.gpgsign") {
            return self.write_commit(parents, tree, &text, author);
        }
        let mut arguments = vec!["commit-tree".to_owned(), "-S".into(), tree.to_string()];
        arguments.extend(parents.iter().flat_map(|parent| ["-p".into(), parent.to_string()]));
        let mut command = self.command(&arguments.iter().map(String::as_str).collect::<Vec<_>>());
        for (role, author) in [("AUTHOR", author), ("COMMITTER", Author::Person)] {
            let (name, email) = self.identity(author);
            command = command.env(&format!("GIT_{role}_NAME"), name).env(&format!("GIT_{role}_EMAIL"), email);
        }
        self.parse_id(String::from_utf8_lossy(&command.run(text.as_bytes())?).trim())
    }

    /// Adds a commit to a local ref that is no branch, and so needs no signature and no index.
    pub fn commit_aside(&self, reference: &str, updates: &[(String, Option<Blob>)], message: &Message) -> Result<()> {
        let _own_lock = self.lock()?;
        // Only rootnote writes this ref, and only under that lock.
        let _ = std::fs::remove_file(self.git.commondir().join(format!("{reference}.lock")));
        let commit = self.commit_unsigned(self.tip(reference)?, updates, message)?;
        self.git.reference(reference, commit, true, &message.subject)?;
        Ok(())
    }

    /// For a commit that will be on no branch.
    pub fn commit_unsigned(
        &self,
        parent: Option<Oid>,
        updates: &[(String, Option<Blob>)],
        message: &Message,
    ) -> Result<Oid> {
        self.write_commit(parent.as_slice(), self.tree_with(parent, updates)?, &message.to_text(), Author::Person)
    }

    /// Runs the repository's pre-commit and commit-msg hooks on a commit, and fails if one objects.
    pub fn ask_hooks(&self, commit: Oid) -> Result<()> {
        let folder = tempfile::tempdir_in(self.scratch()?).cannot("write in", self.git.path())?;
        let (index, message) = (folder.path().join("index"), folder.path().join("message"));
        std::fs::write(&message, self.git.find_commit(commit)?.message_bytes()).cannot("write", &message)?;
        self.command(&["read-tree", &commit.to_string()]).env("GIT_INDEX_FILE", &index).run(&[])?;
        self.hook(&["pre-commit"]).env("GIT_INDEX_FILE", &index).run(&[])?;
        self.hook(&["commit-msg", "--", &message.to_string_lossy()]).env("GIT_INDEX_FILE", &index).run(&[]).map(drop)
    }

    /// As in Git, what this hook answers changes nothing.
    pub fn tell_hooks(&self) {
        let _ = self.hook(&["post-commit"]).run(&[]);
    }

    fn hook(&self, arguments: &[&str]) -> super::command::Git {
        super::command::Git::with_hooks(&self.place.top, &[&["hook", "run", "--ignore-missing"], arguments].concat())
    }

    fn write_commit(&self, parents: &[Oid], tree: Oid, text: &str, author: Author<'_>) -> Result<Oid> {
        let [author, committer] =
            [author, Author::Person].map(|it| self.identity(it)).map(|(name, email)| Signature::now(&name, &email));
        let parents = parents.iter().map(|&id| self.git.find_commit(id)).collect::<Result<Vec<_>, _>>()?;
        Ok(self.git.commit(
            None,
            &author?,
            &committer?,
            text,
            &self.git.find_tree(tree)?,
            &parents.iter().collect::<Vec<_>>(),
        )?)
    }

    fn tree_with(&self, parent: Option<Oid>, updates: &[(String, Option<Blob>)]) -> Result<Oid> {
        let mut tree =
            parent.map_or_else(|| self.git.treebuilder(None)?.write(), |it| Ok(self.git.find_commit(it)?.tree_id()))?;
        let (mut removals, mut additions) = (TreeUpdateBuilder::new(), TreeUpdateBuilder::new());
        let mut counts = [0, 0];
        for (path, blob) in updates {
            let Some(Blob { id, mode }) = *blob else {
                if self.blob_at(parent, path)?.is_some() {
                    removals.remove(path)?;
                    counts[0] += 1;
                }
                continue;
            };
            let modes = [FileMode::BlobExecutable, FileMode::Link, FileMode::Commit];
            additions.upsert(
                path,
                id,
                modes.into_iter().find(|&it| u32::from(it) == mode).unwrap_or(FileMode::Blob),
            )?;
            counts[1] += 1;
        }
        // Removals go first, since a folder may take a file's name.
        for (mut builder, _) in [removals, additions].into_iter().zip(counts).filter(|it| it.1 > 0) {
            tree = builder.create_updated(&self.git, &self.git.find_tree(tree)?)?;
        }
        Ok(tree)
    }

    /// Without a name or address in Git's settings, a fallback stands in.
    fn identity(&self, author: Author<'_>) -> (String, String) {
        let (name, email) = match author {
            Author::Named(name) if name != self.person() => (name.to_owned(), None),
            _ => (self.person(), self.setting("user.email")),
        };
        let clean =
            |text: &str| Some(one_line(&text.replace(['<', '>'], ""))).filter(|it| it.contains(char::is_alphanumeric));
        (
            clean(&name).unwrap_or_else(|| FALLBACK_NAME.into()),
            email.and_then(|it| clean(&it)).unwrap_or_else(|| FALLBACK_EMAIL.into()),
        )
    }

    /// In Git's common folder, since two vaults can share a repository.
    fn lock(&self) -> Result<File> {
        let path = self.git.commondir().join("rootnote-lock");
        let (file, deadline) = (File::create(&path).cannot("create", &path)?, Instant::now() + OWN_LOCK_PATIENCE);
        loop {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(2))
                }
                locked => return locked.map_err(Into::into).cannot("lock", &path).map(|()| file),
            }
        }
    }
}

impl Landing<'_> {
    /// What the index holds for `path`.
    pub fn staged(&self, path: &str) -> Result<Option<Blob>> {
        self.stage.get(self.repo, path)
    }

    /// Whether the index says that `path` is not checked out.
    pub fn is_skipped(&self, path: &str) -> Result<bool> {
        self.stage.is_skipped(self.repo, path)
    }

    /// Moves the branch to `tip` unless it has moved meanwhile, and gives the index `entries`:
    /// each a path, its blob, and whether the folder's file is that blob.
    pub fn finish(mut self, tip: Oid, entries: &[(String, Option<Blob>, bool)]) -> Result<()> {
        let git = &self.repo.git;
        // Writing the index is most of a commit's cost in a large vault, and a check changes no file.
        if !entries.is_empty() {
            self.stage.prepare(self.repo, entries)?;
        }
        let target = self.repo.scratch()?.join(stage::TARGET);
        File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(&target)
            .and_then(|mut it| it.write_all(tip.to_string().as_bytes()))
            .cannot("write", &target)?;
        system::crash_point("prepared");
        let log =
            format!("{}{}", if self.is_incoming { TAKEN_IN } else { MADE_HERE }, self.repo.message(tip)?.0.subject);
        match self.head {
            Some(head) if head == tip => {}
            Some(head) => drop(git.reference_matching(&self.branch, tip, true, head, &log)?),
            None => drop(git.reference(&self.branch, tip, false, &log)?),
        }
        system::crash_point("branch-moved");
        if entries.is_empty() {
            self.repo.stage.set(Some(self.stage));
        } else {
            self.stage.install(self.repo, &self.index_lock)?;
        }
        system::crash_point("index-installed");
        Ok(())
    }
}
