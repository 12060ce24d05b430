//! Sets and removes fields. Only the bytes of that key's value change, and each edit is checked by reading it back.

use std::ops::Range;

use serde_json::{Map, Value};

use super::yaml::{self, Entry, spell};
use super::{Splice, apply, line_end_near, with_line_ends};
use crate::error::{Error, Result};
use crate::note::front_matter::{self, Block};
use crate::note::{Note, names, tags};

/// The note's fields, or a refusal if its front matter cannot be read.
pub fn read(text: &str, path: &str) -> Result<Map<String, Value>> {
    let block = front_matter::locate(text);
    match front_matter::parse_value(&text[block.yaml]).filter(|_| !block.is_unclosed) {
        Some(Value::Object(fields)) => Ok(fields),
        Some(Value::Null) => Ok(Map::new()),
        _ => {
            // Blank lines before it are no obstacle.
            let warning = Note::parse(path, text).warnings.into_iter().find(|it| it.line > 1 || block.is_unclosed);
            let cause =
                warning.map(|it| format!(":{}: {}", it.line, it.message.split(", so ").next().unwrap_or_default()));
            Err(Error::refused(
                format!("no field can be set in {path}{}", cause.unwrap_or_default()),
                "Change the front matter's text with `edit`",
            ))
        }
    }
}

/// The key as the note spells it.
pub fn spelling<'a>(fields: &'a Map<String, Value>, key: &'a str) -> &'a str {
    fields.keys().find(|it| !fields.contains_key(key) && it.eq_ignore_ascii_case(key)).map_or(key, String::as_str)
}

/// Gives `key` a value, or with `None` removes it.
pub fn set(text: &str, path: &str, key: &str, value: Option<&Value>) -> Result<String> {
    if key.trim().is_empty() || key.contains(char::is_control) {
        return Err(Error::refused("a field's name is empty, or has a line break", "Give a name of one line"));
    }
    let before = read(text, path)?;
    let key = spelling(&before, key);
    let mut wanted = before.clone();
    match value {
        Some(value) => wanted.insert(key.to_owned(), value.clone()),
        None => wanted.shift_remove(key),
    };
    if wanted == before {
        return Ok(text.to_owned());
    }
    let block = front_matter::locate(text);
    let entries = yaml::entries(text, &block.yaml).unwrap_or_default();
    let entry = entries.iter().find(|entry| entry.key == key);
    let attempts = match (entry, value) {
        (Some(entry), Some(value)) => {
            let inside =
                before.get(key).and_then(|old| change_nested(text, path, entry, old.as_object()?, value.as_object()?));
            inside.into_iter().chain(change(text, entry, before.get(key), value)).collect()
        }
        (Some(entry), None) => vec![vec![removal(text, &block, entry)]],
        (None, Some(value)) => {
            // Front matter may be one JSON object.
            let in_braces =
                entries.last().map(|last| Splice::insert(last.value.end, format!(", {}: {value}", Value::from(key))));
            [Some(addition(text, &block, &entries, key, value)), in_braces]
                .into_iter()
                .flatten()
                .map(|it| vec![it])
                .collect()
        }
        (None, None) => Vec::new(),
    };
    let mut edited = attempts.into_iter().filter_map(|splices| apply(text, splices).ok());
    edited.find(|it| read(it, path).is_ok_and(|after| after == wanted)).ok_or_else(|| {
        let message =
            format!("the field \"{}\" of {path} cannot be changed without touching others", names::shorten(key, 80));
        Error::refused(message, "Change its text with `edit`")
    })
}

/// Adds tags to the `tags` field and removes them from it. Tags in the text are the text's.
pub fn retag(text: &str, path: &str, add: &[String], remove: &[String]) -> Result<String> {
    let bare = |tag: &str| tag.trim().trim_start_matches('#').to_owned();
    if let Some(bad) = add.iter().find(|tag| !tags::is_valid(&bare(tag))) {
        return Err(Error::refused(
            format!("\"{}\" is not a tag", names::shorten(bad, 80)),
            "Use letters, digits, _, - and /, and not only digits",
        ));
    }
    let removed: foldhash::HashSet<_> = remove.iter().map(|tag| names::fold(&bare(tag))).collect();
    let mut text = text.to_owned();
    for key in ["tags", "tag"] {
        let fields = read(&text, path)?;
        let before: Vec<Value> = match fields.get(spelling(&fields, key)) {
            Some(Value::Array(items)) => items.clone(),
            Some(Value::String(items)) => tags::in_string(items).map(Value::from).collect(),
            other => other.filter(|it| !it.is_null()).cloned().into_iter().collect(),
        };
        let key_of = |item: &Value| item.as_str().map(|it| names::fold(&bare(it)));
        let mut after = before.clone();
        after.retain(|item| key_of(item).is_none_or(|it| !removed.contains(&it)));
        let mut present: foldhash::HashSet<_> = after.iter().filter_map(key_of).collect();
        let added = add.iter().map(|tag| bare(tag)).filter(|tag| key == "tags" && present.insert(names::fold(tag)));
        after.extend(added.map(Value::from));
        if after != before {
            text = set(&text, path, key, Some(&Value::Array(after)))?;
        }
    }
    Ok(text)
}

