//! What links add to a search: a lift for notes that the best hits link with, and neighbours below the hits.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::rank::Candidate;
use crate::error::Result;
use crate::index::{CatalogView, FileId, FileRef, Snapshot};

const MOST_NEIGHBOURS: usize = 3;
/// How many of the best notes lend their links to the scores, and how many to the neighbours.
const LIFTERS: usize = 5;
const SOURCES: usize = 3;
/// A page with more links than this is an index, and its later ones say little about it.
const MOST_LINKS: usize = 40;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Neighbour {
    pub path: String,
    pub title: String,
    /// The hit that it is linked with.
    pub via: String,
}

/// The other end of a link.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct End {
    id: FileId,
    /// It only has a link to some note of that name. Finding out which is slow, so it is left until it matters.
    is_unproven: bool,
}

impl End {
    fn holds(self, catalog: &CatalogView<'_>, source: FileRef<'_>) -> Result<bool> {
        Ok(!self.is_unproven || catalog.link_between(self.id, source)?.is_some())
    }
}

/// Adds to each candidate a share of the score of each best note that it is linked with. `candidates` are best first.
pub fn lift(catalog: &CatalogView<'_>, candidates: &mut [Candidate<'_>], weight: f32) -> Result<()> {
    let mut lifts: HashMap<FileId, f32> = candidates.iter().map(|it| (it.id, 0.0)).collect();
    for source in best_notes(candidates, LIFTERS) {
        let ends = ends_of(catalog, source.file())?;
        // A note that links everywhere says little about each.
        let share = weight * source.score.min(1.0) / (ends.len() as f32).sqrt();
        for end in ends {
            if let Some(lift) = lifts.get_mut(&end.id)
                && end.holds(catalog, source.file())?
            {
                *lift += share;
            }
        }
    }
    candidates.iter_mut().for_each(|it| it.score += lifts[&it.id]);
    Ok(())
}

/// Up to three notes that link to or from the best hits and are not hits themselves, the best scoring first.
pub fn neighbours(
    snapshot: &Snapshot<'_>,
    hits: &[Candidate<'_>],
    note_scores: &[f32],
    allowed: &[bool],
) -> Result<Vec<Neighbour>> {
    let catalog = &snapshot.catalog;
    let sources = best_notes(hits, SOURCES);
    let corrections = snapshot.corrections()?;
    let is_current = |id: FileId| allowed.get(id as usize) == Some(&true) && !corrections.is_superseded(id);
    let is_new = |end: &End| is_current(end.id) && hits.iter().all(|hit| hit.id != end.id);
    let mut linked = Vec::new();
    for (rank, source) in sources.iter().enumerate() {
        for end in ends_of(catalog, source.file())?.into_iter().filter(is_new) {
            linked.push((note_scores[end.id as usize], (rank, end.is_unproven, catalog.path(end.id)?), end));
        }
    }
    linked.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));

    let mut neighbours: Vec<Neighbour> = Vec::new();
    for (_, (rank, _, path), end) in linked.into_iter().take(SOURCES * MOST_LINKS) {
        if neighbours.len() == MOST_NEIGHBOURS {
            break;
        }
        if neighbours.iter().all(|it| it.path != path) && end.holds(catalog, sources[rank].file())? {
            let title = catalog.title(end.id)?.into();
            neighbours.push(Neighbour { path: path.into(), title, via: sources[rank].path.into() });
        }
    }
    Ok(neighbours)
}

/// The first candidate of each of the first `count` notes.
fn best_notes<'a>(candidates: &[Candidate<'a>], count: usize) -> Vec<Candidate<'a>> {
    let mut best: Vec<Candidate<'a>> = Vec::new();
    for candidate in candidates {
        if best.len() < count && best.iter().all(|it| it.id != candidate.id) {
            best.push(*candidate);
        }
    }
    best
}

/// Each file that `source` links to, or that may link to it, once.
fn ends_of(catalog: &CatalogView<'_>, source: FileRef<'_>) -> Result<Vec<End>> {
    let mut ends: Vec<_> = catalog.mentions(source)?.into_iter().map(|id| End { id, is_unproven: true }).collect();
    for outgoing in catalog.outgoing(source.id)?.take(MOST_LINKS) {
        ends.extend(outgoing?.resolved.map(|it| End { id: it.file.id, is_unproven: false }));
    }
    ends.retain(|end| end.id != source.id);
    ends.sort_unstable();
    ends.dedup_by_key(|end| end.id);
    Ok(ends)
}
