//! Runs operations for the person at the terminal: fetches the model if needed, and shows progress.

use serde_json::Value;

use super::progress::Meter;
use super::terminal::{self, NOTICE, Text};
use crate::embed::{self, Unavailable};
use crate::error::{Error, Result};
use crate::ops::{Caller, Engine, Entry, Operation, Request};
use crate::vault::Vault;

pub struct Session {
    vault: Vault,
    json: bool,
}

impl Session {
    pub fn new(vault: Vault, json: bool) -> Self {
        Self { vault, json }
    }

    pub fn vault(&self) -> &Vault {
        &self.vault
    }

    /// Runs `input`, and prints its result as JSON or through `render`.
    pub fn show<O: Operation>(&self, input: &O, render: impl FnOnce(&mut Text, &O::Output)) -> Result<()> {
        let result = self.call(O::NAME, serde_json::to_value(input).expect("an input has only string keys"))?;
        if self.json {
            return terminal::print_json(&result);
        }
        let degraded = result["degraded"].as_str().map(str::to_owned);
        let output = serde_json::from_value(result).map_err(|cause| {
            Error::failed(format!("the result is not understood: {cause}"), "Run the newest rootnote")
        })?;
        let mut out = Text::default();
        render(&mut out, &output);
        out.print()?;
        degraded.inspect(|sentence| terminal::remark(NOTICE, "note", sentence));
        Ok(())
    }

    pub fn call(&self, operation: &str, arguments: Value) -> Result<Value> {
        let mut caller = Caller { is_paged: self.json, ..Caller::new(self.vault.places()) };
        if caller.model.is_err() && Entry::find(operation, |_| true)?.needs_model(&arguments) {
            let mut meter = Meter::default();
            caller.model = embed::fetch(self.vault.places(), &mut |it| meter.download(it)).map_err(Unavailable::Failed);
        }
        let engine = Engine::open(&self.vault)?;
        let mut meter = Meter::default();
        engine.call_reporting(Request { operation: operation.to_owned(), arguments, caller }, &mut |it| meter.work(it))
    }
}
