//! `sql` and `run_view`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::approve::{self, Program};
use super::tables::Tables;
use crate::error::{Error, Result};
use crate::note::names;
use crate::ops::page::{self, Budget};
use crate::ops::{Capability, Context, Operation};
use crate::records::approvals::State;
use crate::records::sql::{Fault, Query};
use crate::records::views;

const MOST_ROWS: usize = 100_000;
const LARGEST_RESULT: usize = 64 << 20;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Sql {
    /// One SELECT, in SQLite's dialect.
    pub query: String,
    /// A value for each :name in it.
    #[serde(default)]
    pub params: Map<String, Value>,
    #[serde(flatten)]
    pub extent: Extent,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct RunView {
    pub view: String,
    #[serde(default)]
    pub params: Map<String, Value>,
    #[serde(flatten)]
    pub extent: Extent,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Extent {
    /// true takes archived notes in too.
    pub archived: Option<bool>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Rows {
    pub columns: Vec<String>,
    pub rows: Vec<Map<String, Value>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub degraded: Option<String>,
}

impl Operation for Sql {
    const NAME: &'static str = "sql";
    const DESCRIPTION: &'static str = "Read-only SQL over notes(path, title, type, folder), sections(path, id, heading, text), \
        fields(path, key, value), tags(path, tag), links(source, target), relations(source, relation, target), changes(path, id, \
        time, actor, op), and a table for each type with a column for each field; `tables` lists them. has(column, value) tests a list.";
    const CAPABILITY: Capability = Capability::ReadRecords;
    type Output = Rows;

    fn run(self, context: &Context<'_>) -> Result<Rows> {
        Ok(self.extent.fetch(context, &self.query, &self.params)?)
    }
}

impl Operation for RunView {
    const NAME: &'static str = "run_view";
    const DESCRIPTION: &'static str = "Run a saved query that the person has approved. `list_types` names them.";
    const CAPABILITY: Capability = Capability::ReadRecords;
    type Output = Rows;

    fn run(self, context: &Context<'_>) -> Result<Rows> {
        let (name, path, view) = approve::find(Program::View, views::all(&context.engine.vault), &self.view)?;
        let view = view?;
        let state = context.engine.records.approvals.load()?.state(&path, &view.hash);
        if state != State::Approved {
            let why = if state == State::Changed {
                "has changed since it was approved"
            } else {
                "is not approved on this machine"
            };
            return Err(Error::refused(
                format!("the view {name} {why}"),
                format!(
                    "The person can read it with `rootnote view show {name}`, and then run `rootnote view approve {name}`"
                ),
            ));
        }
        self.extent
            .fetch(context, &view.sql, &view.bind(&self.params)?)
            .or_else(|fault| Err(view.locate(fault)?.into()))
    }
}

impl Extent {
    fn fetch(&self, context: &Context<'_>, sql: &str, params: &Map<String, Value>) -> Result<Rows, Fault> {
        let (offset, limit) =
            (page::offset(self.cursor.as_deref())?, page::limit(self.limit, MOST_ROWS)?.min(MOST_ROWS));
        let (snapshot, mut found) = (context.snapshot()?, Rows::default());
        let (mut budget, mut skipped) = (Budget::new(context.budget().left().min(LARGEST_RESULT)), 0);
        let mut take = |columns: &[String], cells: Vec<Value>| {
            if skipped < offset {
                skipped += 1;
                return Ok(true);
            }
            let mut row: Map<_, _> = columns.iter().cloned().zip(cells).collect();
            if context.caller.is_paged {
                shorten_cells(&mut row, &mut found.truncated);
            }
            let fits = found.rows.len() < limit && budget.admit(&row);
            found.cursor = (!fits).then(|| (offset + found.rows.len()).to_string());
            found.rows.extend(fits.then_some(row));
            Ok(fits)
        };
        let tables = Tables::new(context, &snapshot, self.archived == Some(true));
        let columns = tables.query(&Query { sql, params, is_timed: true }, Some(&mut take))?;
        Ok(Rows {
            columns,
            truncated: found.truncated || found.cursor.is_some(),
            degraded: context.degraded(),
            ..found
        })
    }
}

/// The first row of a page is always given, so it has to fit one.
fn shorten_cells(row: &mut Map<String, Value>, is_truncated: &mut bool) {
    let texts = row.values().filter_map(Value::as_str).map(str::len);
    if texts.clone().sum::<usize>() > page::TOOL_BUDGET {
        let share = page::TOOL_BUDGET / texts.count();
        for cell in row.values_mut() {
            if let Value::String(text) = cell {
                *text = names::shorten(text, share);
            }
        }
        *is_truncated = true;
    }
}
