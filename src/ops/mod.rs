//! The table of operations, and the [`Engine`] that runs them. Every front door only translates to these.

mod arguments;
mod checks;
mod chores;
mod context;
mod engine;
pub mod graph;
pub mod history;
pub mod index;
pub mod links;
pub mod list;
mod lookup;
mod page;
mod past;
pub mod read;
pub mod recall;
mod request;
pub mod stats;
#[cfg(test)]
mod tests;
mod upkeep;
mod versions;
pub mod writes;

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub use self::context::Context;
pub use self::engine::Engine;
pub use self::request::{Caller, Identity, LARGEST_REQUEST, Patience, Request, request_too_large};
use crate::error::{Error, Result};
use crate::note::names;

/// An operation, declared once. The type is its input, and its doc comments are what agents read.
pub trait Operation: Serialize + DeserializeOwned + JsonSchema {
    const NAME: &'static str;
    const DESCRIPTION: &'static str;
    const CAPABILITY: Capability;
    type Output: Serialize + DeserializeOwned;

    fn run(self, context: &Context<'_>) -> Result<Self::Output>;

    /// Whether a caller without the model should fetch it first.
    fn needs_model(&self) -> bool {
        false
    }
}

/// What a caller must be allowed to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Capability {
    Read,
    /// Writing that only adds.
    Add,
    Write,
    /// Work for the person at the terminal. It is not offered as a tool.
    Operate,
}

impl Capability {
    /// The name of its event in the log.
    fn event(self) -> &'static str {
        match self {
            Self::Read => "retrieval",
            Self::Add | Self::Write => "mutation",
            Self::Operate => "operation",
        }
    }
}

/// An operation with its types erased.
pub struct Entry {
    pub name: &'static str,
    pub description: &'static str,
    pub capability: Capability,
    /// Flat, with one plain type for each property, since clients refuse anything more.
    pub schema: LazyLock<Map<String, Value>>,
    run: fn(&Entry, &Context<'_>, Value) -> Result<Value>,
    needs_model: fn(&Entry, Value) -> bool,
}

/// In the order of the tool list.
pub static TABLE: [Entry; 21] = [
    Entry::of::<recall::Recall>(),
    Entry::of::<read::ReadNote>(),
    Entry::of::<list::ListNotes>(),
    Entry::of::<links::Links>(),
    Entry::of::<stats::Stats>(),
    Entry::of::<history::History>(),
    Entry::of::<writes::create::CreateNote>(),
    Entry::of::<writes::text::Edit>(),
    Entry::of::<writes::text::Append>(),
    Entry::of::<writes::sections::AddSection>(),
    Entry::of::<writes::sections::RemoveSection>(),
    Entry::of::<writes::sections::MoveSection>(),
    Entry::of::<writes::fields::SetFields>(),
    Entry::of::<writes::rename::RenameNote>(),
    Entry::of::<writes::fields::ArchiveNote>(),
    Entry::of::<writes::confirm::Confirm>(),
    Entry::of::<writes::revert::Revert>(),
    Entry::of::<writes::commit::Commit>(),
    Entry::of::<graph::Graph>(),
    Entry::of::<index::BuildIndex>(),
    Entry::of::<index::Prepare>(),
];

impl Entry {
    const fn of<O: Operation>() -> Self {
        Self {
            name: O::NAME,
            description: O::DESCRIPTION,
            capability: O::CAPABILITY,
            schema: LazyLock::new(arguments::flat_schema::<O>),
            run: |entry, context, arguments| {
                let output = arguments::decode::<O>(entry, arguments)?.run(context)?;
                Ok(serde_json::to_value(output).expect("an output has only string keys"))
            },
            needs_model: |entry, arguments| {
                arguments::decode::<O>(entry, arguments).is_ok_and(|input| input.needs_model())
            },
        }
    }

    pub fn needs_model(&self, arguments: &Value) -> bool {
        (self.needs_model)(self, arguments.clone())
    }

    pub fn requires(&self, argument: &str) -> bool {
        self.schema.get("required").and_then(Value::as_array).is_some_and(|all| all.iter().any(|it| it == argument))
    }

    pub fn is_tool(&self) -> bool {
        self.capability != Capability::Operate
    }

    /// Finds `name` among the entries that `is_offered` accepts.
    pub fn find(name: &str, is_offered: impl Fn(&Self) -> bool) -> Result<&'static Self> {
        let offered = || TABLE.iter().filter(|entry| is_offered(entry));
        offered().find(|entry| entry.name == name).ok_or_else(|| {
            let names: Vec<_> = offered().filter(|entry| entry.is_tool()).map(|entry| entry.name).collect();
            Error::refused(
                format!("there is no tool \"{}\"", names::shorten(name, 60)),
                format!("Use one of: {}", names.join(", ")),
            )
        })
    }
}
