//! Links as they are written: wikilinks, embeds and Markdown links, in the body and in fields.

use std::ops::Range;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::inline_fields::InlineField;
use super::provenance::SUPERSEDES;
use super::resolve::name_key;
use super::{App, Fields, covers, names};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum LinkStyle {
    Wiki,
    Markdown,
}

/// A link to something in the vault. Links with a URL scheme are not kept.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Link {
    /// The decoded path, which is empty for a link into the same note.
    pub target: String,
    /// What follows the first `#`: headings, or `^` and a block id.
    pub subpath: Option<String>,
    pub style: LinkStyle,
    pub embed: bool,
    /// The field that holds the link, in the front matter or as `key:: value`.
    pub field: Option<String>,
    pub range: Range<usize>,
    /// Where the path is written. `None` if YAML escapes keep it from being located.
    pub path_range: Option<Range<usize>>,
}

impl Link {
    pub(super) fn to(target: String, style: LinkStyle, range: Range<usize>) -> Self {
        Self { target, subpath: None, style, embed: false, field: None, range, path_range: None }
    }

    pub fn markdown(url: &str, range: Range<usize>, embed: bool) -> Option<Self> {
        if url.is_empty() || is_external(url) {
            return None;
        }
        let decode = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let (path, subpath) = split_subpath(url);
        let path = path.split_at(query_start(path).unwrap_or(path.len())).0;
        Some(Self { subpath: subpath.map(decode), embed, ..Self::to(decode(path), LinkStyle::Markdown, range) })
    }

    /// Reads the wikilink whose brackets span `range`.
    fn wiki(app: App, text: &str, mut range: Range<usize>) -> Option<Self> {
        let (inner, end) = (&text[range.start + 2..range.end - 2], range.end - 2);
        let (start, address) = match (app, inner.split_once('|')) {
            // Dendron has the label first, and may name the vault.
            (App::Dendron, labelled) => {
                let address = labelled.map_or(inner, |it| it.1).trim_start();
                let address = address.strip_prefix("dendron://").unwrap_or(address);
                (end - address.len(), address)
            }
            (App::Logseq(_), _) | (_, None) => (range.start + 2, inner),
            (_, Some((address, _))) => (range.start + 2, address.strip_suffix('\\').unwrap_or(address)),
        };
        // A page in Logseq can be called "C#".
        let (path, subpath) = if app.is_logseq() { (address, None) } else { split_subpath(address) };
        let (path_start, target) = (start + path.len() - path.trim_start().len(), path.trim());
        if target.is_empty() && subpath.is_none() {
            return None;
        }
        let embed = text[..range.start].ends_with('!');
        range.start -= usize::from(embed);
        Some(Self {
            subpath: subpath.map(|it| it.trim().to_owned()),
            embed,
            path_range: Some(path_start..path_start + target.len()),
            ..Self::to(target.to_owned(), LinkStyle::Wiki, range)
        })
    }
}

/// Where the `?view=2` of an address begins. A bare `?` is part of a file's name.
fn query_start(path: &str) -> Option<usize> {
    path.find('?').filter(|&at| path[at..].contains('='))
}

/// Logseq labels a link as `[label]([[page]])`, and what is inside counts.
pub(super) fn is_logseq_address(url: &str) -> bool {
    url.starts_with("[[") || url.starts_with("((")
}

pub fn is_external(url: &str) -> bool {
    let is_scheme = |it: &str| {
        it.starts_with(|first: char| first.is_ascii_alphabetic())
            && it.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
    };
    url.starts_with("//") || url.split_once(':').is_some_and(|(scheme, _)| is_scheme(scheme))
}

/// `text` as a path or a value in a URL.
pub fn in_url(text: &str) -> String {
    const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, ENCODED).to_string()
}

pub fn split_subpath(address: &str) -> (&str, Option<&str>) {
    address.split_once('#').map_or((address, None), |(path, subpath)| (path, Some(subpath)))
}

/// The wikilinks after `start`. One stays on its line and ends at `]]`; of nested ones the inner counts.
pub fn wikilinks(app: App, text: &str, start: usize, opaque: &[Range<usize>]) -> Vec<Link> {
    let bytes = text.as_bytes();
    let mut links = Vec::new();
    let mut open = None;
    for at in memchr::memchr2_iter(b'[', b']', &bytes[start..]).map(|at| start + at) {
        if bytes[at..].starts_with(b"[[") && !covers(opaque, at) && !text[..at].ends_with('\\') {
            open = Some(at);
        } else if bytes[at..].starts_with(b"]]") && !covers(opaque, at) {
            let on_one_line = |open: &usize| memchr::memchr2(b'\n', b'\r', &bytes[*open..at]).is_none();
            // `[[1]](url)` is a Markdown link whose label has brackets.
            let is_label = bytes[at + 2..].starts_with(b"(http");
            let open = open.take().filter(on_one_line).filter(|_| !is_label);
            links.extend(open.and_then(|open| Link::wiki(app, text, open..at + 2)));
        }
    }
    links
}

