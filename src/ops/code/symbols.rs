//! The actions about symbols and their calls.

use serde_json::{Value, json};

use super::checkouts::Opened;
use super::{Found, files, row, targets};
use crate::code::compact::Row;
use crate::code::walks::MOST_REACHED;
use crate::code::{FileAt, Match, Program, SymbolAt};
use crate::error::{Error, Result};
use crate::note::{Lines, Version};
use crate::ops::page::fitting_lines;

/// Of the symbols that an ambiguous call may mean.
const MOST_CANDIDATES: usize = 3;
/// A name that fits more symbols is too vague to follow.
const MOST_FOLLOWED: usize = 100;

/// What every row about a symbol has, and then `more`.
pub fn symbol_row(program: &Program, at: SymbolAt, more: Value) -> Row {
    let symbol = program.symbol(at);
    let mut all = row(json!({
        "name": symbol.name, "kind": symbol.kind, "path": program.path(at.0), "line": symbol.line,
        "end": symbol.last_line, "owner": symbol.owner, "repo": program.name,
    }));
    all.extend(row(more));
    all
}

fn place(program: &Program, at: SymbolAt) -> String {
    format!("{}:{}", program.path(at.0), program.symbol(at).line)
}

fn caller(program: &Program, file: FileAt, from: Option<usize>) -> Option<String> {
    from.map(|at| program.symbol((file, at)).qualified())
}

pub fn find(opened: &[Opened], target: &str) -> Found {
    let mut found: Vec<_> =
        opened.iter().flat_map(|it| it.program.found_by(target).into_iter().map(|at| (&*it.program, at))).collect();
    if let Some((start, end)) = target.to_lowercase().split_once('*') {
        let fits = |name: &&str| {
            name.to_lowercase().strip_prefix(start).is_some_and(|rest| match end.strip_suffix('*') {
                Some(inner) => rest.contains(inner),
                None => rest.ends_with(end),
            })
        };
        for Opened { program, .. } in opened {
            let mut fitting: Vec<_> = program.names().filter(fits).flat_map(|it| program.alike(it)).collect();
            fitting.sort_unstable();
            found.extend(fitting.into_iter().map(|&at| (&**program, at)));
        }
    }
    let nearest = if found.is_empty() { targets::nearest_symbols(opened, target) } else { Vec::new() };
    Found {
        nearest,
        ..Found::list("symbols", found.into_iter().map(|(program, at)| symbol_row(program, at, Value::Null)))
    }
}

pub fn outline(opened: &[Opened], target: &str) -> Result<Found> {
    let outlined = |(program, at): (&Program, SymbolAt)| {
        symbol_row(program, at, json!({ "signature": Some(&program.symbol(at).signature).filter(|it| !it.is_empty()) }))
    };
    let members = |error: Error| {
        let types = targets::any_symbols(opened, target);
        let is_member = |program: &Program, of: SymbolAt, it: SymbolAt| {
            it == of || program.symbol(it).owner.as_ref() == Some(&program.symbol(of).name)
        };
        let members = types.iter().flat_map(|&(program, of)| {
            program.symbols_in(of.0).filter(move |&it| is_member(program, of, it)).map(move |it| (program, it))
        });
        Some(members.collect::<Vec<_>>()).filter(|it| !it.is_empty()).ok_or(error)
    };
    Ok(Found::list("symbols", symbols_in(opened, Some(target)).or_else(members)?.into_iter().map(outlined)))
}

fn symbols_in<'a>(opened: &'a [Opened], target: Option<&str>) -> Result<Vec<(&'a Program, SymbolAt)>> {
    let files = targets::files(opened, target)?
        .into_iter()
        .flat_map(|(it, files)| files.into_iter().map(|file| (&*it.program, file)));
    Ok(files.flat_map(|(program, file)| program.symbols_in(file).map(move |at| (program, at))).collect())
}

/// Each text takes at most most of `room`.
pub fn source(opened: &[Opened], target: &str, room: usize) -> Result<Found> {
    let source = |(program, at): (&Program, SymbolAt)| {
        let (text, (start, end)) = (program.read(at.0)?, program.symbol(at).range);
        if Version::of(text.as_bytes()) != program.files[at.0].version {
            return Err(Error::conflict(format!("{} was saved just now", program.path(at.0)), "Ask again"));
        }
        let lines = Lines::of(&text);
        let span = lines.span(&(start as usize..end as usize));
        let whole_lines = lines.range(span);
        // A line may hold much more than the symbol.
        let indented = text[whole_lines.start..start as usize].trim().is_empty();
        let whole = &text[if indented { whole_lines.start } else { start as usize }..end as usize];
        let shown = fitting_lines(whole, room / 10 * 9);
        Ok(symbol_row(
            program,
            at,
            json!({ "from": span[0], "text": shown, "truncated": (shown.len() < whole.len()).then_some(true) }),
        ))
    };
    Ok(Found::list("symbols", followed(opened, target)?.into_iter().map(source).collect::<Result<Vec<_>>>()?))
}

