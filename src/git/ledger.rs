//! A cache of what each commit did, since Git can only find a file's commits by looking at all of them.
//!
//! It is kept in a file of checksummed batches, each of which takes the ledger from one tip to a later one.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use git2::{Oid, Sort};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::message::{Confirmation, Message, Tie, WEB_CLIENT};
use super::renames;
use super::repo::Repo;
use super::tree::Difference;
use crate::error::Result;
use crate::note::{Version, names, sections};

/// Seeds the checksums, so that a file in another format reads as empty.
const FORMAT: u64 = 3;

/// Which commits a ledger holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// Only what trailers say: checks, reverts, and the note that each write is about. That takes no look at any tree,
    /// so a search can afford it.
    Claims,
    /// Every commit that touches a note or a canvas.
    Touches,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    commit: Box<[u8]>,
    change: Option<Box<str>>,
    pub time: i64,
    pub actor: Box<str>,
    pub session: Option<Box<str>>,
    pub deed: Deed,
    /// Whether an agent made it, and not the person.
    pub is_agents: bool,
    /// The ids of the sections that it wrote.
    pub sections: Box<[Box<str>]>,
    pub reverts: Box<[String]>,
    pub confirms: Box<[Confirmation]>,
    ties: Box<[Tie]>,
    /// By path.
    pub touches: Box<[Touch]>,
}

/// What kind of thing a change did.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Deed {
    Create,
    /// It added or replaced text.
    Write,
    /// It moved or removed a section.
    Restructure,
    /// It saved whatever was in the folder, as any other tool's commit does.
    Save,
    Archive,
    Dream,
    /// Fields, names, checks and reverts.
    Other,
}

