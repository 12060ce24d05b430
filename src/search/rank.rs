//! Picks the best passages: a first score for every note, then a closer look at the best of them.

use jiff::civil::Date;
use rayon::prelude::*;

use super::entities::Lift;
use super::evidence::Evidence;
use super::keyword::KeywordScores;
use super::meaning::MeaningScores;
use super::score::Scorer;
use super::{Mode, Query, Unit, corrections, links};
use crate::embed::QueryVector;
use crate::error::Result;
use crate::index::text::facet::Facet;
use crate::index::text::{Language, Run, RunAt, TextView};
use crate::index::{Corrections, FileId, FileRef, Snapshot, Vectors};
use crate::vault::settings::SearchSettings;

/// One note gets this many hits before every other note has had its turn.
const PASSAGES_PER_NOTE: usize = 3;
/// The closer look reorders notes only within tiers of this many, so the order does not depend on the limit or the page.
const TIER: usize = 50;
/// It takes in more passages of the leading notes than the [`PASSAGES_PER_NOTE`] of the rest.
const LEADING_NOTES: usize = 8;
const PASSAGES_PER_LEADER: usize = 8;
const FEEDBACK_NOTES: usize = 3;
/// Fewer notes than this are not worth waking another core for.
const NOTES_PER_TASK: usize = 2_000;

pub struct Search<'a> {
    pub query: &'a Query,
    /// Without it the search is by keyword, whatever the mode.
    pub meaning: Option<(&'a QueryVector, &'a Vectors)>,
    pub mode: Mode,
    pub by: Unit,
    /// By note id, from [`Filter::apply`](super::Filter::apply).
    pub allowed: &'a [bool],
    /// A filter may leave none of the notes that an approximate search finds.
    pub is_filtered: bool,
    pub limit: usize,
    pub today: Date,
    /// The day that the answer is to be true of, if that is another.
    pub as_of: Option<Date>,
    pub settings: SearchSettings,
    pub corrections: &'a Corrections,
    pub lifts: &'a [Lift],
}

/// A factor near 1 for what is known of the note at a path, apart from the query.
pub type Prior<'a> = &'a dyn Fn(&Run, &str) -> Result<f32>;

impl Search<'_> {
    /// Without a model, a semantic search has only keywords to go by.
    pub(super) fn uses_keywords(&self) -> bool {
        self.mode != Mode::Semantic || self.meaning.is_none()
    }
}

/// A passage with its score.
#[derive(Debug, Clone, Copy)]
pub struct Candidate<'a> {
    pub id: FileId,
    pub path: &'a str,
    pub score: f32,
    pub is_stale: bool,
    pub(super) evidence: Evidence,
    /// The superseded note whose place it has taken.
    pub(super) replaces: Option<FileId>,
    pub(super) superseded_by: Option<FileId>,
    pub(super) language: Language,
    pub(super) part: usize,
    pub(super) passage: u32,
    /// Its number within its note.
    pub ordinal: usize,
    /// How many of its note's passages rank above it.
    place: usize,
    pub(super) tier: usize,
}

impl<'a> Candidate<'a> {
    /// A note's first passage, with no score and no tier yet.
    pub(super) fn first_of(snapshot: &'a Snapshot<'_>, (part, run): RunAt, search: &Search<'_>) -> Result<Self> {
        let run = &snapshot.text().parts[part].runs()[run];
        Ok(Self {
            id: run.id,
            path: snapshot.catalog.path(run.id)?,
            score: 0.0,
            is_stale: run.is_stale(search.today),
            evidence: Evidence::default(),
            replaces: None,
            superseded_by: None,
            language: run.language,
            part,
            passage: run.passages.start,
            ordinal: 0,
            place: 0,
            tier: usize::MAX,
        })
    }

    pub(super) fn file(&self) -> FileRef<'a> {
        FileRef { path: self.path, id: self.id }
    }
}

pub struct Ranking<'a> {
    /// Best first.
    pub candidates: Vec<Candidate<'a>>,
    /// By note id, the score of its best passage, or zero.
    pub note_scores: Vec<f32>,
}

