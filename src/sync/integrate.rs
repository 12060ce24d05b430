//! The step of a sync that writes: commit if asked, merge in memory, and only then touch the folder.

use serde::{Deserialize, Serialize};

use super::{State, Step, Stop, listed, merge};
use crate::error::Result;
use crate::git::message::Message;
use crate::git::{Author, Blob, Oid, Repo, Repos, Shared};
use crate::note::merge::Favour;
use crate::system;
use crate::write::advance::Advanced;
use crate::write::own_edits::Consent;
use crate::write::{LOCK_PATIENCE, Turn};

/// How often it plans again because an editor saved in between.
const MOST_PLANS: usize = 10;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Integrated {
    /// Files of the person's own.
    pub committed: usize,
    /// Commits of the upstream's.
    pub received: usize,
}

/// `about` has the actor and the like, for any commit that this makes.
pub fn integrate(
    turn: &Turn<'_>,
    repos: &Repos,
    shared: &Shared,
    step: &Step,
    about: &Message,
) -> Result<Integrated, Stop> {
    let message = |op: &str, subject: String| Message {
        subject,
        change: Some(system::random_id()),
        op: Some(op.into()),
        ..about.clone()
    };
    turn.ensure_all_committed(&shared.place.folder).map_err(|error| Stop::because(State::Busy, &error))?;
    let mut integrated = Integrated::default();
    if step.commit {
        let own = turn.commit_own_edits(
            shared,
            (!step.dry_run).then(|| message("commit", String::new())).as_ref(),
            Consent::default(),
        )?;
        integrated.committed = own.map_or(0, |it| it.changed.len() + it.deleted.len());
    }
    let outcome = shared.with_repo(|repo| {
        let theirs = step.theirs.as_deref().map(|it| repo.parse_id(it)).transpose()?;
        let received = theirs.map_or(Ok(0), |theirs| {
            take_in(turn, repo, theirs, step, &message("sync", "Merge the upstream's changes".into()))
        });
        if received.is_ok() && !step.dry_run {
            record_submodules(repo, repos, &step.published, message("sync", String::new()))?;
        }
        Ok(received)
    });
    Ok(Integrated { received: outcome??, ..integrated })
}

fn take_in(turn: &Turn<'_>, repo: &Repo, theirs: Oid, step: &Step, message: &Message) -> Result<usize, Stop> {
    for _ in 0..MOST_PLANS {
        let head = repo.tip("HEAD")?;
        let received = repo.commits_between(head, Some(theirs))?.len();
        if received == 0 {
            return Ok(0);
        }
        let target = match head.filter(|&ours| !repo.contains(theirs, ours)) {
            Some(ours) => merge_commit(repo, ours, theirs, step.resolve, message)?,
            None => theirs,
        };
        let landing = repo.begin_landing(LOCK_PATIENCE).map_err(|error| Stop::because(State::Busy, &error))?;
        if landing.head != head {
            continue;
        }
        match turn.advance(repo, landing, target, &merge::moves(repo, head, target)?, step.dry_run)? {
            Advanced::Done => return Ok(received),
            Advanced::Raced => {}
            Advanced::Blocked(paths) => {
                let next = "Commit them with `sync --commit`, or move a file that Git does not track aside";
                return Err(Stop(
                    State::Dirty,
                    format!("uncommitted edits are in the way of incoming ones in {}. {next}.", listed(paths)),
                ));
            }
        }
    }
    Err(Stop(State::Busy, "notes kept changing meanwhile. Try again.".into()))
}

fn merge_commit(repo: &Repo, ours: Oid, theirs: Oid, resolve: Option<Favour>, message: &Message) -> Result<Oid, Stop> {
    if resolve.is_none() && repo.merge_bases(ours, theirs)?.is_empty() {
        return Err(Stop(
            State::Conflict,
            "the upstream has no commit in common with this branch. If it is the right one, run `sync --resolve both`."
                .into(),
        ));
    }
    let merged = merge::merge_commits(repo, ours, theirs, resolve.unwrap_or(Favour::Ours))?;
    let reason = match resolve.filter(|_| !merged.conflicts.is_empty()) {
        Some(favour) => Some(format!("Conflicts settled by keeping {}", format!("{favour:?}").to_lowercase())),
        None if merged.conflicts.is_empty() => None,
        None => {
            return Err(Stop(
                State::Conflict,
                format!(
                    "both sides changed {}. Run `sync --resolve ours`, `theirs` or `both`.",
                    listed(merged.conflicts)
                ),
            ));
        }
    };
    let updates: Vec<_> = merged.updates.into_iter().collect();
    Ok(repo.commit(&[ours, theirs], &updates, &Message { reason, ..message.clone() }, author(message))?)
}

/// Points each submodule at its own HEAD, where that is further on.
fn record_submodules(repo: &Repo, repos: &Repos, published: &[String], message: Message) -> Result<()> {
    let (head, mut updates) = (repo.tip("HEAD")?, Vec::new());
    for folder in published {
        let path = repo.place.inside(folder);
        let (Some(recorded), Some(child)) = (repo.blob_at(head, &path)?.filter(Blob::is_submodule), repos.at(folder))
        else {
            continue;
        };
        let child = Repo::open(child.place.clone())?;
        // The upstream's tip, not HEAD: a write since the push is on no remote yet, and a clone could not get it.
        let pushed = child.upstream(&child.branch()?).map(|it| child.tip(&it.tracking)).transpose()?.flatten();
        updates.extend(
            pushed
                .filter(|&id| id != recorded.id && child.contains(id, recorded.id))
                .map(|id| (path, Some(Blob { id, ..recorded }))),
        );
    }
    if updates.is_empty() {
        return Ok(());
    }
    let landing = repo.begin_landing(LOCK_PATIENCE)?;
    let message = Message { subject: format!("Record {}", listed(updates.iter().map(|it| it.0.clone()))), ..message };
    let tip = repo.commit(landing.head.as_slice(), &updates, &message, author(&message))?;
    landing.finish(tip, &updates.into_iter().map(|(path, blob)| (path, blob, false)).collect::<Vec<_>>())
}

fn author(message: &Message) -> Author<'_> {
    message.actor.as_deref().map_or(Author::Person, Author::Named)
}
