//! The notes one link away from the best hits, which often hold the context that the hits lack.

use serde::{Deserialize, Serialize};

use super::rank::Candidate;
use crate::error::Result;
use crate::index::{FileId, FileRef, Snapshot};

const MOST_NEIGHBOURS: usize = 3;
/// How many of the best notes lend their links.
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

/// Up to three notes that link to or from the best hits and are not hits themselves, the best scoring first.
pub fn neighbours(
    snapshot: &Snapshot<'_>,
    hits: &[Candidate<'_>],
    note_scores: &[f32],
    allowed: &[bool],
) -> Result<Vec<Neighbour>> {
    let catalog = &snapshot.catalog;
    let mut sources: Vec<FileRef<'_>> = Vec::new();
    for hit in hits.iter().map(|hit| FileRef { path: hit.path, id: hit.id }) {
        if sources.len() < SOURCES && !sources.contains(&hit) {
            sources.push(hit);
        }
    }
    let is_new = |id: &FileId| allowed.get(*id as usize) == Some(&true) && hits.iter().all(|hit| hit.id != *id);
    // Each is a note, its source's rank, and whether the link is only known by name so far.
    let mut linked: Vec<(FileRef<'_>, usize, bool)> = Vec::new();
    for (rank, source) in sources.iter().enumerate() {
        for outgoing in catalog.outgoing(source.id)?.take(MOST_LINKS) {
            linked.extend(outgoing?.resolved.filter(|it| is_new(&it.file.id)).map(|it| (it.file, rank, false)));
        }
        for id in catalog.mentions(source.path)?.into_iter().filter(is_new) {
            linked.push((FileRef { path: catalog.path(id)?, id }, rank, true));
        }
    }
    let score = |file: &FileRef<'_>| note_scores[file.id as usize];
    linked.sort_by(|a, b| score(&b.0).total_cmp(&score(&a.0)).then_with(|| (a.1, a.2, a.0).cmp(&(b.1, b.2, b.0))));

    let mut neighbours: Vec<Neighbour> = Vec::new();
    for (file, rank, is_unproven) in linked.into_iter().take(SOURCES * MOST_LINKS) {
        if neighbours.len() == MOST_NEIGHBOURS {
            break;
        }
        if neighbours.iter().all(|it| it.path != file.path)
            && (!is_unproven || catalog.link_between(file.id, sources[rank])?.is_some())
        {
            neighbours.push(Neighbour {
                path: file.path.into(),
                title: catalog.title(file.id)?.into(),
                via: sources[rank].path.into(),
            });
        }
    }
    Ok(neighbours)
}
