//! Rows in few tokens: each key once, what all rows share once, and each long folder once. `docs/code.md` has the form.

use serde_json::{Map, Value, json};

pub type Row = Map<String, Value>;

const DITTO: &str = "^";
/// A shorter folder is not worth a number.
const SHORTEST_FOLDER: usize = 6;

pub fn encode(rows: &[Row]) -> Value {
    let (mut same, mut columns) = (Row::new(), Vec::<&String>::new());
    let mut seen = foldhash::HashSet::default();
    for (key, value) in rows.iter().flatten().filter(|it| seen.insert(it.0)) {
        if rows.iter().all(|row| row.get(key) == Some(value)) {
            same.insert(key.clone(), value.clone());
        } else {
            columns.push(key);
        }
    }
    let is_ditto = |at: usize, key: &str| at > 0 && rows[at - 1].get(key) == rows[at].get(key);
    let written = (0..rows.len())
        .flat_map(|at| columns.iter().filter(move |key| !is_ditto(at, key)).filter_map(move |key| rows[at].get(*key)));
    let (mut once, mut folders) = (foldhash::HashSet::default(), Vec::new());
    for (folder, _) in written.filter_map(|it| it.as_str()?.rsplit_once('/')).filter(|it| it.0.len() >= SHORTEST_FOLDER)
    {
        folders.extend((!once.insert(folder) && !folders.contains(&folder)).then_some(folder));
    }
    let line = |at: usize| {
        let cell = |key: &&String| match rows[at].get(*key).map(|value| cell(value, &folders)) {
            Some(text) if text.len() > DITTO.len() && is_ditto(at, key) => DITTO.into(),
            text => text.unwrap_or_default(),
        };
        columns.iter().map(cell).collect::<Vec<_>>().join("|").trim_end_matches('|').to_owned()
    };
    let mut table = json!({ "same": same, "folders": folders, "columns": columns, "rows": (0..rows.len()).map(line).collect::<Vec<_>>() });
    table
        .as_object_mut()
        .into_iter()
        .for_each(|it| it.retain(|key, value| key == "rows" || (*value != json!([]) && *value != json!({}))));
    table
}

/// Text stands bare, unless it could be taken for anything else. Then, like all other values, it is JSON.
fn cell(value: &Value, folders: &[&str]) -> String {
    let is_bare = |text: &&str| {
        !text.is_empty()
            && !text.starts_with(['^', '@'])
            && !text.contains('|')
            && serde_json::from_str::<Value>(text).is_err()
    };
    match value.as_str().filter(is_bare) {
        Some(text) => {
            let numbered = text
                .rsplit_once('/')
                .and_then(|(folder, name)| Some((folders.iter().position(|it| *it == folder)?, name)));
            numbered.map_or_else(|| text.into(), |(number, name)| format!("@{number}/{name}"))
        }
        None => value.to_string().replace('|', "\\u007c"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Written from the docs.
    fn decode(table: &Value) -> Vec<Row> {
        let mut rows: Vec<Row> = Vec::new();
        for line in table["rows"].as_array().unwrap() {
            let mut row = table["same"].as_object().cloned().unwrap_or_default();
            for (key, cell) in table["columns"].as_array().into_iter().flatten().zip(line.as_str().unwrap().split('|'))
            {
                let key = key.as_str().unwrap();
                let value = match cell.strip_prefix('@').and_then(|it| it.split_once('/')) {
                    _ if cell.is_empty() => continue,
                    _ if cell == "^" => rows.last().unwrap()[key].clone(),
                    Some((number, name)) => {
                        format!("{}/{name}", table["folders"][number.parse::<usize>().unwrap()].as_str().unwrap())
                            .into()
                    }
                    None => serde_json::from_str(cell).unwrap_or_else(|_| cell.into()),
                };
                row.insert(key.into(), value);
            }
            rows.push(row);
        }
        rows
    }

    fn any_value() -> impl Strategy<Value = Value> {
        let text = "(src/code/|a/|\\^|@|@0/|\\||\"|\\\\|1|true|null| |\n|\\[\\]|é|x){0,3}".prop_map(Value::from);
        let list = prop::collection::vec(text.clone(), 0..2).prop_map(Value::from);
        prop_oneof![6 => text, 1 => list, 1 => (0..20).prop_map(Value::from), 1 => Just(json!(0.25)), 1 => Just(json!(true)), 1 => Just(Value::Null)]
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]

        #[test]
        fn the_compact_form_decodes_to_the_same_rows(rows in prop::collection::vec(prop::collection::btree_map("[a-c]", any_value(), 0..4), 0..8)) {
            let rows: Vec<Row> = rows.into_iter().map(|it| it.into_iter().collect()).collect();
            prop_assert_eq!(decode(&serde_json::from_str(&encode(&rows).to_string()).unwrap()), rows);
        }
    }
}
