//! One engine for each vault, shared by all its clients over a local socket.
//!
//! Whoever holds the vault's lock is the host. Normally that is a daemon, which the first client starts.

mod client;
mod host;
pub mod log;
mod process;
mod socket;
mod wire;
mod workers;

pub use self::client::{Client, Lifetime};
pub use self::process::{run, status, stop};
pub use self::wire::HostStatus;
