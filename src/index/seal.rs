//! The mark that says a folder of the index is whole on disk, and as rootnote left it.
//!
//! Keyword updates skip every fsync, which would cost more than the update. Instead the seal is broken before the first
//! one, and set again once all files are synced. An index without a matching seal is built again.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::error::{IoContext, Result};
use crate::system::sync_folder;
use crate::vault::Stamp;

const SEAL: &str = "seal";

pub fn holds(folder: &Path) -> bool {
    let stored = fs::read_to_string(folder.join(SEAL));
    stored.and_then(|stored| Ok(stored == imprint(folder)?)).unwrap_or(false)
}

pub fn set(folder: &Path) -> Result<()> {
    let sync = || {
        for file in files(folder)? {
            File::options().write(true).open(file)?.sync_all()?;
        }
        sync_folder(folder)
    };
    sync().cannot("write the index in", folder).and_then(|()| renew(folder))
}

/// Sets the seal on files that are already synced.
pub fn renew(folder: &Path) -> Result<()> {
    imprint(folder).and_then(|imprint| fs::write(folder.join(SEAL), imprint)).cannot("write the index in", folder)
}

pub fn break_open(folder: &Path) -> Result<()> {
    fs::remove_file(folder.join(SEAL)).and_then(|()| sync_folder(folder)).cannot("write the index in", folder)
}

/// Removes the keyword index of this and of any other fingerprint.
pub fn discard_keyword_folders(cache: &Path) -> Result<()> {
    for entry in fs::read_dir(cache).cannot("read", cache)?.flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(b"keywords-") {
            fs::remove_dir_all(entry.path()).cannot("remove", &entry.path())?;
        }
    }
    Ok(())
}

/// Changes whenever anything else writes to, replaces or removes one of the files.
fn imprint(folder: &Path) -> io::Result<String> {
    let describe = |file: &PathBuf| {
        let stamp = Stamp::of(&walkdir::metadata(file)?);
        Ok(format!("{} {} {}\n", file.file_name().unwrap_or_default().display(), stamp.size, stamp.modified))
    };
    files(folder)?.iter().map(describe).collect()
}

fn files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files: Vec<_> = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    files.retain(|file| {
        !file.ends_with(SEAL) && !file.ends_with("lock.mdb") && file.extension().is_none_or(|it| it != "lock")
    });
    files.sort();
    Ok(files)
}
