//! Puts a change's files in place, and takes them back. This is the only code that writes to a note.
//!
//! An editor takes no lock, so it can save between our last look and the replacement. Where the system can, the
//! two files are swapped instead, and a save that is then found in the old one is merged in.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::FileEdit;
use super::journal::Record;
use crate::error::{IoContext, Result};
use crate::note::merge::{self, Favour};
use crate::note::names;
use crate::system::{self, files as os};
use crate::vault::Vault;

/// Writes each new file beside its place.
pub fn stage_all(vault: &Vault, record: &Record) -> Result<()> {
    for step in steps(vault, record) {
        if let Some(after) = step.edit.after.as_ref().filter(|_| step.edit.before != step.edit.after) {
            step.stage(&step.staged, after.as_bytes(), &step.old)?;
        }
    }
    Ok(())
}

/// Gives `false` if a file is not what the change was planned against. The caller then takes the change back.
pub fn replace_all(vault: &Vault, record: &Record) -> Result<bool> {
    replace_each(vault, record, |step| Ok(step.swap()? && step.move_to_new_place()?))
}

/// Like [`replace_all`], after a crash in it. A file that was replaced stays so, whatever has been saved to it since.
pub fn resume(vault: &Vault, record: &Record) -> Result<bool> {
    let is_done = replace_each(vault, record, |step| {
        let is_ready = || step.edit.after.is_none() || step.edit.before == step.edit.after || step.is_staged();
        Ok(step.has_moved() || ((step.was_swapped() || (is_ready() && step.swap()?)) && step.move_to_new_place()?))
    })?;
    steps(vault, record).filter(|_| is_done).for_each(|step| step.remove_leftovers());
    Ok(is_done)
}

/// The files that got the change and have been saved since, so that it cannot be taken back in them.
pub fn saved_since<'a>(vault: &'a Vault, record: &'a Record) -> impl Iterator<Item = &'a FileEdit> {
    let is_saved =
        |step: &Step<'_>| !holds(if step.has_moved() { &step.new } else { &step.old }, step.edit.after.as_deref());
    steps(vault, record)
        .filter(move |step| (step.has_moved() || step.was_swapped()) && is_saved(step))
        .map(|it| it.edit)
}

fn replace_each(vault: &Vault, record: &Record, replace: impl Fn(&Step<'_>) -> io::Result<bool>) -> Result<bool> {
    for step in steps(vault, record) {
        if !replace(&step).cannot("write", Path::new(&step.edit.path))? {
            return Ok(false);
        }
        system::crash_point("replaced");
    }
    finish_replacing(vault, record).map(|()| true)
}

/// Takes in the saves that came too late to be seen, and makes the change durable.
fn finish_replacing(vault: &Vault, record: &Record) -> Result<()> {
    let mut folders = BTreeSet::new();
    for step in steps(vault, record) {
        step.rescue_late_save(step.edit.before.as_deref(), &step.new)?;
        step.remove_empty_folders(step.edit.old_path());
        // A new folder is only as durable as its own entry in the one above.
        let levels = if step.edit.before.is_none() || step.edit.from.is_some() { usize::MAX } else { 1 };
        let above = [&step.old, &step.new].into_iter().flat_map(|file| file.ancestors().skip(1).take(levels));
        folders.extend(above.filter(|it| it.starts_with(vault.root()) && it.exists()).map(Path::to_owned));
    }
    folders.iter().try_for_each(|folder| system::sync_folder(folder).cannot("write in", folder))
}

/// Restores each file that still holds the change's bytes.
pub fn take_back(vault: &Vault, record: &Record) -> Result<()> {
    for step in steps(vault, record) {
        let FileEdit { before, after, path, .. } = step.edit;
        if step.has_moved() && holds(&step.new, after.as_deref()) {
            create_parent(&step.old)
                .and_then(|()| os::rename_without_replacing(&step.new, &step.old))
                .cannot("move back", &step.new)?;
        }
        if before != after && holds(&step.old, after.as_deref()) {
            step.restore()?;
        }
        step.remove_leftovers();
        step.remove_empty_folders(path);
    }
    Ok(())
}

struct Step<'a> {
    root: &'a Path,
    edit: &'a FileEdit,
    old: PathBuf,
    new: PathBuf,
    /// Holds the new content until it goes in, and then the old.
    staged: PathBuf,
}

fn steps<'a>(vault: &'a Vault, record: &'a Record) -> impl Iterator<Item = Step<'a>> {
    record.files.iter().enumerate().map(|(number, edit)| {
        let (root, name) = (vault.root(), format!(".rootnote-{}-{number}", record.id));
        let old = root.join(edit.old_path());
        // In `.git`, no watcher or backup sees it. But a rename cannot cross file systems.
        let nearest = old.ancestors().skip(1).find(|it| it.exists()).unwrap_or(root);
        let folder = if os::are_on_one_device(&record.scratch, nearest) { &record.scratch } else { nearest };
        Step { root, edit, staged: folder.join(name), new: root.join(&edit.path), old }
    })
}

