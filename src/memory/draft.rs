//! A change to several notes that is put together step by step.

use serde_json::Value;

use crate::error::{Error, Result};
use crate::index::{self, Snapshot};
use crate::note::edit::{self, fields, relink};
use crate::note::provenance::relation_key;
use crate::note::{Link, Note, links, names};
use crate::write::{Change, FileEdit, paths};

pub struct Draft<'a> {
    snapshot: &'a Snapshot<'a>,
    /// The first is the note that the change is about.
    files: Vec<FileEdit>,
    /// The ids and headings of the first note's sections that got text.
    sections: Vec<(String, String)>,
}

impl<'a> Draft<'a> {
    pub fn new(snapshot: &'a Snapshot<'a>) -> Self {
        Self { snapshot, files: Vec::new(), sections: Vec::new() }
    }

    /// `verb` starts the commit's subject, unless the change is about a new note.
    pub fn into_change(self, verb: &'static str) -> Change {
        let verb = if self.files.first().is_some_and(|it| it.before.is_none()) { "Create" } else { verb };
        let path = self.files.first().map(|it| it.path.clone()).unwrap_or_default();
        Change { path, verb, sections: self.sections, files: self.files, ..Change::default() }
    }

    /// Creates a note in `folder`, named after its title, with a number if that is taken. Gives its path.
    /// The name is free in all folders, since it would take the links that are meant for its namesake.
    pub fn create(&mut self, folder: &str, title: &str, body: &str) -> Result<String> {
        let slug = paths::slug(title).unwrap_or_else(|| "note".into());
        let numbered = |number| {
            names::join(folder, &if number == 1 { format!("{slug}.md") } else { format!("{slug}-{number}.md") })
        };
        let is_free = |path: &String| {
            self.snapshot.catalog.named(names::stem(path)).is_empty()
                && !self.snapshot.vault.root().join(path).exists()
                && self.files.iter().all(|it| it.path != *path)
        };
        let path = paths::for_new_note(
            self.snapshot.vault,
            &self.snapshot.scope,
            &(1..).map(numbered).find(is_free).unwrap_or_default(),
            None,
        )?;
        let body = edit::with_line_ends(body.trim(), "\n");
        let text = if body.is_empty() { format!("# {title}\n") } else { format!("# {title}\n\n{body}\n") };
        self.files.push(FileEdit::in_place(&path, None, Some(text)));
        Ok(path)
    }

    /// Gives the note the text that `change` makes of it.
    pub fn edit(&mut self, path: &str, change: impl FnOnce(&Note<'_>) -> Result<String>) -> Result<()> {
        let known = self.files.iter().position(|it| it.path == path);
        let text =
            known.and_then(|at| self.files[at].after.clone()).map_or_else(|| self.snapshot.vault.read(path), Ok)?;
        let after = Some(change(&Note::parse_for(self.snapshot.catalog.app, path, &text))?);
        match known {
            Some(at) => self.files[at].after = after,
            None => self.files.push(FileEdit::in_place(path, Some(text), after)),
        }
        Ok(())
    }

    /// Makes this the note that the change is about, if it is the first.
    pub fn include(&mut self, path: &str) -> Result<()> {
        self.edit(path, |note| Ok(note.text.to_owned()))
    }

    pub fn set(&mut self, path: &str, key: &str, value: impl Into<Value>) -> Result<()> {
        self.edit(path, |note| set(note, path, key, Some(value.into())))
    }

    /// Adds an item to a field, which becomes a list if it has another.
    pub fn add(&mut self, path: &str, key: &str, item: Value) -> Result<()> {
        self.edit(path, |note| {
            let key = note.fields.0.keys().find(|it| relation_key(it) == relation_key(key)).map_or(key, String::as_str);
            let is_list = ["aliases", "sources"].contains(&relation_key(key).as_str());
            let mut items = match note.fields.get(key) {
                Some(Value::String(_)) if key.eq_ignore_ascii_case("aliases") => {
                    note.fields.list(key).into_iter().map(Value::from).collect()
                }
                Some(Value::Array(items)) => items.clone(),
                None | Some(Value::Null) if !is_list => return set(note, path, key, Some(item)),
                value => value.filter(|it| !it.is_null()).cloned().into_iter().collect(),
            };
            if items.contains(&item) {
                return Ok(note.text.to_owned());
            }
            items.push(item);
            set(note, path, key, Some(items.into()))
        })
    }

    pub fn add_link(&mut self, path: &str, key: &str, to: &index::Value<'_>) -> Result<()> {
        self.add(path, key, self.link(path, to).into())
    }

    /// Takes the links that lead to `to` out of the fields that are named like `relation`.
    pub fn remove_link(&mut self, path: &str, relation: &str, to: &index::Value<'_>) -> Result<()> {
        let catalog = &self.snapshot.catalog;
        let is_named = |key: &str| relation_key(key) == relation_key(relation);
        let leads_there =
            |link: &Link| catalog.value(&link.target, link.style, path).is_ok_and(|it| it.key() == to.key());
        self.edit(path, |note| {
            let mut text = note.text.to_owned();
            for (key, value) in note.fields.0.iter().filter(|it| is_named(it.0)) {
                let goes = |item: &Value| {
                    let links = links::in_value(note.app, key, item.as_str().unwrap_or_default());
                    !links.is_empty() && links.iter().all(leads_there)
                };
                let kept = match value {
                    Value::Array(items) if !items.iter().any(goes) => continue,
                    Value::Array(items) => Some(items.iter().filter(|it| !goes(it)).cloned().collect::<Vec<_>>()),
                    item if goes(item) => None,
                    _ => continue,
                };
                let kept = kept.filter(|it| !it.is_empty()).map(Value::from);
                text = set(&Note::parse_for(note.app, path, &text), path, key, kept)?;
            }
            let after = Note::parse_for(note.app, path, &text);
            match after.links.iter().find(|it| it.field.as_deref().is_some_and(is_named) && leads_there(it)) {
                Some(link) => Err(Error::refused(
                    format!("{path}:{} has that relation amid other text", after.lines.number(link.range.start)),
                    "Take it out with `edit`, then try again",
                )),
                None => Ok(text.clone()),
            }
        })
    }

    pub fn archive(&mut self, path: &str) -> Result<()> {
        self.edit(path, |note| edit::set_archived(note, path, true))
    }

    /// Adds text at the note's end.
    pub fn append(&mut self, path: &str, text: &str) -> Result<()> {
        let mut written = None;
        self.edit(path, |note| {
            let last = note.sections.len() - 1;
            written = Some((note.sections[last].id.clone(), note.sections[last].heading.clone()));
            edit::apply(note.text, vec![edit::append(note, last, text)?])
        })?;
        self.sections.extend(written.filter(|_| self.files[0].path == path));
        Ok(())
    }

    /// A link to `to` as it is written in the note at `source`.
    pub fn link(&self, source: &str, to: &index::Value<'_>) -> String {
        match to {
            index::Value::File(file) => relink::new_link(&&self.snapshot.catalog, source, file.path),
            index::Value::Unwritten(name) => format!("[[{name}]]"),
        }
    }
}

fn set(note: &Note<'_>, path: &str, key: &str, value: Option<Value>) -> Result<String> {
    edit::change_fields(note, path, |text| fields::set(text, path, key, value.as_ref()))
}
