//! Edits Codex's settings in place, so that comments, order and layout stay. An error is a cause in words.

use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

use super::{Launch, NAME};
use crate::note::edit::{line_end_near, with_line_ends};

const SERVERS: &str = "mcp_servers";

/// With `None`, takes the server out. Otherwise whatever else its table has stays.
pub fn server(text: &str, launch: Option<&Launch>, changes: &mut Vec<String>) -> Result<String, String> {
    // The full message quotes the line, which may hold a key.
    let mut document: DocumentMut = text.parse().map_err(|cause: toml_edit::TomlError| {
        let line = cause.span().map_or(1, |it| text[..it.start].matches('\n').count() + 1);
        format!("it is not valid TOML, in line {line}: {}", cause.message())
    })?;
    match launch {
        None => {
            let removed = document.get_mut(SERVERS).and_then(Item::as_table_like_mut).and_then(|it| it.remove(NAME));
            changes.extend(removed.map(|_| format!("- {SERVERS}.{NAME}")));
        }
        Some(launch) => {
            let entry = table(table(document.as_table_mut(), SERVERS)?, NAME)?;
            let known = entry.get("args").and_then(Item::as_array).into_iter().flatten();
            let arguments =
                launch.server_arguments(&known.filter_map(|it| it.as_str().map(Into::into)).collect::<Vec<_>>());
            assign(entry, ("", "command"), launch.binary.as_str().into(), changes);
            assign(entry, ("", "args"), arguments.into_iter().collect(), changes);
            for (name, value) in &launch.variables {
                assign(table(entry, "env")?, ("env.", name), value.into(), changes);
            }
        }
    }
    Ok(with_line_ends(&document.to_string(), line_end_near(text, 0)))
}

fn table<'a>(parent: &'a mut dyn TableLike, key: &str) -> Result<&'a mut dyn TableLike, String> {
    if !parent.contains_key(key) {
        let mut new = Table::new();
        new.set_implicit(true);
        parent.insert(key, new.into());
    }
    parent.get_mut(key).and_then(Item::as_table_like_mut).ok_or_else(|| format!("`{key}` is not a table"))
}

fn assign(table: &mut dyn TableLike, (place, key): (&str, &str), mut value: Value, changes: &mut Vec<String>) {
    let texts = |value: &Value| -> Vec<Option<String>> {
        let items = value.as_array().map_or(vec![value], |it| it.iter().collect());
        items.into_iter().map(|it| it.as_str().map(Into::into)).collect()
    };
    let known = table.get(key).and_then(Item::as_value);
    if known.map(texts) != Some(texts(&value)) {
        changes.push(format!("+ {SERVERS}.{NAME}.{place}{key} = {value}"));
        known.inspect(|it| *value.decor_mut() = it.decor().clone());
        *table.entry(key).or_insert(Item::None) = value.into();
    }
}
