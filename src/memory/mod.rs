//! What keeps the memory true and tidy: rules for writes, relations, duplicates, heat, tiers and upkeep.
//!
//! Nothing here writes to the vault. It drafts changes, which an operation hands to the one write path.

mod biography;
pub mod context;
mod draft;
pub mod dream;
pub mod duplicates;
mod heat;
mod instructions;
mod proposals;
pub mod relating;
mod remedies;
pub mod rules;
pub mod sessions;
mod store;
pub mod suggestions;
mod tiers;
mod ties;
pub mod trust;
mod usage;

use jiff::civil::Date;

pub use self::biography::Biography;
pub use self::draft::Draft;
use self::instructions::Approvals;
pub use self::instructions::{Instruction, Instructions};
pub use self::proposals::{Proposal, Queue};
pub use self::remedies::{Answer, Card, HeldWrite, Remedy};
use self::sessions::Sessions;
pub use self::tiers::{Shape, Tier};
use self::trust::Sightings;
pub use self::usage::Usage;
use crate::error::Result;
use crate::git::Repos;
use crate::index::{FileRef, Snapshot};
use crate::note::names;
use crate::vault::Vault;
use crate::vault::settings::MemorySettings;

/// What this machine keeps about a vault's use, in the state folder.
pub struct Memory {
    pub usage: Usage,
    pub queue: Queue,
    pub approvals: Approvals,
    pub sessions: Sessions,
    sightings: Sightings,
}

impl Memory {
    /// Without `may_store`, nothing is recorded.
    pub fn new(vault: &Vault, may_store: bool) -> Self {
        let folder = vault.state_folder();
        Self {
            usage: Usage::new(folder.join("usage.jsonl"), may_store),
            queue: Queue::new(folder.join("proposals.json"), may_store),
            approvals: Approvals::new(folder.join("rules.json"), may_store),
            sessions: Sessions::new(folder.join("sessions"), may_store),
            sightings: Sightings::new(folder.join("symbols.json"), may_store),
        }
    }

    pub fn moved(&self, from: &str, to: &str) {
        self.usage.moved(from, to);
        // The note has moved whatever becomes of this.
        let _ = self.sightings.moved(from, to);
    }
}

/// The notes at one moment, with their history and their use.
pub struct Knowledge<'a> {
    pub snapshot: &'a Snapshot<'a>,
    pub repos: &'a Repos,
    pub memory: &'a Memory,
    pub settings: &'a MemorySettings,
    pub today: Date,
}

impl<'a> Knowledge<'a> {
    /// The notes that are not archived, by path.
    pub fn notes(&self) -> Result<Vec<FileRef<'a>>> {
        let live = self.snapshot.runs().filter(|run| !run.archived);
        let mut notes = live.map(|run| self.snapshot.catalog.file_ref(run.id)).collect::<Result<Vec<_>>>()?;
        notes.retain(|it| names::is_note(it.path) && self.snapshot.scope.lists(it.path));
        notes.sort_unstable();
        Ok(notes)
    }

    /// The note at `path`, unless it is gone or archived.
    pub fn standing(&self, path: &str) -> Result<Option<FileRef<'a>>> {
        let Some(file) = self.snapshot.catalog.at(path)?.filter(|_| names::is_note(path)) else { return Ok(None) };
        Ok(self.snapshot.catalog.note(file.id)?.filter(|it| !it.is_archived).map(|_| file))
    }

    /// Where a new note of this kind goes that belongs with the note at `path`: in its repository, and in scope.
    fn folder_beside(&self, path: &str, kind: &str) -> Result<String> {
        let (scope, top) = (&self.snapshot.scope, self.repos.owner(path)?.place.folder.clone());
        let fits = |folder: &String| {
            let note = names::join(folder, "note.md");
            scope.contains(&note) && self.share_a_repository(path, &note)
        };
        Ok([scope.folder_for(kind), names::join(&top, kind)]
            .into_iter()
            .find(fits)
            .unwrap_or_else(|| names::join(names::folder(path), kind)))
    }

    /// Upkeep never takes a name or a text from one repository into another.
    pub fn share_a_repository(&self, a: &str, b: &str) -> bool {
        self.repos.holding(a).zip(self.repos.holding(b)).is_some_and(|(a, b)| a.place == b.place)
    }
}
