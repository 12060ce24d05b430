//! Looks for credentials in files that are about to be committed.

use std::fs;
use std::path::Path;

use crate::note::{names, secrets};

/// A key or a file of settings is small, and a video is not worth reading.
const LARGEST_ATTACHMENT: u64 = 1 << 20;

/// The text to search in `file`, if it is a note or a small attachment. A symbolic link is committed as a link.
pub fn searchable_text(file: &Path) -> Option<String> {
    let size = file.symlink_metadata().ok().filter(fs::Metadata::is_file)?.len();
    let is_note = file.to_str().is_some_and(names::is_note);
    (size <= if is_note { super::LARGEST_FILE } else { LARGEST_ATTACHMENT }).then(|| fs::read_to_string(file).ok())?
}

pub fn is_in(file: &Path) -> bool {
    searchable_text(file).is_some_and(|text| secrets::new_credential("", &text).is_some())
}
