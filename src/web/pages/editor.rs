//! The editor, for a new note or an existing one. Whatever goes wrong, it comes back with the typed text.

use axum::response::{IntoResponse, Response};
use maud::{Markup, html};

use super::diff::Diff;
use super::{hidden, href, markdown, outcome, status_of, trouble, wide};
use crate::error::{Error, ErrorKind, Result};
use crate::note::links::in_url;
use crate::note::{diff, edit, names};
use crate::ops::display::DisplayNote;
use crate::ops::writes::WriteArguments;
use crate::ops::writes::save::SaveNote;
use crate::web::visit::Visit;

struct Draft<'a> {
    path: &'a str,
    text: &'a str,
    /// `None` for a new note.
    version: Option<&'a str>,
}

pub fn new_page(visit: &Visit) -> Result<Response> {
    let path = visit.field("path");
    let text = Some(names::stem(path)).filter(|it| !it.is_empty()).map(|it| format!("# {it}\n\n")).unwrap_or_default();
    Ok(editor(visit, &Draft { path, text: &text, version: None }, None))
}

pub fn page(visit: &Visit) -> Result<Response> {
    let displayed = visit.look(&DisplayNote::stored(&visit.rest))?;
    let sheet = &displayed.sheets[0];
    if !names::is_note(&sheet.path) {
        return Err(Error::refused(
            format!("{} is a canvas, which only its app can change", sheet.path),
            "Open it in Obsidian",
        ));
    }
    let text = sheet.markdown.strip_prefix('\u{feff}').unwrap_or(&sheet.markdown);
    Ok(editor(visit, &Draft { path: &sheet.path, text, version: Some(&displayed.version) }, None))
}

pub fn save(visit: &Visit) -> Result<Response> {
    let is_new = visit.rest.is_empty();
    let path = if is_new { visit.field("path") } else { &visit.rest };
    let draft = Draft { path, text: visit.field("text"), version: (!is_new).then(|| visit.field("version")) };
    let write = WriteArguments { version: draft.version.map(Into::into), reason: visit.given("reason"), dry_run: None };
    let keep_both = visit.given("keep_both").is_some();
    Ok(match visit.run(&SaveNote { path: path.into(), text: draft.text.into(), keep_both, write }) {
        Ok(written) => {
            let (page, done) =
                (href(&written.path) + "?saved", if written.unchanged { "Nothing was changed." } else { "Saved." });
            visit.redirect_saying(&page, outcome(done, written))
        }
        Err(error) => (status_of(&error), editor(visit, &draft, Some(&error))).into_response(),
    })
}

pub fn preview(visit: &Visit) -> Result<Response> {
    Ok(rendered(visit, visit.field("path"), visit.field("text")).into_response())
}

fn rendered(visit: &Visit, path: &str, text: &str) -> Markup {
    let displayed = visit.look(&DisplayNote::draft(path, text.into()));
    displayed.map_or_else(|error| trouble(&error), |it| markdown::render(&it))
}

fn editor(visit: &Visit, draft: &Draft<'_>, error: Option<&Error>) -> Response {
    let (title, action) = match draft.version {
        Some(_) => (format!("Edit {}", names::stem(draft.path)), format!("/edit/{}", in_url(draft.path))),
        None => ("New note".into(), "/new".into()),
    };
    let has_conflict = error.is_some_and(|it| it.kind == ErrorKind::Conflict) && draft.version.is_some();
    let content = html! {
        h1 { (title) }
        @if let Some(error) = error { (trouble(error)) }
        @if has_conflict { (comparison(visit, draft)) }
        form #editor method="post" action=(action) data-refused[error.is_some()] {
            (hidden("csrf", &visit.csrf_token()))
            @match draft.version {
                Some(version) => { (hidden("version", version)) (hidden("path", draft.path)) },
                None => label { "Path" input name="path" value=(draft.path) placeholder="folder/Name" required autofocus; },
            }
            p.notice #restored hidden { "This is the text that you had not saved. " button.plain type="button" { "Discard it" } }
            .panes {
                // A browser drops the first line end in a text field.
                textarea name="text" aria-label="Text" autofocus[draft.version.is_some()] { "\n" (draft.text) }
                article.note #preview aria-label="Preview" { (rendered(visit, draft.path, draft.text)) }
            }
            .actions {
                button.primary aria-keyshortcuts="Control+S" { "Save" }
                @if has_conflict { button name="keep_both" value="yes" { "Keep both" } }
                input name="reason" value=(visit.field("reason")) placeholder="Why (optional)" aria-label="Why";
                a href=(draft.version.map_or("/documents".into(), |_| href(draft.path))) { "Cancel" }
            }
        }
    };
    wide(visit, &title, content)
}

fn comparison(visit: &Visit, draft: &Draft<'_>) -> Markup {
    let Ok(now) = visit.look(&DisplayNote::stored(draft.path)) else { return html! {} };
    let (now, path) = (&now.sheets[0].markdown, draft.path);
    let changes = diff::unified(Some((path, now)), Some((path, &edit::retype(now, draft.text))));
    html! { p.faint { "From the note as it is now to your text:" } (Diff::parse(&changes).render(usize::MAX)) }
}