impl Deed {
    fn of(message: &Message) -> Self {
        match message.op.as_deref().filter(|_| message.change.is_some()) {
            None | Some("commit" | "checkpoint" | "snapshot" | "sync" | "init") => Self::Save,
            Some("create_note" | "relate" | "review") if message.subject.starts_with("Create ") => Self::Create,
            Some("create_note" | "edit" | "append" | "add_section") => Self::Write,
            Some("remove_section" | "move_section") => Self::Restructure,
            Some("archive_note") => Self::Archive,
            Some("dream") => Self::Dream,
            Some(_) => Self::Other,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Touch {
    pub path: Box<str>,
    /// Where the file was before a rename.
    pub from: Option<Box<str>>,
    pub is_new: bool,
    /// The start of its new blob id.
    version: Option<[u8; 5]>,
}

impl Touch {
    /// False for a removal, and for a change to no file.
    pub fn has_text(&self) -> bool {
        self.version.is_some()
    }

    pub fn has_version(&self, version: Version) -> bool {
        self.version == Some(version.start())
    }
}

impl Entry {
    pub fn of(repo: &Repo, commit: Oid, depth: Depth) -> Result<Self> {
        let (message, time) = repo.message(commit)?;
        let deed = Deed::of(&message);
        let claimed = |(path, _): &(String, _)| Touch {
            path: path.as_str().into(),
            from: message.renames.iter().find(|it| it.1 == *path).map(|it| it.0.as_str().into()),
            is_new: deed == Deed::Create,
            version: None,
        };
        Ok(Self {
            touches: match depth {
                Depth::Touches => touches(repo, commit, &message)?.into(),
                Depth::Claims => {
                    message.notes.first().filter(|_| deed != Deed::Save).map(claimed).into_iter().collect()
                }
            },
            deed,
            is_agents: deed != Deed::Save
                && message.client.as_deref() != Some(WEB_CLIENT)
                && (message.client.is_some() || repo.has_stand_in_author(commit)?),
            sections: message.notes.iter().filter_map(|it| it.1.as_deref().map(Into::into)).collect(),
            commit: commit.as_bytes().into(),
            change: message.change.map(Into::into),
            time,
            actor: message.actor.unwrap_or_default().into(),
            session: message.session.map(Into::into),
            reverts: message.reverts.into(),
            confirms: message.confirms.into(),
            ties: message.ties.into(),
        })
    }

    pub fn touch(&self, path: &str) -> Option<&Touch> {
        let sorted = self.touches.binary_search_by(|it| (*it.path).cmp(path));
        sorted.ok().map(|at| &self.touches[at])
    }

    pub fn commit(&self) -> Oid {
        Oid::from_bytes(&self.commit).expect("the ledger holds whole ids")
    }

    /// The change's id, or for another tool's commit the commit's.
    pub fn id(&self) -> String {
        self.change.as_deref().map_or_else(|| self.commit().to_string(), Into::into)
    }

    /// Whether `id` is the start of the change's id or of the commit's.
    pub fn is_called(&self, id: &str) -> bool {
        let could_be_commit =
            id.get(..2).and_then(|it| u8::from_str_radix(it, 16).ok()) == self.commit.first().copied();
        self.change.as_ref().is_some_and(|it| it.starts_with(id))
            || (could_be_commit && self.commit().to_string().starts_with(id))
    }
}

#[derive(Serialize, Deserialize)]
struct Batch<E> {
    from: Option<String>,
    to: String,
    entries: E,
}

/// Entries are oldest first, and known by their place.
pub struct Ledger {
    depth: Depth,
    file: PathBuf,
    tip: Option<String>,
    pub entries: Vec<Entry>,
    /// The entries that touch each path or rename from it, each with the place of that touch.
    by_path: HashMap<Box<str>, Vec<(u32, u32)>>,
    /// For each change that was reverted, the entries that did it.
    reverters: HashMap<String, Vec<u32>>,
    by_section_hash: HashMap<String, Vec<u32>>,
    ties: OnceLock<Arc<Ties>>,
}

/// By each note's path.
pub type Ties = HashMap<String, Arc<[Tie]>>;

impl Ledger {
    pub fn load(file: PathBuf, depth: Depth) -> Self {
        let bytes = fs::read(&file).unwrap_or_default();
        let mut ledger = Self::empty(file, depth);
        let (mut rest, mut batches) = (&bytes[..], 0);
        while let Some((batch, after)) = read_batch(rest).filter(|it| it.0.from == ledger.tip) {
            ledger.extend(batch.to, batch.entries);
            (rest, batches) = (after, batches + 1);
        }
        if !rest.is_empty() || batches > 1_000 {
            let _ = fs::remove_file(&ledger.file);
            ledger.store(None, 0);
        }
        ledger
    }

    fn empty(file: PathBuf, depth: Depth) -> Self {
        Self {
            depth,
            file,
            tip: None,
            entries: Vec::new(),
            by_path: HashMap::default(),
            reverters: HashMap::default(),
            by_section_hash: HashMap::default(),
            ties: OnceLock::new(),
        }
    }

    /// Takes in the commits up to `tip`, and starts afresh if history was rewritten. Tells how many it read.
    pub fn update(&mut self, repo: &Repo, tip: Option<Oid>) -> Result<usize> {
        if tip.map(|it| it.to_string()) == self.tip {
            return Ok(0);
        }
        let known = self.tip.as_ref().and_then(|it| repo.parse_id(it).ok());
        let known =
            known.filter(|&known| tip.is_some_and(|tip| repo.git.graph_descendant_of(tip, known).unwrap_or(false)));
        if known.is_none() {
            *self = Self::empty(self.file.clone(), self.depth);
            let _ = fs::remove_file(&self.file);
        }
        let Some(tip) = tip else { return Ok(0) };
        let mut walk = repo.git.revwalk()?;
        walk.set_sorting(Sort::TOPOLOGICAL | Sort::TIME)?;
        walk.push(tip)?;
        known.map(|known| walk.hide(known)).transpose()?;
        // Packs store older objects as changes to newer ones, so reading from the newest is much the faster.
        let mut entries = walk.map(|commit| Entry::of(repo, commit?, self.depth)).collect::<Result<Vec<_>>>()?;
        let read = entries.len();
        entries.retain(|it| !(it.touches.is_empty() && it.reverts.is_empty() && it.confirms.is_empty()));
        entries.reverse();
        let (from, first_new) = (self.tip.clone(), self.entries.len());
        self.extend(tip.to_string(), entries);
        self.store(from, first_new);
        Ok(read)
    }

    /// The entries of the note now at `path`, newest first and across renames, each with its path after it.
    pub fn of_note<'a>(&'a self, path: &'a str) -> impl Iterator<Item = (usize, &'a str)> {
        self.touches_of_note(path).map(|(at, touch)| (at, &*touch.path))
    }

    /// The same, each with its touch of that note.
    pub fn touches_of_note<'a>(&'a self, path: &'a str) -> impl Iterator<Item = (usize, &'a Touch)> {
        let mut next = Some((path, self.entries.len()));
        std::iter::from_fn(move || {
            let (path, before) = next.take()?;
            let touching = self.by_path.get(path)?;
            let (at, place) = touching[touching.partition_point(|it| (it.0 as usize) < before).checked_sub(1)?];
            let (at, entry) = (at as usize, &self.entries[at as usize]);
            // Without a touch of its own there, it was another note that left this path.
            let touch =
                Some(&entry.touches[place as usize]).filter(|it| *it.path == *path).or_else(|| entry.touch(path))?;
            next = Some((touch.from.as_deref().unwrap_or(path), at));
            Some((at, touch))
        })
    }

    /// Who last wrote that section of the note at `path`, or any. Another tool's commit counts for all of them.
    pub fn writer<'a>(&'a self, path: &'a str, section: Option<&str>) -> Option<&'a str> {
        let wrote = |entry: &Entry| match (entry.deed, section) {
            (Deed::Write, Some(section)) if entry.sections.is_empty() => section == sections::TOP,
            (Deed::Write, Some(section)) => entry.sections.iter().any(|it| **it == *section),
            (deed, _) => matches!(deed, Deed::Create | Deed::Write | Deed::Save),
        };
        let (at, _) = self.of_note(path).find(|&(at, _)| wrote(&self.entries[at]) && self.reverter(at).is_none())?;
        Some(&self.entries[at].actor)
    }

    /// Where the note that was at `path` after the entry `at` is now.
    pub fn path_now<'a>(&'a self, mut path: &'a str, mut at: usize) -> &'a str {
        loop {
            let later = self.by_path.get(path).into_iter().flatten().map(|it| it.0 as usize).filter(|&it| it > at);
            let moved = |later: usize| {
                Some((later, &*self.entries[later].touches.iter().find(|it| it.from.as_deref() == Some(path))?.path))
            };
            let Some(next) = later.filter_map(moved).next() else { return path };
            (at, path) = next;
        }
    }

    /// Each path that a note has been renamed from, newest first, with where that note is now.
    pub fn former_paths(&self, accepts: impl Fn(&str) -> bool) -> impl Iterator<Item = &str> {
        self.touches_from_newest()
            .filter(move |(_, touch)| touch.from.as_deref().is_some_and(&accepts))
            .map(|(at, touch)| self.path_now(&touch.path, at))
    }

    /// Where the notes are now that have had this version, newest first.
    pub fn paths_with_version<'a>(&'a self, version: &'a str) -> impl Iterator<Item = &'a str> {
        let wanted = u64::from_str_radix(version, 16).unwrap_or_default().to_be_bytes();
        self.touches_from_newest()
            .filter(move |(_, touch)| touch.version.is_some_and(|it| it == wanted[3..]))
            .map(|(at, touch)| self.path_now(&touch.path, at))
    }

    pub fn touches_from_newest(&self) -> impl Iterator<Item = (usize, &Touch)> {
        self.entries.iter().enumerate().rev().flat_map(|(at, entry)| entry.touches.iter().map(move |touch| (at, touch)))
    }

    /// The entry that reverted the entry `at`, and still stands itself.
    pub fn reverter(&self, at: usize) -> Option<usize> {
        if self.reverters.is_empty() {
            return None;
        }
        // A chain of reverts can be long, so they are settled from the newest, without recursion.
        let reverters = |at: usize| {
            self.reverters
                .get(&self.entries[at].id())
                .into_iter()
                .flatten()
                .map(|&it| it as usize)
                .filter(move |&it| it > at)
        };
        let mut involved = std::collections::BTreeSet::new();
        let mut pending = vec![at];
        while let Some(next) = pending.pop() {
            pending.extend(reverters(next).filter(|&it| involved.insert(it)));
        }
        let mut standing = foldhash::HashSet::default();
        for &later in involved.iter().rev() {
            if !reverters(later).any(|it| standing.contains(&it)) {
                standing.insert(later);
            }
        }
        reverters(at).find(|it| standing.contains(it))
    }

    pub fn has_checks(&self) -> bool {
        !self.by_section_hash.is_empty()
    }

    /// The standing checks of a section with this hash, oldest first.
    pub fn checks<'a>(&'a self, hash: &'a str) -> impl Iterator<Item = (&'a Entry, &'a Confirmation)> {
        let standing =
            self.by_section_hash.get(hash).into_iter().flatten().filter(|&&at| self.reverter(at as usize).is_none());
        standing
            .map(|&at| &self.entries[at as usize])
            .flat_map(move |entry| entry.confirms.iter().filter(move |it| it.hash == hash).map(move |it| (entry, it)))
    }

