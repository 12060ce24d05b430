//! The table of operations, and the [`Engine`] that runs them. Every front door only translates to these.

mod arguments;
pub mod browse;
mod checks;
mod chores;
pub mod code;
mod context;
mod copying;
pub mod display;
mod engine;
pub mod graph;
pub mod history;
pub mod index;
pub mod inject;
pub mod knowledge;
pub mod links;
pub mod list;
mod lookup;
mod page;
mod past;
pub mod problems;
pub mod pulse;
pub mod read;
pub mod recall;
pub mod records;
pub mod relations;
mod request;
pub mod research;
pub mod stats;
pub mod sync;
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
use crate::vault::Vault;

/// An operation, declared once. The type is its input, and its doc comments are what agents read.
pub trait Operation: Serialize + DeserializeOwned + JsonSchema {
    const NAME: &'static str;
    const DESCRIPTION: &'static str;
    const CAPABILITY: Capability;
    /// Whether it runs in the caller's process, which has the person's SSH agent, and only calls the engine from there.
    const RUNS_IN_CALLER: bool = false;
    type Output: Serialize + DeserializeOwned;

    fn run(self, context: &Context<'_>) -> Result<Self::Output>;

    fn run_in_caller(self, door: &Door<'_>) -> Result<Self::Output> {
        door.run(&self)
    }

    /// Whether a caller without the model should fetch it first.
    fn needs_model(&self) -> bool {
        false
    }
}

/// A caller's way to the engine, wherever that runs.
pub struct Door<'a> {
    pub vault: &'a Vault,
    pub caller: &'a Caller,
    pub call: Box<dyn Fn(Request) -> Result<Value> + std::marker::Sync + 'a>,
}

/// Work that follows a burst of use, in the background and for the last user.
pub type AfterUse = fn(&Door<'_>);

impl Door<'_> {
    pub fn run<O: Operation>(&self, input: &O) -> Result<O::Output> {
        self.run_as(self.caller.clone(), input)
    }

    pub fn run_as<O: Operation>(&self, caller: Caller, input: &O) -> Result<O::Output> {
        typed((self.call)(Request::new(O::NAME, to_json(input), caller))?)
    }
}

pub fn to_json(value: &impl Serialize) -> Value {
    serde_json::to_value(value).expect("inputs and outputs have only string keys")
}

pub fn typed<T: DeserializeOwned>(result: Value) -> Result<T> {
    serde_json::from_value(result).map_err(|cause| {
        Error::failed(format!("the daemon's result is not understood: {cause}"), "Upgrade this rootnote")
    })
}

/// What a caller must be allowed to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Capability {
    Read,
    /// Reading, in the shape that ChatGPT's deep research wants. It is a tool only on request, or over HTTP.
    Research,
    /// Writing that only adds.
    Add,
    Write,
    /// The two of the group `records`, whose tools are offered on request, or where the vault has a schema.
    ReadRecords,
    WriteRecords,
    /// Using the network, with the person's credentials. It is a tool only on request.
    Sync,
    /// Work for the person, at the terminal or in a browser. It is not offered as a tool.
    Operate,
}

impl Capability {
    /// The name of its event in the log.
    fn event(self) -> &'static str {
        match self {
            Self::Read | Self::Research | Self::ReadRecords => "retrieval",
            Self::Add | Self::Write | Self::WriteRecords => "mutation",
            Self::Sync | Self::Operate => "operation",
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
    pub runs_in_caller: bool,
    run_in_caller: fn(&Entry, &Door<'_>, Value) -> Result<Value>,
    needs_model: fn(&Entry, Value) -> bool,
}

/// In the order of the tool list.
pub static TABLE: [Entry; 58] = [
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
    Entry::of::<writes::relate::Relate>(),
    Entry::of::<writes::review::Review>(),
    Entry::of::<code::Code>(),
    Entry::of::<records::list::ListTypes>(),
    Entry::of::<records::list::ListRecords>(),
    Entry::of::<records::read::ReadRecord>(),
    Entry::of::<records::read::RecordHistory>(),
    Entry::of::<records::sql::Sql>(),
    Entry::of::<records::sql::RunView>(),
    Entry::of::<records::write::CreateRecord>(),
    Entry::of::<records::write::UpdateRecord>(),
    Entry::of::<research::Search>(),
    Entry::of::<research::Fetch>(),
    Entry::of::<sync::Sync>(),
    Entry::of::<sync::Repos>(),
    Entry::of::<sync::Backup>(),
    Entry::of::<sync::Folders>(),
    Entry::of::<crate::sync::Step>(),
    Entry::of::<writes::commit::Commit>(),
    Entry::of::<writes::dream::Dream>(),
    Entry::of::<knowledge::Survey>(),
    Entry::of::<relations::ListRelations>(),
    Entry::of::<inject::Inject>(),
    Entry::of::<inject::Rules>(),
    Entry::of::<code::checkouts::ListCheckouts>(),
    Entry::of::<pulse::Pulse>(),
    Entry::of::<graph::Graph>(),
    Entry::of::<browse::Browse>(),
    Entry::of::<display::DisplayNote>(),
    Entry::of::<writes::save::SaveNote>(),
    Entry::of::<writes::held::HoldWrite>(),
    Entry::of::<writes::conversation::KeepConversation>(),
    Entry::of::<writes::judgements::AddCard>(),
    Entry::of::<writes::judgements::EndorseLink>(),
    Entry::of::<records::approve::ListPrograms>(),
    Entry::of::<records::approve::Approve>(),
    Entry::of::<records::hooks::RunPending>(),
    Entry::of::<records::export::Export>(),
    Entry::of::<problems::FindProblems>(),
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
                arguments::decode::<O>(entry, arguments)?.run(context).map(|it| to_json(&it))
            },
            runs_in_caller: O::RUNS_IN_CALLER,
            run_in_caller: |entry, door, arguments| {
                arguments::decode::<O>(entry, arguments)?.run_in_caller(door).map(|it| to_json(&it))
            },
            needs_model: |entry, arguments| {
                arguments::decode::<O>(entry, arguments).is_ok_and(|input| input.needs_model())
            },
        }
    }

    pub fn run_in_caller(&self, door: &Door<'_>, arguments: Value) -> Result<Value> {
        (self.run_in_caller)(self, door, arguments)
    }

    pub fn needs_model(&self, arguments: &Value) -> bool {
        (self.needs_model)(self, arguments.clone())
    }

    pub fn requires(&self, argument: &str) -> bool {
        self.schema.get("required").and_then(Value::as_array).is_some_and(|all| all.iter().any(|it| it == argument))
    }

    pub fn reads(&self) -> bool {
        matches!(self.capability, Capability::Read | Capability::Research | Capability::ReadRecords)
    }

    pub fn writes(&self) -> bool {
        matches!(self.capability, Capability::Add | Capability::Write | Capability::WriteRecords)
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
