//! `browse`: what is at a path, and the folder tree as far as it is open to there.

use std::collections::BTreeMap;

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
    /// Exactly as in the vault. Empty for its root.
    pub path: String,
    /// How many of the folder's entries to leave out.
    #[serde(default)]
    pub skip: usize,
    /// In place of the tree, the notes whose file names have this.
    pub named: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Browsed {
    Nothing,
    Attachment,
    /// From the root down, as for a note.
    Folder(Vec<Level>),
    Note(Vec<Level>),
    Named(Vec<Listed>),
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
        let catalog = &snapshot.catalog;
        let file = Some(&self.path).filter(|it| !it.is_empty()).map(|it| catalog.at(it)).transpose()?.flatten();
        let kind = file.map(|it| catalog.file(it.id)).transpose()?.map(|it| it.kind);
        if kind == Some(FileKind::Attachment) {
            return Ok(Browsed::Attachment);
        }
        let current = snapshot.runs().filter(|run| !run.archived).map(|run| catalog.file_ref(run.id));
        let notes = current.collect::<Result<Vec<_>>>()?;
        if let Some(part) = &self.named {
            return named(&snapshot, notes, &names::fold(part.trim())).map(Browsed::Named);
        }
        let is_note = matches!(kind, Some(FileKind::Note | FileKind::Unlisted(_)));
        let open = (!is_note).then_some(&*self.path).into_iter().chain(names::ancestors(&self.path));
        let open = open.chain((!self.path.is_empty()).then_some(""));
        let mut levels = open.map(|folder| self.level(&snapshot, &notes, folder)).collect::<Result<Vec<_>>>()?;
        let is_folder = self.path.is_empty() || levels[0].total > 0;
        levels.reverse();
        Ok(match (is_note, is_folder) {
            (true, _) => Browsed::Note(levels),
            (false, true) => Browsed::Folder(levels),
            (false, false) => Browsed::Nothing,
        })
    }
}

impl Browse {
    fn level(&self, snapshot: &Snapshot<'_>, notes: &[FileRef<'_>], folder: &str) -> Result<Level> {
        let (prefix, mut folders, mut files) = (names::join(folder, ""), BTreeMap::new(), Vec::new());
        for note in notes.iter().filter(|it| it.path.starts_with(&prefix)) {
            match note.path[prefix.len()..].find('/') {
                Some(end) => *folders.entry(&note.path[..prefix.len() + end]).or_insert(0) += 1,
                None => files.push((note.path, None, Some(note.id))),
            }
        }
        let mut entries: Vec<_> = folders.into_iter().map(|it| (it.0, Some(it.1), None)).chain(files).collect();
        entries.sort_by_cached_key(|it| (it.1.is_none(), names::fold(names::stem(it.0)), it.0));
        let leads_there = |path: &str| self.path == path || names::ancestors(&self.path).any(|it| it == path);
        let way = entries.iter().position(|it| leads_there(it.0)).map(|at| at / MOST_IN_LEVEL * MOST_IN_LEVEL);
        let (skipped, total) = (way.unwrap_or(self.skip), entries.len());
        let branch = |(path, notes, id): (&str, _, Option<_>)| {
            let title = id.map(|id| snapshot.catalog.title(id)).transpose()?.map(Into::into);
            Ok(Branch { path: path.into(), notes, title })
        };
        let entries = entries.into_iter().skip(skipped).take(MOST_IN_LEVEL).map(branch).collect::<Result<_>>()?;
        Ok(Level { folder: folder.into(), entries, skipped, total })
    }
}

fn named(snapshot: &Snapshot<'_>, notes: Vec<FileRef<'_>>, part: &str) -> Result<Vec<Listed>> {
    let part = part.replace(['-', '_'], " ");
    let fit = |note: &FileRef<'_>| {
        let name = names::fold(names::stem(note.path)).replace(['-', '_'], " ");
        Some((name.find(&part)?.min(1), name.len()))
    };
    let mut fitting: Vec<_> = notes.into_iter().filter_map(|it| Some((fit(&it)?, it.path, it.id))).collect();
    fitting.retain(|it| snapshot.scope.lists(it.1));
    fitting.sort_unstable();
    let listed = |(_, path, id): (_, &str, _)| {
        Ok(Listed { path: path.into(), title: snapshot.catalog.title(id)?.into(), description: None })
    };
    fitting.into_iter().take(MOST_NAMED).map(listed).collect()
}