    /// The newest standing tie of each note to each of its symbols.
    pub fn ties(&self) -> Arc<Ties> {
        let gather = || {
            let mut all: HashMap<&str, Vec<Tie>> = HashMap::default();
            for (at, entry) in self.entries.iter().enumerate() {
                for touch in &entry.touches {
                    if let Some(moved) = touch.from.as_deref().and_then(|from| all.remove(from)) {
                        all.insert(&touch.path, moved);
                    } else if touch.is_new {
                        all.remove(&*touch.path);
                    }
                }
                for tie in entry.ties.iter().filter(|_| self.reverter(at).is_none()) {
                    let known = all.entry(&tie.note).or_default();
                    known.retain(|it| it.symbol != tie.symbol);
                    known.push(tie.clone());
                }
            }
            Arc::new(all.into_iter().map(|(path, ties)| (path.to_owned(), ties.into())).collect())
        };
        Arc::clone(self.ties.get_or_init(gather))
    }

    fn extend(&mut self, tip: String, entries: Vec<Entry>) {
        self.ties.take();
        for (at, entry) in (self.entries.len() as u32..).zip(&entries) {
            for (place, touch) in (0..).zip(&entry.touches) {
                for path in touch.from.iter().chain([&touch.path]) {
                    match self.by_path.get_mut(path) {
                        Some(touching) => touching.push((at, place)),
                        None => drop(self.by_path.insert(path.clone(), vec![(at, place)])),
                    }
                }
            }
            entry.reverts.iter().for_each(|id| self.reverters.entry(id.clone()).or_default().push(at));
            entry.confirms.iter().for_each(|it| self.by_section_hash.entry(it.hash.clone()).or_default().push(at));
        }
        self.entries.extend(entries);
        self.tip = Some(tip);
    }

