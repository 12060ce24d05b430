//! The markers that a failed merge leaves in a file.

use std::ops::Range;

use super::covers;

/// Where each conflict begins. One that lies wholly in a block of `code` is an example.
pub fn markers(text: &str, code: &[Range<usize>]) -> Vec<usize> {
    let lines_with = |marker: &'static str| {
        let starts_line = |&at: &usize| matches!(&text[..at], "" | "\u{feff}") || text[..at].ends_with(['\n', '\r']);
        memchr::memmem::find_iter(text.as_bytes(), marker).filter(starts_line)
    };
    let mut ends = lines_with(">>>>>>> ").peekable();
    let is_real = |&start: &usize| {
        while ends.next_if(|&end| end < start).is_some() {}
        ends.peek().is_some_and(|&end| !covers(code, start) || !covers(code, end))
    };
    lines_with("<<<<<<< ").filter(is_real).collect()
}
