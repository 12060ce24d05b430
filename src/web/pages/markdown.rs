//! A note as HTML, as near to Obsidian's reading view as is safe.

use std::cell::Cell;
use std::ops::Range;
use std::time::{Duration, Instant};

use comrak::nodes::NodeValue;
use comrak::{Arena, Node, Options};
use maud::{Markup, html};

use super::documents::{FILMS, PICTURES, SOUNDS, has_extension};
use super::href;
use super::sanitise::{ID_PREFIX, sanitise};
use crate::note::edit::{self, Splice};
use crate::note::links::{self, in_url};
use crate::note::{App, Link, LinkStyle, Note, WarningKind, names, resolve, sections};
use crate::ops::display::{Displayed, LARGEST_DISPLAYED, MOST_EMBEDS, Sheet};

/// Wikilinks are read by rootnote's own rules, and reach comrak as Markdown links to this and their number.
const WIKILINK: &str = "wikilink:";
const DEEPEST_EMBED: usize = 3;
/// The sanitiser's time grows with the square of how deeply tags nest.
const MOST_RAW_TAGS: usize = 20_000;
const PATIENCE: Duration = Duration::from_secs(5);

pub fn render(displayed: &Displayed) -> Markup {
    let sheet = &displayed.sheets[0];
    let note = Note::parse_for(displayed.app, &sheet.path, &sheet.markdown);
    let opens_with_title =
        note.sections.iter().find(|it| !note.text[it.range.clone()].trim().is_empty()).is_some_and(|it| it.level == 1);
    html! {
        @if !opens_with_title { h1 { (note.fields.text("title").unwrap_or_else(|| note.stem.clone())) } }
        (properties(sheet, &note))
        (body_of(displayed, &note))
    }
}

/// Without a title or properties.
pub fn body(displayed: &Displayed) -> Markup {
    let sheet = &displayed.sheets[0];
    body_of(displayed, &Note::parse_for(displayed.app, &sheet.path, &sheet.markdown))
}

fn body_of(displayed: &Displayed, note: &Note<'_>) -> Markup {
    let renderer = Renderer {
        displayed,
        embeds_left: Cell::new(MOST_EMBEDS),
        bytes_left: Cell::new(LARGEST_DISPLAYED),
        tags_left: Cell::new(MOST_RAW_TAGS),
        deadline: Instant::now() + PATIENCE,
    };
    let sheet = &displayed.sheets[0];
    sanitise(&renderer.part(sheet, note, note.body_start..note.text.len(), &[(&*sheet.path, None)]))
}

/// What a reader would see of a passage, on one line.
pub fn as_plain_text(passage: &str) -> String {
    let (arena, mut options, mut text) = (Arena::new(), Options::default(), String::new());
    (options.extension.wikilinks_title_after_pipe, options.extension.table) = (true, true);
    for node in comrak::parse_document(&arena, passage, &options).descendants() {
        match &node.data().value {
            NodeValue::Text(words) => text += words,
            NodeValue::Code(code) => text += &code.literal,
            NodeValue::CodeBlock(code) => text.extend([" ", &code.literal]),
            NodeValue::SoftBreak | NodeValue::LineBreak => text.push(' '),
            other => text.extend(other.block().then_some(' ')),
        }
    }
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn properties(sheet: &Sheet, note: &Note<'_>) -> Markup {
    let fields = note.fields.flattened();
    let value = |key: &str, text: &str| {
        let found = links::in_value(note.app, key, text);
        let starts = [0].into_iter().chain(found.iter().map(|it| it.range.end));
        html! {
            @if ["tags", "tag"].contains(&key) { (tag(text.trim_start_matches('#'))) }
            @else if text.starts_with("https://") || text.starts_with("http://") { a href=(text) rel="noopener noreferrer" { (text) } }
            @else {
                @for (start, link) in starts.zip(&found) {
                    (text.get(start..link.range.start).unwrap_or_default()) a href=(destination(sheet, link)) { (label(note.app, &text[link.range.clone()])) }
                }
                (text[found.last().map_or(0, |it| it.range.end)..])
            }
        }
    };
    html! {
        @if !fields.is_empty() && !note.app.is_logseq() {
            dl.properties {
                @for values in fields.chunk_by(|a, b| a.0 == b.0) {
                    dt { (values[0].0) }
                    dd { @for (key, text) in values { span { (value(key, text)) } } }
                }
            }
        }
    }
}

/// The notes and sections that are being shown, outermost first.
type Within<'a> = [(&'a str, Option<&'a str>)];

struct Renderer<'a> {
    displayed: &'a Displayed,
    embeds_left: Cell<usize>,
    bytes_left: Cell<usize>,
    tags_left: Cell<usize>,
    deadline: Instant,
}

