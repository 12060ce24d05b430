//! Schemas, and how a record breaks one.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::definition::{self, Definition, Flaw};
use super::field::{Broken, items, shown};
use super::record::listed;
use super::{Field, Kind, Record, type_key, types};
use crate::error::{Error, Result};
use crate::index::text::facet::{Facet, field_value};
use crate::index::{FileRef, Snapshot};
use crate::note::edit::fields;
use crate::note::{links, names};
use crate::vault::Vault;
use crate::vault::settings::VAULT_FOLDER;
use crate::write::FileEdit;

const FOLDER: &str = "schemas";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub name: String,
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Where new records go.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    pub fields: Vec<Field>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(rename = "format")]
    _format: Option<u32>,
    description: Option<String>,
    folder: Option<String>,
    #[serde(default)]
    fields: BTreeMap<String, Field>,
}

/// By the keys of their types.
pub struct Schemas(pub BTreeMap<String, Result<Schema, Flaw>>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Breach {
    pub field: String,
    pub rule: String,
    pub message: String,
}

/// The other record that has this value in a unique field, if any has.
type Rival<'a> = &'a mut dyn FnMut(&Field, &Value) -> Result<Option<String>>;

impl Schema {
    pub fn path_for(name: &str) -> String {
        format!("{VAULT_FOLDER}/{FOLDER}/{name}.toml")
    }

    pub fn parse(name: &str, text: &str) -> Result<Self, Flaw> {
        Self::of(name, &Definition::new(&Self::path_for(name), text))
    }

    fn of(name: &str, file: &Definition) -> Result<Self, Flaw> {
        let Written { description, folder, fields, .. } = file.parse()?;
        Ok(Self {
            name: name.into(),
            path: file.path.clone(),
            description,
            folder,
            fields: file.fields("fields", fields)?,
        })
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|it| it.name.eq_ignore_ascii_case(name))
    }

    /// Looks each unique value up in the index.
    pub fn breaches(&self, snapshot: &Snapshot<'_>, record: &Record) -> Result<Vec<Breach>> {
        self.breaches_with(snapshot, record, &mut |field, value| self.rival(snapshot, &record.path, field, value))
    }

    /// Of all its `records`, in one pass.
    pub fn all_breaches<'a>(&self, snapshot: &Snapshot<'_>, records: &'a [Record]) -> Result<Vec<(&'a str, Breach)>> {
        let (mut holders, mut all) = (HashMap::default(), Vec::new());
        for record in records {
            let mut rival = |field: &Field, value: &Value| {
                let first = *holders.entry((field.name.clone(), identity(value))).or_insert(record.path.as_str());
                Ok((first != record.path).then(|| first.to_owned()))
            };
            all.extend(
                self.breaches_with(snapshot, record, &mut rival)?.into_iter().map(|it| (record.path.as_str(), it)),
            );
        }
        Ok(all)
    }

    fn breaches_with(&self, snapshot: &Snapshot<'_>, record: &Record, rival: Rival<'_>) -> Result<Vec<Breach>> {
        let mut breaches = Vec::new();
        for field in &self.fields {
            let broken = match field.check(record.fields.get(&field.name)) {
                Err(broken) => Some(broken),
                Ok(value) => match stray_reference(snapshot, record, field, &value)? {
                    None if field.unique && !value.is_null() => rival(field, &value)?
                        .map(|other| ("unique = true".into(), format!("is {}, as it is in {other}", shown(&value)))),
                    stray => stray,
                },
            };
            breaches.extend(broken.map(|(rule, how)| {
                let message = format!("{} {how}, against the rule `{rule}` of the type {}", field.name, self.name);
                Breach { field: field.name.clone(), rule, message }
            }));
        }
        Ok(breaches)
    }

    fn rival(&self, snapshot: &Snapshot<'_>, path: &str, field: &Field, value: &Value) -> Result<Option<String>> {
        let is_same = |other: Option<&Value>| field.read(other).is_ok_and(|it| identity(&it) == identity(value));
        let ids = match value.as_str().filter(|_| field.kind != Kind::Date) {
            Some(text) => snapshot.text().notes_with(Facet::Field(&field.name, text))?,
            None => snapshot.text().notes_where(&field.name, |it| is_same(Some(&it.into())))?,
        };
        let key = type_key(&self.name);
        let others = listed(snapshot, ids)?.into_iter().filter(|it| it.path != path);
        let mut others = others.filter_map(|it| Record::read(snapshot.vault, snapshot.catalog.app, it.path).ok());
        Ok(others.find(|it| it.is_a(&key) && is_same(it.fields.get(&field.name))).map(|it| it.path))
    }
}

/// The same for values that count as equal.
fn identity(value: &Value) -> String {
    match value {
        Value::String(text) if text.starts_with("[[") => field_value(text),
        Value::String(text) => names::fold(text.trim()),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    }
}

/// The note that one value of a reference leads to.
pub(super) fn target<'a>(
    snapshot: &'a Snapshot<'_>,
    source: &str,
    field: &Field,
    item: &Value,
) -> Result<Option<FileRef<'a>>> {
    let found = links::in_value(snapshot.catalog.app, &field.name, item.as_str().unwrap_or_default());
    let [link] = &found[..] else { return Ok(None) };
    Ok(snapshot.catalog.resolve(&link.target, link.style, source)?.map(|it| it.file))
}

