//! The files in `.rootnote/` that define schemas, views and extensions. Each fault in one has its line.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Field;
use crate::error::Error;
use crate::note::names;
use crate::vault::settings::{FORMAT, VAULT_FOLDER};
use crate::vault::{Vault, passes_symlink};

const LARGEST: usize = 256 << 10;
const MOST_FIELDS: usize = 500;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Flaw {
    pub path: String,
    pub line: u32,
    pub message: String,
}

pub struct Definition {
    pub path: String,
    /// Without a BOM and with one kind of line end, so that a checkout on another system has the same hash.
    pub text: String,
}

impl std::fmt::Display for Flaw {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}:{}: {}", self.path, self.line, self.message)
    }
}

impl From<Flaw> for Error {
    fn from(flaw: Flaw) -> Self {
        Self::refused(flaw.to_string(), "Correct that file")
    }
}

/// The paths in `.rootnote/<folder>`, in order.
pub fn listed(vault: &Vault, folder: &str) -> Vec<String> {
    let folder = names::join(VAULT_FOLDER, folder);
    if passes_symlink(vault.root(), &folder) {
        return Vec::new();
    }
    let entries = std::fs::read_dir(vault.root().join(&folder)).into_iter().flatten().flatten();
    let found = entries.filter_map(|it| it.file_name().into_string().ok()).filter(|it| !it.starts_with('.'));
    let mut paths: Vec<_> = found.map(|it| names::join(&folder, &it)).collect();
    paths.sort_unstable();
    paths
}

/// Each TOML file there, with its name.
pub fn named(vault: &Vault, folder: &str) -> impl Iterator<Item = (String, String)> + use<> {
    listed(vault, folder).into_iter().filter_map(|path| {
        let (name, extension) = names::file_name(&path).rsplit_once('.')?;
        extension.eq_ignore_ascii_case("toml").then(|| (name.to_owned(), path.clone()))
    })
}

pub fn hash(files: &[&Definition]) -> String {
    hex::encode(files.iter().fold(Sha256::new(), |hash, it| hash.chain_update(Sha256::digest(&it.text))).finalize())
}

impl Definition {
    pub fn new(path: &str, text: &str) -> Self {
        Self { path: path.into(), text: text.trim_start_matches('\u{feff}').replace("\r\n", "\n") }
    }

    pub fn read(vault: &Vault, path: &str) -> Result<Self, Flaw> {
        let flaw = |message: String| Flaw { path: path.into(), line: 1, message };
        if passes_symlink(vault.root(), path) {
            return Err(flaw("it is behind a symbolic link".into()));
        }
        if vault.root().join(path).metadata().is_ok_and(|it| it.len() > LARGEST as u64) {
            return Err(flaw("it is over the limit of 256 KB".into()));
        }
        vault.read(path).map(|text| Self::new(path, &text)).map_err(|it| flaw(it.message))
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Flaw> {
        let format = toml_edit::Document::parse(&self.text).ok().and_then(|it| it.get("format")?.as_integer());
        if let Some(newer) = format.filter(|&it| it > FORMAT.into()) {
            return Err(
                self.flaw(self.start_of(&["format"]), format!("it has format {newer}, which takes a newer rootnote"))
            );
        }
        toml_edit::de::from_str(&self.text)
            .map_err(|it| self.flaw(it.span().map_or(0, |it| it.start), it.message().trim()))
    }

    /// The fields of the table `key`, checked and in the file's order.
    pub fn fields(&self, key: &str, fields: impl IntoIterator<Item = (String, Field)>) -> Result<Vec<Field>, Flaw> {
        let document = toml_edit::Document::parse(&self.text).ok();
        let start = |name: &str| {
            document.as_ref().and_then(|it| it.get(key)?.as_table_like()?.key(name)?.span()).map_or(0, |it| it.start)
        };
        let mut fields: Vec<_> =
            fields.into_iter().map(|(name, field)| (start(&name), Field { name, ..field })).collect();
        fields.sort_by_key(|it| it.0);
        let mut settled: Vec<Field> = Vec::new();
        for (start, field) in fields {
            let name = names::shorten(&field.name, 80);
            let why_not = match settled.iter().any(|it| it.name.eq_ignore_ascii_case(&field.name)) {
                true => Err("differs from another only in letter case".into()),
                false if settled.len() == MOST_FIELDS => Err("is over the limit of 500 fields".into()),
                false => field.settled(),
            };
            settled.push(why_not.map_err(|why: String| self.flaw(start, format!("{name} {why}")))?);
        }
        Ok(settled)
    }

    /// Where the value under these keys starts.
    pub fn start_of(&self, keys: &[&str]) -> usize {
        let document = toml_edit::Document::parse(&self.text).ok();
        let item = document.as_ref().and_then(|it| keys.iter().try_fold(it.as_item(), |item, key| item.get(key)));
        item.and_then(toml_edit::Item::span).map_or(0, |it| it.start)
    }

    pub fn flaw(&self, at: usize, message: impl Into<String>) -> Flaw {
        let line = self.text.bytes().take(at).filter(|&it| it == b'\n').count() as u32 + 1;
        Flaw { path: self.path.clone(), line, message: names::shorten(&message.into(), 500) }
    }
}
