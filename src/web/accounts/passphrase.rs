//! Passphrases, hashed with Argon2id.

use std::sync::LazyLock;

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use parking_lot::Mutex;
use unicode_normalization::UnicodeNormalization;

use crate::error::{Error, Result};

pub const SHORTEST: usize = 12;
const LONGEST: usize = 1_000;

/// One at a time, since each takes 19 MB.
static HASHING: Mutex<()> = Mutex::new(());

pub fn hash(passphrase: &str) -> Result<String> {
    if !(SHORTEST..=LONGEST).contains(&passphrase.chars().count()) {
        return Err(Error::refused(
            "a passphrase has 12 to 1,000 characters",
            "Choose another, such as four random words",
        ));
    }
    let _alone = HASHING.lock();
    let hashed = Argon2::default().hash_password(normal(passphrase).as_bytes());
    hashed.map(|it| it.to_string()).map_err(|cause| Error::failed(format!("cannot hash it: {cause}"), "Try again"))
}

/// It takes as long for an account that does not exist.
pub fn fits(passphrase: &str, hashed: Option<&str>) -> bool {
    static NOBODYS: LazyLock<String> = LazyLock::new(|| hash(&crate::web::secret::random()).unwrap_or_default());
    let parsed = PasswordHash::new(hashed.unwrap_or_else(|| &NOBODYS));
    let _alone = HASHING.lock();
    parsed.is_ok_and(|it| Argon2::default().verify_password(normal(passphrase).as_bytes(), &it).is_ok())
}

/// Keyboards differ in how they compose an accent.
fn normal(passphrase: &str) -> String {
    passphrase.nfkc().collect()
}
