//! The reactions that are still to run. Each is a file, in a stored format, whose extension says how it stands.

use std::fs;
use std::path::{Path, PathBuf};

use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{IoContext, Result};
use crate::vault::{settings, stored};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reaction {
    pub extension: String,
    pub change: String,
    /// How many reactions have led up to the change.
    pub depth: u8,
    /// One for each of its notes.
    pub news: Vec<Value>,
    pub error: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// It is stored before its change is made, so that no crash can come between them.
    Planned,
    Due,
    Failed,
}

pub struct Queue {
    folder: PathBuf,
    running: Mutex<()>,
}

/// One reaction's file.
pub struct Ticket(PathBuf);

impl Stage {
    fn extension(self) -> &'static str {
        ["planned", "due", "failed"][self as usize]
    }
}

impl Queue {
    pub(in crate::records) fn new(folder: PathBuf) -> Self {
        Self { folder, running: Mutex::default() }
    }

    pub fn plan(&self, reaction: &Reaction) -> Result<Ticket> {
        let name = format!(
            "{}-{}.{}",
            jiff::Timestamp::now().as_microsecond(),
            tag(&reaction.extension),
            Stage::Planned.extension()
        );
        let ticket = Ticket(self.folder.join(name));
        settings::save(&ticket.0, &stored::to_text(reaction)).map(|()| ticket)
    }

    /// Oldest first.
    pub fn tickets(&self, stages: &[Stage], extension: Option<&str>) -> Vec<Ticket> {
        let is_of = |path: &Path| {
            extension.is_none_or(|it| path.file_stem().is_some_and(|stem| stem.to_string_lossy().ends_with(&tag(it))))
        };
        let paths = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|it| it.path());
        let mut tickets: Vec<_> =
            paths.filter(|it| is_of(it)).map(Ticket).filter(|it| stages.iter().any(|&stage| it.is(stage))).collect();
        tickets.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        tickets
    }

    /// Held by whoever runs or drops reactions.
    pub fn turn(&self) -> MutexGuard<'_, ()> {
        self.running.lock()
    }
}

fn tag(extension: &str) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(extension.as_bytes()))
}

impl Ticket {
    pub fn is(&self, stage: Stage) -> bool {
        self.0.extension().is_some_and(|it| it == stage.extension())
    }

    pub fn read(&self) -> Result<Reaction> {
        stored::load(&self.0)
    }

    pub fn move_to(self, stage: Stage) -> Result<Self> {
        let moved = self.0.with_extension(stage.extension());
        fs::rename(&self.0, &moved).cannot("rename", &self.0).map(|()| Self(moved))
    }

    pub fn fail(self, reaction: &Reaction) -> Result<()> {
        settings::save(&self.0, &stored::to_text(reaction)).and_then(|()| self.move_to(Stage::Failed)).map(drop)
    }

    pub fn close(self) -> Result<()> {
        fs::remove_file(&self.0).cannot("remove", &self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Format 1, as it is in users' state folders.
    const STORED: &str =
        r#"{"format":1,"extension":"log","change":"5f0c2a9e41b7","depth":0,"news":[{"path":"a.md"}],"error":null}"#;

    #[test]
    fn the_stored_format_reads_and_writes_as_it_did() {
        let scratch = tempfile::tempdir().unwrap();
        fs::write(scratch.path().join("1799064000000000-3e9db079ffc99ceb.due"), STORED).unwrap();
        let tickets = Queue::new(scratch.path().into()).tickets(&[Stage::Due], Some("log"));
        assert_eq!(stored::to_text(&tickets[0].read().unwrap()), STORED);
    }
}
