//! One note: its properties, its text, and what links to it.

use maud::{Markup, html};

use super::activity::confirm_button;
use super::{markdown, note_link, trouble};
use crate::error::Result;
use crate::note::links::in_url;
use crate::note::names;
use crate::ops::display::DisplayNote;
use crate::ops::links::Links;
use crate::ops::read::NoteText;
use crate::web::accounts::Right;
use crate::web::visit::Visit;

const MOST_BACKLINKS: usize = 100;

/// With its title.
pub fn article(visit: &Visit, path: &str) -> Result<(String, Markup)> {
    let displayed = visit.run(&DisplayNote { is_read: true, ..DisplayNote::stored(path) });
    let links =
        visit.look_in_full(&Links { note: format!("/{path}"), limit: Some(MOST_BACKLINKS), ..Links::default() })?;
    let reading = displayed.as_ref().ok().and_then(|it| it.reading.as_ref());
    let is_confirmed = reading.is_some_and(|it| it.is_confirmed);
    let content = html! {
        .actions.tools {
            @if let (Ok(displayed), true) = (&displayed, visit.may(Right::Write) && names::is_note(path)) {
                a.button href={ "/edit/" (in_url(path)) } { "Edit" }
                @if !is_confirmed { (confirm_button(visit, path, &displayed.version, &[], &visit.target)) }
            }
            a href={ "/?note=" (in_url(path)) } { "History" }
            a href={ "/graph/" (in_url(path)) } { "Graph" }
            a href=(visit.site.vault.obsidian_url(path)) { "Open in Obsidian" }
            @if is_confirmed { span.badge.good { "Confirmed" } }
        }
        @if let Some(reading) = reading { (doubts(&reading.about)) }
        article.note { @match &displayed { Ok(displayed) => (markdown::render(displayed)), Err(error) => (trouble(error)) } }
        @if !links.inward.is_empty() {
            section.backlinks {
                h2 { "Linked from" }
                ul.rows { @for link in &links.inward { li { (note_link(&link.path)) span.faint { (link.field.as_deref().unwrap_or_default()) } } } }
                @if links.cursor.is_some() && links.inward.len() == MOST_BACKLINKS { p.faint { "These are the first " (MOST_BACKLINKS) "." } }
            }
        }
    };
    Ok((reading.map_or(names::stem(path), |it| &it.about.title).into(), content))
}

fn doubts(read: &NoteText) -> Markup {
    let flags = [
        (read.archived, "This note is archived."),
        (read.stale, "It is past its date for review."),
        (read.expired, "It has ceased to be valid."),
    ];
    let flags = flags.into_iter().filter(|it| it.0).map(|it| it.1.to_owned());
    html! {
        @if let Some(newer) = &read.superseded_by { p.notice { "It is superseded by " (note_link(newer)) "." } }
        @for remark in flags.chain(read.trusted.remark()).chain(read.warnings.iter().cloned()) { p.notice { (remark) } }
    }
}
