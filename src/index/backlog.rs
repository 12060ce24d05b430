//! Fills in the vectors that passages lack: just-saved notes at once, and the rest in the background.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use parking_lot::{Condvar, Mutex};

use super::coverage::{self, Coverage};
use super::planter::Planter;
use super::vectors::{VectorKey, key_of};
use super::{Index, Progress, Stage, Vectors};
use crate::embed::{Model, Vector};
use crate::error::{Error, Result};
use crate::note::Version;
use crate::system;

/// Up to this many passages are embedded on the spot, by the session that answers queries.
const FEW: usize = 48;
/// How much work an interruption can lose.
const STORE_EVERY: Duration = Duration::from_millis(700);
/// Assumed until it has been measured.
const PASSAGES_A_SECOND_AND_CORE: f64 = 180.0;
/// Unused vectors stay up to this many, plus as many as are in use: a branch may be checked out again.
const UNUSED_ALLOWANCE: usize = 2_000;

/// The thread that embeds what is missing, in rounds. Dropping it stores what is done and ends the thread.
pub struct Backlog {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
    pub planter: Planter,
}

struct Shared {
    index: Arc<Index>,
    model: Arc<Model>,
    vectors: Arc<Vectors>,
    state: Mutex<State>,
    state_changed: Condvar,
    /// Held while just-saved notes are embedded, so that a request waits for them and does not repeat them.
    catching_up: Mutex<()>,
    /// Tells the workers of this round to stop.
    interrupt: AtomicBool,
    tokens: AtomicUsize,
}

#[derive(Default)]
struct State {
    /// Requests for a round are numbered. `served` is the last one made before a round that has finished.
    requested: u64,
    served: u64,
    /// How many callers wait for the round. While any does, it runs at normal priority.
    waiting: usize,
    is_hurried: bool,
    is_stopping: bool,
    failure: Option<Error>,
    passages_a_second: Option<f64>,
    progress: Option<Progress>,
}

impl Backlog {
    pub fn start(index: Arc<Index>, model: Arc<Model>, vectors: Arc<Vectors>) -> Self {
        let shared = Arc::new(Shared {
            index,
            model,
            vectors,
            state: Mutex::default(),
            state_changed: Condvar::new(),
            catching_up: Mutex::default(),
            interrupt: AtomicBool::new(false),
            tokens: AtomicUsize::new(0),
        });
        let for_thread = Arc::clone(&shared);
        Self { shared, thread: Some(std::thread::spawn(move || for_thread.run())), planter: Planter::default() }
    }

    pub fn model(&self) -> &Arc<Model> {
        &self.shared.model
    }

    pub fn vectors(&self) -> &Arc<Vectors> {
        &self.shared.vectors
    }

    /// Embeds the few passages of the notes that were just saved, on this thread.
    pub fn catch_up(&self) -> Result<()> {
        self.shared.catch_up()
    }

    /// Asks for a round in the background.
    pub fn wake(&self) {
        self.shared.state.lock().requested += 1;
        self.shared.state_changed.notify_all();
    }

    /// Runs a round at full speed and waits for it, or for `patience`.
    pub fn finish(&self, patience: Option<Duration>) -> Result<()> {
        let mut state = self.shared.state.lock();
        state.requested += 1;
        state.waiting += 1;
        let request = state.requested;
        if !state.is_hurried {
            self.shared.interrupt.store(true, Ordering::Relaxed);
        }
        self.shared.state_changed.notify_all();
        let is_pending = |state: &mut State| state.served < request && !state.is_stopping;
        match patience {
            Some(patience) => drop(self.shared.state_changed.wait_while_for(&mut state, is_pending, patience)),
            None => self.shared.state_changed.wait_while(&mut state, is_pending),
        }
        state.waiting -= 1;
        let interruption = state.is_stopping.then(Error::interrupted);
        interruption.or(state.failure.clone()).map_or(Ok(()), Err)
    }

