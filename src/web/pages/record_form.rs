//! The form of one record. Only the fields that were changed in it are written.

use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use serde_json::{Map, Value};

use super::{form, hidden, href, outcome, status_of, trouble};
use crate::error::{Error, Result};
use crate::note::Fields;
use crate::note::links::in_url;
use crate::ops::records::list::ListRecords;
use crate::ops::records::read::{ReadRecord, RecordHistory, Shown};
use crate::ops::records::write::{CreateRecord, UpdateRecord};
use crate::ops::writes::WriteArguments;
use crate::ops::writes::fields::ArchiveNote;
use crate::records::{Field, Kind, Schemas, as_typed, type_key};
use crate::web::visit::Visit;

const CHANGES_SHOWN: usize = 20;
const SAMPLES: usize = 20;

/// What one page shows.
struct Form {
    type_name: String,
    fields: Vec<Field>,
    has_schema: bool,
    record: Option<Shown>,
}

pub fn new_page(visit: &Visit) -> Result<Response> {
    Ok(Form::for_new(visit)?.page(visit, None))
}

pub fn page(visit: &Visit) -> Result<Response> {
    Ok(Form::for_record(visit)?.page(visit, None))
}

pub fn create(visit: &Visit) -> Result<Response> {
    let form = Form::for_new(visit)?;
    let (record_type, title) = (form.type_name.clone(), visit.field("title").into());
    let written =
        visit.run(&CreateRecord { record_type, title, fields: form.typed_in(visit), ..CreateRecord::default() });
    Ok(written.map_or_else(|it| form.page(visit, Some(&it)), |it| form.done(visit, outcome("Created.", it))))
}

pub fn save(visit: &Visit) -> Result<Response> {
    let form = Form::for_record(visit)?;
    let (note, fields) = (format!("/{}", visit.rest), form.typed_in(visit));
    let write = WriteArguments { version: visit.given("version"), reason: visit.given("reason"), dry_run: None };
    let notice = match visit.field("do") {
        "archive" => visit.run(&ArchiveNote { note, restore: None, write }).map(|it| outcome("Archived.", it)),
        "restore" => visit.run(&ArchiveNote { note, restore: Some(true), write }).map(|it| outcome("Restored.", it)),
        _ if fields.is_empty() => Ok("Nothing was changed.".into()),
        _ => visit.run(&UpdateRecord { note, fields, write }).map(|it| outcome("Saved.", it)),
    };
    Ok(notice.map_or_else(|it| form.page(visit, Some(&it)), |it| form.done(visit, it)))
}

impl Form {
    fn for_new(visit: &Visit) -> Result<Self> {
        if let Some(schema) = Schemas::load(&visit.site.vault).get(&visit.rest)?.cloned() {
            return Ok(Self { type_name: schema.name, fields: schema.fields, has_schema: true, record: None });
        }
        // Without a schema, the records that there are say what one has.
        let some = ListRecords { record_type: visit.rest.clone(), limit: Some(SAMPLES), ..ListRecords::default() };
        let listing = visit.look_in_full(&some)?;
        let sample = |name: &String| listing.records.iter().find_map(|it| it.fields.get(name)).unwrap_or(&Value::Null);
        let names = listing.columns.iter().filter(|it| !["type", "categories"].contains(&it.as_str()));
        let fields = names.map(|it| guessed(it, sample(it))).collect();
        Ok(Self { type_name: type_key(&visit.rest), fields, has_schema: false, record: None })
    }

    fn for_record(visit: &Visit) -> Result<Self> {
        let record = visit.look(&ReadRecord { note: format!("/{}", visit.rest) })?;
        let schemas = Schemas::load(&visit.site.vault);
        let schema = record.types.iter().find_map(|it| schemas.get(it).ok()?).cloned();
        let type_name = schema.as_ref().map(|it| &it.name).or(record.types.first()).cloned().unwrap_or_default();
        let is_flat = |it: &Value| {
            !it.is_object() && it.as_array().is_none_or(|all| all.iter().all(|it| !it.is_object() && !it.is_array()))
        };
        let own = || record.fields.iter().filter(|it| is_flat(it.1)).map(|it| guessed(it.0, it.1)).collect();
        Ok(Self {
            type_name,
            has_schema: schema.is_some(),
            fields: schema.map_or_else(own, |it| it.fields),
            record: Some(record),
        })
    }

    fn done(&self, visit: &Visit, notice: String) -> Response {
        visit.redirect_saying(format!("/records/{}", in_url(&self.type_name)).trim_end_matches('/'), notice)
    }

