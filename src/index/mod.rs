//! Everything derived from the notes: catalog and links (LMDB), words (tantivy) and vectors (LMDB).
//!
//! One process at a time owns an [`Index`] and refreshes it. Each request reads a [`Snapshot`].

mod backlog;
mod catalog;
mod corrections;
mod coverage;
mod graph;
mod intake;
mod lmdb;
mod planter;
mod relations;
mod seal;
mod seen;
mod snapshot;
mod spaces;
pub mod text;
mod vectors;
mod watcher;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};

pub use self::backlog::Backlog;
use self::catalog::Catalog;
pub use self::catalog::{CatalogView, FileId, FileRef, Filing, NoteRecord, Outline, entity_key};
pub use self::corrections::Corrections;
pub use self::coverage::Coverage;
pub use self::graph::{Graph, Outgoing, Step};
use self::lmdb::Access;
pub use self::relations::{Relation, Value};
pub use self::seen::Seen;
use self::snapshot::Published;
pub use self::snapshot::Snapshot;
pub use self::spaces::{Space, Spaces};
use self::text::{TextIndex, TextView};
pub use self::vectors::{Placement, VectorView, Vectors, inner_product, keys_of};
use self::watcher::Watcher;
use self::writer::Writer;
use crate::error::{Error, ErrorKind, IoContext, Result};
use crate::vault::{Stamp, Vault, create_private_folder};

/// Names the stored format and all that decides its content: parser, passages and terms. Raise it with any of them.
const FINGERPRINT: &str = "keywords-6";

/// A refresh of more files than this may take longer than an impatient caller waits.
const MOST_FILES_IN_LINE: usize = 1_000;
/// An empty file, whose modification time is when the index was last known to be current.
const CHECKED: &str = "checked";

/// How far a long piece of work has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// What is being counted.
    pub stage: Stage,
    /// How many are finished.
    pub done: usize,
    /// How many there are in all.
    pub total: usize,
}

/// The kinds of long work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// Reading notes into the keyword index.
    Indexing,
    /// Turning passages into vectors.
    Embedding,
}

pub struct Index {
    vault: Vault,
    catalog: Catalog,
    text: TextIndex,
    access: Access,
    /// Held for writing while the catalog commits, so that a snapshot pairs it with the matching text.
    published: RwLock<Arc<Published>>,
    writer: Mutex<Writer>,
    /// The notes of recent small refreshes, which are embedded ahead of any backlog.
    just_saved: Mutex<Vec<FileId>>,
    notes_read: AtomicUsize,
    notes_to_read: AtomicUsize,
    is_closing: AtomicBool,
    /// Every save before this time is in the index.
    checked_at: Mutex<Option<SystemTime>>,
    /// The thread of a long refresh that its caller could not wait for.
    long_refresh: Mutex<Option<JoinHandle<()>>>,
}

type Keywords = (Catalog, TextIndex, TextView, Writer);

impl Index {
    /// Opens the vault's index, or starts an empty one in place of one that cannot be trusted.
    /// The caller holds the vault's lock.
    pub fn open(vault: &Vault) -> Result<Self> {
        let cache = vault.cache_folder();
        create_private_folder(&cache)?;
        let folder = keyword_folder(vault);
        let keywords = match seal::holds(&folder).then(|| open_keywords(&folder, Access::Owner)) {
            Some(Ok(stored)) => stored,
            Some(Err(error)) if error.kind != ErrorKind::Damaged => return Err(error),
            _ => {
                seal::discard_keyword_folders(&cache)?;
                let _ = std::fs::remove_file(cache.join(CHECKED));
                open_keywords(&folder, Access::Owner)?
            }
        };
        Ok(Self::of(vault, keywords, Access::Owner))
    }

    /// Opens what another process has stored, to read only. It must not be refreshed or sealed.
    pub fn open_stored(vault: &Vault) -> Result<Self> {
        let keywords = open_keywords(&keyword_folder(vault), Access::Onlooker)?;
        Ok(Self::of(vault, keywords, Access::Onlooker))
    }

    /// Changes whenever any process takes a save into the vault's index.
    pub fn stamp(vault: &Vault) -> Option<Stamp> {
        Stamp::at(&keyword_folder(vault).join(lmdb::DATA))
    }

    fn of(vault: &Vault, (catalog, text, view, writer): Keywords, access: Access) -> Self {
        Self {
            writer: Mutex::new(writer),
            published: RwLock::new(Published::new(view)),
            vault: vault.clone(),
            catalog,
            text,
            access,
            just_saved: Mutex::default(),
            notes_read: AtomicUsize::new(0),
            notes_to_read: AtomicUsize::new(0),
            is_closing: AtomicBool::new(false),
            checked_at: Mutex::new(vault.cache_folder().join(CHECKED).metadata().and_then(|it| it.modified()).ok()),
            long_refresh: Mutex::default(),
        }
    }

