//! What no write may bring into a note's fields: values that are not valid, cycles of corrections, breaches of policy.
//!
//! What a note had before the write is never held against it.

use foldhash::HashSet;

use super::Knowledge;
use crate::error::{Error, Result};
use crate::note::edit::relink::Move;
use crate::note::provenance::SUPERSEDES;
use crate::note::{App, LinkFormat, LinkStyle, Note, front_matter, names, resolve};
use crate::vault::settings::{MemorySettings, VAULT_FILE};
use crate::write::FileEdit;

/// Refuses the edit, or says what its caller should know about it.
pub fn check(knowledge: &Knowledge<'_>, file: &FileEdit) -> Result<Option<String>> {
    let (app, path) = (knowledge.snapshot.catalog.app, file.path.as_str());
    let Some(after) = file.after.as_deref().map(|it| with_fields(app, it)) else { return Ok(None) };
    let before = file.before.as_deref().map(|it| with_fields(app, it));
    if before == Some(after) {
        return Ok(None);
    }
    let (old, new) = (Note::parse_for(app, path, before.unwrap_or_default()), Note::parse_for(app, path, after));
    let known = old.fields.invalid_values();
    if let Some((key, why)) = new.fields.invalid_values().into_iter().find(|it| !known.contains(it)) {
        let next = match key {
            "confidence" => "Give a number such as 0.8",
            _ if why.contains(", before ") => "Give a last day that is not before the first",
            _ => "Write the date as 2031-04-09",
        };
        return Err(Error::refused(why, next));
    }

    let (was, is) = (old.fields.provenance(), new.fields.provenance());
    if is.sources.is_empty() && (before.is_none() || !was.sources.is_empty()) {
        require_source(knowledge.settings, None)?;
    }
    let least = knowledge.settings.min_confidence.0;
    if let Some(low) = is.confidence.filter(|&it| (it as f32) < least && is.confidence != was.confidence) {
        return Err(Error::refused(
            format!("the confidence {low} is below this vault's rule `min_confidence = {least}`, in {VAULT_FILE}"),
            "Verify it first, or leave it out of the memory",
        ));
    }
    if superseded_by(&new) == superseded_by(&old) { Ok(None) } else { check_corrections(knowledge, path, &new) }
}

/// For a write that adds a statement from `source`.
pub fn require_source(settings: &MemorySettings, source: Option<&str>) -> Result<()> {
    if settings.require_source && source.is_none_or(|it| it.trim().is_empty()) {
        return Err(Error::refused(
            format!("there is no source, which this vault's rule `require_source`, in {VAULT_FILE}, asks for"),
            "Say where it comes from, in `source`",
        ));
    }
    Ok(())
}

/// As much of a note as its fields can be in.
fn with_fields(app: App, text: &str) -> &str {
    if app.is_logseq() { text } else { &text[..front_matter::locate(text).body_start] }
}

pub(super) fn superseded_by(note: &Note<'_>) -> Vec<(String, LinkStyle)> {
    let links = note.links.iter().filter(|it| it.field.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(SUPERSEDES)));
    links.map(|it| (it.target.clone(), it.style)).collect()
}

fn check_corrections(knowledge: &Knowledge<'_>, path: &str, note: &Note<'_>) -> Result<Option<String>> {
    let catalog = &knowledge.snapshot.catalog;
    // The note may be new, and already be named by another.
    let files = Move { files: &catalog, from: path, to: path, format: LinkFormat::default() };
    let follow = |(target, style): &(String, LinkStyle), source: &str| {
        Some(resolve::resolve(&files, target, *style, source)?.file).filter(|it| knowledge.snapshot.scope.contains(it))
    };
    let (mut seen, mut warning) = (HashSet::default(), None);
    for link in superseded_by(note) {
        let Some(first) = follow(&link, path) else {
            let name = names::shorten(&link.0, 80);
            warning =
                Some(format!("`supersedes` names \"{name}\", and there is no such note, so it replaces nothing."));
            continue;
        };
        if !knowledge.snapshot.scope.layout.may_supersede(path, &first) {
            return Err(Error::refused(
                format!("{first} instructs every agent, and only a note of its own ring can supersede it"),
                format!("Edit that note, or write the new one in {}/", names::folder(&first)),
            ));
        }
        let mut pending = vec![first.clone()];
        while let Some(older) = pending.pop() {
            if older == path {
                let how = if first == path { "itself".into() } else { format!("{first}, which supersedes it") };
                return Err(Error::refused(
                    format!("{path} cannot supersede {how}: that would be a cycle"),
                    "Write the current fact as a new note that supersedes the latest one",
                ));
            }
            let Some(file) = catalog.at(&older)?.filter(|it| seen.insert(it.id)) else { continue };
            let links = catalog.links(file.id)?.into_iter().filter(|it| it.supersedes());
            pending.extend(links.filter_map(|it| follow(&(it.target, it.style), &older)));
        }
    }
    Ok(warning)
}
