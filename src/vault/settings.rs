//! The two settings files: the vault's, which is shared and so never trusted, and the machine's.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::apps::AppName;
use super::assistant::AssistantSettings;
use super::checkouts::AddedCheckout;
use super::layout::{LayoutName, RingSettings};
use super::workspaces::Workspace;
use super::{Places, create_private_folder};
use crate::error::{Error, IoContext, Result};
use crate::note::names;
use crate::system::files::install;

pub const VAULT_FOLDER: &str = ".rootnote";
pub const VAULT_FILE: &str = ".rootnote/config.toml";
pub const FORMAT: u32 = 1;

/// What is known of a note apart from the query may move its score by this share at most.
const MOST_PRIOR_WEIGHT: f32 = 0.1;

/// What `init` writes to [`VAULT_FILE`].
pub const VAULT_TEMPLATE: &str = "\
# rootnote's settings for this vault. They are shared with every clone.
format = 1

# Files and folders to keep out of search and links, as patterns in the style of .gitignore.
exclude = []
";

// Unknown keys are errors, because a misspelt `exclude` would expose what it was meant to hide.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema, serde::Serialize))]
#[serde(default, deny_unknown_fields)]
pub struct VaultSettings {
    /// The file's format, which is 1.
    #[serde(rename = "format")]
    _format: u32,
    /// `"obsidian"`, `"logseq"`, `"dendron"` or `"foam"`: whose rules the links follow, if not those of the app that is
    /// [detected](notes.md#apps).
    pub app: Option<AppName>,
    /// Files and folders to keep out altogether, as patterns in the style of `.gitignore`, in any letter case.
    pub exclude: Vec<String>,
    /// Or `"agents"`, for [all the rings, and minds](context.md#rings).
    pub layout: LayoutName,
    /// Under `rules`, `guidance`, `behaviours`, `tasks`, `memories` and `logs`, that ring's folders in place of the
    /// layout's. `*` stands for any one name.
    pub rings: RingSettings,
    pub search: SearchSettings,
    pub memory: MemorySettings,
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema, serde::Serialize))]
#[serde(default, deny_unknown_fields)]
pub struct MemorySettings {
    /// Whether [a write must say](memory.md#provenance-and-validity) where its text comes from.
    pub require_source: bool,
    /// The least `confidence` that a write may give.
    pub min_confidence: Weight,
    /// The overlap from which a new note is [named as similar](memory.md#duplicates).
    pub similar_from: Weight,
    /// The overlap from which it is merged.
    pub merge_from: Weight,
    /// The relations of which a note has one value at a time.
    pub single_valued: Vec<String>,
}

impl Default for MemorySettings {
    fn default() -> Self {
        let single_valued =
            "born_in employer lives_in located_in manager married_to owned_by owner reports_to works_at";
        Self {
            require_source: false,
            min_confidence: Weight(0.0),
            similar_from: Weight(0.6),
            merge_from: Weight(0.85),
            single_valued: single_valued.split(' ').map(Into::into).collect(),
        }
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema, serde::Serialize))]
#[serde(default, deny_unknown_fields)]
pub struct SearchSettings {
    /// One part of a hybrid [score](search.md#ranking), from 0 to 1.
    pub keyword_weight: Weight,
    /// The other. Only their ratio counts.
    pub meaning_weight: Weight,
    /// From 0 to 1: how much of their score the five best notes lend to hits that they are linked with.
    pub link_weight: Weight,
    /// The [prior](memory.md#heat) for use. The three priors together are at most 0.1.
    pub heat_weight: Weight,
    /// The prior for recent edits.
    pub recency_weight: Weight,
    /// The prior for trust.
    pub trust_weight: Weight,
    /// Or `"approximate"`: how [the nearest vectors are found](search.md#large-vaults).
    vectors: VectorSearch,
}

