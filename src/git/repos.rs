//! The vault's repositories, each opened once and shared by all requests.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::ledger::{Depth, Ledger};
use super::repo::{Place, Repo};
use crate::error::{Error, Result};
use crate::note::names;
use crate::vault::{Vault, identity_of};

/// The local ref with the person's uncommitted edits. It is under neither `heads` nor `tags`, so it is not pushed.
pub const SNAPSHOTS: &str = "refs/rootnote/snapshots";

/// After reading this many commits, libgit2's caches are worth giving back.
const MANY_COMMITS: usize = 200;

pub struct Repos {
    vault: Vault,
    opened: Mutex<HashMap<String, Arc<Shared>>>,
}

/// One repository. Each kind of work has a handle of its own, so that a search never waits for a commit.
pub struct Shared {
    pub place: Place,
    /// Of its `.git`, which a new clone in the same place does not share.
    identity: Option<u64>,
    ledger_file: PathBuf,
    for_writing: Mutex<Option<Repo>>,
    ledgers: [Mutex<Option<(Repo, Ledger)>>; 3],
}

/// Which of a repository's ledgers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Claims,
    Branch,
    Snapshots,
}

impl Repos {
    pub fn new(vault: &Vault) -> Self {
        Self { vault: vault.clone(), opened: Mutex::default() }
    }

    /// The repository that holds the file at the vault path `path`.
    pub fn holding(&self, path: &str) -> Option<Arc<Shared>> {
        self.at(names::folder(path))
    }

    /// Like [`Repos::holding`], with a refusal if there is none.
    pub fn owner(&self, path: &str) -> Result<Arc<Shared>> {
        let linked = |link: &str| {
            let message =
                format!("{link} is a symbolic link to a folder in no Git repository, so its notes have no history");
            Error::refused(message, "Run `git init` in that folder")
        };
        let link = || names::ancestors(path).find(|it| self.vault.root().join(it).is_symlink());
        self.holding(path).ok_or_else(|| link().map_or_else(no_repository, linked))
    }

    /// The repository that holds the vault's folder `folder`.
    pub fn at(&self, folder: &str) -> Option<Arc<Shared>> {
        let place = Place::of(self.vault.root(), folder)?;
        // Deepening a shallow clone changes its history with no new commit.
        let depth = std::fs::read(place.top.join(".git/shallow")).map_or(0, |it| xxhash_rust::xxh3::xxh3_64(&it));
        let identity = identity_of(&place.top.join(".git")).map(|it| it ^ depth);
        let mut opened = self.opened.lock();
        let known = opened.get(&place.folder).filter(|it| it.identity == identity && it.place == place).cloned();
        Some(known.unwrap_or_else(|| {
            let name = format!("{:016x}", xxhash_rust::xxh3::xxh3_64(place.folder.as_bytes()) ^ depth);
            let ledger_file = self.vault.cache_folder().join("history").join(name);
            let shared = Arc::new(Shared {
                place,
                identity,
                ledger_file,
                for_writing: Mutex::default(),
                ledgers: Default::default(),
            });
            opened.insert(shared.place.folder.clone(), Arc::clone(&shared));
            shared
        }))
    }
}

impl Shared {
    pub fn with_repo<T>(&self, work: impl FnOnce(&Repo) -> Result<T>) -> Result<T> {
        let mut slot = self.for_writing.lock();
        let repo = slot.take().map_or_else(|| Repo::open(self.place.clone()), Ok)?;
        let outcome = work(&repo);
        // After a failure, what libgit2 has cached may be the cause.
        *slot = Some(repo).filter(|_| outcome.is_ok());
        outcome
    }

    /// Runs `work` on a ledger that is level with its ref.
    pub fn with_ledger<T>(&self, source: Source, work: impl FnOnce(&Repo, &Ledger) -> Result<T>) -> Result<T> {
        let (reference, depth, extension) = match source {
            Source::Claims => ("HEAD", Depth::Claims, "claims"),
            Source::Branch => ("HEAD", Depth::Touches, "branch"),
            Source::Snapshots => (SNAPSHOTS, Depth::Touches, "snapshots"),
        };
        let mut slot = self.ledgers[source as usize].lock();
        let open = || {
            Ok::<_, Error>((
                Repo::open(self.place.clone())?,
                Ledger::load(self.ledger_file.with_extension(extension), depth),
            ))
        };
        let (mut repo, mut ledger) = slot.take().map_or_else(open, Ok)?;
        if ledger.update(&repo, repo.tip(reference)?)? > MANY_COMMITS {
            repo = Repo::open(self.place.clone())?;
        }
        let (repo, ledger) = slot.insert((repo, ledger));
        work(repo, ledger)
    }
}

pub fn no_repository() -> Error {
    Error::refused("the vault is not in a Git repository, so its notes have no history", "Run `rootnote init`")
}
