//! Lists the files of a vault that count, for the whole of it or for one path, by the same rules.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use walkdir::{Metadata, WalkDir};

use super::rules::{Exclusions, GitRules, Sources, read_rules};
use super::symlinks::Followed;
use super::{Scope, Stamp, Vault};
use crate::error::{IoContext, Result};
use crate::note::{App, names};

/// How many levels of ignored folders may lie above a nested repository, as `minds/` does above `minds/laptop`.
const IGNORED_LEVELS: u8 = 2;
/// Fewer files than this are not worth waking another core for.
pub const FILES_PER_TASK: usize = 1_000;

/// What a path is to the index.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileKind {
    /// A note or a canvas.
    Note,
    /// Any other file. It can be linked to.
    Attachment,
    /// A note that can be linked to but is not searched, and why.
    Unlisted(String),
    /// Something that might hold notes and is left out, and why.
    Skipped(String),
    /// The `.git` of a repository.
    Repository,
}

#[derive(Debug, Clone)]
pub struct Found {
    pub path: String,
    pub kind: FileKind,
    pub stamp: Stamp,
}

/// What holds for the entries of one folder.
#[derive(Clone, Default)]
struct Folder {
    rules: GitRules,
    /// How many ignored folders end here. If any, only a nested repository counts below.
    ignored_levels: u8,
}

impl Folder {
    fn admits(&self, entry: &Path, is_folder: bool) -> bool {
        self.ignored_levels == 0 && !self.rules.ignores(entry, is_folder)
    }
}

/// Walks a vault, and remembers each folder's rules so that one path can be judged alone.
pub struct Scanner {
    pub app: App,
    pub scope: Arc<Scope>,
    vault: Vault,
    root: PathBuf,
    sources: Sources,
    exclusions: Exclusions,
    /// The rules of a repository that encloses the vault.
    outside: Folder,
    folders: HashMap<String, Folder>,
    followed: Followed,
    /// The symbolic links that scans have met, followed or not.
    symlinks: Vec<String>,
}

impl Scanner {
    pub fn new(vault: &Vault) -> Result<Self> {
        let (root, mut sources) = (vault.root(), Sources::default());
        let exclusions =
            if vault.flavour.is_some() { Exclusions::for_code() } else { Exclusions::load(root, &mut sources)? };
        let outside = Folder { rules: enclosing_rules(root, &mut sources), ignored_levels: 0 };
        Ok(Self {
            app: exclusions.app,
            scope: Arc::default(),
            vault: vault.clone(),
            root: root.to_owned(),
            sources,
            exclusions,
            outside,
            folders: HashMap::new(),
            followed: Followed::default(),
            symlinks: Vec::new(),
        })
    }

    /// Tells whether settings or rules outside the scanned folders have changed, which calls for a new scanner.
    pub fn is_outdated(&self) -> bool {
        self.sources.have_changed()
    }

    /// What these lead to can change with no event in the vault.
    pub fn take_symlinks(&mut self) -> Vec<String> {
        std::mem::take(&mut self.symlinks)
    }

    /// Lists what counts at and below the vault path `under`, which is empty for the whole vault.
    /// `entering` hears of each folder before it is listed, unless a symbolic link leads there.
    pub fn scan(&mut self, under: &str, entering: &mut dyn FnMut(&Path)) -> Result<Vec<Found>> {
        let (mut found, mut files) = (Vec::new(), Vec::new());
        if self.folders.remove(under).is_some() {
            self.folders.retain(|path, _| !under.is_empty() && !names::ancestors(path).any(|it| it == under));
            self.followed.forget(under);
        }
        let start = if under.is_empty() { self.root.clone() } else { self.root.join(under) };
        let mut links =
            self.walk(WalkDir::new(&start).follow_root_links(false), &start, entering, &mut files, &mut found)?;
        // Of two that overlap, the same one is followed on every scan.
        while let Some(path) = links.pop_first() {
            self.symlinks.push(self.followed.leading_to(&path).unwrap_or(&path).to_owned());
            let full = self.root.join(&path);
            match self.follow(&path, &mut found) {
                Ok(()) => links.append(&mut self.walk(
                    WalkDir::new(&full).min_depth(1),
                    &full,
                    &mut |_| {},
                    &mut files,
                    &mut found,
                )?),
                Err(why) if self.folders[names::folder(&path)].admits(&full, full.is_dir()) => {
                    found.push(Found { path, kind: FileKind::Skipped(why), stamp: Stamp::default() });
                }
                Err(_) => {}
            }
        }
        // Asking for each file's metadata is most of a scan.
        let judged = files.into_par_iter().with_min_len(FILES_PER_TASK).map(|(full, path)| {
            match walkdir::symlink_metadata(&full) {
                Ok(metadata) => Ok(self.judge(&full, path, &metadata)),
                Err(cause) => Err((full, cause)),
            }
        });
        for outcome in judged.collect::<Vec<_>>() {
            match outcome {
                Ok(file) => found.extend(file),
                Err((full, cause)) => self.record_failure(&full, cause, &mut found)?,
            }
        }
        Ok(found)
    }

