//! Which of a note's bytes the keyword index sees, and which the model sees.

use std::ops::Range;

use super::Link;

/// Who sees a stretch of text. Each audience includes the one before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Audience {
    Nobody,
    Keywords,
    KeywordsAndModel,
}

/// The stretches of a note that are not prose, sorted and disjoint.
pub struct Mask(Vec<(Range<usize>, Audience)>);

impl Mask {
    pub fn new(mut hidden: Vec<(Range<usize>, Audience)>, wikilinks: &[Link], text: &str) -> Self {
        for link in wikilinks {
            // A reader sees only the label, or else the name without its folders.
            let written = &text[link.range.clone()];
            let folders = link.path_range.as_ref().and_then(|path| Some(path.start + link.target.rfind('/')?));
            let unseen_end = written.find('|').map(|at| link.range.start + at).or(folders);
            let is_label_first =
                link.path_range.as_ref().is_some_and(|it| text[link.range.start..it.start].contains('|'));
            let unseen = |end: usize| if is_label_first { end..link.range.end } else { link.range.start..end };
            hidden.extend(unseen_end.map(|end| (unseen(end), Audience::Keywords)));
        }
        hidden.sort_by_key(|(range, _)| range.start);
        let mut disjoint: Vec<(Range<usize>, Audience)> = Vec::with_capacity(hidden.len());
        for (range, audience) in hidden.into_iter().filter(|(range, _)| !range.is_empty()) {
            match disjoint.last_mut() {
                Some((last, _)) if range.start < last.end => last.end = last.end.max(range.end),
                _ => disjoint.push((range, audience)),
            }
        }
        Self(disjoint)
    }

    /// `range` in pieces, each with its audience.
    pub fn pieces(&self, range: Range<usize>) -> impl Iterator<Item = (Range<usize>, Audience)> {
        let mut next = self.0.partition_point(|(hidden, _)| hidden.end <= range.start);
        let mut at = range.start;
        std::iter::from_fn(move || {
            let (end, audience) = match self.0.get(next) {
                _ if at >= range.end => return None,
                Some((hidden, audience)) if hidden.start <= at => {
                    next += 1;
                    (hidden.end, *audience)
                }
                Some((hidden, _)) => (hidden.start, Audience::KeywordsAndModel),
                None => (range.end, Audience::KeywordsAndModel),
            };
            let piece = at..end.min(range.end);
            at = piece.end;
            Some((piece, audience))
        })
    }

    pub fn push_keywords(&self, text: &str, range: Range<usize>, out: &mut String) {
        for (piece, audience) in self.pieces(range) {
            out.push_str(if audience >= Audience::Keywords { &text[piece] } else { " " });
        }
    }

    pub fn push_prose(&self, text: &str, range: Range<usize>, out: &mut String) {
        for (piece, _) in self.pieces(range).filter(|it| it.1 == Audience::KeywordsAndModel) {
            push_words(&text[piece], out);
        }
    }
}

pub fn plain_words(text: &str) -> String {
    let mut words = String::new();
    push_words(text, &mut words);
    words
}

/// Appends the words of `text` without markup and web addresses: every token costs the model time.
pub fn push_words(text: &str, out: &mut String) {
    let is_markup = |it: char| matches!(it, '*' | '`' | '[' | ']' | '|' | '<' | '>' | '{' | '}' | '~' | '\\' | '_');
    for spaced in text.split_ascii_whitespace() {
        let is_plain = spaced.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if is_plain || !spaced.contains("://") {
            let words = spaced.split(is_markup).map(|word| word.trim_start_matches(['#', '!', '=']));
            for word in words.filter(|word| is_plain || !word.bytes().all(|byte| b"-:+=%/".contains(&byte))) {
                out.push_str(word);
                out.push(' ');
            }
        }
    }
}
