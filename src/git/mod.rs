//! Git: libgit2 for reading, and the `git` executable where filters and signing have a say.

mod command;
pub mod init;
pub mod past;

use crate::error::Error;

impl From<git2::Error> for Error {
    fn from(cause: git2::Error) -> Self {
        Self::failed(
            format!("Git failed: {}", cause.message()),
            "Run `git status` in the vault, and mend what it reports",
        )
    }
}
