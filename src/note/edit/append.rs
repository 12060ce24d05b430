//! Adds text at the end of a section, in the form of what is there.

use std::sync::LazyLock;

use regex::Regex;

use super::{Splice, block, core, insert_block};
use crate::error::{Error, Result};
use crate::note::Note;
use crate::note::front_matter::line_ranges;

/// A list item's indent, its number if it has one, its bullet or the sign after the number, and the space after that.
static ITEM: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^( {0,3})(?:([0-9]{1,9})([.)])|([-*+]))([ \t]+|$)").expect("the pattern is valid"));

pub fn append(note: &Note<'_>, section: usize, text: &str) -> Result<Splice> {
    let text = block(text);
    if text.is_empty() {
        return Err(Error::refused("the text to append is empty", "Give the text"));
    }
    let section = &note.sections[section];
    let mut end = section.range.end;
    let content = core(note.text, section.content_start..end);
    let ranges: Vec<_> = line_ranges(&note.text[..content.end], content.start).collect();
    let mut lines: Vec<_> = ranges.iter().map(|line| note.text[line.clone()].trim_end()).collect();
    // A rule at the end divides this section from the next, and stays last.
    if matches!(lines[..], [.., _, "", "---" | "***" | "___"]) && end < note.text.len() {
        end = ranges[lines.len() - 1].start;
        lines.truncate(lines[..lines.len() - 1].iter().rposition(|it| !it.is_empty()).map_or(0, |at| at + 1));
    }
    let is_packed = lines.is_empty() && note.text[section.range.clone()].lines().count() == 1 && end < note.text.len();
    let continues_table = text.starts_with('|') && lines.last().is_some_and(|last| last.starts_with('|'));
    let (gap, text) =
        as_items(&lines, &text).unwrap_or((if is_packed || continues_table { "\n" } else { "\n\n" }, text));
    Ok(insert_block(note.text, section.range.start..end, gap, &text))
}

/// Names where `text` comes from, at its end.
pub fn with_source(text: &str, source: &str) -> String {
    let (text, source) = (block(text), source.split_whitespace().collect::<Vec<_>>().join(" "));
    let last = text.lines().last().unwrap_or_default();
    match source.as_str() {
        _ if source.is_empty() || text.is_empty() => text,
        _ if opens_block(last.trim_start()) || last.starts_with("    ") || last.contains(" ^") => {
            format!("{text}\n\n(source: {source})")
        }
        _ => format!("{text} (source: {source})"),
    }
}

/// If `lines` end in a list and `text` can continue it: the gap before the next item, and `text` as items.
fn as_items(lines: &[&str], text: &str) -> Option<(&'static str, String)> {
    let is_rule = |line: &str| line.len() >= 5 && line.bytes().all(|it| b"-* ".contains(&it));
    let outer = lines.iter().rposition(|line| !line.is_empty() && !line.starts_with([' ', '\t']));
    let at = outer.filter(|&at| ITEM.is_match(lines[at])).or_else(|| {
        // The whole list is indented, and its first item shows by how much.
        let first = (outer.map_or(0, |at| at + 1)..lines.len()).find(|&at| !lines[at].is_empty())?;
        let indent = ITEM.captures(lines[first])?[1].to_owned();
        (first..lines.len()).rfind(|&at| ITEM.captures(lines[at]).is_some_and(|it| it[1] == indent))
    })?;
    let last = ITEM.captures(lines[at]).filter(|_| !is_rule(lines[at]))?;
    let earlier = lines[..at]
        .iter()
        .rev()
        .find(|line| !line.is_empty() && !matches!(line.as_bytes().get(last[1].len()), Some(b' ' | b'\t')));
    let earlier = earlier.and_then(|line| ITEM.captures(line));
    let gap = if earlier.is_some() && lines[at - 1].is_empty() { "\n\n" } else { "\n" };

    let number_of = |item: &regex::Captures<'_>| item.get(2).and_then(|it| it.as_str().parse::<u64>().ok());
    let mut number = number_of(&last);
    // Some people number every item "1.".
    let step = u64::from(earlier.is_none_or(|it| number_of(&it) != number));
    let mut next_marker = || {
        number = number.map(|it| it + step);
        let sign = number.map_or_else(|| last[4].to_owned(), |number| format!("{number}{}", &last[3]));
        format!("{}{sign}{}", &last[1], if last[5].is_empty() { " " } else { &last[5] })
    };
    if !ITEM.is_match(text) {
        if text.contains("\n\n") || opens_block(text) {
            return None;
        }
        let marker = next_marker();
        return Some((gap, format!("{marker}{}", text.replace('\n', &format!("\n{}", " ".repeat(marker.len()))))));
    }
    let mut is_in_fence = false;
    let restyle = |line: &str| {
        is_in_fence ^= line.starts_with("```") || line.starts_with("~~~");
        match ITEM.captures(line).filter(|it| it[1].is_empty() && !is_in_fence) {
            Some(item) => format!("{}{}", next_marker(), &line[item[0].len()..]),
            None => line.to_owned(),
        }
    };
    Some((gap, text.split('\n').map(restyle).collect::<Vec<_>>().join("\n")))
}

fn opens_block(line: &str) -> bool {
    let is_heading = line.starts_with('#') && line.trim_start_matches('#').starts_with(' ');
    is_heading || ["```", "~~~", "|", "> ", "$$", "---", "<!--"].iter().any(|start| line.starts_with(start))
}
