//! Turns ranked passages into cited hits. Their text comes from the files, since the index holds none.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::evidence::Evidence;
use super::rank::Candidate;
use super::{Origin, Query, Trusted};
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
    /// Who last wrote the section through rootnote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
    #[serde(flatten)]
    pub origin: Origin,
    #[serde(flatten)]
    pub trusted: Trusted,
    /// The superseded notes in whose place it stands.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replaces: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub superseded_by: Option<String>,
    #[serde(skip)]
    pub evidence: Evidence,
}

impl Hit {
    /// Whether it may no longer hold.
    pub fn is_outdated(&self) -> bool {
        self.stale || self.origin.expired || self.superseded_by.is_some()
    }
}

/// A note as it is on disk now.
struct Source {
    content: Content,
    title: String,
    origin: Origin,
    outline: Outline,
    /// Set if the note was saved after the snapshot: each passage's key, by which it is found again.
    moved: Option<Vec<u64>>,
}

/// One entry for each candidate, which is `None` if its text has left the vault since the snapshot.
pub fn cite(
    snapshot: &Snapshot<'_>,
    query: &Query,
    candidates: &[Candidate<'_>],
    today: Date,
    check_of: CheckOf<'_>,
) -> Result<Vec<Option<Hit>>> {
    let path_of = |id: Option<FileId>| id.map(|id| snapshot.catalog.path(id).map(str::to_owned)).transpose();
    let mut sources: HashMap<FileId, Option<Source>> = HashMap::default();
    let mut hit_for = |candidate: &Candidate<'_>| {
        let source = match sources.entry(candidate.id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Source::read(snapshot, candidate, today)?),
        };
        let Some(source) = source else { return Ok(None) };
        let key = snapshot.text().parts[candidate.part].vector_key(candidate.passage);
        let ordinal =
            source.moved.as_ref().map_or(Some(candidate.ordinal), |keys| keys.iter().position(|&it| it == key));
        let (replaces, superseded_by) =
            (path_of(candidate.replaces)?.into_iter().collect(), path_of(candidate.superseded_by)?);
        let hit = ordinal.and_then(|ordinal| source.hit(candidate, ordinal, query, check_of));
        let ring = snapshot.scope.layout.ring(candidate.path) as u8;
        let cite = |hit: &Hit| Citation::new(ring, source.content.version, hit.lines).to_string();
        Ok(hit.map(|hit| Hit { cite: cite(&hit), replaces, superseded_by, ..hit }))
    };
    candidates.iter().map(&mut hit_for).collect()
}

impl Source {
    fn read(snapshot: &Snapshot<'_>, candidate: &Candidate<'_>, today: Date) -> Result<Option<Self>> {
        let Ok(content) = snapshot.content(candidate.path) else { return Ok(None) };
        let is_as_indexed = content.version == snapshot.catalog.file(candidate.id)?.version;
        let (title, provenance, outline, moved) =
            if let Some(note) = snapshot.catalog.note(candidate.id)?.filter(|_| is_as_indexed) {
                (note.title, note.provenance, snapshot.catalog.outline(candidate.id)?, None)
            } else {
                let note = content.parse(snapshot.catalog.app, candidate.path);
                let passages = note.passages();
                let keys = index::keys_of(&note, &passages);
                (note.title.clone(), note.fields.provenance(), Outline::of(&note, &passages), Some(keys))
            };
        Ok(Some(Self { content, title, origin: Origin::of(provenance, today), outline, moved }))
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
            cite: String::new(),
            check: check_of(candidate.path, &|| {
                sections::hash(self.outline.section_text(&self.content.markdown, section).unwrap_or_default())
            }),
            stale: candidate.is_stale,
            actor: None,
            origin: self.origin.clone(),
            trusted: Trusted::default(),
            replaces: Vec::new(),
            superseded_by: None,
            evidence: candidate.evidence,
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
