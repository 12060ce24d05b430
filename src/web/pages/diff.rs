//! A unified diff for people: wrapped lines, with the words that differ marked.

use maud::{Markup, html};

use crate::note::diff;
use crate::note::front_matter::line_ranges;

/// Longer lines are marked whole.
const MOST_WORDS: usize = 2_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Line<'a> {
    File(&'a str),
    Gap,
    Same(&'a str),
    Removed(&'a str),
    Added(&'a str),
}

pub struct Diff<'a>(Vec<Line<'a>>);

impl<'a> Diff<'a> {
    pub fn parse(text: &'a str) -> Self {
        // A removed line can look like a file's header, so only a hunk's counts tell where it ends.
        let (mut lines, mut left, mut old_name) = (Vec::new(), 0_usize, "");
        for line in line_ranges(text, 0).map(|it| text[it].trim_end_matches(['\n', '\r'])) {
            let (mark, rest) = line.split_at_checked(1).unwrap_or_default();
            let (parsed, counts) = match mark {
                "\\" => continue,
                "-" if left > 0 => (Line::Removed(rest), 1),
                "+" if left > 0 => (Line::Added(rest), 1),
                _ if left > 0 => (Line::Same(rest), 2),
                "-" => {
                    old_name = line.strip_prefix("--- a/").unwrap_or_default();
                    continue;
                }
                "+" => (Line::File(line.strip_prefix("+++ b/").unwrap_or(old_name)), 0),
                "@" => {
                    let length = |side: &str| side.split_once(',').map_or(1, |it| it.1.parse().unwrap_or(0));
                    left = line.split(' ').skip(1).take(2).map(length).sum();
                    lines.extend((!matches!(lines.last(), Some(Line::File(_)))).then_some(Line::Gap));
                    continue;
                }
                _ => (Line::Same(line), 0),
            };
            left = left.saturating_sub(counts);
            lines.push(parsed);
        }
        Self(lines)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn render(&self, most_lines: usize) -> Markup {
        let names_files = self.0.iter().filter(|it| matches!(it, Line::File(_))).count() > 1;
        let lines = &self.0[..self.0.len().min(most_lines)];
        let is_change = |line: &Line<'_>| matches!(line, Line::Removed(_) | Line::Added(_));
        html! {
            @if lines.iter().any(|it| names_files || !matches!(it, Line::File(_))) {
                .diff {
                    @for run in lines.chunk_by(|a, b| is_change(a) && is_change(b)) {
                        @match run[0] {
                            Line::File(name) => @if names_files { .file { (name) } },
                            Line::Gap => .gap { "⋯" },
                            Line::Same(text) => .same { (text) },
                            _ => (replacement(run)),
                        }
                    }
                }
            }
        }
    }
}

fn replacement(run: &[Line<'_>]) -> Markup {
    let removed: Vec<_> =
        run.iter().filter_map(|it| if let Line::Removed(text) = it { Some(*text) } else { None }).collect();
    let added: Vec<_> =
        run.iter().filter_map(|it| if let Line::Added(text) = it { Some(*text) } else { None }).collect();
    html! {
        @for (at, line) in removed.iter().enumerate() { del { (marked(line, added.get(at).copied())) } }
        @for (at, line) in added.iter().enumerate() { ins { (marked(line, removed.get(at).copied())) } }
    }
}

/// Marks the words that `other` lacks, unless the two have little in common.
fn marked(line: &str, other: Option<&str>) -> Markup {
    let words = |text| str::split_inclusive(text, |it: char| !it.is_alphanumeric()).collect::<Vec<_>>();
    let (own, other) = (words(line), other.map(words).unwrap_or_default());
    let hunks = if own.len() + other.len() <= MOST_WORDS { diff::hunks(&other, &own) } else { Vec::new() };
    let changed: Vec<_> = hunks.into_iter().map(|it| it.new).filter(|it| !it.is_empty()).collect();
    if 3 * changed.iter().map(|it| it.len()).sum::<usize>() > 2 * own.len() {
        return html! { (line) };
    }
    let starts = [0].into_iter().chain(changed.iter().map(|it| it.end));
    html! {
        @for (start, range) in starts.zip(&changed) { (own[start..range.start].concat()) mark { (own[range.clone()].concat()) } }
        (own[changed.last().map_or(0, |it| it.end)..].concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_look_like_headers_stay_lines() {
        let text = diff::unified(
            Some(("a.md", "-- a/x\r\nIt takes 40 minutes")),
            Some(("a.md", "++ b/<y>\r\nIt takes 25 minutes")),
        );
        assert_eq!(
            Diff::parse(&text).render(9).0,
            "<div class=\"diff\"><del>-- a/x</del><del>It takes <mark>40 </mark>minutes</del>\
             <ins>++ b/&lt;y&gt;</ins><ins>It takes <mark>25 </mark>minutes</ins></div>"
        );
    }
}
