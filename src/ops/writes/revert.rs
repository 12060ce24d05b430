//! `revert`: undoes a change or a session's changes, or takes a note back, as a new change.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rename::{MOST_LISTED, relinked_by, unlisted};
use super::target::{READ_FIRST, needs_version};
use super::{Plan, WriteArguments, Written, write};
use crate::error::{Error, Result};
use crate::git::ledger::{Entry, Ledger};
use crate::git::{Repo, Source};
use crate::index::Snapshot;
use crate::note::edit::relink::Move;
use crate::note::{LinkFormat, Version, edit, names};
use crate::ops::{Capability, Context, Operation, past};
use crate::write::undo::Undo;
use crate::write::{Change, FileEdit};

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Revert {
    pub change: Option<String>,
    pub session: Option<String>,
    pub note: Option<String>,
    pub to: Option<String>,
    #[serde(flatten)]
    pub write: WriteArguments,
}

impl Operation for Revert {
    const NAME: &'static str = "revert";
    const DESCRIPTION: &'static str = "Undo one `change`, or all of a `session`; or take a `note` back `to` its state \
        after a change, which needs `version`.";
    const CAPABILITY: Capability = Capability::Write;
    type Output = Written;

    fn run(self, context: &Context<'_>) -> Result<Written> {
        let [change, session, note, to] = [&self.change, &self.session, &self.note, &self.to]
            .map(|it| it.as_deref().map(str::trim).filter(|it| !it.is_empty()));
        write(context, Self::NAME, &self.write, |snapshot| match (change, session, note, to) {
            (Some(change), None, None, None) => revert_change(context, snapshot, change),
            (None, Some(session), None, None) => revert_session(context, snapshot, session),
            (None, None, Some(note), Some(to)) => self.take_back(context, snapshot, note, to),
            _ => Err(Error::refused(
                "it is not clear what to revert",
                "Give `change`, or `session`, or `note` with `to` and `version`",
            )),
        })
    }
}

impl Revert {
    fn take_back(&self, context: &Context<'_>, snapshot: &Snapshot<'_>, note: &str, to: &str) -> Result<Plan> {
        let path = past::only_path(context, snapshot, note)?;
        let (mut text, current) = (past::text_at(context, &path, to)?, snapshot.vault.read_if_present(&path)?);
        if let Some(current) = &current {
            let version = self.write.version.as_deref().map(str::trim).ok_or_else(|| needs_version(&path))?;
            if !version.starts_with(&Version::of(current.as_bytes()).to_string()) {
                return Err(Error::conflict(format!("{path} has changed since that version"), READ_FIRST));
            }
            // Git may store LF where the folder has CRLF.
            let converted = edit::with_line_ends(&text, edit::line_end_near(current, 0));
            let is_same_to_git = |repo: &Repo| {
                let [plain, converted] =
                    [&text, &converted].map(|it| repo.store(&repo.place.inside(&path), it.as_bytes()));
                Ok(plain? == converted?)
            };
            if converted != text && context.engine.writer.repos.owner(&path)?.with_repo(is_same_to_git)? {
                text = converted;
            }
        }
        let files = vec![FileEdit::in_place(&path, current, Some(text))];
        Ok(Change { path, verb: "Take back", files, ..Change::default() }.into())
    }
}

fn revert_change(context: &Context<'_>, snapshot: &Snapshot<'_>, id: &str) -> Result<Plan> {
    let mut undo = Undo::new(snapshot.vault, &snapshot.scope);
    for found in past::find_change(context, snapshot, id)? {
        if found.source == Source::Snapshots {
            return Err(Error::refused(
                format!("{id} is a snapshot, not a change"),
                "Take a note back to it with `note` and `to`",
            ));
        }
        found.shared.with_ledger(Source::Branch, |repo, ledger| {
            let at = past::position(ledger, id)?.ok_or_else(|| past::unknown(id))?;
            match ledger.reverter(at).map(|it| ledger.entries[it].id()) {
                Some(reverter) => Err(Error::refused(
                    format!("{id} has already been reverted, by {reverter}"),
                    format!("To bring it back, revert {reverter}"),
                )),
                None => undo.reverse(repo, ledger, at),
            }
        })?;
    }
    finish(snapshot, undo)
}

fn revert_session(context: &Context<'_>, snapshot: &Snapshot<'_>, session: &str) -> Result<Plan> {
    let (mut undo, mut is_known) = (Undo::new(snapshot.vault, &snapshot.scope), false);
    let is_in_session = |entry: &Entry| entry.session.as_deref() == Some(session);
    for shared in past::repositories(context, snapshot)? {
        shared.with_ledger(Source::Branch, |repo, ledger: &Ledger| {
            let own: Vec<_> =
                (0..ledger.entries.len()).rev().filter(|&at| is_in_session(&ledger.entries[at])).collect();
            is_known |= !own.is_empty();
            // A change that the session itself reverted comes back first, when that revert is undone.
            let is_undone = |at: usize| ledger.reverter(at).is_some_and(|it| !is_in_session(&ledger.entries[it]));
            own.into_iter().filter(|&at| !is_undone(at)).try_for_each(|at| undo.reverse(repo, ledger, at))
        })?;
    }
    if !is_known {
        return Err(Error::refused(
            format!("no change has the session \"{}\"", names::shorten(session, 64)),
            "Take the session from `history`",
        ));
    }
    let mut plan = finish(snapshot, undo)?;
    plan.change.verb = "Revert a session's changes to";
    Ok(plan)
}

/// A revert touches only what the change did. Later links to a name that goes away are listed, not rewritten.
fn finish(snapshot: &Snapshot<'_>, undo: Undo<'_>) -> Result<Plan> {
    let mut plan = Plan::from(undo.finish()?);
    if plan.change.reverts.is_empty() {
        return Err(Error::refused(
            "that has been reverted already, or changed no note",
            "`history` shows what stands",
        ));
    }
    plan.result.left = left_linking(snapshot, &plan.change)?;
    Ok(plan)
}

fn left_linking(snapshot: &Snapshot<'_>, change: &Change) -> Result<Vec<String>> {
    let moves: Vec<_> = change.files.iter().filter_map(|file| Some((file.from.as_ref()?, &file.path))).collect();
    if moves.is_empty() {
        return Ok(Vec::new());
    }
    let planned: foldhash::HashMap<_, _> = change.files.iter().map(|it| (it.old_path(), &it.after)).collect();
    let (unlisted, mut left) = (unlisted(snapshot)?, BTreeSet::new());
    for (from, to) in moves {
        let moving = Move { files: &&snapshot.catalog, from, to, format: LinkFormat::default() };
        let still_links = |path: &String| match planned.get(path.as_str()) {
            Some(after) => after.as_ref().is_some_and(|it| moving.relink(path, it).is_ok_and(|it| it.1 > 0)),
            None => true,
        };
        let linking = relinked_by(snapshot, &unlisted, from, to).unwrap_or_default().into_iter();
        left.extend(linking.map(|it| it.file.path).filter(still_links));
    }
    Ok(left.into_iter().take(MOST_LISTED).collect())
}
