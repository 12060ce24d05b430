//! Tags, where Obsidian sees them.

use std::ops::Range;

use super::fields::COMMAS;
use super::{Fields, Link, covers};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tag {
    /// Without the `#`.
    pub name: String,
    pub range: Range<usize>,
}

pub fn inline(text: &str, start: usize, opaque: &[Range<usize>], wikilinks: &[Link]) -> Vec<Tag> {
    let links: Vec<_> = wikilinks.iter().map(|link| link.range.clone()).collect();
    memchr::memchr_iter(b'#', &text.as_bytes()[start..])
        .map(|at| start + at)
        .filter(|&at| text[start..at].chars().next_back().is_none_or(char::is_whitespace))
        .filter(|&at| !covers(opaque, at) && !covers(&links, at))
        .filter_map(|at| {
            let name = text[at + 1..].split(|it| !is_tag_character(it)).next()?;
            is_valid(name).then(|| Tag { name: name.to_owned(), range: at..at + 1 + name.len() })
        })
        .collect()
}

/// The tags under `tags`, and under `tag`, which older Obsidian versions read.
pub fn in_fields(text: &str, yaml: &Range<usize>, fields: &Fields) -> Vec<Tag> {
    let mut tags = Vec::new();
    for key in ["tags", "tag"] {
        let is_one_string = fields.get(key).is_some_and(|it| it.is_string());
        let mut items = fields.list(key);
        items.retain(|it| !super::templates::has_placeholder(it));
        let names = items.iter().flat_map(|item| item.split(move |it: char| is_one_string && it.is_whitespace()));
        let mut searched = yaml.start;
        for name in names.map(|name| name.trim_start_matches('#')).filter(|name| !name.is_empty()) {
            if searched == yaml.start {
                let written_key = text[yaml.clone()].to_ascii_lowercase().find(&format!("{key}:"));
                searched += written_key.map_or(0, |at| at + key.len());
            }
            let found = text[searched..yaml.end].find(name).map(|at| searched + at);
            let range = found.map_or(searched..searched, |at| at..at + name.len());
            searched = range.end;
            tags.push(Tag { name: name.to_owned(), range });
        }
    }
    tags
}

/// The tags of a field that is one string, and not a list.
pub fn in_string(tags: &str) -> impl Iterator<Item = &str> {
    tags.split(|it: char| it.is_whitespace() || COMMAS.contains(&it)).filter(|it| !it.is_empty())
}

pub fn is_valid(name: &str) -> bool {
    name.chars().all(is_tag_character) && name.chars().any(|it| !it.is_ascii_digit())
}

fn is_tag_character(character: char) -> bool {
    match character {
        '_' | '-' | '/' => true,
        // The joiner holds emoji together, though it lies among the general punctuation.
        '\u{200d}' => true,
        '\u{2000}'..='\u{206f}' | '\u{2e00}'..='\u{2e7f}' => false,
        _ if character.is_ascii() => character.is_ascii_alphanumeric(),
        _ => !character.is_whitespace(),
    }
}
