//! `display_note`: a note's whole text, where its links lead, and the notes that it embeds.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::read::{self, NoteText};
use super::{Capability, Context, Operation, lookup, versions};
use crate::error::{Error, Result};
use crate::index::Snapshot;
use crate::note::{App, Content, Link, LinkStyle, Note, names};
use crate::search::Checked;

/// Of a note, and of all that it embeds together.
pub const LARGEST_DISPLAYED: usize = 2 << 20;
pub const MOST_EMBEDS: usize = 50;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct DisplayNote {
    pub path: String,
    /// What to take for its text, in which case it need not exist.
    pub draft: Option<String>,
    /// Whether someone reads it, who has to know how far it can be relied on.
    #[serde(default)]
    pub is_read: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Displayed {
    pub app: App,
    pub version: String,
    /// The note, and then those that it embeds.
    pub sheets: Vec<Sheet>,
    /// If it `is_read`.
    pub reading: Option<Reading>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Reading {
    /// Without fields, outline and text.
    pub about: NoteText,
    /// Whether a person has verified every section.
    pub is_confirmed: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Sheet {
    pub path: String,
    pub markdown: String,
    targets: BTreeMap<String, Option<String>>,
}

impl DisplayNote {
    pub fn stored(path: &str) -> Self {
        Self { path: path.into(), ..Self::default() }
    }

    pub fn draft(path: &str, text: String) -> Self {
        Self { draft: Some(text), ..Self::stored(path) }
    }
}

impl Sheet {
    /// The path of the file that one of its links leads to.
    pub fn target(&self, link: &Link) -> Option<&str> {
        if link.target.is_empty() { Some(&self.path) } else { self.targets.get(&key(link))?.as_deref() }
    }
}

fn key(link: &Link) -> String {
    format!("{}{}", if link.style == LinkStyle::Wiki { '[' } else { '(' }, link.target)
}

impl Operation for DisplayNote {
    const NAME: &'static str = "display_note";
    const DESCRIPTION: &'static str = "A note's text, where its links lead, and what it embeds.";
    const CAPABILITY: Capability = Capability::Operate;
    type Output = Displayed;

    fn run(self, context: &Context<'_>) -> Result<Displayed> {
        let snapshot = context.snapshot()?;
        let (path, content) = match self.draft {
            Some(draft) => (self.path, Content::of("", draft)),
            None => {
                let path = lookup::find_note(context, &snapshot, &format!("/{}", self.path))?.file.path;
                (path.to_owned(), snapshot.content(path)?)
            }
        };
        let Some(mut room) = LARGEST_DISPLAYED.checked_sub(content.markdown.len()) else {
            let message = format!("{path} is over the limit of 2 MB for a note in the browser");
            return Err(Error::refused(message, "Open it in your editor"));
        };
        let version = content.version.to_string();
        let is_stored = |id| snapshot.catalog.file(id).is_ok_and(|it| it.version == content.version);
        if names::is_note(&path) && snapshot.catalog.at(&path)?.is_some_and(|it| is_stored(it.id)) {
            versions::remember(context, &path, &content.markdown);
        }
        let (app, mut reading) = (snapshot.catalog.app, None);
        let note = content.parse(app, &path);
        if self.is_read {
            context.count_as_read(&path);
            let (mut about, checks) =
                (NoteText::about(&note, &path, content.version), read::checks(context, &note, &path));
            about.add_standing(context, &snapshot)?;
            let is_confirmed = !checks.is_empty() && checks.iter().all(|it| it.checked == Checked::Human);
            reading = Some(Reading { about, is_confirmed });
        }
        let (first, mut embedded) = sheet(&snapshot, &path, &note)?;
        let (mut sheets, mut next) = (vec![first], 0);
        while let Some(path) = embedded.get(next).filter(|_| sheets.len() <= MOST_EMBEDS).cloned() {
            next += 1;
            let is_new = sheets.iter().all(|it| it.path != path);
            let content = is_new.then(|| snapshot.content(&path).ok()).flatten();
            let Some(markdown) = content.map(|it| it.markdown) else { continue };
            let Some(left) = room.checked_sub(markdown.len()) else { break };
            let (sheet, more) = sheet(&snapshot, &path, &Note::parse_for(app, &path, &markdown))?;
            room = left;
            sheets.push(sheet);
            embedded.extend(more);
        }
        Ok(Displayed { app, version, sheets, reading })
    }
}

/// With the paths of the notes that it embeds.
fn sheet(snapshot: &Snapshot<'_>, path: &str, note: &Note<'_>) -> Result<(Sheet, Vec<String>)> {
    let (mut targets, mut embedded) = (BTreeMap::new(), Vec::new());
    for link in &note.links {
        let target = match targets.get(&key(link)) {
            Some(known) => Option::clone(known),
            None => snapshot.catalog.resolve(&link.target, link.style, path)?.map(|it| it.file.path.to_owned()),
        };
        embedded.extend(target.clone().filter(|it| link.embed && names::is_note(it)));
        targets.insert(key(link), target);
    }
    Ok((Sheet { path: path.into(), markdown: note.text.into(), targets }, embedded))
}
