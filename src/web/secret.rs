//! Random secrets, which are kept only as hashes.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

pub fn random() -> String {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    hex::encode(bytes)
}

/// SHA-256 in Base64, which is also PKCE's `S256`.
pub fn hash(secret: &str) -> String {
    URL_SAFE_NO_PAD.encode(Sha256::digest(secret))
}

/// Twelve hex digits that follow from `text`, and do not give it away.
pub fn id_from(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..6])
}

/// In constant time.
pub fn fits(secret: &str, hashed: &str) -> bool {
    hash(secret).as_bytes().ct_eq(hashed.as_bytes()).into()
}
