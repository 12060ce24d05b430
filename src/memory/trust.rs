//! Trust: whether the symbols that a note describes are still as they were.
//!
//! A write records the state of each in its commit. For a `symbols` field that an editor wrote, this machine records
//! the state that it first sees.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Knowledge;
use super::ties::{self, Fate};
use super::usage::Use;
use crate::code::{Named, Program};
use crate::error::Result;
use crate::git::message::Tie;
use crate::git::{Shared, Source};
use crate::note::{Note, Version, names};
use crate::search::{Drift, Trusted};
use crate::vault::{settings, stored};

const LOSS: f64 = 0.3;
const LEAST_TRUST: f64 = 0.1;
const GAIN_BY_READ: f64 = 0.01;
const GAIN_BY_RECALL: f64 = 0.002;
/// Use alone never makes up for a change.
const GREATEST_GAIN: f64 = 0.2;
const MOST_TIES: usize = 50;

/// What this machine has seen. This is a stored format.
#[derive(Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    /// By note.
    first_seen: BTreeMap<String, Vec<Tie>>,
    /// By note: a hash of how its code has drifted, and how much it had been used when that was first seen.
    drifts: BTreeMap<String, (u64, f64)>,
}

pub struct Sightings {
    file: PathBuf,
    may_store: bool,
    stored: Mutex<Option<Stored>>,
    looked_at: Mutex<LookedAt>,
}

/// The notes with a `symbols` field, as they last were held against these checkouts.
#[derive(Default)]
struct LookedAt {
    checkouts: Vec<Named>,
    /// The index's generation, and the key of the scope that saw it.
    state: Option<(u32, u64)>,
    versions: HashMap<String, Version>,
}

impl Sightings {
    pub(super) fn new(file: PathBuf, may_store: bool) -> Self {
        Self { file, may_store, stored: Mutex::default(), looked_at: Mutex::default() }
    }

    fn with<T>(&self, work: impl FnOnce(&mut Stored) -> T) -> Result<T> {
        let mut slot = self.stored.lock();
        let loaded = slot.take().map_or_else(|| stored::load(&self.file), Ok)?;
        Ok(work(slot.insert(loaded)))
    }

    fn change(&self, change: impl FnOnce(&mut Stored)) -> Result<()> {
        self.with(|stored| {
            change(stored);
            if self.may_store { settings::save(&self.file, &stored::to_text(stored)) } else { Ok(()) }
        })?
    }

    pub fn moved(&self, from: &str, to: &str) -> Result<()> {
        if !self.with(|it| it.first_seen.contains_key(from) || it.drifts.contains_key(from))? {
            return Ok(());
        }
        self.change(|Stored { first_seen, drifts }| {
            first_seen.remove(from).map(|it| first_seen.insert(to.into(), it));
            drifts.remove(from).map(|it| drifts.insert(to.into(), it));
        })
    }
}

/// Gives a checkout's program, unless it cannot be had now.
pub type Open<'a> = Box<dyn Fn(&Named) -> Option<Arc<Program>> + 'a>;

/// Judges notes for one request. A checkout is opened only once a note is tied to it.
pub struct Trust<'a> {
    knowledge: &'a Knowledge<'a>,
    checkouts: Vec<Named>,
    /// The place of the one that the caller works in.
    own: Option<usize>,
    open: Open<'a>,
    programs: Vec<OnceCell<Option<Arc<Program>>>>,
    recorded: OnceCell<HashMap<String, Arc<[Tie]>>>,
    verdicts: RefCell<HashMap<String, Trusted>>,
}

impl<'a> Trust<'a> {
    pub fn new(
        knowledge: &'a Knowledge<'a>,
        (checkouts, own): (Vec<Named>, Option<usize>),
        open: Open<'a>,
    ) -> Result<Self> {
        let programs = vec![OnceCell::new(); checkouts.len()];
        let trust =
            Self { knowledge, checkouts, own, open, programs, recorded: OnceCell::new(), verdicts: RefCell::default() };
        if !trust.checkouts.is_empty() {
            trust.look_at_fields()?;
        }
        Ok(trust)
    }

    /// Empty for a note that is tied to no code here.
    pub fn of(&self, path: &str) -> Result<Trusted> {
        if self.checkouts.is_empty() {
            return Ok(Trusted::default());
        }
        if let Some(known) = self.verdicts.borrow().get(path) {
            return Ok(known.clone());
        }
        let verdict = self.judge(path)?;
        self.verdicts.borrow_mut().insert(path.into(), verdict.clone());
        Ok(verdict)
    }

