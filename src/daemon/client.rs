//! Gets a request to the vault's engine, wherever that runs, and starts one where none does.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;

use super::host::Host;
use super::process::{self, SILENCE};
use super::socket::{self, Address, Stream};
use super::wire::{Ask, Reply, THIS_BINARY};
use crate::error::{Error, ErrorKind, Result};
use crate::index::Progress;
use crate::ops::{Door, Engine, Entry, LARGEST_REQUEST, Request, request_too_large};
use crate::vault::{Vault, VaultLock, variable};

/// A request that has seen this many hosts die under it is probably what kills them.
const MOST_LOSSES: usize = 6;
const MOST_HOSTS: usize = 200;

/// How long the calling process means to stay, which matters if it becomes the host.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lifetime {
    /// It makes a request or two, so a watcher would only cost time.
    Brief,
    /// It stays, like an MCP server.
    Long,
}

/// A way to a vault's engine that outlasts any one daemon. Any number of threads may call it at once.
pub struct Client {
    vault: Vault,
    address: Address,
    lifetime: Lifetime,
    may_spawn: bool,
    /// Set while this process is the host.
    host: Mutex<Option<Arc<Host>>>,
    is_closed: AtomicBool,
}

enum Route {
    Here(Arc<Host>),
    Socket(Stream),
    /// Neither socket nor lock can be had, and why.
    Stored(Error),
}

impl Client {
    /// A client that starts no process: where no engine runs, this process runs it.
    pub fn new(vault: Vault, lifetime: Lifetime) -> Self {
        // Read now, before an upgrade can replace the file.
        std::sync::LazyLock::force(&THIS_BINARY);
        Self {
            address: Address::of(&vault),
            vault,
            lifetime,
            may_spawn: false,
            host: Mutex::default(),
            is_closed: AtomicBool::new(false),
        }
    }

    /// A client that starts this binary as a daemon, unless `ROOTNOTE_DAEMON=off`.
    pub(crate) fn with_daemon(vault: Vault, lifetime: Lifetime) -> Self {
        let mut client = Self::new(vault, lifetime);
        client.may_spawn = !variable("ROOTNOTE_DAEMON").is_some_and(|it| crate::vault::is_no(&it));
        client
    }

    /// The vault that it serves.
    pub fn vault(&self) -> &Vault {
        &self.vault
    }

    /// Runs one operation. During long work, `report` hears several times a second how far it has come.
    pub fn call(&self, mut request: Request, report: &mut (dyn FnMut(Progress) + Send)) -> Result<Value> {
        if request.arguments.to_string().len() > LARGEST_REQUEST {
            return Err(request_too_large());
        }
        if let Some(entry) = Entry::find(&request.operation, |_| true).ok().filter(|it| it.runs_in_caller) {
            let call = Box::new(|inner| self.call(inner, &mut |_| {}));
            return entry.run_in_caller(&Door { vault: &self.vault, caller: &request.caller, call }, request.arguments);
        }
        let mut losses = 0;
        for _ in 0..MOST_HOSTS {
            let reply = match self.route()? {
                Route::Here(host) => self.call_here(&host, request.clone(), report),
                Route::Stored(why) => return self.call_stored(request, why),
                Route::Socket(stream) => match self.call_there(&stream, request.clone(), report) {
                    Ok(reply) => reply,
                    Err(cause) if cause.kind() == io::ErrorKind::TimedOut => return Err(process::stuck(&self.vault)),
                    Err(_) => {
                        losses += 1;
                        Reply::Leaving
                    }
                },
            };
            request.is_retry = true;
            match reply {
                Reply::Done(result) => return Ok(result),
                Reply::Failed(error) => return Err(error),
                _ if losses >= MOST_LOSSES => break,
                _ => std::thread::sleep(Duration::from_millis(5 << losses)),
            }
        }
        Err(Error::failed(
            "the engine stopped again and again before it answered",
            format!(
                "Run `rootnote doctor`. If that finds nothing, delete {}; the notes are not affected",
                self.vault.cache_folder().display()
            ),
        ))
    }

