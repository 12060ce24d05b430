//! Runs operations for the person at the terminal: fetches the model if needed, and shows progress.

use std::io::IsTerminal;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::progress::Meter;
use super::terminal::{self, NOTICE, Text};
use crate::daemon::{Client, Lifetime};
use crate::embed::{self, Unavailable};
use crate::error::{Error, Result};
use crate::ops::{Caller, Door, Entry, Operation, Patience, Request, to_json, typed};
use crate::vault::settings::MachineSettings;
use crate::vault::{Places, Vault, variable};

#[derive(Clone)]
pub struct Session {
    client: Arc<Client>,
    json: bool,
    patience: Patience,
    calls_tools: bool,
    leaves_no_trace: bool,
}

impl Session {
    pub fn new(vault: Vault, json: bool, cached: bool) -> Self {
        let patience = if cached { Patience::Cached } else { Patience::Person };
        Self { json, patience, ..Self::through(Client::with_daemon(vault, Lifetime::Brief)) }
    }

    /// For a vault that lasts no longer than this process, which therefore runs the engine.
    pub fn for_scratch(vault: Vault) -> Self {
        Self::through(Client::new(vault, Lifetime::Brief))
    }

    fn through(client: Client) -> Self {
        Self {
            client: Arc::new(client),
            json: false,
            patience: Patience::Person,
            calls_tools: false,
            leaves_no_trace: false,
        }
    }

    /// JSON comes in a tool's pages, and anything else whole.
    pub fn in_json(self) -> Self {
        Self { json: true, ..self }
    }

    pub fn for_tools(self) -> Self {
        Self { calls_tools: true, ..self }
    }

    /// For measuring, which is no use of the notes.
    pub fn without_trace(self) -> Self {
        Self { leaves_no_trace: true, ..self }
    }

    /// For notes that cannot change, so that no request has to look.
    pub fn without_refresh(self) -> Self {
        Self { patience: Patience::Cached, ..self }
    }

    pub fn vault(&self) -> &Vault {
        self.client.vault()
    }

    pub fn speaks_json(&self) -> bool {
        self.json
    }

    pub fn run<O: Operation>(&self, input: &O) -> Result<O::Output> {
        typed(self.call(O::NAME, to_json(input))?)
    }

    /// Not cut into a tool's pages, even for JSON.
    pub fn run_in_full<O: Operation>(&self, input: &O) -> Result<O::Output> {
        self.door(&Caller { is_paged: false, ..self.caller() }).run(input)
    }

    pub fn print<T: Serialize>(&self, result: &T, render: impl FnOnce(&mut Text, &T)) -> Result<()> {
        super::print(result, self.json, render)
    }

    /// Runs `input`, and prints its result as JSON or through `render`.
    pub fn show<O: Operation>(&self, input: &O, render: impl FnOnce(&mut Text, &O::Output)) -> Result<()> {
        let result = self.call(O::NAME, to_json(input))?;
        if self.json {
            return terminal::print_json(&result);
        }
        let degraded = result["degraded"].as_str().map(str::to_owned);
        let mut out = Text::default();
        render(&mut out, &typed(result)?);
        out.print()?;
        degraded.inspect(|sentence| terminal::remark(NOTICE, "note", sentence));
        Ok(())
    }

    pub fn call(&self, operation: &str, arguments: Value) -> Result<Value> {
        self.send(Request::new(operation, arguments, self.caller()))
    }

    pub fn caller(&self) -> Caller {
        let mut caller = Caller {
            is_paged: self.json,
            patience: self.patience,
            leaves_no_trace: self.leaves_no_trace,
            ..this_process(self.vault().places())
        };
        caller.identity.calls_tools = self.calls_tools;
        caller
    }

    pub fn door<'a>(&'a self, caller: &'a Caller) -> Door<'a> {
        Door { vault: self.vault(), caller, call: Box::new(|request| self.send(request)) }
    }

    fn send(&self, mut request: Request) -> Result<Value> {
        if request.caller.model.is_err()
            && self.patience != Patience::Cached
            && Entry::find(&request.operation, |_| true)?.needs_model(&request.arguments)
        {
            let mut meter = Meter::default();
            let fetched = embed::fetch_chosen(self.vault().places(), &mut |it| meter.download(it));
            request.caller.model = fetched.map_err(Unavailable::Failed);
        }
        let mut meter = Meter::default();
        self.client.call(request, &mut |it| meter.work(it))
    }
}

/// An agent must not widen its own workspace.
pub fn ensure_person_if_confined(vault: &Vault) -> Result<()> {
    let caller = this_process(vault.places());
    let (folder, named) = (caller.identity.folder.as_deref().map(Path::new), caller.identity.workspace.as_deref());
    if !caller.is_person() && MachineSettings::load(vault.places())?.workspace(vault.root(), folder, named)?.is_some() {
        return Err(Error::refused("only the person can do that in a workspace", "Ask them to run it in a terminal"));
    }
    Ok(())
}

fn this_process(places: &Places) -> Caller {
    /// What each agent sets for the commands that it runs. An editor's terminal, where the person types, may have it too.
    const SHELL_MARKS: [(&str, &str); 6] = [
        ("CLAUDECODE", "claude-code"),
        ("CODEX_THREAD_ID", "codex"),
        ("CURSOR_AGENT", "cursor"),
        ("GEMINI_CLI", "gemini"),
        ("OPENCODE", "opencode"),
        ("PI_CODING_AGENT", "pi"),
    ];
    let mut caller = Caller { is_at_terminal: std::io::stdin().is_terminal(), ..Caller::new(places) };
    let mark = SHELL_MARKS.iter().find(|it| !caller.is_at_terminal && variable(it.0).is_some());
    caller.identity.shell = mark.map(|it| it.1.into());
    caller
}
