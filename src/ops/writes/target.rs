//! The note that a write is aimed at: as it is now, and as the caller read it.

use std::cell::OnceCell;
use std::ops::Range;

use foldhash::HashSet;

use super::{Plan, WriteArguments};
use crate::error::{Error, Result};
use crate::index::Snapshot;
use crate::note::edit::{self, Splice};
use crate::note::{Note, Version, diff, names, sections};
use crate::ops::{Context, lookup, past, versions};
use crate::write::{Change, FileEdit};

pub const READ_FIRST: &str = "Read the note, and pass its `version`";
const READ_AGAIN: &str = "Read the note again, and pass its `version`";

pub struct Target<'a> {
    context: &'a Context<'a>,
    pub path: &'a str,
    pub note: Note<'a>,
    /// The section that the note's own argument named after a `#`.
    pub subpath: Option<String>,
    has_version: bool,
    /// Set if the caller's version is not the current one.
    pub seen: Option<Note<'a>>,
    /// The text of each of that one's sections.
    seen_sections: OnceCell<HashSet<String>>,
}

/// What a write does to a section, which decides how much of it the caller must have seen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// It is moved, or marks a place.
    Place,
    AddTo,
    /// Its own text is replaced or vouched for.
    Overwrite,
    /// It goes, with its subsections.
    Remove,
}

/// Reads the one note that `name` fits, and hands it to `plan`.
pub fn with_target(
    context: &Context<'_>,
    snapshot: &Snapshot<'_>,
    name: &str,
    arguments: &WriteArguments,
    plan: impl FnOnce(&Target<'_>) -> Result<Plan>,
) -> Result<Plan> {
    let named = lookup::find_only_note(context, snapshot, name)?;
    let (path, app) = (named.file.path, snapshot.catalog.app);
    if names::is_canvas(path) {
        return Err(Error::refused(format!("{path} is a canvas, which only its app can change"), "Write to a note"));
    }
    crate::system::files::wait_for_writers(&snapshot.vault.root().join(path));
    let text = snapshot.vault.read(path)?;
    let version = arguments.version.as_deref().map(str::trim).filter(|it| !it.is_empty());
    let earlier = version.filter(|it| !it.starts_with(&Version::of(text.as_bytes()).to_string()));
    let seen = earlier.map(|version| {
        versions::find(context, path, version).ok_or_else(|| {
            Error::conflict(format!("{path} has changed since that version, or never had it"), READ_AGAIN)
        })
    });
    let seen = seen.transpose()?;
    let seen = seen.as_deref().map(|it| Note::parse_for(app, path, it));
    plan(&Target {
        context,
        path,
        note: Note::parse_for(app, path, &text),
        subpath: named.subpath,
        has_version: version.is_some(),
        seen,
        seen_sections: OnceCell::new(),
    })
}

pub fn needs_version(path: &str) -> Error {
    Error::refused(format!("this write needs the `version` of {path} that you read"), READ_FIRST)
}

impl Target<'_> {
    /// The section that `wanted` meant to the caller. It is refused only if that very section has changed since.
    pub fn section(&self, wanted: &str, used: Use) -> Result<usize> {
        let find = |note: &Note<'_>| sections::find(&note.sections, wanted, self.path);
        let is_numbered = wanted.rsplit_once('~').is_some_and(|it| it.1.parse::<u32>().is_ok());
        let Some((seen, was)) = self.seen.as_ref().and_then(|seen| Some((seen, find(seen).ok()?))) else {
            let at = past::section(self.context, self.path, &self.note, wanted)?;
            if is_numbered || matches!(used, Use::Overwrite | Use::Remove) {
                self.require_version()?;
            }
            return if used == Use::Place && !is_numbered { Ok(at) } else { self.ensure_seen(at).map(|()| at) };
        };
        let extent = |note: &Note<'_>, at: usize| {
            note.settled_text(if used == Use::Remove {
                sections::with_subsections(&note.sections, at)
            } else {
                note.sections[at].range.clone()
            })
        };
        let is_as_read =
            |&at: &usize| (used == Use::Place && !is_numbered) || extent(seen, was) == extent(&self.note, at);
        diff::counterparts(seen, &self.note)[was]
            .filter(is_as_read)
            .ok_or_else(|| self.changed(&format!("the section {}", seen.sections[was].id)))
    }

    /// Another text of this note.
    pub fn parse<'t>(&self, text: &'t str) -> Note<'t> {
        Note::parse_for(self.note.app, self.path, text)
    }

    pub fn require_version(&self) -> Result<()> {
        if self.has_version { Ok(()) } else { Err(needs_version(self.path)) }
    }

    /// Refuses if the caller gave a version in which the section `at` read otherwise.
    pub fn ensure_seen(&self, at: usize) -> Result<()> {
        let Some(seen) = &self.seen else { return Ok(()) };
        let texts = || seen.sections.iter().map(|it| seen.settled_text(it.range.clone())).collect();
        let section = &self.note.sections[at];
        if self.seen_sections.get_or_init(texts).contains(&self.note.settled_text(section.range.clone())) {
            return Ok(());
        }
        Err(self.changed(&format!("the section {}", section.id)))
    }

    pub fn changed(&self, what: &str) -> Error {
        Error::conflict(format!("{what} of {} has changed since that version", self.path), READ_AGAIN)
    }

    /// Applies the splices. New text must leave the headings around it headings, which an open code fence does not.
    pub fn spliced(&self, splices: Vec<Splice>) -> Result<String> {
        let touched: Vec<Range<usize>> = splices.iter().map(|it| it.range.clone()).collect();
        let text = edit::apply(self.note.text, splices)?;
        let after = self.parse(&text);
        let mut remaining = after.sections.iter();
        let untouched = self
            .note
            .sections
            .iter()
            .filter(|it| it.level > 0 && !touched.iter().any(|range| range.contains(&it.range.start)));
        for section in untouched {
            if !remaining.any(|it| it.heading == section.heading && it.level == section.level) {
                let message = format!(
                    "that would make the heading \"{}\" of {} part of the text before it",
                    section.heading, self.path
                );
                return Err(Error::refused(
                    message,
                    "Close the code fence, comment or HTML block in the text, or with `edit` write that heading with #",
                ));
            }
        }
        Ok(text)
    }

    /// The change that gives the note the text `after`.
    pub fn change(&self, verb: &'static str, written: &[usize], after: String) -> Change {
        let mut sections: Vec<_> =
            written.iter().map(|&at| &self.note.sections[at]).map(|it| (it.id.clone(), it.heading.clone())).collect();
        sections.dedup();
        let files = vec![FileEdit::in_place(self.path, Some(self.note.text.to_owned()), Some(after))];
        Change { path: self.path.to_owned(), verb, sections, files, ..Change::default() }
    }
}
