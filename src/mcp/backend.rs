//! What stands behind the tools. It gets ready in the background, so that the handshake never waits.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use serde_json::Value;

use crate::embed::{self, ModelFiles, Unavailable};
use crate::error::Result;
use crate::ops::index::Prepare;
use crate::ops::{Caller, Engine, Entry, Operation, Patience, Request};
use crate::vault::{Places, Upward, Vault};

/// How long a search waits for the first download before it answers by keyword.
const DOWNLOAD_PATIENCE: Duration = Duration::from_secs(10);

pub struct Backend {
    given_vault: Option<PathBuf>,
    connected: Mutex<Option<(Vault, Arc<Engine>)>>,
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

    pub fn call(&self, entry: &Entry, arguments: Value) -> Result<Value> {
        let (vault, engine) = self.connect()?;
        let mut caller = Caller { patience: Patience::Agent, ..Caller::new(vault.places()) };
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
        engine.call(Request { operation: entry.name.to_owned(), arguments, caller })
    }

    /// Closes the engine, and reports a vault that was never found.
    pub fn finish(&self) -> Result<()> {
        self.connect()?.1.close();
        Ok(())
    }

    fn connect(&self) -> Result<(Vault, Arc<Engine>)> {
        let mut connected = self.connected.lock();
        if let Some(connected) = &*connected {
            return Ok(connected.clone());
        }
        let vault = Vault::locate(self.given_vault.as_deref(), Upward::InitialisedHere, Places::from_environment()?)?;
        let engine = Arc::new(Engine::open(&vault)?);
        Ok(connected.insert((vault, engine)).clone())
    }

    fn prepare(&self) {
        let fetched = self.connect().and_then(|(vault, _)| {
            embed::fetch(vault.places(), &mut |download| {
                if download.done == 0 {
                    eprintln!("rootnote: downloading {} once", download.what);
                }
            })
        });
        *self.model.lock() = fetched.map_err(Unavailable::Failed);
        self.model_changed.notify_all();
        let prepared = Entry::find(Prepare::NAME, |_| true).and_then(|entry| self.call(entry, Value::Null));
        if let Err(error) = prepared {
            eprintln!("rootnote: {}. {}", error.message, error.next);
        }
    }
}
