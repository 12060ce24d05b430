//! A note's fields, and those among them that have a meaning.

use jiff::civil::Date;
use serde_json::{Map, Value};

use super::provenance::DATE_FIELDS;
use super::{WarningKind, dates, names};

/// What divides the items of a list that is written as one string.
pub const COMMAS: [char; 2] = [',', '，'];

/// A note's properties in file order. Keys are looked up in any letter case.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Fields(pub Map<String, Value>);

impl Fields {
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key).or_else(|| self.in_any_case(key).next())
    }

    /// The field's value, or its first item, unless that is blank.
    pub fn text(&self, key: &str) -> Option<String> {
        self.values(key).into_iter().next()
    }

    /// The field's value, or each of its items.
    pub fn values(&self, key: &str) -> Vec<String> {
        self.get(key).map(scalars).unwrap_or_default()
    }

    /// The items of a list field. One string is split at commas, as older Obsidian versions did.
    pub fn list(&self, key: &str) -> Vec<String> {
        let items = |value: &Value| match value {
            Value::String(items) => {
                items.split(COMMAS).map(str::trim).filter(|it| !it.is_empty()).map(Into::into).collect()
            }
            _ => scalars(value),
        };
        self.in_any_case(key).flat_map(items).collect()
    }

    pub fn aliases(&self) -> Vec<String> {
        [self.list("aliases"), self.list("alias")].concat()
    }

    /// Dendron calls it `desc`.
    pub fn description(&self) -> Option<String> {
        self.text("description").or_else(|| self.text("desc"))
    }

    /// Any value but a plain "no" archives a note, so that a date can say when.
    pub fn archived(&self) -> bool {
        let is_no = |value: &str| ["false", "no", "off", "0"].iter().any(|no| value.eq_ignore_ascii_case(no));
        self.text("archived").is_some_and(|value| !is_no(&value))
    }

    pub fn stale_after(&self) -> Option<Date> {
        self.date("stale_after")
    }

    /// Every value as text under its key; a nested key is joined to its parent's by a dot.
    pub fn flattened(&self) -> Vec<(String, String)> {
        self.leaves().into_iter().filter_map(|(key, value)| Some((key, scalars(value).pop()?))).collect()
    }

    /// The same, with each value as it is.
    pub fn leaves(&self) -> Vec<(String, &Value)> {
        let mut flat = Vec::new();
        let mut pending: Vec<_> = self.0.iter().rev().map(|(key, value)| (key.clone(), value)).collect();
        while let Some((key, value)) = pending.pop() {
            match value {
                Value::Object(map) => {
                    pending.extend(map.iter().rev().map(|(inner, it)| (format!("{key}.{inner}"), it)));
                }
                Value::Array(items) => pending.extend(items.iter().rev().map(|it| (key.clone(), it))),
                _ => flat.push((key, value)),
            }
        }
        flat
    }

    /// The keys whose values do not mean what their author will have meant, each with the reason.
    pub fn flaws(&self) -> Vec<(String, WarningKind, String)> {
        let invalid = self.invalid_values().into_iter().map(|(key, why)| (key.into(), WarningKind::FrontMatter, why));
        let is_checked = |key: &str| DATE_FIELDS.iter().any(|it| it.eq_ignore_ascii_case(key));
        let ambiguous =
            self.flattened().into_iter().filter(|(key, value)| dates::is_ambiguous(value) && !is_checked(key));
        let flaw = |(key, value): (String, String)| {
            let message = format!("{key} is \"{}\", {}", names::shorten(&value, 80), dates::AMBIGUOUS);
            (key, WarningKind::AmbiguousDate, message)
        };
        invalid.chain(ambiguous.map(flaw)).collect()
    }

    fn in_any_case<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a Value> {
        self.0.iter().filter(move |it| it.0.eq_ignore_ascii_case(key)).map(|it| it.1)
    }
}

fn scalars(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(scalars).collect(),
        Value::String(text) if !text.trim().is_empty() => vec![text.trim().to_owned()],
        Value::Bool(_) | Value::Number(_) => vec![value.to_string()],
        _ => Vec::new(),
    }
}
