//! `browse`: what is at a path, and the folder tree as far as it is open to there, and notes by name.

use std::borrow::Cow;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::list::Listed;
use super::{Capability, Context, Operation};
use crate::error::Result;
use crate::index::{FileRef, Snapshot};
use crate::note::names;
use crate::vault::FileKind;

pub const MOST_IN_LEVEL: usize = 300;
const MOST_NAMED: usize = 5;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Browse {
    /// Exactly as in the vault, and empty for its root. Without one there is no tree.
    pub path: Option<String>,
    /// How many of the folder's entries to leave out.
    #[serde(default)]
    pub skip: usize,
    /// Part of the file names to look for.
    pub named: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Browsed {
    /// What is at the path, if anything.
    pub kind: Option<Kind>,
    /// From the root down to the folder, or to the note's.
    pub levels: Vec<Level>,
    pub named: Vec<Listed>,
    pub degraded: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Folder,
    Note,
    Attachment,
}

/// A stretch of one folder's entries, folders first.
#[derive(Debug, Serialize, Deserialize)]
pub struct Level {
    pub folder: String,
    pub entries: Vec<Branch>,
    pub skipped: usize,
    pub total: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Branch {
    pub path: String,
    /// For a folder, how many lie below it.
    pub notes: Option<usize>,
    pub title: Option<String>,
}

impl Operation for Browse {
    const NAME: &'static str = "browse";
    const DESCRIPTION: &'static str = "What is at a path, and the folders down to it.";
    const CAPABILITY: Capability = Capability::Operate;
    type Output = Browsed;

    fn run(self, context: &Context<'_>) -> Result<Browsed> {
        let snapshot = context.snapshot()?;
        let kind = self.path.as_deref().map(|it| kind_of_file(&snapshot, it)).transpose()?.flatten();
        let mut browsed = Browsed { kind, degraded: context.degraded(), ..Browsed::default() };
        if kind == Some(Kind::Attachment) {
            return Ok(browsed);
        }
        let notes = current_notes(&snapshot)?;
        if let Some(part) = &self.named {
            browsed.named = named(&snapshot, &notes, part)?;
        }
        let Some(path) = &self.path else { return Ok(browsed) };
        let deepest = if kind == Some(Kind::Note) { names::folder(path) } else { path };
        let open = [deepest].into_iter().chain(names::ancestors(deepest)).chain((!deepest.is_empty()).then_some(""));
        browsed.levels = open.map(|it| level(&snapshot, &notes, it, path, self.skip)).collect::<Result<_>>()?;
        browsed.kind = kind.or((path.is_empty() || browsed.levels[0].total > 0).then_some(Kind::Folder));
        browsed.levels.reverse();
        Ok(browsed)
    }
}

fn kind_of_file(snapshot: &Snapshot<'_>, path: &str) -> Result<Option<Kind>> {
    let Some(file) = snapshot.catalog.at(path)? else { return Ok(None) };
    Ok(match snapshot.catalog.file(file.id)?.kind {
        FileKind::Note | FileKind::Unlisted(_) => Some(Kind::Note),
        FileKind::Attachment => Some(Kind::Attachment),
        FileKind::Skipped(_) | FileKind::Repository => None,
    })
}

/// Those in scope that are not archived.
fn current_notes<'a>(snapshot: &'a Snapshot<'_>) -> Result<Vec<FileRef<'a>>> {
    let mut is_current = vec![false; snapshot.text().id_limit];
    snapshot.text().live_runs().for_each(|run| is_current[run.id as usize] = !run.archived);
    let mut notes = Vec::with_capacity(snapshot.text().notes);
    for entry in snapshot.catalog.kinds()? {
        let (file, _) = entry?;
        notes.extend((is_current.get(file.id as usize) == Some(&true)).then_some(file));
    }
    Ok(notes)
}

/// The stretch of `folder` that leads to `goal`, or else the one after `skip` entries.
fn level(snapshot: &Snapshot<'_>, notes: &[FileRef<'_>], folder: &str, goal: &str, skip: usize) -> Result<Level> {
    let (prefix, mut folders, mut files) = (names::join(folder, ""), HashMap::default(), Vec::new());
    for note in notes.iter().filter(|it| it.path.starts_with(&prefix)) {
        match note.path[prefix.len()..].find('/') {
            Some(end) => *folders.entry(&note.path[..prefix.len() + end]).or_insert(0) += 1,
            None => files.push((note.path, None, Some(note.id))),
        }
    }
    let mut entries: Vec<_> = folders.into_iter().map(|(path, notes)| (path, Some(notes), None)).chain(files).collect();
    entries.sort_by_cached_key(|&(path, notes, _)| (notes.is_none(), names::fold(names::stem(path)), path));
    let leads_there = |path: &str| goal.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    let way = entries.iter().position(|it| leads_there(it.0)).map(|at| at / MOST_IN_LEVEL * MOST_IN_LEVEL);
    let (skipped, total) = (way.unwrap_or(skip), entries.len());
    let branch = |(path, notes, id): (&str, _, Option<_>)| {
        let title = id.map(|id| snapshot.catalog.title(id)).transpose()?.map(Into::into);
        Ok(Branch { path: path.into(), notes, title })
    };
    let entries = entries.into_iter().skip(skipped).take(MOST_IN_LEVEL).map(branch).collect::<Result<_>>()?;
    Ok(Level { folder: folder.into(), entries, skipped, total })
}

/// Names that start with `part` come first, and then the shorter ones.
fn named(snapshot: &Snapshot<'_>, notes: &[FileRef<'_>], part: &str) -> Result<Vec<Listed>> {
    let plain = |byte: &u8| if matches!(byte, b'-' | b'_') { b' ' } else { byte.to_ascii_lowercase() };
    let part: Vec<_> = names::fold(part.trim()).as_bytes().iter().map(plain).collect();
    if part.is_empty() {
        return Ok(Vec::new());
    }
    let fit = |path| {
        let stem = names::stem(path);
        // This runs for every note on each keystroke, so most names are compared where they lie.
        let name = if stem.is_ascii() { Cow::Borrowed(stem) } else { Cow::Owned(names::fold(stem)) };
        let start = name.as_bytes().windows(part.len()).position(|it| it.iter().map(plain).eq(part.iter().copied()))?;
        Some((start > 0, name.len()))
    };
    let mut fitting: Vec<_> = notes.iter().filter_map(|it| Some((fit(it.path)?, it))).collect();
    fitting.retain(|(_, note)| snapshot.scope.lists(note.path));
    fitting.sort_unstable();
    let listed = |(_, note): (_, &FileRef<'_>)| {
        Ok(Listed { path: note.path.into(), title: snapshot.catalog.title(note.id)?.into(), description: None })
    };
    fitting.into_iter().take(MOST_NAMED).map(listed).collect()
}