    /// Adds the files that it passes to `files`, and returns the symbolic links.
    fn walk(
        &mut self,
        walk: WalkDir,
        start: &Path,
        entering: &mut dyn FnMut(&Path),
        files: &mut Vec<(PathBuf, String)>,
        found: &mut Vec<Found>,
    ) -> Result<BTreeSet<String>> {
        let (mut walk, mut links) = (walk.into_iter(), BTreeSet::new());
        while let Some(step) = walk.next() {
            let entry = match step {
                Ok(entry) => entry,
                Err(error) => {
                    let path = error.path().unwrap_or(start).to_owned();
                    self.record_failure(&path, error.into(), found)?;
                    continue;
                }
            };
            let (is_folder, is_link) = (entry.file_type().is_dir(), entry.file_type().is_symlink());
            let path = self.vault_path(entry.path());
            let parent = if path.is_empty() { Some(&self.outside) } else { self.folders.get(names::folder(&path)) };
            let parent = parent.filter(|_| !self.hides(&path, is_folder || (is_link && entry.path().is_dir())));
            let mut is_entered = false;
            match parent {
                Some(parent) if is_folder && entry.path().to_str().is_some() => {
                    is_entered = self.enter(parent.clone(), entry.path(), path, entering, found);
                }
                Some(parent) if is_link && parent.ignored_levels == 0 && entry.path().to_str().is_some() => {
                    links.insert(path);
                }
                Some(parent) if parent.admits(entry.path(), is_folder) => files.push((entry.path().to_owned(), path)),
                _ => {}
            }
            if is_folder && !is_entered {
                walk.skip_current_dir();
            }
        }
        Ok(links)
    }

    /// Enters the folder that the symbolic link at `path` leads to, or says why not. Its own repository's rules hold there.
    fn follow(&mut self, path: &str, found: &mut Vec<Found>) -> Result<(), String> {
        self.followed.admit(&self.vault, &mut self.sources, path)?;
        let target = self.followed.target(path).expect("it was just admitted");
        let rules = enclosing_rules(target, &mut self.sources).seen_through(self.root.join(path), target);
        if target.ancestors().skip(1).any(|it| it.join(".git").exists()) && !target.join(".git").exists() {
            found.push(Found { path: names::join(path, ".git"), kind: FileKind::Repository, stamp: Stamp::default() });
        }
        self.settle(Folder { rules, ignored_levels: 0 }, &self.root.join(path), path.to_owned(), found);
        Ok(())
    }

    /// What a plain file at `path` would be, whether or not it or its folders exist. `None` if it would not count.
    pub fn kind_of(&mut self, path: &str) -> Option<FileKind> {
        if !self.scope.contains(path)
            || path.split('/').any(str::is_empty)
            || (cfg!(windows) && path.contains(['\\', ':']))
        {
            return None;
        }
        let mut folders: Vec<_> =
            names::ancestors(path).chain([""]).take_while(|it| !self.folders.contains_key(*it)).collect();
        while let Some(folder) = folders.pop() {
            let full = if folder.is_empty() { self.root.clone() } else { self.root.join(folder) };
            let parent = if folder.is_empty() { &self.outside } else { &self.folders[names::folder(folder)] };
            let is_entered = match () {
                () if self.hides(folder, true) => false,
                () if !folder.is_empty() && full.is_symlink() => self.follow(folder, &mut Vec::new()).is_ok(),
                () => self.enter(parent.clone(), &full, folder.to_owned(), &mut |_| {}, &mut Vec::new()),
            };
            if !is_entered {
                return None;
            }
        }
        (!self.hides(path, false) && self.folders[names::folder(path)].admits(&self.root.join(path), false))
            .then(|| self.kind_by_name(path))
    }

    fn kind_by_name(&self, path: &str) -> FileKind {
        match self.vault.has_text(path).then(|| self.exclusions.unlisted(path)) {
            Some(unlisted) => unlisted.map_or(FileKind::Note, |why| FileKind::Unlisted(why.into())),
            None => FileKind::Attachment,
        }
    }

