//! Line numbers for byte offsets, and back.

use std::ops::Range;

/// Where each line starts. LF, CRLF and a lone CR all end a line, as they do in Markdown.
#[derive(Clone)]
pub struct Lines {
    starts: Vec<usize>,
    len: usize,
}

impl Lines {
    pub fn of(text: &str) -> Self {
        let bytes = text.as_bytes();
        let ends = memchr::memchr2_iter(b'\n', b'\r', bytes)
            .filter(|&at| bytes[at] == b'\n' || bytes.get(at + 1) != Some(&b'\n'));
        Self { starts: std::iter::once(0).chain(ends.map(|at| at + 1)).collect(), len: text.len() }
    }

    /// For a text of `len` bytes that stands for another file's lines. Those that it leaves out are empty.
    pub(super) fn starting_at(starts: Vec<usize>, len: usize) -> Self {
        Self { starts, len }
    }

    /// The line that holds `offset`, counted from 1.
    pub fn number(&self, offset: usize) -> u32 {
        self.starts.partition_point(|&start| start <= offset) as u32
    }

    /// The first and last line of `range`.
    pub fn span(&self, range: &Range<usize>) -> [u32; 2] {
        [self.number(range.start), self.number(range.end.saturating_sub(1).max(range.start))]
    }

    /// Where line `number` starts; past the last line, the end of the text.
    pub fn start(&self, number: u32) -> usize {
        self.starts.get(number.saturating_sub(1) as usize).copied().unwrap_or(self.len)
    }

    /// The bytes of the lines `first` to `last`, with their line ends.
    pub fn range(&self, [first, last]: [u32; 2]) -> Range<usize> {
        self.start(first)..self.start(last.saturating_add(1))
    }
}
