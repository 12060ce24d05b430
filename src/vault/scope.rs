//! What one caller may see of a vault: its workspace's folders, and of the minds and conversations only its own.
//!
//! The index's views and the scanner hold a scope, so no operation has to remember it.

use std::hash::BuildHasher;
use std::path::Path;

use super::assistant::CHATS;
use super::layout::{self, Layout, LayoutName, MINDS, Ring, is_within};
use super::settings::{MachineSettings, VaultSettings};
use super::workspaces::Workspace;
use crate::error::{Error, Result};
use crate::note::names;

/// By default, everything.
#[derive(Debug, Clone, Default, Hash)]
pub struct Scope {
    pub layout: Layout,
    /// The name of its folder.
    pub mind: String,
    /// With its name.
    pub workspace: Option<(String, Workspace)>,
    /// The workspace's folders, with its share of the tasks and of the mind's memories.
    folders: Vec<String>,
    /// Those of them that it may write in.
    writable: Vec<String>,
    /// Whose conversations it has.
    pub author: String,
    /// The folders and notes that a model is kept from.
    withheld: Vec<String>,
    is_restricted: bool,
}

impl Scope {
    /// For a caller that works in `folder`, or else in the workspace `named`.
    pub fn new(
        root: &Path,
        (machine, vault): (&MachineSettings, &VaultSettings),
        mind: &str,
        folder: Option<&Path>,
        named: Option<&str>,
    ) -> Result<Self> {
        let (layout, workspace) = (Layout::new(vault.layout, &vault.rings), machine.workspace(root, folder, named)?);
        let is_restricted =
            workspace.is_some() || layout.name == LayoutName::Agents || vault.rings.contains_key(&Ring::Logs);
        let (mind, mut folders, mut writable) = (layout::mind_name(mind), Vec::new(), Vec::new());
        if let Some((name, workspace)) = &workspace {
            let shared = [Ring::Tasks, Ring::Memories].into_iter().flat_map(|ring| layout.folders(ring, &mind));
            let shares = shared.filter(|_| layout.name == LayoutName::Agents).map(|it| names::join(&it, name));
            writable.extend(workspace.writable_folders().map(str::to_owned).chain(shares));
            folders = [&workspace.read[..], &writable].concat();
        }
        Ok(Self { layout, mind, workspace, folders, writable, is_restricted, ..Self::default() })
    }

    pub fn of_author(self, root: &Path, author: String, withheld: Vec<String>) -> Self {
        // An author's folder is made a commit's time before it has any note, so the index cannot tell.
        let has_others = || {
            let entries = std::fs::read_dir(root.join(CHATS)).into_iter().flatten().flatten();
            entries.map(|it| it.file_name()).any(|it| it != *author && it != ".gitignore")
        };
        Self { is_restricted: self.is_restricted || !withheld.is_empty() || has_others(), author, withheld, ..self }
    }

    /// False if every note may be seen and found.
    pub fn is_restricted(&self) -> bool {
        self.is_restricted
    }

    /// False if part of a repository is out of sight, so that nothing may be said of one as a whole.
    pub fn has_whole_repositories(&self) -> bool {
        self.workspace.is_none() && self.withheld.is_empty()
    }

    /// The same for scopes that show the same.
    pub fn key(&self) -> u64 {
        let hasher = foldhash::quality::FixedState::default();
        if self.is_restricted { hasher.hash_one(self) } else { hasher.hash_one(&self.layout) }
    }

    pub fn contains(&self, path: &str) -> bool {
        if !self.is_restricted {
            return true;
        }
        let is_in_workspace =
            || self.folders.iter().any(|it| is_within(path, it)) || self.layout.ring(path).instructs();
        !self.is_anothers(path) && (self.workspace.is_none() || is_in_workspace())
    }

    /// Whether it is found without being asked for by its path or folder.
    pub fn lists(&self, path: &str) -> bool {
        !self.is_restricted || (self.contains(path) && self.layout.ring(path) != Ring::Logs)
    }

    /// Whether any note in `folder` could be seen.
    pub fn reaches_into(&self, folder: &str) -> bool {
        if self.workspace.is_none() {
            return self.contains(&names::join(folder, ".git"));
        }
        let instructing =
            [Ring::Rules, Ring::Guidance].into_iter().flat_map(|ring| self.layout.folders(ring, &self.mind));
        let mut folders = self.folders.iter().cloned().chain(instructing);
        !self.is_anothers(&names::join(folder, ".git"))
            && folders.any(|it| is_within(&it, folder) || is_within(folder, &it))
    }

