//! The views and extensions that may run on this machine, by the hash of their content. The file is a stored format.

use std::collections::BTreeMap;
use std::path::PathBuf;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::vault::{settings, stored};

pub struct Approvals {
    file: PathBuf,
    changing: Mutex<()>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Approved {
    /// By the path of each one's file or folder.
    hashes: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Approved,
    Unapproved,
    /// Since it was approved.
    Changed,
    Broken,
}

impl State {
    pub fn name(self) -> &'static str {
        ["approved", "unapproved", "changed", "broken"][self as usize]
    }
}

impl Approved {
    pub fn state(&self, path: &str, hash: &str) -> State {
        self.hashes.get(path).map_or(State::Unapproved, |it| if it == hash { State::Approved } else { State::Changed })
    }

    pub fn was_ever(&self, path: &str) -> bool {
        self.hashes.contains_key(path)
    }
}

impl Approvals {
    pub(super) fn new(file: PathBuf) -> Self {
        Self { file, changing: Mutex::default() }
    }

    pub fn load(&self) -> Result<Approved> {
        stored::load(&self.file)
    }

    /// `None` revokes.
    pub fn set(&self, path: &str, hash: Option<&str>) -> Result<()> {
        let _changing = self.changing.lock();
        let mut approved = self.load()?;
        approved.hashes.remove(path);
        approved.hashes.extend(hash.map(|it| (path.to_owned(), it.to_owned())));
        settings::save(&self.file, &stored::to_text(&approved))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::definition::{Definition, hash};

    /// Format 1, as it is in users' state folders.
    const STORED: &str = r#"{"format":1,"hashes":{".rootnote/views/a.toml":"64202615f675238cc023e28007cfa34e2468a683a357267159e4d25a7615a714"}}"#;

    #[test]
    fn the_stored_format_still_approves_what_it_did() {
        let approved: Approved = stored::parse(STORED.as_bytes(), "".as_ref()).unwrap();
        let view = Definition::new(".rootnote/views/a.toml", "\u{feff}sql = 'SELECT 1'\r\n");
        assert_eq!(approved.state(&view.path, &hash(&[&view])), State::Approved);
    }
}
