//! Merges two commits in memory. Notes merge as notes, and follow their renames.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::error::{ErrorKind, Result};
use crate::git::message::Message;
use crate::git::{Author, Blob, Oid, Place, Repo, merge_text, renames};
use crate::note::merge::{self, Favour, trivially};
use crate::note::names;
use crate::system::random_id;

#[derive(Default)]
pub struct TreeMerge {
    /// What changes in our tree, with each conflict settled as the favour says.
    pub updates: BTreeMap<String, Option<Blob>>,
    /// Each names a file and the place in it.
    pub conflicts: Vec<String>,
}

/// What one side did to the base's files, by their paths there, and the files that it added.
struct Side {
    changed: BTreeMap<String, (Blob, Option<(String, Blob)>)>,
    added: Vec<(String, Blob)>,
}

pub fn merge_commits(repo: &Repo, ours: Oid, theirs: Oid, favour: Favour) -> Result<TreeMerge> {
    let base = base_of(repo, ours, theirs)?;
    let (own, other) = (side(repo, base, ours)?, side(repo, base, theirs)?);
    let mut merger = Merger { repo, ours, favour, merged: TreeMerge::default() };
    let mut arrivals = Vec::new();
    for (path, (old, their_file)) in other.changed {
        let unchanged = Some((path.clone(), old));
        let our_file = own.changed.get(&path).map_or(unchanged.clone(), |it| it.1.clone());
        let file = match (trivially(&unchanged, &our_file, &their_file), &our_file, &their_file) {
            (Some(file), ..) => file.clone(),
            (None, Some(our), Some(their)) => {
                let name = trivially(&path, &our.0, &their.0)
                    .unwrap_or_else(|| merger.settle(&our.0, "its name", &our.0, &their.0))
                    .clone();
                Some((name.clone(), merger.content(&name, Some(old), our.1, their.1)?))
            }
            _ => {
                let settled = merger
                    .settle(&path, "deleted on one side and changed on the other", &our_file, &their_file)
                    .clone();
                if favour == Favour::Both { our_file.clone().or(their_file) } else { settled }
            }
        };
        merger.merged.updates.extend(our_file.map(|(path, _)| (path, None)));
        arrivals.extend(file);
    }
    // Only now is it known which paths have been vacated.
    arrivals.into_iter().chain(other.added).try_for_each(|(path, blob)| merger.place(path, blob))?;
    Ok(merger.merged)
}

/// For each file that is at another path in `new` than in `old`, its path in `old`.
pub fn moves(repo: &Repo, old: Option<Oid>, new: Oid) -> Result<HashMap<String, String>> {
    let moved = side(repo, old, new)?.changed.into_iter().filter_map(|(from, (_, file))| Some((file?.0, from)));
    Ok(moved.filter(|(to, from)| to != from).collect())
}

/// Where histories have crossed there are several bases, and their own merge stands in.
fn base_of(repo: &Repo, ours: Oid, theirs: Oid) -> Result<Option<Oid>> {
    repo.merge_bases(ours, theirs)?.into_iter().try_fold(None, |merged, next| {
        let Some(merged) = merged else { return Ok(Some(next)) };
        let updates: Vec<_> = merge_commits(repo, merged, next, Favour::Both)?.updates.into_iter().collect();
        repo.commit(
            &[merged, next],
            &updates,
            &Message { subject: "Base".into(), ..Message::default() },
            Author::Person,
        )
        .map(Some)
    })
}

fn side(repo: &Repo, base: Option<Oid>, tip: Oid) -> Result<Side> {
    let differences = repo.differences(base, tip)?;
    let mut recorded: Vec<(String, String)> = Vec::new();
    if differences.iter().any(|it| it.new.is_none()) {
        for commit in repo.commits_between(base, Some(tip))? {
            for (from, to) in repo.message(commit)?.0.renames {
                match recorded.iter_mut().find(|it| it.1 == from) {
                    Some(earlier) => earlier.1 = to,
                    None => recorded.push((from, to)),
                }
            }
        }
    }
    let origins = renames::find(repo, &differences, &recorded, true);
    let mut side = Side { changed: BTreeMap::new(), added: Vec::new() };
    side.changed.extend(
        differences
            .iter()
            .filter_map(|it| Some((it.path.clone(), (it.old?, it.new.map(|new| (it.path.clone(), new)))))),
    );
    for (path, blob) in
        differences.iter().filter(|it| it.old.is_none()).filter_map(|it| Some((it.path.clone(), it.new?)))
    {
        match origins.get(path.as_str()).and_then(|from| side.changed.get_mut(*from)) {
            Some(moved) => moved.1 = Some((path, blob)),
            None => side.added.push((path, blob)),
        }
    }
    Ok(side)
}

