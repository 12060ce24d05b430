//! The rules and guidance that this machine gives to agents: each note of rings 0 and 1 as it was last approved here.
//!
//! What the person writes here is approved by that. Whatever else changes them waits in the queue.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::store::Store;
use super::{Knowledge, Proposal, Remedy};
use crate::error::Result;
use crate::git::Place;
use crate::git::arrival::Verdicts;
use crate::index::text::facet::Facet;
use crate::note::{Version, names, sections};
use crate::vault::layout::{Layout, Ring, RingSettings};
use crate::vault::settings::VAULT_FILE;

/// A note's whole text, and its ring. Part of two stored formats.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instruction {
    pub ring: Ring,
    pub text: String,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    /// By path.
    approved: BTreeMap<String, Instruction>,
    /// For each note whose change awaits the person, the versions of it that came from elsewhere. Git may lose the proof.
    foreign: BTreeMap<String, BTreeSet<String>>,
}

/// What was stored, as one repository names it.
struct Known<'a> {
    stored: &'a Stored,
    layout: &'a Layout,
    place: &'a Place,
}

impl Verdicts for Known<'_> {
    fn is_watched(&self, path: &str) -> bool {
        self.place.in_vault(path).is_some_and(|it| names::is_note(&it) && self.layout.ring(&it).instructs())
    }

    fn trusted(&self, path: &str) -> Option<&str> {
        Some(&self.stored.approved.get(&self.place.in_vault(path)?)?.text)
    }

    fn is_foreign(&self, text: &str) -> bool {
        let version = Version::of(text.as_bytes()).to_string();
        self.stored.foreign.values().any(|it| it.contains(&version))
    }
}

impl Stored {
    fn approve(&mut self, path: &str, instruction: Option<Instruction>) {
        self.foreign.remove(path);
        match instruction {
            Some(instruction) => self.approved.insert(path.into(), instruction),
            None => self.approved.remove(path),
        };
    }
}

pub struct Approvals(Store<Stored>);

pub struct Instructions {
    /// By ring, then by path.
    pub approved: Vec<(String, Instruction)>,
    /// The changes that await the person.
    pub waiting: usize,
}

impl Approvals {
    pub(super) fn new(file: PathBuf, may_store: bool) -> Self {
        Self(Store::new(file, may_store))
    }

    pub fn approved(&self, path: &str) -> Result<Option<Instruction>> {
        Ok(self.0.load()?.approved.remove(path))
    }

    /// With `None`, the note instructs no longer.
    pub fn approve(&self, path: &str, instruction: Option<Instruction>) -> Result<()> {
        self.0.change(|stored| {
            stored.approve(path, instruction);
            Ok(())
        })
    }
}

impl Knowledge<'_> {
    /// Approves the person's own changes, and queues all others.
    pub fn instructions(&self) -> Result<Instructions> {
        let scope = &self.snapshot.scope;
        let is_shown = |path: &String, it: &Instruction| {
            scope.contains(path) || (it.ring == Ring::Rules && scope.workspace.is_some() && !scope.withholds(path))
        };
        let (mut approved, foreign) = self.memory.approvals.0.change(|stored| {
            let (before, mut paths) = (stored.clone(), self.instructing_notes()?);
            paths.extend(before.approved.iter().filter(|it| is_shown(it.0, it.1)).map(|it| it.0.clone()));
            paths.extend(before.foreign.keys().filter(|it| scope.contains(it)).cloned());
            let mut foreign = Vec::new();
            for path in paths {
                let now = self.instruction(&path)?;
                let is_known = before.approved.get(&path) == now.as_ref();
                // A history that cannot be read, or is in the middle of a merge, proves nothing either way.
                match if is_known { Ok(true) } else { self.is_persons_change(&path, &before, now.as_ref()) } {
                    Ok(true) => stored.approve(&path, now),
                    verdict => {
                        if let Some(now) = now.as_ref().filter(|_| verdict.is_ok()) {
                            let version = Version::of(now.text.as_bytes()).to_string();
                            stored.foreign.entry(path.clone()).or_default().insert(version);
                        }
                        foreign.push((path, now));
                    }
                }
            }
            Ok((stored.approved.clone().into_iter().filter(|it| is_shown(&it.0, &it.1)).collect::<Vec<_>>(), foreign))
        })?;
        approved.sort_by_key(|it| it.1.ring);
        let waiting = if foreign.is_empty() {
            0
        } else {
            self.offer(foreign.into_iter().map(|it| Ok(approval(it.0, it.1))), false)?.len()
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

    fn is_persons_change(&self, path: &str, stored: &Stored, now: Option<&Instruction>) -> Result<bool> {
        let (scope, known) = (&self.snapshot.scope, stored.approved.get(path));
        let is_own = |path: &str, text: &str| {
            self.repos.holding(path).map_or(Ok(true), |shared| {
                let verdicts = Known { stored, layout: &scope.layout, place: &shared.place };
                shared.with_repo(|repo| repo.is_persons_own(&repo.place.inside(path), text, &verdicts))
            })
        };
        if !self.snapshot.vault.root().join(path).exists() {
            let Some(shared) = self.repos.holding(path) else { return Ok(true) };
            return shared.with_repo(|repo| repo.is_removed_here(&repo.place.inside(path)));
        }
        // The settings say which notes instruct, and arrive by a pull as the notes do.
        let usual = Layout::new(scope.layout.name, &RingSettings::new()).ring(path);
        let is_by_settings = now.is_none_or(|now| known.map_or(usual, |it| it.ring) != now.ring);
        let settings = || sections::settled(&self.snapshot.vault.read(VAULT_FILE).unwrap_or_default());
        Ok((!is_by_settings || is_own(VAULT_FILE, &settings())?)
            && now.map_or(Ok(true), |it| is_own(path, &it.text))?)
    }
}

fn approval(note: String, to: Option<Instruction>) -> Proposal {
    let evidence = "This change to what every agent is told was not made here by you. Until it is accepted, they get the \
        text from before it.";
    Proposal::new(Remedy::Rule { note: note.clone(), to }, evidence.into(), vec![note], Vec::new())
}
