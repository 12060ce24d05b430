//! Agents' conversations, as their hooks report them. Each is a file in the state folder, which is a stored format.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::OnceLock;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::note::{names, secrets};
use crate::vault::create_private_folder;
use crate::vault::stored;

const MOST_KEPT_OF_A_PLACE: usize = 20;
const MOST_KEPT: usize = 500;
const MOST_NOTES: usize = 200;
const LONGEST_EXCERPT: usize = 500;

/// Whose conversations follow each other.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub workspace: Option<String>,
    /// Given only without a workspace.
    pub project: Option<PathBuf>,
    pub mind: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    Ended,
    /// It had not ended when the next one began.
    Recovered,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    /// Its client's own.
    pub id: String,
    pub client: String,
    pub place: Place,
    /// Among the sessions of its place, from 1.
    pub number: u64,
    pub started: Timestamp,
    pub last_active: Timestamp,
    pub ending: Option<Ending>,
    /// The latest last.
    pub read: Vec<String>,
    pub changed: Vec<String>,
    pub last_prompt: Option<String>,
    pub last_reply: Option<String>,
    /// The prompts since it was last briefed.
    pub prompts: u64,
    pub needs_briefing: bool,
    /// A hash of each passage that it has been given.
    pub sent: BTreeSet<u64>,
}

pub struct Sessions {
    folder: PathBuf,
    may_store: bool,
    all: OnceLock<Mutex<Vec<Session>>>,
}

impl Sessions {
    pub(super) fn new(folder: PathBuf, may_store: bool) -> Self {
        Self { folder, may_store, all: OnceLock::new() }
    }

    pub fn has(&self, id: &str) -> bool {
        self.all().lock().iter().any(|it| it.id == id)
    }

    /// Changes the session `id`, which is begun if it is new.
    pub fn update<T>(&self, id: &str, client: &str, place: &Place, change: impl FnOnce(&mut Session) -> T) -> T {
        let (mut all, now) = (self.all().lock(), Timestamp::now());
        let at = all.iter().position(|it| it.id == id && it.place == *place).unwrap_or_else(|| {
            let mut number = 1;
            for earlier in all.iter_mut().filter(|it| it.place == *place) {
                number = number.max(earlier.number + 1);
                if earlier.ending.is_none() {
                    earlier.ending = Some(Ending::Recovered);
                    self.store(earlier);
                }
            }
            self.forget_oldest(&mut all, place);
            let (id, client, place) = (id.into(), client.into(), place.clone());
            all.push(Session { id, client, place, number, started: now, ..Session::default() });
            all.len() - 1
        });
        let session = &mut all[at];
        session.ending = None;
        let outcome = change(session);
        session.last_active = now;
        self.store(session);
        outcome
    }

    /// Notes a read or a change in the session of `place` that was last active, unless that has ended.
    pub fn record(&self, place: impl FnOnce() -> Place, path: &str, is_change: bool) {
        let mut all = self.all().lock();
        let place = if all.is_empty() { return } else { place() };
        let open = all.iter_mut().filter(|it| it.place == place && it.ending.is_none());
        let Some(session) = open.max_by_key(|it| it.last_active) else { return };
        let notes = if is_change { &mut session.changed } else { &mut session.read };
        if notes.last().is_none_or(|it| it != path) {
            notes.retain(|it| it != path);
            notes.push(path.into());
            notes.drain(..notes.len().saturating_sub(MOST_NOTES));
            self.store(session);
        }
    }

    /// The latest session of `place`, other than `id`, in which anything happened.
    pub fn previous(&self, place: &Place, id: Option<&str>) -> Option<Session> {
        let all = self.all().lock();
        let has_news =
            |it: &&Session| it.last_prompt.is_some() || it.last_reply.is_some() || it.read.len() + it.changed.len() > 0;
        let others = all.iter().filter(|it| it.place == *place && Some(&*it.id) != id);
        others.filter(has_news).max_by_key(|it| it.last_active).cloned()
    }

    fn forget_oldest(&self, all: &mut Vec<Session>, place: &Place) {
        all.sort_by_key(|it| it.last_active);
        let is_crowded = all.iter().filter(|it| it.place == *place).count() >= MOST_KEPT_OF_A_PLACE;
        let oldest = all.iter().position(|it| if is_crowded { it.place == *place } else { all.len() >= MOST_KEPT });
        if let Some(at) = oldest.filter(|_| self.may_store) {
            let _ = std::fs::remove_file(self.file(&all.remove(at)));
        }
    }

    fn file(&self, session: &Session) -> PathBuf {
        let name = stored::to_text(&session.place) + &session.id;
        self.folder.join(format!("{:016x}.json", xxhash_rust::xxh3::xxh3_64(name.as_bytes())))
    }

    /// A hook waits for no disk, and a record that is lost costs one recap.
    fn store(&self, session: &Session) {
        if self.may_store && create_private_folder(&self.folder).is_ok() {
            let (file, staged) = (self.file(session), self.folder.join("staged"));
            let _ = std::fs::write(&staged, stored::to_text(session))
                .and_then(|()| crate::system::files::swap_or_create(&staged, &file));
        }
    }

    fn all(&self) -> &Mutex<Vec<Session>> {
        self.all.get_or_init(|| {
            let files = std::fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|it| it.path());
            Mutex::new(files.filter(|it| it.extension().is_some()).filter_map(|it| stored::load(&it).ok()).collect())
        })
    }
}

/// The start of a prompt or a reply, to be kept. `None` if it is empty or holds a credential.
pub fn excerpt(text: &str) -> Option<String> {
    let is_fit = !text.trim().is_empty() && secrets::new_credential("", text).is_none();
    is_fit.then(|| {
        names::shorten(&text.split_whitespace().take(LONGEST_EXCERPT).collect::<Vec<_>>().join(" "), LONGEST_EXCERPT)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Format 1, as it is in users' state folders.
    const STORED: &str = r#"{"format":1,"id":"a1","client":"codex","place":{"workspace":"billing","project":null,"mind":"desk"},"number":9,"started":"2031-04-09T08:00:00Z","last_active":"2031-04-09T09:00:00Z","ending":"recovered","read":["a.md"],"changed":["b.md"],"last_prompt":"Why?","last_reply":null,"prompts":3,"needs_briefing":false,"sent":[18446744073709551615]}"#;

    #[test]
    fn the_stored_format_reads_and_writes_as_it_did() {
        let scratch = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&scratch, STORED).unwrap();
        assert_eq!(stored::to_text(&stored::load::<Session>(scratch.path()).unwrap()), STORED);
    }
}
