//! Second factors: codes from an authenticator app, and passkeys.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use totp_rs::{Builder, Secret, Totp};
use webauthn_rs::prelude::{AuthenticationResult, Passkey, Url, Webauthn, WebauthnBuilder};

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Factors {
    pub totp: Option<Authenticator>,
    pub passkeys: Vec<Key>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Authenticator {
    /// In Base32.
    pub secret: String,
    /// The time step of the last code that was taken, so that none is taken twice.
    last_step: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Key {
    pub id: String,
    /// A passkey works only under the name where it was made.
    pub host: String,
    pub created: Timestamp,
    pub passkey: Passkey,
}

impl Factors {
    pub fn count(&self) -> usize {
        self.passkeys.len() + usize::from(self.totp.is_some())
    }

    pub fn passkeys_for(&self, host: &str) -> Vec<Passkey> {
        self.passkeys.iter().filter(|it| it.host == host).map(|it| it.passkey.clone()).collect()
    }

    /// Moves the key's counter on. False if the key has been removed since the challenge.
    pub fn note_use(&mut self, result: &AuthenticationResult) -> bool {
        self.passkeys.iter_mut().any(|it| it.passkey.update_credential(result).is_some())
    }
}

impl Authenticator {
    pub fn generate() -> Self {
        Self { secret: Secret::generate().to_base32(), last_step: 0 }
    }

    /// What the QR code holds.
    pub fn url(&self, account: &str) -> Option<String> {
        self.totp(account)?.to_url().ok()
    }

    pub fn take(&mut self, code: &str) -> bool {
        let now = Timestamp::now().as_second().unsigned_abs();
        let step = self.totp("").and_then(|it| it.check(&code.replace([' ', '-'], ""), now));
        step.filter(|&it| it > self.last_step).inspect(|&it| self.last_step = it).is_some()
    }

    fn totp(&self, account: &str) -> Option<Totp> {
        let secret = Secret::try_from_base32(&self.secret).ok()?;
        Builder::new().with_secret(secret).with_account_name(account).with_issuer(Some("rootnote")).build().ok()
    }
}

/// With the host's name. `None` at a bare IP address, where browsers offer no passkeys.
pub fn relying_party(origin: &str) -> Option<(Webauthn, String)> {
    let origin = Url::parse(origin).ok()?;
    let host = origin.domain()?;
    Some((WebauthnBuilder::new(host, &origin).ok()?.rp_name("rootnote").build().ok()?, host.into()))
}