impl Step<'_> {
    /// Writes `content` durably to `staged`, with the mode and owner of the file `like` if that exists.
    fn stage(&self, staged: &Path, content: &[u8], like: &Path) -> Result<()> {
        let write = || {
            let _ = fs::remove_file(staged);
            let mut file = File::create_new(staged)?;
            if let Ok(metadata) = like.symlink_metadata() {
                os::copy_owner_and_attributes(like, &metadata, &file);
                file.set_permissions(metadata.permissions())?;
            }
            file.write_all(content)?;
            file.sync_all()
        };
        write().cannot("write", Path::new(&self.edit.path))
    }

    fn is_staged(&self) -> bool {
        self.edit.after.is_some() && holds(&self.staged, self.edit.after.as_deref())
    }

    /// Goes by the staged file, since the note itself may have been saved again.
    fn was_swapped(&self) -> bool {
        let FileEdit { before, after, .. } = self.edit;
        match after {
            _ if before == after || holds(&self.old, before.as_deref()) => false,
            Some(_) => holds(&self.old, after.as_deref()) || !self.is_staged(),
            None => self.staged.exists() || holds(&self.old, None),
        }
    }

    /// Gives the file its new content, in its old place.
    fn swap(&self) -> io::Result<bool> {
        let FileEdit { before, after, .. } = self.edit;
        if before.is_none() {
            return unless_taken(
                create_parent(&self.new).and_then(|()| os::rename_without_replacing(&self.staged, &self.new)),
            );
        }
        os::wait_for_writers(&self.old);
        if !holds(&self.old, before.as_deref()) {
            return Ok(false);
        }
        system::pause_point("checked");
        match after {
            None => unless_taken(fs::rename(&self.old, &self.staged)),
            Some(_) => Ok(before == after || unless_taken(os::swap_or_replace(&self.staged, &self.old))?),
        }
    }

    /// Like [`Step::stage`], but a crash leaves `staged` whole or absent, for recovery would take a part for a save.
    fn stage_whole(&self, staged: &Path, content: &[u8], like: &Path) -> Result<()> {
        let part = self.staged.with_extension("part");
        self.stage(&part, content, like)?;
        system::crash_point("restaged");
        fs::rename(&part, staged).cannot("write", staged)
    }

    /// Undoes [`Step::swap`].
    fn restore(&self) -> Result<()> {
        let FileEdit { before, after, .. } = self.edit;
        let Some(before) = before else { return fs::remove_file(&self.old).cannot("remove", &self.old) };
        // What was swapped out is the file itself, with any save that it got. The start of the new text is not that.
        let is_displaced = |staged: Vec<u8>| {
            staged == before.as_bytes() || after.as_ref().is_none_or(|after| !after.as_bytes().starts_with(&staged))
        };
        if !fs::read(&self.staged).is_ok_and(is_displaced) {
            self.stage_whole(&self.staged, before.as_bytes(), &self.old)?;
        }
        if after.is_none() {
            return create_parent(&self.old)
                .and_then(|()| fs::rename(&self.staged, &self.old))
                .cannot("write", &self.old);
        }
        os::swap_or_replace(&self.staged, &self.old).cannot("write", &self.old)?;
        system::crash_point("restored");
        self.rescue_late_save(after.as_deref(), &self.old)
    }

    fn remove_leftovers(&self) {
        ["", "merged", "part"]
            .iter()
            .for_each(|extension| drop(fs::remove_file(self.staged.with_extension(extension))));
    }

    fn move_to_new_place(&self) -> io::Result<bool> {
        let moved = || create_parent(&self.new).and_then(|()| os::rename_without_replacing(&self.old, &self.new));
        Ok(self.edit.from.is_none() || unless_taken(moved())?)
    }

    /// If the displaced file is not `expected`, an editor saved to it in the last moment. Its edit goes into `file`.
    fn rescue_late_save(&self, expected: Option<&str>, file: &Path) -> Result<()> {
        let mut expected = expected.unwrap_or_default().to_owned();
        // The save stays on disk until the merge is in place, which is therefore prepared under another name.
        let (mut displaced, mut merged) = (self.staged.clone(), self.staged.with_extension("merged"));
        loop {
            os::wait_for_writers(&displaced);
            let Ok(saved) = fs::read(&displaced) else { return Ok(()) };
            if saved == expected.as_bytes() {
                return fs::remove_file(&displaced).cannot("remove", &displaced);
            }
            os::wait_for_writers(file);
            let (Ok(saved), Ok(current)) = (String::from_utf8(saved), fs::read_to_string(file)) else {
                // There is nothing to merge with, so the save stands as it was made.
                return create_parent(file).and_then(|()| fs::rename(&displaced, file)).cannot("write", file);
            };
            self.stage_whole(&merged, merge::merge(&expected, &current, &saved, Favour::Both).text.as_bytes(), file)?;
            os::swap_or_replace(&merged, file).cannot("write", file)?;
            fs::remove_file(&displaced).cannot("remove", &displaced)?;
            (displaced, merged, expected) = (merged, displaced, current);
        }
    }

    /// Asks for the name as it is spelt, since a move may change only its letter case.
    fn has_moved(&self) -> bool {
        let is_listed = |file: &Path| {
            file.parent()
                .and_then(|it| fs::read_dir(it).ok())
                .into_iter()
                .flatten()
                .flatten()
                .any(|it| it.path() == file)
        };
        self.edit.from.is_some() && is_listed(&self.new) && !is_listed(&self.old)
    }

    /// As Git does, a folder goes with its last file.
    fn remove_empty_folders(&self, path: &str) {
        if !self.root.join(path).exists() {
            names::ancestors(path).find(|folder| fs::remove_dir(self.root.join(folder)).is_err());
        }
    }
}

fn unless_taken(moved: io::Result<()>) -> io::Result<bool> {
    match moved {
        Err(cause) if matches!(cause.kind(), io::ErrorKind::AlreadyExists | io::ErrorKind::NotFound) => Ok(false),
        moved => moved.map(|()| true),
    }
}

fn holds(file: &Path, content: Option<&str>) -> bool {
    match (file.symlink_metadata(), content) {
        (Ok(metadata), Some(content)) => metadata.is_file() && fs::read(file).is_ok_and(|it| it == content.as_bytes()),
        (metadata, content) => metadata.is_err() && content.is_none(),
    }
}

fn create_parent(file: &Path) -> io::Result<()> {
    file.parent().map_or(Ok(()), fs::create_dir_all)
}
