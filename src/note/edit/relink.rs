//! Rewrites links so that each leads where it did before a note moved, in the style it was written in.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::{Splice, apply};
use crate::error::{Error, Result};
use crate::note::resolve::{self, Files, KeyKind, path_key};
use crate::note::{App, Link, LinkFormat, LinkStyle, Note, canvas, logseq, names};

/// What would end or change a Markdown link's destination.
const UNSAFE: &AsciiSet =
    &CONTROLS.add(b' ').add(b'(').add(b')').add(b'%').add(b'#').add(b'<').add(b'>').add(b'&').add(b'\\').add(b'"');

/// A note's move among the vault's `files`, which are as they were before it.
pub struct Move<'a, F> {
    pub files: &'a F,
    pub from: &'a str,
    pub to: &'a str,
    pub format: LinkFormat,
}

/// The files as they will be.
impl<F: Files> Files for Move<'_, F> {
    type File = String;

    fn app(&self) -> App {
        self.files.app()
    }

    fn with(&self, kind: KeyKind, key: &str) -> Vec<String> {
        let before = self.files.with(kind, key);
        let paths = || before.iter().map(AsRef::as_ref);
        let fits = match kind {
            KeyKind::OtherName => paths().any(|path| path == self.from),
            _ => resolve::keys(self.app(), self.to, &[]).iter().any(|it| it.0 == kind && it.1 == key),
        };
        paths().filter(|&path| path != self.from).chain(fits.then_some(self.to)).map(str::to_owned).collect()
    }
}

impl<F: Files> Move<'_, F> {
    /// The new text of the note or canvas at `source`, and how many of its links were rewritten.
    pub fn relink(&self, source: &str, text: &str) -> Result<(String, usize)> {
        if names::is_note(source) { self.in_markdown(source, text) } else { self.in_canvas(source, text) }
    }

    fn in_markdown(&self, source: &str, text: &str) -> Result<(String, usize)> {
        let stuck = || {
            Error::refused(
                format!("a link in {source} cannot be rewritten in place"),
                "Change that link with `edit` first, or choose a plainer name",
            )
        };
        let note = Note::parse_for(self.app(), source, text);
        let (mut splices, mut targets) = (Vec::new(), Vec::new());
        for link in note.links.iter().chain(&note.definitions) {
            let target = self.new_target(source, link);
            if let Some(target) = &target {
                let range = link.path_range.clone().ok_or_else(stuck)?;
                splices.push(Splice { text: spelt(&note, link, &range, target), range });
            }
            targets.push(target.unwrap_or_else(|| link.target.clone()));
        }
        if splices.is_empty() {
            return Ok((text.to_owned(), 0));
        }
        // Reference links share their definition.
        splices.sort_by_key(|splice| splice.range.start);
        splices.dedup();
        let count = splices.len();
        let relinked = apply(text, splices)?;
        let after = Note::parse_for(self.app(), source, &relinked);
        let is_as_planned = after.links.iter().chain(&after.definitions).map(|link| &link.target).eq(&targets);
        if is_as_planned { Ok((relinked, count)) } else { Err(stuck()) }
    }

    /// Works on the JSON's text, so that its layout stays.
    fn in_canvas(&self, source: &str, text: &str) -> Result<(String, usize)> {
        let (mut splices, mut count) = (Vec::new(), 0);
        for canvas::Entry { key, value, range } in canvas::entries(text) {
            let (relinked, links) = match key {
                "file" if self.is_moved_file(&value) => (self.to.to_owned(), 1),
                "text" | "label" => self.in_markdown(source, &value)?,
                _ => continue,
            };
            splices.extend((links > 0).then(|| Splice { range, text: serde_json::Value::from(relinked).to_string() }));
            count += links;
        }
        Ok((apply(text, splices)?, count))
    }

    /// Letter case counts only where another file is spelt exactly as `path` is.
    fn is_moved_file(&self, path: &str) -> bool {
        let is_another = || self.files.with(KeyKind::Path, &path_key(path)).iter().any(|it| it.as_ref() == path);
        path == self.from || (names::fold(path) == names::fold(self.from) && !is_another())
    }

    /// What the link has to say after the move, unless it can stay.
    fn new_target(&self, source: &str, link: &Link) -> Option<String> {
        let target = link.target.as_str();
        let is_dotted = target.starts_with("./") || target.starts_with("../");
        let as_relative =
            resolve::normalise(&names::join(names::folder(source), target)).filter(|_| !target.starts_with('/'));
        let new_source = self.moved(source);
        let relative_to = |path: &str| {
            let relative = relative(names::folder(new_source), path);
            let is_bare = link.style == LinkStyle::Markdown || self.format == LinkFormat::Relative;
            let needs_dot = target.starts_with("./") || !is_bare;
            if needs_dot && !relative.starts_with("../") { format!("./{relative}") } else { relative }
        };
        let Some(reached) = resolve::resolve(self.files, target, link.style, source).filter(|_| !target.is_empty())
        else {
            // What it points to is missing or ignored, and should be found in the same place if it turns up.
            let is_path = is_dotted || (link.style == LinkStyle::Markdown && target.contains('/'));
            let ending = if target.ends_with('/') { "/" } else { "" };
            return as_relative
                .filter(|it| is_path && !it.is_empty() && names::folder(source) != names::folder(new_source))
                .map(|it| relative_to(&it) + ending);
        };
        let wanted = self.moved(reached.file.as_ref());
        let path = if names::is_note(target) { wanted } else { names::without_note_extension(wanted) };
        let leads_there =
            |it: &str| resolve::resolve(self, it, link.style, new_source).is_some_and(|found| found.file == wanted);
        if let Some(named) =
            self.by_name(link, reached.file.as_ref(), wanted).filter(|it| leads_there(it) || leads_there(target))
        {
            return (!leads_there(target)).then_some(named);
        }
        let fits_exactly = |from: &str, to: &str| path_key(from) == path_key(to);
        // Other programs read a Markdown link only as a relative path, so one that is must stay one.
        let wants_relative = link.style == LinkStyle::Markdown || self.format == LinkFormat::Relative;
        let is_relative =
            is_dotted || (wants_relative && as_relative.is_some_and(|it| fits_exactly(&it, reached.file.as_ref())));
        let is_absolute = self.format == LinkFormat::Absolute && fits_exactly(target, reached.file.as_ref());
        let is_still_relative = resolve::normalise(&names::join(names::folder(new_source), target))
            .is_some_and(|it| fits_exactly(&it, wanted));
        let is_respelt = wanted == self.to && self.from != self.to && path_key(self.from) == path_key(self.to);
        let keeps_its_form = if is_absolute { fits_exactly(target, wanted) } else { !is_relative || is_still_relative };
        let is_to_folder = resolve::name_key(target) != resolve::name_key(reached.file.as_ref());
        if leads_there(target) && (keeps_its_form || is_to_folder) && !is_respelt {
            return None;
        }
        let in_style = match () {
            () if target.starts_with('/') => format!("/{path}"),
            () if is_absolute => path.to_owned(),
            () if is_relative => relative_to(path),
            () if target.contains('/') => path.to_owned(),
            () => names::file_name(path).to_owned(),
        };
        let is_sure = |it: &String| {
            resolve::resolve(self, it, link.style, new_source)
                .is_some_and(|found| found.file == wanted && found.rivals.is_empty())
        };
        let fallback = if is_relative { format!("./{in_style}") } else { path.to_owned() };
        Some([in_style, fallback].into_iter().find(is_sure).unwrap_or_else(|| wanted.to_owned()))
            .filter(|it| it != target)
    }

    /// In an app that links by name and not by path, the name for a link that led to `reached`, which is then `wanted`.
    fn by_name(&self, link: &Link, reached: &str, wanted: &str) -> Option<String> {
        match self.app() {
            _ if link.style == LinkStyle::Markdown || !names::is_note(reached) => None,
            App::Logseq(_) => Some(logseq::page_name(wanted)),
            App::Dendron if names::folder(reached) == names::folder(wanted) => {
                Some(names::join(names::folder(&link.target), names::stem(wanted)))
            }
            _ => None,
        }
    }

    fn moved<'a>(&'a self, path: &'a str) -> &'a str {
        if path == self.from { self.to } else { path }
    }
}

