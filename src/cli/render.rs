//! Results as a person reads them.

use std::io::IsTerminal;
use std::ops::Range;
use std::path::Path;

use indicatif::HumanCount;

use super::terminal::{self, FAINT, HEADING, MATCH, NOTICE, PATH, PLAIN, Text};
use super::{memory, sync, writes};
use crate::daemon::HostStatus;
use crate::git::init::Initialised;
use crate::index::text::Detected;
use crate::note::front_matter::line_ranges;
use crate::note::names::counted;
use crate::note::plain_words;
use crate::ops::index::Indexed;
use crate::ops::links::{Linked, NoteLinks};
use crate::ops::list::Listing;
use crate::ops::read::NoteText;
use crate::ops::recall::Recalled;
use crate::ops::stats::{Skipped, VaultStats};
use crate::search::{Check, Checked, Hit, Query};
use crate::vault::layout::PRIVATE_FOLDERS;

const SNIPPET_LINES: usize = 3;
const SNIPPET_WIDTH: usize = 220;
const MOST_NOTICES: usize = 20;

pub fn hits(out: &mut Text, query: &Query, recalled: &Recalled) {
    if recalled.hits.is_empty() {
        out.line(PLAIN, "Nothing known.");
    }
    let corrected = recalled.corrected.as_deref().and_then(|it| Query::parse(it).ok());
    if let Some(corrected) = &corrected {
        out.line(NOTICE, format_args!("Searched for: {}", corrected.text)).end_line();
    }
    let query = corrected.as_ref().unwrap_or(query);
    for (at, hit) in recalled.hits.iter().enumerate() {
        if at > 0 {
            out.end_line();
        }
        one_hit(out, query, hit);
    }
    if !recalled.relations.is_empty() {
        out.end_line().line(HEADING, "Relations");
    }
    recalled.relations.iter().for_each(|it| memory::relation(out, it));
    if !recalled.neighbours.is_empty() {
        out.end_line().line(HEADING, "Linked notes");
    }
    for neighbour in &recalled.neighbours {
        out.add(PLAIN, "  ").add(PATH, &neighbour.path).line(FAINT, format_args!("  via {}", neighbour.via));
    }
}

/// Shows the lines with the most matches, and points at the first of them.
fn one_hit(out: &mut Text, query: &Query, hit: &Hit) {
    let language = Detected::of(&plain_words(&hit.text)).language;
    let matches_in = |text: &str| query.matches(text, language);
    let numbered = (hit.lines[0]..).zip(line_ranges(&hit.text, 0).map(|line| hit.text[line].trim()));
    let mut lines: Vec<_> = numbered
        .filter(|it| it.1.contains(char::is_alphanumeric))
        .map(|(number, line)| (number, line, matches_in(line)))
        .collect();
    if lines.len() > 1 && lines[0].1.trim_start_matches('#').starts_with(' ') {
        lines.remove(0);
    }
    lines.sort_by_key(|it| std::cmp::Reverse(it.2.len()));
    let best_line = lines.first().map_or(hit.lines[0], |it| it.0);
    lines.truncate(SNIPPET_LINES);
    lines.sort_by_key(|it| it.0);

    out.add(PATH, format_args!("{}:{best_line}", hit.path)).add(PLAIN, "  ");
    highlighted(out, HEADING, &[std::slice::from_ref(&hit.title), &hit.trail].concat().join(" › "), &matches_in);
    check(out, &hit.check);
    if hit.stale {
        out.add(NOTICE, "  stale");
    }
    out.line(FAINT, format_args!("  {:.2}  {}", hit.score, hit.cite));
    let remarks = [
        hit.replaces.first().map(|path| format!("replaces {path}")),
        hit.superseded_by.as_ref().map(|path| format!("superseded by {path}")),
        hit.trusted.remark(),
        hit.actor.as_ref().map(|actor| format!("by {actor}")),
    ];
    let remarks: Vec<_> = remarks.into_iter().flatten().chain(memory::provenance(&hit.origin)).collect();
    if !remarks.is_empty() {
        let is_outdated =
            hit.origin.expired || hit.origin.upcoming || hit.superseded_by.is_some() || !hit.trusted.drift.is_empty();
        out.line(if is_outdated { NOTICE } else { FAINT }, format_args!("    {}", remarks.join(" · ")));
    }
    for (_, line, matches) in lines {
        let shown = window(line, matches.first());
        out.add(PLAIN, if shown.start > 0 { "    …" } else { "    " });
        highlighted(out, PLAIN, &line[shown.clone()], &matches_in);
        out.line(PLAIN, if shown.end < line.len() { "…" } else { "" });
    }
}

