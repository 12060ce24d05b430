//! The one queue of upkeep that awaits a judgement. Its file is a stored format.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::store::Store;
use super::{Knowledge, Remedy};
use crate::error::Result;
use crate::index::FileRef;

/// Of one kind. More come once these are answered.
const MOST_WAITING: usize = 50;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub id: String,
    /// Stands for the question, whatever becomes of the notes' names and texts, so that it is asked only once.
    subject: String,
    pub remedy: Remedy,
    pub evidence: String,
    /// Each with the version that the evidence is of.
    pub notes: Vec<(String, String)>,
    /// A model has said yes to it, and the rest is the person's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_endorsed: bool,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    waiting: Vec<Proposal>,
    /// The subjects that have been answered.
    settled: BTreeSet<String>,
}

pub struct Queue(Store<Stored>);

impl Queue {
    pub(super) fn new(file: PathBuf, may_store: bool) -> Self {
        Self(Store::new(file, may_store))
    }

    /// Takes a proposal out of the queue. If it is `for_good`, its question is never asked again.
    pub fn close(&self, proposal: &Proposal, for_good: bool) -> Result<()> {
        self.0.change(|stored| {
            stored.waiting.retain(|it| it.subject != proposal.subject);
            stored.settled.extend(for_good.then(|| proposal.subject.clone()));
            Ok(())
        })
    }

    pub fn endorse(&self, proposal: &Proposal, model: &str) -> Result<()> {
        self.0.change(|stored| {
            for queued in stored.waiting.iter_mut().filter(|it| it.id == proposal.id) {
                (queued.evidence, queued.is_endorsed) =
                    (format!("{} {model} finds that they are.", queued.evidence), true);
            }
            Ok(())
        })
    }

    /// The write from chat that is to become this change, whoever may see it.
    pub fn held(&self, change: &str) -> Result<Option<Proposal>> {
        Ok(self
            .0
            .load()?
            .waiting
            .into_iter()
            .rfind(|it| matches!(&it.remedy, Remedy::Chat(held) if held.change == change)))
    }

    /// The id that the proposal's question has in the queue, or would have. `None` if it has been answered.
    pub fn open_id(&self, proposal: &Proposal) -> Result<Option<String>> {
        let stored = self.0.load()?;
        let id = &stored.waiting.iter().find(|it| it.subject == proposal.subject).unwrap_or(proposal).id;
        Ok((!stored.settled.contains(&proposal.subject)).then(|| id.clone()))
    }
}

impl Proposal {
    /// Its question is about the notes with these `names`. It lapses with any of the `versions`.
    pub fn new(remedy: Remedy, evidence: String, mut names: Vec<String>, versions: Vec<(String, String)>) -> Self {
        // A proposal that lapses by its remedy still has notes, which tell who may see it.
        let notes =
            if versions.is_empty() { names.iter().map(|it| (it.clone(), String::new())).collect() } else { versions };
        names.extend(remedy.particulars());
        names.sort_unstable();
        let subject = format!("{:016x}", xxh3_64(format!("{}\0{}", remedy.kind(), names.join("\0")).as_bytes()));
        let versions: String = notes.iter().flat_map(|it| [it.0.as_str(), it.1.as_str()]).collect();
        let id = format!("{:08x}", xxh3_64((subject.clone() + &versions).as_bytes()) >> 32);
        Self { id, subject, remedy, evidence, notes, is_endorsed: false }
    }

    /// These only add, and take judgement where the others take authority.
    pub fn is_for_agents(&self) -> bool {
        matches!(self.remedy, Remedy::Link { .. } | Remedy::Distill { .. }) && !self.is_endorsed
    }
}

