//! The rules that keep files out: Git's ignore files, rootnote's `exclude`, and Obsidian's excluded files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use super::apps;
use super::layout::{LayoutName, PRIVATE_FOLDERS};
use super::settings::{self, VaultSettings};
use crate::error::{Error, Result};
use crate::note::{App, names};

/// The ignore files in force in one folder, outermost first.
#[derive(Clone, Default)]
pub struct GitRules(Vec<Rules>);

#[derive(Clone)]
struct Rules {
    patterns: Arc<Gitignore>,
    /// A symbolic link in the vault and its target, where the rules lie above that target.
    link: Option<Arc<(PathBuf, PathBuf)>>,
}

impl GitRules {
    /// Adds the rules in `text`, whose patterns start from `folder`. Git skips a bad pattern too.
    pub fn add(&mut self, folder: &Path, text: Option<&[u8]>) {
        let Some(text) = text else { return };
        let mut builder = GitignoreBuilder::new(folder);
        for line in String::from_utf8_lossy(text).trim_start_matches('\u{feff}').lines() {
            let _ = builder.add_line(None, line);
        }
        self.0.extend(
            builder
                .build()
                .ok()
                .filter(|rules| !rules.is_empty())
                .map(|it| Rules { patterns: Arc::new(it), link: None }),
        );
    }

    /// Makes the rules hold for paths through `link`, which leads to `target`.
    pub fn seen_through(self, link: PathBuf, target: &Path) -> Self {
        let link = Some(Arc::new((link, target.to_owned())));
        Self(self.0.into_iter().map(|rules| Rules { link: link.clone(), ..rules }).collect())
    }

    pub fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let mut verdicts = self.0.iter().rev().map(|Rules { patterns, link }| {
            let real = link.as_ref().and_then(|it| Some(it.1.join(path.strip_prefix(&it.0).ok()?)));
            patterns.matched(real.as_deref().unwrap_or(path), is_folder)
        });
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

/// Files of rules that lie in no folder of notes, as they were when they were looked at.
#[derive(Default)]
pub struct Sources {
    contents: HashMap<PathBuf, Option<Vec<u8>>>,
    presences: HashMap<PathBuf, bool>,
}

impl Sources {
    pub fn read(&mut self, file: PathBuf) -> Option<&[u8]> {
        let content = read_rules(&file);
        self.contents.entry(file).insert_entry(content).into_mut().as_deref()
    }

    pub fn exists(&mut self, path: PathBuf) -> bool {
        *self.presences.entry(path).or_insert_with_key(|path| path.exists())
    }

    pub fn have_changed(&self) -> bool {
        self.contents.iter().any(|(file, content)| read_rules(file) != *content)
            || self.presences.iter().any(|(path, existed)| path.exists() != *existed)
    }
}

/// Only a plain file is read, so that a pipe or a device cannot stall the scan.
pub fn read_rules(file: &Path) -> Option<Vec<u8>> {
    file.is_file().then(|| std::fs::read(file).ok()).flatten()
}

/// The rules that hold for the whole vault.
pub struct Exclusions {
    pub app: App,
    settings: Gitignore,
    obsidian: Vec<fancy_regex::Regex>,
}

impl Exclusions {
    pub fn load(root: &Path, sources: &mut Sources) -> Result<Self> {
        sources.read(root.join(settings::VAULT_FILE));
        let invalid = |cause: ignore::Error| {
            Error::refused(
                format!("`exclude` in {} is not valid: {cause}", settings::VAULT_FILE),
                "Correct that pattern",
            )
        };
        let VaultSettings { app, exclude, layout, .. } = VaultSettings::load(root)?;
        let app = apps::detect(root, app, sources);
        let mut builder = GitignoreBuilder::new("");
        let copies = apps::LOGSEQ_COPIES.into_iter().filter(|_| app.is_logseq());
        for pattern in copies.chain(exclude.iter().map(String::as_str)) {
            builder.add_line(None, &as_meant(pattern)).map_err(invalid)?;
        }
        for folder in PRIVATE_FOLDERS.into_iter().filter(|_| layout == LayoutName::Agents) {
            builder.add_line(None, &format!("/{folder}/")).map_err(invalid)?;
        }
        let obsidian = sources.read(root.join(apps::OBSIDIAN_SETTINGS)).map(obsidian_filters).unwrap_or_default();
        Ok(Self { app, settings: builder.build().map_err(invalid)?, obsidian })
    }