    /// The values that differ from what the page had.
    fn typed_in(&self, visit: &Visit) -> Map<String, Value> {
        let changed = self.fields.iter().filter_map(|field| {
            let [was, is] = ["was", "field"]
                .map(|it| visit.all(&format!("{it}.{}", field.name)).next().map(|it| it.replace("\r\n", "\n")));
            let one = |text: &str| {
                if self.has_schema || field.kind == Kind::Text { text.into() } else { as_typed(text.trim()) }
            };
            let value = |text: &str| match field.kind {
                Kind::List if !text.trim().is_empty() => {
                    text.lines().filter(|it| !it.trim().is_empty()).map(one).collect()
                }
                _ => one(text),
            };
            Some((field.name.clone(), value(&is.filter(|it| Some(it) != was.as_ref())?)))
        });
        changed.collect()
    }

    /// After an `error`, it has what was typed.
    fn page(&self, visit: &Visit, error: Option<&Error>) -> Response {
        let record = self.record.as_ref();
        let written = record.map(|it| Fields(it.fields.clone()));
        let row = |field: &Field| {
            let (key, was) = (format!("field.{}", field.name), format!("was.{}", field.name));
            let stored = written.as_ref().map(|it| it.get(&field.name).cloned().unwrap_or_default());
            let stored = stored.map(|it| if self.has_schema { field.read(Some(&it)).unwrap_or(it) } else { it });
            let shown =
                visit.all(&key).next().map(Value::from).or(stored.clone()).or(field.initial()).unwrap_or_default();
            let before = visit.all(&was).next().map(str::to_owned).or(stored.as_ref().map(as_text));
            html! { (input(field, &key, &shown)) @if let Some(before) = before { (hidden(&was, &before)) } }
        };
        let fields = html! {
            @match record {
                Some(record) => (hidden("version", visit.given("version").as_ref().unwrap_or(&record.version))),
                None => label { "Title" input name="title" value=(visit.field("title")) required autofocus; },
            }
            @for field in &self.fields { (row(field)) }
            @if record.is_some() { label { "Why " span.faint { "optional" } input name="reason" value=(visit.field("reason")); } }
            .actions {
                button.primary { "Save" }
                @if let Some(record) = record {
                    button name="do" value=(if record.archived { "restore" } else { "archive" }) formnovalidate { (if record.archived { "Restore" } else { "Archive" }) }
                    a href=(href(&record.path)) { "Its note" }
                }
            }
        };
        let title = record.map_or_else(|| format!("New {}", self.type_name), |it| it.title.clone());
        let content = html! {
            h1 { (title) }
            @if let Some(error) = error { (trouble(error)) }
            @for problem in record.iter().flat_map(|it| &it.problems) { p.notice { (problem.message) "." } }
            (form(visit, &visit.target, fields))
            @if let Some(record) = record { (history(visit, &record.path)) }
        };
        let page = super::page(visit, &title, content);
        if let Some(error) = error { (status_of(error), page).into_response() } else { page }
    }
}

fn guessed(name: &str, value: &Value) -> Field {
    let kind = match value {
        Value::Array(_) => Kind::List,
        Value::Number(_) => Kind::Number,
        Value::Bool(_) => Kind::Boolean,
        _ => Kind::Text,
    };
    Field { name: name.into(), kind, ..Field::default() }
}

fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.replace("\r\n", "\n"),
        Value::Array(items) => items.iter().map(as_text).collect::<Vec<_>>().join("\n"),
        other => other.to_string(),
    }
}

/// A control that gives back the very text that it was given, even one that breaks the field's rules.
pub fn input(field: &Field, key: &str, value: &Value) -> Markup {
    let text = as_text(value);
    let choices = if field.kind == Kind::Boolean { vec!["true".into(), "false".into()] } else { field.choices.clone() };
    let is_day = field.kind == Kind::Date
        && (text.is_empty() || text.parse::<jiff::civil::Date>().is_ok_and(|it| it.to_string() == text));
    html! { label {
        (field.name) " " span.faint { (field.description.clone().unwrap_or_else(|| field.rules())) @if field.kind == Kind::List { "; one on each line" } }
        @if field.kind == Kind::List || text.contains('\n') { textarea name=(key) rows="3" { "\n" (text) } }
        @else if !choices.is_empty() {
            select name=(key) {
                option value="" {}
                @for choice in choices.iter().chain(Some(&text).filter(|it| !it.is_empty() && !choices.contains(it))) {
                    option value=(choice) selected[*choice == text] { (choice) }
                }
            }
        }
        @else { input name=(key) value=(text) type=(if is_day { "date" } else { "text" }); }
    } }
}

fn history(visit: &Visit, path: &str) -> Markup {
    let trail =
        visit.look(&RecordHistory { note: format!("/{path}"), limit: Some(CHANGES_SHOWN), ..RecordHistory::default() });
    html! { @if let Some(trail) = trail.ok().filter(|it| !it.changes.is_empty()) {
        h2 { "History" }
        ul.rows { @for step in &trail.changes { li {
            span { @for it in &step.fields { div { (it.field) ": " del { (as_text(&it.old)) } " " ins { (as_text(&it.new)) } } } }
            a.faint href={ "/changes/" (step.id) } { bdi { (step.actor) } ", " (super::time(step.time)) }
        } } }
    } }
}
