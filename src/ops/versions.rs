//! The text of a version that a caller once read. Git has most; the cache keeps those that were never committed.

use std::fs;
use std::path::PathBuf;

use super::Context;
use crate::git::Source;
use crate::note::Version;

const MOST_KEPT: usize = 500;

/// Keeps `text` unless Git has it. Without it, a later write would be refused for a change to any section.
pub fn remember(context: &Context<'_>, path: &str, text: &str) {
    let Some(shared) = context.engine.writer.repos.holding(path) else { return };
    let version = Version::of(text.as_bytes()).to_string();
    if !folder(context).join(&version).exists()
        && shared.with_ledger(Source::Claims, |repo, _| Ok(repo.find_text(&version).is_none())).unwrap_or(false)
    {
        keep(context, text);
    }
}

/// A failure here only costs the caller another read.
pub fn keep(context: &Context<'_>, text: &str) {
    let folder = folder(context);
    let _ = fs::create_dir(&folder);
    let _ = fs::write(folder.join(Version::of(text.as_bytes()).to_string()), text);
    let mut kept: Vec<_> = fs::read_dir(&folder).into_iter().flatten().flatten().collect();
    if kept.len() > MOST_KEPT {
        kept.sort_by_cached_key(|it| it.metadata().and_then(|it| it.modified()).ok());
        kept[..MOST_KEPT / 2].iter().for_each(|oldest| drop(fs::remove_file(oldest.path())));
    }
}

pub fn find(context: &Context<'_>, path: &str, version: &str) -> Option<String> {
    let version = version.get(..10).filter(|it| it.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
    let kept = fs::read_to_string(folder(context).join(version))
        .ok()
        .filter(|it| Version::of(it.as_bytes()).to_string() == version);
    kept.or_else(|| {
        context
            .engine
            .writer
            .repos
            .holding(path)?
            .with_ledger(Source::Claims, |repo, _| Ok(repo.find_text(version)))
            .ok()?
    })
}

fn folder(context: &Context<'_>) -> PathBuf {
    context.engine.vault.cache_folder().join("versions")
}
