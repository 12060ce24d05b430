//! Finds the notes that a new one repeats, and merges a repeat into its original.

use serde::{Deserialize, Serialize};

use super::{Draft, Knowledge};
use crate::embed::QueryVector;
use crate::error::Result;
use crate::index::{Corrections, FileRef, Vectors};
use crate::note::edit::{self, fields};
use crate::note::likeness::{self, Trigrams};
use crate::note::provenance::SUPERSEDES;
use crate::note::{Note, names, sections};
use crate::records::items;
use crate::search::{self, Archived, Filter, KeywordScores, Mode, QUOTES, Query, Search, Unit};
use crate::vault::settings::SearchSettings;

/// From each of the two searches.
const CANDIDATES: usize = 8;
const MOST_NAMED: usize = 5;
const SEARCHED_BYTES: usize = 7_000;
const SEARCHED_WORDS: usize = 16;
/// A note that is this many times as long as another cannot overlap it enough.
const MOST_TIMES_LONGER: usize = 6;
/// A merge keeps both notes' values of these.
const UNITED_FIELDS: [&str; 7] = ["title", "tags", "tag", "aliases", "alias", "sources", "source"];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Similar {
    pub path: String,
    pub title: String,
    pub overlap: f64,
    /// Why it was not merged, where the overlap would do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept_apart: Option<String>,
}

impl Similar {
    pub fn is_repeated(&self, knowledge: &Knowledge<'_>) -> bool {
        self.overlap as f32 >= knowledge.settings.merge_from.0 && self.kept_apart.is_none()
    }
}

/// The notes that `new`, which is to be at `path`, overlaps, most first. `meaning` is that of its text's start.
pub fn similar_to(
    knowledge: &Knowledge<'_>,
    path: &str,
    new: &Note<'_>,
    meaning: Option<(&QueryVector, &Vectors)>,
) -> Result<Vec<Similar>> {
    let (snapshot, settings, body) = (knowledge.snapshot, &knowledge.settings, likeness::body(new));
    let trigrams = Trigrams::of(body);
    let mut similar = Vec::new();
    for file in if trigrams.is_too_short() { Vec::new() } else { candidates(knowledge, body, meaning)? } {
        if !names::is_note(file.path) || knowledge.shape(file.id)?.bytes > MOST_TIMES_LONGER * new.text.len() {
            continue;
        }
        let Ok(text) = snapshot.vault.read(file.path) else { continue };
        let old = Note::parse_for(new.app, file.path, &text);
        let overlap = trigrams.overlap(&Trigrams::of(likeness::body(&old)));
        if overlap >= settings.similar_from.0.min(settings.merge_from.0) {
            let kept_apart =
                if overlap >= settings.merge_from.0 { obstacle(knowledge, (file, &old), (path, new))? } else { None };
            let overlap = (f64::from(overlap) * 1e4).floor() / 1e4;
            similar.push(Similar { path: file.path.into(), title: old.title, overlap, kept_apart });
        }
    }
    similar.sort_by(|a, b| b.overlap.total_cmp(&a.overlap).then_with(|| a.path.cmp(&b.path)));
    let repeated = similar.iter().position(|it| it.is_repeated(knowledge));
    similar.truncate(MOST_NAMED.max(repeated.map_or(0, |at| at + 1)));
    Ok(similar)
}

/// The best notes for the text's rarest words, and those nearest to it in meaning.
fn candidates<'a>(
    knowledge: &Knowledge<'a>,
    body: &str,
    meaning: Option<(&QueryVector, &Vectors)>,
) -> Result<Vec<FileRef<'a>>> {
    let (snapshot, text) = (knowledge.snapshot, knowledge.snapshot.text());
    let Ok(all) = Query::parse(&body[..body.floor_char_boundary(SEARCHED_BYTES)].replace(QUOTES, " ")) else {
        return Ok(Vec::new());
    };
    let counted = all.words.iter().map(|word| Ok((text.frequency(&word.term)?, word)));
    let mut words = counted.collect::<Result<Vec<_>>>()?;
    words.retain(|it| it.0 > 0);
    words.sort_by_key(|it| it.0);
    let words = words.into_iter().take(SEARCHED_WORDS).map(|it| it.1.clone()).collect();
    let query = Query { words, pairs: Vec::new(), identifiers: Vec::new(), is_identifier: false, ..all };
    let keywords = KeywordScores::of(text, &query)?;
    let allowed = Filter { archived: Archived::HiddenUnlessSuperseded, ..Filter::default() }.apply(snapshot)?;
    let mut found = Vec::new();
    for meaning in [None].into_iter().chain(meaning.map(Some)) {
        let search = Search {
            query: &query,
            meaning,
            mode: if meaning.is_some() { Mode::Semantic } else { Mode::Keyword },
            by: Unit::Note,
            allowed: &allowed,
            is_filtered: false,
            limit: CANDIDATES,
            today: knowledge.today,
            as_of: None,
            settings: SearchSettings::default(),
            corrections: &Corrections::default(),
            lifts: &[],
        };
        let ranking = search::rank(snapshot, &search, &keywords, &|_, _| Ok(1.0))?;
        found.extend(ranking.candidates.iter().map(|it| FileRef { path: it.path, id: it.id }));
    }
    found.sort_unstable();
    found.dedup();
    Ok(found)
}

