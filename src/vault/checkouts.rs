//! The folders of code that the person has named for a vault. Only the machine's settings can say.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Vault;
use super::settings::MachineSettings;
use super::workspaces::{holds_in, real};
use crate::error::{Error, IoContext, Result};
use crate::note::names;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct AddedCheckout {
    pub name: String,
    pub path: PathBuf,
    /// Without one, it holds in every vault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vault: Option<PathBuf>,
}

impl AddedCheckout {
    pub fn is_of(&self, root: &Path) -> bool {
        holds_in(self.vault.as_deref(), root)
    }
}

impl MachineSettings {
    /// Adds a checkout, or renames the one in that folder. Gives its name.
    pub fn record_checkout(vault: &Vault, folder: &Path, name: Option<&str>) -> Result<String> {
        let path = dunce::canonicalize(folder).cannot("find the checkout", folder)?;
        if !path.is_dir() {
            return Err(Error::refused(format!("{} is not a folder", path.display()), "Give the top of the checkout"));
        }
        let mut all = Self::load(vault.places())?.checkouts;
        let former = all.extract_if(.., |it| it.is_of(vault.root()) && it.path == path).last();
        let by_folder = || path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let name = name.map(|it| it.trim().to_owned()).or(former.map(|it| it.name)).unwrap_or_else(by_folder);
        if name.is_empty() || name.len() > 100 || name.contains(|it: char| it.is_control() || ":/".contains(it)) {
            return Err(Error::refused("that is no name for a checkout", "Give a short one without : or /, in --name"));
        }
        if let Some(other) = all.iter().find(|it| it.is_of(vault.root()) && it.name == name) {
            let message = format!("the checkout in {} is already called {name}", other.path.display());
            return Err(Error::refused(message, "Give this one another name, in --name"));
        }
        all.push(AddedCheckout { name: name.clone(), path, vault: Some(vault.root().into()) });
        Self::save_checkouts(vault, &all).map(|()| name)
    }

    /// `given` is its name or its folder, which may be gone.
    pub fn remove_checkout(vault: &Vault, given: &str) -> Result<AddedCheckout> {
        let mut all = Self::load(vault.places())?.checkouts;
        let folder = real(&std::path::absolute(given).unwrap_or_default());
        let place =
            |fits: &dyn Fn(&AddedCheckout) -> bool| all.iter().position(|it| it.is_of(vault.root()) && fits(it));
        let at = place(&|it| it.name == given).or_else(|| place(&|it| it.path == folder)).ok_or_else(|| {
            Error::refused(
                format!("no checkout \"{}\" was added", names::shorten(given, 200)),
                "`rootnote code list` names them; one under projects/ stays for as long as it is there",
            )
        })?;
        let removed = all.remove(at);
        Self::save_checkouts(vault, &all).map(|()| removed)
    }

    fn save_checkouts(vault: &Vault, all: &[AddedCheckout]) -> Result<()> {
        let table = |it: &AddedCheckout| toml_edit::ser::to_document(it).map(|it| it.into_table());
        let tables = all.iter().map(table).collect::<Result<toml_edit::ArrayOfTables, _>>();
        let tables = tables.map_err(|cause| Error::refused(cause.to_string(), "Rename the folder"))?;
        Self::edit(vault.places(), |document| document["checkouts"] = tables.into())
    }
}
