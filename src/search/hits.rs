//! Turns ranked passages into cited hits. Their text comes from the files, since the index holds none.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Query;
use super::rank::Candidate;
use crate::error::Result;
use crate::index::text::Language;
use crate::index::{self, FileId, Outline, Snapshot};
use crate::note::{Citation, Content, Passage, front_matter, sections};

/// Front matter up to this size is shown when that is where the match lies.
const LONGEST_SHOWN_FIELDS: usize = 2_000;

/// Who has verified a section as it now reads.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Checked {
    #[default]
    No,
    Agent,
    Human,
}

/// A check is a claim, so it is shown with its author.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Check {
    pub checked: Checked,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checked_by: Option<String>,
}

/// Finds the check of a section in the note at a path, given a way to work out the section's hash.
pub type CheckOf<'a> = &'a dyn Fn(&str, &dyn Fn() -> String) -> Check;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Hit {
    pub path: String,
    pub title: String,
    pub section: String,
    /// The headings above the passage, without the title.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trail: Vec<String>,
    pub lines: [u32; 2],
    pub text: String,
    pub score: f64,
    pub cite: String,
    #[serde(flatten)]
    pub check: Check,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stale: bool,
}

/// A note as it is on disk now.
struct Source {
    content: Content,
    title: String,
    outline: Outline,
    /// Set if the note was saved after the snapshot: each passage's key, by which it is found again.
    moved: Option<Vec<u64>>,
}

/// One entry for each candidate, which is `None` if its text has left the vault since the snapshot.
pub fn cite(
    snapshot: &Snapshot<'_>,
    query: &Query,
    candidates: &[Candidate<'_>],
    check_of: CheckOf<'_>,
) -> Result<Vec<Option<Hit>>> {
    let mut sources: HashMap<FileId, Option<Source>> = HashMap::default();
    let mut hit_for = |candidate: &Candidate<'_>| {
        let source = match sources.entry(candidate.id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Source::read(snapshot, candidate)?),
        };
        let Some(source) = source else { return Ok(None) };
        let key = snapshot.text().parts[candidate.part].vector_key(candidate.passage);
        let ordinal =
            source.moved.as_ref().map_or(Some(candidate.ordinal), |keys| keys.iter().position(|&it| it == key));
        Ok(ordinal.and_then(|ordinal| source.hit(candidate, ordinal, query, check_of)))
    };
    candidates.iter().map(&mut hit_for).collect()
}

impl Source {
    fn read(snapshot: &Snapshot<'_>, candidate: &Candidate<'_>) -> Result<Option<Self>> {
        let Ok(content) = snapshot.content(candidate.path) else { return Ok(None) };
        let (title, outline, moved) = if content.version == snapshot.catalog.file(candidate.id)?.version {
            (snapshot.catalog.title(candidate.id)?.to_owned(), snapshot.catalog.outline(candidate.id)?, None)
        } else {
            let note = content.parse(snapshot.catalog.app, candidate.path);
            let passages = note.passages();
            let keys = index::keys_of(&note, &passages);
            (note.title.clone(), Outline::of(&note, &passages), Some(keys))
        };
        Ok(Some(Self { content, title, outline, moved }))
    }

    fn hit(&self, candidate: &Candidate<'_>, ordinal: usize, query: &Query, check_of: CheckOf<'_>) -> Option<Hit> {
        let Passage { section, mut range } = self.outline.passages.get(ordinal)?.clone();
        if ordinal == 0 && self.matches_only_in_fields(&range, query, candidate.language) {
            range.start = self.content.markdown.find('-')?;
        }
        let lines = self.content.lines_up_to(range.end).span(&range);
        let mut trail: Vec<_> = self.outline.lineage(section).filter(|it| !it.is_empty()).map(str::to_owned).collect();
        trail.pop_if(|outermost| *outermost == self.title);
        trail.reverse();
        Some(Hit {
            path: candidate.path.to_owned(),
            title: self.title.clone(),
            section: self.outline.section_id(section),
            trail,
            lines,
            text: self.content.markdown.get(range)?.to_owned(),
            score: (f64::from(candidate.score) * 1e4).round() / 1e4,
            cite: Citation::new(self.content.version, lines).to_string(),
            check: check_of(candidate.path, &|| {
                sections::hash(self.outline.section_text(&self.content.markdown, section).unwrap_or_default())
            }),
            stale: candidate.is_stale,
        })
    }

    /// Field values are indexed with a note's first passage, which then does not show why it was found.
    fn matches_only_in_fields(&self, passage: &std::ops::Range<usize>, query: &Query, language: Language) -> bool {
        let yaml = front_matter::locate(&self.content.markdown).yaml;
        let has_match = |text: &str| !query.matches(text, language).is_empty();
        !yaml.is_empty()
            && (yaml.end..LONGEST_SHOWN_FIELDS).contains(&passage.start)
            && !has_match(&self.title)
            && !has_match(&self.content.markdown[passage.clone()])
            && has_match(&self.content.markdown[yaml])
    }
}
