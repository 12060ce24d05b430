//! `/knowledge`: what the vault holds, what is in use, and what needs care.

use axum::response::Response;
use maud::{Markup, html};

use super::markdown::unwritten;
use super::{calls, degraded, href, note_link, time};
use crate::error::Result;
use crate::note::names::counted;
use crate::ops::knowledge::Survey;
use crate::ops::stats::{Stats, VaultStats};
use crate::web::visit::Visit;

const MOST_WARM: usize = 10;
const MOST_CALLS: usize = 10;
const MOST_PROBLEMS: usize = 20;

pub fn page(visit: &Visit) -> Result<Response> {
    let (stats, survey) =
        (visit.look(&Stats {})?, visit.look(&Survey { limit: Some(MOST_WARM), ..Survey::default() })?);
    let counts = [
        (stats.notes, "notes"),
        (stats.passages, "passages"),
        (stats.links, "links"),
        (survey.by_agents, "by agents"),
        (stats.archived, "archived"),
        (survey.searches as usize, "searches"),
    ];
    let warm: Vec<_> = survey.notes.iter().filter(|it| it.recalls + it.reads > 0).collect();
    let (calls, has_more_calls) = calls::rows(visit, 0, MOST_CALLS)?;
    let content = html! {
        h1 { "Knowledge" }
        ul.counts { @for (count, what) in counts { li { strong { (count) } (what) } } }
        .cards {
            (card("Search", search_health(&stats)))
            (card("Sync", sync_health(&stats)))
            (card("Tiers", html! {
                ul.rows { @for (tier, count) in &survey.tiers {
                    li { span.tier { (tier.name()) } meter value=(count) max=(survey.total.max(1)) aria-label=(tier.name()) {} span.count { (count) } }
                } }
            }))
            (list("Warmest notes", "No note has been used yet.", warm.iter().map(|it| html! {
                a href=(href(&it.path)) { (it.title) } span.faint { (format!("{:.2}× the mean", it.heat)) }
            })))
            (list("Recent retrievals", "No search has found anything yet.", survey.recent.iter().map(|it| html! {
                a href=(href(&it.path)) { (it.title) } span.faint { (time(it.time)) }
            })))
            (list("Wanted notes", "Every link leads somewhere.", stats.wanted.iter().map(|it| html! {
                a href=(unwritten(&it.target)) { (it.target) } span.faint { (counted(it.links, "link")) }
            })))
            (card("Model calls", html! { (calls) @if has_more_calls { a href="/knowledge/calls" { "All calls" } } }))
        }
        (problems(&stats))
    };
    Ok(super::wide(visit, "Knowledge", content))
}

fn card(title: &str, content: Markup) -> Markup {
    html! { section.card { h2 { (title) } (content) } }
}

fn list(title: &str, if_empty: &str, rows: impl ExactSizeIterator<Item = Markup>) -> Markup {
    card(title, html! { @if rows.len() == 0 { p.faint { (if_empty) } } ul.rows { @for row in rows { li { (row) } } } })
}

fn search_health(stats: &VaultStats) -> Markup {
    html! {
        @if stats.degraded.is_none() { p { span.badge.good { "Healthy" } } }
        (degraded(stats.degraded.as_deref()))
        p { (stats.embedded) " of " (counted(stats.passages, "passage")) " can be found by meaning" @if let Some(model) = &stats.model { ", with " (model) } "." }
        @if let Some(why) = &stats.scans_because { p.faint { "Each request scans the vault: " (why) } }
    }
}

fn sync_health(stats: &VaultStats) -> Markup {
    html! {
        @for trouble in &stats.troubles { p.trouble { (trouble) } }
        @if stats.sync.is_empty() { p.faint { "No repository has a remote." } }
        @for repo in &stats.sync {
            p {
                strong { (if repo.path == "." { "The vault" } else { &repo.path }) } ": " (repo.ahead) " ahead of and " (repo.behind) " behind "
                (repo.upstream.as_deref().unwrap_or("its remote"))
                @match repo.record.last_good { Some(last) => { ", synced " (time(last)) "." }, None => ", never synced from here." }
            }
            @if let Some(error) = &repo.record.last_error { p.trouble { (error) } }
        }
        @match stats.backup.as_ref().and_then(|it| it.last_good) { Some(last) => p { "Last backup: " (time(last)) "." }, None => p.faint { "There is no backup." } }
        @if let Some(error) = stats.backup.as_ref().and_then(|it| it.last_error.as_ref()) { p.trouble { (error) } }
    }
}

fn problems(stats: &VaultStats) -> Markup {
    let skipped = stats.skipped.iter().map(|it| html! { (it.path) " is left out: " (it.reason) });
    let warnings =
        stats.warnings.iter().map(|it| html! { (note_link(&it.path)) ", line " (it.line) ": " (it.message) });
    let all = stats.skipped.len() + stats.warnings.len() + stats.not_shown.unwrap_or(0);
    html! {
        @if all > 0 {
            details.card {
                summary { (counted(all, "problem")) " in the files" }
                ul.rows { @for problem in skipped.chain(warnings).take(MOST_PROBLEMS) { li { span { (problem) } } } }
                @if all > MOST_PROBLEMS { p.faint { code { "rootnote doctor --all" } " lists the rest." } }
            }
        }
    }
}
