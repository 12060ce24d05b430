//! What a query asks for. Any text is a valid query: the only syntax is a pair of quotes.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::index::text::analyzer::{Analyzer, is_unspaced};
use crate::index::text::stems::{is_latin, stem_in};
use crate::index::text::{Language, is_telltale};

const LONGEST_QUERY: usize = 8_000;
pub const QUOTES: [char; 4] = ['"', '“', '”', '„'];

/// The words that make a sentence a question, and say nothing of its subject.
const FILLERS: &str = "a about am an and any are as at be been being but by can could d did do does for from had has \
    have he her hers him his how i if in into is it its ll m me my of on or our re s she should so some t than that the \
    their them then there these they this those to us ve was we were what when where which who whom whose why will with \
    would you your also ever get got just likely many might much really thing things";
/// These say nothing before "of", as in "what kind of tree".
const CLASSIFIERS: [&str; 5] = ["kind", "kinds", "sort", "type", "types"];

/// Terms, each with its distance from the first.
pub type Phrase = Vec<(u32, String)>;

#[derive(Debug, Default, PartialEq)]
pub struct Query {
    pub text: String,
    /// How many words it has, fillers included.
    pub length: usize,
    /// The words that score, one for each term.
    pub words: Vec<Word>,
    /// Words that stand close in the query, as indices into `words`, and how far apart.
    pub pairs: Vec<(usize, usize, u32)>,
    /// A note must have all of these.
    pub quoted: Vec<Phrase>,
    /// Words such as `std::fs` and `OPS-0712`.
    pub identifiers: Vec<Phrase>,
    /// Whether the query is one identifier and nothing else.
    pub is_identifier: bool,
    /// The share of its letters that are Latin, which is all that an English model can read.
    pub readable: f32,
    /// Whether a word shows that it is English.
    pub is_english: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Word {
    pub term: String,
    position: u32,
    pub source: Range<usize>,
    /// In quotes, or one of several parts of an identifier. It is never dropped or mended.
    pub is_exact: bool,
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
        Analyzer::default().analyze(text, Language::ENGLISH, |it| {
            words.extend((!it.is_part).then(|| Word {
                term: it.text.to_owned(),
                position: it.position,
                source: it.source,
                is_exact: false,
            }));
        });

        let quotes: Vec<_> = text.match_indices(QUOTES).map(|it| it.0).collect();
        let quoted: Vec<_> = quotes.chunks_exact(2).map(|pair| pair[0]..pair[1]).collect();
        let gaps = text.match_indices(char::is_whitespace).chain([(text.len(), "")]);
        let spaced = gaps.scan(0, |start, (at, gap)| Some(std::mem::replace(start, at + gap.len())..at));
        let is_alone = !text.contains(char::is_whitespace);
        let identifiers: Vec<_> = spaced.filter(|it| is_identifier(&text[it.clone()], is_alone)).collect();

        for word in &mut words {
            let has_parts = |it: &&Range<usize>| {
                text[(*it).clone()].trim_matches(|it: char| !it.is_alphanumeric()) != &text[word.source.clone()]
            };
            word.is_exact =
                quoted.iter().chain(identifiers.iter().filter(has_parts)).any(|it| it.contains(&word.source.start));
        }
        let is_filler = |word: &Word| {
            let written = &text[word.source.clone()];
            let is_acronym =
                written.len() > 1 && !written.contains(char::is_lowercase) && text.contains(char::is_lowercase);
            let mut classifiers = CLASSIFIERS.into_iter().filter(|_| text[word.source.end..].starts_with(" of "));
            let is_listed = Self::is_filler(written) || classifiers.any(|it| it.eq_ignore_ascii_case(written));
            is_listed && !is_acronym && !word.is_exact
        };
        let keep_all = words.iter().all(is_filler);
        let phrases = |ranges: &[Range<usize>], shortest: usize| -> Vec<Phrase> {
            ranges.iter().map(|range| phrase(&words, range)).filter(|it| it.len() >= shortest).collect()
        };
        let mut query = Self {
            text: text.to_owned(),
            length: words.len(),
            quoted: phrases(&quoted, 1),
            identifiers: phrases(&identifiers, if is_alone { 1 } else { 2 }),
            is_identifier: is_alone && !identifiers.is_empty(),
            is_english: words.iter().any(|word| is_telltale(&text[word.source.clone()])),
            readable: latin_share(text),
            ..Self::default()
        };
        let mut previous: Option<(usize, u32)> = None;
        for word in words.iter().filter(|word| keep_all || !is_filler(word)) {
            let known = query.words.iter().position(|it| it.term == word.term);
            let at = known.unwrap_or(query.words.len());
            query.words.extend(known.is_none().then(|| word.clone()));
            let pair =
                previous.replace((at, word.position)).map(|(first, position)| (first, at, word.position - position));
            query.pairs.extend(pair.filter(|pair| pair.2 <= 3 && !query.pairs.contains(pair)));
        }
        Ok(query)
    }

