//! `problems`: what the person would want to mend in their notes.

use std::cell::LazyCell;
use std::path::Path;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Capability, Context, Operation};
use crate::error::Result;
use crate::index::{FileId, Outgoing, Snapshot};
use crate::note::resolve::{self, Files, KeyKind};
use crate::note::{App, LinkStyle, WarningKind, dates, names};
use crate::vault::FileKind;

const MOST_CANDIDATES: usize = 4;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct FindProblems {}

#[derive(Debug, Serialize, Deserialize)]
pub struct Problems {
    /// By kind, then by path and line.
    pub problems: Vec<Problem>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Problem {
    pub kind: ProblemKind,
    pub path: String,
    pub line: u32,
    pub message: String,
}

/// The most urgent first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProblemKind {
    ConflictMarkers,
    Skipped,
    FrontMatter,
    /// A schema, a view or an extension.
    Definition,
    Record,
    AmbiguousLink,
    BrokenLink,
    MissingAttachment,
    AmbiguousDate,
    /// Logseq opens it all the same, with the blocks that link to it.
    UnwrittenPage,
}

impl Operation for FindProblems {
    const NAME: &'static str = "problems";
    const DESCRIPTION: &'static str =
        "Broken and ambiguous links, bad front matter, conflict markers and skipped files.";
    const CAPABILITY: Capability = Capability::Operate;
    type Output = Problems;

    fn run(self, context: &Context<'_>) -> Result<Problems> {
        let snapshot = context.snapshot()?;
        let on_disk = LazyCell::new(|| OnDisk::of(snapshot.vault.root(), snapshot.catalog.app));
        let (corrections, mut problems) =
            (snapshot.corrections()?, super::records::problems::find(context, &snapshot)?);
        for (id, file) in snapshot.catalog.files()? {
            let found = match file.kind {
                FileKind::Note => in_note(&snapshot, id, &|target, style| on_disk.has(target, style, &file.path))?,
                FileKind::Unlisted(why) | FileKind::Skipped(why) => vec![(ProblemKind::Skipped, 1, why)],
                FileKind::Attachment | FileKind::Repository => continue,
            };
            let problem = |(kind, line, message)| Problem { kind, path: file.path.clone(), line, message };
            problems.extend(found.into_iter().map(problem));
            if corrections.is_superseded(id) && corrections.is_in_cycle(id) {
                let line = snapshot.catalog.links(id)?.iter().find(|it| it.supersedes()).map_or(1, |it| it.line);
                let message = "`supersedes` leads back to this note, so nothing takes its place";
                problems.push(problem((ProblemKind::FrontMatter, line, message.into())));
            }
        }
        problems.sort_unstable();
        Ok(Problems { problems })
    }
}

fn in_note(
    snapshot: &Snapshot<'_>,
    id: FileId,
    is_on_disk: &dyn Fn(&str, LinkStyle) -> bool,
) -> Result<Vec<(ProblemKind, u32, String)>> {
    let catalog = &snapshot.catalog;
    let mut found = Vec::new();
    for warning in catalog.note(id)?.into_iter().flat_map(|note| note.warnings) {
        let kind = match warning.kind {
            WarningKind::FrontMatter => ProblemKind::FrontMatter,
            WarningKind::AmbiguousDate => ProblemKind::AmbiguousDate,
            WarningKind::ConflictMarkers => ProblemKind::ConflictMarkers,
            WarningKind::File => ProblemKind::Skipped,
        };
        found.push((kind, warning.line, warning.message));
    }
    for outgoing in catalog.outgoing(id)? {
        let Outgoing { link, resolved } = outgoing?;
        let target = names::shorten(&link.target, names::LONGEST_NAME);
        // In Logseq a tag needs no page, and a day has its journal whether or not that is written.
        let needs_no_file = match catalog.app {
            App::Logseq(order) => link.field.as_deref() == Some("tags") || dates::parse_day(&target, order).is_some(),
            App::Dendron => target.ends_with(".*"),
            // Pages that are published link to the rest of their site like this.
            App::Plain if link.style == LinkStyle::Markdown && !names::is_note(&target) => {
                let top = target.strip_prefix('/').and_then(|it| it.split('/').next());
                top.is_some_and(|top| !snapshot.vault.root().join(top).exists())
            }
            App::Obsidian | App::Plain => false,
        };
        let (kind, message) = match resolved {
            Some(resolved) if !resolved.rivals.is_empty() => {
                let rivals: Vec<_> = resolved.rivals.iter().take(MOST_CANDIDATES).map(|it| it.path).collect();
                let (file, rivals) = (resolved.file.path, rivals.join(", "));
                (ProblemKind::AmbiguousLink, format!("\"{target}\" leads to {file}, and also fits {rivals}"))
            }
            Some(_) => continue,
            None if needs_no_file || is_on_disk(&link.target, link.style) => continue,
            None if names::is_attachment(&target)
                || (link.style == LinkStyle::Markdown && names::has_other_extension(&target)) =>
            {
                (ProblemKind::MissingAttachment, format!("\"{target}\" is missing"))
            }
            None if catalog.app.is_logseq() && link.style == LinkStyle::Wiki && !target.starts_with("((") => {
                (ProblemKind::UnwrittenPage, format!("\"{target}\" has no file"))
            }
            None => (ProblemKind::BrokenLink, format!("\"{target}\" leads to no note")),
        };
        found.extend(link.lines().map(|line| (kind, line, message.clone())));
    }
    Ok(found)
}

/// Every file that the vault's own app sees. It follows links to what Git ignores or the settings exclude too.
struct OnDisk<'a> {
    root: &'a Path,
    app: App,
    files: HashMap<(KeyKind, String), Vec<String>>,
}

impl<'a> OnDisk<'a> {
    fn of(root: &'a Path, app: App) -> Self {
        let mut files: HashMap<_, Vec<_>> = HashMap::default();
        let is_seen = |name: &str| !name.starts_with('.') && name != "node_modules";
        let entries = walkdir::WalkDir::new(root).min_depth(1).into_iter();
        for entry in entries.filter_entry(|it| it.file_name().to_str().is_some_and(is_seen)).flatten() {
            let path = entry.relative_path().to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
            for key in resolve::keys(app, &path, &[]).into_iter().filter(|_| !entry.file_type().is_dir()) {
                files.entry(key).or_default().push(path.clone());
            }
        }
        Self { root, app, files }
    }

    /// Other programs follow a Markdown link to any file or folder, also out of the vault.
    fn has(&self, target: &str, style: LinkStyle, source: &str) -> bool {
        let beside = self.root.join(if target.starts_with('/') { "" } else { names::folder(source) });
        resolve::resolve(self, target, style, source).is_some()
            || (style == LinkStyle::Markdown && beside.join(target.trim_start_matches('/')).exists())
    }
}

impl Files for OnDisk<'_> {
    type File = String;

    fn app(&self) -> App {
        self.app
    }

    fn with(&self, kind: KeyKind, key: &str) -> Vec<String> {
        self.files.get(&(kind, key.to_owned())).cloned().unwrap_or_default()
    }
}
