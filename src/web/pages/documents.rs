//! `/documents`: the folder tree, and whatever is at a path in it.

use axum::Extension;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};

use super::{degraded, failure, href, missing, note, search, wide};
use crate::error::{Error, Result};
use crate::note::links::in_url;
use crate::note::names;
use crate::ops::browse::{Browse, Kind, Level, MOST_IN_LEVEL};
use crate::web::accounts::Right;
use crate::web::visit::{FileToSend, Visit};

/// What a browser may show in place. Anything else is only offered for saving.
pub const PICTURES: [&str; 8] = ["png", "jpg", "jpeg", "gif", "svg", "webp", "avif", "bmp"];
pub const SOUNDS: [&str; 5] = ["mp3", "wav", "m4a", "ogg", "flac"];
pub const FILMS: [&str; 4] = ["mp4", "mov", "mkv", "webm"];

pub fn page(visit: &Visit) -> Result<Response> {
    let path = visit.rest.trim_end_matches('/');
    let skip = visit.field("skip").parse().unwrap_or(0);
    let browsed = visit.look(&Browse { path: Some(path.into()), skip, named: None })?;
    let (title, content) = match (browsed.kind, browsed.levels.last(), &browsed.degraded) {
        (Some(Kind::Note), ..) => note::article(visit, path)?,
        (Some(Kind::Folder), Some(level), _) => {
            let title = if path.is_empty() { visit.site.vault.name() } else { names::file_name(path).into() };
            let content = folder(visit, &title, level);
            (title, content)
        }
        (Some(Kind::Attachment), ..) => return attachment(visit, path),
        (.., Some(why)) => {
            let error = Error::refused("there is nothing at this address so far", why.trim_end_matches('.'));
            return Ok(failure(visit, StatusCode::NOT_FOUND, &error));
        }
        _ => return missing(visit),
    };
    let content = html! { (trail(visit, path)) (degraded(browsed.degraded.as_deref())) (content) };
    Ok(beside_tree(visit, &title, &browsed.levels, content))
}

pub fn beside_tree(visit: &Visit, title: &str, levels: &[Level], content: Markup) -> Response {
    let content = html! {
        .documents {
            (search::field(visit))
            #found aria-live="polite" {}
            #shown { (content) }
            nav.tree aria-label="Folders" { (tree(levels, visit.rest.trim_end_matches('/'))) }
        }
    };
    wide(visit, title, content)
}

fn tree(levels: &[Level], here: &str) -> Markup {
    let Some((level, below)) = levels.split_first() else { return html! {} };
    html! {
        ul {
            @for entry in &level.entries {
                @let is_open = below.first().is_some_and(|it| it.folder == entry.path);
                li {
                    a.folder[entry.notes.is_some()].open[is_open] href=(href(&entry.path)) aria-current=[(entry.path == here).then_some("page")] {
                        (names::stem(&entry.path))
                    }
                    @if is_open { (tree(below, here)) }
                }
            }
            @if level.entries.len() < level.total { li { a.faint href=(href(&level.folder)) { "All " (level.total) "…" } } }
        }
    }
}

fn trail(visit: &Visit, path: &str) -> Markup {
    let above: Vec<_> = names::ancestors(path).collect();
    html! {
        @if !path.is_empty() {
            nav.trail aria-label="Path" {
                a href="/documents" { (visit.site.vault.name()) }
                @for folder in above.into_iter().rev() { " / " a href=(href(folder)) { (names::file_name(folder)) } }
            }
        }
    }
}

fn folder(visit: &Visit, title: &str, level: &Level) -> Markup {
    let end = level.skipped.saturating_add(level.entries.len());
    html! {
        .heading {
            h1 { (title) }
            @if visit.may(Right::Write) { a.button href={ "/new?path=" (in_url(&names::join(&level.folder, ""))) } { "New note" } }
        }
        @if level.total == 0 { p.faint { "There are no notes yet." } }
        ul.rows {
            @for entry in &level.entries {
                @let name = names::stem(&entry.path);
                li {
                    a.folder[entry.notes.is_some()] href=(href(&entry.path)) { (name) }
                    span.faint {
                        @if let Some(count) = entry.notes { (names::counted(count, "note")) }
                        @if let Some(title) = entry.title.as_ref().filter(|it| *it != name) { (title) }
                    }
                }
            }
        }
        .actions {
            @if level.skipped > 0 { a.button href={ "?skip=" (level.skipped.saturating_sub(MOST_IN_LEVEL)) } rel="prev" { "Previous" } }
            @if end < level.total { a.button href={ "?skip=" (end) } rel="next" { "Next" } }
        }
    }
}

pub fn has_extension(path: &str, extensions: &[&str]) -> bool {
    path.rsplit_once('.').is_some_and(|(_, given)| extensions.iter().any(|it| given.eq_ignore_ascii_case(it)))
}

/// The sandbox keeps an SVG that is opened by itself from running, and from reaching this origin.
fn attachment(visit: &Visit, path: &str) -> Result<Response> {
    let file = visit.site.vault.root().join(path);
    if !file.symlink_metadata().is_ok_and(|it| it.is_file()) {
        return missing(visit);
    }
    let policy = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; media-src 'self'; frame-ancestors 'none'";
    let response = ([(header::CONTENT_SECURITY_POLICY, policy)], Extension(FileToSend(file)));
    let mut response = if [&PICTURES[..], &SOUNDS, &FILMS].iter().any(|it| has_extension(path, it)) {
        response.into_response()
    } else {
        let saved = format!("attachment; filename*=UTF-8''{}", in_url(names::file_name(path)));
        ([(header::CONTENT_TYPE, "application/octet-stream".into()), (header::CONTENT_DISPOSITION, saved)], response)
            .into_response()
    };
    response.headers_mut().remove(header::CONTENT_LENGTH);
    Ok(response)
}
