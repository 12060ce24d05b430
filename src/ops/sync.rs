//! `sync`, `repos` and `backup`, and the engine's own share of them.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Capability, Context, Door, Operation, past};
use crate::error::{Error, Result};
use crate::git::message::Message;
use crate::git::{self, Attendance, Place, Repo};
use crate::note::merge::Favour;
use crate::note::{names, resolve};
use crate::sync::backup::{self, Bundle};
use crate::sync::integrate::{self, Integrated};
use crate::sync::records::{self, Record};
use crate::sync::{self, Report, Step, Stop};
use crate::vault::Vault;
use crate::vault::settings::MachineSettings;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Sync {
    /// Only these repositories. Default: all.
    #[serde(default)]
    pub paths: Vec<String>,
    /// Commit the person's edits first.
    pub commit: Option<bool>,
    /// Settles conflicts. Ask the person first.
    pub resolve: Option<Favour>,
    pub dry_run: Option<bool>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Synced {
    pub repos: Vec<Report>,
}

impl Operation for Sync {
    const NAME: &'static str = "sync";
    const DESCRIPTION: &'static str = "Fetch, merge and push each of the vault's Git repositories.";
    const CAPABILITY: Capability = Capability::Sync;
    const RUNS_IN_CALLER: bool = true;
    type Output = Synced;

    fn run(self, context: &Context<'_>) -> Result<Synced> {
        self.run_in_caller(&context.door())
    }

    fn run_in_caller(self, door: &Door<'_>) -> Result<Synced> {
        let settings = MachineSettings::load(door.vault.places())?;
        let mut nested = door.run(&Folders {})?;
        let places =
            if self.paths.is_empty() { own_places(door.vault, &nested)? } else { self.named_places(door, &nested)? };
        nested.extend(places.iter().map(|it| it.folder.clone()));
        nested.retain(|it| !it.is_empty());
        let sync = sync::Sync {
            vault: door.vault,
            nested: &nested,
            commit: self.commit == Some(true),
            resolve: self.resolve,
            dry_run: self.dry_run == Some(true),
            attendance: attendance(door, &settings),
            runs_hooks: settings.git.run_hooks,
            engine: &|step| door.run(&step),
        };
        Ok(Synced { repos: sync.run(&places) })
    }
}

impl Sync {
    fn named_places(&self, door: &Door<'_>, known: &[String]) -> Result<Vec<Place>> {
        let root = door.vault.root();
        let mut places = Vec::new();
        for path in &self.paths {
            let full = dunce::canonicalize(root.join(path)).unwrap_or_default();
            let folder = full
                .strip_prefix(root)
                .ok()
                .and_then(Path::to_str)
                .and_then(|it| resolve::normalise(&it.replace('\\', "/")));
            let place =
                Place::of(root, folder.as_deref().unwrap_or_default()).filter(|it| it.top == full || full == root);
            // What is left out unless it is named is the person's to name.
            let is_allowed = |it: &Place| {
                door.caller.identity.client.is_none() || (it.prefix.is_empty() && known.contains(&it.folder))
            };
            let place = place.filter(is_allowed).ok_or_else(|| {
                Error::refused(
                    format!("\"{}\" is not one of the vault's repositories", names::shorten(path, 300)),
                    "`rootnote repos` lists them",
                )
            })?;
            places.extend((!places.contains(&place)).then_some(place));
        }
        Ok(places)
    }
}

/// The repositories in the vault, without one that encloses it.
fn own_places(vault: &Vault, folders: &[String]) -> Result<Vec<Place>> {
    let places: Vec<_> =
        folders.iter().filter_map(|it| Place::of(vault.root(), it)).filter(|it| it.is_within(vault.root())).collect();
    match Place::of(vault.root(), "") {
        _ if !places.is_empty() => Ok(places),
        Some(outer) => Err(Error::refused(
            format!("the vault lies inside the repository {}, which is synced only when named", outer.top.display()),
            "Run `rootnote sync .`",
        )),
        None => Err(git::no_repository()),
    }
}

fn attendance(door: &Door<'_>, settings: &MachineSettings) -> Attendance {
    if door.caller.is_at_terminal { Attendance::Watched } else { Attendance::Alone(settings.sync.timeout()) }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Folders {}

impl Operation for Folders {
    const NAME: &'static str = "repository_folders";
    const DESCRIPTION: &'static str = "The folders of the vault's repositories.";
    const CAPABILITY: Capability = Capability::Operate;
    type Output = Vec<String>;

    fn run(self, context: &Context<'_>) -> Result<Vec<String>> {
        Ok(context.whole_snapshot()?.catalog.repositories()?.into_iter().map(Into::into).collect())
    }
}

impl Operation for Step {
    const NAME: &'static str = "integrate";
    const DESCRIPTION: &'static str = "Merge a fetched commit into one repository.";
    const CAPABILITY: Capability = Capability::Operate;
    type Output = Result<Integrated, Stop>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        context.scope()?.ensure_whole()?;
        let (turn, repos) = (context.write_turn()?, &context.engine.writer.repos);
        let shared = resolve::normalise(&self.folder).and_then(|it| repos.at(&it)).ok_or_else(git::no_repository)?;
        // A merge holds everyone's work, so undoing the caller's session must not touch it.
        let about = Message { session: None, project: None, ..context.message(Self::NAME, None) };
        Ok(integrate::integrate(&turn, repos, &shared, &self, &about))
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Repos {}

#[derive(Debug, Serialize, Deserialize)]
pub struct RepoList {
    pub repos: Vec<RepoState>,
}

/// Ahead and behind are as of the last fetch.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RepoState {
    pub path: String,
    /// `checkout`, `submodule`, `worktree` or `enclosing`.
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upstream: Option<String>,
    pub ahead: usize,
    pub behind: usize,
    /// How many notes differ from HEAD.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uncommitted: Option<usize>,
    #[serde(flatten)]
    pub record: Record,
}

impl Operation for Repos {
    const NAME: &'static str = "repos";
    const DESCRIPTION: &'static str = "Each Git repository in the vault, and how it stands against its remote.";
    const CAPABILITY: Capability = Capability::Sync;
    type Output = RepoList;

    fn run(self, context: &Context<'_>) -> Result<RepoList> {
        let count = |repo: &Repo| context.engine.writer.uncommitted_notes(repo).ok();
        Ok(RepoList {
            repos: past::repositories(context, &context.whole_snapshot()?)?
                .iter()
                .map(|it| state_of(context, &it.place, count))
                .collect(),
        })
    }
}

pub(super) fn state_of(
    context: &Context<'_>,
    place: &Place,
    uncommitted: impl Fn(&Repo) -> Option<usize>,
) -> RepoState {
    let mut state = RepoState {
        path: place.name().to_owned(),
        record: records::of_sync(&context.engine.vault, &place.folder),
        ..RepoState::default()
    };
    let filled = Repo::open(place.clone()).and_then(|repo| {
        (state.kind, state.uncommitted) = (repo.kind().into(), uncommitted(&repo));
        let branch = repo.branch()?;
        state.branch = Some(branch.trim_start_matches("refs/heads/").into());
        if let Some(upstream) = repo.upstream(&branch) {
            (state.ahead, state.behind) = repo.ahead_behind(repo.tip(&branch)?, repo.tip(&upstream.tracking)?)?;
            state.upstream = Some(upstream.name().into());
        }
        Ok(())
    });
    state.record.last_error = filled.err().map(|it| it.message).or(state.record.last_error);
    state
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Backup {
    /// A folder's full path, or host:folder.
    pub to: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct BackedUp {
    pub to: String,
    pub repos: Vec<Bundle>,
}

impl Operation for Backup {
    const NAME: &'static str = "backup";
    const DESCRIPTION: &'static str = "Write a verified Git bundle of each repository, uncommitted notes included.";
    const CAPABILITY: Capability = Capability::Operate;
    const RUNS_IN_CALLER: bool = true;
    type Output = BackedUp;

    fn run(self, context: &Context<'_>) -> Result<BackedUp> {
        self.run_in_caller(&context.door())
    }

    fn run_in_caller(self, door: &Door<'_>) -> Result<BackedUp> {
        let mut folders = door.run(&Folders {})?;
        // Notes at the top that no repository holds would be missing from a backup that says it is whole.
        Place::of(door.vault.root(), "").ok_or_else(git::no_repository)?;
        folders.extend((!folders.contains(&String::new())).then(String::new));
        let places: Vec<_> = folders.iter().filter_map(|it| Place::of(door.vault.root(), it)).collect();
        // A whole history takes longer to send than a fetch does.
        let attendance = match attendance(door, &MachineSettings::load(door.vault.places())?) {
            Attendance::Alone(patience) => Attendance::Alone(30 * patience),
            watched @ Attendance::Watched => watched,
        };
        Ok(BackedUp { repos: backup::back_up(door.vault, &places, &self.to, attendance)?, to: self.to })
    }
}
