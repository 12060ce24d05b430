//! Cuts long results to what one tool call may return.

use serde::Serialize;

use crate::error::{Error, Result};
use crate::note::names;

/// About 8,000 tokens, whatever the script.
pub const TOOL_BUDGET: usize = 24_000;

/// How many items or bytes a cursor skips.
pub fn offset(cursor: Option<&str>) -> Result<usize> {
    let Some(cursor) = cursor.filter(|it| !it.is_empty()) else { return Ok(0) };
    cursor.parse::<u32>().map(|it| it as usize).map_err(|_| bad_cursor(cursor))
}

pub fn bad_cursor(cursor: &str) -> Error {
    Error::refused(
        format!("\"{}\" is not a cursor of this call", names::shorten(cursor, 40)),
        "Pass the last result's cursor unchanged, or none",
    )
}

pub fn limit(given: Option<usize>, default: usize) -> Result<usize> {
    match given {
        Some(0) => Err(Error::refused("the limit is 0", "Give a limit of 1 or more, or none")),
        _ => Ok(given.unwrap_or(default).min(u32::MAX as usize)),
    }
}

/// The bytes of JSON that a result may still take.
pub struct Budget {
    left: usize,
    is_untouched: bool,
}

impl Budget {
    pub fn new(bytes: usize) -> Self {
        Self { left: bytes, is_untouched: true }
    }

    pub fn left(&self) -> usize {
        self.left
    }

    /// Takes the room for `item`, if there is any. The first item always fits, so that a cursor always advances.
    pub fn admit(&mut self, item: &impl Serialize) -> bool {
        let size = serde_json::to_vec(item).map_or(0, |json| json.len() + 1);
        let fits = size <= self.left || self.is_untouched;
        (self.left, self.is_untouched) = (self.left.saturating_sub(size), false);
        fits
    }

    /// The first of `items`, as many as fit.
    pub fn fill<T: Serialize>(&mut self, items: impl IntoIterator<Item = T>) -> Vec<T> {
        items.into_iter().take_while(|item| self.admit(item)).collect()
    }
}

/// The start of `text` that takes at most `bytes` as JSON, ending with a line if one ends late enough.
pub fn fitting_lines(text: &str, bytes: usize) -> &str {
    let mut size = 0;
    let overflow = text.bytes().position(|byte| {
        size += match byte {
            b'\n' | b'\r' | b'\t' | b'"' | b'\\' => 2,
            0..0x20 => 6,
            _ => 1,
        };
        size > bytes
    });
    let Some(overflow) = overflow else { return text };
    let head = &text[..text.floor_char_boundary(overflow)];
    head.rfind('\n').filter(|&at| at > head.len() / 2).map_or(head, |at| &head[..=at])
}