pub fn rank<'a>(
    snapshot: &'a Snapshot<'_>,
    search: &Search<'_>,
    keywords: &KeywordScores<'_>,
    prior: Prior<'_>,
) -> Result<Ranking<'a>> {
    let text = snapshot.text();
    let has_name = search.uses_keywords() && !search.query.words.is_empty();
    let mut named = if has_name { text.notes_with(Facet::Name(&search.query.text))? } else { Vec::new() };
    named.sort_unstable();
    let by_keyword = Scorer::new(text, search, keywords, None, &named);
    let Some((query, vectors)) = search.meaning else { return rank_by(snapshot, search, &by_keyword, prior) };
    let is_approximate = search.settings.is_approximate() && !search.is_filtered && search.query.quoted.is_empty();
    vectors.read(|view| {
        let meaning = if is_approximate {
            let count = search.limit.next_multiple_of(TIER);
            let mut notes =
                if search.mode == Mode::Semantic { Vec::new() } else { score_all(text, search, &by_keyword) };
            keep_best(&mut notes, 2 * count);
            MeaningScores::approximate(text, view, query, count, notes.into_iter().map(|it| it.1).collect())?
        } else {
            MeaningScores::exact(text, view, query)
        };
        rank_by(snapshot, search, &Scorer::new(text, search, keywords, Some(&meaning), &named), prior)
    })?
}

fn rank_by<'a>(
    snapshot: &'a Snapshot<'_>,
    search: &Search<'_>,
    scorer: &Scorer<'_>,
    prior: Prior<'_>,
) -> Result<Ranking<'a>> {
    let text = snapshot.text();
    let notes = score_all(text, search, scorer);
    let mut note_scores = vec![0.0; search.allowed.len()];
    for &(score, (part, run)) in &notes {
        note_scores[text.parts[part].runs()[run].id as usize] = score;
    }
    let best = best_notes(snapshot, search, notes)?;
    let feedback = scorer.meaning.map(|it| it.feedback(&best, FEEDBACK_NOTES));

    // Further passages are only needed if the notes cannot fill the page.
    let spare = if search.by == Unit::Passage && best.len() < search.limit { search.limit } else { 0 };
    let (mut candidates, mut further) = (Vec::new(), Vec::new());
    let mut shown = 0;
    for (at, &run_at) in best.iter().enumerate() {
        let (opening, first) =
            (Candidate { tier: shown / TIER, ..Candidate::first_of(snapshot, run_at, search)? }, candidates.len());
        shown += usize::from(!is_hidden(text, search, run_at));
        scorer.score_run(run_at, feedback.as_ref().map(|it| it[at]), |passage, score| {
            let ordinal = (passage - opening.passage) as usize;
            candidates.extend((score > 0.0).then_some(Candidate { score, passage, ordinal, ..opening }));
        });
        candidates[first..].sort_by(best_first);
        let looked_at =
            candidates.len().min(first + if at < LEADING_NOTES { PASSAGES_PER_LEADER } else { PASSAGES_PER_NOTE });
        further.extend(candidates.drain(looked_at..).take(spare));
    }
    if search.uses_keywords() && !weigh_wording(text, search.query, scorer, &mut candidates)? {
        return Ok(Ranking { candidates: Vec::new(), note_scores });
    }
    candidates.append(&mut further);
    for note in candidates.chunk_by_mut(|a, b| a.id == b.id) {
        let part = &text.parts[note[0].part];
        let factor = prior(&part.runs()[part.run_of(note[0].passage)], note[0].path)?;
        note.iter_mut().for_each(|it| it.score *= factor);
    }
    if !search.corrections.is_empty() {
        candidates.sort_by(best_first);
        corrections::replace(snapshot, search, scorer, &mut candidates)?;
    }
    if search.mode == Mode::Hybrid && search.settings.link_weight.0 > 0.0 {
        candidates.sort_by(best_first);
        links::lift(&snapshot.catalog, &mut candidates, search.settings.link_weight.0)?;
    }
    Ok(Ranking { candidates: in_turns(candidates, search), note_scores })
}

/// Each note that has a hit, with the score of its best.
fn score_all(text: &TextView, search: &Search<'_>, scorer: &Scorer<'_>) -> Vec<(f32, RunAt)> {
    let scored = |at @ (part, run): RunAt| {
        let mut best = 0.0_f32;
        if text.parts[part].live[run] && search.allowed[text.parts[part].runs()[run].id as usize] {
            scorer.score_run(at, None, |_, score| best = best.max(score));
        }
        (best > 0.0).then_some((best, at))
    };
    if let Some(shortlist) = scorer.meaning.and_then(|it| it.shortlist.as_ref()) {
        return shortlist.iter().copied().filter_map(scored).collect();
    }
    let runs_of = |part: usize| 0..text.parts[part].runs().len();
    if text.notes < 2 * NOTES_PER_TASK {
        return (0..text.parts.len())
            .flat_map(|part| runs_of(part).map(move |run| (part, run)))
            .filter_map(scored)
            .collect();
    }
    let in_part = |part| runs_of(part).into_par_iter().with_min_len(NOTES_PER_TASK).map(move |run| (part, run));
    (0..text.parts.len()).into_par_iter().flat_map(in_part).filter_map(scored).collect()
}

