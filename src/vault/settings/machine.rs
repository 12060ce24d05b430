//! The machine's settings, which alone can name programs, endpoints and folders outside the vault.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use super::{FORMAT, edit, invalid, load};
use crate::error::{Error, Result};
use crate::vault::Places;
use crate::vault::assistant::AssistantSettings;
use crate::vault::checkouts::AddedCheckout;
use crate::vault::workspaces::Workspace;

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
    /// `write`, those to `edit` and to `read`, and `archived`.
    pub workspaces: BTreeMap<String, Workspace>,
    /// The [code](code.md) that was added: tables with a `name`, and `path` and `vault` as full paths.
    pub checkouts: Vec<AddedCheckout>,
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

    /// Changes the file, unless it is not valid as it stands.
    pub fn edit(places: &Places, change: impl FnOnce(&mut toml_edit::DocumentMut)) -> Result<()> {
        Self::load(places)?;
        edit(&places.config_file, |document| {
            document.entry("format").or_insert(toml_edit::value(i64::from(FORMAT)));
            change(document);
        })
    }

    /// How long the daemon stays with nothing to do. One that makes copies by itself stays for good.
    pub fn idle(&self) -> Option<Duration> {
        let makes_copies = self.sync.interval().is_some() || self.backup.to.is_some();
        unless_zero(self.daemon.idle_seconds.unwrap_or(if makes_copies { 0 } else { 1_800 }))
    }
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
