//! `read_note`: a note, some of its sections, or the lines of a citation.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::page::{self, Budget};
use super::{Capability, Context, Operation, lookup};
use crate::error::{Error, Result};
use crate::git;
use crate::index::Snapshot;
use crate::index::text::facet::Facet;
use crate::note::{Citation, Note, Version, names, sections};
use crate::search::Checked;
use crate::vault::{FileKind, Scanner};

/// Of a note too long for one result, this much comes with the outline.
const OPENING: usize = 3_000;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ReadNote {
    /// A path, name, title or alias, or a hit's `cite`.
    pub note: String,
    /// Ids from the outline. Each comes with its subsections.
    #[serde(default)]
    pub sections: Vec<String>,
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
    pub checked: Checked,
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
            None => self.read_named(context, &snapshot)?,
        };
        read.degraded = context.degraded();
        Ok(read)
    }
}

impl ReadNote {
    fn read_named(&self, context: &Context<'_>, snapshot: &Snapshot<'_>) -> Result<NoteText> {
        let named = lookup::find_note(snapshot, &self.note)?;
        let path = named.file.path;
        let text = snapshot.vault.read(path)?;
        let note = Note::parse(path, &text);
        let ranges = select(&note, path, named.subpath.iter().chain(&self.sections))?;
        let mut read = self.present(&note, path, &ranges, context.budget())?;
        if !named.rivals.is_empty() {
            let others: Vec<_> = named.rivals.iter().take(5).map(|it| it.path).collect();
            read.warnings.push(format!("the name is ambiguous: it also fits {}", others.join(", ")));
        }
        Ok(read)
    }

    fn read_cited(&self, context: &Context<'_>, snapshot: &Snapshot<'_>, citation: &Citation) -> Result<NoteText> {
        let (path, text) = cited_version(snapshot, citation)?;
        let note = Note::parse(&path, &text);
        let [first, last] = citation.lines;
        if first == 0 || first > last || first > note.lines.number(text.len()) {
            let message = format!("{path} has no lines {first}-{last} in version {}", citation.version);
            return Err(Error::refused(message, "Pass a hit's `cite` unchanged"));
        }
        let lines = note.lines.range(citation.lines);
        let cited = lines.start..lines.start + text[lines].trim_end().len();
        let ranges =
            if self.sections.is_empty() { vec![cited.clone()] } else { select(&note, &path, self.sections.iter())? };
        let current = snapshot.vault.read(&path).unwrap_or_default();
        let stands = current.replace("\r\n", "\n").contains(&text[cited].replace("\r\n", "\n"));
        let mut read = self.present(&note, &path, &ranges, context.budget())?;
        if current != text {
            let fate = if stands { "still stands in it" } else { "is no longer in it" };
            read.warnings.push(format!("the note has changed since this version, and the cited text {fate}"));
        }
        Ok(NoteText { lines: Some(citation.lines), stands: Some(stands), ..read })
    }