impl Default for SearchSettings {
    fn default() -> Self {
        // The scan is the faster of the two at every size that docs/performance.md has.
        let vectors = VectorSearch::Exact;
        Self {
            keyword_weight: Weight(0.3),
            meaning_weight: Weight(0.7),
            link_weight: Weight(0.0),
            heat_weight: Weight(0.02),
            recency_weight: Weight(0.01),
            trust_weight: Weight(0.05),
            vectors,
        }
    }
}

impl SearchSettings {
    pub fn is_approximate(&self) -> bool {
        self.vectors == VectorSearch::Approximate
    }
}

/// From 0 to 1.
#[derive(Debug, Clone, Copy, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema, serde::Serialize))]
#[serde(try_from = "f32")]
pub struct Weight(pub f32);

impl TryFrom<f32> for Weight {
    type Error = &'static str;

    fn try_from(weight: f32) -> Result<Self, Self::Error> {
        (0.0..=1.0).contains(&weight).then_some(Self(weight)).ok_or("it must be from 0 to 1")
    }
}

/// How the vectors nearest to a query are found.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema, serde::Serialize))]
#[serde(rename_all = "lowercase")]
enum VectorSearch {
    Exact,
    Approximate,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema, serde::Serialize))]
#[serde(default, deny_unknown_fields)]
pub struct MachineSettings {
    /// The file's format, which is 1.
    #[serde(rename = "format")]
    _format: u32,
    /// The vault to use when nothing else names one.
    pub default_vault: Option<PathBuf>,
    /// The folders where `init` was run.
    pub vaults: Vec<PathBuf>,
    /// Full paths of the folders that [symbolic links](notes.md#linked-folders) may lead into. A vault can hold a link
    /// to anything, so only the machine can say.
    pub follow_symlinks_to: Vec<PathBuf>,
    /// The [embedding model](models.md) that `model use` chose, in place of `all-MiniLM-L6-v2`.
    pub model: Option<String>,
    /// The reranker that it chose.
    pub reranker: Option<String>,
    pub daemon: DaemonSettings,
    pub git: GitSettings,
    pub sync: SyncSettings,
    pub backup: BackupSettings,
    pub context: ContextSettings,
    pub serve: ServeSettings,
    pub assistant: AssistantSettings,
    /// Under its name, each [workspace](context.md#workspaces): `project` and `vault` as full paths, the folder to
    /// `write`, those to `read`, and `archived`.
    pub workspaces: BTreeMap<String, Workspace>,
    /// The [code](code.md) that was added: tables with a `name`, and `path` and `vault` as full paths.
    pub checkouts: Vec<AddedCheckout>,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema, serde::Serialize))]
#[serde(default, deny_unknown_fields)]
pub struct ServeSettings {
    /// The HTTPS address under which a proxy offers [`serve`](serve.md#a-public-address).
    pub public_url: Option<String>,
    /// The IP addresses whose `X-Forwarded-For` is believed.
    pub proxies: Vec<std::net::IpAddr>,
}

/// How much a hook may give an agent.
#[derive(Debug, Clone, Copy, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema, serde::Serialize))]
#[serde(default, deny_unknown_fields)]
pub struct ContextSettings {
    /// The most that [a hook injects](context.md#what-is-injected) at the start. `0` injects nothing.
    pub start_tokens: usize,
    /// The same for a prompt.
    pub prompt_tokens: usize,
}

impl Default for ContextSettings {
    fn default() -> Self {
        Self { start_tokens: 2_000, prompt_tokens: 700 }
    }
}

impl MachineSettings {
    /// How long the daemon stays with nothing to do. One that makes copies by itself stays for good.
    pub fn idle(&self) -> Option<Duration> {
        let makes_copies = self.sync.interval().is_some() || self.backup.to.is_some();
        unless_zero(self.daemon.idle_seconds.unwrap_or(if makes_copies { 0 } else { 1_800 }))
    }
}

#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema, serde::Serialize))]
#[serde(default, deny_unknown_fields)]
pub struct SyncSettings {
    /// How often the daemon syncs. `0` never does.
    interval_seconds: u32,
    /// How soon after a write it syncs, if it syncs at all.
    after_write_seconds: u32,
    /// How long an unattended fetch or push may take. A backup over SSH gets 30 times that.
    timeout_seconds: u32,
}

