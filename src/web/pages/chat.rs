//! `/chat`: an account's conversations with the assistant.

use axum::Json;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};

use super::diff::Diff;
use super::{form, hidden, href, markdown, note_link, outcome, time, trouble};
use crate::assistant::conversation::{Conversation, Turn, Verdict};
use crate::assistant::store::Store;
use crate::assistant::{self, Chat};
use crate::error::{Error, Result};
use crate::llm::Model;
use crate::ops::display::DisplayNote;
use crate::ops::writes::review::Shown;
use crate::web::accounts::Right;
use crate::web::replies::Progress;
use crate::web::visit::{Visit, redirect};

const LISTED: usize = 50;

fn store(visit: &Visit) -> Result<Store> {
    if !visit.may(Right::Read) {
        return Err(Error::refused(
            "the assistant reads the notes, which your account may not",
            "Ask an admin for read",
        ));
    }
    Ok(Store::of(&visit.site.vault, &visit.caller()?.identity))
}

pub fn overview(visit: &Visit) -> Result<Response> {
    let most = if visit.given("all").is_some() { usize::MAX } else { LISTED };
    let conversations: Vec<_> = store(visit)?.list().take(most).collect();
    let content = html! {
        h1 { "Chat" }
        @match Model::open(&visit.site.vault) {
            Ok(model) => {
                (composer(visit, "/chat"))
                p.faint { (model.name) " answers from your notes" @if model.is_remote() { ", on another machine," } " and asks before it writes." }
            }
            Err(error) => (trouble(&error)),
        }
        ul.rows { @for listed in &conversations { li { @match listed {
            Ok(it) => {
                span { a href={ "/chat/" (it.id) } { (it.title) } @if it.is_paused { " " span.badge.warn { "stopped at a write" } } }
                span.faint { (time(it.time)) }
            }
            Err(error) => (trouble(error)),
        } } } }
        @if conversations.len() == LISTED { p { a href="/chat?all=1" { "All conversations" } } }
    };
    Ok(super::page(visit, "Chat", content))
}

fn composer(visit: &Visit, action: &str) -> Markup {
    let fields = html! {
        textarea #question name="text" rows="3" aria-label="Your message" placeholder="Ask your notes" required autofocus {}
        .actions { button.primary { "Send" } }
    };
    form(visit, action, fields)
}

pub fn page(visit: &Visit) -> Result<Response> {
    // First, so that a reply which ends meanwhile is not missed.
    let progress = visit.site.replies.progress(visit, &visit.rest);
    if visit.given("progress").is_some() {
        return Ok(Json(progress).into_response());
    }
    let (conversation, caller) = (store(visit)?.read(&visit.rest)?, visit.caller()?);
    let (here, note) = (format!("/chat/{}", conversation.id), conversation.note(&caller.identity));
    let (older, recent) = conversation.turns.split_at(conversation.summarised);
    let door = visit.site.door(&caller);
    let content = html! {
        h1 { (conversation.title) }
        @if visit.site.vault.root().join(&note).exists() {
            .actions.tools {
                a href=(href(&note)) { "Its note" } span.faint { "Only you and your agents see it." }
                @if visit.may(Right::Write) { (form(visit, &here, html! { button.plain name="do" value="share" { "Share with the vault" } })) }
            }
        }
        @if !older.is_empty() {
            .summarised { (turns(visit, older)) }
            details.card { summary { "The model now has a summary in place of the turns above" } p.typed { (conversation.summary) } }
        }
        (turns(visit, recent))
        #end { @match progress {
            Some(progress) => (under_way(visit, &here, &progress)),
            None => @match Chat::new(&door, true).and_then(|it| it.waiting(&conversation)) {
                Ok(Some(waiting)) => (approval(visit, &here, &waiting)),
                Ok(None) => (next_move(visit, &here, &conversation)),
                Err(error) => (trouble(&error)),
            }
        } }
    };
    Ok(super::page(visit, &conversation.title, content))
}

