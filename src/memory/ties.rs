//! Which symbols a note names, and what has become of one since.

use std::sync::{Arc, LazyLock};

use regex::Regex;

use crate::code::{FileAt, Program, SymbolAt};
use crate::git::message::Tie;
use crate::note::Note;

pub const FIELD: &str = "symbols";
const MOST_MENTIONS: usize = 500;

pub enum Fate {
    /// Also if it has moved, or if its file cannot be parsed just now.
    Stands,
    /// With its new state.
    Changed(SymbolAt, u64),
    /// From this file, if that is still there.
    Removed(Option<FileAt>),
}

/// Commits record this, so it must not change.
pub fn hash(name: &str) -> u32 {
    xxhash_rust::xxh3::xxh3_64(name.as_bytes()) as u32
}

/// Each name once, and whether it is in the field.
pub fn mentions(note: &Note<'_>) -> Vec<(String, bool)> {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)```.*?```|`([\w$][\w$.:#/-]{1,200})!?(?:\([^`\n]*\))?`").expect("the pattern is valid")
    });
    let listed = note.fields.values(FIELD);
    let listed = listed.iter().flat_map(|it| it.split(',')).map(|it| (it.trim().trim_matches('`'), true));
    let quoted =
        QUOTED.captures_iter(&note.text[note.body_start..]).filter_map(|it| Some((it.get(1)?.as_str(), false)));
    let mut seen = foldhash::HashSet::default();
    let distinct = listed.chain(quoted).filter(|it| (1..=300).contains(&it.0.len()) && seen.insert(it.0));
    distinct.take(MOST_MENTIONS).map(|it| (it.0.to_owned(), it.1)).collect()
}

/// A tie to the one symbol that `name` fits, or why there is none. Unless it `is_in_field`, letter case counts.
pub fn to(programs: &[Arc<Program>], name: &str, is_in_field: bool) -> Result<Tie, &'static str> {
    let fitting = |program: &Arc<Program>| {
        let mut found = states(program, meant(program, name));
        found.retain(|it| is_in_field || name.ends_with(&*program.symbol(it.0).name));
        found.into_iter().map(|it| tie(program, name, it)).collect::<Vec<_>>()
    };
    match <[Tie; 1]>::try_from(programs.iter().flat_map(fitting).collect::<Vec<_>>()) {
        Ok([only]) => Ok(only),
        Err(none) if none.is_empty() => Err("no checkout has"),
        Err(_) => Err("fits several symbols; write it as Type.name or path#name"),
    }
}

/// The tie to its symbol as that is now.
pub fn renewed(program: &Program, old: &Tie) -> Tie {
    match fate(program, old) {
        Fate::Stands => {
            let moved = states(program, namesakes(program, old)).into_iter().filter(|it| it.1 == old.state);
            moved
                .max_by_key(|it| hash(program.path(it.0.0)) == old.file)
                .map_or_else(|| old.clone(), |it| tie(program, &old.symbol, it))
        }
        Fate::Changed(at, state) => tie(program, &old.symbol, (at, state)),
        Fate::Removed(_) => Tie { state: Tie::ENDED, ..old.clone() },
    }
}

pub fn fate(program: &Program, tie: &Tie) -> Fate {
    let (at_home, elsewhere): (Vec<_>, Vec<_>) =
        states(program, meant(program, &tie.symbol)).into_iter().partition(|it| hash(program.path(it.0.0)) == tie.file);
    let has_state = |found: &[(SymbolAt, u64)]| found.iter().any(|it| it.1 == tie.state);
    if let Some(&(at, state)) = at_home.first() {
        return if has_state(&at_home) { Fate::Stands } else { Fate::Changed(at, state) };
    }
    if has_state(&states(program, namesakes(program, tie))) {
        return Fate::Stands;
    }
    let home = (0..program.files.len()).find(|&at| hash(program.path(at)) == tie.file);
    match elsewhere[..] {
        _ if home.map(|at| program.facts(at)).is_some_and(|it| it.has_errors || it.skipped.is_some()) => Fate::Stands,
        // An emptied folder is a checkout that has gone.
        _ if program.sources().next().is_none() && home.is_none() && !program.root().join(".git").exists() => {
            Fate::Stands
        }
        [(at, state)] => Fate::Changed(at, state),
        _ => Fate::Removed(home),
    }
}

/// The name may start with the checkout's and a colon.
fn meant(program: &Program, name: &str) -> Vec<SymbolAt> {
    let bare = name.strip_prefix(&program.name).and_then(|it| it.strip_prefix(':')).filter(|it| !it.starts_with(':'));
    program.meant_by(bare.unwrap_or(name))
}

fn namesakes(program: &Program, tie: &Tie) -> Vec<SymbolAt> {
    program.meant_by(tie.symbol.rsplit(['.', ':', '#']).next().unwrap_or_default())
}

/// Overloads, and definitions for different platforms in one file, count as one symbol.
fn states(program: &Program, symbols: Vec<SymbolAt>) -> Vec<(SymbolAt, u64)> {
    let mut states: Vec<(SymbolAt, u64)> = Vec::new();
    for at in symbols {
        let symbol = program.symbol(at);
        let mut in_file = states.iter_mut().rev().take_while(|it| it.0.0 == at.0);
        match in_file
            .find(|it| (&program.symbol(it.0).name, &program.symbol(it.0).owner) == (&symbol.name, &symbol.owner))
        {
            Some(first) => first.1 = first.1.wrapping_add(symbol.state),
            None => states.push((at, symbol.state)),
        }
    }
    states
}

fn tie(program: &Program, name: &str, (at, state): (SymbolAt, u64)) -> Tie {
    Tie {
        note: String::new(),
        symbol: name.into(),
        checkout: hash(&program.name),
        file: hash(program.path(at.0)),
        state,
    }
}
