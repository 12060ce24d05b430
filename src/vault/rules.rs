//! The rules that keep files out: Git's ignore files, rootnote's `exclude`, and Obsidian's excluded files.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use regex::{Regex, RegexBuilder};

use super::settings::{self, VaultSettings};
use crate::error::{Error, Result};
use crate::note::names;

/// The ignore files in force in one folder, outermost first.
#[derive(Clone, Default)]
pub struct GitRules(Vec<Arc<Gitignore>>);

impl GitRules {
    /// Adds the rules in `text`, whose patterns start from `folder`. Git skips a bad pattern too.
    pub fn add(&mut self, folder: &Path, text: Option<&[u8]>) {
        let Some(text) = text else { return };
        let mut builder = GitignoreBuilder::new(folder);
        for line in String::from_utf8_lossy(text).trim_start_matches('\u{feff}').lines() {
            let _ = builder.add_line(None, line);
        }
        self.0.extend(builder.build().ok().filter(|rules| !rules.is_empty()).map(Arc::new));
    }

    pub fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let mut verdicts = self.0.iter().rev().map(|rules| rules.matched(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

/// Files of rules that lie in no folder of notes, with the content they were read with.
#[derive(Default)]
pub struct Sources(std::collections::HashMap<PathBuf, Option<Vec<u8>>>);

impl Sources {
    pub fn read(&mut self, file: PathBuf) -> Option<&[u8]> {
        let content = read_rules(&file);
        self.0.entry(file).insert_entry(content).into_mut().as_deref()
    }

    pub fn have_changed(&self) -> bool {
        self.0.iter().any(|(file, content)| read_rules(file) != *content)
    }
}

/// Only a plain file is read, so that a pipe or a device cannot stall the scan.
pub fn read_rules(file: &Path) -> Option<Vec<u8>> {
    file.is_file().then(|| std::fs::read(file).ok()).flatten()
}

/// The rules that hold for the whole vault.
pub struct Exclusions {
    settings: Gitignore,
    obsidian: Vec<Regex>,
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
        let mut builder = GitignoreBuilder::new(root);
        builder.case_insensitive(true).map_err(invalid)?;
        for pattern in VaultSettings::load(root)?.exclude {
            builder
                .add_line(None, pattern.strip_prefix('.').filter(|it| it.starts_with('/')).unwrap_or(&pattern))
                .map_err(invalid)?;
        }
        let obsidian = sources.read(root.join(".obsidian/app.json")).map(obsidian_filters).unwrap_or_default();
        Ok(Self { settings: builder.build().map_err(invalid)?, obsidian })
    }

    pub fn excludes(&self, path: &Path, is_folder: bool) -> bool {
        self.settings.matched(path, is_folder).is_ignore()
    }

    /// Why a note is only a link target, if it is.
    pub fn unlisted(&self, path: &str) -> Option<&'static str> {
        static CONFLICT_COPY: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i-u)\.sync-conflict-\d{8}-\d{6}|\([ -~]*conflicted copy ").expect("the pattern is valid")
        });
        let name = names::file_name(path);
        if name.contains("onflict") && CONFLICT_COPY.is_match(name) {
            return Some("it is a sync-conflict copy; merge it into the original, then delete it");
        }
        let is_excluded = self.obsidian.iter().any(|filter| filter.is_match(path));
        is_excluded.then_some("it is among Obsidian's excluded files")
    }
}

/// `/…/` is a regular expression, and anything else the start of a path.
fn obsidian_filters(app_json: &[u8]) -> Vec<Regex> {
    let json = app_json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(app_json);
    let settings: serde_json::Value = serde_json::from_slice(json).unwrap_or_default();
    let filters = settings["userIgnoreFilters"].as_array().into_iter().flatten().filter_map(|it| it.as_str());
    let compile = |filter: &str| {
        let expression = filter.strip_prefix('/').and_then(|it| it.strip_suffix('/')).filter(|it| !it.is_empty());
        let pattern = expression.map_or_else(|| format!("^{}", regex::escape(filter)), str::to_owned);
        RegexBuilder::new(&pattern).case_insensitive(true).build().ok()
    };
    filters.filter(|filter| !filter.is_empty()).filter_map(compile).collect()
}
