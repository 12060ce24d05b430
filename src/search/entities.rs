//! The notes that a query names, and what is related to them.

use std::ops::Range;

use jiff::civil::Date;

use super::Query;
use crate::error::Result;
use crate::index::text::Language;
use crate::index::text::analyzer::is_unspaced;
use crate::index::{CatalogView, FileId, FileRef, Filing, Relation, entity_key};
use crate::note::provenance::SUPERSEDES;

/// In words, or in characters of a script without spaces.
const LONGEST_NAME: usize = 6;
const MOST_UNITS: usize = 48;
const MOST_ENTITIES: usize = 4;
/// A note that more others point to is a category, and says little about any of them.
const MOST_INWARD: usize = 64;
/// What an entity's relations share of the score. Those that the query asks for by name share twice that again.
const LIFT: f32 = 0.15;

#[derive(Default)]
pub struct Related<'a> {
    /// Those that hold on the day. The ones that were asked for come first.
    pub relations: Vec<Relation<'a>>,
    /// Sorted by note.
    pub lifts: Vec<Lift>,
}

#[derive(Debug, Clone, Copy)]
pub struct Lift {
    pub id: FileId,
    pub bonus: f32,
    /// Whether the query names the relation too, so that this note is its answer.
    pub is_asked: bool,
}

pub fn related<'a>(catalog: &'a CatalogView<'_>, query: &Query, day: Date) -> Result<Related<'a>> {
    let mut related = Related::default();
    if !catalog.has_any(Filing::Relation)? {
        return Ok(related);
    }
    let mut unasked = Vec::new();
    for entity in named(catalog, query)? {
        let mut relations = catalog.relations_of(entity, MOST_INWARD, day)?;
        relations.retain(|it| it.provenance.validity.holds_on(day) && !it.name.eq_ignore_ascii_case(SUPERSEDES));
        let is_asked = |it: &Relation<'_>| !query.matches(&it.name.replace('_', " "), Language::ENGLISH).is_empty();
        let (asked, others): (Vec<_>, Vec<_>) = relations.into_iter().partition(is_asked);
        for (relations, is_asked) in [(&asked, true), (&others, false)] {
            let bonus = if is_asked { 2.0 } else { 1.0 } * LIFT / (relations.len() as f32).sqrt();
            let other_ends = relations.iter().flat_map(|it| [Some(it.from), it.to.file()]).flatten();
            related.lifts.extend(other_ends.filter(|it| it.id != entity.id).map(|it| Lift {
                id: it.id,
                bonus,
                is_asked,
            }));
        }
        related.relations.extend(asked);
        unasked.extend(others);
    }
    related.relations.append(&mut unasked);
    related.lifts.sort_by(|a, b| a.id.cmp(&b.id).then(b.bonus.total_cmp(&a.bonus)));
    related.lifts.dedup_by_key(|it| it.id);
    Ok(related)
}

/// The notes whose title, alias or file name stands in the query. Of names that overlap, the first and longest counts.
fn named<'a>(catalog: &'a CatalogView<'_>, query: &Query) -> Result<Vec<FileRef<'a>>> {
    let units = units(&query.text);
    let keys: Vec<_> = units.iter().map(|it| entity_key(&query.text[it.clone()])).collect();
    let (mut entities, mut first) = (Vec::new(), 0);
    while first < units.len() && entities.len() < MOST_ENTITIES {
        let mut next = first + 1;
        for end in (first + 1..=units.len().min(first + LONGEST_NAME)).rev() {
            let span = units[first].start..units[end - 1].end;
            let says_something = query.words.iter().any(|it| it.source.start < span.end && span.start < it.source.end);
            let ids =
                if says_something { catalog.filed(Filing::Entity, &keys[first..end].concat())? } else { Vec::new() };
            // A name such as "Overview" stands for no one thing.
            if (1..=MOST_ENTITIES).contains(&ids.len()) {
                let mut files = ids.into_iter().map(|id| catalog.file_ref(id)).collect::<Result<Vec<_>>>()?;
                files.retain(|it| !entities.contains(it));
                files.sort_unstable();
                entities.append(&mut files);
                next = end;
                break;
            }
        }
        first = next;
    }
    Ok(entities)
}

fn units(text: &str) -> Vec<Range<usize>> {
    let mut units: Vec<Range<usize>> = Vec::new();
    for (at, character) in text.char_indices().filter(|it| !it.1.is_whitespace() && !"-_/.,'’".contains(it.1)) {
        let end = at + character.len_utf8();
        match units.last_mut() {
            Some(last) if last.end == at && !is_unspaced(character) && !text[..at].ends_with(is_unspaced) => {
                last.end = end
            }
            _ => units.push(at..end),
        }
    }
    units.retain(|it| text[it.clone()].contains(char::is_alphanumeric));
    units.truncate(MOST_UNITS);
    units
}
