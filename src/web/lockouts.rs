//! The limit on failed sign-ins. An account's failures are a stored format, so that a restart lifts no lockout.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::accounts::Account;
use super::limits::{Attempts, Limiter};
use super::secret;
use crate::error::{Error, Result};
use crate::note::names;
use crate::vault::{Vault, settings, stored};

const MOST_FOR_A_NAME: usize = 5;
const MOST_FOR_A_PEER: usize = 30;
const WITHIN: Duration = Duration::from_mins(15);

pub struct Lockouts {
    accounts: Limiter,
    /// Never stored, since such a name may be a passphrase in the wrong field.
    unknown_names: Limiter,
    peers: Limiter,
    /// Locked while it is written.
    file: Mutex<PathBuf>,
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    failures: Attempts,
}

impl Lockouts {
    pub fn load(vault: &Vault) -> Result<Self> {
        let file = vault.state_folder().join("lockouts.json");
        let Stored { failures } = stored::load(&file)?;
        Ok(Self {
            accounts: Limiter::new(MOST_FOR_A_NAME, WITHIN).resuming(failures),
            unknown_names: Limiter::new(MOST_FOR_A_NAME, WITHIN),
            peers: Limiter::new(MOST_FOR_A_PEER, WITHIN),
            file: Mutex::new(file),
        })
    }

    /// Runs a check of any credential for the account that `name` has found, if any. The error is the lockout.
    pub fn attempt(
        &self,
        peer: IpAddr,
        name: &str,
        account: Option<&Account>,
        check: impl FnOnce() -> bool,
    ) -> Result<bool> {
        let (limiter, key) = match account {
            // The passphrase's hash has a new salt each time, so `user passwd` lifts a lockout from another process.
            Some(account) => (&self.accounts, secret::hash(&account.passphrase)),
            None => (&self.unknown_names, secret::hash(&names::fold(name.trim()))),
        };
        let (peer, now) = (peer.to_string(), Timestamp::now());
        self.peers.attempt(&peer, now).map_err(locked)?;
        limiter.attempt(&key, now).inspect_err(|_| self.peers.forgive(&peer)).map_err(locked)?;
        let is_right = check();
        if is_right {
            limiter.forgive(&key);
            self.peers.forgive(&peer);
        }
        // Also for an unknown name, which must take as long.
        self.save();
        Ok(is_right)
    }

    /// A full disk must not shut everyone out.
    fn save(&self) {
        let file = self.file.lock();
        let text = stored::to_text(&Stored { failures: self.accounts.recent(Timestamp::now()) });
        if let Err(error) = settings::save(&file, &text) {
            tracing::warn!(event = "failure", cause = %error, "failed sign-ins are counted only until serve ends");
        }
    }
}

fn locked(wait: Duration) -> Error {
    let wait = names::counted(wait.as_secs().div_ceil(60) as usize, "minute");
    Error::refused("there have been too many failed attempts", format!("Try again in {wait}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Format 1, as it is in users' state folders.
    const STORED: &str = r#"{"format":1,"failures":{"key":["2027-01-04T12:00:00Z"]}}"#;

    #[test]
    fn the_stored_format_reads_and_writes_as_it_did() {
        assert_eq!(stored::to_text(&stored::parse::<Stored>(STORED.as_bytes(), "".as_ref()).unwrap()), STORED);
    }
}
