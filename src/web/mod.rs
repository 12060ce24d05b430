//! `serve`: the web app for people, and the tools for agents elsewhere. Both only call the operations.

pub mod accounts;
mod address;
mod connections;
mod gate;
mod limits;
mod lockouts;
mod oauth;
mod pages;
mod remote;
mod replies;
pub mod routes;
mod secret;
mod visit;

use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use self::accounts::Store;
use self::address::Address;
use self::limits::{Limiter, Nonces};
use self::lockouts::Lockouts;
use crate::error::{Error, Result};
use crate::mcp::Backend;
use crate::ops::{Caller, Door, Entry, Request};
use crate::vault::Vault;
use crate::vault::settings::MachineSettings;

const MINUTE: Duration = Duration::from_secs(60);
/// Requests beyond these wait their turn, since more at once only take memory.
const MOST_AT_WORK: usize = 32;

/// What all requests share.
struct Site {
    vault: Vault,
    backend: Arc<Backend>,
    address: Address,
    store: Store,
    lockouts: Lockouts,
    registrations: Limiter,
    /// The link that creates the first account.
    invitations: Nonces<()>,
    half_signed_in: Nonces<pages::sign_in::Halfway>,
    enrolments: Nonces<pages::factors::Enrolment>,
    codes: Nonces<oauth::Code>,
    /// What a form's handler has to say on the page that follows.
    notices: Nonces<String>,
    replies: replies::Replies,
}

impl Site {
    fn door<'a>(&'a self, caller: &'a Caller) -> Door<'a> {
        let call = |it: Request| self.backend.call(Entry::find(&it.operation, |_| true)?, it.arguments, it.caller);
        Door { vault: &self.vault, caller, call: Box::new(call) }
    }
}

#[derive(Serialize)]
pub struct Listening {
    pub url: String,
    pub mcp: String,
    pub listen: SocketAddr,
    /// While there is no account.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setup: Option<String>,
}

/// Serves until the process is ended. `announce` is called once connections are taken.
pub fn serve(vault: Vault, listen: &str, announce: impl FnOnce(&Listening) -> Result<()>) -> Result<()> {
    let address = Address::new(MachineSettings::load(vault.places())?.serve, &vault.places().config_file)?;
    let listener = bind(listen, &address, &vault)?;
    let failed = |cause| Error::io("serve", &cause);
    let local = listener.local_addr().map_err(failed)?;
    let site = Arc::new(Site {
        store: Store::of(&vault),
        lockouts: Lockouts::load(&vault)?,
        backend: Backend::start(Some(vault.root().to_owned())),
        vault,
        address,
        registrations: Limiter::new(20, MINUTE),
        invitations: Nonces::new(24 * 60 * MINUTE),
        half_signed_in: Nonces::new(5 * MINUTE),
        enrolments: Nonces::new(15 * MINUTE),
        codes: Nonces::new(2 * MINUTE),
        notices: Nonces::new(MINUTE),
        replies: Default::default(),
    });
    let url = site.address.for_people(local);
    let is_new = site.store.read()?.accounts.is_empty();
    let setup = is_new.then(|| format!("{url}/setup?code={}", site.invitations.issue(())));
    announce(&Listening { mcp: format!("{url}/mcp"), url, listen: local, setup })?;

    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().max_blocking_threads(MOST_AT_WORK).build().map_err(failed)?;
    runtime.block_on(connections::serve(listener, gate::router(site))).map_err(failed)
}

fn bind(listen: &str, address: &Address, vault: &Vault) -> Result<TcpListener> {
    let refusal = |cause: std::io::Error| {
        Error::refused(
            format!("cannot listen on {listen}: {cause}"),
            "Give a free one with --listen, as in 127.0.0.1:7668",
        )
    };
    let wanted: Vec<_> = listen.to_socket_addrs().map_err(refusal)?.collect();
    if !address.is_public() && wanted.iter().any(|it| !it.ip().is_loopback()) {
        return Err(Error::refused(
            format!("{listen} is open to other machines, and there is no public HTTPS address"),
            format!(
                "Put a reverse proxy in front, and set `public_url` under [serve] in {}",
                vault.places().config_file.display()
            ),
        ));
    }
    TcpListener::bind(&wanted[..]).map_err(refusal)
}