/// The links in a field's value: wikilinks anywhere in it, a Markdown link that is all of it, and in `supersedes` a bare name.
pub fn in_value(app: App, key: &str, value: &str) -> Vec<Link> {
    let mut links: Vec<_> = wikilinks(app, value, 0, &[]).into_iter().chain(whole_markdown_link(value)).collect();
    if links.is_empty() && key.eq_ignore_ascii_case(SUPERSEDES) && !value.is_empty() && !is_external(value) {
        links
            .push(Link { path_range: Some(0..value.len()), ..Link::to(value.into(), LinkStyle::Wiki, 0..value.len()) });
    }
    links
}

pub fn in_fields(app: App, text: &str, yaml: &Range<usize>, fields: &Fields) -> Vec<Link> {
    let mut links = Vec::new();
    if !text[yaml.clone()].contains('[') && fields.get(SUPERSEDES).is_none() {
        return links;
    }
    // Values come in file order, so each link is looked for after the one before it.
    let mut searched = yaml.start;
    for (key, value) in fields.flattened() {
        if key.eq_ignore_ascii_case(SUPERSEDES) {
            // A bare name may also stand in an earlier field.
            searched += text[searched..yaml.end].find(&format!("{key}:")).map_or(0, |at| at + key.len());
        }
        for mut link in in_value(app, &key, &value) {
            let written = &value[link.range.clone()];
            // In single quotes, YAML doubles an apostrophe.
            let spellings = [written.to_owned(), written.replace('\'', "''")];
            let found = spellings.iter().find_map(|it| Some((text[searched..yaml.end].find(it)?, it.len())));
            if let Some((at, length)) = found {
                let (start, origin) = (searched + at, link.range.start);
                let doubled =
                    |at: usize| if length == written.len() { 0 } else { value[origin..at].matches('\'').count() };
                let in_file = |at: usize| start + at - origin + doubled(at);
                link.path_range = link.path_range.map(|path| in_file(path.start)..in_file(path.end));
                link.range = start..start + length;
                searched = link.range.end;
            } else {
                (link.range, link.path_range) = (searched..searched, None);
            }
            links.push(Link { field: Some(key.clone()), ..link });
        }
    }
    links
}

/// In Foam, `[[label]]` goes where `[label]: path` says. Where the two agree on the name, that only repeats the link.
pub(super) fn follow_definitions(text: &str, wikilinks: &mut [Link], definitions: &[Link]) {
    let label = |link: &Link| {
        let written = text[link.range.clone()].trim_start_matches(['!', '[', ' ']);
        names::fold(written.split(']').next().unwrap_or(written))
    };
    let defined: foldhash::HashMap<_, _> = definitions.iter().rev().map(|it| (label(it), it)).collect();
    for link in wikilinks.iter_mut().filter(|_| !defined.is_empty()) {
        let is_elsewhere = |it: &&&Link| !it.target.is_empty() && name_key(&it.target) != name_key(&link.target);
        if let Some(&definition) = defined.get(&label(link)).filter(is_elsewhere) {
            *link = Link { range: link.range.clone(), embed: link.embed, ..definition.clone() };
        }
    }
}

/// Gives each of `links` that stands in one of `fields` its key.
pub(super) fn name_inline_fields(text: &str, links: &mut [Link], fields: &[InlineField]) {
    for link in links.iter_mut().filter(|it| it.field.is_none()) {
        let around = fields.get(fields.partition_point(|it| it.value.end <= link.range.start));
        link.field = around.filter(|it| it.value.start <= link.range.start).map(|it| text[it.key.clone()].to_owned());
    }
}

fn whole_markdown_link(value: &str) -> Option<Link> {
    let (label, destination) = value.strip_prefix('[')?.strip_suffix(')')?.split_once("](")?;
    let bracketed = destination.strip_prefix('<').and_then(|it| it.strip_suffix('>'));
    let url = bracketed.or((!destination.contains(' ')).then_some(destination))?;
    let path_range = destination_path(value, label.len() + 3..value.len());
    Some(Link { path_range: Some(path_range), ..Link::markdown(url, 0..value.len(), false)? })
}

/// Where the path is written in the Markdown link destination at the start of `range`.
pub fn destination_path(text: &str, range: Range<usize>) -> Range<usize> {
    let written = text[range.clone()].trim_ascii_start();
    let bracketed = written.starts_with('<');
    let start = range.end - written.len() + usize::from(bracketed);
    let (mut depth, mut escaped) = (0, false);
    let length = text[start..range.end].bytes().position(|byte| {
        let literal = std::mem::replace(&mut escaped, false);
        match byte {
            b'#' => return true,
            _ if literal => {}
            b'\\' => escaped = true,
            _ if bracketed => return byte == b'>',
            b'(' => depth += 1,
            b')' => depth -= 1,
            _ => return byte.is_ascii_whitespace(),
        }
        depth < 0
    });
    let end = length.map_or(range.end, |length| start + length);
    start..query_start(&text[start..end]).map_or(end, |at| start + at)
}
