//! A source file as the index takes it: its facts, and a note with a section of plain words for each symbol.

use foldhash::HashSet;

use super::facts::{Facts, Kind, Language};
use super::parse::parse;
use crate::note::names;
use crate::vault::{Digest, Flavour};

/// The model reads a symbol's first words, which are its comment and its signature. Keywords cover more.
const READ_WORDS: usize = 40;
const SEARCHED_BYTES: usize = 1_500;

/// Raise the fingerprint with any change to what is parsed or stored.
pub static CODE: Flavour = Flavour { fingerprint: "-code-2", has_text: is_read, digest };

fn is_read(path: &str) -> bool {
    let name = names::file_name(path);
    let is_manifest = ["Cargo.toml", "go.mod", "package.json"].contains(&name);
    is_manifest
        || Language::of(path).is_some()
        || (name.ends_with(".json") && ["tsconfig", "jsconfig"].iter().any(|it| name.starts_with(it)))
}

fn digest(path: &str, text: &str) -> Digest {
    let facts = parse(path, text);
    Digest { markdown: markdown(path, text, &facts), facts: postcard::to_stdvec(&facts).expect("facts are plain data") }
}

/// The section after the title's is the first symbol's. With only letters and digits, no text can start another.
fn markdown(path: &str, text: &str, facts: &Facts) -> String {
    let mut markdown = String::from("# ");
    words(names::file_name(path).split('.').next().unwrap_or_default()).for_each(|word| spell_out(word, &mut markdown));
    let mut seen = HashSet::default();
    for (at, symbol) in facts.symbols.iter().take_while(|it| it.kind != Kind::Object).enumerate() {
        markdown.push_str("\n\n## ");
        words(&symbol.name)
            .chain(symbol.owner.iter().flat_map(|it| words(it)))
            .for_each(|word| spell_out(word, &mut markdown));
        markdown.push_str("\n\n");
        // A type's members have sections of their own.
        let first_member =
            facts.symbols.get(at + 1).filter(|it| it.parent == Some(at as u32) && !symbol.kind.is_callable());
        let own = text
            .get(symbol.range.0 as usize..first_member.map_or(symbol.range.1, |it| it.range.0) as usize)
            .unwrap_or_default();
        seen.clear();
        let mut distinct =
            words(&own[..own.floor_char_boundary(SEARCHED_BYTES)]).filter(|it| it.len() > 1 && seen.insert(*it));
        distinct.by_ref().take(READ_WORDS).for_each(|word| spell_out(word, &mut markdown));
        markdown.push_str("\n\n```rust\n");
        distinct.chain(words(&symbol.name)).for_each(|word| markdown.extend([word, " "]));
        markdown.push_str("\n```");
    }
    markdown
}

/// A question in the words that the index has for names.
pub fn spelt_out(question: &str) -> String {
    let mut spelt = String::new();
    words(question).for_each(|word| spell_out(word, &mut spelt));
    spelt
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric()).filter(|it| (1..40).contains(&it.len()))
}

/// `parseDate` as `parse Date`.
fn spell_out(word: &str, out: &mut String) {
    let mut was_lower = false;
    for letter in word.chars() {
        if std::mem::replace(&mut was_lower, letter.is_lowercase()) && letter.is_uppercase() {
            out.push(' ');
        }
        out.push(letter);
    }
    out.push(' ');
}
