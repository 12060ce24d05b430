//! `doctor`: checks each thing that rootnote depends on and the notes themselves, and says what to mend.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::session::Session;
use super::terminal::{FAINT, HEADING, MATCH, NOTICE, PATH, PLAIN, Text};
use crate::embed::{self, ModelFiles, Role, shelf};
use crate::error::{Error, Result};
use crate::ops::problems::{FindProblems, Problem, ProblemKind};
use crate::ops::stats::{Stats, VaultStats};
use crate::vault::settings::MachineSettings;
use crate::vault::{Places, Scanner, Upward, Vault};
use crate::{daemon, git};

const MOST_OF_A_KIND: usize = 20;

#[derive(Debug, Serialize)]
pub struct Report {
    /// False if any check failed. Warnings do not count.
    pub ok: bool,
    checks: Vec<Check>,
    problems: Vec<Problem>,
    #[serde(skip_serializing_if = "Option::is_none")]
    logs: Option<PathBuf>,
}

#[derive(Debug, Serialize)]
struct Check {
    name: &'static str,
    state: State,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum State {
    Ok,
    /// rootnote works, but not in full.
    Warning,
    Failed,
}

impl Check {
    fn of(name: &'static str, on_error: State, outcome: Result<String>) -> Self {
        match outcome {
            Ok(detail) => Self { name, state: State::Ok, detail, next: None },
            Err(error) => Self { name, state: on_error, detail: error.message, next: Some(error.next) },
        }
    }
}

pub fn examine(given: Option<&Path>) -> Result<Report> {
    let places = Places::from_environment()?;
    let vault = Vault::locate(given, Upward::AnyVault, places.clone());
    let settings =
        MachineSettings::load(&places).and_then(|_| vault.iter().try_for_each(|it| Scanner::new(it).map(drop)));
    let mut checks = vec![
        Check::of("vault", State::Failed, vault.clone().map(|it| it.root().display().to_string())),
        Check::of("settings", State::Failed, settings.map(|()| "valid".into())),
    ];
    checks.extend(vault.iter().map(|vault| Check::of("git", State::Warning, git::check(vault.root()))));

    // What is merely not fetched yet will be, by the first search.
    let severity = |is_present: bool| if is_present { State::Failed } else { State::Warning };
    match shelf::chosen(&places, Role::Embedder).map(|pack| ModelFiles::locate(&places, pack)) {
        Ok(files) => checks.extend([
            Check::of("model", severity(files.has_model()), embed::check_model(&files)),
            Check::of("runtime", severity(files.has_runtime()), embed::check_runtime(&files)),
        ]),
        Err(error) => checks.push(Check::of("model", State::Failed, Err(error))),
    }
    let mut problems = Vec::new();
    if let Ok(vault) = &vault {
        let session = Session::new(vault.clone(), false, false);
        match session.run(&Stats {}).and_then(|stats| Ok((stats, session.run(&FindProblems {})?))) {
            Ok((stats, found)) => {
                problems = found.problems;
                checks.extend(of_index(&stats).into_iter().chain([of_notes(&problems)]));
            }
            Err(error) => checks.push(Check::of("index", State::Failed, Err(error))),
        }
    }
    let logs = vault.ok().map(|vault| daemon::log::folder(&vault));
    Ok(Report { ok: checks.iter().all(|check| check.state != State::Failed), checks, problems, logs })
}

fn of_index(stats: &VaultStats) -> [Check; 2] {
    let watcher = match &stats.scans_because {
        None => Ok("watching the vault".to_owned()),
        Some(why) => Err(Error::refused(
            format!("each request scans the vault, because {why}"),
            "Answers are still current; mend that only to make them faster",
        )),
    };
    let counts = format!("{} notes, {} of {} passages embedded", stats.notes, stats.embedded, stats.passages);
    let index = if let Some(trouble) = stats.troubles.first() {
        Err(Error::refused(counts, trouble))
    } else if stats.failed > 0 {
        Err(Error::refused(
            format!("{counts}; the model failed on {}", stats.failed),
            "Run `rootnote embed --retry-failed`",
        ))
    } else if stats.embedded < stats.passages {
        Err(Error::refused(counts, "Run `rootnote index` to finish them"))
    } else if let Some(next) = &stats.next_model {
        Err(Error::refused(format!("{counts}, but not by {}", next.name), "Run `rootnote embed --reembed` to switch"))
    } else {
        Ok(counts)
    };
    [Check::of("watcher", State::Warning, watcher), Check::of("index", State::Warning, index)]
}

fn of_notes(problems: &[Problem]) -> Check {
    let counts: Vec<_> =
        by_kind(problems).map(|(name, group)| format!("{}: {}", name.to_lowercase(), group.len())).collect();
    let found = Error::refused(counts.join(", "), "Mend them in the editor; each is listed with its place");
    Check::of("notes", State::Warning, if problems.is_empty() { Ok("no problem found".into()) } else { Err(found) })
}

fn by_kind(problems: &[Problem]) -> impl Iterator<Item = (&'static str, &[Problem])> {
    let name = |kind| match kind {
        ProblemKind::ConflictMarkers => "Conflict markers",
        ProblemKind::Skipped => "Skipped",
        ProblemKind::FrontMatter => "Bad front matter",
        ProblemKind::Definition => "Schemas, views and extensions",
        ProblemKind::Record => "Broken records",
        ProblemKind::AmbiguousLink => "Ambiguous links",
        ProblemKind::BrokenLink => "Broken links",
        ProblemKind::MissingAttachment => "Missing attachments",
        ProblemKind::AmbiguousDate => "Ambiguous dates",
        ProblemKind::UnwrittenPage => "Unwritten pages",
    };
    problems.chunk_by(|a, b| a.kind == b.kind).map(move |group| (name(group[0].kind), group))
}

pub fn render(out: &mut Text, report: &Report, lists_all: bool) {
    for check in &report.checks {
        let (style, word) = match check.state {
            State::Ok => (PLAIN, "ok"),
            State::Warning => (NOTICE, "warning"),
            State::Failed => (MATCH, "failed"),
        };
        out.add(style, format_args!("{word:<9}"))
            .add(HEADING, format_args!("{:<10}", check.name))
            .line(PLAIN, &check.detail);
        if let Some(next) = &check.next {
            out.line(PLAIN, format_args!("{:19}{next}", ""));
        }
    }
    for (name, group) in by_kind(&report.problems) {
        out.end_line().line(HEADING, format_args!("{name} ({})", group.len()));
        let (shown, rest) = group.split_at(if lists_all { group.len() } else { group.len().min(MOST_OF_A_KIND) });
        for Problem { path, line, message, .. } in shown {
            out.add(PLAIN, "  ").add(PATH, format_args!("{path}:{line}")).line(PLAIN, format_args!("  {message}"));
        }
        if !rest.is_empty() {
            out.line(FAINT, format_args!("  and {} more, which `rootnote doctor --all` lists", rest.len()));
        }
    }
    if let Some(logs) = &report.logs {
        out.end_line().line(FAINT, format_args!("The daemon's logs are in {}", logs.display()));
    }
}
