//! What `sync`, `repos` and `backup` print.

use super::terminal::{self, FAINT, HEADING, MATCH, NOTICE, PATH, PLAIN, Text};
use crate::ops::sync::{BackedUp, RepoList, RepoState, Synced};
use crate::sync::records::Record;

pub fn synced(out: &mut Text, synced: &Synced) {
    let width = synced.repos.iter().map(|it| it.path.chars().count()).max().unwrap_or(0);
    for repo in &synced.repos {
        let state = serde_json::to_value(repo.state).unwrap_or_default();
        out.add(PATH, format_args!("{:width$}  ", repo.path))
            .add(if repo.needs_user { MATCH } else { HEADING }, state.as_str().unwrap_or_default());
        out.line(PLAIN, repo.detail.as_ref().map(|it| format!("  {it}")).unwrap_or_default());
    }
}

pub fn repos(out: &mut Text, list: &RepoList) {
    if list.repos.is_empty() {
        out.line(PLAIN, "The vault is in no Git repository. `rootnote init` makes it one.");
    }
    list.repos.iter().for_each(|repo| one_repo(out, repo));
}

pub fn one_repo(out: &mut Text, repo: &RepoState) {
    out.add(PATH, &repo.path)
        .add(FAINT, format_args!("  {}  ", repo.kind))
        .add(PLAIN, repo.branch.as_deref().unwrap_or("no branch"));
    match &repo.upstream {
        Some(upstream) => {
            out.add(PLAIN, format_args!(" → {upstream}, {} to push, {} to take in", repo.ahead, repo.behind))
        }
        None => out.add(PLAIN, ", no upstream"),
    };
    out.add(PLAIN, repo.uncommitted.map(|it| format!(", {it} uncommitted")).unwrap_or_default());
    record(out.add(PLAIN, ", last sync "), &repo.record);
}

/// Ends the line with the time of the last success.
pub fn record(out: &mut Text, record: &Record) {
    let time = record.last_good.map_or("never".into(), terminal::minute);
    out.line(PLAIN, time + &record.to.as_ref().map(|to| format!(" to {to}")).unwrap_or_default());
    if let Some(error) = &record.last_error {
        out.line(NOTICE, format_args!("    {error}"));
    }
}

pub fn backed_up(out: &mut Text, backup: &BackedUp) {
    for bundle in &backup.repos {
        out.add(PATH, format_args!("{}  ", bundle.path));
        match (&bundle.file, &bundle.error) {
            (Some(file), _) => out.line(PLAIN, format_args!("{}/{file}", backup.to.trim_end_matches('/'))),
            (None, Some(error)) => out.line(MATCH, error),
            (None, None) => out.line(FAINT, "empty"),
        };
    }
}
