//! Edits the `key:: value` lines that open a page in Logseq, which front matter above them would undo.

use serde_json::Value;

use super::{Splice, apply, fields, line_end_near, yaml};
use crate::error::{Error, Result};
use crate::note::{Note, front_matter, logseq};

/// Gives the note's text after `change`, which edits front matter, wherever the note keeps its fields.
pub fn change_fields(note: &Note<'_>, path: &str, change: impl FnOnce(&str) -> Result<String>) -> Result<String> {
    let text = note.text;
    let properties = logseq::page_properties(text, note.body_start, &note.inline_fields);
    let has_properties = note.app.is_logseq() && front_matter::locate(text).yaml.is_empty();
    let Some(last) = properties.last().filter(|_| has_properties) else { return change(text) };

    let before = &note.fields.0;
    let as_yaml: String =
        before.iter().map(|(key, value)| format!("{}: {value}\n", Value::from(key.as_str()))).collect();
    let after = fields::read(&change(&format!("---\n{as_yaml}---\n"))?, path)?;
    let mut splices = Vec::new();
    for property in properties {
        let key = &text[property.key.clone()];
        match after.get(key) {
            None => splices.push(Splice::remove(removed_line(text, property.key.start..property.value.end))),
            Some(value) if Some(value) != before.get(key) => {
                splices.push(Splice { range: property.key.end..property.value.end, text: spell(key, value)? });
            }
            Some(_) => {}
        }
    }
    let last_line = yaml::whole_lines(text, last.key.start..last.value.end);
    let indent = text[last_line.start..last.key.start].trim_start_matches('\u{feff}').replace('-', " ");
    let (line_end, is_ended) = (line_end_near(text, last.value.end), text[last_line.clone()].ends_with(['\n', '\r']));
    for (key, value) in after.iter().filter(|it| !before.contains_key(it.0)) {
        let line = format!("{indent}{key}{}", spell(key, value)?);
        splices
            .push(Splice::insert(last_line.end, if is_ended { line + line_end } else { format!("{line_end}{line}") }));
    }
    let edited = apply(text, splices)?;
    let read_back = Note::parse_for(note.app, path, &edited).fields.0;
    if read_back.len() != after.len() || !after.keys().all(|key| read_back.contains_key(key)) {
        let message = format!("the properties of {path} cannot be changed without touching others");
        return Err(Error::refused(message, "Change their text with `edit`"));
    }
    Ok(edited)
}

pub fn set_archived(note: &Note<'_>, path: &str, is_archived: bool) -> Result<String> {
    if note.fields.archived() == is_archived {
        return Ok(note.text.to_owned());
    }
    let set = |value: Option<bool>| {
        change_fields(note, path, |text| fields::set(text, path, "archived", value.map(Value::Bool).as_ref()))
    };
    let text = set(is_archived.then_some(true))?;
    // Removing the line would take the person's comment along.
    if text.matches('#').count() < note.text.matches('#').count() { set(Some(false)) } else { Ok(text) }
}

/// Without the BOM, should it be the first.
fn removed_line(text: &str, property: std::ops::Range<usize>) -> std::ops::Range<usize> {
    let line = yaml::whole_lines(text, property);
    line.end - text[line.clone()].trim_start_matches('\u{feff}').len()..line.end
}

/// What follows the key.
fn spell(key: &str, value: &Value) -> Result<String> {
    let item = |value: &Value| match value {
        Value::String(text) => Some(text.clone()).filter(|it| !it.contains(char::is_control)),
        Value::Null => Some(String::new()),
        Value::Array(_) | Value::Object(_) => None,
        _ => Some(value.to_string()),
    };
    let items: Option<Vec<_>> =
        value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().map(item).collect();
    let is_key = key.chars().all(|it| it.is_alphanumeric() || "-_.".contains(it));
    items.filter(|_| is_key).map(|it| format!(":: {}", it.join(", "))).ok_or_else(|| {
        Error::refused(
            format!("the field \"{key}\" does not fit on a `key:: value` line, where this page keeps its properties"),
            "Give a name of one word, and a value of one line or a list of those",
        )
    })
}
