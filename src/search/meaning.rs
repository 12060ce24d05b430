//! The cosine of the query and every passage, and of the query and each note's mean vector.

use std::sync::Arc;

use crate::embed::Vector;
use crate::error::Result;
use crate::index::text::Run;
use crate::index::{Placement, Snapshot};

pub struct MeaningScores {
    cosines: Vec<f32>,
    placements: Vec<Arc<Placement>>,
}

impl MeaningScores {
    pub fn of(snapshot: &Snapshot<'_>, query: &Vector) -> Result<Self> {
        snapshot.vectors.read(|vectors| Self {
            cosines: vectors.cosines(query),
            placements: snapshot.text().parts.iter().map(|part| part.placement(vectors)).collect(),
        })
    }

    /// `None` while the passage has no vector.
    pub fn of_passage(&self, part: usize, passage: u32) -> Option<f32> {
        self.cosines.get(self.placements[part].slots[passage as usize] as usize).copied()
    }

    /// The dot product is linear, so this needs no stored mean: only the length of the vectors' sum.
    pub fn of_note(&self, part: usize, at: usize, run: &Run) -> f32 {
        let sum: f32 = run.passages.clone().filter_map(|passage| self.of_passage(part, passage)).sum();
        sum / self.placements[part].runs[at].0.max(f32::MIN_POSITIVE)
    }
}
