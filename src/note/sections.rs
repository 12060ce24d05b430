//! Sections and their ids.

use std::collections::HashMap;
use std::ops::Range;

use unicode_normalization::char::is_combining_mark;

use super::names;
use crate::error::{Error, Result};

/// The id of the text before any heading.
pub const TOP: &str = "_top";

pub(super) struct Heading {
    pub level: u8,
    pub text: String,
    pub lines: Range<usize>,
}

/// A heading and the text up to the next heading of any level.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Section {
    /// The heading's slug; among equals with its parents' slugs, `trip/food`, or else a number, `log~2`.
    pub id: String,
    pub qualifier: Qualifier,
    pub heading: String,
    /// 1 to 6, and 0 for the text before any heading.
    pub level: u8,
    pub parent: Option<usize>,
    pub range: Range<usize>,
    /// Where the text under the heading starts.
    pub content_start: usize,
}

/// How a section's id follows from its headings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Qualifier {
    Top,
    Parents(u8),
    Number(u32),
}

impl Qualifier {
    /// `lineage` is the section's heading, then its parents' from the nearest.
    pub fn id<'a>(self, mut lineage: impl Iterator<Item = &'a str>) -> String {
        match self {
            Self::Top => TOP.to_owned(),
            Self::Number(number) => format!("{}~{number}", slug(lineage.next().unwrap_or_default())),
            Self::Parents(count) => {
                let slugs = lineage.take(usize::from(count) + 1).map(slug);
                slugs.reduce(|below, above| format!("{above}/{below}")).unwrap_or_default()
            }
        }
    }
}

pub(super) fn from_headings(headings: Vec<Heading>, body: Range<usize>) -> Vec<Section> {
    let mut sections: Vec<Section> = Vec::with_capacity(headings.len() + 1);
    if headings.first().is_none_or(|first| first.lines.start > body.start) {
        let (id, heading) = (TOP.to_owned(), String::new());
        sections.push(Section {
            id,
            qualifier: Qualifier::Top,
            heading,
            level: 0,
            parent: None,
            range: body.clone(),
            content_start: body.start,
        });
    }
    for Heading { level, text, lines } in headings {
        if let Some(previous) = sections.last_mut() {
            previous.range.end = lines.start;
        }
        let mut above = std::iter::successors(sections.len().checked_sub(1), |&at| sections[at].parent);
        let parent = above.find(|&at| (1..level).contains(&sections[at].level));
        let range = lines.start..body.end;
        sections.push(Section {
            id: slug(&text),
            qualifier: Qualifier::Parents(0),
            heading: text,
            level,
            parent,
            range,
            content_start: lines.end,
        });
    }
    make_ids_unique(&mut sections);
    sections
}

pub fn slug(heading: &str) -> String {
    Some(words_of(heading)).filter(|it| !it.is_empty()).unwrap_or_else(|| "section".into())
}

/// Lower case, with one hyphen for each run of anything but letters and digits.
pub fn words_of(name: &str) -> String {
    let folded = names::fold(name).replace(['\'', '’'], "");
    let is_separator = |it: char| !it.is_alphanumeric() && (!is_combining_mark(it) || it == '\u{fe0f}');
    let words: Vec<_> = folded.split(is_separator).filter(|word| !word.is_empty()).collect();
    words.join("-")
}

/// A section's text as it is compared between versions: whatever its line ends and the blank lines after it.
pub fn settled(text: &str) -> String {
    super::edit::with_line_ends(text.trim_end(), "\n")
}

/// Names a section's text in a check. It is part of the stored format, so it must never change.
pub fn hash(text: &str) -> String {
    super::Version::of(settled(text).as_bytes()).to_string()
}

/// The headings from the outermost parent down to the section `at`.
pub fn trail(sections: &[Section], at: usize) -> Vec<&str> {
    let lineage = std::iter::successors(Some(at), |&at| sections[at].parent);
    let mut trail: Vec<_> = lineage.map(|at| sections[at].heading.as_str()).filter(|it| !it.is_empty()).collect();
    trail.reverse();
    trail
}

/// The section `at` together with its subsections.
pub fn with_subsections(sections: &[Section], at: usize) -> Range<usize> {
    let level = sections[at].level;
    let below = sections[at + 1..].iter().take_while(|it| level > 0 && it.level > level);
    sections[at].range.start..below.last().unwrap_or(&sections[at]).range.end
}

