//! The log of what was recalled and read, and the totals that follow from it. This is a stored format.
//!
//! Each line is an event in JSON. Compacting replaces them with one that holds the totals.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::OnceLock;

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::vault::settings;

const FORMAT: u32 = 1;
/// What the best hit gains, where an unused note has 1. The next ones gain that divided by their rank.
const RECALL_WARMTH: f64 = 0.05;
const READ_WARMTH: f64 = 0.5;
const READ_FOLLOWS_WITHIN_SECONDS: i64 = 3_600;
/// The hits that count as recalled together, and that pass warmth on to their neighbours.
const LEADERS: usize = 5;
/// Enough to keep every note that shares a quarter of another's recalls.
const MOST_COMPANIONS: usize = 32;
const FEWEST_BYTES_TO_COMPACT: usize = 256 << 10;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Event {
    Format(u32),
    Totals(Totals),
    /// The notes of one page, and how many hits came before it.
    Recall {
        at: i64,
        after: usize,
        notes: Vec<String>,
    },
    Read {
        at: i64,
        note: String,
    },
    /// What the neighbours gain of all that was still to be passed on.
    Spread(Vec<(String, f64)>),
    /// From now on, it counts if these are not recalled.
    Watch(Vec<String>),
    Move(String, String),
}

#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Totals {
    pub searches: u64,
    /// Of all notes together.
    pub warmth: f64,
    pub notes: HashMap<String, Use>,
    unspread: HashMap<String, f64>,
}

#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Use {
    pub warmth: f64,
    pub recalls: u32,
    pub reads: u32,
    /// When it was last recalled, unless it has been read since.
    recalled_at: Option<i64>,
    #[serde(default)]
    pub last_recalled: Option<i64>,
    /// How many searches there had been when it was first seen.
    pub watched_from: Option<u64>,
    /// The notes that were most often recalled with it, and at least how often.
    pub companions: Vec<(String, u32)>,
}

pub struct Usage {
    file: PathBuf,
    may_store: bool,
    loaded: OnceLock<(RwLock<Totals>, Mutex<Log>)>,
}

#[derive(Default)]
struct Log {
    /// `None` if it cannot be written, or is of a later format.
    file: Option<File>,
    totals_bytes: usize,
    bytes: usize,
}

impl Usage {
    pub(super) fn new(file: PathBuf, may_store: bool) -> Self {
        Self { file, may_store, loaded: OnceLock::new() }
    }

    pub fn totals(&self) -> RwLockReadGuard<'_, Totals> {
        self.loaded().0.read()
    }

    pub fn is_loaded(&self) -> bool {
        self.loaded.get().is_some()
    }

    pub fn recalled(&self, notes: Vec<String>, after: usize) {
        self.record(Event::Recall { at: jiff::Timestamp::now().as_second(), after, notes });
    }

    pub fn read(&self, note: &str) {
        self.record(Event::Read { at: jiff::Timestamp::now().as_second(), note: note.into() });
    }

    pub fn watch(&self, notes: Vec<String>) {
        if !notes.is_empty() {
            self.record(Event::Watch(notes));
        }
    }

    pub fn moved(&self, from: &str, to: &str) {
        self.record(Event::Move(from.into(), to.into()));
    }

    /// `shares` turns what a note has gained since the last time into what each of its neighbours gains.
    pub(super) fn spread(&self, shares: impl Fn(&str, f64) -> Result<Vec<(String, f64)>>) -> Result<()> {
        let mut log = self.loaded().1.lock();
        let unspread = self.totals().unspread.clone();
        if !unspread.is_empty() {
            let gains = unspread.iter().map(|(path, &warmth)| shares(path, warmth)).collect::<Result<Vec<_>>>()?;
            self.append(&mut log, Event::Spread(gains.concat()));
        }
        Ok(())
    }

    /// Once the events outweigh their totals, replaces them with those, and forgets the notes that are gone.
    pub(super) fn compact(&self, exists: impl Fn(&str) -> bool) -> Result<()> {
        let (totals, log) = self.loaded();
        let mut log = log.lock();
        if log.file.is_none() || log.bytes < 2 * log.totals_bytes + FEWEST_BYTES_TO_COMPACT {
            return Ok(());
        }
        let mut kept = totals.read().clone();
        kept.notes.retain(|path, _| exists(path));
        kept.warmth = kept.notes.values().map(|it| it.warmth).sum();
        let text = line(&Event::Format(FORMAT)) + &line(&Event::Totals(kept.clone()));
        settings::save(&self.file, &text)?;
        *totals.write() = kept;
        *log = Log { file: self.open(), totals_bytes: text.len(), bytes: text.len() };
        Ok(())
    }

    fn record(&self, event: Event) {
        self.append(&mut self.loaded().1.lock(), event);
    }

    /// A full disk must not fail a search, so an event that cannot be written is lost.
    fn append(&self, log: &mut Log, event: Event) {
        let Some(file) = &mut log.file else { return };
        let text = if log.bytes == 0 { line(&Event::Format(FORMAT)) + &line(&event) } else { line(&event) };
        if file.write_all(text.as_bytes()).is_ok() {
            log.bytes += text.len();
            self.loaded().0.write().apply(event);
        }
    }

    fn open(&self) -> Option<File> {
        self.may_store.then(|| File::options().append(true).create(true).open(&self.file).ok()).flatten()
    }

    fn loaded(&self) -> &(RwLock<Totals>, Mutex<Log>) {
        self.loaded.get_or_init(|| {
            let bytes = std::fs::read(&self.file).unwrap_or_default();
            let (mut totals, mut totals_bytes) = (Totals::default(), 0);
            for text in bytes.split(|&it| it == b'\n') {
                match serde_json::from_slice(text) {
                    Ok(Event::Format(later)) if later > FORMAT => return Default::default(),
                    Ok(Event::Totals(stored)) => (totals, totals_bytes) = (stored, text.len()),
                    Ok(event) => totals.apply(event),
                    Err(_) => {}
                }
            }
            (RwLock::new(totals), Mutex::new(Log { file: self.open(), totals_bytes, bytes: bytes.len() }))
        })
    }
}

