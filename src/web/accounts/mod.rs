//! Who may use the server. The file is a stored format, which the command line and the server both change.

pub mod factors;
pub mod grants;
pub mod passphrase;

use std::collections::BTreeSet;
use std::fs::File;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::factors::Factors;
use self::grants::Grant;
use crate::error::{Error, IoContext, Result};
use crate::note::names;
use crate::vault::{Vault, create_private_folder, settings, stored};

const LONGEST_NAME: usize = 64;

/// What an account may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Right {
    Read,
    Write,
    Chat,
    Admin,
}

impl Right {
    pub const ALL: [Self; 4] = [Self::Read, Self::Write, Self::Chat, Self::Admin];

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Chat => "chat",
            Self::Admin => "admin",
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Account {
    pub name: String,
    /// Argon2, as a PHC string.
    pub passphrase: String,
    pub capabilities: BTreeSet<Right>,
    pub archived: bool,
    pub created: Timestamp,
    #[serde(flatten)]
    pub factors: Factors,
}

impl Account {
    pub fn may(&self, right: Right) -> bool {
        self.capabilities.contains(&right)
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Register {
    pub accounts: Vec<Account>,
    pub grants: Vec<Grant>,
}

pub struct Store {
    file: PathBuf,
}

impl Store {
    pub fn of(vault: &Vault) -> Self {
        Self { file: vault.state_folder().join("accounts.json") }
    }

    pub fn read(&self) -> Result<Register> {
        stored::load(&self.file)
    }

    /// Nothing is stored if `change` fails.
    pub fn change<T>(&self, change: impl FnOnce(&mut Register) -> Result<T>) -> Result<T> {
        let lock_file = self.file.with_extension("lock");
        create_private_folder(self.file.parent().expect("a file lies in a folder"))?;
        let lock = File::create(&lock_file).cannot("open", &lock_file)?;
        lock.lock().cannot("lock", &lock_file)?;
        let mut register = self.read()?;
        let before = stored::to_text(&register);
        let outcome = change(&mut register)?;
        register.grants.retain(|it| !it.has_expired());
        let after = stored::to_text(&register);
        if after != before {
            settings::save(&self.file, &after)?;
        }
        Ok(outcome)
    }
}

impl Register {
    pub fn active(&self, name: &str) -> Option<&Account> {
        self.position(name).map(|at| &self.accounts[at]).filter(|it| !it.archived)
    }

    pub fn account(&mut self, name: &str) -> Result<&mut Account> {
        let unknown = || {
            let message = format!("there is no account \"{}\"", names::shorten(name, LONGEST_NAME));
            Error::refused(message, "`rootnote user list` shows them, and `rootnote user add` makes one")
        };
        self.position(name).ok_or_else(unknown).map(|at| &mut self.accounts[at])
    }

    pub fn ensure_free(&self, name: &str) -> Result<()> {
        let is_plain = name.starts_with(char::is_alphanumeric)
            && name.chars().all(|it| it.is_alphanumeric() || " .-_@".contains(it));
        if !is_plain || name.len() > LONGEST_NAME || name.trim() != name {
            return Err(Error::refused(
                "that cannot be an account's name",
                "Use up to 64 letters, digits, spaces and . - _ @",
            ));
        }
        match self.position(name) {
            Some(_) => Err(Error::refused(format!("the account {name} already exists"), "Choose another name")),
            None => Ok(()),
        }
    }

    /// Without `rights`, the first account may do everything, and a later one read and write.
    pub fn add(&mut self, name: &str, passphrase: String, rights: Option<BTreeSet<Right>>) -> Result<()> {
        self.ensure_free(name)?;
        let usual = &Right::ALL[..if self.accounts.is_empty() { Right::ALL.len() } else { 2 }];
        self.accounts.push(Account {
            name: name.into(),
            passphrase,
            capabilities: BTreeSet::new(),
            archived: false,
            created: Timestamp::now(),
            factors: Factors::default(),
        });
        self.set_rights(name, rights.unwrap_or_else(|| usual.iter().copied().collect()))
    }

    pub fn set_rights(&mut self, name: &str, rights: BTreeSet<Right>) -> Result<()> {
        if !rights.contains(&Right::Read) && (rights.contains(&Right::Write) || rights.contains(&Right::Chat)) {
            return Err(Error::refused("an account cannot write or chat without reading", "Give it read as well"));
        }
        self.account(name).map(|it| it.capabilities = rights)
    }

    /// Whatever it had let in stays out, also once it is brought back.
    pub fn set_archived(&mut self, name: &str, archived: bool) -> Result<()> {
        self.account(name)?.archived = archived;
        self.revoke_all(name, |_| archived)
    }

    pub fn revoke_all(&mut self, name: &str, is_meant: impl Fn(&Grant) -> bool) -> Result<()> {
        let name = self.account(name)?.name.clone();
        self.grants.retain(|it| it.account != name || !is_meant(it));
        Ok(())
    }

    fn position(&self, name: &str) -> Option<usize> {
        let name = names::fold(name.trim());
        self.accounts.iter().position(|it| names::fold(&it.name) == name)
    }
}
