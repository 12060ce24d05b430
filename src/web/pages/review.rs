//! The proposals that await an answer, on the home page.

use axum::response::Response;
use maud::{Markup, html};

use super::diff::Diff;
use super::{form, hidden, note_link, outcome};
use crate::error::Result;
use crate::note::names;
use crate::ops::writes::review::{Review, Reviewed, Shown};
use crate::web::accounts::Right;
use crate::web::visit::Visit;

const PROPOSALS_SHOWN: usize = 3;

/// Suggestions that any agent may answer stay behind a link, so that they do not push the changes out of sight.
pub fn queue(visit: &Visit) -> Result<Markup> {
    let limit = visit.given("queue").is_none().then_some(PROPOSALS_SHOWN);
    let Reviewed::Listed { mut proposals, total, .. } = visit.look(&Review { limit, ..Review::default() })? else {
        return Ok(html! {});
    };
    proposals.retain(|it| limit.is_none() || it.waits_for == "person");
    let more =
        names::counted(total - proposals.len(), if proposals.is_empty() { "suggestion" } else { "more proposal" });
    Ok(html! {
        @if !proposals.is_empty() { h2 { "To review " span.badge.warn { (total) } } }
        @for proposal in &proposals { (card(visit, proposal)) }
        @if limit.is_some() && proposals.len() < total { p { a href="/?queue=all" { (more) " to review" } } }
        @if !proposals.is_empty() { h2 { "Changes" } }
    })
}

fn card(visit: &Visit, listed: &Shown) -> Markup {
    // The listing shortens diffs, and nobody should accept what they have not been shown.
    let whole = Review { id: Some(listed.id.clone()), ..Review::default() };
    let whole = listed.diff.ends_with('…').then(|| visit.look_in_full(&whole).ok()).flatten();
    let proposal = if let Some(Reviewed::Listed { proposals, .. }) = &whole { &proposals[0] } else { listed };
    let answers: &[_] = match proposal.kind.as_str() {
        "conflict" => &[("replace", "Replace"), ("both", "Keep both"), ("reject", "Reject")],
        _ => &[("accept", "Accept"), ("reject", "Reject")],
    };
    let fields = html! {
        (hidden("id", &proposal.id)) (hidden("next", &visit.target))
        @if proposal.kind == "distill" {
            label { "The card's title" input name="title"; }
            label { "Its main idea" textarea name="text" rows="3" {} }
        }
        .actions { @for (answer, label) in answers { button name="answer" value=(answer) { (label) } } }
    };
    html! {
        article.card.proposal {
            header { span { span.badge.warn { (proposal.kind) } @for (at, path) in proposal.notes.iter().enumerate() { (if at > 0 { ", " } else { " " }) (note_link(path)) } } }
            p.reason { (proposal.evidence) }
            @if proposal.kind != "distill" { (Diff::parse(&proposal.diff).render(usize::MAX)) }
            @if visit.may(Right::Write) { (form(visit, "/review", fields)) }
        }
    }
}

pub fn answer(visit: &Visit) -> Result<Response> {
    let [id, answer, title, text] = ["id", "answer", "title", "text"].map(|it| visit.given(it));
    let notice = match visit.run(&Review { id, answer, title, text, ..Review::default() })? {
        Reviewed::Written(written) => outcome("The answer is written.", *written),
        _ => "The answer is recorded.".into(),
    };
    Ok(visit.redirect_saying(&visit.next(), notice))
}