    /// A cursor counts the outline entries and the bytes of text already given, and names the version they are of.
    fn present(&self, note: &Note<'_>, path: &str, ranges: &[Range<usize>], mut budget: Budget) -> Result<NoteText> {
        let version = Version::of(note.text.as_bytes()).to_string();
        let (entries_given, bytes_given) = self.resume(&version, path)?;
        let is_first_page = entries_given == 0 && bytes_given == 0;
        let is_whole = ranges.is_empty();
        let whole = note.body_start..note.text.len();
        let ranges = if is_whole { std::slice::from_ref(&whole) } else { ranges };
        let text: String = ranges.iter().map(|range| note.readable(range.clone())).collect();
        let rest =
            text.get(bytes_given..).ok_or_else(|| page::bad_cursor(self.cursor.as_deref().unwrap_or_default()))?;

        let mut warnings: Vec<_> = note.warnings.iter().map(|it| format!("line {}: {}", it.line, it.message)).collect();
        let mut header = Budget::new(budget.left() / 4);
        header.admit(&());
        let fields: Map<_, _> = header.fill(note.fields.0.clone()).into_iter().collect();
        if fields.len() < note.fields.0.len() {
            warnings.push(format!("only {} of {} fields fit in one result", fields.len(), note.fields.0.len()));
        }
        let tags = header.fill(note.tag_names());
        budget.admit(&(&fields, &tags, &warnings, path, &note.title));

        // Of a long outline, a reader of sections needs only those.
        let is_listed = |section: &&sections::Section| {
            is_whole
                || note.sections.len() <= 40
                || ranges.iter().any(|it| it.start < section.range.end && section.range.start < it.end)
        };
        let listed: Vec<_> = note.sections.iter().filter(is_listed).skip(entries_given).collect();
        let mut for_outline = Budget::new(budget.left().saturating_sub(2 * OPENING));
        let outline = for_outline.fill(listed.iter().map(|section| OutlineEntry {
            id: section.id.clone(),
            heading: section.heading.clone(),
            level: section.level,
            line: note.lines.number(section.range.start),
            bytes: section.range.len(),
            checked: Checked::No,
        }));
        budget.admit(&outline);

        let mut shown = fitting_lines(rest, budget.left());
        if shown.len() < rest.len() && is_whole && is_first_page && note.sections.len() > 1 {
            shown = fitting_lines(rest, OPENING);
        }
        let truncated = shown.len() < rest.len() || outline.len() < listed.len();
        Ok(NoteText {
            path: path.to_owned(),
            title: note.title.clone(),
            cursor: truncated
                .then(|| format!("{}.{}.{version}", entries_given + outline.len(), bytes_given + shown.len())),
            version,
            fields,
            tags,
            outline,
            text: shown.to_owned(),
            archived: note.fields.archived(),
            stale: note.fields.stale_after().is_some_and(|date| date < jiff::ZonedDateTime::now().date()),
            warnings,
            truncated,
            ..NoteText::default()
        })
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
fn select<'a>(note: &Note<'_>, path: &str, wanted: impl Iterator<Item = &'a String>) -> Result<Vec<Range<usize>>> {
    let range_of = |wanted: &String| match wanted.strip_prefix('^') {
        Some(id) => note
            .block_ids
            .iter()
            .find(|it| it.name.eq_ignore_ascii_case(id))
            .map(|it| it.block.clone())
            .ok_or_else(|| Error::refused(format!("{path} has no block \"{wanted}\""), "Read the note without it")),
        None => Ok(sections::with_subsections(&note.sections, sections::find(&note.sections, wanted, path)?)),
    };
    let mut ranges = wanted.map(range_of).collect::<Result<Vec<_>>>()?;
    ranges.sort_by_key(|range| (range.start, std::cmp::Reverse(range.end)));
    ranges.dedup_by(|inner, outer| inner.end <= outer.end);
    Ok(ranges)
}

/// The start of `text` that takes at most `bytes` as JSON, ending with a line if one ends late enough.
fn fitting_lines(text: &str, bytes: usize) -> &str {
    let mut size = 0;
    let overflow = text.bytes().position(|byte| {
        size += match byte {
            b'\n' | b'\r' | b'\t' | b'"' | b'\\' => 2,
            0..0x20 => 6,
            _ => 1,
        };
        size > bytes.max(OPENING)
    });
    let Some(overflow) = overflow else { return text };
    let head = &text[..text.floor_char_boundary(overflow)];
    head.rfind('\n').filter(|&at| at > head.len() / 2).map_or(head, |at| &head[..=at])
}

/// The path and text of the cited version: from the folder if a note still has it, and otherwise from Git.
fn cited_version(snapshot: &Snapshot<'_>, citation: &Citation) -> Result<(String, String)> {
    let current = snapshot.text().notes_with(Facet::Version(&citation.version))?;
    let paths = current.into_iter().map(|id| snapshot.catalog.path(id)).collect::<Result<Vec<_>>>()?;
    if let Some(path) = paths.into_iter().min() {
        let text = snapshot.vault.read(path)?;
        if Version::of(text.as_bytes()).to_string() == citation.version {
            return Ok((path.to_owned(), text));
        }
    }
    let files = snapshot.catalog.files()?;
    let nested = files.iter().filter(|it| it.1.kind == FileKind::Repository).map(|it| names::folder(&it.1.path));
    for folder in std::iter::once("").chain(nested.filter(|it| !it.is_empty())) {
        if let Some(past) = git::past::find_version(&snapshot.vault.root().join(folder), &citation.version)? {
            let path = names::join(folder, &past.path);
            // History also holds files that were never notes, or are now excluded.
            if Scanner::new(snapshot.vault.root())?.would_index(&path) {
                return Ok((path, past.text));
            }
        }
    }
    Err(Error::refused(
        format!(
            "no note has version {} now, and Git has none either: the note changed before it was committed",
            citation.version
        ),
        "Search again for a current citation",
    ))
}
