//! Obsidian's canvases: JSON whose cards hold Markdown and name files.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{Lines, Warning};

/// A string in the JSON that is the value of `key`.
pub struct Entry<'a> {
    pub key: &'a str,
    pub value: String,
    /// Where it is written, quotes included.
    pub range: Range<usize>,
}

/// Works on the JSON's text, so that each entry has its place.
pub fn entries(json: &str) -> impl Iterator<Item = Entry<'_>> {
    static STRING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*""#).expect("the pattern is valid"));
    let mut previous = 0..0;
    STRING.find_iter(json).filter_map(move |string| {
        let before = std::mem::replace(&mut previous, string.range());
        let key = json.get(before.start + 1..before.end.checked_sub(1)?)?;
        let is_value = json[before.end..string.start()].trim_ascii() == ":";
        let value = is_value.then(|| serde_json::from_str(string.as_str()).ok())??;
        Some(Entry { key, value, range: string.range() })
    })
}

/// The cards as one Markdown text, and where in that each line of the file begins.
pub fn to_markdown(json: &str) -> (String, Lines) {
    let (in_file, mut markdown, mut starts) = (Lines::of(json), String::new(), vec![0]);
    for Entry { key, value, range } in entries(json).filter(|it| !it.value.trim().is_empty()) {
        let paragraph = match key {
            "text" => with_fences_closed(value),
            "label" | "url" => value,
            "file" | "background" => format!("![[{value}]]"),
            _ => continue,
        };
        starts.resize(in_file.number(range.start) as usize, markdown.len());
        markdown.extend([paragraph.trim_end(), "\n\n"]);
    }
    let lines = Lines::starting_at(starts, markdown.len());
    (markdown, lines)
}

pub fn flaw(json: &str) -> Option<Warning> {
    let json = json.trim_start_matches('\u{feff}');
    let cause = serde_json::from_str::<serde::de::IgnoredAny>(json).err().filter(|_| !json.trim().is_empty())?;
    Some(Warning::of_file(
        cause.line() as u32,
        format!("the canvas is not valid JSON ({cause}), so cards may be missing"),
    ))
}

/// A fence ends with its card.
fn with_fences_closed(card: String) -> String {
    let is_open = card.lines().filter(|line| line.starts_with("```")).count() % 2 == 1;
    if is_open { card + "\n```" } else { card }
}