fn check(out: &mut Text, check: &Check) {
    if let Some(author) = &check.checked_by {
        out.add(
            NOTICE,
            format_args!("  checked by {author}{}", if check.checked == Checked::Human { "" } else { " (agent)" }),
        );
    }
}

/// The part of a long line around its first match.
fn window(line: &str, first_match: Option<&Range<usize>>) -> Range<usize> {
    let lead =
        first_match.filter(|it| it.end > SNIPPET_WIDTH).map_or(0, |it| it.start.saturating_sub(SNIPPET_WIDTH / 4));
    line.floor_char_boundary(lead)..line.floor_char_boundary(lead + SNIPPET_WIDTH)
}

fn highlighted(out: &mut Text, style: anstyle::Style, text: &str, matches_in: &dyn Fn(&str) -> Vec<Range<usize>>) {
    let mut at = 0;
    for matched in matches_in(text) {
        out.add(style, &text[at..matched.start]).add(MATCH, &text[matched.clone()]);
        at = matched.end;
    }
    out.add(style, &text[at..]);
}

pub fn note(out: &mut Text, read: &NoteText, is_whole: bool) {
    if is_whole && read.lines.is_none() && !read.fields.is_empty() {
        out.line(FAINT, "---");
        for (key, value) in &read.fields {
            out.line(FAINT, format_args!("{key}: {value}"));
        }
        out.line(FAINT, "---");
    }
    if let Some([first, _]) = read.lines {
        out.line(PATH, format_args!("{}:{first}", read.path));
    }
    out.note(&read.text);
    if read.lines.is_some() && !std::io::stdout().is_terminal() {
        out.end_line();
    }
    read.trusted.remark().inspect(|it| terminal::remark(NOTICE, "note", it));
    read.superseded_by.iter().for_each(|path| terminal::remark(NOTICE, "note", &format!("{path} supersedes it.")));
    read.warnings.iter().for_each(|warning| terminal::remark(NOTICE, "warning", &format!("{}: {warning}", read.path)));
}

pub fn outline(out: &mut Text, read: &NoteText) {
    out.add(PATH, &read.path).line(FAINT, format_args!("  version {}", read.version));
    for entry in &read.outline {
        let indent = "  ".repeat(usize::from(entry.level.max(1)) - 1);
        out.add(FAINT, format_args!("{:>5}  ", entry.line)).add(PLAIN, indent).add(HEADING, &entry.id);
        check(out.add(PLAIN, format_args!("  {}", entry.heading)), &entry.check);
        out.line(FAINT, format_args!("  {} bytes", entry.bytes));
    }
}

pub fn listing(out: &mut Text, listing: &Listing) {
    for note in &listing.notes {
        out.add(PATH, &note.path).line(PLAIN, format_args!("  {}", note.title));
    }
    if listing.total == 0 {
        terminal::remark(NOTICE, "note", "No note matches.");
    }
    if let Some(cursor) = &listing.cursor {
        terminal::remark(NOTICE, "note", &format!("{} notes in all; continue with --cursor {cursor}", listing.total));
    }
}

