//! The actions about files: their imports, and how they rank.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::checkouts::Opened;
use super::{Found, rounded, row, targets};
use crate::code::compact::Row;
use crate::code::walks::Edge;
use crate::code::{Changes, FileAt, Program, Target};
use crate::error::Result;
use crate::note::names;
use crate::ops::Context;

const MOST_CANDIDATES: usize = 5;
/// Fewer shared commits are chance.
const FEWEST_SHARED_COMMITS: u32 = 2;

fn file_row(program: &Program, file: FileAt, more: Value) -> Row {
    let mut all = row(json!({ "path": program.path(file) }));
    all.extend(row(more).into_iter().chain([("repo".into(), program.name.as_str().into())]));
    all
}

/// The import at that place in `from`, and then `more`.
fn import_row(program: &Program, from: FileAt, at: usize, more: Value) -> Row {
    let mut fields = row(json!({ "line": program.facts(from).imports[at].line }));
    fields.extend(row(more));
    file_row(program, from, fields.into())
}

fn edge_row(program: &Program, edge: Edge, more: Value) -> Row {
    let mut fields = row(json!({ "to": program.path(edge.to) }));
    fields.extend(row(more));
    import_row(program, edge.from, edge.import, fields.into())
}

/// In Go an import leads to a folder.
fn destination(program: &Program, file: FileAt) -> &str {
    let path = program.path(file);
    if path.ends_with(".go") { Some(names::folder(path)).filter(|it| !it.is_empty()).unwrap_or(".") } else { path }
}

pub fn imports(opened: &[Opened], target: &str) -> Result<Found> {
    let mut rows = Vec::new();
    for (Opened { program, .. }, files) in targets::files(opened, Some(target))? {
        for file in files {
            for (at, (import, target)) in program.facts(file).imports.iter().zip(program.targets(file)).enumerate() {
                let module = if import.declares { &import.alias } else { &import.module };
                let fields = match target {
                    Target::Found(files, _) if files[..] == [file] => continue,
                    Target::Found(files, _) => json!({ "match": "resolved", "to": destination(program, files[0]) }),
                    Target::Ambiguous(files) => {
                        let candidates: Vec<_> =
                            files.iter().take(MOST_CANDIDATES).map(|&it| program.path(it)).collect();
                        json!({ "match": "ambiguous", "module": module, "candidates": candidates })
                    }
                    Target::Missing => json!({ "match": "missing", "module": module }),
                    Target::External => json!({ "match": "external", "module": module.split("::").next() }),
                };
                rows.push(import_row(program, file, at, fields));
            }
        }
    }
    // One statement may take many names from one module.
    rows.dedup();
    let mut found = Found::list("imports", rows);
    found.lists.append(&mut importers(opened, target)?.lists);
    Ok(found)
}

/// From outside the target.
pub fn importers(opened: &[Opened], target: &str) -> Result<Found> {
    let mut rows = Vec::new();
    for (Opened { program, .. }, files) in targets::files(opened, Some(target))? {
        let edges = files
            .iter()
            .flat_map(|&to| program.importers(to).iter().map(move |&(from, at)| (from, at, destination(program, to))));
        let mut edges: Vec<_> = edges.filter(|it| files.binary_search(&it.0).is_err()).collect();
        edges.sort_unstable_by_key(|&(from, at, to)| (to, from, at));
        edges.dedup_by_key(|it| (it.0, it.2));
        rows.extend(edges.into_iter().map(|(from, at, to)| import_row(program, from, at, json!({ "to": to }))));
    }
    Ok(Found::list("importers", rows))
}

/// Empty if no chain of imports leads there.
pub fn path(opened: &[Opened], from: &str, to: &str) -> Result<Found> {
    let (starts, ends) = (targets::files(opened, Some(from))?, targets::files(opened, Some(to))?);
    let chain = |(start, files): &(&Opened, Vec<FileAt>)| {
        let (_, ends) = ends.iter().find(|it| it.0.program.name == start.program.name)?;
        let chain =
            start.program.chain(files, ends, |_| true).into_iter().map(|it| edge_row(&start.program, it, Value::Null));
        Some(chain.collect::<Vec<_>>()).filter(|it| !it.is_empty())
    };
    Ok(Found::list("route", starts.iter().find_map(chain).unwrap_or_default()))
}