    /// The notes whose code has changed, by path.
    pub fn drifted(&self) -> Result<Vec<(String, Trusted)>> {
        let notes = if self.checkouts.is_empty() { Vec::new() } else { self.knowledge.notes()? };
        let judged = notes.into_iter().map(|it| Ok((it.path.to_owned(), self.judge(it.path)?)));
        judged.filter(|it: &Result<(_, Trusted)>| !it.as_ref().is_ok_and(|it| it.1.drift.is_empty())).collect()
    }

    /// What a write of `note` to `path` records: its new ties or, if it `renews` them, all. Also a word on any entry of
    /// its `symbols` field that fits no one symbol.
    pub fn to_record(&self, path: &str, note: &Note<'_>, renews: bool) -> Result<(Vec<Tie>, Option<String>)> {
        if self.checkouts.is_empty() {
            return Ok((Vec::new(), None));
        }
        let (known, mut recorded, mut warning) = (self.ties(path)?, Vec::new(), None);
        for (name, is_in_field) in ties::mentions(note) {
            let tie = match known.iter().find(|it| it.symbol == name) {
                Some(_) if !renews => continue,
                Some(tie) => self.program_of(tie).map(|it| ties::renewed(&it, tie)),
                None => self
                    .tie(&name, is_in_field)
                    .inspect_err(|why| {
                        let name = names::shorten(&name, 80);
                        warning =
                            warning.take().or(is_in_field.then(|| format!("`symbols` names \"{name}\", which {why}.")));
                    })
                    .ok(),
            };
            recorded.extend(tie.filter(|_| recorded.len() < MOST_TIES).map(|it| Tie { note: path.into(), ..it }));
        }
        Ok((recorded, warning))
    }

