//! BM25 for every passage and for its note, from one pass over each term's postings.

use super::query::{Phrase, Query};
use crate::error::Result;
use crate::index::text::{Part, TextView};

const K1: f32 = 1.2;
const B: f32 = 0.75;
const PAIR_WEIGHT: f32 = 0.2;
/// A pasted page has hundreds of pairs, and its first ones do as well as all.
const MOST_PAIRS: usize = 24;

/// Scores are divided by the summed idf of the query's terms, so about 1 means "has every term".
/// Dividing by the best score instead would make the best of several weak matches look strong.
pub struct KeywordScores<'a> {
    text: &'a TextView,
    query: &'a Query,
    pub parts: Vec<PartScores>,
    idf: Vec<f32>,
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

impl<'a> KeywordScores<'a> {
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
            idf: Vec::new(),
            passage_idf_sum: f32::MIN_POSITIVE,
            note_idf_sum: f32::MIN_POSITIVE,
            dampers: std::array::from_fn(|code| damper(Part::length_of_code(code as u8), average)),
        };
        for term in &query.terms {
            let idf = scores.add(&text.parts.iter().map(|part| part.postings(term)).collect::<Result<Vec<_>>>()?);
            scores.idf.push(idf);
        }
        for identifier in &query.identifiers {
            let postings =
                text.parts.iter().map(|part| phrase_postings(part, identifier)).collect::<Result<Vec<_>>>()?;
            if postings.iter().any(|it| !it.is_empty()) {
                scores.add(&postings);
            }
            for (part, postings) in scores.parts.iter_mut().zip(postings).filter(|_| query.is_identifier) {
                part.exact = postings.into_iter().map(|it| it.0).collect();
            }
        }
        Ok(scores)
    }

    /// The note's half of the score of each of its passages.
    pub fn of_note(&self, part: usize, run: usize) -> f32 {
        self.parts[part].runs[run] * (0.5 / self.note_idf_sum)
    }

    /// The passage's own half.
    pub fn of_passage(&self, part: usize, passage: u32) -> f32 {
        self.parts[part].passages[passage as usize] * (0.5 / self.passage_idf_sum)
    }

    /// The bonus of each of `passages`, which are sorted, for query words that stand together in it too.
    /// Positions are slow to read, so only candidates get it.
    pub fn of_pairs(&self, part: usize, passages: &[u32]) -> Result<Vec<f32>> {
        let pairs = &self.query.pairs[..self.query.pairs.len().min(MOST_PAIRS)];
        let part = &self.text.parts[part];
        let used = pairs.iter().map(|pair| pair.0.max(pair.1) + 1).max().unwrap_or(0);
        let mut cursors =
            self.query.terms[..used].iter().map(|term| part.positions(term)).collect::<Result<Vec<_>>>()?;
        let (mut present, mut positions) = (vec![false; used], vec![Vec::new(); used]);
        let bonus = |&passage: &u32| {
            for (at, cursor) in cursors.iter_mut().enumerate() {
                present[at] = cursor.as_mut().is_some_and(|it| it.seek(passage) == Some(passage));
                positions[at].clear();
            }
            let mut bonus = 0.0;
            for &(first, second, gap) in pairs.iter().filter(|pair| present[pair.0] && present[pair.1]) {
                for at in [first, second] {
                    if let Some(cursor) = cursors[at].as_mut().filter(|_| positions[at].is_empty()) {
                        cursor.read(&mut positions[at]);
                    }
                }
                let count =
                    positions[first].iter().filter(|&&at| positions[second].binary_search(&(at + gap)).is_ok()).count();
                bonus += (self.idf[first] + self.idf[second])
                    * saturate(count as u32, self.dampers[part.length_code(passage) as usize]);
            }
            PAIR_WEIGHT * bonus / self.passage_idf_sum
        };
        Ok(passages.iter().map(bonus).collect())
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
                scores.runs[run] += note_idf * saturate(count, damper(part.runs()[run].length, average_note));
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

fn damper(length: u32, average: f32) -> f32 {
    K1 * (1.0 - B + B * length as f32 / average.max(1.0))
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

fn quoted_passages(part: &Part, phrases: &[Phrase]) -> Result<Vec<u32>> {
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
