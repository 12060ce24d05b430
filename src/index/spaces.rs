//! Whose vectors answer, and the switch to another model's.
//!
//! Each model's vectors have a folder of their own, named by its pack's digest. A query is embedded by the model
//! whose vectors it is compared with, so two models never meet.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::lmdb::Access;
use super::{Backlog, Coverage, Index, Vectors};
use crate::embed::{Model, ModelFiles, Pack};
use crate::error::{Error, Result};
use crate::vault::settings;

const RECORD: &str = "models.json";
const FOLDER_PREFIX: &str = "vectors-";
const PASSAGES_PER_FAILURE: usize = 200;

/// One model's vectors, and the model once it is loaded.
pub struct Space {
    pub pack: Pack,
    digest: String,
    pub vectors: Arc<Vectors>,
    backlog: OnceLock<Arc<Backlog>>,
    /// Held while the model loads. Keeps why it last failed to.
    load_failure: Mutex<Option<Error>>,
}

pub struct Spaces {
    index: Arc<Index>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// `None` until a model is first offered.
    serving: Option<Arc<Space>>,
    /// Takes over once it has a vector for every passage.
    next: Option<Arc<Space>>,
    /// By digest, every store that has been opened. A request may still be using one that was replaced.
    opened: Vec<(String, Weak<Vectors>)>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    serving: Pack,
    next: Option<Pack>,
}

impl Space {
    pub fn loaded(&self) -> Option<&Arc<Backlog>> {
        self.backlog.get()
    }

    /// Why the model last failed to load, unless it is being loaded now.
    pub fn load_failure(&self) -> Option<Error> {
        self.load_failure.try_lock()?.clone()
    }
}

impl Spaces {
    pub fn open(index: &Arc<Index>) -> Result<Self> {
        let spaces = Self { index: Arc::clone(index), state: Mutex::default() };
        let record = fs::read(spaces.file(RECORD)).ok().and_then(|it| serde_json::from_slice::<Record>(&it).ok());
        let is_valid = |it: &Record| it.next.iter().chain([&it.serving]).all(|pack| pack.validate("it").is_ok());
        if let Some(Record { serving, next }) = record.filter(is_valid) {
            let mut state = spaces.state.lock();
            state.serving = Some(spaces.open_space(&mut state, serving)?);
            state.next = next.map(|pack| spaces.open_space(&mut state, pack)).transpose()?;
            spaces.discard_others(&state);
        }
        Ok(spaces)
    }

    /// The serving space, then the next one.
    pub fn all(&self) -> Vec<Arc<Space>> {
        let state = self.state.lock();
        state.serving.iter().chain(&state.next).cloned().collect()
    }

    /// The space that answers, now that the machine's choice is known to be `chosen`.
    ///
    /// Another model takes over only after [`Self::begin_switch`], unless there are no vectors to lose.
    pub fn serving(&self, chosen: Option<&Pack>) -> Result<Option<Arc<Space>>> {
        let mut state = self.state.lock();
        let before = (state.serving.clone(), state.next.clone());
        let is_current = |space: &Option<Arc<Space>>| space.as_ref().is_some_and(|it| Some(&it.pack) == chosen);
        if self.index.access == Access::Onlooker || (is_current(&state.serving) && state.next.is_none()) {
            return Ok(before.0);
        }
        if let Some(chosen) = chosen.filter(|_| !is_current(&state.next)) {
            let digest = chosen.digest();
            let continues = state.next.take().is_some_and(|it| it.digest == digest);
            if state.serving.as_ref().is_none_or(|it| it.digest == digest || it.vectors.len() == 0) {
                if !is_current(&state.serving) {
                    state.serving = Some(self.open_space(&mut state, chosen.clone())?);
                }
            } else if continues {
                state.next = Some(self.open_space(&mut state, chosen.clone())?);
            }
        }
        if let Some(next) = &state.next
            && self.index.age().is_some()
            && self.is_complete(next, state.serving.as_deref())?
        {
            state.serving = state.next.take();
        }
        let address = |space: &Option<Arc<Space>>| space.as_ref().map(Arc::as_ptr);
        if (address(&before.0), address(&before.1)) != (address(&state.serving), address(&state.next)) {
            self.save(&state)?;
            // Ending a backlog waits for its workers, and every request takes this lock.
            parking_lot::MutexGuard::unlocked(&mut state, || drop(before));
            self.discard_others(&state);
        }
        Ok(state.serving.clone())
    }

