//! One committed state of the keyword index, laid out for scoring.

use std::ops::Range;
use std::sync::{Arc, Weak};

use jiff::civil::Date;
use tantivy::columnar::Column;
use tantivy::directory::META_LOCK;
use tantivy::fieldnorm::FieldNormReader;
use tantivy::postings::{Postings, SegmentPostings};
use tantivy::schema::IndexRecordOption;
use tantivy::{Directory, DocSet, InvertedIndexReader, SegmentReader, TERMINATED, TantivyError, Term};

use super::facet::Facet;
use super::{ARCHIVED, CONFIDENCE, FOREIGN, Fields, LANGUAGE, Language, NOTE, TextIndex, VECTOR_KEY};
use crate::error::{Error, Result};
use crate::index::FileId;
use crate::index::vectors::VectorKey;
use crate::note::provenance::{DATE_FIELDS, Validity};

pub struct TextView {
    pub generation: u32,
    pub parts: Vec<Arc<Part>>,
    /// Like every total here, it counts only live notes, so scores do not depend on the history of edits.
    pub notes: usize,
    pub passages: usize,
    pub terms: u64,
    /// One more than the highest note id.
    pub id_limit: usize,
    /// Those of its notes besides English, and perhaps of some that were removed.
    pub languages: Vec<Language>,
}

/// One segment, with its deletions. Passages are numbered within it.
pub struct Part {
    reader: SegmentReader,
    fields: Fields,
    words: Arc<InvertedIndexReader>,
    layout: Arc<Layout>,
    /// Whether each run is still in the vault.
    pub live: Vec<bool>,
    totals: (usize, usize, u64),
}

/// The neighbouring passages of one note.
pub struct Run {
    pub id: FileId,
    pub passages: Range<u32>,
    /// In terms.
    pub length: u32,
    pub language: Language,
    /// In Latin script, and surely not English.
    pub is_foreign: bool,
    pub archived: bool,
    /// 1 unless the note says less.
    pub confidence: f32,
    pub validity: Validity,
    stale_after: Option<Date>,
}

/// A run of a part.
pub type RunAt = (usize, usize);

/// What never changes about a segment.
pub struct Layout {
    runs: Vec<Run>,
    run_of: Vec<u32>,
    length_codes: Vec<u8>,
    id_limit: usize,
    vector_keys: Column<VectorKey>,
    languages: Vec<Language>,
}

impl Run {
    pub fn is_stale(&self, today: Date) -> bool {
        self.stale_after.is_some_and(|last| last < today)
    }
}

pub(super) fn day_number(date: Date) -> i64 {
    i64::from(date.year()) * 10_000 + i64::from(date.month()) * 100 + i64::from(date.day())
}

fn date_of(number: i64) -> Option<Date> {
    Date::new((number / 10_000) as i16, (number / 100 % 100) as i8, (number % 100) as i8).ok()
}

impl TextView {
    pub(super) fn open(text: &TextIndex, previous: Option<&Self>) -> Result<Self> {
        // Keeps a finishing merge from removing the files that are about to be opened.
        let _files_stay = text.index.directory().acquire_lock(&META_LOCK).map_err(TantivyError::from)?;
        let stored = text.index.load_metas()?;
        let mut view = Self {
            generation: stored.payload.and_then(|it| it.parse().ok()).unwrap_or(0),
            parts: Vec::new(),
            notes: 0,
            passages: 0,
            terms: 0,
            id_limit: 0,
            languages: Vec::new(),
        };
        for meta in stored.segments {
            let earlier = previous.and_then(|it| it.parts.iter().find(|part| part.reader.segment_id() == meta.id()));
            let part = match earlier {
                Some(same) if same.reader.num_deleted_docs() == meta.num_deleted_docs() => Arc::clone(same),
                _ => Arc::new(Part::new(SegmentReader::open(&text.index.segment(meta))?, text.fields, earlier)?),
            };
            view.notes += part.totals.0;
            view.passages += part.totals.1;
            view.terms += part.totals.2;
            view.id_limit = view.id_limit.max(part.layout.id_limit);
            view.languages.extend(&part.layout.languages);
            view.parts.push(part);
        }
        view.languages.sort();
        view.languages.dedup();
        Ok(view)
    }

