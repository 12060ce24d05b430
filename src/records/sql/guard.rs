//! Runs a caller's query. SQLite itself refuses all but reading, and stops it in time.

use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::functions::FunctionFlags;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::{Value as Cell, ValueRef};
use rusqlite::{Connection, ErrorCode};
use serde_json::Value;

use super::{Fault, Query, Reader};
use crate::error::Error;
use crate::note::names;

const PATIENCE: Duration = Duration::from_secs(5);
/// One step can copy a whole value, so the clock is read often.
const STEPS_BETWEEN_CHECKS: i32 = 500;
/// No single function can be interrupted, so its arguments are kept short.
const LONGEST_VALUE: usize = 1 << 20;
const LONGEST_QUERY: i32 = 100_000;
pub const NO_TABLE: &str = "no such table: ";

pub fn open() -> rusqlite::Result<Connection> {
    let connection = Connection::open_in_memory()?;
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    connection.set_limit(Limit::SQLITE_LIMIT_SQL_LENGTH, LONGEST_QUERY)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LIKE_PATTERN_LENGTH, 1_000)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, 4 * LONGEST_VALUE as i32)?;
    // Else a misspelt "column" is a string, and matches nothing without a word.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    connection.create_scalar_function(
        "has",
        2,
        FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC,
        |call| {
            let comparable = |it: &Value| it.as_str().map_or_else(|| it.to_string(), names::fold);
            let (cell, wanted) = (from_cell(call.get_raw(0)), comparable(&from_cell(call.get_raw(1))));
            let list = cell.as_str().and_then(|it| serde_json::from_str::<Vec<Value>>(it).ok());
            Ok(!cell.is_null() && list.unwrap_or_else(|| vec![cell]).iter().any(|it| comparable(it) == wanted))
        },
    )?;
    // Their first use declares them, which the authoriser would take for a write.
    connection.execute_batch("PRAGMA journal_mode = OFF; SELECT 1 FROM json_each('[]'), json_tree('[]') WHERE 0")?;
    Ok(connection)
}

/// Holds a connection to reading for as long as it lives.
struct Guarded<'a>(&'a mut Connection);

impl<'a> Guarded<'a> {
    fn new(connection: &'a mut Connection, is_timed: bool) -> rusqlite::Result<Self> {
        let deadline = Instant::now() + PATIENCE;
        connection.progress_handler(STEPS_BETWEEN_CHECKS, is_timed.then_some(move || Instant::now() > deadline))?;
        connection.authorizer(Some(|context: AuthContext<'_>| match context.action {
            AuthAction::Function { function_name: "load_extension" | "fts3_tokenizer" } => Authorization::Deny,
            AuthAction::Select | AuthAction::Read { .. } | AuthAction::Function { .. } | AuthAction::Recursive => {
                Authorization::Allow
            }
            _ => Authorization::Deny,
        }))?;
        Ok(Self(connection))
    }
}

impl Drop for Guarded<'_> {
    fn drop(&mut self) {
        let _ = self.0.authorizer(None::<fn(AuthContext<'_>) -> Authorization>);
        let _ = self.0.progress_handler(0, None::<fn() -> bool>);
    }
}

pub fn missing_table(connection: &mut Connection, sql: &str) -> Option<String> {
    let guarded = Guarded::new(connection, true).ok()?;
    let cause = Error::from(explain(guarded.0.prepare(sql).err()?)).message;
    Some(cause.strip_prefix(NO_TABLE)?.trim_start_matches("main.").to_owned())
}

pub fn run(connection: &mut Connection, query: &Query<'_>, reader: Option<Reader<'_>>) -> Result<Vec<String>, Fault> {
    let guarded = Guarded::new(connection, query.is_timed).map_err(explain)?;
    let mut statement = guarded.0.prepare(query.sql).map_err(explain)?;
    if !statement.readonly() || statement.column_count() == 0 {
        return Err(only_reads());
    }
    for index in 1..=statement.parameter_count() {
        let marked = statement.parameter_name(index).unwrap_or("?").to_owned();
        let value = query.params.get(&marked[1..]).ok_or_else(|| {
            let error = Error::refused(
                format!("the parameter {marked} has no value"),
                "Write it as :name, and give that in `params`",
            );
            Fault::InQuery { error, offset: query.sql.find(&marked).unwrap_or(0) }
        })?;
        statement.raw_bind_parameter(index, to_cell(value)).map_err(explain)?;
    }
    let (mut columns, mut taken) = (Vec::new(), foldhash::HashSet::default());
    for name in statement.column_names() {
        // A row is an object, where a second column of one name would replace the first.
        let mut names = (1..).map(|it| if it == 1 { name.to_owned() } else { format!("{name}_{it}") });
        columns.extend(names.find(|it| taken.insert(it.clone())));
    }
    let (mut rows, Some(reader)) = (statement.raw_query(), reader) else { return Ok(columns) };
    while let Some(row) = rows.next().map_err(explain)? {
        if !reader(&columns, (0..columns.len()).map(|at| from_cell(row.get_ref_unwrap(at))).collect())? {
            break;
        }
    }
    Ok(columns)
}

fn only_reads() -> Fault {
    let error = Error::refused(
        "SQL is read-only here, and takes one SELECT",
        "Change a record with `record update` or `set_fields`",
    );
    Fault::InQuery { error, offset: 0 }
}

fn explain(cause: rusqlite::Error) -> Fault {
    let limit = |message: &str, next: &str| Fault::Other(Error::refused(message, next));
    let (message, offset) = match cause {
        rusqlite::Error::MultipleStatement => return only_reads(),
        rusqlite::Error::SqlInputError { msg, offset, .. } => (msg, offset.max(0) as usize),
        cause => match cause.sqlite_error_code() {
            Some(ErrorCode::AuthorizationForStatementDenied) => return only_reads(),
            Some(ErrorCode::OperationInterrupted) => {
                return limit("the query is over the limit of 5 seconds", "Narrow it, or join on `path`");
            }
            Some(ErrorCode::TooBig) => {
                return limit("the query is over the limit of 100 KB, or of 4 MB for a value", "Ask for less");
            }
            _ => (cause.to_string(), 0),
        },
    };
    Fault::InQuery {
        error: Error::refused(names::shorten(&message, 300), "Correct the query, in SQLite's dialect"),
        offset,
    }
}

/// Lists and maps are JSON.
pub fn to_cell(value: &Value) -> Cell {
    match value {
        Value::Null => Cell::Null,
        Value::Bool(it) => Cell::Integer((*it).into()),
        Value::Number(it) => it.as_i64().map_or_else(|| Cell::Real(it.as_f64().unwrap_or_default()), Cell::Integer),
        Value::String(text) => Cell::Text(names::shorten(text, LONGEST_VALUE)),
        _ => Cell::Text(names::shorten(&value.to_string(), LONGEST_VALUE)),
    }
}

fn from_cell(cell: ValueRef<'_>) -> Value {
    match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(it) => it.into(),
        ValueRef::Real(it) => it.into(),
        ValueRef::Text(it) => String::from_utf8_lossy(it).into(),
        ValueRef::Blob(it) => hex::encode(it).into(),
    }
}