/// It begins with the line end, so that a line which a crash cut short spoils no other.
fn line(event: &Event) -> String {
    format!("\n{}", serde_json::to_string(event).expect("events have only string keys"))
}

impl Totals {
    fn apply(&mut self, event: Event) {
        match event {
            Event::Format(_) | Event::Totals(_) => {}
            Event::Recall { at, after, notes } => {
                self.searches += u64::from(after == 0);
                let leaders = &notes[..if after == 0 { notes.len().min(LEADERS) } else { 0 }];
                for (rank, path) in notes.iter().enumerate() {
                    let is_leader = rank < leaders.len();
                    let note = self.warm(path, RECALL_WARMTH / (after + rank + 1) as f64, is_leader);
                    (note.recalls, note.recalled_at, note.last_recalled) = (note.recalls + 1, Some(at), Some(at));
                    leaders.iter().filter(|it| is_leader && *it != path).for_each(|it| note.accompany(it));
                }
            }
            Event::Read { at, note: path } => {
                let note = self.warm(&path, 0.0, false);
                note.reads += 1;
                if note.recalled_at.take().is_some_and(|recalled| at - recalled <= READ_FOLLOWS_WITHIN_SECONDS) {
                    self.warm(&path, READ_WARMTH, true);
                }
            }
            Event::Spread(gains) => {
                self.unspread.clear();
                for (path, warmth) in gains {
                    self.warm(&path, warmth, false);
                }
            }
            Event::Watch(notes) => {
                let searches = self.searches;
                notes.into_iter().for_each(|path| self.notes.entry(path).or_default().watched_from = Some(searches));
            }
            Event::Move(from, to) => {
                let Some(note) = self.notes.remove(&from) else { return };
                for (companion, _) in &note.companions {
                    let theirs = self.notes.get_mut(companion).into_iter().flat_map(|it| &mut it.companions);
                    theirs.filter(|it| it.0 == from).for_each(|it| it.0.clone_from(&to));
                }
                if let Some(warmth) = self.unspread.remove(&from) {
                    self.unspread.insert(to.clone(), warmth);
                }
                self.warmth -= self.notes.insert(to, note).map_or(0.0, |gone| gone.warmth);
            }
        }
    }

    fn warm(&mut self, path: &str, warmth: f64, spreads: bool) -> &mut Use {
        if spreads {
            *self.unspread.entry(path.into()).or_default() += warmth;
        }
        self.warmth += warmth;
        let note = self.notes.entry(path.into()).or_default();
        note.warmth += warmth;
        note
    }
}

impl Use {
    /// Misra and Gries's count of the frequent items, in fixed space.
    fn accompany(&mut self, other: &str) {
        if let Some(known) = self.companions.iter_mut().find(|it| it.0 == other) {
            known.1 += 1;
        } else if self.companions.len() < MOST_COMPANIONS {
            self.companions.push((other.into(), 1));
        } else {
            self.companions.iter_mut().for_each(|it| it.1 -= 1);
            self.companions.retain(|it| it.1 > 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Format 1, as it is in users' state folders. A crash has cut one line short.
    const STORED: &str = r#"
{"format":1}
{"totals":{"searches":7,"warmth":1.0,"notes":{"a.md":{"warmth":1.0,"recalls":2,"reads":1,"recalled_at":null,"watched_from":3,"companions":[["b.md",2]]}},"unspread":{}}}
{"recall":{"at":100,"after":0,"notes":["a.md","b.md"]}}
{"read":{"at":101,"no
{"read":{"at":102,"note":"a.md"}}
{"spread":[["c.md",0.25]]}
{"watch":["d.md"]}
{"move":["a.md","z.md"]}"#;

    fn summary(usage: &Usage) -> String {
        let totals = usage.totals();
        let z = &totals.notes["z.md"];
        format!("{} {:.3} {:.2} {} {} {:?}", totals.searches, totals.warmth, z.warmth, z.recalls, z.reads, z.companions)
    }

    #[test]
    fn the_stored_format_reads_as_it_did_and_compacting_keeps_its_totals() {
        let scratch = tempfile::tempdir().unwrap();
        let file = scratch.path().join("usage.jsonl");
        std::fs::write(&file, STORED).unwrap();
        let usage = Usage::new(file.clone(), true);
        assert_eq!(summary(&usage), r#"8 1.825 1.55 3 2 [("b.md", 3)]"#);
        (0..6_000).for_each(|_| usage.recalled(vec!["z.md".into()], 0));
        let before = summary(&usage);
        usage.compact(|_| true).unwrap();
        assert!(std::fs::metadata(&file).unwrap().len() < 1_000);
        assert_eq!(summary(&Usage::new(file, true)), before);
    }

    #[test]
    fn a_log_of_a_later_format_is_left_alone() {
        let scratch = tempfile::tempdir().unwrap();
        let file = scratch.path().join("usage.jsonl");
        std::fs::write(&file, r#"{"format":2}"#).unwrap();
        Usage::new(file.clone(), true).read("a.md");
        assert_eq!(std::fs::read_to_string(file).unwrap(), r#"{"format":2}"#);
    }
}
