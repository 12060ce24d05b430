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

/// Says whether Git is installed and the folder is in a repository that can take commits.
pub fn check(folder: &std::path::Path) -> crate::Result<String> {
    let version = command::Git::new(folder, &["version"]).run(&[])?;
    let repository = git2::Repository::discover(folder).map_err(|cause| match cause.code() {
        git2::ErrorCode::NotFound => {
            Error::refused("the vault is not in a Git repository, so its notes have no history", "Run `rootnote init`")
        }
        _ => cause.into(),
    })?;
    ensure_on_a_branch(&repository)?;
    Ok(String::from_utf8_lossy(&version).trim().to_owned())
}

fn ensure_on_a_branch(repository: &git2::Repository) -> crate::Result<()> {
    if repository.state() != git2::RepositoryState::Clean {
        return Err(Error::refused(
            "the repository is in the middle of a merge, rebase or the like",
            "Finish or abort it; `git status` says how",
        ));
    }
    if repository.head_detached()? {
        return Err(Error::refused("the repository is on no branch", "Run `git switch` with a branch's name"));
    }
    Ok(())
}
