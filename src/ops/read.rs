//! `read_note`: a note, some of its sections, or the lines of a citation.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::checks::Checks;
use super::page::{self, Budget, fitting_lines};
use super::{Capability, Context, Operation, lookup, past, versions};
use crate::error::{Error, Result};
use crate::index::Snapshot;
use crate::index::text::facet::Facet;
use crate::note::{Citation, Content, Note, Version, names, sections};
use crate::search::{Check, Trusted};
use crate::system::today;

/// Of a note too long for one result, this much comes with the outline.
const OPENING: usize = 3_000;
const MOST_WARNINGS: usize = 20;
/// Of a longer outline, a reader of sections gets only those.
const SHORT_OUTLINE: usize = 40;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ReadNote {
    /// A path, name, title or alias, or a hit's `cite`.
    pub note: String,
    /// Ids from the outline. Each comes with its subsections.
    #[serde(default)]
    pub sections: Vec<String>,
    /// A change: the note as it was just after it.
    pub at: Option<String>,
    pub cursor: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct NoteText {
    pub path: String,
    pub title: String,
    pub version: String,
    pub fields: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    pub outline: Vec<OutlineEntry>,
    /// Without the front matter, which `fields` has.
    pub text: String,
    /// The cited lines, in the cited version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lines: Option<[u32; 2]>,
    /// Whether the cited text is still in the note.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stands: Option<bool>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub archived: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stale: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub expired: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub superseded_by: Option<String>,
    #[serde(flatten)]
    pub trusted: Trusted,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub degraded: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct OutlineEntry {
    pub id: String,
    pub heading: String,
    pub level: u8,
    pub line: u32,
    pub bytes: usize,
    #[serde(flatten)]
    pub check: Check,
}

impl Operation for ReadNote {
    const NAME: &'static str = "read_note";
    const DESCRIPTION: &'static str = "Read a note with its fields and outline. A long note gives its outline and \
        opening: then ask for `sections`. A citation gives the cited lines, and whether they still stand.";
    const CAPABILITY: Capability = Capability::Read;
    type Output = NoteText;

    fn run(self, context: &Context<'_>) -> Result<NoteText> {
        let snapshot = context.snapshot()?;
        let mut read = match Citation::parse(self.note.trim()) {
            Some(citation) => self.read_cited(context, &snapshot, &citation)?,
            None => match self.at.as_deref().filter(|it| !it.is_empty()) {
                Some(change) => self.read_past(context, &snapshot, change)?,
                None => self.read_named(context, &snapshot)?,
            },
        };
        if self.at.is_none() && self.cursor.is_none() {
            context.count_as_read(&read.path);
        }
        read.add_standing(context, &snapshot)?;
        Ok(read)
    }
}

impl NoteText {
    /// What the note says of itself, without its fields, outline and text.
    pub(super) fn about(note: &Note<'_>, path: &str, version: Version) -> Self {
        let warnings = note.warnings.iter().filter(|it| it.concerns_readers()).take(MOST_WARNINGS);
        Self {
            path: path.to_owned(),
            title: note.title.clone(),
            version: version.to_string(),
            archived: note.fields.archived(),
            stale: note.fields.stale_after().is_some_and(|date| date < today()),
            expired: note.fields.provenance().validity.has_ended(today()),
            warnings: warnings.map(|it| format!("line {}: {}", it.line, it.message)).collect(),
            ..Self::default()
        }
    }

    /// Adds what the rest of the vault says of it.
    pub(super) fn add_standing(&mut self, context: &Context<'_>, snapshot: &Snapshot<'_>) -> Result<()> {
        if let Some(file) = snapshot.catalog.at(&self.path)? {
            let current = snapshot.corrections()?.standing(snapshot.text(), file.id, today());
            self.superseded_by = current.first().map(|&id| snapshot.catalog.path(id)).transpose()?.map(Into::into);
            self.trusted = context.trust(&context.knowledge(snapshot)?)?.of(file.path)?;
        }
        self.degraded = context.degraded();
        Ok(())
    }
}

/// The check of each section. It is empty where the repository has none.
pub(super) fn checks(context: &Context<'_>, note: &Note<'_>, path: &str) -> Vec<Check> {
    Checks::new(context).of(path, || (0..note.sections.len()).map(|at| note.section_hash(at)).collect())
}

impl ReadNote {
    fn read_named(&self, context: &Context<'_>, snapshot: &Snapshot<'_>) -> Result<NoteText> {
        let named = lookup::find_note(context, snapshot, &self.note)?;
        let path = named.file.path;
        let content = snapshot.content(path)?;
        let note = content.parse(snapshot.catalog.app, path);
        if names::is_note(path) {
            versions::remember(context, path, note.text);
        }
        let ranges = select(context, &note, path, named.subpath.iter().chain(&self.sections))?;
        let mut read = self.present(context, &note, content.version, path, &ranges)?;
        if !named.rivals.is_empty() {
            let others: Vec<_> = named.rivals.iter().take(5).map(|it| it.path).collect();
            read.warnings.push(format!("the name is ambiguous: it also fits {}", others.join(", ")));
        }
        Ok(read)
    }

    fn read_past(&self, context: &Context<'_>, snapshot: &Snapshot<'_>, change: &str) -> Result<NoteText> {
        let path = past::only_path(context, snapshot, &self.note)?;
        let content = Content::of(&path, past::text_at(context, &path, change)?);
        let note = content.parse(snapshot.catalog.app, &path);
        self.present(context, &note, content.version, &path, &select(context, &note, &path, self.sections.iter())?)
    }

    fn read_cited(&self, context: &Context<'_>, snapshot: &Snapshot<'_>, citation: &Citation) -> Result<NoteText> {
        let (path, text) = cited_version(context, snapshot, citation)?;
        let content = Content::of(&path, text);
        let (note, text) = (content.parse(snapshot.catalog.app, &path), &content.markdown);
        let [first, last] = citation.lines;
        if first == 0 || first > last || first > note.lines.number(text.len()) {
            let message = format!("{path} has no lines {first}-{last} in version {}", citation.version);
            return Err(Error::refused(message, "Pass a hit's `cite` unchanged"));
        }
        let lines = note.lines.range(citation.lines);
        let cited = lines.start..lines.start + text[lines].trim_end().len();
        let ranges = if self.sections.is_empty() {
            vec![cited.clone()]
        } else {
            select(context, &note, &path, self.sections.iter())?
        };
        let current = snapshot.content(&path).map(|it| it.markdown).unwrap_or_default();
        let stands = current.replace("\r\n", "\n").contains(&text[cited].replace("\r\n", "\n"));
        let mut read = self.present(context, &note, content.version, &path, &ranges)?;
        if current != *text {
            let fate = if stands { "still stands in it" } else { "is no longer in it" };
            read.warnings.push(format!("the note has changed since this version, and the cited text {fate}"));
        }
        Ok(NoteText { lines: Some(citation.lines), stands: Some(stands), ..read })
    }

    /// A cursor counts the outline entries and the bytes of text already given, and names the version they are of.
    fn present(
        &self,
        context: &Context<'_>,
        note: &Note<'_>,
        version: Version,
        path: &str,
        ranges: &[Range<usize>],
    ) -> Result<NoteText> {
        let mut budget = context.budget();
        let mut about = NoteText::about(note, path, version);
        let (entries_given, bytes_given) = self.resume(&about.version, path)?;
        let is_first_page = entries_given == 0 && bytes_given == 0;
        let is_whole = ranges.is_empty();
        let mut header = Budget::new(budget.left() / 4);
        // This spends the budget's one exception, which a huge first field would otherwise take.
        header.admit(&());
        let fields: Map<_, _> = header.fill(note.fields.0.clone()).into_iter().collect();
        let has_all_fields = fields.len() == note.fields.0.len();
        if !has_all_fields {
            let (given, all) = (fields.len(), note.fields.0.len());
            about.warnings.push(format!(
                "only {given} of {all} fields fit in `fields`, so the whole note's `text` has its front matter"
            ));
        }
        let whole = if has_all_fields { note.body_start } else { 0 }..note.text.len();
        let ranges = if is_whole { std::slice::from_ref(&whole) } else { ranges };
        let text: String = ranges.iter().map(|range| note.readable(range.clone())).collect();
        let rest =
            text.get(bytes_given..).ok_or_else(|| page::bad_cursor(self.cursor.as_deref().unwrap_or_default()))?;

        let tags = header.fill(note.tag_names());
        budget.admit(&(&fields, &tags, &about.warnings, path, &note.title));

        let is_listed = |(_, section): &(usize, &sections::Section)| {
            is_whole
                || note.sections.len() <= SHORT_OUTLINE
                || ranges.iter().any(|it| it.start < section.range.end && section.range.start < it.end)
        };
        let listed: Vec<_> = note.sections.iter().enumerate().filter(is_listed).skip(entries_given).collect();
        let checks = checks(context, note, path);
        let mut for_outline = Budget::new(budget.left().saturating_sub(2 * OPENING));
        let outline = for_outline.fill(listed.iter().map(|&(at, section)| OutlineEntry {
            id: section.id.clone(),
            heading: section.heading.clone(),
            level: section.level,
            line: note.lines.number(section.range.start),
            bytes: section.range.len(),
            check: checks.get(at).cloned().unwrap_or_default(),
        }));
        budget.admit(&outline);

        let mut shown = fitting_lines(rest, budget.left().max(OPENING));
        if shown.len() < rest.len() && is_whole && is_first_page && note.sections.len() > 1 {
            shown = fitting_lines(rest, OPENING);
        }
        let truncated = shown.len() < rest.len() || outline.len() < listed.len();
        let cursor =
            truncated.then(|| format!("{}.{}.{version}", entries_given + outline.len(), bytes_given + shown.len()));
        Ok(NoteText { fields, tags, outline, text: shown.to_owned(), truncated, cursor, ..about })
    }

    fn resume(&self, version: &str, path: &str) -> Result<(usize, usize)> {
        let Some(cursor) = self.cursor.as_deref().filter(|it| !it.is_empty()) else { return Ok((0, 0)) };
        match cursor.split('.').collect::<Vec<_>>()[..] {
            [entries, bytes, of] if of == version => Ok((page::offset(Some(entries))?, page::offset(Some(bytes))?)),
            [_, _, _] => Err(Error::refused(
                format!("{path} has changed since that cursor was given"),
                "Read it again without the cursor",
            )),
            _ => Err(page::bad_cursor(cursor)),
        }
    }
}

/// The ranges of the wanted sections and `^blocks`, in file order and none twice.
fn select<'a>(
    context: &Context<'_>,
    note: &Note<'_>,
    path: &str,
    wanted: impl Iterator<Item = &'a String>,
) -> Result<Vec<Range<usize>>> {
    let range_of = |wanted: &String| match wanted.strip_prefix('^') {
        Some(id) => note
            .block_ids
            .iter()
            .find(|it| it.name.eq_ignore_ascii_case(id))
            .map(|it| it.block.clone())
            .ok_or_else(|| Error::refused(format!("{path} has no block \"{wanted}\""), "Read the note without it")),
        None => Ok(sections::with_subsections(&note.sections, past::section(context, path, note, wanted)?)),
    };
    let mut ranges = wanted.map(range_of).collect::<Result<Vec<_>>>()?;
    ranges.sort_by_key(|range| (range.start, std::cmp::Reverse(range.end)));
    ranges.dedup_by(|inner, outer| inner.end <= outer.end);
    Ok(ranges)
}

/// The path and text of the cited version: from the folder if a note still has it, and otherwise from Git.
fn cited_version(context: &Context<'_>, snapshot: &Snapshot<'_>, citation: &Citation) -> Result<(String, String)> {
    if let Some(path) = snapshot.files_with(Facet::Version(&citation.version))?.into_iter().map(|it| it.path).min() {
        let text = snapshot.vault.read(path)?;
        if Version::of(text.as_bytes()).to_string() == citation.version {
            return Ok((path.to_owned(), text));
        }
    }
    if let Some(found) = past::by_version(context, snapshot, &citation.version)? {
        return Ok(found);
    }
    Err(Error::refused(
        format!(
            "no note has version {} now, and Git has none either: the note changed before it was committed",
            citation.version
        ),
        "Search again for a current citation",
    ))
}
