//! Finds the note that an argument names: by path, as a wikilink would, by title, alias or former name.

use std::path::Path;

use super::{Context, past};
use crate::error::{Error, Result};
use crate::index::text::facet::Facet;
use crate::index::{FileRef, Snapshot};
use crate::note::{LinkStyle, links, names, resolve};
use crate::vault::FileKind;

pub struct Named<'a> {
    pub file: FileRef<'a>,
    /// What followed a `#`.
    pub subpath: Option<String>,
    /// The other files that the name fits as well.
    pub rivals: Vec<FileRef<'a>>,
}

pub fn find<'a>(context: &Context<'_>, snapshot: &'a Snapshot<'_>, argument: &str) -> Result<Named<'a>> {
    match search(context, snapshot, argument)? {
        Some(named) => Ok(named),
        None => Err(unknown(snapshot, links::split_subpath(bare_name(snapshot, argument)).0)?),
    }
}

/// Like [`find_only_note`], for a note that need not be written yet.
pub fn find_if_written<'a>(
    context: &Context<'_>,
    snapshot: &'a Snapshot<'_>,
    argument: &str,
) -> Result<Option<FileRef<'a>>> {
    search(context, snapshot, argument)?.map(|_| Ok(find_only_note(context, snapshot, argument)?.file)).transpose()
}

/// Without a link's brackets and label, or the vault's own path.
pub fn bare_name<'a>(snapshot: &Snapshot<'_>, argument: &'a str) -> &'a str {
    let name = argument.trim();
    let linked = name.trim_start_matches('!').strip_prefix("[[").and_then(|it| it.strip_suffix("]]"));
    let name = linked.map_or(name, |link| link.split('|').next().unwrap_or(link).trim());
    Path::new(name).strip_prefix(snapshot.vault.root()).ok().and_then(Path::to_str).unwrap_or(name)
}

fn search<'a>(context: &Context<'_>, snapshot: &'a Snapshot<'_>, argument: &str) -> Result<Option<Named<'a>>> {
    let name = bare_name(snapshot, argument);
    if name.is_empty() {
        return Err(Error::refused("no note was named", "Give a note's path, name, title or alias"));
    }
    // A file's name may itself hold a `#`, so the whole is tried first.
    let (before_hash, subpath) = links::split_subpath(name);
    let last_hash = name.rsplit_once('#').map(|(name, subpath)| (name, Some(subpath)));
    for (name, subpath) in
        [(name, None), (before_hash, subpath)].into_iter().chain(last_hash).filter(|it| !it.0.is_empty())
    {
        if let Some((file, rivals)) = by_any_name(snapshot, name.trim())? {
            return Ok(Some(Named { file, subpath: subpath.filter(|it| !it.is_empty()).map(Into::into), rivals }));
        }
    }
    let mut moved = Vec::new();
    for path in past::renamed(context, snapshot, before_hash)? {
        moved.extend(
            snapshot
                .catalog
                .resolve(&format!("/{path}"), LinkStyle::Wiki, "")?
                .map(|it| it.file)
                .filter(|it| !moved.contains(it)),
        );
    }
    Ok(moved.split_first().map(|(&file, rivals)| Named {
        file,
        subpath: subpath.map(Into::into),
        rivals: rivals.to_vec(),
    }))
}

/// Like [`find`], but refuses a file that is not an indexed note.
pub fn find_note<'a>(context: &Context<'_>, snapshot: &'a Snapshot<'_>, argument: &str) -> Result<Named<'a>> {
    let named = find(context, snapshot, argument)?;
    let path = named.file.path;
    match snapshot.catalog.file(named.file.id)?.kind {
        FileKind::Note => Ok(named),
        FileKind::Unlisted(why) => Err(snapshot.vault.read(path).err().unwrap_or_else(|| left_out(path, &why))),
        _ => {
            Err(Error::refused(format!("{path} is not a Markdown note"), "Ask for its links to see which notes use it"))
        }
    }
}