    /// Dot-files and what the settings exclude are not there at all, not even as repositories.
    fn hides(&self, path: &str, is_folder: bool) -> bool {
        !path.is_empty() && (names::file_name(path).starts_with('.') || self.exclusions.excludes(path, is_folder))
    }

    /// Works out a folder's rules, and tells whether to list it.
    fn enter(
        &mut self,
        mut folder: Folder,
        full: &Path,
        path: String,
        entering: &mut dyn FnMut(&Path),
        found: &mut Vec<Found>,
    ) -> bool {
        let is_ignored = !path.is_empty() && !folder.admits(full, true);
        let is_dead_end =
            is_ignored && (folder.ignored_levels >= IGNORED_LEVELS || names::file_name(&path) == "node_modules");
        // Among code, an ignored repository is a dependency, and a tagged folder is a build's output.
        let is_not_own_code = self.vault.flavour.is_some() && (is_ignored || full.join("CACHEDIR.TAG").exists());
        if (is_not_own_code && !path.is_empty()) || (is_dead_end && !full.join(".git").exists()) {
            return false;
        }
        entering(full);
        folder.ignored_levels += u8::from(is_ignored);
        self.settle(folder, full, path, found);
        true
    }

    /// Adds a folder's own rules to those from above it, where a repository starts afresh.
    fn settle(&mut self, mut folder: Folder, full: &Path, path: String, found: &mut Vec<Found>) {
        let git = full.join(".git");
        if git.exists() {
            folder = Folder::default();
            folder.rules.add(full, self.sources.read(git.join("info/exclude")));
            found.push(Found { path: names::join(&path, ".git"), kind: FileKind::Repository, stamp: Stamp::default() });
        }
        if folder.ignored_levels == 0 {
            for name in [".gitignore"].into_iter().chain(self.vault.flavour.map(|_| ".ignore")) {
                folder.rules.add(full, read_rules(&full.join(name)).as_deref());
            }
        }
        self.folders.insert(path, folder);
    }

    fn judge(&self, full: &Path, path: String, metadata: &Metadata) -> Option<Found> {
        let kind = if full.to_str().is_none() {
            FileKind::Skipped("its name is not UTF-8; rename it".into())
        } else if !metadata.is_file() {
            return None;
        } else if !self.vault.has_text(&path) {
            // Only its name matters, so a change of content is no change.
            return Some(Found { path, kind: FileKind::Attachment, stamp: Stamp::default() });
        } else {
            self.kind_by_name(&path)
        };
        Some(Found { path, kind, stamp: Stamp::of(metadata) })
    }

    /// A vault that cannot be listed is an error, or it would pass for an empty one. Anything below is skipped.
    fn record_failure(&self, full: &Path, cause: io::Error, found: &mut Vec<Found>) -> Result<()> {
        let path = self.vault_path(full);
        if path.is_empty() {
            return Err(cause).cannot("read the vault", full);
        }
        let is_gone = matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory);
        let counts = self.folders.get(names::folder(&path)).is_some_and(|parent| parent.admits(full, true));
        if !is_gone && counts && !self.hides(&path, true) {
            let kind = FileKind::Skipped(format!("it cannot be read: {}; check its permissions", cause.kind()));
            found.push(Found { path, kind, stamp: Stamp::default() });
        }
        Ok(())
    }

    fn vault_path(&self, full: &Path) -> String {
        let bytes = full.as_os_str().as_encoded_bytes();
        let inside = String::from_utf8_lossy(bytes.get(self.root.as_os_str().len()..).unwrap_or_default());
        let inside = inside.trim_start_matches(std::path::MAIN_SEPARATOR);
        if cfg!(windows) { inside.replace('\\', "/") } else { inside.to_owned() }
    }
}

/// The rules of the repository around the vault, unless they ignore the vault itself and would leave nothing.
fn enclosing_rules(root: &Path, sources: &mut Sources) -> GitRules {
    let above: Vec<_> = root.ancestors().collect();
    let Some(top) = above.iter().position(|folder| folder.join(".git").exists()).filter(|&top| top > 0) else {
        return GitRules::default();
    };
    let mut rules = GitRules::default();
    rules.add(above[top], sources.read(above[top].join(".git/info/exclude")));
    for pair in above[..=top].windows(2).rev() {
        rules.add(pair[1], sources.read(pair[1].join(".gitignore")));
        if rules.ignores(pair[0], true) {
            return GitRules::default();
        }
    }
    rules
}
