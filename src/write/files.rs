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

/// Gives `false` if a file is not what the change was planned against. The caller then takes the change back.
pub fn replace_all(vault: &Vault, record: &Record) -> Result<bool> {
    let steps: Vec<_> = steps(vault, record).collect();
    for step in &steps {
        if let Some(after) = step.edit.after.as_ref().filter(|_| step.edit.before != step.edit.after) {
            step.stage(after.as_bytes(), &step.old)?;
        }
    }
    system::crash_point("staged");
    for step in &steps {
        if !step.replace().cannot("write", Path::new(&step.edit.path))? {
            return Ok(false);
        }
        system::crash_point("replaced");
    }
    finish_replacing(vault, record).map(|()| true)
}

/// Takes in the saves that came too late to be seen, and makes the change durable.
pub fn finish_replacing(vault: &Vault, record: &Record) -> Result<()> {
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

pub fn are_all_replaced(vault: &Vault, record: &Record) -> bool {
    steps(vault, record)
        .all(|step| holds(&step.new, step.edit.after.as_deref()) && (step.edit.from.is_none() || step.has_moved()))
}

/// Restores each file that still holds the change's bytes. Returns those that hold something else, and are left so.
pub fn take_back<'a>(vault: &'a Vault, record: &'a Record) -> Result<Vec<&'a FileEdit>> {
    let mut foreign = Vec::new();
    for step in steps(vault, record) {
        let FileEdit { before, after, path, .. } = step.edit;
        if step.has_moved() && holds(&step.new, after.as_deref()) {
            create_parent(&step.old)
                .and_then(|()| os::rename_without_replacing(&step.new, &step.old))
                .cannot("move back", &step.new)?;
        }
        if before != after && holds(&step.old, after.as_deref()) {
            // What was swapped out is the file itself, with any save that it got.
            let displaced =
                fs::read(&step.staged).ok().filter(|it| after.as_ref().is_none_or(|after| after.as_bytes() != it));
            if let Some(content) = displaced.or(before.clone().map(String::into_bytes)) {
                step.stage(&content, &step.old)?;
                create_parent(&step.old)
                    .and_then(|()| fs::rename(&step.staged, &step.old))
                    .cannot("write", &step.old)?;
            } else {
                fs::remove_file(&step.old).cannot("remove", &step.old)?;
            }
        } else if !holds(&step.old, before.as_deref()) {
            foreign.push(step.edit);
        }
        let _ = fs::remove_file(&step.staged);
        step.remove_empty_folders(path);
    }
    Ok(foreign)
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
    /// Writes `content` durably, with the mode and owner of the file `like` if that exists.
    fn stage(&self, content: &[u8], like: &Path) -> Result<()> {
        let write = || {
            let _ = fs::remove_file(&self.staged);
            let mut file = File::create_new(&self.staged)?;
            if let Ok(metadata) = like.symlink_metadata() {
                os::copy_owner_and_attributes(like, &metadata, &file);
                file.set_permissions(metadata.permissions())?;
            }
            file.write_all(content)?;
            file.sync_all()
        };
        write().cannot("write", Path::new(&self.edit.path))
    }

    fn replace(&self) -> io::Result<bool> {
        let FileEdit { before, after, from, .. } = self.edit;
        let unless_taken = |moved: io::Result<()>| match moved {
            Err(cause) if matches!(cause.kind(), io::ErrorKind::AlreadyExists | io::ErrorKind::NotFound) => Ok(false),
            moved => moved.map(|()| true),
        };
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
        let is_replaced = match after {
            None => unless_taken(fs::rename(&self.old, &self.staged))?,
            Some(_) => before == after || unless_taken(os::swap_or_replace(&self.staged, &self.old))?,
        };
        if !is_replaced || from.is_none() {
            return Ok(is_replaced);
        }
        unless_taken(create_parent(&self.new).and_then(|()| os::rename_without_replacing(&self.old, &self.new)))
    }

    /// If the displaced file is not `expected`, an editor saved to it in the last moment. Its edit goes into `file`.
    fn rescue_late_save(&self, expected: Option<&str>, file: &Path) -> Result<()> {
        let mut expected = expected.unwrap_or_default().to_owned();
        loop {
            os::wait_for_writers(&self.staged);
            let Ok(saved) = fs::read(&self.staged) else { return Ok(()) };
            if saved == expected.as_bytes() {
                return fs::remove_file(&self.staged).cannot("remove", &self.staged);
            }
            os::wait_for_writers(file);
            let (Ok(saved), Ok(current)) = (String::from_utf8(saved), fs::read_to_string(file)) else {
                // There is nothing to merge with, so the save stands as it was made.
                return create_parent(file).and_then(|()| fs::rename(&self.staged, file)).cannot("write", file);
            };
            self.stage(merge::merge(&expected, &current, &saved, Favour::Both).text.as_bytes(), file)?;
            os::swap_or_replace(&self.staged, file).cannot("write", file)?;
            expected = current;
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

fn holds(file: &Path, content: Option<&str>) -> bool {
    match (file.symlink_metadata(), content) {
        (Ok(metadata), Some(content)) => metadata.is_file() && fs::read(file).is_ok_and(|it| it == content.as_bytes()),
        (metadata, content) => metadata.is_err() && content.is_none(),
    }
}

fn create_parent(file: &Path) -> io::Result<()> {
    file.parent().map_or(Ok(()), fs::create_dir_all)
}
