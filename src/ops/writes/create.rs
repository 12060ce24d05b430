//! `create_note`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::fields::{with_fields, with_links};
use super::{Plan, WriteArguments, Written, write};
use crate::error::{Error, Result};
use crate::git::message::one_line;
use crate::index::Snapshot;
use crate::memory::{Draft, duplicates, rules};
use crate::note::edit::{self, fields};
use crate::note::{Note, likeness, names};
use crate::ops::{Capability, Context, Operation};
use crate::records::items;
use crate::vault::Scope;
use crate::write::{Change, FileEdit, paths};

/// The start of a text is enough to find its neighbours in meaning.
const EMBEDDED_BYTES: usize = 160;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct CreateNote {
    pub title: String,
    pub text: String,
    #[serde(rename = "type")]
    pub note_type: Option<String>,
    /// Default: <type>/<title as a slug>.md
    pub path: Option<String>,
    #[serde(default)]
    pub tags: Vec<String>,
    /// Such as confidence (0 to 1), valid_from, valid_to, aliases, and supersedes for the note that it corrects.
    #[serde(default)]
    pub fields: Map<String, Value>,
    pub source: Option<String>,
    /// true never merges it into a note that it repeats.
    pub separate: Option<bool>,
    #[serde(flatten)]
    pub write: WriteArguments,
}

impl Operation for CreateNote {
    const NAME: &'static str = "create_note";
    const DESCRIPTION: &'static str = "Create a note. Recall first: adding to an existing one is better. Never overwrites. A repeat of an agent's note is `merged` into it.";
    const CAPABILITY: Capability = Capability::Add;
    type Output = Written;

    fn run(self, context: &Context<'_>) -> Result<Written> {
        let title = one_line(&self.title);
        if title.is_empty() || title.len() > names::LONGEST_NAME {
            return Err(Error::refused("the title is empty, or over the limit of 300 bytes", "Give a short title"));
        }
        write(context, Self::NAME, &self.write, |snapshot| self.plan(context, snapshot, &title))
    }
}

impl CreateNote {
    fn plan(&self, context: &Context<'_>, snapshot: &Snapshot<'_>, title: &str) -> Result<Plan> {
        let wanted = self.wanted_path(title, &snapshot.scope)?;
        // A repeat tends to have the title of its original too.
        let path = match paths::for_new_note(snapshot.vault, &snapshot.scope, &wanted, None) {
            Err(refusal) if self.path.is_some() => return Err(refusal),
            path => path,
        };
        let place = path.as_ref().unwrap_or(&wanted);
        let text = self.content(place, title, &with_links(context, snapshot, place, &self.fields)?)?;
        let (knowledge, note) = (context.knowledge(snapshot)?, Note::parse_for(snapshot.catalog.app, place, &text));
        let file = FileEdit::in_place(place, None, Some(text.clone()));
        rules::check(&knowledge, &file)?;

        // A write waits for no model, and keywords alone find nearly all that overlaps this much.
        let backlog = context.engine.loaded_backlogs().into_iter().next();
        let body = likeness::body(&note);
        let vector = backlog
            .as_ref()
            .and_then(|it| it.model().embed_query(&body[..body.floor_char_boundary(EMBEDDED_BYTES)]).ok());
        let meaning = vector.as_ref().zip(backlog.as_ref().map(|it| &**it.vectors()));
        let mut similar = duplicates::similar_to(&knowledge, place, &note, meaning)?;
        if let Some(at) =
            similar.iter().position(|it| it.is_repeated(&knowledge)).filter(|_| self.separate != Some(true))
        {
            let mut draft = Draft::new(snapshot);
            duplicates::merge(&mut draft, &similar.remove(at).path, &note)?;
            return Ok(Plan {
                change: draft.into_change("Merge into"),
                result: Written { merged: true, similar, ..Written::default() },
            });
        }
        let with_cause =
            |refusal: Error| match similar.iter().find(|it| it.path == wanted).and_then(|it| it.kept_apart.as_ref()) {
                Some(why) => {
                    Error { message: format!("{}, and is not merged with this, as {why}", refusal.message), ..refusal }
                }
                None => refusal,
            };
        let change = Change { path: path.map_err(with_cause)?, verb: "Create", files: vec![file], ..Change::default() };
        Ok(Plan { change, result: Written { similar, ..Written::default() } })
    }

    fn note_type(&self) -> Option<&str> {
        self.note_type.as_deref().map(str::trim).filter(|it| !it.is_empty())
    }

    fn wanted_path(&self, title: &str, scope: &Scope) -> Result<String> {
        let slug = |name: &str| {
            paths::slug(name).ok_or_else(|| {
                Error::refused(format!("\"{name}\" has no letter or digit to name a file by"), "Give a `path`")
            })
        };
        match self.path.as_deref().map(str::trim).filter(|it| !it.is_empty()) {
            Some(folder) if folder.ends_with('/') => Ok(format!("{folder}{}.md", slug(title)?)),
            Some(path) => Ok(path.to_owned()),
            None => Ok(names::join(
                &scope.folder_for(&self.note_type().map(slug).transpose()?.unwrap_or_default()),
                &(slug(title)? + ".md"),
            )),
        }
    }

    /// The text may bring front matter and a heading of its own.
    fn content(&self, path: &str, title: &str, fields: &Map<String, Value>) -> Result<String> {
        let given = edit::with_line_ends(&self.text, "\n");
        let parsed = Note::parse(path, &given);
        // Text between two rules is not front matter.
        let (head, body) = given.split_at(if fields::read(&given, path).is_ok() { parsed.body_start } else { 0 });
        let body = body.trim_start_matches('\n').trim_end();
        let has_title = body.starts_with("# ");
        let body = [(!has_title).then(|| format!("# {title}")), Some(body.to_owned()).filter(|it| !it.is_empty())];
        let head = if head.ends_with("---") { format!("{head}\n") } else { head.to_owned() };
        let text = head + &body.into_iter().flatten().collect::<Vec<_>>().join("\n\n") + "\n";

        let mut values = Map::new();
        if Note::parse(path, &text).title != title {
            values.insert("title".into(), title.into());
        }
        values.extend(self.note_type().map(|it| ("type".to_owned(), it.into())));
        values.extend(fields.clone());
        if let Some(source) = self.source.as_deref().map(one_line).filter(|it| !it.is_empty()) {
            let given = values.iter().find(|it| it.0.eq_ignore_ascii_case("sources"));
            let key = given.map_or("sources", |it| it.0).to_owned();
            let known = given.map(|it| it.1).or(parsed.fields.get("sources")).map_or(&[][..], items);
            let sources = known.iter().cloned().chain([source.into()]).collect();
            values.insert(key, sources);
        }
        fields::retag(&with_fields(&text, path, &values)?, path, &self.tags, &[])
    }
}