fn obstacle(
    knowledge: &Knowledge<'_>,
    (file, old): (FileRef<'_>, &Note<'_>),
    (path, new): (&str, &Note<'_>),
) -> Result<Option<String>> {
    let layout = &knowledge.snapshot.scope.layout;
    let why = match difference(old, new) {
        Some(difference) => return Ok(Some(difference)),
        None if knowledge.snapshot.corrections()?.is_superseded(file.id) => "it has been superseded",
        None if old.fields.provenance().validity.has_ended(knowledge.today) => "it has expired",
        None if !knowledge.share_a_repository(file.path, path) => "it is in another repository",
        None if layout.ring(file.path) != layout.ring(path) => "it is in another ring",
        None if !knowledge.biography(file)?.is_agents => "it is the person's own note",
        None => return Ok(None),
    };
    Ok(Some(why.into()))
}

/// Why two notes that overlap are not one fact, if they are not.
pub(super) fn difference(old: &Note<'_>, new: &Note<'_>) -> Option<String> {
    let differs = |key: &&String| {
        let bounds_it =
            ["valid_from", "valid_to", "archived", SUPERSEDES].iter().any(|it| it.eq_ignore_ascii_case(key));
        !UNITED_FIELDS.iter().any(|it| it.eq_ignore_ascii_case(key))
            && old.fields.get(key).map_or(bounds_it, |value| Some(value) != new.fields.get(key))
    };
    let in_fields =
        || new.fields.0.keys().find(differs).map(|key| format!("the field {} differs", names::shorten(key, 80)));
    likeness::distinction(old, new).map(|what| format!("{what} differs")).or_else(in_fields)
}

/// Gives the note at `path` whatever it lacks of `repeat`: paragraphs, title, tags, sources and other fields.
pub fn merge(draft: &mut Draft<'_>, path: &str, repeat: &Note<'_>) -> Result<()> {
    let (mut known, mut known_names, mut lacking) = (String::new(), Vec::new(), Vec::new());
    draft.edit(path, |note| {
        known = squeezed(note.text);
        known_names =
            [note.fields.aliases(), vec![note.title.clone()]].concat().iter().map(|it| names::fold(it)).collect();
        lacking = repeat.fields.0.iter().filter(|it| note.fields.get(it.0).is_none()).collect();
        let tags = [repeat.fields.list("tags"), repeat.fields.list("tag")].concat();
        edit::change_fields(note, path, |text| fields::retag(text, path, &tags, &[]))
    })?;
    for (key, value) in lacking.into_iter().filter(|it| !UNITED_FIELDS.iter().any(|key| key.eq_ignore_ascii_case(it.0)))
    {
        draft.set(path, key, value.clone())?;
    }
    let heading =
        repeat.sections.iter().find(|it| it.level > 0).filter(|it| it.level == 1).map(|it| it.heading.clone());
    for name in [repeat.title.clone()].into_iter().chain(heading).chain(repeat.fields.aliases()) {
        if !known_names.contains(&names::fold(&name)) {
            draft.add(path, "aliases", name.into())?;
        }
    }
    for sources in ["sources", "source"].into_iter().filter_map(|key| repeat.fields.get(key)) {
        let mut given = items(sources).iter().filter(|it| !it.is_null());
        given.try_for_each(|source| draft.add(path, "sources", source.clone()))?;
    }
    let body = sections::settled(likeness::body(repeat));
    // A code block may have blank lines in it.
    let pieces = if body.contains("```") || body.contains("~~~") { vec![&*body] } else { body.split("\n\n").collect() };
    let unknown: Vec<_> = pieces.into_iter().filter(|it| !says(&known, &squeezed(it))).collect();
    if unknown.is_empty() { Ok(()) } else { draft.append(path, &unknown.join("\n\n")) }
}

/// Whether `text` has `passage` as whole words: "Ask Anna" does not say "Ask Ann".
fn says(text: &str, passage: &str) -> bool {
    let is_whole = |(at, _): (usize, &str)| {
        !text[..at].ends_with(char::is_alphanumeric) && !text[at + passage.len()..].starts_with(char::is_alphanumeric)
    };
    passage.is_empty() || text.match_indices(passage).any(is_whole)
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
