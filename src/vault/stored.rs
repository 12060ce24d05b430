//! The small JSON files of the state folder.

use std::io::ErrorKind;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Error, IoContext, Result};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    /// The first records of copies have none.
    #[serde(default)]
    format: u32,
    #[serde(flatten)]
    content: T,
}

/// A missing file is empty. One that cannot be understood is refused, so that it is not written over.
pub fn load<T: DeserializeOwned + Default>(file: &Path) -> Result<T> {
    match std::fs::read(file) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(T::default()),
        read => parse(&read.cannot("read", file)?, file),
    }
}

pub fn parse<T: DeserializeOwned>(json: &[u8], file: &Path) -> Result<T> {
    // A newer format may well have another shape, so its number is read by itself.
    let refusal = |cause: &dyn std::fmt::Display| match serde_json::from_slice::<Versioned<serde::de::IgnoredAny>>(json)
    {
        Ok(Versioned { format, .. }) if format > FORMAT => super::settings::too_new(file, format),
        _ => Error::refused(
            format!("{} cannot be read: {cause}", file.display()),
            "Restore that file; or delete it, and with it what it has recorded",
        ),
    };
    match serde_json::from_slice(json).map_err(|cause| refusal(&cause))? {
        Versioned { format: ..=FORMAT, content } => Ok(content),
        Versioned { format, .. } => Err(super::settings::too_new(file, format)),
    }
}

pub fn to_text(content: &impl Serialize) -> String {
    serde_json::to_string(&Versioned { format: FORMAT, content }).expect("stored state has only string keys")
}
