//! The two settings files: the vault's, which is shared and so never trusted, and the machine's.

mod machine;
mod shared;

use std::io::{self, Write};
use std::path::Path;

use serde::de::DeserializeOwned;

pub use self::machine::{MachineSettings, ServeSettings};
pub use self::shared::{MemorySettings, SearchSettings, VAULT_FILE, VAULT_FOLDER, VaultSettings};
use super::create_private_folder;
use crate::error::{Error, IoContext, Result};
use crate::note::edit::{line_end_near, with_line_ends};
use crate::system::files::install;

pub const FORMAT: u32 = 1;

/// Replaces one of the machine's own small files, whole or not at all.
pub fn save(file: &Path, text: &str) -> Result<()> {
    // Settings are often a link into a folder of dotfiles, which has to stay a link.
    let file = dunce::canonicalize(file).unwrap_or_else(|_| file.to_owned());
    let folder = file.parent().expect("a file lies in a folder");
    create_private_folder(folder)?;
    let mut staged = tempfile::NamedTempFile::new_in(folder).cannot("write to", folder)?;
    if let Ok(old) = file.metadata() {
        staged.as_file().set_permissions(old.permissions()).cannot("write", &file)?;
    }
    staged.write_all(text.as_bytes()).and_then(|()| install(staged, &file)).cannot("write", &file)
}

/// Reads a TOML file that has a `format`. A missing one is empty.
pub fn load<T: DeserializeOwned>(file: &Path) -> Result<T> {
    let document = toml_edit::Document::parse(read(file)?).map_err(|cause| invalid(file, &cause))?;
    let format = document.get("format").and_then(|it| u32::try_from(it.as_integer()?).ok());
    if let Some(newer) = format.filter(|&format| format > FORMAT) {
        return Err(too_new(file, newer));
    }
    toml_edit::de::from_document(document).map_err(|cause| invalid(file, &cause))
}

/// Changes a TOML file. Its comments, line ends and BOM stay.
fn edit(file: &Path, change: impl FnOnce(&mut toml_edit::DocumentMut)) -> Result<()> {
    let text = read(file)?;
    let mut document = text.parse().map_err(|cause| invalid(file, &cause))?;
    change(&mut document);
    let bom = if text.starts_with('\u{feff}') { "\u{feff}" } else { "" };
    save(file, &with_line_ends(&format!("{bom}{document}"), line_end_near(&text, 0)))
}

pub fn too_new(file: &Path, format: u32) -> Error {
    let message = format!("{} has format {format}, and this rootnote reads up to {FORMAT}", file.display());
    Error::refused(message, "Upgrade rootnote")
}

fn read(file: &Path) -> Result<String> {
    match std::fs::read_to_string(file) {
        Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(String::new())
        }
        read => read.cannot("read", file),
    }
}

/// Gives the position and the cause, but not the quoted line: the file may be a link to a secret.
fn invalid(file: &Path, cause: &dyn std::fmt::Display) -> Error {
    let report = cause.to_string();
    let is_quotation =
        |line: &&str| line.trim_start_matches(|it: char| it.is_ascii_digit() || it == ' ').starts_with('|');
    let cause: Vec<_> = report.lines().filter(|line| !is_quotation(line)).collect();
    Error::refused(
        format!("{} is not valid: {}", file.display(), cause.join(": ")),
        "Correct that file, or delete it for the defaults",
    )
}