    pub fn is_filler(word: &str) -> bool {
        FILLERS.split(' ').any(|it| it.eq_ignore_ascii_case(word))
    }

    /// Where the query's words stand in `text`, in order and not overlapping.
    pub fn matches(&self, text: &str, language: Language) -> Vec<Range<usize>> {
        let stems: Vec<_> =
            self.words.iter().filter_map(|it| stem_in(language, &self.text[it.source.clone()])).collect();
        let is_asked = |term: &str| self.words.iter().any(|it| it.term == term) || stems.iter().any(|it| **it == *term);
        let mut matches: Vec<Range<usize>> = Vec::new();
        Analyzer::default().analyze(text, language, |term| match matches.last_mut() {
            _ if !is_asked(term.text) => {}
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
    (has_hump || has_sign) && !core.contains(is_unspaced)
}

fn latin_share(text: &str) -> f32 {
    // A character of a script without spaces says about as much as three letters.
    let weight = |it: char| if is_unspaced(it) { 3.0 } else { 1.0 };
    let letters = || text.chars().filter(|it| it.is_alphabetic());
    let all: f32 = letters().map(weight).sum();
    let latin = letters().filter(|&it| is_latin(it)).count();
    if all > 0.0 { latin as f32 / all } else { 1.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fillers_are_dropped_unless_quoted_or_all_there_is() {
        let terms = |text| Query::parse(text).unwrap().words.into_iter().map(|it| it.term).collect::<Vec<_>>();
        assert_eq!(terms("How do I restore the backups?"), ["restor", "backup"]);
        assert_eq!(terms("the who"), ["the", "who"]);
        assert_eq!(terms("IT budget \"of mice\""), ["it", "budget", "of", "mous"]);
        assert_eq!((terms("what type of tree"), terms("return type")), (terms("tree"), terms("returns types")));
    }

    #[test]
    fn a_stray_quote_is_only_punctuation() {
        let query = Query::parse("“cold storage” 5\" disk").unwrap();
        assert_eq!(query.quoted, [vec![(0, "cold".to_owned()), (1, "storag".to_owned())]]);
    }

    #[test]
    fn matches_cover_inflected_words_and_overlapping_pairs() {
        let text = "Restored at 去图书馆";
        let matches = Query::parse("restore 图书馆").unwrap().matches(text, Language::ENGLISH);
        assert_eq!(matches.into_iter().map(|it| &text[it]).collect::<Vec<_>>(), ["Restored", "图书馆"]);
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded(2000))]

        #[test]
        fn any_text_is_a_query_that_matches_its_own_words(text in crate::note::fuzz::any_text()) {
            let Ok(query) = Query::parse(&text) else { return { assert!(text.trim().is_empty()); Ok(()) } };
            let matches = query.matches(&query.text, Language::ENGLISH);
            assert!(matches.windows(2).all(|it| it[0].end < it[1].start) && matches.iter().all(|it| query.text.get(it.clone()).is_some()));
            assert!(query.words.iter().all(|word| matches.iter().any(|it| it.start < word.source.end && word.source.start < it.end)));
        }
    }
}
