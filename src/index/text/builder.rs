//! Writes notes into new segments on the calling thread, with no queue of parsed notes in between.

use tantivy::index::SegmentMeta;
use tantivy::indexer::{AddOperation, SegmentWriter};
use tantivy::{Segment, TantivyDocument};

use super::analyzer::with_language;
use super::{Detected, TextIndex, batch_of, facet};
use crate::error::Result;
use crate::index::FileId;
use crate::index::vectors::{VectorKey, keys_of};
use crate::note::provenance::Provenance;
use crate::note::{Note, Passage, Version};

/// A segment is closed once building it takes this much memory.
const MEMORY_BUDGET: usize = 40 << 20;

/// What the text index takes from one note.
pub struct Entry {
    passages: Vec<([String; 2], VectorKey)>,
    facets: Vec<String>,
    detected: Detected,
    archived: bool,
    confidence: Option<f64>,
    /// In the order of `DATE_FIELDS`.
    dates: [Option<jiff::civil::Date>; 3],
}

impl Entry {
    pub fn of(path: &str, version: Version, note: &Note<'_>, passages: &[Passage], is_prose: bool) -> Self {
        let keywords = passages.iter().enumerate().map(|(at, passage)| note.keywords(passage, at == 0));
        let Provenance { confidence, validity, .. } = note.fields.provenance();
        Self {
            passages: keywords.zip(keys_of(note, passages)).collect(),
            facets: facet::terms_of(path, version, note),
            detected: if is_prose { Detected::of(&note.sample(passages)) } else { Detected::default() },
            archived: note.fields.archived(),
            confidence,
            dates: [note.fields.stale_after(), validity.from, validity.to],
        }
    }
}

/// A segment on disk that is not yet part of the index.
pub struct NewSegment(pub(super) SegmentMeta);

pub struct SegmentBuilder<'a> {
    text: &'a TextIndex,
    /// tantivy sizes its table of terms by this, and clearing a large one would be most of a small edit's cost.
    expected_memory: usize,
    open: Option<(Segment, SegmentWriter)>,
    finished: Vec<NewSegment>,
}

impl<'a> SegmentBuilder<'a> {
    pub(super) fn new(text: &'a TextIndex, notes: usize) -> Self {
        Self { text, expected_memory: (notes * 20_000).clamp(200_000, 8 << 20), open: None, finished: Vec::new() }
    }

    pub fn add(&mut self, id: FileId, generation: u32, entry: Entry) -> Result<()> {
        let fields = self.text.fields;
        if self.open.is_none() {
            let segment = self.text.index.new_segment();
            self.open = Some((segment.clone(), SegmentWriter::for_segment(self.expected_memory, segment)?));
        }
        let (_, writer) = self.open.as_mut().expect("a segment was just opened");
        for (at, (texts, key)) in entry.passages.iter().enumerate() {
            let mut document = TantivyDocument::new();
            texts.iter().for_each(|text| document.add_text(fields.words, with_language(entry.detected.language, text)));
            document.add_u64(fields.vector_key, *key);
            document.add_u64(fields.batch, batch_of(id, generation));
            if at == 0 {
                document.add_u64(fields.note, id.into());
                entry.facets.iter().for_each(|term| document.add_text(fields.facets, term));
                document.add_u64(fields.language, entry.detected.language.code().into());
                if entry.detected.is_foreign {
                    document.add_bool(fields.foreign, true);
                }
                if entry.archived {
                    document.add_bool(fields.archived, true);
                }
                if let Some(confidence) = entry.confidence {
                    document.add_f64(fields.confidence, confidence);
                }
                for (field, date) in fields.dates.into_iter().zip(entry.dates) {
                    date.inspect(|&date| document.add_i64(field, super::view::day_number(date)));
                }
            }
            writer.add_document(AddOperation { opstamp: 0, document })?;
        }
        if writer.mem_usage() > MEMORY_BUDGET {
            self.close_segment()?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<NewSegment>> {
        self.close_segment()?;
        Ok(self.finished)
    }

    fn close_segment(&mut self) -> Result<()> {
        let Some((segment, writer)) = self.open.take() else { return Ok(()) };
        let passages = writer.max_doc();
        writer.finalize()?;
        let meta = segment.with_max_doc(passages).meta().clone();
        meta.untrack_temp_docstore();
        self.finished.push(NewSegment(meta));
        Ok(())
    }
}
