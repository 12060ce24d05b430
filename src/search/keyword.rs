//! BM25 for every passage and for its note, from one pass over each term's postings.

use std::ops::Range;

use super::forms::Forms;
use super::query::{Phrase, Query};
use crate::error::Result;
use crate::index::text::{Part, Positions, TextView};

const K1: f32 = 1.2;
/// How much length counts against a note, and against a passage, whose length is mostly an accident of cutting.
const NOTE_B: f32 = 0.75;
const PASSAGE_B: f32 = 0.4;
/// The share of a passage's score that is its note's.
const NOTE_SHARE: f32 = 0.45;
const PAIR_WEIGHT: f32 = 0.4;
/// A pasted page has hundreds of words, and its first ones say as much about wording as all.
const MOST_WORDS: usize = 25;
const FEWEST_FOR_ANOTHER_CORE: usize = 10_000;

/// Scores are divided by the summed idf of the query's terms, so about 1 means "has every term".
/// Dividing by the best score instead would make the best of several weak matches look strong.
pub struct KeywordScores<'a> {
    text: &'a TextView,
    query: &'a Query,
    pub parts: Vec<PartScores>,
    /// Whether any passage has one of the query's identifiers.
    pub has_identifier: bool,
    /// Each word of the query, with its idf among passages.
    words: Vec<(Forms<'a>, f32)>,
    passage_idf_sum: f32,
    note_idf_sum: f32,
    /// BM25's length term for each passage length code.
    dampers: [f32; 256],
}

pub struct PartScores {
    passages: Vec<f32>,
    runs: Vec<f32>,
    /// With quotes in the query: the passages that have one, in notes that have all. Sorted.
    pub quoted: Option<Vec<u32>>,
    /// The passages that hold the identifier that is the whole query. Sorted.
    pub exact: Vec<u32>,
}

/// How a passage has the query's words.
pub struct Wording {
    /// For those that stand together in it too.
    pub pair_bonus: f32,
    /// Their share of the query's idf.
    pub coverage: f32,
}

impl<'a> KeywordScores<'a> {
    /// Works the scores out on another core while this one does `other`, if the vault is large enough for that to pay.
    pub fn during<T>(
        text: &'a TextView,
        query: &'a Query,
        other: Option<impl FnOnce() -> T>,
    ) -> (Result<Self>, Option<T>) {
        if other.is_none() || text.passages < FEWEST_FOR_ANOTHER_CORE {
            return (Self::of(text, query), other.map(|it| it()));
        }
        let mut scores = None;
        let done = rayon::in_place_scope(|scope| {
            scope.spawn(|_| scores = Some(Self::of(text, query)));
            other.map(|it| it())
        });
        (scores.expect("the scope waits for its task"), done)
    }

    pub fn of(text: &'a TextView, query: &'a Query) -> Result<Self> {
        let average = text.terms as f32 / text.passages.max(1) as f32;
        let blank = |part: &std::sync::Arc<Part>| {
            Ok(PartScores {
                passages: vec![0.0; part.passage_count()],
                runs: vec![0.0; part.runs().len()],
                quoted: (!query.quoted.is_empty()).then(|| quoted_passages(part, &query.quoted)).transpose()?,
                exact: Vec::new(),
            })
        };
        let mut scores = Self {
            text,
            query,
            parts: text.parts.iter().map(blank).collect::<Result<_>>()?,
            has_identifier: false,
            words: Vec::new(),
            passage_idf_sum: f32::MIN_POSITIVE,
            note_idf_sum: f32::MIN_POSITIVE,
            dampers: std::array::from_fn(|code| damper(Part::length_of_code(code as u8), average, PASSAGE_B)),
        };
        for word in &query.words {
            let forms = Forms::of(text, &word.term, &query.text[word.source.clone()]);
            let idf = scores.add(&text.parts.iter().map(|part| forms.postings(part)).collect::<Result<Vec<_>>>()?);
            scores.words.push((forms, idf));
        }
        for identifier in &query.identifiers {
            let postings =
                text.parts.iter().map(|part| phrase_postings(part, identifier)).collect::<Result<Vec<_>>>()?;
            if postings.iter().any(|it| !it.is_empty()) {
                scores.add(&postings);
                scores.has_identifier = true;
            }
            for (part, postings) in scores.parts.iter_mut().zip(postings).filter(|_| query.is_identifier) {
                part.exact = postings.into_iter().map(|it| it.0).collect();
            }
        }
        Ok(scores)
    }

    /// The note's part of the score of each of its passages.
    pub fn of_note(&self, part: usize, run: usize) -> f32 {
        self.parts[part].runs[run] * (NOTE_SHARE / self.note_idf_sum)
    }

    /// The own part of each of `passages`.
    pub fn of_passages(&self, part: usize, passages: &Range<u32>) -> impl Iterator<Item = f32> {
        let scale = (1.0 - NOTE_SHARE) / self.passage_idf_sum;
        self.parts[part].passages[passages.start as usize..passages.end as usize].iter().map(move |it| it * scale)
    }

