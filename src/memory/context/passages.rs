//! The few passages that a prompt gets. Nobody asked for them, so the bar is higher than a search's.

use std::collections::BTreeSet;

use xxhash_rust::xxh3::xxh3_64;

use super::{Page, REFERENCE, REFERENCE_END, author, inline, quoted};
use crate::memory::Knowledge;
use crate::note::names;
use crate::search::{Hit, QUOTES, Query};

const MOST_PASSAGES: usize = 3;
const LONGEST_PASSAGE: usize = 900;
/// What is asked stands near the start, and what follows is mostly pasted.
const LONGEST_QUESTION: usize = 600;
/// A prompt of nothing but these steers the conversation, and has no subject.
const STEERING: &str = "ok okay k yes yeah yep no nope sure fine good great nice cool perfect right correct wrong thanks \
    thank thx please go ahead continue proceed carry keep going next again retry try done do did stop wait hold undo \
    revert sounds looks look lgtm agreed now let lets all both one first second option other same instead well hi hello \
    hey hmm oh ah not don didn doesn work works worked still fix run commit push finish start over back sorry mean \
    meant think see makes make sense explain more way up out too";

/// What to search for, unless the prompt has no subject.
pub fn question_in(prompt: &str) -> Option<String> {
    let prose: Vec<_> = prompt.split("```").step_by(2).flat_map(str::split_whitespace).take(LONGEST_QUESTION).collect();
    let is_command = prose.first().is_some_and(|it| it.starts_with('/') && !it[1..].contains('/'));
    let text = prose[usize::from(is_command)..].join(" ").replace(QUOTES, "");
    let query = Query::parse(&text[..text.floor_char_boundary(LONGEST_QUESTION)]).ok()?;
    let steers =
        |word: &str| STEERING.split_whitespace().any(|it| it.eq_ignore_ascii_case(word)) || Query::is_filler(word);
    let has_subject = query.words.iter().any(|it| !steers(&query.text[it.source.clone()]));
    has_subject.then_some(query.text)
}

/// The text, and each note in it with its passage's hash. Those in `sent` are left out, and none moves up for them.
pub fn passages(
    knowledge: &Knowledge<'_>,
    hits: &[Hit],
    sent: &BTreeSet<u64>,
    tokens: usize,
) -> (String, Vec<(String, u64)>) {
    let (snapshot, mut page, mut given) = (knowledge.snapshot, Page::new(tokens), Vec::new());
    let holds = |hit: &&Hit| !hit.is_outdated() && !hit.origin.upcoming;
    // The rules are in the briefing, as they were approved.
    let relevant = hits.iter().filter(holds).filter(|hit| !snapshot.scope.layout.ring(&hit.path).instructs());
    let relevant = relevant.filter(|hit| hit.evidence.is_compelling(snapshot.text().passages)).take(MOST_PASSAGES);
    page.enclose(REFERENCE, REFERENCE_END, |page| {
        for hit in relevant {
            let hash = xxh3_64(hit.text.trim().as_bytes());
            if sent.contains(&hash) {
                continue;
            }
            let writer = hit.actor.as_deref().map_or_else(|| author(knowledge, &hit.path, Some(&hit.section)), inline);
            let replaces = hit.replaces.first().map(|it| format!(", replaces {}", inline(it))).unwrap_or_default();
            let drift = hit.trusted.remark().map(|it| format!("; {}", inline(&it))).unwrap_or_default();
            let heading = format!("\n{} ({}, by {writer}{replaces}{drift})\n", inline(&hit.path), hit.cite);
            if page.add(&(heading + &quoted(&names::shorten(&hit.text, LONGEST_PASSAGE)))) {
                given.push((hit.path.clone(), hash));
            }
        }
    });
    (page.text, given)
}