/// `target` as it must be written at `range`, where the link's old path stands.
fn spelt(note: &Note<'_>, link: &Link, range: &std::ops::Range<usize>, target: &str) -> String {
    let text = note.text;
    let is_raw = link.style == LinkStyle::Wiki || (text[..range.start].ends_with('<') && !target.contains('%'));
    let encodes_letters = text[range.clone()].is_ascii() && !link.target.is_ascii();
    let encode = |it: char| {
        if it.is_ascii() || encodes_letters {
            utf8_percent_encode(it.encode_utf8(&mut [0; 4]), UNSAFE).to_string()
        } else {
            it.into()
        }
    };
    let spelt = if is_raw { target.to_owned() } else { target.chars().map(encode).collect() };
    let is_in_single_quotes = link.range.start < note.body_start && text[..link.range.start].ends_with('\'');
    if is_in_single_quotes { spelt.replace('\'', "''") } else { spelt }
}

fn relative(folder: &str, path: &str) -> String {
    let from: Vec<_> = folder.split('/').filter(|it| !it.is_empty()).collect();
    let to: Vec<_> = path.split('/').collect();
    let shared = from.iter().zip(&to[..to.len() - 1]).take_while(|(a, b)| a == b).count();
    "../".repeat(from.len() - shared) + &to[shared..].join("/")
}

/// The shortest link in the note at `source` that surely leads to the file at `path`.
pub fn new_link<F: Files>(files: &F, source: &str, path: &str) -> String {
    let page = files.app().is_logseq().then(|| logseq::page_name(path));
    let is_sure = |name: &&str| {
        let found = resolve::resolve(files, name, LinkStyle::Wiki, source);
        !name.contains(['#', '|', '^', '[', ']'])
            && found.is_some_and(|it| it.file.as_ref() == path && it.rivals.is_empty())
    };
    let name =
        page.as_deref().into_iter().chain([names::stem(path), names::without_note_extension(path), path]).find(is_sure);
    name.map_or_else(
        || {
            format!(
                "[{}]({})",
                names::stem(path).replace(['[', ']'], ""),
                utf8_percent_encode(&relative(names::folder(source), path), UNSAFE)
            )
        },
        |name| format!("[[{name}]]"),
    )
}
