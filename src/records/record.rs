//! A note as a record, and which notes are of which type.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::field::as_date;
use crate::error::Result;
use crate::index::text::facet::{Facet, field_value, linked_name};
use crate::index::{FileId, FileRef, Snapshot};
use crate::note::{App, Fields, Note, names, sections};
use crate::vault::Vault;

/// Obsidian's best-known template vault keeps its types in the second.
const TYPE_FIELDS: [&str; 2] = ["type", "categories"];

#[derive(Debug, Clone)]
pub struct Record {
    pub path: String,
    pub title: String,
    /// With those in its text that the front matter lacks.
    pub fields: Fields,
}

impl Record {
    pub fn of(path: &str, note: &Note<'_>) -> Self {
        let mut fields = note.fields.clone();
        for (key, text) in note.extra_fields() {
            let number = text.parse::<serde_json::Number>().ok().filter(|it| it.to_string() == text);
            let value = number.map_or_else(|| text.into(), Value::from);
            match fields.0.get_mut(key) {
                Some(Value::Array(earlier)) => earlier.push(value),
                Some(earlier) => *earlier = Value::Array(vec![earlier.take(), value]),
                None => drop(fields.0.insert(key.into(), value)),
            }
        }
        // Records of one type tend to open with the same subheading, which would make their rows look alike.
        let is_subheading = note.sections.iter().find(|it| !it.heading.is_empty()).is_some_and(|it| it.level > 1);
        let title = if is_subheading && note.fields.text("title").is_none() { &note.stem } else { &note.title };
        Self { path: path.into(), title: title.clone(), fields }
    }

    pub fn parse(app: App, path: &str, text: &str) -> Self {
        Self::of(path, &Note::parse_for(app, path, text))
    }

    pub fn read(vault: &Vault, app: App, path: &str) -> Result<Self> {
        Ok(Self::parse(app, path, &vault.read(path)?))
    }

    /// As they are written, with a link's name for a link.
    pub fn type_names(&self) -> Vec<String> {
        TYPE_FIELDS
            .iter()
            .flat_map(|it| self.fields.values(it))
            .map(|it| linked_name(&it).unwrap_or(&it).to_owned())
            .collect()
    }

    pub fn is_a(&self, key: &str) -> bool {
        self.type_names().iter().any(|it| type_key(it) == key)
    }
}

/// What a type goes by, whatever its letter case and signs: `Lab samples` is `lab_samples`.
pub fn type_key(name: &str) -> String {
    sections::words_of(&field_value(name.trim())).replace('-', "_")
}

/// A value that no schema describes: a link is its note's name, and a date is ISO 8601.
pub fn plain(value: &Value) -> Value {
    match value {
        Value::String(text) if text.trim().is_empty() => Value::Null,
        Value::String(text) => {
            let name = linked_name(text.trim()).unwrap_or(text);
            // A date that goes on in words is text, and so is a code of digits.
            let is_date =
                name.len() <= 32 && name.ends_with(|it: char| it.is_ascii_digit()) && name.parse::<f64>().is_err();
            is_date.then(|| as_date(name)).flatten().map_or_else(|| name.into(), Into::into)
        }
        Value::Array(items) => Some(items.iter().map(plain).filter(|it| !it.is_null()).collect::<Vec<_>>())
            .filter(|it| !it.is_empty())
            .into(),
        other => other.clone(),
    }
}

/// The notes in scope that are of this type, archived ones too, by path.
pub fn members<'a>(snapshot: &'a Snapshot<'_>, key: &str) -> Result<Vec<FileRef<'a>>> {
    let mut files = listed(snapshot, typed(snapshot, key)?)?;
    files.sort_unstable();
    Ok(files)
}

pub fn has_members(snapshot: &Snapshot<'_>, key: &str) -> Result<bool> {
    let mut ids = typed(snapshot, key)?.into_iter();
    ids.try_fold(false, |found, id| Ok(found || is_listed(snapshot, snapshot.catalog.path(id)?)))
}

/// In scope or not.
fn typed(snapshot: &Snapshot<'_>, key: &str) -> Result<Vec<FileId>> {
    let ids = TYPE_FIELDS.iter().map(|field| snapshot.text().notes_where(field, |it| type_key(it) == key));
    Ok(ids.collect::<Result<Vec<_>>>()?.concat())
}

/// Each type that a note in scope has, with how many have it that are not archived.
pub fn types(snapshot: &Snapshot<'_>) -> Result<BTreeMap<String, usize>> {
    let mut ids: BTreeMap<String, Vec<FileId>> = BTreeMap::new();
    for field in TYPE_FIELDS {
        let values = RefCell::new(BTreeSet::new());
        snapshot.text().notes_where(field, |value| {
            values.borrow_mut().insert(value.to_owned());
            false
        })?;
        for value in values.take() {
            ids.entry(type_key(&value)).or_default().extend(snapshot.text().notes_with(Facet::Field(field, &value))?);
        }
    }
    if ids.is_empty() {
        return Ok(BTreeMap::new());
    }
    let archived: foldhash::HashSet<_> = snapshot.text().live_runs().filter(|it| it.archived).map(|it| it.id).collect();
    // One pass over the catalog costs less than a look-up for each record.
    let mut is_shown = vec![false; snapshot.text().id_limit];
    for entry in snapshot.catalog.kinds()? {
        let (file, _) = entry?;
        if let Some(is_shown) = is_shown.get_mut(file.id as usize) {
            *is_shown = is_listed(snapshot, file.path);
        }
    }
    let mut counts = BTreeMap::new();
    for (key, mut ids) in ids.into_iter().filter(|it| !it.0.is_empty()) {
        ids.retain(|&id| is_shown[id as usize]);
        ids.sort_unstable();
        ids.dedup();
        counts.extend((!ids.is_empty()).then(|| (key, ids.iter().filter(|it| !archived.contains(it)).count())));
    }
    Ok(counts)
}

/// By id.
pub(super) fn listed<'a>(snapshot: &'a Snapshot<'_>, mut ids: Vec<FileId>) -> Result<Vec<FileRef<'a>>> {
    ids.sort_unstable();
    ids.dedup();
    let mut files = ids.into_iter().map(|id| snapshot.catalog.file_ref(id)).collect::<Result<Vec<_>>>()?;
    files.retain(|it| is_listed(snapshot, it.path));
    Ok(files)
}

pub(super) fn is_listed(snapshot: &Snapshot<'_>, path: &str) -> bool {
    names::is_note(path) && snapshot.scope.lists(path)
}
