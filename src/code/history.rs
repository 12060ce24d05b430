//! How a checkout's files have changed in its latest commits.

use foldhash::HashMap;

use crate::error::{Error, Result};
use crate::git::{Oid, Place, Repo, renames};

const MOST_COMMITS: usize = 1_000;
/// A commit to more files than this says nothing about which belong together.
const WIDEST_CHANGE: usize = 30;

#[derive(Default)]
pub struct History {
    pub(super) head: Option<Oid>,
    /// By the path that each has now.
    pub files: HashMap<String, Changes>,
}

#[derive(Default)]
pub struct Changes {
    pub commits: u32,
    /// In seconds since 1970.
    pub last: i64,
    /// How often each other file changed in the same commit.
    pub with: HashMap<String, u32>,
}

pub fn open(root: &std::path::Path) -> Result<Repo> {
    let none = || {
        Error::refused(
            format!("{} is in no Git repository, so it has no history", root.display()),
            "Ask for another action",
        )
    };
    Repo::open(Place::of(root, "").ok_or_else(none)?)
}

impl History {
    pub(super) fn of(repo: &Repo, head: Option<Oid>) -> Result<Self> {
        let (mut history, mut now) = (Self { head, ..Self::default() }, HashMap::<String, String>::default());
        for commit in repo.latest_commits(head, MOST_COMMITS)? {
            let parents = repo.parents(commit)?;
            if parents.len() > 1 {
                continue;
            }
            let (differences, time) = (repo.differences(parents.first().copied(), commit)?, repo.message(commit)?.1);
            let changed = differences.iter().filter(|it| it.new.is_some());
            let changed: Vec<_> =
                changed.filter_map(|it| repo.place.in_vault(now.get(&it.path).unwrap_or(&it.path))).collect();
            for path in &changed {
                let changes = history.files.entry(path.clone()).or_default();
                (changes.commits, changes.last) = (changes.commits + 1, changes.last.max(time));
                for other in changed.iter().take_while(|_| changed.len() <= WIDEST_CHANGE).filter(|it| *it != path) {
                    *changes.with.entry(other.clone()).or_default() += 1;
                }
            }
            for (to, from) in renames::find(repo, &differences, &[], true) {
                now.insert(from.into(), now.get(to).map_or(to, String::as_str).into());
            }
        }
        Ok(history)
    }
}
