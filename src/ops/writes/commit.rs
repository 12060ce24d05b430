//! `commit`: the person's own edits, in each of the vault's repositories.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::git::message::Message;
use crate::ops::{Capability, Context, Operation, past};
use crate::write::own_edits::{Committed, Consent};

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Commit {
    pub reason: Option<String>,
    pub allow_deletions: bool,
    pub allow_credentials: bool,
    pub dry_run: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Commits {
    /// Absent if nothing was committed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<String>,
    pub repos: Vec<Committed>,
}

impl Operation for Commit {
    const NAME: &'static str = "commit";
    const DESCRIPTION: &'static str = "Commit the person's own edits to notes and attachments.";
    const CAPABILITY: Capability = Capability::Operate;
    type Output = Commits;

    fn run(self, context: &Context<'_>) -> Result<Commits> {
        let turn = context.write_turn()?;
        let repositories = past::repositories(context, &context.whole_snapshot()?)?;
        if repositories.is_empty() {
            return Err(crate::git::no_repository());
        }
        let consent = Consent { to_deletions: self.allow_deletions, to_credentials: self.allow_credentials };
        // All are checked before any is committed, so that a refusal changes nothing.
        let mut edited = Vec::new();
        for shared in repositories {
            edited.extend(turn.commit_own_edits(&shared, None, consent)?.map(|files| (shared, files)));
        }
        if self.dry_run || edited.is_empty() {
            return Ok(Commits { change: None, repos: edited.into_iter().map(|it| it.1).collect() });
        }
        // These edits are the person's, so undoing the caller's session must not undo them.
        let mut message =
            Message { session: None, project: None, ..context.message(Self::NAME, self.reason.as_deref()) };
        let mut repos = Vec::new();
        for (shared, _) in edited {
            repos.extend(turn.commit_own_edits(&shared, Some(&message), consent)?);
            message.reason = None;
        }
        Ok(Commits { change: message.change, repos })
    }
}
