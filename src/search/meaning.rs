//! How close in meaning the query is to each passage, and to each note's mean vector.

use std::sync::Arc;

use crate::embed::QueryVector;
use crate::error::Result;
use crate::index::text::{RunAt, TextView};
use crate::index::{Placement, VectorView, inner_product};

/// An approximate search takes this many rows for each note that it wants. A note can be near as a whole while
/// none of its passages is among the very nearest.
const ROWS_PER_NOTE: usize = 60;

pub struct MeaningScores<'a> {
    pub query: &'a QueryVector,
    text: &'a TextView,
    vectors: &'a VectorView<'a>,
    placements: Vec<Arc<Placement>>,
    /// By row.
    cosines: Vec<f32>,
    /// After an approximate search, the only notes whose cosines are known. Sorted.
    pub shortlist: Option<Vec<RunAt>>,
}

impl<'a> MeaningScores<'a> {
    pub fn exact(text: &'a TextView, vectors: &'a VectorView<'a>, query: &'a QueryVector) -> Self {
        let (placements, cosines) = (vectors.placements(text), vectors.cosines(&query.vector, 0));
        Self { query, text, vectors, placements, cosines, shortlist: None }
    }

    /// Scores about the `count` nearest notes, and those in `shortlist`. Without a forest, it scores all.
    pub fn approximate(
        text: &'a TextView,
        vectors: &'a VectorView<'a>,
        query: &'a QueryVector,
        count: usize,
        mut shortlist: Vec<RunAt>,
    ) -> Result<Self> {
        let wanted = count * ROWS_PER_NOTE;
        let Some((mut rows, first_unplanted)) = vectors.nearest_in_forest(&query.vector, wanted)? else {
            return Ok(Self::exact(text, vectors, query));
        };
        let (placements, mut cosines) = (vectors.placements(text), vectors.cosines(&query.vector, first_unplanted));
        rows.iter().for_each(|&slot| cosines[slot as usize] = vectors.cosine(&query.vector, slot));
        rows.extend(first_unplanted as u32..vectors.len() as u32);
        if rows.len() > wanted {
            rows.select_nth_unstable_by(wanted, |&a, &b| cosines[b as usize].total_cmp(&cosines[a as usize]));
        }
        let mut is_near = vec![false; vectors.len()];
        rows.iter().take(wanted).for_each(|&slot| is_near[slot as usize] = true);
        for (at, (part, placement)) in text.parts.iter().zip(&placements).enumerate() {
            let near = (0..).zip(&placement.slots).filter(|it| is_near.get(*it.1 as usize) == Some(&true));
            shortlist.extend(near.map(|it| (at, part.run_of(it.0))).filter(|it| part.live[it.1]));
        }
        shortlist.sort_unstable();
        shortlist.dedup();
        for &(part, run) in &shortlist {
            let slots = placements[part].slots_of(&text.parts[part].runs()[run].passages);
            for &slot in slots.iter().filter(|&&slot| slot < Placement::FAILED) {
                cosines[slot as usize] = vectors.cosine(&query.vector, slot);
            }
        }
        Ok(Self { query, text, vectors, placements, cosines, shortlist: Some(shortlist) })
    }

    /// `None` while the passage has no vector.
    #[inline]
    pub fn of_passage(&self, part: usize, passage: u32) -> Option<f32> {
        self.of_slot(self.placements[part].slots[passage as usize])
    }

    #[inline]
    pub fn of_slot(&self, slot: u32) -> Option<f32> {
        self.cosines.get(slot as usize).map(|&it| self.query.similarity(it))
    }

    /// The dot product is linear, so this needs no stored mean: only the length of the vectors' sum.
    #[inline]
    pub fn of_note(&self, at: RunAt) -> f32 {
        let sum: f32 = self.slots(at).iter().filter_map(|&slot| self.cosines.get(slot as usize)).sum();
        self.query.similarity(sum / self.length(at))
    }

    /// How close each of `notes` is to the first `best` of them. These say what the query is about in the vault's own
    /// words, which lifts a note that shares their subject and not the query's phrasing.
    pub fn feedback(&self, notes: &[RunAt], best: usize) -> Vec<f32> {
        let mean_of = |&at: &RunAt| (self.vectors.sum(self.slots(at)), self.length(at));
        let leaders: Vec<_> = notes.iter().take(best).map(mean_of).collect();
        let closeness = |(sum, length): (Vec<f32>, f32)| {
            let total: f32 = leaders.iter().map(|leader| inner_product(&sum, &leader.0) / leader.1 / length).sum();
            self.query.similarity(total / leaders.len() as f32).clamp(0.0, 1.0)
        };
        notes.iter().map(mean_of).map(closeness).collect()
    }

    /// The row of each of the note's passages.
    #[inline]
    pub fn slots(&self, (part, run): RunAt) -> &[u32] {
        self.placements[part].slots_of(&self.text.parts[part].runs()[run].passages)
    }

    #[inline]
    fn length(&self, (part, run): RunAt) -> f32 {
        self.placements[part].runs[run].0.max(f32::EPSILON)
    }
}
