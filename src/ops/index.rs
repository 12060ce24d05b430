//! `index`: brings the whole index up to date, and returns when that is done.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::stats::Skipped;
use super::{Capability, Context, Operation};
use crate::error::Result;
use crate::index::Backlog;
use crate::vault::FileKind;

/// A note that is saved during a round needs another. One that is saved without end must not hold the caller.
const MOST_ROUNDS: usize = 3;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BuildIndex {
    /// Keywords and links only.
    pub no_embed: bool,
    /// Read every note again. Vectors are kept.
    pub rebuild: bool,
    /// Fail if the model cannot be used.
    pub require_embeddings: bool,
    /// Try again on the passages that the model failed on.
    pub retry_failed: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Indexed {
    pub notes: usize,
    pub passages: usize,
    pub embedded: usize,
    /// What the model read during this call.
    pub tokens: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<Skipped>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub degraded: Option<String>,
}

impl Operation for BuildIndex {
    const NAME: &'static str = "index";
    const DESCRIPTION: &'static str = "Bring the index up to date, and return when every passage has its vector.";
    const CAPABILITY: Capability = Capability::Operate;
    type Output = Indexed;

    fn needs_model(&self) -> bool {
        !self.no_embed
    }

    fn run(self, context: &Context<'_>) -> Result<Indexed> {
        let tokens_read = || context.engine.loaded_backlog().map_or(0, Backlog::tokens);
        let tokens_before = tokens_read();
        context.require_lock()?;
        if self.retry_failed {
            context.engine.index.vectors.retain(|_, has_failed| !has_failed)?;
        }
        if self.rebuild {
            context.engine.index.rebuild()?;
        }
        let mut coverage = context.snapshot()?.coverage()?;
        context.engine.index.seal()?;
        match (!self.no_embed).then(|| context.backlog()) {
            Some(Ok(backlog)) => {
                for _ in 0..MOST_ROUNDS {
                    if coverage.missing > 0 {
                        backlog.finish(None)?;
                        coverage = context.snapshot()?.coverage()?;
                    }
                }
                context.describe(coverage).into_iter().for_each(|sentence| context.fall_short(sentence));
            }
            Some(Err(error)) if self.require_embeddings => return Err(error),
            Some(Err(error)) => context.fall_back_to_keywords(&error),
            None => {}
        }

        let snapshot = context.engine.index.snapshot()?;
        let skipped = snapshot.catalog.files()?.into_iter().filter_map(|(_, file)| match file.kind {
            FileKind::Unlisted(reason) | FileKind::Skipped(reason) => Some(Skipped { path: file.path, reason }),
            _ => None,
        });
        let mut skipped: Vec<_> = skipped.collect();
        skipped.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Indexed {
            notes: snapshot.text().notes,
            passages: coverage.passages,
            embedded: coverage.embedded(),
            tokens: tokens_read() - tokens_before,
            skipped,
            degraded: context.degraded(),
        })
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Prepare {}

impl Operation for Prepare {
    const NAME: &'static str = "prepare";
    const DESCRIPTION: &'static str =
        "Start indexing and embedding ahead of the first question, without waiting for the vectors.";
    const CAPABILITY: Capability = Capability::Operate;
    type Output = Self;

    fn run(self, context: &Context<'_>) -> Result<Self> {
        if context.engine.is_read_only() {
            return Ok(self);
        }
        context.snapshot()?;
        context.backlog().map(Backlog::wake).map(|()| self)
    }
}
