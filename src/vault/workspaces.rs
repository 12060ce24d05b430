//! Workspaces: which part of a vault belongs to which project. Only the machine's settings can say.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Places;
use super::layout::as_folder;
use super::settings::MachineSettings;
use crate::error::{Error, Result};
use crate::note::names;

#[derive(Debug, Clone, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Workspace {
    /// Without one, it holds in every vault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vault: Option<PathBuf>,
    /// Whoever works in or below this folder is in the workspace.
    pub project: PathBuf,
    /// Where its new notes go.
    pub write: String,
    /// The folders that it may only read.
    #[serde(default)]
    pub read: Vec<String>,
    /// The other folders that it may write in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edit: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub archived: bool,
}

impl Workspace {
    pub fn writable_folders(&self) -> impl Iterator<Item = &str> {
        self.edit.iter().chain([&self.write]).map(String::as_str)
    }

    pub fn is_of(&self, root: &Path) -> bool {
        holds_in(self.vault.as_deref(), root)
    }

    /// Spells its folders as vault paths, or says what is wrong with it.
    pub(super) fn normalise(&mut self) -> Result<(), &'static str> {
        for folder in self.read.iter_mut().chain(&mut self.edit).chain([&mut self.write]) {
            *folder = as_folder(folder)
                .filter(|it| !it.contains('*'))
                .ok_or("has a folder that is not one of the vault's")?;
        }
        match () {
            () if self.write.is_empty() => Err("needs a folder below the vault's root for its new notes"),
            () if !self.vault.iter().chain([&self.project]).all(|it| it.is_absolute()) => {
                Err("needs the full paths of its project and vault")
            }
            () => Ok(()),
        }
    }
}

impl MachineSettings {
    /// The workspace with the deepest project that holds `folder`, or else the one that is `named`.
    pub fn workspace(
        &self,
        root: &Path,
        folder: Option<&Path>,
        named: Option<&str>,
    ) -> Result<Option<(String, Workspace)>> {
        let own: Vec<_> = self.workspaces.iter().filter(|it| it.1.is_of(root)).collect();
        let folder = folder.filter(|_| !own.is_empty()).map(real);
        let projects = own.iter().map(|&it| (real(&it.1.project), it));
        let holding = projects.filter(|it| folder.as_ref().is_some_and(|folder| folder.starts_with(&it.0)));
        let found = holding.max_by_key(|(project, it)| (project.components().count(), !it.1.archived)).map(|it| it.1);
        let by_name = |name: &str| own.iter().copied().find(|it| it.0 == name).ok_or_else(|| unknown(name));
        let found = found.map(Ok).or(named.map(by_name)).transpose()?;
        Ok(found.map(|(name, workspace)| (name.clone(), workspace.clone())))
    }

    /// Adds a workspace, or replaces the one of that name.
    pub fn record_workspace(places: &Places, name: &str, mut workspace: Workspace) -> Result<Workspace> {
        if name.is_empty() || name.len() > 60 || !name.chars().all(|it| it.is_alphanumeric() || "-_".contains(it)) {
            return Err(Error::refused("that is no name for a workspace", "Use up to 60 letters, digits, - and _"));
        }
        let next = "Give folders relative to the vault, such as --write work/billing";
        workspace.normalise().map_err(|why| Error::refused(format!("the workspace {name} {why}"), next))?;
        let collides = |(other_name, other): &(&String, &Workspace)| {
            let is_same_vault = workspace.vault.as_deref().is_none_or(|root| other.is_of(root));
            if *other_name == name {
                !is_same_vault
            } else {
                is_same_vault && !other.archived && real(&other.project) == workspace.project
            }
        };
        if let Some((other, _)) = Self::load(places)?.workspaces.iter().find(collides) {
            let message = format!("the workspace {other} already has that project, or that name in another vault");
            return Err(Error::refused(
                message,
                format!("Choose another, or run `rootnote workspace archive {other}`"),
            ));
        }
        let table = toml_edit::ser::to_document(&workspace)
            .map_err(|cause| Error::refused(cause.to_string(), "Rename the folder"))?;
        Self::edit(places, |document| {
            let mut all = toml_edit::Table::new();
            all.set_implicit(true);
            document.entry("workspaces").or_insert(all.into())[name] = table.as_table().clone().into();
        })?;
        Ok(workspace)
    }

    pub fn archive_workspace(places: &Places, name: &str) -> Result<Workspace> {
        let workspace = Self::load(places)?.workspaces.remove(name).ok_or_else(|| unknown(name))?;
        Self::edit(places, |document| document["workspaces"][name]["archived"] = toml_edit::value(true))?;
        Ok(Workspace { archived: true, ..workspace })
    }
}

fn unknown(name: &str) -> Error {
    Error::refused(
        format!("there is no workspace \"{}\"", names::shorten(name, 60)),
        "`rootnote workspace list` names them",
    )
}

/// Whether a setting for `vault`, or else for every vault, holds in the one at `root`.
pub(super) fn holds_in(vault: Option<&Path>, root: &Path) -> bool {
    vault.is_none_or(|it| it == root || real(it) == root)
}

/// With symbolic links resolved, as far as the folder exists.
pub(super) fn real(folder: &Path) -> PathBuf {
    let resolved =
        |existing: &Path| Some(dunce::canonicalize(existing).ok()?.join(folder.strip_prefix(existing).ok()?));
    folder.ancestors().find_map(resolved).unwrap_or_else(|| folder.to_owned())
}
