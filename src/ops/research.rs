//! `search` and `fetch`: `recall` and `read_note`, under the names and in the shapes of ChatGPT's deep research.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::read::ReadNote;
use super::recall::Recall;
use super::{Capability, Context, Operation};
use crate::error::Result;
use crate::note::links;
use crate::search::Unit;

/// Stands between a path and a cursor in an id. No link can name a note that has it.
const CURSOR_MARK: &str = "|more:";

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Search {
    pub query: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Results {
    pub results: Vec<Document>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub degraded: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Fetch {
    pub id: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Document {
    pub id: String,
    pub title: String,
    pub text: String,
    pub url: String,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub metadata: Map<String, Value>,
}

impl Operation for Search {
    const NAME: &'static str = "search";
    const DESCRIPTION: &'static str = "Search the notes. Each result has its best passage, and an `id` for `fetch`.";
    const CAPABILITY: Capability = Capability::Research;
    type Output = Results;

    fn needs_model(&self) -> bool {
        true
    }

    fn run(self, context: &Context<'_>) -> Result<Results> {
        let recall = Recall { query: self.query, by: Some(Unit::Note), expand: Some(false), ..Recall::default() };
        let recalled = recall.run(context)?;
        let results = recalled.hits.into_iter().map(|hit| Document {
            url: url_of(context, &hit.path),
            metadata: doubts(hit.stale || hit.origin.expired, hit.superseded_by),
            id: hit.path,
            title: hit.title,
            text: hit.text,
        });
        Ok(Results { results: results.collect(), degraded: recalled.degraded })
    }
}

impl Operation for Fetch {
    const NAME: &'static str = "fetch";
    const DESCRIPTION: &'static str =
        "Read the note with this `id`. If it is long, `metadata.next` is the id of the rest.";
    const CAPABILITY: Capability = Capability::Research;
    type Output = Document;

    fn run(self, context: &Context<'_>) -> Result<Document> {
        let (note, cursor) = self.id.rsplit_once(CURSOR_MARK).map_or((&*self.id, None), |it| (it.0, Some(it.1)));
        let read = |cursor| ReadNote { note: note.into(), cursor, ..ReadNote::default() }.run(context);
        let mut page = read(cursor.map(Into::into))?;
        // The first page of a long note is only its opening, which is little for a reader who takes no outline.
        if cursor.is_none() && page.truncated && page.text.len() < context.budget().left() / 4 {
            let second = read(page.cursor)?;
            (page.text, page.cursor) = (page.text + &second.text, second.cursor);
        }
        let mut metadata = doubts(page.stale || page.expired, page.superseded_by);
        metadata.extend(page.cursor.map(|it| ("next".into(), format!("{}{CURSOR_MARK}{it}", page.path).into())));
        metadata.extend(page.degraded.map(|it| ("degraded".into(), it.into())));
        metadata.extend((!page.fields.is_empty()).then(|| ("fields".into(), page.fields.into())));
        Ok(Document { url: url_of(context, &page.path), id: self.id, title: page.title, text: page.text, metadata })
    }
}

fn doubts(is_stale: bool, superseded_by: Option<String>) -> Map<String, Value> {
    let stale = is_stale.then(|| ("stale".into(), true.into()));
    stale.into_iter().chain(superseded_by.map(|it| ("superseded_by".into(), it.into()))).collect()
}

fn url_of(context: &Context<'_>, path: &str) -> String {
    match &context.caller.notes_url {
        Some(start) => format!("{start}{}", links::in_url(path)),
        None => context.engine.vault.obsidian_url(path),
    }
}