/// Like [`find_note`], but a name that could mean another note is refused, where a link would pick one.
pub fn find_only_note<'a>(context: &Context<'_>, snapshot: &'a Snapshot<'_>, argument: &str) -> Result<Named<'a>> {
    let mut named = find_note(context, snapshot, argument)?;
    let name = argument.trim().trim_start_matches(['!', '[']).split(['#', '|', ']']).next().unwrap_or_default();
    if names::fold(name) == resolve::name_key(named.file.path) {
        named.rivals = snapshot.catalog.named(name);
        named.rivals.retain(|it| *it != named.file && names::is_note(it.path));
    }
    if named.rivals.is_empty() { Ok(named) } else { Err(ambiguous(name, &[&[named.file], &named.rivals[..]].concat())) }
}

fn by_any_name<'a>(snapshot: &'a Snapshot<'_>, name: &str) -> Result<Option<(FileRef<'a>, Vec<FileRef<'a>>)>> {
    let catalog = &snapshot.catalog;
    if let Some(resolved) = catalog.resolve_name(name)? {
        // Obsidian lets `q3/Plan` fit `myq3/Plan.md`, but whoever gives a path means whole folders.
        let is_whole = !name.contains('/')
            || catalog.app.is_logseq()
            || name.starts_with(['.', '/'])
            || format!("/{}", resolve::path_key(resolved.file.path))
                .ends_with(&format!("/{}", resolve::path_key(name)));
        if is_whole {
            return Ok(Some((resolved.file, resolved.rivals)));
        }
    }
    let wanted = names::fold(name);
    let (mut titled, mut aliased) = (Vec::new(), Vec::new());
    for file in snapshot.files_with(Facet::Name(name))? {
        let Some(note) = catalog.note(file.id)? else { continue };
        if names::fold(&note.title) == wanted {
            titled.push(file);
        } else if note.aliases.iter().any(|alias| names::fold(alias) == wanted) {
            aliased.push(file);
        }
    }
    let mut fitting = if titled.is_empty() { aliased } else { titled };
    fitting.sort();
    match fitting[..] {
        [] => Ok(None),
        [only] => Ok(Some((only, Vec::new()))),
        _ => Err(ambiguous(name, &fitting)),
    }
}

fn ambiguous(name: &str, files: &[FileRef<'_>]) -> Error {
    let paths: Vec<_> = files.iter().take(10).map(|file| file.path).collect();
    Error::refused(
        format!("\"{name}\" is ambiguous: it fits {} notes", files.len()),
        format!("Use one of these paths: {}", paths.join(", ")),
    )
}

fn left_out(path: &str, why: &str) -> Error {
    Error::refused(format!("{path} is left out: {why}"), "`rootnote status` lists all that is left out, and why")
}

fn unknown(snapshot: &Snapshot<'_>, name: &str) -> Result<Error> {
    let key = resolve::path_key(name);
    for (_, file) in snapshot.catalog.files()? {
        let is_at_or_above =
            resolve::path_key(&file.path) == key || name.strip_prefix(&file.path).is_some_and(|it| it.starts_with('/'));
        if let (FileKind::Skipped(why), true) = (&file.kind, is_at_or_above) {
            return Ok(left_out(&file.path, why));
        }
    }
    let mut known = Vec::new();
    for (id, note) in snapshot.catalog.notes()? {
        let path = snapshot.catalog.path(id)?;
        known.extend(
            note.aliases.into_iter().chain([note.title, names::stem(path).to_owned()]).map(|name| (name, path)),
        );
    }
    let nearest = names::nearest(names::stem(name), known.into_iter());
    let next = if nearest.is_empty() {
        "Search for it, or list the notes".to_owned()
    } else {
        format!("Did you mean {}?", nearest.join(" or "))
    };
    Ok(Error::refused(format!("there is no note \"{}\"", names::shorten(name, names::LONGEST_NAME)), next))
}
