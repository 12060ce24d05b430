//! A folder of Markdown as the memory that a person and their AI agents share.
//!
//! The files and Git are the truth, and everything else is derived. `docs/architecture.md` has the map.
//!
//! ```
//! use rootnote::{Caller, Engine, Places, Request, Vault};
//!
//! # let home = tempfile::tempdir()?;
//! let places = Places::under(home.path());
//! let engine = Engine::open(&Vault::open("examples/vault".as_ref(), places.clone())?)?;
//! let arguments = serde_json::json!({ "query": "OPS-0712", "mode": "keyword" });
//! let answer = engine.call(Request::new("recall", arguments, Caller::new(&places)))?;
//! assert_eq!(answer["hits"][0]["path"], "incidents/OPS-0712 Disk full on the database host.md");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod assistant;
pub mod cli;
mod code;
mod daemon;
mod embed;
mod error;
mod eval;
mod git;
mod index;
mod llm;
mod mcp;
mod memory;
mod note;
mod ops;
mod records;
mod search;
mod setup;
mod sync;
mod system;
#[cfg(test)]
mod testing;
mod vault;
mod web;
mod write;

pub use self::daemon::{Client, Lifetime};
pub use self::embed::{ModelFiles, Unavailable};
pub use self::error::{Error, ErrorKind, Result};
pub use self::index::{Progress, Stage};
pub use self::ops::{Caller, Engine, Identity, Patience, Request};
pub use self::vault::{Places, Vault};
