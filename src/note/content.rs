//! A file as Markdown: a note as it is, and a canvas as the text of its cards.

use super::{App, Lines, Note, Version, Warning, canvas, names};

pub struct Content {
    pub markdown: String,
    /// Of the file's own bytes.
    pub version: Version,
    /// The file's lines, where those are not the Markdown's.
    lines: Option<Lines>,
    flaw: Option<Warning>,
}

impl Content {
    pub fn of(path: &str, file: String) -> Self {
        Self::with_version(path, Version::of(file.as_bytes()), file)
    }

    pub fn with_version(path: &str, version: Version, file: String) -> Self {
        if !names::is_canvas(path) {
            return Self { markdown: file, version, lines: None, flaw: None };
        }
        let (markdown, lines) = canvas::to_markdown(&file);
        Self { markdown, version, lines: Some(lines), flaw: canvas::flaw(&file) }
    }

    pub fn parse(&self, app: App, path: &str) -> Note<'_> {
        let mut note = Note::with_lines(app, path, &self.markdown, self.lines_up_to(self.markdown.len()));
        note.warnings.extend(self.flaw.clone());
        note
    }

    /// The file's lines, as far as the byte `end` of the Markdown at least.
    pub fn lines_up_to(&self, end: usize) -> Lines {
        self.lines.clone().unwrap_or_else(|| Lines::of(&self.markdown[..self.markdown.ceil_char_boundary(end)]))
    }
}
