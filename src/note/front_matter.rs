//! The YAML block at the start of a note, and the fields in it that have a meaning.

use std::ops::Range;

use jiff::civil::Date;
use serde_json::{Map, Value};
use serde_saphyr::DuplicateKeyPolicy;

use super::{Lines, Warning};

const LARGEST_BLOCK: usize = 1 << 20;
const DEEPEST_NESTING: usize = 200;

/// Where the front matter lies. Without any, `yaml` is empty and `body_start` is just past the BOM.
pub struct Block {
    /// The text between the fences.
    pub yaml: Range<usize>,
    pub body_start: usize,
}

pub fn locate(text: &str) -> Block {
    let start = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
    let mut lines = line_ranges(text, start);
    let is_fence = |line: &Range<usize>| text[line.clone()].trim_ascii_end() == "---";
    let fences = lines.next().filter(is_fence).and_then(|open| Some((open, lines.find(is_fence)?)));
    match fences {
        Some((open, close)) => Block { yaml: open.end..close.start, body_start: close.end },
        None => Block { yaml: start..start, body_start: start },
    }
}

/// The lines from `start` on, each with its line end.
pub fn line_ranges(text: &str, mut start: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let rest = text.as_bytes().get(start..).filter(|rest| !rest.is_empty())?;
        let length = match memchr::memchr2(b'\n', b'\r', rest) {
            Some(at) if rest[at..].starts_with(b"\r\n") => at + 2,
            Some(at) => at + 1,
            None => rest.len(),
        };
        start += length;
        Some(start - length..start)
    })
}

/// A note's properties in file order. Keys are looked up in any letter case.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Fields(pub Map<String, Value>);

impl Fields {
    pub(super) fn read(text: &str, block: &Block, lines: &Lines, warnings: &mut Vec<Warning>) -> Self {
        let yaml = &text[block.yaml.clone()];
        let first_line = lines.number(block.yaml.start);
        let mut warn = |line: u32, message: String| {
            warnings.push(Warning { line: first_line + line.saturating_sub(1), message });
        };
        if yaml.len() > LARGEST_BLOCK {
            warn(1, "the front matter is over the limit of 1 MB, so its fields are ignored".into());
            return Self::default();
        }
        let value = parse_yaml(yaml, DuplicateKeyPolicy::Error).or_else(|error| {
            let line = error.location().map_or(1, |at| at.line() as u32);
            let lenient = parse_yaml(yaml, DuplicateKeyPolicy::LastWins);
            let effect = if lenient.is_ok() { "the last value counts" } else { "its fields are ignored" };
            // The parser's own position counts from the fence, and would contradict ours.
            let cause = error.to_string();
            let cause = cause.split(" at line ").next().unwrap_or_default();
            let cause = cause.split(", set DuplicateKeyPolicy").next().unwrap_or_default();
            warn(line, format!("the front matter is not valid YAML ({cause}), so {effect}"));
            lenient
        });
        let fields = match value {
            Ok(Value::Object(map)) => Self(map),
            Ok(Value::Null) | Err(_) => Self::default(),
            Ok(_) => {
                warn(1, "the front matter is not a list of `key: value` lines, so it has no fields".into());
                Self::default()
            }
        };
        if let Some(value) = fields.text("stale_after").filter(|it| parse_date(it).is_none()) {
            warn(1, format!("stale_after is \"{value}\", which is not a date such as 2031-04-09"));
        }
        fields
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        let in_any_case = || self.0.iter().find(|it| it.0.eq_ignore_ascii_case(key)).map(|it| it.1);
        self.0.get(key).or_else(in_any_case)
    }

    /// The field's value, or its first item, unless that is blank.
    pub fn text(&self, key: &str) -> Option<String> {
        scalars(self.get(key)?).into_iter().next()
    }

    /// The items of a list field. One string is split at commas, as older Obsidian versions did.
    pub fn list(&self, key: &str) -> Vec<String> {
        match self.get(key) {
            Some(Value::String(items)) => {
                items.split(',').map(str::trim).filter(|it| !it.is_empty()).map(Into::into).collect()
            }
            Some(value) => scalars(value),
            None => Vec::new(),
        }
    }

    pub fn aliases(&self) -> Vec<String> {
        [self.list("aliases"), self.list("alias")].concat()
    }

    /// Any value but a plain "no" archives a note, so that a date can say when.
    pub fn archived(&self) -> bool {
        let is_no = |value: &str| ["false", "no", "off", "0"].iter().any(|no| value.eq_ignore_ascii_case(no));
        self.text("archived").is_some_and(|value| !is_no(&value))
    }

    pub fn stale_after(&self) -> Option<Date> {
        parse_date(&self.text("stale_after")?)
    }

    /// Every value as text under its key; a nested key is joined to its parent's by a dot.
    pub fn flattened(&self) -> Vec<(String, String)> {
        let mut flat = Vec::new();
        let mut pending: Vec<_> = self.0.iter().rev().map(|(key, value)| (key.clone(), value)).collect();
        while let Some((key, value)) = pending.pop() {
            match value {
                Value::Object(map) => {
                    pending.extend(map.iter().rev().map(|(inner, it)| (format!("{key}.{inner}"), it)));
                }
                Value::Array(items) => pending.extend(items.iter().rev().map(|it| (key.clone(), it))),
                _ => flat.extend(scalars(value).pop().map(|text| (key, text))),
            }
        }
        flat
    }
}

/// Reads a date that starts with its year, with `-`, `/` or `.` between the parts and any time after it.
/// Other orders are ambiguous, and give `None`.
pub fn parse_date(text: &str) -> Option<Date> {
    let day = text.split(['T', ' ']).next()?;
    let mut parts = day.split(['-', '/', '.']);
    let year = parts.next().filter(|year| year.len() == 4)?.parse().ok()?;
    let date = Date::new(year, parts.next()?.parse().ok()?, parts.next()?.parse().ok()?).ok()?;
    parts.next().is_none().then_some(date)
}

/// `None` unless the YAML is valid in every way, as it must be to be edited.
pub fn parse_value(yaml: &str) -> Option<Value> {
    parse_yaml(yaml, DuplicateKeyPolicy::Error).ok().filter(|_| yaml.len() <= LARGEST_BLOCK)
}

fn parse_yaml(yaml: &str, duplicate_keys: DuplicateKeyPolicy) -> Result<Value, serde_saphyr::Error> {
    if yaml.trim().is_empty() {
        return Ok(Value::Null);
    }
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_depth: DEEPEST_NESTING, max_nodes: 250_000 },
        duplicate_keys: duplicate_keys,
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(yaml, options)
}

fn scalars(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(scalars).collect(),
        Value::String(text) if !text.trim().is_empty() => vec![text.trim().to_owned()],
        Value::Bool(_) | Value::Number(_) => vec![value.to_string()],
        _ => Vec::new(),
    }
}