    /// A name in backticks is looked for in the caller's checkout, and one in the field in the others too.
    fn tie(&self, name: &str, is_in_field: bool) -> Result<Tie, &'static str> {
        let among = |places: std::ops::Range<usize>| {
            ties::to(&places.filter_map(|at| self.program(at)).collect::<Vec<_>>(), name, is_in_field)
        };
        match self.own.map(|at| among(at..at + 1)) {
            Some(own) if own.is_ok() || !is_in_field => own,
            _ => among(0..self.checkouts.len()),
        }
    }

    fn judge(&self, path: &str) -> Result<Trusted> {
        let mut fates: Vec<_> =
            self.ties(path)?.into_iter().filter_map(|tie| Some((self.program_of(&tie)?, tie))).collect();
        if !fates.is_empty() {
            // A tie ends when the note no longer names its symbol.
            let text = self.knowledge.snapshot.vault.read(path).unwrap_or_default();
            fates.retain(|it| text.contains(&it.1.symbol));
        }
        let (mut drift, mut states) = (Vec::new(), Vec::new());
        for (program, tie) in &fates {
            let (change, file, line, state) = match ties::fate(program, tie) {
                Fate::Stands => continue,
                Fate::Changed(at, state) => ("changed", Some(at.0), Some(program.symbol(at).line), state),
                Fate::Removed(file) => ("removed", file, None, 0),
            };
            let (repo, path) = (program.name.clone(), file.map(|it| program.path(it).to_owned()));
            if !drift.iter().any(|it: &Drift| line.is_some() && (&it.repo, &it.path, it.line) == (&repo, &path, line)) {
                drift.push(Drift { symbol: tie.symbol.clone(), change: change.into(), repo, path, line });
                states.extend([tie.state, state]);
            }
        }
        let gain = if drift.is_empty() {
            0.0
        } else {
            self.gain(path, xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(&states)))?
        };
        let trust = (1.0 - LOSS * drift.len() as f64).max(LEAST_TRUST) + gain;
        Ok(Trusted { trust: (!fates.is_empty()).then_some((trust * 1e3).round() / 1e3), drift })
    }

    /// By the note's use since its code came to be as `drift` says.
    fn gain(&self, path: &str, drift: u64) -> Result<f64> {
        let memory = self.knowledge.memory;
        let by_use = |it: &Use| GAIN_BY_READ * f64::from(it.reads) + GAIN_BY_RECALL * f64::from(it.recalls);
        let used = memory.usage.totals().notes.get(path).map_or(0.0, by_use);
        match memory.sightings.with(|it| it.drifts.get(path).copied())? {
            Some((known, before)) if known == drift => Ok((used - before).clamp(0.0, GREATEST_GAIN)),
            _ => {
                // A full disk must not fail a search.
                let _ = memory.sightings.change(|it| it.drifts.extend([(path.into(), (drift, used))]));
                Ok(0.0)
            }
        }
    }

    /// What commits have recorded comes first.
    fn ties(&self, path: &str) -> Result<Vec<Tie>> {
        let mut ties = self.recorded().get(path).map(|it| it.to_vec()).unwrap_or_default();
        for seen in self.knowledge.memory.sightings.with(|it| it.first_seen.get(path).cloned())?.into_iter().flatten() {
            ties.extend(ties.iter().all(|it| it.symbol != seen.symbol).then_some(seen));
        }
        ties.retain(|it| it.state != Tie::ENDED);
        Ok(ties)
    }

    /// By the note's path. A repository that cannot be read has none.
    fn recorded(&self) -> &HashMap<String, Arc<[Tie]>> {
        self.recorded.get_or_init(|| {
            let (catalog, repos) = (&self.knowledge.snapshot.catalog, self.knowledge.repos);
            let folders = [""]
                .into_iter()
                .chain(catalog.repositories().unwrap_or_default().into_iter().filter(|it| !it.is_empty()));
            folders.filter_map(|it| self.recorded_in(&*repos.at(it)?).ok()).flatten().collect()
        })
    }

    fn recorded_in(&self, shared: &Shared) -> Result<Vec<(String, Arc<[Tie]>)>> {
        let mut all = Vec::new();
        for (inside, ties) in shared.with_ledger(Source::Claims, |_, ledger| Ok(ledger.ties()))?.iter() {
            let Some(path) = shared.place.in_vault(inside) else { continue };
            if self.knowledge.snapshot.catalog.at(&path)?.is_some() {
                all.push((path, Arc::clone(ties)));
            } else if self.knowledge.snapshot.scope.contains(&path) {
                // Only the whole history shows a rename by another tool. What was recorded since then replaces these.
                let now = shared.with_ledger(Source::Branch, |_, ledger| {
                    Ok(ledger.former_paths(|it| it == inside).next().map(str::to_owned))
                })?;
                all.splice(..0, now.and_then(|it| shared.place.in_vault(&it)).map(|path| (path, Arc::clone(ties))));
            }
        }
        Ok(all)
    }

    /// Records the symbols that `symbols` fields name and no commit has recorded.
    fn look_at_fields(&self) -> Result<()> {
        let (snapshot, sightings) = (self.knowledge.snapshot, &self.knowledge.memory.sightings);
        let Some(mut looked_at) = sightings.looked_at.try_lock() else { return Ok(()) };
        let LookedAt { checkouts, state, versions } = &mut *looked_at;
        if *checkouts != self.checkouts {
            (*checkouts, *state, *versions) = (self.checkouts.clone(), None, HashMap::default());
        }
        let now = (snapshot.text().generation, snapshot.scope.key());
        if state.replace(now) == Some(now) {
            return Ok(());
        }
        let mut seen = Vec::new();
        for id in
            snapshot.text().notes_where(ties::FIELD, |_| true)?.into_iter().filter(|&id| snapshot.catalog.shows(id))
        {
            let file = snapshot.catalog.file(id)?;
            if versions.insert(file.path.clone(), file.version) != Some(file.version) {
                let (text, known) = (snapshot.vault.read(&file.path).unwrap_or_default(), self.ties(&file.path)?);
                let named = ties::mentions(&Note::parse_for(snapshot.catalog.app, &file.path, &text));
                let new =
                    named.into_iter().filter(|it| it.1 && known.iter().all(|tie| tie.symbol != it.0)).take(MOST_TIES);
                seen.extend(new.filter_map(|it| self.tie(&it.0, true).ok()).map(|it| (file.path.clone(), it)));
            }
        }
        if self.programs.iter().any(|it| it.get().is_some_and(Option::is_none)) {
            checkouts.clear();
        }
        if !seen.is_empty() {
            let _ = sightings
                .change(|it| seen.into_iter().for_each(|(path, tie)| it.first_seen.entry(path).or_default().push(tie)));
        }
        Ok(())
    }

    fn program_of(&self, tie: &Tie) -> Option<Arc<Program>> {
        self.program(self.checkouts.iter().position(|it| ties::hash(&it.name) == tie.checkout)?)
    }

    fn program(&self, at: usize) -> Option<Arc<Program>> {
        self.programs[at].get_or_init(|| (self.open)(&self.checkouts[at])).clone()
    }
}