impl Knowledge<'_> {
    /// A proposal that lapses once one of `notes` changes. The question is about the first `named` of them.
    pub fn proposal(&self, remedy: Remedy, evidence: String, notes: &[FileRef<'_>], named: usize) -> Result<Proposal> {
        let births = self.biographies(&notes[..named])?.into_iter().zip(notes);
        let names: Vec<_> = births.map(|(it, file)| it.birth.map_or_else(|| file.path.into(), |it| it.path)).collect();
        let versioned =
            |file: &FileRef<'_>| Ok((file.path.into(), self.snapshot.catalog.file(file.id)?.version.to_string()));
        let mut notes = notes.iter().map(versioned).collect::<Result<Vec<(String, String)>>>()?;
        let mut seen = BTreeSet::new();
        notes.retain(|it| seen.insert(it.0.clone()));
        Ok(Proposal::new(remedy, evidence, names, notes))
    }

    /// What awaits an answer, oldest first.
    pub fn waiting(&self) -> Result<Vec<Proposal>> {
        self.memory.queue.0.change(|stored| {
            self.drop_lapsed(stored).map(|()| stored.waiting.iter().filter(|it| self.may_see(it)).cloned().collect())
        })
    }

    /// Queues those that have not been answered and can be carried out, and gives them as they are in the queue.
    /// `found` is of one kind, and is only looked at for as long as there is room.
    pub fn offer(&self, found: impl IntoIterator<Item = Result<Proposal>>, is_dry_run: bool) -> Result<Vec<Proposal>> {
        let offer = |stored: &mut Stored| {
            self.drop_lapsed(stored)?;
            let mut offered = Vec::new();
            for proposal in found {
                let proposal = proposal?;
                let queued = stored.waiting.iter().find(|it| it.subject == proposal.subject).cloned();
                if let Some(queued) = queued {
                    offered.extend((!offered.contains(&queued)).then_some(queued));
                } else if stored.waiting.iter().filter(|it| it.remedy.kind() == proposal.remedy.kind()).count()
                    >= MOST_WAITING
                {
                    break;
                } else if !stored.settled.contains(&proposal.subject) && proposal.remedy.preview(self).is_ok() {
                    stored.waiting.push(proposal.clone());
                    offered.push(proposal);
                }
            }
            Ok(offered)
        };
        let store = &self.memory.queue.0;
        if is_dry_run { offer(&mut store.load()?) } else { store.change(offer) }
    }

    fn may_see(&self, proposal: &Proposal) -> bool {
        let is_anothers = matches!(&proposal.remedy, Remedy::Chat(held) if held.author != self.snapshot.scope.author);
        !is_anothers && proposal.notes.iter().all(|it| self.snapshot.scope.contains(&it.0))
    }

    /// Leaves those alone that this caller cannot judge.
    fn drop_lapsed(&self, stored: &mut Stored) -> Result<()> {
        let mut standing = Vec::new();
        for proposal in stored.waiting.drain(..) {
            if !self.may_see(&proposal) || !self.has_lapsed(&proposal)? {
                standing.push(proposal);
            }
        }
        stored.waiting = standing;
        Ok(())
    }

    fn has_lapsed(&self, proposal: &Proposal) -> Result<bool> {
        let catalog = &self.snapshot.catalog;
        for (path, version) in proposal.notes.iter().filter(|it| !it.1.is_empty()) {
            let file = catalog.at(path)?.map(|it| catalog.file(it.id)).transpose()?;
            if file.is_none_or(|it| it.version.to_string() != *version) {
                return Ok(true);
            }
        }
        Ok(proposal.remedy.is_disproved(self))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vault::stored;

    /// Format 1, as it is in users' state folders.
    const STORED: &str = r#"{"format":1,"waiting":[{"id":"1a2b3c4d","subject":"00ff00ff00ff00ff","remedy":{"kind":"duplicate","note":"b.md","of":"a.md"},"evidence":"The same.","notes":[["b.md","0123456789"]]},{"id":"2b","subject":"11","remedy":{"kind":"write","files":[{"path":"r.md","from":null,"before":null,"after":"x"}],"reverts":[]},"evidence":"","notes":[["r.md",""]]},{"id":"3c","subject":"22","remedy":{"kind":"rule","note":"r.md","to":{"ring":"rules","text":"y"}},"evidence":"","notes":[["r.md",""]]},{"id":"4d","subject":"33","remedy":{"kind":"chat","author":"local","conversation":"5f0c2a9e41b7","model":"m","change":"0a1b2c3d4e5f","tool":"append","arguments":{"note":"a"},"diff":"+x"},"evidence":"","notes":[["a.md",""]]},{"id":"5e","subject":"44","remedy":{"kind":"link","note":"a.md","to":"b.md"},"evidence":"","notes":[],"is_endorsed":true}],"settled":["0102030405060708"]}"#;

    #[test]
    fn the_stored_format_reads_and_writes_as_it_did() {
        let scratch = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&scratch, STORED).unwrap();
        let stored: Stored = stored::load(scratch.path()).unwrap();
        assert_eq!(stored.waiting[0].remedy, Remedy::Duplicate { note: "b.md".into(), of: "a.md".into() });
        assert_eq!(stored::to_text(&stored), STORED);
    }
}
