//! Plans edits as byte splices. Whatever a splice does not name stays as it is.

mod append;
pub mod fields;
mod properties;
mod quote;
pub mod relink;
mod retype;
mod structure;
#[cfg(test)]
mod tests;
mod yaml;

use std::ops::Range;

pub use self::append::{append, with_source};
pub use self::properties::{change_fields, set_archived};
pub use self::quote::replace_quote;
pub use self::retype::retype;
pub use self::structure::{
    add_first_section, add_section, before_headings, move_section, remove_section, replace_section,
};
use crate::error::{Error, Result};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

impl Splice {
    pub fn insert(at: usize, text: String) -> Self {
        Self { range: at..at, text }
    }

    pub fn remove(range: Range<usize>) -> Self {
        Self { range, text: String::new() }
    }
}

/// Applies splices that were all planned against `text`.
pub fn apply(text: &str, mut splices: Vec<Splice>) -> Result<String> {
    splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
    let (mut edited, mut at) = (String::with_capacity(text.len()), 0);
    for splice in splices {
        if splice.range.start < at {
            return Err(Error::refused("two of the edits overlap", "Make them one edit"));
        }
        edited.extend([&text[at..splice.range.start], &splice.text]);
        at = splice.range.end;
    }
    Ok(edited + &text[at..])
}

/// The line end in use around `at`: that of the line it is in, or else of the one before.
pub fn line_end_near(text: &str, at: usize) -> &'static str {
    let bytes = text.as_bytes();
    let after = memchr::memchr2(b'\n', b'\r', &bytes[at..]).map(|found| at + found);
    match after.or_else(|| memchr::memrchr2(b'\n', b'\r', &bytes[..at])) {
        Some(end) if bytes[end..].starts_with(b"\r\n") || bytes[..=end].ends_with(b"\r\n") => "\r\n",
        Some(end) if bytes[end] == b'\r' => "\r",
        _ => "\n",
    }
}

pub fn with_line_ends(text: &str, line_end: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n").replace('\n', line_end)
}

/// A caller's text as a block: LF line ends, and no blank lines around it.
fn block(text: &str) -> String {
    let text = with_line_ends(text, "\n");
    text[core(&text, 0..text.len())].to_owned()
}

/// `range` from the start of its first line that is not blank to the end of its last, without that line's end.
/// If all are blank, the empty range at its start.
fn core(text: &str, range: Range<usize>) -> Range<usize> {
    let part = &text[range.clone()];
    let is_blank = [' ', '\t', '\n', '\r'];
    let Some(first) = part.find(|it| !is_blank.contains(&it)) else { return range.start..range.start };
    let last = part.trim_end_matches(is_blank).len();
    let start = part[..first].rfind(['\n', '\r']).map_or(0, |at| at + 1);
    range.start + start..range.start + part[last..].find(['\n', '\r']).map_or(part.len(), |at| last + at)
}

/// Puts `block` after the content of `range`, with `gap` between them. Both have LF line ends.
fn insert_block(text: &str, range: Range<usize>, gap: &str, block: &str) -> Splice {
    let content = core(text, range.clone());
    let line_end = line_end_near(text, content.end);
    if !content.is_empty() {
        return Splice::insert(content.end, with_line_ends(&format!("{gap}{block}"), line_end));
    }
    // Front matter or a heading may end the file with no line end of its own.
    let is_at_line_start =
        matches!(&text[..range.start], "" | "\u{feff}") || text[..range.start].ends_with(['\n', '\r']);
    let block = if is_at_line_start { format!("{block}\n") } else { format!("\n{block}") };
    Splice::insert(range.start, with_line_ends(&block, line_end))
}
