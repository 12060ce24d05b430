//! `/knowledge/calls`: the record of model calls. An account sees its own, and the upkeep of shared notes.

use axum::response::Response;
use maud::{Markup, html};

use super::{time, trouble};
use crate::error::Result;
use crate::llm::record::Log;
use crate::web::visit::Visit;

const CALLS_A_PAGE: usize = 50;

/// With whether there are more.
pub fn rows(visit: &Visit, skipped: usize, most: usize) -> Result<(Markup, bool)> {
    let (log, author) = (Log::of(&visit.site.vault), visit.caller()?.identity.author());
    let mut calls = log.calls(Some(&author)).skip(skipped).peekable();
    let rows = html! {
        @if calls.peek().is_none() { p.faint { "No model has been called." } }
        ul.rows { @for call in calls.by_ref().take(most) { li { @match call {
            Ok(call) => {
                span { a href={ "/knowledge/calls/" (call.id) } { (call.occasion.purpose.name()) } " " span.faint { (call.outcome()) } }
                span.faint { (time(call.time)) }
            }
            Err(error) => (trouble(&error)),
        } } } }
    };
    Ok((rows, calls.next().is_some()))
}

pub fn page(visit: &Visit) -> Result<Response> {
    let skipped = visit.field("cursor").parse().unwrap_or(0);
    let (rows, has_more) = rows(visit, skipped, CALLS_A_PAGE)?;
    let content = html! {
        h1 { "Model calls" } (rows)
        @if has_more { p { a.button href={ "/knowledge/calls?cursor=" (skipped + CALLS_A_PAGE) } rel="next" { "Older calls" } } }
    };
    Ok(super::page(visit, "Model calls", content))
}

pub fn one(visit: &Visit) -> Result<Response> {
    let call = Log::of(&visit.site.vault).call(&visit.rest, Some(&visit.caller()?.identity.author()))?;
    let model = call.end.as_ref().and_then(|it| it.reply.model.as_ref()).unwrap_or(&call.model);
    let content = html! {
        h1 { "Model call " code { (call.id) } }
        dl.properties {
            dt { "For" } dd { (call.occasion.purpose.name()) " " (call.occasion.subject) }
            dt { "Sent" } dd { (time(call.time)) " to " (call.url) }
            dt { "Model" } dd { (model) }
            dt { "Outcome" } dd { (call.outcome()) }
        }
        @for (label, text) in call.passages() { h2 { (label) } pre.typed { (text) } }
        @if let Some(request) = &call.request { details { summary { "The exact request" } pre.typed { (request) } } }
    };
    Ok(super::page(visit, "Model call", content))
}
