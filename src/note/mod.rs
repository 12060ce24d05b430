//! Pure functions from a note's text to its parts. Nothing here does I/O, and parsing never fails.

mod app;
mod canvas;
pub mod conflicts;
mod content;
pub mod dates;
pub mod diff;
pub mod edit;
mod fields;
pub mod front_matter;
#[cfg(test)]
pub mod fuzz;
mod inline_fields;
pub mod likeness;
mod lines;
pub mod links;
pub mod logseq;
mod markdown;
pub mod merge;
pub mod names;
mod passages;
mod payloads;
pub mod provenance;
mod reading;
pub mod resolve;
pub mod secrets;
pub mod sections;
mod tags;
mod templates;
#[cfg(test)]
mod tests;
mod version;
mod wording;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::app::{App, LinkFormat};
pub use self::content::Content;
pub use self::fields::Fields;
use self::front_matter::Block;
use self::inline_fields::InlineField;
pub use self::lines::Lines;
pub use self::links::{Link, LinkStyle};
pub use self::passages::Passage;
pub use self::payloads::text_size;
pub use self::sections::Section;
pub use self::tags::Tag;
pub use self::version::{Citation, Version};
pub use self::wording::plain_words;
use self::wording::{Audience, Mask};

/// A parsed note. Every range counts bytes from the start of the file, BOM included.
pub struct Note<'a> {
    pub app: App,
    pub text: &'a str,
    pub lines: Lines,
    /// The `title` field, else the first heading, else the file name.
    pub title: String,
    /// The file name without its extension.
    pub stem: String,
    pub fields: Fields,
    /// Where the text after the BOM and the front matter starts.
    pub body_start: usize,
    /// In file order. Together they cover the body exactly.
    pub sections: Vec<Section>,
    pub links: Vec<Link>,
    /// Link reference definitions, used or not. Foam writes one for each wikilink, so they count only in a rename.
    pub definitions: Vec<Link>,
    pub tags: Vec<Tag>,
    pub block_ids: Vec<BlockId>,
    pub warnings: Vec<Warning>,
    inline_fields: Vec<InlineField>,
    mask: Mask,
    payloads: Vec<Range<usize>>,
}

/// A `^id` and the block that it names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BlockId {
    pub name: String,
    pub block: Range<usize>,
}

/// Something in a note that its author would want to mend.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Warning {
    pub kind: WarningKind,
    pub line: u32,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum WarningKind {
    FrontMatter,
    /// In a field that only a filter would read as a date, so only `doctor` shows it.
    AmbiguousDate,
    ConflictMarkers,
    /// The file could not be read in full.
    File,
}

impl Warning {
    pub fn concerns_readers(&self) -> bool {
        self.kind != WarningKind::AmbiguousDate
    }

    fn of_front_matter(line: u32, message: String) -> Self {
        Self { kind: WarningKind::FrontMatter, line, message }
    }

    fn of_file(line: u32, message: String) -> Self {
        Self { kind: WarningKind::File, line, message }
    }
}

impl<'a> Note<'a> {
    /// Parses `text` where it matters little which app it is for.
    pub fn parse(path: &str, text: &'a str) -> Self {
        Self::parse_for(App::Plain, path, text)
    }

    /// Parses `text`, the Markdown of the file at the vault path `path`.
    pub fn parse_for(app: App, path: &str, text: &'a str) -> Self {
        Self::with_lines(app, path, text, Lines::of(text))
    }

