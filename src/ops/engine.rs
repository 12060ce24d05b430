//! Runs operations on one vault.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::Value;

use super::context::Context;
use super::{Entry, Request};
use crate::embed::{Model, ModelFiles, Unavailable};
use crate::error::{Error, IoContext, Result};
use crate::index::{Backlog, Index, Progress};
use crate::system;
use crate::vault::{Vault, create_private_folder};

const REPORT_EVERY: std::time::Duration = std::time::Duration::from_millis(250);

/// One vault's index and model. Any number of threads may call it at once.
pub struct Engine {
    // Fields drop in order: embedding ends before the index closes, and the lock goes last.
    backlog: OnceLock<Backlog>,
    pub(super) index: Arc<Index>,
    /// Held while the model loads. Keeps why it last failed to.
    load_failure: Mutex<Option<Error>>,
    /// Embedding starts once anyone has searched by meaning, and not for a mere listing.
    is_embedding_wanted: AtomicBool,
    _lock: std::fs::File,
}

impl Engine {
    /// Opens the vault's index, after waiting for any other process that has it open.
    pub fn open(vault: &Vault) -> Result<Self> {
        create_private_folder(&vault.state_folder())?;
        let file = vault.state_folder().join("lock");
        let lock = std::fs::File::create(&file).and_then(|it| it.lock().map(|()| it)).cannot("lock", &file)?;
        let index = Arc::new(Index::open(vault)?);
        let is_embedding_wanted = AtomicBool::new(index.vectors.len() > 0);
        Ok(Self { backlog: OnceLock::new(), index, load_failure: Mutex::default(), is_embedding_wanted, _lock: lock })
    }

    /// Runs one operation, and returns the object that its tool returns.
    pub fn call(&self, request: Request) -> Result<Value> {
        let entry = Entry::find(&request.operation, |_| true)?;
        let started = Instant::now();
        let outcome =
            system::contain_panic(|| (entry.run)(entry, &Context::new(self, &request.caller), request.arguments));
        tracing::info!(operation = entry.name, micros = started.elapsed().as_micros() as u64, ok = outcome.is_ok());
        outcome
    }

    /// Like [`Engine::call`], and tells `report` several times a second how far long work has come.
    pub fn call_reporting(&self, request: Request, report: &mut (dyn FnMut(Progress) + Send)) -> Result<Value> {
        let (_running, ended) = std::sync::mpsc::channel::<()>();
        std::thread::scope(|scope| {
            let _running = _running;
            scope.spawn(move || {
                while ended.recv_timeout(REPORT_EVERY) == Err(std::sync::mpsc::RecvTimeoutError::Timeout) {
                    self.progress().map(&mut *report);
                }
            });
            self.call(request)
        })
    }

    /// Stops long work, and puts the index safely on disk.
    pub fn close(&self) {
        self.index.begin_closing();
        self.backlog.get().map(Backlog::stop);
        if let Err(error) = self.index.seal() {
            tracing::warn!(cause = %error, "the index was not sealed, and will be built again");
        }
    }

    /// How far the long work that is running has come.
    pub fn progress(&self) -> Option<Progress> {
        self.index.progress().or_else(|| self.backlog.get()?.progress())
    }

    pub(super) fn loaded_backlog(&self) -> Option<&Backlog> {
        self.backlog.get()
    }

    /// The model and its backlog, loaded from the first files that any caller offers.
    pub(super) fn backlog(&self, offered: &Result<ModelFiles, Unavailable>) -> Result<&Backlog> {
        self.is_embedding_wanted.store(true, Ordering::Relaxed);
        if let Some(loaded) = self.backlog.get() {
            return Ok(loaded);
        }
        let files = offered.as_ref().map_err(Unavailable::to_error)?;
        let mut failure = self.load_failure.lock();
        if let Some(loaded) = self.backlog.get() {
            return Ok(loaded);
        }
        let model = Model::load(files);
        *failure = model.as_ref().err().cloned();
        let model = model?;
        Ok(self.backlog.get_or_init(|| Backlog::start(Arc::clone(&self.index), model)))
    }

    /// Why a search by meaning would find no model.
    pub(super) fn model_trouble(&self, offered: &Result<ModelFiles, Unavailable>) -> Option<Error> {
        let trouble = || offered.as_ref().err().map(Unavailable::to_error).or_else(|| self.load_failure.lock().clone());
        self.backlog.get().map_or_else(trouble, Backlog::failure)
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.close();
    }
}
