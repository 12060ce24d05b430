//! Git's index, changed under Git's own lock so that nobody's `git add` is lost.
//!
//! libgit2 locks only while it writes. So a private copy is edited, and moved into place while we hold `index.lock`.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use git2::{Index, IndexEntry, IndexTime};

use super::repo::{Blob, Repo};
use crate::error::{Error, IoContext, Result};
use crate::vault::Stamp;

/// Starts a lock file of ours, and is followed by the branch that we meant to move.
const OWNER_MARK: &str = "rootnote ";

/// The flag of an entry that is not checked out, or whose file Git is told to overlook.
const SKIP_WORKTREE: u16 = 1 << 14;

/// In rootnote's folder, the commit that the branch was last to be moved to.
pub const TARGET: &str = "target";

/// `index.lock`, held. The caller holds the repository's own lock too, so no other rootnote is in here.
pub struct IndexLock(PathBuf);

impl IndexLock {
    /// Waits up to `patience` for a lock of someone else's, and never removes one.
    pub fn take(repo: &Repo, branch: &str, patience: Duration) -> Result<Self> {
        let (file, deadline) = (repo.git.path().join("index.lock"), Instant::now() + patience);
        clear_our_stale_locks(repo)?;
        loop {
            // It appears with its content, so that one left by a crash is always known for ours.
            let staged = repo.scratch()?.join("next-lock");
            fs::write(&staged, format!("{OWNER_MARK}{branch}")).cannot("create", &file)?;
            match crate::system::files::rename_without_replacing(&staged, &file) {
                Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists && Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(10))
                }
                Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {
                    let next = "Wait for the Git command that holds it; if none is running, delete that file";
                    return Err(Error::failed(format!("{} exists", file.display()), next));
                }
                taken => return taken.cannot("create", &file).map(|_| Self(file)),
            }
        }
    }
}

impl Drop for IndexLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// Removes what a rootnote that died in a commit has left. The caller holds the repository's own lock.
pub fn clear_our_stale_locks(repo: &Repo) -> Result<()> {
    let file = repo.git.path().join("index.lock");
    let content = file.metadata().ok().filter(|it| it.len() < 1024).and_then(|_| fs::read_to_string(&file).ok());
    let Some(branch) = content.as_deref().and_then(|it| it.strip_prefix(OWNER_MARK)) else { return Ok(()) };
    // The branch's lock is ours if it was taken for a commit of ours, or had not yet got its content.
    let branch_lock = repo.git.commondir().join(format!("{branch}.lock"));
    let target = fs::read_to_string(repo.scratch()?.join(TARGET));
    let is_ours = |content: String| content.is_empty() || target.is_ok_and(|it| it == content.trim());
    if git2::Reference::is_valid_name(branch) && fs::read_to_string(&branch_lock).is_ok_and(is_ours) {
        fs::remove_file(&branch_lock).cannot("remove", &branch_lock)?;
    }
    let _ = fs::remove_file(repo.scratch()?.join("index.lock"));
    fs::remove_file(&file).cannot("remove", &file)
}

/// A private copy of the index.
pub struct Stage {
    /// `None` for a split or sparse index, which only `git` can edit.
    index: Option<Index>,
    copy: PathBuf,
    /// The real index that this equals.
    stamp: Option<Stamp>,
}

// SAFETY: this index belongs to no repository, so nothing else points to it, and libgit2 lets any one thread at a
// time use an object.
#[allow(unsafe_code)]
unsafe impl Send for Stage {}

impl Stage {
    pub fn open(repo: &Repo, _held: &IndexLock) -> Result<Self> {
        let (real, copy) = (repo.git.path().join("index"), repo.scratch()?.join("index"));
        let stamp = Stamp::at(&real);
        if let Some(kept) = repo.stage.take().filter(|it| it.stamp == stamp && it.index.is_some()) {
            return Ok(kept);
        }
        let _ = fs::remove_file(&copy);
        if stamp.is_some() {
            fs::copy(&real, &copy).cannot("copy", &real)?;
        }
        Ok(Self { index: Index::open_ext(&copy, repo.git.object_format()).ok(), copy, stamp })
    }

    pub fn get(&self, repo: &Repo, path: &str) -> Result<Option<Blob>> {
        // A path that was only announced with `git add -N` has no content there yet.
        const INTENT_TO_ADD: u16 = 1 << 13;
        let Some(index) = &self.index else {
            let listed = repo.command(&["ls-files", "--stage", "--", path]).run(&[])?;
            let listed = String::from_utf8_lossy(&listed);
            let [mode, id, ..] = listed.split(' ').collect::<Vec<_>>()[..] else { return Ok(None) };
            return Ok(Some(Blob {
                id: repo.parse_id(id)?,
                mode: u32::from_str_radix(mode, 8).unwrap_or(Blob::PLAIN),
            }));
        };
        if (1..=3).any(|side| index.get_path(Path::new(path), side).is_some()) {
            return Err(Error::refused(
                format!("{path} has an unresolved conflict in Git"),
                "Resolve it, and `git add` it",
            ));
        }
        let entry = index.get_path(Path::new(path), 0).filter(|it| it.flags_extended & INTENT_TO_ADD == 0);
        Ok(entry.map(|it| Blob { id: it.id, mode: it.mode }))
    }

