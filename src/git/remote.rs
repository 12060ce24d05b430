//! A branch's upstream, and the way there. The network goes through `git`, which knows the user's SSH and credentials.

use std::path::Path;

use git2::Oid;

use super::command::{Attendance, Git, without_passwords};
use super::repo::Repo;
use crate::error::{Error, IoContext, Result};

/// How many earlier tips of an upstream are checked for having been dropped.
const REFLOG_DEPTH: usize = 20;

#[derive(Debug, Clone)]
pub struct Upstream {
    pub remote: String,
    /// The branch's full name there.
    pub branch: String,
    /// The ref that follows it here.
    pub tracking: String,
    /// Without any password.
    pub address: String,
}

impl Upstream {
    /// Such as `origin/main`.
    pub fn name(&self) -> &str {
        self.tracking.trim_start_matches("refs/remotes/")
    }
}

impl Repo {
    pub fn upstream(&self, branch: &str) -> Option<Upstream> {
        let name = branch.strip_prefix("refs/heads/")?;
        let remote = self.setting(&format!("branch.{name}.remote"))?;
        Some(Upstream {
            address: without_passwords(&self.setting(&format!("remote.{remote}.url"))?),
            branch: self.setting(&format!("branch.{name}.merge"))?,
            tracking: String::from_utf8_lossy(&self.git.branch_upstream_name(branch).ok()?).into_owned(),
            remote,
        })
    }

    fn is_partial(&self) -> bool {
        let packs = std::fs::read_dir(self.git.commondir().join("objects/pack")).into_iter().flatten().flatten();
        packs.into_iter().any(|it| it.path().extension().is_some_and(|it| it == "promisor"))
    }

    pub fn has_remote(&self) -> bool {
        self.git.remotes().is_ok_and(|it| !it.is_empty())
    }

    /// How many commits only `ours` has, and how many only `theirs`.
    pub fn ahead_behind(&self, ours: Option<Oid>, theirs: Option<Oid>) -> Result<(usize, usize)> {
        Ok((self.commits_between(theirs, ours)?.len(), self.commits_between(ours, theirs)?.len()))
    }

    /// The commits that `new` has and `old` has not, oldest first.
    pub fn commits_between(&self, old: Option<Oid>, new: Option<Oid>) -> Result<Vec<Oid>> {
        let Some(new) = new.filter(|&new| Some(new) != old) else { return Ok(Vec::new()) };
        let mut walk = self.git.revwalk()?;
        walk.set_sorting(git2::Sort::TOPOLOGICAL | git2::Sort::REVERSE)?;
        walk.push(new)?;
        old.map(|old| walk.hide(old)).transpose()?;
        Ok(walk.collect::<Result<_, _>>()?)
    }

    /// Newest first.
    pub fn latest_commits(&self, tip: Option<Oid>, count: usize) -> Result<Vec<Oid>> {
        let mut walk = self.git.revwalk()?;
        tip.map(|tip| walk.push(tip)).transpose()?;
        Ok(walk.take(count).collect::<Result<_, _>>()?)
    }

    pub fn contains(&self, commit: Oid, ancestor: Oid) -> bool {
        commit == ancestor || self.git.graph_descendant_of(commit, ancestor).unwrap_or(false)
    }

    pub fn merge_bases(&self, a: Oid, b: Oid) -> Result<Vec<Oid>> {
        match self.git.merge_bases(a, b) {
            Err(cause) if cause.code() == git2::ErrorCode::NotFound => Ok(Vec::new()),
            bases => Ok(bases?.to_vec()),
        }
    }

    /// Whether we hold a commit that the upstream once had and has dropped. Someone may have removed a secret so.
    pub fn was_force_pushed(&self, upstream: &Upstream, ours: Oid, theirs: Oid) -> Result<bool> {
        let log = self.git.reflog(&upstream.tracking)?;
        let mut earlier = log.iter().take(REFLOG_DEPTH).map(|it| it.id_old()).filter(|it| !it.is_zero());
        Ok(ours != theirs && earlier.any(|tip| !self.contains(theirs, tip) && self.contains(ours, tip)))
    }

