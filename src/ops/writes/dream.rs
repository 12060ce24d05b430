//! `dream`: archives the agents' superseded notes, and proposes all other upkeep.

use std::cell::RefCell;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::review::Shown;
use super::{Plan, WriteArguments, Written, write};
use crate::error::Result;
use crate::index::Snapshot;
use crate::memory::{Draft, dream};
use crate::ops::{Capability, Context, Operation};
use crate::search::Trusted;
use crate::write::Change;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Dream {
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Dreamt {
    pub archived: Vec<String>,
    /// The one change that archived them.
    #[serde(flatten)]
    pub written: Option<Written>,
    /// What it found that awaits an answer.
    pub proposals: Vec<Shown>,
    /// The notes whose code has changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drifted: Vec<Drifted>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub degraded: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Drifted {
    pub path: String,
    #[serde(flatten)]
    pub trusted: Trusted,
}

impl Operation for Dream {
    const NAME: &'static str = "dream";
    const DESCRIPTION: &'static str = "Archive the agents' superseded notes, and propose all other upkeep.";
    const CAPABILITY: Capability = Capability::Operate;
    type Output = Dreamt;

    fn run(self, context: &Context<'_>) -> Result<Dreamt> {
        let paths_of =
            |change: &Change| change.files.iter().filter(|it| it.is_change()).map(|it| it.path.clone()).collect();
        let archived = RefCell::<Vec<String>>::new(paths_of(&archiving(context, &context.snapshot_for_writing()?)?));
        let arguments =
            WriteArguments { reason: Some("Superseded".into()), version: None, dry_run: Some(self.dry_run) };
        let plan = |snapshot: &Snapshot<'_>| {
            let change = archiving(context, snapshot)?;
            archived.replace(paths_of(&change));
            Ok(Plan::from(change))
        };
        let has_any = !archived.borrow().is_empty();
        let written = has_any.then(|| write(context, Self::NAME, &arguments, plan)).transpose()?;

        let (snapshot, archived) = (context.snapshot_for_writing()?, archived.into_inner());
        let knowledge = context.knowledge(&snapshot)?;
        let proposals = dream::propose(&knowledge, &archived, self.dry_run)?;
        let drifted = context.trust(&knowledge)?.drifted()?;
        Ok(Dreamt {
            drifted: drifted.into_iter().map(|(path, trusted)| Drifted { path, trusted }).collect(),
            degraded: context.degraded(),
            archived,
            written,
            proposals: proposals.iter().map(|it| Shown::of(&knowledge, it, None)).collect(),
        })
    }
}

fn archiving(context: &Context<'_>, snapshot: &Snapshot<'_>) -> Result<Change> {
    let mut draft = Draft::new(snapshot);
    for file in dream::to_archive(&context.knowledge(snapshot)?)? {
        // A note whose fields cannot be set must not hold up the others.
        let _ = draft.archive(file.path);
    }
    Ok(draft.into_change("Archive"))
}