    /// The space of `chosen`, which is built beside the serving one unless it is that.
    pub fn begin_switch(&self, chosen: &Pack) -> Result<Arc<Space>> {
        if let Some(serving) = self.serving(Some(chosen))?.filter(|it| it.pack == *chosen) {
            return Ok(serving);
        }
        let mut state = self.state.lock();
        if let Some(next) = state.next.clone().filter(|it| it.pack == *chosen) {
            return Ok(next);
        }
        let next = self.open_space(&mut state, chosen.clone())?;
        state.next = Some(Arc::clone(&next));
        self.save(&state).map(|()| next)
    }

    /// The space's model and backlog. The model's files are looked for in the same places as `offered`.
    pub fn load(&self, space: &Space, offered: &ModelFiles) -> Result<Arc<Backlog>> {
        let mut failure = space.load_failure.lock();
        if let Some(loaded) = space.loaded() {
            return Ok(Arc::clone(loaded));
        }
        let model = Model::load(&offered.with(space.pack.clone())).map_err(|error| {
            let switch =
                format!("Run `rootnote embed --reembed` to move from {} to {}", space.pack.name, offered.pack.name);
            if space.pack == offered.pack { error } else { Error { next: switch, ..error } }
        });
        crate::system::return_free_memory();
        *failure = model.as_ref().err().cloned();
        let backlog = Backlog::start(Arc::clone(&self.index), Arc::new(model?), Arc::clone(&space.vectors));
        Ok(Arc::clone(space.backlog.get_or_init(|| Arc::new(backlog))))
    }

    /// Ends the embedding threads, and closes the stores.
    pub fn close(&self) {
        let state = std::mem::take(&mut *self.state.lock());
        drop(state);
    }

    /// Whether `next` can take over without making more than the odd passage harder to find.
    fn is_complete(&self, next: &Space, serving: Option<&Space>) -> Result<bool> {
        let snapshot = self.index.snapshot()?;
        let Coverage { passages, missing, failed } = Coverage::of(snapshot.text(), &next.vectors)?;
        let failed_before =
            serving.map(|it| Coverage::of(snapshot.text(), &it.vectors)).transpose()?.map_or(0, |it| it.failed);
        Ok(missing == 0 && failed <= failed_before + passages / PASSAGES_PER_FAILURE)
    }

    fn open_space(&self, state: &mut State, pack: Pack) -> Result<Arc<Space>> {
        let digest = pack.digest();
        state.opened.retain(|it| it.1.strong_count() > 0);
        let vectors = match state.opened.iter().find(|it| it.0 == digest).and_then(|it| it.1.upgrade()) {
            Some(open) => open,
            None => {
                Arc::new(Vectors::open(&self.file(&format!("{FOLDER_PREFIX}{digest}")), pack.width, self.index.access)?)
            }
        };
        state.opened.push((digest.clone(), Arc::downgrade(&vectors)));
        Ok(Arc::new(Space { pack, digest, vectors, backlog: OnceLock::new(), load_failure: Mutex::default() }))
    }

    fn save(&self, state: &State) -> Result<()> {
        let Some(serving) = &state.serving else { return Ok(()) };
        let record = Record { serving: serving.pack.clone(), next: state.next.as_ref().map(|it| it.pack.clone()) };
        settings::save(&self.file(RECORD), &serde_json::json!(record).to_string())
    }

    /// Removes the vectors that nothing has open. What is left goes the next time.
    fn discard_others(&self, state: &State) {
        discard_vectors(&self.index, |digest| state.opened.iter().any(|it| it.0 == digest && it.1.strong_count() > 0));
    }

    fn file(&self, name: &str) -> PathBuf {
        self.index.vault.cache_folder().join(name)
    }
}

impl Backlog {
    /// For an index that only ever has the vectors of a model that another has loaded.
    pub fn for_model(index: &Arc<Index>, model: &Arc<Model>) -> Result<Self> {
        let (cache, digest) = (index.vault.cache_folder(), model.pack().digest());
        discard_vectors(index, |it| it == digest);
        let vectors = Vectors::open(&cache.join(format!("{FOLDER_PREFIX}{digest}")), model.pack().width, index.access)?;
        Ok(Self::start(Arc::clone(index), Arc::clone(model), Arc::new(vectors)))
    }
}

fn discard_vectors(index: &Index, keeps: impl Fn(&str) -> bool) {
    let entries = fs::read_dir(index.vault.cache_folder()).into_iter().flatten().flatten();
    for entry in entries.filter(|_| index.access == Access::Owner) {
        if entry.file_name().to_string_lossy().strip_prefix(FOLDER_PREFIX).is_some_and(|it| !keeps(it)) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
