//! Earlier versions of notes, read from Git.

use std::path::Path;

use git2::{Oid, Repository};

use crate::error::Result;

/// A note as it once was.
pub struct PastNote {
    /// Where it was, relative to the folder that was searched.
    pub path: String,
    pub text: String,
}

/// Finds the file below `folder` whose blob id starts with `version`, in the history of the current branch.
pub fn find_version(folder: &Path, version: &str) -> Result<Option<PastNote>> {
    let Ok(repository) = Repository::discover(folder) else { return Ok(None) };
    let Ok(blob) =
        repository.find_object_by_prefix(version, Some(git2::ObjectType::Blob)).and_then(|it| it.peel_to_blob())
    else {
        return Ok(None);
    };
    let top = repository.workdir().and_then(|top| dunce::canonicalize(top).ok()).unwrap_or_default();
    let inside = |path: &Path| Some(top.join(path).strip_prefix(folder).ok()?.to_str()?.replace('\\', "/"));
    let path = last_path_of(&repository, blob.id(), inside)?;
    Ok(path.zip(str::from_utf8(blob.content()).ok()).map(|(path, text)| PastNote { path, text: text.to_owned() }))
}

fn last_path_of(
    repository: &Repository,
    blob: Oid,
    accept: impl Fn(&Path) -> Option<String>,
) -> Result<Option<String>> {
    let mut commits = repository.revwalk()?;
    if commits.push_head().is_err() {
        return Ok(None);
    }
    for id in commits {
        let commit = repository.find_commit(id?)?;
        let before = commit.parents().next().map(|parent| parent.tree()).transpose()?;
        let diff = repository.diff_tree_to_tree(before.as_ref(), Some(&commit.tree()?), None)?;
        let mut files = diff.deltas().flat_map(|delta| [delta.new_file(), delta.old_file()]);
        if let Some(path) = files.find_map(|file| accept(file.path().filter(|_| file.id() == blob)?)) {
            return Ok(Some(path));
        }
    }
    Ok(None)
}
