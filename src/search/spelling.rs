//! Mends what would keep a query from finding anything: a typo, or a misquoted phrase in a question.

use std::collections::BTreeSet;

use super::Query;
use super::forms::Forms;
use super::keyword::quoted_passages;
use super::query::QUOTES;
use crate::embed::Model;
use crate::error::Result;
use crate::index::Snapshot;
use crate::index::text::facet::Facet;
use crate::index::text::stems::{fold, stem};

/// A query with more unknown words than this is about something else, or in another language.
const MOST_TYPOS: usize = 3;
const LONGEST_WORD: usize = 30;
/// Short words have many neighbours. They are mended only on the word of the model's vocabulary, or of a title.
const SHORTEST_WORD: usize = 4;
const SHORTEST_WITHOUT_MODEL: usize = 6;
/// From this length on, a neighbour is hardly ever there by chance.
const LONG_WORD: usize = 8;
/// With this many words around its quotes, a query is a sentence that quotes from memory, and no search for a phrase.
const WORDS_OF_A_SENTENCE: usize = 5;

/// The query's text mended, if it needs that.
pub fn correct(snapshot: &Snapshot<'_>, query: &Query, model: Option<&Model>) -> Result<Option<String>> {
    if !query.quoted.is_empty()
        && query.length >= query.quoted.iter().map(Vec::len).sum::<usize>() + WORDS_OF_A_SENTENCE
    {
        let mut is_found = false;
        for part in &snapshot.text().parts {
            let is_shown = |&passage: &u32| snapshot.catalog.shows(part.runs()[part.run_of(passage)].id);
            is_found |= quoted_passages(part, &query.quoted)?.iter().any(is_shown);
        }
        if !is_found {
            return Ok(Some(query.text.replace(QUOTES, "")));
        }
    }
    without_typos(snapshot, query, model)
}

/// Mends each word that no note has, if one letter is all that keeps it from a word that some do.
fn without_typos(snapshot: &Snapshot<'_>, query: &Query, model: Option<&Model>) -> Result<Option<String>> {
    let mut unknown = Vec::new();
    for word in query.words.iter().filter(|word| !word.is_exact) {
        let forms = Forms::of(snapshot.text(), &word.term, &query.text[word.source.clone()]);
        if !forms.all().try_fold(false, |found, term| snapshot.has_term(term).map(|it| found || it))? {
            unknown.push(word.source.clone());
        }
    }
    if unknown.len() > MOST_TYPOS {
        return Ok(None);
    }
    let mut mended = query.text.clone();
    for source in unknown {
        let typed = &query.text[source];
        let with = |word: &str| {
            let pieces = mended.split_inclusive(|it: char| !it.is_alphanumeric());
            let mend = |piece: &str| {
                piece
                    .strip_prefix(typed)
                    .filter(|rest| !rest.starts_with(char::is_alphanumeric))
                    .map(|rest| [word, rest].concat())
            };
            pieces.map(|piece| mend(piece).unwrap_or_else(|| piece.to_owned())).collect::<String>()
        };
        let makes_name = |word: &str| Ok(!snapshot.files_with(Facet::Name(&with(word)))?.is_empty());
        if let Some(word) = likeliest(snapshot, &fold(typed), model, &makes_name)? {
            mended = with(&word);
        }
    }
    Ok(Some(mended).filter(|it| *it != query.text))
}

/// `makes_name` tells whether a word would turn the query into the title or alias of a note.
fn likeliest(
    snapshot: &Snapshot<'_>,
    typed: &str,
    model: Option<&Model>,
    makes_name: &dyn Fn(&str) -> Result<bool>,
) -> Result<Option<String>> {
    let pieces = |word: &str| model.filter(|_| typed.is_ascii()).and_then(|it| it.pieces(word));
    let (length, typed_pieces) = (typed.chars().count(), pieces(typed));
    if !(SHORTEST_WORD..=LONGEST_WORD).contains(&length)
        || !typed.chars().all(char::is_alphabetic)
        || typed_pieces == Some(1)
    {
        return Ok(None);
    }
    let mut candidates = Vec::new();
    for word in one_edit_from(typed) {
        let term = stem(&word);
        if !snapshot.has_term(&term)? {
            continue;
        }
        let (own_pieces, is_name) = (pieces(&word), makes_name(&word)?);
        let is_likely = match own_pieces.zip(typed_pieces) {
            _ if is_name && length > SHORTEST_WORD => true,
            // "wifi" is no slip for "wiki": it is as much of a word.
            Some((own, typed)) => own < typed || (own == typed && length >= LONG_WORD),
            None => length >= SHORTEST_WITHOUT_MODEL,
        };
        if is_likely {
            let passages =
                snapshot.text().parts.iter().map(|part| Ok(part.postings(&term)?.len())).sum::<Result<usize>>()?;
            candidates.push((!is_name, own_pieces, std::cmp::Reverse(passages), word));
        }
    }
    Ok(candidates.into_iter().min().map(|it| it.3))
}

/// With one letter dropped, added or replaced, or two swapped.
fn one_edit_from(word: &str) -> BTreeSet<String> {
    let letters: Vec<char> = word.chars().collect();
    let alphabet = ['a'..='z', 'а'..='я', 'α'..='ω'].into_iter().find(|it| letters.iter().any(|c| it.contains(c)));
    let mut edits = BTreeSet::new();
    for at in 0..=letters.len() {
        let (before, after) = letters.split_at(at);
        let mut add = |middle: &[char], skipped: usize| {
            edits.extend(after.get(skipped..).map(|rest| [before, middle, rest].concat().into_iter().collect()));
        };
        add(&[], 1);
        if let [first, second, ..] = *after {
            add(&[second, first], 2);
        }
        for letter in alphabet.clone().into_iter().flatten() {
            add(&[letter], 0);
            add(&[letter], 1);
        }
    }
    edits
}
