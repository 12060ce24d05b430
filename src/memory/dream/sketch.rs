//! A few hashes of a note's text, by which the notes worth comparing are found without comparing each with each.

use std::sync::LazyLock;

use regex::Regex;
use xxhash_rust::xxh3::xxh3_64;

use crate::memory::Shape;
use crate::note::Note;
use crate::note::likeness::{self, Word};

/// Two texts that share four fifths of their words share one of these bands in 99 of 100 cases.
const BANDS: usize = 8;
const ROWS: usize = 3;
const SKETCHED_BYTES: usize = 4_000;
/// A value follows one of these.
const LINKS: [&str; 11] = ["is", "are", "was", "to", "at", "now", "every", "after", "uses", "currently", "been"];
/// These come and go as a setting is stated again.
const FILLERS: [&str; 9] = ["the", "a", "new", "set", "changed", "has", "have", "updated", "raised"];

static CORRECTS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?i)(?:(?:correction|erratum|amendment)\b\s*(?:[:–—-]|to\b|on\b|for\b|of\b)?|update\s*(?:[:–—]|to\b|on\b))\s*(.*)")
        .expect("the pattern is valid")
});

#[derive(Default)]
pub struct Sketch {
    pub bytes: usize,
    /// Duplicates share one.
    pub bands: Vec<u64>,
    /// For each value that a short note states: a hash of all the rest, and the value.
    pub settings: Vec<(u64, String)>,
    /// If it calls itself a correction, what its title says after that.
    pub corrects: Option<String>,
}

impl Sketch {
    pub fn of(note: &Note<'_>) -> Self {
        let body = likeness::body(note);
        if note.fields.relation().is_some() {
            return Self::default();
        }
        let is_short = body.len() <= Shape::LONGEST_ATOM;
        let corrects = CORRECTS.captures(&note.title).map(|it| it[1].to_owned());
        let is_correction =
            note.fields.get("corrects").is_some() || CORRECTS.is_match(body.lines().next().unwrap_or_default());
        Self {
            bytes: body.len(),
            bands: bands(body),
            settings: if is_short { settings(body) } else { Vec::new() },
            corrects: corrects.or(is_correction.then(String::new)).filter(|_| is_short),
        }
    }
}

/// MinHash, with one hash whose values are dealt into bins.
fn bands(body: &str) -> Vec<u64> {
    let (mut least, mut marks) = ([u64::MAX; BANDS * ROWS], Vec::new());
    for word in likeness::words(&body[..body.floor_char_boundary(SKETCHED_BYTES)]) {
        let hash = xxh3_64(word.text.as_bytes());
        let bin = &mut least[(hash % (BANDS * ROWS) as u64) as usize];
        *bin = hash.min(*bin);
        if word.kind.is_strict() && !marks.contains(&hash) {
            marks.push(hash);
        }
    }
    // Notes from one template differ in little but their numbers, dates and identifiers, and are no duplicates.
    let marks = if body.len() <= SKETCHED_BYTES { xxh3_64(bytemuck::cast_slice(&marks)) } else { 0 };
    let bands = least.as_chunks::<ROWS>().0.iter().filter(|band| **band != [u64::MAX; ROWS]);
    bands.map(|band| xxh3_64(bytemuck::cast_slice(band)) ^ marks).collect()
}

fn settings(body: &str) -> Vec<(u64, String)> {
    let words: Vec<Word> = likeness::words(&body.replace('=', " set to ").replace(": ", " is ")).collect();
    let says_something = |word: &Word| !LINKS.contains(&word.text.as_str()) && !FILLERS.contains(&word.text.as_str());
    let setting = |at: usize| {
        let is_assigned = words[at - 2].text == "set" && words[at - 1].text == "to";
        let is_unit = |next: &Word| next.text.len() > 3 && next.text.ends_with('s');
        let is_quantity = words[at].kind == likeness::Kind::Number && words.get(at + 1).is_some_and(is_unit);
        let is_value = is_quantity
            || (LINKS.contains(&words[at - 1].text.as_str()) && (is_assigned || words[at].kind.is_strict()));
        let rest = words.iter().enumerate().filter(|it| says_something(it.1));
        let rest =
            || rest.map(|(place, word)| if place == at { "\0" } else { &word.text }).collect::<Vec<_>>().join(" ");
        (is_value && says_something(&words[at])).then(|| (xxh3_64(rest().as_bytes()), words[at].text.clone()))
    };
    (2..words.len()).filter_map(setting).collect()
}
