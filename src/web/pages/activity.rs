//! The home page: what awaits an answer, and who changed what.

use axum::response::Response;
use maud::{Markup, html};

use super::diff::Diff;
use super::{form, hidden, note_link, outcome, review, time, trouble};
use crate::error::{Error, Result};

use crate::note::links::in_url;
use crate::note::names;
use crate::ops::history::{History, PastChange};
use crate::ops::read::ReadNote;
use crate::ops::writes::WriteArguments;
use crate::ops::writes::confirm::{Checker, Confirm};
use crate::ops::writes::revert::Revert;
use crate::search::Checked;
use crate::vault::assistant::is_chat;
use crate::web::accounts::Right;
use crate::web::visit::Visit;

const CHANGES_A_PAGE: usize = 15;
const NOTES_NAMED: usize = 3;
const LINES_A_CHANGE: usize = 40;
/// Of `history`, for the page of one change.
const MOST_RESULTS: usize = 50;

pub fn page(visit: &Visit) -> Result<Response> {
    let (note, actor, cursor) = (visit.given("note"), visit.given("actor"), visit.given("cursor"));
    let filter =
        [("note", &note), ("actor", &actor)].map(|(key, it)| it.as_ref().map(|it| format!("&{key}={}", in_url(it))));
    let filter: String = filter.into_iter().flatten().collect();
    let queue = (filter.is_empty() && cursor.is_none()).then(|| review::queue(visit));
    let about = note.as_deref().map(note_link).or(actor.as_ref().map(|it| html! { bdi { (it) } }));
    let history = History {
        note: note.map(|it| format!("/{it}")),
        actor,
        cursor,
        limit: Some(CHANGES_A_PAGE),
        ..History::default()
    };
    // Each turn of a conversation is a change, and they would crowd out all others.
    let is_shown = |it: &&PastChange| history.note.is_some() || !it.notes.iter().all(|it| is_chat(it));
    let content = html! {
        h1 { "Activity" @if let Some(about) = about { " of " (about) } }
        @match queue { Some(Ok(queue)) => (queue), Some(Err(error)) => (trouble(&error)), None => {} }
        @match visit.look(&history) {
            Err(error) => (trouble(&error)),
            Ok(listed) => {
                @if listed.changes.is_empty() { p.faint { "Nothing has been changed yet." } }
                @for change in listed.changes.iter().filter(is_shown) { (card(visit, &change.id, Some(LINES_A_CHANGE)).unwrap_or_else(|it| trouble(&it))) }
                @if let Some(cursor) = listed.cursor { p { a.button href={ "/?cursor=" (cursor) (filter) } rel="next" { "Older changes" } } }
            }
        }
    };
    Ok(super::page(visit, "Activity", content))
}

pub fn one_change(visit: &Visit) -> Result<Response> {
    Ok(super::page(visit, "Change", html! { h1 { "Change " code { (visit.rest) } } (card(visit, &visit.rest, None)?) }))
}

/// With the start of its diff, and whether that has more.
fn fetch(visit: &Visit, id: &str, most_results: usize) -> Result<(PastChange, String, bool)> {
    // Without an id, `history` would list all changes.
    if id.trim().is_empty() {
        return Err(Error::refused("that names no change", "Choose one on the start page"));
    }
    let result = |cursor| visit.look(&History { change: Some(id.into()), cursor, ..History::default() });
    let mut first = result(None)?;
    let (mut change, mut cursor) = (first.changes.remove(0), first.cursor);
    let mut text = change.diff.take().unwrap_or_default();
    for _ in 1..most_results {
        let Some(at) = cursor.take() else { break };
        let next = result(Some(at))?;
        text.extend(next.changes.into_iter().filter_map(|it| it.diff));
        cursor = next.cursor;
    }
    Ok((change, text, cursor.is_some()))
}

