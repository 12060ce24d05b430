//! `create_record` and `update_record`. They put values in their usual form; the write path checks them, as for any tool.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::index::Snapshot;
use crate::note::names;
use crate::note::provenance::{SUPERSEDES, names_a_relation};
use crate::ops::writes::create::CreateNote;
use crate::ops::writes::fields::{SetFields, link};
use crate::ops::writes::{WriteArguments, Written};
use crate::ops::{Capability, Context, Operation, lookup};
use crate::records::{Kind, Record, Schema, Schemas, items_mut};

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct CreateRecord {
    #[serde(rename = "type")]
    pub record_type: String,
    pub title: String,
    /// A reference takes a record's name.
    #[serde(default)]
    pub fields: Map<String, Value>,
    pub text: Option<String>,
    pub path: Option<String>,
    pub source: Option<String>,
    #[serde(flatten)]
    pub write: WriteArguments,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct UpdateRecord {
    pub note: String,
    /// null or "" removes a field.
    pub fields: Map<String, Value>,
    #[serde(flatten)]
    pub write: WriteArguments,
}

impl Operation for CreateRecord {
    const NAME: &'static str = "create_record";
    const DESCRIPTION: &'static str = "Create a record: a note of a type, with that type's fields and defaults.";
    const CAPABILITY: Capability = Capability::WriteRecords;
    type Output = Written;

    fn run(self, context: &Context<'_>) -> Result<Written> {
        let (snapshot, schemas) = (context.snapshot_for_writing()?, Schemas::load(&context.engine.vault));
        let schema = schemas.get(&self.record_type)?;
        super::list::ensure_known(&snapshot, &schemas, &self.record_type)?;
        let folder = schema.and_then(|it| it.folder.as_deref()).map(|it| format!("{}/", it.trim_end_matches('/')));
        let path = self.path.or(folder.filter(|it| snapshot.scope.contains(&format!("{it}note.md"))));
        let place =
            path.clone().unwrap_or_else(|| names::join(&snapshot.scope.folder_for(&self.record_type), "note.md"));
        let mut fields = usual(context, &snapshot, &place, &Vec::from_iter(schema), None, self.fields)?;
        fields.retain(|_, value| !value.is_null());
        drop(snapshot);
        let note_type = Some(schema.map_or(self.record_type, |it| it.name.clone()));
        let Self { title, source, write, .. } = self;
        let text = self.text.unwrap_or_default();
        CreateNote { title, text, note_type, path, fields, source, separate: Some(true), write, tags: Vec::new() }
            .run(context)
    }
}

impl Operation for UpdateRecord {
    const NAME: &'static str = "update_record";
    const DESCRIPTION: &'static str = "Set or remove a record's fields. `archive_note` archives one.";
    const CAPABILITY: Capability = Capability::WriteRecords;
    type Output = Written;

    fn run(self, context: &Context<'_>) -> Result<Written> {
        let (snapshot, schemas) = (context.snapshot_for_writing()?, Schemas::load(&context.engine.vault));
        let path = lookup::find_only_note(context, &snapshot, &self.note)?.file.path;
        let record = Record::read(snapshot.vault, snapshot.catalog.app, path)?;
        let fields = usual(
            context,
            &snapshot,
            path,
            &schemas.of(&record).flatten().collect::<Vec<_>>(),
            Some(&record),
            self.fields,
        )?;
        drop(snapshot);
        let (removed, fields): (Map<_, _>, _) = fields.into_iter().partition(|it| it.1.is_null());
        let (note, remove) = (format!("/{}", record.path), removed.into_iter().map(|it| it.0).collect());
        SetFields { note, fields, remove, write: self.write, ..SetFields::default() }.run(context)
    }
}

/// The values as they should be written in the note at `path`, with null for a blank.
fn usual(
    context: &Context<'_>,
    snapshot: &Snapshot<'_>,
    path: &str,
    schemas: &[&Schema],
    record: Option<&Record>,
    given: Map<String, Value>,
) -> Result<Map<String, Value>> {
    let mut values = Map::new();
    for (name, value) in given {
        let Some(field) = schemas.iter().find_map(|it| it.field(&name)) else {
            let has_meaning = !names_a_relation(&name) || name.eq_ignore_ascii_case(SUPERSEDES);
            let is_known = has_meaning || record.is_some_and(|it| it.fields.get(&name).is_some());
            if let Some(schema) = schemas.first().filter(|_| !is_known) {
                let fields: Vec<_> = schema.fields.iter().map(|it| it.name.as_str()).collect();
                return Err(Error::refused(
                    format!("the type {} has no field \"{}\"", schema.name, names::shorten(&name, 80)),
                    format!("Use {}; or add it to {}", fields.join(", "), schema.path),
                ));
            }
            values.insert(name, if value == "" { Value::Null } else { value });
            continue;
        };
        let mut value = field.read(Some(&value)).unwrap_or(value);
        if field.item_kind() == Kind::Reference {
            for item in items_mut(&mut value) {
                if let Some(unwritten) = link(context, snapshot, path, &field.name, item)? {
                    *item = format!("[[{}]]", unwritten.trim_matches(['[', ']'])).into();
                }
            }
        }
        values.insert(field.name.clone(), value);
    }
    Ok(values)
}
