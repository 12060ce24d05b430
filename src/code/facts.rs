//! What one source file says by itself. Nothing in it depends on another file.

use serde::{Deserialize, Serialize};

use crate::note::names;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Language {
    JavaScript,
    TypeScript,
    Tsx,
    Go,
    Python,
    Rust,
    Sql,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        Some(match names::file_name(path).rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "go" => Self::Go,
            "py" => Self::Python,
            "rs" => Self::Rust,
            "sql" => Self::Sql,
            _ => return None,
        })
    }

    /// The same for languages that call each other.
    pub fn family(self) -> Self {
        if matches!(self, Self::TypeScript | Self::Tsx) { Self::JavaScript } else { self }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    /// `None` for a manifest, and for a file that is skipped.
    pub language: Option<Language>,
    /// Why it is not parsed.
    pub skipped: Option<String>,
    pub lines: u32,
    pub has_errors: bool,
    /// Go's package clause.
    pub package: Option<Box<str>>,
    /// In file order.
    pub symbols: Vec<Symbol>,
    pub imports: Vec<Import>,
    pub calls: Vec<Call>,
    /// The texts that calls refer to by number.
    pub words: Vec<Box<str>>,
    /// The [hash](name_hash) of each identifier, with how often it occurs. Sorted.
    pub mentions: Vec<(u32, u32)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Function,
    Method,
    Class,
    Struct,
    Enum,
    Interface,
    Trait,
    Type,
    Module,
    Macro,
    Constant,
    Variable,
    /// A named literal inside something else. Only `find` gives these, and they stand after a file's other symbols.
    Object,
    Table,
    View,
    Index,
    Trigger,
}

impl Kind {
    pub fn is_callable(self) -> bool {
        matches!(self, Self::Function | Self::Method)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Symbol {
    pub name: Box<str>,
    pub kind: Kind,
    /// The type or object that it belongs to.
    pub owner: Option<Box<str>>,
    /// The symbol that it is written in.
    pub parent: Option<u32>,
    /// Of its name.
    pub line: u32,
    pub last_line: u32,
    /// In bytes, with the comments and attributes before it.
    pub range: (u32, u32),
    /// What follows its name, up to its body.
    pub signature: Box<str>,
    pub is_exported: bool,
    /// Something other than a call by name runs it: a test runner, a trait, a decorator.
    pub is_entry: bool,
    /// One more than its branches.
    pub complexity: u32,
    /// A hash of its tokens, whatever their layout and comments. Commits record it, so it must not change.
    pub state: u64,
}

impl Symbol {
    pub fn qualified(&self) -> String {
        self.owner.as_ref().map_or_else(|| self.name.to_string(), |owner| format!("{owner}.{}", self.name))
    }
}

/// One name that a file takes from a module.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Import {
    pub line: u32,
    /// As written. Empty where the file only gives one of its own symbols another name.
    pub module: Box<str>,
    /// What is taken from it, or `*` for all. `None` is the module itself, and in Rust whatever the path leads to.
    pub name: Option<Box<str>>,
    /// What this file calls it. Empty if that is nothing, or in Go the package's own name.
    pub alias: Box<str>,
    /// In Rust, the inline modules around it, joined by `::`.
    pub within: Box<str>,
    /// Rust's `mod alias;`. Then `module` is its `#[path]`, if it has one.
    pub declares: bool,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Call {
    pub name: u32,
    pub receiver: Receiver,
    pub line: u32,
    /// `None` at the top of the file.
    pub from: Option<u32>,
}

/// What stands before a called name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Receiver<T = u32> {
    None,
    /// `self`, `this` or a Go method's own receiver.
    Own,
    /// A name or a path, which may be a module, a type or a variable.
    Named(T),
    Other,
}

pub fn name_hash(name: &str) -> u32 {
    xxhash_rust::xxh3::xxh3_64(name.as_bytes()) as u32
}

impl Facts {
    pub fn mentions(&self, hash: u32) -> bool {
        self.mentions.binary_search_by_key(&hash, |it| it.0).is_ok()
    }

    /// The symbol `from`, and then each that it is written in.
    pub fn outward(&self, from: Option<u32>) -> impl Iterator<Item = u32> {
        std::iter::successors(from, |&at| self.symbols[at as usize].parent)
    }

    pub fn word(&self, number: u32) -> &str {
        &self.words[number as usize]
    }
}