fn card(visit: &Visit, id: &str, most_lines: Option<usize>) -> Result<Markup> {
    let (change, text, has_more) = fetch(visit, id, if most_lines.is_some() { 1 } else { MOST_RESULTS })?;
    let diff = Diff::parse(&text);
    let is_cut = has_more || most_lines.is_some_and(|it| diff.len() > it);
    let (is_undone, anchor) = (change.particulars.reverted_by.is_some(), format!("change-{}", change.id));
    let back = if most_lines.is_some() { format!("{}#{anchor}", visit.target) } else { visit.target.clone() };
    let is_new = text.starts_with("--- /dev/null");
    Ok(html! {
        article.card.undone[is_undone] id=(anchor) {
            header { (headline(&change, is_new)) a.faint href={ "/changes/" (change.id) } { (time(change.time)) } }
            @if let Some(reason) = &change.reason { p.reason { (reason) } }
            (diff.render(most_lines.unwrap_or(usize::MAX)))
            .actions {
                @if is_undone { span.badge { "Undone" } } @else { (confirmation(visit, &change, is_new, &back)) }
                @if !is_undone && visit.may(Right::Write) && change.op != "snapshot" {
                    (form(visit, "/undo", html! { (hidden("change", &change.id)) (hidden("next", &visit.target)) button { "Undo" } }))
                }
                @if is_cut && most_lines.is_some() { a href={ "/changes/" (change.id) } { "Show all of it" } }
                @else if is_cut { span.faint { "The rest is too long for a page. " code { "rootnote history --change " (change.id) } " has it." } }
            }
        }
    })
}

fn headline(change: &PastChange, is_new: bool) -> Markup {
    let verb = match change.op.as_str() {
        "create_note" if is_new => "created",
        "create_note" | "append" | "add_section" => "added to",
        "edit" | "review" | "remove_section" | "move_section" => "edited",
        "set_fields" => "set properties of",
        "rename_note" => "renamed",
        "archive_note" => "archived or restored",
        "confirm" => "confirmed",
        "revert" => "undid a change to",
        "relate" => "recorded a relation in",
        "dream" => "tidied",
        "snapshot" => "has uncommitted edits in",
        _ => "committed",
    };
    let client = change.via();
    let more = change.notes_beyond(NOTES_NAMED);
    html! {
        span {
            a.actor href={ "/?actor=" (in_url(&change.actor)) } { bdi { (change.actor) } }
            @if let Some(client) = client { " " bdi.badge { (client) } }
            " " (verb) " "
            @for (at, path) in change.notes.iter().take(NOTES_NAMED).enumerate() { @if at > 0 { ", " } (note_link(path)) }
            @if more > 0 { " and " (more) " more" }
        }
    }
}

/// It vouches for what this change wrote, as this change left it, and so for nothing that came later.
fn confirmation(visit: &Visit, change: &PastChange, is_new: bool, back: &str) -> Markup {
    let sections = &change.particulars.sections;
    let has_written = change.notes.len() == 1 && (is_new || !sections.is_empty());
    let (note, at) = (format!("/{}", change.notes[0]), Some(change.id.clone()));
    // A tool's page may hold only the start of the outline, which says nothing of the rest.
    let whole = ReadNote { note, at, sections: sections.clone(), cursor: None };
    let Some(read) = has_written.then(|| visit.look_in_full(&whole).ok()).flatten() else { return html! {} };
    let mut written = read.outline.iter().filter(|it| sections.is_empty() || sections.contains(&it.id));
    html! {
        @if written.all(|it| it.check.checked == Checked::Human) { span.badge.good { "Confirmed" } }
        @else if visit.may(Right::Write) { (confirm_button(visit, &read.path, &read.version, sections, back)) }
    }
}

pub fn confirm_button(visit: &Visit, path: &str, version: &str, sections: &[String], back: &str) -> Markup {
    let what = if sections.is_empty() { "the note".into() } else { names::counted(sections.len(), "section") };
    let fields = html! {
        (hidden("note", path)) (hidden("version", version)) (hidden("next", back))
        @for section in sections { (hidden("section", section)) }
        button title={ "Record that you have verified " (what) } { "Confirm" }
    };
    form(visit, "/confirm", fields)
}

pub fn confirm(visit: &Visit) -> Result<Response> {
    let written = visit.run(&Confirm {
        note: format!("/{}", visit.field("note")),
        sections: visit.all("section").map(Into::into).collect(),
        by: Some(Checker::Human),
        write: WriteArguments { version: visit.given("version"), ..WriteArguments::default() },
    })?;
    Ok(visit.redirect_saying(&visit.next(), outcome("Confirmed.", written)))
}

pub fn undo(visit: &Visit) -> Result<Response> {
    let written = visit.run(&Revert { change: visit.given("change"), ..Revert::default() })?;
    Ok(visit.redirect_saying(&visit.next(), outcome("Undone, as a new change that can be undone in turn.", written)))
}
