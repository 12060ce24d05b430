//! What Git remembers: changes by their ids, and notes, names and sections as they once were.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Context, lookup};
use crate::error::{Error, Result};
use crate::git::ledger::{Ledger, Touch};
use crate::git::message::is_id;
use crate::git::{Blob, Repo, Shared, Source};
use crate::index::Snapshot;
use crate::note::{Note, Version, diff, edit, names, resolve, sections};
use crate::vault::{FileKind, Scanner};

/// How many of a note's versions are searched for a heading that it no longer has.
const MOST_VERSIONS: usize = 50;
const CONTENT_PATIENCE: Duration = Duration::from_secs(2);

/// A change's commit in one repository.
pub struct Found {
    pub shared: Arc<Shared>,
    pub source: Source,
}

/// The vault's own repository first, then the nested ones by path.
pub fn repositories(context: &Context<'_>, snapshot: &Snapshot<'_>) -> Result<Vec<Arc<Shared>>> {
    let mut folders = snapshot.catalog.repositories()?;
    folders.push("");
    folders.sort_unstable();
    folders.dedup();
    Ok(folders.into_iter().filter_map(|folder| context.engine.writer.repos.at(folder)).collect())
}

pub fn find_change(context: &Context<'_>, snapshot: &Snapshot<'_>, id: &str) -> Result<Vec<Found>> {
    let mut found = Vec::new();
    for shared in repositories(context, snapshot)? {
        for source in [Source::Branch, Source::Snapshots] {
            let is_there = shared.with_ledger(source, |repo, ledger| {
                let is_in_scope =
                    |it: &Touch| repo.place.in_vault(&it.path).is_none_or(|it| snapshot.scope.contains(&it));
                let is_shown =
                    |at: usize| !snapshot.scope.is_restricted() || ledger.entries[at].touches.iter().any(is_in_scope);
                Ok(position(ledger, id)?.is_some_and(is_shown))
            })?;
            if is_there {
                found.push(Found { shared: Arc::clone(&shared), source });
            }
        }
    }
    match context.engine.writer.backlog().filter(|_| snapshot.scope.has_whole_repositories()) {
        _ if !found.is_empty() => Ok(found),
        Some((_, why)) => Err(Error::refused(
            format!("{}, and changes are waiting for their commit because {}", unknown(id).message, why.message),
            why.next,
        )),
        None => Err(unknown(id)),
    }
}

/// The newest entry that `id`, or its start, names.
pub fn position(ledger: &Ledger, id: &str) -> Result<Option<usize>> {
    let id = id.trim().to_ascii_lowercase();
    if !is_id(&id) {
        return Ok(None);
    }
    let fitting: Vec<_> = (0..ledger.entries.len()).rev().filter(|&at| ledger.entries[at].is_called(&id)).collect();
    if fitting.iter().any(|&at| ledger.entries[at].id() != ledger.entries[fitting[0]].id()) {
        return Err(Error::refused(format!("\"{id}\" is the start of several changes' ids"), "Give the whole id"));
    }
    Ok(fitting.first().copied())
}

pub fn unknown(id: &str) -> Error {
    Error::refused(format!("there is no change \"{}\"", names::shorten(id, 64)), "Take its id from `history`")
}

/// The path of the one note that `name` fits, which may be a note that has been deleted.
pub fn only_path(context: &Context<'_>, snapshot: &Snapshot<'_>, name: &str) -> Result<String> {
    lookup::find_only_note(context, snapshot, name).map(|it| it.file.path.to_owned()).or_else(|error| {
        let path = resolve::normalise(name.trim())
            .map(|it| if names::has_text(&it) { it } else { it + ".md" })
            .ok_or_else(|| error.clone())?;
        let is_known = |shared: Arc<Shared>| {
            let has = |source| {
                shared
                    .with_ledger(source, |_, ledger| Ok(ledger.of_note(&shared.place.inside(&path)).next().is_some()))
                    .unwrap_or(false)
            };
            has(Source::Branch) || has(Source::Snapshots)
        };
        let would_count = snapshot.scanner()?.kind_of(&path) == Some(FileKind::Note);
        if would_count && context.engine.writer.repos.holding(&path).is_some_and(is_known) {
            Ok(path)
        } else {
            Err(error)
        }
    })
}

/// The text that the note now at `path` had just after the change `id`.
pub fn text_at(context: &Context<'_>, path: &str, id: &str) -> Result<String> {
    let (shared, scope) = (context.engine.writer.repos.owner(path)?, context.scope()?);
    let inside = shared.place.inside(path);
    for source in [Source::Branch, Source::Snapshots] {
        let text = shared.with_ledger(source, |repo, ledger| {
            let Some(at) = position(ledger, id)? else { return Ok(None) };
            let was_in_scope = |then: &&str| repo.place.in_vault(then).is_none_or(|it| scope.contains(&it));
            let then = ledger.of_note(&inside).find(|it| it.0 <= at).map(|it| it.1).filter(was_in_scope);
            Ok(Some(then.map(|then| repo.text_at(Some(ledger.entries[at].commit()), then)).transpose()?.flatten()))
        })?;
        if let Some(text) = text {
            return text.ok_or_else(|| {
                Error::refused(
                    format!("{path} did not exist after the change {id}"),
                    "Take a change from this note's `history`",
                )
            });
        }
    }
    Err(unknown(id))
}

