//! The keyword index. tantivy stores one document a passage; the scoring is ours.
//!
//! A note's passages are always neighbours in one segment, so a note's own statistics follow from theirs
//! and no word is indexed twice.

pub mod analyzer;
mod builder;
mod directory;
pub mod facet;
mod language;
pub mod stems;
mod view;

use std::path::Path;

use tantivy::indexer::{IndexWriterOptions, LogMergePolicy};
use tantivy::schema::{FAST, Field, INDEXED, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::{IndexWriter, TantivyError, Term};

use self::analyzer::TantivyAnalyzer;
pub use self::builder::{Entry, NewSegment, SegmentBuilder};
use self::directory::UnsyncedDirectory;
pub use self::language::{Detected, Language, is_telltale};
pub use self::view::{Layout, Part, Positions, Run, RunAt, TextView};
use super::FileId;
use super::lmdb::Access;
use crate::error::{Error, Result};
use crate::note::provenance::DATE_FIELDS;

const ANALYZER: &str = "rootnote";
const VECTOR_KEY: &str = "vector_key";
const NOTE: &str = "note";
const LANGUAGE: &str = "language";
const FOREIGN: &str = "foreign";
const ARCHIVED: &str = "archived";
const CONFIDENCE: &str = "confidence";

#[derive(Clone, Copy)]
struct Fields {
    words: Field,
    vector_key: Field,
    /// One indexing of one note. A removal names it, and so can never hit the passages that replace it.
    batch: Field,
    // The rest stand on a note's first passage only.
    note: Field,
    facets: Field,
    language: Field,
    foreign: Field,
    archived: Field,
    confidence: Field,
    dates: [Field; 3],
}

pub struct TextIndex {
    index: tantivy::Index,
    fields: Fields,
}

impl TextIndex {
    pub fn open(folder: &Path, access: Access) -> Result<Self> {
        let indexed =
            |tokenizer, record| TextFieldIndexing::default().set_tokenizer(tokenizer).set_index_option(record);
        let text = |indexing| TextOptions::default().set_indexing_options(indexing);
        let mut schema = Schema::builder();
        let fields = Fields {
            words: schema.add_text_field("words", text(indexed(ANALYZER, IndexRecordOption::WithFreqsAndPositions))),
            vector_key: schema.add_u64_field(VECTOR_KEY, FAST),
            batch: schema.add_u64_field("batch", INDEXED),
            note: schema.add_u64_field(NOTE, FAST),
            facets: schema
                .add_text_field("facets", text(indexed("raw", IndexRecordOption::Basic).set_fieldnorms(false))),
            language: schema.add_u64_field(LANGUAGE, FAST),
            foreign: schema.add_bool_field(FOREIGN, FAST),
            archived: schema.add_bool_field(ARCHIVED, FAST),
            confidence: schema.add_f64_field(CONFIDENCE, FAST),
            dates: DATE_FIELDS.map(|name| schema.add_i64_field(name, FAST)),
        };
        // Nothing is stored, so compression would only cost a thread for each segment.
        let settings = tantivy::IndexSettings { docstore_compress_dedicated_thread: false, ..Default::default() };
        let index = tantivy::Index::builder().schema(schema.build()).settings(settings);
        let mut index = index.open_or_create(UnsyncedDirectory::open(folder, access)?)?;
        index.settings_mut().docstore_compress_dedicated_thread = false;
        index.tokenizers().register(ANALYZER, TantivyAnalyzer::default());
        Ok(Self { index, fields })
    }

    /// The committed state. What has not changed since `previous` is shared with it.
    pub fn view(&self, previous: Option<&TextView>) -> Result<TextView> {
        TextView::open(self, previous)
    }

    /// A builder for about this many notes.
    pub fn builder(&self, notes: usize) -> SegmentBuilder<'_> {
        SegmentBuilder::new(self, notes)
    }

    pub fn writer(&self) -> Result<TextWriter> {
        let writer = self.index.writer_with_options(IndexWriterOptions::builder().num_merge_threads(1).build())?;
        let mut policy = LogMergePolicy::default();
        policy.set_min_layer_size(200);
        policy.set_level_log_size(1.5);
        policy.set_min_num_segments(6);
        policy.set_del_docs_ratio_before_merge(0.3);
        writer.set_merge_policy(Box::new(policy));
        Ok(TextWriter { writer, batch: self.fields.batch })
    }
}

/// Removes passages, commits, and merges segments in the background.
pub struct TextWriter {
    writer: IndexWriter,
    batch: Field,
}

impl TextWriter {
    pub fn clear(&mut self) -> Result<()> {
        self.writer.delete_all_documents()?;
        Ok(())
    }

    pub fn remove(&mut self, id: FileId, generation: u32) {
        self.writer.delete_term(Term::from_field_u64(self.batch, batch_of(id, generation)));
    }

    pub fn commit(&mut self, segments: Vec<NewSegment>, generation: u32) -> Result<()> {
        for segment in segments {
            self.writer.add_segment(segment.0)?;
        }
        let mut commit = self.writer.prepare_commit()?;
        commit.set_payload(&generation.to_string());
        commit.commit()?;
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        Ok(self.writer.wait_merging_threads()?)
    }
}

fn batch_of(id: FileId, generation: u32) -> u64 {
    u64::from(generation) << 32 | u64::from(id)
}

impl From<TantivyError> for Error {
    fn from(cause: TantivyError) -> Self {
        use tantivy::directory::error::OpenWriteError;
        match &cause {
            TantivyError::IoError(io) | TantivyError::OpenWriteError(OpenWriteError::IoError { io_error: io, .. })
                if io.raw_os_error().is_some() =>
            {
                Self::io("write the index", io)
            }
            _ => Self::damaged(cause),
        }
    }
}