    /// Gives `None` if the remote has no such branch.
    pub fn fetch(&self, upstream: &Upstream, attendance: Attendance) -> Result<Option<Oid>> {
        let refspec = format!("+{}:{}", upstream.branch, upstream.tracking);
        let options =
            ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc", "--no-write-fetch-head", "--"];
        match self.command(&[&options[..], &[&upstream.remote, &refspec]].concat()).attended(attendance).run(&[]) {
            Err(error) if error.message.contains("couldn't find remote ref") => Ok(None),
            fetched => fetched.and_then(|_| self.tip(&upstream.tracking)),
        }
    }

    /// Gives `false` if someone else's push got there first.
    pub fn push(&self, upstream: &Upstream, commit: Oid, attendance: Attendance, runs_hooks: bool) -> Result<bool> {
        // Git LFS uploads its files from a hook, and without them the remote would hold only pointers.
        if !runs_hooks && self.git.commondir().join("lfs/objects").exists() {
            self.command(&["lfs", "push", &upstream.remote, &commit.to_string()]).attended(attendance).run(&[])?;
        }
        let refspec = format!("{commit}:{}", upstream.branch);
        let arguments =
            ["push", "--quiet", "--no-follow-tags", "--recurse-submodules=no", "--", &upstream.remote, &refspec];
        let push = if runs_hooks { Git::with_hooks(&self.place.top, &arguments) } else { self.command(&arguments) };
        let races =
            ["(fetch first)", "(non-fast-forward)", "cannot lock ref", "failed to update ref", "incorrect old value"];
        match push.attended(attendance).run(&[]) {
            Err(error) if races.iter().any(|it| error.message.contains(it)) => Ok(false),
            pushed => pushed.map(|_| true),
        }
    }

    /// Writes a bundle of every ref to `file`, and proves it by unpacking it. With `uncommitted`, that commit is
    /// the branch that a clone checks out. It is built in `scratch`, so that no branch is added here.
    pub fn bundle(&self, uncommitted: Option<Oid>, scratch: &Path, file: &Path) -> Result<()> {
        if self.is_shallow() {
            return Err(Error::refused(
                "it is a shallow clone, and a bundle needs the whole history",
                "Run `git fetch --unshallow`",
            ));
        }
        let [source, proof] = ["source", "proof"].map(|name| scratch.join(name));
        let mut options = git2::RepositoryInitOptions::new();
        options.bare(true).external_template(false).object_format(self.git.object_format());
        for folder in [&source, &proof] {
            git2::Repository::init_opts(folder, &options)?;
        }
        let alternates = source.join("objects/info/alternates");
        std::fs::write(&alternates, self.git.commondir().join("objects").as_os_str().as_encoded_bytes())
            .cannot("write", &alternates)?;
        let mirror = git2::Repository::open(&source)?;
        for reference in self.git.references()?.flatten() {
            if let Some(target) = reference.target() {
                mirror.reference(&String::from_utf8_lossy(reference.name_bytes()), target, true, "")?;
            }
        }
        match (uncommitted, self.branch()) {
            (None, Ok(branch)) => mirror.set_head(&branch)?,
            _ => {
                let tip = uncommitted
                    .or(self.tip("HEAD")?)
                    .ok_or_else(|| Error::refused("the repository is empty", "Write a note first"))?;
                mirror.reference("refs/heads/rootnote-uncommitted", tip, true, "")?;
                mirror.set_head("refs/heads/rootnote-uncommitted")?;
            }
        }
        let file = file.to_string_lossy();
        Git::new(&source, &["bundle", "create", "--quiet", &file, "--all"])
            .env("GIT_DIR", ".")
            .attended(Attendance::Watched)
            .run(&[])
            .map_err(|error| if self.is_partial() { lacks_history() } else { error })?;
        Git::new(&proof, &["fetch", "--quiet", "--no-auto-gc", &file, "refs/*:refs/*"])
            .env("GIT_DIR", ".")
            .attended(Attendance::Watched)
            .run(&[])
            .map(drop)
    }
}

fn lacks_history() -> Error {
    Error::refused(
        "it is a partial clone, and a bundle needs the whole history",
        "Run `git fetch --refetch --no-filter`",
    )
}
