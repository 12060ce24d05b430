//! Fuses the scores and picks the best passages.

use jiff::civil::Date;

use super::keyword::KeywordScores;
use super::meaning::MeaningScores;
use super::{Mode, Query, Unit};
use crate::embed::Vector;
use crate::error::Result;
use crate::index::text::facet::Facet;
use crate::index::{FileId, Snapshot};

/// Meaning's share of a hybrid score, for a query that the model can read, and for one that it cannot.
const MEANING_WEIGHT: f32 = 0.65;
const MEANING_WEIGHT_UNREADABLE: f32 = 0.05;
/// Without a word of the query, a passage this far from its meaning is no hit.
const SIMILARITY_FLOOR: f32 = 0.25;
/// Lifts an exact title, alias or identifier above anything that merely scores well.
const EXACT_BONUS: f32 = 1.0;
const STALE_FACTOR: f32 = 0.5;
/// One note gets this many hits before every other note has had its turn.
const PASSAGES_PER_NOTE: usize = 3;
/// Word pairs can lift a note from this far below the last hit.
const SPARE_NOTES: usize = 40;

pub struct Search<'a> {
    pub query: &'a Query,
    /// Without it the search is by keyword, whatever the mode.
    pub vector: Option<&'a Vector>,
    pub mode: Mode,
    pub by: Unit,
    /// By note id, from [`Filter::apply`](super::Filter::apply).
    pub allowed: &'a [bool],
    pub limit: usize,
    pub today: Date,
}

/// A passage with its score.
#[derive(Debug, Clone, Copy)]
pub struct Candidate<'a> {
    pub id: FileId,
    pub path: &'a str,
    pub score: f32,
    pub is_stale: bool,
    pub(super) part: usize,
    pub(super) passage: u32,
    /// Its number within its note.
    pub(super) ordinal: usize,
    /// How many of its note's passages rank above it.
    place: usize,
}

pub struct Ranking<'a> {
    /// Best first.
    pub candidates: Vec<Candidate<'a>>,
    /// By note id, the score of its best passage, or zero.
    pub note_scores: Vec<f32>,
}

pub fn rank<'a>(snapshot: &'a Snapshot<'_>, search: &Search<'_>) -> Result<Ranking<'a>> {
    let scorer = Scorer::new(snapshot, search)?;
    let mut note_scores = vec![0.0; search.allowed.len()];
    let mut notes = Vec::new();
    for (at, part) in snapshot.text().parts.iter().enumerate() {
        for (run_at, run) in part.live_runs().filter(|(_, run)| search.allowed[run.id as usize]) {
            let mut best = 0.0_f32;
            scorer.score_run(at, run_at, |_, score| best = best.max(score));
            if best > 0.0 {
                note_scores[run.id as usize] = best;
                notes.push((best, at, run_at));
            }
        }
    }

    let mut candidates = Vec::new();
    for (path, part, run_at) in best_notes(snapshot, notes, search.limit + SPARE_NOTES)? {
        let run = &snapshot.text().parts[part].runs()[run_at];
        let (id, is_stale, first) = (run.id, run.is_stale(search.today), candidates.len());
        scorer.score_run(part, run_at, |passage, score| {
            let ordinal = (passage - run.passages.start) as usize;
            candidates.push(Candidate { id, path, score, is_stale, part, passage, ordinal, place: 0 });
        });
        candidates[first..].sort_by(best_first);
        // Further passages are only needed if the notes so far cannot fill the page.
        let wanted = if search.by == Unit::Passage && first < search.limit { search.limit } else { 0 };
        candidates.truncate(first + wanted.max(PASSAGES_PER_NOTE));
    }
    scorer.add_pair_bonus(&mut candidates)?;

    candidates.sort_by(|a, b| a.id.cmp(&b.id).then(best_first(a, b)));
    for note in candidates.chunk_by_mut(|a, b| a.id == b.id) {
        note.iter_mut().enumerate().for_each(|(place, it)| it.place = place);
    }
    candidates.retain(|it| search.by == Unit::Passage || it.place == 0);
    candidates
        .sort_by(|a, b| (a.place >= PASSAGES_PER_NOTE).cmp(&(b.place >= PASSAGES_PER_NOTE)).then(best_first(a, b)));
    candidates.truncate(search.limit);
    // A passage that only fills up the page must not outscore those above it.
    let mut ceiling = f32::MAX;
    for candidate in &mut candidates {
        candidate.score = candidate.score.min(ceiling);
        ceiling = candidate.score;
    }
    Ok(Ranking { candidates, note_scores })
}

fn best_first(a: &Candidate<'_>, b: &Candidate<'_>) -> std::cmp::Ordering {
    b.score.total_cmp(&a.score).then_with(|| a.path.cmp(b.path)).then(a.ordinal.cmp(&b.ordinal))
}

