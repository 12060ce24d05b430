//! When each repository last had a copy made, and what last went wrong. Losing these loses only that.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::vault::{Vault, settings, stored};

/// A stored format.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_good: Option<Timestamp>,
    /// Where a backup went.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    /// Cleared by the next success.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<String>,
}

pub fn of_sync(vault: &Vault, folder: &str) -> Record {
    read(&sync_file(vault, folder))
}

pub fn of_backup(vault: &Vault) -> Record {
    read(&file(vault, "backup"))
}

pub fn note_sync(vault: &Vault, folder: &str, error: Option<String>) {
    note(&sync_file(vault, folder), None, error);
}

pub fn note_backup(vault: &Vault, to: &str, error: Option<String>) {
    note(&file(vault, "backup"), Some(to.to_owned()), error);
}

fn note(file: &Path, to: Option<String>, error: Option<String>) {
    // One that cannot be read may be a newer release's, and is left alone.
    let Ok(old) = stored::load(file) else { return };
    let record = match error {
        None => Record { last_good: Timestamp::from_second(Timestamp::now().as_second()).ok(), to, last_error: None },
        last_error => Record { last_error, ..old },
    };
    let _ = settings::save(file, &stored::to_text(&record));
}

fn read(file: &Path) -> Record {
    stored::load(file).unwrap_or_else(|error| Record { last_error: Some(error.with_next()), ..Record::default() })
}

fn sync_file(vault: &Vault, folder: &str) -> PathBuf {
    file(vault, &format!("{:016x}", xxhash_rust::xxh3::xxh3_64(folder.as_bytes())))
}

fn file(vault: &Vault, name: &str) -> PathBuf {
    vault.state_folder().join("copies").join(name)
}
