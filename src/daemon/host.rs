//! Runs a vault's engine and serves its socket, until it is idle, asked to stop or outdated.

use std::sync::Arc;
use std::time::{Duration, Instant};

use interprocess::local_socket::prelude::*;
use parking_lot::{Condvar, Mutex};
use serde_json::Value;

use super::socket::{self, Address, Listener, Stream};
use super::wire::{self, Ask, Envelope, HostStatus, Reply, THIS_BINARY};
use super::workers::Workers;
use crate::error::{Error, ErrorKind, Result};
use crate::index::Progress;
use crate::ops::{AfterUse, Engine, Request};
use crate::vault::{Vault, VaultLock};

/// How long requests get to finish by themselves before their long work is interrupted.
const DRAIN: Duration = Duration::from_millis(500);

pub struct Host {
    address: Address,
    started: Instant,
    state: Mutex<State>,
    state_changed: Condvar,
    /// Held while the host closes, so that a second closer waits for the first.
    closing: Mutex<()>,
}

struct State {
    /// `None` once the host has closed.
    engine: Option<Arc<Engine>>,
    is_leaving: bool,
    /// The calls that are running, and the connections that are being served.
    calls: usize,
    connections: usize,
    requests: u64,
    last_used: Instant,
    /// The connections of those who asked it to stop. Closing them tells that it has.
    stoppers: Vec<Stream>,
}

impl Host {
    /// Without a `listener`, as in a sandbox that forbids sockets, it serves only its own process.
    pub fn start(vault: &Vault, lock: VaultLock, listener: Option<Listener>) -> Result<Arc<Self>> {
        let address = Address::of(vault);
        let engine = Some(Arc::new(Engine::with_lock(vault, lock)?));
        let state = State {
            engine,
            is_leaving: false,
            calls: 0,
            connections: 0,
            requests: 0,
            last_used: Instant::now(),
            stoppers: Vec::new(),
        };
        let host = Arc::new(Self {
            address,
            started: Instant::now(),
            state: Mutex::new(state),
            state_changed: Condvar::new(),
            closing: Mutex::new(()),
        });
        if let Some(listener) = listener {
            let accepting = Arc::clone(&host);
            std::thread::spawn(move || accepting.accept(&listener));
        }
        Ok(host)
    }

    pub fn keep_current(&self) {
        self.engine().inspect(Engine::keep_current);
    }

    pub fn after_use(&self, work: AfterUse) {
        self.engine().inspect(|it| it.after_use(work));
    }

    pub fn call(&self, request: Request) -> Reply {
        let engine = {
            let mut state = self.state.lock();
            let Some(engine) = state.engine.clone().filter(|_| !state.is_leaving) else { return Reply::Leaving };
            state.calls += 1;
            state.requests += 1;
            engine
        };
        let outcome = engine.is_intact().then(|| engine.call(request));
        drop(engine);
        let mut state = self.state.lock();
        state.calls -= 1;
        state.last_used = Instant::now();
        let reply = match outcome {
            Some(Ok(result)) => Reply::Done(result),
            Some(Err(error)) if !matches!(error.kind, ErrorKind::Damaged | ErrorKind::Interrupted) => {
                Reply::Failed(error)
            }
            _ => {
                state.is_leaving = true;
                Reply::Leaving
            }
        };
        if state.is_leaving {
            self.state_changed.notify_all();
        }
        reply
    }

    pub fn progress(&self) -> Option<Progress> {
        self.state.lock().engine.as_ref()?.progress()
    }

    /// Returns when the host should close: it was told to, or has had nothing to do for `idle`.
    pub fn wait_until_done(&self, idle: Option<Duration>) {
        let mut state = self.state.lock();
        while !state.is_leaving {
            let Some(idle) = idle else {
                self.state_changed.wait(&mut state);
                continue;
            };
            if state.calls > 0 || state.engine.as_ref().is_some_and(|it| it.progress().is_some()) {
                state.last_used = Instant::now();
            }
            match idle.checked_sub(state.last_used.elapsed()) {
                Some(left) => drop(self.state_changed.wait_for(&mut state, left)),
                None => state.is_leaving = true,
            }
        }
    }

