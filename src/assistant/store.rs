//! One author's conversations, in the state folder.

use std::fs::{self, File};
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;

use super::conversation::Conversation;
use crate::error::{Error, Result};
use crate::git::message::is_id;
use crate::note::names;
use crate::ops::Identity;
use crate::vault::{Vault, settings, stored, try_lock};

pub struct Store(PathBuf);

/// A conversation that nobody else can add to meanwhile.
pub struct Open {
    conversation: Conversation,
    file: PathBuf,
    _lock: File,
}

#[derive(Serialize)]
pub struct Listed {
    pub id: String,
    pub title: String,
    pub time: Timestamp,
    /// Whether it has stopped at a write.
    pub is_paused: bool,
}

impl Store {
    pub fn of(vault: &Vault, identity: &Identity) -> Self {
        Self(vault.state_folder().join("conversations").join(identity.author()))
    }

    /// The most recently used first.
    pub fn list(&self) -> impl Iterator<Item = Result<Listed>> {
        let files = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let files = files.filter(|it| it.path().extension().is_some_and(|it| it == "json"));
        let mut files: Vec<_> =
            files.filter_map(|it| Some((it.metadata().ok()?.modified().ok()?, it.path()))).collect();
        files.sort_unstable();
        files.into_iter().rev().map(|(time, file)| {
            let Conversation { id, title, is_held, .. } = stored::load(&file)?;
            Ok(Listed { id, title, time: time.try_into().unwrap_or_default(), is_paused: is_held })
        })
    }

    pub fn read(&self, id: &str) -> Result<Conversation> {
        stored::load(&self.file(id)?)
    }

    /// It is stored once it is saved.
    pub fn begin(&self) -> Result<Open> {
        let id = crate::system::random_id();
        let file = self.0.join(format!("{id}.json"));
        Ok(Open { _lock: lock(&file)?, conversation: Conversation { id, ..Conversation::default() }, file })
    }

    pub fn open(&self, id: &str) -> Result<Open> {
        let file = self.file(id)?;
        Ok(Open { _lock: lock(&file)?, conversation: stored::load(&file)?, file })
    }

    fn file(&self, id: &str) -> Result<PathBuf> {
        Some(self.0.join(format!("{id}.json"))).filter(|it| is_id(id) && it.exists()).ok_or_else(|| {
            let message = format!("you have no conversation \"{}\"", names::shorten(id, 40));
            Error::refused(message, "List your conversations for their ids")
        })
    }
}

fn lock(file: &Path) -> Result<File> {
    let busy = || Error::conflict("the assistant is still at work in that conversation", "Wait for its reply");
    try_lock(&file.with_extension("lock"))?.ok_or_else(busy)
}

impl Open {
    pub fn save(&self) -> Result<()> {
        settings::save(&self.file, &stored::to_text(&self.conversation))
    }
}

impl Deref for Open {
    type Target = Conversation;

    fn deref(&self) -> &Conversation {
        &self.conversation
    }
}

impl DerefMut for Open {
    fn deref_mut(&mut self) -> &mut Conversation {
        &mut self.conversation
    }
}
