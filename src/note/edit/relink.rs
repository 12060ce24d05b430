//! Rewrites links so that each leads where it did before a note moved, in the style it was written in.

use std::sync::LazyLock;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use regex::Regex;

use super::{Splice, apply};
use crate::error::{Error, Result};
use crate::note::resolve::{self, Files, name_key, path_key};
use crate::note::{Link, LinkStyle, Note, names};

/// What would end or change a Markdown link's destination.
const UNSAFE: &AsciiSet =
    &CONTROLS.add(b' ').add(b'(').add(b')').add(b'%').add(b'#').add(b'<').add(b'>').add(b'&').add(b'\\').add(b'"');

/// A note's move among the vault's `files`, which are as they were before it.
pub struct Move<'a, F> {
    pub files: &'a F,
    pub from: &'a str,
    pub to: &'a str,
}

/// The files as they will be.
impl<F: Files> Files for Move<'_, F> {
    type File = String;

    fn named(&self, key: &str) -> Vec<String> {
        self.afterwards(self.files.named(key), name_key(self.to) == key)
    }

    fn at(&self, key: &str) -> Vec<String> {
        self.afterwards(self.files.at(key), path_key(self.to) == key)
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
        let note = Note::parse(source, text);
        let (mut splices, mut targets) = (Vec::new(), Vec::new());
        for link in note.links.iter().chain(&note.definitions) {
            let target = self.new_target(source, link);
            if let Some(target) = &target {
                let range = link.path_range.clone().ok_or_else(stuck)?;
                splices.push(Splice { text: spelt(text, link, &range, target), range });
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
        let after = Note::parse(source, &relinked);
        let is_as_planned = after.links.iter().chain(&after.definitions).map(|link| &link.target).eq(&targets);
        if is_as_planned { Ok((relinked, count)) } else { Err(stuck()) }
    }

    /// Works on the JSON's text, so that its layout stays.
    fn in_canvas(&self, source: &str, text: &str) -> Result<(String, usize)> {
        static STRING: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"(\s*:\s*)?"#).expect("the pattern is valid"));
        let (mut splices, mut count) = (Vec::new(), 0);
        let mut last_key = ("", 0);
        for found in STRING.captures_iter(text) {
            let whole = found.get_match();
            if let Some(colon) = found.get(1) {
                last_key = (&text[whole.start() + 1..colon.start() - 1], whole.end());
                continue;
            }
            let Some(value) =
                serde_json::from_str::<String>(whole.as_str()).ok().filter(|_| last_key.1 == whole.start())
            else {
                continue;
            };
            let (relinked, links) = match last_key.0 {
                "file" if names::fold(&value) == names::fold(self.from) => (self.to.to_owned(), 1),
                "text" => self.in_markdown(source, &value)?,
                _ => continue,
            };
            splices.extend(
                (links > 0)
                    .then(|| Splice { range: whole.range(), text: serde_json::Value::from(relinked).to_string() }),
            );
            count += links;
        }
        Ok((apply(text, splices)?, count))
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
            let needs_dot = target.starts_with("./") || link.style == LinkStyle::Wiki;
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
        let fits_exactly = |from: &str, to: &str| path_key(from) == path_key(to);
        // Other programs read a Markdown link only as a relative path, so one that is must stay one.
        let is_relative = is_dotted
            || (link.style == LinkStyle::Markdown
                && as_relative.is_some_and(|it| fits_exactly(&it, reached.file.as_ref())));
        let is_still_relative = resolve::normalise(&names::join(names::folder(new_source), target))
            .is_some_and(|it| fits_exactly(&it, wanted));
        let is_respelt = wanted == self.to && self.from != self.to && path_key(self.from) == path_key(self.to);
        if leads_there(target) && (!is_relative || is_still_relative) && !is_respelt {
            return None;
        }
        let in_style = match () {
            () if target.starts_with('/') => format!("/{path}"),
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

    fn moved<'a>(&'a self, path: &'a str) -> &'a str {
        if path == self.from { self.to } else { path }
    }

    fn afterwards(&self, files: Vec<F::File>, has_new_place: bool) -> Vec<String> {
        let staying = files.iter().map(AsRef::as_ref).filter(|&path| path != self.from);
        staying.chain(has_new_place.then_some(self.to)).map(str::to_owned).collect()
    }
}

/// `target` as it must be written at `range`, where the link's old path stands.
fn spelt(text: &str, link: &Link, range: &std::ops::Range<usize>, target: &str) -> String {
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
    let is_in_single_quotes = link.field.is_some() && text[..link.range.start].ends_with('\'');
    if is_in_single_quotes { spelt.replace('\'', "''") } else { spelt }
}

fn relative(folder: &str, path: &str) -> String {
    let from: Vec<_> = folder.split('/').filter(|it| !it.is_empty()).collect();
    let to: Vec<_> = path.split('/').collect();
    let shared = from.iter().zip(&to[..to.len() - 1]).take_while(|(a, b)| a == b).count();
    "../".repeat(from.len() - shared) + &to[shared..].join("/")
}
