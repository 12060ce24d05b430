//! Which file a link leads to: by Obsidian's rules, and by those of the vault's own app.

use super::names::{self, fold};
use super::{App, LinkStyle, logseq};

/// The files that a link to their folder opens.
const INDEXES: [&str; 2] = ["index", "readme"];

/// The files of a vault.
pub trait Files {
    type File: AsRef<str> + Clone;

    fn app(&self) -> App;

    /// The files that have this key.
    fn with(&self, kind: KeyKind, key: &str) -> Vec<Self::File>;
}

/// What a file is looked up by. Keys ignore case, Unicode form and a note's extension.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum KeyKind {
    Name,
    Path,
    /// In Logseq, the page that its name stands for.
    Page,
    /// In Logseq, one of the [other names](logseq::other_names) that its text gives it.
    OtherName,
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

/// Every key of the file at `path`.
pub fn keys(app: App, path: &str, other_names: &[String]) -> Vec<(KeyKind, String)> {
    let mut keys = vec![(KeyKind::Name, name_key(path)), (KeyKind::Path, path_key(path))];
    if let (App::Logseq(order), true) = (app, names::is_note(path)) {
        keys.push((KeyKind::Page, logseq::page_key(&logseq::page_name(path), order)));
        keys.extend(other_names.iter().map(|name| (KeyKind::OtherName, logseq::page_key(name, order))));
    }
    keys
}

/// What a link is filed under. It can lead only to a file that has this among its [`mention_keys`].
pub fn mention_key(app: App, target: &str, style: LinkStyle) -> String {
    match (app, style) {
        (App::Logseq(order), LinkStyle::Wiki) => name_key(logseq::page_key(target, order).trim_end_matches('/')),
        _ => name_key(target.trim_end_matches('/')),
    }
}

pub fn mention_keys(app: App, path: &str, other_names: &[String]) -> Vec<String> {
    let pages = keys(app, path, other_names).into_iter().skip(2).map(|it| it.1);
    let is_index = app == App::Plain && INDEXES.contains(&name_key(path).as_str());
    let folders = [names::folder(path), ".", "..", ""].into_iter().filter(|_| is_index).map(str::to_owned);
    let names = [path, names::stem(path)].map(str::to_owned).into_iter().chain(pages).chain(folders);
    let mut keys: Vec<_> = names.map(|name| name_key(name.trim_end_matches('/'))).collect();
    keys.sort_unstable();
    keys.dedup();
    keys
}

/// Resolves the path part of a link written in the note `source`.
pub fn resolve<F: Files>(files: &F, target: &str, style: LinkStyle, source: &str) -> Option<Resolved<F::File>> {
    let by_path = |target: &str| as_obsidian(files, target, style, source);
    let as_page = |order| {
        let key = logseq::page_key(target, order);
        [KeyKind::Page, KeyKind::OtherName].into_iter().find_map(|kind| shortest(files.with(kind, &key)))
    };
    // `[[formats.markdown]]` is the note `formats.markdown.md`.
    let as_note =
        |target: &str| by_path(target).or_else(|| names::is_note(target).then(|| by_path(&format!("{target}.md")))?);
    let as_folder = || INDEXES.iter().find_map(|index| by_path(&format!("{}/{index}", target.trim_end_matches('/'))));
    match (files.app(), style) {
        (App::Logseq(order), LinkStyle::Wiki) => as_page(order).or_else(|| as_note(target)),
        // The name of a vault need not be that of its folder.
        (App::Dendron, LinkStyle::Wiki) => as_note(target)
            .or_else(|| as_note(target.split_once('/').filter(|it| !it.0.is_empty() && !it.1.is_empty())?.1)),
        (App::Plain, _) if !target.is_empty() => as_note(target).or_else(as_folder),
        _ => as_note(target),
    }
}

fn as_obsidian<F: Files>(files: &F, target: &str, style: LinkStyle, source: &str) -> Option<Resolved<F::File>> {
    let folder = names::folder(source);
    let exactly = |path: &str| {
        let fitting = preferred(files.with(KeyKind::Path, &path_key(path)), path);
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
    let mut fitting = preferred(files.with(KeyKind::Name, &name_key(target)), target);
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
    files.dedup_by(|a, b| a.as_ref() == b.as_ref());
    (!files.is_empty()).then(|| Resolved { file: files.remove(0), rivals: files })
}