/// The `count` best notes as path, part and run. Ties go by path, so the order does not depend on past edits.
fn best_notes<'a>(
    snapshot: &'a Snapshot<'_>,
    mut notes: Vec<(f32, usize, usize)>,
    count: usize,
) -> Result<Vec<(&'a str, usize, usize)>> {
    if notes.len() > count {
        let last = notes.select_nth_unstable_by(count - 1, |a, b| b.0.total_cmp(&a.0)).1.0;
        notes.retain(|it| it.0 >= last);
    }
    let named = |(score, part, run): (f32, usize, usize)| {
        Ok((score, snapshot.catalog.path(snapshot.text().parts[part].runs()[run].id)?, part, run))
    };
    let mut named = notes.into_iter().map(named).collect::<Result<Vec<_>>>()?;
    named.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(b.1)));
    Ok(named.into_iter().take(count).map(|(_, path, part, run)| (path, part, run)).collect())
}

struct Scorer<'a> {
    snapshot: &'a Snapshot<'a>,
    search: &'a Search<'a>,
    keywords: KeywordScores<'a>,
    meaning: Option<MeaningScores>,
    meaning_weight: f32,
    /// The notes whose title, alias or file name is the query. Sorted.
    named: Vec<FileId>,
}

impl<'a> Scorer<'a> {
    fn new(snapshot: &'a Snapshot<'a>, search: &'a Search<'a>) -> Result<Self> {
        let query = search.query;
        let vector = search.vector.filter(|_| search.mode != Mode::Keyword);
        let meaning_weight = match (vector, search.mode) {
            (None, _) => 0.0,
            (_, Mode::Semantic) => 1.0,
            _ => MEANING_WEIGHT_UNREADABLE + (MEANING_WEIGHT - MEANING_WEIGHT_UNREADABLE) * query.readable.powi(2),
        };
        let has_name = meaning_weight < 1.0 && !query.terms.is_empty();
        let mut named = if has_name { snapshot.text().notes_with(Facet::Name(&query.text))? } else { Vec::new() };
        named.sort_unstable();
        let meaning = vector.map(|vector| MeaningScores::of(snapshot, vector)).transpose()?;
        Ok(Self {
            snapshot,
            search,
            keywords: KeywordScores::of(snapshot.text(), query)?,
            meaning,
            meaning_weight,
            named,
        })
    }

    /// Hands `each` the score of every passage of the run that counts as a hit.
    #[inline]
    fn score_run(&self, part: usize, run_at: usize, mut each: impl FnMut(u32, f32)) {
        let note_keywords = self.keywords.of_note(part, run_at);
        if note_keywords == 0.0 && self.meaning.is_none() {
            return;
        }
        let run = &self.snapshot.text().parts[part].runs()[run_at];
        let literal = &self.keywords.parts[part];
        let note_meaning = self.meaning.as_ref().map_or(0.0, |it| it.of_note(part, run_at, run));
        let uses_keywords = self.meaning_weight < 1.0;
        let trusts_meaning = !uses_keywords || self.search.query.readable >= 0.5;
        let name_bonus = if self.named.binary_search(&run.id).is_ok() { 2.0 * EXACT_BONUS } else { 0.0 };
        let factor = if run.is_stale(self.search.today) { STALE_FACTOR } else { 1.0 };
        for passage in run.passages.clone() {
            let own_keywords = self.keywords.of_passage(part, passage);
            let cosine = self.meaning.as_ref().and_then(|it| it.of_passage(part, passage));
            let is_hit = match &literal.quoted {
                Some(quoted) => quoted.binary_search(&passage).is_ok(),
                None => {
                    (uses_keywords && own_keywords > 0.0)
                        || (trusts_meaning && cosine.is_some_and(|it| it >= SIMILARITY_FLOOR))
                }
            };
            if !is_hit {
                continue;
            }
            let keywords = note_keywords + own_keywords;
            // A passage that waits for its vector gets the meaning that is usual for its keyword score.
            let meaning =
                cosine.map_or_else(|| 0.15 + 0.35 * keywords.min(1.0), |it| 0.5 * (it + note_meaning).max(0.0));
            let is_exact = uses_keywords && literal.exact.binary_search(&passage).is_ok();
            let bonus =
                if passage == run.passages.start { name_bonus } else { 0.0 } + if is_exact { EXACT_BONUS } else { 0.0 };
            let fused = (1.0 - self.meaning_weight) * keywords + self.meaning_weight * meaning + bonus;
            each(passage, factor * fused.max(f32::MIN_POSITIVE));
        }
    }

    fn add_pair_bonus(&self, candidates: &mut [Candidate<'_>]) -> Result<()> {
        if self.meaning_weight == 1.0 || self.search.query.pairs.is_empty() {
            return Ok(());
        }
        candidates.sort_by_key(|it| (it.part, it.passage));
        for group in candidates.chunk_by_mut(|a, b| a.part == b.part) {
            let bonuses =
                self.keywords.of_pairs(group[0].part, &group.iter().map(|it| it.passage).collect::<Vec<_>>())?;
            for (candidate, bonus) in group.iter_mut().zip(bonuses) {
                candidate.score +=
                    (1.0 - self.meaning_weight) * bonus * if candidate.is_stale { STALE_FACTOR } else { 1.0 };
            }
        }
        Ok(())
    }
}
