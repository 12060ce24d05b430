//! One scope's tables, and keeping them current.

use std::collections::BTreeMap;

use foldhash::HashSet;
use jiff::civil::Date;
use rusqlite::{Connection, params_from_iter};
use serde_json::Value;

use super::guard::{self, NO_TABLE};
use super::tables::{self, BuiltIn, Misfit, Typed, read_each};
use super::{Sources, quoted};
use crate::error::{Error, Result};
use crate::index::{FileRef, Seen};
use crate::note::names;
use crate::records::{Record, members};
use crate::system::today;

/// Rows are made and stored this many notes at a time, so that a large table is never in memory twice.
const BATCH: usize = 2_000;

pub struct Mirror {
    pub connection: Connection,
    /// The state of the index that the tables show.
    generation: Option<u32>,
    seen: Seen,
    /// By their names, in lower case.
    tables: BTreeMap<String, Table>,
    tips: String,
    /// Which relations still hold depends on it.
    day: Date,
}

enum Table {
    BuiltIn(BuiltIn),
    Typed(Box<Typed>),
}

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        Self::failed(format!("the tables cannot be made: {cause}"), "Try again")
    }
}

impl Mirror {
    pub fn new() -> Result<Self> {
        Ok(Self {
            connection: guard::open()?,
            generation: None,
            seen: Seen::default(),
            tables: BTreeMap::new(),
            tips: String::new(),
            day: today(),
        })
    }

    /// Takes in what has changed. A table that cannot follow is dropped, and made again when it is next named.
    pub fn follow(&mut self, sources: &Sources<'_>) -> Result<()> {
        let generation = Some(sources.snapshot.text().generation);
        let has_changed = std::mem::replace(&mut self.generation, generation) != generation;
        let is_new_day = std::mem::replace(&mut self.day, today()) != self.day;
        let has_new_commit = self.tables.contains_key("changes") && self.tips != sources.past.tips()?;
        let paths = if has_changed { self.seen.advance(&sources.snapshot.catalog)? } else { Some(HashSet::default()) };
        let catalog = &sources.snapshot.catalog;
        let present = paths.iter().flatten().filter_map(|it| catalog.at(it).transpose()).collect::<Result<_>>()?;
        let present = sources.shown(present);
        for (name, table) in std::mem::take(&mut self.tables) {
            let is_current = match (&table, &paths) {
                (Table::BuiltIn(BuiltIn::Tables), _) | (_, None) => false,
                (Table::BuiltIn(BuiltIn::Changes), _) => !has_changed && !has_new_commit,
                (Table::BuiltIn(table), _) if !table.follows_notes() => !has_changed && !is_new_day,
                (Table::Typed(typed), _) if sources.schemas.working(&typed.key) != typed.schema.as_ref() => false,
                (_, Some(paths)) => paths.is_empty() || self.update(sources, &name, &table, paths, &present)?,
            };
            if is_current {
                self.tables.insert(name, table);
            } else {
                self.connection.execute_batch(&format!("DROP TABLE {}", quoted(&name)))?;
            }
        }
        Ok(())
    }

