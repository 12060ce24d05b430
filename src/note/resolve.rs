//! Which file a link leads to, by Obsidian's rules.

use super::LinkStyle;
use super::names::{self, fold};

/// The files of a vault, looked up by keys that ignore case, Unicode form and a note's extension.
pub trait Files {
    type File: AsRef<str> + Clone;

    /// The files whose [`name_key`] this is.
    fn named(&self, key: &str) -> Vec<Self::File>;

    /// The files whose [`path_key`] this is.
    fn at(&self, key: &str) -> Vec<Self::File>;
}

/// Where a link leads.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Resolved<F> {
    pub file: F,
    /// The files that fit as well, and lost only by the length or order of their paths.
    pub rivals: Vec<F>,
}

pub fn name_key(path: &str) -> String {
    fold(names::stem(path))
}

pub fn path_key(path: &str) -> String {
    fold(names::without_note_extension(path))
}

/// Resolves the path part of a link written in the note `source`.
pub fn resolve<F: Files>(files: &F, target: &str, style: LinkStyle, source: &str) -> Option<Resolved<F::File>> {
    let folder = names::folder(source);
    let exactly = |path: &str| {
        let fitting = preferred(files.at(&path_key(path)), path);
        let in_same_case =
            |file: &&F::File| names::without_note_extension(file.as_ref()) == names::without_note_extension(path);
        let file = fitting.iter().find(in_same_case).cloned();
        file.map(|file| Resolved { file, rivals: Vec::new() }).or_else(|| shortest(fitting))
    };
    if target.is_empty() {
        return exactly(source);
    }
    if let Some(rooted) = target.strip_prefix('/') {
        return exactly(rooted);
    }
    if target.starts_with("./") || target.starts_with("../") {
        return exactly(&normalise(&names::join(folder, target))?);
    }
    // A Markdown link is a relative path to everyone but Obsidian, so the file at that path has no rival.
    let beside = || exactly(&normalise(&names::join(folder, target)).filter(|_| style == LinkStyle::Markdown)?);
    if let Some(settled) = exactly(target).or_else(beside) {
        return Some(settled);
    }
    // Obsidian compares plain strings here, with no regard for where a folder's name starts or ends.
    let (ending, folder) = (path_key(target), fold(folder));
    let mut fitting = preferred(files.named(&name_key(target)), target);
    fitting.retain(|file| path_key(file.as_ref()).ends_with(&ending));
    let is_near = |file: &F::File| fold(file.as_ref()).starts_with(&folder);
    if fitting.iter().any(is_near) {
        fitting.retain(is_near);
    }
    shortest(fitting)
}

/// Removes `.` and `..` from a path. Gives `None` if it would leave the vault.
pub fn normalise(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

/// A name with a dot is tried as written first. Otherwise only notes fit.
fn preferred<F: AsRef<str>>(mut files: Vec<F>, target: &str) -> Vec<F> {
    let name = fold(names::file_name(target));
    let is_as_written = |file: &F| name.contains('.') && fold(names::file_name(file.as_ref())) == name;
    if files.iter().any(is_as_written) {
        files.retain(is_as_written);
    } else {
        files.retain(|file| names::is_note(file.as_ref()));
    }
    files
}

fn shortest<F: AsRef<str>>(mut files: Vec<F>) -> Option<Resolved<F>> {
    files.sort_by_cached_key(|file| (file.as_ref().chars().count(), file.as_ref().to_owned()));
    (!files.is_empty()).then(|| Resolved { file: files.remove(0), rivals: files })
}