    pub fn live_runs(&self) -> impl Iterator<Item = &Run> {
        self.parts.iter().flat_map(|part| part.live_runs().map(|it| it.1))
    }

    /// Whether any live passage has `term`.
    pub fn has(&self, term: &str) -> Result<bool> {
        self.parts.iter().try_fold(false, |found, part| Ok(found || part.has(term)?))
    }

    /// About how many passages have `term`.
    pub fn frequency(&self, term: &str) -> Result<u32> {
        let in_part = |part: &Arc<Part>| part.words.doc_freq(&Term::from_field_text(part.fields.words, term));
        self.parts.iter().map(in_part).sum::<std::io::Result<_>>().map_err(Error::damaged)
    }

    pub fn notes_with(&self, facet: Facet<'_>) -> Result<Vec<FileId>> {
        let term = facet.term();
        self.notes_in_terms(&term, &format!("{term}\0"), |_| true)
    }

    /// The notes that have the field `key` with a value, in its compared form, that `accepts` takes.
    pub fn notes_where(&self, key: &str, accepts: impl Fn(&str) -> bool) -> Result<Vec<FileId>> {
        let start = Facet::Field(key, "").term();
        let end = format!("{}\u{1}", &start[..start.len() - 1]);
        self.notes_in_terms(&start, &end, |term| str::from_utf8(&term[start.len()..]).is_ok_and(&accepts))
    }

    fn notes_in_terms(&self, start: &str, end: &str, accepts: impl Fn(&[u8]) -> bool) -> Result<Vec<FileId>> {
        let mut notes = Vec::new();
        for part in &self.parts {
            let facets = part.reader.inverted_index(part.fields.facets)?;
            let mut terms = facets.terms().range().ge(start).lt(end).into_stream().map_err(Error::damaged)?;
            while terms.advance() {
                if !accepts(terms.key()) {
                    continue;
                }
                let mut postings = facets
                    .read_postings_from_terminfo(terms.value(), IndexRecordOption::Basic)
                    .map_err(Error::damaged)?;
                while postings.doc() != TERMINATED {
                    let run = part.run_of(postings.doc());
                    notes.extend(part.live[run].then_some(part.runs()[run].id));
                    postings.advance();
                }
            }
        }
        Ok(notes)
    }
}

impl Part {
    fn new(reader: SegmentReader, fields: Fields, earlier: Option<&Arc<Self>>) -> Result<Self> {
        let (layout, words) = match earlier {
            Some(earlier) => (Arc::clone(&earlier.layout), Arc::clone(&earlier.words)),
            None => (Arc::new(Layout::of(&reader, fields)?), reader.inverted_index(fields.words)?),
        };
        let live = layout.runs.iter().map(|run| !reader.is_deleted(run.passages.start)).collect();
        let mut part = Self { reader, fields, words, layout, live, totals: (0, 0, 0) };
        let add = |sum: (usize, usize, u64), (_, run): (usize, &Run)| {
            (sum.0 + 1, sum.1 + run.passages.len(), sum.2 + u64::from(run.length))
        };
        part.totals = part.live_runs().fold((0, 0, 0), add);
        Ok(part)
    }

    pub fn runs(&self) -> &[Run] {
        &self.layout.runs
    }

    pub fn live_runs(&self) -> impl Iterator<Item = (usize, &Run)> {
        self.runs().iter().enumerate().filter(|(at, _)| self.live[*at])
    }

    /// Deleted passages included.
    pub fn passage_count(&self) -> usize {
        self.layout.run_of.len()
    }

    pub fn run_of(&self, passage: u32) -> usize {
        self.layout.run_of[passage as usize] as usize
    }

    /// A passage's length in one byte, which [`Part::length_of_code`] turns into terms.
    pub fn length_code(&self, passage: u32) -> u8 {
        self.layout.length_codes[passage as usize]
    }

    pub fn length_of_code(code: u8) -> u32 {
        FieldNormReader::id_to_fieldnorm(code)
    }

    pub fn vector_key(&self, passage: u32) -> VectorKey {
        self.layout.vector_keys.first(passage).unwrap_or_default()
    }

    /// The same for as long as the segment lasts, whatever is deleted from it.
    pub fn layout(&self) -> Weak<Layout> {
        Arc::downgrade(&self.layout)
    }

