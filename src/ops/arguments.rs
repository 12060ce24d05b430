//! Input schemas in the form that every client accepts, and arguments in the forms that clients really send.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::Entry;
use crate::error::{Error, Result};
use crate::note::{dates, names};

/// Each item of a list costs a pass over a note or over the index.
const MOST_ITEMS: usize = 1_000;

pub fn within_limit(count: usize, argument: &str) -> Result<()> {
    let message = || format!("`{argument}` has {count} items, which is over the limit of 1,000 in one call");
    (count <= MOST_ITEMS).then_some(()).ok_or_else(|| Error::refused(message(), "Send them in several calls"))
}

/// The day that the argument `name` gives, if it gives any.
pub fn date(name: &str, given: &Option<String>) -> Result<Option<jiff::civil::Date>> {
    let parse = |text: &str| {
        let cause = if dates::is_ambiguous(text) { dates::AMBIGUOUS } else { "which is not a date" };
        let message = || format!("{name} is \"{}\", {cause}", names::shorten(text, 80));
        dates::parse(text).ok_or_else(|| Error::refused(message(), "Write the date as 2031-04-09"))
    };
    given.as_deref().filter(|it| !it.trim().is_empty()).map(parse).transpose()
}

/// No `$ref`, no union with `null`, no numeric format: each makes some client drop the tool.
pub fn flat_schema<T: JsonSchema>() -> Map<String, Value> {
    let settings = SchemaSettings::draft2020_12().with(|it| (it.inline_subschemas, it.meta_schema) = (true, None));
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    flatten(&mut schema);
    let mut schema = schema.as_object().cloned().expect("an input is a struct");
    schema.retain(|key, _| key != "description");
    schema.entry("properties").or_insert(Value::Object(Map::new()));
    schema
}

fn flatten(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.retain(|key, _| !["title", "format", "default", "minimum", "additionalProperties"].contains(&key.as_str()));
    if let Some(Value::Array(types)) = schema.get("type") {
        let plain = types.iter().find(|it| *it != "null").cloned();
        schema.insert("type".into(), plain.unwrap_or_default());
    }
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.values_mut().for_each(flatten);
    }
    schema.get_mut("items").map(flatten);
}

pub fn decode<T: DeserializeOwned>(entry: &Entry, arguments: Value) -> Result<T> {
    let properties = entry.schema["properties"].as_object().expect("a schema has properties");
    let refusal = |problem: String| {
        let usage: Vec<_> =
            properties.keys().map(|name| format!("{name}{}", if entry.requires(name) { "" } else { "?" })).collect();
        Error::refused(names::shorten(&problem, 400), format!("Call {}({})", entry.name, usage.join(", ")))
    };
    let mut arguments = match arguments {
        Value::Object(arguments) => arguments,
        Value::Null => Map::new(),
        _ => return Err(refusal(format!("the arguments of {} are not a JSON object", entry.name))),
    };
    arguments.retain(|_, value| !value.is_null());
    for (name, value) in &mut arguments {
        let property =
            properties.get(name).ok_or_else(|| refusal(format!("{} has no argument \"{name}\"", entry.name)))?;
        coerce(value, property);
        within_limit(value.as_array().map_or(0, Vec::len), name)?;
    }
    serde_path_to_error::deserialize(Value::Object(arguments)).map_err(|cause| {
        refusal(match cause.path().to_string().as_str() {
            "." => format!("{}: {}", entry.name, cause.inner()),
            path => format!("the argument \"{path}\" is not valid: {}", cause.inner()),
        })
    })
}

/// Some clients send lists, objects, numbers and booleans as strings. A string that is wanted stays as it is.
fn coerce(value: &mut Value, property: &Value) {
    if let (Value::String(text), false) = (&*value, property["type"] == "string") {
        let decoded = serde_json::from_str::<Value>(text).ok();
        *value = match property["type"].as_str() {
            Some("array") => {
                let is_list = |it: &Value| it.as_array().is_some_and(|items| !items.iter().any(Value::is_array));
                decoded
                    .filter(is_list)
                    .or_else(|| {
                        serde_json::from_str::<Value>(text)
                            .ok()
                            .filter(Value::is_object)
                            .map(|one| Value::Array(vec![one]))
                    })
                    .unwrap_or_else(|| Value::Array(vec![text.as_str().into()]))
            }
            _ => decoded.unwrap_or_else(|| value.take()),
        };
    }
    // JavaScript and Python clients may write a whole number as 5.0.
    if let Some(whole) =
        value.as_f64().filter(|it| property["type"] == "integer" && value.is_f64() && it.fract() == 0.0)
    {
        *value = Value::from(whole as i64);
    }
}
