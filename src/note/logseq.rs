//! What Logseq reads otherwise: outlines, page properties, page names and references to blocks.

use std::ops::Range;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::Value;

use super::dates::{self, Order};
use super::front_matter::line_ranges;
use super::inline_fields::InlineField;
use super::{Fields, Link, LinkStyle, Note, Tag, covers, names};

/// The page that a file stands for, unless it has a title: `a___b%3F.md` is `a/b?`.
pub fn page_name(path: &str) -> String {
    percent_decode_str(&names::stem(path).replace("___", "/")).decode_utf8_lossy().into_owned()
}

/// The form in which page names are compared. A journal is its day, however that is spelt.
pub fn page_key(name: &str, order: Order) -> String {
    dates::parse_day(&name.replace('_', "-"), order).map_or_else(|| names::fold(name.trim()), |day| day.to_string())
}

/// What links can call a page besides its file's name: its title, its aliases and its blocks' ids.
pub fn other_names(note: &Note<'_>) -> Vec<String> {
    let ids = note.inline_values().filter(|it| it.0 == "id").map(|it| format!("(({}))", it.1));
    note.fields.text("title").into_iter().chain(note.fields.aliases()).chain(ids).collect()
}

/// What to leave out so that the outline is one flat list. To CommonMark, many indented blocks would be code.
pub fn indentation(text: &str, start: usize) -> Vec<Range<usize>> {
    let (mut ranges, mut block_indent, mut is_in_fence) = (Vec::new(), 0, false);
    for line in line_ranges(text, start) {
        let content = text[line.clone()].trim_start_matches([' ', '\t']);
        let indent = line.len() - content.len();
        let bullet = content.strip_prefix('-').filter(|it| it.starts_with([' ', '\t', '\n', '\r']));
        let bullet = bullet.filter(|_| !is_in_fence || indent <= block_indent);
        if bullet.is_some() {
            (block_indent, is_in_fence) = (indent, false);
        }
        let content = bullet.unwrap_or(content).trim();
        is_in_fence ^= content.starts_with("```") && content.matches("```").count() == 1;
        ranges.extend(Some(line.start..line.start + indent.min(block_indent)).filter(|it| !it.is_empty()));
    }
    ranges
}

/// The blocks of code and queries that are written as in Org mode.
pub fn code_blocks(text: &str, start: usize) -> Vec<Range<usize>> {
    static BLOCK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?mRi)^[ \t-]*#\+BEGIN_(?:SRC|QUERY|EXAMPLE)\b(?s:.*?)^[ \t]*#\+END_\w+")
            .expect("the pattern is valid")
    });
    BLOCK.find_iter(&text[start..]).map(|it| start + it.start()..start + it.end()).collect()
}

/// Each `((id))`, as a link to the page that has the block.
pub fn block_references(text: &str, start: usize, opaque: &[Range<usize>]) -> Vec<Link> {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\(\([0-9a-fA-F-]{36}\)\)").expect("the pattern is valid"));
    let link = |range: Range<usize>| Link::to(text[range.clone()].to_owned(), LinkStyle::Wiki, range);
    let ranges = REFERENCE.find_iter(&text[start..]).map(|it| start + it.start()..start + it.end());
    ranges.filter(|it| !covers(opaque, it.start)).map(link).collect()
}

/// Each `#[[two words]]`, which is also a link.
pub fn bracketed_tags(text: &str, wikilinks: &mut [Link]) -> Vec<Tag> {
    let tagging = wikilinks.iter_mut().filter(|link| text[..link.range.start].ends_with('#'));
    let tag = |link: &mut Link| {
        link.field = Some("tags".into());
        Some(Tag { name: link.target.clone(), range: link.path_range.clone()? })
    };
    tagging.filter_map(tag).collect()
}

/// Those of `fields` that open the page, one on each line.
pub fn page_properties<'a>(text: &str, start: usize, fields: &'a [InlineField]) -> &'a [InlineField] {
    let mut end = start;
    let follows = |field: &&InlineField| {
        let gap = &text[std::mem::replace(&mut end, field.value.end)..field.key.start];
        let is_first = field.key == fields[0].key;
        if is_first { matches!(gap.trim(), "" | "-") } else { gap.trim().is_empty() && gap.lines().count() <= 2 }
    };
    let on_own_line = |field: &&InlineField| !text[..field.key.start].ends_with(['[', '(']);
    &fields[..fields.iter().take_while(on_own_line).take_while(follows).count()]
}

pub fn as_fields(text: &str, properties: &[InlineField]) -> Fields {
    let field = |property: &InlineField| {
        let (key, value) = (&text[property.key.clone()], &text[property.value.clone()]);
        let is_list = ["tags", "alias"].iter().any(|it| key.eq_ignore_ascii_case(it));
        (key.to_owned(), if is_list { Value::from(pages_in(value)) } else { value.into() })
    };
    Fields(properties.iter().map(field).collect())
}

/// The names in `a, [[b, c]] #d`.
fn pages_in(list: &str) -> Vec<&str> {
    static PAGE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[\[(.+?)\]\]|([^,，#\[\s][^,，#\[]*)").expect("the pattern is valid"));
    PAGE.captures_iter(list).map(|it| it.extract::<1>().1[0].trim()).collect()
}
