//! The YAML block at the start of a note. What is wrong with one field costs no other.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value};
use serde_saphyr::DuplicateKeyPolicy;

use super::edit::with_line_ends;
use super::templates::PLACEHOLDER;
use super::{Fields, Lines, Warning, WarningKind, payloads};

const LARGEST_BLOCK: usize = 1 << 20;
const DEEPEST_NESTING: usize = 200;
/// Invalid front matter is read again field by field, up to this many.
const MOST_SALVAGED: usize = 200;

static KEY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^("[^"]*"|'[^']*'|[^\s#:>|*`\[-][^:\r\n]{0,100}):(?:\s|$)"#).expect("the pattern is valid")
});

/// Where the front matter lies. Without any, `yaml` is empty and `body_start` is just past the BOM.
pub struct Block {
    /// The text between the fences.
    pub yaml: Range<usize>,
    pub body_start: usize,
    /// Whether the body opens with a fence and a field, and no fence follows.
    pub is_unclosed: bool,
}

impl Block {
    pub fn none(body_start: usize) -> Self {
        Self { yaml: body_start..body_start, body_start, is_unclosed: false }
    }
}

pub fn locate(text: &str) -> Block {
    let start = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
    let mut lines = line_ranges(text, start).skip_while(|line| text[line.clone()].trim_ascii().is_empty());
    let is_fence = |line: &Range<usize>| text[line.clone()].trim_ascii_end() == "---";
    let Some(open) = lines.next().filter(is_fence) else { return Block::none(start) };
    let has_field = || KEY.is_match(&text[open.end..]);
    match lines.find(is_fence) {
        // After blank lines, a fence is more often a rule.
        Some(close) if open.start == start || has_field() => {
            Block { yaml: open.end..close.start, body_start: close.end, is_unclosed: false }
        }
        _ => Block { is_unclosed: has_field(), ..Block::none(start) },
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

/// Reads the fields. If the block holds prose, as between two rules, it is made to end there.
pub(super) fn read(text: &str, block: &mut Block, lines: &Lines, warnings: &mut Vec<Warning>) -> Fields {
    let first_line = lines.number(block.yaml.start);
    let mut warn = |line: u32, message: String| warnings.push(Warning::of_front_matter(line, message));
    if block.is_unclosed {
        warn(first_line, "the front matter has no closing `---` line, so it is read as text".into());
    } else if first_line > 2 && !block.yaml.is_empty() {
        warn(1, "blank lines stand before the front matter, so Obsidian will not see it".into());
    }
    let yaml = payloads::without_base64(&text[block.yaml.clone()]);
    if yaml.len() > LARGEST_BLOCK {
        warn(first_line, "the front matter is over the limit of 1 MB, so its fields are ignored".into());
        return Fields::default();
    }
    let fields = match parse_mended(&yaml) {
        Ok(Value::Null) => Map::new(),
        Ok(Value::Object(fields)) => fields,
        Err(error) if is_over_budget(&error) => {
            let limits = "the limit of 200 levels, or that on values and aliases";
            warn(first_line, format!("the front matter is past {limits}, so its fields are ignored"));
            Map::new()
        }
        Ok(_) => {
            warn(first_line, "the front matter is not a list of `key: value` lines, so it is read as text".into());
            salvage(text, block)
        }
        Err(error) => {
            let line = first_line + error.location().map_or(0, |at| at.line().saturating_sub(1) as u32);
            let (cause, is_repeat) = (error.to_string(), error.to_string().contains("DuplicateKeyPolicy"));
            // The parser's own position counts from the fence, and would contradict ours.
            let cause = cause.split(" at line ").next().unwrap_or_default();
            let cause = cause.split(", set DuplicateKeyPolicy").next().unwrap_or_default();
            let effect = if is_repeat { "the last value counts" } else { "that part is read as text" };
            warn(line, format!("the front matter is not valid YAML ({cause}), so {effect}"));
            salvage(text, block)
        }
    };
    let fields = Fields(fields);
    warnings.extend(flaws(text, &block.yaml, &fields, lines));
    fields
}

/// `None` unless the YAML is valid in every way, as it must be to be edited. Tabs and placeholders are let pass.
pub fn parse_value(yaml: &str) -> Option<Value> {
    (yaml.len() <= LARGEST_BLOCK).then(|| parse_mended(yaml).ok())?
}

/// `yaml` with a space for each tab that indents, which YAML forbids. Beside spaces, a tab's width would be a guess.
pub fn without_tabs(yaml: &str) -> String {
    if line_ranges(yaml, 0).any(|line| yaml[line].starts_with(' ')) {
        return yaml.to_owned();
    }
    let untab =
        |line: &str| " ".repeat(line.len() - line.trim_start_matches('\t').len()) + line.trim_start_matches('\t');
    line_ranges(yaml, 0).map(|line| untab(&yaml[line])).collect()
}

fn parse_mended(yaml: &str) -> Result<Value, serde_saphyr::Error> {
    parse_yaml(yaml).or_else(|error| {
        let mut placeholders = Vec::new();
        let stand_in = |found: &Captures<'_>| {
            placeholders.push(with_line_ends(&found[0], "\n"));
            format!("\u{e000}{}\u{e001}", placeholders.len() - 1)
        };
        let mended = without_tabs(&PLACEHOLDER.replace_all(yaml, stand_in));
        if mended == yaml {
            return Err(error);
        }
        let mut value = parse_yaml(&mended)?;
        restore(&mut value, &placeholders);
        Ok(value)
    })
}

fn restore(value: &mut Value, placeholders: &[String]) {
    static STAND_IN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("\u{e000}([0-9]+)\u{e001}").expect("the pattern is valid"));
    let written = |found: &Captures<'_>| found[1].parse().ok().and_then(|at: usize| placeholders.get(at)).cloned();
    match value {
        Value::String(text) => {
            *text = STAND_IN.replace_all(text, |it: &Captures<'_>| written(it).unwrap_or_default()).into()
        }
        Value::Array(items) => items.iter_mut().for_each(|it| restore(it, placeholders)),
        Value::Object(fields) => fields.values_mut().for_each(|it| restore(it, placeholders)),
        _ => {}
    }
}

fn parse_yaml(yaml: &str) -> Result<Value, serde_saphyr::Error> {
    if yaml.trim().is_empty() {
        return Ok(Value::Null);
    }
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_depth: DEEPEST_NESTING, max_nodes: 250_000 },
        duplicate_keys: DuplicateKeyPolicy::Error,
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(yaml, options)
}

