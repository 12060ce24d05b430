//! The operations that write. Each only plans a [`Change`]; [`write`] is the one way that any of them is made.

pub mod commit;
pub mod confirm;
pub mod conversation;
pub mod create;
pub mod dream;
pub mod fields;
pub mod held;
pub mod judgements;
pub mod relate;
pub mod rename;
pub mod revert;
pub mod review;
pub mod save;
pub mod sections;
mod target;
pub mod text;
mod vetting;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::records::hooks::Hooks;
use super::{Context, Operation};
use crate::error::{Error, Result};
use crate::git::message::{Message, one_line};
use crate::index::Snapshot;
use crate::memory::duplicates::Similar;
use crate::memory::{Proposal, Remedy};
use crate::note::{Version, diff, names};
use crate::records::extensions::queue::Stage;
use crate::vault::layout::{self, LayoutName};
use crate::write::{Change, FileEdit, Turn};

/// How often a change is planned again because an editor saved in between.
const MOST_PLANS: usize = 20;
const LONGEST_REASON: usize = 2_000;

#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
pub struct WriteArguments {
    pub reason: Option<String>,
    pub version: Option<String>,
    pub dry_run: Option<bool>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Written {
    pub path: String,
    /// Absent if nothing was written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<String>,
    /// Absent if the note is gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    pub session: String,
    /// The nested repository that holds the note.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repo: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub checkpointed: bool,
    /// Given only as `false`, with `why`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub committed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unchanged: bool,
    /// What a dry run would have changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub section: Option<String>,
    /// How many links were rewritten.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relinked: Option<usize>,
    /// The notes whose links would need rewriting, and were left alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left: Vec<String>,
    /// In place of a change: its id in `review`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proposal: Option<String>,
    /// The new text went into the note that it repeats.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub merged: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub similar: Vec<Similar>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conflict: Option<relate::Conflict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

/// A change, and what its result says beyond the usual.
struct Plan {
    change: Change,
    result: Written,
}

impl From<Change> for Plan {
    fn from(change: Change) -> Self {
        Self { change, result: Written::default() }
    }
}

impl Context<'_> {
    /// What an earlier attempt at this request wrote, if one got through.
    fn earlier_result(&self, turn: &Turn<'_>) -> Result<Option<Written>> {
        let receipt = self.is_retry.then(|| turn.receipt(self.change)).transpose()?.flatten();
        receipt.map(|it| serde_json::from_value(it).map_err(Error::damaged)).transpose()
    }

    /// What every commit of this request says.
    pub(super) fn message(&self, op: &str, reason: Option<&str>) -> Message {
        let identity = &self.caller.identity;
        Message {
            reason: reason.map(|it| names::shorten(it, LONGEST_REASON)),
            change: Some(self.change.to_owned()),
            op: Some(op.to_owned()),
            actor: identity.actor().map(Into::into),
            client: identity.client_trailer(),
            project: identity.project.clone(),
            session: Some(identity.session.clone()),
            ..Message::default()
        }
    }
}

/// A write whose plan needs only the one note that `name` fits.
fn write_note(
    context: &Context<'_>,
    op: &str,
    name: &str,
    arguments: &WriteArguments,
    plan: impl Fn(&target::Target<'_>) -> Result<Plan>,
) -> Result<Written> {
    write(context, op, arguments, |snapshot| target::with_target(context, snapshot, name, arguments, &plan))
}

/// Plans against the notes as they are, and writes. If an editor gets in between, it plans again.
fn write(
    context: &Context<'_>,
    op: &str,
    arguments: &WriteArguments,
    plan: impl Fn(&Snapshot<'_>) -> Result<Plan>,
) -> Result<Written> {
    let turn = context.write_turn()?;
    turn.recover()?;
    if let Some(written) = context.earlier_result(&turn)? {
        return Ok(written);
    }
    for _ in 0..MOST_PLANS {
        let snapshot = context.snapshot_for_writing()?;
        let Plan { mut change, mut result } = plan(&snapshot)?;
        make_room(&snapshot, &change)?;
        let warning = vetting::vet(context, &snapshot, op, &mut change)?;
        let parts = turn.check(&change, &context.message(op, arguments.reason.as_deref()))?;
        // Nothing may stand in the way of an undo, or do again what it has undone.
        let mut hooks = Hooks::concerning(context, &snapshot, (op != revert::Revert::NAME).then_some(op), &change)?;
        hooks.ask()?;
        result.warning =
            [result.warning.or(warning), hooks.warning.take()].into_iter().flatten().reduce(|a, b| format!("{a} {b}"));
        let text = change.files.iter().find(|file| file.path == change.path).and_then(|file| file.after.clone());
        result.path.clone_from(&change.path);
        result.session.clone_from(&context.caller.identity.session);
        result.repo = parts.first().map(|part| part.folder.clone()).filter(|it| !it.is_empty());
        result.unchanged = change.is_empty();
        if arguments.dry_run == Some(true) {
            return Ok(Written {
                diff: Some(names::shorten(&diff_of(&change), context.budget().left() / 2)),
                ..result
            });
        }
        if context.caller.approved.as_ref().is_some_and(|it| *it != held::gist(&diff_of(&change))) {
            return Err(Error::conflict(format!("{} changed just now", change.path), "Approve it again"));
        }
        let instructs = |file: &FileEdit| {
            file.is_change()
                && [file.old_path(), &file.path].iter().any(|it| snapshot.scope.layout.ring(it).instructs())
        };
        if !context.caller.is_person() && change.files.iter().any(instructs) {
            return propose(context, &snapshot, change, arguments, result);
        }
        drop(snapshot);
        result.version = text.as_ref().map(|it| Version::of(it.as_bytes()).to_string());
        if result.unchanged {
            return Ok(result);
        }
        result.change = Some(context.change.to_owned());
        let receipt = super::to_json(&result);
        let arrivals = change.files.iter().filter(|it| it.from.is_some() || it.before.is_none());
        let arrivals: Vec<_> = arrivals.map(|it| (it.from.clone(), it.path.clone())).collect();
        let reactions = hooks.plan_reactions()?;
        let Some(landed) = turn.apply(context.change, change, parts, receipt)? else {
            reactions.into_iter().try_for_each(|it| it.close())?;
            continue;
        };
        context.has_reactions.set(!reactions.is_empty());
        // One that stays planned is found by its change's receipt.
        reactions.into_iter().for_each(|it| drop(it.move_to(Stage::Due)));
        context.note_in_session(&result.path, true);
        for (from, path) in arrivals {
            match from {
                Some(from) => context.engine.memory.moved(&from, &path),
                None => context.engine.memory.usage.watch(vec![path]),
            }
        }
        // Git has this very text, unless it converts line ends or the commit is still to come.
        if let Some(text) = text.filter(|it| it.contains('\r') || landed.not_committed.is_some()) {
            super::versions::keep(context, &text);
        }
        if let Some(error) = landed.not_committed {
            let why =
                format!("The note is saved but not committed: {}. rootnote will then commit it.", error.with_next());
            (result.committed, result.why) = (Some(false), Some(why));
        }
        return Ok(Written { checkpointed: landed.checkpointed, ..result });
    }
    Err(Error::conflict("the note kept changing while it was being written", "Try again in a moment"))
}

/// Refuses a change outside the scope, and gives a mind its repository before its first note.
fn make_room(snapshot: &Snapshot<'_>, change: &Change) -> Result<()> {
    change.paths().try_for_each(|path| snapshot.scope.ensure_writable(path))?;
    let mind = snapshot.scope.own_mind();
    if snapshot.scope.layout.name == LayoutName::Agents && change.paths().any(|it| layout::is_within(it, &mind)) {
        crate::git::init::ensure_repository(snapshot.vault.root(), &mind)?;
    }
    Ok(())
}

/// What instructs every later agent is the person's to change.
fn propose(
    context: &Context<'_>,
    snapshot: &Snapshot<'_>,
    change: Change,
    arguments: &WriteArguments,
    result: Written,
) -> Result<Written> {
    let actor = names::shorten(&one_line(context.caller.identity.actor().unwrap_or("An agent")), 200);
    let reason =
        arguments.reason.as_deref().map(|it| format!(" Its reason: {}", names::shorten(&one_line(it), LONGEST_REASON)));
    let evidence = format!("{actor} wants to change what every agent is told.{}", reason.unwrap_or_default());
    let mut files: Vec<_> = change.files.into_iter().filter(FileEdit::is_change).collect();
    files.sort_by_key(|it| it.path != change.path);
    let paths = files.iter().flat_map(|it| [Some(it.path.clone()), it.from.clone()]).flatten().collect();
    let proposal = Proposal::new(Remedy::Write { files, reverts: change.reverts }, evidence, paths, Vec::new());
    let queued = context.knowledge(snapshot)?.offer([Ok(proposal)], false)?.pop().ok_or_else(|| {
        Error::refused(
            "a change to the rules or guidance needs the person, who has answered this one before or has 50 waiting",
            "Leave it, or tell them",
        )
    })?;
    let warning =
        "Nothing was written yet: a change to the rules or guidance waits for the person, in `rootnote review`.";
    Ok(Written { proposal: Some(queued.id), warning: Some(warning.into()), ..result })
}

fn diff_of(change: &Change) -> String {
    let of_file = |file: &FileEdit| {
        diff::unified(
            file.before.as_deref().map(|it| (file.old_path(), it)),
            file.after.as_deref().map(|it| (file.path.as_str(), it)),
        )
    };
    change.files.iter().filter(|it| it.is_change()).map(of_file).collect()
}
