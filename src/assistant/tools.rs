//! The operations as a model's tools.

use serde_json::{Map, Value, json};

use crate::error::{Error, Result};
use crate::git::message::one_line;
use crate::llm::ToolCall;
use crate::note::names;
use crate::ops::code::Code;
use crate::ops::writes::review::Review;
use crate::ops::{Capability, Entry, Operation, TABLE};

/// The gate makes the dry runs, so the model has no say in them.
const DRY_RUN: &str = "dry_run";

#[derive(Debug, Clone, Copy)]
pub struct Offer {
    pub may_write: bool,
    pub has_records: bool,
}

impl Offer {
    /// For a call that was taken when it was made.
    pub const ALL: Self = Self { may_write: true, has_records: true };

    /// Checkouts lie outside the vault, and the queue is where the model's own writes wait.
    fn has(self, entry: &Entry) -> bool {
        let is_in_group = match entry.capability {
            Capability::Read | Capability::Add | Capability::Write => ![Code::NAME, Review::NAME].contains(&entry.name),
            Capability::ReadRecords | Capability::WriteRecords => self.has_records,
            Capability::Research | Capability::Sync | Capability::Operate => false,
        };
        is_in_group && (self.may_write || !entry.writes())
    }
}

pub fn declarations(offer: Offer) -> Vec<Value> {
    let declare = |entry: &Entry| {
        let mut parameters = entry.schema.clone();
        parameters["properties"].as_object_mut().map(|it| it.shift_remove(DRY_RUN));
        json!({"type": "function", "function": {"name": entry.name, "description": entry.description, "parameters": parameters}})
    };
    TABLE.iter().filter(|it| offer.has(it)).map(declare).collect()
}

pub fn decode(call: &ToolCall, offer: Offer) -> Result<(&'static Entry, Map<String, Value>)> {
    let entry = Entry::find(&call.name, |it| offer.has(it))?;
    let mut arguments = arguments(call).map_err(|cause| {
        Error::refused(
            format!("the arguments of {} are not a JSON object: {cause}", entry.name),
            "Call it again with one",
        )
    })?;
    arguments.shift_remove(DRY_RUN);
    Ok((entry, arguments))
}

pub fn arguments(call: &ToolCall) -> serde_json::Result<Map<String, Value>> {
    serde_json::from_str(if call.arguments.trim().is_empty() { "{}" } else { &call.arguments })
}

/// Such as `recall backups`.
pub fn describe(call: &ToolCall) -> String {
    let arguments = arguments(call).unwrap_or_default();
    let about = ["query", "note", "title", "from", "change"].iter().find_map(|it| arguments.get(*it)?.as_str());
    names::shorten(&one_line(&format!("{} {}", call.name, about.unwrap_or_default())), 120)
}