pub fn impact(opened: &[Opened], target: &str, depth: usize) -> Result<Found> {
    let (mut rows, mut is_truncated) = (Vec::new(), false);
    for (Opened { program, .. }, files) in targets::files(opened, Some(target))? {
        let (reached, has_more) = program.dependants(&files, depth);
        is_truncated |= has_more;
        rows.extend(reached.into_iter().map(|(edge, depth)| edge_row(program, edge, json!({ "depth": depth }))));
    }
    Ok(Found { is_truncated, ..Found::list("reached", rows) })
}

/// Each edge of one round through each group of files that all reach each other.
pub fn cycles(opened: &[Opened], within: Option<&str>) -> Result<Found> {
    let (mut rows, mut numbers) = (Vec::new(), 1..);
    for (Opened { program, .. }, files) in targets::files(opened, within)? {
        for ((size, round), number) in program.cycles(&files).into_iter().zip(&mut numbers) {
            rows.extend(round.into_iter().map(|it| edge_row(program, it, json!({ "cycle": number, "files": size }))));
        }
    }
    Ok(Found::list("cycles", rows))
}

/// Highest first.
fn ranked(mut rated: Vec<(f64, Row)>) -> Found {
    rated.sort_by(|a, b| b.0.total_cmp(&a.0));
    Found::list("files", rated.into_iter().map(|it| it.1))
}

/// By commits.
pub fn churn(context: &Context<'_>, opened: &[Opened], within: Option<&str>) -> Result<Found> {
    by_history(context, opened, within, |program, file, &Changes { commits, last, .. }| {
        let last = Timestamp::from_second(last).ok().map(|it| TimeZone::system().to_datetime(it).date());
        (commits, json!({ "commits": commits, "lines": program.facts(file).lines, "last_changed": last }))
    })
}

/// By commits times complexity.
pub fn hotspots(context: &Context<'_>, opened: &[Opened], within: Option<&str>) -> Result<Found> {
    by_history(context, opened, within, |program, file, &Changes { commits, .. }| {
        let complexity = program.complexity(file);
        let score = commits * complexity;
        (score, json!({ "score": score, "commits": commits, "complexity": complexity }))
    })
}

/// `rate` gives a file's score and its fields.
fn by_history(
    context: &Context<'_>,
    opened: &[Opened],
    within: Option<&str>,
    rate: fn(&Program, FileAt, &Changes) -> (u32, Value),
) -> Result<Found> {
    let (mut rated, checkouts) = (Vec::new(), targets::files(opened, within)?);
    for (Opened { checkout, program }, files) in &checkouts {
        let history = match checkout.history(program) {
            Err(error) if checkouts.len() > 1 => {
                context.leave_out(&error);
                continue;
            }
            history => history?,
        };
        for (file, changes) in files.iter().filter_map(|&it| Some((it, history.files.get(program.path(it))?))) {
            let (score, fields) = rate(program, file, changes);
            rated.extend((score > 0).then(|| (f64::from(score), file_row(program, file, fields))));
        }
    }
    Ok(ranked(rated))
}

pub fn importance(opened: &[Opened], within: Option<&str>) -> Result<Found> {
    let mut rated = Vec::new();
    for (Opened { program, .. }, files) in targets::files(opened, within)? {
        let ranks = program.importance();
        let fields = |file: FileAt| json!({ "importance": rounded(ranks[file]), "importers": program.importer_count(file), "symbols": program.symbols_in(file).count() });
        rated.extend(files.into_iter().map(|file| (ranks[file], file_row(program, file, fields(file)))));
    }
    Ok(ranked(rated))
}

/// By imports in and out, each with the file that most often changes with it.
pub fn coupling(opened: &[Opened], within: Option<&str>) -> Result<Found> {
    let mut rated = Vec::new();
    for (Opened { checkout, program }, files) in targets::files(opened, within)? {
        let history = checkout.history(program).unwrap_or_default();
        for file in files {
            let (inward, outward) = (program.importer_count(file), program.edges(file).len());
            let partners = history.files.get(program.path(file)).into_iter().flat_map(|it| &it.with);
            let partners = partners.filter(|it| {
                *it.1 >= FEWEST_SHARED_COMMITS && program.at(it.0).is_some_and(|at| program.family(at).is_some())
            });
            let partner = partners.max_by_key(|it| (it.1, std::cmp::Reverse(it.0)));
            let fields = json!({
                "importers": inward, "imports": outward, "instability": rounded(outward as f64 / (inward + outward).max(1) as f64),
                "changes_with": partner.map(|it| it.0), "shared_commits": partner.map(|it| it.1),
            });
            rated.push(((inward + outward) as f64, file_row(program, file, fields)));
        }
    }
    Ok(ranked(rated))
}
