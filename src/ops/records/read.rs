//! `read_record` and `record_history`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::{ErrorKind, Result};
use crate::note::Fields;
use crate::ops::history::History;
use crate::ops::read::ReadNote;
use crate::ops::{Caller, Capability, Context, Operation, page, past};
use crate::records::{Breach, Record, Schemas};

const DEFAULT_LIMIT: usize = 50;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReadRecord {
    pub note: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Shown {
    pub path: String,
    pub title: String,
    pub version: String,
    pub types: Vec<String>,
    /// As they are written.
    pub fields: Map<String, Value>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub archived: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<Breach>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct RecordHistory {
    pub note: String,
    /// Only this one.
    pub field: Option<String>,
    /// How many changes to look at. Default 50.
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Trail {
    pub path: String,
    pub changes: Vec<Step>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Step {
    pub id: String,
    pub time: jiff::Timestamp,
    pub actor: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub fields: Vec<Altered>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Altered {
    pub field: String,
    pub old: Value,
    pub new: Value,
}

impl Operation for ReadRecord {
    const NAME: &'static str = "read_record";
    const DESCRIPTION: &'static str = "One record's fields and version, and the rules that it breaks.";
    const CAPABILITY: Capability = Capability::ReadRecords;
    type Output = Shown;

    fn run(self, context: &Context<'_>) -> Result<Shown> {
        let read = ReadNote { note: self.note, ..ReadNote::default() }.run(context)?;
        let snapshot = context.snapshot()?;
        let (record, schemas) =
            (Record::read(snapshot.vault, snapshot.catalog.app, &read.path)?, Schemas::load(snapshot.vault));
        let problems = schemas
            .of(&record)
            .flatten()
            .map(|it| it.breaches(&snapshot, &record))
            .collect::<Result<Vec<_>>>()?
            .concat();
        let types = record.type_names();
        Ok(Shown {
            path: read.path,
            title: record.title,
            version: read.version,
            types,
            fields: record.fields.0,
            archived: read.archived,
            problems,
        })
    }
}

impl Operation for RecordHistory {
    const NAME: &'static str = "record_history";
    const DESCRIPTION: &'static str = "Who changed which field of a record from what to what, newest first.";
    const CAPABILITY: Capability = Capability::ReadRecords;
    type Output = Trail;

    fn run(self, context: &Context<'_>) -> Result<Trail> {
        let offset = page::offset(self.cursor.as_deref())?;
        let limit = page::limit(self.limit, if context.caller.is_paged { DEFAULT_LIMIT } else { usize::MAX })?;
        let (path, app) =
            context.snapshot().and_then(|it| Ok((past::only_path(context, &it, &self.note)?, it.catalog.app)))?;
        let unpaged = Caller { is_paged: false, ..context.caller.clone() };
        let history = History { note: Some(format!("/{path}")), limit: Some(usize::MAX), ..History::default() };
        let mut all = history.run(&Context::new(context.engine, &unpaged, context.change, false))?.changes;
        all.retain(|it| it.op != "snapshot");
        let fields_after = |at: usize| match all.get(at).map(|it| past::text_at(context, &path, &it.id)) {
            Some(Ok(text)) => Ok(Record::parse(app, &path, &text).fields),
            Some(Err(error)) if error.kind != ErrorKind::Refused => Err(error),
            _ => Ok(Fields::default()),
        };
        let (mut changes, mut budget, mut new, mut end) = (Vec::new(), context.budget(), fields_after(offset)?, offset);
        for change in all.iter().skip(offset).take(limit) {
            let old = fields_after(end + 1)?;
            let (id, actor, reason) = (change.id.clone(), change.actor.clone(), change.reason.clone());
            let step = Step { id, time: change.time, actor, reason, fields: self.altered(&old, &new) };
            if !step.fields.is_empty() && !budget.admit(&step) {
                break;
            }
            changes.extend((!step.fields.is_empty()).then_some(step));
            (new, end) = (old, end + 1);
        }
        Ok(Trail { cursor: (end < all.len()).then(|| end.to_string()), path, changes })
    }
}

impl RecordHistory {
    fn altered(&self, old: &Fields, new: &Fields) -> Vec<Altered> {
        let keys = new.0.keys().chain(old.0.keys().filter(|it| new.get(it).is_none()));
        let keys = keys.filter(|key| self.field.as_ref().is_none_or(|it| it.eq_ignore_ascii_case(key)));
        let of = |key: &String| {
            let [old, new] = [old, new].map(|it| it.get(key).cloned().unwrap_or_default());
            Altered { field: key.clone(), old, new }
        };
        keys.map(of).filter(|it| it.old != it.new).collect()
    }
}
