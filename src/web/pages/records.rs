//! `/records`: the types and views, each type as a sortable table, and each view's rows.

use axum::response::Response;
use maud::{Markup, html};
use serde_json::{Map, Value};

use super::record_form::input;
use super::{degraded, form, hidden, href, note_link, trouble};
use crate::error::Result;
use crate::note::links::in_url;
use crate::note::names::{self, counted};
use crate::ops::records::approve::{Approve, Described, ListPrograms, Program};
use crate::ops::records::list::{ListRecords, ListTypes};
use crate::ops::records::sql::{Extent, Rows, RunView};
use crate::records::approvals::State;
use crate::web::accounts::Right;
use crate::web::visit::Visit;

const ROWS_A_PAGE: usize = 100;
const LONGEST_CELL: usize = 200;

pub fn overview(visit: &Visit) -> Result<Response> {
    let listed = visit.look_in_full(&ListTypes::default())?;
    let content = html! {
        h1 { "Records" }
        @if listed.types.is_empty() { p.faint { "No note has a " code { "type" } " yet. " code { "rootnote schema add" } " starts one." } }
        ul.rows { @for it in &listed.types { li {
            span {
                a href={ "/records/" (in_url(&it.name)) } { (it.name) }
                @if let Some(text) = it.schema.as_ref().and_then(|it| it.description.as_ref()) { " " span.faint { (text) } }
                @if let Some(flaw) = &it.error { (trouble(&flaw.clone().into())) }
            }
            span.faint { (counted(it.records, "record")) }
        } } }
        @if !listed.views.is_empty() { h2 { "Views" } }
        ul.rows { @for it in &listed.views { li {
            span { a href={ "/views/" (in_url(&it.name)) } { (it.name) } @if let Some(text) = &it.content.description { " " span.faint { (text) } } }
            @if it.state != State::Approved { span.badge.warn { (it.state.name()) } }
        } } }
    };
    Ok(super::page(visit, "Records", content))
}

pub fn table(visit: &Visit) -> Result<Response> {
    let (name, sort, is_archived) = (&visit.rest, visit.field("sort"), visit.given("archived").is_some());
    let listing = visit.look_in_full(&ListRecords {
        record_type: name.clone(),
        conditions: visit
            .field("where")
            .split(';')
            .map(str::trim)
            .filter(|it| !it.is_empty())
            .map(Into::into)
            .collect(),
        sort: visit.given("sort"),
        archived: Some(is_archived),
        limit: Some(ROWS_A_PAGE),
        cursor: visit.given("cursor"),
    });
    let with = |pairs: &[(&str, &str)]| with_query(visit, pairs);
    let header = |column: &str| {
        let (is_up, is_down) = (sort == column, sort.strip_prefix('-') == Some(column));
        let next = if is_up { format!("-{column}") } else { column.to_owned() };
        let order = is_up.then_some("ascending").or(is_down.then_some("descending"));
        html! { th scope="col" aria-sort=[order] { a href=(with(&[("sort", &next)])) { (column) } } }
    };
    let content = html! {
        .heading {
            h1 { (name) @if is_archived { ", archived" } }
            @if visit.may(Right::Write) { a.button href={ "/new-record/" (in_url(name)) } { "New record" } }
        }
        form.actions {
            input name="where" value=(visit.field("where")) aria-label="Filter" placeholder="Filter, as in status=open; year>2020";
            (hidden("sort", sort)) (hidden("archived", visit.field("archived")))
        }
        @match &listing {
            Err(error) => (trouble(error)),
            Ok(listing) => {
                @let columns: Vec<_> = listing.columns.iter().filter(|it| *it != "type").collect();
                (degraded(listing.degraded.as_deref()))
                .sheet tabindex="0" { table {
                    thead { tr { (header("title")) @for column in &columns { (header(column)) } td {} } }
                    tbody { @for record in &listing.records { tr {
                        th scope="row" { a href=(href(&record.path)) { (record.title) } @for problem in &record.problems { p.trouble { (problem) } } }
                        @for column in &columns { (cell(record.fields.get(*column).unwrap_or(&Value::Null))) }
                        td { @if visit.may(Right::Write) { a href={ "/record/" (in_url(&record.path)) } aria-label={ "Edit " (record.title) } { "Edit" } } }
                    } } }
                } }
                .actions {
                    span.faint { (counted(listing.total, "record")) }
                    @if let Some(cursor) = &listing.cursor { a.button href=(with(&[("cursor", cursor)])) rel="next" { "More" } }
                    a href=(with(&[("archived", if is_archived { "" } else { "1" })])) { (if is_archived { "Current ones" } else { "Archived ones" }) }
                }
            }
        }
    };
    Ok(super::wide(visit, name, content))
}

