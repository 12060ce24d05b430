//! What a query asks for. Any text is a valid query: the only syntax is a pair of quotes.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::index::text::analyzer::Analyzer;

const LONGEST_QUERY: usize = 8_000;

/// The words that make a sentence a question, and say nothing of its subject.
const FILLERS: &str = "a about am an and any are as at be been being but by can could d did do does for from had has \
    have he her hers him his how i if in into is it its ll m me my of on or our re s she should so some t than that the \
    their them then there these they this those to us ve was we were what when where which who whom whose why will with \
    would you your";

/// Terms, each with its distance from the first.
pub type Phrase = Vec<(u32, String)>;

#[derive(Debug, Default, PartialEq)]
pub struct Query {
    pub text: String,
    /// The distinct terms that score.
    pub terms: Vec<String>,
    /// Terms that stand close in the query, as indices into `terms`, and how far apart.
    pub pairs: Vec<(usize, usize, u32)>,
    /// A note must have all of these.
    pub quoted: Vec<Phrase>,
    /// Words such as `std::fs` and `OPS-0712`.
    pub identifiers: Vec<Phrase>,
    /// Whether the query is one identifier and nothing else.
    pub is_identifier: bool,
    /// The share of its letters that are Latin, which is all that the model can read.
    pub readable: f32,
}

struct Word {
    term: String,
    position: u32,
    source: Range<usize>,
}

impl Query {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        if text.is_empty() {
            return Err(Error::refused(
                "the query is empty",
                "Give some words or a question, or list the notes instead",
            ));
        }
        if text.chars().nth(LONGEST_QUERY).is_some() {
            return Err(Error::refused(
                "the query is over the limit of 8,000 characters",
                "Ask with its main sentence",
            ));
        }
        let mut words = Vec::new();
        Analyzer::default().analyze(text, |it| {
            words.extend((!it.is_part).then(|| Word {
                term: it.text.to_owned(),
                position: it.position,
                source: it.source,
            }));
        });

        let quotes: Vec<_> = text.match_indices(['"', '“', '”', '„']).map(|it| it.0).collect();
        let quoted: Vec<_> = quotes.chunks_exact(2).map(|pair| pair[0]..pair[1]).collect();
        let spaced = text.split_whitespace().map(|it| {
            it.as_ptr() as usize - text.as_ptr() as usize..it.as_ptr() as usize - text.as_ptr() as usize + it.len()
        });
        let is_alone = !text.contains(char::is_whitespace);
        let identifiers: Vec<_> = spaced.filter(|it| is_identifier(&text[it.clone()], is_alone)).collect();

        let is_literal = |word: &Word| quoted.iter().chain(&identifiers).any(|it| it.contains(&word.source.start));
        let is_filler = |word: &Word| {
            let written = &text[word.source.clone()];
            let is_acronym =
                written.len() > 1 && !written.contains(char::is_lowercase) && text.contains(char::is_lowercase);
            !is_acronym && !is_literal(word) && FILLERS.split(' ').any(|it| it.eq_ignore_ascii_case(written))
        };
        let keep_all = words.iter().all(is_filler);
        let phrases = |ranges: &[Range<usize>], shortest: usize| -> Vec<Phrase> {
            ranges.iter().map(|range| phrase(&words, range)).filter(|it| it.len() >= shortest).collect()
        };
        let mut query = Self {
            text: text.to_owned(),
            quoted: phrases(&quoted, 1),
            identifiers: phrases(&identifiers, if is_alone { 1 } else { 2 }),
            is_identifier: is_alone && !identifiers.is_empty(),
            readable: latin_share(text),
            ..Self::default()
        };
        let mut previous: Option<(usize, u32)> = None;
        for word in words.iter().filter(|word| keep_all || !is_filler(word)) {
            let known = query.terms.iter().position(|term| *term == word.term);
            let at = known.unwrap_or(query.terms.len());
            query.terms.extend(known.is_none().then(|| word.term.clone()));
            let pair =
                previous.replace((at, word.position)).map(|(first, position)| (first, at, word.position - position));
            query.pairs.extend(pair.filter(|pair| pair.2 <= 3 && !query.pairs.contains(pair)));
        }
        Ok(query)
    }

    /// Where the query's terms stand in `text`, in order and not overlapping.
    pub fn matches(&self, text: &str) -> Vec<Range<usize>> {
        let mut matches: Vec<Range<usize>> = Vec::new();
        Analyzer::default().analyze(text, |term| match matches.last_mut() {
            _ if !self.terms.iter().any(|it| it == term.text) => {}
            Some(last) if term.source.start <= last.end => last.end = last.end.max(term.source.end),
            _ => matches.push(term.source),
        });
        matches
    }
}

fn phrase(words: &[Word], range: &Range<usize>) -> Phrase {
    let inside: Vec<_> = words.iter().filter(|word| range.contains(&word.source.start)).collect();
    inside.iter().map(|word| (word.position - inside[0].position, word.term.clone())).collect()
}

/// In a sentence, `long-term` is two words. As the whole query it is a name.
fn is_identifier(spaced: &str, is_alone: bool) -> bool {
    let core = spaced.trim_matches(|it: char| !it.is_alphanumeric());
    let has_hump = core.as_bytes().windows(2).any(|it| it[0].is_ascii_lowercase() && it[1].is_ascii_uppercase());
    let has_sign = core.contains(|it: char| it.is_ascii_digit() || "_:/.@\\".contains(it) || (is_alone && it == '-'));
    (has_hump || has_sign) && !core.contains(crate::index::text::analyzer::is_unspaced)
}

fn latin_share(text: &str) -> f32 {
    // A character of a script without spaces says about as much as three letters.
    let weight = |it: char| if crate::index::text::analyzer::is_unspaced(it) { 3.0 } else { 1.0 };
    let letters = || text.chars().filter(|it| it.is_alphabetic());
    let all: f32 = letters().map(weight).sum();
    let latin = letters().filter(|&it| it < '\u{250}' || ('\u{1e00}'..'\u{1f00}').contains(&it)).count();
    if all > 0.0 { latin as f32 / all } else { 1.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fillers_are_dropped_unless_quoted_or_all_there_is() {
        assert_eq!(Query::parse("How do I restore the backups?").unwrap().terms, ["restor", "backup"]);
        assert_eq!(Query::parse("the who").unwrap().terms, ["the", "who"]);
        assert_eq!(Query::parse("IT budget \"of mice\"").unwrap().terms, ["it", "budget", "of", "mice"]);
    }

    #[test]
    fn a_stray_quote_is_only_punctuation() {
        let query = Query::parse("“cold storage” 5\" disk").unwrap();
        assert_eq!(query.quoted, [vec![(0, "cold".to_owned()), (1, "storag".to_owned())]]);
    }

    #[test]
    fn matches_cover_inflected_words_and_overlapping_pairs() {
        let text = "Restored at 去图书馆";
        let matches = Query::parse("restore 图书馆").unwrap().matches(text);
        assert_eq!(matches.into_iter().map(|it| &text[it]).collect::<Vec<_>>(), ["Restored", "图书馆"]);
    }
}
