//! Notes, relations and changes as resources. Each is an operation's result, in the same pages.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rmcp::model::{ListResourcesResult, Resource, ResourceContents, ResourceTemplate};
use serde_json::{Value, json};

use super::backend::Backend;
use crate::error::{Error, Result};
use crate::note::names;
use crate::ops::Operation;
use crate::ops::history::History;
use crate::ops::list::ListNotes;
use crate::ops::read::ReadNote;
use crate::ops::relations::ListRelations;

const SCHEME: &str = "rootnote://";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');
const MARKDOWN: &str = "text/markdown";
const JSON: &str = "application/json";
const NOTES_A_PAGE: usize = 500;

#[derive(Debug, PartialEq, Eq)]
pub enum Address {
    Notes,
    Relations,
    Changes,
    Note(String),
    Change(String),
}

impl Address {
    /// Also gives the cursor.
    pub fn parse(uri: &str) -> Result<(Self, Option<&str>)> {
        let (name, cursor) = uri.split_once("?cursor=").map_or((uri, None), |it| (it.0, Some(it.1)));
        let decoded = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let address = match name.strip_prefix(SCHEME).map(|it| it.split_once('/').unwrap_or((it, ""))) {
            Some(("notes", "")) => Self::Notes,
            Some(("relations", "")) => Self::Relations,
            Some(("changes", "")) => Self::Changes,
            Some(("note", path)) => Self::Note(decoded(path)),
            Some(("change", id)) => Self::Change(decoded(id)),
            _ => {
                let message = format!("there is no resource \"{}\"", names::shorten(uri, 200));
                return Err(Error::refused(message, "List the resources and their templates"));
            }
        };
        Ok((address, cursor))
    }
}

pub fn list(backend: &Backend, cursor: Option<String>) -> Result<ListResourcesResult> {
    let collections = [
        ("notes", "Every note, by path"),
        ("relations", "Every relation"),
        ("changes", "Who changed what, newest first"),
    ];
    let collection = |(name, description): (&str, &str)| {
        Resource::new(format!("{SCHEME}{name}"), name).with_description(description).with_mime_type(JSON)
    };
    let mut resources: Vec<_> = collections.into_iter().filter(|_| cursor.is_none()).map(collection).collect();
    let listing = backend.observe(&ListNotes { cursor, limit: Some(NOTES_A_PAGE), ..ListNotes::default() })?;
    resources.extend(listing.notes.into_iter().map(|note| {
        let uri = format!("{SCHEME}note/{}", utf8_percent_encode(&note.path, ESCAPED));
        let mut resource = Resource::new(uri, note.path).with_title(note.title).with_mime_type(MARKDOWN);
        resource.description = note.description;
        resource
    }));
    let mut page = ListResourcesResult::with_all_items(resources);
    page.next_cursor = listing.cursor;
    Ok(page)
}

pub fn templates() -> Vec<ResourceTemplate> {
    vec![
        ResourceTemplate::new(format!("{SCHEME}note/{{+path}}"), "note").with_mime_type(MARKDOWN),
        ResourceTemplate::new(format!("{SCHEME}change/{{id}}"), "change").with_mime_type(JSON),
    ]
}

/// A note comes as its text, and then all else that `read_note` says. `next` is the address of the next page.
pub fn read(uri: &str, call: impl Fn(&str, Value) -> Result<Value>) -> Result<Vec<ResourceContents>> {
    let (address, cursor) = Address::parse(uri)?;
    let mut result = match &address {
        Address::Notes => call(ListNotes::NAME, json!({ "cursor": cursor })),
        Address::Relations => call(ListRelations::NAME, json!({ "cursor": cursor })),
        Address::Changes => call(History::NAME, json!({ "cursor": cursor })),
        Address::Note(path) => call(ReadNote::NAME, json!({ "note": path, "cursor": cursor })),
        Address::Change(id) => call(History::NAME, json!({ "change": id, "cursor": cursor })),
    }?;
    if let Some(cursor) = result["cursor"].as_str() {
        result["next"] = format!("{}?cursor={cursor}", uri.split("?cursor=").next().unwrap_or(uri)).into();
    }
    let text = result.as_object_mut().and_then(|it| it.shift_remove("text"));
    let text = text.as_ref().and_then(Value::as_str).map(|it| ResourceContents::text(it, uri).with_mime_type(MARKDOWN));
    Ok(text.into_iter().chain([ResourceContents::text(result.to_string(), uri).with_mime_type(JSON)]).collect())
}