fn turns(visit: &Visit, turns: &[Turn]) -> Markup {
    html! { @for exchange in turns.chunk_by(|_, next| !next.is_question()) {
        @for turn in exchange { @match turn {
            Turn::Question { text, .. } => p.question.typed { (text) },
            Turn::Reply(reply) => {
                @if !reply.reasoning.is_empty() { details.step { summary { "Reasoning" } p.typed { (reply.reasoning) } } }
                @if !reply.text.is_empty() { .note.answer { (answer(visit, &reply.text).unwrap_or_else(|it| trouble(&it))) } }
            }
            Turn::Outcome { verdict, step, result } => details.step {
                summary { (step) @if *verdict != Verdict::Done { " " span.badge.good[*verdict == Verdict::Approved] { (verdict.word()) } } }
                pre.typed { (result) }
            },
            Turn::Failure(error) => (trouble(error)),
        } }
        @if let [Turn::Question { sources, .. }, .., Turn::Reply(_)] = exchange { @if !sources.is_empty() {
            p.faint { "Looked at " @for (at, path) in sources.iter().enumerate() { @if at > 0 { ", " } (note_link(path)) } }
        } }
    } }
}

fn answer(visit: &Visit, text: &str) -> Result<Markup> {
    // The empty line keeps a leading rule from being read as front matter.
    Ok(markdown::body(&visit.look(&DisplayNote::draft("Chat.md", format!("\n{text}")))?))
}

fn under_way(visit: &Visit, here: &str, progress: &Progress) -> Markup {
    html! {
        #progress aria-busy="true" { p.faint { (if progress.step.is_empty() { "Thinking…" } else { &progress.step }) } p.typed { (progress.text) } }
        (form(visit, here, html! { button name="do" value="stop" { "Stop" } }))
        noscript { meta http-equiv="refresh" content="2"; }
    }
}

fn approval(visit: &Visit, here: &str, waiting: &Shown) -> Markup {
    let fields = html! {
        (hidden("proposal", &waiting.id))
        .actions {
            @if visit.may(Right::Write) { button.primary name="do" value="approve" { "Approve" } }
            button name="do" value="deny" { "Deny" }
        }
        // Not an input, where Enter would press the first button.
        label.faint { "If you deny it, you can say why" textarea name="why" rows="1" {} }
    };
    html! {
        article.card.proposal {
            header { span { span.badge.warn { "Waits for you" } " " (note_link(&waiting.notes[0])) } }
            p.reason { (waiting.evidence) }
            (Diff::parse(&waiting.diff).render(usize::MAX))
            (form(visit, here, fields))
        }
    }
}

fn next_move(visit: &Visit, here: &str, conversation: &Conversation) -> Markup {
    html! {
        @if conversation.answer().is_none() { (form(visit, here, html! { .actions { button name="do" value="continue" { "Continue" } } })) }
        (composer(visit, here))
    }
}

/// Starts a conversation, or acts on the one that the address names.
pub fn act(visit: &Visit) -> Result<Response> {
    let (store, caller, replies) = (store(visit)?, visit.caller()?, &visit.site.replies);
    let (door, action) = (visit.site.door(&caller), visit.field("do"));
    if ["approve", "share"].contains(&action) && !visit.may(Right::Write) {
        return Err(Error::refused("your account lacks the capability write", "Ask an admin for it"));
    }
    if action == "share" {
        let written = assistant::share(&door, &store.read(&visit.rest)?, None)?;
        return Ok(visit.redirect_saying(&href(&written.path), outcome("It is now in the shared vault.", written)));
    }
    let back_to = |id: &str| format!("/chat/{id}#end");
    if action == "stop" {
        replies.stop(visit, &visit.rest);
        return Ok(redirect(&back_to(&store.read(&visit.rest)?.id)));
    }
    let chat = replies.ensure_room(visit).and_then(|()| Chat::new(&door, visit.may(Right::Write)))?;
    let mut open = if visit.rest.is_empty() { store.begin() } else { store.open(&visit.rest) }?;
    let back = back_to(&open.id);
    match action {
        "approve" | "deny" if !open.turns.is_empty() => {
            let answered =
                chat.answer(&mut open, visit.field("proposal"), action == "approve", visit.given("why").as_deref());
            if let Err(error) = answered {
                open.turns.push(Turn::Failure(error));
                return open.save().map(|()| redirect(&back));
            }
        }
        "continue" if !open.turns.is_empty() => {}
        _ => chat.ask(&mut open, visit.field("text"))?,
    }
    replies.start(visit, open).map(|()| redirect(&back))
}