    /// A checkout has no settings, and the copies of its dependencies are not its code.
    pub fn for_code() -> Self {
        let mut builder = GitignoreBuilder::new("");
        for folder in ["node_modules/", "vendor/", "site-packages/", "__pycache__/"] {
            builder.add_line(None, folder).expect("the pattern is valid");
        }
        Self { app: App::default(), settings: builder.build().expect("the patterns are valid"), obsidian: Vec::new() }
    }

    pub fn excludes(&self, path: &str, is_folder: bool) -> bool {
        !self.settings.is_empty() && self.settings.matched(names::fold(path), is_folder).is_ignore()
    }

    /// Why a note is only a link target, if it is.
    pub fn unlisted(&self, path: &str) -> Option<&'static str> {
        // Syncthing; ownCloud; Obsidian Sync, Dropbox and Nextcloud; Seafile; obsidian-git's list of conflicts.
        static CONFLICT_COPY: LazyLock<Regex> = LazyLock::new(|| {
            let patterns = r"\.sync-conflict-[0-9]{8}-[0-9]{6}|_conflict-[0-9]{8}-[0-9]{6}|\(.*conflicted copy[ )]|\(sfconflict |^conflict-files-obsidian-git\.";
            Regex::new(patterns).expect("the pattern is valid")
        });
        let name = names::file_name(path);
        if name.contains("onflict") && CONFLICT_COPY.is_match(&name.to_ascii_lowercase()) {
            return Some("it is a sync-conflict copy; merge it into the original, then delete it");
        }
        let path = if self.obsidian.is_empty() { String::new() } else { path.nfc().collect() };
        // An expression that is too costly to finish may be there to hide this very note.
        let is_excluded = self.obsidian.iter().any(|filter| filter.is_match(&path).unwrap_or(true));
        is_excluded.then_some("it is among Obsidian's excluded files")
    }
}

/// A pattern in the form of the paths that it is to match: folded, from the root, and with `/` as on any system.
fn as_meant(pattern: &str) -> String {
    static SEPARATOR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\(\w|$)").expect("the pattern is valid"));
    let pattern = SEPARATOR.replace_all(pattern.trim_start(), "/$1");
    names::fold(pattern.strip_prefix('.').filter(|it| it.starts_with('/')).unwrap_or(&pattern))
}

/// `/…/` is one of JavaScript's regular expressions, which can look ahead, and anything else the start of a path.
fn obsidian_filters(app_json: &[u8]) -> Vec<fancy_regex::Regex> {
    const MOST_BACKTRACKS: usize = 10_000;
    let settings = apps::obsidian_settings(app_json).unwrap_or_default();
    let filters = settings["userIgnoreFilters"].as_array().into_iter().flatten().filter_map(|it| it.as_str());
    let compile = |filter: &str| {
        let filter: String = filter.nfc().collect();
        let expression = filter.strip_prefix('/').and_then(|it| it.strip_suffix('/')).filter(|it| !it.is_empty());
        let pattern = expression.map_or_else(|| format!("^{}", regex::escape(&filter)), str::to_owned);
        fancy_regex::RegexBuilder::new(&pattern).case_insensitive(true).backtrack_limit(MOST_BACKTRACKS).build().ok()
    };
    filters.map(str::trim).filter(|filter| !filter.is_empty()).filter_map(compile).collect()
}
