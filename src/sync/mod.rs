//! Brings each repository level with its remote: fetch, integrate, push. And backups.
//!
//! Fetch and push run in the process that asked, which has the person's SSH agent. Integrating writes notes, so
//! that step is handed to the engine.

pub mod backup;
pub mod integrate;
mod merge;
pub mod records;

use std::collections::BTreeSet;
use std::fs::File;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::integrate::Integrated;
use crate::error::{Error, IoContext, Result};
use crate::git::{Attendance, Oid, Place, Repo, Upstream};
use crate::note::merge::Favour;
use crate::note::names::counted;
use crate::vault::Vault;
use crate::vault::assistant::is_chat;

const MOST_AT_ONCE: usize = 8;
/// How often a push that has lost a race is tried again.
const MOST_ROUNDS: u32 = 8;
const MOST_LISTED: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Current,
    Synced,
    /// Uncommitted edits are in the way of incoming ones.
    Dirty,
    Conflict,
    NoUpstream,
    Busy,
    Failed,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Report {
    pub path: String,
    pub state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_user: bool,
}

/// Why one repository's sync stopped.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stop(pub State, pub String);

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::because(State::Failed, &error)
    }
}

impl Stop {
    fn because(state: State, error: &Error) -> Self {
        Self(state, error.with_next() + ".")
    }
}

/// The engine's share of one repository's sync.
#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Step {
    pub folder: String,
    /// The upstream's tip.
    pub theirs: Option<String>,
    /// The nested repositories whose HEAD is on their remote, and so may be recorded if they are submodules.
    pub published: Vec<String>,
    pub commit: bool,
    pub resolve: Option<Favour>,
    pub dry_run: bool,
}

pub struct Sync<'a> {
    pub vault: &'a Vault,
    /// The folder of every nested repository, whether or not it is to be synced.
    pub nested: &'a [String],
    pub commit: bool,
    pub resolve: Option<Favour>,
    pub dry_run: bool,
    pub attendance: Attendance,
    pub runs_hooks: bool,
    pub engine: &'a (dyn Fn(Step) -> Result<Result<Integrated, Stop>> + std::marker::Sync),
}

