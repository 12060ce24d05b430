//! Collects a file's facts while it is read.

use std::ops::Range;

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::code::facts::{Call, Facts, Import, Kind, Receiver, Symbol};
use crate::note::names;

const LONGEST_SIGNATURE: usize = 80;
const LONGEST_NAME: usize = 200;
/// Deeper definitions count as part of the one around them.
const MOST_NESTED: usize = 32;

/// A definition that the reader is inside of.
pub struct Frame<'a> {
    /// `None` for Rust's `impl`, which only lends its methods an owner.
    pub symbol: Option<u32>,
    pub kind: Kind,
    pub name: &'a str,
    /// What a Go method calls its receiver.
    pub receiver: Option<&'a str>,
    /// Whether its members are run from elsewhere, as a trait's are.
    pub serves: bool,
    first_token: usize,
}

pub struct Definition<'a> {
    pub name: &'a str,
    pub kind: Kind,
    pub owner: Option<&'a str>,
    pub lines: [u32; 2],
    pub range: Range<usize>,
    pub signature: &'a str,
    pub is_exported: bool,
    pub is_entry: bool,
}

pub struct Record<'a> {
    pub path: &'a str,
    pub text: &'a str,
    pub facts: Facts,
    pub frames: Vec<Frame<'a>>,
    /// The run of comments and attributes that was last passed.
    lead: Range<usize>,
    objects: Vec<Symbol>,
    tokens: Vec<u64>,
    identifiers: Vec<u32>,
    words: HashMap<&'a str, u32>,
}

impl<'a> Record<'a> {
    pub fn new(path: &'a str, text: &'a str) -> Self {
        let (frames, objects, tokens, identifiers) = Default::default();
        Self {
            path,
            text,
            facts: Facts::default(),
            frames,
            lead: 0..0,
            objects,
            tokens,
            identifiers,
            words: HashMap::default(),
        }
    }

    pub fn token(&mut self, text: &str) {
        self.tokens.push(xxh3_64(text.as_bytes()));
    }

    pub fn identifier(&mut self, text: &str) {
        let hash = xxh3_64(text.as_bytes());
        self.tokens.push(hash);
        self.identifiers.push(hash as u32);
    }

    pub fn lead(&mut self, range: Range<usize>) {
        let continues = range.start < self.lead.end || self.leads_to(range.start);
        self.lead = if continues { self.lead.start } else { range.start }..range.end.max(self.lead.end);
    }

    /// The comments and attributes of what starts at `at`.
    pub fn lead_of(&self, at: usize) -> &'a str {
        if self.leads_to(at) { &self.text[self.lead.start..at] } else { "" }
    }

    /// Only a line end and words such as `export const` may lie between.
    fn leads_to(&self, at: usize) -> bool {
        let gap = self
            .text
            .get(self.text[..self.lead.end].trim_end().len()..at)
            .filter(|it| it.len() < 100 && !self.lead.is_empty());
        gap.is_some_and(|gap| {
            gap.matches('\n').count() <= 1 && gap.bytes().all(|it| it.is_ascii_alphabetic() || it.is_ascii_whitespace())
        })
    }

    pub fn branch(&mut self) {
        if let Some(at) = self.current() {
            self.facts.symbols[at as usize].complexity += 1;
        }
    }

    pub fn current(&self) -> Option<u32> {
        self.frames.iter().rev().find_map(|it| it.symbol)
    }

    pub fn is_in_function(&self) -> bool {
        self.frames.iter().any(|it| it.kind.is_callable())
    }

    /// The type that a definition here would belong to.
    pub fn enclosing_type(&self) -> Option<&Frame<'a>> {
        self.frames.last().filter(|it| !it.kind.is_callable() && it.kind != Kind::Module)
    }

    pub fn open(&mut self, definition: Definition<'a>) -> Option<&mut Frame<'a>> {
        let Definition { name, kind, owner, lines, range, signature, is_exported, is_entry } = definition;
        if name.is_empty() || name.len() > LONGEST_NAME || self.frames.len() >= MOST_NESTED {
            return None;
        }
        let signature = signature[..signature.floor_char_boundary(4 * LONGEST_SIGNATURE)]
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        let symbol = Symbol {
            name: name.into(),
            kind,
            owner: owner.filter(|it| it.len() <= LONGEST_NAME).map(Into::into),
            parent: self.current(),
            line: lines[0],
            last_line: lines[1],
            range: ((range.start - self.lead_of(range.start).len()) as u32, range.end as u32),
            signature: names::shorten(signature.trim_end_matches([':', '{', ';', ' ']), LONGEST_SIGNATURE).into(),
            is_exported,
            is_entry: is_entry || self.frames.last().is_some_and(|it| it.serves),
            complexity: 1,
            state: 0,
        };
        if kind == Kind::Object {
            // What is in it belongs to the function around it.
            self.objects.push(symbol);
            return None;
        }
        self.facts.symbols.push(symbol);
        let number = self.facts.symbols.len() as u32 - 1;
        let frame = self.enter(kind, name);
        frame.symbol = Some(number);
        Some(frame)
    }

    pub fn enter(&mut self, kind: Kind, name: &'a str) -> &mut Frame<'a> {
        self.frames.push_mut(Frame {
            symbol: None,
            kind,
            name,
            receiver: None,
            serves: false,
            first_token: self.tokens.len(),
        })
    }

    pub fn close(&mut self) {
        if let Some(Frame { symbol: Some(at), first_token, .. }) = self.frames.pop() {
            let mix = |state: u64, token: &u64| (state.rotate_left(23) ^ token).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            self.facts.symbols[at as usize].state = self.tokens[first_token..].iter().fold(0, mix) >> 16;
        }
    }

    pub fn import(&mut self, line: u32, module: &str, name: Option<&str>, alias: &str) -> &mut Import {
        let import = Import {
            line,
            module: module.into(),
            name: name.map(Into::into),
            alias: alias.into(),
            ..Import::default()
        };
        self.facts.imports.push_mut(import)
    }

    /// `receiver` is the text before the name's dot, if there is one.
    pub fn call(&mut self, name: &'a str, receiver: Option<&'a str>, line: u32) {
        let is_path =
            |text: &str| text.len() < 100 && text.chars().all(|it| it.is_alphanumeric() || "_$.:".contains(it));
        let receiver = match receiver {
            None => Receiver::None,
            Some("self" | "Self" | "this" | "cls") => Receiver::Own,
            Some(text) if self.frames.iter().any(|it| it.receiver == Some(text)) => Receiver::Own,
            Some(text) if !text.is_empty() && is_path(text) => Receiver::Named(self.word(text)),
            Some(_) => Receiver::Other,
        };
        let call = Call { name: self.word(name), receiver, line, from: self.current() };
        self.facts.calls.extend((name.len() <= LONGEST_NAME).then_some(call));
    }

    fn word(&mut self, text: &'a str) -> u32 {
        *self.words.entry(text).or_insert_with(|| {
            self.facts.words.push(text.into());
            self.facts.words.len() as u32 - 1
        })
    }

    pub fn finish(mut self) -> Facts {
        self.facts.symbols.append(&mut self.objects);
        self.identifiers.sort_unstable();
        Facts {
            mentions: self.identifiers.chunk_by(|a, b| a == b).map(|it| (it[0], it.len() as u32)).collect(),
            ..self.facts
        }
    }
}
