//! A call of an operation, with all that depends on who makes it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::embed::{ModelFiles, Unavailable};
use crate::error::Error;
use crate::vault::Places;

pub const LARGEST_REQUEST: usize = 8 << 20;

/// One call of an operation.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    /// The operation's name, such as `recall`.
    pub operation: String,
    /// A JSON object.
    pub arguments: Value,
    /// Who asks, and how.
    pub caller: Caller,
}

/// What travels with each request. The engine's own environment decides none of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Caller {
    /// The model's files as this caller found or fetched them. The engine never downloads.
    pub model: Result<ModelFiles, Unavailable>,
    /// How long the caller will wait for a complete answer.
    pub patience: Patience,
    /// Whether long results are cut to what a tool may return, with a cursor for the rest.
    pub is_paged: bool,
}

/// How long a request waits for indexing and embedding before it answers with what there is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Patience {
    /// A few seconds, well inside any client's time-out.
    Agent,
    /// For the whole keyword index, and for vectors that are a few seconds away.
    Person,
}

impl Caller {
    /// A patient caller who takes results in pages, with the model if `places` has it.
    pub fn new(places: &Places) -> Self {
        Self { model: ModelFiles::find(places), patience: Patience::Person, is_paged: true }
    }
}

pub fn request_too_large() -> Error {
    Error::refused("the request is over the limit of 8 MB", "Send it in smaller parts")
}
