//! Git: libgit2 for reading and for plain commits, and the `git` executable for filters, hooks and signing.

mod command;
pub mod init;
mod landing;
pub mod ledger;
pub mod message;
mod repo;
mod repos;
mod stage;
mod tree;

pub use git2::Oid;

pub use self::landing::{Author, Landing};
pub use self::repo::{Blob, Place, Repo};
pub use self::repos::{Repos, SNAPSHOTS, Shared, Source, no_repository};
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