    fn has(&self, term: &str) -> Result<bool> {
        let stored = self.words.doc_freq(&Term::from_field_text(self.fields.words, term)).map_err(Error::damaged)?;
        Ok(stored > self.reader.num_deleted_docs() || (stored > 0 && !self.postings(term)?.is_empty()))
    }

    /// Each live passage that has `term`, in order, with how often.
    pub fn postings(&self, term: &str) -> Result<Vec<(u32, u32)>> {
        let term = Term::from_field_text(self.fields.words, term);
        let blocks = self.words.read_block_postings(&term, IndexRecordOption::WithFreqs).map_err(Error::damaged)?;
        let Some(mut blocks) = blocks else { return Ok(Vec::new()) };
        let mut postings = Vec::with_capacity(blocks.doc_freq() as usize);
        while !blocks.docs().is_empty() {
            postings.extend(blocks.docs().iter().copied().zip(blocks.freqs().iter().copied()));
            blocks.advance();
        }
        if self.reader.has_deletes() {
            postings.retain(|&(passage, _)| !self.reader.is_deleted(passage));
        }
        Ok(postings)
    }

    /// A cursor over the positions of `term`, or `None` if no passage here has it.
    pub fn positions(&self, term: &str) -> Result<Option<Positions>> {
        let term = Term::from_field_text(self.fields.words, term);
        let postings = self.words.read_postings(&term, IndexRecordOption::WithFreqsAndPositions);
        Ok(postings.map_err(Error::damaged)?.map(Positions))
    }
}

/// Moves forward through the passages that have one term.
pub struct Positions(SegmentPostings);

impl Positions {
    /// The first passage from `passage` on that has the term.
    pub fn seek(&mut self, passage: u32) -> Option<u32> {
        let found = if self.0.doc() < passage { self.0.seek(passage) } else { self.0.doc() };
        (found != TERMINATED).then_some(found)
    }

    /// The term's positions in the passage that was last found.
    pub fn read(&mut self, positions: &mut Vec<u32>) {
        self.0.positions(positions);
    }
}

impl Layout {
    fn of(reader: &SegmentReader, fields: Fields) -> Result<Self> {
        let columns = reader.fast_fields();
        let (notes, archived, confidence) = (columns.u64(NOTE)?, columns.bool(ARCHIVED)?, columns.f64(CONFIDENCE)?);
        let dates = DATE_FIELDS.iter().map(|name| columns.i64(name)).collect::<tantivy::Result<Vec<_>>>()?;
        let date = |field: usize, passage: u32| dates[field].first(passage).and_then(date_of);
        let (language, foreign) = (columns.u64(LANGUAGE)?, columns.bool(FOREIGN)?);
        let lengths = reader.get_fieldnorms_reader(fields.words)?;
        let length_codes: Vec<u8> = (0..reader.max_doc()).map(|passage| lengths.fieldnorm_id(passage)).collect();
        let mut runs: Vec<Run> = Vec::new();
        let mut run_of = Vec::with_capacity(length_codes.len());
        for (passage, &code) in (0..).zip(&length_codes) {
            runs.extend(notes.first(passage).map(|id| Run {
                id: id as FileId,
                passages: passage..passage,
                length: 0,
                language: Language::from_code(language.first(passage).unwrap_or(0) as u8),
                is_foreign: foreign.first(passage).unwrap_or(false),
                archived: archived.first(passage).unwrap_or(false),
                confidence: confidence.first(passage).unwrap_or(1.0) as f32,
                stale_after: date(0, passage),
                validity: Validity { from: date(1, passage), to: date(2, passage) },
            }));
            let run = runs.last_mut().ok_or_else(|| Error::damaged("a passage has no note"))?;
            run.passages.end += 1;
            run.length += Part::length_of_code(code);
            run_of.push(runs.len() as u32 - 1);
        }
        let id_limit = runs.iter().map(|run| run.id as usize + 1).max().unwrap_or(0);
        let languages: foldhash::HashSet<_> = runs.iter().map(|run| run.language).collect();
        Ok(Self {
            runs,
            run_of,
            length_codes,
            id_limit,
            vector_keys: columns.u64(VECTOR_KEY)?,
            languages: languages.into_iter().filter(|&it| it != Language::ENGLISH).collect(),
        })
    }
}
