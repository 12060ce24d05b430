//! What stands behind the tools. It gets ready in the background, so that the handshake never waits.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use serde_json::Value;

use crate::daemon::{Client, Lifetime};
use crate::embed::{self, ModelFiles, Unavailable};
use crate::error::{ErrorKind, Result};
use crate::git::message::one_line;
use crate::index::Index;
use crate::ops::index::Prepare;
use crate::ops::{Caller, Entry, Operation, Patience, Request, to_json, typed};
use crate::vault::{Places, Stamp, Upward, Vault};

/// How long a search waits for the first download before it answers by keyword.
const DOWNLOAD_PATIENCE: Duration = Duration::from_secs(10);

pub struct Backend {
    given_vault: Option<PathBuf>,
    connected: Mutex<Option<Arc<Client>>>,
    model: Mutex<Result<ModelFiles, Unavailable>>,
    model_changed: Condvar,
}

impl Backend {
    pub fn start(given_vault: Option<PathBuf>) -> Arc<Self> {
        let model = Mutex::new(Err(Unavailable::Downloading));
        let backend = Arc::new(Self { given_vault, connected: Mutex::default(), model, model_changed: Condvar::new() });
        let preparing = Arc::clone(&backend);
        std::thread::spawn(move || preparing.prepare());
        backend
    }

    /// This process, with an agent's patience.
    pub fn caller(&self) -> Result<Caller> {
        Ok(Caller { patience: Patience::Agent, ..Caller::new(self.connect()?.vault().places()) })
    }

    pub fn call(&self, entry: &Entry, arguments: Value, mut caller: Caller) -> Result<Value> {
        if caller.model.is_err() {
            let mut model = self.model.lock();
            if entry.needs_model(&arguments) {
                self.model_changed.wait_while_for(
                    &mut model,
                    |it| *it == Err(Unavailable::Downloading),
                    DOWNLOAD_PATIENCE,
                );
            }
            caller.model = model.clone();
        }
        self.connect()?.call(Request::new(entry.name, arguments, caller), &mut |_| {})
    }

    /// Runs an operation for the server's own needs, which is no use of the notes.
    pub fn observe<O: Operation>(&self, input: &O) -> Result<O::Output> {
        let caller = Caller { is_paged: false, leaves_no_trace: true, ..self.caller()? };
        typed(self.call(Entry::find(O::NAME, |_| true)?, to_json(input), caller)?)
    }

    pub fn index_stamp(&self) -> Option<Stamp> {
        Index::stamp(self.connect().ok()?.vault())
    }

    /// Closes the engine if it runs here, and reports a vault that was never found.
    pub fn finish(&self) -> Result<()> {
        self.connect()?.close();
        Ok(())
    }

    fn connect(&self) -> Result<Arc<Client>> {
        let mut connected = self.connected.lock();
        if let Some(connected) = &*connected {
            return Ok(connected.clone());
        }
        let vault = Vault::locate(self.given_vault.as_deref(), Upward::InitialisedHere, Places::from_environment()?)?;
        Ok(connected.insert(Arc::new(Client::with_daemon(vault, Lifetime::Long))).clone())
    }

    fn prepare(&self) {
        let fetched = self.connect().and_then(|client| {
            embed::fetch_chosen(client.vault().places(), &mut |download| {
                if download.done == 0 {
                    eprintln!("rootnote: downloading {} once", download.what);
                }
            })
        });
        *self.model.lock() = fetched.map_err(Unavailable::Failed);
        self.model_changed.notify_all();
        let prepared =
            Entry::find(Prepare::NAME, |_| true).and_then(|entry| self.call(entry, Value::Null, self.caller()?));
        if let Some(error) = prepared.err().filter(|it| it.kind != ErrorKind::Interrupted) {
            eprintln!("rootnote: {}", one_line(&error.with_next()));
        }
    }
}