    fn with_lines(app: App, path: &str, text: &'a str, lines: Lines) -> Self {
        let mut warnings = Vec::new();
        let mut block = if names::is_canvas(path) { Block::none(0) } else { front_matter::locate(text) };
        let is_drawing = payloads::is_drawing(path, text, &block);
        let mut fields = front_matter::read(text, &mut block, &lines, &mut warnings);
        let (body_start, payloads) = (block.body_start, payloads::find(path, text, &block));
        let mut body = markdown::read(app, text, body_start, &payloads);
        warnings.extend(body.flaw.map(|(at, message)| Warning::of_file(lines.number(at), message.into())));
        warnings.extend(conflicts::markers(text, &body.opaque).into_iter().map(|at| Warning {
            kind: WarningKind::ConflictMarkers,
            line: lines.number(at),
            message: "a merge has left conflict markers here; settle it in the editor".into(),
        }));
        body.hidden.extend(
            is_drawing.then(|| Some((payloads::drawing_banner(text, body_start)?, Audience::Nobody))).flatten(),
        );

        let inline_fields = inline_fields::find(text, body_start, &body.opaque);
        let mut wikilinks = links::wikilinks(app, text, body_start, &body.opaque);
        let mut links = links::in_fields(app, text, &block.yaml, &fields);
        if app.is_logseq() && block.yaml.is_empty() {
            fields = logseq::as_fields(text, logseq::page_properties(text, body_start, &inline_fields));
        }
        let mut tags = tags::in_fields(text, &block.yaml, &fields);
        tags.extend(tags::inline(text, body_start, &body.opaque, &wikilinks));
        if app.is_logseq() {
            tags.extend(logseq::bracketed_tags(text, &mut wikilinks));
            links.extend(logseq::block_references(text, body_start, &body.opaque));
        }
        let mask = Mask::new(body.hidden, &wikilinks, text);
        if app == App::Plain {
            links::follow_definitions(text, &mut wikilinks, &body.definitions);
        }
        links.extend(wikilinks.into_iter().chain(body.links));
        links.retain(|link| !templates::has_placeholder(&link.target));
        links.sort_by_key(|link| link.range.start);
        links::name_inline_fields(text, &mut links, &inline_fields);

        let stem = match app {
            App::Logseq(_) => logseq::page_name(path),
            _ => names::without_kind(names::stem(path)).to_owned(),
        };
        let sections = sections::from_headings(body.headings, body_start..text.len());
        // In a drawing, a canvas or an outline, no heading speaks for the whole.
        let has_title_heading = !is_drawing && !app.is_logseq() && !names::is_canvas(path);
        let headings = sections.iter().map(|it| it.heading.clone()).filter(|it| has_title_heading && !it.is_empty());
        let title =
            fields.text("title").into_iter().chain(headings).next().filter(|it| !templates::has_placeholder(it));
        Self {
            app,
            text,
            lines,
            title: names::shorten(title.as_ref().unwrap_or(&stem), names::LONGEST_NAME),
            stem,
            fields,
            body_start,
            sections,
            links,
            tags,
            definitions: body.definitions,
            block_ids: body.block_ids,
            warnings,
            inline_fields,
            mask,
            payloads,
        }
    }

    /// The keys and values of the `key:: value` fields in the text.
    pub fn inline_values(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.inline_fields.iter().map(|it| (&self.text[it.key.clone()], &self.text[it.value.clone()]))
    }

    /// Those that count as fields: they have a value, and the front matter lacks their key.
    pub fn extra_fields(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        const MOST: usize = 1_000;
        self.inline_values().take(MOST).filter(|it| !it.1.is_empty() && self.fields.get(it.0).is_none())
    }

    /// The distinct tags, each in the first spelling seen.
    pub fn tag_names(&self) -> Vec<String> {
        let mut seen = std::collections::HashSet::new();
        let distinct = self.tags.iter().filter(|tag| seen.insert(names::fold(&tag.name)));
        distinct.map(|tag| tag.name.clone()).collect()
    }

    pub fn settled_text(&self, range: Range<usize>) -> String {
        sections::settled(&self.text[range])
    }

    pub fn section_hash(&self, at: usize) -> String {
        sections::hash(&self.text[self.sections[at].range.clone()])
    }

    /// The section that holds the byte `at`, unless that is in the front matter.
    pub fn section_at(&self, at: usize) -> Option<usize> {
        self.sections.partition_point(|section| section.range.start <= at).checked_sub(1)
    }

    /// The text of `range`, with a short notice in place of each base64 or drawing payload.
    pub fn readable(&self, range: Range<usize>) -> String {
        payloads::left_out(self.text, range, &self.payloads)
    }
}

/// Tells whether `at` lies in one of `ranges`, which are sorted and do not overlap.
fn covers(ranges: &[Range<usize>], at: usize) -> bool {
    let next = ranges.partition_point(|range| range.end <= at);
    ranges.get(next).is_some_and(|range| range.start <= at)
}
