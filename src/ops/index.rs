//! `index`: brings the whole index up to date, and returns when that is done.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::stats::{Census, Skipped};
use super::{Capability, Context, Operation};
use crate::error::{Error, Result};
use crate::index::{Backlog, Coverage};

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
    /// Move to the machine's chosen model. The old one answers until the new one has every vector.
    pub reembed: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Indexed {
    pub notes: usize,
    pub passages: usize,
    pub embedded: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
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
        context.require_lock()?;
        if self.retry_failed {
            for space in context.engine.spaces.all() {
                space.vectors.retain(|_, has_failed| !has_failed)?;
            }
        }
        if self.rebuild {
            context.engine.index.rebuild()?;
        }
        drop(context.snapshot()?);
        context.engine.index.seal()?;
        let tokens = match (!self.no_embed).then(|| self.backlog(context)) {
            Some(Ok(backlog)) if self.reembed => switch_to(context, &backlog)?,
            Some(Ok(backlog)) => embed_all(context, &backlog)?,
            Some(Err(error)) if self.require_embeddings || self.reembed => return Err(error),
            Some(Err(error)) => {
                context.fall_back_to_keywords(&error);
                0
            }
            None => 0,
        };

        super::code::checkouts::index_all(context, self.rebuild, !self.no_embed && context.degraded().is_none())?;
        let snapshot = context.engine.index.snapshot()?.within(Arc::clone(context.scope()?));
        let coverage = context.coverage(&snapshot)?;
        if !self.no_embed && context.degraded().is_none() {
            context.describe(coverage).into_iter().for_each(|sentence| context.fall_short(sentence));
        }
        let Census { canvases, skipped } = Census::of(&snapshot)?;
        Ok(Indexed {
            notes: snapshot.runs().count().saturating_sub(canvases),
            passages: coverage.passages,
            embedded: coverage.embedded(),
            model: context.engine.spaces.all().first().map(|it| it.pack.name.clone()),
            tokens,
            skipped,
            degraded: context.degraded(),
        })
    }
}

impl BuildIndex {
    fn backlog(&self, context: &Context<'_>) -> Result<Arc<Backlog>> {
        if !self.reembed {
            return context.backlog();
        }
        let (spaces, files) = (&context.engine.spaces, context.caller.model.as_ref().map_err(|it| it.to_error())?);
        spaces.load(&*spaces.begin_switch(&files.pack)?, files)
    }
}

/// Fails unless `backlog`'s model answers afterwards.
fn switch_to(context: &Context<'_>, backlog: &Backlog) -> Result<usize> {
    backlog.vectors().retain(|_, has_failed| !has_failed)?;
    let tokens = embed_all(context, backlog)?;
    let pack = backlog.model().pack();
    if context.engine.serving(&context.caller.model)?.is_some_and(|it| it.pack == *pack) {
        return Ok(tokens);
    }
    let coverage = Coverage::of(context.snapshot()?.text(), backlog.vectors())?;
    Err(Error::failed(
        format!(
            "{} embedded only {} of {} passages, so the old model still answers",
            pack.name,
            coverage.embedded(),
            coverage.passages
        ),
        "Run this again to try the rest, or choose another model. ROOTNOTE_LOG=debug logs each cause",
    ))
}

/// Returns how many tokens the model read.
fn embed_all(context: &Context<'_>, backlog: &Backlog) -> Result<usize> {
    let tokens_before = backlog.tokens();
    for _ in 0..MOST_ROUNDS {
        if Coverage::of(context.snapshot()?.text(), backlog.vectors())?.missing == 0 {
            break;
        }
        backlog.finish(None)?;
    }
    if context.settings()?.search.is_approximate() {
        backlog.planter.finish(backlog.vectors())?;
    }
    Ok(backlog.tokens() - tokens_before)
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
        context.backlog().map(|it| it.wake()).map(|()| self)
    }
}