/// Where the note is now that once had the path or name `name`.
pub fn renamed(context: &Context<'_>, snapshot: &Snapshot<'_>, name: &str) -> Result<Vec<String>> {
    let wanted = format!("/{}", resolve::path_key(name.trim_start_matches('/')));
    let mut paths = Vec::new();
    for shared in repositories(context, snapshot)? {
        let fits = |former: &str| {
            shared.place.in_vault(former).is_some_and(|it| {
                snapshot.scope.contains(&it) && format!("/{}", resolve::path_key(&it)).ends_with(&wanted)
            })
        };
        let found = shared.with_ledger(Source::Branch, |_, ledger| {
            Ok(ledger.former_paths(fits).filter_map(|it| shared.place.in_vault(it)).collect::<Vec<_>>())
        });
        paths.extend(found.unwrap_or_default());
    }
    Ok(paths)
}

/// The note that had this version, and that text. History also holds files that are excluded now, and those stay hidden.
pub fn by_version(context: &Context<'_>, snapshot: &Snapshot<'_>, version: &str) -> Result<Option<(String, String)>> {
    let mut scanner = snapshot.scanner()?;
    for shared in repositories(context, snapshot)? {
        for source in [Source::Branch, Source::Snapshots] {
            let found = shared.with_ledger(source, |repo, ledger| {
                let mut paths = ledger.paths_with_version(version).filter_map(|it| shared.place.in_vault(it));
                Ok(paths
                    .find(|path| scanner.kind_of(path) == Some(FileKind::Note))
                    .and_then(|path| Some((path, repo.find_text(version)?))))
            })?;
            if found.is_some() {
                return Ok(found);
            }
        }
    }
    for shared in repositories(context, snapshot)? {
        let found =
            shared.with_ledger(Source::Branch, |repo, ledger| by_content(repo, ledger, &mut scanner, version))?;
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}

/// With converted line ends, a filter or SHA-256, a version is no blob's id. Then the texts that were replaced last are hashed.
fn by_content(repo: &Repo, ledger: &Ledger, scanner: &mut Scanner, version: &str) -> Result<Option<(String, String)>> {
    let (head, uncommitted) = (repo.tip("HEAD")?, repo.uncommitted()?);
    let committed = ledger.touches_from_newest().filter_map(|(at, touch)| {
        let parent = repo.first_parent(ledger.entries[at].commit()).ok()?;
        Some((parent, touch.from.as_deref().unwrap_or(&touch.path), ledger.path_now(&touch.path, at)))
    });
    let deadline = Instant::now() + CONTENT_PATIENCE;
    let replaced = uncommitted.iter().map(|path| (head, path.as_str(), path.as_str())).chain(committed);
    for (commit, then, now) in replaced.take_while(|_| Instant::now() < deadline) {
        let Some(path) = repo.place.in_vault(now).filter(|it| scanner.kind_of(it) == Some(FileKind::Note)) else {
            continue;
        };
        let Some(blob) = repo.blob_at(commit, then)?.filter(Blob::is_file) else { continue };
        let Ok(stored) = repo.text(blob.id, then) else { continue };
        let expanded = stored.contains("$Id").then(|| repo.text_for_folder(blob.id, then).ok()).flatten();
        let mut forms = [edit::with_line_ends(&stored, "\r\n"), stored].into_iter().chain(expanded);
        if let Some(text) = forms.find(|it| Version::of(it.as_bytes()).to_string() == version) {
            return Ok(Some((path, text)));
        }
    }
    Ok(None)
}

/// Finds a section by its id or heading, or by one that it had before its heading was changed.
pub fn section(context: &Context<'_>, path: &str, note: &Note<'_>, wanted: &str) -> Result<usize> {
    let found = sections::find(&note.sections, wanted, path);
    let is_absent = found.is_err() && !sections::is_named(&note.sections, wanted);
    let Some(shared) = context.engine.writer.repos.holding(path).filter(|_| is_absent) else { return found };
    let former = shared.with_ledger(Source::Branch, |repo, ledger| {
        let mut newer = vec![note.text.to_owned()];
        for (at, then) in ledger.of_note(&shared.place.inside(path)).take(MOST_VERSIONS) {
            let Some(text) = repo.text_at(Some(ledger.entries[at].commit()), then)? else { break };
            let old = Note::parse_for(note.app, path, &text);
            if let Ok(at) = sections::find(&old.sections, wanted, path) {
                let follow = |(old, at): (Note<'_>, usize), text| {
                    let new = Note::parse_for(note.app, path, text);
                    diff::counterparts(&old, &new)[at].map(|at| (new, at))
                };
                return Ok(newer.iter().rev().map(String::as_str).try_fold((old, at), follow).map(|it| it.1));
            }
            newer.push(text);
        }
        Ok(None)
    });
    former.ok().flatten().map_or(found, Ok)
}
