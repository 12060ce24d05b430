//! `rename_note`.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::target::{Target, with_target};
use super::{Plan, WriteArguments, Written, write};
use crate::error::{Error, Result};
use crate::index::{Filing, Snapshot};
use crate::note::edit::relink::Move;
use crate::note::{LinkStyle, names, resolve};
use crate::ops::{Capability, Context, Operation};
use crate::vault::{FileKind, LARGEST_TEXT, apps};
use crate::write::{Change, FileEdit, paths};

pub(super) const MOST_LISTED: usize = 100;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RenameNote {
    pub note: String,
    /// A path, a folder/ or a bare name.
    pub to: String,
    /// Allow writing in other repositories.
    pub across_repos: Option<bool>,
    #[serde(flatten)]
    pub write: WriteArguments,
}

impl Operation for RenameNote {
    const NAME: &'static str = "rename_note";
    const DESCRIPTION: &'static str = "Move a note and rewrite the links to it.";
    const CAPABILITY: Capability = Capability::Write;
    type Output = Written;

    fn run(self, context: &Context<'_>) -> Result<Written> {
        write(context, Self::NAME, &self.write, |snapshot| {
            with_target(context, snapshot, &self.note, &self.write, |target| self.plan(context, snapshot, target))
        })
    }
}

impl RenameNote {
    fn plan(&self, context: &Context<'_>, snapshot: &Snapshot<'_>, target: &Target<'_>) -> Result<Plan> {
        let (from, to) = (target.path, self.to.trim());
        let to = match to {
            "" => return Err(Error::refused("`to` is empty", "Give the new path or name")),
            _ if to.ends_with('/') => format!("{to}{}", names::file_name(from)),
            _ if !to.contains('/') && !names::is_note(to) => names::join(names::folder(from), to),
            _ => to.to_owned(),
        };
        let to = if to == from { to } else { paths::for_new_note(snapshot.vault, &snapshot.scope, &to, Some(from))? };
        if to == from {
            return Ok(Plan {
                change: target.change("Rename", &[], target.note.text.into()),
                result: Written { relinked: Some(0), ..Written::default() },
            });
        }
        let repos = &context.engine.writer.repos;
        let (is_across, may_cross) =
            (repos.owner(from)?.place != repos.owner(&to)?.place, self.across_repos == Some(true));
        if is_across && !may_cross {
            return Err(Error::refused(
                format!("{to} is in another repository than {from}, which others may be able to read"),
                "Pass `across_repos` if that is meant",
            ));
        }

        let format = apps::link_format(snapshot.vault.root());
        let (text, own_links) =
            Move { files: &&snapshot.catalog, from, to: &to, format }.relink(from, target.note.text)?;
        let before = Some(target.note.text.to_owned());
        let mut change =
            Change { path: to.clone(), verb: if is_across { "Move a note to" } else { "Rename" }, ..Change::default() };
        change.files = if is_across {
            vec![FileEdit::in_place(&to, None, Some(text)), FileEdit::in_place(from, before, None)]
        } else {
            vec![FileEdit { path: to.clone(), from: Some(from.to_owned()), before, after: Some(text) }]
        };
        let mut plan = Plan { change, result: Written { relinked: Some(own_links), ..Written::default() } };
        let home = repos.owner(&to)?;
        if home.with_repo(|repo| Ok(repo.is_set("core.sparseCheckout")))? {
            plan.result.warning = Some("Links in notes outside the sparse checkout were not looked for.".into());
        }
        if snapshot.scope.workspace.is_some() {
            plan.result.warning = Some("Links in notes outside this workspace were not looked for.".into());
        }
        for Relinked { file, links, is_writable } in relinked_by(snapshot, &unlisted(snapshot)?, from, &to)? {
            // The new name is text of this repository, and does not enter another unasked.
            if is_writable && (may_cross || repos.holding(&file.path).is_some_and(|it| it.place == home.place)) {
                plan.change.files.push(file);
                *plan.result.relinked.get_or_insert(0) += links;
            } else if plan.result.left.len() < MOST_LISTED {
                plan.result.left.push(file.path);
            }
        }
        Ok(plan)
    }
}

pub(super) struct Relinked {
    pub file: FileEdit,
    links: usize,
    is_writable: bool,
}

/// The notes that are left out of search. They have no links in the index, and are not written to either.
pub(super) fn unlisted(snapshot: &Snapshot<'_>) -> Result<Vec<String>> {
    let mut unlisted = Vec::new();
    for entry in snapshot.catalog.kinds()? {
        if let (file, FileKind::Unlisted(_)) = entry?
            && snapshot.catalog.file(file.id)?.stamp.size <= LARGEST_TEXT as u64
        {
            unlisted.push(file.path.to_owned());
        }
    }
    Ok(unlisted)
}

/// The other files whose links a move would break or capture, with those links rewritten.
pub(super) fn relinked_by(snapshot: &Snapshot<'_>, unlisted: &[String], from: &str, to: &str) -> Result<Vec<Relinked>> {
    let catalog = &snapshot.catalog;
    let mut sources = BTreeSet::new();
    let moving = catalog.resolve(&format!("/{from}"), LinkStyle::Markdown, "")?;
    let old_mentions = moving.map_or(Ok(Vec::new()), |it| catalog.mentions(it.file))?;
    for id in
        [old_mentions, catalog.filed_under_any(Filing::Link, &resolve::mention_keys(catalog.app, to, &[]))?].concat()
    {
        let path = catalog.path(id)?;
        sources.insert((path.to_owned(), snapshot.scope.may_write(path)));
    }
    sources.extend(unlisted.iter().map(|it| (it.clone(), false)));
    let format = apps::link_format(snapshot.vault.root());
    let mut relinked = Vec::new();
    for (source, is_writable) in sources.into_iter().filter(|it| it.0 != from) {
        // One that is not UTF-8 can still be named.
        let lossily =
            || Some(String::from_utf8_lossy(&std::fs::read(snapshot.vault.root().join(&source)).ok()?).into());
        let text = snapshot.vault.read(&source).ok().or_else(|| if is_writable { None } else { lossily() });
        let Some(text) = text else { continue };
        let (after, links) = Move { files: &catalog, from, to, format }.relink(&source, &text)?;
        relinked.extend((links > 0).then(|| Relinked {
            file: FileEdit::in_place(&source, Some(text), Some(after)),
            links,
            is_writable,
        }));
    }
    Ok(relinked)
}
