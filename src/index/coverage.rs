//! Which passages have a vector, and which still wait for one.

use super::FileId;
use super::text::TextView;
use super::vectors::{Placement, Vectors};
use crate::error::Result;

#[derive(Debug, Clone, Copy, Default)]
pub struct Coverage {
    pub passages: usize,
    pub missing: usize,
    pub failed: usize,
}

impl Coverage {
    pub fn of(text: &TextView, vectors: &Vectors) -> Result<Self> {
        Self::among(text, vectors, text.passages, |_| true)
    }

    /// Of the notes that `counts` accepts, which have this many `passages`.
    pub fn among(text: &TextView, vectors: &Vectors, passages: usize, counts: impl Fn(FileId) -> bool) -> Result<Self> {
        let mut coverage = Self { passages, ..Self::default() };
        for (part, placement) in text.parts.iter().zip(vectors.read(|view| view.placements(text))?) {
            let runs = || part.live_runs().filter(|it| counts(it.1.id));
            if placement.missing > 0 {
                coverage.missing += runs().map(|(at, _)| placement.runs[at].1 as usize).sum::<usize>();
            }
            if placement.failed > 0 {
                let live = runs().flat_map(|(_, run)| placement.slots_of(&run.passages));
                coverage.failed += live.filter(|&&slot| slot == Placement::FAILED).count();
            }
        }
        Ok(coverage)
    }

    pub fn embedded(&self) -> usize {
        self.passages - self.missing - self.failed
    }
}

/// The notes with passages that wait for a vector, and how many each has.
pub fn unembedded(text: &TextView, vectors: &Vectors) -> Result<Vec<(FileId, usize)>> {
    let mut notes = Vec::new();
    for (part, placement) in text.parts.iter().zip(vectors.read(|view| view.placements(text))?) {
        let runs = part.live_runs().take_while(|_| placement.missing > 0);
        notes.extend(runs.map(|(at, run)| (run.id, placement.runs[at].1 as usize)).filter(|it| it.1 > 0));
    }
    Ok(notes)
}
