//! The daemon as a process: starting it, running it, asking after it and stopping it.

use std::io;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::host::Host;
use super::socket::{self, Address};
use super::wire::{Ask, HostStatus, Reply, THIS_BINARY};
use crate::error::{Error, IoContext, Result};
use crate::ops::AfterUse;
use crate::system;
use crate::vault::settings::MachineSettings;
use crate::vault::{Vault, VaultLock, variable};

/// A host that says nothing for this long, not even how it is, is stuck.
pub const SILENCE: Duration = Duration::from_secs(15);

/// Hosts the vault in this process until it is stopped or idle. The process should exit on return.
pub fn run(vault: &Vault, after_use: AfterUse) -> Result<()> {
    system::prepare_to_stay();
    let idle = MachineSettings::load(vault.places())?.idle();
    let address = Address::of(vault);
    // A client that only probes the lock holds it for a moment, and so does a host that is leaving.
    let started = Instant::now();
    let lock = loop {
        match VaultLock::try_take(vault)? {
            Some(lock) => break lock,
            None if address.connect().is_ok() || started.elapsed() > SILENCE => {
                let holder = VaultLock::holder(vault).map(|pid| format!(", in process {pid}")).unwrap_or_default();
                return Err(Error::refused(
                    format!("this vault's engine is already running{holder}"),
                    "Run `rootnote daemon stop` first",
                ));
            }
            None => std::thread::sleep(Duration::from_millis(2)),
        }
    };
    // Listening comes first, so that clients queue up while the index opens.
    let listener = address.listen().cannot("listen on", &address.0)?;
    let host = Host::start(vault, lock, Some(listener))?;
    host.keep_current();
    host.after_use(after_use);
    tracing::info!(event = "daemon", pid = std::process::id(), version = env!("CARGO_PKG_VERSION"), "started");
    host.wait_until_done(idle);
    // These connections close with the process, which is how `stop` knows that it has exited.
    std::mem::forget(host.close());
    tracing::info!(event = "daemon", "stopped");
    Ok(())
}

/// Starts a daemon that outlives this process and shares nothing with it.
pub fn spawn(vault: &Vault) -> io::Result<Child> {
    let mut command = Command::new(THIS_BINARY.0.as_ref().ok_or(io::ErrorKind::NotFound)?);
    command.args(["daemon", "run", "--vault"]).arg(vault.root());
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // It must not hold a folder that the user may want to unmount.
    command.current_dir(vault.root().ancestors().last().expect("a path is its own ancestor"));
    if let Some(home) = variable("ROOTNOTE_HOME") {
        command.env("ROOTNOTE_HOME", std::path::absolute(home)?);
    }
    system::detach(&mut command);
    command.spawn()
}

/// How the vault's host is, or `None` if there is none.
pub fn status(vault: &Vault) -> Result<Option<HostStatus>> {
    let Some(stream) = reach(vault)? else { return Ok(None) };
    match socket::exchange(&stream, &Ask::Status, &mut socket::for_at_most(SILENCE)) {
        Ok(Reply::Status(status)) => Ok(Some(status)),
        Err(cause) if cause.kind() == io::ErrorKind::TimedOut => Err(stuck(vault)),
        _ => Ok(None),
    }
}

/// Stops the vault's host and waits until it has gone. Tells whether there was one.
pub fn stop(vault: &Vault) -> Result<bool> {
    let Some(stream) = reach(vault)? else { return Ok(false) };
    let holder = VaultLock::holder(vault);
    let asked = socket::exchange(&stream, &Ask::Stop, &mut socket::for_at_most(SILENCE));
    match asked.and_then(|_| socket::read_line(&stream, &mut socket::for_at_most(4 * SILENCE))) {
        Err(cause) if cause.kind() == io::ErrorKind::TimedOut => return Err(stuck(vault)),
        _ => holder.map(system::wait_briefly_for_exit),
    };
    Ok(true)
}

/// Connects to the host, waiting for one that has the lock and is still starting or already leaving.
fn reach(vault: &Vault) -> Result<Option<socket::Stream>> {
    let (address, started) = (Address::of(vault), Instant::now());
    loop {
        match address.connect() {
            Ok(stream) => return Ok(Some(stream)),
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {
                return Err(cause).cannot("reach", &address.0);
            }
            Err(_) if !vault.state_folder().exists() || VaultLock::try_take(vault)?.is_some() => return Ok(None),
            Err(_) if started.elapsed() > SILENCE => return Err(stuck(vault)),
            Err(_) => std::thread::sleep(Duration::from_millis(5)),
        }
    }
}

pub fn stuck(vault: &Vault) -> Error {
    let process = VaultLock::holder(vault).map_or("the process".into(), |pid| format!("process {pid}"));
    Error::failed(
        format!("{process} holds this vault's lock and does not answer"),
        format!("End {process}, then try again; nothing is lost"),
    )
}
