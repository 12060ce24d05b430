//! SQL over a copy of the notes in memory. Each scope has its own, which holds nothing else.
//!
//! A table is made when a query first names it, and from then on follows each change.

mod guard;
mod mirror;
pub mod tables;

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Map, Value};

use self::mirror::Mirror;
use super::Schemas;
use super::record::is_listed;
use crate::error::{Error, Result};
use crate::index::{FileRef, Snapshot};

const MOST_MIRRORS: usize = 4;

/// The most recently used last.
#[derive(Default)]
pub struct Mirrors(Mutex<Vec<((u64, bool), Slot)>>);

type Slot = Arc<Mutex<Option<Mirror>>>;

/// All that tables are made from.
pub struct Sources<'a> {
    pub snapshot: &'a Snapshot<'a>,
    pub schemas: &'a Schemas,
    pub with_archived: bool,
    pub past: &'a dyn Past,
}

pub trait Past {
    /// Differs once there is another change.
    fn tips(&self) -> Result<String>;
    /// As the table `changes` has them.
    fn rows(&self) -> Result<Vec<Vec<Value>>>;
}

pub struct Query<'a> {
    pub sql: &'a str,
    pub params: &'a Map<String, Value>,
    /// rootnote's own queries may take as long as their job does.
    pub is_timed: bool,
}

pub enum Fault {
    /// With where in the query it is, in bytes.
    InQuery {
        error: Error,
        offset: usize,
    },
    Other(Error),
}

/// Takes each row, and gives `false` once it has enough.
pub type Reader<'a> = &'a mut dyn FnMut(&[String], Vec<Value>) -> Result<bool>;

impl<'a> Sources<'a> {
    /// The notes that have rows, by path.
    pub fn notes(&self) -> Result<Vec<FileRef<'a>>> {
        let runs = self.snapshot.runs().filter(|it| self.with_archived || !it.archived);
        let mut notes = runs.map(|it| self.snapshot.catalog.file_ref(it.id)).collect::<Result<Vec<_>>>()?;
        notes.retain(|it| is_listed(self.snapshot, it.path));
        notes.sort_unstable();
        Ok(notes)
    }

    /// Those of `files` that have rows.
    fn shown<'f>(&self, mut files: Vec<FileRef<'f>>) -> Vec<FileRef<'f>> {
        let catalog = &self.snapshot.catalog;
        let is_wanted = |id| catalog.note(id).ok().flatten().is_some_and(|it| self.with_archived || !it.is_archived);
        files.retain(|it| is_listed(self.snapshot, it.path) && is_wanted(it.id));
        files
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let (Fault::InQuery { error, .. } | Fault::Other(error)) = fault;
        error
    }
}

impl Mirrors {
    /// Gives the names of the columns. Without a `reader`, the query is only checked.
    pub fn query(
        &self,
        sources: &Sources<'_>,
        query: &Query<'_>,
        reader: Option<Reader<'_>>,
    ) -> Result<Vec<String>, Fault> {
        let slot = self.slot((sources.snapshot.scope.key(), sources.with_archived));
        let mut slot = slot.lock();
        // It is put back only once it is whole, so that a failure or a panic leaves no half of an update.
        let mut mirror = slot.take().map_or_else(Mirror::new, Ok)?;
        mirror.follow(sources)?;
        while let Some(missing) = guard::missing_table(&mut mirror.connection, query.sql) {
            if !mirror.make(sources, &missing)? {
                break;
            }
        }
        let outcome = guard::run(&mut slot.insert(mirror).connection, query, reader);
        outcome.map_err(|fault| match (fault, &*slot) {
            (Fault::InQuery { error, offset }, Some(mirror)) => {
                Fault::InQuery { error: mirror.advise(sources, query.sql, error), offset }
            }
            (fault, _) => fault,
        })
    }

    fn slot(&self, key: (u64, bool)) -> Slot {
        let mut all = self.0.lock();
        let slot = all.iter().position(|it| it.0 == key).map(|at| all.remove(at).1).unwrap_or_default();
        let excess = (all.len() + 1).saturating_sub(MOST_MIRRORS);
        all.drain(..excess);
        all.push((key, Arc::clone(&slot)));
        slot
    }
}

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
