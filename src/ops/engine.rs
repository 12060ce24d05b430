//! Runs operations on one vault.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::Value;

use super::context::Context;
use super::records::hooks::RunPending;
use super::upkeep::Upkeep;
use super::{AfterUse, Caller, Entry, Identity, Operation, Patience, Request};
use crate::code::Checkouts;
use crate::embed::{ModelFiles, Reranker, Role, Unavailable, shelf};
use crate::error::{Error, ErrorKind, Result};
use crate::index::{Backlog, Index, Progress, Space, Spaces};
use crate::memory::Memory;
use crate::records::Records;
use crate::records::extensions::queue::Stage;
use crate::system;
use crate::vault::{Vault, VaultLock, identity_of};
use crate::write::Writer;

/// One vault's index and model. Any number of threads may call it at once.
///
/// Only one process can have it open. To share it with whichever process that is, use a [`Client`](crate::Client).
pub struct Engine {
    // Fields drop in order: embedding ends before the index closes, and the lock goes last.
    pub(super) checkouts: Checkouts,
    pub(super) spaces: Spaces,
    pub(super) index: Arc<Index>,
    pub(super) vault: Vault,
    pub(super) writer: Writer,
    pub(super) memory: Memory,
    pub(super) records: Records,
    /// By repository, why its last snapshot or automatic commit failed.
    chore_failures: Mutex<BTreeMap<String, Error>>,
    /// The one that was last used.
    reranker: Mutex<Option<Arc<Reranker>>>,
    /// Embedding starts once anyone has searched by meaning, and not for a mere listing.
    is_embedding_wanted: AtomicBool,
    upkeep: OnceLock<Arc<Upkeep>>,
    /// The vault's folder and the lock file, as they were found. If either is replaced, this engine is no longer theirs.
    anchors: Vec<(PathBuf, Option<u64>)>,
    is_damaged: AtomicBool,
    /// `None` in an engine that only reads what another has stored.
    lock: Option<VaultLock>,
}

impl Engine {
    /// Opens the vault's index. It is refused while another process has it open.
    pub fn open(vault: &Vault) -> Result<Self> {
        let busy = || Error::refused("another process is running this vault's engine", "Call it through a `Client`");
        Self::with_lock(vault, VaultLock::try_take(vault)?.ok_or_else(busy)?)
    }

    pub(crate) fn with_lock(vault: &Vault, lock: VaultLock) -> Result<Self> {
        let anchors = [vault.root().to_owned(), lock.file.clone()].map(|path| (path.clone(), identity_of(&path)));
        let engine = Self::new(vault, Index::open(vault)?, anchors.into(), Some(lock))?;
        // Before any answer, so that none shows half of a change. What fails here fails again for the next write.
        let recovered = engine.index.snapshot().and_then(|snapshot| {
            let turn = engine.writer.turn();
            turn.recover()
                .and_then(|()| turn.clear_stale_locks(&[&[""], &snapshot.catalog.repositories()?[..]].concat()))
        });
        if let Err(error) = recovered {
            tracing::warn!(event = "failure", cause = %error, "recovery is incomplete");
        }
        Ok(engine)
    }

    /// Answers from the stored index without writing anything, for a caller that can reach neither socket nor lock.
    pub(crate) fn call_stored(vault: &Vault, mut request: Request) -> Result<Value> {
        request.caller.patience = Patience::Cached;
        let attempt = || {
            let engine = Self::new(vault, Index::open_stored(vault)?, Vec::new(), None)?;
            let answer = engine.call(request.clone());
            // Without a reader's slot, nothing keeps a writer from reusing the pages that were read.
            if engine.is_undisturbed() { answer } else { Err(Error::damaged("it kept changing while it was read")) }
        };
        let is_final = |answer: &Result<Value>| !answer.as_ref().is_err_and(|error| error.kind == ErrorKind::Damaged);
        std::iter::repeat_with(&attempt).take(5).find(is_final).unwrap_or_else(attempt)
    }

