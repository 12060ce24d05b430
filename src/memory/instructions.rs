//! The rules and guidance that this machine gives to agents: each note of rings 0 and 1 as it was last approved here.
//!
//! What the person writes here is approved by that. Whatever else changes them waits in the queue.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Knowledge, Proposal, Remedy, stored};
use crate::error::Result;
use crate::index::text::facet::Facet;
use crate::note::{names, sections};
use crate::vault::layout::{Layout, Ring, RingSettings};
use crate::vault::settings::{self, VAULT_FILE};

/// A note's whole text, and its ring. Part of two stored formats.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instruction {
    pub ring: Ring,
    pub text: String,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Stored {
    /// By path.
    approved: BTreeMap<String, Instruction>,
}

pub struct Approvals {
    file: PathBuf,
    may_store: bool,
    changing: Mutex<()>,
}

pub struct Instructions {
    /// By ring, then by path.
    pub approved: Vec<(String, Instruction)>,
    /// The changes that await the person.
    pub waiting: usize,
}

impl Approvals {
    pub(super) fn new(file: PathBuf, may_store: bool) -> Self {
        Self { file, may_store, changing: Mutex::default() }
    }

    pub fn approved(&self, path: &str) -> Result<Option<Instruction>> {
        Ok(stored::load::<Stored>(&self.file)?.approved.remove(path))
    }

    /// With `None`, the note instructs no longer.
    pub fn approve(&self, path: &str, instruction: Option<Instruction>) -> Result<()> {
        self.change(|approved| {
            set(approved, path, instruction);
            Ok(())
        })
    }

    fn change<T>(&self, change: impl FnOnce(&mut BTreeMap<String, Instruction>) -> Result<T>) -> Result<T> {
        let _changing = self.changing.lock();
        let before: Stored = stored::load(&self.file)?;
        let mut after = before.clone();
        let outcome = change(&mut after.approved)?;
        if after != before && self.may_store {
            settings::save(&self.file, &stored::to_text(&after))?;
        }
        Ok(outcome)
    }
}

fn set(approved: &mut BTreeMap<String, Instruction>, path: &str, instruction: Option<Instruction>) {
    match instruction {
        Some(instruction) => approved.insert(path.into(), instruction),
        None => approved.remove(path),
    };
}

impl Knowledge<'_> {
    /// Approves the person's own changes, and queues all others.
    pub fn instructions(&self) -> Result<Instructions> {
        let scope = &self.snapshot.scope;
        let is_shown = |path: &String, it: &Instruction| {
            scope.contains(path) || (it.ring == Ring::Rules && scope.workspace.is_some())
        };
        let (mut approved, foreign) = self.memory.approvals.change(|approved| {
            let mut paths: BTreeSet<String> = self.instructing_notes()?;
            paths.extend(approved.iter().filter(|it| is_shown(it.0, it.1)).map(|it| it.0.clone()));
            let mut foreign = Vec::new();
            for path in paths {
                let (known, now) = (approved.get(&path), self.instruction(&path)?);
                if known == now.as_ref() {
                    continue;
                }
                // A history that cannot be read proves nothing.
                if self.is_persons_change(&path, known, now.as_ref()).unwrap_or(false) {
                    set(approved, &path, now);
                } else {
                    foreign.push((path, now));
                }
            }
            Ok((approved.clone().into_iter().filter(|it| is_shown(&it.0, &it.1)).collect::<Vec<_>>(), foreign))
        })?;
        approved.sort_by_key(|it| it.1.ring);
        let waiting = if foreign.is_empty() {
            0
        } else {
            self.offer(foreign.into_iter().map(|it| self.approval(it.0, it.1)), false)?.len()
        };
        Ok(Instructions { approved, waiting })
    }

    /// The note as it would instruct now. `None` if it is gone, or in neither ring.
    pub(super) fn instruction(&self, path: &str) -> Result<Option<Instruction>> {
        let ring = self.snapshot.scope.layout.ring(path);
        let file = self.snapshot.catalog.at(path)?.filter(|_| ring.instructs());
        let is_note = file.map(|it| self.snapshot.catalog.note(it.id)).transpose()?.flatten().is_some();
        Ok(is_note
            .then(|| self.snapshot.vault.read(path).ok())
            .flatten()
            .map(|it| Instruction { ring, text: sections::settled(&it) }))
    }

    fn instructing_notes(&self) -> Result<BTreeSet<String>> {
        let (snapshot, scope) = (self.snapshot, &self.snapshot.scope);
        let mut paths = BTreeSet::new();
        for folder in [Ring::Rules, Ring::Guidance].into_iter().flat_map(|ring| scope.layout.folders(ring, "*")) {
            let top = folder.split("/*").next().unwrap_or_default();
            let notes = if top.starts_with('*') { self.notes()? } else { snapshot.files_with(Facet::Folder(top))? };
            let beside = snapshot.files_with(Facet::Name(names::file_name(&folder)))?;
            let instructing = notes
                .into_iter()
                .chain(beside)
                .filter(|it| names::is_note(it.path) && scope.layout.ring(it.path).instructs());
            paths.extend(instructing.map(|it| it.path.to_owned()));
        }
        Ok(paths)
    }

    fn is_persons_change(&self, path: &str, known: Option<&Instruction>, now: Option<&Instruction>) -> Result<bool> {
        let scope = &self.snapshot.scope;
        let is_own = |path: &str, trusted: Option<&str>| {
            self.repos.holding(path).map_or(Ok(true), |shared| {
                shared.with_repo(|repo| {
                    repo.is_persons_own(&repo.place.inside(path), |it| Some(&*sections::settled(it)) == trusted)
                })
            })
        };
        let is_gone = !self.snapshot.vault.root().join(path).exists();
        if is_gone {
            let removed_here = |shared: std::sync::Arc<crate::git::Shared>| {
                shared.with_repo(|repo| repo.is_removed_here(&repo.place.inside(path)))
            };
            return self.repos.holding(path).map_or(Ok(true), removed_here);
        }
        // The settings say which notes instruct, and arrive by a pull as the notes do.
        let usual = Layout::new(scope.layout.name, &RingSettings::new()).ring(path);
        let is_by_settings = now.is_none_or(|now| known.map_or(usual, |it| it.ring) != now.ring);
        Ok((!is_by_settings || is_own(VAULT_FILE, None)?)
            && (now.is_none() || is_own(path, known.map(|it| &*it.text))?))
    }

    fn approval(&self, note: String, to: Option<Instruction>) -> Result<Proposal> {
        let evidence = "This change to what every agent is told was not made here by you. Until it is accepted, they get the \
            text from before it.";
        Ok(Proposal::new(Remedy::Rule { note: note.clone(), to }, evidence.into(), vec![note], Vec::new()))
    }
}