    /// If this process is the host, closes the engine. Later calls fail.
    pub fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
        let host = self.host.lock().take();
        host.map(|host| host.close());
    }

    fn call_here(&self, host: &Arc<Host>, request: Request, report: &mut (dyn FnMut(Progress) + Send)) -> Reply {
        let reply = std::thread::scope(|scope| {
            let (_running, ended) = mpsc::channel::<()>();
            if self.lifetime == Lifetime::Brief {
                scope.spawn(move || {
                    while ended.recv_timeout(Duration::from_millis(250)) == Err(mpsc::RecvTimeoutError::Timeout) {
                        host.progress().map(&mut *report);
                    }
                });
            }
            host.call(request)
        });
        if matches!(reply, Reply::Leaving) {
            host.close();
            self.host.lock().take_if(|current| Arc::ptr_eq(current, host));
        }
        reply
    }

    /// A request may take as long as it likes, provided that the host still says how it is.
    fn call_there(&self, stream: &Stream, request: Request, report: &mut dyn FnMut(Progress)) -> io::Result<Reply> {
        socket::exchange(stream, &Ask::Call(Box::new(request)), &mut || {
            // A host that is leaving takes no new connection, and will still answer this one.
            let Ok(second) = self.address.connect() else { return Ok(()) };
            match socket::exchange(&second, &Ask::Status, &mut socket::for_at_most(SILENCE)) {
                Ok(Reply::Status(status)) => drop(status.progress.map(&mut *report)),
                Err(cause) if cause.kind() == io::ErrorKind::TimedOut => return Err(cause),
                _ => {}
            }
            Ok(())
        })
    }

    fn call_stored(&self, request: Request, why: Error) -> Result<Value> {
        Engine::call_stored(&self.vault, request).map_err(|error| match error.kind {
            ErrorKind::Refused => error,
            _ => Error::failed(
                format!("{}, and there is no stored index to read instead", why.message),
                "Run `rootnote index` once outside the sandbox, or set ROOTNOTE_HOME to a folder that can be written",
            ),
        })
    }

    fn route(&self) -> Result<Route> {
        let mut own = self.host.lock();
        let mut waiting_since = Instant::now();
        let mut may_spawn = self.may_spawn;
        loop {
            if self.is_closed.load(Ordering::Relaxed) {
                return Err(Error::interrupted());
            }
            if let Some(host) = &*own {
                return Ok(Route::Here(Arc::clone(host)));
            }
            let refusal = match self.address.connect() {
                Ok(stream) => return Ok(Route::Socket(stream)),
                Err(cause) => Error::io(format_args!("reach {}", self.address.0.display()), &cause),
            };
            Vault::open(self.vault.root(), self.vault.places().clone())?;
            let is_sandboxed = refusal.kind == ErrorKind::Forbidden;
            let taken = VaultLock::try_take_for_starting(&self.vault)
                .and_then(|turn| Ok(if turn.is_some() { turn.zip(VaultLock::try_take(&self.vault)?) } else { None }));
            let started = match taken {
                Ok(Some((_turn, lock))) if may_spawn && !is_sandboxed => {
                    drop(lock);
                    // Should the daemon fail, doing its work here gives the user the cause.
                    may_spawn = self.start_daemon();
                    waiting_since = if may_spawn { waiting_since } else { Instant::now() };
                    Ok(())
                }
                Ok(Some((_turn, lock))) => self.start_host(lock).map(|host| *own = Some(host)),
                Ok(None) if is_sandboxed && waiting_since.elapsed() > Duration::from_millis(50) => Err(refusal),
                Ok(None) => {
                    std::thread::sleep(Duration::from_millis(2));
                    Ok(())
                }
                Err(error) => Err(error),
            };
            match started {
                Err(error) if error.kind == ErrorKind::Forbidden => return Ok(Route::Stored(error)),
                Err(error) => return Err(error),
                Ok(()) if own.is_none() && waiting_since.elapsed() > 2 * SILENCE => {
                    return Err(process::stuck(&self.vault));
                }
                Ok(()) => {}
            }
        }
    }

    /// Tells whether it came up.
    fn start_daemon(&self) -> bool {
        let Ok(mut child) = process::spawn(&self.vault) else { return false };
        let (started, mut is_up) = (Instant::now(), false);
        while !is_up && started.elapsed() < SILENCE && matches!(child.try_wait(), Ok(None)) {
            std::thread::sleep(Duration::from_micros(500));
            let ask = |stream| socket::exchange(&stream, &Ask::Status, &mut socket::for_at_most(SILENCE));
            is_up = self.address.connect().and_then(ask).is_ok();
        }
        std::thread::spawn(move || child.wait());
        is_up
    }

    fn start_host(&self, lock: VaultLock) -> Result<Arc<Host>> {
        let host = Host::start(&self.vault, lock, self.address.listen().ok())?;
        if self.lifetime == Lifetime::Long {
            crate::system::prepare_to_stay();
            host.keep_current();
        }
        let supervised = Arc::clone(&host);
        std::thread::spawn(move || {
            supervised.wait_until_done(None);
            supervised.close();
        });
        Ok(host)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.close();
    }
}