/// The ways to write a new value, from the one that touches least.
fn change(text: &str, entry: &Entry, before: Option<&Value>, after: &Value) -> Vec<Vec<Splice>> {
    let written = &text[entry.value.clone()];
    let mut attempts = Vec::new();
    let mut like = written;
    if let (Some(items), Some(Value::Array(old)), Value::Array(new)) = (&entry.items, before, after) {
        attempts.extend(change_items(text, entry, items, old, new));
        like = items.last().map_or("", |last| &text[last.clone()]);
    }
    let spelt = spell(after, like, false);
    let is_on_key_line = !entry.value.is_empty() && !text[entry.after_colon..entry.value.start].contains(['\n', '\r']);
    if is_on_key_line && !spelt.is_empty() {
        attempts.push(vec![Splice { range: entry.value.clone(), text: spelt.clone() }]);
    }
    // A comment on the key's line stays there.
    let key_line_end = entry.after_colon + text[entry.after_colon..].find(['\n', '\r']).unwrap_or(0);
    let old_value = if is_on_key_line {
        entry.after_colon..entry.value.end
    } else {
        key_line_end..entry.value.end.max(key_line_end)
    };
    let spaced = if spelt.is_empty() { spelt } else { format!(" {spelt}") };
    let padding = entry.after_colon..if text[entry.after_colon..key_line_end].trim().is_empty() {
        key_line_end
    } else {
        entry.after_colon
    };
    attempts.push(vec![Splice { range: padding, text: spaced }, Splice::remove(old_value)]);
    attempts
}

/// Edits a nested block of keys as if it were front matter of its own.
fn change_nested(
    text: &str,
    path: &str,
    entry: &Entry,
    old: &Map<String, Value>,
    new: &Map<String, Value>,
) -> Option<Vec<Splice>> {
    let range = yaml::whole_lines(text, entry.value.clone());
    let fence = format!("---{}", line_end_near(text, range.start));
    let mut inner = [&fence, &text[range.clone()], &fence].concat();
    let removed = old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key, None));
    for (key, value) in
        new.iter().map(|(key, value)| (key, Some(value))).chain(removed).filter(|_| range.start > entry.lines.start)
    {
        inner = set(&inner, path, key, value).ok()?;
    }
    Some(vec![Splice { range, text: inner.strip_prefix(&fence)?.strip_suffix(&fence)?.to_owned() }])
}

/// Keeps the items that stay, with their comments, and writes new ones as their neighbours are.
fn change_items(
    text: &str,
    entry: &Entry,
    items: &[Range<usize>],
    old: &[Value],
    new: &[Value],
) -> Option<Vec<Splice>> {
    let last = items.last().filter(|_| items.len() == old.len() && !new.is_empty())?;
    let mut added = new;
    let is_kept: Vec<bool> =
        old.iter().map(|item| added.first() == Some(item) && added.split_off_first().is_some()).collect();
    let like = &text[last.clone()];
    if !text[entry.value.clone()].starts_with('[') {
        let lines = yaml::whole_lines(text, last.clone());
        let (marker, line_end) = (&text[lines.start..last.start], line_end_near(text, last.end));
        let new_lines = added.iter().map(|item| format!("{marker}{}{line_end}", spell(item, like, false))).collect();
        let dropped = items
            .iter()
            .zip(&is_kept)
            .filter(|it| !it.1)
            .map(|it| Splice::remove(yaml::whole_lines(text, it.0.clone())));
        return Some(dropped.chain([Splice::insert(lines.end, new_lines)]).collect());
    }
    let last_kept = is_kept.iter().rposition(|&it| it)?;
    let comma =
        items.get(1).map(|second| &text[items[0].end..second.start]).filter(|it| !it.contains('#')).unwrap_or(", ");
    let dropped =
        (0..last_kept).filter(|&at| !is_kept[at]).map(|at| Splice::remove(items[at].start..items[at + 1].start));
    let new_items = added.iter().map(|item| format!("{comma}{}", spell(item, like, true))).collect();
    Some(dropped.chain([Splice { range: items[last_kept].end..last.end, text: new_items }]).collect())
}

/// The last key takes the fences along, so that setting a field and removing it again leaves no trace.
fn removal(text: &str, block: &Block, entry: &Entry) -> Splice {
    let body_looks_fenced = !front_matter::locate(&text[block.body_start..]).yaml.is_empty();
    match text.find('-').filter(|_| entry.lines == block.yaml && !body_looks_fenced) {
        Some(opening) => Splice::remove(opening..block.body_start),
        None => Splice::remove(entry.lines.clone()),
    }
}

fn addition(text: &str, block: &Block, entries: &[Entry], key: &str, value: &Value) -> Splice {
    let indent = entries.first().map_or("", |first| {
        let line = &text[first.lines.clone()];
        &line[..line.len() - line.trim_start().len()]
    });
    let key = spell(&key.into(), "", false);
    let lines = match value {
        // As Obsidian writes a list.
        Value::Array(items) if !items.is_empty() => items
            .iter()
            .fold(format!("{indent}{key}:\n"), |all, it| format!("{all}{indent}  - {}\n", spell(it, "", false))),
        _ => format!("{}\n", format!("{indent}{key}: {}", spell(value, "", false)).trim_end()),
    };
    let has_fences = block.body_start > block.yaml.end;
    let lines = if has_fences { lines } else { format!("---\n{lines}---\n") };
    Splice::insert(
        block.yaml.end,
        with_line_ends(&lines, line_end_near(text, block.yaml.end.saturating_sub(usize::from(has_fences)))),
    )
}
