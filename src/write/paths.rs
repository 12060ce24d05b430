//! Which paths may be written, and which names are safe on every system that the vault may be cloned to.

use std::fs;

use unicode_normalization::UnicodeNormalization;

use super::FileEdit;
use crate::error::{Error, Result};
use crate::note::{self, names, resolve, sections};
use crate::vault::{FileKind, LARGEST_TEXT, Scanner, Scope, Vault, passes_symlink};

const LONGEST_SLUG: usize = 80;
/// Leaves room below the 255 bytes that file systems allow, for the suffix of a sync tool's copy.
const LONGEST_NAME: usize = 200;
/// Windows refuses the first nine, and the rest break links.
const FORBIDDEN: &str = "*\"\\/<>:|?#^[]";

/// A title as a file or folder name.
pub fn slug(title: &str) -> Option<String> {
    let words = sections::words_of(title);
    let slug = words[..words.floor_char_boundary(LONGEST_SLUG)].trim_end_matches('-');
    (!slug.is_empty()).then(|| if is_device(slug) { format!("{slug}-note") } else { slug.to_owned() })
}

/// The vault path for a new note that a caller calls `given`, in the spelling of the folders that exist.
/// `moving` is the note that is to get it, whose own name is no obstacle.
pub fn for_new_note(vault: &Vault, scope: &Scope, given: &str, moving: Option<&str>) -> Result<String> {
    let refuse =
        |why: &str, next: &str| Error::refused(format!("the path \"{}\" {why}", names::shorten(given, 300)), next);
    let relative = std::path::Path::new(given.trim())
        .strip_prefix(vault.root())
        .ok()
        .and_then(|it| it.to_str())
        .unwrap_or(given.trim());
    let path = resolve::normalise(relative).filter(|it| !it.is_empty() && !relative.starts_with(['/', '~']));
    let path = path.ok_or_else(|| {
        refuse("is not inside the vault", "Give a path relative to the vault, such as ops/backups.md")
    })?;
    if path.split('/').any(|name| name.starts_with('.')) {
        return Err(refuse("has a name that starts with a dot, and those hold no notes", "Choose another path"));
    }
    if names::has_other_extension(&path) {
        return Err(refuse("is not a Markdown note's", "End it with .md"));
    }
    let path = if names::is_note(&path) { path } else { path + ".md" };
    scope.ensure_writable(&path)?;

    let mut spelt = String::new();
    let mut parts = path.split('/').peekable();
    while let Some(name) = parts.next() {
        let alike = |it: &String| {
            if parts.peek().is_some() {
                names::fold(it) == names::fold(name)
            } else {
                resolve::name_key(it) == resolve::name_key(name) && names::is_note(it)
            }
        };
        let listed = fs::read_dir(vault.root().join(&spelt)).into_iter().flatten().flatten();
        let mut taken: Vec<_> = listed.filter_map(|it| it.file_name().into_string().ok()).filter(alike).collect();
        taken.retain(|it| Some(names::join(&spelt, it).as_str()) != moving);
        let existing = taken.iter().find(|it| *it == name).or(taken.iter().min()).map(|it| names::join(&spelt, it));
        spelt = match existing {
            Some(note) if parts.peek().is_none() => {
                return Err(Error::refused(
                    format!("{note} already exists"),
                    format!("Add to {note} instead, or choose another name"),
                ));
            }
            Some(folder) if vault.root().join(&folder).is_file() => {
                return Err(refuse("has a file where a folder should be", "Choose another path"));
            }
            Some(folder) => folder,
            // A note that only moves keeps whatever name it has had.
            None if parts.peek().is_none() && moving.map(names::file_name) == Some(name) => names::join(&spelt, name),
            None => match flaw(name) {
                Some(flaw) => {
                    return Err(refuse(&format!("is not valid on every system: {flaw}"), "Choose a plainer name"));
                }
                None => names::join(&spelt, &name.nfc().collect::<String>()),
            },
        };
    }
    Ok(spelt)
}

/// Refuses a file that is none of rootnote's business, or that the edit would take past a limit.
pub(super) fn check_file(vault: &Vault, scanner: &mut Scanner, edit: &FileEdit) -> Result<()> {
    for path in edit.from.iter().chain([&edit.path]) {
        let full = vault.root().join(path);
        let why = match scanner.kind_of(path) {
            _ if full.is_symlink() => "it is a symbolic link".into(),
            None if passes_symlink(vault.root(), path) => {
                "it is ignored, or lies behind a symbolic link that is not followed".into()
            }
            _ if full.metadata().is_ok_and(|it| it.permissions().readonly()) => {
                return Err(Error::refused(
                    format!("{path} cannot be written: it is read-only"),
                    "Make it writable, or choose another note",
                ));
            }
            Some(FileKind::Note) => continue,
            Some(FileKind::Unlisted(why)) => why,
            _ => "it is ignored by Git, excluded by the settings, or not a note".to_owned(),
        };
        return Err(Error::refused(format!("{path} cannot be written: {why}"), "Choose another note or path"));
    }
    match &edit.after {
        Some(text) if text.len() > LARGEST_TEXT && note::text_size(&edit.path, text) > LARGEST_TEXT => {
            Err(Error::refused(
                format!("{} would be over the limit of 16 MB for a note's text", edit.path),
                "Write to a new note",
            ))
        }
        // Git would take the note for a binary file, and stop showing and merging its changes.
        Some(text) if text.contains('\0') && !edit.before.as_ref().is_some_and(|it| it.contains('\0')) => {
            Err(Error::refused("the text has a NUL character", "Leave it out"))
        }
        _ => Ok(()),
    }
}

fn flaw(name: &str) -> Option<String> {
    if let Some(sign) = name.chars().find(|&it| it.is_control() || FORBIDDEN.contains(it)) {
        return Some(format!("it has the character {sign:?}"));
    }
    let flaws = [
        (name.ends_with(['.', ' ']) || name.starts_with(' '), "a name starts or ends with a space, or ends with a dot"),
        (is_device(name) || name.eq_ignore_ascii_case("git~1"), "Windows reserves that name"),
        (name.len() > LONGEST_NAME, "a name is over the limit of 200 bytes"),
    ];
    flaws.into_iter().find(|it| it.0).map(|it| it.1.to_owned())
}

fn is_device(name: &str) -> bool {
    let base = name.split('.').next().unwrap_or(name).trim_end().to_ascii_lowercase();
    let number = base.strip_prefix("com").or(base.strip_prefix("lpt"));
    ["con", "prn", "aux", "nul", "conin$", "conout$"].contains(&base.as_str())
        || number.is_some_and(|it| it.chars().count() == 1 && it.starts_with(char::is_numeric))
}
