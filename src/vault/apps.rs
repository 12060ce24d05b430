//! Which app a vault is kept with, and those of its settings that bear on the notes.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::rules::{Sources, read_rules};
use crate::note::dates::Order;
use crate::note::{App, LinkFormat};

pub const OBSIDIAN_SETTINGS: &str = ".obsidian/app.json";
/// Logseq keeps old copies of pages here.
pub const LOGSEQ_COPIES: [&str; 2] = ["/logseq/bak/", "/logseq/version-files/"];

/// An app as the vault's settings name it.
#[derive(Debug, Clone, Copy, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema, serde::Serialize))]
#[serde(rename_all = "lowercase")]
pub enum AppName {
    Obsidian,
    Logseq,
    Dendron,
    Foam,
}

pub(super) fn detect(root: &Path, named: Option<AppName>, sources: &mut Sources) -> App {
    let mut has = |path: &str| sources.exists(root.join(path));
    let found = || match () {
        () if has("logseq/config.edn") => AppName::Logseq,
        () if has("dendron.yml") || has("root.schema.yml") || (has("root.md") && has("../dendron.yml")) => {
            AppName::Dendron
        }
        () if has(".obsidian") => AppName::Obsidian,
        // A graph that is published or copied often comes without its settings.
        () if has("journals") && has("pages") => AppName::Logseq,
        () => AppName::Foam,
    };
    match named.unwrap_or_else(found) {
        AppName::Obsidian => App::Obsidian,
        AppName::Logseq => App::Logseq(date_order(sources.read(root.join("logseq/config.edn")).unwrap_or_default())),
        AppName::Dendron => App::Dendron,
        AppName::Foam => App::Plain,
    }
}

pub fn link_format(root: &Path) -> LinkFormat {
    let settings = read_rules(&root.join(OBSIDIAN_SETTINGS)).and_then(|it| obsidian_settings(&it).ok());
    settings.and_then(|it| LinkFormat::deserialize(&it["newLinkFormat"]).ok()).unwrap_or_default()
}

pub(super) fn obsidian_settings(json: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json))
}

/// From a line such as `:journal/page-title-format "dd.MM.yyyy"`.
fn date_order(config: &[u8]) -> Order {
    let config = String::from_utf8_lossy(config);
    let mut settings = config.lines().filter_map(|line| line.split(';').next());
    let format = settings.find_map(|line| line.split_once(":journal/page-title-format")?.1.split('"').nth(1));
    if format.is_some_and(|it| it.find('d') < it.find('M')) { Order::DayFirst } else { Order::MonthFirst }
}