/// Adds the bonus for words that stand together. Tells whether any candidate is more than a chance match.
fn weigh_wording(
    text: &TextView,
    query: &Query,
    scorer: &Scorer<'_>,
    candidates: &mut [Candidate<'_>],
) -> Result<bool> {
    let mut is_known = !scorer.needs_evidence;
    candidates.sort_by_key(|it| (it.part, it.passage));
    for group in candidates.chunk_by_mut(|a, b| a.part == b.part) {
        let (at, part) = (group[0].part, &text.parts[group[0].part]);
        let wordings = scorer.keywords.wordings(at, &group.iter().map(|it| it.passage).collect::<Vec<_>>())?;
        for (candidate, wording) in group.iter_mut().zip(wordings) {
            let run_at = part.run_of(candidate.passage);
            let run = &part.runs()[run_at];
            candidate.score += scorer.keyword_weight * scorer.factor(run) * wording.pair_bonus;
            // Where the model can judge neither question nor note, any shared word has to do.
            let meaning = scorer.meaning.filter(|_| query.is_english || scorer.can_read(run));
            let similarity =
                meaning.and_then(|it| Some(0.5 * (it.of_passage(at, candidate.passage)? + it.of_note((at, run_at)))));
            let is_asked_for = scorer.is_named(run) || scorer.lift(run).is_some_and(|it| it.is_asked);
            candidate.evidence =
                Evidence { similarity, coverage: wording.coverage, words: query.words.len(), is_asked_for };
            is_known |= candidate.evidence.is_convincing(text.passages) && candidate.tier == 0;
        }
    }
    Ok(is_known)
}

/// The page's candidates in their final order.
fn in_turns<'a>(mut candidates: Vec<Candidate<'a>>, search: &Search<'_>) -> Vec<Candidate<'a>> {
    candidates.sort_by(|a, b| a.id.cmp(&b.id).then(best_first(a, b)));
    for note in candidates.chunk_by_mut(|a, b| a.id == b.id) {
        note.iter_mut().enumerate().for_each(|(place, it)| it.place = place);
    }
    candidates.retain(|it| search.by == Unit::Passage || it.place == 0);
    candidates
        .sort_by(|a, b| (a.place >= PASSAGES_PER_NOTE).cmp(&(b.place >= PASSAGES_PER_NOTE)).then(best_first(a, b)));
    candidates.truncate(search.limit);
    // A passage of a later tier, or one that only fills up the page, must not outscore those above it.
    let mut ceiling = f32::MAX;
    for candidate in &mut candidates {
        candidate.score = candidate.score.min(ceiling);
        ceiling = candidate.score;
    }
    candidates
}

fn best_first(a: &Candidate<'_>, b: &Candidate<'_>) -> std::cmp::Ordering {
    a.tier
        .cmp(&b.tier)
        .then(b.score.total_cmp(&a.score))
        .then_with(|| a.path.cmp(b.path))
        .then(a.ordinal.cmp(&b.ordinal))
}

/// Keeps the `count` best notes, and any that tie with the last.
fn keep_best(notes: &mut Vec<(f32, RunAt)>, count: usize) {
    if notes.len() > count {
        let last = notes.select_nth_unstable_by(count - 1, |a, b| b.0.total_cmp(&a.0)).1.0;
        notes.retain(|it| it.0 >= last);
    }
}

/// An archived note is scored only to give its place to the one that superseded it.
fn is_hidden(text: &TextView, search: &Search<'_>, (part, run): RunAt) -> bool {
    search.as_of.is_none() && !search.corrections.is_empty() && text.parts[part].runs()[run].archived
}

/// The notes of as many tiers as the page needs, best first. Ties go by path, so the order does not depend on past edits.
fn best_notes(snapshot: &Snapshot<'_>, search: &Search<'_>, mut notes: Vec<(f32, RunAt)>) -> Result<Vec<RunAt>> {
    let (text, count) = (snapshot.text(), search.limit.next_multiple_of(TIER));
    let mut hidden: Vec<_> = notes.extract_if(.., |it| is_hidden(text, search, it.1)).collect();
    keep_best(&mut notes, count);
    keep_best(&mut hidden, count);
    let named = |(score, at): (f32, RunAt)| Ok((score, snapshot.catalog.path(text.parts[at.0].runs()[at.1].id)?, at));
    let mut named = notes.into_iter().chain(hidden).map(named).collect::<Result<Vec<_>>>()?;
    named.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(b.1)));
    let mut shown = 0;
    let fits = |&at: &RunAt| {
        shown += usize::from(!is_hidden(text, search, at));
        shown <= count
    };
    Ok(named.into_iter().map(|it| it.2).take_while(fits).collect())
}