    /// How long this many passages would take, at the pace of `backlog` if it has shown one.
    pub fn time_for(backlog: Option<&Self>, passages: usize) -> Duration {
        let measured = backlog.and_then(|it| it.shared.state.lock().passages_a_second);
        let pace =
            measured.unwrap_or(PASSAGES_A_SECOND_AND_CORE * backlog.map_or(2, |it| it.model().most_workers()) as f64);
        Duration::from_secs_f64(passages as f64 / pace.max(1.0))
    }

    pub fn progress(&self) -> Option<Progress> {
        self.shared.state.lock().progress
    }

    /// Why the last round stopped short.
    pub fn failure(&self) -> Option<Error> {
        self.shared.state.lock().failure.clone()
    }

    /// How many tokens of passages the model has read in this process.
    pub fn tokens(&self) -> usize {
        self.shared.tokens.load(Ordering::Relaxed)
    }

    /// Ends the round, and releases whoever waits for it.
    pub fn stop(&self) {
        self.planter.stop();
        self.shared.state.lock().is_stopping = true;
        self.shared.interrupt.store(true, Ordering::Relaxed);
        self.shared.state_changed.notify_all();
    }
}

impl Drop for Backlog {
    fn drop(&mut self) {
        self.stop();
        self.thread.take().map(JoinHandle::join);
    }
}

impl Shared {
    fn run(&self) {
        loop {
            let mut state = self.state.lock();
            self.state_changed.wait_while(&mut state, |it| it.served == it.requested && !it.is_stopping);
            if state.is_stopping {
                return;
            }
            state.is_hurried = state.waiting > 0;
            self.interrupt.store(false, Ordering::Relaxed);
            let (request, is_hurried) = (state.requested, state.is_hurried);
            drop(state);

            let outcome = system::contain_panic(|| self.round(is_hurried));
            let mut state = self.state.lock();
            if outcome.is_err() || !self.interrupt.load(Ordering::Relaxed) {
                state.served = request;
            }
            (state.failure, state.progress, state.is_hurried) = (outcome.err(), None, false);
            self.state_changed.notify_all();
        }
    }

    fn round(&self, is_hurried: bool) -> Result<()> {
        self.catch_up()?;
        let snapshot = self.index.snapshot()?;
        let unembedded = coverage::unembedded(snapshot.text(), &self.vectors)?;
        let missing: usize = unembedded.iter().map(|it| it.1).sum();
        let mut notes: Vec<_> = unembedded.iter().map(|it| snapshot.catalog.file(it.0)).collect::<Result<_>>()?;
        drop(snapshot);
        notes.sort_by_key(|file| std::cmp::Reverse(file.stamp.modified));
        let passages = self.unembedded_passages(notes.into_iter().map(|file| file.path));
        if missing <= FEW {
            self.embed_here(passages)?;
        } else {
            let embedded = self.embed_in_bulk(passages, missing, is_hurried);
            system::return_free_memory();
            embedded?;
        }
        if missing > 0 { self.drop_unused() } else { Ok(()) }
    }

    fn catch_up(&self) -> Result<()> {
        let _one_at_a_time = self.catching_up.lock();
        let saved = std::mem::take(&mut *self.index.just_saved.lock());
        if saved.is_empty() {
            return Ok(());
        }
        let snapshot = self.index.snapshot()?;
        let paths: Vec<_> =
            saved.iter().rev().filter_map(|&id| snapshot.catalog.path(id).ok()).map(str::to_owned).collect();
        drop(snapshot);
        self.embed_here(self.unembedded_passages(paths.into_iter()).take(FEW))
    }

    /// Each distinct text of these notes that has no vector. A note that cannot be read is left to the next refresh.
    fn unembedded_passages(&self, paths: impl Iterator<Item = String>) -> impl Iterator<Item = (VectorKey, String)> {
        let app = self.index.snapshot().map(|it| it.catalog.app).unwrap_or_default();
        let texts_of = move |path: String| -> Vec<String> {
            let Ok(text) = self.index.vault.read(&path) else { return Vec::new() };
            let (content, _) = self.index.vault.content(&path, Version::default(), text);
            let note = content.parse(app, &path);
            note.readings(&note.passages()).into_iter().map(|it| it.prose).collect()
        };
        let mut seen = HashSet::default();
        let keyed = paths.flat_map(texts_of).map(|prose| (key_of(&prose), prose));
        keyed.filter(move |(key, _)| !self.vectors.contains(*key) && seen.insert(*key))
    }

