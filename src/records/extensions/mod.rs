//! Extensions: Luau scripts that can refuse a write beforehand, or react to one afterwards.

pub mod queue;
pub mod sandbox;
mod values;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::approvals::{Approved, State};
use super::definition::{self, Definition};
use super::{Flaw, Record, type_key};
use crate::note::{App, names};
use crate::vault::Vault;
use crate::vault::layout::{as_folder, is_within};
use crate::write::FileEdit;

pub struct Extension {
    pub name: String,
    pub manifest: Manifest,
    /// The manifest's, and the script's.
    pub files: [Definition; 2],
    pub hash: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    #[serde(rename = "format", skip_serializing)]
    _format: Option<u32>,
    pub description: Option<String>,
    pub events: Vec<Event>,
    #[serde(default)]
    pub capabilities: Vec<Right>,
    /// If there are any, it only hears of such notes.
    #[serde(default)]
    pub types: Vec<String>,
    #[serde(default)]
    pub folders: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    BeforeWrite,
    AfterWrite,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Right {
    Read,
    Write,
}

impl Event {
    /// Also of the script's function for it.
    pub fn name(self) -> &'static str {
        ["before_write", "after_write"][self as usize]
    }
}

/// The folder of each, whose name is the extension's.
pub fn folders(vault: &Vault) -> impl Iterator<Item = String> {
    definition::listed(vault, "extensions").into_iter().filter(|it| vault.root().join(it).is_dir())
}

impl Extension {
    /// Unless it is broken, or not as it was approved.
    pub fn read_if_approved(vault: &Vault, folder: &str, approved: &Approved) -> Option<Self> {
        Self::read(vault, folder).ok().filter(|it| approved.state(folder, &it.hash) == State::Approved)
    }

    pub fn read(vault: &Vault, folder: &str) -> Result<Self, Flaw> {
        let [manifest, script] =
            ["extension.toml", "main.luau"].map(|it| Definition::read(vault, &names::join(folder, it)));
        let files = [manifest?, script?];
        Ok(Self {
            name: names::file_name(folder).into(),
            manifest: files[0].parse()?,
            hash: definition::hash(&files.each_ref()),
            files,
        })
    }

    pub fn script(&self) -> &Definition {
        &self.files[1]
    }

    /// What it is told of one note's part in a change, unless that is none of its business.
    pub fn news(&self, app: App, file: &FileEdit) -> Option<Value> {
        let Manifest { types, folders, .. } = &self.manifest;
        let is_in = |folder: &String| {
            as_folder(folder).is_some_and(|it| is_within(&file.path, &it) || is_within(file.old_path(), &it))
        };
        if !file.is_change() || !names::is_note(&file.path) || !(folders.is_empty() || folders.iter().any(is_in)) {
            return None;
        }
        let sides =
            [&file.before, &file.after].map(|text| text.as_deref().map(|it| (Record::parse(app, &file.path, it), it)));
        let is_wanted =
            types.is_empty() || sides.iter().flatten().any(|side| types.iter().any(|it| side.0.is_a(&type_key(it))));
        let [before, after] = sides.map(|side| {
            side.map(|(record, text)| json!({"title": record.title, "fields": record.fields.0, "text": text}))
        });
        is_wanted.then(|| json!({"path": file.path, "from": file.from, "before": before, "after": after}))
    }
}