pub fn links(out: &mut Text, links: &NoteLinks) {
    let mut list = |heading: &str, linked: &[Linked], is_written_there: bool| {
        out.line(HEADING, format_args!("{heading} ({})", linked.len()));
        for link in linked {
            let line = link.line.filter(|_| is_written_there).map(|line| format!(":{line}")).unwrap_or_default();
            out.add(PLAIN, "  ").add(PATH, format_args!("{}{line}", link.path));
            let remark = link
                .via
                .as_ref()
                .map(|via| format!("  via {via}"))
                .or(link.field.as_ref().map(|field| format!("  as {field}")));
            out.line(FAINT, remark.unwrap_or_default());
        }
    };
    list(&format!("Links from {}", links.path), &links.out, false);
    list("Links to it", &links.inward, true);
    if !links.relations.is_empty() {
        out.line(HEADING, format_args!("Relations ({})", links.relations.len()));
    }
    links.relations.iter().for_each(|it| memory::relation(out, it));
    if !links.unresolved.is_empty() {
        out.line(HEADING, format_args!("Not written yet ({})", links.unresolved.len()));
    }
    for link in &links.unresolved {
        out.add(PLAIN, format_args!("  {}", link.target)).line(FAINT, format_args!("  {}:{}", links.path, link.line));
    }
    if !links.ambiguous.is_empty() {
        out.line(HEADING, format_args!("Ambiguous ({})", links.ambiguous.len()));
    }
    for link in &links.ambiguous {
        out.add(PLAIN, format_args!("  {} fits {}", link.target, link.candidates.join(", ")));
        out.line(FAINT, format_args!("  {}:{}", links.path, link.line));
    }
    if links.route.is_some() {
        route(out.line(HEADING, "Route"), links);
    }
    terminal::remark_on_more(links.cursor.as_deref());
}

pub fn route(out: &mut Text, links: &NoteLinks) {
    let route = links.route.as_deref().unwrap_or_default();
    if route.is_empty() {
        out.line(PLAIN, "No chain of links joins the two notes.");
    }
    for (at, path) in route.iter().enumerate() {
        out.add(FAINT, if at == 0 { "" } else { "→ " }).line(PATH, path);
    }
}

pub fn status(out: &mut Text, root: &Path, stats: &VaultStats) {
    let archived = if stats.archived > 0 { format!(", {} archived", stats.archived) } else { String::new() };
    let canvases = if stats.canvases > 0 { format!("; canvases: {}", stats.canvases) } else { String::new() };
    let repositories = if stats.repos.is_empty() { "none in the vault".into() } else { stats.repos.join(", ") };
    let switch = stats.next_model.as_ref().map_or(String::new(), |next| match next.embedded {
        Some(done) => format!(", until {} has embedded all passages ({} so far)", next.name, count(done)),
        None => format!("; `rootnote embed --reembed` switches to {}", next.name),
    });
    for (label, value) in [
        ("Vault", root.display().to_string()),
        ("Notes", format!("{}{archived}{canvases}", count(stats.notes))),
        ("Passages", format!("{}, {} embedded", count(stats.passages), count(stats.embedded))),
        ("Model", format!("{}{switch}", stats.model.as_deref().unwrap_or("none yet"))),
        ("Links", count(stats.links).to_string()),
        ("Repositories", repositories),
        (
            "Changes",
            stats.scans_because.as_ref().map_or("watched".into(), |why| format!("found by a scan, because {why}")),
        ),
    ] {
        out.add(HEADING, format_args!("{label:<14}")).line(PLAIN, value);
    }
    if let Some(backup) = &stats.backup {
        sync::record(out.add(HEADING, format_args!("{:<14}", "Last backup")), backup);
    }
    if !stats.sync.is_empty() {
        out.end_line().line(HEADING, "Sync");
    }
    stats.sync.iter().for_each(|repo| sync::one_repo(out, repo));
    for trouble in &stats.troubles {
        out.end_line().line(NOTICE, trouble);
    }
    if !stats.recent.is_empty() {
        out.end_line().line(HEADING, "Recent changes");
    }
    stats.recent.iter().for_each(|change| writes::one_change(out, change));
    if !stats.wanted.is_empty() {
        out.end_line().line(HEADING, "Most wanted notes");
    }
    for wanted in &stats.wanted {
        out.add(FAINT, format_args!("{:>5}  ", wanted.links)).line(PLAIN, &wanted.target);
    }
    skipped(out, &stats.skipped);
    let warnings = stats.warnings.iter().map(|it| (format!("{}:{}", it.path, it.line), it.message.as_str()));
    notices(out, "Warnings", warnings);
}

