//! Git: libgit2 for reading and for plain commits, and the `git` executable for filters, hooks and signing.

pub mod arrival;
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
        let next = match (cause.code(), cause.class()) {
            (git2::ErrorCode::Locked, _) => "Wait for the Git command that holds the lock, then try again",
            (git2::ErrorCode::NotFound, git2::ErrorClass::Odb) => {
                "In a partial clone, run `git fetch --refetch --no-filter`; otherwise see what `git fsck` reports"
            }
            _ => remedy(cause.message()).unwrap_or("Run `git status` in the vault, and mend what it reports"),
        };
        Self::failed(format!("Git failed: {}", cause.message()), next)
    }
}

/// For what Git `said`, if that shows the cause.
fn remedy(said: &str) -> Option<&'static str> {
    let remedies = [
        ("No space left", "Free some disk space, then try again"),
        ("Read-only file system", "Make that file system writable, then try again"),
        ("couldn't write", "The disk is full or failing. Free some disk space, then try again"),
    ];
    remedies.into_iter().find(|it| said.contains(it.0)).map(|it| it.1)
}

#[allow(unsafe_code)]
fn configure_libgit2() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    // SAFETY: these set globals of libgit2, which only an open repository reads, and none is opened before this returns.
    ONCE.call_once(|| unsafe {
        // A merge in a partial clone names files that have not been fetched.
        git2::opts::strict_object_creation(false);
        // By default a folder or a commit of over a hundred notes is unpacked and hashed again for each look-up.
        let _ = git2::opts::set_cache_object_limit(git2::ObjectType::Tree, 8 << 20);
        let _ = git2::opts::set_cache_object_limit(git2::ObjectType::Commit, 8 << 20);
        let _ = git2::opts::set_cache_max_size(4 << 20);
    });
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
