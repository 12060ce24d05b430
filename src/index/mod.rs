//! Everything derived from the notes: catalog and links (LMDB), words (tantivy) and vectors (LMDB).
//!
//! One process at a time owns an [`Index`] and refreshes it. Each request reads a [`Snapshot`].

mod backlog;
mod catalog;
mod graph;
mod intake;
mod lmdb;
mod seal;
pub mod text;
mod vectors;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};

pub use self::backlog::{Backlog, Coverage};
use self::catalog::Catalog;
pub use self::catalog::{CatalogView, FileId, FileRef, Outline, PassageRecord};
pub use self::graph::{Graph, Outgoing, Step};
use self::text::{TextIndex, TextView};
pub use self::vectors::{Placement, Vectors, key_of};
use self::writer::{Changes, Writer};
use crate::error::{ErrorKind, Result};
use crate::vault::{Vault, create_private_folder};

/// Names the stored format and all that decides its content: parser, passages and terms. Raise it with any of them.
const FINGERPRINT: &str = "keywords-1";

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
    pub vectors: Vectors,
    /// Held for writing while the catalog commits, so that a snapshot pairs it with the matching text.
    published: RwLock<Arc<Published>>,
    writer: Mutex<Writer>,
    /// The notes of recent small refreshes, which are embedded ahead of any backlog.
    just_saved: Mutex<Vec<FileId>>,
    notes_read: AtomicUsize,
    notes_to_read: AtomicUsize,
    is_closing: AtomicBool,
}

struct Published {
    text: TextView,
    graph: Mutex<Option<Arc<Graph>>>,
}

/// One consistent state of the index. It costs a read transaction, so keep it for one request only.
pub struct Snapshot<'a> {
    pub vault: &'a Vault,
    pub catalog: CatalogView<'a>,
    pub vectors: &'a Vectors,
    published: Arc<Published>,
}

impl Index {
    /// Opens the vault's index, or starts an empty one in place of one that cannot be trusted.
    /// The caller holds the vault's lock.
    pub fn open(vault: &Vault) -> Result<Self> {
        let cache = vault.cache_folder();
        create_private_folder(&cache)?;
        let folder = keyword_folder(vault);
        let vectors = Vectors::open(&cache)?;
        let reopened = seal::holds(&folder).then(|| open_keywords(&folder));
        let (catalog, text, view) = match reopened {
            Some(Ok(stored)) => stored,
            Some(Err(error)) if error.kind != ErrorKind::Damaged => return Err(error),
            _ => {
                seal::discard_keyword_folders(&cache)?;
                open_keywords(&folder)?
            }
        };
        let writer = Writer::new(&catalog.view()?, seal::holds(&folder))?;
        Ok(Self {
            writer: Mutex::new(writer),
            published: RwLock::new(Published::new(view)),
            vault: vault.clone(),
            catalog,
            text,
            vectors,
            just_saved: Mutex::default(),
            notes_read: AtomicUsize::new(0),
            notes_to_read: AtomicUsize::new(0),
            is_closing: AtomicBool::new(false),
        })
    }

    /// Takes in every save that has finished. Gives `false` if another refresh is still running after `patience`.
    pub fn refresh(&self, patience: Option<Duration>) -> Result<bool> {
        let writer = match patience {
            Some(patience) => self.writer.try_lock_until(Instant::now() + patience),
            None => Some(self.writer.lock()),
        };
        writer.map(|mut writer| writer.refresh(self, Changes::Everything)).transpose().map(|done| done.is_some())
    }

    /// Reads every note again. Vectors are kept, since they are keyed by text.
    pub fn rebuild(&self) -> Result<()> {
        let mut writer = self.writer.lock();
        writer.forget_everything();
        writer.refresh(self, Changes::Everything)
    }

    /// Puts the index safely on disk, and frees the memory that writing took.
    pub fn seal(&self) -> Result<()> {
        self.writer.lock().seal(self)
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
        Ok(Snapshot {
            vault: &self.vault,
            catalog: self.catalog.view()?,
            vectors: &self.vectors,
            published: Arc::clone(&published),
        })
    }

    /// The progress of the refresh that is running, if one is.
    pub fn progress(&self) -> Option<Progress> {
        let (done, total) = (self.notes_read.load(Ordering::Relaxed), self.notes_to_read.load(Ordering::Relaxed));
        (total > 0).then_some(Progress { stage: Stage::Indexing, done: done.min(total), total })
    }
}

impl Published {
    fn new(text: TextView) -> Arc<Self> {
        Arc::new(Self { text, graph: Mutex::default() })
    }
}

impl Snapshot<'_> {
    pub fn text(&self) -> &TextView {
        &self.published.text
    }

    /// Every link resolved. It is worked out on first use, and kept until the vault changes.
    pub fn graph(&self) -> Result<Arc<Graph>> {
        let mut cached = self.published.graph.lock();
        let graph = match cached.take() {
            Some(graph) => graph,
            None => Arc::new(Graph::of(&self.catalog)?),
        };
        Ok(Arc::clone(cached.insert(graph)))
    }
}

fn keyword_folder(vault: &Vault) -> PathBuf {
    vault.cache_folder().join(FINGERPRINT)
}

fn open_keywords(folder: &std::path::Path) -> Result<(Catalog, TextIndex, TextView)> {
    create_private_folder(folder)?;
    let (catalog, text) = (Catalog::open(folder)?, TextIndex::open(folder)?);
    let view = text.view(None)?;
    if catalog.view()?.generation()? != view.generation {
        return Err(crate::Error::damaged("its catalog and its text are of different ages"));
    }
    Ok((catalog, text, view))
}
