//! Search: as a page, and as the part of one that is fetched while someone types.

use std::ops::Range;

use axum::response::{IntoResponse, Response};
use maud::{Markup, html};

use super::documents::beside_tree;
use super::markdown::{self, anchor};
use super::{degraded, href, trouble};
use crate::error::Result;
use crate::index::text::Detected;
use crate::note::links::in_url;
use crate::note::names;
use crate::ops::browse::Browse;
use crate::ops::list::{ListNotes, Listed};
use crate::ops::recall::{FilterArguments, Recall};
use crate::search::{Hit, Query, Unit};
use crate::web::visit::Visit;

const EXCERPT_BYTES: usize = 280;
const BEFORE_MATCH: usize = 80;

pub fn field(visit: &Visit) -> Markup {
    html! {
        form.search action="/search" role="search" {
            input #query type="search" name="q" value=(visit.field("q")) placeholder="Search the notes" aria-label="Search the notes" aria-keyshortcuts="/" autocomplete="off";
        }
    }
}

pub fn page(visit: &Visit) -> Result<Response> {
    let (tag, query) = (visit.given("tag"), visit.given("q"));
    // A word that is half typed finds no passage yet, but may well begin a name.
    let named = query.clone().filter(|_| visit.given("cursor").is_none());
    let browsed = visit.look(&Browse { path: (!is_typing(visit)).then(String::new), named, skip: 0 })?;
    let found = match (tag, query) {
        (Some(tag), _) => tagged(visit, tag),
        (None, Some(query)) => hits(visit, query, browsed.named),
        (None, None) => Ok(html! { p.faint { "Type a question, or some words." } }),
    };
    let found = found.unwrap_or_else(|error| trouble(&error));
    Ok(if is_typing(visit) { found.into_response() } else { beside_tree(visit, "Search", &browsed.levels, found) })
}

fn is_typing(visit: &Visit) -> bool {
    visit.given("typing").is_some()
}

fn tagged(visit: &Visit, tag: String) -> Result<Markup> {
    let filter = FilterArguments { tags: vec![tag.clone()], ..FilterArguments::default() };
    let listing = visit.look(&ListNotes { filter, cursor: visit.given("cursor"), ..ListNotes::default() })?;
    Ok(html! {
        h1 { "#" (tag) " " span.badge { (names::counted(listing.total, "note")) } }
        (degraded(listing.degraded.as_deref()))
        ul.hits { @for note in &listing.notes { (listed(note)) } }
        @if let Some(cursor) = listing.cursor { p { a.button href={ "/search?tag=" (in_url(&tag)) "&cursor=" (cursor) } { "More" } } }
    })
}

fn hits(visit: &Visit, query: String, mut named: Vec<Listed>) -> Result<Markup> {
    let cursor = visit.given("cursor");
    let recall = Recall { query, by: Some(Unit::Note), expand: Some(false), cursor, ..Recall::default() };
    let recalled = if is_typing(visit) { visit.look(&recall) } else { visit.run(&recall) }?;
    let asked = Query::parse(recalled.corrected.as_ref().unwrap_or(&recall.query))?;
    named.retain(|note| recalled.hits.iter().take(3).all(|it| it.path != note.path));
    let hits = recalled.hits.iter().filter(|hit| named.iter().all(|it| it.path != hit.path));
    Ok(html! {
        (degraded(recalled.degraded.as_deref()))
        @if let Some(corrected) = &recalled.corrected { p.faint { "Showing results for " strong { (corrected) } "." } }
        @if named.is_empty() && recalled.hits.is_empty() { p.faint { "Nothing is known about that." } }
        ul.hits { @for note in &named { (listed(note)) } @for hit in hits { (one_hit(&asked, hit)) } }
        @if let Some(cursor) = &recalled.cursor { p { a.button href={ "/search?q=" (in_url(&recall.query)) "&cursor=" (cursor) } { "More" } } }
    })
}

fn listed(note: &Listed) -> Markup {
    html! { li { a href=(href(&note.path)) { (note.title) } .faint { (note.path) } @if let Some(text) = &note.description { p { (text) } } } }
}

fn one_hit(query: &Query, hit: &Hit) -> Markup {
    let body = hit
        .text
        .split_once('\n')
        .filter(|it| it.0.starts_with('#') && !it.1.trim().is_empty())
        .map_or(&*hit.text, |it| it.1);
    let words = markdown::as_plain_text(body);
    let matches = query.matches(&words, Detected::of(&words).language);
    html! {
        li {
            a href={ (href(&hit.path)) @if !hit.trail.is_empty() { (anchor(&hit.section)) } } { (hit.title) @for heading in &hit.trail { " › " (heading) } }
            @if hit.is_outdated() { " " span.badge.warn { "out of date" } }
            .faint { (hit.path) }
            p { (excerpt(&words, &matches)) }
        }
    }
}

fn excerpt(text: &str, matches: &[Range<usize>]) -> Markup {
    let earliest = text.floor_char_boundary(matches.first().map_or(0, |it| it.start.saturating_sub(BEFORE_MATCH)));
    let start = text[..earliest].rfind(' ').filter(|at| earliest - at < BEFORE_MATCH).map_or(earliest, |at| at + 1);
    let end = text.floor_char_boundary(start + EXCERPT_BYTES);
    let shown: Vec<_> = matches.iter().filter(|it| start <= it.start && it.end <= end).collect();
    let starts = [start].into_iter().chain(shown.iter().map(|it| it.end));
    html! {
        @if start > 0 { "… " }
        @for (from, range) in starts.zip(&shown) { (text[from..range.start]) mark { (text[range.start..range.end]) } }
        (text[shown.last().map_or(start, |it| it.end)..end])
        @if end < text.len() { "…" }
    }
}
