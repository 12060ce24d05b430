//! What a `target` means, and what is nearest to one that means nothing.

use super::checkouts::Opened;
use crate::code::{FileAt, Program, SymbolAt};
use crate::error::{Error, Result};
use crate::note::names;

const MOST_NEAREST: usize = 8;
const LEAST_LIKENESS: f64 = 0.7;

/// The checkouts that have any, each with its own. `None` means all files.
pub fn files<'a>(opened: &'a [Opened], target: Option<&str>) -> Result<Vec<(&'a Opened, Vec<FileAt>)>> {
    let meant = |it: &'a Opened| {
        (it, target.map_or_else(|| it.program.sources().collect(), |target| it.program.files_meant_by(target)))
    };
    let found: Vec<_> = opened.iter().map(meant).filter(|it| !it.1.is_empty()).collect();
    let Some(target) = target.filter(|_| found.is_empty()) else { return Ok(found) };
    let paths = opened.iter().flat_map(|it| it.program.sources().map(|at| it.program.path(at)));
    Err(unknown("source file or folder", target, &nearest(paths, names::file_name(target), names::file_name)))
}

pub fn symbols<'a>(opened: &'a [Opened], target: &str) -> Result<Vec<(&'a Program, SymbolAt)>> {
    let found = any_symbols(opened, target);
    if found.is_empty() { Err(unknown("symbol", target, &nearest_symbols(opened, target))) } else { Ok(found) }
}

pub fn any_symbols<'a>(opened: &'a [Opened], target: &str) -> Vec<(&'a Program, SymbolAt)> {
    opened.iter().flat_map(|it| it.program.meant_by(target).into_iter().map(|at| (&*it.program, at))).collect()
}

pub fn nearest_symbols(opened: &[Opened], target: &str) -> Vec<String> {
    let name = target.trim_end_matches(['(', ')', '`']).rsplit(['.', ':', '#']).next().unwrap_or(target);
    nearest(opened.iter().flat_map(|it| it.program.names()), name, |it| it)
}

fn nearest<'a>(known: impl Iterator<Item = &'a str>, wanted: &str, name_of: fn(&str) -> &str) -> Vec<String> {
    let plain = |name: &str| name.to_lowercase().replace('_', "");
    let wanted = plain(&wanted[..wanted.floor_char_boundary(100)]);
    let likeness =
        |name: String| strsim::jaro_winkler(&name, &wanted).max(if name.contains(&wanted) { 0.85 } else { 0.0 });
    let mut rated: Vec<_> =
        known.map(|it| (likeness(plain(name_of(it))), it)).filter(|it| it.0 >= LEAST_LIKENESS).collect();
    rated.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then((a.1.len(), a.1).cmp(&(b.1.len(), b.1))));
    rated.dedup();
    rated.into_iter().take(MOST_NEAREST).map(|it| it.1.to_owned()).collect()
}

fn unknown(what: &str, target: &str, nearest: &[String]) -> Error {
    let next = if nearest.is_empty() {
        "Use `search` with a description".into()
    } else {
        format!("The nearest are: {}", nearest.join(", "))
    };
    Error::refused(format!("there is no {what} \"{}\"", names::shorten(target, 200)), next)
}