fn stray_reference(snapshot: &Snapshot<'_>, record: &Record, field: &Field, value: &Value) -> Result<Option<Broken>> {
    let Some(to) = &field.to else { return Ok(None) };
    let is_of_type = |path: &str| match path == record.path {
        true => record.is_a(&type_key(to)),
        false => Record::read(snapshot.vault, snapshot.catalog.app, path).is_ok_and(|it| it.is_a(&type_key(to))),
    };
    for item in items(value) {
        let why = match target(snapshot, &record.path, field, item)? {
            Some(file) if is_of_type(file.path) => continue,
            Some(_) => "is of another type",
            None if item.as_str().is_some_and(|it| it.contains('[')) => "leads to no note",
            None => "is not a link such as \"[[Name]]\"",
        };
        return Ok(Some((format!("to = \"{to}\""), format!("is {}, which {why}", shown(item)))));
    }
    Ok(None)
}

impl Schemas {
    pub fn load(vault: &Vault) -> Self {
        let mut schemas = BTreeMap::new();
        for (name, path) in definition::named(vault, FOLDER) {
            let twin =
                || Flaw { path: path.clone(), line: 1, message: "another file has a schema for this type".into() };
            let schema = Definition::read(vault, &path).and_then(|it| Schema::of(&name, &it));
            schemas.entry(type_key(&name)).and_modify(|it| *it = Err(twin())).or_insert(schema);
        }
        Self(schemas)
    }

    pub fn exist_in(vault: &Vault) -> bool {
        definition::named(vault, FOLDER).next().is_some()
    }

    /// Each type that has a schema or a note in scope, with how many have it that are not archived.
    pub fn counted_types(&self, snapshot: &Snapshot<'_>) -> Result<BTreeMap<String, usize>> {
        Ok(self.0.keys().map(|it| (it.clone(), 0)).chain(types(snapshot)?).collect())
    }

    /// `None` for a broken one too.
    pub fn working(&self, key: &str) -> Option<&Schema> {
        self.0.get(key)?.as_ref().ok()
    }

    /// A broken one is refused.
    pub fn get(&self, name: &str) -> Result<Option<&Schema>> {
        self.0.get(&type_key(name)).map(|it| it.as_ref().map_err(|it| it.clone().into())).transpose()
    }

    pub fn of<'a>(&'a self, record: &Record) -> impl Iterator<Item = &'a Result<Schema, Flaw>> + use<'a> {
        let keys: Vec<_> = record.type_names().iter().map(|it| type_key(it)).collect();
        self.0.iter().filter(move |it| keys.contains(it.0)).map(|it| it.1)
    }

    /// Gives a new record its defaults, and refuses an edit that breaks a rule. What was broken before may stay so.
    /// It says what the caller should know.
    pub fn enforce(&self, snapshot: &Snapshot<'_>, file: &mut FileEdit) -> Result<Option<String>> {
        let (app, path) = (snapshot.catalog.app, file.path.as_str());
        let Some(text) = file.after.as_mut().filter(|_| !self.0.is_empty()) else { return Ok(None) };
        let (old, mut new) =
            (file.before.as_deref().map(|it| Record::parse(app, path, it)), Record::parse(app, path, text));
        let was = |schema: &Schema| old.as_ref().filter(|it| it.is_a(&type_key(&schema.name)));
        let mut warning = None;
        if let Some(old) = old.as_ref().filter(|it| self.of(it).next().is_some())
            && file.before.as_deref().is_some_and(|it| fields::read(it, path).is_ok())
            && fields::read(text, path).is_err()
        {
            let message = format!("that would break the front matter of {}, which has a schema", old.path);
            return Err(Error::refused(message, "Change its fields with `set_fields`"));
        }
        for schema in self.of(&new) {
            let Ok(schema) = schema
                .as_ref()
                .inspect_err(|it| warning = Some(format!("Its schema is broken, and was not applied: {it}.")))
            else {
                continue;
            };
            let lacking = schema.fields.iter().filter(|it| was(schema).is_none() && new.fields.get(&it.name).is_none());
            let defaults: Vec<_> = lacking.filter_map(|it| Some((&it.name, it.initial()?))).collect();
            if !defaults.is_empty() {
                *text =
                    defaults.iter().try_fold(text.clone(), |text, it| fields::set(&text, path, it.0, Some(&it.1)))?;
                new = Record::parse(app, path, text);
            }
            for breach in schema.breaches(snapshot, &new)? {
                if was(schema).is_none_or(|it| it.fields.get(&breach.field) != new.fields.get(&breach.field)) {
                    let next = format!("Give {} a value that fits; {} has the rules", breach.field, schema.path);
                    return Err(Error::refused(format!("in {path}, {}", breach.message), next));
                }
                warning.get_or_insert_with(|| format!("As before, {}.", breach.message));
            }
        }
        Ok(warning)
    }
}
