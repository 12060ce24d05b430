//! Notes as typed records: schemas, SQL over a copy in memory, saved views, and extensions.
//!
//! Nothing here writes to a note. Schemas, views and extensions come from the vault, so the last two run only once approved.

pub mod approvals;
pub mod csv;
mod definition;
pub mod extensions;
mod field;
mod record;
mod schema;
pub mod sql;
pub mod views;

use self::approvals::Approvals;
pub use self::definition::Flaw;
use self::extensions::queue::Queue;
pub use self::field::{Field, Kind, as_typed, items, items_mut};
pub use self::record::{Record, has_members, members, plain, type_key, types};
pub use self::schema::{Breach, Schema, Schemas};
use self::sql::Mirrors;
use crate::vault::Vault;

/// What an engine keeps for them.
pub struct Records {
    pub mirrors: Mirrors,
    pub approvals: Approvals,
    pub reactions: Queue,
}

impl Records {
    pub fn new(vault: &Vault) -> Self {
        let folder = vault.state_folder();
        Self {
            mirrors: Mirrors::default(),
            approvals: Approvals::new(folder.join("approved.json")),
            reactions: Queue::new(folder.join("reactions")),
        }
    }
}