/// Takes `amount` from what is left, if there is that much.
fn spend(left: &Cell<usize>, amount: usize) -> Option<()> {
    left.get().checked_sub(amount).map(|it| left.set(it))
}

impl Renderer<'_> {
    /// Not yet sanitised. What is past a limit is shown as plain text.
    fn part(&self, sheet: &Sheet, note: &Note<'_>, range: Range<usize>, within: &Within<'_>) -> String {
        let is_sound = note.warnings.iter().all(|it| it.kind != WarningKind::File);
        let formatted = is_sound.then(|| self.formatted(sheet, note, range.clone(), within)).flatten();
        formatted.unwrap_or_else(|| html! { pre { (note.readable(range)) } }.0)
    }

    fn formatted(&self, sheet: &Sheet, note: &Note<'_>, range: Range<usize>, within: &Within<'_>) -> Option<String> {
        let (arena, options) = (Arena::new(), options(note.app));
        let source = with_plain_links(note, range.clone())?;
        let root = comrak::try_parse_document(&arena, &source, &options, &|| Instant::now() > self.deadline).ok()?;
        let lines_before = note.lines.number(range.start) - 1;
        for node in root.descendants().collect::<Vec<_>>() {
            let value = node.data().value.clone();
            match value {
                NodeValue::HtmlInline(raw) => {
                    spend(&self.tags_left, usize::from(!raw.starts_with("</") && !raw.starts_with("<br")))?
                }
                NodeValue::HtmlBlock(block) => spend(&self.tags_left, block.literal.matches('<').count())?,
                NodeValue::Heading(_) if within.len() == 1 => {
                    let start = note.lines.start(lines_before + node.data().sourcepos.start.line as u32);
                    let section = note.section_at(start.max(note.body_start)).map(|at| &note.sections[at]);
                    let mut ids: Vec<_> =
                        section.into_iter().flat_map(|it| [sections::slug(&it.heading), it.id.clone()]).collect();
                    ids.dedup();
                    node.prepend(arena.alloc(NodeValue::Raw(html! { @for id in ids { span id=(id) {} } }.0).into()));
                }
                NodeValue::Link(mut written) => {
                    written.url = link_of(note, &written.url).map_or(written.url, |it| destination(sheet, &it));
                    node.data_mut().value = NodeValue::Link(written);
                }
                NodeValue::Image(written) if !written.url.starts_with("data:") => {
                    let label = take_text(node);
                    node.data_mut().value = NodeValue::Raw(match link_of(note, &written.url) {
                        Some(link) => self.embed(sheet, &link, &label, within),
                        // Loading it would tell its host who reads the note, and whatever else its address holds.
                        None => html! { a href=(written.url) { "Picture elsewhere: " (if label.is_empty() { &written.url } else { &label }) } }.0,
                    });
                }
                _ => {}
            }
        }
        let mut html = String::new();
        comrak::format_html(root, &options, &mut html).ok().map(|()| html)
    }

    fn embed(&self, sheet: &Sheet, link: &Link, label: &str, within: &Within<'_>) -> String {
        let (address, target) = (destination(sheet, link), sheet.target(link).unwrap_or_default());
        // Obsidian takes a size from the end of the label: `|300` or `|300x200`.
        let (before, last) = label.rsplit_once('|').unwrap_or(("", label));
        let width = last.split('x').next().and_then(|it| it.trim().parse::<u32>().ok());
        let label = if width.is_some() { before } else { label };
        let inner = self.embedded_note(target, link.subpath.as_deref(), within);
        let embed = html! {
            @if has_extension(target, &PICTURES) { img src=(address) alt=(label) width=[width] loading="lazy"; }
            @else if has_extension(target, &SOUNDS) { audio src=(address) controls {} }
            @else if has_extension(target, &FILMS) { video src=(address) width=[width] controls {} }
            @else {
                @let link = html! { a href=(address) { (if label.is_empty() { &link.target } else { label }) } };
                @if let Some(inner) = inner { aside.embed { (link) (maud::PreEscaped(inner)) } } @else { (link) }
            }
        };
        embed.0
    }

    fn embedded_note(&self, path: &str, subpath: Option<&str>, within: &Within<'_>) -> Option<String> {
        let sheet = self.displayed.sheets.iter().find(|it| it.path == path)?;
        (within.len() <= DEEPEST_EMBED && !within.contains(&(path, subpath))).then_some(())?;
        spend(&self.embeds_left, 1).and_then(|()| spend(&self.bytes_left, sheet.markdown.len()))?;
        let note = Note::parse_for(self.displayed.app, path, &sheet.markdown);
        let range = match subpath.map(|it| (it, it.strip_prefix('^'))) {
            None => note.body_start..note.text.len(),
            Some((_, Some(id))) => note.block_ids.iter().find(|it| it.name.eq_ignore_ascii_case(id))?.block.clone(),
            Some((heading, None)) => {
                sections::with_subsections(&note.sections, sections::find(&note.sections, heading, path).ok()?)
            }
        };
        Some(self.part(sheet, &note, range, &[within, &[(path, subpath)]].concat()))
    }
}