    fn embed_here(&self, passages: impl Iterator<Item = (VectorKey, String)>) -> Result<()> {
        let (keys, passages): (Vec<_>, Vec<_>) = passages.unzip();
        let (mut worker, mut vectors) = (self.model.here(), Vec::new());
        for batch in passages.chunks(self.model.batch_size()) {
            vectors.extend(worker.embed(batch)?);
        }
        self.tokens.fetch_add(worker.tokens, Ordering::Relaxed);
        self.vectors.append(keys.into_iter().zip(vectors).collect())
    }

    /// Workers only compute. This thread stores their results, so that none of them holds a lock that a query
    /// needs while it is put aside for that query.
    fn embed_in_bulk(
        &self,
        passages: impl Iterator<Item = (VectorKey, String)> + Send,
        total: usize,
        is_hurried: bool,
    ) -> Result<()> {
        let (passages, finished) = (Mutex::new(passages), Mutex::new(Vec::new()));
        let (alive, all_ended) = std::sync::mpsc::channel::<()>();
        let work = |_alive| -> Result<()> {
            if !is_hurried {
                system::run_only_when_idle();
            }
            let mut worker = self.model.worker()?;
            while !self.interrupt.load(Ordering::Relaxed) {
                let (keys, batch): (Vec<_>, Vec<_>) = passages.lock().by_ref().take(self.model.batch_size()).unzip();
                if batch.is_empty() {
                    break;
                }
                let vectors = worker.embed(&batch).inspect_err(|_| self.interrupt.store(true, Ordering::Relaxed))?;
                self.tokens.fetch_add(std::mem::take(&mut worker.tokens), Ordering::Relaxed);
                finished.lock().extend(keys.into_iter().zip(vectors));
            }
            Ok(())
        };
        self.state.lock().progress = Some(Progress { stage: Stage::Embedding, done: 0, total });
        std::thread::scope(|scope| {
            let workers: Vec<_> = std::iter::repeat_n(alive, self.model.most_workers().min(total.div_ceil(FEW)))
                .map(|alive| scope.spawn(|| work(alive)))
                .collect();
            let started = Instant::now();
            loop {
                let is_running = all_ended.recv_timeout(STORE_EVERY) == Err(std::sync::mpsc::RecvTimeoutError::Timeout);
                let batch = std::mem::take(&mut *finished.lock());
                self.store(batch, total, started).inspect_err(|_| self.interrupt.store(true, Ordering::Relaxed))?;
                if !is_running {
                    break;
                }
            }
            workers
                .into_iter()
                .try_for_each(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }

    fn store(&self, batch: Vec<(VectorKey, Option<Vector>)>, total: usize, started: Instant) -> Result<()> {
        self.vectors.append(batch)?;
        self.catch_up()?;
        let done = total.saturating_sub(Coverage::of(self.index.snapshot()?.text(), &self.vectors)?.missing);
        let mut state = self.state.lock();
        state.progress = Some(Progress { stage: Stage::Embedding, done, total });
        if done > 4 * FEW {
            state.passages_a_second = Some(done as f64 / started.elapsed().as_secs_f64());
        }
        // The caller who waited has left, so the rest goes on at low priority.
        if state.is_hurried && state.waiting == 0 {
            self.interrupt.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    fn drop_unused(&self) -> Result<()> {
        let snapshot = self.index.snapshot()?;
        if self.vectors.len() <= 2 * snapshot.text().passages + UNUSED_ALLOWANCE {
            return Ok(());
        }
        let mut used = HashSet::default();
        for part in &snapshot.text().parts {
            used.extend(part.live_runs().flat_map(|(_, run)| run.passages.clone()).map(|it| part.vector_key(it)));
        }
        self.vectors.retain(|key, _| used.contains(&key))
    }
}
