//! What each table holds.

use std::collections::BTreeSet;

use rayon::prelude::*;
use serde_json::{Value, json};

use super::{Sources, quoted};
use crate::error::Result;
use crate::index::{FileRef, Outgoing, Relation, Snapshot};
use crate::note::{Note, Version, names};
use crate::records::{Kind, Record, Schema, items_mut, plain, schema, type_key, types};

/// SQLite takes 2,000.
const MOST_COLUMNS: usize = 600;
const OWN_COLUMNS: [&str; 3] = ["path", "title", "archived"];

pub type Row = Vec<Value>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BuiltIn {
    Notes,
    Sections,
    Fields,
    Tags,
    Links,
    Relations,
    Changes,
    Tables,
}

/// Where rows follow single notes, the first column is the note's path.
const BUILT_IN: [(BuiltIn, &str, &str); 8] = [
    (
        BuiltIn::Notes,
        "notes",
        "path TEXT, title TEXT COLLATE NOCASE, type TEXT COLLATE NOCASE, folder TEXT, description TEXT, archived INTEGER, bytes INTEGER, version TEXT",
    ),
    (
        BuiltIn::Sections,
        "sections",
        "path TEXT, id TEXT, heading TEXT COLLATE NOCASE, level INTEGER, line INTEGER, text TEXT",
    ),
    (BuiltIn::Fields, "fields", "path TEXT, key TEXT COLLATE NOCASE, value COLLATE NOCASE, written"),
    (BuiltIn::Tags, "tags", "path TEXT, tag TEXT COLLATE NOCASE"),
    (BuiltIn::Links, "links", "source TEXT, target TEXT, written TEXT, field TEXT COLLATE NOCASE, line INTEGER"),
    (
        BuiltIn::Relations,
        "relations",
        "source TEXT, relation TEXT COLLATE NOCASE, target TEXT, note TEXT, confidence REAL, valid_from TEXT, valid_to TEXT",
    ),
    (
        BuiltIn::Changes,
        "changes",
        "path TEXT, id TEXT, time TEXT, actor TEXT COLLATE NOCASE, client TEXT, session TEXT, op TEXT, reason TEXT",
    ),
    (BuiltIn::Tables, "tables", "name TEXT, type TEXT, records INTEGER"),
];

/// The table of one type.
#[derive(Debug, Clone)]
pub struct Typed {
    pub key: String,
    pub schema: Option<Schema>,
    /// The schema's, and then all others that its records have.
    pub fields: Vec<String>,
}

/// What a row has for a value that is not of its field's type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Misfit {
    /// For SQLite, which would order any text above all numbers.
    Null,
    AsWritten,
}

impl BuiltIn {
    pub fn named(name: &str) -> Option<Self> {
        BUILT_IN.iter().find(|it| it.1.eq_ignore_ascii_case(name)).map(|it| it.0)
    }

    pub fn name(self) -> &'static str {
        BUILT_IN[self as usize].1
    }

    /// As they are declared.
    pub fn columns(self) -> &'static str {
        BUILT_IN[self as usize].2
    }

    pub fn column_names(self) -> impl Iterator<Item = &'static str> {
        self.columns().split(", ").filter_map(|it| it.split(' ').next())
    }

    /// Whether each row depends on one note alone, and on where its links lead.
    pub fn follows_notes(self) -> bool {
        !matches!(self, Self::Relations | Self::Changes | Self::Tables)
    }

    /// The rows of these notes, or of a table that does not follow notes, all.
    pub fn rows(self, sources: &Sources<'_>, files: &[FileRef<'_>]) -> Result<Vec<Row>> {
        let (snapshot, catalog) = (sources.snapshot, &sources.snapshot.catalog);
        match self {
            Self::Notes | Self::Sections | Self::Fields | Self::Tags => {
                Ok(read_each(snapshot, files, |path, note| self.of_note(path, note)).concat())
            }
            Self::Links => {
                let mut rows = Vec::new();
                for file in files {
                    for outgoing in catalog.outgoing(file.id)? {
                        let Outgoing { link, resolved } = outgoing?;
                        rows.push(row(json!([
                            file.path,
                            resolved.map(|it| it.file.path),
                            link.target,
                            link.field,
                            link.line
                        ])));
                    }
                }
                Ok(rows)
            }
            Self::Relations => {
                let of = |it: Relation<'_>| {
                    let (own, validity) = (it.has_own_note().then_some(it.holder.path), it.provenance.validity);
                    row(json!([
                        it.from.path,
                        it.name,
                        it.to.name(),
                        own,
                        it.provenance.confidence,
                        validity.from,
                        validity.to
                    ]))
                };
                Ok(catalog.all_relations(crate::system::today())?.into_iter().map(of).collect())
            }
            Self::Changes => sources.past.rows(),
            Self::Tables => {
                let typed = sources
                    .schemas
                    .counted_types(snapshot)?
                    .into_iter()
                    .map(|(key, count)| row(json!([table_name(&key), key, count])));
                Ok(BUILT_IN.iter().map(|it| row(json!([it.1, null, null]))).chain(typed).collect())
            }
        }
    }

    /// For the four tables that need nothing but the note's text.
    pub fn of_note(self, path: &str, note: &Note<'_>) -> Vec<Row> {
        match self {
            Self::Notes => {
                let (kind, version) =
                    (Record::of(path, note).type_names().into_iter().next(), Version::of(note.text.as_bytes()));
                let (description, archived) = (note.fields.description(), note.fields.archived());
                vec![row(json!([
                    path,
                    note.title,
                    kind,
                    names::folder(path),
                    description,
                    archived,
                    note.text.len(),
                    version.to_string()
                ]))]
            }
            Self::Sections => {
                let written = note.sections.iter().filter(|it| !note.text[it.range.clone()].trim().is_empty());
                let text = |range| note.readable(range).replace("\r\n", "\n");
                written
                    .map(|it| {
                        row(json!([
                            path,
                            it.id,
                            it.heading,
                            it.level,
                            note.lines.number(it.range.start),
                            text(it.range.clone())
                        ]))
                    })
                    .collect()
            }
            Self::Fields => {
                let fields = Record::of(path, note).fields;
                fields
                    .leaves()
                    .into_iter()
                    .map(|(key, value)| row(json!([path, key, plain(value), value])))
                    .filter(|it| !it[2].is_null())
                    .collect()
            }
            _ => note.tag_names().into_iter().map(|tag| row(json!([path, tag]))).collect(),
        }
    }
}

