//! Replaces a quote that occurs exactly once.

use std::ops::Range;

use super::{Splice, line_end_near, with_line_ends};
use crate::error::{Error, Result};
use crate::note::front_matter::line_ranges;
use crate::note::{Note, names};

/// `old` matches whatever the line ends. Where `new` begins or ends as `old` does, those bytes are left alone.
/// Returns the quote's place too.
pub fn replace_quote(note: &Note<'_>, path: &str, old: &str, new: &str) -> Result<(Range<usize>, Splice)> {
    let (old, new) = (with_line_ends(old, "\n"), with_line_ends(new, "\n"));
    if old.is_empty() {
        return Err(Error::refused("`old` is empty", "Quote the text to replace, or use append"));
    }
    let plain = with_line_ends(note.text, "\n");
    let dropped: Vec<_> = note.text.match_indices("\r\n").enumerate().map(|(count, (at, _))| at - count).collect();
    let in_file = |at: usize| at + dropped.partition_point(|&line_end| line_end < at);
    // Occurrences may overlap, and then count twice.
    let next = |&at: &usize| {
        let from = plain.ceil_char_boundary(at + 1);
        plain[from..].find(&old).map(|found| from + found)
    };
    let places: Vec<_> = std::iter::successors(plain.find(&old), next).take(10).collect();
    let [start] = places[..] else {
        let lines: Vec<_> = places.iter().map(|&at| note.lines.number(in_file(at)).to_string()).collect();
        return Err(if places.is_empty() {
            miss(note, path, &old)
        } else {
            let count = if places.len() == 10 { "10 or more".into() } else { places.len().to_string() };
            Error::refused(
                format!("the quote occurs {count} times in {path}, on lines {}", lines.join(", ")),
                "Quote more of the text around it",
            )
        });
    };
    let common = |pairs: &mut dyn Iterator<Item = (char, char)>| {
        pairs.take_while(|(a, b)| a == b).map(|it| it.0.len_utf8()).sum::<usize>()
    };
    let head = common(&mut old.chars().zip(new.chars()));
    let tail = common(&mut old[head..].chars().rev().zip(new[head..].chars().rev()));
    let range = in_file(start + head)..in_file(start + old.len() - tail);
    let text = with_line_ends(&new[head..new.len() - tail], line_end_near(note.text, range.start));
    Ok((in_file(start)..in_file(start + old.len()), Splice { range, text }))
}

/// Shows the lines that share the most runs of three bytes with the quote.
fn miss(note: &Note<'_>, path: &str, old: &str) -> Error {
    let old = old.trim().to_lowercase();
    let wanted: foldhash::HashSet<_> = old.as_bytes().windows(3).collect();
    let lines: Vec<_> = line_ranges(note.text, 0).collect();
    let shared = |line: &Range<usize>| {
        let line =
            note.text[line.start..note.text.floor_char_boundary(line.end.min(line.start + 20_000))].to_lowercase();
        line.as_bytes().windows(3).filter(|it| wanted.contains(it)).collect::<foldhash::HashSet<_>>().len()
    };
    let scores: Vec<_> = lines.iter().map(shared).collect();
    let height = old.lines().count().clamp(1, 20).min(lines.len().max(1));
    let best = scores.windows(height).map(|it| it.iter().sum::<usize>()).enumerate().rev().max_by_key(|it| it.1);
    let message = format!("the quote is not in {path}");
    let Some((first, _)) = best.filter(|it| it.1 * 4 >= wanted.len().min(400) && it.1 > 0) else {
        return Error::refused(message, "Read the note again, and quote it exactly");
    };
    let nearest = names::shorten(note.text[lines[first].start..lines[first + height - 1].end].trim_end(), 1_500);
    Error::refused(
        format!("{message}; the nearest text, on line {}, is: {nearest}", first + 1),
        "Quote that text exactly",
    )
}