pub fn indexed(out: &mut Text, indexed: &Indexed) {
    let (notes, passages, embedded) =
        (counted(indexed.notes, "note"), counted(indexed.passages, "passage"), count(indexed.embedded));
    let model = indexed.model.as_ref().map_or(String::new(), |name| format!(" by {name}"));
    out.line(PLAIN, format_args!("Indexed {notes}: {passages}, {embedded} embedded{model}."));
    skipped(out, &indexed.skipped);
}

pub fn initialised(out: &mut Text, done: &Initialised) {
    let made = if done.created_repository {
        "is now a Git repository and a vault"
    } else {
        "is a vault, in an existing Git repository"
    };
    out.add(PATH, done.vault.display()).line(PLAIN, format_args!(" {made}."));
    let own = match &done.own_files[..] {
        [_, _, _, ..] => ".gitignore and the files of .rootnote/".into(),
        few => few.join(" and "),
    };
    match &done.not_committed {
        Some(why) => out.line(NOTICE, format_args!("Nothing was committed: {why}")),
        None if done.created_repository => out.line(
            PLAIN,
            format_args!(
                "Its first commit holds {}, {}, {own}.",
                counted(done.notes, "note"),
                counted(done.attachments, "other file")
            ),
        ),
        None if own.is_empty() => out.line(PLAIN, "It needed no change."),
        None => out.line(PLAIN, format_args!("Committed {own}, and nothing else.")),
    };
    if !done.left_out.is_empty() {
        let (files, next) = (done.left_out.join(", "), "Remove those, or run `rootnote commit --allow-credentials`.");
        out.line(NOTICE, format_args!("Not committed, for what look like credentials: {files}. {next}"));
    }
    if let Some(mind) = &done.mind {
        out.line(PLAIN, format_args!("It is laid out for agents. This machine's mind is the repository {mind}."));
        out.line(PLAIN, format_args!("These folders are not indexed: {}.", PRIVATE_FOLDERS.join(", ")));
    }
    if done.default_vault == done.vault {
        out.line(PLAIN, "It is the default vault. Try: rootnote search \"a question\", then: rootnote setup");
    } else {
        out.line(
            PLAIN,
            format_args!(
                "The default vault stays {}. Use --vault, or work inside this one.",
                done.default_vault.display()
            ),
        );
    }
}

pub fn daemon_stopped(out: &mut Text, stopped: bool) {
    out.line(PLAIN, if stopped { "The daemon has stopped." } else { "The daemon is not running." });
}

pub fn daemon_status(out: &mut Text, status: Option<&HostStatus>) {
    let Some(HostStatus { pid, version, uptime_seconds, requests, progress }) = status else {
        return daemon_stopped(out, false);
    };
    let uptime = indicatif::HumanDuration(std::time::Duration::from_secs(*uptime_seconds));
    out.line(
        PLAIN,
        format_args!("The daemon is running: pid {pid}, version {version}, up {uptime}, {requests} requests."),
    );
    if let Some(progress) = progress {
        out.line(PLAIN, format_args!("{:?}: {} of {}.", progress.stage, count(progress.done), count(progress.total)));
    }
}

fn skipped(out: &mut Text, skipped: &[Skipped]) {
    notices(out, "Skipped", skipped.iter().map(|it| (it.path.clone(), it.reason.as_str())));
}

fn notices<'a>(out: &mut Text, heading: &str, notices: impl ExactSizeIterator<Item = (String, &'a str)>) {
    let total = notices.len();
    if total > 0 {
        out.end_line().line(HEADING, format_args!("{heading} ({total})"));
    }
    for (place, message) in notices.take(MOST_NOTICES) {
        out.add(PLAIN, "  ").add(PATH, place).line(PLAIN, format_args!("  {message}"));
    }
    if total > MOST_NOTICES {
        out.line(FAINT, format_args!("  and {} more", total - MOST_NOTICES));
    }
}

fn count(number: usize) -> HumanCount {
    HumanCount(number as u64)
}
