//! The frame of every page, and the pieces that several share. `html!` escapes all that it is given.

pub mod account;
pub mod activity;
pub mod admin;
pub mod calls;
pub mod chat;
mod diff;
pub mod documents;
pub mod editor;
pub mod factors;
pub mod graph;
pub mod knowledge;
mod markdown;
mod note;
pub mod record_form;
pub mod records;
pub mod review;
mod sanitise;
pub mod search;
pub mod sign_in;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use maud::{DOCTYPE, Markup, html};

use super::accounts::Right;
use super::visit::Visit;
use crate::error::{Error, ErrorKind, Result};
use crate::note::links::in_url;
use crate::note::names;
use crate::ops::writes::Written;

pub fn style(_: &Visit) -> Result<Response> {
    Ok(([(header::CONTENT_TYPE, "text/css; charset=utf-8")], include_str!("../assets/app.css")).into_response())
}

pub fn script(_: &Visit) -> Result<Response> {
    Ok(([(header::CONTENT_TYPE, "text/javascript; charset=utf-8")], include_str!("../assets/app.js")).into_response())
}

pub fn icon(_: &Visit) -> Result<Response> {
    Ok(([(header::CONTENT_TYPE, "image/svg+xml")], include_str!("../assets/icon.svg")).into_response())
}

pub fn page(visit: &Visit, title: &str, content: Markup) -> Response {
    frame(visit, title, "", content)
}

pub fn narrow(visit: &Visit, title: &str, content: Markup) -> Response {
    frame(visit, title, "narrow", content)
}

pub fn wide(visit: &Visit, title: &str, content: Markup) -> Response {
    frame(visit, title, "wide", content)
}

fn frame(visit: &Visit, title: &str, width: &str, content: Markup) -> Response {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · rootnote" }
                link rel="icon" href="/assets/icon.svg";
                link rel="stylesheet" href="/assets/app.css";
                script type="module" src="/assets/app.js" {}
            }
            body {
                a.skip href="#main" { "Skip to the content" }
                header.top { (navigation(visit)) }
                main #main class=(width) {
                    @if let Some(notice) = &visit.notice { p.notice role="status" { (notice) } }
                    (content)
                }
            }
        }
    };
    page.into_response()
}

fn navigation(visit: &Visit) -> Markup {
    let here = visit.target.split(['/', '?']).nth(1).unwrap_or_default();
    let tab = |first: &str, label: &str| html! { a href={ "/" (first) } aria-current=[(here == first).then_some("page")] { (label) } };
    html! {
        a.brand href="/" { img src="/assets/icon.svg" alt="" width="22" height="22"; "rootnote" }
        @if let Some((_, account)) = &visit.who {
            nav aria-label="Main" {
                @if account.may(Right::Read) { (tab("", "Activity")) (tab("documents", "Notes")) (tab("records", "Records")) (tab("knowledge", "Knowledge")) }
                @if account.may(Right::Chat) { (tab("chat", "Chat")) }
                @if account.may(Right::Admin) { (tab("admin", "Admin")) }
            }
            span.me { (tab("account", &account.name)) }
        }
    }
}

pub fn form(visit: &Visit, action: &str, content: Markup) -> Markup {
    html! { form method="post" action=(action) { (hidden("csrf", &visit.csrf_token())) (content) } }
}

pub fn hidden(name: &str, value: &str) -> Markup {
    html! { input type="hidden" name=(name) value=(value); }
}

pub fn status_of(error: &Error) -> StatusCode {
    match error.kind {
        ErrorKind::Refused => StatusCode::BAD_REQUEST,
        ErrorKind::Conflict => StatusCode::CONFLICT,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

/// Whatever failed, a note that was typed is given back.
pub fn failure(visit: &Visit, status: StatusCode, error: &Error) -> Response {
    let typed = Some(visit.field("text")).filter(|it| !it.is_empty() && !visit.body.is_empty());
    let content = html! {
        h1 { "That did not work" }
        (trouble(error))
        @if let Some(typed) = typed { label { "What you typed" textarea readonly rows="16" { "\n" (typed) } } }
        p { a href="/" { "To the start page" } }
    };
    (status, page(visit, "That did not work", content)).into_response()
}

pub fn missing(visit: &Visit) -> Result<Response> {
    Ok(failure(
        visit,
        StatusCode::NOT_FOUND,
        &Error::refused("there is nothing at this address", "Search the documents"),
    ))
}

pub fn trouble(error: &Error) -> Markup {
    let mut message = error.message.clone();
    // A path keeps its spelling.
    let starts_with_word = message.split(' ').next().is_some_and(|it| it.bytes().all(|it| it.is_ascii_lowercase()));
    message.get_mut(..usize::from(starts_with_word)).map(str::make_ascii_uppercase);
    html! { p.trouble role="alert" { (message) ". " (error.next) @if !error.next.ends_with('?') { "." } } }
}

/// With whatever the write has to add.
pub fn outcome(done: &str, written: Written) -> String {
    let left =
        (!written.left.is_empty()).then(|| format!("Links were left as they are in {}.", written.left.join(", ")));
    [Some(done.into()), written.why, written.warning, left].into_iter().flatten().collect::<Vec<String>>().join(" ")
}

pub fn degraded(sentence: Option<&str>) -> Markup {
    html! { @if let Some(sentence) = sentence { p.notice { (sentence) } } }
}

pub fn href(path: &str) -> String {
    format!("/documents/{}", in_url(path))
}

pub fn note_link(path: &str) -> Markup {
    html! { a href=(href(path)) { (names::without_note_extension(path)) } }
}

pub fn time(time: Timestamp) -> Markup {
    let local = time.to_zoned_datetime(jiff::tz::TimeZone::system());
    let shown = match Timestamp::now().as_second() - time.as_second() {
        0..60 => "just now".into(),
        seconds @ 60..3_600 => format!("{} min ago", seconds / 60),
        seconds @ 3_600..86_400 => format!("{} h ago", seconds / 3_600),
        _ => local.date().to_string(),
    };
    html! { time datetime=(time) title=(local.strftime("%F %R %Z")) { (shown) } }
}
