//! The changes that have begun and are not yet committed, and receipts for those that are.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::FileEdit;
use crate::error::{Error, IoContext, Result};
use crate::git::message::Message;
use crate::system;
use crate::vault::{Vault, create_private_folder};

const FORMAT: u32 = 1;
/// A retry comes within seconds, so only the newest receipts matter. Past this size they start a new file.
const RECEIPTS_SIZE: u64 = 256 << 10;

/// How far a change has come, which is the extension of its file.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// Its new files are not all written yet, or it is being taken back.
    #[default]
    Begun,
    /// Its new files are ready, and some may be in place.
    Planned,
    /// All are in place.
    Applied,
}

impl Phase {
    const EXTENSIONS: [(Self, &str); 3] =
        [(Self::Begun, "begun"), (Self::Planned, "planned"), (Self::Applied, "applied")];
}

/// One change.
#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    pub id: String,
    /// Where the new files are prepared.
    pub scratch: PathBuf,
    pub files: Vec<FileEdit>,
    pub parts: Vec<Part>,
    /// Set, in place of parts, when a sync moves a branch on to commits that exist.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub advance: Option<super::advance::Advance>,
    receipt: Value,
    #[serde(skip)]
    number: u64,
    #[serde(skip)]
    pub phase: Phase,
}

/// What one repository is to commit.
#[derive(Debug, Serialize, Deserialize)]
pub struct Part {
    pub folder: String,
    pub branch: String,
    /// Where the branch was when the change was planned.
    pub head: Option<String>,
    pub message: Message,
    pub paths: Vec<String>,
}

impl Record {
    pub fn new(id: &str, scratch: PathBuf, files: Vec<FileEdit>, parts: Vec<Part>, receipt: Value) -> Self {
        Self {
            format: FORMAT,
            id: id.to_owned(),
            scratch,
            files,
            parts,
            advance: None,
            receipt,
            number: 0,
            phase: Phase::Begun,
        }
    }
}

pub struct Journal {
    state: PathBuf,
    folder: PathBuf,
}

impl Journal {
    pub fn new(vault: &Vault) -> Self {
        Self { state: vault.state_folder(), folder: vault.state_folder().join("journal") }
    }

    pub fn len(&self) -> usize {
        self.listed().len()
    }

    pub fn begin(&self, record: &mut Record) -> Result<()> {
        create_private_folder(&self.folder)?;
        record.number = self.listed().last().map_or(0, |it| it.0) + 1;
        let path = self.file(record.number, record.phase);
        let write = || {
            let mut file = File::create_new(&path)?;
            file.write_all(&serde_json::to_vec(record)?)?;
            // One file replaced in one step is all or none by itself, and power loss would cost only its commit.
            if record.files.len() > 1 || record.files.iter().any(|it| it.from.is_some()) {
                file.sync_all()?;
                system::sync_folder(&self.folder)?;
            }
            Ok(())
        };
        write().inspect_err(|_: &std::io::Error| drop(fs::remove_file(&path))).cannot("write", &path)
    }

    pub fn mark(&self, record: &mut Record, phase: Phase) -> Result<()> {
        let [from, to] = [record.phase, phase].map(|it| self.file(record.number, it));
        fs::rename(from, to).cannot("write in", &self.folder).map(|()| record.phase = phase)
    }

    pub fn complete(&self, record: &Record) -> Result<()> {
        let receipts = self.state.join("receipts");
        if receipts.metadata().is_ok_and(|it| it.len() > RECEIPTS_SIZE) {
            fs::rename(&receipts, receipts.with_extension("old")).cannot("move", &receipts)?;
        }
        let line = format!("\n{} {}", record.id, record.receipt);
        File::options()
            .append(true)
            .create(true)
            .open(&receipts)
            .and_then(|mut it| it.write_all(line.as_bytes()))
            .cannot("write", &receipts)?;
        self.forget(record)
    }

    pub fn forget(&self, record: &Record) -> Result<()> {
        let file = self.file(record.number, record.phase);
        fs::remove_file(&file).cannot("remove", &file)
    }