    fn new(vault: &Vault, index: Index, anchors: Vec<(PathBuf, Option<u64>)>, lock: Option<VaultLock>) -> Result<Self> {
        let index = Arc::new(index);
        let spaces = Spaces::open(&index)?;
        Ok(Self {
            is_embedding_wanted: AtomicBool::new(spaces.all().iter().any(|space| space.vectors.len() > 0)),
            checkouts: Checkouts::new(vault, lock.is_some()),
            spaces,
            index,
            vault: vault.clone(),
            writer: Writer::new(vault),
            memory: Memory::new(vault, lock.is_some()),
            records: Records::new(vault),
            chore_failures: Mutex::default(),
            reranker: Mutex::default(),
            upkeep: OnceLock::new(),
            anchors,
            is_damaged: AtomicBool::new(false),
            lock,
        })
    }

    /// Starts the watcher and background work, which pay off in a process that stays.
    pub fn keep_current(self: &Arc<Self>) {
        self.upkeep.get_or_init(|| {
            let upkeep = Arc::new(Upkeep::default());
            let hinted = Arc::clone(&upkeep);
            self.index.watch(move || hinted.hint());
            self.checkouts.keep_current();
            upkeep.spawn(Arc::downgrade(self));
            upkeep
        });
        if !self.records.reactions.tickets(&[Stage::Planned, Stage::Due], None).is_empty() {
            self.react_later(Caller::new(self.vault.places()));
        }
    }

    /// For an engine that [stays](Self::keep_current).
    pub(crate) fn after_use(&self, work: AfterUse) {
        self.upkeep.get().map(|it| it.after_use.set(work));
    }

    /// Runs one operation, and returns the object that its tool returns.
    pub fn call(&self, request: Request) -> Result<Value> {
        let Request { operation, arguments, caller, change, is_retry } = request;
        let entry = Entry::find(&operation, |_| true)?;
        let started = Instant::now();
        let context = Context::new(self, &caller, &change, is_retry);
        let outcome = system::contain_panic(|| {
            assert!(!system::fault(entry.name), "a test asked for this panic");
            (entry.run)(entry, &context, arguments)
        });
        let event = outcome.as_ref().map_or_else(|error| error.kind.event(), |_| entry.capability.event());
        let (actor, session) = (caller.identity.actor(), caller.identity.session.as_str());
        if !caller.leaves_no_trace {
            tracing::info!(
                event,
                operation = entry.name,
                actor,
                session,
                micros = started.elapsed().as_micros() as u64
            );
        }
        if let Err(error) = &outcome {
            // A message can quote a query or a note.
            tracing::debug!(cause = %error);
            self.note_failure(error);
        }
        // What an extension sets off is run by whatever is running that.
        if context.has_reactions.get() && caller.chain == 0 {
            self.react_later(caller.clone());
        }
        drop(context);
        if let Some(upkeep) = self.upkeep.get() {
            let spaces = self.spaces.all();
            let is_unloaded = |space: &Arc<Space>| space.loaded().is_none() && space.load_failure().is_none();
            let should_resume = self.is_embedding_wanted.load(Ordering::Relaxed)
                && (spaces.is_empty() || spaces.iter().any(is_unloaded));
            let model = caller.model.as_ref().ok().filter(|_| should_resume).cloned();
            upkeep.after_request(model, (entry.is_tool() && !caller.leaves_no_trace).then_some(caller));
        }
        outcome
    }

    /// Runs an operation that nobody waits for: in the background, if this engine stays.
    pub(super) fn call_later(&self, request: Request) {
        match self.upkeep.get() {
            Some(upkeep) => upkeep.run_errand(request),
            None => drop(self.call(request)),
        }
    }

    /// Reactions are for the whole vault, whoever has set them off.
    fn react_later(&self, caller: Caller) {
        let identity = Identity { mind: caller.identity.mind.clone(), ..Identity::default() };
        let caller = Caller { identity, withheld: Vec::new(), leaves_no_trace: true, ..caller };
        self.call_later(Request::new(RunPending::NAME, Value::Null, caller));
    }

    /// How far the long work that is running has come.
    pub fn progress(&self) -> Option<Progress> {
        self.index
            .progress()
            .or_else(|| self.checkouts.progress())
            .or_else(|| self.loaded_backlogs().iter().rev().find_map(|it| it.progress()))
    }

    /// False once the vault, the lock or the index has been moved, deleted or damaged. A new engine mends that.
    pub fn is_intact(&self) -> bool {
        !self.is_damaged.load(Ordering::Relaxed)
            && self.anchors.iter().all(|(path, identity)| identity_of(path) == *identity)
            && self.is_undisturbed()
    }

    fn is_undisturbed(&self) -> bool {
        self.index.is_undisturbed() && self.spaces.all().iter().all(|space| space.vectors.is_undisturbed())
    }

