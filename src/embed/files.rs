//! The three files that embedding needs, their pinned hashes, and where they are looked for.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::MODEL_NAME;
use crate::error::{Error, IoContext, Result};
use crate::vault::{Places, variable};

/// A file of the model's repository.
pub struct Pinned {
    pub path: &'static str,
    pub size: u64,
    pub sha256: &'static str,
}

pub const GRAPH: Pinned = Pinned {
    path: "onnx/model_quantized.onnx",
    size: 22_972_370,
    sha256: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
};
pub const TOKENIZER: Pinned = Pinned {
    path: "tokenizer.json",
    size: 711_661,
    sha256: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
};

/// The runtime's file name here, as release packages carry it too.
pub const LIBRARY: &str = if cfg!(windows) {
    "onnxruntime.dll"
} else if cfg!(target_os = "macos") {
    "libonnxruntime.1.23.2.dylib"
} else {
    "libonnxruntime.so.1.23.2"
};

/// Where the model and the runtime are, or would be once fetched.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelFiles {
    pub(super) graph: PathBuf,
    pub(super) tokenizer: PathBuf,
    pub(super) runtime: PathBuf,
}

/// Why a caller has no model to offer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unavailable {
    /// Nobody has asked for the download yet.
    NotFetched,
    /// The download is running.
    Downloading,
    /// The download failed, or is forbidden.
    Failed(Error),
}

impl Unavailable {
    pub(crate) fn to_error(&self) -> Error {
        match self {
            Self::NotFetched => {
                Error::refused("the embedding model is not downloaded", "Run `rootnote index` to fetch it")
            }
            Self::Downloading => Error::refused("the embedding model is being downloaded", "Ask again in a moment"),
            Self::Failed(error) => error.clone(),
        }
    }
}

impl ModelFiles {
    /// The files, if all of them are on this machine.
    pub fn find(places: &Places) -> Result<Self, Unavailable> {
        let files = Self::locate(places);
        if files.has_model() && files.has_runtime() { Ok(files) } else { Err(Unavailable::NotFetched) }
    }

    pub(crate) fn has_model(&self) -> bool {
        has(&self.graph, &GRAPH) && has(&self.tokenizer, &TOKENIZER)
    }

    pub(crate) fn has_runtime(&self) -> bool {
        self.runtime.is_file()
    }

    pub(crate) fn locate(places: &Places) -> Self {
        let folder = places.models.join(MODEL_NAME);
        let given = variable("ORT_DYLIB_PATH").and_then(|path| std::path::absolute(path).ok());
        let packaged = || std::env::current_exe().ok().map(|it| it.with_file_name(LIBRARY)).filter(|it| it.is_file());
        let runtime = given.or_else(packaged).unwrap_or_else(|| places.models.join(LIBRARY));
        Self { graph: folder.join(GRAPH.path), tokenizer: folder.join(TOKENIZER.path), runtime }
    }

    /// Stored vectors are only as good as the model that made them, so a damaged one must make none.
    pub(crate) fn verify(&self) -> Result<()> {
        if !self.has_model() {
            return Err(Unavailable::NotFetched.to_error());
        }
        for (file, pinned) in [(&self.graph, GRAPH), (&self.tokenizer, TOKENIZER)] {
            if sha256_of(file)? != pinned.sha256 {
                let message = format!("{} does not have its pinned SHA-256", file.display());
                return Err(Error::failed(message, "Delete that file and run `rootnote index` to fetch it again"));
            }
        }
        Ok(())
    }
}

pub fn has(file: &Path, pinned: &Pinned) -> bool {
    file.metadata().is_ok_and(|it| it.len() == pinned.size)
}

pub fn sha256_of(file: &Path) -> Result<String> {
    File::open(file).and_then(|it| copy_and_hash(it, io::sink(), |_| {})).cannot("read", file)
}

/// Copies everything, reports the bytes so far, and returns their SHA-256 in hex.
pub fn copy_and_hash(mut from: impl Read, mut to: impl Write, mut report: impl FnMut(u64)) -> io::Result<String> {
    let (mut hash, mut copied) = (Sha256::new(), 0);
    let mut buffer = vec![0; 1 << 16];
    loop {
        let read = from.read(&mut buffer)?;
        if read == 0 {
            return Ok(hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect());
        }
        hash.update(&buffer[..read]);
        to.write_all(&buffer[..read])?;
        copied += read as u64;
        report(copied);
    }
}