/// Finds the one section that `wanted` names: an id, a heading, or headings joined by `#` or `/`.
pub fn find(sections: &[Section], wanted: &str, path: &str) -> Result<usize> {
    if let Some(exact) = sections.iter().position(|it| it.id == wanted) {
        return Ok(exact);
    }
    let name = wanted.trim().trim_start_matches('#').trim();
    let numbered = name.rsplit_once('~').and_then(|(name, number)| Some((name, number.parse::<usize>().ok()?)));
    // A heading may itself end as a numbered id does: "Budget ~500".
    let numbered = numbered.filter(|_| !sections.iter().any(|it| it.heading.eq_ignore_ascii_case(name)));
    let mut fitting = fitting(sections, numbered.map_or(name, |it| it.0), numbered.is_none());
    if let Some((_, number)) = numbered {
        fitting = fitting.get(number.wrapping_sub(1)).copied().into_iter().collect();
    }
    let ids =
        |found: &[usize]| found.iter().take(20).map(|&at| sections[at].id.as_str()).collect::<Vec<_>>().join(", ");
    match fitting[..] {
        [only] => Ok(only),
        [] => {
            let near = names::nearest(&slug(name), sections.iter().map(|it| it.id.clone()).zip(0..));
            let offered = if near.is_empty() { (0..sections.len()).collect() } else { near };
            Err(Error::refused(format!("{path} has no section \"{wanted}\""), format!("Use one of: {}", ids(&offered))))
        }
        _ => Err(Error::refused(
            format!("\"{wanted}\" is ambiguous: it fits {} sections of {path}: {}", fitting.len(), ids(&fitting)),
            format!("Use one of: {}", ids(&fitting)),
        )),
    }
}

/// Whether `name` fits any section at all.
pub fn is_named(sections: &[Section], name: &str) -> bool {
    !fitting(sections, name.trim().trim_start_matches('#').trim(), true).is_empty()
}

fn fitting(sections: &[Section], name: &str, may_be_heading: bool) -> Vec<usize> {
    let fits = |wanted: Vec<String>| -> Vec<usize> {
        let Some((own, parents)) = wanted.split_last() else { return Vec::new() };
        let fits = |&at: &usize| {
            let mut above = trail(sections, at).into_iter().rev().skip(1).map(slug);
            sections[at].level > 0
                && slug(&sections[at].heading) == *own
                && parents.iter().rev().all(|parent| above.any(|it| it == *parent))
        };
        (0..sections.len()).filter(fits).collect()
    };
    let mut whole = fits(vec![slug(name)]);
    // "C++" and "C#" have one slug.
    let is_exact = |&at: &usize| sections[at].heading.eq_ignore_ascii_case(name);
    if may_be_heading && whole.iter().any(is_exact) {
        whole.retain(is_exact);
    }
    if whole.is_empty() { fits(name.split(['/', '#']).map(slug).collect()) } else { whole }
}

fn make_ids_unique(sections: &mut [Section]) {
    let slugs: Vec<String> = sections.iter().map(|it| it.id.clone()).collect();
    let mut equals: HashMap<&str, Vec<usize>> = HashMap::new();
    for (at, slug) in slugs.iter().enumerate() {
        equals.entry(slug).or_default().push(at);
    }
    for group in equals.values().filter(|group| group.len() > 1) {
        // For each section: its slug under one parent, under two, and so on.
        let qualified = |&at: &usize| -> Vec<String> {
            let parents = std::iter::successors(sections[at].parent, |&at| sections[at].parent);
            let prefix = |id: &mut String, parent: usize| {
                *id = format!("{}/{id}", slugs[parent]);
                Some(id.clone())
            };
            parents.scan(slugs[at].clone(), prefix).collect()
        };
        let choices: Vec<_> = group.iter().map(qualified).collect();
        let mut uses: HashMap<&str, usize> = HashMap::new();
        for id in choices.iter().flatten() {
            *uses.entry(id).or_default() += 1;
        }
        for (number, (&at, choices)) in (1..).zip(group.iter().zip(&choices)) {
            let unique = choices.iter().position(|id| uses[id.as_str()] == 1);
            let qualifier = unique.map_or(Qualifier::Number(number), |at| Qualifier::Parents(at as u8 + 1));
            let lineage = std::iter::successors(Some(at), |&at| sections[at].parent);
            sections[at].id = qualifier.id(lineage.map(|at| sections[at].heading.as_str()));
            sections[at].qualifier = qualifier;
        }
    }
}