    pub(crate) fn has_its_lock(&self) -> bool {
        self.anchors.last().is_some_and(|(file, identity)| identity_of(file) == *identity)
    }

    /// Makes long work give up, so that the calls that wait for it return.
    pub fn interrupt(&self) {
        self.index.begin_closing();
        self.checkouts.interrupt();
        self.loaded_backlogs().iter().for_each(|it| it.stop());
        self.upkeep.get().inspect(|upkeep| upkeep.stop());
    }

    pub(super) fn note_failure(&self, error: &Error) {
        if error.kind == ErrorKind::Damaged && self.lock.is_some() {
            self.index.distrust();
            self.is_damaged.store(true, Ordering::Relaxed);
        }
    }

    pub(super) fn note_chore(&self, repository: &str, failure: Option<Error>) {
        let mut failures = self.chore_failures.lock();
        failures.remove(repository);
        failures.extend(failure.map(|it| (repository.to_owned(), it)));
    }

    /// What could not be done in Git, each a sentence.
    pub(super) fn troubles(&self) -> Vec<String> {
        let waiting = self
            .writer
            .backlog()
            .map(|(count, why)| format!("Changes saved but not committed: {count}, because {}.", why.with_next()));
        let failures = self.chore_failures.lock();
        let failed = failures
            .iter()
            .map(|(name, why)| format!("A snapshot or automatic commit in {name} failed: {}.", why.with_next()));
        waiting.into_iter().chain(failed).collect()
    }

    pub(super) fn tidy_usage(&self) -> Result<()> {
        if self.memory.usage.is_loaded() { self.memory.usage.tidy(&self.index.snapshot()?) } else { Ok(()) }
    }

    pub(super) fn is_read_only(&self) -> bool {
        self.lock.is_none()
    }

    /// Of the serving model first.
    pub(super) fn loaded_backlogs(&self) -> Vec<Arc<Backlog>> {
        self.spaces.all().iter().filter_map(|space| space.loaded().cloned()).collect()
    }

    pub(super) fn serving(&self, offered: &Result<ModelFiles, Unavailable>) -> Result<Option<Arc<Space>>> {
        self.spaces.serving(offered.as_ref().ok().map(|files| &files.pack))
    }

    /// The serving model and its backlog, loaded from the places of the first caller who offers any.
    pub(super) fn backlog(&self, offered: &Result<ModelFiles, Unavailable>) -> Result<Arc<Backlog>> {
        self.is_embedding_wanted.store(true, Ordering::Relaxed);
        let serving = self.serving(offered)?;
        if let Some(loaded) = serving.as_ref().and_then(|it| it.loaded()) {
            return Ok(Arc::clone(loaded));
        }
        let files = offered.as_ref().map_err(Unavailable::to_error)?;
        let none = || Error::refused("the stored index has no vectors", "Run `rootnote index` outside the sandbox");
        self.spaces.load(&*serving.ok_or_else(none)?, files)
    }

    /// Loads the serving model, and the next one if a switch is under way.
    pub(super) fn resume_embedding(&self, files: ModelFiles) -> Result<()> {
        let serving = self.backlog(&Ok(files.clone())).map(drop);
        self.spaces.all().get(1).map_or(Ok(()), |next| self.spaces.load(next, &files).map(|it| it.wake())).and(serving)
    }

    /// The machine's chosen reranker.
    pub(super) fn reranker(&self, offered: &Result<ModelFiles, Unavailable>) -> Result<Arc<Reranker>> {
        let pack = shelf::chosen(self.vault.places(), Role::Reranker)?;
        let mut loaded = self.reranker.lock();
        if let Some(same) = loaded.clone().filter(|it| *it.pack() == pack) {
            return Ok(same);
        }
        let files = offered.as_ref().map_err(Unavailable::to_error)?.with(pack);
        Ok(Arc::clone(loaded.insert(Arc::new(Reranker::load(&files)?))))
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.interrupt();
        self.spaces.close();
        self.index.wait_for_refresh();
        if !self.is_read_only()
            && self.is_intact()
            && let Err(error) = self.index.seal().and_then(|()| self.tidy_usage()).and_then(|()| self.index.compact())
        {
            tracing::warn!(event = "upkeep", cause = %error, "the index was not put in order, and may be built again");
        }
    }
}
