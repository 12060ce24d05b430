//! Fields in the text, as Dataview and Logseq have them: a line of `key:: value`, or `[key:: value]` within one.

use std::ops::Range;

use super::covers;

const LONGEST_KEY: usize = 60;
const LONGEST_VALUE: usize = 2_000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InlineField {
    pub key: Range<usize>,
    pub value: Range<usize>,
}

/// In file order. No value holds another field.
pub fn find(text: &str, start: usize, opaque: &[Range<usize>]) -> Vec<InlineField> {
    let mut fields: Vec<InlineField> = Vec::new();
    for colons in memchr::memmem::find_iter(&text.as_bytes()[start..], "::").map(|at| start + at) {
        let from = fields.last().map_or(start, |last| last.value.end);
        // `std::fs` is no field.
        let is_spaced = text[colons + 2..].chars().next().is_none_or(char::is_whitespace);
        if is_spaced && from < colons && !covers(opaque, colons) {
            fields.extend(field_at(text, start, colons));
        }
    }
    fields
}

fn field_at(text: &str, start: usize, colons: usize) -> Option<InlineField> {
    let from = text.ceil_char_boundary(colons.saturating_sub(LONGEST_KEY).max(start));
    let named = text[from..colons].trim_end_matches('*');
    let lead = named.trim_end_matches(|it: char| it.is_alphanumeric() || " -_./".contains(it));
    let key = named[lead.len()..].trim_start_matches(|it: char| !it.is_alphanumeric());
    let key = Some(from + named.len() - key.len()..from + named.len()).filter(|it| !it.is_empty())?;

    let rest = &text[colons + 2..text.floor_char_boundary(colons + LONGEST_VALUE)];
    let line = rest.split(['\n', '\r']).next()?;
    let before_markers = text[start..from + lead.len()].trim_end_matches([' ', '\t', '>', '*', '+', '-']);
    let value = match lead.chars().next_back() {
        Some(open @ ('[' | '(')) => {
            let (close, mut depth) = (if open == '[' { ']' } else { ')' }, 0);
            let ends = |it: char| {
                depth += i32::from(it == open) - i32::from(it == close);
                depth < 0
            };
            &line[..line.find(ends)?]
        }
        _ if before_markers.is_empty() || before_markers.ends_with(['\n', '\r']) => line,
        _ => return None,
    };
    let value_start = colons + 2 + value.len() - value.trim_start().len();
    Some(InlineField { key, value: value_start..value_start + value.trim().len() })
}