impl Default for SyncSettings {
    fn default() -> Self {
        Self { interval_seconds: 0, after_write_seconds: 5, timeout_seconds: 60 }
    }
}

impl SyncSettings {
    pub fn interval(&self) -> Option<Duration> {
        unless_zero(self.interval_seconds)
    }

    pub fn after_write(&self) -> Duration {
        Duration::from_secs(self.after_write_seconds.into())
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.max(1).into())
    }
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema, serde::Serialize))]
#[serde(default, deny_unknown_fields)]
pub struct BackupSettings {
    /// A folder's full path, or `host:folder`, for a daily backup.
    pub to: Option<String>,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema, serde::Serialize))]
#[serde(default, deny_unknown_fields)]
pub struct GitSettings {
    /// Whether the repositories' pre-commit, commit-msg, post-commit and pre-push hooks run. They are programs, so only
    /// the machine can allow them.
    pub run_hooks: bool,
    /// How long the notes must be still before uncommitted ones get a snapshot. `0` takes none.
    snapshot_seconds: u32,
    /// The same for committing them. `0` never does.
    auto_commit_seconds: u32,
}

impl Default for GitSettings {
    fn default() -> Self {
        Self { run_hooks: false, snapshot_seconds: 3, auto_commit_seconds: 0 }
    }
}

impl GitSettings {
    /// How long the notes must have been still before uncommitted edits get a snapshot.
    pub fn snapshot_after(&self) -> Option<Duration> {
        unless_zero(self.snapshot_seconds)
    }

    pub fn commit_after(&self) -> Option<Duration> {
        unless_zero(self.auto_commit_seconds)
    }
}

fn unless_zero(seconds: u32) -> Option<Duration> {
    (seconds > 0).then(|| Duration::from_secs(seconds.into()))
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema, serde::Serialize))]
#[serde(default, deny_unknown_fields)]
pub struct DaemonSettings {
    /// How long the daemon stays with nothing to do, and `0` for good. Without it, half an hour, or for good with
    /// background sync or backups.
    idle_seconds: Option<u32>,
}

impl VaultSettings {
    /// The file's comments stay.
    pub fn record_layout(root: &Path, layout: LayoutName) -> Result<()> {
        let file = root.join(VAULT_FILE);
        if names::ancestors(VAULT_FILE).chain([VAULT_FILE]).any(|it| root.join(it).is_symlink()) {
            return Err(Error::refused(
                format!("{VAULT_FILE} is behind a symbolic link"),
                "Set `layout` in it by hand",
            ));
        }
        let mut document: toml_edit::DocumentMut = read(&file)?.parse().map_err(|cause| invalid(&file, &cause))?;
        document["layout"] = toml_edit::value(if layout == LayoutName::Agents { "agents" } else { "plain" });
        save(&file, &document.to_string())
    }

    pub fn load(root: &Path) -> Result<Self> {
        let file = root.join(VAULT_FILE);
        let settings: Self = load(&file)?;
        if settings.search.keyword_weight.0 + settings.search.meaning_weight.0 == 0.0 {
            return Err(invalid(&file, &"`keyword_weight` and `meaning_weight` are both 0"));
        }
        let SearchSettings { heat_weight, recency_weight, trust_weight, .. } = settings.search;
        if heat_weight.0 + recency_weight.0 + trust_weight.0 > MOST_PRIOR_WEIGHT + f32::EPSILON {
            return Err(invalid(&file, &"`heat_weight`, `recency_weight` and `trust_weight` add up to more than 0.1"));
        }
        Ok(settings)
    }
}

impl MachineSettings {
    pub fn load(places: &Places) -> Result<Self> {
        let mut settings: Self = load(&places.config_file)?;
        for (name, workspace) in &mut settings.workspaces {
            workspace
                .normalise()
                .map_err(|why| invalid(&places.config_file, &format_args!("the workspace {name} {why}")))?;
        }
        if settings.checkouts.iter().any(|it| !it.path.is_absolute()) {
            return Err(invalid(&places.config_file, &"each of the `checkouts` needs its full `path`"));
        }
        if settings.follow_symlinks_to.iter().any(|it| !it.is_absolute()) {
            return Err(invalid(&places.config_file, &"`follow_symlinks_to` needs each folder's full path"));
        }
        settings.assistant.flaw().map_or(Ok(settings), |flaw| Err(invalid(&places.config_file, &flaw)))
    }