    /// Lets running requests finish, then closes the engine and frees the lock.
    /// Whoever asked for this learns of it when the returned connections are dropped.
    pub fn close(&self) -> Vec<Stream> {
        let _one_closer = self.closing.lock();
        let mut state = self.state.lock();
        state.is_leaving = true;
        self.state_changed.notify_all();
        self.state_changed.wait_while_for(&mut state, |it| it.calls > 0, DRAIN);
        let Some(engine) = state.engine.take() else { return Vec::new() };
        drop(state);
        engine.interrupt();
        // A host that has lost its lock file may have a successor, whose socket this now is.
        if engine.has_its_lock() {
            drop(self.address.connect());
            self.address.remove();
        }
        self.state_changed.wait_while(&mut self.state.lock(), |it| it.calls > 0);
        drop(engine);
        let mut state = self.state.lock();
        self.state_changed.wait_while_for(&mut state, |it| it.connections > 0, DRAIN);
        std::mem::take(&mut state.stoppers)
    }

    fn engine(&self) -> Option<Arc<Engine>> {
        self.state.lock().engine.clone()
    }

    fn accept(self: &Arc<Self>, listener: &Listener) {
        let workers = Workers::default();
        for stream in listener.incoming() {
            let mut state = self.state.lock();
            if state.engine.is_none() {
                return;
            }
            let Ok(stream) = stream else {
                // Most likely the process is out of descriptors, and will have some again soon.
                self.state_changed.wait_for(&mut state, Duration::from_millis(20));
                continue;
            };
            state.connections += 1;
            drop(state);
            let host = Arc::clone(self);
            if workers.run(move || host.serve(stream)).is_err() {
                self.state.lock().connections -= 1;
            }
        }
    }

    fn serve(&self, stream: Stream) {
        let line = socket::read_line(&stream, &mut socket::for_at_most(Duration::from_secs(30))).unwrap_or_default();
        let (reply, is_stop) = self.answer(&line);
        let _ = stream.set_send_timeout(Some(Duration::from_secs(30)));
        let _ = wire::send(&stream, &reply);
        let mut state = self.state.lock();
        state.connections -= 1;
        if is_stop {
            state.stoppers.push(stream);
            state.is_leaving = true;
        }
        if state.is_leaving {
            self.state_changed.notify_all();
        }
    }

    fn answer(&self, line: &[u8]) -> (Reply, bool) {
        let not_understood = || {
            let message = format!(
                "the daemon runs rootnote {}, and does not understand this older client",
                env!("CARGO_PKG_VERSION")
            );
            Reply::Failed(Error::refused(message, "Upgrade this rootnote, or restart it if it has been upgraded"))
        };
        let Ok(Envelope { build, ask }) = serde_json::from_slice::<Envelope<Value>>(line) else {
            return (not_understood(), false);
        };
        let ours = THIS_BINARY.1;
        let reply = match serde_json::from_value(ask) {
            Ok(Ask::Stop) => return (Reply::Leaving, true),
            Ok(Ask::Status) => Reply::Status(self.status()),
            _ if build > ours => {
                tracing::info!(event = "daemon", "making way for a newer client");
                self.state.lock().is_leaving = true;
                Reply::Leaving
            }
            Ok(Ask::Call(request)) if build.protocol == ours.protocol => self.call(*request),
            _ => not_understood(),
        };
        (reply, false)
    }

    fn status(&self) -> HostStatus {
        let requests = self.state.lock().requests;
        let (version, uptime_seconds) = (env!("CARGO_PKG_VERSION").into(), self.started.elapsed().as_secs());
        HostStatus { pid: std::process::id(), version, uptime_seconds, requests, progress: self.progress() }
    }
}
