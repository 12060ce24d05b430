//! `create_record` and `update_record`. They put values in their usual form; the write path checks them, as for any tool.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::index::Snapshot;
use crate::note::edit::relink;
use crate::note::{links, names};
use crate::ops::writes::create::CreateNote;
use crate::ops::writes::fields::SetFields;
use crate::ops::writes::{WriteArguments, Written};
use crate::ops::{Capability, Context, Operation, lookup};
use crate::records::{Field, Kind, Record, Schema, Schemas};

/// Any note may have these.
const COMMON_FIELDS: [&str; 12] = [
    "title",
    "description",
    "type",
    "tags",
    "aliases",
    "status",
    "sources",
    "stale_after",
    "confidence",
    "valid_from",
    "valid_to",
    "supersedes",
];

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
            let is_known =
                COMMON_FIELDS.contains(&name.as_str()) || record.is_some_and(|it| it.fields.get(&name).is_some());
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
        match &mut value {
            _ if field.item_kind() != Kind::Reference => {}
            Value::Array(items) => items.iter_mut().try_for_each(|it| link(context, snapshot, path, field, it))?,
            one => link(context, snapshot, path, field, one)?,
        }
        values.insert(field.name.clone(), value);
    }
    Ok(values)
}

/// Puts a link in the place of a name, a title or a path.
fn link(context: &Context<'_>, snapshot: &Snapshot<'_>, path: &str, field: &Field, item: &mut Value) -> Result<()> {
    let Some(name) = item.as_str() else { return Ok(()) };
    let written = links::in_value(snapshot.catalog.app, &field.name, name).pop();
    if written.map(|it| snapshot.catalog.resolve(&it.target, it.style, path)).transpose()?.flatten().is_none() {
        let found = lookup::find_if_written(context, snapshot, name)?;
        let as_given = || format!("[[{}]]", name.trim_matches(['[', ']']));
        *item = found.map_or_else(as_given, |it| relink::new_link(&&snapshot.catalog, path, it.path)).into();
    }
    Ok(())
}
