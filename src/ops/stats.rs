//! `stats`: what the vault holds, and how well search can see it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::history::{self, PastChange};
use super::page::Budget;
use super::sync::{RepoState, state_of};
use super::{Capability, Context, Operation, past};
use crate::error::Result;
use crate::index::{Coverage, Snapshot};
use crate::note::{Warning, names};
use crate::sync::records::{self, Record};
use crate::vault::FileKind;

const MOST_WANTED: usize = 10;
const MOST_RECENT: usize = 5;
const NOTES_A_CHANGE: usize = 3;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Stats {}

#[derive(Debug, Serialize, Deserialize)]
pub struct VaultStats {
    pub notes: usize,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub canvases: usize,
    pub archived: usize,
    pub passages: usize,
    pub embedded: usize,
    /// The passages that the model failed on.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub failed: usize,
    /// Whose vectors answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The machine's chosen model, if that is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_model: Option<NextModel>,
    /// Between notes, each pair once for each direction.
    pub links: usize,
    pub wanted: Vec<Wanted>,
    pub recent: Vec<PastChange>,
    /// The folders that are Git repositories; `.` is the vault.
    pub repos: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<Skipped>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<NoteWarning>,
    /// The repositories that have an upstream or have been synced.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sync: Vec<RepoState>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<Record>,
    /// Commits and snapshots that could not be made, each a sentence.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub troubles: Vec<String>,
    /// How many skipped files and warnings did not fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_shown: Option<usize>,
    /// Why each request scans the vault, where no watcher can be relied on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scans_because: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub degraded: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NextModel {
    pub name: String,
    /// How many passages it has embedded, once `embed --reembed` has begun the switch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub embedded: Option<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Wanted {
    pub target: String,
    /// How many notes link to it.
    pub links: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Skipped {
    pub path: String,
    pub reason: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NoteWarning {
    pub path: String,
    pub line: u32,
    pub message: String,
}

impl Operation for Stats {
    const NAME: &'static str = "stats";
    const DESCRIPTION: &'static str =
        "Counts, search health, what changed last, and the notes most linked to but not written.";
    const CAPABILITY: Capability = Capability::Read;
    type Output = VaultStats;

    fn run(self, context: &Context<'_>) -> Result<VaultStats> {
        let snapshot = context.snapshot()?;
        let (graph, coverage) = (snapshot.graph()?, context.coverage(&snapshot)?);
        match context.model_trouble() {
            Some(trouble) => context.fall_back_to_keywords(&trouble),
            None => context.describe(coverage).into_iter().for_each(|sentence| context.fall_short(sentence)),
        }

        let spaces = context.engine.spaces.all();
        let switched = spaces.get(1).map(|next| Coverage::of(snapshot.text(), &next.vectors)).transpose()?;
        let chosen = context.caller.model.as_ref().ok().map(|files| &files.pack);
        let next_model = (chosen.filter(|&it| spaces.first().is_some_and(|serving| serving.pack != *it)))
            .map(|pack| NextModel { name: pack.name.clone(), embedded: switched.map(|it| it.embedded()) });

        let Census { canvases, skipped } = Census::of(&snapshot)?;
        let warnings: Vec<_> = kept_aside(context, &snapshot).chain(note_warnings(&snapshot)?).collect();
        let archived = snapshot.text().live_runs().filter(|run| run.archived && snapshot.catalog.shows(run.id));
        let repos =
            snapshot.catalog.repositories()?.into_iter().map(|it| if it.is_empty() { "." } else { it }.to_owned());
        let mut recent = history::recent(context, &snapshot, MOST_RECENT)?;
        for change in &mut recent {
            change.more = Some(change.notes_beyond(NOTES_A_CHANGE)).filter(|&it| it > 0);
            change.notes.truncate(NOTES_A_CHANGE);
        }

        // What went wrong in Git may name any note.
        let is_whole = snapshot.scope.has_whole_repositories();
        let states = past::repositories(context, &snapshot)?
            .into_iter()
            .filter(|_| is_whole)
            .map(|it| state_of(context, &it.place, |_| None));
        let noticed = skipped.len() + warnings.len();
        let share = || Budget::new(context.budget().left() / 4);
        let (skipped, warnings) = (share().fill(skipped), share().fill(warnings));
        Ok(VaultStats {
            notes: snapshot.runs().count().saturating_sub(canvases),
            canvases,
            archived: archived.count(),
            passages: coverage.passages,
            embedded: coverage.embedded(),
            failed: coverage.failed,
            model: spaces.first().map(|it| it.pack.name.clone()),
            next_model,
            scans_because: context.engine.index.scans_because().filter(|_| is_whole),
            links: graph.link_count(),
            wanted: graph
                .wanted
                .iter()
                .take(MOST_WANTED)
                .map(|(target, links)| Wanted { target: target.clone(), links: *links })
                .collect(),
            recent,
            troubles: if is_whole { context.engine.troubles() } else { Vec::new() },
            sync: share().fill(states.filter(|it| it.upstream.is_some() || it.record.last_error.is_some())),
            backup: Some(records::of_backup(snapshot.vault))
                .filter(|it| is_whole && (it.last_good.is_some() || it.last_error.is_some())),
            repos: share().fill(repos),
            not_shown: Some(noticed - skipped.len() - warnings.len()).filter(|&count| count > 0),
            skipped,
            warnings,
            degraded: context.degraded(),
        })
    }
}

/// What takes a pass over all files.
#[derive(Default)]
pub(super) struct Census {
    pub canvases: usize,
    /// By path.
    pub skipped: Vec<Skipped>,
}

impl Census {
    pub fn of(snapshot: &Snapshot<'_>) -> Result<Self> {
        let mut census = Self::default();
        for entry in snapshot.catalog.kinds()? {
            match entry? {
                (file, FileKind::Note) => census.canvases += usize::from(names::is_canvas(file.path)),
                (file, FileKind::Unlisted(reason) | FileKind::Skipped(reason)) => {
                    census.skipped.push(Skipped { path: file.path.into(), reason });
                }
                (_, FileKind::Attachment | FileKind::Repository) => {}
            }
        }
        census.skipped.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(census)
    }
}

/// By path.
fn note_warnings(snapshot: &Snapshot<'_>) -> Result<Vec<NoteWarning>> {
    let mut warnings = Vec::new();
    for (id, Warning { line, message, .. }) in
        snapshot.catalog.warnings()?.into_iter().filter(|it| it.1.concerns_readers())
    {
        warnings.push(NoteWarning { path: snapshot.catalog.path(id)?.into(), line, message });
    }
    warnings.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(warnings)
}

fn kept_aside(context: &Context<'_>, snapshot: &Snapshot<'_>) -> impl Iterator<Item = NoteWarning> {
    let kept = context.engine.writer.kept_aside().into_iter().filter(|(path, _)| snapshot.scope.contains(path));
    kept.map(|(path, file)| {
        let message =
            format!("a write was cut off, and the note has changed since; its text is kept in {}", file.display());
        NoteWarning { path, line: 1, message }
    })
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}