fn options(app: App) -> Options<'static> {
    let mut options = Options::default();
    let on = &mut options.extension;
    [on.table, on.tasklist, on.strikethrough, on.highlight, on.autolink, on.footnotes, on.inline_footnotes] = [true; 7];
    [on.ofm_callouts, on.ofm_comments, on.ofm_block_ids, on.math_dollars, on.math_dollars_block] = [true; 5];
    on.cjk_friendly_emphasis = true;
    options.parse.relaxed_tasklist_matching = true;
    options.render.hardbreaks = app == App::Obsidian || app.is_logseq();
    // All of it goes through the sanitiser.
    options.render.r#unsafe = true;
    options
}

/// The text of `range` with its wikilinks and tags in forms that comrak knows. Every line keeps its number.
fn with_plain_links(note: &Note<'_>, range: Range<usize>) -> Option<String> {
    let wikilinks = note.links.iter().enumerate().filter(|it| note.text[it.1.range.clone()].ends_with("]]")).map(
        |(number, link)| {
            let label = label(note.app, &note.text[link.range.clone()]);
            let escaped: String = label
                .chars()
                .map(|it| if it.is_ascii_punctuation() { format!("&#{};", it as u32) } else { it.into() })
                .collect();
            (&link.range, format!("{}[{escaped}]({WIKILINK}{number})", if link.embed { "!" } else { "" }))
        },
    );
    let tags = note.tags.iter().map(|it| (&it.range, tag(&it.name).0.replace('_', "&#95;")));
    let inside = wikilinks.chain(tags).filter(|it| range.start <= it.0.start && it.0.end <= range.end);
    let splices = inside.map(|(at, text)| Splice { range: at.start - range.start..at.end - range.start, text });
    edit::apply(&note.text[range.clone()], splices.collect()).ok()
}

fn link_of(note: &Note<'_>, url: &str) -> Option<Link> {
    match url.strip_prefix(WIKILINK) {
        Some(number) => note.links.get(number.parse::<usize>().ok()?).cloned(),
        None => Link::markdown(url, 0..0, false),
    }
}

/// Removes the node's children.
fn take_text(node: Node<'_>) -> String {
    let text = node.descendants().filter_map(|it| it.data().value.text().map(str::to_owned)).collect();
    node.children().collect::<Vec<_>>().into_iter().for_each(|it| it.detach());
    text
}

/// What a link that is written so shows.
fn label(app: App, written: &str) -> String {
    let Some(inner) = written.trim_start_matches('!').strip_prefix("[[").and_then(|it| it.strip_suffix("]]")) else {
        return written.strip_prefix('[').and_then(|it| it.split_once("](")).map_or(written, |it| it.0).into();
    };
    match inner.split_once('|') {
        _ if app.is_logseq() => inner.into(),
        Some((first, _)) if app == App::Dendron => first.into(),
        Some((_, rest)) => rest.replace("\\|", "|"),
        None => inner.trim_start_matches('#').replace('#', " › "),
    }
}

fn tag(name: &str) -> Markup {
    html! { a.tag href={ "/search?tag=" (in_url(name)) } { "#" (name) } }
}

/// A link to nothing leads to the editor, which is also how the style sheet knows a placeholder.
fn destination(sheet: &Sheet, link: &Link) -> String {
    let Some(target) = sheet.target(link) else {
        let is_relative = link.style == LinkStyle::Markdown || link.target.starts_with('.');
        let beside = (is_relative && !link.target.starts_with('/'))
            .then(|| names::join(names::folder(&sheet.path), &link.target));
        return unwritten(&resolve::normalise(beside.as_ref().unwrap_or(&link.target)).unwrap_or_default());
    };
    let last = link.subpath.as_deref().and_then(|it| it.rsplit('#').next()).filter(|_| names::is_note(target));
    let id = last.map(|it| if it.starts_with('^') { it.into() } else { sections::slug(it) });
    href(target) + &id.map(|it| anchor(&it)).unwrap_or_default()
}

pub fn anchor(section: &str) -> String {
    format!("#{ID_PREFIX}{}", in_url(section))
}

pub fn unwritten(path: &str) -> String {
    format!("/new?path={}", in_url(path))
}