    /// From now on, a refresh looks only where the watcher points. `on_hint` hears when one would find something.
    pub fn watch(&self, on_hint: impl Fn() + Send + 'static) {
        self.writer.lock().use_watcher(Watcher::start(&self.vault, on_hint));
    }

    /// Why each refresh scans the whole vault, if it does.
    pub fn scans_because(&self) -> Option<String> {
        self.writer.try_lock_for(Duration::from_millis(100))?.scans_because()
    }

    /// Takes in every save that has finished. Gives `false` if that is still going on after `patience`.
    pub fn refresh(self: &Arc<Self>, patience: Option<Duration>) -> Result<bool> {
        let Some(deadline) = patience.map(|it| Instant::now() + it) else {
            return self.writer.lock().refresh(self).map(|()| true);
        };
        let Some(mut writer) = self.writer.try_lock_until(deadline) else { return Ok(false) };
        if writer.look(self)? <= MOST_FILES_IN_LINE {
            return writer.apply_pending(self).map(|()| true);
        }
        let (index, (sender, outcome)) = (Arc::clone(self), std::sync::mpsc::channel());
        *self.long_refresh.lock() =
            Some(std::thread::spawn(move || drop(sender.send(index.writer.lock().refresh(&index)))));
        drop(writer);
        outcome
            .recv_timeout(deadline.saturating_duration_since(Instant::now()))
            .map_or(Ok(false), |it| it.map(|()| true))
    }

    pub fn wait_for_refresh(&self) {
        self.long_refresh.lock().take().map(JoinHandle::join);
    }

    /// How long ago the index was last known to be current.
    pub fn age(&self) -> Option<Duration> {
        self.checked_at.lock().map(|checked| checked.elapsed().unwrap_or_default())
    }

    /// Reads every note again. Vectors are kept, since they are keyed by text.
    pub fn rebuild(&self) -> Result<()> {
        let mut writer = self.writer.lock();
        writer.forget_everything();
        writer.refresh(self)
    }

    /// Puts the index safely on disk, and frees the memory that writing took.
    pub fn seal(&self) -> Result<()> {
        self.writer.lock().seal(self)?;
        let file = self.vault.cache_folder().join(CHECKED);
        let checked_at = *self.checked_at.lock();
        checked_at.map_or(Ok(()), |time| {
            std::fs::File::create(&file).and_then(|it| it.set_modified(time)).cannot("write", &file)
        })
    }

    /// Gives back the space that removed notes have left in the catalog. The index takes no refresh after this.
    pub fn compact(&self) -> Result<()> {
        if self.catalog.store.is_mostly_unused(self.catalog.used_bytes()?)? {
            seal::break_open(&keyword_folder(&self.vault))?;
            self.catalog.store.replace_by_compact_copy()?;
            seal::set(&keyword_folder(&self.vault))?;
        }
        Ok(())
    }

    /// False if anything else has changed or removed the stored files.
    pub fn is_undisturbed(&self) -> bool {
        self.catalog.store.is_undisturbed()
    }

    /// Makes the next process that opens the keyword index build it again.
    pub fn distrust(&self) {
        let _ = seal::break_open(&keyword_folder(&self.vault));
    }

    /// Makes running and later refreshes and embedding give up.
    pub fn begin_closing(&self) {
        self.is_closing.store(true, Ordering::Relaxed);
    }

    fn is_closing(&self) -> bool {
        self.is_closing.load(Ordering::Relaxed)
    }

    pub fn snapshot(&self) -> Result<Snapshot<'_>> {
        let published = self.published.read();
        Ok(Snapshot::new(&self.vault, self.catalog.view()?, Arc::clone(&published)))
    }

    /// The progress of the refresh that is running, if one is.
    pub fn progress(&self) -> Option<Progress> {
        let (done, total) = (self.notes_read.load(Ordering::Relaxed), self.notes_to_read.load(Ordering::Relaxed));
        (total > 0).then_some(Progress { stage: Stage::Indexing, done: done.min(total), total })
    }
}

fn keyword_folder(vault: &Vault) -> PathBuf {
    vault.cache_folder().join([FINGERPRINT, vault.flavour.map_or("", |it| it.fingerprint)].concat())
}

fn open_keywords(folder: &std::path::Path, access: Access) -> Result<Keywords> {
    create_private_folder(folder)?;
    let (catalog, text) = (Catalog::open(folder, access)?, TextIndex::open(folder, access)?);
    let view = text.view(None)?;
    let writer = Writer::new(&catalog.view()?, seal::holds(folder))?;
    if catalog.view()?.generation()? != view.generation {
        return Err(Error::damaged("its catalog and its text are of different ages"));
    }
    Ok((catalog, text, view, writer))
}
