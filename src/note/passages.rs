//! Cuts a note into the passages that search ranks and cites.
//!
//! Sizes are weighed in bytes, not tokens, so that the keyword index needs no model. The embedder splits
//! whatever still overflows its window.

use std::ops::Range;

use super::Note;
use super::front_matter::line_ranges;
use super::wording::Audience;

/// The heaviest passage: about 170 tokens of English prose.
const HEAVIEST: usize = 760;
/// A longer line is cut into sentences, and a longer sentence into runs of words.
const LONGEST_PIECE: usize = 240;

/// A stretch of one section.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Passage {
    pub section: usize,
    pub range: Range<usize>,
}

impl Note<'_> {
    /// The passages in file order. There is always one: a note without a body stands on its name and fields.
    pub fn passages(&self) -> Vec<Passage> {
        let mut passages = Vec::new();
        for (at, section) in self.sections.iter().enumerate() {
            let is_bare = self.text[section.content_start.min(section.range.end)..section.range.end].trim().is_empty();
            let lives_on_in_trail = self.sections.get(at + 1).is_some_and(|next| next.parent == Some(at));
            if is_bare && lives_on_in_trail {
                continue;
            }
            let stretches = self.between_payloads(section.range.clone());
            let ranges = stretches.into_iter().flat_map(|it| self.cut(it)).filter_map(|it| self.trimmed(it));
            passages.extend(ranges.map(|range| Passage { section: at, range }));
        }
        if passages.is_empty() {
            let front = 0..self.text.floor_char_boundary(self.body_start.min(2 * HEAVIEST));
            passages.push(Passage { section: 0, range: self.trimmed(front).unwrap_or(0..0) });
        }
        passages
    }

    fn between_payloads(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let first = self.payloads.partition_point(|payload| payload.end <= range.start);
        let mut stretches = Vec::new();
        let mut start = range.start;
        for payload in self.payloads[first..].iter().take_while(|it| it.start < range.end) {
            stretches.push(start..payload.start.max(start));
            start = payload.end.min(range.end);
        }
        stretches.push(start..range.end);
        stretches
    }

    /// Cuts from the front and evens out only the last two, so that an append leaves earlier passages as they were.
    fn cut(&self, range: Range<usize>) -> Vec<Range<usize>> {
        if self.weight(range.clone()) <= HEAVIEST {
            return vec![range];
        }
        let seams = self.seams(range.clone());
        let total = seams.last().map_or(0, |last| last.weight_before);
        let mut ranges = Vec::new();
        let (mut start, mut spent, mut next) = (range.start, 0, 0);
        while total - spent > HEAVIEST {
            let aim = if total - spent < HEAVIEST * 8 / 5 { (total - spent) / 2 } else { HEAVIEST * 4 / 5 };
            let merit = |at: &usize| {
                let Seam { weight_before, kind, .. } = seams[*at];
                kind as isize * (HEAVIEST / 6) as isize - (weight_before - spent).abs_diff(aim) as isize
            };
            let in_reach = (next..seams.len()).take_while(|&at| seams[at].weight_before - spent <= HEAVIEST);
            let best = in_reach.max_by_key(merit).unwrap_or(next);
            ranges.push(start..seams[best].at);
            (start, spent, next) = (seams[best].at, seams[best].weight_before, best + 1);
        }
        ranges.push(start..range.end);
        ranges
    }

    /// Every place in `range` where a passage may end, its own end included.
    fn seams(&self, range: Range<usize>) -> Vec<Seam> {
        let mut seams: Vec<Seam> = Vec::new();
        let mut weight_before = 0;
        for line in line_ranges(&self.text[..range.end], range.start) {
            let is_blank = self.text[line.clone()].trim_ascii().is_empty();
            let mut start = line.start;
            while start < line.end {
                let (length, kind) = first_piece(&self.text[start..line.end]);
                weight_before += self.weight(start..start + length);
                start += length;
                seams.push(Seam { at: start, weight_before, kind: if is_blank { SeamKind::Paragraph } else { kind } });
            }
        }
        seams
    }

    /// Roughly 4.5 a token. Code and addresses weigh less, since the model does not read them.
    fn weight(&self, range: Range<usize>) -> usize {
        let weigh = |(piece, audience): (Range<usize>, Audience)| match audience {
            Audience::Nobody => piece.len().div_ceil(4),
            Audience::Keywords => piece.len().div_ceil(2),
            Audience::KeywordsAndModel => {
                // A character of three bytes or more is mostly a token by itself.
                piece.len() + self.text[piece].bytes().filter(|&byte| byte >= 0xe0).count()
            }
        };
        self.mask.pieces(range).map(weigh).sum()
    }

    /// Without the blank lines around it, and `None` if nothing else is there.
    fn trimmed(&self, range: Range<usize>) -> Option<Range<usize>> {
        let text = self.text[range.clone()].trim_end();
        let first = text.find(|it: char| !it.is_whitespace() && it != '\u{feff}')?;
        let line_start = text[..first].rfind(['\n', '\r']).map_or(0, |at| at + 1);
        let bom = if text[line_start..].starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
        Some(range.start + line_start + bom..range.start + text.len())
    }
}

#[derive(Clone, Copy)]
struct Seam {
    at: usize,
    weight_before: usize,
    kind: SeamKind,
}

/// What ends at a seam, from the worst place for a cut to the best.
#[derive(Clone, Copy)]
enum SeamKind {
    Word = 0,
    Line = 2,
    Sentence = 3,
    Paragraph = 4,
}

/// The length of the first piece of `line`, and what ends there.
fn first_piece(line: &str) -> (usize, SeamKind) {
    let ends_sentence = |text: &str| text.ends_with(['.', '!', '?', '。', '！', '？', '।']);
    if line.len() <= LONGEST_PIECE {
        return (line.len(), if ends_sentence(line.trim_end()) { SeamKind::Sentence } else { SeamKind::Line });
    }
    let head = &line[..line.floor_char_boundary(LONGEST_PIECE)];
    let breaks = || head.match_indices([' ', '。', '！', '？', '，']).map(|(at, it)| at + it.len());
    match breaks().find(|&end| ends_sentence(head[..end].trim_end())) {
        Some(end) => (end, SeamKind::Sentence),
        None => (breaks().next_back().unwrap_or(head.len()), SeamKind::Word),
    }
}