    /// One for each of `passages`, which are sorted. Positions are slow to read, so only candidates get this.
    pub fn wordings(&self, part: usize, passages: &[u32]) -> Result<Vec<Wording>> {
        let (part, words) = (&self.text.parts[part], &self.words[..self.words.len().min(MOST_WORDS)]);
        let all_idf = words.iter().map(|it| it.1).sum::<f32>().max(f32::MIN_POSITIVE);
        let cursors_of = |forms: &Forms<'_>| forms.all().map(|term| part.positions(term)).collect();
        let mut cursors: Vec<Vec<Option<Positions>>> =
            words.iter().map(|it| cursors_of(&it.0)).collect::<Result<_>>()?;
        let mut positions = vec![Vec::new(); words.len()];
        let wording = |&passage: &u32| {
            let language = part.runs()[part.run_of(passage)].language;
            let mut present: Vec<Option<&mut Positions>> = (cursors.iter_mut().zip(words))
                .map(|(cursors, word)| cursors[word.0.place_of(language)].as_mut())
                .map(|cursor| cursor.and_then(|it| (it.seek(passage) == Some(passage)).then_some(it)))
                .collect();
            positions.iter_mut().for_each(Vec::clear);
            let mut bonus = 0.0;
            for &(first, second, gap) in &self.query.pairs {
                if [first, second].iter().any(|&at| present.get(at).is_none_or(Option::is_none)) {
                    continue;
                }
                for at in [first, second] {
                    if let Some(cursor) = present[at].as_mut().filter(|_| positions[at].is_empty()) {
                        cursor.read(&mut positions[at]);
                    }
                }
                let count =
                    positions[first].iter().filter(|&&at| positions[second].binary_search(&(at + gap)).is_ok()).count();
                bonus += (words[first].1 + words[second].1)
                    * saturate(count as u32, self.dampers[part.length_code(passage) as usize]);
            }
            let covered: f32 = present.iter().zip(words).filter(|it| it.0.is_some()).map(|it| it.1.1).sum();
            Wording { pair_bonus: PAIR_WEIGHT * bonus / self.passage_idf_sum, coverage: covered / all_idf }
        };
        Ok(passages.iter().map(wording).collect())
    }

    /// Adds one term, given its postings in each part. Returns its idf among passages.
    fn add(&mut self, postings: &[Vec<(u32, u32)>]) -> f32 {
        let text = self.text;
        let in_notes: Vec<_> = text.parts.iter().zip(postings).map(|(part, postings)| by_run(part, postings)).collect();
        let passage_idf = idf(postings.iter().map(Vec::len).sum(), text.passages);
        let note_idf = idf(in_notes.iter().map(Vec::len).sum(), text.notes);
        let average_note = text.terms as f32 / text.notes.max(1) as f32;
        for (at, (part, scores)) in text.parts.iter().zip(&mut self.parts).enumerate() {
            for &(passage, count) in &postings[at] {
                scores.passages[passage as usize] +=
                    passage_idf * saturate(count, self.dampers[part.length_code(passage) as usize]);
            }
            for &(run, count) in &in_notes[at] {
                scores.runs[run] += note_idf * saturate(count, damper(part.runs()[run].length, average_note, NOTE_B));
            }
        }
        self.passage_idf_sum += passage_idf;
        self.note_idf_sum += note_idf;
        passage_idf
    }
}

fn idf(having: usize, all: usize) -> f32 {
    (1.0 + (all.saturating_sub(having) as f32 + 0.5) / (having as f32 + 0.5)).ln()
}

fn damper(length: u32, average: f32, b: f32) -> f32 {
    K1 * (1.0 - b + b * length as f32 / average.max(1.0))
}

fn saturate(count: u32, damper: f32) -> f32 {
    count as f32 * (K1 + 1.0) / (count as f32 + damper)
}

/// Sums passages' counts into their notes'.
fn by_run(part: &Part, postings: &[(u32, u32)]) -> Vec<(usize, u32)> {
    let mut runs: Vec<(usize, u32)> = Vec::new();
    for &(passage, count) in postings {
        let run = part.run_of(passage);
        match runs.last_mut() {
            Some(last) if last.0 == run => last.1 += count,
            _ => runs.push((run, count)),
        }
    }
    runs
}

pub fn quoted_passages(part: &Part, phrases: &[Phrase]) -> Result<Vec<u32>> {
    let found = phrases.iter().map(|phrase| phrase_postings(part, phrase)).collect::<Result<Vec<_>>>()?;
    let runs: Vec<_> = found.iter().map(|postings| by_run(part, postings)).collect();
    let has_all =
        |&passage: &u32| runs.iter().all(|it| it.binary_search_by_key(&part.run_of(passage), |it| it.0).is_ok());
    let mut passages: Vec<u32> = found.iter().flatten().map(|it| it.0).filter(has_all).collect();
    passages.sort_unstable();
    passages.dedup();
    Ok(passages)
}

/// Each live passage that has `phrase`, in order, with how often.
fn phrase_postings(part: &Part, phrase: &Phrase) -> Result<Vec<(u32, u32)>> {
    let cursors = phrase.iter().map(|(_, term)| part.positions(term)).collect::<Result<Option<Vec<_>>>>()?;
    let Some(mut cursors) = cursors else { return Ok(Vec::new()) };
    let (mut postings, mut starts, mut positions) = (Vec::new(), Vec::new(), Vec::new());
    let mut passage = 0;
    'passages: loop {
        for cursor in &mut cursors {
            let Some(found) = cursor.seek(passage) else { return Ok(postings) };
            if found > passage {
                passage = found;
                continue 'passages;
            }
        }
        cursors[0].read(&mut starts);
        for (cursor, (offset, _)) in cursors.iter_mut().zip(phrase).skip(1) {
            cursor.read(&mut positions);
            starts.retain(|start| positions.binary_search(&(start + offset)).is_ok());
        }
        if !starts.is_empty() && part.live[part.run_of(passage)] {
            postings.push((passage, starts.len() as u32));
        }
        passage += 1;
    }
}
