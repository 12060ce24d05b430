//! `list_types` and `list_records`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::approve::{self, Described};
use super::tables::Tables;
use crate::error::{Error, Result};
use crate::index::Snapshot;
use crate::note::names;
use crate::ops::recall::FilterArguments;
use crate::ops::{Capability, Context, Operation, page};
use crate::records::sql::quoted;
use crate::records::sql::tables::{Misfit, Typed, table_name};
use crate::records::{Flaw, Record, Schema, Schemas, has_members, members, type_key, types};
use crate::search::Archived;

const DEFAULT_LIMIT: usize = 50;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ListTypes {
    /// Only this one.
    #[serde(rename = "type")]
    pub only: Option<String>,
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Types {
    /// Those with a schema first.
    pub types: Vec<Type>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub views: Vec<Described>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Type {
    pub name: String,
    pub table: String,
    pub records: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Schema>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Flaw>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ListRecords {
    #[serde(rename = "type")]
    pub record_type: String,
    /// Conditions on fields, such as status=open or volume<5.
    #[serde(default, rename = "where")]
    pub conditions: Vec<String>,
    /// A field; -field for descending.
    pub sort: Option<String>,
    /// true lists the archived ones instead.
    pub archived: Option<bool>,
    /// Default 50.
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Listing {
    /// The fields that records of this type have.
    pub columns: Vec<String>,
    pub records: Vec<Listed>,
    pub total: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub degraded: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Listed {
    pub path: String,
    pub title: String,
    /// As the type's table has them, but a value of the wrong type as it is written.
    pub fields: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<String>,
}

impl Operation for ListTypes {
    const NAME: &'static str = "list_types";
    const DESCRIPTION: &'static str = "The types of records, each with its schema and SQL table, and the saved views.";
    const CAPABILITY: Capability = Capability::ReadRecords;
    type Output = Types;

    fn run(self, context: &Context<'_>) -> Result<Types> {
        let (snapshot, mut schemas) = (context.snapshot()?, Schemas::load(&context.engine.vault));
        let counts: BTreeMap<_, _> = match &self.only {
            Some(only) => {
                ensure_known(&snapshot, &schemas, only)?;
                let standing = members(&snapshot, &type_key(only))?.into_iter().map(|it| snapshot.catalog.note(it.id));
                [(type_key(only), standing.flatten().flatten().filter(|it| !it.is_archived).count())].into()
            }
            None => schemas.counted_types(&snapshot)?,
        };
        let of = |(key, records): (String, usize)| {
            let (schema, error) = schemas.0.remove(&key).map_or((None, None), |it| (it.clone().ok(), it.err()));
            Type {
                table: table_name(&key),
                name: schema.as_ref().map_or(key, |it| it.name.clone()),
                records,
                schema,
                error,
            }
        };
        let mut all: Vec<_> = counts.into_iter().map(of).collect();
        all.sort_by_key(|it| it.schema.is_none() && it.error.is_none());
        let (offset, total, mut budget) = (page::offset(self.cursor.as_deref())?, all.len(), context.budget());
        let types = budget.fill(all.into_iter().skip(offset));
        let views =
            if self.only.is_none() && offset == 0 { approve::describe_views(context, false)? } else { Vec::new() };
        Ok(Types { cursor: (offset + types.len() < total).then(|| (offset + types.len()).to_string()), types, views })
    }
}

pub(super) fn ensure_known(snapshot: &Snapshot<'_>, schemas: &Schemas, name: &str) -> Result<()> {
    if schemas.0.contains_key(&type_key(name)) || has_members(snapshot, &type_key(name))? {
        return Ok(());
    }
    let others = types(snapshot)?.into_keys().filter(|it| !schemas.0.contains_key(it));
    let known = names::shorten(&schemas.0.keys().cloned().chain(others).collect::<Vec<_>>().join(", "), 1_000);
    let next =
        if known.is_empty() { "Add it with `rootnote schema add`".into() } else { format!("Use one of: {known}") };
    Err(Error::refused(format!("there is no type \"{}\"", names::shorten(name, 80)), next))
}

impl Operation for ListRecords {
    const NAME: &'static str = "list_records";
    const DESCRIPTION: &'static str = "The records of one type with their fields, filtered and sorted.";
    const CAPABILITY: Capability = Capability::ReadRecords;
    type Output = Listing;

    fn run(self, context: &Context<'_>) -> Result<Listing> {
        let offset = page::offset(self.cursor.as_deref())?;
        let limit = page::limit(self.limit, if context.caller.is_paged { DEFAULT_LIMIT } else { usize::MAX })?;
        let (snapshot, key, is_archived) =
            (context.snapshot()?, type_key(&self.record_type), self.archived == Some(true));
        let (tables, table) = (Tables::new(context, &snapshot, is_archived), quoted(&table_name(&key)));
        ensure_known(&snapshot, &tables.schemas, &self.record_type)?;
        let columns = tables.read(&format!("SELECT * FROM {table} LIMIT 0"), &mut |_, _| Ok(false))?;
        let rows = format!("FROM {table} WHERE archived = {is_archived}");
        let sorted = format!("SELECT path {rows} ORDER BY {}", self.order(&columns)?);
        let (paths, total) = if self.conditions.is_empty() {
            let total = column(&tables, &format!("SELECT count(*) {rows}"))?.pop().and_then(|it| it.as_u64());
            (column(&tables, &format!("{sorted} LIMIT {limit} OFFSET {offset}"))?, total.unwrap_or(0) as usize)
        } else {
            let (passing, mut all) = (self.passing(context, &snapshot)?, column(&tables, &sorted)?);
            all.retain(|it| it.as_str().is_some_and(|it| passing.contains(it)));
            let total = all.len();
            (all.into_iter().skip(offset).take(limit).collect(), total)
        };

        let schema = tables.schemas.get(&key).unwrap_or_else(|broken| {
            context.fall_short(format!("Its schema is broken: {}.", broken.message));
            None
        });
        let typed = Typed { key, schema: schema.cloned(), fields: columns[2..columns.len() - 1].to_vec() };
        let (mut records, mut budget) = (Vec::new(), context.budget());
        for path in paths.iter().filter_map(Value::as_str) {
            let record = Record::read(snapshot.vault, snapshot.catalog.app, path)?;
            let cells =
                typed.fields.iter().cloned().zip(typed.row(&snapshot, &record, Misfit::AsWritten)?.into_iter().skip(2));
            // Looking for rivals would make a long listing quadratic. `record show` and `doctor` find them.
            let breaches = schema.map(|it| it.all_breaches(&snapshot, std::slice::from_ref(&record))).transpose()?;
            let problems = breaches.into_iter().flatten().map(|it| it.1.message).collect();
            let listed = Listed {
                path: path.into(),
                title: record.title.clone(),
                fields: cells.filter(|it| !it.1.is_null()).collect(),
                problems,
            };
            if !budget.admit(&listed) {
                break;
            }
            records.push(listed);
        }
        let cursor = Some(offset + records.len()).filter(|&it| it < total).map(|it| it.to_string());
        Ok(Listing { columns: typed.fields, records, total, cursor, degraded: context.degraded() })
    }
}

/// The last cell of each row.
fn column(tables: &Tables<'_>, sql: &str) -> Result<Vec<Value>> {
    let mut cells = Vec::new();
    tables.read(sql, &mut |_, mut row| {
        cells.extend(row.pop());
        Ok(true)
    })?;
    Ok(cells)
}

impl ListRecords {
    /// The paths of the notes, of any type, that meet the conditions.
    fn passing<'a>(&self, context: &Context<'_>, snapshot: &'a Snapshot<'_>) -> Result<foldhash::HashSet<&'a str>> {
        let filter = FilterArguments { conditions: self.conditions.clone(), ..FilterArguments::default() };
        let archived = if self.archived == Some(true) { Archived::Only } else { Archived::Hidden };
        let ids = (0..).zip(context.passing(&filter, archived, snapshot)?).filter(|it| it.1);
        ids.map(|it| snapshot.catalog.path(it.0)).collect()
    }

    fn order(&self, columns: &[String]) -> Result<String> {
        let Some(sort) = self.sort.as_deref().map(str::trim).filter(|it| !it.is_empty()) else {
            return Ok("path".into());
        };
        let (name, direction) = sort.strip_prefix('-').map_or((sort, "ASC"), |it| (it, "DESC"));
        let column = columns.iter().find(|it| it.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let next = format!("Sort by one of: {}", names::shorten(&columns.join(", "), 1_000));
            Error::refused(format!("no {} has a field \"{}\"", self.record_type, names::shorten(name, 80)), next)
        })?;
        Ok(format!("{} {direction} NULLS LAST, path", quoted(column)))
    }
}