    /// Adds a vault to the known ones, and makes it the default unless another one is. Returns the default.
    pub fn record_vault(places: &Places, root: &Path) -> Result<PathBuf> {
        let settings = Self::load(places)?;
        let name = root.to_str().ok_or_else(|| {
            Error::refused(format!("the path {} is not Unicode", root.display()), "Rename the folder")
        })?;
        let default = settings.default_vault.filter(|it| it.is_dir());
        Self::edit(places, |document| {
            if default.is_none() {
                document["default_vault"] = toml_edit::value(name);
            }
            let known = document.entry("vaults").or_insert(toml_edit::value(toml_edit::Array::new()));
            if let Some(known) = known.as_array_mut().filter(|_| !settings.vaults.iter().any(|it| it == root)) {
                known.push(name);
            }
        })?;
        Ok(default.unwrap_or_else(|| root.to_owned()))
    }

    /// Changes the file. Its comments stay.
    pub fn edit(places: &Places, change: impl FnOnce(&mut toml_edit::DocumentMut)) -> Result<()> {
        let file = &places.config_file;
        Self::load(places)?;
        let mut document: toml_edit::DocumentMut = read(file)?.parse().map_err(|cause| invalid(file, &cause))?;
        document.entry("format").or_insert(toml_edit::value(i64::from(FORMAT)));
        change(&mut document);
        save(file, &document.to_string())
    }
}

/// Replaces one of the machine's own small files, whole or not at all.
pub fn save(file: &Path, text: &str) -> Result<()> {
    // Settings are often a link into a folder of dotfiles, which has to stay a link.
    let file = dunce::canonicalize(file).unwrap_or_else(|_| file.to_owned());
    let folder = file.parent().expect("a file lies in a folder");
    create_private_folder(folder)?;
    let mut staged = tempfile::NamedTempFile::new_in(folder).cannot("write to", folder)?;
    if let Ok(old) = file.metadata() {
        staged.as_file().set_permissions(old.permissions()).cannot("write", &file)?;
    }
    staged.write_all(text.as_bytes()).and_then(|()| install(staged, &file)).cannot("write", &file)
}

/// Reads a TOML file that has a `format`. A missing one is empty.
pub fn load<T: DeserializeOwned>(file: &Path) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        format: Option<u32>,
    }
    let text = read(file)?;
    let versioned: Versioned = toml_edit::de::from_str(&text).map_err(|cause| invalid(file, &cause))?;
    if let Some(newer) = versioned.format.filter(|&format| format > FORMAT) {
        return Err(too_new(file, newer));
    }
    toml_edit::de::from_str(&text).map_err(|cause| invalid(file, &cause))
}

pub fn too_new(file: &Path, format: u32) -> Error {
    let message = format!("{} has format {format}, and this rootnote reads up to {FORMAT}", file.display());
    Error::refused(message, "Upgrade rootnote")
}

fn read(file: &Path) -> Result<String> {
    match std::fs::read_to_string(file) {
        Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(String::new())
        }
        read => read.cannot("read", file),
    }
}

/// Gives the position and the cause, but not the quoted line: the file may be a link to a secret.
fn invalid(file: &Path, cause: &dyn std::fmt::Display) -> Error {
    let report = cause.to_string();
    let is_quotation =
        |line: &&str| line.trim_start_matches(|it: char| it.is_ascii_digit() || it == ' ').starts_with('|');
    let cause: Vec<_> = report.lines().filter(|line| !is_quotation(line)).collect();
    Error::refused(
        format!("{} is not valid: {}", file.display(), cause.join(": ")),
        "Correct that file, or delete it for the defaults",
    )
}