    /// A ledger that cannot be stored only costs the next process some time.
    fn store(&self, from: Option<String>, first: usize) {
        let Some(to) = self.tip.clone() else { return };
        let batch =
            postcard::to_stdvec(&Batch { from, to, entries: &self.entries[first..] }).expect("a batch is plain data");
        let frame = [&(batch.len() as u64).to_le_bytes()[..], &xxh3_64_with_seed(&batch, FORMAT).to_le_bytes(), &batch]
            .concat();
        let _ = self.file.parent().map(fs::create_dir);
        let _ = File::options().append(true).create(true).open(&self.file).and_then(|mut it| it.write_all(&frame));
    }
}

fn read_batch(bytes: &[u8]) -> Option<(Batch<Vec<Entry>>, &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (checksum, rest) = rest.split_first_chunk()?;
    let (batch, rest) = rest.split_at_checked(usize::try_from(u64::from_le_bytes(*length)).ok()?)?;
    (xxh3_64_with_seed(batch, FORMAT) == u64::from_le_bytes(*checksum))
        .then(|| Some((postcard::from_bytes(batch).ok()?, rest)))?
}

/// What a commit did to notes and canvases. A merge did only what neither parent has.
fn touches(repo: &Repo, commit: Oid, message: &Message) -> Result<Vec<Touch>> {
    let parents = repo.parents(commit)?;
    let mut differences = repo.differences(parents.first().copied(), commit)?;
    differences.retain(|it| names::has_text(&it.path) && it.old.or(it.new).is_some_and(|it| it.is_file()));
    for &other in parents.iter().skip(1) {
        differences.retain(|it| repo.blob_at(Some(other), &it.path).is_ok_and(|theirs| theirs != it.new));
    }
    // rootnote's own operations record every rename that they make.
    let may_guess = message.change.is_none() || matches!(message.op.as_deref(), Some("commit" | "checkpoint" | "sync"));
    let origins = renames::find(repo, &differences, &message.renames, may_guess);
    let moved: foldhash::HashSet<_> = origins.values().collect();
    let touch = |it: &Difference| Touch {
        path: it.path.as_str().into(),
        from: origins.get(it.path.as_str()).map(|&from| from.into()),
        is_new: it.old.is_none() && !origins.contains_key(it.path.as_str()),
        version: it.new.and_then(|blob| blob.id.as_bytes().first_chunk().copied()),
    };
    let mut touches: Vec<_> = differences.iter().filter(|it| !moved.contains(&it.path.as_str())).map(touch).collect();
    // A check changes no file.
    if touches.is_empty() && parents.len() < 2 {
        touches.extend(message.notes.iter().map(|(path, _)| Touch {
            path: path.as_str().into(),
            from: None,
            is_new: false,
            version: None,
        }));
    }
    touches.sort_by(|a, b| a.path.cmp(&b.path));
    touches.dedup();
    Ok(touches)
}