    /// Oldest first. `known` stands in for its own file.
    pub fn records(&self, mut known: Option<Record>) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        for (number, phase) in self.listed() {
            if let Some(known) = known.take_if(|it| it.number == number) {
                records.push(known);
                continue;
            }
            let file = self.file(number, phase);
            let stored: Value = serde_json::from_slice(&fs::read(&file).cannot("read", &file)?).unwrap_or_default();
            if stored["format"].as_u64().is_some_and(|format| format > FORMAT.into()) {
                return Err(Error::refused(
                    format!("{} was written by a newer rootnote", file.display()),
                    "Upgrade rootnote",
                ));
            }
            match serde_json::from_value(stored) {
                Ok(record) => records.push(Record { number, phase, ..record }),
                // It was cut short while it was written, which is before any note is touched.
                Err(_) => fs::remove_file(&file).cannot("remove", &file)?,
            }
        }
        Ok(records)
    }

    pub fn receipt(&self, id: &str) -> Result<Option<Value>> {
        if let Some(mut waiting) = self.records(None)?.into_iter().find(|it| it.id == id && it.phase == Phase::Applied)
        {
            waiting.receipt["committed"] = false.into();
            return Ok(Some(waiting.receipt));
        }
        let receipts = ["receipts", "receipts.old"]
            .map(|name| String::from_utf8_lossy(&fs::read(self.state.join(name)).unwrap_or_default()).into_owned());
        Ok(receipts.iter().flat_map(|it| it.lines()).find_map(|line| serde_json::from_str(line.strip_prefix(id)?).ok()))
    }

    pub fn keep_aside(&self, id: &str, edit: &FileEdit) -> Result<()> {
        let file = self.state.join("aside").join(id).join(&edit.path);
        create_private_folder(file.parent().expect("it lies in the state folder"))?;
        fs::write(&file, edit.after.as_deref().unwrap_or_default()).cannot("write", &file)
    }

    pub fn kept_aside(&self) -> Vec<(String, PathBuf)> {
        let files =
            walkdir::WalkDir::new(self.state.join("aside")).into_iter().flatten().filter(|it| it.file_type().is_file());
        files
            .map(|it| {
                (
                    it.relative_path().iter().skip(1).collect::<PathBuf>().to_string_lossy().replace('\\', "/"),
                    it.into_path(),
                )
            })
            .collect()
    }

    fn file(&self, number: u64, phase: Phase) -> PathBuf {
        self.folder.join(format!("{number}.{}", Phase::EXTENSIONS[phase as usize].1))
    }

    fn listed(&self) -> Vec<(u64, Phase)> {
        let parse = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let (number, extension) = name.split_once('.')?;
            Some((number.parse().ok()?, Phase::EXTENSIONS.iter().find(|it| it.1 == extension)?.0))
        };
        let mut listed: Vec<_> = fs::read_dir(&self.folder).into_iter().flatten().flatten().filter_map(parse).collect();
        listed.sort_unstable();
        listed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Format 1, as a crash may leave it for a later release to find.
    const STORED: &str = r#"{"format":1,"id":"5f0c2a9e41b7","scratch":"x","receipt":{"path":"b.md"},
        "files":[{"path":"b.md","from":"a.md","before":"old","after":"new"}],
        "parts":[{"folder":"","branch":"refs/heads/main","head":null,"paths":["b.md"],"message":{"subject":"Rename","reason":null,
        "change":"5f0c2a9e41b7","op":"rename_note","actor":"a","client":null,"project":null,"session":null,
        "notes":[["b.md",null]],"renames":[["a.md","b.md"]],"reverts":[],"confirms":[]}}]}"#;

    #[test]
    fn a_stored_record_opens_and_a_newer_one_is_left_alone() {
        let state = tempfile::tempdir().unwrap();
        let journal = Journal { state: state.path().into(), folder: state.path().into() };
        fs::write(state.path().join("7.applied"), STORED).unwrap();
        assert_eq!(journal.records(None).unwrap()[0].files[0].old_path(), "a.md");
        fs::write(state.path().join("8.planned"), r#"{"format":2}"#).unwrap();
        assert_eq!((journal.records(None).unwrap_err().next.as_str(), journal.len()), ("Upgrade rootnote", 2));
    }
}
