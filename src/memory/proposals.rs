//! The one queue of upkeep that awaits a judgement. Its file is a stored format.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::PathBuf;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Knowledge, Remedy};
use crate::error::{Error, IoContext, Result};
use crate::index::FileRef;
use crate::vault::settings;

const FORMAT: u32 = 1;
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
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    format: u32,
    waiting: Vec<Proposal>,
    /// The subjects that have been answered.
    settled: BTreeSet<String>,
}

pub struct Queue {
    file: PathBuf,
    may_store: bool,
    changing: Mutex<()>,
}

impl Queue {
    pub(super) fn new(file: PathBuf, may_store: bool) -> Self {
        Self { file, may_store, changing: Mutex::default() }
    }

    /// Takes a proposal out of the queue. If it is `for_good`, its question is never asked again.
    pub fn close(&self, proposal: &Proposal, for_good: bool) -> Result<()> {
        self.change(false, |stored| {
            stored.waiting.retain(|it| it.subject != proposal.subject);
            stored.settled.extend(for_good.then(|| proposal.subject.clone()));
            Ok(())
        })
    }

    /// The id that the proposal's question has in the queue, or would have. `None` if it has been answered.
    pub fn open_id(&self, proposal: &Proposal) -> Result<Option<String>> {
        let stored = self.load()?;
        let id = &stored.waiting.iter().find(|it| it.subject == proposal.subject).unwrap_or(proposal).id;
        Ok((!stored.settled.contains(&proposal.subject)).then(|| id.clone()))
    }

    fn change<T>(&self, is_dry_run: bool, change: impl FnOnce(&mut Stored) -> Result<T>) -> Result<T> {
        let _changing = self.changing.lock();
        let before = self.load()?;
        let mut stored = before.clone();
        let outcome = change(&mut stored)?;
        if stored != before && self.may_store && !is_dry_run {
            let text =
                serde_json::to_string(&Stored { format: FORMAT, ..stored }).expect("the queue has only string keys");
            settings::save(&self.file, &text)?;
        }
        Ok(outcome)
    }

    fn load(&self) -> Result<Stored> {
        let text = match std::fs::read_to_string(&self.file) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Stored::default()),
            read => read.cannot("read", &self.file)?,
        };
        let refusal = |cause: &dyn std::fmt::Display| {
            let message = format!("{} cannot be read: {cause}", self.file.display());
            Error::refused(message, "Upgrade rootnote; or delete that file, which forgets the answers so far")
        };
        let stored: Stored = serde_json::from_str(&text).map_err(|cause| refusal(&cause))?;
        if stored.format > FORMAT { Err(refusal(&format_args!("it has format {}", stored.format))) } else { Ok(stored) }
    }
}

impl Knowledge<'_> {
    /// A proposal that lapses once one of `notes` changes. The question is about the first `named` of them.
    pub fn proposal(&self, remedy: Remedy, evidence: String, notes: &[FileRef<'_>], named: usize) -> Result<Proposal> {
        let births = self.biographies(&notes[..named])?.into_iter().zip(notes);
        let mut names: Vec<_> =
            births.map(|(it, file)| it.birth.map_or_else(|| file.path.into(), |it| it.path)).collect();
        names.extend(remedy.particulars());
        names.sort_unstable();
        let versioned =
            |file: &FileRef<'_>| Ok((file.path.into(), self.snapshot.catalog.file(file.id)?.version.to_string()));
        let mut notes = notes.iter().map(versioned).collect::<Result<Vec<(String, String)>>>()?;
        let mut seen = BTreeSet::new();
        notes.retain(|it| seen.insert(it.0.clone()));
        let subject = format!("{:016x}", xxh3_64(format!("{}\0{}", remedy.kind(), names.join("\0")).as_bytes()));
        let versions: String = notes.iter().flat_map(|it| [it.0.as_str(), it.1.as_str()]).collect();
        let id = format!("{:08x}", xxh3_64((subject.clone() + &versions).as_bytes()) >> 32);
        Ok(Proposal { id, subject, remedy, evidence, notes })
    }

    /// What awaits an answer, oldest first.
    pub fn waiting(&self) -> Result<Vec<Proposal>> {
        self.memory.queue.change(false, |stored| self.drop_lapsed(stored).map(|()| stored.waiting.clone()))
    }

    /// Queues those that have not been answered and can be carried out, and gives them as they are in the queue.
    /// `found` is of one kind, and is only looked at for as long as there is room.
    pub fn offer(&self, found: impl IntoIterator<Item = Result<Proposal>>, is_dry_run: bool) -> Result<Vec<Proposal>> {
        self.memory.queue.change(is_dry_run, |stored| {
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
        })
    }

    fn drop_lapsed(&self, stored: &mut Stored) -> Result<()> {
        let catalog = &self.snapshot.catalog;
        let mut standing = Vec::new();
        for proposal in stored.waiting.drain(..) {
            let is_as_it_was = |(path, version): &(String, String)| -> Result<bool> {
                Ok(catalog
                    .at(path)?
                    .map(|it| catalog.file(it.id))
                    .transpose()?
                    .is_some_and(|it| it.version.to_string() == *version))
            };
            let are_as_they_were = proposal.notes.iter().map(is_as_it_was).collect::<Result<Vec<_>>>()?;
            standing.extend(
                (!are_as_they_were.contains(&false) && !proposal.remedy.is_disproved(self)).then_some(proposal),
            );
        }
        stored.waiting = standing;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Format 1, as it is in users' state folders.
    const STORED: &str = r#"{"format":1,"waiting":[{"id":"1a2b3c4d","subject":"00ff00ff00ff00ff","remedy":{"kind":"duplicate","note":"b.md","of":"a.md"},"evidence":"The same.","notes":[["b.md","0123456789"]]}],"settled":["0102030405060708"]}"#;

    #[test]
    fn the_stored_format_reads_and_writes_as_it_did() {
        let stored: Stored = serde_json::from_str(STORED).unwrap();
        assert_eq!(stored.waiting[0].remedy, Remedy::Duplicate { note: "b.md".into(), of: "a.md".into() });
        assert_eq!(serde_json::to_string(&stored).unwrap(), STORED);
    }
}
