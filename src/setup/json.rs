//! Edits JSON settings in place, so that comments, order and layout stay. An error is a cause in words.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstObject, CstRootNode};
use serde_json::{Value, json};

use super::{Launch, NAME, is_own_hook};

pub fn edit(text: &str, change: impl FnOnce(&CstObject) -> Result<(), String>) -> Result<String, String> {
    // No client reads more than JSON with comments.
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        ..ParseOptions::default()
    };
    let root = CstRootNode::parse(text, &options).map_err(|cause| format!("it is not valid JSON: {cause}"))?;
    change(&root.object_value_or_create().ok_or("it is not a JSON object")?)?;
    Ok(root.to_string())
}

/// With `None`, takes the server out. Otherwise whatever else its entry has stays.
pub fn server(
    root: &CstObject,
    key: &str,
    wanted: Option<(&Launch, &Value)>,
    changes: &mut Vec<String>,
) -> Result<(), String> {
    let Some((launch, more)) = wanted else {
        if let Some(entry) = root.object_value(key).and_then(|it| it.get(NAME)) {
            entry.remove();
            remove_if_empty(root, key);
            changes.push(format!("- {key}.{NAME}"));
        }
        return Ok(());
    };
    let entry = object(&object(root, key)?, NAME)?;
    let known = entry.get("args").and_then(|it| serde_json::from_value::<Vec<String>>(it.to_serde_value()?).ok());
    let launched = json!({ "command": launch.binary, "args": launch.server_arguments(&known.unwrap_or_default()), "env": launch.variables });
    [more, &launched].into_iter().try_for_each(|values| assign(&entry, values, &format!("{key}.{NAME}"), changes))
}

/// Leaves rootnote's handler on exactly these `events`.
pub fn hooks(
    root: &CstObject,
    events: &[&str],
    handler: &Value,
    (is_grouped, version): (bool, Option<u32>),
    changes: &mut Vec<String>,
) -> Result<(), String> {
    if events.is_empty() && root.object_value("hooks").is_none() {
        return Ok(());
    }
    if let Some(version) = version.filter(|_| !events.is_empty() && root.get("version").is_none()) {
        root.append("version", input(&version.into()));
    }
    let (all, mut served) = (object(root, "hooks")?, Vec::new());
    for (event, list) in all.properties().iter().filter_map(|it| it.decoded_name().zip(it.array_value())) {
        let mut has_removed = false;
        for (group, own) in own_handlers(&list) {
            if events.contains(&event.as_str()) && !served.contains(&event) {
                assign(&own, &json!({ "command": handler["command"] }), &format!("hooks.{event}"), changes)?;
                served.push(event.clone());
                continue;
            }
            own.remove();
            group
                .into_iter()
                .filter(|it| it.array_value("hooks").is_some_and(|it| it.elements().is_empty()))
                .for_each(CstObject::remove);
            changes.push(format!("- hooks.{event}"));
            has_removed = true;
        }
        if has_removed {
            remove_if_empty(&all, &event);
        }
    }
    for event in events.iter().filter(|it| !served.iter().any(|served| served == *it)) {
        let list = all.array_value_or_create(event).ok_or_else(|| format!("`hooks.{event}` is not a list"))?;
        list.append(input(&if is_grouped { json!({ "hooks": [handler] }) } else { handler.clone() }));
        changes.push(format!("+ hooks.{event}.command = {}", handler["command"]));
    }
    remove_if_empty(root, "hooks");
    Ok(())
}

/// Each with its group, if it is in one.
fn own_handlers(list: &CstArray) -> Vec<(Option<CstObject>, CstObject)> {
    let objects = |list: &CstArray| list.elements().iter().filter_map(|it| it.as_object()).collect::<Vec<_>>();
    let handlers = objects(list).into_iter().flat_map(|item| match item.array_value("hooks") {
        Some(grouped) => objects(&grouped).into_iter().map(|it| (Some(item.clone()), it)).collect(),
        None => vec![(None, item)],
    });
    let command = |handler: &CstObject| handler.get("command")?.to_serde_value()?.as_str().map(is_own_hook);
    handlers.filter(|it| command(&it.1) == Some(true)).collect()
}

/// Gives `target` each of `values`, and an object's values to the object of that name.
fn assign(target: &CstObject, values: &Value, place: &str, changes: &mut Vec<String>) -> Result<(), String> {
    for (key, value) in values.as_object().into_iter().flatten().filter(|it| *it.1 != json!({})) {
        match target.get(key) {
            _ if value.is_object() => assign(&object(target, key)?, value, &format!("{place}.{key}"), changes)?,
            Some(known) if known.to_serde_value().as_ref() == Some(value) => {}
            known => {
                known.map_or_else(|| drop(target.append(key, input(value))), |it| it.set_value(input(value)));
                changes.push(format!("+ {place}.{key} = {value}"));
            }
        }
    }
    Ok(())
}

fn object(parent: &CstObject, key: &str) -> Result<CstObject, String> {
    parent.object_value_or_create(key).ok_or_else(|| format!("`{key}` is not an object"))
}

/// One with a comment in it stays.
fn remove_if_empty(parent: &CstObject, key: &str) {
    let is_empty = |text: String| text.chars().all(|it| it.is_whitespace() || "{}[]".contains(it));
    parent
        .get(key)
        .filter(|it| it.value().is_some_and(|value| is_empty(value.to_string())))
        .into_iter()
        .for_each(|it| it.remove());
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(it) => (*it).into(),
        Value::Number(it) => CstInputValue::Number(it.to_string()),
        Value::String(it) => it.into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(entries) => {
            CstInputValue::Object(entries.iter().map(|(key, it)| (key.clone(), input(it))).collect())
        }
    }
}
