//! Git: libgit2 for reading and for plain commits, and the `git` executable for filters, hooks and signing.

mod command;
pub mod init;
mod landing;
pub mod ledger;
pub mod message;
mod remote;
pub mod renames;
mod repo;
mod repos;
mod stage;
mod tree;

pub use git2::Oid;

pub use self::command::{Attendance, Git};
pub use self::landing::{Author, Landing};
pub use self::remote::Upstream;
pub use self::repo::{Blob, Place, Repo};
pub use self::repos::{Repos, SNAPSHOTS, Shared, Source, no_repository};
pub use self::tree::Difference;
use crate::error::{Error, Result};

impl From<git2::Error> for Error {
    fn from(cause: git2::Error) -> Self {
        Self::failed(
            format!("Git failed: {}", cause.message()),
            "Run `git status` in the vault, and mend what it reports",
        )
    }
}

/// Says whether Git is installed and the folder is in a repository that can take commits.
pub fn check(root: &std::path::Path) -> Result<String> {
    let version = command::Git::new(root, &["version"]).run(&[])?;
    Repo::open(Place::of(root, "").ok_or_else(repos::no_repository)?)?.branch()?;
    Ok(String::from_utf8_lossy(&version).trim().to_owned())
}

/// Git's own three-way merge of any text. `None` if the changes collide or touch.
pub fn merge_text(base: &str, ours: &str, theirs: &str) -> Result<Option<String>> {
    let [base, ours, theirs] = [base, ours, theirs].map(|text| {
        let mut input = git2::MergeFileInput::new();
        input.content(text.as_bytes());
        input
    });
    let merged = git2::merge_file(&base, &ours, &theirs, None)?;
    Ok(merged.is_automergeable().then(|| String::from_utf8_lossy(merged.content()).into_owned()))
}
