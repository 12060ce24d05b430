//! Fuses a passage's keyword and meaning scores into one.

use super::entities::Lift;
use super::keyword::KeywordScores;
use super::meaning::MeaningScores;
use super::{Mode, Search, evidence};
use crate::index::FileId;
use crate::index::text::{Run, RunAt, TextView};

/// What is left of meaning's weight for a query in a script that the model cannot read.
const UNREADABLE_QUERY: f32 = 0.04;
/// How far a note's cosines count if it is in a language that the model cannot read. They still see shared names.
const UNREADABLE_NOTE: f32 = 0.3;
/// The share of meaning that is closeness to the best notes.
const FEEDBACK_SHARE: f32 = 0.25;
/// Without a word of the query, a passage this far from its meaning is no hit.
const SIMILARITY_FLOOR: f32 = 0.25;
/// A question's best hit has to be convincing, so the rest can be held to less.
const QUESTION_FLOOR: f32 = 0.15;
/// Lifts an exact title, alias or identifier above anything that merely scores well.
const EXACT_BONUS: f32 = 1.0;
const STALE_FACTOR: f32 = 0.5;
const LEAST_SCORE: f32 = 1e-6;

pub struct Scorer<'a> {
    text: &'a TextView,
    search: &'a Search<'a>,
    pub keywords: &'a KeywordScores<'a>,
    pub meaning: Option<&'a MeaningScores<'a>>,
    pub keyword_weight: f32,
    /// Whether the model can read the query.
    trusts_meaning: bool,
    /// Whether there are no hits unless one is convincing.
    pub needs_evidence: bool,
    /// The notes whose title, alias or file name is the query. Sorted.
    named: &'a [FileId],
    floor: f32,
}

impl<'a> Scorer<'a> {
    pub fn new(
        text: &'a TextView,
        search: &'a Search<'a>,
        keywords: &'a KeywordScores<'a>,
        meaning: Option<&'a MeaningScores<'a>>,
        named: &'a [FileId],
    ) -> Self {
        let (by_keyword, by_meaning) = (search.settings.keyword_weight.0, search.settings.meaning_weight.0);
        let readable = if meaning.is_some_and(|it| it.query.is_multilingual) { 1.0 } else { search.query.readable };
        let meaning_weight = match (meaning, search.mode) {
            (None, _) => 0.0,
            (_, Mode::Semantic) => 1.0,
            _ => {
                by_meaning / (by_keyword + by_meaning)
                    * (UNREADABLE_QUERY + (1.0 - UNREADABLE_QUERY) * readable.powi(2))
            }
        };
        let trusts_meaning = meaning_weight > 0.0 && (search.mode == Mode::Semantic || readable >= 0.5);
        let needs_evidence = trusts_meaning
            && search.mode == Mode::Hybrid
            && search.query.length >= evidence::SHORTEST_QUESTION
            && search.query.quoted.is_empty()
            && !keywords.has_identifier;
        let floor = if needs_evidence { QUESTION_FLOOR } else { SIMILARITY_FLOOR };
        Self {
            needs_evidence,
            text,
            search,
            keywords,
            meaning,
            keyword_weight: 1.0 - meaning_weight,
            trusts_meaning,
            named,
            floor,
        }
    }

    pub fn can_read(&self, run: &Run) -> bool {
        !run.is_foreign || self.search.mode == Mode::Semantic || self.meaning.is_some_and(|it| it.query.is_multilingual)
    }

    pub fn is_named(&self, run: &Run) -> bool {
        self.named.binary_search(&run.id).is_ok()
    }

    pub fn factor(&self, run: &Run) -> f32 {
        let day = self.search.as_of.unwrap_or(self.search.today);
        if run.is_stale(day) || !run.validity.holds_on(day) { STALE_FACTOR } else { 1.0 }
    }

    #[inline]
    pub fn lift(&self, run: &Run) -> Option<Lift> {
        self.search.lifts.binary_search_by_key(&run.id, |it| it.id).ok().map(|at| self.search.lifts[at])
    }

    /// Hands `each` the score of the run's passages, which is zero for one that is no hit.
    #[inline]
    pub fn score_run(&self, at @ (part, run_at): RunAt, feedback: Option<f32>, mut each: impl FnMut(u32, f32)) {
        let note_keywords = self.keywords.of_note(part, run_at);
        let (run, literal) = (&self.text.parts[part].runs()[run_at], &self.keywords.parts[part]);
        let lift = self.lift(run).map_or(0.0, |it| it.bonus);
        if note_keywords == 0.0 && !self.trusts_meaning && lift == 0.0 {
            return;
        }
        let (slots, note_meaning) = self.meaning.map_or((&[][..], 0.0), |it| (it.slots(at), it.of_note(at)));
        let own_share = 0.5 * (1.0 - FEEDBACK_SHARE);
        let shared_meaning = own_share * note_meaning + FEEDBACK_SHARE * feedback.unwrap_or(note_meaning);
        let trust = if self.can_read(run) { 1.0 } else { UNREADABLE_NOTE };
        let uses_keywords = self.search.uses_keywords();
        let mut name_bonus = if self.is_named(run) { 2.0 * EXACT_BONUS } else { 0.0 };
        let factor = self.factor(run);
        for (ordinal, own_keywords) in self.keywords.of_passages(part, &run.passages).enumerate() {
            let passage = run.passages.start + ordinal as u32;
            let cosine = self.meaning.zip(slots.get(ordinal)).and_then(|(meaning, &slot)| meaning.of_slot(slot));
            let keywords = note_keywords + own_keywords;
            // Where the model has no say, a passage gets the meaning that is usual for its keyword score.
            let usual = 0.2 + 0.35 * keywords;
            let meaning =
                cosine.map_or(usual, |it| usual + trust * ((own_share * it + shared_meaning).max(0.0) - usual));
            let is_exact = uses_keywords && literal.exact.binary_search(&passage).is_ok();
            let bonus = lift + std::mem::take(&mut name_bonus) + if is_exact { EXACT_BONUS } else { 0.0 };
            let fused = self.keyword_weight * keywords + (1.0 - self.keyword_weight) * meaning + bonus;
            // Which passages are hits is as good as random, so a branch on it would cost more than all the rest.
            let is_hit = match &literal.quoted {
                Some(quoted) => quoted.binary_search(&passage).is_ok(),
                None => {
                    (uses_keywords & (own_keywords > 0.0))
                        | (self.trusts_meaning & (cosine.unwrap_or(0.0) >= self.floor))
                        | ((lift > 0.0) & (ordinal == 0))
                }
            };
            each(passage, std::hint::select_unpredictable(is_hit, factor * fused.max(LEAST_SCORE), 0.0));
        }
    }
}
