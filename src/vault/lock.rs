//! The lock that elects the one process to run a vault's engine. The system frees it when that process dies.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::{Vault, create_private_folder};
use crate::error::{IoContext, Result};

pub struct VaultLock {
    _held: File,
    pub file: PathBuf,
}

impl VaultLock {
    /// Gives `None` while another holds it.
    pub fn try_take(vault: &Vault) -> Result<Option<Self>> {
        let mut lock = Self::try_named(vault, "lock")?;
        if let Some(Self { _held: file, .. }) = &mut lock {
            // Only messages use the id, so a full disk need not stop us here.
            let _ = write!(file, "{:<10}", std::process::id());
        }
        Ok(lock)
    }

    /// A second lock, held while a daemon is being started, so that twenty clients start one.
    pub fn try_take_for_starting(vault: &Vault) -> Result<Option<Self>> {
        Self::try_named(vault, "starting.lock")
    }

    /// The process that took the lock last.
    pub fn holder(vault: &Vault) -> Option<u32> {
        std::fs::read_to_string(vault.state_folder().join("lock")).ok()?.trim().parse().ok()
    }

    fn try_named(vault: &Vault, name: &str) -> Result<Option<Self>> {
        let file = vault.state_folder().join(name);
        Ok(try_lock(&file)?.map(|held| Self { _held: held, file }))
    }
}

/// Locks a file in the state folder. `None` while another thread or process has it.
pub fn try_lock(file: &Path) -> Result<Option<File>> {
    create_private_folder(file.parent().expect("it lies in the state folder"))?;
    let held = File::options().write(true).create(true).truncate(false).open(file).cannot("open", file)?;
    match held.try_lock() {
        Ok(()) => Ok(Some(held)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(cause)) => Err(cause).cannot("lock", file),
    }
}