fn is_over_budget(error: &serde_saphyr::Error) -> bool {
    let cause = error.to_string();
    error.budget_breach().is_some()
        || ["alias replay", "alias expansion", "recursion limit"].iter().any(|it| cause.contains(it))
}

/// Reads each field by itself, and one that is not valid as the text that it is.
fn salvage(text: &str, block: &mut Block) -> Map<String, Value> {
    let mut entries: Vec<Range<usize>> = Vec::new();
    let mut may_be_prose = true;
    for line in line_ranges(&text[..block.yaml.end], block.yaml.start) {
        let written = &text[line.clone()];
        if written.trim().is_empty() || written.starts_with('#') {
            may_be_prose = true;
            continue;
        }
        match entries.last_mut() {
            _ if KEY.is_match(written) => entries.push(line),
            Some(last) if !may_be_prose || written.starts_with([' ', '\t', '-']) => last.end = line.end,
            last => {
                let end = last.map_or(block.yaml.start, |it| it.end);
                (block.yaml.end, block.body_start) = (end, end);
                break;
            }
        }
        may_be_prose = false;
    }
    let field = |entry: Range<usize>| {
        let written = payloads::without_base64(&text[entry]);
        if let Ok(Value::Object(fields)) = parse_mended(&written) {
            return fields.into_iter().next();
        }
        let key = KEY.captures(&written)?;
        Some((
            key[1].trim_matches(['"', '\'', ' ']).to_owned(),
            as_text(&with_line_ends(written[key[0].len()..].trim(), "\n")),
        ))
    };
    entries.into_iter().take(MOST_SALVAGED).filter_map(field).collect()
}

/// A list stays one.
fn as_text(written: &str) -> Value {
    let item = |it: &str| Value::from(it.trim().trim_start_matches("- ").trim_matches(['"', '\'']));
    match written.strip_prefix('[').filter(|it| !it.starts_with('[')) {
        Some(items) => items.strip_suffix(']').unwrap_or(items).split(',').map(item).collect(),
        None if written.starts_with("- ") => written.lines().filter(|it| !it.is_empty()).map(item).collect(),
        None => written.into(),
    }
}

/// Where valid YAML does not say what its author will have meant.
fn flaws(text: &str, yaml: &Range<usize>, fields: &Fields, lines: &Lines) -> Vec<Warning> {
    const MOST_FLAWS: usize = 20;
    static HASH_TAG: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?mRi)^tags?:(?:[ \t]+|(?:\s*-[^\r\n]*)*?\s*-[ \t]+)(#[^\s#]+)").expect("the pattern is valid")
    });
    let written = &text[yaml.clone()];
    let in_value = |(key, kind, message): (String, WarningKind, String)| {
        let line_of = |key: &str| {
            let has_key =
                |line: &str| line.trim_start().split_once(':').is_some_and(|it| it.0.eq_ignore_ascii_case(key));
            line_ranges(written, 0).find(|line| has_key(&written[line.clone()]))
        };
        let line = line_of(&key).or_else(|| line_of(key.rsplit('.').next()?));
        Warning { kind, line: lines.number(yaml.start + line.map_or(0, |it| it.start)), message }
    };
    let commented = written.contains('#').then(|| HASH_TAG.captures(written)?.get(1)).flatten().map(|tag| {
        let message = format!("{} is a comment to YAML, so it is no tag; leave out the #", tag.as_str());
        Warning::of_front_matter(lines.number(yaml.start + tag.start()), message)
    });
    fields.flaws().into_iter().take(MOST_FLAWS).map(in_value).chain(commented).collect()
}