/// This page's query with some of it replaced. It starts at the first row, unless that is what is replaced.
fn with_query(visit: &Visit, pairs: &[(&str, &str)]) -> String {
    let kept = visit
        .fields
        .iter()
        .map(|it| (&*it.0, &*it.1))
        .filter(|it| it.0 != "cursor" && pairs.iter().all(|new| new.0 != it.0));
    format!(
        "?{}",
        url::form_urlencoded::Serializer::new(String::new()).extend_pairs(kept.chain(pairs.iter().copied())).finish()
    )
}

fn cell(value: &Value) -> Markup {
    let one = |value: &Value| match value {
        Value::String(path) if names::is_note(path) && !path.contains("://") && path.len() <= LONGEST_CELL => {
            note_link(path)
        }
        Value::String(text) => html! { (names::shorten(text, LONGEST_CELL)) },
        Value::Bool(is_so) => html! { (if *is_so { "yes" } else { "no" }) },
        Value::Null => html! {},
        other => html! { (names::shorten(&other.to_string(), LONGEST_CELL)) },
    };
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    html! { td.number[value.is_number()] { @for (at, item) in items.iter().enumerate() { @if at > 0 { ", " } (one(item)) } } }
}

pub fn view(visit: &Visit) -> Result<Response> {
    let view = visit.look(&ListPrograms { kind: Program::View, name: Some(visit.rest.clone()) })?.remove(0);
    let key = |name: &str| format!("param.{name}");
    let given = view
        .content
        .params
        .iter()
        .filter_map(|it| Some((it.name.clone(), visit.given(&key(&it.name))?.lines().collect())));
    let params: Map<_, _> = given.collect();
    let extent = Extent { limit: Some(ROWS_A_PAGE), cursor: visit.given("cursor"), ..Extent::default() };
    let found = (view.state == State::Approved)
        .then(|| visit.look_in_full(&RunView { view: view.name.clone(), params: params.clone(), extent }));
    let content = html! {
        h1 { (view.name) }
        @if let Some(text) = &view.content.description { p { (text) } }
        @if let Some(flaw) = &view.error { (trouble(&flaw.clone().into())) }
        @if let Some(found) = &found {
            @if !view.content.params.is_empty() { form.parameters {
                @for param in &view.content.params { (input(param, &key(&param.name), &params.get(&param.name).cloned().or(param.initial()).unwrap_or_default())) }
                button { "Run" }
            } }
            @match found { Ok(found) => (rows(visit, found)), Err(error) => (trouble(error)) }
        }
        (approval(visit, &view))
    };
    Ok(super::wide(visit, &view.name, content))
}

fn rows(visit: &Visit, found: &Rows) -> Markup {
    html! {
        (degraded(found.degraded.as_deref()))
        .sheet tabindex="0" { table {
            thead { tr { @for column in &found.columns { th scope="col" { (column) } } } }
            tbody { @for row in &found.rows { tr { @for value in row.values() { (cell(value)) } } } }
        } }
        .actions {
            span.faint { (counted(found.rows.len(), "row")) }
            @if let Some(cursor) = &found.cursor { a.button href=(with_query(visit, &[("cursor", cursor)])) rel="next" { "More" } }
        }
    }
}

fn approval(visit: &Visit, view: &Described) -> Markup {
    let is_approved = view.state == State::Approved;
    let fields = html! {
        (hidden("hash", view.content.hash.as_deref().unwrap_or_default()))
        @if is_approved { button name="revoke" value="1" { "Revoke" } } @else { button.primary { "Approve" } }
    };
    html! {
        @if view.state == State::Changed { p.notice { "It has changed, and runs once an admin has approved it again." } }
        @if view.state == State::Unapproved { p.notice { "It runs once an admin has approved it on this machine." } }
        details open[!is_approved] {
            summary { (view.path) }
            @for (_, text) in &view.content.files { pre { (text) } }
            @if visit.may(Right::Admin) && view.state != State::Broken { (form(visit, &format!("/views/{}", in_url(&view.name)), fields)) }
        }
    }
}

pub fn approve(visit: &Visit) -> Result<Response> {
    let (name, hash, revoke) = (visit.rest.clone(), visit.given("hash"), visit.given("revoke").is_some());
    let view = visit.run(&Approve { kind: Program::View, name, hash, revoke })?;
    Ok(visit.redirect_saying(&format!("/views/{}", in_url(&view.name)), if revoke { "Revoked." } else { "Approved." }))
}