    pub fn is_skipped(&self, repo: &Repo, path: &str) -> Result<bool> {
        let Some(index) = &self.index else { return repo.is_skipped(path) };
        Ok(index.get_path(Path::new(path), 0).is_some_and(|it| it.flags_extended & SKIP_WORKTREE != 0))
    }

    /// Writes the copy with these entries. Where the folder's file is known to be that blob, Git is told so.
    pub fn prepare(&mut self, repo: &Repo, updates: &[(String, Option<Blob>, bool)]) -> Result<()> {
        let mut skipped = Vec::new();
        for (path, ..) in updates.iter().filter(|it| it.1.is_some()) {
            skipped.extend(self.is_skipped(repo, path)?.then_some(path.as_str()));
        }
        skipped.sort_unstable();
        let Some(index) = &mut self.index else {
            let none = Blob { id: git2::Oid::from_bytes(&vec![0; repo.git.blob(b"")?.as_bytes().len()])?, mode: 0 };
            let lines: String = updates
                .iter()
                .map(|(path, blob, _)| format!("{:o} {}\t{path}\0", blob.unwrap_or(none).mode, blob.unwrap_or(none).id))
                .collect();
            // Git would not update a path in a folder that a sparse index has as one entry.
            let update = |arguments: &[&str], input: String| {
                repo.command(&[&["update-index", "-z"], arguments].concat())
                    .env("GIT_INDEX_FILE", &self.copy)
                    .setting("index.sparse", "false")
                    .run(input.as_bytes())
                    .map(drop)
            };
            update(&["--index-info"], lines)?;
            return if skipped.is_empty() {
                Ok(())
            } else {
                update(&["--skip-worktree", "--stdin"], skipped.join("\0") + "\0")
            };
        };
        // Removals go first, since a folder may take a file's name.
        for (path, blob, is_on_disk) in
            updates.iter().filter(|it| it.1.is_none()).chain(updates.iter().filter(|it| it.1.is_some()))
        {
            match blob {
                Some(blob) => {
                    let metadata = repo.place.top.join(path).symlink_metadata().ok().filter(|_| *is_on_disk);
                    let flags_extended = skipped.binary_search(&path.as_str()).map_or(0, |_| SKIP_WORKTREE);
                    index.add(&IndexEntry { flags_extended, ..entry(path, *blob, metadata) })?;
                }
                None => index.remove_path(Path::new(path))?,
            }
        }
        Ok(index.write()?)
    }

    pub fn install(mut self, repo: &Repo, _held: &IndexLock) -> Result<()> {
        let real = repo.git.path().join("index");
        // Git distrusts the entries of files as new as the index. A newer index would have it trust one that has
        // changed unseen, so the old time is kept.
        let written =
            real.metadata().and_then(|it| it.modified()).unwrap_or(std::time::UNIX_EPOCH + Duration::from_secs(1));
        fs::File::options()
            .write(true)
            .open(&self.copy)
            .and_then(|it| it.set_modified(written))
            .cannot("write", &real)?;
        fs::rename(&self.copy, &real).cannot("write", &real)?;
        self.stamp = Stamp::at(&real);
        repo.stage.set(Some(self));
        Ok(())
    }
}

fn entry(path: &str, Blob { id, mode }: Blob, metadata: Option<fs::Metadata>) -> IndexEntry {
    let never = IndexTime::new(0, 0);
    let blank = IndexEntry {
        ctime: never,
        mtime: never,
        dev: 0,
        ino: 0,
        mode,
        uid: 0,
        gid: 0,
        file_size: 0,
        id,
        flags: 0,
        flags_extended: 0,
        path: path.into(),
    };
    #[cfg(unix)]
    if let Some(it) = metadata {
        use std::os::unix::fs::MetadataExt;
        return IndexEntry {
            ctime: IndexTime::new(it.ctime() as _, it.ctime_nsec() as u32),
            mtime: IndexTime::new(it.mtime() as _, it.mtime_nsec() as u32),
            dev: it.dev() as u32,
            ino: it.ino() as u32,
            uid: it.uid(),
            gid: it.gid(),
            file_size: it.size() as u32,
            ..blank
        };
    }
    #[cfg(not(unix))]
    drop(metadata);
    blank
}