    /// Gives `false` if the table needs another column.
    fn update(
        &self,
        sources: &Sources<'_>,
        name: &str,
        table: &Table,
        paths: &HashSet<String>,
        present: &[FileRef<'_>],
    ) -> Result<bool> {
        let rows = match table {
            Table::BuiltIn(table) => table.rows(sources, present)?,
            Table::Typed(typed) => {
                let mut records = read_each(sources.snapshot, present, Record::of);
                records.retain(|it| it.is_a(&typed.key));
                if !typed.new_fields(&records).is_empty() {
                    return Ok(false);
                }
                records.iter().map(|it| typed.row(sources.snapshot, it, Misfit::Null)).collect::<Result<_>>()?
            }
        };
        let mut delete =
            self.connection.prepare(&format!("DELETE FROM {} WHERE {} = ?", quoted(name), path_column(name)))?;
        paths.iter().try_for_each(|path| delete.execute([path]).map(drop))?;
        self.insert(name, &rows).map(|()| true)
    }

    /// Gives `false` if there is no such table.
    pub fn make(&mut self, sources: &Sources<'_>, given: &str) -> Result<bool> {
        let (name, snapshot) = (given.to_ascii_lowercase(), sources.snapshot);
        let create =
            |columns: &str| self.connection.execute_batch(&format!("CREATE TABLE {} ({columns})", quoted(&name)));
        let table = match BuiltIn::named(&name) {
            _ if self.tables.contains_key(&name) => return Ok(false),
            Some(table) if table.follows_notes() => {
                create(table.columns())?;
                sources
                    .notes()?
                    .chunks(BATCH)
                    .try_for_each(|files| self.insert(&name, &table.rows(sources, files)?))?;
                Table::BuiltIn(table)
            }
            Some(table) => {
                if table == BuiltIn::Changes {
                    self.tips = sources.past.tips()?;
                }
                create(table.columns())?;
                self.insert(&name, &table.rows(sources, &[])?)?;
                Table::BuiltIn(table)
            }
            None => {
                let Some(key) = tables::type_of(sources, &name)? else { return Ok(false) };
                let records = read_each(snapshot, &sources.shown(members(snapshot, &key)?), Record::of);
                let typed = Typed::new(&key, sources.schemas.working(&key).cloned(), &records);
                create(&typed.columns())?;
                for batch in records.chunks(BATCH) {
                    self.insert(
                        &name,
                        &batch.iter().map(|it| typed.row(snapshot, it, Misfit::Null)).collect::<Result<Vec<_>>>()?,
                    )?;
                }
                Table::Typed(Box::new(typed))
            }
        };
        if !matches!(table, Table::BuiltIn(it) if !it.follows_notes()) {
            let index = format!(
                "CREATE INDEX {} ON {} ({})",
                quoted(&format!("{name} by path")),
                quoted(&name),
                path_column(&name)
            );
            self.connection.execute_batch(&index)?;
        }
        self.tables.insert(name, table);
        Ok(true)
    }

    fn insert(&self, name: &str, rows: &[Vec<Value>]) -> Result<()> {
        let Some(width) = rows.first().map(Vec::len) else { return Ok(()) };
        let transaction = self.connection.unchecked_transaction()?;
        let mut insert = self.connection.prepare(&format!(
            "INSERT INTO {} VALUES ({})",
            quoted(name),
            vec!["?"; width].join(",")
        ))?;
        rows.iter().try_for_each(|row| insert.execute(params_from_iter(row.iter().map(guard::to_cell))).map(drop))?;
        Ok(transaction.commit()?)
    }

    /// Names what there is, where a query has named something else.
    pub fn advise(&self, sources: &Sources<'_>, sql: &str, error: Error) -> Error {
        let next = if error.message.starts_with(NO_TABLE) {
            let typed = sources
                .schemas
                .counted_types(sources.snapshot)
                .unwrap_or_default()
                .into_keys()
                .map(|it| tables::table_name(&it));
            format!(
                "Use one of: {}",
                tables::built_in_names().map(String::from).chain(typed).collect::<Vec<_>>().join(", ")
            )
        } else if error.message.starts_with("no such column") {
            let columns = |name: &String| {
                let all = self.connection.prepare(&format!("SELECT * FROM {}", quoted(name))).ok()?;
                Some(format!("{name}({})", all.column_names().collect::<Vec<_>>().join(", ")))
            };
            let named: Vec<_> =
                self.tables.keys().filter(|it| sql.to_ascii_lowercase().contains(*it)).filter_map(columns).collect();
            format!("Put text in 'single quotes', and use the columns of {}", named.join(" or "))
        } else {
            return error;
        };
        Error { next: names::shorten(&next, 2_000), ..error }
    }
}

fn path_column(table: &str) -> &'static str {
    if table == "links" { "source" } else { "path" }
}
