//! The one pass over comrak's tree, which turns its positions into byte ranges of the file.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use comrak::arena_tree::NodeEdge;
use comrak::nodes::{LineColumn, NodeLink, NodeValue};
use comrak::{Arena, Node, Options};

use super::links::{self, Link};
use super::sections::Heading;
use super::wording::Audience;
use super::{App, BlockId, Lines, logseq, names, templates};

/// Some inputs have taken comrak quadratic time.
const PARSE_DEADLINE: Duration = Duration::from_secs(10);
/// Each takes some 250 bytes, and a note of nothing but markup would have one for every byte or two.
const MOST_NODES: usize = 1_000_000;
const DEEPEST_NESTING: usize = 200;

/// Code blocks in these languages hold writing, so their meaning counts.
const PROSE_LANGUAGES: [&str; 6] = ["", "text", "txt", "plaintext", "md", "markdown"];

// `%%` comments stay off, because Obsidian indexes the links and tags inside them.
static OPTIONS: LazyLock<Options<'static>> = LazyLock::new(|| {
    let mut options = Options::default();
    options.extension.table = true;
    options.extension.footnotes = true;
    options.extension.math_dollars = true;
    options.extension.math_dollars_block = true;
    options.extension.wikilinks_title_after_pipe = true;
    options.extension.ofm_block_ids = true;
    options.parse.leave_footnote_definitions = true;
    options.parse.leave_link_reference_definitions = true;
    options
});

/// What the Markdown structure says about a note's body.
#[derive(Default)]
pub struct Body {
    pub headings: Vec<Heading>,
    /// Markdown links only. Wikilinks follow Obsidian's rules, which are not comrak's.
    pub links: Vec<Link>,
    pub definitions: Vec<Link>,
    pub block_ids: Vec<BlockId>,
    /// Code, math, HTML and payloads, where nothing is a link or a tag. Sorted and disjoint.
    pub opaque: Vec<Range<usize>>,
    /// What is kept from the model, and who may still see it.
    pub hidden: Vec<(Range<usize>, Audience)>,
    /// Where it could not be parsed, and why.
    pub flaw: Option<(usize, &'static str)>,
}

impl Body {
    fn plain(payloads: &[Range<usize>]) -> Self {
        let hidden = payloads.iter().map(|it| (it.clone(), Audience::Nobody)).collect();
        Self { opaque: payloads.to_vec(), hidden, ..Self::default() }
    }

    fn add_code(&mut self, code: Vec<Range<usize>>) {
        self.links.retain(|link| !super::covers(&code, link.range.start));
        self.hidden.extend(code.iter().map(|it| (it.clone(), Audience::Keywords)));
        self.opaque = merged([std::mem::take(&mut self.opaque), code].concat());
    }
}

/// Reads the body that begins at `start`.
pub fn read(app: App, text: &str, start: usize, payloads: &[Range<usize>]) -> Body {
    let indentation = if app.is_logseq() { logseq::indentation(text, start) } else { Vec::new() };
    let mut body = parse(&Source::new(text, start, &merged([payloads, &indentation].concat())), payloads)
        .unwrap_or_else(|| {
            let flaw =
                "the Markdown is past the limit of a million elements or ten seconds, so it is read as plain text";
            Body { flaw: Some((start, flaw)), ..Body::plain(payloads) }
        });
    body.add_code(if app.is_logseq() { logseq::code_blocks(text, start) } else { Vec::new() });
    body.add_code(templates::commands(text, start, &body.opaque));
    body
}

fn parse(source: &Source<'_>, payloads: &[Range<usize>]) -> Option<Body> {
    let (arena, deadline) = (Arena::new(), Instant::now() + PARSE_DEADLINE);
    let is_too_much = || arena.len() > MOST_NODES || Instant::now() > deadline;
    let root = comrak::try_parse_document(&arena, &source.parsed, &OPTIONS, &is_too_much).ok()?;

    let mut reader = Reader { source, body: Body::plain(payloads), defined: HashMap::new(), references: Vec::new() };
    let mut depth = 0;
    for edge in root.traverse() {
        match edge {
            NodeEdge::Start(node) => {
                depth += 1;
                reader.visit(node, depth);
            }
            NodeEdge::End(_) => depth -= 1,
        }
    }
    let Reader { mut body, defined, references, .. } = reader;
    for (link, url) in references {
        body.links[link].path_range = defined.get(&url).cloned();
    }
    Some(body)
}

/// Sorted and disjoint.
fn merged(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    ranges
}

/// The body without what comrak is not to see, and the way back from there to offsets in the file.
struct Source<'a> {
    text: &'a str,
    parsed: Cow<'a, str>,
    lines: Lines,
    /// From each offset in `parsed` on, how far the file's offsets are ahead.
    shifts: Vec<(usize, usize)>,
}

