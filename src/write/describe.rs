//! Words a commit's subject and trailers.

use super::{Change, FileEdit};
use crate::error::Result;
use crate::git::Repo;
use crate::git::message::{Confirmation, Message, Tie};
use crate::note::{names, sections};

/// Fills in what one repository's commit says. Only the repository of the change's own note gets `change`,
/// and with it the reason and the project: no other may learn of that note.
pub fn describe(message: &mut Message, repo: &Repo, change: Option<&Change>, files: &[&FileEdit]) -> Result<()> {
    let inside = |path: &str| repo.place.inside(path);
    message.actor.get_or_insert_with(|| repo.person());
    message.renames = files.iter().filter_map(|file| Some((inside(file.from.as_ref()?), inside(&file.path)))).collect();
    let others =
        files.iter().filter(|file| change.is_none_or(|it| it.path != file.path)).map(|file| (inside(&file.path), None));
    let Some(change) = change else {
        message.notes = others.collect();
        message.subject = if let [(only, _)] = &message.notes[..] {
            format!("Update {only}")
        } else {
            format!("Update {} notes", files.len())
        };
        (message.reason, message.project) = (None, None);
        return Ok(());
    };
    let path = inside(&change.path);
    // A heading is part of the text, which a filter may be there to hide.
    let is_hidden = repo.needs_git(&path)?;
    let named: Vec<_> = change.sections.iter().filter(|it| !is_hidden && it.0 != sections::TOP).collect();
    let headings: Vec<_> = named.iter().take(3).map(|it| it.1.as_str()).collect();
    message.subject = match message.renames.iter().find(|it| it.1 == path) {
        Some((from, to)) if message.reverts.is_empty() => format!("{} {from} to {to}", change.verb),
        _ if headings.is_empty() => format!("{} {path}", change.verb),
        _ => format!("{} {path}: {}", change.verb, names::shorten(&headings.join(", "), 80)),
    };
    message.notes = named
        .iter()
        .map(|it| (path.clone(), Some(it.0.clone())))
        .chain(named.is_empty().then(|| (path.clone(), None)))
        .chain(others)
        .collect();
    let confirmation = |it: &Confirmation| Confirmation {
        path: path.clone(),
        section: if is_hidden { "-".into() } else { it.section.clone() },
        ..it.clone()
    };
    message.confirms = change.confirms.iter().map(confirmation).collect();
    message.ties =
        change.ties.iter().filter(|_| !is_hidden).map(|it| Tie { note: path.clone(), ..it.clone() }).collect();
    Ok(())
}