impl Sync<'_> {
    /// Children go before their parents, and otherwise they run side by side. One's failure stops no other.
    pub fn run(&self, places: &[Place]) -> Vec<Report> {
        let depth = |place: &Place| places.iter().filter(|it| place.top.starts_with(&it.top)).count();
        let mut reports: Vec<Report> = Vec::new();
        for level in (1..=places.iter().map(depth).max().unwrap_or(0)).rev() {
            let published: Vec<_> = reports
                .iter()
                .filter(|it| matches!(it.state, State::Current | State::Synced))
                .map(|it| it.path.clone())
                .collect();
            let (wave, next): (Vec<_>, _) =
                (places.iter().filter(|it| depth(it) == level).collect(), AtomicUsize::new(0));
            let work = || {
                let places = std::iter::from_fn(|| wave.get(next.fetch_add(1, Ordering::Relaxed)));
                places.map(|place| self.report(place, &published)).collect::<Vec<_>>()
            };
            std::thread::scope(|scope| {
                let workers: Vec<_> = (0..wave.len().min(MOST_AT_ONCE)).map(|_| scope.spawn(work)).collect();
                reports.extend(
                    workers
                        .into_iter()
                        .flat_map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
                );
            });
        }
        // Conversations are meant to have no remote, so nobody is told to add one.
        reports.retain(|it| it.state != State::NoUpstream || !is_chat(&it.path));
        // A repository that is kept only here is normal beside others, but alone it means that nothing has a copy.
        if reports.iter().all(|it| it.state == State::NoUpstream) {
            reports.iter_mut().for_each(|it| it.needs_user = true);
        }
        reports.sort_by_key(|it| (it.path != ".", it.path.clone()));
        reports
    }

    fn report(&self, place: &Place, published: &[String]) -> Report {
        let repo = Repo::open(place.clone());
        let outcome = repo.as_ref().map_err(|error| error.clone().into()).and_then(|repo| self.one(repo, published));
        let is_local_only = || repo.as_ref().is_ok_and(|it| !it.has_remote());
        let (state, detail, needs_user) = match outcome {
            Ok(done) if done.is_empty() => (State::Current, None, false),
            Ok(done) => (State::Synced, Some(done.join("; ")), false),
            Err(Stop(state, why)) => (state, Some(why), state != State::NoUpstream || !is_local_only()),
        };
        if !self.dry_run && (needs_user || state != State::NoUpstream) {
            records::note_sync(self.vault, &place.folder, detail.clone().filter(|_| needs_user));
        }
        Report { path: place.name().to_owned(), state, detail, needs_user }
    }

    /// Says what was done, which is nothing if the repository was level already.
    fn one(&self, repo: &Repo, published: &[String]) -> Result<Vec<String>, Stop> {
        let _only_sync = lock(repo)?;
        let branch = repo.branch().map_err(|error| busy(repo, &error))?;
        self.refuse_overlap(repo, repo.tip(&branch)?)?;
        let submodules: Vec<_> = published.iter().filter(|it| self.is_below(repo, it)).cloned().collect();
        let step = |theirs: Option<String>| {
            let (folder, published) = (repo.place.folder.clone(), submodules.clone());
            (self.engine)(Step {
                folder,
                theirs,
                published,
                commit: self.commit,
                resolve: self.resolve,
                dry_run: self.dry_run,
            })?
        };
        let Some(upstream) = repo.upstream(&branch) else {
            self.commit.then(|| step(None)).transpose()?;
            let name = branch.trim_start_matches("refs/heads/");
            let next = if repo.has_remote() { "Run" } else { "Add a remote, then run" };
            return Err(Stop(
                State::NoUpstream,
                format!("{name} has no upstream. {next} `git push -u origin {name}`."),
            ));
        };

        let [committed, took_in] =
            if self.dry_run { ["would commit", "would take in"] } else { ["committed", "took in"] };
        let mut done = Vec::new();
        for round in 0..MOST_ROUNDS {
            let theirs = self.fetch(repo, &branch, &upstream)?;
            self.refuse_overlap(repo, theirs)?;
            let has_news = theirs.is_some_and(|theirs| {
                repo.tip(&branch).is_ok_and(|ours| ours.is_none_or(|it| !repo.contains(it, theirs)))
            });
            let integrated = if has_news || self.commit || !submodules.is_empty() {
                step(theirs.map(|it| it.to_string()))?
            } else {
                Integrated::default()
            };
            done.extend(
                (integrated.committed > 0).then(|| format!("{committed} {}", counted(integrated.committed, "file"))),
            );
            done.extend(
                (integrated.received > 0)
                    .then(|| format!("{took_in} {} from {}", counted(integrated.received, "commit"), upstream.name())),
            );
            let ours = repo.tip(&branch)?;
            let outgoing = repo.commits_between(theirs, ours)?;
            let Some(ours) = ours.filter(|_| !outgoing.is_empty()) else { return Ok(done) };
            if self.dry_run {
                let mut files = BTreeSet::new();
                for &commit in &outgoing {
                    files.extend(repo.differences(repo.first_parent(commit)?, commit)?.into_iter().map(|it| it.path));
                }
                done.push(format!(
                    "would send {} to {} at {}, with {}",
                    counted(outgoing.len(), "commit"),
                    upstream.name(),
                    upstream.address,
                    listed(files)
                ));
                return Ok(done);
            }
            if repo.push(&upstream, ours, self.attendance, self.runs_hooks)? {
                done.push(format!("sent {} to {}", counted(outgoing.len(), "commit"), upstream.name()));
                return Ok(done);
            }
            // At random, so that two machines do not keep colliding.
            std::thread::sleep(Duration::from_millis(getrandom::u64().unwrap_or(0) % (10 << round)));
        }
        Err(Stop(State::Failed, "other pushes kept getting there first. Try again.".into()))
    }

    fn fetch(&self, repo: &Repo, branch: &str, upstream: &Upstream) -> Result<Option<Oid>, Stop> {
        let theirs = repo.fetch(upstream, self.attendance)?;
        match (repo.tip(branch)?, theirs) {
            (_, None) if repo.tip(&upstream.tracking)?.is_some() => Err(Stop(
                State::NoUpstream,
                format!("{} has been deleted on the remote. `git push` creates it again.", upstream.name()),
            )),
            (Some(ours), Some(theirs))
                if self.resolve.is_none() && repo.was_force_pushed(upstream, ours, theirs)? =>
            {
                Err(Stop(
                    State::Conflict,
                    format!(
                        "{} was force-pushed, and dropped commits that are still here. `sync --resolve both` merges and sends them back; to drop them here too, use Git.",
                        upstream.name()
                    ),
                ))
            }
            _ => Ok(theirs),
        }
    }

    fn is_below(&self, repo: &Repo, folder: &str) -> bool {
        folder != repo.place.folder && self.vault.root().join(folder).starts_with(&repo.place.top)
    }

    /// The child's text would go to the parent's remote, and each would overwrite the other's files.
    fn refuse_overlap(&self, repo: &Repo, commit: Option<Oid>) -> Result<(), Stop> {
        for child in self.nested.iter().filter(|it| self.is_below(repo, it)) {
            if repo.blob_at(commit, &repo.place.inside(child))?.is_some_and(|it| it.is_folder()) {
                let why = format!(
                    "it tracks files inside {child}, which is a repository of its own. Run `git rm -r --cached` on that folder, ignore it, and commit."
                );
                return Err(Stop(State::Failed, why));
            }
        }
        Ok(())
    }
}

/// Two syncs of one repository take turns.
fn lock(repo: &Repo) -> Result<File> {
    let path = repo.scratch()?.join("sync-lock");
    File::create(&path).and_then(|file| file.lock().map(|()| file)).cannot("lock", &path)
}

fn busy(repo: &Repo, error: &Error) -> Stop {
    let unmerged = repo.unmerged().unwrap_or_default();
    let Stop(state, why) = Stop::because(State::Busy, error);
    Stop(state, if unmerged.is_empty() { why } else { format!("{why} Unmerged: {}.", listed(unmerged)) })
}

fn listed(items: impl IntoIterator<Item = String>) -> String {
    let items: Vec<_> = items.into_iter().collect();
    match items.len() {
        0 => "no file".into(),
        1..=MOST_LISTED => items.join(", "),
        all => format!("{} and {} more", items[..MOST_LISTED].join(", "), all - MOST_LISTED),
    }
}