impl<'a> Source<'a> {
    fn new(text: &'a str, start: usize, left_out: &[Range<usize>]) -> Self {
        let mut parsed = Cow::Borrowed(&text[start..left_out.first().map_or(text.len(), |it| it.start)]);
        let mut shifts = vec![(0, start)];
        for (at, gap) in left_out.iter().enumerate() {
            shifts.push((parsed.len(), gap.end - parsed.len()));
            let next = left_out.get(at + 1).map_or(text.len(), |it| it.start);
            parsed.to_mut().push_str(&text[gap.end..next]);
        }
        Self { text, lines: Lines::of(&parsed), parsed, shifts }
    }

    fn in_file(&self, parsed: usize) -> usize {
        let shift = self.shifts[self.shifts.partition_point(|it| it.0 <= parsed) - 1].1;
        self.text.floor_char_boundary(parsed + shift)
    }

    fn range(&self, node: Node<'_>) -> Range<usize> {
        let position = node.data().sourcepos;
        let past = |at: LineColumn| self.lines.start(at.line as u32) + at.column;
        let start = self.in_file(past(position.start).saturating_sub(1));
        start..self.in_file(past(position.end)).max(start)
    }

    fn whole_lines(&self, node: Node<'_>) -> Range<usize> {
        let position = node.data().sourcepos;
        let lines = self.lines.range([position.start.line as u32, position.end.line as u32]);
        // The indentation of either line may have been left out.
        let line_start = |at: usize| self.text[..self.in_file(at)].trim_end_matches([' ', '\t']).len();
        let is_last = lines.end == self.parsed.len();
        line_start(lines.start)..if is_last { self.text.len() } else { line_start(lines.end) }
    }
}

struct Reader<'a> {
    source: &'a Source<'a>,
    body: Body,
    /// Where each URL is written in a link reference definition.
    defined: HashMap<String, Range<usize>>,
    /// The links that take their URL from a definition, which may come later.
    references: Vec<(usize, String)>,
}