fn followed<'a>(opened: &'a [Opened], target: &str) -> Result<Vec<(&'a Program, SymbolAt)>> {
    let symbols = targets::symbols(opened, target)?;
    let refusal = |count: usize| {
        Error::refused(
            format!("that name fits {count} symbols, which is over the limit of 100"),
            "Write it as Type.name or path#name",
        )
    };
    if symbols.len() > MOST_FOLLOWED { Err(refusal(symbols.len())) } else { Ok(symbols) }
}

pub fn callers(opened: &[Opened], target: &str) -> Result<Found> {
    let mut calls = Vec::new();
    for group in followed(opened, target)?.chunk_by(|a, b| std::ptr::eq(a.0, b.0)) {
        let (program, symbols) = (group[0].0, group.iter().map(|it| it.1).collect::<Vec<_>>());
        calls.extend(program.calls_of(&symbols).into_iter().map(|it| (program, it)));
    }
    calls.sort_by_key(|it| it.1.found);
    let is_truncated = calls.len() > MOST_REACHED;
    let rows = calls.into_iter().take(MOST_REACHED).map(|(program, it)| {
        row(json!({
            "name": caller(program, it.file, it.caller), "path": program.path(it.file), "line": it.line, "match": it.found,
            "to": (it.found != Match::Ambiguous).then(|| place(program, it.callee)), "repo": program.name,
        }))
    });
    Ok(Found { is_truncated, ..Found::list("callers", rows) })
}

pub fn callees(opened: &[Opened], target: &str) -> Result<Found> {
    let mut rows = Vec::new();
    for (program, (file, at)) in followed(opened, target)? {
        let (facts, mut seen) = (program.facts(file), foldhash::HashSet::default());
        for call in facts.calls.iter().filter(|it| facts.outward(it.from).any(|it| it as usize == at)) {
            let (found, symbols) = program.callees_of(file, call);
            let places: Vec<_> = symbols.iter().take(MOST_CANDIDATES).map(|&it| place(program, it)).collect();
            let (name, is_one) = (facts.word(call.name), found != Match::Ambiguous);
            let name =
                symbols.first().filter(|_| is_one).map_or_else(|| name.into(), |&it| program.symbol(it).qualified());
            if seen.insert((name.clone(), places.clone())) {
                let fields = json!({
                    "name": name, "path": program.path(file), "line": call.line, "match": found,
                    "to": places.first().filter(|_| is_one), "candidates": (!is_one).then_some(symbols.len()), "repo": program.name,
                });
                rows.push((found, row(fields)));
            }
        }
    }
    rows.sort_by_key(|it| it.0);
    Ok(Found::list("callees", rows.into_iter().map(|it| it.1)))
}

/// Along calls for a symbol, and along imports for a file.
pub fn impact(opened: &[Opened], target: &str, depth: usize) -> Result<Found> {
    if targets::any_symbols(opened, target).is_empty() && targets::files(opened, Some(target)).is_ok() {
        return files::impact(opened, target, depth);
    }
    let (mut rows, mut is_truncated) = (Vec::new(), false);
    for group in followed(opened, target)?.chunk_by(|a, b| std::ptr::eq(a.0, b.0)) {
        let (program, symbols) = (group[0].0, group.iter().map(|it| it.1).collect::<Vec<_>>());
        let (mut reached, has_more) = program.reached_by(&symbols, depth);
        reached.sort_by_key(|it| it.0.found == Match::Ambiguous);
        is_truncated |= has_more;
        rows.extend(reached.into_iter().map(|(it, depth)| {
            row(json!({
                "name": caller(program, it.file, it.caller), "path": program.path(it.file), "line": it.line, "depth": depth,
                "match": it.found, "via": program.symbol(it.callee).qualified(), "repo": program.name,
            }))
        }));
    }
    Ok(Found { is_truncated, ..Found::list("reached", rows) })
}

/// What is exported comes last, since code outside the checkout may use it.
pub fn dead(opened: &[Opened], within: Option<&str>) -> Result<Found> {
    let mut dead = Vec::new();
    for (Opened { program, .. }, files) in targets::files(opened, within)? {
        dead.extend(
            program.dead().into_iter().filter(|it| files.binary_search(&it.0).is_ok()).map(|at| (&**program, at)),
        );
    }
    dead.sort_by_key(|(program, at)| program.symbol(*at).is_exported);
    let rows = dead
        .into_iter()
        .map(|(program, at)| symbol_row(program, at, json!({ "exported": program.symbol(at).is_exported })));
    Ok(Found::list("symbols", rows))
}

pub fn complexity(opened: &[Opened], within: Option<&str>) -> Result<Found> {
    let by_name = |error: Error| {
        Some(targets::any_symbols(opened, within.unwrap_or_default())).filter(|it| !it.is_empty()).ok_or(error)
    };
    let mut symbols = symbols_in(opened, within).or_else(by_name)?;
    symbols.retain(|(program, at)| program.symbol(*at).kind.is_callable());
    symbols.sort_by_key(|(program, at)| std::cmp::Reverse(program.symbol(*at).complexity));
    let is_truncated = symbols.len() > MOST_REACHED;
    let rated = |(program, at): (&Program, SymbolAt)| {
        symbol_row(program, at, json!({ "complexity": program.symbol(at).complexity }))
    };
    Ok(Found { is_truncated, ..Found::list("symbols", symbols.into_iter().take(MOST_REACHED).map(rated)) })
}
