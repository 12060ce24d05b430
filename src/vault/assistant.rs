//! `[assistant]` in the machine's settings, and where conversations are kept in a vault.

use std::path::Path;

use serde::Deserialize;

use super::layout;

/// Each author has a repository in it. No one's own folder has this name, which would be hidden from them.
pub const CHATS: &str = "rootnote-chats";
/// The author that is whoever uses this machine without signing in.
const LOCAL_AUTHOR: &str = "local";
const SMALLEST_CONTEXT: usize = 2_000;

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema, serde::Serialize))]
#[serde(default, deny_unknown_fields)]
pub struct AssistantSettings {
    /// The OpenAI-compatible endpoint of [the assistant](assistant.md), which is off without it.
    pub url: Option<String>,
    /// The name that the endpoint has for the model.
    pub model: Option<String>,
    /// The variable that holds its key.
    pub key_variable: Option<String>,
    /// Or a command that prints it.
    pub key_command: Option<String>,
    /// Whether it may be on another machine, also behind a proxy on this one.
    pub allow_remote: bool,
    /// The folders that it then never sees.
    local_only: Vec<String>,
    /// What the server holds. Longer conversations are compacted.
    pub context_tokens: usize,
    /// How long it may be silent.
    pub timeout_seconds: u32,
    /// Whether it answers proposals in the background.
    pub upkeep: bool,
    /// How many calls a day that may take.
    pub daily_calls: usize,
}

impl Default for AssistantSettings {
    fn default() -> Self {
        Self {
            url: None,
            model: None,
            key_variable: None,
            key_command: None,
            allow_remote: false,
            local_only: Vec::new(),
            context_tokens: 32_000,
            timeout_seconds: 300,
            upkeep: false,
            daily_calls: 20,
        }
    }
}

impl AssistantSettings {
    pub(super) fn flaw(&self) -> Option<&'static str> {
        let is_no_folder = |it: &String| it.trim().starts_with('~') || layout::as_folder(it).is_none();
        let flaws = [
            (self.local_only.iter().any(is_no_folder), "`local_only` takes folders of the vault, such as \"diary\""),
            (
                self.key_variable.is_some() && self.key_command.is_some(),
                "give `key_variable` or `key_command`, not both",
            ),
            (self.context_tokens < SMALLEST_CONTEXT, "`context_tokens` must be at least 2000"),
            (self.timeout_seconds == 0, "the assistant's `timeout_seconds` must be at least 1"),
        ];
        flaws.into_iter().find(|it| it.0).map(|it| it.1)
    }

    /// The folders of the vault at `root` that stay on this machine.
    pub fn local_only(&self, root: &Path) -> Vec<String> {
        let within = |given: &String| {
            let full =
                Some(Path::new(given.trim())).filter(|it| it.is_absolute()).and_then(|it| dunce::canonicalize(it).ok());
            let inside = full.as_deref().and_then(|it| it.strip_prefix(root).ok()).map(Path::to_string_lossy);
            layout::as_folder(inside.as_deref().unwrap_or(given))
        };
        self.local_only.iter().filter_map(within).collect()
    }
}

/// The name of an author's folders. The hash keeps accounts apart whose names differ only in what a folder cannot have.
pub fn author(account: Option<&str>) -> String {
    let hashed =
        |name: &str| format!("{}-{:08x}", layout::mind_name(name), xxhash_rust::xxh3::xxh3_64(name.as_bytes()) >> 32);
    account.map_or(LOCAL_AUTHOR.into(), hashed)
}

pub fn is_chat(path: &str) -> bool {
    layout::is_within(path, CHATS)
}
