//! From a source file to its facts. Parsing never fails: a file with errors gives what does parse.

mod go;
mod javascript;
mod python;
mod record;
mod rust;
mod sql;
mod walk;

use std::sync::LazyLock;

use regex::Regex;

use self::record::Record;
use self::walk::Grammar;
use super::facts::{Facts, Language};
use crate::note::names;

const LARGEST_FILE: usize = 2 << 20;
/// Minified code has lines of thousands of characters, and little else.
const LONGEST_MEAN_LINE: usize = 250;

pub fn parse(path: &str, text: &str) -> Facts {
    let Some(language) = Language::of(path) else { return Facts::default() };
    let lines = memchr::memchr_iter(b'\n', text.trim_end().as_bytes()).count() + 1;
    if let Some(why) = why_skipped(path, text, lines) {
        return Facts { skipped: Some(why.into()), ..Facts::default() };
    }
    let mut record = Record::new(path, text);
    match grammar(language) {
        Some(grammar) => walk::walk(grammar, &mut record, None),
        None => sql::read(&mut record),
    }
    Facts { language: Some(language), lines: lines as u32, ..record.finish() }
}

fn grammar(language: Language) -> Option<&'static Grammar> {
    match language {
        Language::JavaScript => Some(&javascript::JAVASCRIPT),
        Language::TypeScript => Some(&javascript::TYPESCRIPT),
        Language::Tsx => Some(&javascript::TSX),
        Language::Go => Some(&go::GRAMMAR),
        Language::Python => Some(&python::GRAMMAR),
        Language::Rust => Some(&rust::GRAMMAR),
        Language::Sql => None,
    }
}

fn why_skipped(path: &str, text: &str, lines: usize) -> Option<&'static str> {
    static GENERATED: LazyLock<Regex> = LazyLock::new(|| {
        let says_so = "@generated|.*generated.*do not (?:edit|modify)|.*do not (?:edit|modify).*generated|\
            (?:this (?:file|code) (?:is|was) )?(?:auto-?|automatically )generated";
        Regex::new(&format!(r"(?im)^[ \t\u{{feff}}]*[/#*-]+[ \t!]*(?:{says_so})")).expect("the pattern is valid")
    });
    let name = names::file_name(path);
    match () {
        () if name.contains(".min.") || (text.len() > 2_000 && text.len() / lines > LONGEST_MEAN_LINE) => {
            Some("minified")
        }
        () if GENERATED.is_match(&text[..text.floor_char_boundary(1_000)]) || name.ends_with("_pb2.py") => {
            Some("generated")
        }
        () => (text.len() > LARGEST_FILE).then_some("over the limit of 2 MB"),
    }
}
