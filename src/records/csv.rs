//! CSV that a spreadsheet can open without running any of it.

use serde_json::Value;

/// One line. Text is always quoted and numbers never, and text that would be a formula gets an apostrophe first.
pub fn line<'a>(cells: impl IntoIterator<Item = &'a Value>) -> String {
    let quoted = |text: &str| {
        let is_formula = text.starts_with(['\t', '\r', '\n'])
            || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        format!("\"{}{}\"", if is_formula { "'" } else { "" }, text.replace('"', "\"\""))
    };
    let cell = |value: &Value| match value {
        Value::Null => String::new(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::String(text) => quoted(text),
        _ => quoted(&value.to_string()),
    };
    cells.into_iter().map(cell).collect::<Vec<_>>().join(",") + "\r\n"
}

pub fn header<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    line(&names.into_iter().map(Value::from).collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_stays_text_and_numbers_stay_numbers() {
        let row = serde_json::json!(["=1+1", " @a", "-2", -2, "007", "a\"b,\n", null, ["x"]]);
        let wanted = "\"'=1+1\",\"' @a\",\"'-2\",-2,\"007\",\"a\"\"b,\n\",,\"[\"\"x\"\"]\"\r\n";
        assert_eq!(super::line(row.as_array().unwrap()), wanted);
    }
}