impl Typed {
    pub fn new(key: &str, schema: Option<Schema>, records: &[Record]) -> Self {
        let fields = schema.iter().flat_map(|it| &it.fields).map(|it| it.name.clone());
        let mut table = Self { key: key.into(), fields: fields.filter(|it| is_column(it)).collect(), schema };
        table.fields.extend(table.new_fields(records));
        table
    }

    /// Those that it has no column for, and room for.
    pub fn new_fields(&self, records: &[Record]) -> Vec<String> {
        let mut known: BTreeSet<_> = self.fields.iter().map(|it| it.to_ascii_lowercase()).collect();
        let keys = records
            .iter()
            .flat_map(|it| it.fields.0.keys())
            .filter(|it| is_column(it) && known.insert(it.to_ascii_lowercase()));
        keys.take(MOST_COLUMNS.saturating_sub(self.fields.len())).cloned().collect()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        ["path", "title"].into_iter().chain(self.fields.iter().map(String::as_str)).chain(["archived"])
    }

    pub fn columns(&self) -> String {
        let declared = |name: &str| match (name, self.schema.as_ref().and_then(|it| it.field(name)).map(|it| it.kind)) {
            ("path", _) | (_, Some(Kind::Date | Kind::Reference)) => "TEXT",
            ("archived", _) | (_, Some(Kind::Number | Kind::Boolean)) => "NUMERIC",
            ("title", _) | (_, Some(_)) => "TEXT COLLATE NOCASE",
            // With no type of its own, a column converts nothing.
            (_, None) => "COLLATE NOCASE",
        };
        self.names().map(|it| format!("{} {}", quoted(it), declared(it))).collect::<Vec<_>>().join(", ")
    }

    pub fn row(&self, snapshot: &Snapshot<'_>, record: &Record, misfit: Misfit) -> Result<Row> {
        let mut row = vec![record.path.as_str().into(), record.title.as_str().into()];
        for name in &self.fields {
            let written = record.fields.get(name);
            let Some(field) = self.schema.as_ref().and_then(|it| it.field(name)) else {
                row.push(written.map(plain).unwrap_or_default());
                continue;
            };
            let mut value = field
                .read(written)
                .unwrap_or_else(|_| written.filter(|_| misfit == Misfit::AsWritten).cloned().unwrap_or_default());
            if field.item_kind() == Kind::Reference {
                for item in items_mut(&mut value) {
                    let target = schema::target(snapshot, &record.path, field, item)?;
                    *item = target.map_or_else(|| plain(item), |it| it.path.into());
                }
            }
            row.push(value);
        }
        row.push(record.fields.archived().into());
        Ok(row)
    }
}

fn is_column(field: &str) -> bool {
    (1..=80).contains(&field.len())
        && !field.contains(char::is_control)
        && !OWN_COLUMNS.iter().any(|it| it.eq_ignore_ascii_case(field))
}

pub fn table_name(key: &str) -> String {
    if BuiltIn::named(key).is_some() || key.starts_with("sqlite_") { format!("records_{key}") } else { key.into() }
}

/// The type whose table a query means by `name`.
pub fn type_of(sources: &Sources<'_>, name: &str) -> Result<Option<String>> {
    let wanted = type_key(name);
    let is_meant = |key: &String| table_name(key) == wanted;
    match sources.schemas.0.keys().find(|it| is_meant(it)) {
        Some(key) => Ok(Some(key.clone())),
        None => Ok(types(sources.snapshot)?.into_keys().find(is_meant)),
    }
}

pub fn built_in_names() -> impl Iterator<Item = &'static str> {
    BUILT_IN.iter().map(|it| it.1)
}

/// On all cores. A note that has gone since it was indexed is left out.
pub fn read_each<T: Send>(
    snapshot: &Snapshot<'_>,
    files: &[FileRef<'_>],
    take: impl Fn(&str, &Note<'_>) -> T + Sync,
) -> Vec<T> {
    let (vault, app) = (snapshot.vault, snapshot.catalog.app);
    let read = |file: &FileRef<'_>| {
        vault.read(file.path).ok().map(|text| take(file.path, &Note::parse_for(app, file.path, &text)))
    };
    files.par_iter().with_min_len(32).filter_map(read).collect()
}

fn row(cells: Value) -> Row {
    if let Value::Array(cells) = cells { cells } else { Vec::new() }
}