    /// A change to the rules is the person's to make or to accept, in any workspace.
    pub fn may_write(&self, path: &str) -> bool {
        let is_writable = || self.writable.iter().any(|it| is_within(path, it)) || self.layout.ring(path).instructs();
        self.contains(path) && (self.workspace.is_none() || is_writable())
    }

    /// It says the same whether or not there is a note at `path`.
    pub fn ensure_writable(&self, path: &str) -> Result<()> {
        match &self.workspace {
            Some((name, workspace)) if workspace.archived => Err(Error::refused(
                format!("the workspace {name} is archived, and takes no more writes"),
                "Ask the person to run `rootnote workspace create` for it again",
            )),
            _ if self.may_write(path) => Ok(()),
            Some((name, workspace)) if self.contains(path) => Err(Error::refused(
                format!("the workspace {name} may only read that folder"),
                format!(
                    "Write in {}/, or ask the person to give the workspace that folder with --edit",
                    workspace.write
                ),
            )),
            Some((name, workspace)) => Err(Error::refused(
                format!("that would write outside the workspace {name}"),
                format!(
                    "Write in {}/",
                    self.own_folder(names::folder(path)).unwrap_or_else(|| workspace.write.clone())
                ),
            )),
            None if self.withholds(path) || is_within(path, CHATS) => {
                Err(Error::refused("that would write in a folder that is closed to you", "Write elsewhere"))
            }
            None => Err(Error::refused("that would write in another mind", format!("Write in {}/", self.own_mind()))),
        }
    }

    /// For work on the whole vault, whose result would name what lies outside a workspace.
    pub fn ensure_whole(&self) -> Result<()> {
        self.workspace.as_ref().map_or(Ok(()), |(name, _)| {
            Err(Error::refused(
                format!("that concerns the whole vault, and this is the workspace {name}"),
                "The person can run it from a folder outside the project",
            ))
        })
    }

    pub fn own_mind(&self) -> String {
        names::join(MINDS, &self.mind)
    }

    pub fn own_chats(&self) -> String {
        names::join(CHATS, &self.author)
    }

    pub fn withholds(&self, path: &str) -> bool {
        self.withheld.iter().any(|it| is_within(path, it))
    }

    /// Where a new note goes unless it is given a path. `kind` is its type as a folder's name, or empty.
    pub fn folder_for(&self, kind: &str) -> String {
        let first = |ring: Ring| self.layout.folders(ring, &self.mind).into_iter().next();
        let by_ring = match kind {
            "rule" | "rules" => first(Ring::Rules),
            "guidance" => first(Ring::Guidance),
            "behaviour" | "behaviours" => first(Ring::Behaviours),
            "task" | "todo" => first(Ring::Tasks),
            "memory" | "memories" => first(Ring::Memories),
            "log" => first(Ring::Logs),
            _ => None,
        };
        let is_laid_out = self.layout.name == LayoutName::Agents;
        let home = self.workspace.as_ref().map_or(if is_laid_out { "knowledge" } else { "" }, |it| &it.1.write);
        let by_ring = by_ring.filter(|_| is_laid_out).and_then(|it| self.own_folder(&it));
        by_ring.unwrap_or_else(|| names::join(home, kind).trim_end_matches('/').to_owned())
    }

    /// `folder` if it may be written to, or else the workspace's share of it.
    fn own_folder(&self, folder: &str) -> Option<String> {
        let share = self.workspace.as_ref().map(|it| names::join(folder, &it.0));
        [folder.to_owned()].into_iter().chain(share).find(|it| self.contains(&names::join(it, "note.md")))
    }

    fn is_anothers(&self, path: &str) -> bool {
        let is_anothers_chat = is_within(path, CHATS) && path.split('/').nth(1).is_some_and(|it| it != self.author);
        let is_anothers_mind =
            self.layout.name == LayoutName::Agents && is_within(path, "mind/*/*") && !is_within(path, &self.own_mind());
        is_anothers_chat || is_anothers_mind || self.withholds(path)
    }
}