struct Merger<'a> {
    repo: &'a Repo,
    ours: Oid,
    favour: Favour,
    merged: TreeMerge,
}

impl Merger<'_> {
    /// Puts a file at `path`, together with any that is there: two machines both start the day's note.
    fn place(&mut self, path: String, blob: Blob) -> Result<()> {
        let present = |path: &str| {
            self.merged.updates.get(path).map_or_else(|| self.repo.blob_at(Some(self.ours), path), |it| Ok(*it))
        };
        let is_under_file =
            names::ancestors(&path).any(|it| present(it).is_ok_and(|it| it.is_some_and(|it| !it.is_folder())));
        let occupant = present(&path)?;
        let is_emptied = || {
            let files = self.repo.differences(None, self.ours).unwrap_or_default();
            files
                .iter()
                .filter(|it| names::ancestors(&it.path).any(|it| it == path))
                .all(|it| self.merged.updates.get(&it.path) == Some(&None))
        };
        let (path, blob) = match occupant {
            _ if is_under_file || (occupant.is_some_and(|it| it.is_folder()) && !is_emptied()) => {
                self.conflict(&path, "a file on one side and a folder on the other");
                (beside(&path.replace('/', " ")), blob)
            }
            Some(occupant) if !occupant.is_folder() => (path.clone(), self.content(&path, None, occupant, blob)?),
            _ => (path, blob),
        };
        self.merged.updates.insert(path, Some(blob));
        Ok(())
    }

    fn content(&mut self, path: &str, base: Option<Blob>, ours: Blob, theirs: Blob) -> Result<Blob> {
        let mode = *trivially(&base.map_or(ours.mode, |it| it.mode), &ours.mode, &theirs.mode).unwrap_or(&ours.mode);
        if let Some(&Some(id)) = trivially(&base.map(|it| it.id), &Some(ours.id), &Some(theirs.id)) {
            return Ok(Blob { id, mode });
        }
        let repo = self.repo;
        // What cannot be read just now must not pass for a binary file, of which one side is dropped.
        let text = |blob: Blob| match blob.is_file().then(|| repo.text(blob.id, path)) {
            Some(Err(error)) if error.kind == ErrorKind::Refused => Ok(None),
            read => read.transpose(),
        };
        if let (Some(old), Some(own), Some(other)) =
            (base.map_or(Ok(Some(String::new())), text)?, text(ours)?, text(theirs)?)
        {
            let merged = if names::is_note(path) {
                let merged = merge::merge(&old, &own, &other, self.favour);
                merged.conflicts.iter().for_each(|place| self.conflict(path, place));
                Some(merged.text)
            } else {
                // Lines that merely touch may not fit together in JSON or code, so there Git's rule holds.
                merge_text(&old, &own, &other)?
            };
            if let Some(merged) = merged {
                return Ok(Blob { id: repo.store(path, merged.as_bytes())?, mode });
            }
        }
        // A submodule is synced first, and then has both commits in its own history.
        let child = (ours.is_submodule() && theirs.is_submodule())
            .then(|| Repo::open(Place { top: repo.place.top.join(path), ..repo.place.clone() }).ok());
        let joined = child.flatten().and_then(|it| {
            it.tip("HEAD").ok()?.filter(|&tip| it.contains(tip, ours.id) && it.contains(tip, theirs.id))
        });
        if let Some(id) = joined {
            return Ok(Blob { id, ..ours });
        }
        if self.favour == Favour::Both && theirs.is_file() {
            self.merged.updates.insert(beside(path), Some(theirs));
        }
        Ok(*self.settle(path, "the whole file", &ours, &theirs))
    }

    fn settle<'a, T>(&mut self, path: &str, place: &str, ours: &'a T, theirs: &'a T) -> &'a T {
        self.conflict(path, place);
        if self.favour == Favour::Theirs { theirs } else { ours }
    }

    fn conflict(&mut self, path: &str, place: &str) {
        self.merged
            .conflicts
            .push(format!("{} ({place})", self.repo.place.in_vault(path).unwrap_or_else(|| path.into())));
    }
}

/// A free name for the other side's file.
fn beside(path: &str) -> String {
    let name = names::file_name(path);
    let (stem, extension) = name.split_at(name.rfind('.').filter(|&at| at > 0).unwrap_or(name.len()));
    names::join(names::folder(path), &format!("{stem} (theirs {}){extension}", &random_id()[..6]))
}
