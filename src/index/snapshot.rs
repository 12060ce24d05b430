//! One consistent state of the index, as one caller may see it.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::graph::Linker;
use super::text::facet::Facet;
use super::text::{Run, TextView};
use super::{CatalogView, Corrections, FileRef, Graph};
use crate::error::Result;
use crate::note::Content;
use crate::vault::{Scanner, Scope, Vault};

pub(super) struct Published {
    pub text: TextView,
    /// By the key of each scope that has looked at this state.
    derived: Mutex<HashMap<u64, Arc<Derived>>>,
    /// For the few scopes that last wanted a graph. Each state hands them on to the next.
    linkers: Arc<Mutex<Vec<(u64, Linker)>>>,
}

const MOST_LINKERS: usize = 4;

/// What is worked out on first use, and kept until the vault changes.
#[derive(Default)]
struct Derived {
    graph: Mutex<Option<Arc<Graph>>>,
    corrections: Mutex<Option<Arc<Corrections>>>,
    listed: Mutex<Option<Arc<Vec<bool>>>>,
}

/// It costs a read transaction, so keep it for one request only.
pub struct Snapshot<'a> {
    pub vault: &'a Vault,
    pub scope: Arc<Scope>,
    pub catalog: CatalogView<'a>,
    published: Arc<Published>,
}

impl Published {
    pub fn new(text: TextView) -> Arc<Self> {
        Arc::new(Self { text, derived: Mutex::default(), linkers: Arc::default() })
    }

    pub fn followed_by(&self, text: TextView) -> Arc<Self> {
        Arc::new(Self { text, derived: Mutex::default(), linkers: Arc::clone(&self.linkers) })
    }
}

impl<'a> Snapshot<'a> {
    pub(super) fn new(vault: &'a Vault, catalog: CatalogView<'a>, published: Arc<Published>) -> Self {
        Self { vault, scope: Arc::clone(&catalog.scope), catalog, published }
    }

    pub fn within(mut self, scope: Arc<Scope>) -> Self {
        (self.catalog.scope, self.scope) = (Arc::clone(&scope), scope);
        self
    }

    /// Of the whole vault. Whatever it finds has to pass [`Self::listed`] or the catalog before a caller sees it.
    pub fn text(&self) -> &TextView {
        &self.published.text
    }

    /// Judges any path, also one that is only in the history.
    pub fn scanner(&self) -> Result<Scanner> {
        let mut scanner = Scanner::new(self.vault)?;
        scanner.scope = Arc::clone(&self.scope);
        Ok(scanner)
    }

    /// The note or canvas at `path` as it is now.
    pub fn content(&self, path: &str) -> Result<Content> {
        Ok(Content::of(path, self.vault.read(path)?))
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.text().live_runs().filter(|run| self.catalog.shows(run.id))
    }

    pub fn files_with(&self, facet: Facet<'_>) -> Result<Vec<FileRef<'_>>> {
        let shown = self.text().notes_with(facet)?.into_iter().filter(|&id| self.catalog.shows(id));
        shown.map(|id| self.catalog.file_ref(id)).collect()
    }

    /// Whether any note that a search could find has `term`.
    pub fn has_term(&self, term: &str) -> Result<bool> {
        let Some(listed) = self.text().has(term)?.then(|| self.listed()).transpose()? else { return Ok(false) };
        let Some(listed) = listed else { return Ok(true) };
        self.text().parts.iter().try_fold(false, |found, part| {
            Ok(found || part.postings(term)?.iter().any(|it| listed[part.runs()[part.run_of(it.0)].id as usize]))
        })
    }

    /// By note id, whether the scope lets it be found. `None` if that holds for all.
    pub fn listed(&self) -> Result<Option<Arc<Vec<bool>>>> {
        let list = || {
            let mut listed = vec![false; self.text().id_limit];
            for run in self.text().live_runs() {
                listed[run.id as usize] = self.scope.lists(self.catalog.path(run.id)?);
            }
            Ok(Arc::new(listed))
        };
        self.scope.is_restricted().then(|| once(&self.derived().listed, list)).transpose()
    }

    /// Every link resolved.
    pub fn graph(&self) -> Result<Arc<Graph>> {
        once(&self.derived().graph, || {
            let (key, mut linkers) = (self.scope.key(), self.published.linkers.lock());
            // It goes back only once it is whole again.
            let mut linker = linkers.extract_if(.., |it| it.0 == key).next().map(|it| it.1).unwrap_or_default();
            let graph = linker.graph(&self.catalog)?;
            linkers.insert(0, (key, linker));
            linkers.truncate(MOST_LINKERS);
            Ok(graph)
        })
    }

    pub fn corrections(&self) -> Result<Arc<Corrections>> {
        once(&self.derived().corrections, || Corrections::of(&self.catalog, self.text()).map(Arc::new))
    }

    fn derived(&self) -> Arc<Derived> {
        Arc::clone(self.published.derived.lock().entry(self.scope.key()).or_default())
    }
}

fn once<T>(slot: &Mutex<Option<Arc<T>>>, make: impl FnOnce() -> Result<Arc<T>>) -> Result<Arc<T>> {
    let mut slot = slot.lock();
    let value = slot.take().map_or_else(make, Ok)?;
    Ok(Arc::clone(slot.insert(value)))
}
