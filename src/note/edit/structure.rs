//! Replaces, adds, removes and moves sections.

use std::ops::Range;

use super::{Splice, apply, block, core, insert_block, line_end_near, with_line_ends};
use crate::error::{Error, Result};
use crate::note::{Note, sections};

/// Replaces the text under the heading. The heading, the subsections and the blank lines around the text stay.
pub fn replace_section(note: &Note<'_>, at: usize, new: &str) -> Splice {
    let section = &note.sections[at];
    let new = block(new);
    // A caller who read the section with its heading may well send it back so.
    let heading = block(&note.text[section.range.start..section.content_start]);
    let repeated =
        new.strip_prefix(&heading).filter(|rest| !heading.is_empty() && (rest.is_empty() || rest.starts_with('\n')));
    let new = repeated.map_or(new.clone(), block);
    let content = core(note.text, section.content_start..section.range.end);
    if content.is_empty() {
        return if new.is_empty() {
            Splice::remove(content)
        } else {
            insert_block(note.text, section.range.clone(), "\n", &new)
        };
    }
    let line_end = line_end_near(note.text, content.end);
    if new.is_empty() {
        return Splice::remove(content.start..(content.end + line_end.len()).min(note.text.len()));
    }
    Splice { range: content, text: with_line_ends(&new, line_end) }
}

/// Adds a section after the section `after` and its subsections, or else at the end.
pub fn add_section(
    note: &Note<'_>,
    heading: &str,
    text: &str,
    level: Option<u8>,
    after: Option<usize>,
) -> Result<Splice> {
    // Beside the title, a new section belongs under it.
    let is_title =
        |at: usize| note.sections[at].level == 1 && note.sections.iter().filter(|it| it.level == 1).count() == 1;
    let beside = after.filter(|&at| note.sections[at].level > 0 && !is_title(at)).map(|at| note.sections[at].level);
    let end_of = |at: usize| {
        if is_title(at) && level != Some(1) {
            note.sections[at].range.end
        } else {
            sections::with_subsections(&note.sections, at).end
        }
    };
    let end = after.map_or(note.text.len(), end_of);
    Ok(insert_block(note.text, note.body_start..end, "\n\n", &new_section(heading, text, level, beside)?))
}

/// Adds a section before the first heading.
pub fn add_first_section(note: &Note<'_>, heading: &str, text: &str, level: Option<u8>) -> Result<Splice> {
    let Some(first) = note.sections.iter().find(|it| it.level > 0) else {
        return add_section(note, heading, text, level, None);
    };
    Ok(before_headings(note, &new_section(heading, text, level, Some(first.level))?))
}

/// Puts `text` just before the first heading.
pub fn before_headings(note: &Note<'_>, text: &str) -> Splice {
    let at = note.sections.iter().find(|it| it.level > 0).map_or(note.text.len(), |it| it.range.start);
    let text = Some(block(text)).filter(|it| !it.is_empty()).map(|it| it + "\n\n").unwrap_or_default();
    Splice::insert(at, with_line_ends(&text, line_end_near(note.text, at)))
}

fn new_section(heading: &str, text: &str, level: Option<u8>, beside: Option<u8>) -> Result<String> {
    let heading = heading.trim();
    let hashes = heading.len() - heading.trim_start_matches('#').len();
    let (heading, written_level) = match heading[hashes..].strip_prefix(' ') {
        Some(rest) => (rest.trim(), u8::try_from(hashes).ok()),
        None => (heading, None),
    };
    if heading.is_empty() || heading.contains(['\n', '\r']) {
        return Err(Error::refused("the heading is empty, or has several lines", "Give a heading of one line"));
    }
    let level = level.or(written_level).or(beside).unwrap_or(2);
    if !(1..=6).contains(&level) {
        return Err(Error::refused(format!("there is no heading level {level}"), "Give a level from 1 to 6"));
    }
    Ok(block(&format!("{} {heading}\n\n{}", "#".repeat(level.into()), block(text))))
}

/// Removes a section with its subsections.
pub fn remove_section(note: &Note<'_>, at: usize) -> Splice {
    Splice::remove(sections::with_subsections(&note.sections, at))
}

/// Moves a section with its subsections to after `after` and its own, or else to before the first heading.
/// The blank lines that set it apart move with it, so the file keeps every byte and its ending.
pub fn move_section(note: &Note<'_>, at: usize, after: Option<usize>) -> Result<Vec<Splice>> {
    let text = note.text;
    let moved = sections::with_subsections(&note.sections, at);
    if note.sections[at].level == 0 {
        return Err(Error::refused("the text before the first heading cannot be moved", "Give it a heading first"));
    }
    if after.is_some_and(|after| moved.contains(&note.sections[after].range.start)) {
        return Err(Error::refused(
            "a section cannot be moved to after itself or one of its subsections",
            "Name another section in `after`",
        ));
    }
    let first_heading = note.sections.iter().find(|it| it.level > 0).map_or(text.len(), |it| it.range.start);
    let end_of = |after: usize| {
        let whole = sections::with_subsections(&note.sections, after);
        // After its own parent means first in it.
        if whole.contains(&moved.start) { note.sections[after].range.end } else { whole.end }
    };
    let target = after.map_or(first_heading, end_of);
    if target == moved.start {
        return Ok(Vec::new());
    }
    let gap_before = |at: usize| -> Range<usize> { core(text, note.body_start..at).end..at };
    let content = moved.start..gap_before(moved.end).start;
    let (taken, gap) = if moved.end == text.len() {
        (gap_before(moved.start).start..content.end, gap_before(moved.start))
    } else {
        (moved.clone(), gap_before(moved.end))
    };
    let inserted = if target == text.len() {
        Splice::insert(gap_before(target).start, [&text[gap], &text[content]].concat())
    } else {
        Splice::insert(target, [&text[content], &text[gap]].concat())
    };
    let splices = vec![Splice::remove(taken), inserted];
    if headings(&Note::parse_for(note.app, "", &apply(text, splices.clone())?)) != headings(note) {
        return Err(Error::refused(
            "that would make a heading part of the text before it",
            "With `edit`, first close the code fence, comment or HTML block, or write the heading with #",
        ));
    }
    Ok(splices)
}

/// In sorted order.
fn headings<'a>(note: &'a Note<'_>) -> Vec<(u8, &'a str)> {
    let mut all: Vec<_> = note.sections.iter().filter(|it| it.level > 0).map(|it| (it.level, &*it.heading)).collect();
    all.sort_unstable();
    all
}
