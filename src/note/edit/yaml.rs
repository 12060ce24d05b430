//! Where the entries of front matter are written, and how a value is spelt.

use std::ops::Range;
use std::str::FromStr;

use serde_json::Value;
use yaml_edit::{YamlFile, YamlNode};

use crate::note::front_matter::{self, line_ranges};
use crate::note::{dates, templates};

/// One top-level key. Its ranges are in the file.
pub struct Entry {
    pub key: String,
    /// Its whole lines.
    pub lines: Range<usize>,
    pub after_colon: usize,
    /// Empty for a key with no value.
    pub value: Range<usize>,
    /// The items, if the value is a list.
    pub items: Option<Vec<Range<usize>>>,
}

/// `None` if the text is not a mapping that can be edited in place.
pub fn entries(text: &str, yaml: &Range<usize>) -> Option<Vec<Entry>> {
    // The parser takes a lone CR for text. One byte stands for another, so the offsets hold.
    let source = &text[yaml.clone()];
    let source = if source.contains('\n') { source.to_owned() } else { source.replace('\r', "\n") };
    let filler = |found: &regex::Captures<'_>| "x".repeat(found[0].len());
    let source = front_matter::without_tabs(&templates::PLACEHOLDER.replace_all(&source, filler));
    let file = YamlFile::from_str(&source).ok()?;
    let Some(mapping) = file.document().and_then(|document| document.as_mapping()) else { return Some(Vec::new()) };
    let range_of = |node: &YamlNode| {
        let range = node.byte_range();
        let written = source.get(range.start as usize..range.end as usize)?;
        let start = yaml.start + range.end as usize - written.trim_start().len();
        let mut end = start + written.trim().len();
        // A collection's node runs on over the comments that follow it.
        if !node.is_scalar() {
            let is_content = |line: &Range<usize>| {
                !text[line.clone()].trim().is_empty() && !text[line.clone()].trim_start().starts_with('#')
            };
            end = line_ranges(&text[..end], start)
                .filter(is_content)
                .last()
                .map_or(start, |line| line.start + text[line].trim_end().len());
        }
        Some(start..end)
    };
    let entry = |entry: yaml_edit::MappingEntry| {
        let key_node = entry.key_node()?;
        let key = range_of(&key_node)?;
        let after_colon = key.end + text[key.end..yaml.end].find(':')? + 1;
        let node = entry.value_node();
        let mut value =
            node.as_ref().and_then(range_of).filter(|it| !it.is_empty()).unwrap_or(after_colon..after_colon);
        let sequence = node.as_ref().and_then(YamlNode::as_sequence);
        let items = sequence.and_then(|it| it.values().map(|item| range_of(&item)).collect::<Option<Vec<_>>>());
        if let Some(items) = items.as_ref().filter(|_| text[value.clone()].starts_with('[')) {
            let last = items.last().map_or(value.start, |it| it.end);
            value.end = last + text[last..yaml.end].find(']')? + 1;
        }
        let lines = whole_lines(text, key.start..value.end);
        Some(Entry { key: key_node.as_scalar()?.as_string(), lines, after_colon, value, items })
    };
    mapping.entries().map(entry).collect()
}

pub fn whole_lines(text: &str, range: Range<usize>) -> Range<usize> {
    let start = text[..range.start].rfind(['\n', '\r']).map_or(0, |at| at + 1);
    start..line_ranges(text, range.end).next().map_or(range.end, |rest| rest.end)
}

/// Spells a value on one line, in the quotes of `like` where that has some.
pub fn spell(value: &Value, like: &str, is_in_brackets: bool) -> String {
    match value {
        Value::String(text) if like.starts_with('\'') && !text.contains(is_unprintable) => {
            format!("'{}'", text.replace('\'', "''"))
        }
        Value::String(text)
            if !like.starts_with('"')
                && is_plain(text)
                && !(is_in_brackets && text.contains([',', '[', ']', '{', '}'])) =>
        {
            text.clone()
        }
        // JSON is YAML, except for the characters that YAML takes as line ends.
        Value::String(_) => value
            .to_string()
            .chars()
            .map(|it| if is_unprintable(it) { format!("\\u{:04x}", u32::from(it)) } else { it.into() })
            .collect(),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(|it| spell(it, like, true)).collect::<Vec<_>>().join(", "))
        }
        Value::Object(map) => {
            let pair = |(key, it): (&String, &Value)| {
                format!("{}: {}", spell(&key.as_str().into(), "", true), spell(it, "", true))
            };
            format!("{{{}}}", map.iter().map(pair).collect::<Vec<_>>().join(", "))
        }
        Value::Null if !is_in_brackets => String::new(),
        _ => value.to_string(),
    }
}

/// Whether every YAML reader, also of version 1.1, reads `text` without quotes as this same string or a date.
fn is_plain(text: &str) -> bool {
    let is_word = ["yes", "no", "on", "off", "true", "false", "null"].iter().any(|it| text.eq_ignore_ascii_case(it));
    let is_number_like =
        text.bytes().all(|it| it.is_ascii_digit() || b"_:.+-".contains(&it)) && dates::parse(text).is_none();
    text.starts_with(char::is_alphanumeric)
        && !is_word
        && !is_number_like
        && !text.contains(is_unprintable)
        && front_matter::parse_value(&format!("k: {text}")).is_some_and(|parsed| parsed["k"] == text)
}

fn is_unprintable(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