impl Reader<'_> {
    fn visit(&mut self, node: Node<'_>, depth: usize) {
        let source = self.source;
        if depth > DEEPEST_NESTING / 2 && !matches!(node.data().value, NodeValue::Text(_)) && self.body.flaw.is_none() {
            self.check_nesting(node, depth);
        }
        match &node.data().value {
            // A heading inside a list or quote belongs to that block, and moves with it.
            NodeValue::Heading(heading) if node.parent().is_some_and(|it| it.parent().is_none()) => {
                let lines = source.whole_lines(node);
                self.body.headings.push(Heading { level: heading.level, text: plain_text(node), lines });
            }
            NodeValue::Code(_) | NodeValue::Math(_) | NodeValue::MathBlock(_) => {
                self.body.opaque.push(source.range(node));
            }
            NodeValue::CodeBlock(code) => {
                let range = source.range(node);
                let language = code.info.split_whitespace().next().unwrap_or_default().to_ascii_lowercase();
                if !PROSE_LANGUAGES.contains(&language.as_str()) && !language.starts_with("ad-") {
                    self.body.hidden.push((range.clone(), Audience::Keywords));
                }
                self.body.opaque.push(range);
            }
            NodeValue::HtmlInline(_) | NodeValue::HtmlBlock(_) => self.html(source.range(node)),
            NodeValue::Link(link) => self.link(node, link, false),
            NodeValue::Image(link) => self.link(node, link, true),
            NodeValue::LinkReferenceDefinition(definition) => {
                let range = source.range(node);
                if let Some(at) = source.text[range.clone()].find("]:") {
                    let path = links::destination_path(source.text, range.start + at + 2..range.end);
                    let link = Link::markdown(&definition.url, range.clone(), false);
                    self.body.definitions.extend(link.map(|it| Link { path_range: Some(path.clone()), ..it }));
                    self.defined.entry(definition.url.clone()).or_insert(path);
                }
                self.body.hidden.push((range.clone(), audience_of(&definition.url)));
                self.body.opaque.push(range);
            }
            NodeValue::BlockId(id) => self.block_id(&id.name, source.range(node), node.parent()),
            // comrak does not see an id that stands alone, which names the block before it.
            NodeValue::Paragraph => {
                let range = source.range(node);
                let is_id =
                    |name: &&str| !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-');
                if let Some(name) = source.text[range.clone()].trim_end().strip_prefix('^').filter(is_id) {
                    self.block_id(name, range, node.previous_sibling());
                }
            }
            _ => {}
        }
    }

    /// comrak nests lists only half as deep as the limit, and leaves the markers of the rest in their text.
    fn check_nesting(&mut self, node: Node<'_>, depth: usize) {
        let start = self.source.range(node).start;
        let is_paragraph = matches!(node.data().value, NodeValue::Paragraph);
        let rest = self.source.text[start..].bytes().take(if is_paragraph { 2 * DEEPEST_NESTING } else { 0 });
        let unparsed = rest.take_while(|it| b" \t>-*+".contains(it)).filter(|it| b">-*+".contains(it)).count();
        let has_deeper_lines = matches!(node.data().value, NodeValue::Paragraph | NodeValue::CodeBlock(_))
            && node.data().sourcepos.end.line - node.data().sourcepos.start.line > DEEPEST_NESTING / 2;
        if depth + unparsed > DEEPEST_NESTING + 2 || has_deeper_lines {
            let flaw = "the Markdown is nested past the limit of 200 levels, so it may be read as plain text here";
            self.body.flaw = Some((start, flaw));
        }
    }

    fn block_id(&mut self, name: &str, marker: Range<usize>, block: Option<Node<'_>>) {
        let block = block.map_or(marker.clone(), |block| self.source.range(block));
        self.body.block_ids.push(BlockId { name: name.to_owned(), block: block.start..block.end.max(marker.end) });
        self.body.hidden.push((marker, Audience::Nobody));
    }

    fn link(&mut self, node: Node<'_>, link: &NodeLink, embed: bool) {
        if links::is_logseq_address(&link.url) {
            return;
        }
        let text = self.source.text;
        let range = self.source.range(node);
        let label_end = node.last_child().map_or(range.start, |last| self.source.range(last).end);
        let label_end = label_end.clamp(range.start, range.end);
        let opening = text[label_end..range.end].find("](").filter(|_| link.reference.is_none());
        let destination = opening.map(|at| label_end + at + 2..range.end);
        if let Some(destination) = &destination {
            self.body.hidden.push((destination.start - 1..destination.end, audience_of(&link.url)));
            self.body.opaque.push(destination.clone());
        }
        let Some(mut internal) = Link::markdown(&link.url, range, embed) else { return };
        match destination {
            Some(destination) => internal.path_range = Some(links::destination_path(text, destination)),
            None => self.references.push((self.body.links.len(), link.url.clone())),
        }
        self.body.links.push(internal);
    }

    /// Hides the tags and keeps the text between them. Comments and addresses are found by keyword only.
    fn html(&mut self, range: Range<usize>) {
        let mut at = range.start;
        while let Some(open) = self.source.text[at..range.end].find('<') {
            let rest = &self.source.text[at + open..range.end];
            let is_comment = rest.starts_with("<!--");
            let close = if is_comment { "-->" } else { ">" };
            let Some(length) = rest.find(close).map(|it| it + close.len()) else { break };
            let has_words = is_comment || rest[..length].contains("://") || !is_common_tag(&rest[..length]);
            let audience = if has_words { Audience::Keywords } else { Audience::Nobody };
            self.body.hidden.push((at + open..at + open + length, audience));
            at += open + length;
        }
        self.body.opaque.push(range);
    }
}

/// `Vec<Token>` outside a code span is HTML to the parser, and a word to its author.
fn is_common_tag(tag: &str) -> bool {
    let name = tag.trim_matches(['<', '>', '/', ' ']);
    name.contains('=') || name.len() <= 3 || matches!(name, "span" | "table" | "details" | "summary")
}

/// People search for a web address. The path of an internal link would only pass for the linked note's words.
fn audience_of(url: &str) -> Audience {
    if links::is_external(url) && !url.starts_with("data:") { Audience::Keywords } else { Audience::Nobody }
}

fn plain_text(node: Node<'_>) -> String {
    let mut text = String::new();
    for part in node.descendants() {
        match &part.data().value {
            NodeValue::Text(words) => text.push_str(words),
            NodeValue::Code(code) => text.push_str(&code.literal),
            NodeValue::Math(math) => text.push_str(&math.literal),
            NodeValue::HtmlInline(tag) if !is_common_tag(tag) && !tag.starts_with("<!") => text.push_str(tag),
            NodeValue::SoftBreak | NodeValue::LineBreak => text.push(' '),
            _ => {}
        }
    }
    names::shorten(text.trim(), names::LONGEST_NAME)
}
